"""A typed table that is ready for training, and the limits on a table's size."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecc.errors import TreeccError, option
from treecc.ir import Feature, Output

MISSING_CODE = -1

MAX_COLUMNS = 20_000
MAX_CLASSES = 1_000
MAX_ROW_BYTES = 2 << 20
MAX_CATEGORIES = 60_000  # with a bin for missing values, they fit the trainer's 16-bit codes

Column = NDArray[Any]
"""One feature's cells, contiguous and possibly a read-only view of the user's frame.

Ordered features are float64 with NaN for missing. The others are signed integers of any width:
positions in `Feature.categories`, MISSING_CODE, or `len(categories)` for an unseen value.
"""


def is_missing(column: Column) -> NDArray[np.bool_]:
    """Return a mask of the missing cells, whether the column holds numbers or codes."""
    if column.dtype.kind == "f":
        return np.isnan(column)
    return np.equal(column, MISSING_CODE)


@dataclass(frozen=True)
class Dataset:
    """Features, their encoded columns and a target, all with the same rows."""

    features: tuple[Feature, ...]
    columns: tuple[Column, ...]
    output: Output  # the header of a single tree for this target
    target: NDArray[Any]  # positions in `output.labels`, or float64 for regression; none missing
    weights: NDArray[np.float64] | None = None  # finite and above zero
    groups: NDArray[np.intp] | None = None  # equal for rows that must share a fold
    # By feature: 1 or -1 if the number, or the last label's probability, may only rise or fall.
    directions: Mapping[str, int] = field(default_factory=dict)
    # By column: its categories from lowest to highest, where the table's own type lists them.
    orders: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    @property
    def n_rows(self) -> int:
        return len(self.target)

    def only(self, names: Collection[str]) -> Dataset:
        """Return the same rows, with only the features of these names."""
        kept = [i for i, feature in enumerate(self.features) if feature.name in names]
        features = tuple(self.features[i] for i in kept)
        return replace(self, features=features, columns=tuple(self.columns[i] for i in kept))

    def take(self, rows: NDArray[Any]) -> Dataset:
        """Return the rows at these positions, with the same features and labels."""
        return replace(
            self,
            columns=tuple(column[rows] for column in self.columns),
            target=self.target[rows],
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
        )


def check_columns(n_columns: int) -> None:
    """Refuse a table with more columns than the limit."""
    if n_columns > MAX_COLUMNS:
        raise TreeccError(f"the table has {n_columns:,} columns; the limit is {MAX_COLUMNS:,}")


def check_classes(target: str, n_classes: int) -> None:
    """Refuse a target with more classes than the limit."""
    if n_classes > MAX_CLASSES:
        raise TreeccError(
            f"the target {target!r} has {n_classes:,} classes; the limit is {MAX_CLASSES:,}. "
            f"Check {option('target')}, or give {option('task', 'regression')} if it is a quantity"
        )


def check_categories(column: str, n_categories: int) -> None:
    """Refuse a column with more categories than the limit."""
    if n_categories > MAX_CATEGORIES:
        raise TreeccError(
            f"column {column!r} has {n_categories:,} categories; the limit is "
            f"{MAX_CATEGORIES:,}. Group its values, or leave it out with {option('ignore', column)}"
        )


def check_years(name: str, datetimes: Any) -> None:
    """Refuse dates outside the years 1 to 9999, which Python cannot represent."""
    if not len(datetimes):
        return
    ends = np.array([np.fmin.reduce(datetimes), np.fmax.reduce(datetimes)]).astype("datetime64[Y]")
    if ends[0] < np.datetime64("0001") or ends[1] > np.datetime64("9999"):
        raise TreeccError(
            f"column {name!r} holds a date outside the years 1 to 9999; "
            "correct it or make it missing"
        )
