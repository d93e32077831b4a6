"""Type inference: giving each column of a table its feature.

`TextTyper` types the text of a parsed file, and `StoredTyper` cells that keep their stored types.
`FrameTyper` joins the two, for a table that another library has parsed in part.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from treecc.errors import TreeccError, option
from treecc.ir import Feature, Kind, ParseOptions, Unit, ValueType
from treecc.ir.parsing import NA_TOKENS, PADDING
from treecc.options.reading import SourceOptions
from treecc.tables import date_formats, number_styles
from treecc.tables.arrow_text import (
    Text,
    holds_text,
    plain_numbers,
    split_na_tokens,
    trimmed,
    with_nulls,
)
from treecc.tables.conversion import (
    HEAD_ROWS,
    Cells,
    DictionaryColumn,
    as_text,
    distinct,
    listed,
    map_columns,
    text_of,
    without_missing_codes,
    without_notation,
)
from treecc.tables.csv_output import pick
from treecc.tables.dataset import MAX_CATEGORIES, Column
from treecc.tables.letter_case import in_usual_case
from treecc.tables.number_styles import ANY_NUMBER, FEW_VALUES, NumberStyle
from treecc.tables.readers.raw import RawTable
from treecc.tables.typed_columns import (
    TypedColumn,
    boolean_feature,
    by_stored_type,
    categories_of,
    is_missing_cell,
    is_number_cell,
    read_as,
)

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")
_FRACTION = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")
_NA_TOKENS_THAT_MAY_BE_LABELS = ("none", "nil", "unknown", "missing")
_CELLS_GLANCED_AT = 16
_MAX_ROWS_CHECKED = 200_000
_MAX_CELLS_CHECKED = 10_000


class Declared(NamedTuple):
    """What the user or the file's format has said about the columns."""

    categorical: Collection[str] = ()
    numeric: Collection[str] = ()
    exact: Collection[str] = ()
    target: str | None = None
    has_classes: bool = False  # known of the target before it is read

    @property
    def class_column(self) -> str | None:
        """The target, if it is known to hold classes."""
        return self.target if self.has_classes else None


@dataclass(frozen=True)
class NumberText:
    """What a scan found out about a column of numbers, before the decimal mark is settled."""

    styles: list[NumberStyle]  # those that read every cell
    bare: Text | None  # the cells that are not missing, without their unit, if they were kept
    notation: ParseOptions = field(default_factory=ParseOptions)  # the unit and the negatives
    values: Column | None = None  # every row's number, if the cells are plain
    na_tokens: frozenset[str] = frozenset()


class TextTyper:
    """Types the columns of a parsed file, which share their NA tokens and decimal mark."""

    def __init__(
        self,
        table: RawTable,
        columns: Mapping[str, Cells],
        source: SourceOptions,
        declared: Declared,
        converted: Mapping[str, NumberText] | None = None,
    ) -> None:
        """Scan the columns, except those that were `converted` to numbers as they were read."""
        self._table, self._columns = table, columns
        self._source, self._declared = source, declared
        self._dates: dict[str, Feature] = {}
        self._numbers: dict[str, NumberText] = dict(converted or {})
        self._na_tokens: set[str] = set()  # those that occur among numbers or dates
        for column in self._numbers.values():
            self._na_tokens.update(column.na_tokens)
        skipped = {*declared.categorical, *self._numbers}
        scanned = [name for name in columns if name not in skipped]
        map_columns(self._scan, scanned, columns.values(), source.threads)
        self._file_mark, self._marks_by_unit = _decimal_marks(self._numbers.values())
        if self._na_tokens:
            table.notes.append(
                f"Read {listed(sorted(self._na_tokens))} as missing in every column."
            )

    @property
    def found_na_tokens(self) -> bool:
        return bool(self._na_tokens)

    def is_ordered(self, name: str) -> bool:
        """Return whether the column holds numbers or dates."""
        return name in self._dates or name in self._numbers

    def type_column(self, name: str) -> TypedColumn:
        is_classes = name == self._declared.class_column
        if name in self._dates and not is_classes:
            return self._type_dates(name)
        if name in self._numbers or name in self._declared.numeric:
            return self._type_numbers(name)
        is_declared = is_classes or name in self._declared.categorical
        return self._type_categories(name, is_declared)

    def category_parsing(self, name: str, texts: Collection[str]) -> ParseOptions:
        """Return a column's options, without the NA tokens that are among its categories."""
        parsing = self._parsing(name)
        kept = {"-"} if "+" in texts else set()
        if name == self._declared.target:
            labels = self._na_tokens.intersection(texts)
            labels = {text for text in labels if text.lower() in _NA_TOKENS_THAT_MAY_BE_LABELS}
            kept |= labels
            if labels:
                self._table.notes.append(f"Kept {listed(sorted(labels))} as a label of {name!r}.")
        kept.difference_update(self._source.missing_in(name))
        return replace(parsing, missing=tuple(text for text in parsing.missing if text not in kept))

    def _given_missing(self, name: str) -> tuple[str, ...]:
        """Return the spellings of missing that the format or the user gives for a column."""
        return (*self._table.missing, *self._source.missing_in(name))

    def _parsing(self, name: str) -> ParseOptions:
        """Return the options that a column has whatever its type."""
        missing = self._na_tokens.union(self._given_missing(name)) - {""}
        return ParseOptions(trim=True, missing=tuple(sorted(missing)))

    def _scan(self, name: str) -> None:
        """Record whether a column holds numbers or dates, and if so which NA tokens it has."""
        text: Text = text_of(self._columns[name])
        given = self._given_missing(name)
        head = pc.unique(text.slice(0, HEAD_ROWS))
        if any(_is_word(cell, given) for cell in head[:_CELLS_GLANCED_AT].to_pylist()):
            return
        na_tokens, present, values = _present_cells(text, head, given)
        if not len(present):
            return
        is_numeric = name in self._declared.numeric
        dates = None
        if not is_numeric:
            dates = date_formats.date_feature(name, present, self._source.date_format)
        if dates:
            self._dates[name] = _with_first_year(dates, present, self._source, self._table.notes)
        elif not is_numeric and self._is_quoted_text(name, present):
            return
        elif numbers := _as_number_text(present, values, is_numeric):
            self._numbers[name] = numbers
        else:
            return
        self._na_tokens.update(na_tokens)

    def _is_quoted_text(self, name: str, text: Text) -> bool:
        """Return whether JSON's quotes mark the cells as labels or codes, even if like numbers."""
        if name not in self._table.quoted:
            return False
        if name == self._declared.class_column:
            return True
        distinct_cells = pc.unique(text)
        has_unit = number_styles.unit_of(text[0].as_py()) is not None  # which needs the quotes
        return len(distinct_cells) <= FEW_VALUES and not has_unit

    def _type_dates(self, name: str) -> TypedColumn:
        feature = self._dates[name]
        parsing = replace(feature.parsing, trim=True, missing=self._parsing(name).missing)
        return read_as(replace(feature, parsing=parsing), self._columns[name])

    def _type_numbers(self, name: str) -> TypedColumn:
        """Read a column as numbers, after choosing its decimal mark and thousands separator."""
        found = self._numbers.get(name)
        notation = found.notation if found else ParseOptions()
        unit = notation.unit
        mark = self._source.decimal or self._marks_by_unit.get(unit) or self._file_mark
        if self._table.stores_fractions(name):
            mark = "."
        if found is None:  # declared as numbers, but some cell is not one
            style = NumberStyle(mark or ".")
        else:
            delimiter = self._table.delimiter
            style = number_styles.choose_style(
                name, found.bare, found.styles, mark, delimiter, unit
            )
        note = f"Read numbers as in {style.example!r}."
        if style != number_styles.PLAIN and note not in self._table.notes:
            self._table.notes.append(note)
        parsing = replace(notation, trim=True, missing=self._parsing(name).missing)
        feature = Feature(name, Kind.NUMBER, parsing=style.applied_to(parsing))
        if found and found.values is not None and not style.thousands:
            return TypedColumn(feature, without_missing_codes(found.values, feature))
        return _with_fraction_limit(read_as(feature, self._columns[name]))

    def _type_categories(self, name: str, is_declared: bool) -> TypedColumn:
        """Type a column as categories. Unless it `is_declared` so, refuse a damaged quantity."""
        cells = self._columns[name]
        codes, texts, _ = distinct(cells)
        if holds_text(text_of(cells), " "):
            texts = [text.strip(" ") for text in texts]
        parsing = self.category_parsing(name, texts)
        if parsing.missing:
            texts = ["" if text in parsing.missing else text for text in texts]
        column, present = DictionaryColumn(codes, texts), list(filter(None, texts))
        is_exact = name in self._declared.exact
        if present and name not in self._table.quoted:
            if not is_exact and all(text.lower() in ("true", "false") for text in present):
                return read_as(boolean_feature(name, parsing), cells)
            if all(map(_INTEGER.fullmatch, present)):
                return categories_of(name, _converted(column, int), parsing)
            if is_declared and _are_distinct_fractions(set(present)):
                return categories_of(name, _converted(column, float), parsing)
            if not is_declared:
                _check_not_a_quantity(name, column, self._table.notes)
        if not is_exact and name not in self._table.nominal:
            column = DictionaryColumn(codes, in_usual_case(name, column, self._table.notes))
        return categories_of(name, column, parsing)


def _is_word(cell: str, missing: Collection[str]) -> bool:
    """Return whether a cell rules out numbers and dates: it has letters, and no digit."""
    text = cell.strip(PADDING)
    if text in missing or text.lower() in NA_TOKENS or ANY_NUMBER.fullmatch(text):
        return False
    return text[-1:].isalpha() and not any(map(str.isdigit, text))


def _present_cells(
    text: Text, head: Text, missing: Collection[str]
) -> tuple[list[str], Text, Column | None]:
    """Return a column's NA tokens, its other cells trimmed, and its numbers if they are plain.

    `head` has the distinct cells of the first rows. Most numeric columns go on as they start, and
    then one parse both checks and reads them.
    """
    na_tokens, others = split_na_tokens(with_nulls(trimmed(head), missing).drop_null())
    if plain_numbers(others) is not None:
        is_clean = others.equals(head) and not missing
        cleaned = text if is_clean else with_nulls(trimmed(text), (*missing, *na_tokens))
        if (numbers := plain_numbers(cleaned)) is not None:
            return na_tokens, cleaned.drop_null(), numbers
    # Values repeat in most columns, and then hashing is cheaper than matching every cell.
    if len(head) < HEAD_ROWS * 0.9:
        text = pc.unique(text)
    na_tokens, others = split_na_tokens(with_nulls(trimmed(text), missing).drop_null())
    return na_tokens, others, None


def _as_number_text(text: Text, values: Column | None, is_numeric: bool) -> NumberText | None:
    """Return how a column's cells write numbers, or None if they are codes or not all numbers."""
    notation = None
    styles = number_styles.fitting_styles(
        text, is_plain=values is not None or plain_numbers(text) is not None
    )
    if not styles and (notation := number_styles.find_notation(text, is_numeric)):
        text = without_notation(text, notation).drop_null()
        if pc.any(pc.equal(text, "")).as_py():  # a unit without a number
            return None
        styles = number_styles.fitting_styles(text, is_plain=plain_numbers(text) is not None)
    if not styles or (not is_numeric and number_styles.has_leading_zeros(text)):
        return None
    return NumberText(styles, text, notation or ParseOptions(), values)


def _decimal_marks(
    columns: Collection[NumberText],
) -> tuple[str | None, dict[Unit | None, str | None]]:
    """Return the decimal mark that all columns show, and the one that those of each unit show."""
    by_unit: dict[Unit | None, list[list[NumberStyle]]] = {}
    for column in columns:
        by_unit.setdefault(column.notation.unit, []).append(column.styles)
    overall = number_styles.shared_decimal_mark(column.styles for column in columns)
    return overall, {unit: number_styles.shared_decimal_mark(s) for unit, s in by_unit.items()}


def _with_first_year(
    feature: Feature, text: Text, source: SourceOptions, notes: list[str]
) -> Feature:
    """Return a date feature with the first year that was given, or that its cells show."""
    parsing = feature.parsing
    if not date_formats.has_short_years(parsing):
        return feature
    first_year = source.first_year
    if first_year is None:
        first_year = date_formats.evident_first_year(text, cast(str, parsing.date_format))
        if first_year is not None:
            notes.append(
                f"Column {feature.name!r}: read two-digit years as {first_year} to "
                f"{first_year + 99}. For other years, give {option('first_year')}."
            )
    return replace(feature, parsing=replace(parsing, first_year=first_year))


def _with_fraction_limit(column: TypedColumn) -> TypedColumn:
    """Record, for percentages, the size past which bare numbers cannot be their fractions."""
    feature, values = column
    if not (feature.parsing.unit and feature.parsing.unit.is_percent):
        return column
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    if not len(sizes):
        return column
    # Above all that training saw, and nearer to a hundred times the usual value than to that value.
    limit = max(sizes.max(), 20 * np.median(sizes))
    parsing = replace(feature.parsing, fraction_limit=float(f"{limit:.6g}"))
    return TypedColumn(replace(feature, parsing=parsing), values)


def _converted(column: DictionaryColumn, number_type: type[int | float]) -> DictionaryColumn:
    """Return a column of text as numbers of this type, with None for empty text."""
    return column._replace(cells=[number_type(text) if text else None for text in column.cells])


def _are_distinct_fractions(texts: set[str]) -> bool:
    """Return whether these are numbers that parsing keeps apart, unlike 1.1 and 1.10."""
    return all(map(_FRACTION.fullmatch, texts)) and len(set(map(float, texts))) == len(texts)


def _check_not_a_quantity(name: str, column: DictionaryColumn, notes: list[str]) -> None:
    """Refuse a column that failed to be numbers or dates only because of a few cells."""
    counts: dict[str, int] = {}
    sizes = np.bincount(column.codes[:_MAX_ROWS_CHECKED])[:_MAX_CELLS_CHECKED].tolist()
    for text, size in zip(column.cells, sizes, strict=False):
        if text and text.lower() not in NA_TOKENS:
            counts[text] = counts.get(text, 0) + size
    if not any(re.match(number_styles.LEADING_ZERO, text) for text in counts):
        number_styles.check_not_numbers(name, counts, notes)
        date_formats.check_not_dates(name, list(counts))


def read_number_text(
    name: str, cells: Cells, table: RawTable, source: SourceOptions
) -> TypedColumn:
    """Read one column of text as numbers, in whatever style and unit it has."""
    typer = TextTyper(table, {name: _as_written(cells)}, source, Declared(numeric={name}))
    return typer.type_column(name)


class StoredTyper:
    """Types the columns of a database, a Parquet file or a frame by their stored types."""

    def __init__(
        self,
        table: RawTable,
        columns: Mapping[str, Cells],
        source: SourceOptions,
        declared: Declared,
    ) -> None:
        self._table, self._columns = table, columns
        self._source, self._declared = source, declared

    def type_column(self, name: str) -> TypedColumn:
        cells, source = self._columns[name], self._source
        parsing = ParseOptions(missing=source.missing_in(name))
        if name in self._declared.numeric:
            return self._type_numbers(name, replace(parsing, decimal_comma=source.decimal == ","))
        is_categorical = name in self._declared.categorical
        column = by_stored_type(name, cells, parsing, is_categorical)
        may_be_dates = name in self._table.dates or source.date_format
        if may_be_dates and column.feature.categories and not is_categorical:
            texts = pa.array(list(map(str, column.feature.categories)))
            if dates := date_formats.date_feature(name, texts, source.date_format):
                dates = _with_first_year(dates, texts, source, self._table.notes)
                parsing = replace(dates.parsing, missing=parsing.missing)
                return read_as(replace(dates, parsing=parsing), cells)
        return column

    def _type_numbers(self, name: str, parsing: ParseOptions) -> TypedColumn:
        """Read a column that is declared as numbers. Text may have separators or a unit."""
        cells = self._columns[name]
        try:
            return read_as(Feature(name, Kind.NUMBER, parsing=parsing), cells)
        except TreeccError:
            if as_text(cells) is None:
                raise
            return read_number_text(name, cells, self._table, self._source)


class FrameTyper:
    """Types a table in memory. What `pandas.read_csv` leaves as text is read as its file is."""

    def __init__(
        self,
        table: RawTable,
        columns: Mapping[str, Cells],
        source: SourceOptions,
        declared: Declared,
    ) -> None:
        self._columns, self._declared, self._notes = columns, declared, table.notes
        self._texts = {
            name: _as_written(cells)
            for name, cells in columns.items()
            if name not in declared.categorical and _is_unparsed(cells, source.missing_in(name))
        }
        self._text_typer = TextTyper(table, self._texts, source, declared)
        self._stored_typer = StoredTyper(table, columns, source, declared)

    def type_column(self, name: str) -> TypedColumn:
        cells = self._columns[name]
        if name in self._texts and self._may_be_a_quantity(name):
            column = self._text_typer.type_column(name)  # which refuses a damaged quantity
            if column.feature.is_ordered and column.feature.parsing.decimal_comma:
                return read_as(column.feature, cells)  # a stored 1.234 has no thousands
            if column.feature.is_ordered:
                return column
        column = self._stored_typer.type_column(name)
        is_exact = isinstance(cells, pd.Categorical) or name in self._declared.exact
        if is_exact or column.feature.value_type is not ValueType.TEXT:
            return column
        return column if len(column.feature.categories) > MAX_CATEGORIES else self._cleaned(column)

    def _may_be_a_quantity(self, name: str) -> bool:
        """Return whether a column of text holds numbers or dates, or has many distinct values."""
        if self._text_typer.is_ordered(name):
            return True
        return len(pc.unique(text_of(self._texts[name]))) > FEW_VALUES

    def _cleaned(self, column: TypedColumn) -> TypedColumn:
        """Return text categories trimmed, in their usual case, and without the NA tokens."""
        name, given = column.feature.name, cast(list[str], list(column.feature.categories))
        texts = [text.strip(" ") for text in given]
        # Labels are given back as the frame has them, and what its padding tells apart stays so.
        if name == self._declared.target or len(set(texts)) < len(texts):
            texts = given
        is_trimmed = texts != given
        texts = in_usual_case(name, DictionaryColumn(column.values, texts), self._notes)
        if texts == given and not self._text_typer.found_na_tokens:
            return column
        parsing = replace(self._text_typer.category_parsing(name, texts), trim=is_trimmed)
        cleaned = ["" if text in parsing.missing else text for text in texts]
        return categories_of(name, DictionaryColumn(column.values, cleaned), parsing)


def _is_unparsed(cells: Cells, missing: Collection[str]) -> bool:
    """Return whether a column's text may be numbers or dates that pandas gave up on."""
    if cells.dtype.kind not in "OU" or isinstance(cells, pd.Categorical):
        return False
    head = islice(cells, _CELLS_GLANCED_AT)
    texts = (cell.strip(PADDING) for cell in head if isinstance(cell, str) and cell not in missing)
    first = next((t for t in texts if any(map(str.isalnum, t)) and t.lower() not in NA_TOKENS), "")
    is_like_a_date = date_formats.LIKE_A_DATE.match(first)
    if first and not (is_like_a_date or number_styles.looks_like_amount(first)):
        return False
    if (written := _as_written(cells)) is None:
        return False
    text = trimmed(with_nulls(text_of(written)).drop_null())
    if plain_numbers(text) is None:
        return True
    # Any reader would have parsed these, so they were made text on purpose: codes, or 1.1 and 1.2.
    return holds_text(text, ".") and len(pc.unique(text)) > FEW_VALUES


def _as_written(cells: Cells) -> Any:
    """Return cells as a file's reader would, or None if one is neither text nor a number."""
    text = as_text(cells)
    if text is None:
        if pd.api.types.infer_dtype(cells) not in ("string", "mixed", "mixed-integer"):
            return None
        codes, found, _ = distinct(cells)
        if not all(isinstance(c, str) or is_number_cell(c) or c is None for c in found):
            return None
        try:
            text = pick(["" if is_missing_cell(cell) else str(cell) for cell in found], codes)
        except UnicodeError:
            return None
    return pd.arrays.ArrowExtensionArray(text.fill_null(""))
