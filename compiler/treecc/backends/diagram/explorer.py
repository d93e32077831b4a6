"""Builds the JSON data that the page's script reads: the trees to explore, and the form's."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from treecc._support.text import visible
from treecc.backends.diagram.form import Json, form_data, unit_data
from treecc.backends.diagram.measuring import (
    PADDING,
    STYLES,
    MeasuredBox,
    measure_boxes,
    text_width,
)
from treecc.backends.diagram.outline import Box, Outline
from treecc.explain.conditions import short_threshold, threshold_text
from treecc.explain.units import rounded_number
from treecc.explain.user_settings import settings_notes
from treecc.ir import Feature, ModelIR, Node
from treecc.ir.valueset import thresholds

# These keep a page to a few megabytes, and quick to write.
_MAX_BOXES = 12_000
_MAX_BOXES_PER_ENSEMBLE_TREE = 500
_MAX_TREES = 20
_MAX_LEAVES_READ = 2_000
_ENSEMBLE_DIGITS = 6  # of a predicted number


def offered_trees(model: ModelIR, first: int) -> range:
    """Return the numbers of the trees that the page holds, besides tree `first`."""
    affordable = _MAX_LEAVES_READ // model.trees[first].n_leaves
    return range(min(len(model.trees), _MAX_TREES, max(2, affordable)))


def explorer_data(outlines: Sequence[Outline], *, has_form: bool) -> Json:
    """Return the page's data. The page opens on the first of `outlines`.

    Each outline is cropped to its share of the boxes that a page may hold.
    """
    first, model = outlines[0], outlines[0].model
    n_boxes = _MAX_BOXES // len(outlines)
    if len(outlines) > 1:
        n_boxes = min(n_boxes, _MAX_BOXES_PER_ENSEMBLE_TREE)
    for outline in outlines:
        if len(outline.tree.nodes) > n_boxes:
            outline.crop_to_largest(partial(_children_within, n_boxes))
    return {
        "target": visible(model.output.name),
        "labels": first.label_texts,
        "colours": [first.label_colours[label] for label in range(len(first.label_texts))],
        "positive": model.positive_index,
        "nTrees": len(model.trees),
        "steering": settings_notes(model),
        "isAdditive": first.is_additive,
        "styles": {name: style._asdict() for name, style in STYLES.items()},
        "padding": PADDING,
        "unit": unit_data(model.output.unit),
        "digits": first.digits if model.is_single_tree else _ENSEMBLE_DIGITS,
        **(form_data(model) if has_form else {}),
        "trees": [_tree(outline) for outline in outlines],
    }


def _children_within(n_boxes: int, kept: set[int], children: list[Box]) -> list[Box]:
    """Return the children to add without passing `n_boxes`. Only the root may show just some."""
    room = n_boxes - len(kept)
    return children[:room] if len(children) <= room or len(kept) == 1 else []


def _tree(outline: Outline) -> Json:
    """Return one tree as `readTree` in tree.js takes it."""
    splits = [box.node for box in outline.boxes if not box.node.is_leaf]
    return {
        "number": int(outline.number),
        "heading": outline.heading,
        "caption": outline.caption,
        "legend": outline.legend,
        "notes": outline.notes,
        "nodes": [_node(outline, measured) for measured in measure_boxes(outline.boxes)],
        "splits": {node.id: facts for node in splits if (facts := _split(outline, node))},
    }


def _node(outline: Outline, measured: MeasuredBox) -> list[object]:
    """Return a node as a list, which keeps a large page small. `readNode` in tree.js names it."""
    box, node = measured.box, measured.box.node
    term = outline.routes.term(box.path[str(box.parent.feature)]) if box.parent else ""
    return [
        *(node.id, box.depth, node.is_leaf, node.rows, box.title, outline.text(node)),
        *(outline.tally(node), box.edge.text, term, measured.footnote),
        *(measured.lines, measured.label, measured.width, text_width(measured.label)),
        *(*outline.colours(node), box.branch_width),
        [(colour, round(share, 3)) for colour, share in box.bar],
    ]


def _split(outline: Outline, node: Node) -> Json:
    """Return a split's exact threshold if it is shown rounded, and its histogram if it has one."""
    model = outline.model
    cuts = thresholds(outline.tree.branches(node))
    if len(cuts) != 1:
        return {}
    feature, (exact,) = model.feature_named[str(node.feature)], cuts
    shown, facts = short_threshold(feature, outline.routes.with_rounding(node), exact), Json()
    if shown != exact:
        facts["rounding"] = [*sorted((shown, exact)), threshold_text(feature, exact)]
    if model.profile and (histogram := model.profile.histograms.get(node.id)):
        steps = range(1 - histogram.below, len(histogram.counts) - histogram.below)
        with suppress(OverflowError):  # a bin of dates may end outside the calendar
            facts["histogram"] = {
                "edges": [_edge_text(feature, shown, histogram.width, step) for step in steps],
                "below": histogram.below,
                "counts": histogram.counts,
                "means": histogram.means,
            }
    return facts


def _edge_text(feature: Feature, threshold: float, width: float, step: int) -> str:
    """Write the edge of a histogram's bin that lies `step` bins from the threshold."""
    edge = threshold + step * width
    if feature.time_unit or not step:
        return threshold_text(feature, edge)
    edge = round(edge, 2 - math.floor(math.log10(width))) + 0.0
    return rounded_number(edge, feature.parsing.unit, 10)
