"""Finding the header among the first rows of a sheet or a delimited file.

People put titles above a table, spread its names over two rows, or leave them out.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

from treecc.errors import TreeccError, option, option_name
from treecc.ir.parsing import NA_TOKENS
from treecc.options.reading import SourceOptions
from treecc.tables.readers.raw import header_option

Rows = Sequence[Sequence[str]]

SAMPLE_ROWS = 200
"""How many rows are examined to find the delimiter and the header."""

_MIN_ROWS_TO_COMPARE = 4
_NUMBER_OR_DATE = re.compile(r"[-+(]?[$€£¥₹]? ?[.,]?\d[\d.,:/ T-]*([eE][-+]?\d+)?[%$€£¥₹]?\)?")
_EXCEL_DELIMITER_LINE = re.compile(r"sep=.?", re.IGNORECASE)


class Header(NamedTuple):
    names: list[str]
    has_names: bool  # False if `names` are made up
    first_data_row: int  # a position in the rows that were given
    doubt: str | None = None  # the message, if the header looks like data


class _Fit(Enum):
    """How a cell compares with the cells below it."""

    WORD_OVER_NUMBERS = auto()
    KNOWN_NUMBER = auto()  # a number that its column holds again
    NEW_NUMBER = auto()
    KNOWN_TEXT = auto()
    NEW_CATEGORY = auto()  # text that is absent from a column of few values


_FITS_OF_NAMES = {_Fit.WORD_OVER_NUMBERS, _Fit.NEW_CATEGORY}


def find_header(rows: Rows, file_name: str, options: SourceOptions, notes: list[str]) -> Header:
    """Return the header of a table that starts with these rows, and note any skipped titles."""
    if all(map(is_blank, rows)):
        raise TreeccError(f"{file_name!r} is empty")
    if options.header:
        start = options.header - 1
        if start >= len(rows) or is_blank(rows[start]):
            given = header_option(options.header)
            raise TreeccError(f"{given}: that row of {file_name!r} is empty")
        return Header(list(rows[start]), True, start + 1)

    start = _table_start(rows, is_headless=options.header == 0)
    for row in rows[:start]:
        if not is_blank(row) and not _EXCEL_DELIMITER_LINE.fullmatch(row[0]):
            notes.append(f"Skipped {' '.join(row).strip()[:60]!r} above the table.")
    first = list(rows[start])
    is_data = _looks_like_data(first, rows[start + 1 :])
    if options.header == 0 or (is_data and options.names):
        return Header([f"column{n}" for n in range(1, len(first) + 1)], False, start)
    if is_data:
        doubt = (
            f"{file_name!r} seems to have no header: row {start + 1} ({', '.join(first)[:60]!r}) "
            f"looks like data. Give {header_option(0)}, "
            f"or {header_option(start + 1)} if those are names"
        )
        return Header(first, True, start + 1, doubt)
    _refuse_two_rows_of_names(rows, start, file_name)
    return Header(first, True, start + 1)


def is_blank(row: Sequence[str]) -> bool:
    return not any(cell.strip() for cell in row)


def usual_width(rows: Rows) -> tuple[int, int]:
    """Return the most common number of cells in a row, and how many rows have it."""
    widths = Counter(len(row) for row in rows if not is_blank(row))
    return max(widths.items(), key=lambda item: (item[1], item[0]), default=(0, 0))


def _table_start(rows: Rows, is_headless: bool) -> int:
    """Return the position of the first row that is not a title, a comment or export details."""
    width, _ = usual_width(rows)
    body = [row for row in rows if len(row) == width]
    n_used_columns = sum(not is_blank(column) for column in zip(*body, strict=True))
    filled = [position for position, row in enumerate(rows) if not is_blank(row)]
    for position in filled[:-1]:
        row = rows[position]
        n_filled = sum(bool(cell.strip()) for cell in row)
        # One empty corner cell is how pandas and R head a column of row names.
        n_names = n_filled if row[0].strip() else n_filled + 1
        could_be_first = len(row) == width and (is_headless or n_names >= n_used_columns)
        is_set_apart = is_blank(rows[position + 1]) or row[0].rstrip().endswith(":")
        may_be_title = not is_headless and (is_set_apart or not could_be_first)
        if may_be_title and _starts_with_names(rows[position + 1 :]):
            continue
        is_comment = row[0].startswith(("#", "```")) or _EXCEL_DELIMITER_LINE.fullmatch(row[0])
        is_sparse = n_filled <= n_used_columns / 2
        is_title = is_sparse or is_set_apart or (is_comment and len(row) != width)
        if could_be_first or not is_title:
            return position
    return filled[0]


def _refuse_two_rows_of_names(rows: Rows, start: int, file_name: str) -> None:
    """Raise an error if the row above or below the header at `start` holds column names too."""
    for upper in (start - 1, start):
        if upper < 0 or not (names := _names_of_two_rows(rows[upper:])):
            continue
        if upper < start and all(map(str.strip, rows[start])):
            continue  # the header is complete without the title above it
        listed = ",".join(names) if option_name("names") != "names" else names
        raise TreeccError(
            f"{file_name!r} has two header rows: the column names are spread over rows "
            f"{upper + 1} and {upper + 2}. Give {header_option(upper + 2)} "
            f"{option('names', listed)}"
        )
    if _starts_with_names(rows[start + 1 :]):
        raise TreeccError(
            f"{file_name!r}: row {start + 1} and the row below it both look like column names. "
            f"Give {header_option(start + 2)} if the first is a title; remove a row of units"
        )


def _names_of_two_rows(rows: Rows) -> list[str] | None:
    """Return one name for each column, if the first row has headings that span several columns.

    The second row then names the columns under each heading, as in a survey's export.
    """
    if len(rows) < 2 + _MIN_ROWS_TO_COMPARE or len(rows[0]) != len(rows[1]):
        return None
    upper, lower = ([cell.strip() for cell in row] for row in rows[:2])
    spanned = [position for position in range(1, len(upper)) if not upper[position]]
    if not spanned or sum(map(bool, upper)) < 2 or not all(lower[at] for at in spanned):
        return None
    fits = set(_fits(lower, rows[2:]))
    if not fits & _FITS_OF_NAMES or fits & {_Fit.KNOWN_NUMBER, _Fit.NEW_NUMBER}:
        return None
    names: list[str] = []
    heading = ""
    for position, (top, bottom) in enumerate(zip(upper, lower, strict=True)):
        heading = top or heading
        is_alone = top and position + 1 not in spanned
        names.append(top if is_alone else f"{heading} {bottom}".strip())
    return [name.replace(",", "") for name in names]  # the option separates names with commas


def _looks_like_data(first: Sequence[str], rest: Rows) -> bool:
    """Return whether a row resembles the rows below it more than it resembles names."""
    first = [cell.strip() for cell in first]
    fits: Counter[_Fit] = Counter()
    for fit in _fits(first, rest):
        if fit is _Fit.WORD_OVER_NUMBERS:
            return False
        fits[fit] += 1
    if _counts_up(first) and set(fits) != {_Fit.KNOWN_NUMBER}:
        return False
    n_numbers = fits[_Fit.KNOWN_NUMBER] + fits[_Fit.NEW_NUMBER]
    # Text counts for less, because one name may be among its own values, as with y and n.
    return 2 * n_numbers + fits[_Fit.KNOWN_TEXT] - fits[_Fit.NEW_CATEGORY] >= 2


def _starts_with_names(rows: Rows) -> bool:
    """Return whether the first row that is not blank plainly names the columns below it."""
    filled = [row for row in rows if not is_blank(row)]
    if len(filled) <= _MIN_ROWS_TO_COMPARE:
        return False
    first = [cell.strip() for cell in filled[0]]
    if not all(map(_is_present, first)):
        return False
    fits = []
    for fit in _fits(first, filled[1:]):
        if fit not in _FITS_OF_NAMES:
            return False
        fits.append(fit)
    return _Fit.WORD_OVER_NUMBERS in fits and len(fits) >= 2


def _fits(first: Sequence[str], rest: Rows) -> Iterator[_Fit]:
    """Yield how each cell of a trimmed row compares with its column, where that tells anything."""
    body = [row for row in rest if len(row) == len(first) and not is_blank(row)]
    body = [row for row in body if not _repeats(row, first)]
    for cell, column in zip(first, zip(*body, strict=True), strict=False):
        below = set(map(str.strip, column))
        present = list(filter(_is_present, below))
        if not present or not _is_present(cell):
            continue
        if not all(map(_NUMBER_OR_DATE.fullmatch, present)):
            if cell in below:
                yield _Fit.KNOWN_TEXT
            elif len(below) <= len(column) / 2:
                yield _Fit.NEW_CATEGORY
        elif _NUMBER_OR_DATE.fullmatch(cell):
            yield _Fit.KNOWN_NUMBER if cell in below else _Fit.NEW_NUMBER
        else:
            yield _Fit.WORD_OVER_NUMBERS


def _repeats(row: Sequence[str], header: Sequence[str]) -> bool:
    """Return whether a row is the header again, as in joined files, with any byte-order mark."""
    cells = (cell.strip().lstrip("\ufeff") for cell in row)
    return all(cell == name for cell, name in zip(cells, header, strict=True))


def _is_present(cell: str) -> bool:
    return bool(cell) and cell.lower() not in NA_TOKENS


def _counts_up(row: Sequence[str]) -> bool:
    """Return whether a row names most of its columns 0, 1, 2 or 2019, 2020, 2021."""
    numbers = [int(cell) for cell in row if cell.isdecimal() and len(cell) <= 4]
    is_run = all(second == first + 1 for first, second in pairwise(numbers))
    return is_run and len(numbers) >= max(3, len(row) - 2)
