"""Training one tree where the rows live: the stages of `single_tree`, on other histograms."""

from __future__ import annotations

import logging
from dataclasses import replace

import numpy as np

from treecc.errors import TreeccError
from treecc.ir import ModelIR, Tree
from treecc.tables.dataset import Dataset
from treecc.tables.remote.table import RemoteTable
from treecc.train.assembly import node_values, routing_arrays, with_statistics
from treecc.train.auto.direct import direct_settings, leaf_values, pruned_from_sums
from treecc.train.database.counter import Counter
from treecc.train.database.levels import grow_by_levels, measure_numbers
from treecc.train.driver import check_class_weight
from treecc.train.grown import GrownTree
from treecc.train.kernels.layout import Floats
from treecc.train.options import Progress, TrainOptions
from treecc.train.presets import pruned_as_asked, settings_for
from treecc.train.routing import prune_on_validation
from treecc.train.settings import Settings
from treecc.train.single_tree import describe_origin

# Every level's query holds the tree so far, and returns counts for each of its open nodes.
MOST_LEAVES = 20_000
# Pruning would undo most of what `auto` grew beyond this.
_USUAL_AUTO_LEAVES, _ROWS_PER_AUTO_LEAF = 2_000, 75

_log = logging.getLogger("treecc")


def check_options(options: TrainOptions) -> None:
    if options.algorithm in ("forest", "boosting"):
        raise TreeccError(
            f"{options.algorithm} cannot train in the database, since it keeps a state for each "
            "row; choose auto, cart, id3 or c45, or fetch the rows"
        )


def train_in_database(
    table: RemoteTable, options: TrainOptions, validation: Dataset | None, progress: Progress | None
) -> ModelIR:
    features, n_rows, is_auto = table.features, table.n_rows, options.algorithm == "auto"
    settings = _settings(table, options)
    counter = Counter(table, options, count_rows=settings.min_leaf > 0)
    tree = grow_by_levels(counter, settings, progress)
    if not (is_auto or options.max_leaves) and np.count_nonzero(~tree.is_split) >= MOST_LEAVES:
        _log.warning(
            "The tree stops at its best %s leaves; max_leaves sets another limit.",
            f"{MOST_LEAVES:,}",
        )
    if tree.is_numeric:
        measure_numbers(counter, tree)

    if is_auto:
        tree = pruned_from_sums(tree, options, n_rows)
    elif validation is None or options.ccp_alpha:
        tree = pruned_as_asked(tree, options)
    if validation is not None:
        if (factors := counter.amounts.label_factors) is not None:
            validation = replace(validation, weights=factors[validation.target])
        tree = prune_on_validation(tree, validation, options.threads)

    values = leaf_values(tree, n_rows) if is_auto else node_values(tree)
    arrays = with_statistics(routing_arrays(tree, features, values), tree, _rows(counter, tree))
    origin = describe_origin(options, settings, n_rows) | {"engine": table.engine.dialect}
    return ModelIR(features, table.target.output, (Tree(arrays, features),), origin)


def _settings(table: RemoteTable, options: TrainOptions) -> Settings:
    output, n_rows = table.target.output, table.n_rows
    check_class_weight(options, output)
    if options.algorithm == "auto":
        settings = direct_settings(options, output, n_rows)
        most_leaves = min(MOST_LEAVES, max(_USUAL_AUTO_LEAVES, n_rows // _ROWS_PER_AUTO_LEAF))
    else:
        settings, most_leaves = settings_for(options, output), MOST_LEAVES
    gapped = [each.feature.name for each in table.inputs if each.profile.n_present < n_rows]
    if settings.share_missing and gapped:
        raise TreeccError(
            f"c45 sends a row with a missing value down every branch, which it cannot do in the "
            f"database, and column {gapped[0]!r} has some; choose auto, cart or id3"
        )
    return replace(settings, share_missing=False, max_leaves=settings.max_leaves or most_leaves)


def _rows(counter: Counter, tree: GrownTree) -> Floats:
    """The real rows at each node, by label."""
    if counter.amounts.weight is not None:
        return tree.summed_upwards(counter.leaves(tree).counts)
    return tree.label_weights
