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

# How much of the loss is log loss, which makes a tree rank its rows. The rest is wrong labels.
_LOG_LOSS_SHARE = 0.3
_RARE = 0.1  # of the rows


def label_costs(output: Output) -> Floats:
    """The cost of missing each label. A cut-off of p is the odds (1 - p) / p against the rest."""
    if output.costs:
        return np.array(output.costs)
    cutoffs = [0.5 if cutoff is None else cutoff for cutoff in output.cutoffs]
    shares = np.clip(cutoffs or [0.5] * len(output.labels), 1e-6, 1 - 1e-6)
    odds: Floats = (1 - shares) / shares
    return odds


def cost_of_errors(counts: Floats, shares: Floats, costs: Floats) -> Floats:
    """At each node, of the rows in `counts` that miss the label which its `shares` lead to."""
    at_stake, label = counts * costs, (shares * costs).argmax(axis=1)
    missed: Floats = at_stake.sum(axis=1) - at_stake[np.arange(len(label)), label]
    return missed


class Loss:
    """What each node would lose as a leaf, as a share of what the root of `tree` loses."""

    def __init__(self, tree: GrownTree, output: Output, is_small: bool = False) -> None:
        self._costs = label_costs(output)
        missed, share = self._missed(tree, tree.sums)[0], _LOG_LOSS_SHARE
        if tree.is_numeric or (is_small and not (output.cutoffs or output.costs)):
            share = 1.0  # a few leaves serve to rank, unless there is a decision to make
        elif not (output.cutoffs or output.costs):
            # So does a tree for a rare class, which few leaves will predict.
            share = max(share, 1 - (1 - share) * missed / tree.weights[0] / _RARE)
        self._of_impurity = share / (tree.impurities[0] or math.inf)
        self._of_costs = (1 - share) / (missed or math.inf)
        self.of_an_error = self._of_costs * self._costs.min(initial=1.0)

    def __call__(self, tree: GrownTree, answers: Floats | None = None) -> Floats:
        """`answers` are the nodes' probabilities or numbers, if not those of their own sums."""
        if answers is None:
            impurities, answers = tree.impurities, tree.sums
        elif tree.is_numeric:
            impurities = tree.impurities + tree.weights * (answers[:, 0] - tree.nodes["mean"]) ** 2
        else:
            impurities = -(tree.sums * np.log2(answers)).sum(axis=1)
        return self._of_impurity * impurities + self._of_costs * self._missed(tree, answers)

    def _missed(self, tree: GrownTree, answers: Floats) -> Floats:
        if tree.is_numeric:
            return np.zeros(len(answers))
        return cost_of_errors(tree.sums, answers, self._costs)


class BestSubtrees:
    """For each node of a binary tree and each number of leaves, the subtree that loses least."""

    def __init__(self, tree: GrownTree, losses: Floats, max_leaves: int) -> None:
        self._first_child = tree.nodes["first_child"]
        n_leaves = tree.summed_upwards(np.ones((len(losses), 1)))[:, 0]
        self._starts = np.zeros(len(losses) + 1, np.int64)
        self._starts[1:] = np.minimum(n_leaves, min(max_leaves, len(losses))).cumsum()
        self._losses = np.empty(self._starts[-1])
        self._left_leaves = np.empty(self._starts[-1], np.int64)
        self._losses[self._starts[:-1]] = losses
        share_out_leaves(tree.nodes, self._starts, self._losses, self._left_leaves)

    def losses(self, node: int = 0) -> Floats:
        """The least loss at and below `node` with 1, 2, 3 ... leaves."""
        return self._losses[self._starts[node] : self._starts[node + 1]]

    def allotment(self, n_leaves: int) -> Ints:
        """How many leaves each node has in the best subtree of that size: 0 if it is cut off."""
        leaves = np.zeros(len(self._first_child), np.int64)
        waiting = [(0, n_leaves)]
        for node, count in waiting:
            leaves[node] = count
            if count > 1:
                child, left = (
                    self._first_child[node],
                    self._left_leaves[self._starts[node] + count - 1],
                )
                waiting += [(child, left), (child + 1, count - left)]
        return leaves


@Kernel
def share_out_leaves(nodes: NDArray[Any], starts: Ints, losses: Floats, left_leaves: Ints) -> None:
    """Fill each node's span of `losses`, by size, past its first: the node's loss as a leaf."""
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
