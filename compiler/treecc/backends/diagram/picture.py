"""Positions everything in a top-down picture, and crops a tree to what fits on a slide."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from treecc.backends.diagram.layout import centres
from treecc.backends.diagram.measuring import (
    Line,
    MeasuredBox,
    footnotes,
    measure_boxes,
    text_height,
    text_width,
)
from treecc.backends.diagram.outline import Box, Outline
from treecc.backends.diagram.wrapping import paragraph, truncated
from treecc.explain.scorecard import ScorecardView, check_shown_whole
from treecc.ir import ModelIR

T = TypeVar("T")

MARGIN = 20
# Scaled to a slide, a picture of this size has text of 7 to 9 points.
_SLIDE_WIDTH, _SLIDE_HEIGHT = 1600, 1000
_MAX_BRANCHES_ON_SLIDE = 16
_MAX_NODES_ON_SLIDE = 80
# Cutting so small a tree would save only a row of boxes, and puzzle its reader.
_MAX_LEAVES_NEVER_CUT = 6
_BRANCH_HEIGHT = 34  # from a box down to the labels of its branches
_SWATCH = 18
_MIN_TEXT_WIDTH, _CELL_WIDTH = 560, 7


@dataclass
class Place:
    """A box and its position in the picture, in pixels."""

    measured: MeasuredBox
    x: float = 0.0  # the centre
    y: float = 0.0  # the top of the box
    label_top: float = 0.0
    level_top: float = 0.0  # of the tallest label at this depth


class Picture:
    """The positions of a tree's header, legend, boxes and footer, and the picture's size."""

    def __init__(self, outline: Outline) -> None:
        measured_boxes = list(measure_boxes(outline.boxes))
        self.places = {measured.box.node.id: Place(measured) for measured in measured_boxes}
        tree_width = self._place_across()
        cells = int(max(tree_width, _MIN_TEXT_WIDTH) // _CELL_WIDTH)
        heading = Line("heading", truncated(outline.heading, 100))
        self.header = [heading, *_captions([outline.caption], cells)]
        self.footer = _captions(outline.notes + footnotes(measured_boxes), cells)
        swatches = [Line("caption", text) for _, text in outline.legend]
        texts = self.header + self.footer
        width = max(tree_width, text_width(texts), _SWATCH + text_width(swatches))
        self.legend = list(_legend(outline, width, MARGIN + text_height(self.header)))
        self.footer_top = self._place_down(self.legend[-1][1] + 2 * _SWATCH) + MARGIN // 2
        for place in self.places.values():
            place.x = round(place.x + MARGIN + (width - tree_width) / 2)
        self.width = round(width) + 2 * MARGIN
        self.height = round(self.footer_top) + text_height(self.footer) + MARGIN

    def _place_across(self) -> float:
        """Set the x of every box, and return the tree's width."""
        places = self.places.values()
        index_of = {node_id: index for index, node_id in enumerate(self.places)}
        boxes = [place.measured.box for place in places]
        parents = [index_of[box.parent.id] if box.parent else -1 for box in boxes]
        widths = [max(place.measured.width, text_width(place.measured.label)) for place in places]
        for place, x in zip(places, centres(parents, widths), strict=True):
            place.x = x
        return max(place.x + width / 2 for place, width in zip(places, widths, strict=True))

    def _place_down(self, top: float) -> float:
        """Set the y of every box, one level after another from `top`. Return the tree's bottom."""
        levels: dict[int, list[Place]] = {}
        for place in self.places.values():
            levels.setdefault(place.measured.box.depth, []).append(place)
        y = top
        for depth, level in levels.items():
            level_top = y + _BRANCH_HEIGHT
            heights = [text_height(place.measured.label) + 4 for place in level]
            if depth:
                y = level_top + max(heights)
            for place, height in zip(level, heights, strict=True):
                place.y, place.label_top, place.level_top = y, y - height, level_top
            y += max(place.measured.height for place in level)
        return y


def picture_target(
    draw: Callable[[Outline], T], draw_card: Callable[[ScorecardView], T]
) -> Callable[..., T]:
    """Return a target's `emit` function. It crops a tree for `draw`; a scorecard is drawn whole."""

    def emit(
        model: ModelIR,
        *,
        tree: int = 0,
        max_depth: int | None = None,
        whole: bool = False,
        all_routes: bool = False,
    ) -> T:
        """Draw as much of the tree as fits on a slide, unless `whole` or `max_depth` is given."""
        if model.output.scorecard:
            check_shown_whole(tree, max_depth)
            return draw_card(ScorecardView(model, all_routes=all_routes, in_ascii=False))
        outline = Outline(model, tree, max_depth, all_routes=all_routes)
        if max_depth is None and not whole and outline.tree.n_leaves > _MAX_LEAVES_NEVER_CUT:
            is_small = len(outline.tree.nodes) <= _MAX_NODES_ON_SLIDE
            if not (is_small and _fits_slide(outline)):
                outline.crop_to_largest(partial(_fitting_branches, outline))
        return draw(outline)

    return emit


def _fitting_branches(outline: Outline, kept: set[int], children: list[Box]) -> list[Box]:
    """Return the children to add, if the picture still fits on a slide with them.

    A split shows all its branches or none. Only the root, which must open, may show some.
    """
    fewest = 2 if len(kept) == 1 else len(children)
    for n_shown in range(min(len(children), _MAX_BRANCHES_ON_SLIDE), fewest - 1, -1):
        outline.crop(kept | {child.node.id for child in children[:n_shown]})
        if _fits_slide(outline):
            return children[:n_shown]
    return children[:fewest] if len(kept) == 1 else []


def _fits_slide(outline: Outline) -> bool:
    picture = Picture(outline)
    return picture.width <= _SLIDE_WIDTH and picture.height <= _SLIDE_HEIGHT


def _captions(texts: list[str], cells: int) -> list[Line]:
    """Wrap each text into caption lines of at most `cells` characters."""
    return [Line("caption", line) for text in texts for line in paragraph(text, cells)]


def _legend(outline: Outline, width: float, top: int) -> Iterator[tuple[int, int, str, str]]:
    """Yield the x, y, colour and text of each entry of the legend, wrapping at `width`."""
    x, y = 0, top + 6
    for colour, text in outline.legend:
        needed = _SWATCH + text_width([Line("caption", text)])
        if x and x + needed > width:
            x, y = 0, y + _SWATCH
        yield MARGIN + x, y, colour, text
        x += needed + _SWATCH // 2
