"""Merging the trees that test only the same column into bands, and the card's size after that."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from treecc.training.common import Ints, Mask
from treecc.training.grower.buffers import MISSING_BIN
from treecc.training.scorecard.bins import RoundBins
from treecc.training.scorecard.tree_sum import ROOT, Split, TreeSum


def single_column_trees(trees: TreeSum, column: int) -> list[int]:
    """Return the numbers of the trees that test this column and no other."""
    return [tree for tree, columns in enumerate(trees.tree_columns) if columns == {column}]


def cuts_of(trees: TreeSum, column: int, merged: Iterable[int]) -> list[Mask]:
    """Return the bins that go to the first child at each split of some single-column trees."""
    return [
        trees.nodes[child].bins[column] for tree in merged for _, child in trees.splits_of(tree)
    ]


def bands_of(bins: RoundBins, column: int, cuts: Iterable[Mask]) -> tuple[Ints, Ints]:
    """Return each bin's band and each band's rows. A band holds bins that no cut separates.

    A category that no row has, and the missing value if no row has that, join the largest band.
    """
    rows = bins.rows_by_bin(column)
    has_place = rows > 0
    has_place[MISSING_BIN + 1 :] |= bins.table.ordered[column]
    band = np.zeros(np.count_nonzero(has_place), np.int64)
    for cut in cuts:
        halves = 2 * band + cut[has_place]
        band = (np.bincount(halves) > 0).cumsum()[halves] - 1
    band_rows = np.bincount(band, rows[has_place]).astype(np.int64)
    by_bin = np.full(len(rows), band_rows.argmax())
    by_bin[has_place] = band
    return by_bin, band_rows


class SplitCounter:
    """Counts the tests on the finished card, where an item of n bands has n - 1."""

    def __init__(self, trees: TreeSum, min_leaf: int) -> None:
        self.n_splits = 0
        self._trees, self._min_leaf = trees, min_leaf
        self._splits_by_column: dict[int, int] = {}

    def try_split(self, split: Split, max_splits: int) -> bool:
        """Count a split that is about to be made, unless it breaks a limit. Say whether it fits."""
        trees, node = self._trees, self._trees.nodes[split.node]
        tested = {split.column} if split.node == ROOT else trees.tree_columns[node.tree]
        if len(tested) > 1:
            self.n_splits += 1
            return True

        (column,) = tested
        merged = single_column_trees(trees, column)
        if split.column == column:
            cuts = [*cuts_of(trees, column, merged), split.goes_first & node.bins.get(column, True)]
            added = 0
        else:  # the tree leaves its column's bands, and becomes an item of its own
            merged.remove(node.tree)
            cuts = cuts_of(trees, column, merged)
            added = len(trees.splits_of(node.tree)) + 1
        _, band_rows = bands_of(trees.bins, column, cuts)
        added += len(band_rows) - 1 - self._splits_by_column.get(column, 0)
        if self.n_splits + added > max_splits or band_rows.min() < self._min_leaf:
            return False
        self.n_splits += added
        self._splits_by_column[column] = len(band_rows) - 1
        return True
