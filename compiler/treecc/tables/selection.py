"""Choosing the features among a table's typed columns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from treecc.errors import TreeccError
from treecc.ir import Kind, ValueType
from treecc.ir.features import EXACT_INTEGERS
from treecc.tables import numeric, roles
from treecc.tables.limits import check_categories
from treecc.tables.options import ColumnOptions
from treecc.tables.raw import RawTable, nameless
from treecc.tables.report import NO_VALUES, ColumnReport, Role
from treecc.tables.typed import Typed, Unusable, categories_of


def select_features(
    table: RawTable, typed: Mapping[str, Typed | Unusable], rows: Any, options: ColumnOptions
) -> tuple[list[Typed], dict[str, ColumnReport]]:
    """The features over `rows` (None for all), and a report on each column of `typed`."""
    reports = {
        name: ColumnReport(name, None, Role.UNUSABLE, str(column))
        for name, column in typed.items()
        if isinstance(column, Unusable)
    }
    usable = {name: column for name, column in typed.items() if isinstance(column, Typed)}
    if not usable:
        first = next(iter(reports.values()))
        raise TreeccError(f"the table has no column to learn from: {first.name!r} {first.reason}")
    asked_for = {*options.categorical, *options.numeric}
    left_out: dict[str, tuple[Role, str]] = {}
    for position, name in enumerate(table.names):
        if name not in usable:
            continue
        # Before any rows go, since row numbers are known by having no gaps.
        reason = None if name in asked_for else _identifier_reason(usable[name], position, table)
        if reason:
            left_out[name] = Role.IDENTIFIER, reason
        if rows is not None:
            usable[name] = usable[name].take(rows)
        if _is_empty(usable[name]):
            left_out[name] = Role.UNUSABLE, NO_VALUES
        elif not table.header[position].strip(" ") and name == nameless(position):
            left_out.setdefault(name, (Role.UNUSABLE, "no name; give it one with --names"))
    if len(left_out) == len(usable):  # the only feature is never dropped
        worse = {name: why for name, why in left_out.items() if why[0] is not Role.IDENTIFIER}
        left_out = worse if len(worse) < len(usable) else {}

    features = []
    for name, column in usable.items():
        role, reason = left_out.get(name, (Role.FEATURE, ""))
        if role is Role.FEATURE:
            is_textbook = options.small_integers_are_categories and name not in asked_for
            features.append(column := finished(column, is_textbook))
        reports[name] = ColumnReport(name, column.feature.kind, role, reason, column.values)
    return features, reports


def _is_empty(column: Typed) -> bool:
    feature, values = column
    if feature.kind is Kind.CATEGORY:
        return not feature.categories
    is_first_missing = values[0] != values[0] if feature.is_ordered else values[0] < 0
    return bool(is_first_missing and column.is_missing().all())


def _identifier_reason(column: Typed, position: int, table: RawTable) -> str | None:
    (feature, values), n_rows = column, len(column.values)
    name, n_categories = feature.name, len(feature.categories)
    if feature.kind is Kind.CATEGORY and feature.value_type is not ValueType.FLOAT:
        is_text = feature.value_type is ValueType.TEXT
        return roles.identifier_reason(name, is_text, n_categories, n_rows)
    if feature.kind is not Kind.NUMBER:
        return None
    if roles.is_named_like_a_key(name) and numeric.is_whole(values):
        return roles.identifier_reason(name, False, len(pd.unique(values)), n_rows)
    if not roles.may_number_rows(name, position, n_rows):
        return None
    if numeric.counts_rows(values):
        return "row numbers"
    if table.is_text and not table.has_names and numeric.are_serial_numbers(values):
        return "long whole numbers that mostly go up"
    return None


def finished(column: Typed, small_integers_are_categories: bool) -> Typed:
    feature, values = column
    if feature.kind is not Kind.NUMBER:
        check_categories(feature.name, len(feature.categories))
        return column
    most = roles.MOST_TEXTBOOK_VALUES
    found = numeric.few_whole_numbers(values, most) if small_integers_are_categories else None
    # Larger numbers may have been rounded, and then no cell would equal its category.
    if found and max(map(abs, found.cells)) < EXACT_INTEGERS:
        return categories_of(feature.name, found, feature.reading)
    if np.isinf(values).any():
        return Typed(replace(feature, reading=replace(feature.reading, infinite=True)), values)
    return column
