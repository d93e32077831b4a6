"""Writes one rule for each leaf, as text, a Markdown table or CSV."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from treecc._support.templating import render
from treecc._support.text import counted, csv_cell, inert, markdown_text, percent, visible
from treecc.backends.text.scorecard import CARD_FORMATS
from treecc.errors import unknown_name
from treecc.explain.outcomes import Outcomes
from treecc.explain.routes import Routes
from treecc.explain.scorecard import PointsCard, refuse_part
from treecc.explain.steering import (
    has_class_weights,
    steering_clause,
    steering_notes,
    weight_column,
)
from treecc.ir import ModelIR, Node


class Rule(NamedTuple):
    """One leaf's rule. Its support and confidence are weighted if training was."""

    leaf: Node
    condition: str
    outcome: str
    support: float | None  # the share of the training rows that reach the leaf
    confidence: float | None  # the share of those that have its label
    remark: str  # why the leaf has its answer, where the confidence does not explain that


def emit(model: ModelIR, *, tree: int = 0, format: str = "text", all_routes: bool = False) -> str:
    """Return the rules of one tree, or the items of a scorecard."""
    if format not in FORMATS:
        raise unknown_name("rules format", format, FORMATS)
    if model.output.scorecard:
        refuse_part(tree)
        return CARD_FORMATS[format](PointsCard(model, all_routes=all_routes))
    outcomes = Outcomes(model, tree)
    routes = Routes(model, outcomes.tree, all_routes=all_routes)
    rules = [_rule(outcomes, leaf, routes.rule(path)) for leaf, path in routes.leaves()]
    return FORMATS[format](outcomes, routes, rules)


def _rule(outcomes: Outcomes, leaf: Node, condition: str) -> Rule:
    support = outcomes.rates.share(leaf)
    confidence, remark = outcomes.confidence(leaf), _remark(outcomes, leaf)
    return Rule(leaf, condition, outcomes.text(leaf), support, confidence, remark)


def _remark(outcomes: Outcomes, leaf: Node) -> str:
    """Return what decided the leaf's answer, if that was not its rows' commonest label."""
    if mark := outcomes.mark(leaf):
        return mark
    label, output = outcomes.label_index(leaf), outcomes.output
    if label is None:
        return ""
    probability = leaf.value[label]
    if probability < max(leaf.value):
        return "by the cut-off" if output.cutoffs else "by the costs"
    if has_class_weights(outcomes.model):
        return f"{percent(probability)} with class weights"
    if outcomes.confidence(leaf) is None and leaf.rows != 0:
        return f"probability {percent(probability)}"
    return ""


def _notes(outcomes: Outcomes, routes: Routes) -> list[str]:
    """Return the sentences that follow the rules."""
    splits = [node for node in outcomes.tree.nodes.values() if not node.is_leaf]
    return [*steering_notes(outcomes.model), *routes.notes(splits)]


def _text(outcomes: Outcomes, routes: Routes, rules: list[Rule]) -> str:
    return render(
        "rules/rules.txt.jinja",
        outcomes=outcomes,
        conclusion="add" if outcomes.is_additive else f"{visible(outcomes.output.name)} =",
        rules=_with_figures(outcomes, rules),
        notes=_notes(outcomes, routes),
    )


def _markdown(outcomes: Outcomes, routes: Routes, rules: list[Rule]) -> str:
    return render(
        "rules/rules.md.jinja",
        outcomes=outcomes,
        rules=_with_figures(outcomes, rules),
        notes=_notes(outcomes, routes),
        escaped=markdown_text,
    )


def _csv(outcomes: Outcomes, _: Routes, rules: list[Rule]) -> str:
    in_force = steering_clause(outcomes.model)
    if (weight := weight_column(outcomes.model)) is not None:
        in_force += f"; support and confidence are weighted by {visible(weight)}, and rows are not"
    has_notes = bool(in_force) or any(rule.remark for rule in rules)
    rows = []
    for rule in rules:
        cells = [
            rule.leaf.id,
            f"IF {rule.condition}",  # the fixed word keeps a name from opening as a formula
            inert(rule.outcome if outcomes.has_labels else str(outcomes.value(rule.leaf))),
            rule.leaf.rows,
            rule.support,
            rule.confidence,
        ]
        if has_notes:
            cells.append((rule.remark + in_force).removeprefix("; "))
        rows.append(list(map(csv_cell, cells)))
    return render("rules/rules.csv.jinja", outcomes=outcomes, rows=rows, has_notes=has_notes)


def _with_figures(outcomes: Outcomes, rules: list[Rule]) -> list[tuple[Rule, str, str]]:
    """Return each rule with its support and confidence as text, which is empty where unknown."""
    weighted = " weighted" if outcomes.rates.is_weighted else ""
    listed = []
    for rule in rules:
        support = "" if rule.leaf.rows is None else counted(rule.leaf.rows, "row")
        if rule.support is not None:
            support += f" ({percent(rule.support)}{weighted})"
        confidence = "" if rule.confidence is None else percent(rule.confidence) + weighted
        listed.append((rule, support, confidence))
    return listed


FORMATS: dict[str, Callable[[Outcomes, Routes, list[Rule]], str]] = {
    "text": _text,
    "markdown": _markdown,
    "csv": _csv,
}
