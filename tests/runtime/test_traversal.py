import numpy as np
import pytest

import treecc
from support.random_tables import random_table
from treecc.ir.arrays import NO_NODE, concatenate
from treecc.lowering.predication import PredicatedTrees
from treecc.runtime import traversal
from treecc.runtime.moves import BLOCK
from treecc.runtime.traversal import Router
from treecc.runtime.walk import LANES


def naive_leaf(tree, features, values):
    node = 0
    while tree.feature[node] != NO_NODE:
        value = values[tree.feature[node]]
        if features[tree.feature[node]].is_ordered:
            side = tree.low if value <= tree.threshold[node] else tree.high
            node = tree.missing[node] if np.isnan(value) else side[node]
        else:
            span = slice(*tree.route_start[node : node + 2])
            routes = dict(zip(tree.route_code[span], tree.route_child[span], strict=True))
            node = tree.missing[node] if value < 0 else routes.get(value, tree.high[node])
    return node


@pytest.fixture(scope="module")
def model():
    table = random_table(0, rows=400, missing=0.1)
    table["c2"] = [f"v{row % 300}" for row in range(400)]  # enough for codes to be searched
    return treecc.train(table, algorithm="forest", trees=4, categorical=["c2"]).ir


@pytest.mark.usefixtures("either_kernel")
@pytest.mark.parametrize("n_rows", [1, 3, 200, LANES + 37, BLOCK + 37])
@pytest.mark.parametrize("by_moves", [False, True])
def test_every_row_ends_where_a_plain_walk_ends(model, n_rows, by_moves, monkeypatch):
    monkeypatch.setattr(PredicatedTrees, "beats_walking", by_moves)
    monkeypatch.setattr(traversal, "_ROWS_THAT_REPAY_MOVES", 0)
    rng, features = np.random.default_rng(0), model.features
    trees = [tree.arrays for tree in model.trees]
    # Thresholds themselves, NaN among them; and codes from missing to unseen.
    columns = [
        rng.choice(trees[0].threshold, n_rows)
        if feature.is_ordered
        else rng.integers(-1, len(feature.categories) + 1, n_rows)
        for feature in features
    ]
    joined = concatenate(trees)
    router = Router(joined, features)
    assert len(router.packed.searches) > 0
    assert (router.moves is not None) == by_moves
    assert router.leaves(columns.__getitem__, n_rows).tolist() == [
        [root + naive_leaf(tree, features, row) for row in zip(*columns, strict=True)]
        for root, tree in zip(joined.roots, trees, strict=True)
    ]
