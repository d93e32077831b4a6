"""Writes what a branch, or a whole path, requires of each column, in symbols and in words."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from treecc._support.text import series, value_text, visible
from treecc.explain.units import exact_number
from treecc.ir import Feature, Interval, Kind, ModelIR, Node, Tree, Value, ValueSet
from treecc.ir.parsing import datetime_at
from treecc.ir.valueset import EVERY_NUMBER

_SHORT_DIGITS = 6  # a threshold as short as this is shown as it is
_MIN_DIGITS = 4
_FLOAT32_STEP = 2**-23
_NEARLY_ZERO = 1e-30  # LightGBM separates zero from its neighbours at 1e-35
_LIGHTGBM_ZERO = 1.0000000180025095e-35  # the float32 nearest to 1e-35
_BELOW_ZERO = math.nextafter(0, -math.inf)
_DAY_MINUTE_SECOND = (86_400_000_000, 60_000_000, 1_000_000)  # in microseconds


def short_threshold(feature: Feature, node: Node, threshold: float) -> float:
    """Return a rounder threshold that splits the node's training rows in the same way."""
    if node.gap is None or not node.gap[0] <= threshold < node.gap[1]:
        return threshold
    return _shortest_between(feature.kind, threshold, *node.gap)


@lru_cache(maxsize=1 << 15)  # each threshold is shown on two branches, and in their details
def _shortest_between(kind: Kind, threshold: float, below: float, above: float) -> float:
    """Return the shortest rounding of `threshold` that lies in [below, above)."""
    if kind is Kind.DATE:
        return threshold
    for rounding in _rounding_candidates(kind, threshold, above):
        if below <= rounding < above:
            return rounding
    return threshold


def strict_bound(feature: Feature, threshold: float) -> float | None:
    """Return the next float above `threshold`, if that is the shorter number to write.

    `x < bound` means the same as `x <= threshold`. Return None if nothing is gained.
    """
    return _shorter_successor(threshold) if feature.time_unit is None else None


def without_float_noise(threshold: float) -> float:
    """Remove rounding error from a midpoint: 0.38149999999999995 becomes 0.3815."""
    tidy = float(f"{threshold:.12g}")
    return tidy if abs(tidy - threshold) <= 2 * math.ulp(threshold) else threshold


def threshold_text(feature: Feature, threshold: float) -> str:
    """Write a threshold as a number, date or timestamp, without rounding it."""
    if feature.time_unit is None:
        return exact_number(threshold, feature.parsing)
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


def _rounding_candidates(kind: Kind, threshold: float, above: float) -> Iterator[float]:
    """Yield numbers near `threshold`, those that are shortest to write first."""
    if kind is Kind.TIMESTAMP:
        for unit in _DAY_MINUTE_SECOND:
            yield float(math.floor(threshold) // unit * unit)
        return
    if abs(threshold) < _NEARLY_ZERO:
        yield from (0.0, _BELOW_ZERO)
    if _is_short(tidy := without_float_noise(threshold)):
        yield tidy
    yield float(f"{threshold:.{_MIN_DIGITS}g}")
    if _is_short(above) and math.isclose(threshold, above, rel_tol=_FLOAT32_STEP):
        yield math.nextafter(above, -math.inf)  # XGBoost tests `< 3`, not `<= 2.9999999`
    for digits in range(_MIN_DIGITS + 1, 17):
        yield float(f"{threshold:.{digits}g}")


@dataclass(eq=False, slots=True)
class Condition:
    """The values that one column may have.

    Conditions are hashed by identity. The leaves under a branch share its condition, so a cache
    words it only once.
    """

    feature: Feature
    values: ValueSet

    def passing(self) -> tuple[Value, ...]:
        """Return the training categories that meet the condition, in display order."""
        values = self.values
        passing = values.among(self.feature.categories) if values.unseen else values.categories
        return self.feature.in_order(passing) if self.feature.order else passing

    @property
    def n_passing(self) -> int:
        """The number of training categories that meet the condition."""
        if self.values.unseen:
            return len(self.feature.categories) - len(self.values.excluded)
        return len(self.values.categories)


Path = Mapping[str, Condition]
"""One condition per column, in the order that the columns are first tested."""


def branch_condition(feature: Feature, node: Node, values: ValueSet, *, short: bool) -> Condition:
    """Return the condition of one branch of `node`.

    With `short`, thresholds are rounded as far as the training rows allow.
    """
    if short and node.gap:
        intervals = [
            (short_threshold(feature, node, low), short_threshold(feature, node, high))
            for low, high in values.intervals
        ]
        values = ValueSet((), tuple(intervals), values.missing)
    return Condition(feature, values)


def without_unseen(condition: Condition) -> Condition:
    """Return a condition on the same training categories that does not mention unseen values."""
    takes_others = condition.n_passing or condition.values.missing
    if not (condition.values.unseen and takes_others) or _is_shorter_negated(condition):
        return condition
    return Condition(condition.feature, ValueSet(condition.passing(), (), condition.values.missing))


def extended(path: Path, condition: Condition) -> Path:
    """Return `path` with one more condition, merged with any earlier one on its column."""
    name = condition.feature.name
    if name in path:
        condition = Condition(condition.feature, path[name].values & condition.values)
    return {**path, name: condition}


def leaf_paths(model: ModelIR, tree: Tree, *, short: bool) -> Iterator[tuple[Node, Path]]:
    """Yield each leaf, from left to right, with the conditions that lead to it."""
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

_SIGNS = {"<=": "≤", ">=": "≥", "!=": "≠"}
_NUMBER_WORDS = {">": "above ", ">=": "at least ", "<=": "at most ", "<": "below "}
_NUMBER_WORDS |= {"=": "", "!=": "not "}
_DATETIME_WORDS = {">": "after ", "<=": "no later than "}

Comparison = tuple[str, str]  # an operator, and the bound as text


def interval_symbols(
    feature: Feature, intervals: Sequence[Interval], name: str = "", *, in_ascii: bool = True
) -> list[str]:
    """Write each interval as `30 < age <= 45`, or without a name as `> 30 and <= 45`."""
    signs = {} if in_ascii else _SIGNS
    prefix = f"{name} " if name else ""
    texts = []
    for comparisons in _comparisons(feature, intervals):
        tests = [f"{prefix}{signs.get(sign, sign)} {bound}" for sign, bound in comparisons]
        if name and len(comparisons) > 1 and comparisons[1][0].startswith("<"):
            sign, bound = comparisons[0]
            mirrored = sign.replace(">", "<")
            tests[:2] = [f"{bound} {signs.get(mirrored, mirrored)} {tests[1]}"]
        texts.append(" and ".join(tests))
    return texts


def condition_symbols(condition: Condition) -> str:
    """Write a condition as `30 < age <= 45` or `colour in {blue, red} or missing`."""
    return " or ".join(_alternatives(condition))


def rule_term(condition: Condition, *, in_ascii: bool = True) -> str:
    """Write a condition as one term of a rule: in brackets if it contains an `or`."""
    alternatives = _alternatives(condition, in_ascii=in_ascii)
    return f"({' or '.join(alternatives)})" if len(alternatives) > 1 else alternatives[0]


def _alternatives(condition: Condition, *, in_ascii: bool = True) -> list[str]:
    """Return the tests that are joined by `or` to write a condition."""
    feature, name = condition.feature, visible(condition.feature.name)
    also = ["missing"] if condition.values.missing else []
    if condition.values.intervals == EVERY_NUMBER:
        return [f"{name} is anything" if also else f"{name} is not missing"]
    if feature.is_ordered:
        tests = interval_symbols(feature, condition.values.intervals, name, in_ascii=in_ascii)
    elif _is_shorter_negated(condition):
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
    """Write a condition as words that follow `<column> is`, such as `above 30`.

    Missing and unseen values are not mentioned.
    """
    feature = condition.feature
    if feature.is_ordered:
        pieces = _comparisons(feature, condition.values.intervals)
        return " or ".join(_comparison_words(feature, comparisons) for comparisons in pieces)
    if _is_shorter_negated(condition):
        excluded = [value_text(value) for value in feature.in_order(condition.values.excluded)]
        return ("not " if len(excluded) == 1 else "neither ") + series(excluded, "nor")
    return series([value_text(value) for value in condition.passing()], "or")


def cell_words(feature: Feature, cell: float) -> str:
    """Write an encoded cell (a number or a category's code) as words to follow `<column> is`."""
    if feature.is_ordered:
        return MISSING if math.isnan(cell) else threshold_text(feature, cell)
    if cell == len(feature.categories):
        return UNSEEN
    return MISSING if cell < 0 else value_text(feature.categories[int(cell)])


def n_values_listed(condition: Condition) -> int:
    """Return how many categories the condition's wording lists."""
    return len(condition.values.excluded) if _is_shorter_negated(condition) else condition.n_passing


def _is_shorter_negated(condition: Condition) -> bool:
    """Return whether listing the excluded categories is shorter than listing the others."""
    return condition.values.unseen and 0 < len(condition.values.excluded) < condition.n_passing


def _membership(name: str, equals: str, among: str, values: Sequence[Value]) -> str:
    """Write `name = a` for one value, or `name in {a, b}` for several, with these operators."""
    listed = ", ".join(map(value_text, values))
    return f"{name} {equals} {listed}" if len(values) == 1 else f"{name} {among} {{{listed}}}"


def _comparison_words(feature: Feature, comparisons: Sequence[Comparison]) -> str:
    words = _DATETIME_WORDS if feature.time_unit else _NUMBER_WORDS
    return " but ".join(words[operator] + bound for operator, bound in comparisons) or "not missing"


def _comparisons(feature: Feature, intervals: Sequence[Interval]) -> list[list[Comparison]]:
    """Return, for each piece of a set of numbers, the comparisons that all hold in it.

    Models fitted on sparse data send zero its own way. Its interval is written `= 0`, and the
    two around it become one piece with `!= 0`.
    """
    pieces: list[list[Comparison]] = []
    zero, previous_high = exact_number(0.0, feature.parsing), math.nan
    for low, high in intervals:
        if feature.kind is Kind.NUMBER:
            low, high = _at_zero(low), _at_zero(high)
        upper = [_comparison(feature, high, "<=", "<")] if high < math.inf else []
        if (low, high) == (_BELOW_ZERO, 0):
            pieces.append([("=", zero)])
        elif (previous_high, low) == (_BELOW_ZERO, 0):
            pieces[-1][-1:] = [*upper, ("!=", zero)]
        elif low > -math.inf:
            pieces.append([_comparison(feature, low, ">", ">="), *upper])
        else:
            pieces.append(upper)
        previous_high = high
    return pieces


def _at_zero(threshold: float) -> float:
    """Move LightGBM's thresholds on either side of zero to zero's own edges."""
    if math.isclose(abs(threshold), _LIGHTGBM_ZERO):
        return 0.0 if threshold > 0 else _BELOW_ZERO
    return threshold


def _comparison(feature: Feature, end: float, usual: str, strict: str) -> Comparison:
    """Return the comparison at one end of an interval. Use `strict` if its bound is shorter."""
    if (bound := strict_bound(feature, end)) is None:
        return usual, threshold_text(feature, end)
    return strict, threshold_text(feature, bound)
