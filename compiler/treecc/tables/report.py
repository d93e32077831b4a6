"""What reading a table found and decided. Data only; the command line prints it."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np

from treecc.ir import Kind, Task
from treecc.tables.dataset import MISSING_CODE, Column, Dataset
from treecc.tables.leaks import leak_notes

NO_VALUES = "no values"


class Role(StrEnum):
    FEATURE = "feature"
    TARGET = "target"
    WEIGHT = "weight"
    IDENTIFIER = "identifier"  # left out by default
    IGNORED = "ignored"  # left out on request
    UNUSABLE = "unusable"  # left out: empty, nameless, or of a type that a tree cannot test


@dataclass(frozen=True)
class ColumnReport:
    name: str
    kind: Kind | None  # None if the column was not read
    role: Role
    reason: str = ""  # why it is left out
    cells: Column | int = 0  # the encoded column, or its missing count if that is known

    @property
    def is_empty(self) -> bool:
        return self.reason == NO_VALUES

    @property
    def missing(self) -> int:
        if isinstance(self.cells, int):
            return self.cells
        is_ordered = self.cells.dtype.kind == "f"
        return int((np.isnan(self.cells) if is_ordered else self.cells == MISSING_CODE).sum())


@dataclass(frozen=True)
class TableReport:
    columns: tuple[ColumnReport, ...]  # in the table's order
    rows_read: int
    rows_without_label: int
    rows_without_weight: int  # a weight of zero
    target: str
    target_is_default: bool  # no target was named, so the last column was taken
    task: Task
    task_reason: str  # such as "2 distinct whole numbers", or "as asked"
    reading_notes: tuple[str, ...] = ()
    dataset: Dataset | None = None  # searched for leaks when `notes` is first read

    @property
    def rows_used(self) -> int:
        return self.rows_read - self.rows_without_label - self.rows_without_weight

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Sentences for the user, with users' text in `repr` form."""
        return self.reading_notes + (leak_notes(self.dataset) if self.dataset else ())
