"""The report on a training table: which rows were used, and what became of each column."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecc.errors import TreeccError
from treecc.ir import Kind, Layout, Task
from treecc.options.reading import ColumnOptions
from treecc.tables.dataset import Column, Dataset, is_missing
from treecc.tables.diagnostics import feature_notes

NO_VALUES = "no values"


class Role(StrEnum):
    FEATURE = "feature"
    TARGET = "target"
    WEIGHT = "weight"
    GROUP = "group"
    IDENTIFIER = "identifier"  # left out by default
    IGNORED = "ignored"  # left out on request
    UNUSABLE = "unusable"  # left out: empty, unnamed, or of a type that a tree cannot test


@dataclass(frozen=True)
class ColumnReport:
    name: str
    kind: Kind | None  # None if the column was not read
    role: Role
    reason: str = ""  # why it is left out
    cells: Column | int = 0  # the encoded column, or its count of missing cells if that is known

    @property
    def is_empty(self) -> bool:
        return self.reason == NO_VALUES

    @property
    def missing(self) -> int:
        """The number of missing cells, counted only when it is asked for."""
        return self.cells if isinstance(self.cells, int) else int(is_missing(self.cells).sum())


def column_reports(
    names: Sequence[str], reports: Mapping[str, ColumnReport], options: ColumnOptions
) -> tuple[ColumnReport, ...]:
    """Return a report on every column. Those without one are the weight, the group or ignored."""
    known = dict(reports)
    if options.group is not None:
        known[options.group] = ColumnReport(options.group, None, Role.GROUP)
    if options.weight is not None:
        known[str(options.weight)] = ColumnReport(str(options.weight), Kind.NUMBER, Role.WEIGHT)
    return tuple(known.get(name) or ColumnReport(name, None, Role.IGNORED) for name in names)


class RowCounts(NamedTuple):
    """How many rows a table has, how many of them have a label, and how many a weight too."""

    read: int
    labelled: int
    used: int

    def check(self, target: str, weight: str | None) -> None:
        """Raise an error if no row is left to use."""
        if not self.labelled:
            raise TreeccError(f"the target {target!r} is missing in every row")
        if not self.used:
            raise TreeccError(f"the weight column {weight!r} is zero in every labelled row")


def usable_rows(
    target: str, is_labelled: NDArray[np.bool_], weight: str | None, weights: Any
) -> tuple[NDArray[np.intp] | None, RowCounts]:
    """Return the positions of the rows with a label and a weight (None for all), and the counts."""
    is_used = is_labelled
    if weight is not None:
        check_weights(weight, weights, is_labelled)
        is_used = is_labelled & (weights > 0)
    n_labelled, n_used = int(np.count_nonzero(is_labelled)), int(np.count_nonzero(is_used))
    counts = RowCounts(len(is_labelled), n_labelled, n_used)
    counts.check(target, weight)
    return None if counts.used == counts.read else np.flatnonzero(is_used), counts


def check_weights(name: str, weights: NDArray[np.float64], is_labelled: Any) -> None:
    """Refuse a weight that is missing, negative or infinite in a labelled row."""
    bad = np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)) & is_labelled)
    if len(bad):
        weight = "missing" if np.isnan(weights[bad[0]]) else weights[bad[0]]
        raise TreeccError(
            f"the weight column {name!r} is {weight} in data row {bad[0] + 1}; "
            "weights must be finite numbers from 0 up"
        )


@dataclass(frozen=True)
class TableReport:
    columns: tuple[ColumnReport, ...]  # in the table's order
    rows: RowCounts
    target: str
    target_is_default: bool  # no target was named, so the last column was taken
    task: Task
    task_reason: str  # such as "2 distinct whole numbers", or "as asked"
    reading_notes: tuple[str, ...] = ()
    layout: Layout | None = None  # for the model to keep
    dataset: Dataset | None = None  # examined when `notes` is first read
    kept_rows: NDArray[np.intp] | None = None  # each row's place in the table, if some are left out

    @property
    def rows_read(self) -> int:
        return self.rows.read

    @property
    def rows_without_label(self) -> int:
        return self.rows.read - self.rows.labelled

    @property
    def rows_without_weight(self) -> int:
        return self.rows.labelled - self.rows.used

    @property
    def rows_used(self) -> int:
        return self.rows.used

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Sentences for the user, with users' text in `repr` form."""
        return self.reading_notes + (feature_notes(self.dataset) if self.dataset else ())
