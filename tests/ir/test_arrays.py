import numpy as np

import treecc
from support.random_tables import random_table
from treecc.ir.arrays import concatenate

ROUTING = "feature threshold low high missing route_start route_code route_child"


def test_trees_laid_end_to_end_come_apart_as_they_were():
    table = random_table(0, missing=0.1)
    options = {"algorithm": "id3"}, {"max_depth": 0}, {"algorithm": "cart"}
    trees = [treecc.train(table, **each).ir.trees[0].arrays for each in options]
    joined = concatenate(trees)
    parents = [root + tree.parents() for root, tree in zip(joined.roots, trees, strict=True)]
    np.testing.assert_array_equal(joined.parents(), np.concatenate(parents))
    for before, after in zip(trees, joined.split(), strict=True):
        for name in ROUTING.split():
            np.testing.assert_array_equal(getattr(after, name), getattr(before, name))
