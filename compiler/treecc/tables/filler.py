"""Finding the rows of a table that are not data: empty rows, repeated headers and totals."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from treecc.errors import TreeccError
from treecc.ir.features import TOTALS_WORD
from treecc.options.reading import SourceOptions
from treecc.tables.arrow_text import holds_text
from treecc.tables.conversion import Cells, text_of
from treecc.tables.inference import Declared, StoredTyper
from treecc.tables.readers.raw import RawTable, placeholder_name
from treecc.tables.typed_columns import is_number_cell

Columns = Mapping[str, Cells]

TOTALS_NOTE = "Left out the last row, which holds totals."

_TOTALS_WORD = re.compile(TOTALS_WORD, re.IGNORECASE)
_MAX_HEADER_SHARE = 0.2
_ROUNDING_TOLERANCE = 0.01  # a report adds up its numbers before it rounds them


def without_filler(columns: Columns, table: RawTable, source: SourceOptions) -> dict[str, Cells]:
    """Return a training table without the rows that are not data, and note which those were.

    Only a parsed file has empty rows, repeated headers and empty columns without a name.
    """
    if table.is_text:
        columns = without_empty_unnamed_columns(columns)
        is_header = _rare_repeated_headers(columns)
        note_repeated_headers(int(is_header.sum()), table.notes)
        is_filler = blank_rows(columns) | is_header
        if is_filler.any():
            rows = np.flatnonzero(~is_filler)
            columns = {name: cells[rows] for name, cells in columns.items()}
    last = len(next(iter(columns.values()))) - 1
    if last < 2 or not (word := totals_word(columns, last)):
        return dict(columns)
    if adds_up(columns, last, table, source):
        table.notes.append(TOTALS_NOTE)
        return {name: cells[:last] for name, cells in columns.items()}
    table.notes.append(
        f"The last row starts with {word!r}, but is kept, because its numbers are not the sums "
        "of their columns. If it is not data, remove it."
    )
    return dict(columns)


def note_repeated_headers(count: int, notes: list[str]) -> None:
    if count:
        notes.append(f"Left out the rows that repeat the header: {count:,}.")


def blank_rows(columns: Columns) -> Any:
    """Return a mask of the rows in which every cell is blank."""
    return _rows_where(columns, lambda _, cells: _blank_cells(cells))


def rows_equal_to_names(columns: Columns) -> Any:
    """Return a mask of the rows in which every cell of text is the name of its column."""
    return _rows_where(columns, _cells_equal_to)


def totals_word(columns: Columns, row: int) -> str | None:
    """Return the word, such as "Total", that this row starts with, if no other row has it there."""
    for cells in columns.values():
        if _is_empty_at(cells, row):
            continue
        cell = _cell_at(cells, row)
        if not isinstance(cell, str) or not _TOTALS_WORD.fullmatch(word := cell.strip()):
            return None
        n_rows_with_word = (pd.Series(cells).astype(str).str.strip() == word).sum()
        return word if n_rows_with_word == 1 else None
    return None


def adds_up(
    columns: Columns, row: int, table: RawTable, source: SourceOptions, is_part: bool = False
) -> bool:
    """Return whether a row that starts with "Total" holds the sum of some column above it.

    The others may hold averages. A row with nothing but that word counts too. If `columns` are
    only the last part of a table, any number that reaches their sum will do.
    """
    filled = {name: cells for name, cells in columns.items() if not _is_empty_at(cells, row)}
    if len(filled) == 1:
        return len(columns) > 1
    for name, cells in filled.items():
        if (numbers := _numbers_down_to(row, name, cells, table, source)) is None:
            continue
        total, expected = numbers[-1], np.nansum(numbers[:-1])
        if total != 0 and math.isclose(total, expected, rel_tol=_ROUNDING_TOLERANCE):
            return True
        if is_part and total >= expected > 0:
            return True
    return False


def _numbers_down_to(
    row: int, name: str, cells: Cells, table: RawTable, source: SourceOptions
) -> Any:
    """Return a column's numbers from the first row to this one, or None if it holds none."""
    cell = _cell_at(cells, row)
    if not (any(map(str.isdigit, cell)) if isinstance(cell, str) else is_number_cell(cell)):
        return None
    without_notes = replace(table, notes=[])
    typer = StoredTyper(without_notes, {name: cells[: row + 1]}, source, Declared(numeric={name}))
    with suppress(TreeccError):
        return typer.type_column(name).values
    return None


def _cell_at(cells: Cells, row: int) -> object:
    """Return a cell, or None for a time, which Python may be unable to represent."""
    return None if cells.dtype.kind in "mM" else cells[row]


def _is_empty_at(cells: Cells, row: int) -> bool:
    cell = _cell_at(cells, row)
    return not cell.strip() if isinstance(cell, str) else bool(pd.isna(cells[row : row + 1])[0])


def without_empty_unnamed_columns(columns: Columns) -> dict[str, Cells]:
    """Return the columns without those that a delimiter at the end of each line makes."""
    kept = {}
    for position, (name, cells) in enumerate(columns.items()):
        if not (name == placeholder_name(position) and len(cells) and _blank_cells(cells).all()):
            kept[name] = cells
    return kept or dict(columns)


def _rare_repeated_headers(columns: Columns) -> Any:
    """Return a mask of the rows where one file ended and the next began.

    Data may equal the header too, so these rows must be few, and the only ones with those cells.
    """
    rows = rows_equal_to_names(columns)
    if not rows.any() or rows.mean() > _MAX_HEADER_SHARE or all(map(str.isdecimal, columns)):
        return np.False_
    if all((_cells_equal_to(name, cells) == rows).all() for name, cells in columns.items()):
        return rows
    return np.False_


def _blank_cells(cells: Cells) -> Any:
    if (text := text_of(cells)) is None:
        return pd.isna(cells)
    return pc.equal(pc.ascii_trim_whitespace(text), "").to_numpy()


def _cells_equal_to(name: str, cells: Cells) -> Any:
    if not holds_text(text_of(cells), name):
        return np.zeros(len(cells), np.bool_)
    return pc.equal(pc.utf8_trim(text_of(cells), " \ufeff"), name).to_numpy()


def _rows_where(columns: Columns, test: Callable[[str, Cells], Any]) -> Any:
    """Return a mask of the rows whose every cell passes a test."""
    passing = np.True_
    for name, cells in columns.items():
        passing = passing & test(name, cells)
        if not passing.any():
            break
    return passing
