"""Encoding whole columns by their features, with the same answers as `ir.parsing.parse_cell`.

Arrow and numpy read the whole column where they can. Otherwise it is dictionary-encoded, and
Python parses each distinct value once.
"""

from __future__ import annotations

import calendar
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from treecc._support.threads import thread_map
from treecc.errors import TreeccError, unknown_name
from treecc.ir import Feature, Kind, ParseOptions, Value
from treecc.ir.parsing import full_year, missing_values, number_pattern, parse_cell
from treecc.tables.arrow_text import (
    Text,
    all_match,
    cast_text,
    holds_text,
    null_where,
    plain_numbers,
    whole_cell,
    with_nulls,
    without_missing,
)
from treecc.tables.dataset import MISSING_CODE, Column, check_years

T = TypeVar("T")
R = TypeVar("R")

Cells = Any
"""One column of a frame: a numpy array or a pandas extension array."""

HEAD_ROWS = 2048
"""Enough rows to settle most questions about a column without reading it all."""

_MIN_ROWS_FOR_THREADS = 100_000
_NUMBER_DTYPES = frozenset({"integer", "floating", "mixed-integer-float", "decimal"})
# The fields of a date format that Arrow can read, each with the cells that it reads as Python does.
_DATE_FIELDS = {
    **dict.fromkeys(("%m", "%d", "%H", "%I", "%M", "%S"), "[0-5]?[0-9]"),
    "%Y": "([1-9][0-9]{3}|000[1-9])",
    "%y": "[0-9]{2}",
    "%p": "[AP]M",
    "%b": "[A-Z]{3}",
    "%B": f"({'|'.join(calendar.month_name[1:])})",
}


class UnreadableCell(TreeccError):
    """A cell that is not of its column's type."""

    def __init__(self, feature: Feature, cell: object, row: int) -> None:
        super().__init__(
            f"column {feature.name!r}: {cell!r} in data row {row + 1} is not a {feature.kind}"
        )
        self.feature, self.cell, self.row = feature, cell, row

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.feature, self.cell, self.row)


class DictionaryColumn(NamedTuple):
    """A column as its distinct cells, and for each row the position of its cell among them."""

    codes: NDArray[Any]  # positions in `cells`, or MISSING_CODE
    cells: list[Any]
    all_in_use: bool = True  # a pandas categorical may list cells that no row holds


def columns_of(frame: pd.DataFrame, names: Sequence[str] | None = None) -> dict[str, Cells]:
    """Return the arrays of the named columns, or of all."""
    if names is None or len(names) == frame.shape[1]:
        return {str(name): cells_of(series) for name, series in frame.items()}
    return {str(name): cells_of(frame[name]) for name in names}


def cells_of(series: pd.Series) -> Cells:
    """Return a column's array. Only Arrow's string views, which have few kernels, are copied."""
    cells: Cells = series.array
    if type(cells) is pd.arrays.NumpyExtensionArray:
        return np.asarray(cells)
    if isinstance(cells.dtype, pd.ArrowDtype) and cells.dtype.pyarrow_dtype == pa.string_view():
        return pd.arrays.ArrowExtensionArray(arrow_of(cells).cast(pa.large_string()))
    return cells


def require_columns(present: Sequence[str], needed: Sequence[str]) -> None:
    """Raise an error that names the `needed` columns that are not `present`."""
    absent = sorted(set(needed).difference(present), key=needed.index)
    if not absent:
        return
    spare = [name for name in present if name not in needed]
    hint = str(unknown_name("column", absent[0], spare)).rpartition("; ")[2]
    noun = "columns" if len(absent) > 1 else "column"
    message = f"the table lacks the {noun} {listed(absent)}, which the model needs"
    raise TreeccError(f"{message}; {hint}" if hint.startswith("did you mean") else message)


def listed(texts: Sequence[str]) -> str:
    """Return the first dozen texts for a message, quoted and separated by commas."""
    return ", ".join(map(repr, texts[:12]))


def map_columns(
    function: Callable[[T], R], items: Sequence[T], columns: Iterable[Cells], threads: int | None
) -> list[R]:
    """Return `function` of each item, using threads if `columns` are long and held by Arrow."""
    in_arrow = (cells for cells in columns if isinstance(cells, pd.arrays.ArrowExtensionArray))
    is_long = len(next(in_arrow, ())) >= _MIN_ROWS_FOR_THREADS
    return thread_map(function, items, threads if is_long else 1)


def arrow_of(cells: Cells) -> Any:
    """Return the Arrow array behind a column, or None if there is none."""
    return cells.__arrow_array__() if isinstance(cells, pd.arrays.ArrowExtensionArray) else None


def text_of(cells: Cells) -> Text | None:
    """Return the Arrow text behind a column, or None if it is held in another way."""
    arrow = arrow_of(cells)
    return arrow if arrow is not None and arrow.type in (pa.string(), pa.large_string()) else None


def as_text(cells: Cells) -> Text | None:
    """Return a column as Arrow text if it holds only text and gaps, even as Python objects."""
    if (text := text_of(cells)) is not None or cells.dtype != object:
        return text
    return _text_of_strings(cells) if pd.api.types.infer_dtype(cells) == "string" else None


def _text_of_strings(cells: NDArray[Any]) -> Text | None:
    """Return Python strings as Arrow text, or None if Arrow cannot hold them."""
    try:
        return pa.chunked_array([pa.array(cells, pa.large_string(), from_pandas=True)])
    except (TypeError, ValueError):  # a lone surrogate has no UTF-8
        return None


def holds_numbers(cells: Cells) -> bool:
    """Return whether a column of Python objects holds only numbers and gaps."""
    return isinstance(cells, np.ndarray) and pd.api.types.infer_dtype(cells) in _NUMBER_DTYPES


def distinct(cells: Cells) -> DictionaryColumn:
    """Dictionary-encode a column. Cells that cannot be hashed are each listed on their own."""
    if isinstance(cells, pd.Categorical):
        return DictionaryColumn(cells.codes, cells.categories.tolist(), False)
    if (arrow := arrow_of(cells)) is not None:
        try:
            return _distinct_in_arrow(arrow)
        except pa.ArrowNotImplementedError:  # lists and structs have no hash
            return _every_cell(arrow.to_pylist())
    if cells.dtype.kind == "O":
        return _distinct_objects(np.asarray(cells, object))
    if isinstance(cells, np.ndarray):  # pandas hashes neither half floats nor swapped bytes
        dtype = np.float32 if cells.dtype == np.float16 else cells.dtype.newbyteorder("=")
        cells = cells.astype(dtype, copy=False)
    codes, found = pd.factorize(cells)
    return DictionaryColumn(codes, found.tolist())


def _distinct_objects(cells: NDArray[Any]) -> DictionaryColumn:
    """Dictionary-encode a column of Python objects."""
    kind = pd.api.types.infer_dtype(cells)
    if kind == "string":  # pandas would end each text at a NUL
        text = _text_of_strings(cells)
        return _every_cell(list(cells)) if text is None else _distinct_in_arrow(text)
    try:
        codes, found = pd.factorize(cells)
    except (TypeError, ValueError):  # lists have no hash
        return _every_cell(list(cells))
    values = found.tolist()
    # Hashing takes True for 1, which a text column tells apart.
    if kind.startswith("mixed") and any(value in (0, 1) for value in values):
        return _every_cell(list(cells))
    return DictionaryColumn(codes, values)


def _distinct_in_arrow(arrow: Any) -> DictionaryColumn:
    """Dictionary-encode an Arrow array."""
    if pa.types.is_dictionary(arrow.type):  # it may list unused cells, under codes of any width
        arrow = arrow.cast(arrow.type.value_type)
    encoded = arrow.dictionary_encode()
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.chunk(0) if encoded.num_chunks == 1 else encoded.combine_chunks()
    codes = encoded.indices
    if codes.null_count:
        codes = codes.fill_null(pa.scalar(MISSING_CODE, codes.type))
    return DictionaryColumn(codes.to_numpy(), encoded.dictionary.to_pylist())


def _every_cell(cells: list[Any]) -> DictionaryColumn:
    """Return a dictionary column that lists each row's cell, repeats included."""
    return DictionaryColumn(np.arange(len(cells)), cells)


def recode(codes: NDArray[Any], new_codes: Sequence[int]) -> NDArray[Any]:
    """Return `new_codes[code]` for each code, in the narrowest type. Missing stays missing."""
    dtype = _code_type(max(new_codes, default=0))
    if list(new_codes) == list(range(len(new_codes))):
        return np.ascontiguousarray(codes, dtype)
    return np.array([*new_codes, MISSING_CODE], dtype).take(codes)


def _code_type(highest: int) -> type[np.signedinteger[Any]]:
    """Return the narrowest signed type that holds codes up to `highest`."""
    if highest < 2**7:
        return np.int8
    return np.int16 if highest < 2**15 else np.int32


def codes_in_use(codes: NDArray[Any], n_codes: int) -> NDArray[np.bool_]:
    """Return, for each of `n_codes` codes, whether some row holds it."""
    used = np.zeros(n_codes + 1, np.bool_)  # the last place takes MISSING_CODE
    used[codes[:HEAD_ROWS]] = True
    if not used[:-1].all():
        used[codes[HEAD_ROWS:]] = True
    return used[:-1]


def codes_of(feature: Feature, values: Iterable[Value | None]) -> list[int]:
    """Return the code of each parsed value: a category's position, missing, or unseen."""
    known, unseen = feature.codes, len(feature.categories)
    return [MISSING_CODE if value is None else known.get(value, unseen) for value in values]


def encode(cells: Cells, feature: Feature) -> Column:
    """Return a column as numbers or category codes. Raise UnreadableCell if one does not fit."""
    if not feature.is_ordered:
        codes, found, _ = distinct(cells)
        return recode(codes, codes_of(feature, [parse_cell(feature, cell) for cell in found]))
    values = _datetimes(cells, feature) if feature.time_unit else _numbers(cells, feature.parsing)
    if values is None:
        return _parsed_cell_by_cell(cells, feature)
    return without_missing_codes(values, feature)


def without_missing_codes(values: Column, feature: Feature) -> Column:
    """Return numbers with NaN in place of the feature's codes for missing, such as -999."""
    codes = missing_values(feature)
    return np.where(np.isin(values, codes), np.nan, values) if codes else values


def _parsed_cell_by_cell(cells: Cells, feature: Feature) -> NDArray[np.float64]:
    """Return an ordered column's values by parsing each distinct cell in Python."""
    codes, found, _ = distinct(cells)
    values = np.full(len(found) + 1, math.nan)  # the last place is for MISSING_CODE
    for code, cell in enumerate(found):
        try:
            value = parse_cell(feature, cell)
        except TreeccError:
            if len(rows := np.flatnonzero(codes == code)):
                raise UnreadableCell(feature, cell, int(rows[0])) from None
        else:
            values[code] = math.nan if value is None else value
    return values.take(codes)


def _numbers(cells: Cells, parsing: ParseOptions) -> NDArray[np.float64] | None:
    """Return a whole column as numbers, or None if its cells must be parsed one by one."""
    if cells.dtype.kind in "fiub":
        if isinstance(cells, np.ndarray):
            return np.ascontiguousarray(cells, np.float64)
        return np.ascontiguousarray(cells.to_numpy(np.float64, na_value=np.nan))
    if holds_numbers(cells):
        with suppress(TypeError, OverflowError):
            return np.asarray(cells, np.float64)
    if (text := as_text(cells)) is None:
        return None
    if not (parsing.thousands or parsing.decimal_comma or parsing.unit or parsing.accounting):
        # Gaps, padding and NA tokens make the cast fail, so they need no search beforehand.
        # Codes such as -999 pass it, and are found among the numbers.
        numbers = plain_numbers(text)
        if numbers is None:
            numbers = plain_numbers(with_nulls(text, parsing.missing))
        if numbers is not None:
            return numbers
    return _styled_numbers(without_missing(text, parsing.missing), parsing)


def _styled_numbers(text: Text, parsing: ParseOptions) -> NDArray[np.float64] | None:
    """Do what `ir.parsing.parse_number` does to a whole column, or return None."""
    bare = without_notation(text, parsing)
    if parsing.unit and holds_text(bare, parsing.unit.symbol):
        return None
    marks = [parsing.thousands, "." if parsing.decimal_comma else ""]
    has_marks = any(mark and holds_text(bare, mark) for mark in marks)
    # Without those marks, Arrow's cast is as strict as the pattern.
    if has_marks and not all_match(bare, whole_cell(number_pattern(parsing))):
        return None
    if parsing.thousands:
        bare = pc.replace_substring(bare, parsing.thousands, "")
    if parsing.decimal_comma:
        bare = pc.replace_substring(bare, ",", ".")
    if parsing.unit and parsing.unit.is_percent:
        exponent, nothing = pa.scalar("e-2", bare.type), pa.scalar("", bare.type)
        hundredths = pc.binary_join_element_wise(bare, exponent, nothing)
        bare = pc.if_else(pc.match_substring(text, parsing.unit.symbol), hundredths, bare)
    numbers = plain_numbers(bare)
    for special, number in parsing.special_numbers if numbers is not None else ():
        is_special = pc.equal(text, special).fill_null(False).to_numpy(zero_copy_only=False)
        numbers = np.where(is_special, number, numbers)  # type: ignore[arg-type]
    return numbers


def without_notation(text: Text, parsing: ParseOptions) -> Text:
    """Return trimmed cells without their unit, with `(5)` as `-5`, and with special cells null."""
    for special, _ in parsing.special_numbers:
        text = null_where(pc.equal(text, special), text)
    if parsing.unit:
        symbol = "".join(f"\\x{{{ord(character):x}}}" for character in parsing.unit.symbol)
        pattern = f"^([-+(]?){symbol} *" if parsing.unit.prefix else f" *{symbol}([-)]?)$"
        text = pc.replace_substring_regex(text, pattern, r"\1", max_replacements=1)
    if parsing.accounting:
        text = pc.replace_substring_regex(text, r"^\((.*)\)$|^(.*)-$", r"-\1\2")
    return text


def _datetimes(cells: Cells, feature: Feature) -> NDArray[np.float64] | None:
    """Return a whole column as days or microseconds, or None if cells must be parsed one by one."""
    if (text := as_text(cells)) is not None:
        datetimes = _datetimes_of_text(text, feature)
    elif cells.dtype.kind == "M":
        if (arrow := arrow_of(cells)) is not None:
            cells = arrow.to_pandas(date_as_object=False)
        index = pd.DatetimeIndex(cells)
        if index.tz is not None:
            is_instant = feature.time_zone and feature.kind is Kind.TIMESTAMP
            index = index.tz_convert(None) if is_instant else index.tz_localize(None)
        datetimes = index.to_numpy()
    else:
        datetimes = None
    if datetimes is None:
        return None
    check_years(feature.name, datetimes)
    ticks = datetimes.astype(f"datetime64[{feature.time_unit}]").view(np.int64).astype(np.float64)
    ticks[np.isnat(datetimes)] = np.nan
    return np.asarray(ticks)


def _datetimes_of_text(text: Text, feature: Feature) -> Any:
    """Return Arrow text as datetime64, or None if Arrow cannot read it as the grammar does."""
    parsing = feature.parsing
    if not parsing.date_format:
        iso = pa.timestamp("us", feature.time_zone if feature.kind is Kind.TIMESTAMP else None)
        parsed = cast_text(with_nulls(text, parsing.missing), iso)
        if parsed is None:
            parsed = cast_text(without_missing(text, parsing.missing), iso)
        return None if parsed is None else parsed.to_numpy()
    datetimes = parse_datetimes(without_missing(text, parsing.missing), parsing.date_format)
    if datetimes is not None and "%y" in parsing.date_format:
        years = pd.DatetimeIndex(datetimes).year.dropna().unique().astype(int).tolist()
        if any(full_year(year, parsing.first_year) != year for year in years):
            return None
    return datetimes


def parse_datetimes(text: Text, date_format: str) -> Any:
    """Return Arrow text as datetime64, or None unless `strptime` would read each cell alike."""
    if not set(re.findall("%.?", date_format)) <= _DATE_FIELDS.keys():
        return None
    # Arrow is more lenient than Python, and carries 30 February over into March.
    if not pc.all(_is_in_format(text, date_format, _DATE_FIELDS), min_count=0).as_py():
        return None
    try:
        parsed = pc.strptime(text, date_format, "s")
    except pa.ArrowInvalid:
        return None
    early = text.filter(pc.less_equal(pc.day(parsed), 3))
    is_carried = _is_in_format(early, date_format, _DATE_FIELDS | {"%d": "(29|3[01])"})
    if "%d" in date_format and pc.any(is_carried).as_py():
        return None
    return parsed.to_numpy(zero_copy_only=False)


def _is_in_format(text: Text, date_format: str, fields: Mapping[str, str]) -> Any:
    """Return which cells have the shape of a date format, given a pattern for each field."""
    parts = re.split("(%.)", date_format)
    if "" in parts[2:-1]:  # fields that touch are told apart only by their width
        fields = {field: digits.replace("?", "") for field, digits in fields.items()}
    pattern = "".join(fields.get(part) or re.escape(part) for part in parts)
    return pc.match_substring_regex(text, whole_cell(pattern))
