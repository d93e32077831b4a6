"""Choosing how many leaves the default tree has."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from treecc.ir import Output
from treecc.options.training import TrainOptions
from treecc.training.common import TIE, Floats
from treecc.training.grower.grown_tree import GrownTree
from treecc.training.grower.settings import UNLIMITED
from treecc.training.pruning.best_subtrees import BestSubtrees, relative_losses

_FORGONE_SHARE = 0.018  # of what the best subtree gains over a single leaf
# A few leaves with no rule to decide by serve mostly to rank the rows, so log loss counts for more.
_LABEL_SHARE_UNDER_A_LIMIT = 0.3


def losses_for_sizing(
    tree: GrownTree, output: Output, options: TrainOptions, answers: Floats | None = None
) -> Floats:
    """Return each node's `relative_losses`, by which the size is chosen.

    Cut-offs and costs say how to spend a given number of leaves, but never how many to have.
    """
    if not options.max_leaves:
        return relative_losses(tree, replace(output, cutoffs=(), costs=()), answers)
    if output.cutoffs or output.costs:
        return relative_losses(tree, output, answers)
    return relative_losses(tree, output, answers, _LABEL_SHARE_UNDER_A_LIMIT)


def prune_to_size(tree: GrownTree, losses: Floats, max_leaves: int | None) -> GrownTree:
    """Return the smallest subtree that is nearly as good as the best, or the best within a limit.

    `losses` has what each node would lose as a leaf, as a share of what the root would.
    """
    subtrees = BestSubtrees(tree, losses, max_leaves or UNLIMITED)
    loss_by_size = subtrees.losses()
    least = max(float(loss_by_size.min()), 0.0)
    tolerance = 0.0
    if not max_leaves:
        # The root of the remaining loss shrinks the tolerance as the fit nears perfection. There,
        # that share of the gain would be a large part of the errors.
        tolerance = _FORGONE_SHARE * (loss_by_size[0] - least) * least**0.5
    n_leaves = 1 + int(np.argmax(loss_by_size <= least + tolerance + TIE))
    return subtrees.subtree(n_leaves)
