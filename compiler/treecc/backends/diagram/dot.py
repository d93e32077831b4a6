"""Writes a tree in Graphviz's DOT language, and has Graphviz draw it as PNG or PDF."""

from __future__ import annotations

import html
import shutil
import subprocess
from functools import lru_cache, partial
from itertools import accumulate, pairwise

from treecc._support.templating import render
from treecc.backends.diagram.measuring import Line, MeasuredBox, measure_boxes
from treecc.backends.diagram.outline import Bar, Outline
from treecc.backends.diagram.picture import picture_target
from treecc.backends.diagram.scorecard import broken_lines, in_columns, panels_of, remarks_of
from treecc.backends.diagram.wrapping import paragraph, truncated
from treecc.errors import TreeccError, option, unknown_name
from treecc.explain.scorecard import ScorecardView
from treecc.ir import ModelIR, Node

# Graphviz takes about a second for 2,000 nodes, and a minute for 10,000.
MAX_NODES_DRAWN = 2_000
# Graphviz rejects a string above 16 kB, but joins shorter ones with `+`.
_STRING_CHARACTERS = 2_000
_BAR_POINTS = 80
_LEGEND_COLUMNS = 6
_NOTE_CELLS = 110
# The markup around a line of each style.
_TAGS = {
    "title": ('<font point-size="14"><b>', "</b></font>"),
    "detail": ('<font color="#4d5560">', "</font>"),
    "mark": ("<b><i>", "</i></b>"),
    "cut": ("<i>", "</i>"),
}


def _source(outline: Outline) -> str:
    """Return the DOT text of the tree."""
    nodes, edges, notes = [], [], [outline.caption, *outline.notes]
    for measured in measure_boxes(outline.boxes):
        nodes.append(_node(measured))
        if measured.box.parent is not None:
            edges.append(_edge(measured.box.parent, measured))
        if measured.footnote:
            notes.append(measured.footnote)
    return render(
        "dot/tree.dot.jinja",
        heading=_markup(truncated(outline.heading, 100)),
        notes=[_markup(line) for note in notes for line in paragraph(note, _NOTE_CELLS)],
        legend=[(colour, _markup(text)) for colour, text in outline.legend],
        legend_columns=_LEGEND_COLUMNS,
        is_large=len(nodes) > MAX_NODES_DRAWN,
        nodes=nodes,
        edges=edges,
    )


def _card_source(card: ScorecardView) -> str:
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


def _node(measured: MeasuredBox) -> str:
    """Return the statement of a node. Its label is a table with a row for each line."""
    box = measured.box
    rows = "".join(
        [_bar_row(box.bar) if line.style == "bar" else _row(line) for line in measured.lines]
    )
    attributes = f'label=<<table border="0" cellspacing="0" cellpadding="1">{rows}</table>>'
    if box.node.is_leaf:
        attributes += f', style="filled,rounded", color="{box.colour}", fillcolor="{box.fill}"'
    if box.mark:
        attributes += ", penwidth=3"
    if box.cut:
        attributes += f', style="filled,dashed", fillcolor="{box.fill}"'
    if hover := measured.title_hover:
        attributes += f", tooltip={_tooltip(hover)}"
    return f"{box.node.id} [{attributes}]"


@lru_cache(maxsize=4096)
def _row(line: Line) -> str:
    opening, closing = _TAGS.get(line.style, ("", ""))
    return f"<tr><td>{opening}{_markup(line.text)}{closing}</td></tr>"


@lru_cache(maxsize=4096)
def _bar_row(bar: Bar) -> str:
    """Return a row that holds the bar of probabilities, as a table of coloured cells."""
    ends = [round(end * _BAR_POINTS) for end in accumulate((s for _, s in bar), initial=0.0)]
    cells = "".join(
        f'<td width="{end - start}" height="6" bgcolor="{colour}"></td>'
        for (colour, _), (start, end) in zip(bar, pairwise(ends), strict=True)
        if end > start
    )
    table = f'<table border="0" cellspacing="0" cellpadding="0"><tr>{cells}</tr></table>'
    return f"<tr><td>{table}</td></tr>"


def _edge(parent: Node, measured: MeasuredBox) -> str:
    """Return the statement of the edge that leads to a box."""
    indent, pen_width = _edge_style(measured.box.branch_width)
    label = "".join([f"{indent}{_escaped(line.text)}    \\l" for line in measured.label])
    attributes = f'label="{label}", penwidth={pen_width}'
    if hover := measured.label_hover:
        attributes += f", labeltooltip={_tooltip(hover)}"
    return f"{parent.id} -> {measured.box.node.id} [{attributes}]"


@lru_cache(maxsize=256)
def _edge_style(branch_width: float) -> tuple[str, str]:
    """Return the spaces before each line of an edge's label, and the edge's width in points."""
    # Graphviz puts a label to the right of its edge; the spaces keep it clear of a wide one.
    return " " * (1 + round(branch_width / 5)), str(round(0.7 * branch_width, 1))


def _markup(text: str) -> str:
    r"""Escape text for an HTML-like label, which also expands `\N` and must not be empty."""
    return html.escape(text).replace("\\", "\\\\").replace("]", "&#93;") or " "


def _escaped(text: str) -> str:
    """Escape text for a quoted DOT string."""
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")


def _tooltip(text: str) -> str:
    """Return text as quoted DOT strings joined by `+`."""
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
