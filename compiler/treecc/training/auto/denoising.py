"""Taking the noise out of a small table's targets, and growing a tree on what is left.

A boosted model estimates each row's probabilities or mean far more steadily than the row's own
target does. A tree that is grown on those estimates, for the real rows and for synthetic ones like
them, finds better splits. This is knowledge distillation.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treecc._support.jit import expect_work
from treecc.ir import ModelIR
from treecc.ir.flat_tree import FlatTree
from treecc.options.training import TrainOptions
from treecc.runtime.predictor import Predictor
from treecc.tables.dataset import Dataset
from treecc.training.auto.real_rows import recounted
from treecc.training.auto.size import losses_for_sizing, prune_to_size
from treecc.training.common import Floats
from treecc.training.ensembles.boosting import Booster
from treecc.training.ensembles.losses import SQUARED_ERROR
from treecc.training.folds import Groups, assign_folds
from treecc.training.grower.binning import bin_with_bounds
from treecc.training.grower.conversion import leaves_reached
from treecc.training.grower.grower import Grower
from treecc.training.grower.grown_tree import GrownTree
from treecc.training.grower.round_edges import bounds_between, round_edges
from treecc.training.grower.settings import SQUARES, Settings
from treecc.training.grower.statistics import TargetStatistics, quantised, vector_statistics
from treecc.training.single_tree import recipe_of
from treecc.training.teacher import with_synthetic_rows

_MAX_ROWS = 10_000  # a larger table is steady enough without
_MAX_CELLS = 3_600_000  # rows times columns times labels

# Long steps make each boosting run noisy, but averaging the runs costs less than more steps would.
_FOLDS = 5
_MIN_STEPS, _MAX_STEPS = 16, 32
_MAX_CELL_STEPS = 10_000_000  # a table of more cells takes fewer steps, and longer ones
_TOTAL_RATE = 8.0  # the learning rate times the steps
_DEPTH = 5
_BINS = 32

_TRANSFER_ROWS = 8_000  # synthetic rows fill a table up to this many
_MAX_GROWN_LEAVES = 256
# For noisier labels, the edge of a bin does as well as the best threshold inside it.
_MAX_NOISE_FOR_EXACT_THRESHOLDS = 0.3
_SEED = 0  # fixed, so that the tree depends on the table alone


class Denoiser(NamedTuple):
    """A boosted model of the target."""

    model: ModelIR
    noise: float  # its squared error on held-out rows, as a share of a single leaf's
    bounds: list[Floats | None]  # of each ordered feature's bins, whose edges are round numbers


def can_denoise(dataset: Dataset) -> bool:
    """Return whether the table is small enough for denoising to be worth its time."""
    n_cells = max(dataset.n_rows, _TRANSFER_ROWS // 4) * _cells_per_row(dataset)
    return dataset.n_rows <= _MAX_ROWS and n_cells <= _MAX_CELLS


def train_denoiser(dataset: Dataset, groups: Groups | None) -> Denoiser:
    """Train one short boosting run without each fold of the rows, and average the runs."""
    # Only the tree has to be monotone, and a model that is held to it knows less.
    dataset = replace(dataset, directions={})
    settings = Settings(
        SQUARES,
        max_depth=_DEPTH,
        min_leaf=0.0 if dataset.output.is_classifier else SQUARED_ERROR.min_leaf_hessian,
        l2=1.0,
        mdl_stopping=True,
        features_per_node=math.ceil(len(dataset.features) / 2),
        place_rows=True,
    )
    n_cells = dataset.n_rows * _cells_per_row(dataset)
    n_steps = min(max(_MIN_STEPS, _MAX_CELL_STEPS // n_cells), _MAX_STEPS)
    expect_work(n_cells * _FOLDS * n_steps * _DEPTH)
    bounds = [
        bounds_between(round_edges(feature, column, _BINS)[0]) if feature.is_ordered else None
        for feature, column in zip(dataset.features, dataset.columns, strict=True)
    ]
    grower = Grower(bin_with_bounds(dataset, bounds, threads=1))
    row_folds = assign_folds(dataset, _FOLDS, _SEED, groups)
    runs, rate = [], _TOTAL_RATE / n_steps
    for fold in range(_FOLDS):
        options = TrainOptions("boosting", learning_rate=rate, seed=fold, threads=1)
        runs.append(Booster(dataset, options, settings, grower))
        runs[-1].gradients.hold_out(row_folds == fold)

    def held_out_error() -> float:
        return sum(run.gradients.held_out_error for run in runs)

    leaf_error, errors = held_out_error(), []
    for step in range(n_steps):
        for run in runs:
            run.step()
        errors.append(held_out_error())
        # The average still gains from steps that already make each run worse.
        if step >= 2 * (1 + np.argmin(errors)):
            break
    trees = tuple(
        FlatTree(arrays, dataset.features, weight=1 / _FOLDS)
        for run in runs
        for arrays in run.trees()
    )
    noise = min(errors) / leaf_error if leaf_error else 1.0
    return Denoiser(ModelIR(dataset.features, runs[0].output, trees), noise, bounds)


def grow_denoised_tree(
    dataset: Dataset, denoiser: Denoiser, settings: Settings, options: TrainOptions
) -> GrownTree:
    """Grow a tree on the denoiser's estimates, and prune it to its size.

    The tree that is returned has the sums of the real rows.
    """
    noise = denoiser.noise
    n_rows = min(_TRANSFER_ROWS, _MAX_CELLS // 2 // _cells_per_row(dataset))
    n_synthetic = max(n_rows - dataset.n_rows, 0)
    transfer_set = with_synthetic_rows(dataset, n_synthetic, np.random.default_rng(_SEED))
    statistics = _estimates(transfer_set, denoiser.model, noise, dataset.n_rows)
    settings = settings._replace(
        min_leaf=max(settings.min_leaf, 1),
        max_leaves=min(settings.max_leaves, max(_MAX_GROWN_LEAVES, options.max_leaves or 0)),
        threshold_penalty=0.0,
        group_penalty=0.0,
        record_candidates=False,
    )
    may_refine = not dataset.output.is_classifier or noise < _MAX_NOISE_FOR_EXACT_THRESHOLDS
    binned = bin_with_bounds(transfer_set, denoiser.bounds, threads=1, may_refine=may_refine)
    tree = Grower(binned).grow(statistics, settings, threads=0)

    real = recounted(tree, dataset, leaves_reached(tree, dataset, 1))
    parts_real_targets = tree.is_split & (real.impurities > 0)
    tree, real = tree.subtree(parts_real_targets), real.subtree(parts_real_targets)
    # A leaf will answer as its real rows do, and the estimates say what that will cost.
    answers = recipe_of(options).node_values(real, dataset.n_rows)
    losses = losses_for_sizing(tree, dataset.output, options, answers)
    if tree.is_numeric:
        # Estimated probabilities imply the noise in the labels, but estimated means hold none.
        losses = (1 - noise) * losses + noise * tree.weights / tree.weights[0]
    return prune_to_size(real, losses, options.max_leaves)


def _cells_per_row(dataset: Dataset) -> int:
    """Return the work that one row costs on each level of a tree."""
    return len(dataset.features) * max(len(dataset.output.labels), 2)


def _estimates(
    transfer_set: Dataset, model: ModelIR, noise: float, n_real: int
) -> TargetStatistics:
    """Return the model's estimates as targets to grow on. Only the real rows count as rows."""
    predictor, n_rows = Predictor(model, threads=1), transfer_set.n_rows
    names = [feature.name for feature in transfer_set.features]
    columns = dict(zip(names, transfer_set.columns, strict=True))
    is_real = np.arange(n_rows) < n_real
    weights = np.ones(n_rows) if transfer_set.weights is None else transfer_set.weights
    if not transfer_set.output.is_classifier:
        means = np.ascontiguousarray(predictor.scores(columns, n_rows)[:, 0])
        weights = quantised(weights, positive=True)
        stats = np.c_[weights, quantised(weights * (means - means.mean())), is_real]
        return vector_statistics(stats, is_numeric=True, counts_rows=True, numbers=means)
    probabilities = predictor.probabilities(columns, n_rows)
    # Where labels are nearly free of noise, a real row's own is better than any estimate.
    trust = (1 - noise) ** 3
    probabilities[:n_real] *= 1 - trust
    probabilities[np.arange(n_real), transfer_set.target[:n_real]] += trust
    stats = np.c_[quantised(probabilities * weights[:, None]), is_real]
    return vector_statistics(stats, is_numeric=False, counts_rows=True)
