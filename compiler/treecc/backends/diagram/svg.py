"""An SVG picture, which needs no Graphviz."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate

from treecc._support.templating import render
from treecc.backends.diagram.cards import PADDING, STYLES, Line
from treecc.backends.diagram.outline import Outline
from treecc.backends.diagram.picture import MARGIN, Picture, Place, emitter


def _drawing(outline: Outline) -> str:
    return render(
        "svg/tree.svg.jinja",
        picture=Picture(outline),
        styles=STYLES,
        margin=MARGIN,
        padding=PADDING,
        stacked=_stacked,
        segments=_segments,
    )


emit = emitter(_drawing)


def _stacked(lines: list[Line], top: float) -> Iterator[tuple[Line, float]]:
    """Each line with its baseline."""
    for line in lines:
        top += STYLES[line.style].height
        yield line, top - 4


def _segments(place: Place) -> Iterator[tuple[str, float, float]]:
    """The colour, x and width of each part of the class bar."""
    bar, width = place.card.box.bar, place.card.width
    left, whole = place.x - width / 2 + PADDING, width - 2 * PADDING
    starts = accumulate((share for _, share in bar), initial=0.0)
    for (colour, share), start in zip(bar, starts, strict=False):
        yield colour, round(left + start * whole, 1), round(share * whole, 1)
