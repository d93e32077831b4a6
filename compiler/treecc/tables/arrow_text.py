"""Operations on whole columns of Arrow text: trimming, finding missing cells, matching, casting."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from treecc.ir.parsing import NA_TOKENS, PADDING

Text = Any
"""An Arrow array or chunked array of strings."""

FIRST_CELLS = 64
"""Most columns that do not fit a type show it this early, so these cells are tried first."""

_CELLS_MATCHED_IN_PYTHON = 10


def text_bytes(text: Text) -> tuple[NDArray[Any], NDArray[np.uint8]]:
    """Return an array's offsets and bytes, uncopied. Cell i is `content[ends[i] : ends[i + 1]]`."""
    _, offsets, content = text.buffers()
    ends = np.frombuffer(offsets, np.int64 if text.type == pa.large_string() else np.int32)
    return ends[text.offset : text.offset + len(text) + 1], np.frombuffer(content or b"", np.uint8)


def chunks_of(text: Text) -> list[Text]:
    return list(getattr(text, "chunks", [text]))


def holds_text(text: Text, part: str) -> bool:
    """Return whether `part` occurs in the column's bytes. This is faster than matching cells."""
    chunks = map(text_bytes, chunks_of(text))
    return any(part.encode() in content[ends[0] : ends[-1]].tobytes() for ends, content in chunks)


def trimmed(text: Text) -> Text:
    """Return the cells without the padding that numbers and dates may have."""
    is_padded = any(holds_text(text, character) for character in PADDING)
    return pc.ascii_trim(text, PADDING) if is_padded else text


def with_nulls(text: Text, missing: Collection[str] = ()) -> Text:
    """Return the cells with null in place of empty text and of these spellings of missing."""
    if not missing:  # comparing lengths takes a fraction of the time of hashing
        return null_where(pc.equal(pc.binary_length(text), 0), text)
    return null_where(pc.is_in(text, pa.array(["", *missing], text.type)), text)


def without_missing(text: Text, missing: Collection[str] = ()) -> Text:
    """Return numbers or dates trimmed, with null for these spellings and for any NA token."""
    text = with_nulls(trimmed(text), missing)
    return null_where(_is_na_token(text), text)


def split_na_tokens(text: Text) -> tuple[list[str], Text]:
    """Return the distinct NA tokens among the cells, and the other cells."""
    is_na = _is_na_token(text)
    if not pc.any(is_na).as_py():
        return [], text
    return pc.unique(text.filter(is_na)).to_pylist(), text.filter(pc.invert(is_na))


def _is_na_token(text: Text) -> Any:
    return pc.is_in(pc.ascii_lower(text), pa.array(NA_TOKENS, text.type))


def null_where(mask: Any, text: Text) -> Text:
    return pc.if_else(mask, pa.scalar(None, text.type), text) if pc.any(mask).as_py() else text


def cast_text(text: Text, arrow_type: Any) -> Any:
    """Return the cells as Arrow parses them, correctly rounded, or None if it cannot parse one."""
    with suppress(pa.ArrowInvalid):
        if len(text) > FIRST_CELLS:  # Arrow is slow to fail on a whole column
            text[:FIRST_CELLS].cast(arrow_type)
        return text.cast(arrow_type)
    return None


def plain_numbers(text: Text) -> NDArray[np.float64] | None:
    """Return the numbers, with NaN for null, or None unless all are written like -1234.5."""
    if (parsed := cast_text(text, pa.float64())) is None:
        return None
    numbers = parsed.to_numpy(zero_copy_only=False)
    # Arrow also takes "nan(1)" for a number, which the grammar does not.
    return numbers if np.count_nonzero(np.isnan(numbers)) == text.null_count else None


def whole_cell(pattern: str) -> str:
    """Return one of the grammar's patterns in a form that matches a whole cell, in any case."""
    return f"(?i)^(?:{pattern})$"


def all_match(text: Text, pattern: str) -> bool:
    """Return whether every cell that is not null matches."""
    # Python keeps its compiled patterns, so it finds an early misfit sooner than Arrow starts.
    first = text[:_CELLS_MATCHED_IN_PYTHON].to_pylist()
    if any(cell and not re.search(pattern, cell) for cell in first):
        return False
    return all(pc.all(matches, min_count=0).as_py() for matches in _matches(text, pattern))


def any_match(text: Text, pattern: str) -> bool:
    return any(pc.any(matches).as_py() for matches in _matches(text, pattern))


def _matches(text: Text, pattern: str) -> Iterator[Any]:
    """Yield which of the first cells match, and then, if the caller still asks, which others."""
    parts = text[:FIRST_CELLS], text[FIRST_CELLS:]
    return (pc.match_substring_regex(part, pattern) for part in parts if len(part))
