"""Fits a box's text into a few short lines. Widths are in cells: a Chinese character takes two."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from rich.cells import cell_len, chop_cells

LINE_CELLS = 26
_MOST_LINES = 3


def clipped(text: str, cells: int = LINE_CELLS) -> str:
    if cell_len(text) <= cells:
        return text
    return chop_cells(text[: 4 * cells], cells - 1)[0] + "…"


@lru_cache(maxsize=4096)
def wrapped(text: str) -> tuple[str, ...]:
    """One name or value, broken between words where it can be."""
    if cell_len(text) <= LINE_CELLS:
        return (text,)
    words = clipped(text, LINE_CELLS * _MOST_LINES).split(" ")
    pieces = [piece for word in words for piece in chop_cells(word, LINE_CELLS)]
    return tuple(" ".join(line) for line in _filled(pieces, 1, LINE_CELLS, len(pieces)))


def list_lines(items: Sequence[str], cells: int = LINE_CELLS, most: int = _MOST_LINES) -> list[str]:
    """As many of `items` as fit, and how many are left out."""
    if len(items) == 1:
        return list(wrapped(items[0])) if most > 1 else [clipped(items[0], cells)]
    lines = _filled(items, 2, cells, most)
    left_out = len(items) - sum(map(len, lines))
    texts = [", ".join(line) for line in lines] + [f"+{left_out:,} more"] * (left_out > 0)
    return [f"{text}," for text in texts[:-1]] + texts[-1:]


def mix_lines(mix: Sequence[str]) -> list[str]:
    """Every entry of a class mix. A long label is shortened, never its share."""
    entries = [f"{clipped(label)} {share}" for label, _, share in (m.rpartition(" ") for m in mix)]
    return [" · ".join(line) for line in _filled(entries, 3, LINE_CELLS + 5, len(mix))]


def _filled(items: Sequence[str], separator: int, cells: int, most: int) -> list[list[str]]:
    lines: list[list[str]] = []
    room = 0
    for item in items:
        item = clipped(item, cells)
        if not lines or cell_len(item) > room:
            if len(lines) == most:
                break
            lines.append([])
            room = cells
        lines[-1].append(item)
        room -= cell_len(item) + separator
    return lines
