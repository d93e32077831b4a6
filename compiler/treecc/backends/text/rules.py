"""Writes one rule for each leaf, as text, a Markdown table or CSV."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from treecc._support.templating import render
from treecc._support.text import counted, csv_cell, inert, markdown_text, percent, visible
from treecc.backends.text.scorecard import CARD_FORMATS
from treecc.errors import unknown_name
from treecc.explain.leaf_rules import shown_rules
from treecc.explain.outcomes import Outcomes
from treecc.explain.routes import Routes
from treecc.explain.scorecard import ScorecardView, check_shown_whole
from treecc.explain.user_settings import (
    has_class_weights,
    settings_clause,
    settings_notes,
    weight_column,
)
from treecc.ir import ModelIR, Node


class Conclusion(NamedTuple):
    """What a rule says of its leaf, as text. A figure that is not recorded is empty."""

    outcome: str
    support: str  # the training rows that reach the leaf, and their share
    confidence: str  # the share of those that have its label
    remark: str  # why the leaf has its answer, where the confidence does not explain that


def emit(model: ModelIR, *, tree: int = 0, format: str = "text", all_routes: bool = False) -> str:
    """Return the rules of one tree, or the items of a scorecard."""
    if format not in FORMATS:
        raise unknown_name("rules format", format, FORMATS)
    if model.output.scorecard:
        check_shown_whole(tree)
        return CARD_FORMATS[format](ScorecardView(model, all_routes=all_routes))
    outcomes = Outcomes(model, tree)
    return FORMATS[format](outcomes, Routes(model, outcomes.tree, all_routes=all_routes))


def _text(outcomes: Outcomes, routes: Routes) -> str:
    """Return the rules as lines of the form `IF ... THEN ...`."""
    verb = "add" if outcomes.is_additive else f"{visible(outcomes.output.name)} ="

    def describe(leaf: Node) -> tuple[str, str]:
        outcome, support, confidence, remark = _conclusion(outcomes, leaf)
        facts = support and f"support {support}", confidence and f"confidence {confidence}", remark
        return outcome, "".join(f", {fact}" for fact in facts if fact)

    described, lines = outcomes.for_alike_nodes(describe), []
    for leaf, rule in _rules(outcomes, routes):
        outcome, facts = described(leaf)
        lines.append(f"IF {rule} THEN {verb} {outcome}  [leaf {leaf.id}{facts}]")
    notes = _notes(outcomes, routes)
    return render("rules/rules.txt.jinja", outcomes=outcomes, lines=lines, notes=notes)


def _markdown(outcomes: Outcomes, routes: Routes) -> str:
    conclusion_of = outcomes.for_alike_nodes(partial(_conclusion, outcomes))
    return render(
        "rules/rules.md.jinja",
        outcomes=outcomes,
        rules=[(leaf.id, rule, conclusion_of(leaf)) for leaf, rule in _rules(outcomes, routes)],
        notes=_notes(outcomes, routes),
        escaped=markdown_text,
    )


def _csv(outcomes: Outcomes, routes: Routes) -> str:
    """Return the rules as CSV, with unrounded figures. A column of notes is added if needed."""
    in_force = settings_clause(outcomes.model)
    if (weight := weight_column(outcomes.model)) is not None:
        in_force += f"; support and confidence are weighted by {visible(weight)}, and rows are not"
    rows, notes = [], []
    for leaf, rule in _rules(outcomes, routes):
        cells = (
            leaf.id,
            f"IF {rule}",  # the fixed word keeps a name from opening as a formula
            inert(outcomes.text(leaf) if outcomes.has_labels else str(outcomes.value(leaf))),
            leaf.rows,
            outcomes.rates.share(leaf),
            outcomes.confidence(leaf),
        )
        rows.append(",".join(map(csv_cell, cells)))
        notes.append((_remark(outcomes, leaf) + in_force).removeprefix("; "))
    if any(notes):
        rows = [f"{row},{csv_cell(note)}" for row, note in zip(rows, notes, strict=True)]
    return render("rules/rules.csv.jinja", outcomes=outcomes, rows=rows, has_notes=any(notes))


def _rules(outcomes: Outcomes, routes: Routes) -> Iterator[tuple[Node, str]]:
    return shown_rules(outcomes.model, outcomes.tree, routes)


def _conclusion(outcomes: Outcomes, leaf: Node) -> Conclusion:
    """Return a leaf's answer and figures. The shares are weighted if training was."""
    weighted = " weighted" if outcomes.rates.is_weighted else ""
    share, confidence = outcomes.rates.share(leaf), outcomes.confidence(leaf)
    support = "" if leaf.rows is None else counted(leaf.rows, "row")
    if share is not None:
        support += f" ({percent(share)}{weighted})"
    agreeing = "" if confidence is None else percent(confidence) + weighted
    return Conclusion(outcomes.text(leaf), support, agreeing, _remark(outcomes, leaf))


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
    splits = [node for node in outcomes.tree.nodes.values() if node.feature is not None]
    return [*settings_notes(outcomes.model), *routes.notes(splits)]


FORMATS: dict[str, Callable[[Outcomes, Routes], str]] = {
    "text": _text,
    "markdown": _markdown,
    "csv": _csv,
}
