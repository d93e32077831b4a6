"""Recognising the columns that only tell rows apart, by their names and their distinct values."""

from __future__ import annotations

import re
from functools import lru_cache

from treecc.tables.dataset import MAX_CATEGORIES

_MIN_ROWS_TO_JUDGE_BY_NAME = 3
_MIN_ROWS_TO_JUDGE_BY_VALUES = 10
_MIN_UNIQUE_SHARE = 0.9

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#|[^\W\d_A-Za-z]+|\d+")
_ID_WORD = re.compile(
    r"(?:customer|cust|client|user|member|patient|passenger|account|order|row|record|case|"
    r"employee|emp|product|item|person|student|subject|sample|transaction|session|uu|gu|u)?id"
    r"|identifier|.*(?:编号|序号|学号|工号|番号)"
)
_SERIAL_NAME = re.compile(
    r"(?:.* )?(?:no|nr|key|pk|serial|phone|ssn|isbn)|#|index|idx|row|rownum|rownames|obs"
    r"|unnamed \d+|(?:row|record|case|serial|account|customer|order|invoice|ticket|phone|"
    r"employee|policy|patient|sample|code|line) ?(?:number|num|index|idx|code|#)"
)
_PERSONAL_NAME = re.compile(r"(?:.* )?(?:(?:sur|user|full|first|last)?name|e ?mail|姓名)")
_MEASURE_NAME = re.compile(
    r"(?:.* )?(?:[a-z]|col|f|feature|time|timestamp|date|year|month|week|day|hour|minute|second|"
    r"age|step|epoch|period|rank|score|count|size|value|amount|level|dose|depth|length|height|"
    r"weight|distance|price|temperature|temp|speed|quantity|tenure|duration)s?(?: .*)?"
)


def identifier_reason(name: str, is_text: bool, n_values: int, n_rows: int) -> str | None:
    """Return why a column of text or whole numbers is an identifier, or None if it is not."""
    if n_values > MAX_CATEGORIES and is_named_like_a_key(name):
        return f"{n_values:,} distinct values"
    if n_rows < _MIN_ROWS_TO_JUDGE_BY_NAME or n_values * 2 <= n_rows:
        return None
    is_mostly_unique = n_values >= n_rows * _MIN_UNIQUE_SHARE
    is_personal = is_text and _PERSONAL_NAME.fullmatch(" ".join(_words(name)))
    if is_personal or is_named_like_a_key(name):
        is_identifier = is_mostly_unique or n_values > _MIN_ROWS_TO_JUDGE_BY_VALUES
    else:
        is_identifier = is_text and is_mostly_unique and n_rows >= _MIN_ROWS_TO_JUDGE_BY_VALUES
    return f"{n_values:,} distinct values in {n_rows:,} rows" if is_identifier else None


@lru_cache(maxsize=4096)
def is_named_like_a_key(name: str) -> bool:
    """Return whether a name is like `customerID`, `order_no` or `index`."""
    words = _words(name)
    ends = words[:1] + words[-1:]
    return any(map(_ID_WORD.fullmatch, ends)) or bool(_SERIAL_NAME.fullmatch(" ".join(words)))


def may_number_rows(name: str, n_rows: int) -> bool:
    """Return whether 1, 2, 3, ... in a first column of this name would be row numbers."""
    is_measurement = _MEASURE_NAME.fullmatch(" ".join(_words(name)))
    return n_rows >= _MIN_ROWS_TO_JUDGE_BY_VALUES and not is_measurement


def _words(name: str) -> list[str]:
    """Return the words of a name in lower case, whether it has spaces, underscores or capitals."""
    return [word.lower() for word in _WORD.findall(name)]
