"""Merges the branches of a split that lead to the same outcome. Preserves what was asked for.

Their categories become one list and their intervals one union. A split left with one branch
gives way to its child, so a subtree with a single outcome collapses from the bottom up.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable

from treecc.ir import Branch, Node
from treecc.ir.nodes import Interval
from treecc.passes.goal import Goal, Nodes, reachable


def merge_equal_branches(nodes: Nodes, goal: Goal) -> Nodes:
    if goal.preserve == "leaves":
        return nodes
    outcome = _outcome_of(goal)
    needed = _first_tests(nodes) if goal.strict else set()
    numbered: dict[Hashable, int] = {}
    behaviour: dict[int, int] = {}  # subtrees that answer alike share a number
    stand_in: dict[int, int] = {}  # for a split that gave way, the node in its place
    changed: dict[int, Node] = {}
    for node in reversed(list(nodes.values())):
        if node.feature is None:
            behaviour[node.id] = numbered.setdefault(outcome(node), len(numbered))
            continue
        groups: dict[int, list[Branch]] = {}
        for branch in node.branches:
            if branch.child in stand_in:
                branch = branch._replace(child=stand_in[branch.child])
            groups.setdefault(behaviour[branch.child], []).append(branch)
        branches = tuple(map(_merged, groups.values()))
        if len(branches) == 1 and node.id not in needed:
            stand_in[node.id] = branches[0].child
            continue
        if branches != node.branches:
            changed[node.id] = node._replace(branches=branches)
        tests = frozenset((behaviour[branch.child], branch[1:]) for branch in branches)
        behaviour[node.id] = numbered.setdefault((node.feature, tests), len(numbered))
    if not (changed or stand_in):
        return nodes
    root = next(iter(nodes))
    return reachable({**nodes, **changed}, stand_in.get(root, root))


def _outcome_of(goal: Goal) -> Callable[[Node], Hashable]:
    output = goal.model.output
    # In an ensemble a leaf has no label of its own: its whole value counts.
    if goal.preserve == "labels" and output.is_classifier and goal.model.is_single_tree:
        return lambda leaf: output.label_index(leaf.value)
    return lambda leaf: leaf.value


def _first_tests(nodes: Nodes) -> set[int]:
    """The splits on a column that no split above them tests."""
    first = set()
    tested_above: dict[int, frozenset[str]] = {}
    for node in nodes.values():
        tested = tested_above.pop(node.id, frozenset())
        if node.feature is not None and node.feature not in tested:
            first.add(node.id)
            tested |= {node.feature}
        tested_above.update((branch.child, tested) for branch in node.branches)
    return first


def _merged(group: list[Branch]) -> Branch:
    if len(group) == 1:
        return group[0]
    return Branch(
        group[0].child,
        tuple(sorted(value for branch in group for value in branch.categories)),
        _union(interval for branch in group for interval in branch.intervals),
        any(branch.missing for branch in group),
        any(branch.unseen for branch in group),
    )


def _union(intervals: Iterable[Interval]) -> tuple[Interval, ...]:
    joined: list[Interval] = []
    for low, high in sorted(intervals):
        if joined and joined[-1][1] == low:
            low = joined.pop()[0]
        joined.append((low, high))
    return tuple(joined)
