"""The target and weight columns."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treecc.errors import TreeccError
from treecc.ir import Feature, Kind, Output, Task, Value, ValueType
from treecc.ir.cells import read_cell
from treecc.tables.distinct import Cells, distinct
from treecc.tables.limits import check_classes
from treecc.tables.numeric import few_whole_numbers
from treecc.tables.roles import MOST_WHOLE_CLASSES, task_of_numbers
from treecc.tables.typed import Typed, categories_of


class Target(NamedTuple):
    output: Output
    values: NDArray[Any]
    reason: str  # why the task is what it is


def make_target(column: Typed, cells: Cells, task: Task | None, is_text: bool) -> Target:
    """The target for a typed column with no missing value, given its raw `cells`."""
    name, kind = column.feature.name, column.feature.kind
    if column.feature.unit:
        raise TreeccError(
            f"the target {name!r} holds dates; check --target, or give --categorical {name!r}"
        )
    reason = "as asked" if task else "true and false" if kind is Kind.BOOLEAN else "categories"
    if kind is Kind.NUMBER:
        if not np.isfinite(column.values).all():
            raise TreeccError(f"the target {name!r} holds an infinite value")
        if task is None:
            few = few_whole_numbers(column.values, MOST_WHOLE_CLASSES)
            task, reason = task_of_numbers(few and len(few.cells), len(column.values))
        if task is Task.REGRESSION:
            return Target(Output(name, task), column.values, reason)
        check_classes(name, len(pd.unique(column.values)))
        return Target(*_number_labels(column, cells, is_text), reason)
    labels, codes = column.feature.categories, column.values
    check_classes(name, len(labels))
    if kind is Kind.BOOLEAN and codes.min() == codes.max():
        labels, codes = (bool(codes[0]),), np.zeros_like(codes)
    if is_text and column.feature.value_type is not ValueType.TEXT:
        return Target(_output(name, labels, _spellings(column.feature, cells)), codes, reason)
    held = cells.categories if isinstance(cells, pd.Categorical) else cells
    if held.dtype.kind == "f" and column.feature.value_type is ValueType.INTEGER:
        labels = tuple(map(float, labels))
    return Target(Output(name, Task.CLASSIFICATION, labels), codes, reason)


def _number_labels(column: Typed, cells: Cells, is_text: bool) -> tuple[Output, NDArray[Any]]:
    """Labels of the type that the table has them in: 10 is not 10.0."""
    feature = column.feature
    found = distinct(cells)
    values: list[Any] = [read_cell(feature, cell) for cell in found.cells]
    known = [(c, v) for c, v in zip(found.cells, values, strict=True) if v is not None]
    if all(_is_integer(cell) for cell, _ in known):
        # From the cell itself, since a float would round a long label.
        values = [None if v is None else int(c) for c, v in zip(found.cells, values, strict=True)]
    coded = categories_of(feature.name, found._replace(cells=values), feature.reading)
    label_type = type(next(value for value in values if value is not None))
    labels = tuple(map(label_type, coded.feature.categories))
    spelt = _first_spellings(zip(values, found.cells, strict=True)) if is_text else {}
    return _output(feature.name, labels, spelt), coded.values


def _is_integer(cell: object) -> bool:
    if isinstance(cell, str):
        return cell.strip(" ").lstrip("+-").isdecimal()
    return isinstance(cell, int | np.integer)


def _spellings(feature: Feature, cells: Cells) -> dict[Value | None, str]:
    return _first_spellings((read_cell(feature, cell), cell) for cell in distinct(cells).cells)


def _first_spellings(pairs: Iterable[tuple[Value | None, str]]) -> dict[Value | None, str]:
    return {value: cell.strip(" ") for value, cell in reversed(list(pairs))}


def _output(name: str, labels: tuple[Value, ...], spelt: dict[Value | None, str]) -> Output:
    spellings = tuple(spelt.get(label, str(label)) for label in labels)
    is_plain = spellings == tuple(map(str, labels))
    return Output(name, Task.CLASSIFICATION, labels, spellings=() if is_plain else spellings)


def check_weights(name: str, weights: NDArray[np.float64], is_labelled: Any) -> None:
    bad = np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)) & is_labelled)
    if len(bad):
        weight = weights[bad[0]]
        raise TreeccError(
            f"the weight column {name!r} is {'missing' if np.isnan(weight) else weight} in data "
            f"row {bad[0] + 1}; weights must be finite numbers from 0 up"
        )
