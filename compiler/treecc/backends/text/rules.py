"""One simplified rule per leaf, as text, a Markdown table or CSV."""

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
from treecc.explain.steering import OVERRIDDEN, has_class_weights, steering_clause, steering_notes
from treecc.ir import ModelIR, Node


class Rule(NamedTuple):
    leaf: Node
    condition: str
    outcome: str
    support: float | None  # the share of the training rows that reach the leaf
    confidence: float | None  # the share of those that have its label
    remark: str  # on an answer that the confidence does not explain


def emit(model: ModelIR, *, tree: int = 0, format: str = "text", all_routes: bool = False) -> str:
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
    all_rows = outcomes.tree.root.rows
    support = leaf.rows / all_rows if leaf.rows is not None and all_rows else None
    confidence, remark = outcomes.confidence(leaf), _remark(outcomes, leaf)
    return Rule(leaf, condition, outcomes.text(leaf), support, confidence, remark)


def _remark(outcomes: Outcomes, leaf: Node) -> str:
    if leaf.override is not None:
        return OVERRIDDEN
    label, output = outcomes.label_index(leaf), outcomes.output
    if label is None:
        return ""
    if leaf.value[label] < max(leaf.value):
        return "by the cut-off" if output.cutoffs else "by the costs"
    if has_class_weights(outcomes.model):
        return f"{percent(leaf.value[label])} with class weights"
    return ""


def _notes(outcomes: Outcomes, routes: Routes) -> list[str]:
    splits = (node for node in outcomes.tree.nodes.values() if not node.is_leaf)
    return [*steering_notes(outcomes.model), *filter(None, [routes.general_rule(splits)])]


def _text(outcomes: Outcomes, routes: Routes, rules: list[Rule]) -> str:
    return render(
        "rules/rules.txt.jinja",
        outcomes=outcomes,
        conclusion="add" if outcomes.is_additive else f"{visible(outcomes.output.name)} =",
        rules=_measured(rules),
        notes=_notes(outcomes, routes),
    )


def _markdown(outcomes: Outcomes, routes: Routes, rules: list[Rule]) -> str:
    return render(
        "rules/rules.md.jinja",
        outcomes=outcomes,
        rules=_measured(rules),
        notes=_notes(outcomes, routes),
        escaped=markdown_text,
    )


def _csv(outcomes: Outcomes, _: Routes, rules: list[Rule]) -> str:
    in_force = steering_clause(outcomes.model)
    has_notes = bool(in_force) or any(rule.remark for rule in rules)
    rows = [
        (
            rule.leaf.id,
            f"IF {rule.condition}",  # the fixed word keeps a name from opening as a formula
            inert(rule.outcome if outcomes.has_labels else str(outcomes.value(rule.leaf))),
            rule.leaf.rows,
            rule.support,
            rule.confidence,
            *[(rule.remark + in_force).removeprefix("; ")] * has_notes,
        )
        for rule in rules
    ]
    cells = [list(map(csv_cell, row)) for row in rows]
    return render("rules/rules.csv.jinja", outcomes=outcomes, rows=cells, has_notes=has_notes)


def _measured(rules: list[Rule]) -> list[tuple[Rule, str, str]]:
    """Each rule with its support and confidence in words, which are empty where unknown."""
    return [
        (
            rule,
            ""
            if rule.support is None
            else f"{counted(rule.leaf.rows or 0, 'row')} ({percent(rule.support)})",
            "" if rule.confidence is None else percent(rule.confidence),
        )
        for rule in rules
    ]


FORMATS: dict[str, Callable[[Outcomes, Routes, list[Rule]], str]] = {
    "text": _text,
    "markdown": _markdown,
    "csv": _csv,
}
