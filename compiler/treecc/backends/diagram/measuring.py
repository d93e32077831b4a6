"""Breaks a box's text into styled lines and measures them, for formats that cannot wrap text."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from rich.cells import cell_len

from treecc._support.text import visible
from treecc.backends.diagram.outline import Box
from treecc.backends.diagram.wrapping import list_lines, statistics_lines, truncated, wrapped

PADDING = 7
_MIN_WIDTH = 84
_MAX_FOOTNOTE = 3_000  # terminal cells; a longer list of values is cut short


class Style(NamedTuple):
    size: int  # of the font, in pixels
    height: int  # of the line
    fill: str = "#1b1f24"
    weight: str = "normal"
    slant: str = "normal"


_QUIET = "#454c55"
STYLES = {
    "heading": Style(18, 25, weight="bold"),
    "title": Style(15, 19, weight="bold"),
    "edge": Style(13, 16),
    "caption": Style(12, 18, _QUIET),
    "detail": Style(12, 15, _QUIET),
    "mix": Style(12, 15),
    "note": Style(12, 14, _QUIET, slant="italic"),
    "cut": Style(12, 16, _QUIET, slant="italic"),
    "mark": Style(12, 16, weight="bold", slant="italic"),
    "bar": Style(0, 10),
}
# The viewer picks the font, so these are the widest of Helvetica, Arial, DejaVu Sans and Noto Sans,
# in ems. Digits and most letters are not listed: `_ems` has their widths.
_WIDTHS = {
    0.35: " ',.:;Iijl·",
    0.45: "!()-/[\\]frt",
    0.55: '"J`csz',
    0.7: "ABEFKLPSTVXYZ",
    0.85: "#&+<=>^w~≤≥±×мфъыюω",
    1.1: "%@MWm…ÆæŒœЖжМФШшЩщЪЫЮЉљЊњΜ—",
}
_BOLD_WIDENING = 1.15


class Line(NamedTuple):
    """One line of text, and the name of its style in `STYLES`."""

    style: str
    text: str


class MeasuredBox(NamedTuple):
    """A box of the diagram with its text broken into lines. Sizes are in pixels."""

    box: Box
    lines: list[Line]
    label: list[Line]  # of the edge that leads to it
    footnote: str  # the edge's values, if the label shortens them

    @property
    def width(self) -> int:
        return max(_MIN_WIDTH, text_width(self.lines) + 2 * PADDING)

    @property
    def height(self) -> int:
        return text_height(self.lines) + 2 * PADDING

    @property
    def title_hover(self) -> str:
        """The tooltip of the box: its whole title, if the lines shorten or break it."""
        title = self.box.title
        return "" if " ".join(wrapped(title)) == title else title

    @property
    def label_hover(self) -> str:
        """The tooltip of the edge: its whole text, if the label shortens or breaks it."""
        return _hover(self.box.edge.text, self.label)


def measure_boxes(boxes: Iterable[Box]) -> Iterator[MeasuredBox]:
    """Yield each box with its lines. Shortened edge labels get footnotes, numbered in order."""
    n_footnotes = 0
    for box in boxes:
        edge, footnote = box.edge, ""
        label = [Line("edge", text) for text in list_lines(edge.items)]
        is_shortened = len(edge.items) > 1 and _hover(", ".join(edge.items), label)
        if edge.routes:
            label.append(Line("note", edge.note))
        if is_shortened:
            n_footnotes += 1
            label.append(Line("note", f"see note {n_footnotes}"))
            footnote = f"Note {n_footnotes}. {_footnote_text(box)}"
        above = _heading_lines(box.title, box.mark)
        below = _statistics_lines(bool(box.bar), box.mix, box.tally, box.cut)
        yield MeasuredBox(box, [*above, Line("detail", box.detail), *below], label, footnote)


def footnotes(measured_boxes: Iterable[MeasuredBox]) -> list[str]:
    return [measured.footnote for measured in measured_boxes if measured.footnote]


def text_height(lines: Iterable[Line]) -> int:
    return sum(STYLES[line.style].height for line in lines)


def text_width(lines: Iterable[Line]) -> int:
    return max(map(_line_width, lines), default=0)


@lru_cache(maxsize=4096)
def _heading_lines(title: str, mark: str) -> tuple[Line, ...]:
    """Return the lines of a box that come before its id."""
    lines = [Line("title", text) for text in wrapped(title)]
    return (*lines, Line("mark", mark)) if mark else tuple(lines)


@lru_cache(maxsize=4096)
def _statistics_lines(
    has_bar: bool, mix: tuple[str, ...], tally: str, cut: str
) -> tuple[Line, ...]:
    """Return the lines of a box that follow its id."""
    lines = [Line("bar", "")] if has_bar else []
    lines += [Line("mix", text) for text in statistics_lines(*mix)]
    if tally:
        lines.append(Line("detail", tally))
    if cut:
        lines.append(Line("cut", cut))
    return tuple(lines)


def _footnote_text(box: Box) -> str:
    """Return the column and the list of values of the edge that leads to `box`."""
    whole = ", ".join(box.edge.items)
    shown = truncated(whole, _MAX_FOOTNOTE)
    rest = "" if shown == whole else f" (the target 'rules' lists all {len(box.edge.items):,})"
    return f"{visible(str(box.parent and box.parent.feature))}: {shown}{rest}"


def _hover(whole: str, lines: Iterable[Line]) -> str:
    """Return `whole` if the lines shorten or break it, and "" otherwise."""
    return "" if " ".join([line.text for line in lines]) == whole else whole


@lru_cache(maxsize=4096)
def _line_width(line: Line) -> int:
    """Estimate a line's width in pixels, erring on the wide side."""
    style = STYLES[line.style]
    ems = sum(map(_ems, line.text)) * (_BOLD_WIDENING if style.weight == "bold" else 1.0)
    return math.ceil(ems * style.size)


@lru_cache(maxsize=4096)
def _ems(character: str) -> float:
    """Estimate a character's width as a multiple of the font size."""
    letter = unicodedata.normalize("NFD", character)[0]  # an accent adds no width
    for ems, characters in _WIDTHS.items():
        if letter in characters:
            return ems
    if character.isupper():
        return 0.8
    n_cells = cell_len(character)
    if n_cells == 1:
        return 0.65 if letter.isascii() else 0.7
    return 1.05 if n_cells else 0.0
