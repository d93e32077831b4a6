"""Lists each node's impurity and the gain of every column considered there, as a textbook does."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from click import style

from treecc._support.text import aligned, fine_percent, visible
from treecc.backends.diagram.outline import Box, Outline
from treecc.errors import TreeccError
from treecc.explain.conditions import threshold_text, without_float_noise
from treecc.explain.criteria import entropy, gini, split_measures
from treecc.explain.user_settings import settings_notes
from treecc.ir import Candidate, ModelIR, Node
from treecc.options.algorithms import algorithm_of

_IMPURITY_NAMES = {
    "entropy": "entropy",
    "gain-ratio": "entropy",
    "gini": "Gini impurity",
    "variance": "variance",
}
_IMPURITY_FUNCTIONS = {"entropy": entropy, "gain-ratio": entropy, "gini": gini}
_TIE = 1e-12  # as in training, where a tie goes to the earlier column


class GainRow(NamedTuple):
    """One column that was considered for one split. None is a figure that is not recorded."""

    node: int
    rows: int | None
    impurity: float | None  # of the node
    column: str
    threshold: float | None
    gain: float
    gain_ratio: float | None
    gini_index: float | None
    chosen: bool


def gain_rows(model: ModelIR, tree: int = 0) -> list[GainRow]:
    """Return a row for each column considered at each split, with the splits in preorder."""
    outline = _outline(model, tree, None, all_routes=False)
    return [row for node, _ in outline.tree.preorder() for row in _rows_of(outline, node)]


def gain_lines(
    model: ModelIR, *, tree: int = 0, max_depth: int | None = None, all_routes: bool = False
) -> Iterator[str]:
    """Yield what `treecc show --gains` prints: a heading, and then a block for each node."""
    outline = _outline(model, tree, max_depth, all_routes=all_routes)
    yield f"{style(outline.heading, bold=True)}: {outline.caption}"
    yield from _method_lines(model)
    yield from settings_notes(model)
    for box in outline.boxes:
        yield ""
        yield f"{style(box.detail, bold=True)}: {_rows_description(box)}"
        yield from _node_lines(outline, box)
        yield from _candidate_lines(outline, box.node)


def _outline(model: ModelIR, tree: int, max_depth: int | None, *, all_routes: bool) -> Outline:
    """Return the tree's outline, or refuse a tree that records no gains."""
    if model.output.scorecard:
        raise TreeccError("gains are for trees; a scorecard records no choice of columns")
    outline = Outline(model, tree, max_depth, all_routes=all_routes, in_ascii=True)
    if all(node.impurity is None and node.gain is None for node in outline.tree.nodes.values()):
        raise TreeccError("this model records no gains; only trees that treecc trained have them")
    return outline


def _method_lines(model: ModelIR) -> Iterator[str]:
    """Yield how a column is chosen, if that is not simply by the highest gain."""
    algorithm = algorithm_of(model.origin)
    if model.origin.criterion == "gain-ratio":
        yield "Of the columns with at least the average gain, the highest gain ratio is chosen."
        if any(feature.is_ordered for feature in model.features):
            yield "A threshold's gain is first lowered, for being the best of many."
    elif algorithm and not algorithm.is_greedy:
        yield (
            f"Algorithm {algorithm.name} weighs more than the gain, "
            "so the highest is not always chosen."
        )


def _rows_description(box: Box) -> str:
    if box.parent is None:
        return "all rows"
    column = visible(str(box.parent.feature))
    return f"rows of node {box.parent.id} where {column} is {box.edge.text}"


def _node_lines(outline: Outline, box: Box) -> Iterator[str]:
    """Yield a node's impurity, its rows by label, and its answer if it is a leaf."""
    node, criterion = box.node, str(outline.model.origin.criterion)
    facts, counts = [], _counts_text(outline, node)
    if node.impurity is not None and node.rows != 0:
        impurity = f"{_IMPURITY_NAMES.get(criterion, 'impurity')} {_figure(node.impurity)}"
        if shares := _shares_behind_impurity(outline, node):
            listed = zip(outline.label_texts, shares, strict=True)
            named = ", ".join(f"{label} {fine_percent(share)}" for label, share in listed if share)
            is_weighted = outline.rates.is_weighted or node.weight is not None
            how = "by weight" if is_weighted else "with parts of rows that had a missing value"
            impurity += f" (of {named}, {how})"
            counts = f"whole rows {counts}"
        facts.append(impurity)
    facts += [counts, f"predicts {box.title}" if node.is_leaf else "", box.mark]
    if any(facts):
        yield "  " + "; ".join(filter(None, facts))


def _counts_text(outline: Outline, node: Node) -> str:
    pairs = zip(outline.label_texts, node.counts or (), strict=False)
    return ", ".join(f"{label}: {round(count, 3):,.12g}" for label, count in pairs if count)


def _shares_behind_impurity(outline: Outline, node: Node) -> Sequence[float]:
    """Return the labels' shares that give the node's impurity, if its counts of rows do not.

    That happens under weights, and where C4.5 sent parts of a row down several branches.
    """
    impurity_of = _IMPURITY_FUNCTIONS.get(str(outline.model.origin.criterion))
    if impurity_of is None or not node.counts or node.impurity is None:
        return ()
    for amounts in (node.counts, outline.rates.label_weights(node), node.value):
        if amounts and math.isclose(impurity_of(amounts), node.impurity, abs_tol=1e-6):
            return () if amounts is node.counts else [part / sum(amounts) for part in amounts]
    return ()


def _rows_of(outline: Outline, node: Node) -> list[GainRow]:
    """Return a row for each column considered at a node, or for the chosen one alone."""
    candidates = node.candidates
    if not candidates and node.feature is not None and node.gain is not None:
        candidates = (Candidate(node.feature, node.gain),)
    rows = []
    for candidate in candidates:
        gain_ratio, gini_index = _other_measures(outline, node, candidate)
        column, gain, threshold = candidate
        rows.append(
            GainRow(
                node=node.id,
                rows=node.rows,
                impurity=node.impurity,
                column=column,
                threshold=None if threshold is None else without_float_noise(threshold),
                gain=gain,
                gain_ratio=gain_ratio,
                gini_index=gini_index,
                chosen=column == node.feature,
            )
        )
    return rows


def _other_measures(
    outline: Outline, node: Node, candidate: Candidate
) -> tuple[float | None, float | None]:
    """Return a candidate's gain ratio and Gini index, where they are recorded or can be derived."""
    model = outline.model
    recorded = model.profile.measures.get(node.id, {}) if model.profile else {}
    measures = recorded.get(candidate.feature)
    if measures is None and candidate.feature == node.feature:
        counts = [child.counts for child in outline.tree.children(node) if child.counts]
        measures = split_measures(counts, candidate.gain)
    if measures:
        return measures.gain_ratio, measures.gini_index
    algorithm = algorithm_of(model.origin)
    is_binary = algorithm is not None and not algorithm.has_branch_per_value
    if is_binary and model.origin.criterion == "gini" and node.impurity is not None:
        return None, node.impurity - candidate.gain
    return None, None


def _candidate_lines(outline: Outline, node: Node) -> Iterator[str]:
    """Yield a line for each column considered, marking the chosen one and any that tie with it."""
    model, rows = outline.model, _rows_of(outline, node)
    cells = [
        (
            _split_name(model, row),
            _named_figure("gain", row.gain),
            _named_figure("gain ratio", row.gain_ratio),
            _named_figure("Gini index", row.gini_index),
        )
        for row in rows
    ]
    by_ratio = model.origin.criterion == "gain-ratio"
    scores = {row.column: row.gain_ratio if by_ratio else row.gain for row in rows}
    best = scores.get(str(node.feature))
    for row, text in zip(rows, aligned(cells, "<<<<"), strict=True):
        score = scores[row.column]
        if row.chosen:
            yield style(f"    {text}  ← chosen", bold=True)
        elif score is not None and best is not None and abs(score - best) <= _TIE:
            yield f"    {text}  ← tied"
        else:
            yield f"    {text}"
    if rows and not node.candidates:
        yield style("    (the other columns' gains were not recorded here)", dim=True)


def _split_name(model: ModelIR, row: GainRow) -> str:
    name = visible(row.column)
    if row.threshold is None:
        return name
    return f"{name} <= {threshold_text(model.feature_named[row.column], row.threshold)}"


def _named_figure(name: str, number: float | None) -> str:
    return "" if number is None else f"{name} {_figure(number)}"


def _figure(number: float) -> str:
    """Format a gain to four decimals, or with an exponent if those would all be zero."""
    return f"{number:.3e}" if 1e-12 < abs(number) < 1e-4 else f"{round(number, 4) + 0.0:,.4f}"
