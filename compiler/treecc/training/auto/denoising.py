"""A teacher, and a student tree that is grown on its answers rather than on noisy targets."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from treecc.ir import ModelIR
from treecc.ir.flat_tree import FlatTree
from treecc.options.training import TrainOptions
from treecc.runtime.predictor import Predictor
from treecc.tables.dataset import Dataset
from treecc.training.auto.lookahead import Lookahead
from treecc.training.auto.refitting import recounted
from treecc.training.auto.significance import SizeRule, auto_values
from treecc.training.common import Floats, Ints
from treecc.training.ensembles.boosting import Booster
from treecc.training.folds import assign_folds
from treecc.training.grower.binning import bin_dataset, coarse_bins
from treecc.training.grower.conversion import leaves_reached
from treecc.training.grower.grower import Grower
from treecc.training.grower.grown_tree import GrownTree
from treecc.training.grower.settings import SQUARES, Settings
from treecc.training.grower.statistics import (
    TargetStatistics,
    quantised,
    quantum,
    vector_statistics,
)
from treecc.training.pruning.best_subtrees import Loss
from treecc.training.teacher import with_synthetic_rows

# Long steps make noisy members, but averaging them costs less than more steps would.
_FOLDS = 5
_STEPS, _STEPS_FOR_LARGE_TABLES = (24, 0.35), (12, 0.6)  # how many at most, and how long
_MEMBER = Settings(SQUARES, max_depth=5, min_leaf=0.3, l2=3.0, mdl_stopping=True, place_rows=True)
_BINS = 32

_SYNTHETIC_ROWS_PER_LEAF = 32
_TRUSTED_ROW = 5  # what a row with a clean label weighs in synthetic rows, besides its own weight
_VOTES = 32  # probabilities become whole votes, whose entropy the grower finds in a table
_MAX_LEAVES = 250
_MAX_ROWS_TIMES_LABELS = 60_000
_BUDGET = 1_200_000  # rows times columns times labels


def is_worth_teaching(dataset: Dataset) -> bool:
    """With more rows for each label a tree needs no teacher, and more columns cost too much."""
    n_rows, n_labels = dataset.n_rows, len(dataset.output.labels) or 6  # a number counts as six
    n_sums = max(n_rows, 2_000) * _sums_per_row(dataset)
    return n_rows * n_labels <= _MAX_ROWS_TIMES_LABELS and n_sums <= 3 * _BUDGET


def _sums_per_row(dataset: Dataset) -> int:
    """What a row costs a teacher or its student, at each level of a tree."""
    return len(dataset.features) * max(len(dataset.output.labels), 2)


def train_teacher(dataset: Dataset, groups: Ints | None, seed: int) -> tuple[ModelIR, float]:
    """The average of short boosting runs, each blind to one fold, and their squared error there."""
    is_large = dataset.n_rows * _sums_per_row(dataset) > _BUDGET / 2
    max_steps, rate = _STEPS_FOR_LARGE_TABLES if is_large else _STEPS
    settings = _MEMBER._replace(features_per_node=math.ceil(len(dataset.features) / 2))
    if not dataset.output.is_classifier:
        settings = settings._replace(min_leaf=10)  # here a hessian counts rows
    grower = Grower(coarse_bins(dataset, _FOLDS * max_steps, 1, _BINS))
    members, fold = [], assign_folds(dataset, _FOLDS, [seed, 1], groups)
    for number in range(_FOLDS):
        own_seed = seed * _FOLDS + number
        options = TrainOptions("boosting", learning_rate=rate, seed=own_seed, threads=1)
        members.append(Booster(dataset, options, settings, grower))
        members[-1].gradients.hold_out(fold == number)
    errors: list[float] = []
    for step in range(max_steps):
        for member in members:
            member.step()
        errors.append(sum(member.gradients.held_out_error for member in members))
        # The average still gains from steps that already make each member worse.
        if step >= 2 * (1 + np.argmin(errors)):
            break
    trees = tuple(
        FlatTree(arrays, dataset.features, weight=1 / _FOLDS)
        for member in members
        for arrays in member.trees()
    )
    # With two classes the members measure one probability, and the other is as far off.
    error = min(errors) * (
        2.0 if len(dataset.output.labels) == 2 else members[0].baseline.unit ** 2
    )
    return ModelIR(dataset.features, members[0].output, trees), error


def distil(
    dataset: Dataset, teacher: ModelIR, noise: float, settings: Settings, options: TrainOptions
) -> GrownTree:
    """A tree with the real rows' sums. `noise` is the teacher's share of a lone leaf's error."""
    size, transfer_set = SizeRule.of(options, dataset.output), dataset
    size = size._replace(max_leaves=min(size.max_leaves, _MAX_LEAVES))
    if dataset.output.is_classifier:  # a teacher's numbers are no guide away from the real rows
        n_synthetic = min(
            _SYNTHETIC_ROWS_PER_LEAF * size.max_leaves, _BUDGET // _sums_per_row(dataset)
        )
        transfer_set = with_synthetic_rows(
            dataset, n_synthetic, np.random.default_rng(options.seed)
        )
    statistics = _statistics(transfer_set, teacher, noise, dataset.n_rows)
    grower = Grower(bin_dataset(transfer_set, 0, 1, _BINS))
    settings = settings._replace(
        min_leaf=max(settings.min_leaf, 1),
        max_leaves=min(settings.max_leaves, _MAX_LEAVES),
        threshold_penalty=0,
        group_penalty=0,
    )
    tree = grower.grow(statistics, settings, threads=0)
    loss = Loss(tree, dataset.output, bool(options.max_leaves))
    # A teacher's probabilities hold the noise in the labels, but its numbers hold none.
    hidden = noise if tree.is_numeric else 0.0

    def expected(tree: GrownTree, answers: Floats | None = None) -> Floats:
        share_of_rows = tree.weights / float(statistics.totals[0])
        return (1 - hidden) * loss(tree, answers) + hidden * share_of_rows

    search = Lookahead(grower, statistics, settings, lambda t: (t, expected(t)), size)
    tree = search.improved(tree)
    # A leaf will answer as its real rows do, and the teacher says what that will cost.
    real = recounted(tree, dataset, leaves_reached(tree, dataset, 1))
    is_mixed = tree.is_split & (real.impurities > 0)
    tree, real = tree.subtree(is_mixed), real.subtree(is_mixed)
    return size.pruned(real, expected(tree, auto_values(real, dataset.n_rows)))


def _statistics(
    transfer_set: Dataset, teacher: ModelIR, noise: float, n_real: int
) -> TargetStatistics:
    """Only real rows are counted, so `min_leaf` holds for them."""
    predictor, n_rows = Predictor(teacher, threads=1), transfer_set.n_rows
    columns = {f.name: c for f, c in zip(transfer_set.features, transfer_set.columns, strict=True)}
    is_real = np.arange(n_rows) < n_real
    # The cleaner the labels, the more a real row and its own label count beside the teacher.
    trust = (1 - noise) ** 3 if transfer_set.output.is_classifier else 0.0
    weights = 1.0 + round(trust * _TRUSTED_ROW) * is_real
    if transfer_set.weights is not None:
        # Rounded coarsely enough that any number of votes still adds up exactly.
        step = quantum(4 * _VOTES * float((weights * transfer_set.weights).sum()))
        weights = np.ceil(weights * transfer_set.weights / step) * step
    if not transfer_set.output.is_classifier:
        numbers = np.ascontiguousarray(predictor.scores(columns, n_rows)[:, 0])
        stats = np.c_[weights, quantised(weights * (numbers - numbers.mean())), is_real]
        return vector_statistics(stats, True, None, True, numbers)
    answers = predictor.probabilities(columns, n_rows)
    answers[:n_real] *= 1 - trust
    answers[np.arange(n_real), transfer_set.target[:n_real]] += trust
    stats = np.c_[np.rint(answers * _VOTES) * weights[:, None], is_real]
    return replace(
        vector_statistics(stats, False, None, True), is_whole=transfer_set.weights is None
    )
