"""Recording the total weight of the training rows at each node, which SHAP values need."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from treecc.ir import ModelIR, Tree
from treecc.ir.flat_tree import FlatTree
from treecc.training.common import Floats
from treecc.training.finishing.editable_tree import EditableTree
from treecc.training.grower.thresholds import rounded
from treecc.training.job import TrainingJob
from treecc.training.recounting import totals

_DIGITS = 13  # fewer than the scaling and summing of the weights leave intact


def record_node_weights(model: ModelIR, job: TrainingJob) -> ModelIR:
    """Return a model of weighted rows with each node's weight, in the user's own unit.

    An ensemble records the sums of the job's weights as it grows, which spares routing every row
    through every tree here.
    """
    trees = []
    for tree in model.trees:
        weights = tree.arrays.weight
        if weights is None:
            editable = EditableTree.of(tree)
            leaves = editable.leaves_reached(job.dataset, job.options.threads)
            weights = totals(editable, leaves, job.dataset.weights)[editable.first_entries]
        trees.append(with_node_weights(tree, weights, job.weight_unit))
    return replace(model, trees=tuple(trees))


def with_node_weights(tree: Tree, weights: Floats, unit: float) -> Tree:
    """Return the tree with `weights` times `unit` at its nodes, or with none if that overflows."""
    with np.errstate(all="ignore"):
        weights = weights * unit
        decimals = _DIGITS - 1 - np.floor(np.log10(np.where(weights > 0, weights, 1.0)))
    # `rounded` goes no further than 22 places either way.
    tidy = np.where(np.abs(decimals) <= 22, rounded(weights, decimals), weights)
    arrays = replace(tree.arrays, weight=tidy if np.isfinite(tidy).all() else None)
    return FlatTree(arrays, tree.features, tree.weight, tree.score_index)
