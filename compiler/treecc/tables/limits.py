"""The largest tables that treecc takes. Anything past them is refused before training starts."""

from __future__ import annotations

from typing import Any

import numpy as np

from treecc.errors import TreeccError
from treecc.tables.dataset import MOST_CATEGORIES

MOST_COLUMNS = 20_000
MOST_CLASSES = 1_000
MOST_ROW_BYTES = 2 << 20


def check_columns(n_columns: int) -> None:
    if n_columns > MOST_COLUMNS:
        raise TreeccError(f"the table has {n_columns:,} columns; the limit is {MOST_COLUMNS:,}")


def check_classes(target: str, n_classes: int) -> None:
    if n_classes > MOST_CLASSES:
        raise TreeccError(
            f"the target {target!r} has {n_classes:,} classes; the limit is {MOST_CLASSES:,}. "
            "Check --target, or give --task regression if it is a quantity"
        )


def check_categories(column: str, n_categories: int) -> None:
    if n_categories > MOST_CATEGORIES:
        raise TreeccError(
            f"column {column!r} has {n_categories:,} categories; the limit is "
            f"{MOST_CATEGORIES:,}. Group its values, or leave it out with --ignore"
        )


def check_years(name: str, moments: Any) -> None:
    """Python cannot spell other years, and neither can a model's thresholds."""
    if not len(moments):
        return
    ends = np.array([np.fmin.reduce(moments), np.fmax.reduce(moments)]).astype("datetime64[Y]")
    if ends[0] < np.datetime64("0001") or ends[1] > np.datetime64("9999"):
        raise TreeccError(
            f"column {name!r} holds a date outside the years 1 to 9999; "
            "correct it or make it missing"
        )
