"""A sum of small trees over the rows of one table, to which splits are added one at a time."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecc.training.common import Floats, Mask
from treecc.training.grower.buffers import MISSING_BIN, Rows
from treecc.training.scorecard.bins import RoundBins

ROOT = 0
"""The node that holds all rows. Splitting it starts a new tree, so it can be split many times."""


class Split(NamedTuple):
    """A test of one column at a node, which sends each bin to the first child or the second."""

    node: int
    column: int
    goes_first: Mask  # by bin of the column
    unseen_first: bool  # where a category goes that training never saw


@dataclass(eq=False)
class SumNode:
    """A node of one of the trees, with the rows that reach it."""

    rows: Rows
    tree: int = -1
    depth: int = 0
    # For each column that is tested on the way here, the bins that get through.
    bins: dict[int, Mask] = field(default_factory=dict)


class TreeSum:
    """The trees' shape, and the leaf that each row reaches in each.

    The model is linear: coefficient 0 is the intercept, and each split adds one coefficient, the
    step between its two sides. `design` (nodes, coefficients) gives the nodes' values.
    """

    def __init__(self, bins: RoundBins, max_splits: int) -> None:
        n_rows = len(bins.table.codes)
        self.bins = bins
        self.nodes = [SumNode(np.arange(n_rows, dtype=np.uint32))]
        self.splits: list[Split] = []
        self._splits_by_tree: list[list[tuple[Split, int]]] = []
        self.tree_columns: list[frozenset[int]] = []  # the columns that each tree tests
        self.is_interaction = [False]  # by coefficient: whether its step depends on two columns
        self.directions = [0]  # by coefficient: the sign that it must have, or 0
        # The first row stays at the root, which carries the intercept.
        self._leaves = np.zeros((max_splits + 1, n_rows), np.uint16)
        self._design = np.zeros((2 * max_splits + 1, max_splits + 1))
        self._design[ROOT, 0] = 1.0

    @property
    def leaves(self) -> NDArray[np.uint16]:
        """(1 + trees, rows): the root, and then the node that each row ends at in each tree."""
        return self._leaves[: len(self.tree_columns) + 1]

    @property
    def design(self) -> Floats:
        """The design matrix (nodes, coefficients), which turns coefficients into node values."""
        return self._design[: len(self.nodes), : len(self.splits) + 1]

    def splits_of(self, tree: int) -> list[tuple[Split, int]]:
        """Return a tree's splits in order, each with its first child. The second follows it."""
        return self._splits_by_tree[tree]

    def add(self, split: Split) -> None:
        """Make a split: add its two nodes and its coefficient, and send the rows to them."""
        parent, tree = self.nodes[split.node], self.nodes[split.node].tree
        if split.node == ROOT:
            tree = len(self.tree_columns)
            self.tree_columns.append(frozenset())
            self._splits_by_tree.append([])
        self.tree_columns[tree] |= {split.column}
        self.splits.append(split)
        self._splits_by_tree[tree].append((split, len(self.nodes)))
        self.is_interaction.append(bool(parent.bins.keys() - {split.column}))
        # Missing values are neither high nor low, so a split that leaves them alone is free.
        numbers = split.goes_first[MISSING_BIN + 1 :]
        is_directed = numbers[0] != numbers[-1]
        self.directions.append(int(self.bins.table.directions[split.column]) if is_directed else 0)

        is_first = split.goes_first.take(self.bins.table.codes[:, split.column].take(parent.rows))
        sides = parent.rows[is_first], parent.rows[~is_first]
        # The step is centred on the parent, so that it leaves the parent's mean alone.
        first_share = len(sides[0]) / len(parent.rows)
        steps = first_share - 1, first_share
        for rows, step, taken in zip(
            sides, steps, (split.goes_first, ~split.goes_first), strict=True
        ):
            child = len(self.nodes)
            bins = parent.bins | {split.column: taken & parent.bins.get(split.column, True)}
            self.nodes.append(SumNode(rows, tree, parent.depth + 1, bins))
            self._leaves[tree + 1][rows] = child
            if split.node != ROOT:
                self._design[child] = self._design[split.node]
            self._design[child, len(self.splits)] = step
