"""A model's scores on labelled rows. Row weights count in every one."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecc.errors import TreeccError
from treecc.evaluation.drift import largest_shifts
from treecc.ir import ModelIR, Value
from treecc.ir.model import Output, rarest
from treecc.options.reading import SourceOptions
from treecc.runtime.predictor import Predictor
from treecc.tables.dataset import Dataset
from treecc.tables.loading import load_like

Floats = NDArray[np.float64]

# A tree may give the true label a probability of zero, and the loss must stay finite.
_MIN_PROBABILITY = float(np.finfo(np.float64).eps)

_log = logging.getLogger("treecc")
_CUTOFFS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


@dataclass(frozen=True)
class LabelScores:
    label: Value
    rows: int
    precision: float | None  # None if the label is never predicted
    recall: float | None  # None if no row has the label


@dataclass(frozen=True)
class CutoffScores:
    """If the positive label were answered from this probability up."""

    cutoff: float
    rows: int  # that would get it
    precision: float | None
    recall: float | None
    cost: float  # per row, of the positives missed and of the others taken for one


@dataclass(frozen=True)
class ClassificationScores:
    rows: int
    accuracy: float
    baseline: float  # the accuracy of always answering the commonest label
    auc: float | None  # the mean over labels, each against the rest; None with one label
    log_loss: float
    labels: tuple[LabelScores, ...]
    confusion: list[list[int]]  # rows, by true and then by predicted label
    positive: Value
    cutoffs: tuple[CutoffScores, ...]

    @property
    def headline(self) -> float:
        return self.accuracy


@dataclass(frozen=True)
class RegressionScores:
    rows: int
    rmse: float
    mae: float
    r2: float | None  # None if the target is constant

    @property
    def headline(self) -> float | None:
        return self.r2


Scores = ClassificationScores | RegressionScores


def classification_scores(
    output: Output,
    truth: NDArray[Any],
    predicted: NDArray[Any],
    probabilities: Floats,
    weights: Floats | None,
) -> ClassificationScores:
    """`truth` and `predicted` are positions in the labels; `probabilities` is (rows, labels)."""
    labels, size = output.labels, len(output.labels)
    cells = truth.astype(np.int64) * size + predicted
    counted = np.bincount(cells, minlength=size * size).reshape(size, size)
    weighed = np.bincount(cells, weights, size * size).reshape(size, size)
    hits, actual, answered = weighed.diagonal(), weighed.sum(axis=1), weighed.sum(axis=0)
    of_truth = np.maximum(probabilities[np.arange(len(truth)), truth], _MIN_PROBABILITY)
    by_label = zip(labels, counted.sum(axis=1).tolist(), hits, answered, actual, strict=True)
    positive = rarest(actual.tolist()) if output.positive is None else output.positive
    return ClassificationScores(
        rows=len(truth),
        accuracy=float(hits.sum() / actual.sum()),
        baseline=float(actual.max() / actual.sum()),
        auc=_mean_auc(truth, probabilities, weights, np.flatnonzero(actual).tolist()),
        log_loss=abs(float(np.average(np.log(of_truth), weights=weights))),
        labels=tuple(
            LabelScores(label, rows, _share(hit, said), _share(hit, real))
            for label, rows, hit, said, real in by_label
        ),
        confusion=counted.tolist(),
        positive=labels[positive],
        cutoffs=tuple(_cutoff_scores(output, positive, truth, probabilities[:, positive], weights)),
    )


def _cutoff_scores(
    output: Output, positive: int, truth: NDArray[Any], chances: Floats, weights: Floats | None
) -> Iterator[CutoffScores]:
    size = len(output.labels)
    own = [cutoff for cutoff in output.cutoffs[positive : positive + 1] if cutoff is not None]
    cutoffs = sorted({*_CUTOFFS, *own})
    costs = np.array([*output.costs, *[1.0] * (size - len(output.costs))])
    cells = np.searchsorted(cutoffs, chances, "right") * size + truth
    by_level = (np.bincount(cells, w, (len(cutoffs) + 1) * size) for w in (None, weights))
    counted, weighed = (level.reshape(-1, size)[::-1].cumsum(axis=0)[::-1] for level in by_level)
    total = weighed[0]
    for cutoff, rows, flagged in zip(cutoffs, counted[1:].sum(axis=1), weighed[1:], strict=True):
        hits, wrong = flagged[positive], flagged.copy()
        wrong[positive] = total[positive] - hits
        precision, recall = _share(hits, flagged.sum()), _share(hits, total[positive])
        yield CutoffScores(cutoff, int(rows), precision, recall, float(wrong @ costs / total.sum()))


def regression_scores(truth: Floats, predicted: Floats, weights: Floats | None) -> RegressionScores:
    # Scaled by a power of two, which is exact, so that the squares of large targets stay finite.
    scale = math.ldexp(0.5, math.frexp(max(np.abs(truth).max(), np.abs(predicted).max()))[1])
    truth = truth / scale
    errors = predicted / scale - truth
    squared = float(np.average(errors**2, weights=weights))
    variance = float(np.average((truth - np.average(truth, weights=weights)) ** 2, weights=weights))
    return RegressionScores(
        rows=len(truth),
        rmse=math.sqrt(squared) * scale,
        mae=float(np.average(np.abs(errors), weights=weights)) * scale,
        r2=1 - squared / variance if variance and np.ptp(truth) else None,
    )


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _mean_auc(
    truth: NDArray[Any], probabilities: Floats, weights: Floats | None, present: list[int]
) -> float | None:
    if len(present) < 2:
        return None
    ranked = present[1:] if probabilities.shape[1] == 2 else present
    return float(np.mean([_auc(truth == code, probabilities[:, code], weights) for code in ranked]))


def _auc(positive: NDArray[np.bool_], scores: Floats, weights: Floats | None) -> float:
    """The chance that a positive row outranks a negative one; a tie counts half."""
    levels, rank = np.unique(scores, return_inverse=True)
    pairs = np.bincount(2 * rank + positive, weights, 2 * len(levels)).reshape(-1, 2)
    negatives, positives = pairs.T.astype(np.float64)
    outranked = np.cumsum(negatives) - negatives / 2
    return float((positives * outranked).sum() / (positives.sum() * negatives.sum()))


class Predictions(NamedTuple):
    predicted: NDArray[Any]  # positions in the labels, or numbers
    probabilities: NDArray[Any]  # (rows, labels); no columns for regression


def score_table(model: ModelIR, data: object, source: SourceOptions, weight: str | None) -> Scores:
    output = model.output
    if output.is_classifier:
        output = replace(output, positive=model.positive_index)
    needed = model.tested_features
    dataset = load_like(data, source, model.features, output, needed=needed, weight=weight)
    if not np.isfinite(dataset.target).all():
        raise TreeccError(f"the target {output.name!r} holds an infinity, which cannot be scored")
    if unknown := dataset.output.labels[len(output.labels) :]:
        listed = ", ".join(map(repr, unknown[:5])) + (", ..." if unknown[5:] else "")
        _log.warning("The model does not know the labels %s, so it gets those rows wrong.", listed)
    for shift in largest_shifts(model, dataset):
        _log.warning("Column %r has moved since training. At %s.", shift.column, shift)
    return score(predict_dataset(model, dataset), dataset)


def predict_dataset(model: ModelIR, dataset: Dataset, threads: int | None = None) -> Predictions:
    predictor = Predictor(model, threads)
    columns = {f.name: column for f, column in zip(dataset.features, dataset.columns, strict=True)}
    if not model.output.is_classifier:
        numbers = predictor.predictions(columns, dataset.n_rows)
        return Predictions(numbers, np.empty((len(numbers), 0)))
    labels, probabilities = predictor.label_indices_and_probabilities(columns, dataset.n_rows)
    if n_unknown := len(dataset.output.labels) - len(model.output.labels):
        probabilities = np.pad(probabilities, ((0, 0), (0, n_unknown)))
    return Predictions(labels, probabilities)


def score(predictions: Predictions, dataset: Dataset) -> Scores:
    if dataset.output.is_classifier:
        return classification_scores(dataset.output, dataset.target, *predictions, dataset.weights)
    return regression_scores(dataset.target, predictions.predicted, dataset.weights)
