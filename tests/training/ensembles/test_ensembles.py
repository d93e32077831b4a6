"""What holds for forests and boosting alike."""

import numpy as np
import pandas as pd
import pytest

import treecc
from support.ensemble_checks import every_target, score
from support.handmade import root_branches
from support.random_tables import random_table
from treecc.ir.model_json import dumps, loads
from treecc.training.ensembles import boosting, forest, gradients

both = pytest.mark.parametrize("algorithm", ["forest", "boosting"])


@both
@every_target
def test_many_trees_beat_one(algorithm, classes):
    table = random_table(0, 3_000, classes, missing=0.05)
    rows, held_out = table[:1_000], table[1_000:]
    one_tree = score(treecc.train(rows, algorithm="cart"), held_out)
    assert score(treecc.train(rows, algorithm=algorithm), held_out) > one_tree + 0.03


@both
@every_target
def test_every_artifact_agrees(slow, algorithm, classes):
    table = random_table(1, 150, classes, missing=0.1)
    model = treecc.train(table, algorithm=algorithm, trees=3, max_depth=3)
    assert len(model.trees) == 3
    assert dumps(loads(dumps(model.ir))) == dumps(model.ir)
    assert treecc.verify(model, table).ok


@both
@every_target
def test_the_seed_alone_decides_the_bytes(monkeypatch, algorithm, classes):
    monkeypatch.setattr(boosting, "_MIN_SHARED_CELLS", 0)
    monkeypatch.setattr(gradients, "_SCORES_PER_THREAD", 500)
    monkeypatch.setattr(boosting, "_MAX_TREES", 3)
    monkeypatch.setattr(forest, "_TREES", 6)
    table = random_table(2, 40_000, classes, digits=4).assign(w=np.arange(40_000) % 7 / 3 + 0.1)

    def trained(**options):
        options |= {"algorithm": algorithm, "weight": "w", "max_depth": 4}
        model = treecc.train(table, "y", **options).ir
        return [list(tree.adjacency()) for tree in model.trees], model.origin.out_of_bag_score

    assert trained(threads=1) == trained(threads=3) != trained(threads=3, seed=1)


@both
@pytest.mark.parametrize("classes", [3, 0])
def test_limits_hold_in_every_tree(algorithm, classes):
    table = random_table(7, 400, classes).assign(w=np.arange(400) % 5 + 0.5)

    def trees(**options):
        return treecc.train(
            table, "y", algorithm=algorithm, trees=4, weight="w", **options
        ).ir.trees

    def nodes(**options):
        return [node for tree in trees(**options) for node in tree.nodes.values()]

    assert {tree.depth for tree in trees(max_depth=2)} == {2}
    assert {tree.n_leaves for tree in trees(max_leaves=5)} == {5}
    assert 30 <= min(node.rows for node in nodes(min_leaf=30)) < 40
    gains = [node.gain for node in nodes() if not node.is_leaf]
    floor = np.quantile(gains, 0.2)
    assert min(node.gain for node in nodes(min_gain=floor) if not node.is_leaf) >= floor - 1e-12
    assert 4 < len(nodes(ccp_alpha=0.02)) < len(nodes())


@both
@pytest.mark.parametrize("options", [{"weight": "w"}, {"class_weight": {"b": 9}, "ignore": "w"}])
def test_weights_count(algorithm, options):
    table = pd.DataFrame({"x": [0.0, 1.0] * 300, "w": [1, 1, 9] * 200, "y": [*"aab"] * 200})
    model = treecc.train(table, algorithm=algorithm, **options)
    np.testing.assert_allclose(model.predict_proba(table)["b"], 9 / 11, atol=0.03)


@both
@pytest.mark.parametrize("value", ["a", 0.1])
@pytest.mark.parametrize("rows", [1, 150])
def test_a_constant_target_gives_only_roots(algorithm, value, rows):
    table = random_table(8, rows).assign(y=value)
    model = treecc.train(table, algorithm=algorithm)
    assert {tree.n_leaves for tree in model.ir.trees} == {1}
    assert list(model.predict(table)) == pytest.approx([value] * rows)


@both
@pytest.mark.parametrize("scale", [1e-90, 1e90])
def test_the_unit_of_the_target_does_not_matter(algorithm, scale):
    table = random_table(9, 300, 0)
    scaled = table.assign(y=table["y"] * scale)
    plain, other = (score(treecc.train(t, algorithm=algorithm), t) for t in (table, scaled))
    assert other == pytest.approx(plain, abs=0.01)


@both
def test_a_tiny_table_is_learnt(algorithm):
    table = random_table(10, 14, 2)
    assert score(treecc.train(table, algorithm=algorithm), table) == 1


@both
def test_thresholds_lie_between_real_values(algorithm):
    table = pd.DataFrame({"x": [1.0, 2.0, 6.0, 7.0] * 50, "y": [*"aabb"] * 50})
    model = treecc.train(table, algorithm=algorithm).ir
    assert (root_branches(model)[0].intervals[0][1], model.trees[0].root.gap) == (4, (2, 6))
