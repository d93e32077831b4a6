"""Writes a tree as a Mermaid flowchart, for Markdown."""

from __future__ import annotations

import re

from treecc._support.templating import render
from treecc.backends.diagram.measuring import Line, MeasuredBox, footnotes, measure_boxes
from treecc.backends.diagram.outline import Box, Outline
from treecc.backends.diagram.picture import picture_target
from treecc.backends.diagram.scorecard import Panel, broken_lines, panels_of, remarks_of
from treecc.backends.diagram.wrapping import paragraph, truncated
from treecc.errors import TreeccError, option_name
from treecc.explain.scorecard import ScorecardView

# Mermaid's defaults for maxEdges and maxTextSize, which a diagram cannot raise for itself.
_MAX_EDGES = 500
_MAX_CHARACTERS = 50_000
_MAX_HOVER = 2_000
_NOTE_CELLS = 38  # Mermaid wraps a longer line again

# What Mermaid reads as its own syntax, HTML, Markdown, mathematics or an icon.
_SPECIAL = re.compile(r"""["'#&<>`\\$*_~;\[\]{}|]|:(?! )|%(?=%)|^[-+]|(?<=\d)[.)](?= |$)""")
_SPECIAL_IN_HOVER = re.compile(r"""["#<`]|&(?=\w+;)|%(?=%)""")
# Mermaid 11 finds a line break, mathematics or an icon even in escaped text, unless an invisible
# word joiner breaks it up.
_STILL_SPECIAL = re.compile(r"(?<=\\)(?=n)|(?<=\$)(?=\$)|(?<=:)(?=fa-)")
_TAGS = {"title": "b", "mark": "b", "note": "i", "cut": "i"}


def _within_limits(outline: Outline) -> str:
    """Return the flowchart, or refuse a tree that is too large for Mermaid to draw."""
    if len(outline.boxes) <= _MAX_EDGES:
        text = _flowchart(outline)
        if len(text.encode("utf-16-le")) <= 2 * _MAX_CHARACTERS:
            return text
    raise TreeccError(
        f"Mermaid draws at most {_MAX_EDGES} edges and {_MAX_CHARACTERS:,} characters; "
        f"show less of the tree with {option_name('max_depth')}, or use the target 'svg' or 'html'"
    )


def _card_flowchart(card: ScorecardView) -> str:
    """Return a scorecard as a chain of boxes, or refuse one that is too large for Mermaid."""
    notes = broken_lines([card.instruction, *remarks_of(card)], 2 * _NOTE_CELLS)
    text = render(
        "mermaid/scorecard.mmd.jinja",
        heading=_escaped(f"{truncated(card.heading, 100)}: {card.caption}"),
        boxes=list(map(_panel_label, panels_of(card))),
        has_totals=bool(card.totals),
        notes=_label([Line("caption", note) for note in notes]),
    )
    if len(text.encode("utf-16-le")) > 2 * _MAX_CHARACTERS:
        raise TreeccError(
            f"Mermaid draws at most {_MAX_CHARACTERS:,} characters; use the target 'svg' or 'html'"
        )
    return text


def _panel_label(panel: Panel) -> str:
    """Return the label of a scorecard's box: its title, and each row with its figures."""
    lines = [Line("title", panel.title)]
    for row in panel.rows:
        named = zip(panel.headings, row.figures, strict=True)
        figures = ", ".join(f"{heading} {figure}" for heading, figure in named if figure)
        *first, last = row.lines
        lines += [Line("mix", text) for text in (*first, f"{last} → {figures}")]
    return _label(lines)


emit = picture_target(_within_limits, _card_flowchart)


def _flowchart(outline: Outline) -> str:
    """Return the Mermaid text of the tree, whatever its size."""
    measured_boxes = list(measure_boxes(outline.boxes))
    styled: dict[tuple[str, str], list[int]] = {}
    edges_by_width: dict[int, list[int]] = {}
    for position, box in enumerate(outline.boxes):
        if box.node.is_leaf or box.cut:
            styled.setdefault((box.fill, box.colour), []).append(box.node.id)
        if box.parent:
            edges_by_width.setdefault(round(0.6 * box.branch_width), []).append(position - 1)
    notes = outline.notes + footnotes(measured_boxes)
    if outline.is_cut:
        notes.insert(0, outline.caption)
    lines = [Line("caption", line) for note in notes for line in paragraph(note, _NOTE_CELLS)]
    return render(
        "mermaid/tree.mmd.jinja",
        caption=outline.caption,
        heading=_escaped(truncated(outline.heading, 100)),
        boxes=list(map(_entry, measured_boxes)),
        notes=_label(lines),
        styled=styled,
        edges_by_width=edges_by_width,
    )


def _entry(measured: MeasuredBox) -> tuple[Box, str, str, str]:
    """Return a box with its label, its edge's label and one tooltip for both.

    Mermaid has no tooltips on edges.
    """
    hover = " → ".join(filter(None, (measured.label_hover, measured.title_hover)))
    tooltip = _escaped(truncated(hover, _MAX_HOVER), _SPECIAL_IN_HOVER)
    return measured.box, _label(measured.lines), _label(measured.label), tooltip


def _label(lines: list[Line]) -> str:
    return "<br>".join(_tagged(line) for line in lines if line.style != "bar")


def _tagged(line: Line) -> str:
    """Return a line, escaped and inside the HTML tag for its style."""
    text, tag = _escaped(_STILL_SPECIAL.sub("\u2060", line.text)), _TAGS.get(line.style)
    return f"<{tag}>{text}</{tag}>" if tag else text


def _escaped(text: str, special: re.Pattern[str] = _SPECIAL) -> str:
    """Replace each `special` character with Mermaid's numeric entity."""
    return special.sub(lambda match: f"#{ord(match[0])};", text)
