"""Why a row reaches its leaf, as SQL for the sentence that `model.explain` gives."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from treecc._support.text import visible
from treecc.backends.sql import literals
from treecc.backends.sql.columns import SqlInputs, read_columns
from treecc.backends.sql.conditions import SqlColumn
from treecc.backends.sql.syntax import Dialect
from treecc.explain.conditions import MISSING, UNSEEN, Condition, condition_words, leaf_paths
from treecc.explain.user_settings import OVERRIDDEN, settings_clause
from treecc.ir import ModelIR
from treecc.lowering.ladder import Operator, Predicate


def reasons_by_leaf(model: ModelIR, inputs: SqlInputs, *, strict: bool) -> dict[int, str]:
    """Return SQL for each leaf's sentence, which says so if a value is missing or unseen.

    A strict tree refuses those values, so its sentences are fixed.
    """
    dialect, columns = inputs.dialect, read_columns(model, inputs)
    reasons, steering = {}, settings_clause(model)
    for leaf, path in leaf_paths(model, model.trees[0], short=False):
        pieces: list[str] = []
        words = "because " if path else "because the tree gives every row the same answer"
        for position, condition in enumerate(path.values()):
            words += f"{', and ' if position else ''}{visible(condition.feature.name)} is "
            *unusual, (_, usual) = _wordings(condition, columns)
            if strict or not unusual:
                words += usual
            else:
                pieces += [literals.text(dialect, words), _chosen(dialect, dict(unusual), usual)]
                words = ""
        is_overridden = leaf.override is not None
        words += f"; this leaf's answer was {OVERRIDDEN}" if is_overridden else steering
        if words:
            pieces.append(literals.text(dialect, words))
        reasons[leaf.id] = literals.joined(dialect, pieces, "\n    ")
    return reasons


def _wordings(condition: Condition, columns: Mapping[str, SqlColumn]) -> list[tuple[str, str]]:
    """Return the test and the words for each kind of value that passes. The usual is last."""
    feature, values = condition.feature, condition.values
    test = columns[feature.name].condition
    wordings = []
    if values.missing:
        wordings.append((test(Predicate(feature, Operator.MISSING, True)), MISSING))
    if values.unseen:
        is_unseen = Predicate(feature, Operator.NOT_IN, None, (), condition.passing())
        wordings.append((test(is_unseen), UNSEEN))
    if values.intervals or condition.n_passing or not wordings:
        wordings.append(("", condition_words(condition) if values else "impossible"))
    return [(test, words) for test, words in wordings[:-1] if test != "1 = 0"] + wordings[-1:]


def _chosen(dialect: Dialect, unusual: Mapping[str, str], usual: str) -> str:
    """Return a CASE that picks the words whose test holds, or else the usual ones."""
    text = partial(literals.text, dialect)
    arms = " ".join(f"WHEN {test} THEN {text(words)}" for test, words in unusual.items())
    return f"CASE {arms} ELSE {text(usual)} END"
