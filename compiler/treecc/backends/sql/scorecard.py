"""Writes a scorecard's total as a sum of CASEs, and its ranked reasons as one text."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from treecc.backends.sql import literals
from treecc.backends.sql.bindings import Bindings
from treecc.backends.sql.cases import CaseWriter
from treecc.backends.sql.dialects import SQLSERVER
from treecc.backends.sql.syntax import Dialect
from treecc.explain.scorecard import REASON_SEPARATOR, ScorecardView
from treecc.ir import ValueType

_MAX_OPERANDS = 100  # engines limit the depth of an expression, and the arguments of CONCAT
_LONGER_THAN_ANY_TEXT = 1_000_000


def total_sql(dialect: Dialect, cases: CaseWriter, score: int) -> str:
    """Return SQL for one of a scorecard's totals: an integer, or for a number a double."""
    model = cases.model
    typed = "{0}" if model.output.is_classifier else dialect.numbers.result

    def literal(points: float) -> str:
        return str(int(points)) if model.output.is_classifier else literals.number(dialect, points)

    items = [
        cases.write(tree, lambda leaf: literal(leaf.value[score]), typed)
        for tree in model.trees
        if tree.n_leaves > 1 or tree.root.value[score]
    ]
    return _chained([typed.format(literal(model.base_points[score])), *items], "\n+ ".join)


def reasons_sql(
    dialect: Dialect, cases: CaseWriter, bindings: Bindings, card: ScorecardView
) -> str:
    """Return SQL for the text that `model.explain` gives a row.

    The reasons are ranked already, so the text is those that apply, joined in that order.
    """
    no_reason = literals.text(dialect, card.no_reason)
    if not card.reasons:
        return no_reason
    trees = enumerate(cases.model.trees)
    named = {f"tree_{item}": cases.write(tree, lambda leaf: str(leaf.id)) for item, tree in trees}
    leaves = list(bindings.add(named).values())
    nothing = literals.text(dialect, "")
    pieces = [
        f"CASE WHEN {leaves[reason.item]} = {reason.leaf} "
        f"THEN {literals.text(dialect, REASON_SEPARATOR + reason.text)} ELSE {nothing} END"
        for reason in card.reasons
    ]
    joined = _chained(pieces, lambda texts: literals.joined(dialect, texts, "\n  "))
    function = "SUBSTRING" if dialect.name == SQLSERVER.name else "SUBSTR"
    start = len(REASON_SEPARATOR) + 1
    text = f"{function}(\n  {joined}, {start}, {_LONGER_THAN_ANY_TEXT})"
    text = f"COALESCE(NULLIF({text}, {nothing}), {no_reason})"
    if cases.strict:  # a strict item gives NULL for a value that it refuses
        text = f"CASE WHEN {_chained(leaves, ' + '.join)} IS NOT NULL THEN {text} END"
    return bindings.around(text, ValueType.TEXT)


def _chained(operands: Sequence[str], join: Callable[[Sequence[str]], str]) -> str:
    """Join the operands, in bracketed groups if there are many."""
    if len(operands) <= _MAX_OPERANDS:
        return join(operands)
    starts = range(0, len(operands), _MAX_OPERANDS)
    return join([f"({join(operands[start : start + _MAX_OPERANDS])})" for start in starts])
