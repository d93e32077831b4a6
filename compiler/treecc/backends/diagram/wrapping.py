"""Fits text into a few short lines. Widths are in cells: a Chinese character takes two."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

from rich.cells import cell_len, chop_cells

_LINE_CELLS = 26
_STATISTICS_CELLS = 26
_MAX_WHOLE = 40  # a name up to this long is neither broken nor shortened
_MAX_LINES = 3
_WORD = re.compile(r"[^ _/-]*[ _/-]*")


def truncated(text: str, cells: int = _MAX_WHOLE) -> str:
    """Return `text`, cut short with an ellipsis if it is wider than `cells`."""
    if _width(text) <= cells:
        return text
    return chop_cells(text[: 4 * cells], cells - 1)[0] + "…"


@lru_cache(maxsize=4096)
def wrapped(text: str) -> tuple[str, ...]:
    """Break one name or value into a few lines, between words where possible."""
    if _width(text) <= _MAX_WHOLE:
        return (text,)
    return _wrap_words(_WORD.findall(truncated(text, _MAX_WHOLE * _MAX_LINES)), _MAX_WHOLE)


@lru_cache(maxsize=256)
def paragraph(text: str, cells: int) -> tuple[str, ...]:
    """Break all of `text` into lines of at most `cells`, at spaces where possible."""
    return tuple(line.rstrip(" ") for line in _wrap_words(re.findall("[^ ]* ?", text), cells))


def list_lines(items: Sequence[str], cells: int = _LINE_CELLS, most: int = _MAX_LINES) -> list[str]:
    """Write as many of `items` as fit in `most` lines, and then how many are left out."""
    if len(items) == 1:
        return list(wrapped(items[0]))
    lines = _fill_lines(items, 2, cells, most)
    left_out = len(items) - sum(map(len, lines))
    texts = [", ".join(map(truncated, line)) for line in lines]
    if left_out:
        texts.append(truncated(items[-1]) if left_out == 1 else f"+{left_out:,} more")
    return [f"{text}," for text in texts[:-1]] + texts[-1:]


def statistics_lines(*mix: str) -> tuple[str, ...]:
    """Join a node's statistics with dots, into as few lines as fit its box."""
    return tuple(" · ".join(line) for line in _fill_lines(mix, 3, _STATISTICS_CELLS, len(mix)))


def _wrap_words(words: Sequence[str], cells: int) -> tuple[str, ...]:
    """Fill lines of at most `cells` with the words, splitting any word that is wider."""
    pieces = [piece for word in words for piece in chop_cells(word, cells)]
    return tuple("".join(line) for line in _fill_lines(pieces, 0, cells, len(pieces)))


def _fill_lines(items: Sequence[str], separator: int, cells: int, most: int) -> list[list[str]]:
    """Group items into at most `most` lines of `cells`. `separator` is the width between two."""
    lines: list[list[str]] = []
    room = 0
    for item in items:
        width = _width(item)
        if not lines or width > room:
            if len(lines) == most:
                break
            lines.append([])
            room = cells
        lines[-1].append(item)
        room -= width + separator
    return lines


def _width(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)
