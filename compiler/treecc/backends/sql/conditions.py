"""A predicate as SQL, on a column that has been read."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from treecc.explain.conditions import strict_bound
from treecc.ir import Feature, Interval, Value
from treecc.lowering.ladder import Operator, Predicate

_MAX_CHAIN = 50  # SQLite stops at 999 terms in a row


@dataclass(frozen=True)
class OrderedColumn:
    """Numbers, dates or timestamps."""

    literal: Callable[[float], str]
    value: str  # NULL if it is missing
    refusals: tuple[str, ...] = ()  # conditions under which the cell cannot be read
    # A shorter form of the value, in which a missing one may compare as `missing_as`.
    shorter: str | None = None
    missing_as: float = math.nan
    # The bare column, and a form of constant that makes it a number, with text above them all.
    coercing: tuple[str, str] | None = None
    constant: str = "{0}"  # goes around each threshold
    nearest: Callable[[float], float] = float  # a threshold that parts the column's values alike

    def condition(self, predicate: Predicate) -> str:
        if predicate.operator is Operator.MISSING:
            return f"{self.value} IS NULL"
        if predicate.operator is Operator.PRESENT:
            return f"{self.value} IS NOT NULL" if predicate.missing is False else "1 = 1"
        intervals, guarded = predicate.intervals, predicate.missing is False
        tests = [self._comparison(predicate.feature, piece, guarded) for piece in intervals]
        within = tests[0] if len(tests) == 1 else any_of([f"({test})" for test in tests])
        if not predicate.missing:
            return within
        passes_already = any(map(self._lets_missing_in, intervals))
        return f"{within} OR {self.shorter if passes_already else self.value} IS NULL"

    def bound_to(self, name: str) -> OrderedColumn:
        """Testing `name`, which holds `value`."""
        return replace(self, value=name, shorter=None, missing_as=math.nan, coercing=None)

    def without(self, sentinels: Sequence[Value]) -> OrderedColumn:
        """With these values, such as -999, missing too."""
        value = self.value
        for sentinel in sentinels:
            value = f"NULLIF({value}, {self.literal(float(sentinel))})"
        return self.bound_to(value) if sentinels else self

    def _comparison(self, feature: Feature, interval: Interval, guarded: bool) -> str:
        """With `guarded`, never true of a missing value."""
        low, high = interval
        operand, form = self.shorter or self.value, "{0}"
        tests = [self._test(feature, operand, ">", low)] if low > -math.inf else []
        if guarded and self._lets_missing_in(interval):
            if high == math.inf:
                return self._test(feature, self.value, ">", low)
            operand, form = self.coercing or (self.value, form)
        if high < math.inf:
            tests.append(self._test(feature, operand, "<=", high, form))
        return " AND ".join(tests)

    def _test(
        self, feature: Feature, operand: str, operator: str, threshold: float, form: str = "{0}"
    ) -> str:
        threshold = self.nearest(threshold)
        if (bound := strict_bound(feature, threshold)) is not None:
            threshold, operator = bound, {"<=": "<", ">": ">="}[operator]
        return f"{operand} {operator} {form.format(self.constant.format(self.literal(threshold)))}"

    def _lets_missing_in(self, interval: Interval) -> bool:
        return interval[0] < self.missing_as <= interval[1]


class Lookup(NamedTuple):
    """One form of a cell, such as its lower case, and the literals that it is compared with."""

    operand: str
    literals: Callable[[Value], Sequence[str]]  # those that stand for a category
    missing: Sequence[str] = ()
    shorter: str | None = None  # will do for finding a category, but not for ruling one out


@dataclass(frozen=True)
class CategoricalColumn:
    lookups: tuple[Lookup, ...]  # the first knows a missing value, by NULL or by its literals
    nullable: str  # NULL exactly when the first lookup's operand is
    refusals: tuple[str, ...] = ()
    # All that the type can hold, where that is known and none of it is unseen.
    domain: Sequence[Value] | None = None

    def condition(self, predicate: Predicate) -> str:
        categories: Sequence[Value] = predicate.categories
        negated = predicate.operator in (Operator.NOT_IN, Operator.PRESENT)
        if negated and self.domain is not None:
            categories, negated = [c for c in self.domain if c not in categories], False
        lists_missing = predicate.missing is (not negated)
        tests = []
        for lookup in self.lookups:
            items = [literal for category in categories for literal in lookup.literals(category)]
            items += lookup.missing if lists_missing else ()
            if items:
                operand = lookup.operand if negated else lookup.shorter or lookup.operand
                tests.append(among(operand, items, negated=negated))
            elif negated and lists_missing and lookup is self.lookups[0]:
                tests.append(f"{self.nullable} IS NOT NULL")
        if negated and not tests:
            return "1 = 1"
        tests = [" AND ".join(tests)] if negated else tests
        tests += [f"{self.nullable} IS NULL"] if predicate.missing else []
        return " OR ".join(tests) or "1 = 0"

    @property
    def value(self) -> str:
        return self.lookups[0].operand

    def bound_to(self, name: str) -> CategoricalColumn:
        """Testing `name`, which holds `value`."""
        first = self.lookups[0]._replace(operand=name, shorter=None)
        return replace(self, lookups=(first, *self.lookups[1:]), nullable=name)


SqlColumn = OrderedColumn | CategoricalColumn


def listed(literals: Mapping[Value, Sequence[str]]) -> Callable[[Value], Sequence[str]]:
    return lambda category: literals.get(category, ())


def among(operand: str, items: Sequence[str], *, negated: bool = False) -> str:
    if len(items) == 1:
        return f"{operand} {'<>' if negated else '='} {items[0]}"
    return f"{operand} {'NOT IN' if negated else 'IN'} ({', '.join(items)})"


def any_of(terms: Sequence[str]) -> str:
    while len(terms) > _MAX_CHAIN:
        terms = [
            f"({' OR '.join(terms[start : start + _MAX_CHAIN])})"
            for start in range(0, len(terms), _MAX_CHAIN)
        ]
    return " OR ".join(terms)
