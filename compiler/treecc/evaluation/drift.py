"""How far a table's rows have moved through a tree, against those that it was trained on."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecc._support.text import percent
from treecc.explain.conditions import branch_condition, condition_symbols
from treecc.ir import ModelIR, Node, Tree
from treecc.runtime.predictor import Predictor
from treecc.tables.dataset import Dataset

# A share must move this far, and by this many standard errors: a tree has many splits to look at.
_MIN_SHIFT, _MIN_STANDARD_ERRORS = 0.1, 4
_ROWS_IN_EMPTY_LEAF = 0.5  # the logarithm of none is undefined
_DRAWS_BY_CHANCE = 99  # a table without drift is above them all once in a hundred times
_MAX_TREES, _MAX_COLUMNS = 5, 3


class Shift(NamedTuple):
    """The branch of a split whose share of the split's rows has changed most."""

    node: int
    column: str
    test: str
    rows: int
    share: float
    training_share: float

    def __str__(self) -> str:
        return (
            f"node {self.node}: {self.test} holds for {percent(self.share)} of its {self.rows:,} "
            f"rows, against {percent(self.training_share)} in training"
        )


def population_stability(tree: Tree, rows_by_leaf: Mapping[int, int]) -> tuple[float, float] | None:
    """The population stability index over the leaves, and how high chance alone takes it.

    None if the tree has no counts.
    """
    leaves = [node for node in tree.nodes.values() if node.is_leaf]
    if not tree.root.rows or any(leaf.rows is None for leaf in leaves):
        return None
    counts = np.array([(leaf.rows, rows_by_leaf.get(leaf.id, 0)) for leaf in leaves]).T
    sizes, pooled = counts.sum(axis=1), counts.sum(axis=0) / counts.sum()
    generator = np.random.default_rng(0)
    alike = (generator.multinomial(sizes, pooled) for _ in range(_DRAWS_BY_CHANCE))
    return _stability_index(counts), max(map(_stability_index, alike))


def _stability_index(counts: NDArray[np.int64]) -> float:
    """Of the rows in each leaf: (2, leaves), in training and now."""
    counts = counts[:, counts.any(axis=0)]
    then, now = np.maximum(counts, _ROWS_IN_EMPTY_LEAF) / counts.sum(axis=1, keepdims=True)
    return float(((now - then) * np.log(now / then)).sum())


def shifts(model: ModelIR, tree: Tree, rows_by_leaf: Mapping[int, int]) -> list[Shift]:
    """The splits that send rows another way than chance explains, most rows moved first."""
    rows: dict[int, int] = {}
    found = []
    for node in tree.bottom_up():
        children = tree.children(node)
        rows[node.id] = sum(rows[child.id] for child in children) + rows_by_leaf.get(node.id, 0)
        moved = _shifts_at(model, tree, node, rows) if children and rows[node.id] else ()
        found += sorted(moved, key=lambda shift: shift.share - shift.training_share)[-1:]
    return sorted(found, key=lambda shift: -shift.rows * abs(shift.share - shift.training_share))


def largest_shifts(model: ModelIR, dataset: Dataset) -> list[Shift]:
    """One for each of the few columns that moved most. An ensemble is judged by its first trees."""
    model = replace(model, trees=model.trees[:_MAX_TREES])
    columns = {f.name: column for f, column in zip(dataset.features, dataset.columns, strict=True)}
    leaves = Predictor(model).leaves(columns, dataset.n_rows)
    by_column: dict[str, Shift] = {}
    for tree, reached in zip(model.trees, leaves.T, strict=True):
        ids, counts = np.unique(reached, return_counts=True)
        for shift in shifts(model, tree, dict(zip(ids.tolist(), counts.tolist(), strict=True))):
            by_column.setdefault(shift.column, shift)
    return list(by_column.values())[:_MAX_COLUMNS]


def _shifts_at(model: ModelIR, tree: Tree, node: Node, rows: Mapping[int, int]) -> Iterator[Shift]:
    feature, now, then = model.feature_named[str(node.feature)], rows[node.id], node.rows
    for child, values in tree.branches(node).items():
        trained = tree.nodes[child].rows
        if not then or trained is None:
            return
        share, training_share = rows[child] / now, trained / then
        pooled = (rows[child] + trained) / (now + then)
        error = math.sqrt(pooled * (1 - pooled) * (1 / now + 1 / then))
        if abs(share - training_share) >= max(_MIN_SHIFT, _MIN_STANDARD_ERRORS * error):
            test = condition_symbols(branch_condition(feature, node, values, short=True))
            yield Shift(node.id, feature.name, test, now, share, training_share)
