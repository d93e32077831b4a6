"""Cutting a grown tree back."""

from __future__ import annotations

import heapq

import numpy as np

from treecc.ir import Output
from treecc.options.training import TrainOptions
from treecc.tables.dataset import Dataset
from treecc.training.common import Floats
from treecc.training.subtrees import BestSubtrees, Loss
from treecc.training.tree import GrownTree, leaves_reached, node_counts

_CONFIDENCE = 0.25  # C4.5's default
_DEVIATIONS = 0.6744897501960817  # the normal quantile of that confidence


def prune_by_options(tree: GrownTree, options: TrainOptions) -> GrownTree:
    if options.ccp_alpha:
        return prune_by_cost_complexity(tree, options.ccp_alpha)
    if options.algorithm == "c45" and options.ccp_alpha is None:
        return prune_by_estimated_error(tree)
    return tree


def prune_for_decision(tree: GrownTree, output: Output, options: TrainOptions) -> GrownTree:
    """`ccp_alpha` and `max_leaves` on a binary tree, with any cut-offs or costs in the loss."""
    losses = np.nan_to_num(tree.nodes["impurity"]) * tree.weights / tree.weights[0]
    if output.cutoffs or output.costs:
        losses = losses[0] * Loss(tree, output)(tree)
    if not options.max_leaves:
        alpha = options.ccp_alpha
        return tree.subtree(tree.cheapest_splits(losses + alpha)) if alpha else tree
    subtrees = BestSubtrees(tree, losses + (options.ccp_alpha or 0.0), options.max_leaves)
    return tree.subtree(subtrees.allotment(int(subtrees.losses().argmin()) + 1) > 1)


def limit_leaves(tree: GrownTree, max_leaves: int) -> GrownTree:
    """What growing best first would give: always the split with the highest total gain next."""
    tree = tree.subtree(tree.is_split)
    is_split, nodes = tree.is_split, tree.nodes
    if len(nodes) - np.count_nonzero(is_split) <= max_leaves:
        return tree
    first_children, n_children = nodes["first_child"], nodes["n_children"]
    # Best first takes splits by the lowest gain on their path. Only those that tie on it at the
    # end of the budget need the heap.
    splits = np.flatnonzero(is_split)
    path_gain = tree.path_gains
    ranking = np.argsort(-path_gain)
    overflow = (n_children[splits[ranking]] - 1).cumsum().searchsorted(max_leaves)
    kept = np.zeros(len(nodes), np.bool_)
    kept[splits] = path_gain > path_gain[ranking[overflow]]
    leaves = 1 + int((n_children[kept] - 1).sum())

    losses = -np.where(is_split, nodes["gain"], 0.0) * tree.weights
    frontier = np.flatnonzero(is_split & ~kept & kept[tree.parents]) if kept[0] else splits[:1]
    waiting = sorted(zip(losses[frontier].tolist(), frontier.tolist(), strict=True))
    while waiting and leaves < max_leaves:
        _, node = heapq.heappop(waiting)
        first, count = int(first_children[node]), int(n_children[node])
        if leaves + count - 1 <= max_leaves:
            kept[node] = True
            leaves += count - 1
            for child in range(first, first + count):
                if is_split[child]:
                    heapq.heappush(waiting, (float(losses[child]), child))
    return tree.subtree(kept)


def prune_by_cost_complexity(tree: GrownTree, alpha: float) -> GrownTree:
    """Minimise the leaves' impurity, weighted by their share of the rows, plus `alpha` a leaf."""
    weights = tree.weights
    risk = np.nan_to_num(tree.nodes["impurity"]) * weights / weights[0]
    return tree.subtree(tree.cheapest_splits(risk + alpha))


def prune_by_estimated_error(tree: GrownTree) -> GrownTree:
    """C4.5's pruning: a leaf costs the upper confidence limit of its errors."""
    weights = tree.weights
    reached = np.maximum(weights, 1e-9)
    if tree.is_numeric:
        # The counterpart for numbers, from M5: inflate a leaf's error by how few rows it has.
        # A leaf's variance is blended with its parent's, since a single row has none.
        variance = np.nan_to_num(tree.nodes["impurity"])
        costs = variance * weights + 4 * variance[tree.parents] * (weights > 0)
    else:
        costs = _error_limit(reached, weights - tree.sums.max(axis=1))
    return tree.subtree(tree.cheapest_splits(costs))


def _error_limit(weight: Floats, errors: Floats) -> Floats:
    z = _DEVIATIONS
    rate = np.minimum((np.maximum(errors, 1.0) + 0.5) / weight, 1.0)
    spread = z * np.sqrt(rate * (1 - rate) / weight + (z / weight) ** 2 / 4)
    limit = weight * (rate + z * z / (2 * weight) + spread) / (1 + z * z / weight)
    # The normal approximation fails below one error; the binomial limit for none is exact.
    faultless = weight * (1 - _CONFIDENCE ** (1 / weight))
    blended: Floats = faultless + np.minimum(errors, 1.0) * (limit - faultless)
    return blended


def prune_small_branches(
    tree: GrownTree, dataset: Dataset, min_leaf: float, threads: int | None
) -> GrownTree:
    """Undo the splits that leave a branch fewer than `min_leaf` of the rows as they are routed."""
    rows = node_counts(tree, dataset, leaves_reached(tree, dataset, threads)).sum(axis=1)
    is_split = tree.is_split
    is_split[tree.parents[(rows < min_leaf) & (tree.weights > 0)]] = False
    return tree.subtree(is_split)
