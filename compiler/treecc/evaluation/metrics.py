"""Scores a model on labelled rows. Every score is weighted; counts of rows are not."""

from __future__ import annotations

import logging
import math
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecc.errors import TreeccError
from treecc.evaluation.cutoffs import CutoffScores, choose_cutoffs, cutoff_scores
from treecc.evaluation.drift import largest_shifts
from treecc.evaluation.leaf_totals import named_columns
from treecc.evaluation.sampling_error import RowWeights, distinct_levels
from treecc.evaluation.score_tables import score_tables
from treecc.evaluation.weights import WeightOption, choose_weight
from treecc.explain.rates import Z_OF_INTERVALS, Rate
from treecc.ir import ModelIR, Value
from treecc.ir.model import Output, rarest
from treecc.options.reading import SourceOptions
from treecc.runtime.predictor import Predictor
from treecc.tables.dataset import Dataset
from treecc.tables.loading import load_like

Floats = NDArray[np.float64]
Intervals = dict[str, tuple[float, float]]
"""The 95% interval of each score that has one, by the score's name."""

# A tree may give the true label a probability of zero, and the loss must stay finite.
_MIN_PROBABILITY = float(np.finfo(np.float64).eps)
_MAX_LABELS_NAMED = 5

_log = logging.getLogger("treecc")


@dataclass(frozen=True)
class LabelScores:
    label: Value
    rows: int
    precision: float | None  # None if the label is never predicted
    recall: float | None  # None if no row has the label


@dataclass(frozen=True, repr=False)
class ClassificationScores:
    """A classifier's scores. They print as tables."""

    rows: int
    accuracy: float
    baseline: float  # the accuracy of always answering the commonest label
    auc: float | None  # the mean over labels, each against the rest; None with one label
    log_loss: float
    labels: tuple[LabelScores, ...]
    confusion: list[list[int]]  # rows, by true and then by predicted label
    weighted_confusion: list[list[float]] | None  # their weights, if they have any
    positive: Value
    cutoffs: tuple[CutoffScores, ...]
    intervals: Intervals  # of the accuracy, the AUC, and the positive label's precision and recall
    weight: str | None = None  # the column of weights

    @property
    def headline(self) -> float:
        return self.accuracy

    def __repr__(self) -> str:
        return score_tables(asdict(self))


@dataclass(frozen=True, repr=False)
class RegressionScores:
    """The scores of a model that predicts a number. They print as a table."""

    rows: int
    rmse: float
    mae: float
    r2: float | None  # None if the target is constant
    intervals: Intervals
    weight: str | None = None  # the column of weights

    @property
    def headline(self) -> float | None:
        return self.r2

    def __repr__(self) -> str:
        return score_tables(asdict(self))


Scores = ClassificationScores | RegressionScores


class Predictions(NamedTuple):
    predicted: NDArray[Any]  # positions in the labels, or numbers
    probabilities: NDArray[Any]  # (rows, labels); no columns for regression


def score_table(
    model: ModelIR, data: object, source: SourceOptions, weight: WeightOption
) -> Scores:
    """Return the model's scores on a labelled table."""
    dataset, column = read_labelled(model, data, source, weight)
    return replace(score(predict_dataset(model, dataset), dataset), weight=column)


def read_labelled(
    model: ModelIR, data: object, source: SourceOptions, weight: WeightOption
) -> tuple[Dataset, str | None]:
    """Read a table to score the model on. Return it with the name of its weight column.

    Warn of labels that the model does not know, and of columns that have drifted.
    """
    output = model.output
    if output.is_classifier:
        output = replace(output, positive=model.positive_index)
    column = None

    def choose(columns: Collection[str]) -> str | None:
        nonlocal column
        column = choose_weight(weight, [model], columns)
        return column

    needed = model.tested_features
    dataset = load_like(data, source, model.features, output, needed=needed, choose_weight=choose)
    if not np.isfinite(dataset.target).all():
        raise TreeccError(f"the target {output.name!r} holds an infinity, which cannot be scored")
    if unknown := dataset.output.labels[len(output.labels) :]:
        listed = ", ".join(map(repr, unknown[:_MAX_LABELS_NAMED]))
        listed += ", ..." if len(unknown) > _MAX_LABELS_NAMED else ""
        _log.warning("The model does not know the labels %s, so it gets those rows wrong.", listed)
    for shift in largest_shifts(model, dataset, column):
        _log.warning("Column %r has moved since training. At %s.", shift.column, shift)
    return dataset, column


def predict_dataset(model: ModelIR, dataset: Dataset, threads: int | None = None) -> Predictions:
    """Return the model's predictions. A label that only the dataset has gets probability 0."""
    predictor, columns = Predictor(model, threads), named_columns(dataset)
    if not model.output.is_classifier:
        numbers = predictor.predictions(columns, dataset.n_rows)
        return Predictions(numbers, np.empty((len(numbers), 0)))
    labels, probabilities = predictor.label_indices_and_probabilities(columns, dataset.n_rows)
    if n_unknown := len(dataset.output.labels) - len(model.output.labels):
        probabilities = np.pad(probabilities, ((0, 0), (0, n_unknown)))
    return Predictions(labels, probabilities)


def score(predictions: Predictions, dataset: Dataset) -> Scores:
    """Return the scores of predictions against the dataset's target."""
    truth, weights, groups = dataset.target, dataset.weights, dataset.groups
    if dataset.output.is_classifier:
        return classification_scores(dataset.output, truth, *predictions, weights, groups)
    return regression_scores(truth, predictions.predicted, weights, groups)


def classification_scores(
    output: Output,
    truth: NDArray[Any],
    predicted: NDArray[Any],
    probabilities: Floats,
    weights: Floats | None,
    groups: NDArray[np.intp] | None = None,
) -> ClassificationScores:
    """Score predicted labels and probabilities. Labels are positions in `output.labels`."""
    labels, size = output.labels, len(output.labels)
    rows = RowWeights.of(len(truth), weights, groups)
    cells = truth.astype(np.int64) * size + predicted
    confusion = np.bincount(cells, minlength=size * size).reshape(size, size)
    weighted = np.bincount(cells, weights, size * size).reshape(size, size)
    hits, actual, answered = weighted.diagonal(), weighted.sum(axis=1), weighted.sum(axis=0)
    by_label = zip(labels, confusion.sum(axis=1).tolist(), hits, answered, actual, strict=True)
    of_truth = np.maximum(probabilities[np.arange(len(truth)), truth], _MIN_PROBABILITY)

    positive = rarest(actual.tolist()) if output.positive is None else output.positive
    is_right, is_positive = truth == predicted, truth == positive
    flagged, positives = np.flatnonzero(predicted == positive), np.flatnonzero(is_positive)
    of_positive = probabilities[:, positive]
    cutoffs = choose_cutoffs(output, positive, of_positive, rows.weights * is_positive)
    intervals = _intervals(
        {
            "accuracy": rows.share(is_right),
            "precision": rows.take(flagged).share(is_right[flagged]),
            "recall": rows.take(positives).share(is_right[positives]),
        }
    )
    auc = None
    if len(present := np.flatnonzero(actual).tolist()) > 1:
        auc, intervals["auc"] = _mean_auc(truth, probabilities, rows, present)
    return ClassificationScores(
        rows=len(truth),
        accuracy=float(hits.sum() / actual.sum()),
        baseline=float(actual.max() / actual.sum()),
        auc=auc,
        log_loss=abs(float(np.average(np.log(of_truth), weights=weights))),
        labels=tuple(
            LabelScores(label, n_rows, _ratio(hit, said), _ratio(hit, real))
            for label, n_rows, hit, said, real in by_label
        ),
        confusion=confusion.tolist(),
        weighted_confusion=None if weights is None else weighted.astype(np.float64).tolist(),
        positive=labels[positive],
        cutoffs=cutoff_scores(output, positive, cutoffs, truth, of_positive, rows.weights),
        intervals=intervals,
    )


def regression_scores(
    truth: Floats, predicted: Floats, weights: Floats | None, groups: NDArray[np.intp] | None = None
) -> RegressionScores:
    """Score predicted numbers."""
    rows = RowWeights.of(len(truth), weights, groups)
    # Scaled by a power of two, which is exact, so that the squares of large targets stay finite.
    scale = math.ldexp(0.5, math.frexp(max(np.abs(truth).max(), np.abs(predicted).max()))[1])
    truth = truth / scale
    errors = np.abs(predicted / scale - truth)
    deviations = truth - np.average(truth, weights=weights)
    mean_square = float(np.average(errors**2, weights=weights))
    variance = float(np.average(deviations**2, weights=weights))

    intervals: Intervals = {}
    for name, power in (("rmse", 2), ("mae", 1)):
        mean = rows.mean(errors**power)
        if mean and (bounds := mean.interval()):
            low, high = (max(bound, 0.0) ** (1 / power) * scale for bound in bounds)
            if math.isfinite(high):
                intervals[name] = low, high
    r2 = None
    if variance and np.ptp(truth):
        unexplained = mean_square / variance
        r2 = 1 - unexplained
        # By the delta method, since R² is 1 minus a ratio of two means.
        residuals = (errors**2 - unexplained * deviations**2) / variance
        margin = Z_OF_INTERVALS * rows.standard_error(rows.weights / rows.weights.sum() * residuals)
        if math.isfinite(margin):
            intervals["r2"] = r2 - margin, min(r2 + margin, 1.0)
    return RegressionScores(
        rows=len(truth),
        rmse=math.sqrt(mean_square) * scale,
        mae=float(np.average(errors, weights=weights)) * scale,
        r2=r2,
        intervals=intervals,
    )


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _intervals(rates: Mapping[str, Rate | None]) -> Intervals:
    """Return the interval of each rate that has one."""
    return {name: bounds for name, rate in rates.items() if rate and (bounds := rate.interval())}


def _mean_auc(
    truth: NDArray[Any], probabilities: Floats, rows: RowWeights, present: list[int]
) -> tuple[float, tuple[float, float]]:
    """Return the mean AUC of the `present` labels, each against the rest, and DeLong's interval."""
    ranked = present[1:] if probabilities.shape[1] == 2 else present
    auc, influences = 0.0, np.zeros(len(truth))
    for label in ranked:
        own_auc, own_influences = _auc(truth == label, probabilities[:, label], rows.weights)
        auc += own_auc / len(ranked)
        influences += own_influences / len(ranked)
    margin = Z_OF_INTERVALS * rows.standard_error(influences)
    return auc, (max(auc - margin, 0.0), min(auc + margin, 1.0))


def _auc(is_positive: NDArray[np.bool_], scores: Floats, weights: Floats) -> tuple[float, Floats]:
    """Return the chance that a positive row outranks another, and how far each row moves that.

    A tie counts half.
    """
    levels, level_of_row = distinct_levels(scores)
    cells = 2 * level_of_row + is_positive
    sums = np.bincount(cells, weights, 2 * len(levels)).reshape(-1, 2)
    totals = sums.sum(axis=0)
    shares = sums / totals  # by level, of the other rows and of the positive rows
    others_below, positives_below = (shares.cumsum(axis=0) - shares / 2).T
    auc = float(shares[:, 1] @ others_below)
    # DeLong's placements: the share of the opposite label's rows that a row is ranked rightly with.
    placements = np.column_stack([1 - positives_below, others_below])
    return auc, weights * ((placements - auc) / totals).ravel()[cells]
