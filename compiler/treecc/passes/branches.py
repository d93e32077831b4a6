"""Branches as sets of values."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from treecc.ir import Branch, Interval


def union(branches: Sequence[Branch]) -> Branch:
    """One branch for the values of them all, to the first one's child."""
    if len(branches) == 1:
        return branches[0]
    return Branch(
        branches[0].child,
        tuple(sorted(value for branch in branches for value in branch.categories)),
        _joined(interval for branch in branches for interval in branch.intervals),
        any(branch.missing for branch in branches),
        any(branch.unseen for branch in branches),
    )


def divided(outer: Branch, siblings: Iterable[Branch], inner: Sequence[Branch]) -> list[Branch]:
    """The values of `outer`, shared out among the branches of a later split on the same column."""
    listed_inside = {value for branch in inner for value in branch.categories}
    arriving = set(outer.categories)
    if outer.unseen:
        arriving |= listed_inside.difference(*(sibling.categories for sibling in siblings))
    parts = []
    for branch in inner:
        categories = arriving.intersection(branch.categories)
        if branch.unseen:
            categories |= arriving - listed_inside
        overlaps = (
            (max(low, bottom), min(high, top))
            for low, high in outer.intervals
            for bottom, top in branch.intervals
        )
        part = Branch(
            branch.child,
            tuple(sorted(categories)),
            tuple((low, high) for low, high in overlaps if low < high),
            outer.missing and branch.missing,
            outer.unseen and branch.unseen,
        )
        if any(part[1:]):
            parts.append(part)
    return parts


def _joined(intervals: Iterable[Interval]) -> tuple[Interval, ...]:
    joined: list[Interval] = []
    for low, high in sorted(intervals):
        if joined and joined[-1][1] == low:
            low = joined.pop()[0]
        joined.append((low, high))
    return tuple(joined)
