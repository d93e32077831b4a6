"""Choosing the features among a table's typed columns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from treecc.errors import TreeccError
from treecc.ir import Kind, ValueType
from treecc.tables import numeric, roles
from treecc.tables.dataset import MOST_CATEGORIES
from treecc.tables.limits import check_categories
from treecc.tables.options import ColumnOptions
from treecc.tables.raw import RawTable, nameless
from treecc.tables.report import ColumnReport, Role
from treecc.tables.typed import Typed, Unusable, categories_of


def select_features(
    table: RawTable,
    names: Sequence[str],
    type_column: Callable[[str], Typed],
    rows: Any,
    options: ColumnOptions,
) -> tuple[list[Typed], dict[str, ColumnReport]]:
    """The features over `rows` (None for all), and a report on each of `names`."""
    positions = {name: position for position, name in enumerate(table.names)}
    asked_for = {*options.categorical, *options.numeric}
    usable: list[Typed] = []
    left_out: dict[str, tuple[Role, str]] = {}
    reports: dict[str, ColumnReport] = {}
    for name in names:
        try:
            if name in table.nested:
                raise Unusable("holds lists or records")
            column = type_column(name)
        except Unusable as error:
            reports[name] = ColumnReport(name, None, Role.UNUSABLE, str(error))
            continue
        position = positions[name]
        if name not in asked_for and (reason := _identifier_reason(column, position)):
            left_out[name] = Role.IDENTIFIER, reason
        column = column if rows is None else column.take(rows)
        if _is_empty(column):
            left_out[name] = Role.UNUSABLE, "no values"
        elif name == nameless(position) != table.header[position]:
            left_out.setdefault(name, (Role.UNUSABLE, "no name; give it one with --names"))
        usable.append(column)
    if not usable:
        name = names[0]
        raise TreeccError(f"the table has no column to learn from: {name!r} {reports[name].reason}")
    if len(left_out) == len(usable):  # the only feature is never dropped
        worse = {name: why for name, why in left_out.items() if why[0] is not Role.IDENTIFIER}
        left_out = worse if len(worse) < len(usable) else {}

    features = []
    for column in usable:
        name = column.feature.name
        role, reason = left_out.get(name, (Role.FEATURE, ""))
        if role is Role.FEATURE:
            column = finished(
                column, options.small_integers_are_categories and name not in asked_for
            )
            features.append(column)
        reports[name] = ColumnReport(name, column.feature.kind, role, reason, column.values)
    return features, reports


def _is_empty(column: Typed) -> bool:
    feature, values = column
    if feature.kind is Kind.CATEGORY:
        return not feature.categories
    is_first_missing = values[0] != values[0] if feature.is_ordered else values[0] < 0
    return bool(is_first_missing and column.is_missing().all())


def _identifier_reason(column: Typed, position: int) -> str | None:
    (feature, values), n_rows = column, len(column.values)
    name, n_categories = feature.name, len(feature.categories)
    if feature.kind is Kind.CATEGORY and feature.value_type is not ValueType.FLOAT:
        if n_categories > MOST_CATEGORIES and roles.is_named_like_a_key(name):
            return f"{n_categories:,} distinct values"
        # A few different remarks in a mostly empty column still say which rows have one.
        is_text = feature.value_type is ValueType.TEXT
        return roles.identifier_reason(name, is_text, n_categories, n_rows)
    if feature.kind is not Kind.NUMBER:
        return None
    if roles.is_named_like_a_key(name) and numeric.is_whole(values):
        return roles.identifier_reason(name, False, len(pd.unique(values)), n_rows)
    if roles.may_number_rows(name, position, n_rows) and numeric.counts_rows(values):
        return "row numbers"
    return None


def finished(column: Typed, small_integers_are_categories: bool) -> Typed:
    feature, values = column
    if feature.kind is not Kind.NUMBER:
        check_categories(feature.name, len(feature.categories))
        return column
    if small_integers_are_categories and (
        found := numeric.few_whole_numbers(values, roles.MOST_TEXTBOOK_VALUES)
    ):
        return categories_of(feature.name, found, feature.reading)
    if np.isinf(values).any():
        return Typed(replace(feature, reading=replace(feature.reading, infinite=True)), values)
    return column
