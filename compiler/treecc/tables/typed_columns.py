"""A column with its feature, and how to make one from cells whose type is already known."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from treecc.errors import TreeccError, option
from treecc.ir import Feature, Kind, ParseOptions, Value
from treecc.ir.features import EXACT_INTEGERS
from treecc.ir.parsing import PADDING, missing_values, parse_cell
from treecc.options.reading import missing_option
from treecc.tables.conversion import (
    Cells,
    DictionaryColumn,
    UnreadableCell,
    codes_in_use,
    codes_of,
    distinct,
    encode,
    holds_numbers,
    recode,
)
from treecc.tables.dataset import MAX_CATEGORIES, Column, is_missing
from treecc.tables.date_formats import ambiguous_year
from treecc.tables.number_styles import ANY_NUMBER, looks_like_amount, unit_of

_AS_TYPED = ParseOptions()
_CONTAINERS = (list, tuple, set, dict, bytes, bytearray, memoryview, np.ndarray, complex)


class UnusableColumn(TreeccError):
    """A column of a type that a tree cannot test. The message says what it holds."""


class TypedColumn(NamedTuple):
    """A column's feature, and its cells encoded by it."""

    feature: Feature
    values: Column

    def take(self, rows: Any) -> TypedColumn:
        """Return these rows, with only the categories that they hold."""
        feature, values = self.feature, self.values[rows]
        if feature.kind is not Kind.CATEGORY:
            return TypedColumn(feature, values)
        column = DictionaryColumn(values, list(feature.categories), all_in_use=False)
        return categories_of(feature.name, column, feature.parsing)

    def is_missing(self) -> Any:
        return is_missing(self.values)


def read_as(feature: Feature, cells: Cells) -> TypedColumn:
    """Encode cells by a feature. The error for text that does not fit says what to do."""
    try:
        return TypedColumn(feature, encode(cells, feature))
    except UnreadableCell as error:
        raise with_advice(error) from None


def with_advice(error: UnreadableCell) -> TreeccError:
    """Return the error for an unreadable cell, with the option that may get its text read."""
    if not isinstance(error.cell, str):
        return error
    feature, text = error.feature, error.cell.strip(PADDING)
    own_unit, unit = feature.parsing.unit, unit_of(text)
    if year := ambiguous_year(text, feature.parsing):
        advice = (
            f"its year is ambiguous: {year - 100} or {year}. Give {option('first_year', 1930)} "
            f"if the years lie from 1930 to 2029, or {option('first_year', 1970)} if from 1970 on"
        )
    elif feature.time_unit and any(map(str.isdigit, text)):
        advice = f"if the dates are in another format, give {option('date_format')}"
    elif unit and not (own_unit and own_unit.symbol == unit.symbol):
        trained = f"are in {own_unit.symbol!r}" if own_unit else "have no unit"
        advice = f"its unit is {unit.symbol!r}, but the column's numbers {trained}. Convert it"
    elif looks_like_amount(text) and not (unit or ANY_NUMBER.fullmatch(text)):
        advice = "write it with a plain - in front"
    elif looks_like_amount(text):
        advice = (
            "if this table writes numbers in another way, "
            f"give {option('decimal', ',')} or {option('decimal', '.')}"
        )
    else:
        advice = f"if it stands for a missing value, give {missing_option(feature.name, text)}"
    return TreeccError(f"{error}; {advice}")


def boolean_feature(name: str, parsing: ParseOptions = _AS_TYPED) -> Feature:
    return Feature(name, Kind.BOOLEAN, (False, True), parsing)


def by_stored_type(
    name: str, cells: Cells, parsing: ParseOptions, as_categories: bool
) -> TypedColumn:
    """Type a column by its dtype, or by the Python types of its cells. No text is parsed."""
    kind = cells.dtype.kind
    if kind == "m":
        raise UnusableColumn("holds durations, which must first be made numbers")
    if kind == "c":
        raise UnusableColumn("holds complex numbers")
    if kind == "b":
        return read_as(boolean_feature(name), cells)
    if not as_categories and (kind in "fiu" or holds_numbers(cells)):
        return read_as(Feature(name, Kind.NUMBER, parsing=parsing), cells)
    if not as_categories and kind == "M":
        return read_as(
            replace(_feature_of_datetime_dtype(name, cells.dtype), parsing=parsing), cells
        )

    found = distinct(cells)
    if parsing.missing:
        blanked = ["" if isinstance(c, str) and c in parsing.missing else c for c in found.cells]
        found = found._replace(cells=blanked)
    if not _all_of_type(str, found.cells):
        if any(isinstance(cell, _CONTAINERS) for cell in found.cells):
            raise UnusableColumn("holds lists, records or bytes")
        present = [cell for cell in found.cells if not is_missing_cell(cell)]
        if present and not as_categories and not isinstance(cells, pd.Categorical):
            if all(isinstance(cell, date) for cell in present):
                return read_as(replace(_feature_of_dates(name, present), parsing=parsing), cells)
            if all(map(is_number_cell, present)):
                return read_as(Feature(name, Kind.NUMBER, parsing=parsing), cells)
    return categories_of(name, found, parsing)


def _feature_of_datetime_dtype(name: str, dtype: Any) -> Feature:
    stored = getattr(dtype, "pyarrow_dtype", dtype)
    if isinstance(dtype, pd.ArrowDtype) and pa.types.is_date(stored):
        return Feature(name, Kind.DATE)
    return Feature(name, Kind.TIMESTAMP, time_zone="UTC" if getattr(stored, "tz", None) else None)


def _feature_of_dates(name: str, cells: Sequence[date]) -> Feature:
    if not any(isinstance(cell, datetime) for cell in cells):
        return Feature(name, Kind.DATE)
    has_zone = any(getattr(cell, "tzinfo", None) for cell in cells)
    return Feature(name, Kind.TIMESTAMP, time_zone="UTC" if has_zone else None)


def categories_of(name: str, column: DictionaryColumn, parsing: ParseOptions) -> TypedColumn:
    """Return a categorical column whose categories are the distinct cells that some row holds."""
    codes, cells, all_in_use = column
    is_text = _all_of_type(str, cells)
    if is_text and all_in_use and _are_too_many(cells):
        # Such a column will be refused or left out, so sorting it would be wasted.
        return TypedColumn(Feature(name, Kind.CATEGORY, tuple(cells), parsing), codes)
    feature = _category_feature(name, cells if all_in_use else _cells_in_use(column), parsing)
    values: list[Value | None]
    if is_text:
        values = [cell or None for cell in cells]
    else:
        as_typed = replace(feature, parsing=_AS_TYPED)
        values = [parse_cell(as_typed, cell) for cell in cells]
    if missing := missing_values(feature):
        values = [None if value in missing else value for value in values]
        kept = tuple(value for value in feature.categories if value not in missing)
        feature = replace(feature, categories=kept)
    return TypedColumn(feature, recode(codes, codes_of(feature, values)))


def _category_feature(name: str, cells: Sequence[Any], parsing: ParseOptions) -> Feature:
    """Return the feature whose categories are these distinct cells. Mixed types become text."""
    if _all_of_type(str, cells):
        texts = set(cells) - {""}
        ordered = sorted(texts) if len(texts) <= MAX_CATEGORIES else texts
        return Feature(name, Kind.CATEGORY, tuple(ordered), parsing)
    if _all_of_type(int, cells):
        return Feature(name, Kind.CATEGORY, tuple(sorted(set(cells))), parsing)
    present = [cell for cell in cells if not is_missing_cell(cell)]
    if present and all(isinstance(cell, bool | np.bool_) for cell in present):
        return boolean_feature(name, parsing)
    values: set[Any]
    if all(isinstance(cell, numbers.Integral) and is_number_cell(cell) for cell in present):
        values = set(map(int, present))
    elif all(is_number_cell(cell) and math.isfinite(cell) for cell in present):
        is_whole = all(cell == int(cell) and abs(cell) <= EXACT_INTEGERS for cell in present)
        values = set(map(int if is_whole else float, present))
    else:
        as_text = Feature(name, Kind.CATEGORY)
        values = {parse_cell(as_text, cell) for cell in present}
    return Feature(name, Kind.CATEGORY, tuple(sorted(values)), parsing)


def _all_of_type(exact_type: type, cells: Sequence[Any]) -> bool:
    return set(map(type, cells)) <= {exact_type}


def _are_too_many(texts: Sequence[str]) -> bool:
    """Return whether these are more categories than the limit, all distinct and none empty."""
    return len(texts) > MAX_CATEGORIES and all(texts) and len(set(texts)) == len(texts)


def _cells_in_use(column: DictionaryColumn) -> list[Any]:
    used = codes_in_use(column.codes, len(column.cells)).tolist()
    return [cell for cell, is_used in zip(column.cells, used, strict=True) if is_used]


def is_missing_cell(cell: Any) -> bool:
    return cell == "" if isinstance(cell, str) else bool(pd.isna(cell))


def is_number_cell(cell: object) -> bool:
    return isinstance(cell, numbers.Real | Decimal) and not isinstance(cell, bool)
