"""Describes a model's size in words."""

from __future__ import annotations

from collections.abc import Sequence

from treecc._support.text import counted
from treecc.ir import ModelIR, Tree


def leaves_text(trees: Sequence[Tree]) -> str:
    """Return the number of leaves in words.

    A single tree's leaves that no training row reached are counted apart, as textbooks omit them.
    """
    total = sum(tree.n_leaves for tree in trees)
    arrays, unreached = trees[0].arrays, 0
    if len(trees) == 1 and arrays.rows is not None:
        unreached = int((arrays.rows[arrays.feature < 0] == 0).sum())
    reached = counted(total - unreached, "leaf", "leaves")
    return f"{reached} and {unreached:,} for unseen values" if unreached else reached


def size_in_leaves(model: ModelIR) -> str:
    """Return the number of leaves in words, with the values in each if there are over two."""
    leaves = counted(model.n_leaves, "leaf", "leaves")
    width = model.n_summed_values // model.n_leaves
    return f"{leaves} of {width:,} values each" if width > 2 else leaves


def scorecard_size(model: ModelIR) -> str:
    """Return a scorecard's size in words, such as "8 items, 21 splits"."""
    n_items = sum(tree.n_leaves > 1 for tree in model.trees)
    return f"{counted(n_items, 'item')}, {counted(model.n_leaves - len(model.trees), 'split')}"
