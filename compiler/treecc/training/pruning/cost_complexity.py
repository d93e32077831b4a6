"""Minimal cost-complexity pruning, as in CART: the subtree of least loss plus a price per leaf."""

from __future__ import annotations

import numpy as np

from treecc.ir import Output
from treecc.options.training import TrainOptions
from treecc.training.common import Floats
from treecc.training.grower.grown_tree import GrownTree
from treecc.training.grower.settings import UNLIMITED, Settings
from treecc.training.pruning.best_subtrees import BestSubtrees, relative_losses

_GROWN_PER_KEPT_LEAF = 4


def prune_by_cost_complexity(tree: GrownTree, alpha: float | None) -> GrownTree:
    """Return the subtree that minimises the leaves' weighted impurity plus `alpha` per leaf."""
    if not alpha:
        return tree
    return tree.subtree(tree.cheapest_splits(_risks(tree) + alpha))


def prune_to_best_subtree(tree: GrownTree, output: Output, options: TrainOptions) -> GrownTree:
    """Return the best subtree of a binary tree under both `ccp_alpha` and `max_leaves`.

    If the output has cut-offs or costs, the loss counts the wrong answers that they lead to.
    """
    risks, alpha = _risks(tree), options.ccp_alpha or 0.0
    if output.cutoffs or output.costs:
        risks = risks[0] * relative_losses(tree, output)
    if not options.max_leaves:
        return tree.subtree(tree.cheapest_splits(risks + alpha)) if alpha else tree
    subtrees = BestSubtrees(tree, risks + alpha, options.max_leaves)
    n_leaves = int(subtrees.losses().argmin()) + 1
    return subtrees.subtree(n_leaves)


def with_spare_leaves(settings: Settings, options: TrainOptions) -> Settings:
    """Return settings that grow past `max_leaves`, so that pruning has subtrees to choose from."""
    if not options.max_leaves:
        return settings
    return settings._replace(max_leaves=min(_GROWN_PER_KEPT_LEAF * options.max_leaves, UNLIMITED))


def _risks(tree: GrownTree) -> Floats:
    """Return each node's impurity times its share of the total weight."""
    weights = tree.weights
    risks: Floats = np.nan_to_num(tree.nodes["impurity"]) * weights / weights[0]
    return risks
