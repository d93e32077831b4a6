"""Notes on what is suspicious in a training table: leaks, codes for missing, and unread numbers."""

from __future__ import annotations

import re
import unicodedata
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecc.errors import option
from treecc.ir import Feature, Kind, Output, ValueType
from treecc.options.reading import column_missing_option
from treecc.tables.dataset import Column, Dataset
from treecc.tables.date_formats import LIKE_A_DATE
from treecc.tables.number_styles import FEW_VALUES, LEADING_ZERO, looks_like_amount

_MIN_ROWS_TO_TELL = 20  # below this a perfect column is as likely to be luck
_SAMPLE_ROWS = 10_000
_MAX_NOTES = 5
_MAX_BINS = 200
_ROWS_PER_BIN = 4
# The share of the error of always guessing the same that a leaking column leaves.
_MAX_CLASS_ERROR_LEFT = 0.1
_MAX_SQUARED_ERROR_LEFT = 0.02
_MIN_SENTINEL_ROWS = 3


def unlikely_target_note(output: Output, n_labelled: int, n_rows: int) -> str | None:
    """Return a note if the last column, taken as the target, looks more like remarks."""
    n_labels = len(output.labels)
    if n_labelled * 2 < n_rows:
        fault = "is mostly empty"
    elif n_labels == 1:
        fault = "has only one value"
    elif n_labelled >= _MIN_ROWS_TO_TELL and n_labels * 2 > n_labelled:
        fault = "differs in most rows"
    else:
        return None
    return (
        f"The last column, {output.name!r}, is taken for the target, but it {fault}. "
        f"Name the target with {option('target')}."
    )


def unread_quantity_note(feature: Feature, is_text_file: bool) -> str | None:
    """Return a note if a feature's text categories look like numbers or dates."""
    if feature.kind is not Kind.CATEGORY or feature.value_type is not ValueType.TEXT:
        return None
    name, texts = feature.name, list(map(str, feature.categories))
    if is_text_file:
        if not texts or not all(text.isascii() and text.isdecimal() for text in texts):
            return None
        padded = next((text for text in texts if re.match(LEADING_ZERO, text)), None)
        cause = f"{padded!r} has a leading zero" if padded else "its numbers are stored as text"
        return (
            f"Column {name!r} is read as categories, because {cause}. "
            f"If it holds measurements, give {option('numeric', name)}."
        )
    if len(texts) <= FEW_VALUES:
        return None
    examples = texts[0], texts[len(texts) // 2]
    if all(map(looks_like_amount, examples)):
        advice = f"{option('numeric', name)} reads numbers"
    elif all(map(LIKE_A_DATE.match, examples)):
        advice = f"{option('date_format')} reads dates"
    else:
        return None
    return f"Column {name!r} holds text, read as categories; {advice}."


def look_alike_note(feature: Feature) -> str | None:
    """Return a note if two categories differ only in their spaces or their accents' encoding."""
    by_look: dict[str, str] = {}
    for text in feature.categories:
        if isinstance(text, str):
            look = " ".join(unicodedata.normalize("NFC", text).split())
            if by_look.setdefault(look, text) != text:
                return (
                    f"Column {feature.name!r} has {by_look[look]!a} and {text!a}, which look "
                    "alike but are read as two categories."
                )
    return None


def sentinel_note(name: str, values: Column) -> str | None:
    """Return a note if a column's lowest or highest number looks like a code for missing.

    Such a code is a whole number that repeats, and lies further from the other numbers than those
    spread. If it is the only negative one, a quarter of that distance is enough.
    """
    sample = values[:: max(1, len(values) // _SAMPLE_ROWS)]
    numbers, counts = np.unique(sample[np.isfinite(sample)], return_counts=True)
    if len(numbers) <= FEW_VALUES:
        return None
    for end, others in ((0, numbers[1:]), (-1, numbers[:-1])):
        code = float(numbers[end])
        if code == 0 or not code.is_integer() or counts[end] < _MIN_SENTINEL_ROWS:
            continue
        distance, spread = abs(code - others[end]), others[-1] - others[0]
        if distance > (spread / 4 if code < 0 <= others[0] else spread):
            return (
                f"Column {name!r} holds {code:.0f} in {np.count_nonzero(values == code):,} rows, "
                "far from its other values. If that stands for missing, "
                f"give {column_missing_option(name, f'{code:.0f}')}."
            )
    return None


def feature_notes(dataset: Dataset) -> tuple[str, ...]:
    """Return notes on the features that hold a code for missing, or that leak the target."""
    sentinels = [
        sentinel_note(feature.name, column)
        for feature, column in zip(dataset.features, dataset.columns, strict=True)
        if feature.kind is Kind.NUMBER and not feature.parsing.unit
    ]
    return (*_first_few(list(filter(None, sentinels))), *_first_few(_leak_notes(dataset)))


def _first_few(notes: list[str]) -> list[str]:
    """Return the notes on the first few columns, and a count of the others."""
    if len(notes) <= _MAX_NOTES + 1:
        return notes
    return [*notes[:_MAX_NOTES], f"So do {len(notes) - _MAX_NOTES:,} more columns."]


def _leak_notes(dataset: Dataset) -> list[str]:
    """Return a note on each feature that alone predicts the target almost perfectly."""
    if dataset.n_rows < _MIN_ROWS_TO_TELL:
        return []
    if dataset.n_rows > _SAMPLE_ROWS:
        generator = np.random.default_rng(0)
        dataset = dataset.take(generator.choice(dataset.n_rows, _SAMPLE_ROWS, replace=False))
    is_classifier = dataset.output.is_classifier
    error_of = _class_errors if is_classifier else _squared_error
    baseline = error_of(np.zeros(dataset.n_rows, np.intp), dataset.target)
    limit = baseline * (_MAX_CLASS_ERROR_LEFT if is_classifier else _MAX_SQUARED_ERROR_LEFT)
    return [
        f"Column {feature.name!r} alone predicts {dataset.output.name!r} almost perfectly. "
        f"If it is not known before the outcome, leave it out with {option('ignore')}."
        for feature, column in zip(dataset.features, dataset.columns, strict=True)
        if error_of(_bins(column), dataset.target) < limit
    ]


def _bins(column: Column) -> NDArray[np.intp]:
    """Return each row's bin: one for each value, or for many numbers one for each quantile."""
    values, bins = np.unique(column, return_inverse=True)
    if column.dtype.kind != "f" or len(values) <= min(_MAX_BINS, len(column) // _ROWS_PER_BIN):
        return bins
    step = max(_ROWS_PER_BIN, len(column) // _MAX_BINS)
    ordered = np.sort(column[~np.isnan(column)])
    edges = ordered[step : 1 - step : step]
    return np.where(np.isnan(column), 0, np.searchsorted(edges, column, "right") + 1)


def _class_errors(bins: NDArray[np.intp], target: NDArray[Any]) -> float:
    """Return how many rows lack their bin's commonest label, or are alone in having it."""
    n_classes = int(target.max()) + 1
    counts = np.bincount(bins * n_classes + target, minlength=(bins.max() + 1) * n_classes)
    largest = counts.reshape(-1, n_classes).max(axis=1)
    return float(len(target) - largest[largest > 1].sum())


def _squared_error(bins: NDArray[np.intp], target: NDArray[Any]) -> float:
    """Return the leave-one-out squared error of predicting each bin's mean."""
    n_others = np.bincount(bins)[bins] - 1
    sums = np.bincount(bins, target)[bins] - target
    predictions = np.where(n_others > 0, sums / np.maximum(n_others, 1), target.mean())
    return float(np.square(target - predictions).sum())
