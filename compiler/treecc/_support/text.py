"""Formats users' names and values, counts and amounts for a reader."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

DIGITS = 4  # significant digits in a mean or a score

# Controls, line separators, direction overrides, and what XML or UTF-8 cannot hold.
_UNSHOWABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# Words that the diagrams use for their own routes.
_RESERVED = frozenset({"", "missing", "unseen"})
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]|&~$]|<(?![= ])|(?<![^\W_])_|_(?![^\W_])")
_FORMULA_START = ("=", "+", "-", "@")


def visible(text: str) -> str:
    r"""Return `text` with its control characters written as escapes, such as `\n`."""
    if text.isprintable():
        return text
    return _UNSHOWABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def value_text(value: object) -> str:
    """Return a category as text, in quotes if it could be mistaken for something else."""
    text = str(value)
    is_ambiguous = text in _RESERVED or text != text.strip() or ", " in text
    return visible(f'"{text}"' if is_ambiguous else text)


def inert(text: str) -> str:
    """Return `text`, behind an apostrophe if a spreadsheet would run it as a formula."""
    is_formula = text.lstrip().startswith(_FORMULA_START) and not _NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text


def markdown_text(text: str) -> str:
    """Escape what Markdown would read as formatting."""
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", text)


def csv_cell(value: object) -> str:
    """Return a value as one CSV cell, quoted where necessary. None gives an empty cell."""
    # Semicolons are quoted too, as a spreadsheet in many locales splits on them.
    text = "" if value is None else str(value)
    return '"' + text.replace('"', '""') + '"' if re.search('[",;]', text) else text


def amount(number: float, digits: int = DIGITS) -> str:
    """Format a number to `digits` significant digits, but never round away whole units."""
    is_whole = 10 ** (digits - 1) <= abs(number) < 1e15
    return f"{number:,.0f}" if is_whole else f"{number:,.{digits}g}"


def percent(share: float) -> str:
    """Format a share as a whole percentage. Write 0% or 100% only if that is exact."""
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def fine_percent(share: float) -> str:
    """Format a share as a percentage with one decimal, or with two digits if it is below 1%."""
    if 0 < share < 0.00995:
        return f"{share:.{min(-1 - math.floor(math.log10(share)), 6)}%}"
    return f"{share:.1%}"


def counted(count: int, singular: str, plural: str | None = None) -> str:
    """Return a count with its noun, such as `1 leaf` or `1,200 rows`."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def series(items: Sequence[str], conjunction: str) -> str:
    """Join items as in a sentence, such as `a, b or c`."""
    *first, last = items
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def aligned(rows: Sequence[Sequence[str]], alignments: str) -> list[str]:
    """Return the lines of a table with padded columns.

    `alignments` has "<" (left) or ">" (right) for each column.
    """
    from rich.cells import cell_len

    shown = [[visible(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*shown, strict=True)]

    def padded(cell: str, width: int, alignment: str) -> str:
        gap = " " * (width - cell_len(cell))
        return cell + gap if alignment == "<" else gap + cell

    return ["  ".join(map(padded, row, widths, alignments)).rstrip() for row in shown]
