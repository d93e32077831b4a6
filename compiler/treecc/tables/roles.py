"""Which column is for what: the target, the weights, the features and those left out."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treecc.errors import TreeccError, option, option_name, unknown_name
from treecc.ir import Feature, Kind, Output, Task, Value, ValueType
from treecc.ir.parsing import parse_cell
from treecc.options.reading import ColumnOptions
from treecc.tables.conversion import HEAD_ROWS, Cells, DictionaryColumn, distinct
from treecc.tables.dataset import (
    MAX_CATEGORIES,
    MISSING_CODE,
    Column,
    check_categories,
    check_classes,
)
from treecc.tables.inference import Typed, Unusable, categories_of
from treecc.tables.readers.raw import RawTable, nameless

T = TypeVar("T")

NO_VALUES = "no values"

MAX_TEXTBOOK_VALUES = 10  # under id3, so many whole numbers, none larger, are categories
MAX_WHOLE_CLASSES = 20
_ROWS_PER_DOUBTFUL_CLASS = 10
_FIRST_ROWS = 32

_MIN_ROWS_BY_NAME = 3
_MIN_ROWS_BY_VALUES = 10
_MIN_SERIAL = 10_000
_MIN_DATE = 19_000_101  # from here up, rising numbers may well be dates or timestamps
_MIN_RISING_SHARE = 0.75  # shuffled values rise half the time
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#|[^\W\d_A-Za-z]+|\d+")
_ID_WORD = re.compile(
    r"(?:customer|cust|client|user|member|patient|passenger|account|order|row|record|case|"
    r"employee|emp|product|item|person|student|subject|sample|transaction|session|uu|gu|u)?id"
    r"|identifier|.*(?:编号|序号|学号|工号|番号)"
)
_SERIAL_NAME = re.compile(
    r"(?:.* )?(?:no|nr|key|pk|serial|phone|ssn|isbn)|#|index|idx|row|rownum|rownames|obs"
    r"|unnamed \d+|(?:row|record|case|serial|account|customer|order|invoice|ticket|phone|"
    r"employee|policy|patient|sample|code|line) ?(?:number|num|index|idx|code|#)"
)
_PERSONAL_NAME = re.compile(r"(?:.* )?(?:(?:sur|user|full|first|last)?name|e ?mail|姓名)")
_MEASURE_NAME = re.compile(
    r"(?:.* )?(?:[a-z]|col|f|feature|time|timestamp|date|year|month|week|day|hour|minute|second|"
    r"age|step|epoch|period|rank|score|count|size|value|amount|level|dose|depth|length|height|"
    r"weight|distance|price|temperature|temp|speed|quantity|tenure|duration)s?(?: .*)?"
)


class Role(StrEnum):
    FEATURE = "feature"
    TARGET = "target"
    WEIGHT = "weight"
    GROUP = "group"
    IDENTIFIER = "identifier"  # left out by default
    IGNORED = "ignored"  # left out on request
    UNUSABLE = "unusable"  # left out: empty, nameless, or of a type that a tree cannot test


@dataclass(frozen=True)
class ColumnReport:
    name: str
    kind: Kind | None  # None if the column was not read
    role: Role
    reason: str = ""  # why it is left out
    cells: Column | int = 0  # the encoded column, or its missing count if that is known

    @property
    def is_empty(self) -> bool:
        return self.reason == NO_VALUES

    @property
    def missing(self) -> int:
        if isinstance(self.cells, int):
            return self.cells
        is_ordered = self.cells.dtype.kind == "f"
        return int((np.isnan(self.cells) if is_ordered else self.cells == MISSING_CODE).sum())


class Roles(NamedTuple):
    target: str
    weight: str | None
    candidates: list[str]  # features, unless they prove to be identifiers or unusable


def assign_roles(names: Sequence[str], options: ColumnOptions) -> Roles:
    known = set(names)
    weight = None if options.weight is None else str(options.weight)
    apart = [*options.ignore, *filter(None, [weight, options.group])]
    for name in (*options.categorical, *options.numeric, *apart):
        if name not in known:
            raise unknown_name("column", name, names)
    if both := set(options.categorical) & set(options.numeric):
        raise TreeccError(
            f"column {min(both)!r} cannot be both "
            f"{option_name('categorical')} and {option_name('numeric')}"
        )
    others = [name for name in names if name not in apart]
    target = _target_name(names, others, options.target)
    if target not in others:
        role = "the group" if target == options.group else "ignored or be the weight"
        raise TreeccError(f"the target {target!r} cannot also be {role}")
    others.remove(target)
    if not others:
        raise TreeccError(
            f"the table has no column to learn from besides the target {target!r}"
            + (
                f"; if it should have several, check {option('delimiter')}"
                if len(names) == 1
                else ""
            )
        )
    return Roles(target, weight, others)


def _target_name(names: Sequence[str], others: Sequence[str], target: str | int | None) -> str:
    if target is None:
        return (others or names)[-1]
    if str(target) in names:
        return str(target)
    if hasattr(target, "__len__") and not isinstance(target, str | tuple):
        raise TreeccError(
            f"{option_name('target')} must be a column's name, not a {type(target).__name__}; "
            "put the labels in the table, or use treecc.estimators for fit(X, y)"
        )
    if isinstance(target, int) and -len(names) <= target < len(names):
        return names[target]
    raise unknown_name("target column", target, names)


def check_weights(name: str, weights: NDArray[np.float64], is_labelled: Any) -> None:
    bad = np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)) & is_labelled)
    if len(bad):
        weight = weights[bad[0]]
        raise TreeccError(
            f"the weight column {name!r} is {'missing' if np.isnan(weight) else weight} in data "
            f"row {bad[0] + 1}; weights must be finite numbers from 0 up"
        )


class TargetColumn(NamedTuple):
    output: Output
    values: NDArray[Any]
    reason: str  # why the task is what it is


def make_target(column: Typed, cells: Cells, task: Task | None, is_text: bool) -> TargetColumn:
    """The target for a typed column with no missing value, given its raw `cells`."""
    name, kind = column.feature.name, column.feature.kind
    if column.feature.time_unit:
        raise TreeccError(
            f"the target {name!r} holds dates; check {option('target')}, "
            f"or give {option('categorical', name)}"
        )
    reason = "as asked" if task else "true and false" if kind is Kind.BOOLEAN else "categories"
    if kind is Kind.NUMBER:
        if not np.isfinite(column.values).all():
            raise TreeccError(f"the target {name!r} holds an infinite value")
        if task is None:
            few = _few_whole_numbers(column.values, MAX_WHOLE_CLASSES)
            task, reason = task_of_numbers(few and len(few.cells), len(column.values))
        if task is Task.REGRESSION:
            return TargetColumn(Output(name, task), column.values, reason)
        check_classes(name, len(pd.unique(column.values)))
        return TargetColumn(*_number_labels(column, cells, is_text), reason)
    labels, codes = column.feature.categories, column.values
    check_classes(name, len(labels))
    if kind is Kind.BOOLEAN and codes.min() == codes.max():
        labels, codes = (bool(codes[0]),), np.zeros_like(codes)
    if is_text and column.feature.value_type is not ValueType.TEXT:
        return TargetColumn(
            _output(name, labels, _label_texts(column.feature, cells)), codes, reason
        )
    held = cells.categories if isinstance(cells, pd.Categorical) else cells
    if held.dtype.kind == "f" and column.feature.value_type is ValueType.INTEGER:
        labels = tuple(map(float, labels))
    return TargetColumn(Output(name, Task.CLASSIFICATION, labels), codes, reason)


def task_of_numbers(n_whole_values: int | None, n_rows: int) -> tuple[Task, str]:
    """The task for a numeric target, and why. None stands for many values, or fractions."""
    if n_whole_values is None or n_whole_values > MAX_WHOLE_CLASSES:
        return Task.REGRESSION, "numbers"
    has_rows_for_each = n_rows >= n_whole_values * _ROWS_PER_DOUBTFUL_CLASS
    is_small_set = n_whole_values <= MAX_TEXTBOOK_VALUES or has_rows_for_each
    # Prices of six houses are few whole numbers too, but no two are the same.
    if is_small_set and (n_whole_values < n_rows or n_rows <= 4):
        return Task.CLASSIFICATION, f"{n_whole_values} distinct whole numbers"
    return Task.REGRESSION, "numbers"


def _number_labels(column: Typed, cells: Cells, is_text: bool) -> tuple[Output, NDArray[Any]]:
    """Labels of the type that the table has them in: 10 is not 10.0."""
    feature = column.feature
    found = distinct(cells)
    values: list[Any] = [parse_cell(feature, cell) for cell in found.cells]
    known = [(c, v) for c, v in zip(found.cells, values, strict=True) if v is not None]
    if all(_is_integer(cell) for cell, _ in known):
        # From the cell itself, since a float would round a long label.
        values = [None if v is None else int(c) for c, v in zip(found.cells, values, strict=True)]
    coded = categories_of(feature.name, found._replace(cells=values), feature.parsing)
    label_type = type(next(value for value in values if value is not None))
    labels = tuple(map(label_type, coded.feature.categories))
    texts = _first_texts(zip(values, found.cells, strict=True)) if is_text else {}
    return _output(feature.name, labels, texts), coded.values


def _is_integer(cell: object) -> bool:
    if isinstance(cell, str):
        return cell.strip(" ").lstrip("+-").isdecimal()
    return isinstance(cell, int | np.integer)


def _label_texts(feature: Feature, cells: Cells) -> dict[Value | None, str]:
    return _first_texts((parse_cell(feature, cell), cell) for cell in distinct(cells).cells)


def _first_texts(pairs: Iterable[tuple[Value | None, str]]) -> dict[Value | None, str]:
    return {value: cell.strip(" ") for value, cell in reversed(list(pairs))}


def _output(name: str, labels: tuple[Value, ...], texts: dict[Value | None, str]) -> Output:
    written = tuple(texts.get(label, str(label)) for label in labels)
    is_plain = written == tuple(map(str, labels))
    return Output(name, Task.CLASSIFICATION, labels, spellings=() if is_plain else written)


def select_features(
    table: RawTable, typed: Mapping[str, Typed | Unusable], rows: Any, options: ColumnOptions
) -> tuple[list[Typed], dict[str, ColumnReport]]:
    """The features over `rows` (None for all), and a report on each column of `typed`."""
    usable, reports = usable_columns(typed)
    asked_for = {*options.categorical, *options.numeric}
    left_out: dict[str, tuple[Role, str]] = {}
    for position, name in enumerate(table.names):
        if name not in usable:
            continue
        # Before any rows go, since row numbers are known by having no gaps.
        reason = (
            None if name in asked_for else _column_identifier_reason(usable[name], position, table)
        )
        if reason:
            left_out[name] = Role.IDENTIFIER, reason
        if rows is not None:
            usable[name] = usable[name].take(rows)
        if _is_empty(usable[name]):
            left_out[name] = Role.UNUSABLE, NO_VALUES
        elif not table.header[position].strip(" ") and name == nameless(position):
            left_out.setdefault(
                name, (Role.UNUSABLE, f"no name; give it one with {option('names')}")
            )
    left_out = sparing_last_feature(left_out, len(usable))

    if table.numeric:
        options = replace(options, numeric=(*options.numeric, *table.numeric))
    features = []
    for name, column in usable.items():
        role, reason = left_out.get(name, (Role.FEATURE, ""))
        if role is Role.FEATURE:
            features.append(column := as_feature(column, options))
        reports[name] = ColumnReport(name, column.feature.kind, role, reason, column.values)
    return features, reports


def usable_columns(
    typed: Mapping[str, T | Unusable],
) -> tuple[dict[str, T], dict[str, ColumnReport]]:
    """The columns that a tree can test, and a report on each of the others."""
    reports = {
        name: ColumnReport(name, None, Role.UNUSABLE, str(column))
        for name, column in typed.items()
        if isinstance(column, Unusable)
    }
    usable = {name: column for name, column in typed.items() if not isinstance(column, Unusable)}
    if not usable:
        first = next(iter(reports.values()))
        raise TreeccError(f"the table has no column to learn from: {first.name!r} {first.reason}")
    return usable, reports


def sparing_last_feature(
    left_out: dict[str, tuple[Role, str]], n_usable: int
) -> dict[str, tuple[Role, str]]:
    """`left_out`, unless no feature would remain: then the identifiers stay, or else all do."""
    if len(left_out) < n_usable:
        return left_out
    worse = {name: why for name, why in left_out.items() if why[0] is not Role.IDENTIFIER}
    return worse if len(worse) < n_usable else {}


def _is_empty(column: Typed) -> bool:
    feature, values = column
    if feature.kind is Kind.CATEGORY:
        return not feature.categories
    is_first_missing = values[0] != values[0] if feature.is_ordered else values[0] < 0
    return bool(is_first_missing and column.is_missing().all())


def as_feature(column: Typed, options: ColumnOptions) -> Typed:
    """A column as the trainer takes it, once it is known to be a feature."""
    feature, values = column
    if feature.kind is not Kind.NUMBER:
        check_categories(feature.name, len(feature.categories))
        return Typed(with_case_ignored(feature, options), values)
    may_be_codes = options.small_integers_are_categories and feature.name not in options.numeric
    found = may_be_codes and _few_whole_numbers(values, MAX_TEXTBOOK_VALUES)
    if found and are_codes(len(found.cells), min(found.cells), max(found.cells)):
        return categories_of(feature.name, found, feature.parsing)
    if np.isinf(values).any():
        return Typed(replace(feature, parsing=replace(feature.parsing, infinite=True)), values)
    return column


def with_case_ignored(feature: Feature, options: ColumnOptions) -> Feature:
    """Text categories match in any case, unless the column is kept exact."""
    if feature.value_type is not ValueType.TEXT or feature.name in options.exact:
        return feature
    return replace(feature, parsing=replace(feature.parsing, ignore_case=True))


def are_codes(n_values: int, least: float, greatest: float) -> bool:
    """Whether so many whole numbers are codes, like 0, 1, 2, and not amounts, like 65, 70, 95."""
    return n_values <= MAX_TEXTBOOK_VALUES and max(-least, greatest) <= MAX_TEXTBOOK_VALUES


def _few_whole_numbers(values: Column, limit: int) -> DictionaryColumn | None:
    """The column as codes into ints, if it holds at most `limit` values, all whole."""
    first = {value for value in values[:_FIRST_ROWS].tolist() if value == value}
    if len(first) > limit or not all(value.is_integer() for value in first):
        return None
    if len(values) > HEAD_ROWS and len(pd.unique(values[:HEAD_ROWS])) > limit + 1:
        return None
    codes, found = pd.factorize(values)
    if not 0 < len(found) <= limit or not all(map(float.is_integer, found.tolist())):
        return None
    return DictionaryColumn(codes, list(map(int, found.tolist())))


def _column_identifier_reason(column: Typed, position: int, table: RawTable) -> str | None:
    (feature, values), n_rows = column, len(column.values)
    name, n_categories = feature.name, len(feature.categories)
    if feature.kind is Kind.CATEGORY and feature.value_type is not ValueType.FLOAT:
        is_text = feature.value_type is ValueType.TEXT
        return identifier_reason(name, is_text, n_categories, n_rows)
    if feature.kind is not Kind.NUMBER:
        return None
    if is_named_like_a_key(name) and _is_whole(values):
        return identifier_reason(name, False, len(pd.unique(values)), n_rows)
    if not may_number_rows(name, position, n_rows):
        return None
    if _counts_rows(values):
        return "row numbers"
    had_no_header = not table.has_names if table.is_text else not table.has_text_names
    if had_no_header and _are_serial_numbers(values):
        return "long whole numbers that mostly go up"
    return None


def identifier_reason(name: str, is_text: bool, n_values: int, n_cells: int) -> str | None:
    """Why a column of text or of whole numbers only tells rows apart, if it does."""
    if n_values > MAX_CATEGORIES and is_named_like_a_key(name):
        return f"{n_values:,} distinct values"
    if n_cells < _MIN_ROWS_BY_NAME or n_values * 2 <= n_cells:
        return None
    counted = f"{n_values:,} distinct values in {n_cells:,} rows"
    is_mostly_unique = n_values >= n_cells * 0.9
    is_personal = is_text and _PERSONAL_NAME.fullmatch(" ".join(_words(name)))
    if is_personal or is_named_like_a_key(name):
        return counted if is_mostly_unique or n_values > _MIN_ROWS_BY_VALUES else None
    return counted if is_text and is_mostly_unique and n_cells >= _MIN_ROWS_BY_VALUES else None


@lru_cache(maxsize=4096)
def is_named_like_a_key(name: str) -> bool:
    words = _words(name)
    ends = words[:1] + words[-1:]
    return any(map(_ID_WORD.fullmatch, ends)) or bool(_SERIAL_NAME.fullmatch(" ".join(words)))


def may_number_rows(name: str, position: int, n_rows: int) -> bool:
    """Whether 1, 2, 3, ... in this column would be row numbers rather than a measurement."""
    is_measure = _MEASURE_NAME.fullmatch(" ".join(_words(name)))
    return position == 0 and n_rows >= _MIN_ROWS_BY_VALUES and not is_measure


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def _is_whole(values: Column) -> bool:
    """Whether every value that is not missing is a whole number."""
    return not ((np.floor(values) < values).any() or np.isinf(values).any())


def _counts_rows(values: Column) -> bool:
    """Whether the column is 0, 1, 2, ... or 1, 2, 3, ..."""
    first = values[0]
    is_candidate = first in (0, 1) and values[-1] == first + len(values) - 1
    return bool(is_candidate and (np.diff(values) == 1).all())


def _are_serial_numbers(values: Column) -> bool:
    """Whether the column looks like case numbers, handed out in order as the rows came in."""
    is_long = values.min() >= _MIN_SERIAL and values.max() < _MIN_DATE
    if not (is_long and _is_whole(values) and np.mean(np.diff(values) > 0) >= _MIN_RISING_SHARE):
        return False
    # Quantities tend to be round, while serial numbers end in any digit.
    return bool(np.mean(values % 10 == 0) < 0.5)
