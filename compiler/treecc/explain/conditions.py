"""What a branch, or a whole path, requires of each column, in symbols and in words."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from treecc._support.text import series, value_text, visible
from treecc.ir import Feature, Interval, Kind, ModelIR, Node, Tree, Value, ValueSet
from treecc.ir.parsing import datetime_at
from treecc.ir.valueset import EVERY_NUMBER

_SHORT_DIGITS = 6  # a threshold as short as this is shown as it is
_MIN_DIGITS = 4
_FLOAT32_STEP = 2**-23
_NEARLY_ZERO = 1e-30  # LightGBM parts zero from its neighbours at 1e-35
_DAY_MINUTE_SECOND = (86_400_000_000, 60_000_000, 1_000_000)


def short_threshold(feature: Feature, node: Node, threshold: float) -> float:
    """A rounder number that parts the node's training rows as `threshold` does."""
    if node.gap is None or not node.gap[0] <= threshold < node.gap[1]:
        return threshold
    return _rounded(feature.kind, threshold, *node.gap)


@lru_cache(maxsize=1 << 15)  # each threshold is shown on two branches, and in their details
def _rounded(kind: Kind, threshold: float, below: float, above: float) -> float:
    for rounding in () if kind is Kind.DATE else _roundings(kind, threshold, above):
        if below <= rounding < above:
            return rounding
    return threshold


def strict_bound(feature: Feature, threshold: float) -> float | None:
    """The next float, where `< that` is shorter than `<= threshold`, which says the same."""
    return _shorter_successor(threshold) if feature.time_unit is None else None


def tidied(threshold: float) -> float:
    """Drops the noise in the last bit of a midpoint: 0.38149999999999995 is 0.3815."""
    tidy = float(f"{threshold:.12g}")
    return tidy if abs(tidy - threshold) <= 2 * math.ulp(threshold) else threshold


def threshold_text(feature: Feature, threshold: float) -> str:
    """Spells `threshold` without rounding it."""
    if feature.time_unit is None:
        return repr(threshold + 0.0).removesuffix(".0")
    instant = datetime_at(feature, threshold)
    if not isinstance(instant, datetime):
        return instant.isoformat()
    precision = "auto" if instant.second or instant.microsecond else "minutes"
    text = instant.replace(tzinfo=None).isoformat(" ", precision)
    return f"{text} {feature.time_zone}" if feature.time_zone else text


@lru_cache(maxsize=1 << 15)  # each threshold is worded for several branches and rules
def _shorter_successor(threshold: float) -> float | None:
    bound = math.nextafter(threshold, math.inf)
    return bound if _is_short(bound) and len(repr(bound)) < len(repr(threshold)) else None


def _is_short(number: float) -> bool:
    return number == float(f"{number:.{_SHORT_DIGITS}g}")


def _roundings(kind: Kind, threshold: float, above: float) -> Iterator[float]:
    if kind is Kind.TIMESTAMP:
        for unit in _DAY_MINUTE_SECOND:
            yield float(math.floor(threshold) // unit * unit)
        return
    if abs(threshold) < _NEARLY_ZERO:
        yield from (0.0, math.nextafter(0, -math.inf))
    if _is_short(tidy := tidied(threshold)):
        yield tidy
    if _is_short(above) and math.isclose(threshold, above, rel_tol=_FLOAT32_STEP):
        yield math.nextafter(above, -math.inf)  # XGBoost tests `< 3`, not `<= 2.9999999`
    for digits in range(_MIN_DIGITS, 17):
        yield float(f"{threshold:.{digits}g}")


@dataclass(eq=False, slots=True)
class Condition:
    """Hashed by identity: the leaves under a branch share its condition, and so its wording."""

    feature: Feature
    values: ValueSet

    def passing(self) -> tuple[Value, ...]:
        """The training categories that pass, in order."""
        values = self.values
        passing = values.among(self.feature.categories) if values.unseen else values.categories
        return self.feature.in_order(passing) if self.feature.order else passing

    @property
    def n_passing(self) -> int:
        if self.values.unseen:
            return len(self.feature.categories) - len(self.values.excluded)
        return len(self.values.categories)


Path = Mapping[str, Condition]
"""One condition per column, in the order that the columns are first tested."""


def branch_condition(feature: Feature, node: Node, values: ValueSet, *, short: bool) -> Condition:
    """With `short`, thresholds are rounded as far as the training rows allow."""
    if short and node.gap:
        intervals = [
            (short_threshold(feature, node, low), short_threshold(feature, node, high))
            for low, high in values.intervals
        ]
        values = ValueSet((), tuple(intervals), values.missing)
    return Condition(feature, values)


def without_unseen(condition: Condition) -> Condition:
    """The same training categories, for a wording that does not mention unseen values."""
    takes_others = condition.n_passing or condition.values.missing
    if not (condition.values.unseen and takes_others) or _reads_best_negated(condition):
        return condition
    return Condition(condition.feature, ValueSet(condition.passing(), (), condition.values.missing))


def extended(path: Path, condition: Condition) -> Path:
    name = condition.feature.name
    if name in path:
        condition = Condition(condition.feature, path[name].values & condition.values)
    return {**path, name: condition}


def leaf_paths(model: ModelIR, tree: Tree, *, short: bool) -> Iterator[tuple[Node, Path]]:
    """Each leaf, from left to right, with what a row must meet to reach it."""
    stack: list[tuple[Node, Path]] = [(tree.root, {})]
    while stack:
        node, path = stack.pop()
        if node.feature is None:
            yield node, path
            continue
        feature = model.feature_named[node.feature]
        for child, values in reversed(list(tree.branches(node).items())):
            condition = branch_condition(feature, node, values, short=short)
            stack.append((tree.nodes[child], extended(path, condition)))


MISSING = "missing"
UNSEEN = "a value not seen in training"

_SIGNS = {"<=": "≤", ">=": "≥"}
_NUMBER_WORDS = {">": "above", ">=": "at least", "<=": "at most", "<": "below"}
_DATETIME_WORDS = {">": "after", "<=": "no later than"}


def interval_symbols(
    feature: Feature, interval: Interval, name: str = "", *, in_ascii: bool = True
) -> str:
    """`30 < age <= 45`, or without a name `> 30 and <= 45`."""
    ends, signs = _ends(feature, interval), {} if in_ascii else _SIGNS
    texts = [f"{signs.get(operator, operator)} {bound}" for operator, bound in ends]
    if name and len(ends) == 2:
        mirrored = ends[0][0].replace(">", "<")
        return f"{ends[0][1]} {signs.get(mirrored, mirrored)} {name} {texts[1]}"
    tests = " and ".join(texts)
    return f"{name} {tests}" if name else tests


def condition_symbols(condition: Condition) -> str:
    """Such as `30 < age <= 45` or `colour in {blue, red} or missing`."""
    return " or ".join(_alternatives(condition))


def rule_term(condition: Condition, *, in_ascii: bool = True) -> str:
    """`condition_symbols`, bracketed where an AND beside it would bind tighter."""
    alternatives = _alternatives(condition, in_ascii=in_ascii)
    return f"({' or '.join(alternatives)})" if len(alternatives) > 1 else alternatives[0]


def _alternatives(condition: Condition, *, in_ascii: bool = True) -> list[str]:
    feature, name = condition.feature, visible(condition.feature.name)
    also = ["missing"] if condition.values.missing else []
    if condition.values.intervals == EVERY_NUMBER:
        return [f"{name} is anything" if also else f"{name} is not missing"]
    if feature.is_ordered:
        pieces = condition.values.intervals
        tests = [interval_symbols(feature, piece, name, in_ascii=in_ascii) for piece in pieces]
    elif _reads_best_negated(condition):
        unequal = "!=" if in_ascii else "≠"
        tests = [_membership(name, unequal, "not in", feature.in_order(condition.values.excluded))]
    else:
        tests = [_membership(name, "=", "in", condition.passing())] if condition.n_passing else []
        also += ["unseen"] if condition.values.unseen else []
    if not tests:
        if not also:
            return [f"{name} has no possible value"]
        tests = [f"{name} is {also.pop(0)}"]
    return tests + also


def condition_words(condition: Condition) -> str:
    """What is true of a known value that passes, to follow `<column> is`."""
    feature = condition.feature
    if feature.is_ordered:
        return " or ".join(_interval_words(feature, piece) for piece in condition.values.intervals)
    if _reads_best_negated(condition):
        excluded = [value_text(value) for value in feature.in_order(condition.values.excluded)]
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
    return len(condition.values.excluded) if _reads_best_negated(condition) else condition.n_passing


def _reads_best_negated(condition: Condition) -> bool:
    return condition.values.unseen and 0 < len(condition.values.excluded) < condition.n_passing


def _membership(name: str, equals: str, among: str, values: Sequence[Value]) -> str:
    listed = ", ".join(map(value_text, values))
    return f"{name} {equals} {listed}" if len(values) == 1 else f"{name} {among} {{{listed}}}"


def _interval_words(feature: Feature, interval: Interval) -> str:
    words = _DATETIME_WORDS if feature.time_unit else _NUMBER_WORDS
    tests = [f"{words[operator]} {bound}" for operator, bound in _ends(feature, interval)]
    return " but ".join(tests) or "not missing"


def _ends(feature: Feature, interval: Interval) -> list[tuple[str, str]]:
    """The operator and the bound at each of the interval's finite ends."""
    low, high = interval
    ends = [_end(feature, low, ">", ">=")] if low > -math.inf else []
    return [*ends, _end(feature, high, "<=", "<")] if high < math.inf else ends


def _end(feature: Feature, end: float, usual: str, strict: str) -> tuple[str, str]:
    if (bound := strict_bound(feature, end)) is None:
        return usual, threshold_text(feature, end)
    return strict, threshold_text(feature, bound)
