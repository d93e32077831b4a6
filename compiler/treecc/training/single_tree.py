"""Growing one tree by an algorithm's recipe, on histograms from memory or from a database."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

from treecc.ir import Feature, ModelIR, Output
from treecc.ir.flat_tree import FlatTree
from treecc.options.algorithms import WeightScale
from treecc.options.training import Progress, TrainOptions
from treecc.tables.dataset import Dataset
from treecc.training.common import Floats, Ints
from treecc.training.grower.binning import DEFAULT_EXACT_ROWS, bin_dataset
from treecc.training.grower.conversion import leaves_reached, routing_arrays, with_statistics
from treecc.training.grower.grower import Grower
from treecc.training.grower.grown_tree import GrownTree, node_values
from treecc.training.grower.settings import Settings, describe_origin
from treecc.training.grower.statistics import TargetStatistics, dataset_statistics
from treecc.training.job import TrainingJob
from treecc.training.ordered_categories import ordered_as_ranks
from treecc.training.pruning.c45 import prune_small_branches
from treecc.training.recounting import label_totals
from treecc.training.weights import with_effective_weights

# On a large table, C4.5 divides a row with a missing value into no smaller parts than this,
# which bounds the number of parts on each level of the tree.
_SMALLEST_ROW_PART = 1 / 8


class HistogramSource(Protocol):
    """A table on which a tree can be grown: one in memory, or one in a database."""

    features: tuple[Feature, ...]
    output: Output
    n_rows: int
    settings: Settings
    sums_are_rows: bool  # whether the sums of a grown tree's nodes count real rows

    def grow(self, progress: Progress | None) -> GrownTree:
        """Grow one tree greedily under `settings`, and return it unpruned."""

    def count_rows(self, tree: GrownTree) -> Floats:
        """Return the real rows at each node: (nodes, labels), or (nodes, 1) for regression."""


@dataclass(frozen=True)
class TreeRecipe:
    """The choices in which the algorithms for a single tree differ."""

    # Returns the grower's settings, given the options, the output and the number of rows.
    settings: Callable[[TrainOptions, Output, int], Settings]
    # Cuts the grown tree back, judging by its nodes' sums.
    prune: Callable[[GrownTree, HistogramSource, TrainOptions], GrownTree]
    # Trains on rows in memory, in place of growing greedily and calling `prune`.
    search: Callable[[TrainingJob], ModelIR] | None = None
    # Returns each node's probabilities, given its class weights (nodes, labels), its parent and
    # the number of rows. Without it, the probabilities are the plain class shares.
    smooth: Callable[[Floats, Ints, int], Floats] | None = None
    exact_rows: int = DEFAULT_EXACT_ROWS  # up to this many rows, every threshold is tried
    has_short_thresholds: bool = False  # the number of fewest digits in a gap, not its midpoint
    validation_replaces_pruning: bool = False  # of the kind that `prune` does by default
    # The default number of leaves under a teacher, whose answers hold no noise to stop at.
    student_leaves: int | None = None
    # Returns the default number of leaves to grow in a database, given the number of rows.
    database_leaves: Callable[[int], int] | None = None

    def node_values(self, tree: GrownTree, n_rows: int) -> Floats:
        """Return each node's probabilities (nodes, labels), or its mean (nodes, 1)."""
        if self.smooth is None or tree.is_numeric:
            return node_values(tree)
        return self.smooth(tree.sums, tree.parents, n_rows)

    def student_options(self, options: TrainOptions, n_given_leaves: int) -> TrainOptions:
        """Return the options with this algorithm's default limits for imitating a teacher."""
        if self.student_leaves is None:
            return options
        max_leaves = options.max_leaves or self.student_leaves + n_given_leaves
        return replace(options, max_leaves=max_leaves, min_leaf=options.min_leaf or 1)

    def options_before_validation(self, options: TrainOptions) -> TrainOptions:
        """Return the options for growing a tree that will be pruned on a validation table."""
        if self.validation_replaces_pruning and options.ccp_alpha is None:
            return replace(options, ccp_alpha=0.0)
        return options


def recipe_of(options: TrainOptions) -> TreeRecipe:
    """Return the recipe of the options' algorithm, which must train a single tree."""
    recipe: TreeRecipe = options.method.load()
    return recipe


class MemorySource:
    """The `HistogramSource` for a table in memory."""

    def __init__(self, dataset: Dataset, options: TrainOptions) -> None:
        self.dataset, self._options = dataset, options
        self.features, self.output, self.n_rows = dataset.features, dataset.output, dataset.n_rows
        recipe = recipe_of(options)
        self.grower = Grower(bin_dataset(dataset, recipe.exact_rows, options.threads))
        settings = recipe.settings(options, self.output, self.n_rows)
        # Missing values have the code 0.
        shares_rows = settings.share_missing and not self.grower.binned.table.codes.all()
        grain = _SMALLEST_ROW_PART if shares_rows and self.n_rows > recipe.exact_rows else 0.0
        self.settings = settings._replace(share_missing=shares_rows, grain=grain)
        self.sums_are_rows = dataset.weights is None and not shares_rows

    @cached_property
    def statistics(self) -> TargetStatistics:
        return dataset_statistics(self.dataset, count_rows=self.settings.needs_row_counts)

    def grow(self, progress: Progress | None) -> GrownTree:
        settings, options = self.settings, self._options
        tree = self.grower.grow(self.statistics, settings, options.seed, options.threads, progress)
        if settings.share_missing and settings.min_leaf:
            return prune_small_branches(tree, self.count_rows(tree), settings.min_leaf)
        return tree

    def count_rows(self, tree: GrownTree) -> Floats:
        leaves = leaves_reached(tree, self.dataset, self._options.threads)
        return label_totals(tree, self.dataset, leaves)


def growth_job(job: TrainingJob) -> TrainingJob:
    """Return the job with the rows and options by which a single tree's splits are chosen."""
    dataset, options = job.dataset, job.options
    if job.validation is not None:
        options = recipe_of(options).options_before_validation(options)
    if job.teacher and job.transfer_set:
        if options.min_leaf:
            min_leaf = options.min_leaf * job.transfer_set.n_rows // dataset.n_rows
            options = replace(options, min_leaf=min_leaf)
        # The teacher's labels already follow any cut-off or cost, so the tree only has to match.
        output = replace(dataset.output, cutoffs=(), costs=())
        dataset = replace(job.transfer_set, output=output).only(job.teacher.testable)
    return replace(job, dataset=dataset, options=options, validation=None)


@ordered_as_ranks
def train_tree(job: TrainingJob) -> ModelIR:
    """Train one tree on the job's rows by the recipe of its algorithm, with no finishing step."""
    options = job.options
    if options.method.weight_scale is WeightScale.EFFECTIVE_ROWS:
        job = replace(job, dataset=with_effective_weights(job.dataset))
    if search := recipe_of(options).search:
        return search(job)
    return train_greedy_tree(MemorySource(job.dataset, options), options, job.progress)


def train_greedy_tree(
    source: HistogramSource, options: TrainOptions, progress: Progress | None
) -> ModelIR:
    """Grow one tree greedily, and prune it as its algorithm does."""
    tree = recipe_of(options).prune(source.grow(progress), source, options)
    return model_of(tree, source, options)


def model_of(tree: GrownTree, source: HistogramSource, options: TrainOptions) -> ModelIR:
    """Convert a grown tree to the IR. From here on it is only ever edited as `TreeArrays`."""
    recipe, features = recipe_of(options), source.features
    values = recipe.node_values(tree, source.n_rows)
    counts = tree.label_weights if source.sums_are_rows else source.count_rows(tree)
    arrays = routing_arrays(tree, features, values, short=recipe.has_short_thresholds)
    arrays = with_statistics(arrays, tree, counts)
    origin = describe_origin(options, source.settings, source.output, source.n_rows)
    return ModelIR(features, source.output, (FlatTree(arrays, features),), origin)
