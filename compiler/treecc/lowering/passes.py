"""Rewrites that make a model smaller without changing the answers that were asked for.

A pass maps one tree's graph to another, or returns the same tree if it has nothing to change.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

from msgspec import structs

from treecc.ir import Branches, Interval, ModelIR, Node, Tree, ValueSet
from treecc.ir.valueset import joined

__all__ = ["Preserve", "optimise"]

Preserve = Literal["labels", "probabilities", "leaves"]
"""What a pass must not change. Each includes those before it; a regression's number is a label."""


class Goal(NamedTuple):
    """The model that a pass works on, and what the pass must preserve."""

    model: ModelIR
    preserve: Preserve
    # A strict artifact refuses unknown values at a path's first test of each column. That test
    # must stay, if need be as a split with one branch; past it, no value is missing or unseen.
    strict: bool


def optimise(model: ModelIR, *, preserve: Preserve, strict: bool = False) -> ModelIR:
    """Return a model that gives the same answers with fewer tests. Unchanged trees are shared."""
    goal, trees = Goal(model, preserve, strict), model.trees
    for rewrite in (eliminate_dead_branches, merge_equal_branches):
        trees = tuple(rewrite(tree, goal) for tree in trees)
    return replace(model, trees=trees)


def eliminate_dead_branches(tree: Tree, goal: Goal) -> Tree:
    """Drop the branches that earlier tests rule out. Preserves leaves."""
    nodes, named = tree.nodes, goal.model.feature_named
    changed: dict[int, Branches] = {}
    bypassed: dict[int, int] = {}  # a split with one live branch, and the child on it
    # Each split, with the values that can reach it in the columns that were tested on the way.
    stack: list[tuple[Node, dict[str, ValueSet]]] = [(tree.root, {})]
    while stack:
        node, path = stack.pop()
        name = node.feature
        if name is None:
            continue
        arriving = branches = tree.branches(node)
        if name in path or goal.strict:
            possible = path[name] if name in path else ValueSet.known(named[name])
            live = _intersect(branches, possible)
            # Nothing is live only where a strict artifact refuses every value.
            arriving = live or branches
            if len(live) == 1 and name in path:
                (bypassed[node.id],) = live
            elif live:
                kept = _live_branches(branches, live, possible)
                if kept != branches:
                    changed[node.id] = kept
        for child, values in arriving.items():
            if nodes[child].feature is not None:
                stack.append((nodes[child], {**path, name: values}))
    return _rebuild(tree, changed, bypassed)


def _intersect(branches: Branches, allowed: ValueSet) -> Branches:
    """Return each branch's values that are in `allowed`, leaving out the branches with none."""
    overlaps = {child: values & allowed for child, values in branches.items()}
    return {child: values for child, values in overlaps.items() if values}


def _live_branches(branches: Branches, live: Branches, possible: ValueSet) -> Branches:
    """Return the split's live branches, adjusted so that together they again take every value."""
    if possible.intervals:
        n_reached = sum(bool(values.intervals) for values in live.values())
        if len(live) == len(branches) and n_reached == _n_intervals(branches):
            return branches
        intervals = _widen_intervals(branches, possible)
        kept = {c: ValueSet((), intervals.get(c, ()), branches[c].missing) for c in live}
    else:
        kept = {
            child: structs.replace(values, categories=possible.among(values.categories))
            for child, values in branches.items()
            if child in live
        }
        if not any(values.unseen for values in kept.values()):
            # The longest list gains the most from becoming "anything else".
            longest = max(kept, key=lambda child: len(kept[child].categories))
            kept[longest] = structs.replace(kept[longest], unseen=True)
    if not any(values.missing for values in kept.values()):
        last = next(reversed(kept))
        kept[last] = structs.replace(kept[last], missing=True)
    return kept


def _widen_intervals(branches: Branches, possible: ValueSet) -> dict[int, tuple[Interval, ...]]:
    """Return each child's reachable intervals, widened over the dead ones to cover all numbers."""
    tops = sorted(
        (interval[1], child)
        for child, values in branches.items()
        for interval in values.intervals
        if ValueSet((), (interval,)) & possible
    )
    tops[-1] = math.inf, tops[-1][1]
    owned: dict[int, list[Interval]] = {}
    bottom = -math.inf
    for top, child in tops:
        owned.setdefault(child, []).append((bottom, top))
        bottom = top
    return {child: joined(intervals) for child, intervals in owned.items()}


def _rebuild(tree: Tree, changed: Mapping[int, Branches], bypassed: dict[int, int]) -> Tree:
    """Return the tree with its changed branches, and each bypassed split replaced by its child."""
    for split, child in reversed(bypassed.items()):  # a child was listed after its parent
        bypassed[split] = bypassed.get(child, child)
    rewired = dict(changed)
    for parent in {parent for split in bypassed for parent in tree.graph.predecessors(split)}:
        branches = changed.get(parent) or tree.branches(tree.nodes[parent])
        rewired[parent] = {bypassed.get(c, c): values for c, values in branches.items()}
    return tree.rewired(tree.root.id, rewired)


def merge_equal_branches(tree: Tree, goal: Goal) -> Tree:
    """Join the branches of a split that lead to the same outcome. Preserves what was asked for.

    A split left with one branch is replaced by its child, so a subtree with a single outcome
    collapses from the bottom up.
    """
    if goal.preserve == "leaves":
        return tree
    outcome = _outcome_of(goal)
    needed = _first_tests(tree) if goal.strict else set()
    numbered: dict[Hashable, int] = {}
    behaviour: dict[int, int] = {}  # subtrees that answer alike share a number
    stand_in: dict[int, int] = {}  # for a split that was removed, the node in its place
    changed: dict[int, Branches] = {}
    for node in tree.bottom_up():
        if node.feature is None:
            behaviour[node.id] = numbered.setdefault(outcome(node), len(numbered))
            continue
        branches = original = tree.branches(node)
        distinct = {behaviour[child] for child in original if child not in stand_in}
        if len(distinct) < len(original):  # two children answer alike, or one was removed
            replaced = ((stand_in.get(child, child), values) for child, values in original.items())
            branches = _merge_alike(replaced, behaviour)
        for child in [tree.nodes[child] for child in branches]:
            if child.feature == node.feature and child.id in branches:
                inner = changed.get(child.id) or tree.branches(child)
                branches = _absorb_child(branches, child.id, inner, behaviour)
        if len(branches) == 1 and node.id not in needed:
            (stand_in[node.id],) = branches
            continue
        if branches is not original and list(branches.items()) != list(original.items()):
            changed[node.id] = branches
        tests = frozenset(zip(map(behaviour.get, branches), branches.values(), strict=True))
        behaviour[node.id] = numbered.setdefault((node.feature, tests), len(numbered))
    return tree.rewired(stand_in.get(tree.root.id, tree.root.id), changed)


def _merge_alike(
    branches: Iterable[tuple[int, ValueSet]], behaviour: Mapping[int, int]
) -> Branches:
    """Return the branches, with those whose children answer alike joined into the first."""
    groups: dict[int, tuple[int, list[ValueSet]]] = {}
    for child, values in branches:
        groups.setdefault(behaviour[child], (child, []))[1].append(values)
    return {child: ValueSet.union(*sets) for child, sets in groups.values()}


def _absorb_child(
    branches: Branches, child: int, inner: Branches, behaviour: Mapping[int, int]
) -> Branches:
    """Fold `child`, a second test of the same column, into its parent if that adds no comparison.

    So `x = a`, else `x = b`, with one outcome for both, becomes `x in (a, b)`.
    """
    if len(inner) != 2:
        return branches
    siblings = [(other, values) for other, values in branches.items() if other != child]
    if {behaviour[other] for other, _ in siblings}.isdisjoint(map(behaviour.get, inner)):
        return branches
    parts = [(grandchild, branches[child] & values) for grandchild, values in inner.items()]
    fused = _merge_alike(siblings + [part for part in parts if part[1]], behaviour)
    return fused if _n_intervals(fused) <= _n_intervals(branches) else branches


def _n_intervals(branches: Branches) -> int:
    return sum(len(values.intervals) for values in branches.values())


def _outcome_of(goal: Goal) -> Callable[[Node], Hashable]:
    """Return a function that gives equal results for two leaves exactly if they may be merged."""
    model = goal.model
    # In an ensemble a leaf has no label of its own: its whole value counts.
    if goal.preserve == "labels" and model.is_single_tree:
        return model.prediction_at
    return lambda leaf: (leaf.value, leaf.override)


def _first_tests(tree: Tree) -> set[int]:
    """Return the ids of the splits whose column no split above them tests."""
    first = set()
    tested_above: dict[int, frozenset[str]] = {}
    for node in tree.nodes.values():
        tested = tested_above.pop(node.id, frozenset())
        if node.feature is not None and node.feature not in tested:
            first.add(node.id)
            tested |= {node.feature}
        tested_above |= dict.fromkeys(tree.branches(node), tested)
    return first
