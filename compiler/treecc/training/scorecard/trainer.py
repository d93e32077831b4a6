"""The steps of training a scorecard: bin, grow, fit on all rows, and round to points."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from treecc._support.jit import expect_work
from treecc._support.text import counted
from treecc.errors import TreeccError, option, option_name
from treecc.ir import Combine, ModelIR, Origin
from treecc.ir.flat_tree import FlatTree
from treecc.ir.model import rarest
from treecc.ir.scorecard import DEFAULT_POINTS, DEFAULT_SPLITS, MAX_SPLITS, Scorecard
from treecc.options.training import TrainOptions
from treecc.tables.dataset import Dataset
from treecc.training.auto.outliers import without_outliers
from treecc.training.auto.smoothing import MAX_FITTED_ROWS
from treecc.training.common import Floats, Mask
from treecc.training.ensembles.losses import Baseline, loss_for
from treecc.training.job import TrainingJob
from treecc.training.scorecard.bins import RoundBins, round_bins
from treecc.training.scorecard.growth import CardLimits, grow
from treecc.training.scorecard.items import (
    Part,
    empty_item,
    item_arrays,
    items_of,
    join_equal_leaves,
    send_unknown_to_largest,
    shares_of,
)
from treecc.training.scorecard.ridge import FitTargets, RidgeFit
from treecc.training.scorecard.tree_sum import ROOT, TreeSum
from treecc.training.teacher import Teacher

MAX_CLASSES = 30  # each takes a column of points

_DEFAULT_DEPTH = 3
# A few dozen splits are found as well on this many rows as on more.
_MAX_GROWING_ROWS = 100_000
_WORK_PER_CELL = 100
_MIN_NOISE = 1e-8  # as a share of the target's variance, so that a perfect fit stays finite
_MIN_TEACHER_NOISE = 0.01  # as a share of that of observed labels, which keeps points moderate
_ROUNDING_ERROR = 1e-3  # that rounding may add to a number's squared error, as a share of it


def train_scorecard(job: TrainingJob) -> ModelIR:
    """Train a scorecard. With a teacher, it is fitted to that model's probabilities or numbers."""
    dataset, options = job.dataset, job.options
    scale, limits = _scale(job), _limits(options)
    rows, excess = _with_outliers_capped(job.transfer_set or dataset, options.threads)
    loss = loss_for(dataset.output)
    baseline = loss.baseline(rows)
    outcomes = _outcomes(rows, job.teacher, baseline)
    if job.teacher:
        rows, dataset = rows.only(job.teacher.testable), dataset.only(job.teacher.testable)
    report = job.progress or (lambda share: None)

    expect_work(outcomes.targets.size * len(rows.features) * _WORK_PER_CELL)
    bins = round_bins(rows, dataset.n_rows, options.threads)
    # A number's targets are standardised, so they start from zero.
    intercept = np.array(baseline.scores) if outcomes.is_classifier else np.zeros(1)
    sample = _sample(rows, bins, outcomes, limits, options.seed)
    splits, coefficients = grow(*sample, intercept, limits, report)

    trees = TreeSum(bins, len(splits))
    for split in splits:
        trees.add(split)
    fit = RidgeFit(trees, outcomes, coefficients)
    fit.converge()

    points = fit.node_values * baseline.unit / scale.score_per_point
    items = items_of(trees, points, dataset)
    if outcomes.is_classifier:
        base = np.array([scale.total_of(score) for score in fit.node_values[ROOT]])
        base = _round_to_points(items, base, 0, is_classifier=True)
    else:
        decimals = _decimals(math.sqrt(fit.noise) * baseline.unit, len(items))
        base = _round_to_points(
            items, baseline.scores + points[ROOT] + excess, decimals, is_classifier=False
        )
    for item in items:
        join_equal_leaves(item, bins.table.ordered)
        send_unknown_to_largest(item, bins)
    items = [item for item in items if item.children] or [empty_item(dataset, len(base))]
    report(1.0)

    base_scores = tuple(map(scale.score_of, base.tolist()))
    output = replace(
        dataset.output,
        base_scores=base_scores,
        combine=Combine.SUM,
        link=loss.link,
        scorecard=scale,
    )
    card = tuple(
        FlatTree(item_arrays(item, bins, dataset), dataset.features, scale.score_per_point)
        for item in items
    )
    return ModelIR(dataset.features, output, card, Origin("scorecard", rows=dataset.n_rows))


def _limits(options: TrainOptions) -> CardLimits:
    """Return the user's limits with their defaults, and refuse too many splits."""
    max_splits = options.max_splits or DEFAULT_SPLITS
    if max_splits > MAX_SPLITS:
        raise TreeccError(
            f"{option_name('max_splits')} can be at most {MAX_SPLITS}, not {max_splits:,}; "
            f"for a larger model, use {option('algorithm', 'boosting')}"
        )
    max_depth = _DEFAULT_DEPTH if options.max_depth is None else options.max_depth
    return CardLimits(max_splits, max_depth, int(options.min_leaf or 1))


def _scale(job: TrainingJob) -> Scorecard:
    """Return the card's scale, and refuse a target that a card cannot have."""
    output, options = job.dataset.output, job.options
    n_labels = len(output.labels)
    if not output.is_classifier:
        if options.points is not None:
            raise TreeccError(
                f"{option_name('points')} needs classes; the points of a number such as "
                f"{output.name!r} are in its own unit"
            )
        return Scorecard()
    if not 2 <= n_labels <= MAX_CLASSES:
        raise TreeccError(
            f"a scorecard takes from 2 to {MAX_CLASSES} classes, but {output.name!r} has "
            f"{counted(n_labels, 'class', 'classes')}; use another {option_name('algorithm')}"
        )
    points, odds, doubling = options.points or DEFAULT_POINTS
    if n_labels > 2:
        return Scorecard(doubling=float(doubling))
    against = output.positive
    if against is None:
        # Class weights are meant to even the labels out, so they cannot tell which is the rarer.
        weights = job.dataset.weights if options.class_weight is None else None
        against = rarest(np.bincount(job.dataset.target, weights, 2).tolist())
    return Scorecard(points, float(odds), float(doubling), against)


def _with_outliers_capped(rows: Dataset, threads: int | None) -> tuple[Dataset, float]:
    """Return the rows with outlying targets cut back to the others' range, and the mean cut off.

    One such value would distort every item. As insurers do with large losses, the card is fitted
    to the capped values, and the excess is spread over all rows through the base.
    """
    if rows.output.is_classifier or rows.n_rows <= MAX_FITTED_ROWS:
        return rows, 0.0
    ordinary = without_outliers(rows, threads).target
    capped = rows.target.clip(ordinary.min(), ordinary.max())
    return replace(rows, target=capped), float(np.average(rows.target - capped, None, rows.weights))


def _outcomes(rows: Dataset, teacher: Teacher | None, baseline: Baseline) -> FitTargets:
    """Return what the scores are fitted to: the targets, or a teacher's probabilities."""
    weights = np.ones(rows.n_rows) if rows.weights is None else rows.weights
    if not rows.output.is_classifier:
        standardised = (rows.target - baseline.scores[0]) / baseline.unit
        return FitTargets(standardised[None, :], weights, False, _MIN_NOISE)
    if teacher:
        by_label, min_noise = teacher.estimates(rows).T, _MIN_TEACHER_NOISE
    else:
        by_label, min_noise = rows.target == np.arange(len(rows.output.labels))[:, None], 1.0
    # Two labels have one score, that of the second.
    targets = np.ascontiguousarray(by_label[-len(baseline.scores) :], np.float64)
    return FitTargets(targets, weights, True, min_noise)


def _sample(
    dataset: Dataset, bins: RoundBins, outcomes: FitTargets, limits: CardLimits, seed: int
) -> tuple[RoundBins, FitTargets]:
    """Return the rows to grow on: in a large table, a sample that spares the rarer classes."""
    # Only all the rows can promise that a leaf has enough of them.
    if dataset.n_rows <= _MAX_GROWING_ROWS or limits.min_leaf > 1:
        return bins, outcomes
    chance = np.full(dataset.n_rows, _MAX_GROWING_ROWS / dataset.n_rows)
    if dataset.output.is_classifier:
        counts = np.bincount(dataset.target)
        chance = np.minimum(_MAX_GROWING_ROWS / len(counts) / counts[dataset.target], 1.0)
    is_drawn: Mask = np.random.default_rng(seed).random(dataset.n_rows) < chance
    return bins.take(is_drawn), outcomes._replace(weights=outcomes.weights / chance).take(is_drawn)


def _decimals(error: float, n_items: int) -> int:
    """Return the fewest decimal places for a number's points, given its root mean squared error."""
    # Rounding to a step adds a twelfth of its square, for each item and for the base.
    step = error * math.sqrt(12 * _ROUNDING_ERROR / (n_items + 1))
    return -math.floor(math.log10(step))


def _round_to_points(items: list[Part], base: Floats, decimals: int, is_classifier: bool) -> Floats:
    """Round the items' leaves in place, and return the points that every row starts with.

    With classes an item's lowest leaf gets 0 points, so that nobody has to subtract. For a number
    its largest leaf does, so that the base is the typical row.
    """

    def to_points(values: Floats) -> Floats:
        # Python's own rounding gives the nearest decimal, which numpy's does not always.
        points: Floats = np.vectorize(round)(values, decimals) + 0.0
        return points

    for item in items:
        leaves = item.leaves()
        values = np.array([leaf.value for leaf in leaves])
        shares = shares_of(leaves)
        zero = values.min(axis=0) if is_classifier else values[shares.argmax()]
        points = to_points(values - zero)
        # The base makes up for the shift, and for the mean error of rounding.
        base = base + shares @ (values - points)
        if len(base) > 1:  # adding the same to every class changes nothing
            points -= points.min(axis=1, keepdims=True)
        for leaf, own in zip(leaves, points, strict=True):
            leaf.value = own
    return to_points(base - base.min() if len(base) > 1 else base)
