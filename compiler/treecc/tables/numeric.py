"""Questions about a numeric column, answered from its first rows where that settles them."""

from __future__ import annotations

import numpy as np
import pandas as pd

from treecc.tables.dataset import Column
from treecc.tables.distinct import HEAD_ROWS, Distinct

_GLANCE_ROWS = 32
_LEAST_SERIAL = 10_000
_LEAST_DATE = 19_000_101  # from here up, rising numbers may well be dates or timestamps
_LEAST_RISING_SHARE = 0.75  # shuffled values rise half the time


def is_whole(values: Column) -> bool:
    """Whether every value that is not missing is a whole number."""
    return not ((np.floor(values) < values).any() or np.isinf(values).any())


def few_whole_numbers(values: Column, most: int) -> Distinct | None:
    """The column as codes into ints, if it holds at most `most` values, all whole."""
    glance = {value for value in values[:_GLANCE_ROWS].tolist() if value == value}
    if len(glance) > most or not all(value.is_integer() for value in glance):
        return None
    if len(values) > HEAD_ROWS and len(pd.unique(values[:HEAD_ROWS])) > most + 1:
        return None
    codes, found = pd.factorize(values)
    if not 0 < len(found) <= most or not all(map(float.is_integer, found.tolist())):
        return None
    return Distinct(codes, list(map(int, found.tolist())))


def are_serial_numbers(values: Column) -> bool:
    """Whether the column looks like case numbers, handed out in order as the rows came in."""
    is_long = values.min() >= _LEAST_SERIAL and values.max() < _LEAST_DATE
    if not (is_long and is_whole(values) and np.mean(np.diff(values) > 0) >= _LEAST_RISING_SHARE):
        return False
    # Quantities tend to be round, while serial numbers end in any digit.
    return bool(np.mean(values % 10 == 0) < 0.5)


def counts_rows(values: Column) -> bool:
    """Whether the column is 0, 1, 2, ... or 1, 2, 3, ..."""
    first = values[0]
    is_candidate = first in (0, 1) and values[-1] == first + len(values) - 1
    return bool(is_candidate and (np.diff(values) == 1).all())
