"""Training one tree: grow, prune and finish, on histograms from memory or from a database."""

from __future__ import annotations

from functools import cached_property
from typing import Protocol

from treecc.ir import Feature, ModelIR, Output
from treecc.ir.flat_tree import FlatTree
from treecc.options.training import Progress, TrainOptions
from treecc.tables.dataset import Dataset
from treecc.training.auto_pruning import (
    MAX_FITTED_ROWS,
    Significance,
    SizeRule,
    auto_settings,
    auto_values,
)
from treecc.training.binning import DEFAULT_EXACT_ROWS, MAX_EXACT_ROWS, bin_dataset
from treecc.training.common import Floats
from treecc.training.grower import Grower
from treecc.training.pruning import (
    prune_by_options,
    prune_for_decision,
    prune_small_branches,
)
from treecc.training.settings import UNLIMITED, Settings, describe_origin, settings_for
from treecc.training.statistics import TargetStatistics, dataset_statistics
from treecc.training.tree import (
    GrownTree,
    leaves_reached,
    node_counts,
    node_values,
    routing_arrays,
    with_statistics,
)

# The textbook algorithms weigh every midpoint of every column for as long as the codes allow.
_EXACT_ROWS = {"id3": MAX_EXACT_ROWS, "c45": MAX_EXACT_ROWS}
# Past that, C4.5 cuts no row finer than this, which bounds the parts of rows on a level of a tree.
_GRAIN = 1 / 8
_OVERGROWTH = 4


class HistogramSource(Protocol):
    """A table on which a tree can be grown."""

    features: tuple[Feature, ...]
    output: Output
    n_rows: int
    settings: Settings
    sums_are_rows: bool  # whether the sums of a grown tree's nodes count real rows

    def grow(self, progress: Progress | None) -> GrownTree: ...

    def count_rows(self, tree: GrownTree) -> Floats:
        """The real rows at each node: (nodes, labels), or (nodes, 1) for regression."""


class MemorySource:
    def __init__(self, dataset: Dataset, options: TrainOptions) -> None:
        self._dataset, self._options = dataset, options
        self.features, self.output, self.n_rows = dataset.features, dataset.output, dataset.n_rows
        settings = tree_settings(options, self.output, self.n_rows)
        exact_rows = _EXACT_ROWS.get(options.algorithm, DEFAULT_EXACT_ROWS)
        self.grower = Grower(bin_dataset(dataset, exact_rows, options.threads))
        shares = settings.share_missing and not self.grower.binned.table.codes.all()
        grain = _GRAIN if shares and self.n_rows > exact_rows else 0.0
        self.settings = settings._replace(share_missing=shares, grain=grain)
        self.sums_are_rows = dataset.weights is None and not shares

    @cached_property
    def statistics(self) -> TargetStatistics:
        return dataset_statistics(self._dataset, count_rows=self.settings.min_leaf > 0)

    def grow(self, progress: Progress | None) -> GrownTree:
        dataset, settings, options = self._dataset, self.settings, self._options
        tree = self.grower.grow(self.statistics, settings, options.seed, options.threads, progress)
        if settings.share_missing and settings.min_leaf:
            return prune_small_branches(tree, dataset, settings.min_leaf, options.threads)
        return tree

    def count_rows(self, tree: GrownTree) -> Floats:
        leaves = leaves_reached(tree, self._dataset, self._options.threads)
        return node_counts(tree, self._dataset, leaves)


def tree_settings(options: TrainOptions, output: Output, n_rows: int) -> Settings:
    is_auto = options.algorithm == "auto"
    settings = auto_settings(options, output, n_rows) if is_auto else settings_for(options, output)
    if options.max_leaves and (is_auto or _spends_leaves_on_decision(options, output)):
        # The best tree of the size is chosen from a larger one.
        return settings._replace(max_leaves=min(_OVERGROWTH * options.max_leaves, UNLIMITED))
    return settings


def _spends_leaves_on_decision(options: TrainOptions, output: Output) -> bool:
    return options.algorithm == "cart" and bool(output.cutoffs or output.costs)


def train_single_tree(
    dataset: Dataset, options: TrainOptions, progress: Progress | None
) -> ModelIR:
    return train_tree(MemorySource(dataset, options), options, progress)


def train_tree(
    source: HistogramSource,
    options: TrainOptions,
    progress: Progress | None,
) -> ModelIR:
    """One greedy tree, pruned by its sums."""
    tree, output, is_auto = source.grow(progress), source.output, options.algorithm == "auto"
    if is_auto and options.ccp_alpha is None and source.n_rows > MAX_FITTED_ROWS:
        significance = Significance(tree, output, len(source.features), bool(options.max_leaves))
        tree = SizeRule.of(options, output).pruned(*significance.judge(tree))
    elif is_auto or _spends_leaves_on_decision(options, output):
        tree = prune_for_decision(tree, output, options)
    else:
        tree = prune_by_options(tree, options)
    return finished_model(tree, source, options)


def finished_model(tree: GrownTree, source: HistogramSource, options: TrainOptions) -> ModelIR:
    features, n_rows, is_auto = source.features, source.n_rows, options.algorithm == "auto"
    values = auto_values(tree, n_rows) if is_auto else node_values(tree)
    counts = tree.label_weights if source.sums_are_rows else source.count_rows(tree)
    arrays = with_statistics(routing_arrays(tree, features, values, short=is_auto), tree, counts)
    origin = describe_origin(options, source.settings, source.output, n_rows)
    return ModelIR(features, source.output, (FlatTree(arrays, features),), origin)
