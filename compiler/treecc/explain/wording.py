"""Conditions as symbols, for diagrams and rules, and as plain words, for reasons."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from treecc.explain.conditions import EVERY_NUMBER, Condition
from treecc.explain.text import series, value_text, visible
from treecc.explain.thresholds import strict_bound, threshold_text
from treecc.ir import Feature, Interval, Value

MISSING = "missing"
UNSEEN = "a value not seen in training"

_NUMBER_WORDS = {">": "above", ">=": "at least", "<=": "at most", "<": "below"}
_MOMENT_WORDS = {">": "after", "<=": "no later than"}


class _End(NamedTuple):
    operator: str
    bound: str


def interval_symbols(feature: Feature, interval: Interval, name: str = "") -> str:
    """`30 < age <= 45`, or without a name `> 30 and <= 45`."""
    ends = _ends(feature, interval)
    if name and len(ends) == 2:
        low, high = ends
        return f"{low.bound} {low.operator.replace('>', '<')} {name} {' '.join(high)}"
    tests = " and ".join(map(" ".join, ends))
    return f"{name} {tests}" if name else tests


def condition_symbols(condition: Condition) -> str:
    """Such as `30 < age <= 45` or `colour in {blue, red} or missing`."""
    return " or ".join(_alternatives(condition))


def rule_term(condition: Condition) -> str:
    """`condition_symbols`, bracketed where an AND beside it would bind tighter."""
    alternatives = _alternatives(condition)
    return f"({' or '.join(alternatives)})" if len(alternatives) > 1 else alternatives[0]


def _alternatives(condition: Condition) -> list[str]:
    feature, name = condition.feature, visible(condition.feature.name)
    also = ["missing"] if condition.missing else []
    if condition.intervals == EVERY_NUMBER:
        return [f"{name} is anything" if also else f"{name} is not missing"]
    if feature.is_ordered:
        tests = [interval_symbols(feature, piece, name) for piece in condition.intervals]
    elif _reads_best_negated(condition):
        tests = [_membership(name, "!=", "not in", sorted(condition.values))]
    else:
        tests = [_membership(name, "=", "in", condition.passing())] if condition.n_passing else []
        also += ["unseen"] if condition.negated else []
    if not tests:
        if not also:
            return [f"{name} has no possible value"]
        tests = [f"{name} is {also.pop(0)}"]
    return tests + also


def condition_words(condition: Condition) -> str:
    """What is true of a known value that passes, to follow `<column> is`."""
    feature = condition.feature
    if feature.is_ordered:
        return " or ".join(_interval_words(feature, piece) for piece in condition.intervals)
    if _reads_best_negated(condition):
        excluded = [value_text(value) for value in sorted(condition.values)]
        return ("not " if len(excluded) == 1 else "neither ") + series(excluded, "nor")
    return series([value_text(value) for value in condition.passing()], "or")


def cell_words(feature: Feature, cell: float) -> str:
    """An encoded cell (a number or a category's code), to follow `<column> is`."""
    if feature.is_ordered:
        return MISSING if math.isnan(cell) else threshold_text(feature, cell)
    if cell == len(feature.categories):
        return UNSEEN
    return MISSING if cell < 0 else value_text(feature.categories[int(cell)])


def values_named(condition: Condition) -> int:
    """How many categories the wording lists."""
    return len(condition.values) if _reads_best_negated(condition) else condition.n_passing


def _reads_best_negated(condition: Condition) -> bool:
    return condition.negated and 0 < len(condition.values) < condition.n_passing


def _membership(name: str, equals: str, among: str, values: Sequence[Value]) -> str:
    listed = ", ".join(map(value_text, values))
    return f"{name} {equals} {listed}" if len(values) == 1 else f"{name} {among} {{{listed}}}"


def _interval_words(feature: Feature, interval: Interval) -> str:
    words = _MOMENT_WORDS if feature.unit else _NUMBER_WORDS
    tests = [f"{words[operator]} {bound}" for operator, bound in _ends(feature, interval)]
    return " but ".join(tests) or "not missing"


def _ends(feature: Feature, interval: Interval) -> list[_End]:
    """The tests at the interval's finite ends."""
    ends = []
    for end, usual, strict in zip(interval, (">", "<="), (">=", "<"), strict=True):
        if math.isfinite(end):
            bound = strict_bound(feature, end)
            operator, bound = (usual, end) if bound is None else (strict, bound)
            ends.append(_End(operator, threshold_text(feature, bound)))
    return ends
