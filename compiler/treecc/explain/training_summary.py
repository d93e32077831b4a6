"""Writes the lines of the training summary on pruning, monotone columns and a teacher."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from treecc._support.text import aligned, amount, counted, series
from treecc.explain.conditions import (
    Path,
    branch_condition,
    condition_symbols,
    extended,
    rule_term,
)
from treecc.ir import ModelIR, Origin
from treecc.ir.model import PruningDecision, PruningTrace

_MAX_DECISIONS_LISTED = 20


class TraceRow(NamedTuple):
    """One pruning decision, with its node in words and the validation score before and after."""

    node: int
    where: str  # the conditions that lead to the node
    test: str
    rows: int
    before: float
    after: float
    decision: str  # "kept" or "cut"


def trace_rows(
    model: ModelIR, trace: PruningTrace, decisions: Sequence[PruningDecision]
) -> list[TraceRow]:
    """Return a row for each of these pruning decisions, with the node's path and test."""
    tree, wanted = trace.tree, {decision.node for decision in decisions}
    paths: dict[int, Path] = {}
    words: dict[int, tuple[str, str]] = {}
    for node, branches in tree.adjacency():
        path = paths.pop(node.id, {})
        if len(words) == len(wanted):
            break
        if node.feature is None:
            continue
        feature = model.feature_named[node.feature]
        tests = [branch_condition(feature, node, v, short=True) for v in branches.values()]
        paths |= {child: extended(path, test) for child, test in zip(branches, tests, strict=True)}
        if node.id in wanted:
            where = " and ".join(map(rule_term, path.values())) or "all rows"
            words[node.id] = where, condition_symbols(tests[0]) if len(tests) == 2 else feature.name
    return [
        TraceRow(node, *words[node], rows, before, after, "kept" if kept else "cut")
        for node, rows, before, after, kept in decisions
    ]


def pruning_lines(model: ModelIR, trace: PruningTrace, *, in_full: bool) -> list[str]:
    """Return the result of pruning on a validation table, and a table of its decisions.

    Unless `in_full`, only the decisions nearest the root are listed.
    """
    decisions = trace.decisions
    n_cut = sum(not decision.kept for decision in trace.decisions)
    score = amount if trace.measure == "RMSE" else "{:.3f}".format
    lines = [
        f"{'pre' if trace.is_pre else 'post'}-pruning on {counted(trace.rows, 'validation row')}: "
        f"{trace.measure} {score(trace.unpruned)} unpruned, {score(trace.pruned)} pruned; "
        f"{n_cut:,} of {counted(len(decisions), 'split')} cut"
    ]
    if not in_full:
        top = set(sorted(decision.node for decision in decisions)[:_MAX_DECISIONS_LISTED])
        decisions = tuple(decision for decision in decisions if decision.node in top)
    header = "node", "rows", "before", "if split" if trace.is_pre else "if cut", "", "test"
    table = [
        (
            str(row.node),
            f"{row.rows:,}",
            score(row.before),
            score(row.after),
            row.decision,
            f"{row.test}, where {row.where}" if row.node else row.test,
        )
        for row in trace_rows(model, trace, decisions)
    ]
    lines += aligned([header, *table], ">>>><<") if table else []
    if unlisted := len(trace.decisions) - len(decisions):
        lines.append(f"{unlisted:,} more, further from the root; --trace lists them")
    return lines


def monotone_lines(model: ModelIR, monotone: Mapping[str, str]) -> list[str]:
    """Return what the monotone constraints guarantee, and how many leaves they pooled."""
    output, subject = model.output, model.output.name
    if output.is_classifier:
        subject = f"the probability of {output.label_texts[model.positive_index]}"
    lines = []
    for way, verb in (("up", "falls"), ("down", "rises")):
        if columns := [column for column, asked in monotone.items() if asked == way]:
            lines.append(f"{subject} never {verb} with a higher {series(columns, 'or')}")
    if n_pooled := model.origin.pooled_leaves:
        answer = "rate" if output.is_classifier else "mean"
        lines.append(f"for that, {n_pooled:,} of the leaves share one {answer} with a neighbour")
    return lines


def teacher_lines(origin: Origin) -> list[str]:
    """Return the teacher's size, and how well the tree imitates it on held-out rows."""
    rows = f"{origin.teacher_rows_held_out or 0:,} held-out rows"
    if origin.teacher_agreement is not None:
        agreement = f"agrees with the teacher on {origin.teacher_agreement:.1%} of {rows}"
    elif origin.teacher_r2 is not None:
        agreement = f"R² {origin.teacher_r2:.3f} against the teacher's numbers on {rows}"
    else:
        agreement = "agreement not measured: too few distinct rows or answers"
    return [f"{origin.teacher}", f"{agreement}; this says nothing about the true outcomes"]
