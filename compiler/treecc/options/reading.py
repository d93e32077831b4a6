"""The options that say how to read a table, and what its columns are for."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypedDict

from treecc.errors import TreeccError, option, option_name
from treecc.ir import Feature, Task
from treecc.options.declarations import check_declared, check_names, checked_by_column, declare

FORMATS = ("csv", "excel", "parquet", "jsonl", "arff")


@dataclass(frozen=True)
class SourceOptions:
    """How to read a table."""

    table: str | None = declare(str, "The table to read, if DATA is a database URL.", "NAME")
    query: str | None = declare(str, "A SELECT to read, if DATA is a database URL.", "SQL")
    format: str | None = declare(str, "If the file name does not tell.", choices=FORMATS)
    sheet: str | None = declare(object, "The Excel sheet. Default: the first with data.", "NAME")
    encoding: str | None = declare(str, "Such as cp1252 or gbk. Default: detected.", "NAME")
    delimiter: str | None = declare(str, "Such as ';' or tab. Default: detected.", "CHAR")
    header: int | None = declare(int, "The row of names.", "N")  # 0 or False if there is none
    names: Sequence[str] = declare(list, "Names for the columns, in order.", "A,B,...")
    rename: Mapping[str, str] | None = declare(
        dict, "A column that has another name in this table.", "FEATURE=COLUMN"
    )
    missing: Sequence[str] = declare(list, "A spelling of missing.", "TEXT")
    decimal: str | None = declare(str, "The decimal mark.", choices=(".", ","))
    date_format: str | None = declare(str, "Such as %d/%m/%Y. Default: detected.", "FORMAT")
    threads: int | None = None  # those of training, if any

    def __post_init__(self) -> None:
        check_declared(self)
        if self.delimiter in ("tab", "\\t"):
            object.__setattr__(self, "delimiter", "\t")
        mark = self.delimiter
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            name = option_name("delimiter")
            raise TreeccError(f"{name} must be one ASCII character or 'tab', not {mark!r}")
        if not isinstance(self.rename, Mapping | None):
            raise TreeccError(f"{option_name('rename')} must map each feature to its column")
        if self.table is not None and self.query is not None:
            raise TreeccError(f"give {option('table')} or {option('query')}, not both")

    def applied_to(self, feature: Feature) -> Feature:
        """The feature as it is written in a table that these options describe."""
        parsing = feature.parsing
        if self.missing:
            parsing = replace(parsing, missing=(*parsing.missing, *self.missing))
        if self.decimal is not None:
            parsing = replace(parsing, decimal_comma=self.decimal == ",", thousands="")
        if self.date_format and feature.time_unit:
            parsing = replace(parsing, date_format=self.date_format)
        return feature if parsing is feature.parsing else replace(feature, parsing=parsing)


@dataclass(frozen=True)
class ColumnOptions:
    """What a table's columns are for."""

    target: str | int | None = declare(object, "The column to predict. Default: the last.", "COL")
    task: str | None = declare(
        str, "Default: from the target's values.", choices=tuple(map(str, Task))
    )
    categorical: Sequence[str] = declare(list, "Read a column as categories.", "COL")
    numeric: Sequence[str] = declare(list, "Read a column as numbers.", "COL")
    exact: Sequence[str] = declare(list, "Read a column as categories in which case counts.", "COL")
    ordered: Mapping[str, Sequence[Any]] | None = declare(
        dict, "Categories from lowest to highest, split only between neighbours.", "COL=A,B,..."
    )
    ignore: Sequence[str] = declare(list, "Leave a column out.", "COL")
    weight: str | None = declare(object, "A column of row weights.", "COL")
    group: str | None = declare(str, "Rows that agree in this column stay in one fold.", "COL")
    small_integers_are_categories: bool = False  # the textbook reading, for id3

    def __post_init__(self) -> None:
        check_declared(self)
        ordered = checked_by_column("ordered", self.ordered, "a list of its values", _is_listing)
        object.__setattr__(self, "ordered", {name: list(ordered[name]) for name in ordered} or None)
        object.__setattr__(self, "categorical", (*self.categorical, *self.exact, *ordered))


def _is_listing(values: Any) -> bool:
    is_sequence = isinstance(values, Collection) and not isinstance(values, str | set | frozenset)
    return is_sequence and len(values) > 0


_DEFAULT_SOURCE = SourceOptions()


def source_from_keywords(keywords: Mapping[str, Any]) -> SourceOptions:
    if not keywords:
        return _DEFAULT_SOURCE
    check_names(keywords, SourceOptions)
    return SourceOptions(**keywords)


class SourceKeywords(TypedDict, total=False):
    """The reading options as keywords, for type checkers. Nothing reads it at run time."""

    format: str | None
    encoding: str | None
    delimiter: str | None
    header: int | None
    names: Sequence[str]
    rename: Mapping[str, str] | None
    missing: Sequence[str]
    decimal: str | None
    date_format: str | None
    sheet: str | None
    table: str | None
    query: str | None
