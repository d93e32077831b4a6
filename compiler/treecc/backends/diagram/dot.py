"""Writes a tree in Graphviz's DOT language, and has Graphviz draw it as PNG or PDF."""

from __future__ import annotations

import html
import shutil
import subprocess
from functools import partial
from itertools import accumulate, pairwise

from treecc._support.templating import render
from treecc.backends.diagram.cards import Card, Line, cards_of, footnotes
from treecc.backends.diagram.outline import Box, Outline
from treecc.backends.diagram.picture import picture_target
from treecc.backends.diagram.scorecard import broken_lines, in_columns, panels_of, remarks_of
from treecc.backends.diagram.wrapping import paragraph, truncated
from treecc.errors import TreeccError, option, unknown_name
from treecc.explain.scorecard import PointsCard
from treecc.ir import ModelIR

# Graphviz takes about a second for 2,000 nodes, and a minute for 10,000.
MAX_NODES_DRAWN = 2_000
# Graphviz rejects a string above 16 kB, but joins shorter ones with `+`.
_STRING_CHARACTERS = 2_000
_BAR_POINTS = 80
_LEGEND_COLUMNS = 6
_NOTE_CELLS = 110


def _source(outline: Outline) -> str:
    """Return the DOT text of the tree."""
    cards = cards_of(outline.boxes)
    notes = [outline.caption, *outline.notes, *footnotes(cards)]
    return render(
        "dot/tree.dot.jinja",
        heading=_markup(truncated(outline.heading, 100)),
        notes=[_markup(line) for note in notes for line in paragraph(note, _NOTE_CELLS)],
        legend=[(colour, _markup(text)) for colour, text in outline.legend],
        legend_columns=_LEGEND_COLUMNS,
        is_large=len(cards) > MAX_NODES_DRAWN,
        nodes=map(_node, cards),
        edges=map(_edge, cards[1:]),
    )


def _card_source(card: PointsCard) -> str:
    """Return the DOT text of a scorecard, which is one node that holds a table."""
    return render(
        "dot/scorecard.dot.jinja",
        heading=truncated(card.heading, 100),
        header=broken_lines([card.caption, card.instruction], _NOTE_CELLS),
        columns=in_columns(panels_of(card)),
        footer=broken_lines(remarks_of(card), _NOTE_CELLS),
        markup=_markup,
    )


emit = picture_target(_source, _card_source)


def _node(card: Card) -> tuple[Box, list[Line], list[tuple[str, int]], str]:
    """Return a node's box, its escaped lines, its bar's colours and widths, and its tooltip."""
    box = card.box
    ends = [round(end * _BAR_POINTS) for end in accumulate((s for _, s in box.bar), initial=0.0)]
    bar = [
        (colour, end - start)
        for (colour, _), (start, end) in zip(box.bar, pairwise(ends), strict=True)
        if end > start
    ]
    lines = [Line(line.style, _markup(line.text)) for line in card.lines]
    return box, lines, bar, _tooltip(card.title_hover)


def _edge(card: Card) -> tuple[Box, str, str]:
    """Return the box that an edge leads to, and the edge's quoted label and tooltip."""
    # Graphviz puts a label to the right of its edge; this keeps it close to that one alone.
    indent = " " * (1 + round(card.box.branch_width / 5))
    label = "".join(f"{indent}{_escaped(line.text)}    \\l" for line in card.label)
    return card.box, f'"{label}"', _tooltip(card.label_hover)


def _markup(text: str) -> str:
    r"""Escape text for an HTML-like label, which also expands `\N` and must not be empty."""
    return html.escape(text).replace("\\", "\\\\").replace("]", "&#93;") or " "


def _escaped(text: str) -> str:
    """Escape text for a quoted DOT string."""
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")


def _tooltip(text: str) -> str:
    """Return text as quoted DOT strings joined by `+`, or "" if there is no text."""
    text = text.replace("\\", "\\\\")  # Graphviz reads a tooltip's backslashes twice
    starts = range(0, len(text), _STRING_CHARACTERS)
    return " + ".join(f'"{_escaped(text[at : at + _STRING_CHARACTERS])}"' for at in starts)


FORMATS = ("png", "pdf")

# Sharp on a slide, yet within the 32,767 pixels a side that Graphviz can draw.
_PNG_OPTIONS = ("-Gdpi=144", "-Gsize=200,200")


def render_image(model: ModelIR, format: str, **options: object) -> bytes:
    """Return the tree as a PNG or PDF file, drawn by Graphviz. It takes the options of `emit`."""
    if format not in FORMATS:
        raise unknown_name("image format", format, FORMATS)
    program = shutil.which("dot")
    if program is None:
        raise TreeccError(
            f"{format.upper()} needs Graphviz, whose program 'dot' is not on the PATH; "
            "install it, or use the target 'svg', which needs nothing"
        )
    source = picture_target(partial(_drawable_source, format), _card_source)(model, **options)
    command = [program, f"-T{format}", *(_PNG_OPTIONS if format == "png" else ())]
    drawn = subprocess.run(command, input=source.encode(), capture_output=True)
    if drawn.returncode:
        raise TreeccError(f"Graphviz failed: {drawn.stderr.decode(errors='replace').strip()}")
    return drawn.stdout


def _drawable_source(format: str, outline: Outline) -> str:
    """Return the DOT text of a tree, or refuse one that Graphviz would take too long to draw."""
    if len(outline.boxes) > MAX_NODES_DRAWN:
        deepest = outline.deepest_within(MAX_NODES_DRAWN)
        raise TreeccError(
            f"{format.upper()} is limited to {MAX_NODES_DRAWN:,} nodes; "
            f"cut the tree with {option('max_depth', deepest)}, or use the target 'svg' or 'html'"
        )
    return _source(outline)
