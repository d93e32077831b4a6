"""Seeded tables for the trainer's tests, and ways to look at what was trained on them."""

import ast

import numpy as np
import pandas as pd

from treecc.ir.interpreter import trace


def random_table(seed, rows=120, classes=3, missing=0.0, digits=1):
    """Three text and three float columns, and a noisy target `y`; `classes=0` makes it a number."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame()
    signal = rng.normal(size=rows)
    for number, size in enumerate((2, 4, 6)):
        codes = rng.integers(0, size, rows)
        table[f"c{number}"] = np.array(list("abcdef"))[codes]
        table[f"x{number}"] = rng.normal(size=rows).round(digits) + 0.0
        signal += rng.normal(size=size)[codes] + rng.normal() * table[f"x{number}"].to_numpy()
    table = table.mask(rng.random(table.shape) < missing)
    ranks = signal.argsort().argsort()
    table["y"] = [f"k{rank * classes // rows}" for rank in ranks] if classes else signal.round(3)
    return table


def as_dict(model):
    return ast.literal_eval(model.compile("dict"))


def nodes_of(model):
    return list(model.ir.trees[0].nodes.values())


def branches_of(model):
    return [list(branches.items()) for _, branches in model.ir.trees[0].adjacency()]


def rows_by_node(model, table):
    """The rows that the interpreter sends through each node id."""
    reached = {}
    for row in table.to_dict("records"):
        leaf, steps = trace(model.ir, model.ir.trees[0], row)
        for node in (*(step.node for step in steps), leaf):
            reached.setdefault(node.id, []).append(row)
    return reached


def random_categories(rows, categories):
    """Six columns and a label that have nothing to do with each other."""
    rng = np.random.default_rng(categories)
    codes = pd.DataFrame(rng.integers(0, categories, (rows, 6))).add_prefix("c")
    return ("v" + codes.astype(str)).assign(y=rng.choice(["a", "b"], rows))
