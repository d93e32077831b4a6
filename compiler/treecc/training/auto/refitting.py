"""Fitting a tree whose splits are chosen to the real rows: its thresholds, routes and sums."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecc._support.threads import thread_map
from treecc.tables.dataset import MISSING_CODE, Dataset
from treecc.training.auto.significance import auto_values
from treecc.training.common import Floats
from treecc.training.grower.binning import BinnedDataset, value_ranges
from treecc.training.grower.buffers import LEAF
from treecc.training.grower.conversion import leaves_reached, routing_arrays
from treecc.training.grower.grower import Grower
from treecc.training.grower.grown_tree import GrownTree
from treecc.training.grower.settings import ENTROPY, SQUARES, Settings
from treecc.training.grower.statistics import dataset_statistics
from treecc.training.grower.thresholds import rounded
from treecc.training.recounting import recount, totals

_MAX_SAMPLE_ROWS = 50_000
_RECORDED_NODES = 15


def recounted(tree: GrownTree, dataset: Dataset, leaves: NDArray[Any]) -> GrownTree:
    """The same splits, with the sums, means and variances of rows that reach these leaves."""
    nodes, (sums, means, variances) = tree.nodes.copy(), recount(tree, dataset, leaves)
    if tree.is_numeric:
        nodes["mean"], nodes["impurity"] = means, variances
    return replace(tree, nodes=nodes, sums=sums)


def with_round_thresholds(tree: GrownTree, dataset: Dataset, min_leaf: float) -> GrownTree:
    """Drop each threshold's last digit for as long as that costs less than one row's error."""
    values, parents = auto_values(tree, dataset.n_rows), tree.parents
    dataset = dataset.take(np.arange(0, dataset.n_rows, dataset.n_rows // _MAX_SAMPLE_ROWS + 1))
    thresholds = routing_arrays(tree, dataset.features, values, short=True).threshold
    is_number = np.array([*(feature.time_unit is None for feature in dataset.features), False])
    is_open = is_number[tree.nodes["feature"]] & np.isfinite(thresholds)

    def tried(thresholds: Floats) -> tuple[GrownTree, NDArray[Any], Floats]:
        """The tree with these thresholds, and each row's leaf and squared error."""
        moved, at = replace(tree, nodes=tree.nodes.copy()), np.isfinite(thresholds)
        moved.nodes["below"][at] = thresholds[at]
        moved.nodes["above"][at] = np.nextafter(thresholds[at], np.inf)
        leaves = leaves_reached(moved, dataset, 1)
        if tree.is_numeric:
            errors = (values[leaves, 0] - dataset.target) ** 2
        else:
            errors = 1 - 2 * values[leaves, dataset.target] + (values**2).sum(axis=1)[leaves]
        return moved, leaves, errors if dataset.weights is None else errors * dataset.weights

    best, leaves, errors = tried(thresholds)
    digits, exponents = np.zeros((2, len(parents)), np.int64)
    while True:
        # As 4.31e+02 has them: the digits after the point, and the exponent.
        texts = (f"{abs(number):.14e}".split("e") for number in thresholds[is_open].tolist())
        for node, (mantissa, exponent) in zip(np.flatnonzero(is_open).tolist(), texts, strict=True):
            digits[node], exponents[node] = len(mantissa.rstrip("0")) - 2, int(exponent)
        is_open &= digits > 0
        if not is_open.any():
            return best
        shorter = np.where(is_open, rounded(thresholds, digits - 1 - exponents), thresholds)
        trial, reached, new_errors = tried(shorter)
        rows = np.flatnonzero(reached != leaves)
        starved = np.bincount(reached, minlength=len(parents))[leaves[rows]] < max(min_leaf, 1)
        costs = np.where(starved, np.inf, (new_errors - errors)[rows])
        # A row's move is charged to the split at which its two paths part.
        fork, other = leaves[rows], reached[rows]
        while (fork != other).any():
            fork, other = np.minimum(fork, other), np.maximum(fork, other)
            other = np.where(fork == other, other, parents[other])
        too_dear = np.bincount(fork, costs, len(parents)) > errors.mean()
        is_open &= ~too_dear
        if not too_dear.any():
            best, thresholds, leaves, errors = trial, shorter, reached, new_errors


def refitted(
    tree: GrownTree, dataset: Dataset, grower: Grower, min_leaf: float, threads: int | None
) -> GrownTree:
    """Nothing but the splits is left of how the tree was found."""
    leaves, is_split = leaves_reached(tree, dataset, threads), tree.is_split
    rows = totals(tree, leaves)
    is_split[tree.parents[rows < max(min_leaf, 1)]] = False
    if (is_split != tree.is_split).any():  # rounding saw only a sample of the rows
        return refitted(tree.subtree(is_split), dataset, grower, min_leaf, threads)
    tree = recounted(tree, dataset, leaves)
    losses = tree.impurities
    of_children = np.bincount(tree.parents[1:], losses[1:], len(losses))
    tree.nodes["impurity"] = losses / tree.weights
    tree.nodes["gain"] = np.maximum(losses - of_children, 0.0) / tree.weights
    tree = _with_candidates(tree, dataset, leaves, grower)
    return _with_real_routes(tree, grower.binned, leaves, rows, threads)


def _with_candidates(
    tree: GrownTree, dataset: Dataset, leaves: NDArray[Any], grower: Grower
) -> GrownTree:
    """At the first splits, or the root of a large table, what each column could gain."""
    settings = Settings(
        SQUARES if tree.is_numeric else ENTROPY, max_depth=1, record_candidates=True
    )
    recorded = np.flatnonzero(tree.is_split)[
        : _RECORDED_NODES if dataset.n_rows <= _MAX_SAMPLE_ROWS else 1
    ]
    is_below = tree.summed_downwards(np.arange(len(tree.nodes))[:, None] == recorded) > 0
    candidates = np.full((len(recorded), len(dataset.features), 2), np.nan)
    statistics = dataset_statistics(dataset)
    for gains, node, is_under in zip(candidates, recorded.tolist(), is_below.T, strict=True):
        for found in grower.grow(statistics.part(is_under[leaves]), settings, 0, 0).candidates:
            gains[:] = found
        gains[tree.nodes["feature"][node], 0] = tree.nodes["gain"][node]
    tree.nodes["recorded"] = LEAF
    tree.nodes["recorded"][recorded] = np.arange(len(recorded))
    return replace(tree, candidates=candidates)


def _with_real_routes(
    tree: GrownTree, binned: BinnedDataset, leaves: NDArray[Any], rows: Floats, threads: int | None
) -> GrownTree:
    nodes = tree.nodes
    tested, column = np.unique(nodes["feature"], return_inverse=True)  # a leaf's comes first
    # By node and tested column: the highest value, minus the lowest, and 1 if any is missing.
    extremes = np.full((len(nodes), len(tested), 3), np.nan)

    def measure(place: int) -> None:
        values = binned.columns[tested[place]]
        if is_ordered := binned.table.ordered[tested[place]]:
            low, high = value_ranges(values, leaves, len(nodes)).T
            extremes[low <= high, place, :2] = np.c_[high, -low][low <= high]
        extremes[leaves[np.isnan(values) if is_ordered else values == MISSING_CODE], place, 2] = 1

    thread_map(measure, range(1, len(tested)), threads if len(leaves) > _MAX_SAMPLE_ROWS else 1)
    extremes = tree.highest_below(extremes).T

    first = nodes["first_child"] * tree.is_split
    second, order = first + tree.is_split, np.arange(len(nodes))
    nodes["unseen"] = rows[second] > rows[first]
    nodes["missing"] = np.where(extremes[2, column, order] == 1, nodes["missing"], nodes["unseen"])
    nodes["below"], nodes["above"] = extremes[0, column, first], -extremes[1, column, second]

    # Where only missing values went low, the split parts present from missing, which go high.
    turned = np.isnan(nodes["below"]) & ~np.isnan(nodes["above"])
    nodes["missing"][turned], nodes["above"][turned] = 1, np.nan
    order[first[turned]], order[second[turned]] = second[turned], first[turned]
    tree = replace(tree, nodes=nodes[order], sums=tree.sums[order])
    return tree.subtree(tree.is_split)
