import numpy as np
import pandas as pd
import pytest

import treecc
from support.random_models import random_model
from treecc.explain.leaf_rules import leaf_rules, shown_rules
from treecc.explain.routes import Routes
from treecc.ir.interpreter import child_for


def table():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"a": rng.choice([*"pqrst"], 300), "b": rng.choice([*"uvw"], 300)})
    frame["x"] = np.where(rng.random(300) < 0.05, np.nan, rng.integers(0, 9, 300))
    frame["y"] = (frame.a < "r") ^ (frame.x > 4) ^ (rng.random(300) < 0.1)
    return frame


@pytest.mark.parametrize("algorithm", ["id3", "c45", "cart", "auto"])
def test_the_routes_that_are_shown_take_every_training_row(algorithm):
    frame = table()
    model = treecc.train(frame, algorithm=algorithm)
    paths = {leaf.id: path for leaf, path in Routes(model.ir, model.ir.trees[0]).leaves()}
    for row, leaf in zip(frame.to_dict("records"), model.explain(frame)["leaf"], strict=True):
        for name, condition in paths[leaf].items():
            assert (None if pd.isna(row[name]) else row[name]) in condition.values


def test_the_general_rule_is_true_of_the_tree():
    model = treecc.train(table().dropna(), algorithm="id3").ir
    tree = model.trees[0]
    splits = [node for node in tree.nodes.values() if not node.is_leaf]
    assert Routes(model, tree).general_rule(splits) == (
        "Where no branch names it, a missing value follows the largest branch, "
        "and a new value gets the answer of the split where it stops."
    )
    for node in splits:
        assert child_for(tree, node, None).rows == max(child.rows for child in tree.children(node))
        if node.feature != "x":
            assert child_for(tree, node, "new").value == node.value


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("all_routes", [False, True])
def test_the_quick_way_to_write_rules_agrees_with_the_general_one(seed, all_routes):
    if seed < 4:
        model = treecc.train(table(), algorithm=["id3", "c45", "cart", "auto"][seed]).ir
    else:
        model = random_model(seed, splits=seed - 2)
    routes = Routes(model, model.trees[0], all_routes=all_routes)
    general = [(leaf, routes.rule(path)) for leaf, path in routes.leaves()]
    assert list(shown_rules(model, model.trees[0], routes)) == general


def test_every_leaf_has_a_rule_even_if_no_picture_shows_it():
    frame = pd.DataFrame({"town": [*"aabb"], "y": [*"nnyy"]})
    model = treecc.train(frame, algorithm="id3").ir
    assert list(leaf_rules(model).values()) == ["town = a", "town = b", "town is unseen"]
