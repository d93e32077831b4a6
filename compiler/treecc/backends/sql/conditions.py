"""Writes a predicate as SQL, given how its column is read."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from treecc.explain.conditions import strict_bound
from treecc.ir import Feature, Interval, Kind, Value
from treecc.lowering.ladder import Operator, Predicate

_MAX_CHAIN = 50  # SQLite stops at 999 terms in a row


class ParsedText(NamedTuple):
    """A reading that takes more than a cast, and so is worth doing only once for each row."""

    value: str  # NULL if the cell is missing or unreadable
    is_present: str | None = None  # tells those two apart; None if a bad cell is an error


@dataclass(frozen=True)
class OrderedColumn:
    """A column of numbers, dates or timestamps."""

    literal: Callable[[float], str]
    value: str  # right for every cell that is not refused
    guard: str | None = None  # the condition under which the row is refused
    parsed: ParsedText | None = None
    # `value` gives some missing cells, such as NaN, not as NULL. They compare as this number.
    missing_compares_as: float | None = None
    clean: str | None = None  # `value`, with NULL for those too
    sentinels: tuple[str, ...] = ()  # literals such as -999, which mean missing
    has_times_of_day: bool = False  # the feature is a date, but the column may hold timestamps
    threshold_form: str = "{0}"  # a template around each threshold's literal
    # Gives a simpler threshold that splits the values which the column can hold in the same way.
    nearest: Callable[[float], float] = float

    @property
    def nullable(self) -> str:
        """SQL for the value, which is NULL exactly when it is missing."""
        value = self.clean or self.value
        for sentinel in self.sentinels:
            value = f"NULLIF({value}, {sentinel})"
        return value

    def condition(self, predicate: Predicate) -> str:
        """Return the SQL that tests a predicate on this column."""
        if predicate.operator is Operator.MISSING:
            return f"{self.nullable} IS NULL"
        if predicate.operator is Operator.PRESENT:
            return f"{self.nullable} IS NOT NULL" if predicate.missing is False else "1 = 1"
        intervals = predicate.intervals
        tests = [self._within(predicate, interval) for interval in intervals]
        within = tests[0] if len(tests) == 1 else any_of([f"({test})" for test in tests])
        if not predicate.missing:
            return within
        # If NaN passes the comparison by itself, only NULL is left to add.
        passes_already = any(map(self._lets_missing_in, intervals)) and not self.sentinels
        return f"{within} OR {self.value if passes_already else self.nullable} IS NULL"

    def read_from(self, name: str) -> OrderedColumn:
        """Return the column as tested where `name` holds its parsed value."""
        assert self.parsed is not None
        guard = None
        if self.parsed.is_present:
            guard = f"{name} IS NULL AND {self.parsed.is_present} /* unreadable text */"
        return replace(self, value=name, guard=guard, parsed=None)

    def _within(self, predicate: Predicate, interval: Interval) -> str:
        """Return the condition that the value lies in `(low, high]`."""
        low, high = interval
        must_shut_out = predicate.missing is False and self._lets_missing_in(interval)
        operand = self.nullable if must_shut_out else self.value
        tests = []
        if low > -math.inf:
            tests.append(f"{operand} {self._bound(predicate.feature, '>', low)}")
        if high < math.inf:
            tests.append(f"{operand} {self._bound(predicate.feature, '<=', high)}")
        return " AND ".join(tests)

    def _bound(self, feature: Feature, operator: str, threshold: float) -> str:
        """Return an operator and its threshold. `< 5` stands for `<= 4.999999999999999`."""
        threshold = self.nearest(threshold)
        if self.has_times_of_day and feature.kind is Kind.DATE:
            successor: float | None = math.floor(threshold) + 1
        else:
            successor = strict_bound(feature, threshold)
        if successor is not None:
            threshold, operator = successor, {"<=": "<", ">": ">="}[operator]
        return f"{operator} {self.threshold_form.format(self.literal(threshold))}"

    def _lets_missing_in(self, interval: Interval) -> bool:
        """Return whether a missing cell that is not NULL would pass a test for the interval."""
        low, high = interval
        if self.sentinels:
            return True
        return self.missing_compares_as is not None and low < self.missing_compares_as <= high


class Lookup(NamedTuple):
    """One form of a cell, such as its lower case, and the literals that it is compared with."""

    operand: str
    literals: Callable[[Value], Sequence[str]]  # those that stand for a category
    missing: Sequence[str] = ()  # those that stand for missing
    shorter: str | None = None  # can replace `operand` before IN, but not before NOT IN


@dataclass(frozen=True)
class CategoricalColumn:
    """A column of categories, each found by one or more lookups."""

    lookups: tuple[Lookup, ...]  # the first knows a missing value, by NULL or by its literals
    nullable: str  # NULL exactly when the first lookup's operand is
    guard: str | None = None  # the condition under which the row is refused
    # All that the type can hold, where that is known and none of it is unseen.
    domain: Sequence[Value] | None = None
    parsed: ParsedText | None = None  # the first lookup's operand, if that is long

    def condition(self, predicate: Predicate) -> str:
        """Return the SQL that tests a predicate on this column."""
        categories: Sequence[Value] = predicate.categories
        negated = predicate.operator in (Operator.NOT_IN, Operator.PRESENT)
        if negated and self.domain is not None:
            categories, negated = [c for c in self.domain if c not in categories], False
        # IN lists what passes, and NOT IN what fails.
        lists_missing = predicate.missing is (not negated)
        tests = []
        for lookup in self.lookups:
            items = [literal for category in categories for literal in lookup.literals(category)]
            if lists_missing:
                items += lookup.missing
            if items:
                operand = lookup.operand if negated else lookup.shorter or lookup.operand
                tests.append(among(operand, items, negated=negated))
            elif negated and lists_missing and lookup is self.lookups[0]:
                tests.append(f"{self.nullable} IS NOT NULL")
        if negated:
            if not tests:
                return "1 = 1"
            tests = [" AND ".join(tests)]
        if predicate.missing:
            tests.append(f"{self.nullable} IS NULL")
        return " OR ".join(tests) or "1 = 0"

    def read_from(self, name: str) -> CategoricalColumn:
        """Return the column as tested where `name` holds its parsed value."""
        first, *others = self.lookups
        first = first._replace(operand=name, shorter=None)
        return replace(self, lookups=(first, *others), nullable=name, parsed=None)


SqlColumn = OrderedColumn | CategoricalColumn


def listed(literals: Mapping[Value, Sequence[str]]) -> Callable[[Value], Sequence[str]]:
    """Return a function that gives a category's literals, or none."""
    return lambda category: literals.get(category, ())


def among(operand: str, items: Sequence[str], *, negated: bool = False) -> str:
    """Return `operand IN (items)`, or with one item `operand = item`."""
    if len(items) == 1:
        return f"{operand} {'<>' if negated else '='} {items[0]}"
    return f"{operand} {'NOT IN' if negated else 'IN'} ({', '.join(items)})"


def any_of(terms: Sequence[str]) -> str:
    """Return the terms joined by OR, in brackets of 50 if there are many."""
    while len(terms) > _MAX_CHAIN:
        terms = [
            f"({' OR '.join(terms[start : start + _MAX_CHAIN])})"
            for start in range(0, len(terms), _MAX_CHAIN)
        ]
    return " OR ".join(terms)
