"""Gradient boosting: each tree fits the gradients that the earlier ones leave."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecc._support.jit import Kernel
from treecc._support.threads import usable_cores
from treecc.errors import TreeccError, option_name
from treecc.ir import Combine, ModelIR, Origin
from treecc.ir.arrays import TreeArrays
from treecc.ir.flat_tree import FlatTree
from treecc.options.training import Progress, TrainOptions
from treecc.tables.dataset import Dataset
from treecc.training.common import TIE, Floats, Mask
from treecc.training.ensembles.gradients import Gradients
from treecc.training.ensembles.losses import loss_for
from treecc.training.finishing.monotone import pooled_values
from treecc.training.folds import assign_folds, row_groups
from treecc.training.grower.binning import MAX_BINS, coarse_bins
from treecc.training.grower.buffers import Rows
from treecc.training.grower.conversion import leaves_reached, routing_arrays, with_statistics
from treecc.training.grower.grower import Grower
from treecc.training.grower.grown_tree import GrownTree, end_to_end
from treecc.training.grower.settings import SQUARES, UNLIMITED, Settings, settings_for
from treecc.training.job import TrainingJob
from treecc.training.ordered_categories import ordered_as_ranks
from treecc.training.recounting import totals
from treecc.training.single_tree import train_tree

MAX_SCORES = 250_000_000  # rows times classes; each takes 24 bytes

_MAX_TREES = 300  # before the held-out rows join in
_PATIENCE = 10  # trees without progress, after which boosting stops
_MIN_PROGRESS = 1e-4  # as a share of the error before the first tree
_HELD_OUT_ONE_IN = 7
_MAX_HELD_OUT = 30_000
_CATCH_UP = 3.5  # further trees for the held-out rows, as a multiple of their share of the rows
_MIN_FURTHER_TREES = 5

_DEPTH, _DEPTH_FOR_MANY_ROWS = 7, 10
_MANY_ROWS = 100_000
_MAX_L2, _ROWS_PER_L2 = 30.0, 1_000
# On a small table the time goes into searching bins rather than counting rows.
_MIN_BINS, _ROWS_PER_BIN = 64, 60
# A node tries this share of the columns, or in a wide table this many times their square root.
_COLUMN_SHARE, _COLUMN_ROOTS = 0.8, 4
_MIN_ROWS_FOR_FULL_LEAVES = 400
_MIN_SHARED_CELLS = 1_000_000  # below this, starting threads for each tree costs what they save


@ordered_as_ranks
def train_boosting(job: TrainingJob) -> ModelIR:
    """Train a boosted model. Unless `trees` is given, held-out rows say when to stop."""
    dataset, options, validation, progress = job.dataset, job.options, job.validation, job.progress
    _check_limits(dataset, options)
    origin = Origin(options.algorithm, rows=dataset.n_rows)
    if len(dataset.output.labels) == 1:
        return replace(train_tree(TrainingJob(dataset, TrainOptions("cart"))), origin=origin)
    report = progress or (lambda share: None)
    booster = Booster(dataset, options)
    if validation is not None:
        booster.gradients.hold_out(False)
        measure = _validation_error(booster, validation)
        n_trees = max(1, _boost_with_early_stopping(booster, measure, options.trees, report))
    elif options.trees is not None:
        n_trees = options.trees
    else:
        held = _held_out_rows(dataset, options.seed)
        booster.gradients.hold_out(held)
        kept = _boost_with_early_stopping(
            booster, lambda: booster.gradients.held_out_error, None, report
        )
        n_trees = kept + max(_MIN_FURTHER_TREES, math.ceil(kept * _CATCH_UP * held.mean()))

    booster.gradients.hold_out(False)
    while len(booster.steps) < n_trees:
        booster.step()
        report(len(booster.steps) / n_trees)
    report(1.0)
    trees = tuple(FlatTree(arrays, dataset.features) for arrays in booster.trees())
    return ModelIR(dataset.features, booster.output, trees, origin)


def _check_limits(dataset: Dataset, options: TrainOptions) -> None:
    """Refuse a learning rate that is out of range, or too many rows times classes."""
    if options.learning_rate is not None and not 0 < options.learning_rate <= 1:
        name, rate = option_name("learning_rate"), options.learning_rate
        raise TreeccError(f"{name} must be above 0 and at most 1, not {rate!r}")
    n_labels = len(dataset.output.labels)
    if n_labels > 2 and dataset.n_rows * n_labels > MAX_SCORES:
        raise TreeccError(
            f"boosting {dataset.n_rows:,} rows of {n_labels:,} classes passes the limit of "
            f"{MAX_SCORES:,} for their product; use fewer rows, or another algorithm"
        )


def _held_out_rows(dataset: Dataset, seed: int) -> Mask:
    """Return which rows are held out for early stopping: a stratified seventh, up to a limit."""
    n_folds = max(_HELD_OUT_ONE_IN, math.ceil(dataset.n_rows / _MAX_HELD_OUT))
    # The middle fold, since the first would always take a first label's only row.
    held: Mask = assign_folds(dataset, n_folds, [seed, 1], row_groups(dataset)) == n_folds // 2
    return held


def _validation_error(booster: Booster, validation: Dataset) -> Callable[[], float]:
    """Return a function that gives the validation error, if called once after each step."""
    gradients = Gradients(validation, booster.loss, booster.baseline)
    gradients.hold_out(True)

    def error() -> float:
        if booster.steps:
            tree, values, _ = booster.steps[-1]
            gradients.leaves[:] = leaves_reached(tree, validation)
            gradients.add(values)
        return gradients.held_out_error

    return error


def _boost_with_early_stopping(
    booster: Booster, error: Callable[[], float], max_trees: int | None, report: Progress
) -> int:
    """Add trees until `error` stops falling, go back to the best, and return how many remain."""
    max_trees = max_trees or _MAX_TREES
    state, kept = booster.gradients.state, 0
    best, best_state = error(), state.copy()
    min_progress = _MIN_PROGRESS * best
    while len(booster.steps) < min(max_trees, kept + _PATIENCE):
        booster.step()
        if (latest := error()) < best - min_progress:
            best, kept = latest, len(booster.steps)
            best_state[:] = state
        report(len(booster.steps) / (2 * max_trees))
    state[:] = best_state
    del booster.steps[kept:]
    return kept


class BoostingStep(NamedTuple):
    """One tree of a boosted model."""

    tree: GrownTree
    values: Floats  # (nodes, scores)
    weights: Floats | None  # of the rows at each node, if rows have weights


class Booster:
    """Adds one tree at a time. With many classes, a tree's leaves hold a score for each."""

    def __init__(
        self,
        dataset: Dataset,
        options: TrainOptions,
        settings: Settings | None = None,
        grower: Grower | None = None,
    ) -> None:
        self.loss = loss_for(dataset.output)
        self.baseline = self.loss.baseline(dataset)
        self.output = replace(
            dataset.output,
            base_scores=self.baseline.scores,
            combine=Combine.SUM,
            link=self.loss.link,
        )
        self.steps: list[BoostingStep] = []
        self._weights = dataset.weights
        self._features, self._options = dataset.features, options
        self._directions = dataset.directions
        self._settings = settings or _settings(dataset, options)
        self._rate = options.learning_rate or _default_rate(dataset.n_rows)
        self._rng = np.random.default_rng(options.seed)
        bins = min(MAX_BINS, max(_MIN_BINS, dataset.n_rows // _ROWS_PER_BIN))
        self._grower = grower or Grower(coarse_bins(dataset, options.trees, options.threads, bins))
        binned = self._grower.binned
        threads = options.threads or usable_cores()
        is_shared = threads > 1 and binned.table.codes.size >= _MIN_SHARED_CELLS
        self._threads = threads if is_shared else 0
        count_rows = (options.min_leaf or 1) > 1
        self.gradients = Gradients(dataset, self.loss, self.baseline, threads, count_rows)

    def step(self) -> None:
        """Grow one tree on the current gradients, and add its Newton steps to the scores."""
        gradients = self.gradients
        statistics = gradients.statistics()
        # What a split on noise would gain, which a column of many categories has to beat.
        settings = self._settings._replace(noise=gradients.training_error / statistics.totals[0])
        seed = int(self._rng.integers(1 << 32))
        tree = self._pruned(self._grower.grow(statistics, settings, seed, self._threads))
        assign_leaves(tree.nodes, statistics.rows, gradients.leaves)
        values = self._rate * gradients.newton_steps(tree, settings.l2)
        if self._directions:
            arrays = routing_arrays(tree, self._features, values, short=True)
            hessians = tree.weights + settings.l2
            values = pooled_values(arrays, hessians, self._features, self._directions)
        gradients.add(values)
        weights = None if self._weights is None else totals(tree, gradients.leaves, self._weights)
        self.steps.append(BoostingStep(tree, values, weights))

    def trees(self) -> list[TreeArrays]:
        """Return the trees so far as the IR's arrays, with values in the target's own unit."""
        grown, by_tree, weights = zip(*self.steps, strict=True)
        trees, values = end_to_end(grown), np.concatenate(by_tree) * self.baseline.unit
        trees.nodes["gain"] = self._gains(trees)
        arrays = routing_arrays(trees, self._features, values, short=True)
        arrays = with_statistics(arrays, trees, _row_counts(trees)[:, None])
        weight = None if self._weights is None else np.concatenate(weights)
        return replace(arrays, impurity=None, weight=weight).split()

    def _gains(self, tree: GrownTree) -> Floats:
        """Return each split's gain per row of its node, in the target's own unit."""
        gains: Floats = np.where(tree.is_split, tree.nodes["gain"], 0.0) * tree.weights
        return gains / _row_counts(tree) * self.baseline.unit**2

    def _pruned(self, tree: GrownTree) -> GrownTree:
        """Return the tree cut back by the user's `min_gain` and `ccp_alpha`."""
        min_gain, alpha = self._options.min_gain, self._options.ccp_alpha
        if min_gain:
            tree = tree.subtree(tree.is_split & (self._gains(tree) >= min_gain - TIE))
        if alpha:
            explained = (tree.sums[:, 1:] ** 2).sum(axis=1) / (tree.weights + self._settings.l2)
            by_row = explained * self.baseline.unit**2 / _row_counts(tree)[0]
            tree = tree.subtree(tree.cheapest_splits(alpha - by_row))
        return tree


def _row_counts(tree: GrownTree) -> Floats:
    """Return the number of rows at each node, held-out ones included."""
    rows: Floats = (tree.nodes["end"] - tree.nodes["start"]).astype(np.float64)
    return rows


def _default_rate(n_rows: int) -> float:
    """Return the learning rate: 0.15 up to 10,000 rows, and rising to 0.3 as noise averages out."""
    return min(0.3, 0.15 * max(1.0, n_rows / 10_000) ** 0.25)


def _l2_penalty(dataset: Dataset) -> float:
    """Return the L2 penalty: the rarest class's rows / 1,000, clipped to 1 to 30.

    A larger one would keep the leaves of a rare class from moving.
    """
    is_classifier = dataset.output.is_classifier
    rarest = np.bincount(dataset.target).min() if is_classifier else dataset.n_rows
    return float(np.clip(rarest / _ROWS_PER_L2, 1.0, _MAX_L2))


def _settings(dataset: Dataset, options: TrainOptions) -> Settings:
    """Return the grower's settings for one tree, which depend on the size of the table."""
    n_features = len(dataset.features)
    leaf = loss_for(dataset.output).min_leaf_hessian
    preset = Settings(
        SQUARES,
        max_depth=UNLIMITED if options.max_leaves else _DEPTH,
        min_leaf=leaf * min(1.0, dataset.n_rows / _MIN_ROWS_FOR_FULL_LEAVES),
        l2=1.0,
        mdl_stopping=True,
        features_per_node=math.ceil(
            min(_COLUMN_SHARE * n_features, _COLUMN_ROOTS * n_features**0.5)
        ),
        place_rows=True,
    )
    if dataset.n_rows >= _MANY_ROWS:
        # There is evidence enough to go deep where a split beats chance, and to stop elsewhere.
        depth = max(preset.max_depth, _DEPTH_FOR_MANY_ROWS)
        preset = preset._replace(
            max_depth=depth, threshold_penalty=1.0, group_penalty=1.0, l2=_l2_penalty(dataset)
        )
    # The user's least gain is in other units, and is applied to the grown tree.
    return settings_for(options, dataset.output, preset)._replace(min_gain=TIE)


@Kernel
def assign_leaves(nodes: NDArray[Any], rows: Rows, leaves: Rows) -> None:
    """Write each row's leaf to `leaves` (rows,). Each leaf's span of `rows` lists its rows."""
    for index in range(len(nodes)):
        node = nodes[index]
        if node["feature"] < 0:
            for row in rows[node["start"] : node["end"]]:
                leaves[row] = index
