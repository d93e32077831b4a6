"""Every split of a binary tree is the best one there is, whichever way its rows were counted."""

import math
from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import treecc
from support.handmade import root_branches
from support.naive_id3 import entropy, gain, gini, variance
from support.random_tables import as_dict, branches_of, nodes_of, random_table, rows_by_node


def best_gain(rows, impurity, min_leaf):
    best = -1
    for column in list(rows[0])[:-1]:
        values = sorted({row[column] for row in rows if pd.notna(row[column])})
        if column.startswith("x"):
            lefts = [values[:size] for size in range(1, len(values) + 1)]
        else:
            lefts = [c for size in range(len(values)) for c in combinations(values, size + 1)]
        for left in map(set, lefts):
            for missing_left in (False, True):
                parts = [], []
                for row in rows:
                    parts[missing_left if pd.isna(row[column]) else row[column] in left].append(row)
                if min(map(len, parts)) >= min_leaf:
                    best = max(best, gain(parts, "y", impurity))
    return best


@pytest.mark.parametrize(
    ("classes", "criterion", "impurity"),
    [(2, "gini", gini), (2, "entropy", entropy), (0, None, variance)],
)
@pytest.mark.parametrize("seed", range(3))
def test_each_split_is_the_best_of_all(seed, classes, criterion, impurity):
    table = random_table(seed, rows=200, classes=classes, missing=0.1 * seed)
    model = treecc.train(table, algorithm="cart", criterion=criterion, max_depth=5)
    reached = rows_by_node(model, table)
    for node in nodes_of(model):
        labels = [row["y"] for row in reached[node.id]]
        assert node.rows == len(labels)
        assert node.impurity == pytest.approx(impurity(labels), abs=1e-9)
        if classes:
            assert list(node.counts) == [Counter(labels)[label] for label in model.labels]
        else:
            assert node.value[0] == pytest.approx(np.mean(labels))
        if not node.is_leaf:
            parts = [reached[child.id] for child in model.ir.trees[0].children(node)]
            assert node.gain == pytest.approx(gain(parts, "y", impurity), abs=1e-9)
            assert node.gain == pytest.approx(best_gain(reached[node.id], impurity, 1), abs=1e-9)


def test_missing_values_go_low_at_one_node_and_high_at_another():
    x = [1.0, 2.0, 8.0, 9.0, None] * 2
    table = pd.DataFrame({"c": list("aaaaabbbbb"), "x": x, "y": list("ppqqprrsss")})
    model = treecc.train(table, algorithm="cart")
    assert model.n_leaves == 4
    assert list(model.predict(table)) == list(table.y)


@pytest.mark.parametrize("algorithm", ["id3", "cart"])
@pytest.mark.parametrize(
    "pair",
    [
        (1e-7, 3e-7),
        (1.0000001, 1.0000003),
        (1700000000000043.0, 1700000000000044.0),
        (0.1, math.nextafter(0.1, 1)),
        (0.0, 5e-324),
        (-math.inf, math.inf),
        (-math.inf, -1e308),
        (1e308, math.inf),
        (-1.7e308, 1.7e308),
    ],
)
def test_any_two_numbers_are_parted_by_a_finite_threshold(pair, algorithm):
    table = pd.DataFrame({"x": pair, "y": ["low", "high"]})
    model = treecc.train(table, algorithm=algorithm, numeric=["x"])
    assert math.isfinite(root_branches(model.ir)[0].intervals[0][1])
    assert list(model.predict(table)) == ["low", "high"]


def test_dates_split_on_whole_days():
    days = pd.to_datetime(["2024-01-01", "2024-01-04"]).date
    model = treecc.train(pd.DataFrame({"day": days, "y": ["a", "b"]}), algorithm="cart")
    assert root_branches(model.ir)[0].intervals[0][1] == 19724  # 2 January


@pytest.mark.parametrize("algorithm", ["id3", "cart"])
def test_boundaries_inside_a_bin_are_found(algorithm):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(100_000, 3)), columns=["noise", "x", "more noise"])
    table["y"] = table.x.between(0.5, 0.502) | (table.x < -1.2345)
    model = treecc.train(table, algorithm=algorithm)
    assert {node.feature for node in nodes_of(model)} == {"x", None}
    assert model.n_leaves == 4
    assert (model.predict(table) == table.y).all()


@pytest.mark.parametrize("classes", [0, 3])
def test_a_binned_tree_reports_what_its_thresholds_do(slow, classes):
    table = random_table(1, rows=40_000, classes=classes, missing=0.05, digits=6)
    table["x0"] = table.x0.clip(lower=0) ** 8  # one heavy value, and a long tail
    model = treecc.train(table, algorithm="cart")
    assert (model.predict(table) == table.y).mean() > 0.999
    leaves = model.explain(table).leaf.value_counts().to_dict()
    assert leaves == {node.id: node.rows for node in nodes_of(model) if node.is_leaf}


def test_categories_beyond_a_byte_are_kept_apart():
    codes = np.arange(6000) % 1000
    table = pd.DataFrame({"c": [f"v{code}" for code in codes], "y": codes % 7 < 3})
    model = treecc.train(table, algorithm="cart")
    assert model.n_leaves == 2
    assert (model.predict(table) == table.y).all()


@pytest.mark.parametrize("algorithm", ["c45", "cart"])
def test_thousands_of_categories_do_not_win_by_memorising(algorithm):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"shop": rng.integers(0, 3000, 9000).astype(str), "x": rng.normal(size=9000)}
    )
    table["y"] = table.x + 2 * rng.normal(size=9000) > 0
    model = treecc.train(table, algorithm=algorithm, categorical=["shop"], max_depth=3)
    assert {node.feature for node in nodes_of(model)} == {"x", None}


def test_a_regression_leaf_of_equal_numbers_gives_that_number():
    table = pd.DataFrame(
        {"c": list("aaabbb"), "y": [0.1, 0.1, 0.1, 1e9 + 0.7, 1e9 + 0.7, 1e9 + 0.7]}
    )
    model = treecc.train(table, algorithm="cart", task="regression")
    assert as_dict(model) == {"c": {"a": 0.1, "b": 1e9 + 0.7}}


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_the_targets_unit_does_not_change_the_splits(scale):
    table = random_table(4, classes=0)
    shapes = [
        branches_of(treecc.train(t, algorithm="cart", max_depth=4))
        for t in (table, table.assign(y=table.y * scale))
    ]
    assert shapes[0] == shapes[1]
