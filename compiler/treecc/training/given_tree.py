"""Growing from a tree that the user gives: keep its splits, and grow on where it says so."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from treecc.errors import TreeccError, option_name
from treecc.ir import ModelIR
from treecc.ir.tree_source import Skeleton
from treecc.options.training import TrainOptions
from treecc.tables.dataset import Dataset
from treecc.training.common import Floats, Ints
from treecc.training.finishing.editable_tree import Draft, EditableTree
from treecc.training.grower.criteria import total_gini
from treecc.training.grower.settings import describe_origin
from treecc.training.job import TrainingJob
from treecc.training.recounting import recount
from treecc.training.single_tree import recipe_of, train_tree


def grow_given_tree(skeleton: Skeleton, job: TrainingJob) -> Draft:
    """Return the user's splits with the grown subtrees in place. No node is counted yet."""
    given, dataset, options = skeleton.tree, job.dataset, job.options
    if given.root.id in skeleton.growing:
        return Draft(train_tree(job))
    _check_limits(options, given.depth, given.n_leaves)
    trunk = EditableTree.of(given, is_given=given.arrays.feature >= 0)
    tree = trunk.graft(_subtrees(trunk, skeleton, job))
    settings = recipe_of(options).settings(options, dataset.output, dataset.n_rows)
    origin = describe_origin(options, settings, dataset.output, dataset.n_rows)
    model = ModelIR(dataset.features, dataset.output, (given,), origin)
    return Draft(model, trunk.is_given).with_tree(tree)


def _check_limits(options: TrainOptions, depth: int, n_leaves: int) -> None:
    """Refuse limits on size that the given tree already exceeds."""
    for name, size in (("max_depth", depth), ("max_leaves", n_leaves)):
        limit = getattr(options, name)
        if limit is not None and size > limit:
            raise TreeccError(f"{option_name(name)} is {limit}, and the given tree needs {size}")


def _subtrees(trunk: EditableTree, skeleton: Skeleton, job: TrainingJob) -> dict[int, EditableTree]:
    """Train a subtree on the rows of each `grow` leaf.

    Under `max_leaves`, they share the spare leaves in proportion to their squared errors. The
    smallest goes first, so that the leaves which it does not use pass to the others.
    """
    if not skeleton.growing:
        return {}
    dataset, options = job.dataset, job.options
    leaves = trunk.leaves_reached(dataset, options.threads)
    rows, depths = trunk.rows_by_node(leaves), trunk.arrays.depths()
    errors = _squared_errors(trunk, dataset, leaves)
    is_growing = np.isin(trunk.arrays.node_ids(), list(skeleton.growing)) & (errors > 0)
    waiting = sorted(np.flatnonzero(is_growing).tolist(), key=errors.__getitem__)
    spare_leaves = (options.max_leaves or 0) - skeleton.tree.n_leaves
    subtrees = {}
    for place, leaf in enumerate(waiting):
        limited = options
        if options.max_depth is not None:
            limited = replace(limited, max_depth=options.max_depth - int(depths[leaf]))
        if options.max_leaves is not None:
            share = round(spare_leaves * errors[leaf] / errors[waiting[place:]].sum())
            limited = replace(limited, max_leaves=1 + share)
        own_rows = dataset.take(np.sort(rows[leaf]))
        (subtree,) = train_tree(replace(job, dataset=own_rows, options=limited)).trees
        spare_leaves -= subtree.n_leaves - 1
        subtrees[leaf] = EditableTree.of(subtree)
    return subtrees


def _squared_errors(tree: EditableTree, dataset: Dataset, leaves: Ints) -> Floats:
    """Return each node's weighted squared error, of its mean or of its class shares."""
    sums, _, variances = recount(tree, dataset, leaves)
    if dataset.output.is_classifier:
        return total_gini(sums)
    errors: Floats = np.nan_to_num(variances) * sums[:, 0]
    return errors
