"""Encoding a frame's columns by their features, with the answers of `ir.parsing.parse_cell`.

Arrow and numpy read the whole column where they can. Otherwise it is dictionary-encoded, and
Python parses each distinct value once.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from treecc._support.threads import thread_map
from treecc.errors import TreeccError, unknown_name
from treecc.ir import Feature, Kind, ParseOptions, Value
from treecc.ir.parsing import AMBIGUOUS_YEARS, NA_TOKENS, missing_values, number_pattern, parse_cell
from treecc.tables.dataset import MISSING_CODE, Column, check_years

T = TypeVar("T")
R = TypeVar("R")

Cells = Any
"""One column of a frame: a numpy array or a pandas extension array."""

_MIN_ROWS_FOR_THREADS = 100_000
_MIN_COLUMNS_AT_ONCE = 12
HEAD_ROWS = 2048  # enough rows to settle most questions about a column without reading it all
FIRST_CELLS = 64  # most misfits show this early
_NUMBERS = frozenset({"integer", "floating", "mixed-integer-float", "decimal"})
_MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July", "August"),
    *("September", "October", "November", "December"),
)
_DATE_FIELDS = {
    **dict.fromkeys(("%m", "%d", "%H", "%I", "%M", "%S"), "[0-5]?[0-9]"),
    "%Y": "([1-9][0-9]{3}|000[1-9])",
    "%y": "[0-9]{2}",
    "%p": "[AP]M",
    "%b": "[A-Z]{3}",
    "%B": f"({'|'.join(_MONTHS)})",
}
_NO_TEXT = pa.scalar(None, pa.string())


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
    codes: NDArray[Any]  # positions in `cells`, or MISSING_CODE
    cells: list[Any]
    all_in_use: bool = True  # a pandas categorical may list cells that no row holds


def columns_of(frame: pd.DataFrame, names: Sequence[str] | None = None) -> dict[str, Cells]:
    """The arrays of the named columns, or of all."""
    labels = frame.columns.tolist()
    columns = _small_numeric_columns(frame, labels)
    wanted = labels if names is None else names
    if len(wanted) == len(labels) and not columns:
        return {str(name): cells_of(series) for name, series in frame.items()}
    return {str(n): columns[n] if n in columns else cells_of(frame[n]) for n in wanted}


def _small_numeric_columns(frame: pd.DataFrame, labels: Sequence[Any]) -> dict[Any, Cells]:
    """In a short, wide frame, one copy of many columns costs less than a Series for each."""
    if len(frame) > HEAD_ROWS or len(labels) < _MIN_COLUMNS_AT_ONCE:
        return {}
    positions: dict[Any, list[int]] = {}
    for position, dtype in enumerate(frame.dtypes.tolist()):
        if isinstance(dtype, np.dtype) and dtype.kind in "fiu":
            positions.setdefault(dtype, []).append(position)
    columns: dict[Any, Cells] = {}
    for some in positions.values():
        if len(some) >= _MIN_COLUMNS_AT_ONCE:
            block = np.ascontiguousarray(frame.take(some, axis=1).to_numpy().T)
            columns.update(zip(map(labels.__getitem__, some), block, strict=True))
    return columns


def cells_of(series: pd.Series) -> Cells:
    """A column's array, uncopied unless it is of Arrow's string views, which have few kernels."""
    cells: Cells = series.array
    if type(cells) is pd.arrays.NumpyExtensionArray:
        return np.asarray(cells)
    if isinstance(cells.dtype, pd.ArrowDtype) and cells.dtype.pyarrow_dtype == pa.string_view():
        return pd.arrays.ArrowExtensionArray(arrow_of(cells).cast(pa.large_string()))
    return cells


def map_columns(
    function: Callable[[T], R], items: Sequence[T], columns: Iterable[Cells], threads: int | None
) -> list[R]:
    """`function` of each item, on threads if `columns` have enough text for Arrow to work on."""
    text = (cells for cells in columns if isinstance(cells, pd.arrays.ArrowExtensionArray))
    is_long = len(next(text, ())) >= _MIN_ROWS_FOR_THREADS
    return thread_map(function, items, threads if is_long else 1)


def arrow_of(cells: Cells) -> Any:
    """The Arrow array behind a column, if there is one."""
    return cells.__arrow_array__() if isinstance(cells, pd.arrays.ArrowExtensionArray) else None


def text_of(cells: Cells) -> Any:
    """The column as Arrow text, if that is how it is held."""
    arrow = arrow_of(cells)
    return arrow if arrow is not None and arrow.type in (pa.string(), pa.large_string()) else None


def as_text(cells: Cells) -> Any:
    """The column as Arrow text, if it holds only text and gaps, even as Python objects."""
    if (text := text_of(cells)) is not None or cells.dtype != object:
        return text
    return _text_of_strings(cells) if pd.api.types.infer_dtype(cells) == "string" else None


def _text_of_strings(cells: NDArray[Any]) -> Any:
    try:
        return pa.chunked_array([pa.array(cells, pa.large_string(), from_pandas=True)])
    except (TypeError, ValueError):  # a lone surrogate has no UTF-8
        return None


def text_bytes(text: Any) -> tuple[NDArray[Any], NDArray[np.uint8]]:
    """An Arrow text array uncopied: cell `i` is `content[ends[i] : ends[i + 1]]`."""
    _, offsets, content = text.buffers()
    ends = np.frombuffer(offsets, np.int64 if text.type == pa.large_string() else np.int32)
    return ends[text.offset : text.offset + len(text) + 1], np.frombuffer(content or b"", np.uint8)


def holds_text(text: Any, part: str) -> bool:
    """Whether `part` is in the bytes of Arrow text: much faster than matching each cell."""
    chunks = map(text_bytes, getattr(text, "chunks", [text]))
    return any(part.encode() in content[ends[0] : ends[-1]].tobytes() for ends, content in chunks)


def distinct(cells: Cells) -> DictionaryColumn:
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
    if pa.types.is_dictionary(arrow.type):  # it may list unused cells, under codes of any width
        arrow = arrow.cast(arrow.type.value_type)
    encoded = arrow.dictionary_encode()
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.chunk(0) if encoded.num_chunks == 1 else encoded.combine_chunks()
    indices = encoded.indices
    if indices.null_count:  # a tenth of the time of fill_null on a small column
        codes = np.frombuffer(indices.buffers()[1], np.int32, len(indices))
        known = np.frombuffer(indices.buffers()[0], np.uint8)
        known = np.unpackbits(known, count=len(indices), bitorder="little")
        codes = np.where(known, codes, np.int32(MISSING_CODE))
    else:
        codes = indices.to_numpy()
    return DictionaryColumn(codes, encoded.dictionary.to_pylist())


def _every_cell(cells: list[Any]) -> DictionaryColumn:
    return DictionaryColumn(np.arange(len(cells)), cells)


def recode(codes: NDArray[Any], new_codes: Sequence[int]) -> NDArray[Any]:
    """`new_codes[code]` for each code, in the narrowest type. Missing stays missing."""
    dtype = _code_type(max(new_codes, default=0))
    if list(new_codes) == list(range(len(new_codes))):
        return np.ascontiguousarray(codes, dtype)
    table = np.array([*new_codes, MISSING_CODE], dtype)
    if len(codes) > HEAD_ROWS and dtype is np.int8 and len(new_codes) < 2**7:
        # Several times faster than numpy's indexing, which widens every index first.
        translation = table[:-1].tobytes().ljust(256, b"\xff")
        return np.frombuffer(
            codes.astype(np.int8, copy=False).tobytes().translate(translation), dtype
        )
    return table.take(codes)


def _code_type(highest: int) -> type[np.signedinteger[Any]]:
    return np.int8 if highest < 2**7 else np.int16 if highest < 2**15 else np.int32


def codes_in_use(codes: NDArray[Any], n_codes: int) -> NDArray[np.bool_]:
    """Which of `n_codes` codes some row holds."""
    used = np.zeros(n_codes + 1, np.bool_)
    used[codes[:HEAD_ROWS]] = True
    if not used[:-1].all():
        used[codes[HEAD_ROWS:]] = True
    return used[:-1]


def require_columns(present: Sequence[str], needed: Sequence[str]) -> None:
    if absent := sorted(set(needed).difference(present), key=needed.index):
        spare = [name for name in present if name not in needed]
        hint = str(unknown_name("column", absent[0], spare)).rpartition("; ")[2]
        raise TreeccError(
            f"the table lacks the column{'s' * (len(absent) > 1)} {str(absent[:12])[1:-1]}, "
            f"which the model needs{'; ' + hint if hint.startswith('did you mean') else ''}"
        )


def encode(cells: Cells, feature: Feature) -> Column:
    if feature.is_ordered:
        whole = (
            _datetimes(cells, feature) if feature.time_unit else _numbers(cells, feature.parsing)
        )
        if whole is None:
            return _ordered_by_cell(cells, feature)
        blanks = missing_values(feature)
        return np.where(np.isin(whole, blanks), np.nan, whole) if blanks else whole
    codes, found, _ = distinct(cells)
    return recode(codes, codes_of(feature, [parse_cell(feature, cell) for cell in found]))


def codes_of(feature: Feature, values: Iterable[Value | None]) -> list[int]:
    known, unseen = feature.codes, len(feature.categories)
    return [MISSING_CODE if value is None else known.get(value, unseen) for value in values]


def holds_numbers(cells: Cells) -> bool:
    """Whether a column of Python objects holds only numbers and gaps."""
    return isinstance(cells, np.ndarray) and pd.api.types.infer_dtype(cells) in _NUMBERS


def known_text(text: Any, parsing: ParseOptions) -> Any:
    """Arrow text, trimmed, with null for every missing cell."""
    if parsing.trim and holds_text(text, " "):
        text = pc.ascii_trim(text, " ")
    if not parsing.missing:  # comparing lengths takes a fraction of the time of hashing
        return _null_where(pc.equal(pc.binary_length(text), 0), text)
    return _null_where(pc.is_in(text, pa.array(["", *parsing.missing], text.type)), text)


def _null_where(is_missing: Any, text: Any) -> Any:
    return pc.if_else(is_missing, _NO_TEXT, text) if pc.any(is_missing).as_py() else text


def cast_text(text: Any, arrow_type: Any) -> Any:
    """Arrow's correctly rounded parse, or None if some cell is beyond it."""
    with suppress(pa.ArrowInvalid):
        if len(text) > FIRST_CELLS:  # Arrow is slow to fail on a whole column
            text[:FIRST_CELLS].cast(arrow_type)
        return text.cast(arrow_type)
    return None


def _numbers(cells: Cells, parsing: ParseOptions) -> NDArray[np.float64] | None:
    if cells.dtype.kind in "fiub":
        if isinstance(cells, np.ndarray):
            return np.ascontiguousarray(cells, np.float64)
        return np.ascontiguousarray(cells.to_numpy(np.float64, na_value=np.nan))
    if holds_numbers(cells):
        with suppress(TypeError, OverflowError):
            return np.asarray(cells, np.float64)
    if (text := as_text(cells)) is None:
        return None
    if parsing.thousands or parsing.decimal_comma:
        text = _without_missing(text, parsing)
        marks = filter(None, [parsing.thousands, "." * parsing.decimal_comma])
        if any(holds_text(text, mark) for mark in marks):  # without them, Arrow's cast is as strict
            fits = pc.match_substring_regex(text, whole_cell(number_pattern(parsing)))
            if not pc.all(fits, min_count=0).as_py():
                return None
        if parsing.thousands:
            text = pc.replace_substring(text, parsing.thousands, "")
        text = pc.replace_substring(text, ",", ".")
        parsing = ParseOptions()
    numbers = _cast_known(text, pa.float64(), parsing)
    # Arrow also takes "nan(1)" for a number, which the grammar does not.
    if numbers is None or pc.any(pc.is_nan(numbers)).as_py():
        return None
    return np.ascontiguousarray(numbers.to_numpy())


def whole_cell(pattern: str) -> str:
    """One of the grammar's patterns, for the searches of Arrow and `re`."""
    return f"(?i)^(?:{pattern})$"


def is_na_token(text: Any) -> Any:
    return pc.is_in(pc.ascii_lower(text), pa.array(NA_TOKENS, text.type))


def _without_missing(text: Any, parsing: ParseOptions) -> Any:
    """`known_text` for numbers and dates, which are always trimmed and take any NA token."""
    text = known_text(text, replace(parsing, trim=True))
    return _null_where(is_na_token(text), text)


def _cast_known(text: Any, arrow_type: Any, parsing: ParseOptions) -> Any:
    """`cast_text`, with null for every missing cell."""
    # Arrow refuses padding, which is too rare to look for beforehand.
    parsed = cast_text(known_text(text, replace(parsing, trim=False)), arrow_type)
    return cast_text(_without_missing(text, parsing), arrow_type) if parsed is None else parsed


def _datetimes(cells: Cells, feature: Feature) -> NDArray[np.float64] | None:
    if (text := as_text(cells)) is not None and feature.parsing.date_format:
        text = _without_missing(text, feature.parsing)
        if (datetimes := parse_datetimes(text, feature.parsing.date_format)) is None:
            return None
        if "%y" in feature.parsing.date_format and (
            feature.parsing.first_year
            or pd.DatetimeIndex(datetimes).year.isin(AMBIGUOUS_YEARS).any()
        ):
            return None
    elif text is not None:
        zone = feature.time_zone if feature.kind is Kind.TIMESTAMP else None
        if (parsed := _cast_known(text, pa.timestamp("us", zone), feature.parsing)) is None:
            return None
        datetimes = parsed.to_numpy()
    elif cells.dtype.kind == "M":
        if (arrow := arrow_of(cells)) is not None:
            cells = arrow.to_pandas(date_as_object=False)
        index = pd.DatetimeIndex(cells)
        if index.tz is not None:
            is_instant = feature.time_zone and feature.kind is Kind.TIMESTAMP
            index = index.tz_convert(None) if is_instant else index.tz_localize(None)
        datetimes = index.to_numpy()
    else:
        return None
    check_years(feature.name, datetimes)
    ticks = datetimes.astype(f"datetime64[{feature.time_unit}]").view(np.int64).astype(np.float64)
    ticks[np.isnat(datetimes)] = np.nan
    return np.asarray(ticks)


def parse_datetimes(text: Any, date_format: str) -> Any:
    """Arrow text as datetime64, or None unless `strptime` would read every cell the same way."""
    if not set(re.findall("%.?", date_format)) <= _DATE_FIELDS.keys():
        return None
    # Arrow is more lenient than Python, and carries 30 February over into March.
    if not pc.all(_in_format(text, date_format, _DATE_FIELDS), min_count=0).as_py():
        return None
    try:
        parsed = pc.strptime(text, date_format, "s")
    except pa.ArrowInvalid:
        return None
    early = text.filter(pc.less_equal(pc.day(parsed), 3))
    is_carried = _in_format(early, date_format, _DATE_FIELDS | {"%d": "(29|3[01])"})
    if "%d" in date_format and pc.any(is_carried).as_py():
        return None
    return parsed.to_numpy(zero_copy_only=False)


def _in_format(text: Any, date_format: str, fields: Mapping[str, str]) -> Any:
    parts = re.split("(%.)", date_format)
    if "" in parts[2:-1]:  # fields that touch are told apart only by their width
        fields = {field: digits.replace("?", "") for field, digits in fields.items()}
    pattern = "".join(fields.get(part) or re.escape(part) for part in parts)
    return pc.match_substring_regex(text, whole_cell(pattern))


def _ordered_by_cell(cells: Cells, feature: Feature) -> NDArray[np.float64]:
    codes, found, _ = distinct(cells)
    values = np.full(len(found) + 1, math.nan)
    for code, cell in enumerate(found):
        try:
            value = parse_cell(feature, cell)
        except TreeccError:
            if len(rows := np.flatnonzero(codes == code)):
                raise UnreadableCell(feature, cell, int(rows[0])) from None
        else:
            values[code] = math.nan if value is None else value
    return values.take(codes)
