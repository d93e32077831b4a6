"""The options that say how to read a table, and what its columns are for."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, TypedDict

from treecc.errors import TreeccError, option, option_name, unknown_name
from treecc.ir import Feature, Task
from treecc.ir.parsing import PADDING
from treecc.options import flag_values
from treecc.options.declarations import check_declared, check_names, checked_by_column, declare

FORMATS = ("csv", "excel", "parquet", "jsonl", "arff")
_FIRST_YEARS = range(1000, 9901)


@dataclass(frozen=True)
class SourceOptions:
    """How to read a table."""

    table: str | None = declare(str, "The table to read, if DATA is a database URL.", "NAME")
    query: str | None = declare(str, "A SELECT to read, if DATA is a database URL.", "SQL")
    format: str | None = declare(str, "The file's format. Default: detected.", choices=FORMATS)
    sheet: str | None = declare(object, "The Excel sheet. Default: the first with data.", "NAME")
    encoding: str | None = declare(
        str, "The text encoding, such as cp1252 or gbk. Default: detected.", "NAME"
    )
    delimiter: str | None = declare(
        str, "What separates the cells, such as ';' or tab. Default: detected.", "CHAR"
    )
    # 0 or False if there is no header.
    header: int | None = declare(int, "The row that holds the column names, from 1.", "N")
    names: Sequence[str] = declare(
        list, "Names for the columns, in order.", "A,B,...", parse=flag_values.comma_separated
    )
    rename: Mapping[str, str] | None = declare(
        dict,
        "Read a model's feature from a column that has another name.",
        "FEATURE=COLUMN",
        parse=partial(flag_values.texts_by_column, "rename", "FEATURE=COLUMN"),
    )
    missing: Sequence[str] = declare(
        list, "Text that means missing: in every column, or in one.", "[COL=]TEXT"
    )
    decimal: str | None = declare(str, "The decimal mark. Default: detected.", choices=(".", ","))
    date_format: str | None = declare(
        str, "The format of dates, such as %d/%m/%Y. Default: detected.", "FORMAT"
    )
    first_year: int | None = declare(
        int, "Read two-digit years as one of the 100 years that start with this one.", "YEAR"
    )
    threads: int | None = None  # set from the training option of this name

    # Whether an option that has no effect on the table is an error.
    is_strict: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if isinstance(self.missing, Mapping):
            object.__setattr__(self, "missing", _as_column_entries(self.missing))
        check_declared(self)
        if self.delimiter in ("tab", "\\t"):
            object.__setattr__(self, "delimiter", "\t")
        mark = self.delimiter
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            name = option_name("delimiter")
            raise TreeccError(f"{name} must be one ASCII character or 'tab', not {mark!r}")
        if not isinstance(self.rename, Mapping | None):
            name = option_name("rename")
            raise TreeccError(f"{name} must map each feature to its column, not {self.rename!r}")
        if self.table is not None and self.query is not None:
            raise TreeccError(f"give {option('table')} or {option('query')}, not both")
        if self.first_year is not None and self.first_year not in _FIRST_YEARS:
            name = option_name("first_year")
            raise TreeccError(f"{name} must be a year such as 1930, not {self.first_year}")

    @property
    def missing_everywhere(self) -> tuple[str, ...]:
        """The spellings of missing that were given without a column."""
        return tuple(entry for entry in self.missing if not _names_a_column(entry))

    def missing_only_in(self, column: str) -> tuple[str, ...]:
        """Return the spellings of missing that were given as COL=TEXT for this column."""
        prefix = f"{column}="
        return tuple(text.removeprefix(prefix) for text in self.missing if text.startswith(prefix))

    def missing_in(self, column: str) -> tuple[str, ...]:
        """Return every given spelling of missing that holds in this column."""
        return (*self.missing_everywhere, *self.missing_only_in(column))

    def check_missing_columns(self, columns: Collection[str]) -> None:
        """Refuse a COL=TEXT in `missing` that names none of these columns."""
        for entry in filter(_names_a_column, self.missing if self.is_strict else ()):
            if not any(entry.startswith(f"{column}=") for column in columns):
                what = f"column in {option_name('missing')}"
                raise unknown_name(what, entry.partition("=")[0], columns)

    def refuse_unused(self, keyword: str, reason: str) -> None:
        """Raise an error if this option was given, because for `reason` it has no effect."""
        if self.is_strict and getattr(self, keyword) is not None:
            raise TreeccError(f"{self.name_as_given(keyword)} has no effect, because {reason}")

    def name_as_given(self, keyword: str) -> str:
        """Return the name of one of these options for a message, as the user wrote it."""
        name = option_name(keyword)
        if name == "--header":  # the command line has two flags for this keyword
            return option_name("header_row" if self.header else "no_header")
        return name

    def applied_to(self, feature: Feature) -> Feature:
        """Return the feature as it is written in a table that these options describe."""
        parsing = feature.parsing
        if missing := self.missing_in(feature.name):
            parsing = replace(parsing, missing=(*parsing.missing, *missing))
        if self.decimal is not None:
            parsing = replace(parsing, decimal_comma=self.decimal == ",", thousands="")
        if self.date_format and feature.time_unit:
            parsing = replace(parsing, date_format=self.date_format)
        if self.first_year and feature.time_unit:
            parsing = replace(parsing, first_year=self.first_year)
        return feature if parsing is feature.parsing else replace(feature, parsing=parsing)

    def for_other_table(self) -> SourceOptions:
        """Return the options for a validation or test table that goes with this training table."""
        # These three pick a part of the training data; the others say how files are saved.
        return replace(_InheritedOptions(**vars(self)), table=None, query=None, sheet=None)


class _InheritedOptions(SourceOptions):
    """Options that were given for another table, and apply to this one as far as they can."""

    is_strict = False


def _names_a_column(entry: str) -> bool:
    """Return whether an entry of `missing` is COL=TEXT, and not a spelling such as `<=5`."""
    column, sign, _ = entry.partition("=")
    return bool(sign) and any(map(str.isalnum, column))


def missing_option(column: str, text: str) -> str:
    """Return, for a message, the option that makes a word in this column missing."""
    text = text.strip(PADDING)
    return column_missing_option(column, text) if "=" in text else option("missing", text)


def column_missing_option(column: str, text: str) -> str:
    """Return, for a message, the option that makes `text` missing in this column alone."""
    is_keyword = option_name("missing") == "missing"
    return option("missing", {column: [text]} if is_keyword else f"{column}={text}")


def _as_column_entries(by_column: Mapping[object, object]) -> list[str]:
    """Return `{"income": [999]}` as `["income=999"]`."""
    entries = []
    for column, given in by_column.items():
        is_several = isinstance(given, Iterable) and not isinstance(given, str)
        texts: Any = given if is_several else [given]
        entries += [f"{column}={text}" for text in texts]
    return entries


@dataclass(frozen=True)
class ColumnOptions:
    """What a table's columns are for."""

    target: str | int | None = declare(object, "The column to predict. Default: the last.", "COL")
    task: str | None = declare(
        str,
        "Whether to predict a label or a number. Default: chosen from the target's values.",
        choices=tuple(map(str, Task)),
    )
    categorical: Sequence[str] = declare(list, "Read a column as categories.", "COL")
    numeric: Sequence[str] = declare(list, "Read a column as numbers.", "COL")
    exact: Sequence[str] = declare(list, "Read a column as case-sensitive categories.", "COL")
    ordered: Mapping[str, Sequence[Any]] | None = declare(
        dict,
        "A column's categories from lowest to highest. Splits then keep that order.",
        "COL=A,B,...",
        parse=flag_values.category_orders,
    )
    ignore: Sequence[str] = declare(list, "Leave a column out.", "COL")
    weight: str | None = declare(object, "A column of row weights.", "COL")
    group: str | None = declare(
        str, "Keep rows with the same value of COL in one fold when rows are held out.", "COL"
    )
    small_integers_are_categories: bool = False  # the textbook reading, for id3

    def __post_init__(self) -> None:
        check_declared(self)
        ordered = checked_by_column("ordered", self.ordered, "a list of its values", _is_value_list)
        object.__setattr__(self, "ordered", {name: list(ordered[name]) for name in ordered} or None)
        object.__setattr__(self, "categorical", (*self.categorical, *self.exact, *ordered))

    @property
    def set_aside(self) -> list[str]:
        """The columns that can be neither a feature nor the target."""
        named = [str(name) for name in (self.weight, self.group) if name is not None]
        return [*self.ignore, *named]


def _is_value_list(values: Any) -> bool:
    """Return whether `values` holds at least one value, in a definite order."""
    is_sequence = isinstance(values, Collection) and not isinstance(values, str | set | frozenset)
    return is_sequence and len(values) > 0


_DEFAULT_SOURCE = SourceOptions()


def source_from_keywords(keywords: Mapping[str, Any]) -> SourceOptions:
    """Return the reading options that a Python caller gave. Refuse an unknown keyword."""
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
    missing: Sequence[object] | Mapping[str, object]
    decimal: str | None
    date_format: str | None
    first_year: int | None
    sheet: str | None
    table: str | None
    query: str | None
