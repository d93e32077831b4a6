"""Cutting a grown tree back."""

from __future__ import annotations

import heapq

import numpy as np

from treecc.train.grown import GrownTree
from treecc.train.kernels.layout import Floats

_CONFIDENCE = 0.25  # C4.5's default
_DEVIATIONS = 0.6744897501960817  # the normal quantile of that confidence


def limit_leaves(tree: GrownTree, max_leaves: int) -> GrownTree:
    """What growing best first would give: always the split with the highest total gain next."""
    is_split = tree.is_split
    gains = np.where(is_split, tree.nodes["gain"], 0.0) * tree.weights
    first_children, n_children = tree.nodes["first_child"], tree.nodes["n_children"]
    kept = np.zeros(len(is_split), np.bool_)
    waiting, leaves, opened = [(0.0, 0, 0)] * bool(is_split[0]), 1, 0
    while waiting and leaves < max_leaves:
        _, _, node = heapq.heappop(waiting)
        first, count = int(first_children[node]), int(n_children[node])
        if leaves + count - 1 <= max_leaves:
            kept[node] = True
            leaves += count - 1
            for child in range(first, first + count):
                if is_split[child]:
                    opened += 1
                    heapq.heappush(waiting, (-float(gains[child]), opened, child))
    return tree.cut_to(kept)


def prune_by_cost_complexity(tree: GrownTree, alpha: float) -> GrownTree:
    """Minimise the leaves' impurity, weighted by their share of the rows, plus `alpha` a leaf."""
    weights = tree.weights
    risk = np.nan_to_num(tree.nodes["impurity"]) * weights / weights[0]
    return tree.cut_to(tree.cheapest_splits(risk + alpha))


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
    return tree.cut_to(tree.cheapest_splits(costs))


def _error_limit(weight: Floats, errors: Floats) -> Floats:
    z = _DEVIATIONS
    rate = np.minimum((np.maximum(errors, 1.0) + 0.5) / weight, 1.0)
    spread = z * np.sqrt(rate * (1 - rate) / weight + (z / weight) ** 2 / 4)
    limit = weight * (rate + z * z / (2 * weight) + spread) / (1 + z * z / weight)
    # The normal approximation fails below one error; the binomial limit for none is exact.
    faultless = weight * (1 - _CONFIDENCE ** (1 / weight))
    blended: Floats = faultless + np.minimum(errors, 1.0) * (limit - faultless)
    return blended
