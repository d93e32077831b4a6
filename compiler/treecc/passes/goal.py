"""What a pass is given, and what it must keep."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, NamedTuple

from treecc.ir import ModelIR, Node

Preserve = Literal["labels", "probabilities", "leaves"]
"""Each also preserves those before it. For regression, "labels" means the predicted number."""

Nodes = Mapping[int, Node]
"""One tree's nodes by id, parents first. A pass that changes nothing returns the same object."""


class Goal(NamedTuple):
    model: ModelIR
    preserve: Preserve
    # A strict artifact refuses unknown values at a path's first test of each column. That test
    # must stay, if need be as a split with one branch; past it, no value is missing or unseen.
    strict: bool


def reachable(nodes: Nodes, root: int) -> Nodes:
    kept, stack = {}, [root]
    while stack:
        node = nodes[stack.pop()]
        kept[node.id] = node
        stack.extend(branch.child for branch in reversed(node.branches))
    return kept
