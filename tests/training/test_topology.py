"""Both layouts of a tree, against walks by recursion."""

import numpy as np
import pytest

import treecc
from support.random_tables import random_table
from treecc.options.training import TrainOptions
from treecc.training.finishing.editable_tree import EditableTree
from treecc.training.single_tree import MemorySource

pytestmark = pytest.mark.usefixtures("either_kernel")


@pytest.fixture(params=["grown", "finished"])
def tree(request, random_dataset):
    if request.param == "grown":
        return MemorySource(random_dataset(0, rows=60), TrainOptions("c45", max_depth=4)).grow(None)
    return EditableTree.of(treecc.train(random_table(0, rows=60), algorithm="id3").ir.trees[0])


def children(tree, node):
    return [child for child in np.flatnonzero(tree.parents == node).tolist() if child != node]


def leaves(tree, node):
    return [leaf for child in children(tree, node) for leaf in leaves(tree, child)] or [node]


def test_sums_and_maxima_over_the_leaves(tree):
    amounts = np.random.default_rng(0).normal(size=(len(tree.parents), 2))
    gapped = np.where(amounts > 0, np.nan, amounts)
    below = [leaves(tree, node) for node in range(len(amounts))]
    assert len(below[0]) > 5
    np.testing.assert_allclose(tree.summed_upwards(amounts), [amounts[b].sum(0) for b in below])
    highest = [np.fmax.reduce(gapped[b]) for b in below]
    np.testing.assert_array_equal(tree.highest_below(gapped), highest)


def test_sums_over_the_splits_above(tree):
    amounts = np.random.default_rng(0).normal(size=len(tree.parents))

    def above(node):
        return (above(tree.parents[node]) + amounts[tree.parents[node]]) / 2 if node else 0.0

    expected = list(map(above, range(len(amounts))))
    np.testing.assert_allclose(tree.summed_downwards(amounts, 0.5), expected)


def test_the_cheapest_subtree_and_the_nodes_that_it_keeps(tree):
    n_leaves = tree.summed_upwards(np.ones(len(tree.parents)))
    costs = n_leaves * np.random.default_rng(1).uniform(0.5, 1.5, len(n_leaves))
    costs[0] = np.inf

    def least(node):
        return min(costs[node], sum(map(least, children(tree, node))) or np.inf)

    totals, is_kept = tree.cheapest_subtree(costs)
    np.testing.assert_allclose(totals, list(map(least, range(len(costs)))))
    assert is_kept.tolist() == (totals < costs).tolist()
    expected = [0]
    for node in expected:
        expected += children(tree, node) * int(is_kept[node])
    assert tree.level_order(is_kept).tolist() == expected
