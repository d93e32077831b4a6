"""Chooses the colours of labels and leaves. The positive label and high numbers are always warm."""

from __future__ import annotations

import colorsys
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

WARM, COOL = "#d55e00", "#0072b2"
OTHERS_COLOUR = "#c8ccd2"
WHITE = "#ffffff"
# Okabe and Ito's set, which readers with any common colour blindness can tell apart, and then
# others. Past those, colour alone is not enough, which is why every box also names its label.
_LABEL_COLOURS = (
    *(COOL, "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#e3d51f", "#332288", "#882255"),
    *("#999933", "#555555", "#8e44d0", "#8c5a2b", "#7fd13b", "#e7298a", "#11552b", "#35d6c8"),
    *("#ffab91", "#b3a2f0", "#111111"),
)
_GOLDEN_RATIO = 0.618034
_MIN_TINT, _MAX_TINT = 0.05, 0.42  # dark text stays legible on the deepest


class Scale(NamedTuple):
    """A diverging colour scale: warm above the centre, cool below, and deeper further out."""

    low: float
    centre: float
    high: float

    def colour(self, number: float) -> str:
        return COOL if number < self.centre else WARM

    def fill(self, number: float) -> str:
        reach = (self.low if number < self.centre else self.high) - self.centre
        return shade(self.colour(number), abs((number - self.centre) / reach) if reach else 0.0)


def label_colours(largest_first: Sequence[int], positive: int) -> dict[int, str]:
    """Return a different colour for each label. The largest get the most distinct ones."""
    others = [label for label in largest_first if label != positive]
    return {positive: WARM} | {label: _label_colour(rank) for rank, label in enumerate(others)}


def channels(colour: str) -> tuple[int, int, int]:
    """Return the red, green and blue of a colour such as `#d55e00`."""
    red, green, blue = bytes.fromhex(colour[1:])
    return red, green, blue


def shade(colour: str, depth: float) -> str:
    """Return a tint of `colour` to put behind text. `depth` runs from 0 (palest) to 1."""
    return _tint(colour, round(_MIN_TINT + min(depth, 1.0) * (_MAX_TINT - _MIN_TINT), 2))


def _label_colour(rank: int) -> str:
    """Return the colour for a label of this rank. Past the fixed list, hues are spread evenly."""
    if rank < len(_LABEL_COLOURS):
        return _LABEL_COLOURS[rank]
    parts = colorsys.hls_to_rgb(rank * _GOLDEN_RATIO % 1, 0.3 + rank % 3 / 7, 0.6)
    return "#" + bytes(round(255 * part) for part in parts).hex()


@lru_cache(maxsize=1024)
def _tint(colour: str, strength: float) -> str:
    """Mix `colour` with white. A strength of 1 keeps it as it is."""
    return "#" + bytes(round(255 - (255 - part) * strength) for part in channels(colour)).hex()
