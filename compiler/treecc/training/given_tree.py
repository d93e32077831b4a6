"""Growing from a tree that the user gives: keep its splits, and grow on where it says so."""

from __future__ import annotations

import logging
from dataclasses import replace

import numpy as np

from treecc._support.text import counted
from treecc.errors import TreeccError, option_name
from treecc.ir import ModelIR, Tree
from treecc.ir.tree_source import Skeleton
from treecc.options.training import TrainOptions
from treecc.tables.dataset import Dataset
from treecc.training.common import Floats, Ints
from treecc.training.finishing.editable_tree import Draft, EditableTree
from treecc.training.grower.criteria import total_gini
from treecc.training.grower.settings import UNLIMITED, describe_origin
from treecc.training.job import TrainingJob
from treecc.training.ordered_categories import ordered_as_ranks
from treecc.training.recounting import recount
from treecc.training.single_tree import MemorySource, model_of, recipe_of, train_tree

_log = logging.getLogger("treecc")


def grow_given_tree(skeleton: Skeleton, job: TrainingJob) -> Draft:
    """Return the user's splits with the grown subtrees in place. No node is counted yet."""
    given, dataset, options = skeleton.tree, job.dataset, job.options
    if given.root.id in skeleton.growing:
        return Draft(train_tree(job))
    _check_limits(options, skeleton)
    tree = EditableTree.of(given, is_given=given.arrays.feature >= 0)
    if skeleton.growing or skeleton.splitting:
        tree = tree.graft(_subtrees(tree, skeleton, job))
    else:
        tree = tree.renumbered()
    settings = recipe_of(options).settings(options, dataset.output, dataset.n_rows)
    origin = describe_origin(options, settings, dataset.output, dataset.n_rows)
    model = ModelIR(dataset.features, dataset.output, (given,), origin)
    return Draft(model, tree.is_given).with_tree(tree)


def _check_limits(options: TrainOptions, skeleton: Skeleton) -> None:
    """Refuse limits on size that the given tree already exceeds."""
    tree, splitting = skeleton.tree, skeleton.splitting
    depth = max(level + 1 if node.id in splitting else level for node, level in tree.preorder())
    for name, size in (("max_depth", depth), ("max_leaves", tree.n_leaves + len(splitting))):
        limit = getattr(options, name)
        if limit is not None and size > limit:
            raise TreeccError(f"{option_name(name)} is {limit}, and the given tree needs {size}")


def _subtrees(trunk: EditableTree, skeleton: Skeleton, job: TrainingJob) -> dict[int, EditableTree]:
    """Train a subtree on the rows of each `split` and `grow` leaf; return them by leaf.

    Under `max_leaves`, those that grow share the spare leaves in proportion to their squared
    errors. The smallest goes first, so that the leaves which it does not use pass to the others.
    """
    dataset, options = job.dataset, job.options
    leaves = trunk.leaves_reached(dataset, options.threads)
    rows, ids, depths = trunk.rows_by_node(leaves), trunk.arrays.node_ids(), trunk.arrays.depths()
    errors = _squared_errors(trunk, dataset, leaves)
    # Each `split` has one leaf set aside for it.
    spare_leaves = (options.max_leaves or 0) - skeleton.tree.n_leaves - len(skeleton.splitting)

    def job_at(leaf: int, extra_leaves: int) -> TrainingJob:
        """Return the job for one leaf's rows, under what is left of the limits."""
        limited = options
        if options.max_depth is not None:
            limited = replace(limited, max_depth=options.max_depth - int(depths[leaf]))
        if options.max_leaves is not None:
            limited = replace(limited, max_leaves=1 + extra_leaves)
        return replace(job, dataset=dataset.take(np.sort(rows[leaf])), options=limited)

    subtrees = {}
    for leaf in np.flatnonzero(np.isin(ids, list(skeleton.splitting))).tolist():
        column, location = skeleton.splitting[ids[leaf]]
        spare_leaves += 1
        stump = _split_once(job_at(leaf, spare_leaves), column) if errors[leaf] > 0 else None
        if stump is not None and stump.n_leaves > 1:
            spare_leaves -= stump.n_leaves - 1
            subtrees[leaf] = EditableTree.of(stump, is_given=stump.arrays.feature >= 0)
        elif job.header is not None:  # once, and not again for each fold
            _log.warning(
                "%s: %r has no split of the %s there that the options allow, so this is a leaf.",
                location,
                column,
                counted(len(rows[leaf]), "row"),
            )

    is_growing = np.isin(ids, list(skeleton.growing)) & (errors > 0)
    waiting = sorted(np.flatnonzero(is_growing).tolist(), key=errors.__getitem__)
    for place, leaf in enumerate(waiting):
        share = round(spare_leaves * errors[leaf] / errors[waiting[place:]].sum())
        (subtree,) = train_tree(job_at(leaf, share)).trees
        spare_leaves -= subtree.n_leaves - 1
        subtrees[leaf] = EditableTree.of(subtree)
    return subtrees


def _split_once(job: TrainingJob, column: str) -> Tree:
    """Return the best split of the job's rows on one column, however little it gains."""
    options = job.options
    position = [feature.name for feature in job.dataset.features].index(column)

    @ordered_as_ranks
    def train(job: TrainingJob) -> ModelIR:
        source = MemorySource(job.dataset, options)
        source.settings = source.settings._replace(
            root_feature=position,
            max_depth=1,
            max_leaves=min(options.max_leaves or UNLIMITED, UNLIMITED),
            min_gain=0.0,
            mdl_stopping=False,
        )
        return model_of(source.grow(None), source, options)

    return train(job).trees[0]


def _squared_errors(tree: EditableTree, dataset: Dataset, leaves: Ints) -> Floats:
    """Return each node's weighted squared error, of its mean or of its class shares."""
    sums, _, variances = recount(tree, dataset, leaves)
    if dataset.output.is_classifier:
        return total_gini(sums)
    errors: Floats = np.nan_to_num(variances) * sums[:, 0]
    return errors
