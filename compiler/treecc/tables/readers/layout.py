"""The rows of a sheet or a delimited file: which is the header, and which are not the table's.

People leave titles above a table, and empty rows, repeated headers and totals in it.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from treecc.errors import TreeccError
from treecc.ir.features import TOTALS_WORD
from treecc.ir.parsing import NA_TOKENS
from treecc.options.reading import SourceOptions
from treecc.tables.conversion import Cells, columns_of, holds_text, text_of
from treecc.tables.readers.raw import RawTable, header_option, nameless

Rows = Sequence[Sequence[str]]

SAMPLE_ROWS = 200
_MIN_ROWS_TO_TELL = 4
_MAX_HEADER_SHARE = 0.2
_NUMBER_OR_DATE = re.compile(r"[-+]?[.,]?\d[\d.,:/ T-]*([eE][-+]?\d+)?")
_EXCEL_DELIMITER_LINE = re.compile(r"sep=.?", re.IGNORECASE)
_TOTAL = re.compile(TOTALS_WORD, re.IGNORECASE)
_TOTALS_NOTE = "Left out the last row, which holds totals."


class Header(NamedTuple):
    names: list[str]
    has_names: bool  # False if `names` are made up
    first_data_row: int  # a position in the rows that were given
    doubt: str | None = None  # the message, if the header looks like data


class _Fit(Enum):
    WORD_OVER_NUMBERS = auto()
    KNOWN_NUMBER = auto()  # one that its column holds again
    NEW_NUMBER = auto()
    KNOWN_TEXT = auto()
    NEW_CATEGORY = auto()  # text that is absent from a column of few values


def find_header(rows: Rows, name: str, options: SourceOptions, notes: list[str]) -> Header:
    if all(map(is_blank, rows)):
        raise TreeccError(f"{name!r} is empty")
    if options.header:
        start = options.header - 1
        if start >= len(rows) or is_blank(rows[start]):
            raise TreeccError(f"{header_option(options.header)}: that row of {name!r} is empty")
        return Header(list(rows[start]), True, start + 1)
    start = _table_start(rows, is_headless=options.header == 0)
    for row in rows[:start]:
        if not is_blank(row) and not _EXCEL_DELIMITER_LINE.fullmatch(row[0]):
            notes.append(f"Skipped {' '.join(row).strip()[:60]!r} above the table.")
    header = list(rows[start])
    is_data = _is_data(header, rows[start + 1 :])
    if options.header == 0 or (is_data and options.names):
        return Header([f"column{n}" for n in range(1, len(header) + 1)], False, start)
    if is_data:
        doubt = (
            f"{name!r} seems to have no header: row {start + 1} ({', '.join(header)[:60]!r}) "
            f"looks like data. Give {header_option(0)}, "
            f"or {header_option(start + 1)} if those are names"
        )
        return Header(header, True, start + 1, doubt)
    if _is_names(rows[start + 1 :]):
        raise TreeccError(
            f"{name!r}: row {start + 1} and the row below it both look like column names. Give "
            f"{header_option()} with the number of the right one, and remove a row of units"
        )
    return Header(header, True, start + 1)


def is_blank(row: Sequence[str]) -> bool:
    return not any(cell.strip() for cell in row)


def usual_width(rows: Rows) -> tuple[int, int]:
    """The most common number of cells in a row, and how many rows have it."""
    widths = Counter(len(row) for row in rows if not is_blank(row))
    return max(widths.items(), key=lambda item: (item[1], item[0]), default=(0, 0))


def _table_start(rows: Rows, is_headless: bool) -> int:
    """The first row that is not a title, a comment or export details."""
    width, _ = usual_width(rows)
    body = [row for row in rows if len(row) == width]
    n_used = sum(not is_blank(column) for column in zip(*body, strict=True))
    filled = [position for position, row in enumerate(rows) if not is_blank(row)]
    for position in filled[:-1]:
        row = rows[position]
        n_filled = sum(bool(cell.strip()) for cell in row)
        is_remark = row[0].startswith(("#", "```")) or _EXCEL_DELIMITER_LINE.fullmatch(row[0])
        # One empty corner cell is how pandas and R head a column of row names.
        is_full = n_filled + (not row[0].strip()) >= n_used
        is_set_apart = is_blank(rows[position + 1]) or row[0].rstrip().endswith(":")
        could_head = len(row) == width and (is_full or is_headless)
        if not is_headless and (is_set_apart or not could_head) and _is_names(rows[position + 1 :]):
            continue
        if could_head:
            return position
        if not (n_filled <= n_used / 2 or is_set_apart or (is_remark and len(row) != width)):
            return position
    return filled[0]


def _is_data(first: Sequence[str], rest: Rows) -> bool:
    """Whether a row resembles the rows below it more than it resembles names."""
    first = [cell.strip() for cell in first]
    fits: Counter[_Fit] = Counter()
    for fit in _fits(first, rest):
        if fit is _Fit.WORD_OVER_NUMBERS:
            return False
        fits[fit] += 1
    is_run = _counts_up([cell for cell in first if cell.isdecimal()], len(first))
    if is_run and set(fits) != {_Fit.KNOWN_NUMBER}:
        return False
    n_numbers = fits[_Fit.KNOWN_NUMBER] + fits[_Fit.NEW_NUMBER]
    # One name may be among its own values, as with y and n.
    return 2 * n_numbers + fits[_Fit.KNOWN_TEXT] - fits[_Fit.NEW_CATEGORY] >= 2


def _is_names(rows: Rows) -> bool:
    """Whether the first row that is not blank plainly names the columns below it."""
    first, *rest = [row for row in rows if not is_blank(row)] or [[]]
    if len(rest) < _MIN_ROWS_TO_TELL or not all(map(_is_known, map(str.strip, first))):
        return False
    misfits = []
    for fit in _fits([cell.strip() for cell in first], rest):
        if fit not in (_Fit.WORD_OVER_NUMBERS, _Fit.NEW_CATEGORY):
            return False
        misfits.append(fit)
    return _Fit.WORD_OVER_NUMBERS in misfits and len(misfits) >= 2


def _fits(first: Sequence[str], rest: Rows) -> Iterator[_Fit]:
    """How each cell of a trimmed row compares with its column, where that tells anything."""
    body = [row for row in rest if len(row) == len(first) and not is_blank(row)]
    body = [row for row in body if not _repeats(row, first)]
    for cell, column in zip(first, zip(*body, strict=True), strict=False):
        below = set(map(str.strip, column))
        known = list(filter(_is_known, below))
        if not known or not _is_known(cell):
            continue
        if not all(map(_NUMBER_OR_DATE.fullmatch, known)):
            if cell in below or len(below) <= len(column) / 2:
                yield _Fit.KNOWN_TEXT if cell in below else _Fit.NEW_CATEGORY
        elif _NUMBER_OR_DATE.fullmatch(cell):
            yield _Fit.KNOWN_NUMBER if cell in below else _Fit.NEW_NUMBER
        else:
            yield _Fit.WORD_OVER_NUMBERS


def _repeats(row: Sequence[str], first: Sequence[str]) -> bool:
    """Joined files repeat their header, perhaps after a byte-order mark."""
    return all(cell.strip().lstrip("\ufeff") == name for cell, name in zip(row, first, strict=True))


def _is_known(cell: str) -> bool:
    return bool(cell) and cell.lower() not in NA_TOKENS


def _counts_up(numerals: Sequence[str], width: int) -> bool:
    """Whether these name their columns 0, 1, 2 or 2019, 2020, 2021."""
    numbers = [int(numeral) for numeral in numerals if len(numeral) < 5]
    is_run = all(second == first + 1 for first, second in pairwise(numbers))
    return is_run and len(numbers) >= max(3, width - 2)


def without_filler(columns: Mapping[str, Cells], notes: list[str]) -> dict[str, Cells]:
    """The columns without empty rows, repeated headers, totals and empty nameless columns."""
    kept = {
        name: cells
        for position, (name, cells) in enumerate(columns.items())
        if name != nameless(position) or not _blank_cells(cells).all() or not len(cells)
    } or dict(columns)
    is_header = _repeated_headers(kept)
    _note_headers(int(is_header.sum()), notes)
    is_filler = _blank_rows(kept) | is_header
    if is_filler.any():
        rows = np.flatnonzero(~is_filler)
        kept = {name: cells[rows] for name, cells in kept.items()}
    return without_totals(kept, notes)


def without_totals(columns: dict[str, Cells], notes: list[str]) -> dict[str, Cells]:
    last = len(next(iter(columns.values()))) - 1
    if last < 2 or not _is_totals(columns, last):
        return columns
    notes.append(_TOTALS_NOTE)
    return {name: cells[:last] for name, cells in columns.items()}


def frames_to_predict(table: RawTable, categories: Collection[object]) -> Iterator[pd.DataFrame]:
    """A file's batches without repeated headers and totals. A row of a known category is data."""
    header = [name.strip(" ") for name in table.header]
    n_headers = n_blank = n_rows = 0
    held = totals = None  # a batch that ends in totals waits until it is known to be the last
    for frame in table.frames():
        if held is not None:
            yield held
        columns = columns_of(frame)
        named = {name: cells for name, cells in zip(header, columns.values(), strict=True) if name}
        if (is_header := _repeated_headers(named)).any():
            n_headers += int(is_header.sum())
            frame = frame[~is_header].reset_index(drop=True)
            columns = columns_of(frame)
        totals = _last_filled_row(columns, len(frame))
        is_held = totals >= 0 and n_rows + totals > 0 and _is_totals(columns, totals, categories)
        held, n_rows = frame if is_held else None, n_rows + len(frame)
        if held is None:
            n_blank += int(_blank_rows(columns).sum())
            yield frame
    _note_headers(n_headers, table.notes)
    if n_blank:
        table.notes.append(f"Rows with every cell empty are predicted too: {n_blank:,} of them.")
    if held is not None:
        table.notes.append(_TOTALS_NOTE)
        yield held.iloc[:totals]


def _note_headers(count: int, notes: list[str]) -> None:
    if count:
        notes.append(f"Left out the rows that repeat the header: {count:,}.")


def _last_filled_row(columns: Mapping[str, Cells], n_rows: int) -> int:
    rows = reversed(range(max(0, n_rows - SAMPLE_ROWS), n_rows))
    return next((row for row in rows if any(cells[row].strip() for cells in columns.values())), -1)


def _blank_rows(columns: Mapping[str, Cells]) -> Cells:
    return _rows_where(columns, lambda _, cells: _blank_cells(cells))


def _blank_cells(cells: Cells) -> Cells:
    return pc.equal(pc.ascii_trim_whitespace(text_of(cells)), "").to_numpy()


def _repeated_headers(columns: Mapping[str, Cells]) -> Cells:
    """The rows where one file ended and the next began: rare, and alone in holding the names."""
    rows = _rows_where(columns, _cells_equal_to)
    is_rare = 0 < rows.sum() <= len(rows) * _MAX_HEADER_SHARE
    if not is_rare or all(map(str.isdecimal, columns)):
        return np.False_
    if all((_cells_equal_to(*column) == rows).all() for column in columns.items()):
        return rows
    return np.False_


def _cells_equal_to(name: str, cells: Cells) -> Cells:
    if not holds_text(text_of(cells), name):
        return np.zeros(len(cells), np.bool_)
    return pc.equal(pc.utf8_trim(text_of(cells), " \ufeff"), name).to_numpy()


def _rows_where(columns: Mapping[str, Cells], test: Callable[[str, Cells], Cells]) -> Cells:
    """The rows whose every cell passes."""
    passing = np.True_
    for name, cells in columns.items():
        passing = passing & test(name, cells)
        if not passing.any():
            break
    return passing


def _is_totals(columns: Mapping[str, Cells], row: int, categories: Collection[object] = ()) -> bool:
    """Whether this row starts with "Total", as no other row does."""
    for cells in columns.values():
        if cells.dtype.kind in "mM":
            return False
        if not isinstance(cell := cells[row], str):
            if pd.isna(cell) is not True:
                return False
        elif word := cell.strip():
            is_word = _TOTAL.fullmatch(word) and word not in categories
            return bool(is_word and (pd.Series(cells).astype(str).str.strip() == word).sum() == 1)
    return False
