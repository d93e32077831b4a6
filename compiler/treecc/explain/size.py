"""A model's size in words."""

from __future__ import annotations

from collections.abc import Sequence

from treecc.explain.text import counted
from treecc.ir import Tree


def leaves_text(trees: Sequence[Tree]) -> str:
    """A textbook draws no leaf for values that no row has, so a lone tree's are told apart."""
    total = sum(tree.n_leaves for tree in trees)
    unreached = len(trees) == 1 and sum(n.is_leaf and n.rows == 0 for n in trees[0].records())
    reached = counted(total - unreached, "leaf", "leaves")
    return f"{reached} and {unreached:,} for unseen values" if unreached else reached
