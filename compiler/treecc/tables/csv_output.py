"""Writing CSV a batch at a time, byte for byte as Python's csv module would.

That module is many times slower. Arrow's writer quotes all text or none, so it serves only where
no cell needs quotes.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from types import NoneType
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv as arrow_csv

from treecc.tables.arrow_text import text_bytes
from treecc.tables.conversion import Cells, arrow_of, as_text, distinct

_TEXT = pa.large_string()
_NEEDS_QUOTES = '",\r\n'
_UNQUOTED = arrow_csv.WriteOptions(include_header=False, quoting_style="none", batch_size=4096)
_FLOATS = {float, NoneType}
# Between these, neither Arrow nor `str` writes a float with an exponent.
_MIN_PLAIN = 1e-4
_MAX_PLAIN = {"float32": 1e6, "float64": 1e9}


def cell_texts(cells: Cells) -> Any:
    """Return a column as Arrow text, as `str` writes each cell. A missing one is empty or null."""
    text = as_text(cells)
    if text is None and cells.dtype.kind in "iu":
        text = (arrow_of(cells) or pa.array(cells)).cast(_TEXT)
    if text is None and (arrow := arrow_of(cells)) and pa.types.is_timestamp(arrow.type):
        text = _timestamp_texts(arrow)
    if text is not None:
        return text
    if (dtype := getattr(cells.dtype, "numpy_dtype", cells.dtype)) in (np.float32, np.float64):
        return _float_texts(pd.Series(cells, copy=False).to_numpy(dtype, na_value=np.nan))
    if isinstance(cells, np.ndarray) and dtype.kind == "O" and set(map(type, cells)) <= _FLOATS:
        return _float_texts(np.asarray(cells, np.float64))
    codes, found, _ = distinct(cells)
    is_missing = pd.isna(np.fromiter(found, object, len(found))).tolist()
    texts = ["" if gap else str(cell) for cell, gap in zip(found, is_missing, strict=True)]
    return pick(texts, codes)


def _timestamp_texts(timestamps: Any) -> Any:
    """Return timestamps as `str` writes them, or None for nanoseconds and zones other than UTC."""
    offset = {None: "", "UTC": "+00:00"}.get(timestamps.type.tz)
    if offset is None:
        return None
    try:
        text = timestamps.cast(pa.timestamp("us")).cast(_TEXT)
    except pa.ArrowInvalid:
        return None
    return _joined([pc.replace_substring(text, ".000000", ""), _scalar(offset)], "")


def _float_texts(numbers: NDArray[Any]) -> Any:
    """Return floats as `str` writes them. Arrow does most, and `str` those with an exponent."""
    encoded = pa.array(numbers, from_pandas=True).dictionary_encode()
    found = encoded.dictionary.to_numpy()
    texts = encoded.dictionary.cast(_TEXT)
    texts = pc.if_else(found == np.trunc(found), _joined([texts, _scalar(".0")], ""), texts)
    is_unusual = ~((np.abs(found) > _MIN_PLAIN) & (np.abs(found) < _MAX_PLAIN[found.dtype.name]))
    unusual = pa.array(map(str, found[is_unusual]), _TEXT)
    return pc.replace_with_mask(texts, is_unusual, unusual).take(encoded.indices).fill_null("")


def pick(texts: Sequence[str], positions: Any) -> Any:
    """Return Arrow text with `texts[position]` in each row, or empty text for a negative one."""
    return pa.array([*texts, ""], _TEXT).take(np.where(positions < 0, len(texts), positions))


def with_empty_cells(text: Any, is_empty: NDArray[np.bool_]) -> Any:
    """Return a longer column: null where `is_empty`, and the cells of `text` in the other rows."""
    return text.take(pa.array(np.cumsum(~is_empty) - 1, mask=is_empty))


def csv_lines(columns: Sequence[Any]) -> memoryview:
    """Return columns of Arrow text as lines of CSV in UTF-8."""
    with suppress(pa.ArrowInvalid):  # as soon as a cell needs quotes
        written = pa.BufferOutputStream()
        arrow_csv.write_csv(pa.table(columns, [""] * len(columns)), written, _UNQUOTED)
        return memoryview(written.getvalue())
    *first, last = map(_quoted, columns)
    lines = _joined([*first, _joined([last, _scalar("")], "\n")], ",")
    return _bytes_of(lines)


def csv_header(names: Sequence[str]) -> memoryview:
    return csv_lines([pa.array([name], _TEXT) for name in names])


def _quoted(text: Any) -> Any:
    """Return the cells with quotes around those that need them."""
    text = text.cast(_TEXT).fill_null("")
    text = text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
    content = bytes(_bytes_of(text))
    specials = [special for special in _NEEDS_QUOTES if special.encode() in content]
    if not specials:
        return text
    needs_quotes = reduce(pc.or_, (pc.match_substring(text, special) for special in specials))
    quote = pc.if_else(needs_quotes, _scalar('"'), _scalar(""))
    escaped = pc.replace_substring(text, '"', '""') if '"' in specials else text
    return _joined([quote, escaped, quote], "")


def _joined(parts: Sequence[Any], separator: str) -> Any:
    return pc.binary_join_element_wise(*parts, _scalar(separator))


def _scalar(text: str) -> Any:
    return pa.scalar(text, _TEXT)


def _bytes_of(text: Any) -> memoryview:
    """Return the bytes of all the cells of Arrow text, end to end."""
    ends, content = text_bytes(text)
    return content[ends[0] : ends[-1]].data
