"""What a user can say about a table: how to read it, and what its columns are for."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from treecc.errors import TreeccError, unknown_name
from treecc.ir.output import Task

FORMATS = ("csv", "excel", "parquet", "jsonl", "arff")


@dataclass(frozen=True)
class SourceOptions:
    """None leaves a setting to be worked out from the data."""

    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header: int | None = None  # the row of column names, from 1; 0 or False if there is none
    names: Sequence[str] = ()  # names for the columns, in place of the table's own
    missing: Sequence[str] = ()  # more spellings of missing
    decimal: str | None = None
    date_format: str | None = None
    sheet: str | None = None
    table: str | None = None
    query: str | None = None
    threads: int | None = None

    def __post_init__(self) -> None:
        _make_tuples(self, "names", "missing")
        for name in ("encoding", "delimiter", "date_format", "table", "query"):
            if not isinstance(value := getattr(self, name), str | None):
                raise TreeccError(f"{name} must be text, not {type(value).__name__}")
        if self.format not in (None, *FORMATS):
            raise unknown_name("format", self.format, FORMATS)
        if self.delimiter in ("tab", "\\t"):
            object.__setattr__(self, "delimiter", "\t")
        mark = self.delimiter
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise TreeccError(f"--delimiter must be one ASCII character or 'tab', not {mark!r}")
        if self.header is not None and (not isinstance(self.header, int) or self.header < 0):
            raise TreeccError(f"header must be a row number or 0 for none, not {self.header!r}")
        if self.decimal not in (None, ".", ","):
            raise TreeccError(f"--decimal must be '.' or ',', not {self.decimal!r}")
        if self.table is not None and self.query is not None:
            raise TreeccError("give --table or --query, not both")


@dataclass(frozen=True)
class ColumnOptions:
    target: str | int | None = None  # None is the last column
    task: str | None = None
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    ignore: Sequence[str] = ()
    weight: str | None = None
    small_integers_are_categories: bool = False  # the textbook reading, for id3

    def __post_init__(self) -> None:
        _make_tuples(self, "categorical", "numeric", "ignore")
        if self.task is not None and self.task not in tuple(Task):
            raise unknown_name("task", self.task, map(str, Task))


def _make_tuples(options: object, *fields: str) -> None:
    """Let a repeatable option be None, one value or any collection."""
    for field in fields:
        given = getattr(options, field)
        if isinstance(given, str) or not isinstance(given, Iterable):
            given = () if given is None else (given,)
        object.__setattr__(options, field, tuple(map(str, given)))
