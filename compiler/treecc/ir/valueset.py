"""Sets of one column's values: what a branch takes, or what can still reach a node."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from treecc.ir.features import Feature, Value

Interval = tuple[float, float]
"""`(low, high]`. Only the outer ends are infinite, and a low of -inf includes -inf itself."""

EVERY_NUMBER = ((-math.inf, math.inf),)


class ValueSet(Struct, frozen=True, gc=False):
    """A set of one column's values: sorted `intervals` if it is ordered, else sorted `categories`.

    With `unseen`, the set holds every category that is not `excluded`, even a new one.
    `categories` then lists only those that training rows had on this branch.
    """

    categories: tuple[Value, ...] = ()
    intervals: tuple[Interval, ...] = ()
    missing: bool = False
    unseen: bool = False
    excluded: frozenset[Value] = frozenset()

    @staticmethod
    def everything(feature: Feature) -> ValueSet:
        """Return every value that a column can hold, missing and unseen ones included."""
        return ValueSet().complement(feature)

    @staticmethod
    def known(feature: Feature) -> ValueSet:
        """Return every value that is neither missing nor unseen."""
        return ValueSet((), EVERY_NUMBER) if feature.is_ordered else ValueSet(feature.categories)

    def __bool__(self) -> bool:
        return bool(self.intervals or self.categories or self.missing or self.unseen)

    def __contains__(self, value: Value | None) -> bool:
        """Return whether a parsed cell is in the set. None is a missing value."""
        if value is None:
            return self.missing
        if self.intervals:
            x = float(value)
            return any((low < x or low == -math.inf) and x <= high for low, high in self.intervals)
        return value not in self.excluded if self.unseen else value in self.categories

    def __and__(self, other: ValueSet) -> ValueSet:
        """Return the values that are in both sets."""
        missing = self.missing and other.missing
        if self.intervals:
            overlaps = [
                (max(low, bottom), min(high, top))
                for low, high in self.intervals
                for bottom, top in other.intervals
                if low < top and bottom < high
            ]
            return ValueSet((), tuple(overlaps), missing)
        if self.unseen and other.unseen:
            excluded = self.excluded | other.excluded
            named = sorted({*self.categories, *other.categories} - excluded)
            return ValueSet(tuple(named), (), missing, True, excluded)
        # Going through the shorter list keeps a split with many branches linear.
        shorter, longer = sorted((self, other), key=lambda s: (s.unseen, len(s.categories)))
        return ValueSet(longer.among(shorter.categories), (), missing)

    def union(self, *others: ValueSet) -> ValueSet:
        """Return the values that are in this set or in any of the others."""
        if not others:
            return self
        sets = (self, *others)
        categories = {category for values in sets for category in values.categories}
        exclusions = [values.excluded for values in sets if values.unseen]
        return ValueSet(
            tuple(sorted(categories)),
            joined(interval for values in sets for interval in values.intervals),
            any(values.missing for values in sets),
            bool(exclusions),
            frozenset.intersection(*exclusions) - categories if exclusions else frozenset(),
        )

    def complement(self, feature: Feature) -> ValueSet:
        """Return the values of `feature` that are not in the set."""
        if feature.is_ordered:
            bounded = [(math.nan, -math.inf), *self.intervals, (math.inf, math.nan)]
            gaps = ((low, high) for (_, low), (high, _) in pairwise(bounded) if low < high)
            return ValueSet((), tuple(gaps), not self.missing)
        if self.unseen:
            return ValueSet(tuple(sorted(self.excluded)), (), not self.missing)
        return ValueSet((), (), not self.missing, True, frozenset(self.categories))

    def among(self, categories: Iterable[Value]) -> tuple[Value, ...]:
        """Return those of a feature's `categories` that are in the set."""
        if self.unseen:
            return tuple([category for category in categories if category not in self.excluded])
        own = self.categories
        found = []
        for category in categories:
            position = bisect_left(own, category)
            if position < len(own) and own[position] == category:
                found.append(category)
        return tuple(found)


Branches = Mapping[int, ValueSet]
"""A split's children in order, each with the values that go to it.

Every value takes exactly one branch. So one branch has `missing` and, at a categorical split,
one has `unseen`. A branch may have those flags alone.
"""


def partition(branches: Branches) -> Branches:
    """Return the branches, with the one for unseen values excluding what its siblings list."""
    for child, values in branches.items():
        if values.unseen:
            siblings = (other.categories for other in branches.values() if other is not values)
            return {**branches, child: replace(values, excluded=frozenset().union(*siblings))}
    return branches


def thresholds(branches: Branches) -> list[float]:
    """Return the thresholds of a split, ascending."""
    return sorted(high for values in branches.values() for _, high in values.intervals)[:-1]


def joined(intervals: Iterable[Interval]) -> tuple[Interval, ...]:
    """Return the intervals sorted, with those that touch or overlap merged."""
    merged: list[Interval] = []
    for low, high in sorted(intervals):
        if merged and low <= merged[-1][1]:
            low, top = merged.pop()
            high = max(high, top)
        merged.append((low, high))
    return tuple(merged)
