"""Bins whose edges are round numbers, so that every threshold on a card is easy to read."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from treecc.ir import Feature, ValueSet
from treecc.ir.valueset import joined
from treecc.tables.dataset import Dataset
from treecc.training.common import Floats, Ints, Mask
from treecc.training.grower.binning import MAX_BINS, bin_with_bounds
from treecc.training.grower.buffers import MISSING_BIN, BinnedTable
from treecc.training.grower.round_edges import ROUNDNESS, bounds_between, round_edges
from treecc.training.ordered_categories import with_ranks

_MIN_BINS, _ROWS_PER_BIN = 64, 16
_MAX_SORTED_ROWS = 50_000
_NO_THRESHOLD = 2 * ROUNDNESS.max()


@dataclass(frozen=True)
class RoundBins:
    """A binned table. A category's bin is its code plus one, or its rank plus one if it has one."""

    features: Sequence[Feature]
    table: BinnedTable
    roundness: Floats  # by bin: the logarithm of the step that its upper edge is a multiple of
    real_codes: NDArray[np.uint16]  # of all the user's rows, even after `take`
    _rows_by_bin: dict[int, Ints] = field(default_factory=dict)

    def rows_by_bin(self, column: int) -> Ints:
        """Count the user's rows in each of a column's bins."""
        if column not in self._rows_by_bin:
            span = self.span(column)
            codes = self.real_codes[:, column]
            self._rows_by_bin[column] = np.bincount(codes, minlength=span.stop - span.start)
        return self._rows_by_bin[column]

    def span(self, column: int) -> slice:
        """Return the place of a column's bins in a histogram of all columns."""
        return slice(int(self.table.first_bin[column]), int(self.table.first_bin[column + 1]))

    def take(self, rows: Mask) -> RoundBins:
        """Return the same bins, with the codes of these rows only."""
        return replace(self, table=self.table._replace(codes=self.table.codes[rows]))

    def values(self, column: int, bins: Mask, takes_unseen: bool) -> ValueSet:
        """Return the values that fall into some of a column's bins."""
        feature, missing = self.features[column], bool(bins[MISSING_BIN])
        places = np.flatnonzero(bins[1:])
        if feature.is_ordered:
            edges = np.append(-math.inf, self.table.bounds[self.span(column), 1][1:])
            intervals = zip(edges[places].tolist(), edges[places + 1].tolist(), strict=True)
            return ValueSet(intervals=joined(intervals), missing=missing)
        listed = feature.order or feature.categories
        categories = tuple(sorted(listed[place] for place in places.tolist()))
        # A value that has no place in the order goes where a missing one does.
        return ValueSet(categories, (), missing, missing if feature.order else takes_unseen)


def round_bins(dataset: Dataset, n_real_rows: int, threads: int | None) -> RoundBins:
    """Bin a table. Any rows after the first `n_real_rows` are synthetic, and are never counted."""
    n_bins = min(MAX_BINS, max(_MIN_BINS, dataset.n_rows // _ROWS_PER_BIN))
    sample: slice | Mask = slice(None)
    if dataset.n_rows > _MAX_SORTED_ROWS:
        sample = np.random.default_rng(0).random(dataset.n_rows) < _MAX_SORTED_ROWS / dataset.n_rows
    bounds: list[Floats | None] = []
    roundness = [np.empty(0)]
    for feature, column in zip(dataset.features, dataset.columns, strict=True):
        if not (feature.is_ordered or feature.order):
            bounds.append(None)
            roundness.append(np.zeros(1 + len(feature.categories)))
            continue
        if feature.is_ordered:
            edges, own_roundness = round_edges(feature, column[sample], n_bins)
        else:
            edges = np.arange(len(feature.order) - 1.0)
            own_roundness = np.zeros(len(edges))
        bounds.append(bounds_between(edges))
        # A cut after the first bin or the last sets missing values apart, and needs no threshold.
        roundness.append(np.concatenate([[_NO_THRESHOLD], own_roundness, [_NO_THRESHOLD]]))
    table = bin_with_bounds(with_ranks(dataset), bounds, threads).table
    return RoundBins(dataset.features, table, np.concatenate(roundness), table.codes[:n_real_rows])
