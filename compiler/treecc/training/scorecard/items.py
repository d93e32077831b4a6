"""Turning fitted trees into a card's items: merged by column, rounded to points, and tidied."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecc.ir import Branches, Node
from treecc.ir.arrays import TreeArrays, flatten
from treecc.ir.valueset import partition
from treecc.tables.dataset import Dataset
from treecc.training.common import Floats, Mask
from treecc.training.grower.buffers import MISSING_BIN
from treecc.training.scorecard.bands import bands_of, cuts_of, single_column_trees
from treecc.training.scorecard.bins import RoundBins
from treecc.training.scorecard.tree_sum import ROOT, TreeSum


@dataclass(eq=False)
class Part:
    """A node of an item."""

    bins: Mask  # of the parent's column, that lead here
    takes_unseen: bool
    # The rows of each label, or for a number all of them, and last their total weight.
    counts: Floats
    value: Floats  # at a leaf: by score
    column: int = -1
    children: list[Part] = field(default_factory=list)

    @property
    def n_rows(self) -> float:
        return float(self.counts[:-1].sum())

    @property
    def weight(self) -> float:
        return float(self.counts[-1])

    def descendants(self) -> list[Part]:
        """Return this part and all below it, parents first."""
        parts = [self]
        for part in parts:
            parts += part.children
        return parts

    def leaves(self) -> list[Part]:
        return [part for part in self.descendants() if not part.children]


def items_of(trees: TreeSum, values: Floats, dataset: Dataset) -> list[Part]:
    """Return each item's root, given the `values` (nodes, scores) of the trees' nodes."""
    items = []
    for tree, columns in enumerate(trees.tree_columns):
        if len(columns) > 1:
            items.append(_tree_item(trees, tree, values, dataset))
        elif (merged := single_column_trees(trees, min(columns)))[0] == tree:
            items.append(_banded_item(trees, merged, values, dataset))
    return items


def _counts(groups: NDArray[Any], n_groups: int, dataset: Dataset) -> Floats:
    """Return `Part.counts` for each group. Rows past the table's end are synthetic."""
    groups, width = groups[: dataset.n_rows].astype(np.int64), len(dataset.output.labels) or 1
    cells = groups * width + dataset.target if dataset.output.is_classifier else groups
    rows = np.bincount(cells, minlength=n_groups * width).reshape(n_groups, width)
    weights = np.bincount(groups, dataset.weights, n_groups)
    return np.column_stack([rows, weights]).astype(np.float64)


def empty_item(dataset: Dataset, n_scores: int) -> Part:
    """Return an item that gives no points, since every model has at least one tree."""
    return _root(_counts(np.zeros(dataset.n_rows), 1, dataset), n_scores)


def shares_of(parts: Sequence[Part]) -> Floats:
    """Return each part's share of their weight, or equal shares if no row reaches any."""
    weights = np.array([part.weight for part in parts])
    return weights / weights.sum() if weights.any() else np.full(len(parts), 1 / len(parts))


def _root(counts: Floats, n_scores: int) -> Part:
    """Return a root without children, given the counts of the groups that make up all rows."""
    return Part(np.empty(0, np.bool_), False, counts.sum(axis=0), np.zeros(n_scores))


def _tree_item(trees: TreeSum, tree: int, values: Floats, dataset: Dataset) -> Part:
    """Return one tree that tests several columns as an item."""
    counts = _counts(trees.leaves[tree + 1], len(trees.nodes), dataset)
    parts = {ROOT: _root(counts, values.shape[1])}
    for split, first in trees.splits_of(tree):
        parent = parts[split.node]
        parent.column = split.column
        for child, is_first in ((first, True), (first + 1, False)):
            bins = split.goes_first == is_first
            if not dataset.features[split.column].is_ordered:
                # A branch lists only the categories that the tests above it let through.
                bins[MISSING_BIN + 1 :] = trees.nodes[child].bins[split.column][MISSING_BIN + 1 :]
            parts[child] = Part(bins, split.unseen_first == is_first, counts[child], values[child])
            parent.children.append(parts[child])
    for part in reversed(parts[ROOT].descendants()):
        if part.children:
            part.counts = part.children[0].counts + part.children[1].counts
    return parts[ROOT]


def _banded_item(trees: TreeSum, merged: list[int], values: Floats, dataset: Dataset) -> Part:
    """Return the sum of some trees of one column as a single split, with a leaf for each band."""
    (column,) = trees.tree_columns[merged[0]]
    band_of_bin, band_rows = bands_of(trees.bins, column, cuts_of(trees, column, merged))
    by_bin = np.zeros((len(band_of_bin), values.shape[1]))
    for tree in merged:
        for split, first in trees.splits_of(tree):
            above = 0.0 if split.node == ROOT else values[split.node]
            for child in (first, first + 1):
                by_bin[trees.nodes[child].bins[column]] += values[child] - above

    counts = _counts(band_of_bin.take(trees.bins.real_codes[:, column]), len(band_rows), dataset)
    root, rows = _root(counts, values.shape[1]), trees.bins.rows_by_bin(column)
    root.column = column
    for band in range(len(band_rows)):
        bins = band_of_bin == band
        value = by_bin[(rows * bins).argmax()]
        root.children.append(Part(bins, band == band_rows.argmax(), counts[band], value))
    # From low to high, and last a band that holds missing values alone.
    root.children.sort(key=lambda part: int(np.append(part.bins[MISSING_BIN + 1 :], True).argmax()))
    return root


def join_equal_leaves(item: Part, is_ordered: Mask) -> None:
    """Join sibling leaves that have the same value, except for ranges that are not neighbours."""
    for part in reversed(item.descendants()):
        kept: list[Part] = []
        for child in part.children:
            is_range = is_ordered[part.column] and child.bins[MISSING_BIN + 1 :].any()
            for other in kept[-1:] if is_range else kept:
                if not (child.children or other.children) and (child.value == other.value).all():
                    other.bins, other.counts = other.bins | child.bins, other.counts + child.counts
                    other.takes_unseen |= child.takes_unseen
                    break
            else:
                kept.append(child)
        part.children = kept
        if len(kept) == 1:
            part.value, part.column, part.children = kept[0].value, -1, []


def send_unknown_to_largest(item: Part, bins: RoundBins) -> None:
    """Make the item's largest branch take new values, and missing ones if no row had any."""
    if not item.children:
        return
    largest = max(item.children, key=lambda child: child.n_rows)
    has_missing = bins.rows_by_bin(item.column)[MISSING_BIN] > 0
    for child in item.children:
        child.takes_unseen = child is largest
        if not has_missing:
            child.bins[MISSING_BIN] = child is largest


def item_arrays(item: Part, bins: RoundBins, dataset: Dataset) -> TreeArrays:
    """Return an item as the IR's arrays. A split's value is the mean of its rows' points."""
    parts = item.descendants()
    ids = {part: number for number, part in enumerate(parts)}
    adjacency: list[tuple[Node, Branches]] = []
    for part in reversed(parts):
        name, gain = None, None
        if part.children:
            name = bins.features[part.column].name
            shares = shares_of(part.children)
            values = np.array([child.value for child in part.children])
            part.value = shares @ values
            gain = float(shares @ ((values - part.value) ** 2).sum(axis=1))
        counts = tuple(part.counts[:-1].tolist()) if dataset.output.is_classifier else None
        node = Node(ids[part], tuple(part.value.tolist()), name, int(part.n_rows), counts, gain)
        branches = {
            ids[child]: bins.values(part.column, child.bins, child.takes_unseen)
            for child in part.children
        }
        adjacency.append((node, partition(branches)))
    return flatten(reversed(adjacency), bins.features)
