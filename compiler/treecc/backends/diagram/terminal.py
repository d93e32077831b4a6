"""Writes what `treecc show` prints: the tree in coloured lines, and a summary of the model."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from click import style, unstyle
from rich.cells import cell_len

from treecc._support.text import aligned, counted, percent, visible
from treecc.backends.diagram.outline import Box, Outline
from treecc.backends.diagram.palette import channels
from treecc.backends.diagram.wrapping import list_lines
from treecc.backends.text.scorecard import card_text
from treecc.explain.importance import feature_importances
from treecc.explain.scorecard import ScorecardView, check_shown_whole
from treecc.ir import ModelIR

# A deeper subtree starts again at the margin, so that lines stay short however deep the tree is.
_MAX_INDENT = 24
_MAX_COLUMN = 64
_MIN_LIST = 30
_LIST_LINES = 5


class _Row(NamedTuple):
    """One line of the tree. `box` is set on the line that shows that node's statistics."""

    text: str
    box: Box | None = None


def model_lines(
    model: ModelIR, *, tree: int = 0, max_depth: int | None = None, all_routes: bool = False
) -> Iterable[str]:
    """Return the lines of one of the model's trees, or of its card if it is a scorecard."""
    if model.output.scorecard:
        check_shown_whole(tree, max_depth)
        return card_text(ScorecardView(model, all_routes=all_routes)).splitlines()
    return tree_lines(model, tree=tree, max_depth=max_depth, all_routes=all_routes)


def tree_lines(
    model: ModelIR, *, tree: int = 0, max_depth: int | None = None, all_routes: bool = False
) -> Iterator[str]:
    """Yield the tree as indented lines, each with its node's statistics, and then the notes."""
    outline = Outline(model, tree, max_depth, all_routes=all_routes, in_ascii=True)
    yield f"{style(outline.heading, bold=True)}: {outline.caption}"
    yield ""
    rows = list(_rows(outline))
    widths = [cell_len(unstyle(row.text)) for row in rows]
    column = min(max(widths), _MAX_COLUMN)
    detail_column = max(len(box.detail) for box in outline.boxes)
    for (text, box), width in zip(rows, widths, strict=True):
        if box is None:
            yield text
            continue
        mix = " · ".join(filter(None, (*box.mix, box.tally)))
        facts = f"{box.detail:{detail_column}}  {mix}".rstrip()
        yield f"{text}{' ' * (column - width)}  {style(facts, dim=True)}"
    if notes := outline.notes:
        yield ""
        yield from (style(note, dim=True) for note in notes)


def summary_lines(model: ModelIR) -> Iterator[str]:
    """Yield the model's kind and origin, and its columns in order of importance."""
    output = model.output
    kind = counted(len(output.labels), "class", "classes") if output.is_classifier else "regression"
    facts = {"algorithm": model.origin.algorithm, "criterion": model.origin.criterion}
    origin = [f"{name} {value}" for name, value in facts.items() if value is not None]
    yield visible("Model: " + ", ".join([kind, counted(len(model.trees), "tree"), *origin]))
    if model.origin.checked is not None:
        yield visible(f"Import: {model.origin.checked}")
    importances = feature_importances(model)
    used = {feature.name for feature in model.tested_features}
    ranked = [name for name in importances.shares if name in used]
    if ranked:
        yield f"Columns, by their share of {importances.basis}:"
    rows = [
        (name, f"{model.feature_named[name].kind:9}", f"{percent(importances.shares[name]):>4}")
        for name in ranked
    ]
    yield from (f"  {line}" for line in aligned(rows, "<<>"))
    unused = [visible(name) for name in importances.shares if name not in used]
    if unused:
        yield "Not tested: " + " ".join(list_lines(unused, _MAX_COLUMN, _LIST_LINES))


def _rows(outline: Outline) -> Iterator[_Row]:
    """Yield the tree's lines in preorder. A very deep subtree continues below, at the margin."""
    children: dict[int, list[Box]] = {}
    for box in outline.boxes:
        if box.parent:
            children.setdefault(box.parent.id, []).append(box)
    root = outline.boxes[0]
    yield _Row("all rows" + _answer_suffix(root), root)
    tops = deque([root])
    while tops:
        top = tops.popleft()
        if top is not root:
            yield _Row(f"\nnode {top.node.id}, continued")
        stack = _branches(top, children, "")
        while stack:
            parent, box, indent, is_last = stack.pop()
            inner, ending = indent + ("   " if is_last else "│  "), _answer_suffix(box)
            below = _branches(box, children, inner)
            if below and box.depth - top.depth == _MAX_INDENT:
                below, ending = [], " (continued below)"
                tops.append(box)
            stack += below
            first, *rest = _test_lines(parent, box, ending, _MAX_COLUMN - len(inner))
            yield _Row(indent + ("└─ " if is_last else "├─ ") + first, box)
            yield from (_Row(inner + ("│ " if below else "  ") + line) for line in rest)


def _branches(
    parent: Box, children: dict[int, list[Box]], indent: str
) -> list[tuple[Box, Box, str, bool]]:
    """Return (parent, child, indent, is last child) for each child, in the order of a stack."""
    last_first = reversed(children.get(parent.node.id, []))
    return [(parent, box, indent, position == 0) for position, box in enumerate(last_first)]


def _test_lines(parent: Box, box: Box, ending: str, room: int) -> list[str]:
    """Return a branch's test followed by `ending`. A long list of categories is wrapped."""
    edge = box.edge
    if not edge.items:
        return [f"{parent.title} is {edge.note}{ending}"]
    tail = (style(f" {edge.note}", dim=True) if edge.routes else "") + ending
    if edge.is_ordered:
        return [f"{parent.title} {' or '.join(edge.items)}{tail}"]
    if len(edge.items) == 1:
        return [f"{parent.title} = {edge.items[0]}{tail}"]
    name = f"{parent.title} = "
    lines = list_lines(edge.items, max(room - cell_len(name) - 1, _MIN_LIST), _LIST_LINES)
    lines[0] = name + lines[0]
    if len(lines) == 1 and cell_len(lines[0] + unstyle(tail)) > room:
        lines.append("")
    lines[-1] += tail
    return lines


def _answer_suffix(box: Box) -> str:
    """Return what follows a branch's test: a leaf's answer, or a note of what is hidden."""
    if box.node.is_leaf:
        answer = style(box.title, fg=channels(box.colour), bold=True)
        return f" → {answer} ({box.mark})" if box.mark else f" → {answer}"
    return f" ({box.cut})" if box.cut else ""
