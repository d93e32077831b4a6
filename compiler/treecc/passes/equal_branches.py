"""Merges the branches of a split that lead to the same outcome. Preserves what was asked for.

Their categories become one list and their intervals one union. A split left with one branch
gives way to its child, so a subtree with a single outcome collapses from the bottom up.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping

from treecc.ir import Branch, Node
from treecc.passes.branches import divided, union
from treecc.passes.goal import Goal, Nodes, reachable


def merge_equal_branches(nodes: Nodes, goal: Goal) -> Nodes:
    if goal.preserve == "leaves":
        return nodes
    outcome = _outcome_of(goal)
    needed = _first_tests(nodes) if goal.strict else set()
    numbered: dict[Hashable, int] = {}
    behaviour: dict[int, int] = {}  # subtrees that answer alike share a number
    stand_in: dict[int, int] = {}  # for a split that gave way, the node in its place
    merged = dict(nodes)
    for node in reversed(list(nodes.values())):
        if node.feature is None:
            behaviour[node.id] = numbered.setdefault(outcome(node), len(numbered))
            continue
        moved = (
            b._replace(child=stand_in[b.child]) if b.child in stand_in else b for b in node.branches
        )
        branches = _grouped(moved, behaviour)
        for child in [merged[branch.child] for branch in branches]:
            if child.feature == node.feature and len(child.branches) == 2:
                branches = _absorbing(child, branches, behaviour)
        if len(branches) == 1 and node.id not in needed:
            stand_in[node.id] = branches[0].child
            continue
        if branches != node.branches:
            merged[node.id] = node._replace(branches=branches)
        tests = frozenset((behaviour[branch.child], branch[1:]) for branch in branches)
        behaviour[node.id] = numbered.setdefault((node.feature, tests), len(numbered))
    if not stand_in and merged == nodes:
        return nodes
    root = next(iter(nodes))
    return reachable(merged, stand_in.get(root, root))


def _grouped(branches: Iterable[Branch], behaviour: Mapping[int, int]) -> tuple[Branch, ...]:
    groups: dict[int, list[Branch]] = {}
    for branch in branches:
        groups.setdefault(behaviour[branch.child], []).append(branch)
    return tuple(map(union, groups.values()))


def _absorbing(
    child: Node, branches: tuple[Branch, ...], behaviour: Mapping[int, int]
) -> tuple[Branch, ...]:
    """Does without `child`, a second test of the same column, if that costs the split nothing.

    So `x = a`, else `x = b`, with one outcome for both, becomes `x in (a, b)`.
    """
    siblings = [branch for branch in branches if branch.child != child.id]
    outcomes = {behaviour[sibling.child] for sibling in siblings}
    outer = next((branch for branch in branches if branch.child == child.id), None)
    if outer is None or outcomes.isdisjoint(behaviour[b.child] for b in child.branches):
        return branches
    fused = _grouped([*siblings, *divided(outer, siblings, child.branches)], behaviour)
    return fused if _n_intervals(fused) <= _n_intervals(branches) else branches


def _n_intervals(branches: Iterable[Branch]) -> int:
    return sum(len(branch.intervals) for branch in branches)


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
