"""Deciding what each column is for: the target, the weights, a feature, or nothing.

The same rules serve a table in memory and one in a database, through `ColumnFacts`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
import pandas as pd

from treecc.errors import TreeccError, option, option_name, unknown_name
from treecc.ir import Feature, Kind, ValueType
from treecc.options.reading import ColumnOptions
from treecc.tables.dataset import Column, check_categories, is_missing
from treecc.tables.date_formats import TIME_OF_DAY
from treecc.tables.identifiers import identifier_reason, is_named_like_a_key, may_number_rows
from treecc.tables.report import NO_VALUES, ColumnReport, Role
from treecc.tables.target import few_whole_numbers
from treecc.tables.typed_columns import TypedColumn, UnusableColumn, categories_of

T = TypeVar("T")

_MAX_TEXTBOOK_VALUES = 10  # under id3, so many whole numbers, none larger, are categories
_MIN_SERIAL = 10_000
_MIN_DATE = 19_000_101  # from here up, rising numbers may well be dates or timestamps
_MIN_RISING_SHARE = 0.75  # shuffled values rise half the time


class Roles(NamedTuple):
    target: str
    weight: str | None
    candidates: list[str]  # features, unless they prove to be identifiers or unusable


class LeftOut(NamedTuple):
    """Why a column is not a feature."""

    role: Role
    reason: str


def check_named_columns(names: Sequence[str], options: ColumnOptions) -> None:
    """Refuse options that name a column that the table lacks, or that contradict each other."""
    known = set(names)
    for name in (*options.categorical, *options.numeric, *options.set_aside):
        if name not in known:
            raise unknown_name("column", name, names)
    if both := set(options.categorical) & set(options.numeric):
        raise TreeccError(
            f"column {min(both)!r} cannot be both "
            f"{option_name('categorical')} and {option_name('numeric')}"
        )


def assign_roles(names: Sequence[str], options: ColumnOptions) -> Roles:
    """Return the target, the weight column, and the columns that may be features."""
    check_named_columns(names, options)
    set_aside = set(options.set_aside)
    others = [name for name in names if name not in set_aside]
    target = _target_name(names, others, options.target)
    if target not in others:
        role = "the group" if target == options.group else "ignored or be the weight"
        raise TreeccError(f"the target {target!r} cannot also be {role}")
    others.remove(target)
    if not others:
        message = f"the table has no column to learn from besides the target {target!r}"
        if len(names) == 1:
            message += f"; if it should have several, check {option('delimiter')}"
        raise TreeccError(message)
    return Roles(target, None if options.weight is None else str(options.weight), others)


def _target_name(names: Sequence[str], others: Sequence[str], target: str | int | None) -> str:
    """Return the column that `target` names or numbers, or by default the last of `others`."""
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


def read_candidates(
    names: Sequence[str],
    read: Callable[[str], T],
    map_all: Callable[[Callable[[str], object], Sequence[str]], Iterable[object]] = map,
) -> tuple[dict[str, T], dict[str, ColumnReport]]:
    """Return the columns that a tree can test, and a report on each that `read` finds unusable.

    `map_all` applies a function to the names, perhaps on several threads.
    """
    usable: dict[str, T] = {}
    reports: dict[str, ColumnReport] = {}

    def attempt(name: str) -> None:
        try:
            usable[name] = read(name)
        except UnusableColumn as error:
            reports[name] = ColumnReport(name, None, Role.UNUSABLE, str(error))

    list(map_all(attempt, names))
    if not usable:
        reason = reports[names[0]].reason
        raise TreeccError(f"the table has no column to learn from: {names[0]!r} {reason}")
    return {name: usable[name] for name in names if name in usable}, reports


def read_required(role: str, name: str, read: Callable[[str], T]) -> T:
    """Return `read(name)` for the target or the weight, which cannot be left out as unusable."""
    try:
        return read(name)
    except UnusableColumn as error:
        raise TreeccError(f"the {role} {name!r} {error}") from None


class ColumnFacts(Protocol):
    """What it takes to decide whether a column is a feature, wherever its rows are."""

    @property
    def feature(self) -> Feature: ...

    @property
    def n_rows(self) -> int: ...

    @property
    def is_empty(self) -> bool: ...

    @property
    def n_values(self) -> int | None:
        """The number of distinct categories or whole numbers. None for other columns."""

    @property
    def numbering(self) -> str | None:
        """How the column's numbers count its rows, in words. None if they do not."""


def left_out_columns(
    columns: Mapping[str, ColumnFacts],
    first_column: str,
    options: ColumnOptions,
    unnamed: Iterable[str] = (),
) -> dict[str, LeftOut]:
    """Return the columns that are empty, identifiers or `unnamed`, unless no other would remain."""
    declared = {*options.categorical, *options.numeric}
    no_name = LeftOut(Role.UNUSABLE, f"no name; give it one with {option('names')}")
    left_out = dict.fromkeys(columns.keys() & unnamed, no_name)
    identifiers = set()
    for name, facts in columns.items():
        if facts.is_empty:
            left_out[name] = LeftOut(Role.UNUSABLE, NO_VALUES)
        elif name not in declared and (why := _as_identifier(facts, name == first_column)):
            left_out[name] = why
            identifiers.add(name)
    if len(left_out) < len(columns):
        return left_out
    # Rather than have no feature, keep the identifiers, or else every column.
    return {name: why for name, why in left_out.items() if identifiers and name not in identifiers}


def _as_identifier(facts: ColumnFacts, is_first: bool) -> LeftOut | None:
    """Return why a column only tells rows apart, or None if it may tell more."""
    feature, reason = facts.feature, None
    is_text = feature.kind is Kind.CATEGORY and feature.value_type is ValueType.TEXT
    if feature.parsing.unit:
        return None
    if (is_text or is_named_like_a_key(feature.name)) and facts.n_values is not None:
        reason = identifier_reason(feature.name, is_text, facts.n_values, facts.n_rows)
    if reason and is_text and _are_times_of_day(feature.categories):
        advice = "write them as hours, such as 13.5, or with their dates"
        return LeftOut(Role.UNUSABLE, f"times of day, which a tree cannot order; {advice}")
    if not reason and is_first and may_number_rows(feature.name, facts.n_rows):
        reason = facts.numbering
    return LeftOut(Role.IDENTIFIER, reason) if reason else None


def _are_times_of_day(categories: Sequence[object]) -> bool:
    return bool(categories) and all(TIME_OF_DAY.fullmatch(str(text)) for text in categories)


@dataclass(frozen=True)
class LocalFacts:
    """The `ColumnFacts` of a column in memory. Each fact is computed only if it is needed."""

    whole: TypedColumn  # with every row, since row numbers are known by having no gaps
    used: TypedColumn  # with the rows to train on
    has_made_up_name: bool

    @property
    def feature(self) -> Feature:
        return self.whole.feature

    @property
    def n_rows(self) -> int:
        return len(self.whole.values)

    @property
    def is_empty(self) -> bool:
        feature, values = self.used
        if feature.kind is Kind.CATEGORY:
            return not feature.categories
        return bool(is_missing(values[:1]).all() and is_missing(values).all())

    @property
    def n_values(self) -> int | None:
        feature, values = self.whole
        if feature.kind is Kind.CATEGORY and feature.value_type is not ValueType.FLOAT:
            return len(feature.categories)
        return len(pd.unique(values)) if feature.kind is Kind.NUMBER and _is_whole(values) else None

    @property
    def numbering(self) -> str | None:
        feature, values = self.whole
        if feature.kind is not Kind.NUMBER:
            return None
        if _counts_up_by_one(values):
            return "row numbers"
        if self.has_made_up_name and _are_serial_numbers(values):
            return "long whole numbers that mostly go up"
        return None


def _is_whole(values: Column) -> bool:
    """Return whether every value that is not missing is a whole number."""
    return not ((np.floor(values) < values).any() or np.isinf(values).any())


def _counts_up_by_one(values: Column) -> bool:
    """Return whether the column is 0, 1, 2, ... or 1, 2, 3, ..."""
    first = values[0]
    has_such_ends = first in (0, 1) and values[-1] == first + len(values) - 1
    return bool(has_such_ends and (np.diff(values) == 1).all())


def _are_serial_numbers(values: Column) -> bool:
    """Return whether the column looks like case numbers, handed out as the rows came in."""
    is_long = values.min() >= _MIN_SERIAL and values.max() < _MIN_DATE
    if not (is_long and _is_whole(values) and np.mean(np.diff(values) > 0) >= _MIN_RISING_SHARE):
        return False
    # Quantities tend to be round, while serial numbers end in any digit.
    return bool(np.mean(values % 10 == 0) < 0.5)


def as_feature(column: TypedColumn, options: ColumnOptions) -> TypedColumn:
    """Return a column in the form that the trainer takes, once it is known to be a feature."""
    feature, values = column
    if feature.kind is not Kind.NUMBER:
        check_categories(feature.name, len(feature.categories))
        return TypedColumn(with_case_ignored(feature, options), values)
    is_quantity = (
        feature.name in options.numeric or feature.parsing.unit or feature.parsing.accounting
    )
    if options.small_integers_are_categories and not is_quantity:
        few = few_whole_numbers(values, _MAX_TEXTBOOK_VALUES)
        if few and are_codes(len(few.cells), min(few.cells), max(few.cells)):
            return categories_of(feature.name, few, feature.parsing)
    if np.isinf(values).any():
        parsing = replace(feature.parsing, infinite=True)
        return TypedColumn(replace(feature, parsing=parsing), values)
    return column


def with_case_ignored(feature: Feature, options: ColumnOptions) -> Feature:
    """Return the feature with its text categories matching in any case, unless it is exact."""
    if feature.value_type is not ValueType.TEXT or feature.name in options.exact:
        return feature
    return replace(feature, parsing=replace(feature.parsing, ignore_case=True))


def are_codes(n_values: int, least: float, greatest: float) -> bool:
    """Return whether whole numbers are codes, like 0, 1, 2, and not amounts, like 65, 70, 95."""
    return n_values <= _MAX_TEXTBOOK_VALUES and max(-least, greatest) <= _MAX_TEXTBOOK_VALUES
