"""A table's columns: the SQL that reads each, its distinct values, and a profile of it."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from treecc.indb.engine import Engine, aliased, batches
from treecc.ir import Feature, Kind, ParseOptions, Value
from treecc.ir.parsing import missing_values
from treecc.tables.conversion import DictionaryColumn
from treecc.tables.inference import Typed, Unusable, categories_of

_INTEGER = re.compile(r"u?(tiny|small|big|huge)?int(eger)?")
_FRACTION = re.compile(r"double( precision)?|float|real|(decimal|numeric)(\([\d, ]+\))?")
_UNUSABLE = re.compile(
    r"(?s).*\]|(array|struct|map|union|jsonb?|variant|blob|bytea|binary|interval|geometry)\b.*"
)

# Spark allows 64 grouping columns, and copies each row, in full, once for every set.
MAX_GROUPING_SETS = 32


@dataclass(frozen=True)
class RemoteColumn:
    feature: Feature  # without its categories
    key: str  # SQL for a cell, NULL if it is missing; a double if the feature is ordered
    parse: Callable[[str], Value] = str  # a category from the key as text

    def categories(self, texts: Iterable[str]) -> Typed:
        """The feature whose categories the engine prints as `texts`, and the code of each."""
        cells = list(map(self.parse, texts))
        found = DictionaryColumn(np.arange(len(cells)), cells)
        return categories_of(self.feature.name, found, self.feature.parsing)


def remote_column(
    engine: Engine, name: str, type_name: str, asked: Kind | None, missing: Sequence[str]
) -> RemoteColumn:
    """`asked` is NUMBER or CATEGORY to override the engine's type."""
    column = _typed_column(engine, name, type_name, asked, missing)
    feature, key = replace(column.feature, parsing=ParseOptions(missing=tuple(missing))), column.key
    is_code = feature.kind is Kind.CATEGORY and column.parse is not str
    if feature.is_ordered or is_code:
        values = missing_values(replace(feature, kind=Kind.NUMBER) if is_code else feature)
        if listed := ", ".join(map(engine.literal, values)):
            key = f"CASE WHEN {key} NOT IN ({listed}) THEN {key} END"
    return replace(column, feature=feature, key=key)


def _typed_column(
    engine: Engine, name: str, type_name: str, asked: Kind | None, missing: Sequence[str]
) -> RemoteColumn:
    column = engine.identifier(name)
    if _UNUSABLE.fullmatch(type_name):
        raise Unusable(f"is of the type {type_name}, which a tree cannot test")
    if type_name == "boolean":
        if asked is Kind.NUMBER:
            key = engine.as_double(f"CAST({column} AS INTEGER)")
            return RemoteColumn(Feature(name, Kind.NUMBER), key)
        return RemoteColumn(Feature(name, Kind.BOOLEAN), column, "true".__eq__)
    if _INTEGER.fullmatch(type_name):
        key = column if asked is Kind.CATEGORY else engine.as_double(column)
        return RemoteColumn(Feature(name, asked or Kind.NUMBER), key, int)
    if _FRACTION.fullmatch(type_name):
        key = _without_nan(engine, column)
        return RemoteColumn(Feature(name, asked or Kind.NUMBER), key, float)
    if asked is None and re.match(r"date$|timestamp", type_name):
        return _datetime_column(engine, name, type_name)

    text = engine.as_text(column)  # which drops the padding of PostgreSQL's char(n)
    text = engine.dialect.texts.exact.format(text)
    for token in ("", *missing):
        text = f"NULLIF({text}, {engine.literal(token)})"
    key = _without_nan(engine, text) if asked is Kind.NUMBER else text
    return RemoteColumn(Feature(name, asked or Kind.CATEGORY), key)


def _without_nan(engine: Engine, operand: str) -> str:
    return engine.dialect.numbers.clean.format(engine.as_double(operand))


def _datetime_column(engine: Engine, name: str, type_name: str) -> RemoteColumn:
    functions = engine.functions
    if type_name == "date":
        feature, count = Feature(name, Kind.DATE), functions.days
    elif type_name == functions.instant_type:
        feature = Feature(name, Kind.TIMESTAMP, time_zone="UTC")
        count = functions.instant_microseconds
    else:
        feature, count = Feature(name, Kind.TIMESTAMP), functions.wall_clock_microseconds
    column = engine.identifier(name)
    return RemoteColumn(feature, engine.as_double(count.format(column)))


def grouped(
    engine: Engine,
    columns: Sequence[RemoteColumn],
    aggregates: Mapping[str, str],
    rows: str | None = None,
    by: Sequence[str] = (),
) -> str:
    """A query with a row for each value of each column, within each group of `by`.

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
    """SQL for `choices[i]` in the groups of column i, and NULL in those of the others."""
    cases = [f"WHEN GROUPING(k{i}) = 0 THEN {choice}" for i, choice in choices.items()]
    return f"CASE {' '.join(cases)} END"


def by_column(groups: pd.DataFrame, n_columns: int) -> list[pd.DataFrame]:
    parts = dict(list(groups.groupby("column_index", sort=False)))
    return [parts.get(i, groups.iloc[:0]) for i in range(n_columns)]


def distinct_counts(engine: Engine, columns: Sequence[RemoteColumn]) -> list[int]:
    """How many values each column has, without fetching any."""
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
    """Each column's values in order: doubles if it is ordered, else as text."""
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


def profile_columns(
    engine: Engine, columns: Sequence[RemoteColumn], counted_if_whole: Collection[str]
) -> dict[str, ColumnSummary]:
    asked = [_aggregates(engine, column) for column in columns]
    answers = iter(engine.aggregates([aggregate for some in asked for aggregate in some]))
    profiles = {}
    for column in columns:
        profile = ColumnSummary(column, int(next(answers)))
        if column.feature.is_ordered:
            profile = replace(profile, least=next(answers), greatest=next(answers))
            is_whole = not next(answers) and profile.is_finite
            profile = replace(profile, is_whole=is_whole and column.feature.kind is Kind.NUMBER)
        profiles[column.feature.name] = profile
    counted = [
        profile.column
        for name, profile in profiles.items()
        if not profile.column.feature.is_ordered or (profile.is_whole and name in counted_if_whole)
    ]
    for column, n_values in zip(counted, distinct_counts(engine, counted), strict=True):
        name = column.feature.name
        profiles[name] = replace(profiles[name], n_values=n_values)
    return profiles


def _aggregates(engine: Engine, column: RemoteColumn) -> list[str]:
    key = column.key
    if not column.feature.is_ordered:
        return [f"COUNT({key})"]
    fractions = f"COUNT(CASE WHEN {key} <> {engine.functions.round.format(key)} THEN 1 END)"
    return [f"COUNT({key})", f"MIN({key})", f"MAX({key})", fractions]
