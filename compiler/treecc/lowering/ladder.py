"""A tree as a ladder: a flat list of steps that nests no deeper than log2(leaves).

At each split the child with the most leaves carries on in the same block, and only the others
are nested. Every block, the outermost too, ends with its one RETURN:

    READ       0  age
    ENTER_IF   0  age <= 30          CASE WHEN age <= 30 THEN
    READ       1  income
    RETURN_IF  1  income <= 9, A         CASE WHEN income <= 9 THEN 'A'
    RETURN     1  B                      ELSE 'B' END
    RETURN_IF  0  age <= 60, C       WHEN age <= 60 THEN 'C'
    RETURN     0  D                  ELSE 'D' END
"""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from treecc.ir import Branch, ModelIR, Node, Tree
from treecc.lowering.conditions import Condition, conditions, refusal


class Action(Enum):
    # The path's first test of a column follows. The condition holds for the values that a
    # strict artifact refuses here; others may ignore the step.
    READ = auto()
    RETURN_IF = auto()
    ENTER_IF = auto()  # the steps that follow are one deeper, up to their RETURN
    RETURN = auto()


class Step(NamedTuple):
    action: Action
    depth: int
    node: Node  # the leaf returned, the subtree entered, or the split that reads
    condition: Condition | None = None  # None for RETURN alone


class _Place(NamedTuple):
    node: Node
    depth: int
    # Sets of columns, one bit each: those read on the way, and those known not to be missing.
    read: int
    present: int


def ladder(model: ModelIR, tree: Tree, *, strict: bool = False) -> list[Step]:
    """The steps of `tree`, one of the trees of `optimise(..., strict=strict)`."""
    nodes = tree.nodes
    weights = _weights(tree)
    columns = {
        feature.name: (feature, 1 << position, refusal(feature))
        for position, feature in enumerate(model.tested_features)
    }
    steps: list[Step] = []
    stack: list[Step | _Place] = [_Place(tree.root, 0, 0, -1 if strict else 0)]
    while stack:
        entry = stack.pop()
        if isinstance(entry, Step):
            steps.append(entry)
            continue
        node, depth, read, present = entry
        if node.feature is None:
            steps.append(Step(Action.RETURN, depth, node))
            continue
        feature, bit, refused = columns[node.feature]
        if not read & bit:
            steps.append(Step(Action.READ, depth, node, refused))
            read |= bit
        last = _heaviest(node.branches, weights)
        tested = [branch for branch in node.branches if branch is not last]
        pending: list[Step | _Place] = []
        for branch, condition in conditions(feature, tested, last, not present & bit):
            child = nodes[branch.child]
            if child.feature is None:
                pending.append(Step(Action.RETURN_IF, depth, child, condition))
            else:
                known = present if branch.missing else present | bit
                pending.append(Step(Action.ENTER_IF, depth, child, condition))
                pending.append(_Place(child, depth + 1, read, known))
        stack.append(_Place(nodes[last.child], depth, read, present | (0 if last.missing else bit)))
        stack += reversed(pending)
    return steps


def nesting(steps: Iterable[Step]) -> int:
    """How many blocks are open at the deepest step."""
    return 1 + max(step.depth for step in steps)


def _weights(tree: Tree) -> dict[int, int]:
    """Twice the leaves below each node, plus one for a split: a strict read needs a block too."""
    weights: dict[int, int] = {}
    for node in reversed(list(tree.nodes.values())):
        below = sum([weights[branch.child] & ~1 for branch in node.branches])
        weights[node.id] = below + 1 if below else 2
    return weights


def _heaviest(branches: tuple[Branch, ...], weights: dict[int, int]) -> Branch:
    """Among equals, the one whose own condition would be the clumsiest, then the last."""
    return max(reversed(branches), key=lambda b: (weights[b.child], b.unseen, b.missing))
