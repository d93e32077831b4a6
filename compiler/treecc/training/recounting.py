"""Recounting a tree: the statistics of the rows that reach each node, given each row's leaf."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecc.tables.dataset import Dataset
from treecc.training.common import Floats
from treecc.training.topology import Topology


class NodeTotals(NamedTuple):
    """The weighted statistics of the rows at each node."""

    sums: Floats  # each label's weight (nodes, labels), or for regression the weight (nodes, 1)
    # (nodes,), of a numeric target. They are NaN for classes, and at a node that no row reaches.
    means: Floats
    variances: Floats


def recount(tree: Topology, dataset: Dataset, leaves: NDArray[Any]) -> NodeTotals:
    """Return each node's statistics, if the rows of `dataset` end at these leaves."""
    sums = label_totals(tree, dataset, leaves, dataset.weights)
    means, variances = np.full((2, len(sums)), np.nan)
    if dataset.output.is_classifier:
        return NodeTotals(sums, means, variances)
    # A leaf measures from one of its own targets, so that equal targets give exactly their value.
    # All splits measure from one origin, since they add up their leaves.
    origins = np.full(len(sums), dataset.target[0])
    origins[leaves] = dataset.target
    weights = 1.0 if dataset.weights is None else dataset.weights
    for nodes, row_origins in ((tree.is_split, origins[0]), (~tree.is_split, origins[leaves])):
        offsets = dataset.target - row_origins
        with np.errstate(invalid="ignore"):
            mean = totals(tree, leaves, weights * offsets)[nodes] / sums[nodes, 0]
            mean_square = totals(tree, leaves, weights * offsets**2)[nodes] / sums[nodes, 0]
        means[nodes] = origins[nodes] + mean
        variances[nodes] = np.maximum(mean_square - mean**2, 0.0)
    return NodeTotals(sums, means, variances)


def totals(tree: Topology, leaves: NDArray[Any], amounts: Floats | None = None) -> Floats:
    """Return (nodes,): each node's sum of its rows' `amounts`, or else its number of rows."""
    return tree.summed_upwards(np.bincount(leaves, amounts, tree.n_nodes))


def label_totals(
    tree: Topology, dataset: Dataset, leaves: NDArray[Any], amounts: Floats | None = None
) -> Floats:
    """Return `totals` for each label (nodes, labels), or for regression as (nodes, 1)."""
    n_labels = len(dataset.output.labels)
    if not n_labels:
        return totals(tree, leaves, amounts)[:, None]
    cells = leaves.astype(np.int64) * n_labels + dataset.target
    at_leaves = np.bincount(cells, amounts, tree.n_nodes * n_labels).reshape(-1, n_labels)
    return tree.summed_upwards(at_leaves)
