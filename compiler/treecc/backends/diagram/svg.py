"""Draws a tree as an SVG picture, without Graphviz."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate

from treecc._support.templating import render
from treecc.backends.diagram.measuring import PADDING, STYLES, Line
from treecc.backends.diagram.outline import Outline
from treecc.backends.diagram.picture import MARGIN, Picture, Place, picture_target
from treecc.backends.diagram.scorecard import card_svg


def _drawing(outline: Outline) -> str:
    return render(
        "svg/tree.svg.jinja",
        picture=Picture(outline),
        styles=STYLES,
        margin=MARGIN,
        padding=PADDING,
        stacked=_stacked,
        bar_parts=_bar_parts,
    )


emit = picture_target(_drawing, card_svg)


def _stacked(lines: list[Line], top: float) -> Iterator[tuple[Line, float]]:
    """Yield each line with the y of its baseline, going down from `top`."""
    for line in lines:
        top += STYLES[line.style].height
        yield line, top - 4


def _bar_parts(place: Place) -> Iterator[tuple[str, float, float]]:
    """Yield the colour, x and width of each part of a box's bar of probabilities."""
    bar, width = place.measured.box.bar, place.measured.width
    left, whole = place.x - width / 2 + PADDING, width - 2 * PADDING
    starts = accumulate((share for _, share in bar), initial=0.0)
    for (colour, share), start in zip(bar, starts, strict=False):
        yield colour, round(left + start * whole, 1), round(share * whole, 1)
