"""Which column is for what. These decisions need names and counts, never the rows."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from treecc.errors import TreeccError, unknown_name
from treecc.ir import Task
from treecc.tables.dataset import MOST_CATEGORIES
from treecc.tables.options import ColumnOptions

MOST_TEXTBOOK_VALUES = 10  # whole numbers with this many values are categories under id3
MOST_WHOLE_CLASSES = 20
_ROWS_PER_DOUBTFUL_CLASS = 10

_FEWEST_ROWS_BY_NAME = 3
_FEWEST_ROWS_BY_VALUES = 10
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


class Roles(NamedTuple):
    target: str
    weight: str | None
    candidates: list[str]  # features, unless they prove to be identifiers or unusable


def assign_roles(names: Sequence[str], options: ColumnOptions) -> Roles:
    known = set(names)
    weight = None if options.weight is None else str(options.weight)
    for name in (*options.categorical, *options.numeric, *options.ignore, *filter(None, [weight])):
        if name not in known:
            raise unknown_name("column", name, names)
    if both := set(options.categorical) & set(options.numeric):
        raise TreeccError(f"column {min(both)!r} cannot be both --categorical and --numeric")
    others = [name for name in names if name != weight and name not in options.ignore]
    target = _target(names, others, options.target)
    if target not in others:
        raise TreeccError(f"the target {target!r} cannot also be ignored or be the weight")
    others.remove(target)
    if not others:
        raise TreeccError(
            f"the table has no column to learn from besides the target {target!r}"
            + ("; if it should have several, check --delimiter" if len(names) == 1 else "")
        )
    return Roles(target, weight, others)


def _target(names: Sequence[str], others: Sequence[str], target: str | int | None) -> str:
    if target is None:
        return (others or names)[-1]
    if str(target) in names:
        return str(target)
    if hasattr(target, "__len__") and not isinstance(target, str | tuple):
        raise TreeccError(
            f"target must be a column's name, not a {type(target).__name__}; put the labels in the "
            "table, or use treecc.estimators for fit(X, y)"
        )
    if isinstance(target, int) and -len(names) <= target < len(names):
        return names[target]
    raise unknown_name("target column", target, names)


def task_of_numbers(n_whole_values: int | None, n_rows: int) -> tuple[Task, str]:
    """The task for a numeric target, and why. None stands for many values, or fractions."""
    if n_whole_values is None or n_whole_values > MOST_WHOLE_CLASSES:
        return Task.REGRESSION, "numbers"
    has_rows_for_each = n_rows >= n_whole_values * _ROWS_PER_DOUBTFUL_CLASS
    is_small_set = n_whole_values <= MOST_TEXTBOOK_VALUES or has_rows_for_each
    # Prices of six houses are few whole numbers too, but no two are the same.
    if is_small_set and (n_whole_values < n_rows or n_rows <= 4):
        return Task.CLASSIFICATION, f"{n_whole_values} distinct whole numbers"
    return Task.REGRESSION, "numbers"


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


@lru_cache(maxsize=4096)
def is_named_like_a_key(name: str) -> bool:
    words = _words(name)
    ends = words[:1] + words[-1:]
    return any(map(_ID_WORD.fullmatch, ends)) or bool(_SERIAL_NAME.fullmatch(" ".join(words)))


def may_number_rows(name: str, position: int, n_rows: int) -> bool:
    """Whether 1, 2, 3, ... in this column would be row numbers rather than a measurement."""
    is_measure = _MEASURE_NAME.fullmatch(" ".join(_words(name)))
    return position == 0 and n_rows >= _FEWEST_ROWS_BY_VALUES and not is_measure


def identifier_reason(name: str, is_text: bool, n_values: int, n_cells: int) -> str | None:
    """Why a column of text or of whole numbers only tells rows apart, if it does."""
    if n_values > MOST_CATEGORIES and is_named_like_a_key(name):
        return f"{n_values:,} distinct values"
    if n_cells < _FEWEST_ROWS_BY_NAME or n_values * 2 <= n_cells:
        return None
    counted = f"{n_values:,} distinct values in {n_cells:,} rows"
    is_mostly_unique = n_values >= n_cells * 0.9
    is_personal = is_text and _PERSONAL_NAME.fullmatch(" ".join(_words(name)))
    if is_personal or is_named_like_a_key(name):
        return counted if is_mostly_unique or n_values > _FEWEST_ROWS_BY_VALUES else None
    return counted if is_text and is_mostly_unique and n_cells >= _FEWEST_ROWS_BY_VALUES else None
