"""Finding two columns that matter only together, as in an exclusive or.

Greedy growth misses such a pair, since neither column gains anything alone. So where the tree has
no strong split, every pair of columns is tested, and the tree is grown again from the best one.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treecc.tables.dataset import Dataset
from treecc.training.auto.significance import SignificanceTest
from treecc.training.common import Floats, Ints
from treecc.training.grower.buffers import LEAF
from treecc.training.grower.conversion import leaves_reached
from treecc.training.grower.grown_tree import GrownTree, Piece, join_pieces
from treecc.training.grower.settings import SQUARES
from treecc.training.grower.statistics import dataset_statistics, number_statistics
from treecc.training.single_tree import MemorySource

_STRONG = 30.0  # a chi-squared that the best of all the pairs does not reach by chance
# These bound the work: the pairs on one path, the nodes tried in one round, and the size of a test.
_MAX_ROUNDS = 3
_MAX_NODES = 8
_MAX_TESTED_ROWS = 2_000
_MAX_TESTED_COLUMNS = 300


def target_as_number(dataset: Dataset) -> Floats:
    """Return the target centred on 0 and within ±1. For classes: whether it is the commonest."""
    target = dataset.target
    if dataset.output.is_classifier:
        target = target == np.bincount(target).argmax()
    centred: Floats = target - np.average(target, weights=dataset.weights)
    return centred / (np.abs(centred).max() or 1.0)


def with_interactions(
    tree: GrownTree, source: MemorySource, test: SignificanceTest, threads: int | None
) -> GrownTree:
    """Return the tree, grown again below each node where a pair of columns does better."""
    target = target_as_number(source.dataset)
    for _ in range(_MAX_ROUNDS):
        weak_nodes = _weak_nodes(tree, source.settings.max_depth)
        if not len(weak_nodes):
            break
        # Each row's weak node, as its number plus 1. No such node lies below another.
        marks = np.zeros(tree.n_nodes)
        marks[weak_nodes] = weak_nodes + 1
        marks += tree.summed_downwards(marks)
        row_marks = marks[leaves_reached(tree, source.dataset, threads)]

        costs = test.least_costs(tree)
        pieces: list[Piece] = [(0, 0, tree)]
        for node in weak_nodes.tolist():
            rows = np.flatnonzero(row_marks == node + 1)
            pair = _strongest_pair(source, target, rows)
            regrown = pair and _grow_from_pair(pair, source, target, rows, tree, node)
            if regrown and test.least_costs(regrown)[0] < costs[node]:
                regrown.nodes["depth"] += tree.nodes["depth"][node]
                pieces.append((0, node, regrown))
        if len(pieces) == 1:
            break
        tree = _joined(pieces)
    return tree


class _Pair(NamedTuple):
    first: int
    second: int
    median_code: float  # which parts the second column's low values from its high ones


def _weak_nodes(tree: GrownTree, max_depth: int) -> Ints:
    """Return the largest nodes that have no strong split, but only strong splits above them."""
    nodes = tree.nodes
    is_mixed = nodes["impurity"] > 0
    explained = np.divide(
        nodes["gain"], nodes["impurity"], out=np.zeros(len(nodes)), where=tree.is_split & is_mixed
    )
    is_weak = explained * tree.weights < _STRONG
    is_topmost = is_weak & (tree.summed_downwards(is_weak) == 0)
    has_room = (nodes["depth"] + 2 <= max_depth) & (tree.weights > _STRONG)
    found = np.flatnonzero(is_topmost & is_mixed & has_room)
    largest: Ints = found[np.argsort(-tree.weights[found], kind="stable")[:_MAX_NODES]]
    return largest


def _strongest_pair(source: MemorySource, target: Floats, rows: Ints) -> _Pair | None:
    """Return the two columns whose halves interact most in these rows, if that is beyond chance."""
    sample = rows[:: len(rows) // _MAX_TESTED_ROWS + 1]
    codes = source.grower.binned.table.codes[sample, :_MAX_TESTED_COLUMNS]
    medians = np.minimum(np.median(codes, axis=0), codes.max(axis=0) - 0.5)
    halves = _standardised(codes > medians)
    products = halves * _standardised(target[sample, None])
    # For each pair, the squared sum of half * half * target, over the variance of that sum.
    chi_squared = (products.T @ halves) ** 2 / np.maximum((products**2).T @ halves**2, 1)
    chi_squared = np.triu(chi_squared, 1)
    first, second = divmod(int(chi_squared.argmax()), len(chi_squared))
    if chi_squared[first, second] < _STRONG:
        return None
    return _Pair(first, second, medians[second])


def _grow_from_pair(
    pair: _Pair, source: MemorySource, target: Floats, rows: Ints, tree: GrownTree, node: int
) -> GrownTree | None:
    """Return a tree for the rows of a node that starts on the pair's first column, if it can."""
    grower, settings = source.grower, source.settings
    # With its sign reversed in one half of the second column, the target depends on the first.
    is_high = grower.binned.table.codes[:, pair.second] > pair.median_code
    reversed_target = (target - target[rows].mean()) * (is_high - is_high[rows].mean())
    statistics = number_statistics(reversed_target, None, rows)
    one_split = settings._replace(criterion=SQUARES, max_depth=1, root_feature=pair.first)
    stump = grower.grow(statistics, one_split, threads=0)
    if not stump.is_split[0]:
        return None

    below = settings._replace(max_depth=settings.max_depth - int(tree.nodes["depth"][node]) - 1)
    branches = []
    for child in stump.nodes[1:]:
        child_rows = statistics.rows[child["start"] : child["end"]]
        own = dataset_statistics(source.dataset, child_rows, settings.needs_row_counts)
        branches.append(grower.grow(own, below, threads=0))
        branches[-1].nodes["depth"] += 1

    # The stump still describes the reversed target, so give it the statistics of the real one.
    left, right = branches
    root = stump.nodes[0]
    root["impurity"], root["mean"] = tree.nodes["impurity"][node], tree.nodes["mean"][node]
    saved = tree.impurities[node] - left.impurities[0] - right.impurities[0]
    root["gain"], root["recorded"] = max(saved, 0.0) / tree.weights[node], LEAF
    sums = np.stack([tree.sums[node], left.sums[0], right.sums[0]])
    stump = replace(stump, sums=sums, is_numeric=tree.is_numeric)
    return _joined([(0, 0, stump), (0, 1, left), (0, 2, right)])


def _joined(pieces: list[Piece]) -> GrownTree:
    """Return the pieces as one tree, in level order."""
    tree = join_pieces(pieces)
    return tree.subtree(tree.is_split)


def _standardised(columns: Floats) -> Floats:
    """Centre and scale each column, in whole steps, so that sums of products are exact."""
    centred = columns - columns.mean(axis=0)
    steps: Floats = np.rint(16 * centred / np.maximum(np.abs(centred).mean(axis=0), 1e-300))
    return steps
