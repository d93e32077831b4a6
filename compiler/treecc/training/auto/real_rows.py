"""Making a tree describe the real rows, if its splits were chosen on other data."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecc._support.threads import thread_map
from treecc.tables.dataset import MISSING_CODE, Dataset
from treecc.training.auto.significance import left_and_right
from treecc.training.common import Floats, Mask
from treecc.training.grower.binning import BinnedDataset, value_ranges
from treecc.training.grower.buffers import LEAF
from treecc.training.grower.conversion import leaves_reached
from treecc.training.grower.grown_tree import GrownTree
from treecc.training.grower.settings import ENTROPY, SQUARES, Settings
from treecc.training.grower.statistics import dataset_statistics
from treecc.training.recounting import recount, totals
from treecc.training.single_tree import MemorySource

_MANY_ROWS = 50_000
_RECORDED_SPLITS = 15  # the first four levels; above `_MANY_ROWS`, only the root


def recounted(tree: GrownTree, dataset: Dataset, leaves: NDArray[Any]) -> GrownTree:
    """Return the same splits, with the sums, means and variances of rows that reach `leaves`."""
    nodes = tree.nodes.copy()
    sums, means, variances = recount(tree, dataset, leaves)
    if tree.is_numeric:
        nodes["mean"], nodes["impurity"] = means, variances
    return replace(tree, nodes=nodes, sums=sums)


def with_unseen_to_larger_branch(
    tree: GrownTree, dataset: Dataset, threads: int | None
) -> GrownTree:
    """Return the tree with unseen values sent to the branch of more rows, not of more weight.

    None of the rows moves, if they are the real rows on which the tree was grown.
    """
    rows = totals(tree, leaves_reached(tree, dataset, threads))
    left, right = left_and_right(tree)
    nodes = tree.nodes.copy()
    nodes["unseen"] = rows[right] > rows[left]
    return replace(tree, nodes=nodes)


def refitted(tree: GrownTree, source: MemorySource, threads: int | None) -> GrownTree:
    """Return a tree that parts the source's rows in the same way, with all else taken from them."""
    leaves = leaves_reached(tree, source.dataset, threads)
    tree = recounted(tree, source.dataset, leaves)
    impurities = tree.impurities
    left, right = left_and_right(tree)
    saved = np.maximum(impurities - impurities[left] - impurities[right], 0.0)
    tree.nodes["impurity"] = impurities / tree.weights
    tree.nodes["gain"] = np.where(tree.is_split, saved / tree.weights, 0.0)
    tree = _with_candidates(tree, source, leaves)
    return _with_real_thresholds(tree, source.grower.binned, leaves, threads)


def _with_candidates(tree: GrownTree, source: MemorySource, leaves: NDArray[Any]) -> GrownTree:
    """Record at the top splits what each column could gain there, for reports to show."""
    criterion = SQUARES if tree.is_numeric else ENTROPY
    settings = Settings(criterion, max_depth=1, record_candidates=True)
    n_recorded = _RECORDED_SPLITS if source.n_rows <= _MANY_ROWS else 1
    recorded = np.flatnonzero(tree.is_split)[:n_recorded]
    # (nodes, recorded splits): whether the node lies below that split.
    is_below = tree.summed_downwards(np.arange(tree.n_nodes)[:, None] == recorded) > 0
    candidates = np.full((len(recorded), len(source.features), 2), np.nan)
    statistics = dataset_statistics(source.dataset)
    for place, node in enumerate(recorded.tolist()):
        stump = source.grower.grow(statistics.part(is_below[leaves, place]), settings, threads=0)
        if len(stump.candidates):
            candidates[place] = stump.candidates[0]
        candidates[place, tree.nodes["feature"][node], 0] = tree.nodes["gain"][node]
    tree.nodes["recorded"] = LEAF
    tree.nodes["recorded"][recorded] = np.arange(len(recorded))
    return replace(tree, candidates=candidates)


def _with_real_thresholds(
    tree: GrownTree, binned: BinnedDataset, leaves: NDArray[Any], threads: int | None
) -> GrownTree:
    """Move each threshold into the gap between its real rows, and route missing values by them."""
    nodes, order = tree.nodes, np.arange(tree.n_nodes)
    left, right = left_and_right(tree)
    tested, own_column = np.unique(nodes["feature"], return_inverse=True)
    lowest, highest, has_missing = _column_ranges(tree, binned, tested, leaves, threads)
    nodes["below"], nodes["above"] = highest[left, own_column], lowest[right, own_column]
    nodes["missing"] = np.where(has_missing[order, own_column], nodes["missing"], nodes["unseen"])

    # If only missing values went left, the split parts present from missing. Those go right.
    is_swapped = np.isnan(nodes["below"]) & ~np.isnan(nodes["above"])
    nodes["missing"][is_swapped], nodes["above"][is_swapped] = 1, np.nan
    order[left[is_swapped]], order[right[is_swapped]] = right[is_swapped], left[is_swapped]
    tree = replace(tree, nodes=nodes[order], sums=tree.sums[order])
    return tree.subtree(tree.is_split)


def _column_ranges(
    tree: GrownTree,
    binned: BinnedDataset,
    features: NDArray[Any],
    leaves: NDArray[Any],
    threads: int | None,
) -> tuple[Floats, Floats, Mask]:
    """Return, as (nodes, features), the least and greatest number, and whether one is missing.

    The numbers are NaN for a column of categories, and at a node whose rows have none.
    """
    lowest, highest, has_missing = np.full((3, tree.n_nodes, len(features)), np.nan)

    def measure(place: int) -> None:
        values = binned.columns[features[place]]
        if binned.table.ordered[features[place]]:
            low, high = value_ranges(values, leaves, tree.n_nodes).T
            has_numbers = low <= high
            lowest[has_numbers, place] = low[has_numbers]
            highest[has_numbers, place] = high[has_numbers]
            is_missing = np.isnan(values)
        else:
            is_missing = values == MISSING_CODE
        has_missing[leaves[is_missing], place] = 1

    places = np.flatnonzero(features != LEAF).tolist()
    thread_map(measure, places, threads if len(leaves) > _MANY_ROWS else 1)
    return (
        -tree.highest_below(-lowest),
        tree.highest_below(highest),
        tree.highest_below(has_missing) == 1,
    )
