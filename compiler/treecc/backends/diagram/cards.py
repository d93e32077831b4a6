"""A box's text as styled lines of a known size, for the formats that cannot wrap text."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from rich.cells import cell_len

from treecc._support.text import visible
from treecc.backends.diagram.outline import Box
from treecc.backends.diagram.wrapping import clipped, list_lines, mix_lines, wrapped

PADDING = 7
_MIN_WIDTH = 84
_MAX_FOOTNOTE = 3_000  # cells; a page of values helps nobody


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
    style: str
    text: str


class Card(NamedTuple):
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
        return _hover(self.box.title, (line for line in self.lines if line.style == "title"))

    @property
    def label_hover(self) -> str:
        return _hover(self.box.edge.text, self.label)


def cards_of(boxes: Iterable[Box]) -> list[Card]:
    """With their footnotes numbered in order."""
    cards, n_footnotes = [], 0
    for box in boxes:
        edge, footnote = box.edge, ""
        label = [Line("edge", text) for text in list_lines(edge.items)]
        is_shortened = len(edge.items) > 1 and _hover(", ".join(edge.items), label)
        if edge.routes:
            label.append(Line("note", edge.note))
        if is_shortened:
            n_footnotes += 1
            label.append(Line("note", f"see note {n_footnotes}"))
            footnote = f"Note {n_footnotes}. {_spelt_out(box)}"
        cards.append(Card(box, _box_lines(box), label, footnote))
    return cards


def footnotes(cards: Iterable[Card]) -> list[str]:
    return [card.footnote for card in cards if card.footnote]


def text_height(lines: Iterable[Line]) -> int:
    return sum(STYLES[line.style].height for line in lines)


def text_width(lines: Iterable[Line]) -> int:
    return max(map(_line_width, lines), default=0)


def _box_lines(box: Box) -> list[Line]:
    lines = [Line("title", text) for text in wrapped(box.title)]
    if box.mark:
        lines.append(Line("mark", box.mark))
    lines.append(Line("detail", box.detail))
    if box.bar:
        lines.append(Line("bar", ""))
    lines += [Line("mix", text) for text in mix_lines(*box.mix)]
    if box.tally:
        lines.append(Line("detail", box.tally))
    if box.cut:
        lines.append(Line("cut", box.cut))
    return lines


def _spelt_out(box: Box) -> str:
    whole = ", ".join(box.edge.items)
    shown = clipped(whole, _MAX_FOOTNOTE)
    rest = "" if shown == whole else f" (the target 'rules' lists all {len(box.edge.items):,})"
    return f"{visible(str(box.parent and box.parent.feature))}: {shown}{rest}"


def _hover(whole: str, lines: Iterable[Line]) -> str:
    """`whole` if the lines shorten or break it, else nothing."""
    return "" if " ".join(line.text for line in lines) == whole else whole


@lru_cache(maxsize=4096)
def _line_width(line: Line) -> int:
    style = STYLES[line.style]
    ems = sum(map(_ems, line.text)) * (_BOLD_WIDENING if style.weight == "bold" else 1.0)
    return math.ceil(ems * style.size)


@lru_cache(maxsize=4096)
def _ems(character: str) -> float:
    letter = unicodedata.normalize("NFD", character)[0]  # an accent adds no width
    for ems, characters in _WIDTHS.items():
        if letter in characters:
            return ems
    if character.isupper():
        return 0.8
    return (0.0, 0.65 if letter.isascii() else 0.7, 1.05)[cell_len(character)]
