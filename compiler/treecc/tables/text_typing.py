"""Giving the columns of a text file their features.

What one column shows holds for the file: its spellings of missing, and its decimal mark.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from treecc.ir import Feature, Kind, Reading
from treecc.tables import text_numbers
from treecc.tables.dataset import Column
from treecc.tables.distinct import HEAD_ROWS, Cells, Distinct, distinct, map_columns
from treecc.tables.encoding import known_text, text_of
from treecc.tables.options import SourceOptions
from treecc.tables.raw import RawTable
from treecc.tables.spellings import ANY_NUMBER, LEADING_ZERO, MISSING_SPELLINGS, PLAIN, NumberStyle
from treecc.tables.text_dates import check_not_dates, date_feature
from treecc.tables.text_numbers import FEW_VALUES, plain_numbers
from treecc.tables.typed import (
    Typed,
    boolean_feature,
    categories_of,
    typed_as,
)

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")
_FRACTION = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")
_GLANCE_CELLS = 16
_MOST_ROWS_CHECKED, _MOST_CELLS_CHECKED = 200_000, 10_000
_TRIMMED = Reading(trim=True)


class TextTyper:
    def __init__(
        self,
        table: RawTable,
        columns: Mapping[str, Cells],
        source: SourceOptions,
        categorical: Collection[str],
        numeric: Collection[str],
        labels: str | None,  # the target, if it is known to hold classes
    ) -> None:
        self._table, self._columns, self._source = table, columns, source
        self._categorical, self._numeric, self._labels = categorical, numeric, labels
        self._given = replace(_TRIMMED, missing=(*table.missing, *source.missing))
        self._missing = set(self._given.missing)
        self._ordered: dict[str, Feature] = {}
        self._styles: dict[str, list[NumberStyle]] = {}
        self._values: dict[str, Any] = {}  # each numeric column's spellings, less the missing
        self._parsed: dict[str, Column] = {}  # the columns that the survey read as plain numbers
        surveyed = [name for name in columns if name not in categorical]
        map_columns(self._survey, surveyed, columns.values(), source.threads)
        self._mark = source.decimal or text_numbers.file_decimal_mark(self._styles)
        self.reading = replace(_TRIMMED, missing=tuple(sorted(self._missing - {""})))
        if spellings := self._missing.difference(self._given.missing):
            table.notes.append(f"Read {str(sorted(spellings))[1:-1]} as missing in every column.")

    def type_column(self, name: str) -> Typed:
        cells = self._columns[name]
        if name in self._ordered and name != self._labels:
            feature = self._ordered[name]
            reading = replace(self.reading, date_format=feature.reading.date_format)
            return typed_as(replace(feature, reading=reading), cells)
        if name in self._styles or name in self._numeric:
            reading = self._number_reading(name)
            feature = Feature(name, Kind.NUMBER, reading=reading)
            if name in self._parsed and not (reading.decimal_comma or self._source.missing):
                return Typed(feature, self._parsed[name])
            return typed_as(feature, cells)
        return self._categories(name, name not in self._categorical and name != self._labels)

    def _categories(self, name: str, check: bool) -> Typed:
        codes, cells, _ = distinct(self._columns[name])
        reading = self.reading
        trimmed = [cell.strip(" ") for cell in cells]
        if "-" in reading.missing and "+" in trimmed:
            reading = replace(reading, missing=tuple(m for m in reading.missing if m != "-"))
        texts = ["" if text in reading.missing else text for text in trimmed]
        known = [text for text in texts if text]
        values: list[Any] = texts
        if known and name not in self._table.quoted:
            if all(text.lower() in ("true", "false") for text in known):
                return typed_as(boolean_feature(name, reading), self._columns[name])
            if all(map(_INTEGER.fullmatch, known)):
                values = [int(text) if text else None for text in texts]
            elif not check and _are_plain_numbers(set(known)):
                values = [float(text) if text else None for text in texts]
            elif check:
                self._check_categories(name, Distinct(codes, texts))
        return categories_of(name, Distinct(codes, values), reading)

    def _survey(self, name: str) -> None:
        """Note whether the column holds numbers or dates, and what stands for missing in it."""
        text = text_of(self._columns[name])
        head = pc.unique(text.slice(0, HEAD_ROWS))
        if any(self._is_word(cell.strip(" ")) for cell in head[:_GLANCE_CELLS].to_pylist()):
            return
        markers, text, numbers = self._known(text, head)
        if not len(text):
            return
        if name not in self._numeric and (
            dates := date_feature(name, text, self._source.date_format)
        ):
            self._ordered[name] = dates
        elif (name in self._numeric or self._may_be_numbers(name, text)) and (
            styles := text_numbers.fitting_styles(
                text, numbers is not None or plain_numbers(text) is not None
            )
        ):
            self._styles[name], self._values[name] = styles, text
            if numbers is not None:
                self._parsed[name] = numbers
        else:
            return
        self._missing.update(markers)

    def _known(self, text: Any, head: Any) -> tuple[list[str], Any, Column | None]:
        """A column's spellings of missing, its other spellings, and its numbers if they are plain.

        Most numeric columns go on as their `head` starts, and one parse both checks and reads them.
        """
        markers, spellings = _split_markers(known_text(head, self._given).drop_null())
        if plain_numbers(spellings) is not None:
            is_clean = spellings.equals(head) and not self._given.missing
            reading = replace(self._given, missing=(*self._given.missing, *markers))
            known = text if is_clean else known_text(text, reading)
            if (numbers := plain_numbers(known)) is not None:
                return markers, known.drop_null(), numbers
        # Spellings repeat in most columns, and then hashing is cheaper than matching every cell.
        text = pc.unique(text) if len(head) < HEAD_ROWS * 0.9 else text
        return *_split_markers(known_text(text, self._given).drop_null()), None

    def _is_word(self, text: str) -> bool:
        is_marker = not text or text in self._given.missing or text.lower() in MISSING_SPELLINGS
        return not (is_marker or ANY_NUMBER.fullmatch(text) or any(map(str.isdigit, text)))

    def _may_be_numbers(self, name: str, text: Any) -> bool:
        if name in self._table.quoted and (
            name == self._labels or len(pc.unique(text)) <= FEW_VALUES
        ):
            return False
        return not text_numbers.has_leading_zeros(text)

    def _number_reading(self, name: str) -> Reading:
        mark = "." if self._table.stores_fractions(name) else self._mark
        style = NumberStyle(mark or ".")
        if name in self._styles:
            style = text_numbers.choose_style(
                name, self._values[name], self._styles[name], mark, self._table.delimiter
            )
        note = f"Read numbers as in {_example(style)!r}."
        if style != PLAIN and note not in self._table.notes:
            self._table.notes.append(note)
        return replace(self.reading, decimal_comma=style.decimal == ",", thousands=style.thousands)

    def _check_categories(self, name: str, found: Distinct) -> None:
        counts: dict[str, int] = {}
        sizes = np.bincount(found.codes[:_MOST_ROWS_CHECKED])[:_MOST_CELLS_CHECKED].tolist()
        for text, size in zip(found.cells, sizes, strict=False):
            if text and text.lower() not in MISSING_SPELLINGS:
                counts[text] = counts.get(text, 0) + size
        if alike := _look_alikes(counts):
            self._table.notes.append(
                f"Column {name!r} has {alike[0]!a} and {alike[1]!a}, which look alike but are "
                "read as two categories."
            )
        if not any(re.match(LEADING_ZERO, text) for text in counts):
            text_numbers.check_not_numbers(name, counts, self._table.notes)
            check_not_dates(name, list(counts))


def _look_alikes(texts: Iterable[str]) -> tuple[str, str] | None:
    """Two texts that differ only in their kind of spaces, or in how accents are composed."""
    by_look: dict[str, str] = {}
    for text in texts:
        look = " ".join(unicodedata.normalize("NFC", text).split())
        if by_look.setdefault(look, text) != text:
            return by_look[look], text
    return None


def _are_plain_numbers(texts: set[str]) -> bool:
    """Whether nothing is lost by reading these as numbers, as it would be for 1.1 and 1.10."""
    return all(map(_FRACTION.fullmatch, texts)) and len(set(map(float, texts))) == len(texts)


def _split_markers(text: Any) -> tuple[list[str], Any]:
    """The usual spellings of missing that Arrow text holds, and the rest of its cells."""
    is_marker = pc.is_in(pc.ascii_lower(text), pa.array(sorted(MISSING_SPELLINGS), text.type))
    if not pc.any(is_marker).as_py():
        return [], text
    return pc.unique(text.filter(is_marker)).to_pylist(), text.filter(pc.invert(is_marker))


def _example(style: NumberStyle) -> str:
    return f"1{style.thousands}234{style.decimal}5"
