"""What the rows contribute to histograms, for each kind of target."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecc.errors import TreeccError
from treecc.tables.dataset import Dataset
from treecc.training.common import Floats
from treecc.training.grower.buffers import Rows, Targets

_NO_LABELS = np.empty(0, np.uint16)
_NO_STATS = np.empty((0, 0))
_NONE = np.empty(0)
_MAX_TARGET = 1e100  # its square, summed over any table, stays finite


@dataclass(frozen=True)
class TargetStatistics:
    """The rows to grow on. The grower reorders `rows` and `weights` in step."""

    targets: Targets
    rows: Rows
    weights: Floats  # one for each of `rows`, if the targets are labels; empty means ones
    totals: Floats  # the root's sums
    is_numeric: bool  # bins are (weight, weighted target) rather than class weights
    counts_rows: bool  # bins end in a row count
    is_whole: bool = False  # rows are known to add whole numbers only

    def weight_of(self, sums: Floats) -> float:
        """Return the total weight of a node that has these sums."""
        n_weights = 1 if self.is_numeric else len(sums) - self.counts_rows
        return float(sums[:n_weights].sum())

    def part(self, places: slice | NDArray[Any]) -> TargetStatistics:
        """Return a copy that has only the rows at these places in `rows`."""
        rows, (labels, stats, _) = self.rows[places].copy(), self.targets
        weights = self.weights[places].copy() if len(self.weights) else None
        if len(labels):
            totals = _class_totals(labels[rows], weights, len(self.totals) - self.counts_rows)
            totals = np.append(totals, len(rows)) if self.counts_rows else totals
        else:
            totals = np.ones(len(rows)) @ stats.take(rows, axis=0)
        return replace(
            self, rows=rows, weights=_NONE if weights is None else weights, totals=totals
        )


def quantum(total: float) -> float:
    """Return the finest power of two whose multiples add up exactly as far as `total`."""
    return math.ldexp(1.0, max(math.frexp(total)[1] - 52, -1070))


def quantised(values: Floats, positive: bool = False) -> Floats:
    """Return `values` rounded, by no more than summing them would, so that their sums are exact.

    With `positive`, none is rounded to zero.
    """
    step = quantum(float(np.abs(values).sum()))
    steps = np.rint(values / step)
    return (np.maximum(steps, 1.0) if positive else steps) * step


def label_statistics(
    labels: NDArray[Any],
    n_labels: int,
    weights: Floats | None = None,
    rows: NDArray[Any] | None = None,
    count_rows: bool = False,
) -> TargetStatistics:
    """Return statistics in which each row adds its weight to the sum of its label.

    `labels` and `weights` cover the whole table. `rows` picks some, and may repeat them.
    """
    chosen = slice(None) if rows is None else rows
    weights = None if weights is None else quantised(weights[chosen], positive=True)
    codes, listed = np.array(labels, np.uint16), _row_list(rows, len(labels))
    totals = _class_totals(codes[chosen], weights, n_labels)
    targets = Targets(codes, _NO_STATS, _NONE)
    if weights is None:
        return TargetStatistics(targets, listed, _NONE, totals, False, False, is_whole=True)
    totals = np.append(totals, len(listed)) if count_rows else totals
    return TargetStatistics(targets, listed, weights, totals, False, count_rows)


def vector_statistics(
    stats: Floats,
    is_numeric: bool,
    rows: NDArray[Any] | None = None,
    counts_rows: bool = False,
    numbers: Floats = _NONE,
) -> TargetStatistics:
    """Return statistics in which each row adds its whole vector in `stats` (rows, width).

    That is soft labels, or a hessian and gradients. The caller has them `quantised`.
    """
    picked = stats if rows is None else stats.take(rows, axis=0)
    totals = np.ones(len(picked)) @ picked
    targets = Targets(_NO_LABELS, stats, numbers)
    return TargetStatistics(
        targets, _row_list(rows, len(stats)), _NONE, totals, is_numeric, counts_rows
    )


def check_numbers(numbers: Floats) -> None:
    """Refuse a numeric target that is too large for its squares to be summed."""
    if not -_MAX_TARGET <= numbers.min() <= numbers.max() <= _MAX_TARGET:
        raise TreeccError(f"a numeric target must lie within ±{_MAX_TARGET:g}")


def number_statistics(
    numbers: Floats,
    weights: Floats | None = None,
    rows: NDArray[Any] | None = None,
    count_rows: bool = False,
) -> TargetStatistics:
    """Return statistics in which each row adds its weight and its weighted, centred target."""
    counted = count_rows and weights is not None
    stats = np.ones((len(numbers), 2 + counted))
    if weights is not None:
        stats[:, 0] = quantised(weights, positive=True)
    # Centring keeps the squares of the sums from drowning their differences.
    sample = np.sort(numbers[:: len(numbers) // 1000 + 1])
    stats[:, 1] = quantised(stats[:, 0] * (numbers - sample[len(sample) // 2]))
    return vector_statistics(stats, True, rows, counted, np.array(numbers, np.float64))


def dataset_statistics(
    dataset: Dataset, rows: NDArray[Any] | None = None, count_rows: bool = False
) -> TargetStatistics:
    """Return the statistics for a table's own target. With `count_rows`, `min_leaf` counts rows."""
    if dataset.output.is_classifier:
        n_labels = len(dataset.output.labels)
        return label_statistics(dataset.target, n_labels, dataset.weights, rows, count_rows)
    return number_statistics(dataset.target, dataset.weights, rows, count_rows)


def _row_list(rows: NDArray[Any] | None, n_rows: int) -> Rows:
    return np.arange(n_rows, dtype=np.uint32) if rows is None else rows.astype(np.uint32)


def _class_totals(labels: NDArray[np.uint16], weights: Floats | None, n_labels: int) -> Floats:
    """Return each label's total weight."""
    # bincount widens its input to 64 bits, so feed it pieces that stay in the cache.
    totals, piece = np.zeros(n_labels), 1 << 16
    for start in range(0, len(labels), piece):
        span = slice(start, start + piece)
        totals += np.bincount(labels[span], None if weights is None else weights[span], n_labels)
    return totals
