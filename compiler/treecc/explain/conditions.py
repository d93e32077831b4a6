"""What a branch, or a whole path, requires of each column."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from treecc.explain.thresholds import short_threshold
from treecc.ir import Branch, Feature, Interval, ModelIR, Node, Tree, Value

EVERY_NUMBER = ((-math.inf, math.inf),)


@dataclass(eq=False, slots=True)
class Condition:
    """Hashed by identity: the leaves under a branch share its condition, and so its wording."""

    feature: Feature
    missing: bool
    intervals: tuple[Interval, ...] = ()
    values: frozenset[Value] = frozenset()
    negated: bool = False  # every category passes but `values`, unseen ones included

    def narrowed(self, other: Condition) -> Condition:
        """The condition that holds where both do."""
        missing = self.missing and other.missing
        if self.feature.is_ordered:
            overlaps = [
                (max(low, other_low), min(high, other_high))
                for low, high in self.intervals
                for other_low, other_high in other.intervals
                if low < other_high and other_low < high
            ]
            return Condition(self.feature, missing, tuple(sorted(overlaps)))
        if self.negated:
            values = self.values | other.values if other.negated else other.values - self.values
        else:
            values = self.values - other.values if other.negated else self.values & other.values
        return Condition(self.feature, missing, (), values, self.negated and other.negated)

    def passing(self) -> list[Value]:
        """The training categories that pass, in order."""
        if self.negated:
            return [value for value in self.feature.categories if value not in self.values]
        return sorted(self.values)

    @property
    def n_passing(self) -> int:
        listed = len(self.values)
        return len(self.feature.categories) - listed if self.negated else listed


Path = Mapping[str, Condition]
"""One condition per column, in the order that the columns are first tested."""


def branch_condition(feature: Feature, node: Node, branch: Branch, *, short: bool) -> Condition:
    """With `short`, thresholds are rounded as far as the training rows allow."""
    if feature.is_ordered:
        intervals = branch.intervals
        if short and node.gap:
            intervals = tuple(
                (short_threshold(feature, node, low), short_threshold(feature, node, high))
                for low, high in intervals
            )
        return Condition(feature, branch.missing, intervals)
    if not branch.unseen:
        return Condition(feature, branch.missing, (), frozenset(branch.categories))
    elsewhere = (other.categories for other in node.branches if other is not branch)
    return Condition(feature, branch.missing, (), frozenset().union(*elsewhere), True)


def extended(path: Path, condition: Condition) -> Path:
    name = condition.feature.name
    return {**path, name: path[name].narrowed(condition) if name in path else condition}


def leaf_paths(model: ModelIR, tree: Tree, *, short: bool) -> Iterator[tuple[Node, Path]]:
    """Each leaf, from left to right, with what a row must meet to reach it."""
    stack: list[tuple[Node, Path]] = [(tree.root, {})]
    while stack:
        node, path = stack.pop()
        if node.feature is None:
            yield node, path
            continue
        feature = model.feature_named[node.feature]
        for branch in reversed(node.branches):
            condition = branch_condition(feature, node, branch, short=short)
            stack.append((tree.nodes[branch.child], extended(path, condition)))
