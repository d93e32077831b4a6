"""The conditions that pick a split's branches, one after another, in no target's syntax."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from treecc.ir import Branch, Feature, Value
from treecc.ir.nodes import Interval


class Test(Enum):
    """What a value that is not missing must satisfy."""

    __test__ = False  # not a pytest class

    INTERVALS = auto()  # in one of `intervals`; an infinite end needs no comparison
    IN = auto()  # one of `categories`
    NOT_IN = auto()  # none of `categories`
    MISSING = auto()  # no such value passes
    PRESENT = auto()  # every such value passes


class Condition(NamedTuple):
    feature: Feature
    test: Test
    # Whether a missing value passes. None if none can get here, so that no guard is needed.
    missing: bool | None
    intervals: tuple[Interval, ...] = ()  # ascending, each `(low, high]`
    categories: tuple[Value, ...] = ()


def refusal(feature: Feature) -> Condition:
    """The values that a strict artifact refuses."""
    if feature.is_ordered:
        return Condition(feature, Test.MISSING, True)
    if not feature.categories:
        return Condition(feature, Test.PRESENT, True)
    return Condition(feature, Test.NOT_IN, True, (), feature.categories)


def conditions(
    feature: Feature, tested: Sequence[Branch], last: Branch, may_be_missing: bool
) -> Iterator[tuple[Branch, Condition]]:
    """Tests for the `tested` branches, each relying on those before it; the rest takes `last`."""
    floor, ceiling = -math.inf, math.inf  # values outside these have already left
    for branch in sorted(tested, key=_turn) if len(tested) > 1 else tested:
        missing = branch.missing if may_be_missing else None
        may_be_missing = may_be_missing and not branch.missing
        if branch.intervals:
            intervals = sorted(branch.intervals)
            if intervals[0][0] == floor:
                floor = intervals[0][1]
                intervals[0] = -math.inf, floor
            if intervals[-1][1] == ceiling:
                ceiling = intervals[-1][0]
                intervals[-1] = ceiling, math.inf
            test = Test.PRESENT if intervals[0] == (-math.inf, math.inf) else Test.INTERVALS
            yield branch, Condition(feature, test, missing, tuple(intervals))
        elif branch.unseen and not feature.is_ordered:
            test = Test.NOT_IN if last.categories else Test.PRESENT
            yield branch, Condition(feature, test, missing, (), last.categories)
        elif branch.categories:
            yield branch, Condition(feature, Test.IN, missing, (), branch.categories)
        else:
            yield branch, Condition(feature, Test.MISSING, True)


def _turn(branch: Branch) -> tuple[bool, bool, tuple[Interval, ...]]:
    """Missing alone goes first, which spares the others a guard.

    Unseen values go last, when "none of the remaining categories" is at its shortest.
    """
    return branch.unseen, bool(branch.categories), branch.intervals
