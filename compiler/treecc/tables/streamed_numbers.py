"""Converting a long file's columns of plain numbers as they are read, so that no text is kept.

The first batch shows which columns hold plain numbers. Where their text could show nothing new,
the parser is asked for later batches as numbers. Any batch that comes as text is checked while its
text is at hand. If one shows that inference needs a column's text, the file is read again for that
column. Either way, the result is that of inferring types from all the text.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from treecc._support.threads import thread_imap
from treecc.options.reading import SourceOptions
from treecc.tables import filler
from treecc.tables.arrow_text import (
    Text,
    cast_text,
    chunks_of,
    plain_numbers,
    split_na_tokens,
    trimmed,
    with_nulls,
)
from treecc.tables.conversion import Cells, arrow_of, columns_of, text_of
from treecc.tables.dataset import Column
from treecc.tables.inference import NumberText
from treecc.tables.number_styles import PLAIN, NumberStyle, fitting_styles, has_leading_zeros
from treecc.tables.readers.raw import RawTable

MIN_BATCH_ROWS = 2000
"""Converting smaller batches, such as a very wide file has, costs more than it saves."""


class StreamedTable(NamedTuple):
    """A file's whole columns."""

    cells: dict[str, Cells]  # every column in order: its text, or else its numbers
    numbers: dict[str, NumberText]  # what inference needs to know of those that hold numbers


def read_streamed(
    table: RawTable,
    first: pd.DataFrame,
    later: Iterable[pd.DataFrame],
    candidates: Collection[str],
    source: SourceOptions,
    read_again: Callable[[], Iterator[pd.DataFrame]],
) -> StreamedTable:
    """Return the columns of a file of text, with as many of the `candidates` as numbers as can be.

    If any column is returned as numbers, the table has no filler rows.
    """
    sample = columns_of(first)
    collector = _Collector(sample, candidates, source, table.number_types)
    if source.threads == 1:
        for frame in later:
            collector.add(frame)
    else:  # one thread converts a batch while this one parses the next
        list(thread_imap(collector.add, later, backlog=1))

    numbers, texts = collector.finished_numbers(), collector.texts
    if lacking := [name for name in sample if name not in numbers and name not in texts]:
        again = [columns_of(frame, lacking) for frame in read_again()]
        texts |= {name: [text_of(cells[name]) for cells in again] for name in lacking}
    cells = {
        name: numbers[name].values if name in numbers else _joined(texts[name]) for name in sample
    }
    return StreamedTable(cells, numbers)


def _joined(pieces: list[Text]) -> Cells:
    chunks = list(chain.from_iterable(map(chunks_of, pieces)))
    return pd.arrays.ArrowExtensionArray(pa.chunked_array(chunks, pa.string()))


class _Collector:
    """Collects a file's batches: as numbers where the first batch has them, and else as text."""

    def __init__(
        self,
        first: Mapping[str, Cells],
        candidates: Collection[str],
        source: SourceOptions,
        number_types: dict[int, Any],
    ) -> None:
        self._names, self._number_types = list(first), number_types
        self._numbers: dict[str, _NumberColumn] = {}
        for name in candidates:
            column = _NumberColumn(name, source.missing_in(name))
            if column.extend(first[name]) and column.styles:
                self._numbers[name] = column
        self.texts: dict[str, list[Text]] = {
            name: [text_of(cells)] for name, cells in first.items() if name not in self._numbers
        }
        self._may_end_in_totals = False
        self._look_for_filler(first)
        self._ask_for_numbers()

    def add(self, frame: pd.DataFrame) -> None:
        """Add the next batch. A column that it shows to need its text is no longer collected."""
        columns = columns_of(frame)
        self._look_for_filler(columns)
        for name, pieces in self.texts.items():
            pieces.append(text_of(columns[name]))
        for name, column in list(self._numbers.items()):
            if not column.extend(columns[name]):
                del self._numbers[name]
        self._ask_for_numbers()

    def finished_numbers(self) -> dict[str, NumberText]:
        """Return the columns whose numbers are all that inference needs."""
        if self._may_end_in_totals:
            return {}
        return {
            name: NumberText(c.styles, None, values=c.values(), na_tokens=frozenset(c.na_tokens))
            for name, c in self._numbers.items()
            if not any(style.thousands for style in c.styles)  # as in 1.234, which may be 1234
        }

    def _ask_for_numbers(self) -> None:
        """Tell the parser which columns of later batches need not be text."""
        for position, name in enumerate(self._names):
            column = self._numbers.get(name)
            if column and column.number_type:
                self._number_types[position] = column.number_type
            else:
                self._number_types.pop(position, None)

    def _look_for_filler(self, columns: Mapping[str, Cells]) -> None:
        """Give up on every column if a row may be filler, which only all its text can settle."""
        if not self._numbers:
            return
        numeric = {name: columns[name] for name in self._numbers}
        last_row = len(next(iter(columns.values()))) - 1
        self._may_end_in_totals = filler.totals_word(columns, last_row) is not None
        # A repeated header would have kept the parser from giving numbers.
        is_text = all(text_of(cells) is not None for cells in numeric.values())
        repeats_header = is_text and filler.rows_equal_to_names(numeric).any()
        if repeats_header or filler.blank_rows(columns).any():
            self._numbers.clear()


class _NumberColumn:
    """A growing column of plain numbers, with what their text has shown so far."""

    def __init__(self, name: str, missing: Collection[str]) -> None:
        self._missing = missing
        self._is_named_by_number = plain_numbers(trimmed(pa.array([name]))) is not None
        self.number_type: Any = None  # in which the parser may give the next batch
        # A bytearray grows in place. Joining batches at the end would take twice the memory.
        self._doubles = bytearray()
        self.na_tokens: set[str] = set()
        self.styles: list[NumberStyle] = []  # those that read every cell; none if all are missing

    def values(self) -> Column:
        return np.frombuffer(self._doubles, np.float64)

    def extend(self, cells: Cells) -> bool:
        """Add a batch of cells. Return False unless each is a plain number or missing."""
        if (text := text_of(cells)) is not None:
            return self._extend_with_text(text)
        self._doubles += np.asarray(arrow_of(cells), np.float64).data
        return True

    def _extend_with_text(self, text: Text) -> bool:
        values = None if self._missing else plain_numbers(text)
        if values is None:
            text = with_nulls(trimmed(text), self._missing)
            values = plain_numbers(text)
        if values is None:
            na_tokens, _ = split_na_tokens(text.drop_null())
            self.na_tokens.update(na_tokens)
            text = with_nulls(text, na_tokens)
            values = plain_numbers(text)
        present = text.drop_null()
        if values is None or has_leading_zeros(present):
            return False
        if len(present) and self.styles != [PLAIN]:
            self._narrow_styles(fitting_styles(present, is_plain=True))
        self._doubles += values.data
        self.number_type = self._safe_type(present)
        return True

    def _safe_type(self, present: Text) -> Any:
        """Return the type in which later cells can be parsed without loss, or else None."""
        if self._missing or self.na_tokens or self._is_named_by_number or not self.styles:
            return None
        if self.styles == [PLAIN]:
            return pa.float64()
        # So far the decimal mark is open, and a later 1.000 would put it in doubt.
        return pa.int64() if cast_text(present, pa.int64()) is not None else None

    def _narrow_styles(self, styles: list[NumberStyle]) -> None:
        """Take a batch's styles, unless it has only whole numbers, which fit every style."""
        has_points = styles == [PLAIN] or any(style.thousands for style in styles)
        if has_points or not self.styles:
            self.styles = styles
