"""Colours that readers with any common colour blindness can tell apart."""

from __future__ import annotations

from functools import lru_cache

# Okabe and Ito's set, then some of Paul Tol's muted one. Further labels reuse them, which is why
# every box also names its label.
LABEL_COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442"),
    *("#332288", "#999933", "#882255", "#44aa99", "#555555"),
)
LOW_COLOUR, HIGH_COLOUR = "#e69f00", "#0072b2"
OTHERS_COLOUR = "#c8ccd2"
WHITE = "#ffffff"


def label_colour(index: int) -> str:
    return LABEL_COLOURS[index % len(LABEL_COLOURS)]


def channels(colour: str) -> tuple[int, int, int]:
    red, green, blue = bytes.fromhex(colour[1:])
    return red, green, blue


@lru_cache(maxsize=1024)
def tint(colour: str, strength: float) -> str:
    """`colour` mixed into white, from 0 (white) to 1."""
    return "#" + bytes(round(255 - (255 - part) * strength) for part in channels(colour)).hex()
