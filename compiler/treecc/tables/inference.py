"""Type inference: giving each column of a table its feature.

`TextTyper` types the text of a parsed file, and `ValueTyper` the cells that are taken as typed.
`FrameTyper` joins the two, for a table that another library has parsed in part.
"""

from __future__ import annotations

import math
import numbers
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from treecc.errors import TreeccError, option
from treecc.ir import Feature, Kind, ParseOptions, Value, ValueType
from treecc.ir.features import EXACT_INTEGERS
from treecc.ir.parsing import NA_TOKENS, missing_values, parse_cell
from treecc.options.reading import SourceOptions
from treecc.tables import grammar
from treecc.tables.conversion import (
    HEAD_ROWS,
    Cells,
    DictionaryColumn,
    UnreadableCell,
    as_text,
    codes_in_use,
    codes_of,
    distinct,
    encode,
    holds_numbers,
    holds_text,
    known_text,
    map_columns,
    recode,
    text_of,
)
from treecc.tables.csv_output import pick
from treecc.tables.dataset import MAX_CATEGORIES, MISSING_CODE, Column
from treecc.tables.grammar import ANY_NUMBER, FEW_VALUES, NumberStyle
from treecc.tables.readers.raw import RawTable

_AS_TYPED = ParseOptions()
_TRIMMED = ParseOptions(trim=True)
_NO_ORDER = (list, tuple, set, dict, bytes, bytearray, memoryview, np.ndarray, complex)
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")
_FRACTION = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")
_ANSWERS = ("none", "nil", "unknown", "missing")  # NA tokens that may well be labels
_DATE_NAME = re.compile(
    r"(?<![a-z])(date|datum|day|dob|time(stamp)?|at|on)\b|(?-i:[a-z]Date)|date_", re.I
)
_SERIAL_DAYS = (10_000, 60_000)  # as spreadsheets count them: 1927 to 2064
_CELLS_GLANCED_AT = 16
_MAX_ROWS_CHECKED, _MAX_CELLS_CHECKED = 200_000, 10_000


class Unusable(TreeccError):
    """A column of a type that a tree cannot test. The message says what it holds."""


class Typed(NamedTuple):
    """A column's feature, and its cells encoded by it."""

    feature: Feature
    values: Column

    def take(self, rows: Any) -> Typed:
        """These rows, with only the categories that they hold."""
        feature, values = self.feature, self.values[rows]
        if feature.kind is not Kind.CATEGORY:
            return Typed(feature, values)
        return categories_of(
            feature.name, DictionaryColumn(values, list(feature.categories), False), feature.parsing
        )

    def is_missing(self) -> Any:
        return np.isnan(self.values) if self.feature.is_ordered else self.values == MISSING_CODE


class Asked(NamedTuple):
    """What the user or the format has said about the columns."""

    categorical: Collection[str] = ()
    numeric: Collection[str] = ()
    exact: Collection[str] = ()
    target: str | None = None
    has_classes: bool = False  # known of the target before it is read

    @property
    def labels(self) -> str | None:
        return self.target if self.has_classes else None


class TextTyper:
    """Types the columns of a parsed file, which share their NA tokens and decimal mark."""

    def __init__(
        self,
        table: RawTable,
        columns: Mapping[str, Cells],
        source: SourceOptions,
        asked: Asked,
    ) -> None:
        self._table, self._columns, self._source = table, columns, source
        self._asked, self._numeric, self._labels = asked, asked.numeric, asked.labels
        self._given = replace(_TRIMMED, missing=(*table.missing, *source.missing))
        self._missing = set(self._given.missing)
        self._ordered: dict[str, Feature] = {}
        self._styles: dict[str, list[NumberStyle]] = {}
        self._values: dict[str, Any] = {}  # each numeric column's text, less the missing
        self._parsed: dict[str, Column] = {}  # the columns that the scan read as plain numbers
        scanned = [name for name in columns if name not in asked.categorical]
        map_columns(self._scan, scanned, columns.values(), source.threads)
        self._mark = source.decimal or grammar.file_decimal_mark(self._styles)
        self._parsing = replace(_TRIMMED, missing=tuple(sorted(self._missing - {""})))
        self.found_missing = found = self._missing.difference(self._given.missing)
        if found:
            table.notes.append(f"Read {str(sorted(found))[1:-1]} as missing in every column.")

    def type_column(self, name: str) -> Typed:
        cells = self._columns[name]
        if name in self._ordered and name != self._labels:
            feature = self._ordered[name]
            parsing = replace(self._parsing, date_format=feature.parsing.date_format)
            return _typed_as(replace(feature, parsing=parsing), cells)
        if name in self._styles or name in self._numeric:
            parsing = self._number_parsing(name)
            feature = Feature(name, Kind.NUMBER, parsing=parsing)
            if name in self._parsed and not (parsing.decimal_comma or self._source.missing):
                return Typed(feature, self._parsed[name])
            return _typed_as(feature, cells)
        return self._categories(name, name not in self._asked.categorical and name != self._labels)

    def is_ordered(self, name: str) -> bool:
        return name in self._ordered or name in self._styles

    def category_parsing(self, name: str, texts: Collection[str]) -> ParseOptions:
        """The file's spellings of missing, less those that are categories of this column."""
        kept = {"-"} if "+" in texts else set()
        if name == self._asked.target:
            answers = {text for text in self._parsing.missing if text.lower() in _ANSWERS}
            kept |= answers.intersection(texts).difference(self._given.missing)
            if labels := sorted(kept.intersection(answers)):
                self._table.notes.append(f"Kept {str(labels)[1:-1]} as a label of {name!r}.")
        return replace(
            self._parsing, missing=tuple(m for m in self._parsing.missing if m not in kept)
        )

    def _categories(self, name: str, check: bool) -> Typed:
        codes, cells, _ = distinct(self._columns[name])
        has_spaces = holds_text(text_of(self._columns[name]), " ")
        texts = [cell.strip(" ") for cell in cells] if has_spaces else cells
        parsing = self.category_parsing(name, texts)
        if parsing.missing:
            texts = ["" if text in parsing.missing else text for text in texts]
        known = list(filter(None, texts))
        values: list[Any] = texts
        is_exact = name in self._asked.exact
        if known and name not in self._table.quoted:
            if not is_exact and all(text.lower() in ("true", "false") for text in known):
                return _typed_as(_boolean_feature(name, parsing), self._columns[name])
            if all(map(_INTEGER.fullmatch, known)):
                values = [int(text) if text else None for text in texts]
            elif not check and _are_plain_numbers(set(known)):
                values = [float(text) if text else None for text in texts]
            elif check:
                self._check_categories(name, DictionaryColumn(codes, texts))
        if values is texts and (alike := _look_alikes(known[:_MAX_CELLS_CHECKED])):
            self._table.notes.append(
                f"Column {name!r} has {alike[0]!a} and {alike[1]!a}, which look alike but are "
                "read as two categories."
            )
        if values is texts and not is_exact and name not in self._table.nominal:
            values = _in_usual_case(name, DictionaryColumn(codes, texts), self._table.notes)
        return categories_of(name, DictionaryColumn(codes, values), parsing)

    def _scan(self, name: str) -> None:
        """Note whether the column holds numbers or dates, and what stands for missing in it."""
        text = text_of(self._columns[name])
        head = pc.unique(text.slice(0, HEAD_ROWS))
        if any(self._is_word(cell.strip(" ")) for cell in head[:_CELLS_GLANCED_AT].to_pylist()):
            return
        na_tokens, text, numbers = self._known(text, head)
        if not len(text):
            return
        if name not in self._numeric and (
            dates := grammar.date_feature(name, text, self._source.date_format)
        ):
            self._ordered[name] = dates
        elif (name in self._numeric or self._may_be_numbers(name, text)) and (
            styles := grammar.fitting_styles(
                text, numbers is not None or grammar.plain_numbers(text) is not None
            )
        ):
            self._styles[name], self._values[name] = styles, text
            if numbers is not None:
                self._parsed[name] = numbers
        else:
            return
        self._missing.update(na_tokens)

    def _known(self, text: Any, head: Any) -> tuple[list[str], Any, Column | None]:
        """A column's NA tokens, its other cells, and its numbers if they are plain.

        Most numeric columns go on as their `head` starts, and one parse both checks and reads them.
        """
        na_tokens, others = grammar.split_na_tokens(known_text(head, self._given).drop_null())
        if grammar.plain_numbers(others) is not None:
            is_clean = others.equals(head) and not self._given.missing
            parsing = replace(self._given, missing=(*self._given.missing, *na_tokens))
            known = text if is_clean else known_text(text, parsing)
            if (numbers := grammar.plain_numbers(known)) is not None:
                return na_tokens, known.drop_null(), numbers
        # Values repeat in most columns, and then hashing is cheaper than matching every cell.
        text = pc.unique(text) if len(head) < HEAD_ROWS * 0.9 else text
        return *grammar.split_na_tokens(known_text(text, self._given).drop_null()), None

    def _is_word(self, text: str) -> bool:
        is_na = not text or text in self._given.missing or text.lower() in NA_TOKENS
        return not (is_na or ANY_NUMBER.fullmatch(text) or any(map(str.isdigit, text)))

    def _may_be_numbers(self, name: str, text: Any) -> bool:
        if name in self._table.quoted and (
            name == self._labels or len(pc.unique(text)) <= FEW_VALUES
        ):
            return False
        return not grammar.has_leading_zeros(text)

    def _number_parsing(self, name: str) -> ParseOptions:
        mark = "." if self._table.stores_fractions(name) else self._mark
        style = NumberStyle(mark or ".")
        if name in self._styles:
            style = grammar.choose_style(
                name, self._values[name], self._styles[name], mark, self._table.delimiter
            )
        note = f"Read numbers as in {style.example!r}."
        if style != grammar.PLAIN and note not in self._table.notes:
            self._table.notes.append(note)
        return replace(self._parsing, decimal_comma=style.decimal == ",", thousands=style.thousands)

    def _check_categories(self, name: str, found: DictionaryColumn) -> None:
        counts: dict[str, int] = {}
        sizes = np.bincount(found.codes[:_MAX_ROWS_CHECKED])[:_MAX_CELLS_CHECKED].tolist()
        for text, size in zip(found.cells, sizes, strict=False):
            if text and text.lower() not in NA_TOKENS:
                counts[text] = counts.get(text, 0) + size
        if not any(re.match(grammar.LEADING_ZERO, text) for text in counts):
            grammar.check_not_numbers(name, counts, self._table.notes)
            grammar.check_not_dates(name, list(counts))


def _in_usual_case(name: str, found: DictionaryColumn, notes: list[str]) -> list[str]:
    """The cells, with one spelling for the words that differ only by case."""
    codes, texts, _ = found
    if len(texts) > MAX_CATEGORIES or len(set(map(str.lower, texts))) == len(set(texts)):
        return texts
    counts: Counter[str] = Counter()
    for text, size in zip(texts, np.bincount(codes[codes != MISSING_CODE]).tolist(), strict=True):
        counts[text] += size
    if usual := grammar.case_variants(counts):
        more = f", and {len(usual) - 1:,} more spellings likewise" if len(usual) > 1 else ""
        notes.append(
            f"Column {name!r}: read {min(usual)!r} as {usual[min(usual)]!r}{more}. "
            f"If case counts, give {option('exact', name)}."
        )
    return [usual.get(text, text) for text in texts]


def note_date_serials(column: Typed, notes: list[str]) -> None:
    """A spreadsheet saves a date that has lost its format as a count of days."""
    feature, values = column
    if feature.kind is Kind.NUMBER and _DATE_NAME.search(feature.name):
        least, greatest = np.fmin.reduce(values), np.fmax.reduce(values)
        if _SERIAL_DAYS[0] < least <= greatest < _SERIAL_DAYS[1]:
            day = np.datetime64("1899-12-30") + int(least)
            notes.append(
                f"Column {feature.name!r} is read as numbers, but {least:g} may be a spreadsheet's "
                f"count for {day}. If so, format the column as dates and save it again."
            )


def _look_alikes(texts: Iterable[str]) -> tuple[str, str] | None:
    """Two texts that differ only in their kind of spaces, or in how accents are composed."""
    by_look: dict[str, str] = {}
    for text in texts:
        look = " ".join(unicodedata.normalize("NFC", text).split())
        if by_look.setdefault(look, text) != text:
            return by_look[look], text
    return None


def _are_plain_numbers(texts: set[str]) -> bool:
    """Whether nothing is lost by parsing these as numbers, as it would be for 1.1 and 1.10."""
    return all(map(_FRACTION.fullmatch, texts)) and len(set(map(float, texts))) == len(texts)


class ValueTyper:
    """Types the columns of a frame, a database or a Parquet file."""

    def __init__(
        self,
        columns: Mapping[str, Cells],
        source: SourceOptions,
        asked: Asked,
        notes: list[str],
        dates: Collection[str] = (),  # text columns that are declared to hold dates
    ) -> None:
        self._dates = dates
        self._columns, self._source, self._notes = columns, source, notes
        self._categorical, self._numeric = asked.categorical, asked.numeric
        self._parsing = ParseOptions(missing=tuple(source.missing)) if source.missing else _AS_TYPED

    def type_column(self, name: str) -> Typed:
        cells = self._columns[name]
        if name in self._numeric:
            parsing = replace(self._parsing, decimal_comma=self._source.decimal == ",")
            return _typed_as(Feature(name, Kind.NUMBER, parsing=parsing), cells)
        column = _type_values(name, cells, self._parsing, name in self._categorical)
        categories = column.feature.categories
        may_be_dates = name in self._dates or self._source.date_format
        if may_be_dates and categories and name not in self._categorical:
            texts = pa.array(list(map(str, categories)))
            if dates := grammar.date_feature(name, texts, self._source.date_format):
                parsing = replace(dates.parsing, missing=self._parsing.missing)
                return _typed_as(replace(dates, parsing=parsing), cells)
        if len(categories) > FEW_VALUES and name not in self._categorical:
            note_numbers_as_text(name, categories, self._notes)
        return column


class FrameTyper:
    """Types a table in memory. What `pandas.read_csv` leaves as text is read as its file is."""

    def __init__(
        self,
        table: RawTable,
        columns: Mapping[str, Cells],
        source: SourceOptions,
        asked: Asked,
        unparsed: Collection[str],  # from `unparsed_columns`
    ) -> None:
        self._columns, self._asked, self._notes = columns, asked, table.notes
        self._texts = {n: _as_written(columns[n]) for n in unparsed if n not in asked.categorical}
        self._text_typer = TextTyper(table, self._texts, source, asked)
        self._value_typer = ValueTyper(columns, source, asked, table.notes)

    def type_column(self, name: str) -> Typed:
        cells, typer = self._columns[name], self._text_typer
        if name in self._texts and (
            typer.is_ordered(name) or len(pc.unique(text_of(self._texts[name]))) > FEW_VALUES
        ):
            column = typer.type_column(name)  # which refuses numbers with a few other cells
            if column.feature.parsing.decimal_comma and column.feature.is_ordered:
                return _typed_as(column.feature, cells)  # a stored 1.234 has no thousands
            if column.feature.is_ordered:
                return column
        column = self._value_typer.type_column(name)
        is_as_typed = isinstance(cells, pd.Categorical) or name in self._asked.exact
        if is_as_typed or column.feature.value_type is not ValueType.TEXT:
            return column
        return column if len(column.feature.categories) > MAX_CATEGORIES else self._cleaned(column)

    def _cleaned(self, column: Typed) -> Typed:
        """Text categories unpadded, in their usual case, and less the spellings of missing."""
        name, given = column.feature.name, cast(list[str], list(column.feature.categories))
        texts = [text.strip(" ") for text in given]
        # Labels are given back as the frame has them, and what its padding tells apart stays so.
        if name == self._asked.target or len(set(texts)) < len(texts):
            texts = given
        is_trimmed = texts != given
        texts = _in_usual_case(name, DictionaryColumn(column.values, texts), self._notes)
        if texts == given and not self._text_typer.found_missing:
            return column
        parsing = replace(self._text_typer.category_parsing(name, texts), trim=is_trimmed)
        cleaned = ["" if text in parsing.missing else text for text in texts]
        return categories_of(name, DictionaryColumn(column.values, cleaned), parsing)


def unparsed_columns(columns: Mapping[str, Cells], missing: Collection[str] = ()) -> list[str]:
    """The columns whose text may be numbers or dates that a reader such as pandas gave up on."""
    return [name for name, cells in columns.items() if _is_unparsed(cells, missing)]


def _is_unparsed(cells: Cells, missing: Collection[str]) -> bool:
    if cells.dtype.kind not in "OU" or isinstance(cells, pd.Categorical):
        return False
    head = islice(cells, _CELLS_GLANCED_AT)
    texts = (cell.strip(" ") for cell in head if isinstance(cell, str) and cell not in missing)
    first = next((text for text in texts if text and text.lower() not in NA_TOKENS), None)
    if (first and not grammar.is_like_a_quantity(first)) or (held := _as_written(cells)) is None:
        return False
    text = known_text(text_of(held), _AS_TYPED).drop_null()
    if grammar.plain_numbers(text := pc.ascii_trim(text, " ")) is None:
        return True
    # Any reader would have parsed these, so they were made text on purpose: codes, or 1.1 and 1.2.
    return holds_text(text, ".") and len(pc.unique(text)) > FEW_VALUES


def _as_written(cells: Cells) -> Cells:
    """Arrow text, as a file's reader gives it. None if some cell is neither text nor a number."""
    text = as_text(cells)
    if text is None:
        if pd.api.types.infer_dtype(cells) not in ("string", "mixed", "mixed-integer"):
            return None
        codes, found, _ = distinct(cells)
        if not all(isinstance(c, str) or _is_number(c) or c is None for c in found):
            return None
        try:
            text = pick(["" if _is_missing(cell) else str(cell) for cell in found], codes)
        except UnicodeError:
            return None
    return pd.arrays.ArrowExtensionArray(text.fill_null(""))


def note_numbers_as_text(name: str, categories: Sequence[Value], notes: list[str]) -> None:
    ends = (categories[0], categories[len(categories) // 2])
    if all(isinstance(value, str) and ANY_NUMBER.fullmatch(value) for value in ends):
        way_out = f"{option('numeric', name)} reads numbers"
    elif all(isinstance(value, str) and grammar.LIKE_A_DATE.match(value) for value in ends):
        way_out = f"{option('date_format')} reads dates"
    else:
        return
    notes.append(f"Column {name!r} holds text, read as categories; {way_out}.")


def _type_values(name: str, cells: Cells, parsing: ParseOptions, as_categories: bool) -> Typed:
    kind = cells.dtype.kind
    if kind in "mc":
        raise Unusable(
            "holds durations, which must first be made numbers"
            if kind == "m"
            else "holds complex numbers"
        )
    if kind == "b":
        return _typed_as(_boolean_feature(name), cells)
    if not as_categories and (kind in "fiu" or holds_numbers(cells)):
        return _typed_as(Feature(name, Kind.NUMBER, parsing=parsing), cells)
    if not as_categories and kind == "M":
        return _typed_as(
            replace(_datetime_feature_of_dtype(name, cells.dtype), parsing=parsing), cells
        )
    found = distinct(cells)
    if parsing.missing:
        blanked = ["" if isinstance(c, str) and c in parsing.missing else c for c in found.cells]
        found = found._replace(cells=blanked)
    if not _are_all(str, found.cells):
        if any(isinstance(cell, _NO_ORDER) for cell in found.cells):
            raise Unusable("holds lists, records or bytes")
        known = [cell for cell in found.cells if not _is_missing(cell)]
        if known and not as_categories and not isinstance(cells, pd.Categorical):
            if all(isinstance(cell, date) for cell in known):
                return _typed_as(
                    replace(_datetime_feature_of_cells(name, known), parsing=parsing), cells
                )
            if all(map(_is_number, known)):
                return _typed_as(Feature(name, Kind.NUMBER, parsing=parsing), cells)
    return categories_of(name, found, parsing)


def _datetime_feature_of_dtype(name: str, dtype: Any) -> Feature:
    stored = getattr(dtype, "pyarrow_dtype", dtype)
    if isinstance(dtype, pd.ArrowDtype) and pa.types.is_date(stored):
        return Feature(name, Kind.DATE)
    return Feature(name, Kind.TIMESTAMP, time_zone="UTC" if getattr(stored, "tz", None) else None)


def _datetime_feature_of_cells(name: str, cells: Sequence[date]) -> Feature:
    if not any(isinstance(cell, datetime) for cell in cells):
        return Feature(name, Kind.DATE)
    has_zone = any(getattr(cell, "tzinfo", None) for cell in cells)
    return Feature(name, Kind.TIMESTAMP, time_zone="UTC" if has_zone else None)


def _typed_as(feature: Feature, cells: Cells) -> Typed:
    try:
        return Typed(feature, encode(cells, feature))
    except UnreadableCell as error:
        if not isinstance(error.cell, str):
            raise
        raise TreeccError(f"{error}; {grammar.way_out(feature, error.cell)}") from None


def _boolean_feature(name: str, parsing: ParseOptions = _AS_TYPED) -> Feature:
    return Feature(name, Kind.BOOLEAN, (False, True), parsing)


def categories_of(name: str, found: DictionaryColumn, parsing: ParseOptions) -> Typed:
    """A categorical column of the distinct cells that some row holds."""
    codes, cells, all_in_use = found
    in_use = cells if all_in_use else _in_use(found)
    is_text = _are_all(str, cells)
    if is_text and all_in_use and _are_too_many(cells):  # refused or left out, so left unsorted
        return Typed(Feature(name, Kind.CATEGORY, tuple(cells), parsing), codes)
    feature = _category_feature(name, in_use, parsing)
    values: list[Value | None]
    if is_text:
        values = [cell or None for cell in cells]
    else:
        as_typed = replace(feature, parsing=_AS_TYPED)
        values = [parse_cell(as_typed, cell) for cell in cells]
    if blanks := missing_values(feature):
        values = [None if value in blanks else value for value in values]
        kept = tuple(value for value in feature.categories if value not in blanks)
        feature = replace(feature, categories=kept)
    return Typed(feature, recode(codes, codes_of(feature, values)))


def _category_feature(name: str, cells: Sequence[Any], parsing: ParseOptions) -> Feature:
    """The feature whose categories are these distinct cells. Mixed types are read as text."""
    if _are_all(str, cells):
        texts = set(cells) - {""}
        # Such a column is refused or left out, so its order does not matter.
        ordered = sorted(texts) if len(texts) <= MAX_CATEGORIES else texts
        return Feature(name, Kind.CATEGORY, tuple(ordered), parsing)
    if _are_all(int, cells):
        return Feature(name, Kind.CATEGORY, tuple(sorted(set(cells))), parsing)
    known = [cell for cell in cells if not _is_missing(cell)]
    if known and all(isinstance(cell, bool | np.bool_) for cell in known):
        return _boolean_feature(name, parsing)
    values: set[Any]
    if all(isinstance(cell, numbers.Integral) and _is_number(cell) for cell in known):
        values = set(map(int, known))
    elif all(_is_number(cell) and math.isfinite(cell) for cell in known):
        is_whole = all(cell == int(cell) and abs(cell) <= EXACT_INTEGERS for cell in known)
        values = set(map(int if is_whole else float, known))
    else:
        as_text = Feature(name, Kind.CATEGORY)
        values = {parse_cell(as_text, cell) for cell in known}
    return Feature(name, Kind.CATEGORY, tuple(sorted(values)), parsing)


def _are_all(exact_type: type, cells: Sequence[Any]) -> bool:
    return set(map(type, cells)) <= {exact_type}


def _are_too_many(texts: Sequence[str]) -> bool:
    return len(texts) > MAX_CATEGORIES and all(texts) and len(set(texts)) == len(texts)


def _in_use(found: DictionaryColumn) -> list[Any]:
    used = codes_in_use(found.codes, len(found.cells)).tolist()
    return [cell for cell, is_used in zip(found.cells, used, strict=True) if is_used]


def _is_missing(cell: Any) -> bool:
    return cell == "" if isinstance(cell, str) else bool(pd.isna(cell))


def _is_number(cell: object) -> bool:
    return isinstance(cell, numbers.Real | Decimal) and not isinstance(cell, bool)
