import numpy as np
import pandas as pd
import pytest

import treecc
from support.ensemble_checks import every_target, leaves, noise
from support.random_tables import random_table
from treecc.ir.interpreter import trace
from treecc.training.ensembles import boosting


@every_target
def test_boosted_nodes_count_the_rows_that_reach_them(classes):
    table = random_table(3, 200, classes, missing=0.1)
    model = treecc.train(table, algorithm="boosting").ir
    for tree in (model.trees[0], model.trees[-1]):
        reached = [trace(model, tree, row)[0].id for row in table.to_dict("records")]
        found = {node.id: node.rows for node in tree.nodes.values() if node.is_leaf}
        assert found == pd.Series(reached).value_counts().to_dict()


def test_boosting_takes_newton_steps():
    table = pd.DataFrame({"x": [0.0] * 40 + [1.0] * 40, "y": [*"aaab"] * 10 + [*"abbb"] * 10})
    model = treecc.train(table, algorithm="boosting", trees=1, learning_rate=0.5)
    # Each side has a gradient of 10 and a hessian of 40 / 4, to which the penalty adds 1.
    assert [leaf.value[0] for leaf in leaves(model)] == pytest.approx([-5 / 11, 5 / 11])


def test_boosting_converges_to_the_class_shares():
    table = pd.DataFrame({"x": [*"p" * 60, *"q" * 60], "y": [*"aaabbc" * 10, *"abbccc" * 10]})
    model = treecc.train(table, algorithm="boosting", trees=60)
    shares = model.predict_proba(pd.DataFrame({"x": ["p", "q"]})).to_numpy()
    np.testing.assert_allclose(shares, np.array([[3, 2, 1], [1, 2, 3]]) / 6, atol=1e-3)


def test_boosting_stops_early_on_noise_only():
    assert len(treecc.train(noise(2_000), algorithm="boosting").trees) < 25
    assert len(treecc.train(random_table(4, 2_000, 0), algorithm="boosting").trees) > 30


def test_on_many_rows_boosting_splits_only_what_beats_chance(monkeypatch):
    table = noise(2_000)
    table["y"] += 3 * (table["a"] > 0)
    sizes = []
    for many_rows in (2_001, 2_000):
        monkeypatch.setattr(boosting, "_MANY_ROWS", many_rows)
        sizes.append(len(leaves(treecc.train(table, algorithm="boosting", trees=10))))
    assert 20 <= sizes[1] < sizes[0] / 3


def test_a_validation_table_stops_boosting():
    table = random_table(5, 600, 0)
    rows, held_out = table[:400], table[400:]
    counts = [
        len(treecc.train(rows, algorithm="boosting", trees=25, validation=validation).trees)
        for validation in (held_out, held_out.assign(y=-held_out["y"]))
    ]
    assert counts == [25, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"criterion": "gini"}, "drop criterion"),
        ({"learning_rate": 0}, "above 0"),
        ({"learning_rate": 2}, "at most 1"),
    ],
)
def test_boosting_refuses_what_it_cannot_use(options, message):
    with pytest.raises(treecc.TreeccError, match=message):
        treecc.train(random_table(11), algorithm="boosting", **options)


def test_too_many_scores_are_refused(monkeypatch):
    monkeypatch.setattr(boosting, "MAX_SCORES", 359)
    with pytest.raises(treecc.TreeccError, match="120 rows of 3 classes"):
        treecc.train(random_table(12), algorithm="boosting")
