"""Grows a tree a level at a time, from histograms that a database counts."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treecc._support.jit import expect_work
from treecc.errors import TreeccError, option_name
from treecc.indb.histograms import TABLE_CHANGED, HistogramBuilder, LeafTotals, SparseHistogram
from treecc.indb.table import RemoteTable
from treecc.ir import ModelIR
from treecc.options.decisions import decided_output
from treecc.options.training import Progress, TrainOptions
from treecc.tables.dataset import Dataset
from treecc.training.common import Floats, Mask
from treecc.training.finishing.editable_tree import Draft
from treecc.training.finishing.node_weights import with_node_weights
from treecc.training.grower.binning import BinnedDataset
from treecc.training.grower.grower import OpenNode, PartialTree
from treecc.training.grower.grown_tree import GrownTree
from treecc.training.grower.leaf_budget import best_path_gains, limit_leaves
from treecc.training.grower.settings import UNLIMITED, Settings
from treecc.training.grower.statistics import vector_statistics
from treecc.training.pruning.validation import prune_on_validation
from treecc.training.single_tree import model_of, recipe_of
from treecc.training.weights import check_class_weight, with_class_weights

_DEFAULT_LEVELS = 20  # how many more levels the progress bar assumes, if depth is not limited
_WORK_PER_SUM = 1_000  # a histogram's sum is searched at many nodes
# Every level's query holds the tree so far, and returns counts for each of its open nodes.
MAX_LEAVES = 20_000

_log = logging.getLogger("treecc")


def train_in_database(
    table: RemoteTable, options: TrainOptions, validation: Dataset | None, progress: Progress | None
) -> ModelIR:
    """Train one greedy tree on a table that stays in its database."""
    options = options.with_min_leaf_in_rows(table.n_rows)
    source, recipe = DatabaseSource(table, options), recipe_of(options)
    statistics = source.builder.statistics
    pruning = options if validation is None else recipe.options_before_validation(options)
    tree = recipe.prune(source.grow(progress), source, pruning)
    model = model_of(tree, source, options)
    if statistics.weight is not None:
        weighted = with_node_weights(model.trees[0], tree.weights, statistics.weight_unit)
        model = replace(model, trees=(weighted,))
    if validation is not None:
        if statistics.label_factors is not None:
            validation = with_class_weights(validation, statistics.label_factors)
        model = prune_on_validation(Draft(model), validation, options).model
    return model.with_origin(engine=table.engine.dialect.name)


class DatabaseSource:
    """The `HistogramSource` for a table that stays in its database."""

    def __init__(self, table: RemoteTable, options: TrainOptions) -> None:
        self.features, self.n_rows = table.features, table.n_rows
        self.output = decided_output(table.target.output, options)
        self.settings = _settings(table, options)
        self.builder = HistogramBuilder(table, options, count_rows=self.settings.needs_row_counts)
        self.sums_are_rows = self.builder.statistics.weight is None
        self._limits_size = bool(options.max_leaves or recipe_of(options).database_leaves)

    def grow(self, progress: Progress | None) -> GrownTree:
        tree = grow_by_levels(self.builder, self.settings, progress)
        if not self._limits_size and np.count_nonzero(~tree.is_split) >= MAX_LEAVES:
            _log.warning(
                "The tree stops at its best %s leaves; %s sets another limit.",
                f"{MAX_LEAVES:,}",
                option_name("max_leaves"),
            )
        if tree.is_numeric:
            _set_means_and_variances(self.builder, tree)
        return tree

    def count_rows(self, tree: GrownTree) -> Floats:
        return tree.summed_upwards(self.builder.all_leaves(tree).counts)


def _settings(table: RemoteTable, options: TrainOptions) -> Settings:
    """Return the algorithm's settings with a limit on leaves. Refuse any that need single rows."""
    output, n_rows = decided_output(table.target.output, options), table.n_rows
    check_class_weight(options, output)
    recipe = recipe_of(options)
    settings, max_leaves = recipe.settings(options, output, n_rows), MAX_LEAVES
    if recipe.database_leaves:
        max_leaves = min(MAX_LEAVES, recipe.database_leaves(n_rows))
    with_gaps = [each.feature.name for each in table.inputs if each.summary.n_present < n_rows]
    if settings.share_missing and with_gaps:
        raise TreeccError(
            f"{options.algorithm} sends a row with a missing value down every branch, which it "
            f"cannot do in the database, and column {with_gaps[0]!r} has some; "
            "choose auto, cart or id3"
        )
    max_leaves = settings.max_leaves if options.max_leaves else max_leaves
    return settings._replace(share_missing=False, max_leaves=max_leaves)


class _SplitNode(NamedTuple):
    """A node of the latest level, with the children that may still be split."""

    node: int  # its place in the tree, which deeper levels do not change
    histogram: SparseHistogram
    open_nodes: list[OpenNode]


def grow_by_levels(
    builder: HistogramBuilder, settings: Settings, progress: Progress | None
) -> GrownTree:
    """Grow a tree with the ordinary grower, and query the histograms of one level at a time."""
    (root_histogram,) = builder.histograms(None, [0])
    full = _dense(builder, root_histogram)
    no_rows = vector_statistics(full[:0], builder.is_numeric, None, builder.counts_rows)
    statistics = replace(no_rows, totals=_node_sums(builder, full))
    expect_work(full.size * _WORK_PER_SUM)
    # The leaf budget is kept here, since cutting the tree as it grows would renumber its nodes.
    unlimited = settings._replace(max_leaves=UNLIMITED)
    partial = PartialTree(BinnedDataset(builder.table), statistics, unlimited, {})

    def split(node: int, open_node: OpenNode, full: Floats) -> _SplitNode:
        """Split one node by its full histogram, and leave its children open."""
        if (_node_sums(builder, full) != open_node.sums).any() or (full[:, 0] < 0).any():
            raise TreeccError(TABLE_CHANGED)
        places = np.flatnonzero(full)
        open_nodes = partial.extend(replace(open_node, histogram=full), deferred_rows=0)
        return _SplitNode(node, SparseHistogram(places, full.take(places)), open_nodes)

    root = _with_variances_set(builder, None, {0: partial.root(0)})
    parents = [split(0, root[0], full)]
    depth = 0
    while True:
        tree, depth = partial.finish(), depth + 1
        if progress:
            is_limited = 0 < settings.max_depth < UNLIMITED
            levels = settings.max_depth if is_limited else depth + _DEFAULT_LEVELS
            progress(min(1.0, depth / levels))
        open_nodes = _frontier(tree, parents, settings.max_leaves)
        if open_nodes:
            open_nodes = _with_variances_set(builder, tree, open_nodes)
        if not open_nodes:
            break
        histograms = _level_histograms(builder, tree, parents, open_nodes)
        parents = [split(node, open_nodes[node], full) for node, full in histograms]
    return limit_leaves(tree, settings.max_leaves)


def _set_means_and_variances(builder: HistogramBuilder, tree: GrownTree) -> None:
    """Query every node's mean and variance, and write them to a regression tree's records."""
    leaves = builder.all_leaves(tree)
    means, variances = _mean_and_variance(builder, tree.summed_upwards(leaves.sums))
    uniform = _is_uniform(leaves) & ~tree.is_split
    tree.nodes["mean"] = np.where(uniform, leaves.ranges[:, 0], means)
    tree.nodes["impurity"] = np.where(uniform, 0.0, variances)


def _frontier(tree: GrownTree, parents: list[_SplitNode], max_leaves: int) -> dict[int, OpenNode]:
    """Return the open nodes that the leaf budget still allows, by their index in `tree`."""
    first_child = tree.nodes["first_child"]
    budget = min(max_leaves, tree.n_nodes + 1)  # a larger budget would rule out no more nodes
    cutoff = best_path_gains([tree], budget).min(initial=math.inf)
    return {
        int(first_child[parent.node]) + open_node.index - 1: open_node
        for parent in parents
        for open_node in parent.open_nodes
        if open_node.record["path_gain"][0] >= cutoff
    }


def _level_histograms(
    builder: HistogramBuilder,
    tree: GrownTree,
    parents: list[_SplitNode],
    open_nodes: dict[int, OpenNode],
) -> Iterator[tuple[int, Floats]]:
    """Yield each open node with its full histogram.

    The largest child of a split is not queried. Its histogram is its parent's minus its siblings'.
    """
    weights = tree.weights
    # For each parent: the child whose histogram is derived, and the children to query.
    plans: list[tuple[_SplitNode, int | None, list[int]]] = []
    for parent in (parent for parent in parents if parent.open_nodes):
        first, count = map(int, tree.nodes[["first_child", "n_children"]][parent.node].item())
        children = [child for child in range(first, first + count) if weights[child] > 0]
        largest = max(children, key=weights.__getitem__, default=-1)
        if largest in open_nodes:
            plans.append((parent, largest, [child for child in children if child != largest]))
        else:
            plans.append((parent, None, [child for child in children if child in open_nodes]))
    histograms = builder.histograms(tree, [node for *_, counted in plans for node in counted])
    for parent, derived, counted in plans:
        rest = _dense(builder, parent.histogram)
        for node in counted:
            full = _dense(builder, next(histograms))
            rest -= full
            if node in open_nodes:
                yield node, full
        if derived is not None:
            yield derived, rest


def _with_variances_set(
    builder: HistogramBuilder, tree: GrownTree | None, open_nodes: dict[int, OpenNode]
) -> dict[int, OpenNode]:
    """For regression, query each open node's variance, and drop those whose target is constant."""
    if not builder.is_numeric:
        return open_nodes
    leaves = builder.leaves(tree, np.array(list(open_nodes)))
    _, variances = _mean_and_variance(builder, leaves.sums)
    varied = {}
    for node, variance, is_uniform in zip(open_nodes, variances, _is_uniform(leaves), strict=True):
        open_nodes[node].record["impurity"] = 0.0 if is_uniform else max(variance, math.ulp(0.0))
        if tree is None or not is_uniform:
            varied[node] = open_nodes[node]
    return varied


def _mean_and_variance(builder: HistogramBuilder, moments: Floats) -> tuple[Floats, Floats]:
    """Return the means and variances that sums in the form of `LeafTotals.sums` give."""
    with np.errstate(invalid="ignore"):
        offset, square = moments[:, 1:].T / moments[:, 0]
    return builder.statistics.centre + offset, np.maximum(square - offset**2, 0.0)


def _is_uniform(leaves: LeafTotals) -> Mask:
    """Return which leaves have rows that all have the same target."""
    uniform: Mask = leaves.ranges[:, 0] == leaves.ranges[:, 1]
    return uniform & (leaves.counts[:, 0] > 0)


def _dense(builder: HistogramBuilder, histogram: SparseHistogram) -> Floats:
    """Return a sparse histogram as a (bins, width) array."""
    size = int(builder.table.first_bin[-1]) * builder.width
    return np.bincount(*histogram, size).astype(np.float64, copy=False).reshape(-1, builder.width)


def _node_sums(builder: HistogramBuilder, full: Floats) -> Floats:
    """Return a node's sums, which are those of all the bins of any one feature."""
    totals: Floats = full[: builder.table.first_bin[1]].sum(axis=0)
    return totals
