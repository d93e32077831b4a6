"""Summarising the training table for the model's reports, in a bounded amount of work."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecc.ir import Kind, ModelIR
from treecc.ir.profile import ColumnProfile, Profile, SplitHistogram
from treecc.runtime.traversal import Router
from treecc.tables.dataset import MISSING_CODE, Column, Dataset
from treecc.training.finishing.split_measures import candidate_measures
from treecc.training.job import TrainingJob

_MAX_SAMPLE = 4_000
# Histograms must cost little beside training. `auto` trains for long enough to afford them all.
_MIN_SPLITS, _MAX_SPLITS, _CELLS_PER_SPLIT = 7, 31, 50_000
_MAX_LABELS = 30  # a chart cannot tell more apart, and each adds to the file
# As a float, the very end of the year 9999 would round up, out of the calendar.
_LAST_TIMESTAMP = math.nextafter(253_402_300_800e6, 0)
_BINS = 12
# A summary of fewer rows would come close to showing the rows themselves.
_MIN_SPLIT_ROWS, _MIN_MEAN_ROWS = 10, 5


def profile_of(model: ModelIR, job: TrainingJob, header: Sequence[str]) -> Profile:
    """Summarise the rows that the job trained `model` on. `header` names their table's columns."""
    dataset = job.dataset.only(model.feature_named)
    positions = {name: position for position, name in enumerate(header)}
    cells = dict(zip((feature.name for feature in dataset.features), dataset.columns, strict=True))
    splits = _SplitProfiler(model, dataset) if model.is_single_tree else None
    columns = {}
    for feature in model.tested_features:
        column = cells[feature.name]
        if feature.is_ordered:
            extent, missing = _range_and_missing_rows(column)
        else:
            extent, missing = None, np.flatnonzero(column == MISSING_CODE)
        if extent and feature.kind is Kind.TIMESTAMP:
            extent = min(extent[0], _LAST_TIMESTAMP), min(extent[1], _LAST_TIMESTAMP)
        is_traceable = 0 < len(missing) <= _MAX_SAMPLE
        missing_at = splits.reached_by(missing, feature.name) if splits and is_traceable else None
        columns[feature.name] = ColumnProfile(
            extent, len(missing), missing_at, positions.get(feature.name)
        )
    if splits is None or len(model.output.labels) > _MAX_LABELS:
        return Profile(columns)
    affordable = max(_MIN_SPLITS, dataset.n_rows * len(cells) // _CELLS_PER_SPLIT)
    n_splits = min(affordable, _MAX_SPLITS) if job.options.method.is_greedy else _MAX_SPLITS
    return Profile(columns, dict(splits.histograms(n_splits)), candidate_measures(model, job))


def _range_and_missing_rows(column: Column) -> tuple[tuple[float, float] | None, NDArray[np.intp]]:
    """Return an ordered column's finite range, and the rows where it is missing."""
    low, high = float(column.min()), float(column.max())
    if math.isfinite(low) and math.isfinite(high):
        return (low, high), np.empty(0, np.intp)
    finite = column[np.isfinite(column)]
    extent = (float(finite.min()), float(finite.max())) if len(finite) else None
    return extent, np.flatnonzero(np.isnan(column))


class _SplitProfiler:
    """Follows rows through a single tree. Nodes go by their index in its arrays."""

    def __init__(self, model: ModelIR, dataset: Dataset) -> None:
        self._dataset, self._arrays = dataset, model.trees[0].arrays
        self._parents = self._arrays.parents()
        ids = self._arrays.ids
        self._ids = np.arange(len(self._parents)) if ids is None else ids

    def reached_by(self, rows: NDArray[np.intp], name: str) -> tuple[int, ...]:
        """Return the ids of the splits on this column that any of these rows reach."""
        reached, nodes = np.zeros(len(self._parents), bool), self._leaves(rows)
        while len(nodes):
            reached[nodes] = True
            nodes = self._parents[nodes]
            nodes = nodes[~reached[nodes]]
        column = [feature.name for feature in self._dataset.features].index(name)
        return tuple(np.unique(self._ids[reached & (self._arrays.feature == column)]).tolist())

    def histograms(self, n_splits: int) -> Iterator[tuple[int, SplitHistogram]]:
        """Yield the id and the histogram of each threshold among the `n_splits` largest splits."""
        arrays, dataset = self._arrays, self._dataset
        if arrays.rows is None or not np.isfinite(arrays.threshold).any():
            return
        sample = _sample_rows(dataset.n_rows)
        splits = np.flatnonzero((arrays.feature >= 0) & (arrays.rows >= _MIN_SPLIT_ROWS))
        # No node has more rows than its parent, so the largest splits form the top of the tree.
        top = np.sort(splits[np.argsort(-arrays.rows[splits], kind="stable")[:n_splits]])
        for node, rows in self._rows_at(top, sample):
            if math.isfinite(threshold := arrays.threshold.item(node)):
                cells = dataset.columns[arrays.feature.item(node)][rows]
                histogram = _histogram(cells, dataset.target[rows], threshold, dataset)
                if histogram:
                    yield self._ids.item(node), histogram

    def _rows_at(self, top: NDArray[np.intp], rows: NDArray[Any]) -> Iterator[tuple[int, Any]]:
        """Yield each of the `top` splits with those of `rows` that reach it.

        `top` is in ascending order, and holds the parent of each of its splits.
        """
        if not len(top):
            return
        nearest = self._parents.copy()  # in the end, each node's lowest ancestor in `top`
        nearest[top] = top
        while not np.array_equal(nearest, further := nearest[nearest]):
            nearest = further
        is_under = np.eye(len(top), dtype=bool)
        for place, parent in enumerate(top.searchsorted(self._parents[top]).tolist()):
            is_under[:, place] |= is_under[:, parent]
        places = top.searchsorted(nearest[self._leaves(rows)])
        for node, descendants in zip(top.tolist(), is_under, strict=True):
            yield node, rows[descendants[places]]

    @cached_property
    def _router(self) -> Router:
        return Router(self._arrays, self._dataset.features)

    def _leaves(self, rows: NDArray[Any]) -> NDArray[Any]:
        """Return the leaf that each of these rows reaches."""
        columns = self._dataset.columns
        leaves: NDArray[np.int32] = self._router.leaves(lambda i: columns[i][rows], len(rows), 1)[0]
        return leaves


def _sample_rows(n_rows: int) -> NDArray[Any]:
    """Return a systematic sample: a random row from each of many equal stretches of the table."""
    if n_rows <= _MAX_SAMPLE:
        return np.arange(n_rows)
    bounds = np.arange(_MAX_SAMPLE + 1) * n_rows // _MAX_SAMPLE
    return np.random.default_rng(0).integers(bounds[:-1], bounds[1:])


def _histogram(
    cells: Column, target: NDArray[Any], threshold: float, dataset: Dataset
) -> SplitHistogram | None:
    """Return the targets by bins of round width, with an edge at the threshold, or None."""
    known = np.isfinite(cells)
    cells, target = cells[known], target[known]
    if len(cells) < _MIN_SPLIT_ROWS:
        return None
    ordered = np.sort(cells)
    n_in_tail = len(cells) // 50  # the outer 2% at each end do not widen the bins
    low = min(ordered.item(n_in_tail), threshold)
    high = max(ordered.item(-1 - n_in_tail), threshold)
    if not 1e-300 < high - low < 1e300:
        return None
    width = _round_width((high - low) / _BINS)
    if width < 1 and not (ordered % 1).any():
        width = 1.0  # narrower bins would leave gaps between whole numbers
    below = max(1, math.ceil((threshold - low) / width))
    above = max(1, math.ceil((high - threshold) / width))
    bins = (threshold + width * np.arange(1 - below, above)).searchsorted(cells)
    n_bins, n_labels = below + above, len(dataset.output.labels)
    if n_labels:
        counts = np.bincount(bins * n_labels + target, minlength=n_bins * n_labels)
        return SplitHistogram(width, below, tuple(map(tuple, counts.reshape(n_bins, -1).tolist())))
    rows, sums = np.bincount(bins, None, n_bins).tolist(), np.bincount(bins, target, n_bins)
    means = [
        float(f"{total / count:.6g}") if count >= _MIN_MEAN_ROWS else None
        for count, total in zip(rows, sums.tolist(), strict=True)
    ]
    return SplitHistogram(width, below, tuple((count,) for count in rows), tuple(means))


def _round_width(least: float) -> float:
    """Return the least number from `least` up that is 1, 2 or 5 times a power of ten."""
    power = math.floor(math.log10(least))
    widths = (float(f"{digit}e{power}") for digit in (1, 2, 5, 10))
    return next(width for width in widths if width >= least)
