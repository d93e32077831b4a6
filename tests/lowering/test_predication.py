import math
from itertools import pairwise

import numpy as np
import pytest

from support.handmade import branch, entry
from support.random_models import SHAPES, random_model, random_rows
from treecc.ir import Feature, Kind, Tree
from treecc.ir.arrays import concatenate
from treecc.ir.interpreter import child_for
from treecc.ir.parsing import parse_cell
from treecc.lowering.predication import MAX_CUTS, MAX_STATES, predicated

X = (Feature("x", Kind.NUMBER),)


def entries_by_moves(layout, features, values):
    codes = []
    for feature, cuts in layout.numbers:
        number = math.nan if values[feature] is None else values[feature]
        codes.append(np.count_nonzero(~(number <= cuts)))
    for feature, table in layout.categories:
        known = features[feature].codes
        value = values[feature]
        codes.append(int(table[0 if value is None else 1 + known.get(value, len(known))]))
    for tree, (start, end) in enumerate(pairwise(layout.move_start)):
        state = 0
        for column, shift, mask, threshold, origin, destination in layout.moves[start:end].tolist():
            if state == origin and (codes[column] + shift) & mask >= threshold:
                state = destination
        yield layout.leaves[layout.leaf_start[tree] + state]


def leaf_by_graph(tree, features, values):
    node, names = tree.root, [feature.name for feature in features]
    while node.feature is not None:
        node = child_for(tree, node, values[names.index(node.feature)])
    return node.id


def assert_moves_reach_the_graphs_leaves(trees, features, rows):
    layout = predicated(concatenate([tree.arrays for tree in trees]), features)
    ids = np.concatenate([tree.arrays.ids for tree in trees])
    for values in rows:
        reached = ids[list(entries_by_moves(layout, features, values))]
        assert reached.tolist() == [leaf_by_graph(tree, features, values) for tree in trees]
    return layout


def chain(cuts, missing_goes_low):
    nodes = []
    for level, cut in enumerate(cuts):
        low = branch(2 * level + 1, (), ((-math.inf, cut),), missing_goes_low)
        high = branch(2 * level + 2, (), ((cut, math.inf),), not missing_goes_low)
        nodes += entry(2 * level, (0.0,), "x", (low, high)), entry(2 * level + 1, (0.0,))
    return Tree([*nodes, entry(2 * len(cuts), (0.0,))], X)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", range(6))
def test_random_models(shape, seed):
    model = random_model(seed, shape, splits=(0, 5, 12, 40)[seed % 4])
    rows = random_rows(model, seed, 60)
    values = [[parse_cell(f, row[f.name]) for f in model.features] for row in rows]
    assert_moves_reach_the_graphs_leaves(model.trees, model.features, values)


@pytest.mark.parametrize("n_cuts", [1, 2, 3, 126, 127, MAX_CUTS, MAX_STATES - 1])
def test_every_interval_and_missing_on_either_side(n_cuts):
    trees = [chain(range(n_cuts), True), chain(range(n_cuts), False)]
    rows = [[x] for x in (None, -math.inf, *range(n_cuts + 1), math.inf)]
    layout = assert_moves_reach_the_graphs_leaves(trees, X, rows)
    assert len(layout.numbers) == 1 + (n_cuts > MAX_CUTS)


@pytest.mark.parametrize("missing", [1, 2, 3, 4])
def test_children_that_take_several_intervals(missing):
    intervals = {1: ((-math.inf, 0), (1, 2)), 2: ((0, 1), (2, 3), (4, math.inf)), 3: ((3, 4),)}
    intervals.setdefault(missing, ())
    branches = [branch(child, (), held, child == missing) for child, held in intervals.items()]
    tree = Tree([entry(0, (0.0,), "x", branches), *(entry(c, (0.0,)) for c in intervals)], X)
    assert_moves_reach_the_graphs_leaves([tree], X, [[x] for x in (None, *range(6))])


def test_a_tree_with_more_leaves_than_a_byte_counts_is_left_to_be_walked():
    assert predicated(chain(range(MAX_STATES), True).arrays, X) is None
