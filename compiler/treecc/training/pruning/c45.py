"""C4.5's pruning: by a pessimistic estimate of each leaf's errors on new rows."""

from __future__ import annotations

import numpy as np

from treecc.training.common import Floats
from treecc.training.grower.grown_tree import GrownTree

_CONFIDENCE = 0.25  # C4.5's default
_Z = 0.6744897501960817  # the normal quantile of that confidence
_PARENT_ROWS = 4  # a regression leaf is charged the error of this many rows of its parent


def prune_by_estimated_error(tree: GrownTree) -> GrownTree:
    """Return the subtree whose leaves have the least estimated error in total."""
    weights = tree.weights
    if tree.is_numeric:
        # As in M5, a leaf with few rows has its error inflated. The parent's variance is used
        # for that, since a single row has none.
        variances = np.nan_to_num(tree.nodes["impurity"])
        errors = variances * weights + _PARENT_ROWS * variances[tree.parents] * (weights > 0)
    else:
        errors = _upper_error_limit(np.maximum(weights, 1e-9), weights - tree.sums.max(axis=1))
    return tree.subtree(tree.cheapest_splits(errors))


def _upper_error_limit(weight: Floats, errors: Floats) -> Floats:
    """Return the upper confidence limit (Wilson's) of the errors among rows of this weight."""
    rate = np.minimum((np.maximum(errors, 1.0) + 0.5) / weight, 1.0)
    spread = _Z * np.sqrt(rate * (1 - rate) / weight + (_Z / weight) ** 2 / 4)
    limit = weight * (rate + _Z * _Z / (2 * weight) + spread) / (1 + _Z * _Z / weight)
    # The normal approximation fails below one error, so interpolate from the exact limit for none.
    limit_for_none = weight * (1 - _CONFIDENCE ** (1 / weight))
    blended: Floats = limit_for_none + np.minimum(errors, 1.0) * (limit - limit_for_none)
    return blended


def prune_small_branches(tree: GrownTree, counts: Floats, min_leaf: float) -> GrownTree:
    """Cut the splits that leave a branch fewer than `min_leaf` whole rows.

    Growth counted parts of the rows that have missing values. `counts` (nodes, labels) has the
    rows as prediction routes them.
    """
    is_small = (counts.sum(axis=1) < min_leaf) & (tree.weights > 0)
    is_split = tree.is_split
    is_split[tree.parents[is_small]] = False
    return tree.subtree(is_split)
