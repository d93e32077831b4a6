"""Turning a typed column into the target: choosing the task, the labels and their spellings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treecc.errors import TreeccError, option
from treecc.ir import Feature, Kind, Output, Task, Value, ValueType
from treecc.ir.parsing import PADDING, parse_cell
from treecc.options.reading import SourceOptions
from treecc.tables.conversion import HEAD_ROWS, Cells, DictionaryColumn, distinct
from treecc.tables.dataset import Column, check_classes
from treecc.tables.typed_columns import TypedColumn, categories_of

_MAX_WHOLE_CLASSES = 20
# Up to this many whole numbers are classes. More are classes only with enough rows for each.
_MAX_SURE_CLASSES = 10
_MIN_ROWS_PER_CLASS = 10
_FIRST_ROWS = 32


class TargetColumn(NamedTuple):
    output: Output
    values: NDArray[Any]  # numbers, or positions in `output.labels`
    reason: str  # why the task is what it is


def make_target(
    column: TypedColumn, cells: Cells, task: Task | None, is_text: bool
) -> TargetColumn:
    """Return the target for a typed column with no missing value, given its raw `cells`.

    `task` is the one that the user asked for, if any. `is_text` means that a file spelt the cells.
    """
    feature = column.feature
    if feature.time_unit:
        raise TreeccError(
            f"the target {feature.name!r} holds dates; check {option('target')}, "
            f"or give {option('categorical', feature.name)}"
        )
    if feature.kind is not Kind.NUMBER:
        reason = "true and false" if feature.kind is Kind.BOOLEAN else "categories"
        output, codes = _category_labels(column, cells, is_text)
        return TargetColumn(output, codes, "as asked" if task else reason)
    if not np.isfinite(column.values).all():
        raise TreeccError(f"the target {feature.name!r} holds an infinite value")
    reason = "as asked"
    if task is None:
        few = few_whole_numbers(column.values, _MAX_WHOLE_CLASSES)
        task, reason = task_of_numbers(len(few.cells) if few else None, len(column.values))
    if task is Task.REGRESSION:
        output = Output(feature.name, task, unit=feature.parsing.unit)
        return TargetColumn(output, column.values, reason)
    check_classes(feature.name, len(pd.unique(column.values)))
    output, codes = _number_labels(column, cells, is_text)
    return TargetColumn(output, codes, reason)


def with_own_missing(output: Output, feature: Feature, source: SourceOptions) -> Output:
    """Record the target's spellings of missing, if they may differ from those of the features."""
    if source.missing == source.missing_everywhere:
        return output
    return replace(output, missing=feature.parsing.missing)


def task_of_numbers(n_whole_values: int | None, n_rows: int) -> tuple[Task, str]:
    """Return the task for a numeric target, and why. None stands for many values, or fractions."""
    if n_whole_values is None or n_whole_values > _MAX_WHOLE_CLASSES:
        return Task.REGRESSION, "numbers"
    has_rows_for_each = n_rows >= n_whole_values * _MIN_ROWS_PER_CLASS
    is_small_set = n_whole_values <= _MAX_SURE_CLASSES or has_rows_for_each
    # Prices of six houses are few whole numbers too, but no two are the same.
    if is_small_set and (n_whole_values < n_rows or n_rows <= 4):
        return Task.CLASSIFICATION, f"{n_whole_values} distinct whole numbers"
    return Task.REGRESSION, "numbers"


def few_whole_numbers(values: Column, limit: int) -> DictionaryColumn | None:
    """Return the column as codes into ints, or None unless it has at most `limit`, all whole."""
    # The first rows rule out most columns without hashing them all.
    first = {value for value in values[:_FIRST_ROWS].tolist() if value == value}
    if len(first) > limit or not all(value.is_integer() for value in first):
        return None
    if len(values) > HEAD_ROWS and len(pd.unique(values[:HEAD_ROWS])) > limit + 1:
        return None
    codes, found = pd.factorize(values)
    if not 0 < len(found) <= limit or not all(map(float.is_integer, found.tolist())):
        return None
    return DictionaryColumn(codes, list(map(int, found.tolist())))


def _category_labels(
    column: TypedColumn, cells: Cells, is_text: bool
) -> tuple[Output, NDArray[Any]]:
    """Return the output and each row's label position, for categories or booleans."""
    feature = column.feature
    labels, codes = feature.categories, column.values
    check_classes(feature.name, len(labels))
    if feature.kind is Kind.BOOLEAN and codes.min() == codes.max():
        labels, codes = (bool(codes[0]),), np.zeros_like(codes)
    if is_text and feature.value_type is not ValueType.TEXT:
        found = distinct(cells).cells
        spellings = _first_spellings([parse_cell(feature, cell) for cell in found], found)
        return _classifier_output(feature.name, labels, spellings), codes
    stored = cells.categories if isinstance(cells, pd.Categorical) else cells
    if stored.dtype.kind == "f" and feature.value_type is ValueType.INTEGER:
        labels = tuple(map(float, labels))
    return Output(feature.name, Task.CLASSIFICATION, labels), codes


def _number_labels(column: TypedColumn, cells: Cells, is_text: bool) -> tuple[Output, NDArray[Any]]:
    """Return the output and each row's label position, for numbers that are classes.

    Labels have the type that the table has them in: 10 is not 10.0, and "3 stars" stays text.
    """
    feature, found = column.feature, distinct(cells)
    values: list[Any] = [parse_cell(feature, cell) for cell in found.cells]
    pairs = list(zip(found.cells, values, strict=True))
    if feature.parsing.unit:
        texts = _first_spellings(values, found.cells)
        values = [None if value is None else texts[value] for value in values]
    elif all(_is_integer(cell) for cell, value in pairs if value is not None):
        # From the cell itself, since a float would round a long label.
        values = [None if value is None else int(cell) for cell, value in pairs]
    coded = categories_of(feature.name, found._replace(cells=values), feature.parsing)
    label_type = type(next(value for value in values if value is not None))
    labels = tuple(map(label_type, coded.feature.categories))
    spellings = _first_spellings(values, found.cells) if is_text else {}
    return _classifier_output(feature.name, labels, spellings), coded.values


def _is_integer(cell: object) -> bool:
    if isinstance(cell, str):
        return cell.strip(PADDING).lstrip("+-").isdecimal()
    return isinstance(cell, int | np.integer)


def _first_spellings(values: Sequence[Value | None], cells: Sequence[Any]) -> dict[Any, str]:
    """Return the first text that spells each value."""
    spellings: dict[Any, str] = {}
    for value, cell in zip(values, cells, strict=True):
        spellings.setdefault(value, str(cell).strip(" "))
    return spellings


def _classifier_output(name: str, labels: tuple[Value, ...], spellings: dict[Any, str]) -> Output:
    """Return a classifier's output, which keeps the spellings only if `str` would not give them."""
    written = tuple(spellings.get(label, str(label)) for label in labels)
    is_plain = written == tuple(map(str, labels))
    return Output(name, Task.CLASSIFICATION, labels, spellings=() if is_plain else written)
