"""Writes what `treecc show` prints: the tree in coloured lines, and a summary of the model."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from click import style, unstyle
from rich.cells import cell_len

from treecc._support.text import aligned, counted, percent, visible
from treecc.backends.diagram.outline import Box, Outline
from treecc.backends.diagram.palette import channels
from treecc.backends.diagram.wrapping import list_lines
from treecc.errors import TreeccError
from treecc.explain.conditions import threshold_text, without_float_noise
from treecc.explain.criteria import split_measures
from treecc.explain.importance import feature_importances
from treecc.explain.steering import steering_notes
from treecc.ir import Candidate, ModelIR, Node
from treecc.options.algorithms import ALGORITHMS

# A deeper subtree starts again at the margin, so that lines stay short however deep the tree is.
_MAX_INDENT = 24
_MAX_COLUMN = 64
_MIN_LIST = 30
_LIST_LINES = 5


class _Row(NamedTuple):
    """One line of the tree. `box` is set on the line that shows that node's statistics."""

    text: str
    box: Box | None = None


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


_IMPURITY_NAMES = {
    "entropy": "entropy",
    "gain-ratio": "entropy",
    "gini": "Gini impurity",
    "variance": "variance",
}
_FIGURES = ("gain", "gain ratio", "Gini index")
_TIE = 1e-12  # as in training, where a tie goes to the earlier column


def gain_lines(
    model: ModelIR, *, tree: int = 0, max_depth: int | None = None, all_routes: bool = False
) -> Iterator[str]:
    outline = Outline(model, tree, max_depth, all_routes=all_routes, in_ascii=True)
    if all(node.impurity is None and node.gain is None for node in outline.tree.nodes.values()):
        raise TreeccError("this model records no gains; only trees that treecc trained have them")
    criterion = str(model.origin.criterion)
    impurity_name = _IMPURITY_NAMES.get(criterion, "impurity")
    yield f"{style(outline.heading, bold=True)}: {outline.caption}"
    if criterion == "gain-ratio":
        yield "Of the columns with at least the average gain, the highest gain ratio is chosen."
        if any(feature.is_ordered for feature in model.features):
            yield "A threshold's gain is first lowered, for being the best of many."
    elif (algorithm := ALGORITHMS.get(str(model.origin.algorithm))) and not algorithm.is_greedy:
        yield (
            f"Algorithm {algorithm.name} weighs more than the gain, "
            "so the highest is not always chosen."
        )
    yield from steering_notes(model)
    for box in outline.boxes:
        node = box.node
        yield ""
        yield f"{style(box.detail, bold=True)}: {_rows_description(box)}"
        facts = []
        if node.impurity is not None and node.rows != 0:
            facts.append(f"{impurity_name} {_figure(node.impurity)}")
        facts += _counts(outline, node)
        if node.is_leaf:
            facts.append(f"predicts {box.title}")
        if box.mark:
            facts.append(box.mark)
        if facts:
            yield "  " + "; ".join(facts)
        yield from _candidate_lines(outline, node)


def _rows_description(box: Box) -> str:
    if box.parent is None:
        return "all rows"
    return (
        f"rows of node {box.parent.id} where {visible(str(box.parent.feature))} is {box.edge.text}"
    )


def _counts(outline: Outline, node: Node) -> list[str]:
    if node.counts is None or not any(node.counts):
        return []
    pairs = zip(outline.label_texts, node.counts, strict=True)
    return [", ".join(f"{label}: {round(count, 3):,.12g}" for label, count in pairs if count)]


def _candidate_lines(outline: Outline, node: Node) -> Iterator[str]:
    model, candidates = outline.model, node.candidates
    if not candidates and node.feature is not None and node.gain is not None:
        candidates = (Candidate(node.feature, node.gain),)
    figures = {candidate.feature: _figures(outline, node, candidate) for candidate in candidates}
    rows = [
        (
            _candidate_name(model, candidate),
            *(_named_figure(name, figures[candidate.feature]) for name in _FIGURES),
        )
        for candidate in candidates
    ]
    deciding = "gain ratio" if model.origin.criterion == "gain-ratio" else "gain"
    best = figures.get(str(node.feature), {}).get(deciding, math.nan)
    for candidate, text in zip(candidates, aligned(rows, "<<<<"), strict=True):
        if candidate.feature == node.feature:
            yield style(f"    {text}  ← chosen", bold=True)
        elif abs(figures[candidate.feature].get(deciding, math.nan) - best) <= _TIE:
            yield f"    {text}  ← tied"
        else:
            yield f"    {text}"
    if candidates and not node.candidates:
        yield style("    (the other columns' gains were not recorded here)", dim=True)


def _figures(outline: Outline, node: Node, candidate: Candidate) -> dict[str, float]:
    """Those of `_FIGURES` that are known. The chosen column's follow from the children's counts."""
    model, figures = outline.model, {"gain": candidate.gain}
    recorded = model.profile.measures.get(node.id, {}) if model.profile else {}
    measures = recorded.get(candidate.feature)
    if measures is None and candidate.feature == node.feature:
        counts = [child.counts for child in outline.tree.children(node) if child.counts]
        measures = split_measures(counts, candidate.gain)
    if measures:
        return figures | {"gain ratio": measures.gain_ratio, "Gini index": measures.gini_index}
    algorithm = ALGORITHMS.get(str(model.origin.algorithm))
    is_binary = algorithm is not None and not algorithm.has_branch_per_value
    if is_binary and model.origin.criterion == "gini" and node.impurity is not None:
        figures["Gini index"] = node.impurity - candidate.gain
    return figures


def _named_figure(name: str, figures: dict[str, float]) -> str:
    return f"{name} {_figure(figures[name])}" if name in figures else ""


def _candidate_name(model: ModelIR, candidate: Candidate) -> str:
    name = visible(candidate.feature)
    if candidate.threshold is None:
        return name
    feature = model.feature_named[candidate.feature]
    return f"{name} <= {threshold_text(feature, without_float_noise(candidate.threshold))}"


def _figure(number: float) -> str:
    return f"{number:.3e}" if 1e-12 < abs(number) < 1e-4 else f"{round(number, 4) + 0.0:,.4f}"
