"""Writes what a branch, or a whole path, requires of each column, in symbols and in words."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from treecc._support.text import series, value_text, visible
from treecc.explain.units import exact_number, round_significant
from treecc.ir import Feature, Interval, Kind, ModelIR, Node, Tree, Value, ValueSet
from treecc.ir.parsing import datetime_at
from treecc.ir.valueset import EVERY_NUMBER

_SHORT_DIGITS = 6  # a threshold as short as this is shown as it is
_MIN_DIGITS = 4
_STYLES = [f"%.{digits}g" for digits in range(17)]  # by significant digits
_FLOAT32_STEP = 2**-23
NEARLY_ZERO = 1e-30  # LightGBM separates zero from its neighbours at 1e-35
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
    for rounding in _rounding_candidates(kind, threshold, below, above):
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
    tidy = round_significant(threshold, 12)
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
    """Return the next float above `threshold` if it is short, and the shorter to write."""
    bound = math.nextafter(threshold, math.inf)
    return bound if _is_short(bound) and len(repr(bound)) < len(repr(threshold)) else None


def _is_short(number: float) -> bool:
    """Return whether a number has at most `_SHORT_DIGITS` significant digits."""
    return number == float(_STYLES[_SHORT_DIGITS] % number)


def _rounding_candidates(
    kind: Kind, threshold: float, below: float, above: float
) -> Iterator[float]:
    """Yield numbers near `threshold`, those that are shortest to write first."""
    if kind is Kind.TIMESTAMP:
        for unit in _DAY_MINUTE_SECOND:
            yield float(math.floor(threshold) // unit * unit)
        return
    if abs(threshold) < NEARLY_ZERO:
        yield from (0.0, _BELOW_ZERO)
    short = float(_STYLES[_SHORT_DIGITS] % threshold)
    if abs(short - threshold) <= 2 * math.ulp(threshold):  # it is short, but for rounding error
        yield short
    # If this rounding moves the threshold further than the gap is wide, so will any shorter one.
    may_be_short = abs(short - threshold) <= above - below
    if may_be_short:
        yield float(_STYLES[_MIN_DIGITS] % threshold)
    if math.isclose(threshold, above, rel_tol=_FLOAT32_STEP) and _is_short(above):
        yield math.nextafter(above, -math.inf)  # XGBoost tests `< 3`, not `<= 2.9999999`
    digits_ruled_out = _MIN_DIGITS if may_be_short else _SHORT_DIGITS
    for style in _STYLES[digits_ruled_out + 1 :]:
        yield float(style % threshold)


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


class Bound(NamedTuple):
    """A threshold as it is written."""

    value: float
    text: str
    is_strict: bool  # whether `text` is the next float up, so that the tests are `<` and `>=`


class _Piece(NamedTuple):
    """One interval of a condition, between two bounds. None is an open end."""

    low: Bound | None
    high: Bound | None
    zero: str = ""  # "=" if the piece is zero alone, or "!=" if it leaves zero out


def bound_at(feature: Feature, threshold: float) -> Bound:
    """Return a threshold with its text, in the strict form if that is shorter."""
    strict = strict_bound(feature, threshold)
    if strict is None:
        return Bound(threshold, threshold_text(feature, threshold), False)
    return Bound(threshold, threshold_text(feature, strict), True)


def range_symbols(name: str, low: Bound | None, high: Bound | None, in_ascii: bool = True) -> str:
    """Write a range as `30 < age <= 45`, or without a name as `> 30 and <= 45`."""
    at_most, at_least = ("<=", ">=") if in_ascii else ("≤", "≥")
    upper = f"{'<' if high.is_strict else at_most} {high.text}" if high else ""
    if low is None:
        return f"{name} {upper}" if name else upper
    if name and upper:
        return f"{low.text} {at_most if low.is_strict else '<'} {name} {upper}"
    lower = f"{at_least if low.is_strict else '>'} {low.text}"
    if name:
        return f"{name} {lower}"
    return f"{lower} and {upper}" if upper else lower


def interval_symbols(
    feature: Feature, intervals: Sequence[Interval], name: str = "", *, in_ascii: bool = True
) -> list[str]:
    """Write each piece of a set of numbers as `range_symbols` does, with any test of zero."""
    texts = []
    for low, high, zero in _pieces(feature, intervals):
        text = range_symbols(name, low, high, in_ascii) if low or high else ""
        if zero:
            sign = zero if in_ascii else zero.replace("!=", "≠")
            test = " ".join(filter(None, (name, sign, threshold_text(feature, 0.0))))
            text = f"{text} and {test}" if text else test
        texts.append(text)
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
        pieces = _pieces(feature, condition.values.intervals)
        return " or ".join(_piece_words(feature, piece) for piece in pieces)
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


def _piece_words(feature: Feature, piece: _Piece) -> str:
    """Write an interval as words, such as `above 30 but at most 45`."""
    above, at_most = ("after", "no later than") if feature.time_unit else ("above", "at most")
    low, high, zero = piece
    tests = []
    if low:
        tests.append(f"{'at least' if low.is_strict else above} {low.text}")
    if high:
        tests.append(f"{'below' if high.is_strict else at_most} {high.text}")
    if zero:
        tests.append(("not " if zero == "!=" else "") + threshold_text(feature, 0.0))
    return " but ".join(tests) or "not missing"


def _pieces(feature: Feature, intervals: Sequence[Interval]) -> list[_Piece]:
    """Return a set of numbers as the pieces in which it is written.

    Models fitted on sparse data send zero its own way. Its interval is written `= 0`, and the
    two around it become one piece with `!= 0`.
    """
    pieces: list[_Piece] = []
    previous_high = math.nan
    for low, high in intervals:
        if feature.kind is Kind.NUMBER and (abs(low) < NEARLY_ZERO or abs(high) < NEARLY_ZERO):
            low, high = _at_zero(low), _at_zero(high)
        upper = bound_at(feature, high) if high < math.inf else None
        if low == _BELOW_ZERO and high == 0:
            pieces.append(_Piece(None, None, "="))
        elif previous_high == _BELOW_ZERO and low == 0:
            pieces[-1] = _Piece(pieces[-1].low, upper, "!=")
        else:
            pieces.append(_Piece(bound_at(feature, low) if low > -math.inf else None, upper))
        previous_high = high
    return pieces


def _at_zero(threshold: float) -> float:
    """Move LightGBM's thresholds on either side of zero to zero's own edges."""
    if math.isclose(abs(threshold), _LIGHTGBM_ZERO):
        return 0.0 if threshold > 0 else _BELOW_ZERO
    return threshold
