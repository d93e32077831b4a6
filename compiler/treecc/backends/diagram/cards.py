"""A box's text as styled lines, for the formats that cannot wrap text themselves."""

from __future__ import annotations

from typing import NamedTuple

from treecc.backends.diagram.outline import Box, Edge
from treecc.backends.diagram.wrapping import list_lines, mix_lines, wrapped


class Line(NamedTuple):
    style: str  # title, detail, bar, mix, cut, edge or note
    text: str


def box_lines(box: Box) -> list[Line]:
    lines = [Line("title", text) for text in wrapped(box.title)]
    lines.append(Line("detail", box.detail))
    if box.bar:
        lines.append(Line("bar", ""))
    lines += [Line("mix", text) for text in mix_lines(box.mix)]
    if box.cut:
        lines.append(Line("cut", box.cut))
    return lines


def edge_lines(edge: Edge) -> list[Line]:
    lines = [Line("edge", text) for text in list_lines(edge.items)]
    return [*lines, Line("note", edge.note)] if edge.routes else lines


def hover_text(whole: str, lines: list[Line], style: str | None = None) -> str:
    """`whole` if the lines of this style (or all lines) shorten or break it, else nothing."""
    shown = " ".join(line.text for line in lines if style in (None, line.style))
    return "" if shown == whole else whole
