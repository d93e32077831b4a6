"""The best subtree of each size, by dynamic programming, and the loss that it is judged by."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecc._support.jit import Kernel
from treecc.ir import Output
from treecc.training.common import Floats, Ints
from treecc.training.grower.grown_tree import GrownTree

# How much of a classifier's loss is the cost of wrong labels. The rest is log loss, which makes a
# tree rank its rows.
LABEL_SHARE = 0.7


def label_costs(output: Output) -> Floats:
    """Return the cost of missing each label. A cut-off of p is the odds (1 - p) / p against it."""
    if output.costs:
        return np.array(output.costs)
    cutoffs = [0.5 if cutoff is None else cutoff for cutoff in output.cutoffs]
    shares = np.clip(cutoffs or [0.5] * len(output.labels), 1e-6, 1 - 1e-6)
    odds: Floats = (1 - shares) / shares
    return odds


def relative_losses(
    tree: GrownTree, output: Output, answers: Floats | None = None, label_share: float = LABEL_SHARE
) -> Floats:
    """Return what each node would lose as a leaf, as a share of what the root's own sums lose.

    The loss is the squared error, or for classes a blend of log loss and the cost of wrong labels.
    `answers` has the nodes' probabilities or numbers, if they are not those of their own sums.
    """
    impurities = tree.impurities
    root_impurity = impurities[0] or math.inf
    if tree.is_numeric:
        if answers is not None:
            impurities = impurities + tree.weights * (answers[:, 0] - tree.nodes["mean"]) ** 2
        squared_errors: Floats = impurities / root_impurity
        return squared_errors
    costs = label_costs(output)
    label_errors = _cost_of_wrong_labels(tree.sums, tree.sums, costs)
    root_error = label_errors[0] or math.inf
    if answers is not None:
        impurities = -(tree.sums * np.log2(answers)).sum(axis=1)
        label_errors = _cost_of_wrong_labels(tree.sums, answers, costs)
    losses: Floats = (1 - label_share) / root_impurity * impurities
    losses += label_share / root_error * label_errors
    return losses


def _cost_of_wrong_labels(sums: Floats, shares: Floats, costs: Floats) -> Floats:
    """Return each node's cost of the rows in `sums` that miss the label its `shares` lead to."""
    at_stake, labels = sums * costs, (shares * costs).argmax(axis=1)
    missed: Floats = at_stake.sum(axis=1) - at_stake[np.arange(len(labels)), labels]
    return missed


class BestSubtrees:
    """For each number of leaves up to a limit, the subtree of a binary tree that loses least."""

    def __init__(self, tree: GrownTree, losses: Floats, max_leaves: int) -> None:
        """`losses` has what each node would lose as a leaf."""
        self._tree = tree
        # Each node has a span of the two arrays below, with an entry for each size of its subtree.
        n_leaves = tree.summed_upwards(np.ones(tree.n_nodes))
        self._starts = np.zeros(tree.n_nodes + 1, np.int64)
        self._starts[1:] = np.minimum(n_leaves, min(max_leaves, tree.n_nodes)).cumsum()
        self._losses = np.empty(self._starts[-1])
        self._left_leaves = np.empty(self._starts[-1], np.int64)
        self._losses[self._starts[:-1]] = losses
        share_out_leaves(tree.nodes, self._starts, self._losses, self._left_leaves)

    def losses(self) -> Floats:
        """Return the least loss with 1, 2, 3 ... leaves."""
        return self._losses[: self._starts[1]]

    def leaves_below(self, n_leaves: int) -> Ints:
        """Return each node's number of leaves in the best subtree of this size; 0 if it is cut."""
        leaves = np.zeros(self._tree.n_nodes, np.int64)
        first_child = self._tree.nodes["first_child"]
        waiting = [(0, n_leaves)]
        for node, count in waiting:
            leaves[node] = count
            if count > 1:
                on_left = self._left_leaves[self._starts[node] + count - 1]
                waiting += [(first_child[node], on_left), (first_child[node] + 1, count - on_left)]
        return leaves

    def subtree(self, n_leaves: int) -> GrownTree:
        """Return the best subtree of this size."""
        return self._tree.subtree(self.leaves_below(n_leaves) > 1)


@Kernel
def share_out_leaves(nodes: NDArray[Any], starts: Ints, losses: Floats, left_leaves: Ints) -> None:
    """Find, from the leaves up, the best way to share each number of leaves between two children.

    A node's span of `losses` starts with its loss as a leaf. This writes the rest of the span, and
    the left child's share to the same places in `left_leaves`.
    """
    for index in range(len(nodes) - 1, -1, -1):
        start, end, child = starts[index], starts[index + 1], nodes[index]["first_child"]
        for place in range(start + 1, end):
            left, right = starts[child], starts[child + 1]
            n_leaves, best = place - start + 1, math.inf
            fewest = max(1, n_leaves - (starts[child + 2] - right))
            for n_left in range(fewest, min(n_leaves - 1, right - left) + 1):
                loss = losses[left + n_left - 1] + losses[right + n_leaves - n_left - 1]
                if n_left == fewest or loss < best:
                    best, left_leaves[place] = loss, n_left
            losses[place] = best
