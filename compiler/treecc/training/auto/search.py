"""The default algorithm, step by step.

1. Set aside outliers, and grow a tree greedily, with a test for pairs of columns.
2. Keep its significant splits.
3. On a small table, grow it again on denoised targets, if those know more than that tree does.
4. Prune to the smallest subtree that is nearly as good as the best.
5. Count all the real rows into it.

In a database, only the steps that need no rows are taken: growing, testing and pruning.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from treecc._support.text import series
from treecc.ir import ModelIR, Output
from treecc.options.training import TrainOptions
from treecc.tables.dataset import Dataset
from treecc.training.auto.denoising import can_denoise, grow_denoised_tree, train_denoiser
from treecc.training.auto.design_effect import design_effects
from treecc.training.auto.interactions import with_interactions
from treecc.training.auto.outliers import MIN_ROWS_FOR_A_MEAN, outlying_rows, without_outliers
from treecc.training.auto.real_rows import refitted, with_unseen_to_larger_branch
from treecc.training.auto.significance import SignificanceTest
from treecc.training.auto.size import losses_for_sizing, prune_to_size
from treecc.training.auto.smoothing import MAX_FITTED_ROWS, smoothed_shares
from treecc.training.common import Ints
from treecc.training.folds import Groups, row_groups
from treecc.training.grower.grown_tree import GrownTree
from treecc.training.grower.settings import ENTROPY, Settings, settings_for
from treecc.training.job import TrainingJob
from treecc.training.pruning.cost_complexity import prune_to_best_subtree, with_spare_leaves
from treecc.training.single_tree import (
    HistogramSource,
    MemorySource,
    TreeRecipe,
    model_of,
    train_greedy_tree,
)

_MAX_GROWN_LEAVES = 4_000
_MIN_CATEGORY_ROWS = 5
_MAX_ROWS_FOR_A_MEAN = 10
# The further rows that a leaf needs if the target is all noise: a share of all, within limits.
_MIN_NOISY_ROWS, _MAX_NOISY_ROWS = 20, 50
_NOISY_SHARE_FOR_CLASSES, _NOISY_SHARE_FOR_NUMBERS = 0.02, 0.05
# On pure noise, a denoiser hardly ever saves this many rows' worth of held-out squared error.
_CLEAR_GAIN = 15.0
_MAX_NAMED_OUTLIERS = 5


def train_auto(job: TrainingJob) -> ModelIR:
    """Train the default tree on rows in memory."""
    dataset, options = job.dataset, job.options
    if not _is_searched(dataset, options):
        model = train_greedy_tree(MemorySource(dataset, options), options, job.progress)
        return model.with_origin(distilled=False)
    # A user's teacher has already taken the noise out of the targets.
    may_denoise = job.teacher is None and can_denoise(dataset)
    if may_denoise:
        dataset = _in_sorted_order(dataset)

    ordinary = without_outliers(dataset, options.threads)
    has_outliers = ordinary.n_rows < dataset.n_rows
    groups = row_groups(ordinary)
    source = MemorySource(ordinary, options)
    test = SignificanceTest(design_effects(source, groups))
    grown = with_interactions(source.grow(job.progress), source, test, options.threads)

    denoised = None
    if may_denoise:
        denoised = _denoised_tree(test.prune(grown), source, test, groups, options)
    tree = denoised or _prune_significant_tree(
        test.prune_given_noise(grown), dataset.output, options
    )
    if denoised or dataset.weights is not None:
        tree = with_unseen_to_larger_branch(tree, ordinary, options.threads)
    if has_outliers:
        source = MemorySource(dataset, options)
    if denoised or dataset.weights is not None or has_outliers:
        tree = refitted(tree, source, options.threads)
    return model_of(tree, source, options).with_origin(distilled=denoised is not None)


def outlier_notes(dataset: Dataset, options: TrainOptions, places: Ints | None) -> tuple[str, ...]:
    """Return a note that names the outliers, if there are any. `places` has each row's number."""
    if not options.method.resists_outliers or not _is_searched(dataset, options):
        return ()
    rows = outlying_rows(dataset).tolist()
    if not rows:
        return ()
    named = [
        f"{dataset.target[row]:.15g} in data row {1 + (row if places is None else places[row])}"
        for row in rows[:_MAX_NAMED_OUTLIERS]
    ]
    if len(rows) > len(named):
        named.append(f"{len(rows) - len(named):,} more")
    return (
        f"The target {dataset.output.name!r} is far from all its other values at "
        f"{series(named, 'and')}. Such a value cannot choose a split by itself, but it counts in "
        "the predictions and in the scores. Correct it if it is a mistake.",
    )


def _is_searched(dataset: Dataset, options: TrainOptions) -> bool:
    """Return whether the whole method applies, and not just a greedy tree."""
    # A user who says how to score or prune splits means those of a greedy tree on the real rows.
    if options.criterion or options.min_gain or options.ccp_alpha is not None:
        return False
    varies = bool(dataset.target.min() < dataset.target.max())
    return dataset.n_rows > MAX_FITTED_ROWS and len(dataset.features) > 0 and varies


def _in_sorted_order(dataset: Dataset) -> Dataset:
    """Return the rows sorted by their values, so that no random draw depends on their order."""
    weights = () if dataset.weights is None else (dataset.weights,)
    dataset = dataset.take(np.lexsort((*weights, dataset.target, *dataset.columns)))
    if dataset.groups is None:
        return dataset
    # Number each group by its first row.
    _, first_rows, groups = np.unique(dataset.groups, return_index=True, return_inverse=True)
    return replace(dataset, groups=first_rows.argsort().argsort()[groups])


def _denoised_tree(
    significant: GrownTree,
    source: MemorySource,
    test: SignificanceTest,
    groups: Groups | None,
    options: TrainOptions,
) -> GrownTree | None:
    """Return a tree grown on denoised targets, or None if the `significant` one is as good."""
    if not significant.impurities[~significant.is_split].any():
        return None
    design_effect = test.design_effects.min()
    if significant.is_split[0]:
        error_to_beat = min(test.expected_error(significant), 1.0)
    else:
        # Effects that are each too small to pass the test may still add up to a clear gain.
        error_to_beat = 1 - _CLEAR_GAIN * design_effect / significant.weights[0]
    denoiser = train_denoiser(source.dataset, groups)
    if denoiser.noise >= error_to_beat:
        return None
    settings = source.settings
    if options.min_leaf is None:
        further_rows = _rows_against_noise(source, denoiser.noise, design_effect)
        settings = settings._replace(min_leaf=max(settings.min_leaf, 1) + further_rows)
    return grow_denoised_tree(source.dataset, denoiser, settings, options)


def _rows_against_noise(source: MemorySource, noise: float, design_effect: float) -> int:
    """Return the extra rows that a leaf must have, which grow with the square of the noise."""
    share = _NOISY_SHARE_FOR_CLASSES if source.output.is_classifier else _NOISY_SHARE_FOR_NUMBERS
    for_pure_noise = max(_MIN_NOISY_ROWS, share * source.n_rows)
    for_pure_noise = min(for_pure_noise, _MAX_NOISY_ROWS * design_effect)
    return int(for_pure_noise * noise**2)


def _prune_significant_tree(tree: GrownTree, output: Output, options: TrainOptions) -> GrownTree:
    """Prune a tree of significant splits to its size, by its loss on the training rows."""
    return prune_to_size(tree, losses_for_sizing(tree, output, options), options.max_leaves)


def _settings(options: TrainOptions, output: Output, n_rows: int) -> Settings:
    """Return the grower's settings, which are stricter for a large table."""
    preset = Settings(ENTROPY, record_candidates=True)
    if n_rows > MAX_FITTED_ROWS and options.ccp_alpha is None:
        preset = preset._replace(min_category=_MIN_CATEGORY_ROWS)
    if n_rows > MAX_FITTED_ROWS and options.criterion is None:
        preset = preset._replace(threshold_penalty=1.0, group_penalty=1.0)
    if n_rows > MAX_FITTED_ROWS and not output.is_classifier:
        # The more rows, the more extreme the largest values, which a small leaf would isolate.
        min_leaf = min(max(MIN_ROWS_FOR_A_MEAN, n_rows // 1_000), _MAX_ROWS_FOR_A_MEAN)
        preset = preset._replace(min_leaf=min_leaf)
    if n_rows > _MAX_GROWN_LEAVES and options.ccp_alpha is None:
        preset = preset._replace(max_leaves=_MAX_GROWN_LEAVES)
    return with_spare_leaves(settings_for(options, output, preset), options)


def _prune_by_sums(tree: GrownTree, source: HistogramSource, options: TrainOptions) -> GrownTree:
    """Prune a greedy tree without reading a row, as is needed in a database."""
    if options.ccp_alpha is not None or source.n_rows <= MAX_FITTED_ROWS:
        return prune_to_best_subtree(tree, source.output, options)
    if not tree.is_split[0]:
        return tree
    test = SignificanceTest.of_independent_rows(len(source.features))
    return _prune_significant_tree(test.prune_given_noise(tree), source.output, options)


def _database_leaves(n_rows: int) -> int:
    """Return how many leaves to grow in a database. Pruning would undo most of any more."""
    return max(2_000, n_rows // 75)


AUTO = TreeRecipe(
    settings=_settings,
    prune=_prune_by_sums,
    search=train_auto,
    smooth=smoothed_shares,
    has_short_thresholds=True,
    student_leaves=32,
    database_leaves=_database_leaves,
)
