"""Giving a column its feature, from cells that are taken as typed."""

from __future__ import annotations

import math
import numbers
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from treecc.errors import TreeccError
from treecc.ir import Feature, Kind, Reading, Value
from treecc.ir.cells import missing_values, read_cell
from treecc.ir.features import EXACT_INTEGERS
from treecc.tables.dataset import MISSING_CODE, MOST_CATEGORIES, Column
from treecc.tables.distinct import Cells, Distinct, codes_in_use, distinct, recode
from treecc.tables.encoding import UnreadableCell, codes_of, encode, holds_numbers
from treecc.tables.options import SourceOptions
from treecc.tables.spellings import ANY_NUMBER, LIKE_A_DATE
from treecc.tables.text_dates import date_feature
from treecc.tables.text_numbers import FEW_VALUES

AS_TYPED = Reading()
_NO_ORDER = (list, tuple, set, dict, bytes, bytearray, memoryview, np.ndarray, complex)


class Unusable(TreeccError):
    """A column of a type that a tree cannot test. The message says what it holds."""


class Typed(NamedTuple):
    feature: Feature
    values: Column

    def take(self, rows: Any) -> Typed:
        """These rows, with only the categories that they hold."""
        feature, values = self.feature, self.values[rows]
        if feature.kind is not Kind.CATEGORY:
            return Typed(feature, values)
        return categories_of(
            feature.name, Distinct(values, list(feature.categories), False), feature.reading
        )

    def is_missing(self) -> Any:
        return np.isnan(self.values) if self.feature.is_ordered else self.values == MISSING_CODE


def typed_as(feature: Feature, cells: Cells) -> Typed:
    try:
        return Typed(feature, encode(cells, feature))
    except UnreadableCell as error:
        if not isinstance(error.cell, str):
            raise
        raise TreeccError(
            f"{error}; if it stands for a missing value, give --missing {error.cell!r}"
        ) from None


class ValueTyper:
    """Types the columns of a frame, a database or a Parquet file."""

    def __init__(
        self,
        columns: Mapping[str, Cells],
        source: SourceOptions,
        categorical: Collection[str],
        numeric: Collection[str],
        notes: list[str],
        dates: Collection[str] = (),  # text columns that are declared to hold dates
    ) -> None:
        self._dates = dates
        self._columns, self._source, self._notes = columns, source, notes
        self._categorical, self._numeric = categorical, numeric
        self._reading = Reading(missing=tuple(source.missing)) if source.missing else AS_TYPED

    def type_column(self, name: str) -> Typed:
        cells = self._columns[name]
        if name in self._numeric:
            reading = replace(self._reading, decimal_comma=self._source.decimal == ",")
            return typed_as(Feature(name, Kind.NUMBER, reading=reading), cells)
        column = _type_values(name, cells, self._reading, name in self._categorical)
        categories = column.feature.categories
        may_be_dates = name in self._dates or self._source.date_format
        if may_be_dates and categories and name not in self._categorical:
            texts = pa.array(list(map(str, categories)))
            if dates := date_feature(name, texts, self._source.date_format):
                reading = replace(dates.reading, missing=self._reading.missing)
                return typed_as(replace(dates, reading=reading), cells)
        if len(categories) > FEW_VALUES and name not in self._categorical:
            note_numbers_as_text(name, categories, self._notes)
        return column


def note_numbers_as_text(name: str, categories: Sequence[Value], notes: list[str]) -> None:
    ends = (categories[0], categories[len(categories) // 2])
    if all(isinstance(value, str) and ANY_NUMBER.fullmatch(value) for value in ends):
        notes.append(f"Column {name!r} holds text, read as categories; --numeric reads numbers.")
    elif all(isinstance(value, str) and LIKE_A_DATE.match(value) for value in ends):
        notes.append(f"Column {name!r} holds text, read as categories; --date-format reads dates.")


def _type_values(name: str, cells: Cells, reading: Reading, as_categories: bool) -> Typed:
    kind = cells.dtype.kind
    if kind in "mc":
        raise Unusable(
            "holds durations, which must first be made numbers"
            if kind == "m"
            else "holds complex numbers"
        )
    if kind == "b":
        return typed_as(boolean_feature(name), cells)
    if not as_categories and (kind in "fiu" or holds_numbers(cells)):
        return typed_as(Feature(name, Kind.NUMBER, reading=reading), cells)
    if not as_categories and kind == "M":
        return typed_as(replace(_typed_moment_feature(name, cells.dtype), reading=reading), cells)
    found = distinct(cells)
    if reading.missing:
        blanked = ["" if isinstance(c, str) and c in reading.missing else c for c in found.cells]
        found = found._replace(cells=blanked)
    if not all(type(cell) is str for cell in found.cells):
        if any(isinstance(cell, _NO_ORDER) for cell in found.cells):
            raise Unusable("holds lists, records or bytes")
        known = [cell for cell in found.cells if not _is_missing(cell)]
        if known and not as_categories and not isinstance(cells, pd.Categorical):
            if all(isinstance(cell, date) for cell in known):
                return typed_as(replace(_moment_feature(name, known), reading=reading), cells)
            if all(map(_is_number, known)):
                return typed_as(Feature(name, Kind.NUMBER, reading=reading), cells)
    return categories_of(name, found, reading)


def boolean_feature(name: str, reading: Reading = AS_TYPED) -> Feature:
    return Feature(name, Kind.BOOLEAN, (False, True), reading)


def categories_of(name: str, found: Distinct, reading: Reading) -> Typed:
    """A categorical column of the distinct cells that some row holds."""
    codes, cells, all_in_use = found
    in_use = cells if all_in_use else _in_use(found)
    if all_in_use and _are_too_many_texts(cells):  # refused or left out, so not worth sorting
        return Typed(Feature(name, Kind.CATEGORY, tuple(cells), reading), codes)
    feature = category_feature(name, in_use, reading)
    if all(type(cell) is str for cell in cells):
        values: Iterable[Value | None] = (cell or None for cell in cells)
    else:
        as_typed = replace(feature, reading=AS_TYPED)
        values = (read_cell(as_typed, cell) for cell in cells)
    if blanks := missing_values(feature):
        values = (None if value in blanks else value for value in values)
        kept = tuple(value for value in feature.categories if value not in blanks)
        feature = replace(feature, categories=kept)
    return Typed(feature, recode(codes, codes_of(feature, values)))


def category_feature(name: str, cells: Sequence[Any], reading: Reading = AS_TYPED) -> Feature:
    """The feature whose categories are these distinct cells. Mixed types are read as text."""
    if all(type(cell) is str for cell in cells):
        texts = set(cells) - {""}
        # Such a column is refused or left out, so its order does not matter.
        ordered = sorted(texts) if len(texts) <= MOST_CATEGORIES else texts
        return Feature(name, Kind.CATEGORY, tuple(ordered), reading)
    if all(type(cell) is int for cell in cells):
        return Feature(name, Kind.CATEGORY, tuple(sorted(set(cells))), reading)
    known = [cell for cell in cells if not _is_missing(cell)]
    if known and all(isinstance(cell, bool | np.bool_) for cell in known):
        return boolean_feature(name, reading)
    values: set[Any]
    if all(isinstance(cell, numbers.Integral) and _is_number(cell) for cell in known):
        values = set(map(int, known))
    elif all(_is_number(cell) and math.isfinite(cell) for cell in known):
        is_whole = all(cell == int(cell) and abs(cell) <= EXACT_INTEGERS for cell in known)
        values = set(map(int if is_whole else float, known))
    else:
        as_text = Feature(name, Kind.CATEGORY)
        values = {read_cell(as_text, cell) for cell in known}
    return Feature(name, Kind.CATEGORY, tuple(sorted(values)), reading)


def _are_too_many_texts(cells: Sequence[Any]) -> bool:
    is_long_text = len(cells) > MOST_CATEGORIES and set(map(type, cells)) == {str}
    return is_long_text and all(cells) and len(set(cells)) == len(cells)


def _in_use(found: Distinct) -> list[Any]:
    used = codes_in_use(found.codes, len(found.cells)).tolist()
    return [cell for cell, is_used in zip(found.cells, used, strict=True) if is_used]


def _is_missing(cell: Any) -> bool:
    return cell == "" if isinstance(cell, str) else bool(pd.isna(cell))


def _is_number(cell: object) -> bool:
    return isinstance(cell, numbers.Real | Decimal) and not isinstance(cell, bool)


def _typed_moment_feature(name: str, dtype: Any) -> Feature:
    stored = getattr(dtype, "pyarrow_dtype", dtype)
    if isinstance(dtype, pd.ArrowDtype) and pa.types.is_date(stored):
        return Feature(name, Kind.DATE)
    return Feature(name, Kind.TIMESTAMP, time_zone="UTC" if getattr(stored, "tz", None) else None)


def _moment_feature(name: str, moments: Sequence[date]) -> Feature:
    if not any(isinstance(moment, datetime) for moment in moments):
        return Feature(name, Kind.DATE)
    has_zone = any(getattr(moment, "tzinfo", None) for moment in moments)
    return Feature(name, Kind.TIMESTAMP, time_zone="UTC" if has_zone else None)
