"""Why each split was chosen: the node's impurity and every candidate's gain, for `show --gains`."""

from __future__ import annotations

from collections.abc import Iterator

from click import style

from treecc.backends.diagram.outline import Box, Outline
from treecc.backends.terminal import padded
from treecc.errors import TreeccError
from treecc.explain.text import visible
from treecc.explain.thresholds import threshold_text, tidied
from treecc.ir import Candidate, ModelIR, Node

_IMPURITY_NAMES = {
    "entropy": "entropy",
    "gain-ratio": "entropy",
    "gini": "Gini impurity",
    "variance": "variance",
}


def gain_lines(model: ModelIR, *, tree: int = 0, max_depth: int | None = None) -> Iterator[str]:
    outline = Outline(model, tree, max_depth, in_ascii=True)
    if all(node.impurity is None and node.gain is None for node in outline.tree.nodes.values()):
        raise TreeccError("this model records no gains; those of a tree trained by treecc do")
    criterion = str(model.origin.get("criterion"))
    impurity_name = _IMPURITY_NAMES.get(criterion, "impurity")
    yield f"{style(outline.heading, bold=True)}: {outline.caption}"
    if criterion == "gain-ratio":
        yield "Of the columns with at least the average gain, the highest gain ratio is chosen."
    elif model.origin.get("algorithm") == "auto":
        yield "Algorithm auto weighs more than the gain, so the highest is not always chosen."
    for box in outline.boxes:
        node = box.node
        yield ""
        yield f"{style(box.detail, bold=True)}: {_place(box)}"
        facts = (
            []
            if node.impurity is None or node.rows == 0
            else [f"{impurity_name} {_figure(node.impurity)}"]
        )
        facts += _counts(outline, node) + [f"predicts {box.title}"] * node.is_leaf
        if facts:
            yield "  " + "; ".join(facts)
        yield from _candidate_lines(model, node)


def _place(box: Box) -> str:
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


def _candidate_lines(model: ModelIR, node: Node) -> Iterator[str]:
    candidates = node.candidates
    if not candidates and node.feature is not None and node.gain is not None:
        candidates = (Candidate(node.feature, node.gain),)
    names = padded([_candidate_name(model, candidate) for candidate in candidates])
    for candidate, name in zip(candidates, names, strict=True):
        line = f"    {name}  gain {_figure(candidate.gain)}"
        yield style(f"{line}  ← chosen", bold=True) if candidate.feature == node.feature else line
    if candidates and not node.candidates:
        yield style("    (the other columns' gains were not recorded here)", dim=True)


def _candidate_name(model: ModelIR, candidate: Candidate) -> str:
    name = visible(candidate.feature)
    if candidate.threshold is None:
        return name
    feature = model.feature_named[candidate.feature]
    return f"{name} <= {threshold_text(feature, tidied(candidate.threshold))}"


def _figure(number: float) -> str:
    return f"{number:.3e}" if 1e-12 < abs(number) < 1e-4 else f"{round(number, 4) + 0.0:,.4f}"
