"""Finding a column that alone predicts the target almost perfectly."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecc.tables.dataset import Column, Dataset

_FEWEST_ROWS = 20  # below this a perfect column is as likely to be luck
_SAMPLE_ROWS = 10_000
_MOST_NOTES = 5
_MOST_BINS = 200
_ROWS_PER_BIN = 4
# The share of the error of always guessing the same that a leaking column leaves.
_MOST_CLASS_ERROR_LEFT = 0.1
_MOST_SQUARED_ERROR_LEFT = 0.02


def leak_notes(dataset: Dataset) -> tuple[str, ...]:
    if dataset.n_rows < _FEWEST_ROWS:
        return ()
    if dataset.n_rows > _SAMPLE_ROWS:
        generator = np.random.default_rng(0)
        dataset = dataset.take(generator.choice(dataset.n_rows, _SAMPLE_ROWS, replace=False))
    is_classifier = dataset.output.is_classifier
    error_of = _class_errors if is_classifier else _squared_error
    baseline = error_of(np.zeros(dataset.n_rows, np.intp), dataset.target)
    most = baseline * (_MOST_CLASS_ERROR_LEFT if is_classifier else _MOST_SQUARED_ERROR_LEFT)
    notes = [
        f"Column {feature.name!r} alone predicts {dataset.output.name!r} almost perfectly. "
        "If it is not known before the outcome, leave it out with --ignore."
        for feature, column in zip(dataset.features, dataset.columns, strict=True)
        if error_of(_groups(column), dataset.target) < most
    ]
    if len(notes) > _MOST_NOTES + 1:
        notes[_MOST_NOTES:] = [f"So do {len(notes) - _MOST_NOTES:,} more columns."]
    return tuple(notes)


def _groups(column: Column) -> NDArray[np.intp]:
    """A small number per row, shared by the rows with the same or a nearby value."""
    values, groups = np.unique(column, return_inverse=True)
    if column.dtype.kind != "f" or len(values) <= min(_MOST_BINS, len(column) // _ROWS_PER_BIN):
        return groups
    step = max(_ROWS_PER_BIN, len(column) // _MOST_BINS)
    known = np.sort(column[~np.isnan(column)])
    edges = known[step : 1 - step : step]
    return np.where(np.isnan(column), 0, np.searchsorted(edges, column, "right") + 1)


def _class_errors(groups: NDArray[np.intp], target: NDArray[Any]) -> float:
    """Rows that the other rows of their group would not get right."""
    n_classes = int(target.max()) + 1
    counts = np.bincount(groups * n_classes + target, minlength=(groups.max() + 1) * n_classes)
    largest = counts.reshape(-1, n_classes).max(axis=1)
    return float(len(target) - largest[largest > 1].sum())


def _squared_error(groups: NDArray[np.intp], target: NDArray[Any]) -> float:
    """The error of guessing each row from the other rows of its group."""
    others = np.bincount(groups)[groups] - 1
    sums = np.bincount(groups, target)[groups] - target
    guesses = np.where(others > 0, sums / np.maximum(others, 1), target.mean())
    return float(np.square(target - guesses).sum())
