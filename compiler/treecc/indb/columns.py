"""The columns of a table in a database: the SQL that reads each, its values, and a summary."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from treecc.backends.sql.schema import NUMERIC, TEMPORAL, Storage, TableColumn
from treecc.indb.engine import Engine, aliased, batches
from treecc.ir import Feature, Kind, ParseOptions, Value
from treecc.ir.parsing import missing_values
from treecc.tables.conversion import DictionaryColumn
from treecc.tables.typed_columns import TypedColumn, UnusableColumn, categories_of

# Spark allows 64 grouping columns, and copies each row, in full, once for every set.
MAX_GROUPING_SETS = 32


@dataclass(frozen=True)
class RemoteColumn:
    """A column in a database, with the SQL that reads it."""

    feature: Feature  # without its categories
    key: str  # SQL for a cell, NULL if it is missing; a double if the feature is ordered
    value_type: type[Value] = str  # of its categories

    def values_of(self, texts: Iterable[str]) -> list[Value]:
        """Return the categories that the engine prints as these texts."""
        if self.value_type is bool:
            return [text == "true" for text in texts]
        return list(map(self.value_type, texts))

    def categories(self, texts: Iterable[str]) -> TypedColumn:
        """Return the feature whose categories the engine prints as `texts`, and their codes."""
        cells = self.values_of(texts)
        found = DictionaryColumn(np.arange(len(cells)), cells)
        return categories_of(self.feature.name, found, self.feature.parsing)


def remote_column(
    engine: Engine, stored: TableColumn, asked: Kind | None, missing: Sequence[str]
) -> RemoteColumn:
    """Return how to read a column. `asked` is NUMBER or CATEGORY to override its stored type."""
    column = _by_storage(engine, stored, asked, missing)
    feature = replace(column.feature, parsing=ParseOptions(missing=tuple(missing)))
    key = column.key
    holds_codes = feature.kind is Kind.CATEGORY and column.value_type is not str
    if feature.is_ordered or holds_codes:
        values = missing_values(replace(feature, kind=Kind.NUMBER) if holds_codes else feature)
        if listed := ", ".join(map(engine.literal, values)):
            key = f"CASE WHEN {key} NOT IN ({listed}) THEN {key} END"
    return replace(column, feature=feature, key=key)


def _by_storage(
    engine: Engine, stored: TableColumn, asked: Kind | None, missing: Sequence[str]
) -> RemoteColumn:
    """Return how to read a column of this storage, as the SQL backend classifies its type."""
    name, storage = stored.name, stored.storage
    column = engine.identifier(name)
    if storage is Storage.UNREADABLE:
        raise UnusableColumn(f"is of the type {stored.type_name}, which a tree cannot test")
    if storage is Storage.BOOLEAN and asked is Kind.NUMBER:
        key = engine.as_double(f"CAST({column} AS INTEGER)")
        return RemoteColumn(Feature(name, Kind.NUMBER), key)
    if storage is Storage.BOOLEAN:
        return RemoteColumn(Feature(name, Kind.BOOLEAN), column, bool)
    if storage is Storage.INTEGER:
        key = column if asked is Kind.CATEGORY else engine.as_double(column)
        return RemoteColumn(Feature(name, asked or Kind.NUMBER), key, int)
    if storage in NUMERIC:
        key = _number_without_nan(engine, column)
        return RemoteColumn(Feature(name, asked or Kind.NUMBER), key, float)
    if storage in TEMPORAL and asked is None:
        return _datetime_column(engine, stored)

    text = engine.as_text(column)  # which drops the padding of PostgreSQL's char(n)
    text = engine.dialect.texts.exact.format(text)
    for token in ("", *missing):
        text = f"NULLIF({text}, {engine.literal(token)})"
    key = _number_without_nan(engine, text) if asked is Kind.NUMBER else text
    return RemoteColumn(Feature(name, asked or Kind.CATEGORY), key)


def _number_without_nan(engine: Engine, operand: str) -> str:
    """Return SQL for an operand as a double, with NULL for NaN."""
    return engine.dialect.numbers.clean.format(engine.as_double(operand))


def _datetime_column(engine: Engine, stored: TableColumn) -> RemoteColumn:
    """Return a column of dates as days since 1970, or one of timestamps as microseconds."""
    name, functions = stored.name, engine.functions
    if stored.storage is Storage.DATE:
        feature, count = Feature(name, Kind.DATE), functions.days
    elif stored.storage is Storage.INSTANT:
        feature = Feature(name, Kind.TIMESTAMP, time_zone="UTC")
        count = functions.instant_microseconds
    else:
        feature, count = Feature(name, Kind.TIMESTAMP), functions.wall_clock_microseconds
    return RemoteColumn(feature, engine.as_double(count.format(engine.identifier(name))))


def grouped(
    engine: Engine,
    columns: Sequence[RemoteColumn],
    aggregates: Mapping[str, str],
    rows: str | None = None,
    by: Sequence[str] = (),
) -> str:
    """Return a query with a row for each value of each column, within each group of `by`.

    Grouping sets make that a single pass over the table. `rows` selects the columns as k0, k1, ...;
    the default is their keys. A result row has the `column_index`, the value as `number_key` if
    the column is ordered or else as `text_key`, `by`, and the aggregates as doubles.
    """
    indexes = range(len(columns))
    rows = rows or f"SELECT {aliased([column.key for column in columns], 'k')} FROM {engine.table}"
    numbers = [f"k{i}" for i in indexes if columns[i].feature.is_ordered]
    texts = [engine.as_text(f"k{i}") for i in indexes if not columns[i].feature.is_ordered]
    selected = [
        f"{by_grouping_set({i: str(i) for i in indexes})} AS column_index",
        f"COALESCE({', '.join([*numbers, engine.as_double('NULL')])}) AS number_key",
        f"COALESCE({', '.join([*texts, engine.as_text('NULL')])}) AS text_key",
        *by,
        *(f"{engine.as_double(aggregate)} AS {name}" for name, aggregate in aggregates.items()),
    ]
    sets = ", ".join(f"({', '.join([*by, f'k{i}'])})" for i in indexes)
    return f"SELECT {', '.join(selected)} FROM ({rows}) AS keyed GROUP BY GROUPING SETS ({sets})"


def by_grouping_set(choices: Mapping[int, str]) -> str:
    """Return SQL for `choices[i]` in the groups of column i, and NULL in those of the others."""
    cases = [f"WHEN GROUPING(k{i}) = 0 THEN {choice}" for i, choice in choices.items()]
    return f"CASE {' '.join(cases)} END"


def by_column(groups: pd.DataFrame, n_columns: int) -> list[pd.DataFrame]:
    """Split the result of a `grouped` query into the rows of each column."""
    parts = dict(list(groups.groupby("column_index", sort=False)))
    return [parts.get(i, groups.iloc[:0]) for i in range(n_columns)]


def distinct_counts(engine: Engine, columns: Sequence[RemoteColumn]) -> list[int]:
    """Return how many distinct values each column has, without fetching any."""
    counts: list[int] = []
    for batch in batches(columns, MAX_GROUPING_SETS):
        groups = grouped(engine, batch, {})
        found = engine.fetch(
            "SELECT column_index, COUNT(number_key) + COUNT(text_key) AS n "
            f"FROM ({groups}) AS g GROUP BY column_index"
        )
        counts += [int(part["n"].sum()) for part in by_column(found, len(batch))]
    return counts


def distinct_values(engine: Engine, columns: Sequence[RemoteColumn]) -> list[pd.Index]:
    """Return each column's sorted distinct values: doubles if it is ordered, or else text."""
    values = []
    for batch in batches(columns, MAX_GROUPING_SETS):
        parts = by_column(engine.fetch(grouped(engine, batch, {})), len(batch))
        for column, part in zip(batch, parts, strict=True):
            found = part["number_key" if column.feature.is_ordered else "text_key"]
            values.append(pd.Index(found.dropna()).sort_values())
    return values


@dataclass(frozen=True)
class ColumnSummary:
    """What aggregates tell about a column."""

    column: RemoteColumn
    n_present: int
    least: float = math.nan
    greatest: float = math.nan
    is_whole: bool = False
    n_values: int | None = None  # for categories, and for whole numbers if it was asked for

    @property
    def is_finite(self) -> bool:
        return not (math.isinf(self.least) or math.isinf(self.greatest))


def summarise_columns(
    engine: Engine, columns: Sequence[RemoteColumn], counted_if_whole: Collection[str]
) -> dict[str, ColumnSummary]:
    """Return a summary of each column, by name.

    Distinct values are counted for categories, and for whole numbers in the named columns.
    """
    aggregates = [aggregate for column in columns for aggregate in _aggregates(engine, column)]
    answers = iter(engine.aggregates(aggregates))
    summaries = {}
    to_count = []
    for column in columns:
        feature = column.feature
        summary = ColumnSummary(column, n_present=int(next(answers)))
        if feature.is_ordered:
            summary = replace(summary, least=next(answers), greatest=next(answers))
            n_fractions = next(answers)
            is_whole = feature.kind is Kind.NUMBER and summary.is_finite and not n_fractions
            summary = replace(summary, is_whole=is_whole)
        summaries[feature.name] = summary
        if not feature.is_ordered or (summary.is_whole and feature.name in counted_if_whole):
            to_count.append(column)
    for column, n_values in zip(to_count, distinct_counts(engine, to_count), strict=True):
        name = column.feature.name
        summaries[name] = replace(summaries[name], n_values=n_values)
    return summaries


def _aggregates(engine: Engine, column: RemoteColumn) -> list[str]:
    """Return SQL for a column's count and, if ordered, its range and its count of non-integers."""
    key = column.key
    if not column.feature.is_ordered:
        return [f"COUNT({key})"]
    fractions = f"COUNT(CASE WHEN {key} <> {engine.functions.round.format(key)} THEN 1 END)"
    return [f"COUNT({key})", f"MIN({key})", f"MAX({key})", fractions]
