"""A tree as a ladder: a flat list of tests and early returns, which a backend only has to print.

At each split one child carries on in the same block, and the others are nested. Down to
`max_depth` it is the child of missing or unseen values, which fail every test and so need no guard.
Below that it is the child with the most leaves, so nesting grows by at most log2(leaves) more.
Every block, the outermost too, ends with its one RETURN:

    READ       0  age
    ENTER_IF   0  age <= 30          CASE WHEN age <= 30 THEN
    READ       1  income
    RETURN_IF  1  income <= 9, A         CASE WHEN income <= 9 THEN 'A'
    RETURN     1  B                      ELSE 'B' END
    RETURN_IF  0  age <= 60, C       WHEN age <= 60 THEN 'C'
    RETURN     0  D                  ELSE 'D' END
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct

from treecc.ir import Branches, Feature, Interval, ModelIR, Node, Tree, Value, ValueSet


class Operator(Enum):
    """What a value that is not missing must satisfy."""

    INTERVALS = auto()  # in one of `intervals`; an infinite end needs no comparison
    IN = auto()  # one of `categories`
    NOT_IN = auto()  # none of `categories`
    MISSING = auto()  # no such value passes
    PRESENT = auto()  # every such value passes


class Predicate(Struct, frozen=True, gc=False):
    """A test of one column. It assumes that the earlier tests of the same split have failed."""

    feature: Feature
    operator: Operator
    # Whether a missing value passes. None if none can get here, so that no guard is needed.
    missing: bool | None
    intervals: tuple[Interval, ...] = ()  # ascending, each `(low, high]`
    categories: tuple[Value, ...] = ()


class Action(Enum):
    """What a step of a ladder does."""

    # Comes before a path's first test of a column. Its predicate holds for the values that
    # strict code refuses. Other code may ignore the step.
    READ = auto()
    RETURN_IF = auto()
    ENTER_IF = auto()  # the steps that follow are one deeper, up to their RETURN
    RETURN = auto()


class Step(NamedTuple):
    """One step of a ladder: a read, a test or a return, nested `depth` levels deep."""

    action: Action
    depth: int
    node: Node  # the leaf returned, the subtree entered, or the split that reads
    predicate: Predicate | None = None  # None for RETURN alone


_Subtree = tuple[Node, int, int, int]
"""A subtree still to write: its root, its depth, and two sets of columns as bit masks.

The first set has the columns read on the way there, and the second those known not to be missing.
"""


def ladder_within(model: ModelIR, tree: Tree, n_levels: int, *, strict: bool) -> list[Step]:
    """Return a tree's steps, nested at most `n_levels` deep if the tree is small enough for that.

    It uses the largest `max_depth` that fits, because above it missing values need no test.
    """
    max_depth = n_levels
    while max_depth:
        steps = []
        for step in ladder(model, tree, strict=strict, max_depth=max_depth):
            if step.depth >= n_levels:
                break
            steps.append(step)
        else:
            return steps
        max_depth -= max(1, max_depth // 4)
    return list(ladder(model, tree, strict=strict))


def ladder(
    model: ModelIR, tree: Tree, *, strict: bool = False, max_depth: int = 0, reread: bool = False
) -> Iterator[Step]:
    """Yield the steps of one of the model's trees. With `reread`, every split has a READ."""
    nodes = tree.nodes
    columns = {
        feature.name: (feature, 1 << position, _refused_if_strict(feature))
        for position, feature in enumerate(model.tested_features)
    }
    every_column = -1  # strict code refuses missing values before it tests them
    stack: list[Step | _Subtree] = [(tree.root, 0, 0, every_column if strict else 0)]
    while stack:
        entry = stack.pop()
        if isinstance(entry, Step):
            yield entry
            continue
        node, depth, read, present = entry
        if node.feature is None:
            yield Step(Action.RETURN, depth, node)
            continue
        feature, bit, refused = columns[node.feature]
        if reread or not read & bit:
            yield Step(Action.READ, depth, node, refused)
            read |= bit
        branches = tree.branches(node)
        may_be_missing = not present & bit
        candidates = branches
        if depth < max_depth:
            candidates = _fall_through_candidates(feature, branches, may_be_missing)
        last = _largest_child(tree, candidates) if len(candidates) > 1 else next(iter(candidates))
        known = present if branches[last].missing else present | bit
        stack.append((nodes[last], depth, read, known))
        tests = list(_predicates(feature, branches, last, may_be_missing))
        for child_id, predicate in reversed(tests):
            child = nodes[child_id]
            if child.feature is None:
                stack.append(Step(Action.RETURN_IF, depth, child, predicate))
            else:
                known = present if branches[child_id].missing else present | bit
                stack.append((child, depth + 1, read, known))
                stack.append(Step(Action.ENTER_IF, depth, child, predicate))


def _fall_through_candidates(
    feature: Feature, branches: Branches, may_be_missing: bool
) -> Branches:
    """Return the children that can go untested without making a sibling's test need "not"."""
    if not feature.is_ordered:
        return {child: values for child, values in branches.items() if values.unseen} or branches
    for child, values in branches.items():
        if may_be_missing and values.missing and values.intervals:
            return {child: values}
    return {child: values for child, values in branches.items() if values.intervals} or branches


def _largest_child(tree: Tree, branches: Branches) -> int:
    """Return the child with the most leaves. Ties go to the longest test, then to the last."""
    leaves, nodes = tree.leaves_below, tree.nodes
    *_, second, first = sorted(branches, key=leaves.__getitem__)
    if leaves[first] > leaves[second]:
        return first
    # A split with one leaf counts as larger than a leaf, since strict code nests its check.
    weights = [
        (leaves[child], nodes[child].feature is not None, values.unseen, values.missing, at, child)
        for at, (child, values) in enumerate(branches.items())
    ]
    return max(weights)[-1]


def _refused_if_strict(feature: Feature) -> Predicate:
    """Return a test for the values that strict code refuses: missing and unseen ones."""
    if feature.is_ordered:
        return Predicate(feature, Operator.MISSING, True)
    if not feature.categories:
        return Predicate(feature, Operator.PRESENT, True)
    return Predicate(feature, Operator.NOT_IN, True, (), feature.categories)


def _predicates(
    feature: Feature, branches: Branches, last: int, may_be_missing: bool
) -> Iterator[tuple[int, Predicate]]:
    """Yield each child's id and test, except for `last`, which takes all other values."""
    tested = [branch for branch in branches.items() if branch[0] != last]
    floor, ceiling = -math.inf, math.inf  # values outside these have already left
    if len(tested) > 1:
        tested.sort(key=_test_order)
    for child, values in tested:
        missing = values.missing if may_be_missing else None
        may_be_missing = may_be_missing and not values.missing
        if values.intervals:
            intervals = list(values.intervals)
            if intervals[0][0] == floor:
                floor = intervals[0][1]
                intervals[0] = -math.inf, floor
            if intervals[-1][1] == ceiling:
                ceiling = intervals[-1][0]
                intervals[-1] = ceiling, math.inf
            takes_all = intervals[0] == (-math.inf, math.inf)
            operator = Operator.PRESENT if takes_all else Operator.INTERVALS
            yield child, Predicate(feature, operator, missing, tuple(intervals))
        elif values.unseen:
            remaining = branches[last].categories
            operator = Operator.NOT_IN if remaining else Operator.PRESENT
            yield child, Predicate(feature, operator, missing, (), remaining)
        elif values.categories:
            yield child, Predicate(feature, Operator.IN, missing, (), values.categories)
        else:
            yield child, Predicate(feature, Operator.MISSING, True)


def _test_order(branch: tuple[int, ValueSet]) -> tuple[bool, bool, tuple[Interval, ...]]:
    """Return the key that sorts a split's branches into the order of their tests.

    A branch for missing values alone goes first, so that the others need no guard. The branch for
    unseen values goes last, where "none of the remaining categories" is shortest.
    """
    _, values = branch
    return values.unseen, bool(values.categories), values.intervals
