"""The passes, in order."""

from __future__ import annotations

from dataclasses import replace

from treecc.ir import ModelIR, Tree
from treecc.passes.equal_branches import merge_equal_branches
from treecc.passes.goal import Goal, Preserve
from treecc.passes.settled_tests import drop_settled_tests

PASSES = (drop_settled_tests, merge_equal_branches)


def optimise(model: ModelIR, *, preserve: Preserve, strict: bool = False) -> ModelIR:
    """A model that gives the same answers with fewer tests. Unchanged trees are shared."""
    goal = Goal(model, preserve, strict)
    return replace(model, trees=tuple(_optimise_tree(tree, goal) for tree in model.trees))


def _optimise_tree(tree: Tree, goal: Goal) -> Tree:
    nodes = tree.nodes
    for rewrite in PASSES:
        nodes = rewrite(nodes, goal)
    return tree if nodes is tree.nodes else tree.with_nodes(nodes.values())
