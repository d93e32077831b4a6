"""The default algorithm: the tree of least expected loss, no larger than is worth reading.

The loss on new rows is estimated from the real rows, by the splits that pay for their own
description, or from a teacher's answers where cross-validation shows that it knows more.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from treecc.errors import option
from treecc.ir import ModelIR
from treecc.options.training import TrainOptions
from treecc.tables.dataset import MISSING_CODE, Dataset
from treecc.training.auto.denoising import distil, is_worth_teaching, train_teacher
from treecc.training.auto.lookahead import Lookahead
from treecc.training.auto.refitting import refitted, with_round_thresholds
from treecc.training.auto.significance import (
    MAX_FITTED_ROWS,
    MIN_ROWS_FOR_A_MEAN,
    Significance,
    SizeRule,
    auto_settings,
    smoothed_shares,
)
from treecc.training.common import Floats, Ints
from treecc.training.folds import row_groups
from treecc.training.grower.grown_tree import GrownTree
from treecc.training.grower.splitting import MANY_CATEGORIES
from treecc.training.grower.statistics import check_numbers
from treecc.training.job import TrainingJob
from treecc.training.pruning.cost_complexity import prune_to_best_subtree
from treecc.training.single_tree import (
    HistogramSource,
    MemorySource,
    TreeRecipe,
    model_of,
    train_greedy_tree,
)

_SHORT = 0.2  # a tree's bits, as a share of those that the targets take without it
_STRAY_DISTANCE = 10  # times as far from the median as any other row


def train_auto(job: TrainingJob) -> ModelIR:
    """Search for the best tree on rows in memory."""
    dataset, options, progress = job.dataset, job.options, job.progress
    source, n_rows = MemorySource(dataset, options), dataset.n_rows
    # A user who says how to score or prune splits means that of a greedy tree on the real rows.
    is_greedy = options.criterion or options.min_gain or options.ccp_alpha is not None
    if is_greedy or n_rows <= MAX_FITTED_ROWS or not dataset.features or not np.ptp(dataset.target):
        model = train_greedy_tree(source, options, progress)
        return model.with_origin(distilled=False)

    # A user's teacher has already taken the noise out of the targets.
    may_teach = job.teacher is None and is_worth_teaching(dataset)
    groups = row_groups(dataset if may_teach else replace(dataset, groups=None))
    signal, tree = _signal(dataset), source.grow(progress)
    evidence = _evidence(signal, dataset.weights, groups)
    size, is_small = SizeRule.of(options, dataset.output), bool(options.max_leaves)
    significance = Significance(tree, dataset.output, len(dataset.features), is_small, evidence)
    grower, settings, judge = source.grower, source.settings, significance.judge
    search = Lookahead(grower, source.statistics, settings, judge, size, signal)

    student = None
    direct = judge(replace(search, tries_columns=False).improved(tree))[0] if may_teach else tree
    if may_teach:
        trusted = _without_doubtful_columns(dataset, direct)
        # Only the tree has to be monotone, and a teacher that is held to it knows less.
        teacher, error = train_teacher(replace(trusted, directions={}), groups, options.seed)
        noise = error / direct.squared_errors[0] if error else 1.0
        to_beat = significance.expected_error(direct)
        if noise < min(to_beat, 1.0):
            student = distil(trusted, teacher, noise, settings, options)
            # A teacher has nothing to add to a short, smaller tree that is right on every row.
            is_exact = to_beat < _SHORT and not direct.impurities[~direct.is_split].any()
            student = None if is_exact and len(direct.nodes) < len(student.nodes) else student
    tree = student or size.pruned(*judge(search.improved(direct)))
    tree = with_round_thresholds(tree, dataset, settings.min_leaf)
    tree = refitted(tree, dataset, grower, settings.min_leaf, options.threads)
    model = model_of(tree, source, options)
    return model.with_origin(distilled=student is not None)


def _prune(tree: GrownTree, source: HistogramSource, options: TrainOptions) -> GrownTree:
    """Prune a greedy tree by its sums alone, as is needed in a database."""
    output = source.output
    if options.ccp_alpha is not None or source.n_rows <= MAX_FITTED_ROWS:
        return prune_to_best_subtree(tree, output, options)
    significance = Significance(tree, output, len(source.features), bool(options.max_leaves))
    return SizeRule.of(options, output).pruned(*significance.judge(tree))


def _database_leaves(n_rows: int) -> int:
    """Return how many leaves to grow in a database. Pruning would undo most of any more."""
    return max(2_000, n_rows // 75)


AUTO = TreeRecipe(
    settings=auto_settings,
    prune=_prune,
    search=train_auto,
    smooth=smoothed_shares,
    has_short_thresholds=True,
    student_leaves=32,
    database_leaves=_database_leaves,
)


def without_strays(
    dataset: Dataset, options: TrainOptions, places: Ints | None
) -> tuple[Dataset, tuple[str, ...]]:
    """The rows that `auto` trains on, and a note on each other one. `places` numbers them."""
    if options.algorithm != "auto" or dataset.output.is_classifier:
        return dataset, ()
    check_numbers(dataset.target)
    strays = _strays(dataset.target)
    notes = tuple(
        f"Data row {1 + (row if places is None else places[row])} is left out: its "
        f"{dataset.output.name!r} of {dataset.target[row]:.15g} is so far from all the others that "
        f"it would decide the whole tree. If it is right, {option('algorithm', 'cart')} keeps it."
        for row in strays
    )
    return dataset.take(np.delete(np.arange(dataset.n_rows), strays)) if strays else dataset, notes


def _strays(numbers: Floats) -> list[int]:
    """Rows too few for a leaf of their own, and so far out that each outweighs all the rest."""
    distances = np.abs(numbers - np.median(numbers))
    # Where nearly all the targets are equal, the few others are the whole point.
    if np.count_nonzero(distances) >= 4 * MIN_ROWS_FOR_A_MEAN:
        rows = np.argpartition(-distances, np.arange(MIN_ROWS_FOR_A_MEAN))
        for count in range(MIN_ROWS_FOR_A_MEAN - 1, 0, -1):
            rest = distances[rows[count:]] / distances[rows[count - 1]]
            if rest[0] * _STRAY_DISTANCE < 1 and (rest**2).sum() < 1:
                return sorted(rows[:count].tolist())
    return []


def _signal(dataset: Dataset) -> Floats:
    """The target as one number, whose mean is 0: for classes, whether it is the commonest."""
    target = dataset.target
    if dataset.output.is_classifier:
        target = target == np.bincount(target).argmax()
    centred: Floats = target - np.average(target, weights=dataset.weights)
    return centred / (np.abs(centred).max() or 1.0)


def _evidence(signal: Floats, weights: Floats | None, groups: Ints | None) -> float:
    """What a row is worth if a group's rows tend to agree: one over the design effect."""
    if groups is None:
        return 1.0
    weighted = signal if weights is None else signal * weights
    apart, together = (weighted**2).sum(), (np.bincount(groups, weighted) ** 2).sum()
    return float(apart / max(together, apart))


def _without_doubtful_columns(dataset: Dataset, direct: GrownTree) -> Dataset:
    """Blank the columns of many categories, unless the real rows have shown that they matter.

    Synthetic copies of a row would pass for evidence about its category.
    """
    tested = set(direct.nodes["feature"].tolist())
    features, columns = list(dataset.features), list(dataset.columns)
    for place, feature in enumerate(features):
        if len(feature.categories) > MANY_CATEGORIES and place not in tested:
            features[place] = replace(feature, categories=())
            columns[place] = np.full(dataset.n_rows, MISSING_CODE, np.int8)
    return replace(dataset, features=tuple(features), columns=tuple(columns))
