"""Condenses predictions on held-out rows into the record that a model keeps for its report."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import astuple, replace
from typing import Any

import numpy as np
from msgspec.structs import replace as replace_fields
from numpy.typing import NDArray

from treecc.evaluation.cross_validation import Estimate, HeldOutRows
from treecc.evaluation.cutoffs import choose_cutoffs, cutoff_scores
from treecc.evaluation.leaf_totals import named_columns
from treecc.evaluation.metrics import ClassificationScores, predict_dataset
from treecc.evaluation.sampling_error import RowWeights
from treecc.explain.evidence import rated_label, reported_label
from treecc.explain.routes import largest_leaves
from treecc.explain.units import round_significant
from treecc.ir import ModelIR, Node
from treecc.ir.held_out import TEST_TABLE, Band, Catch, CutoffRow, HeldOut, MeasuredRate
from treecc.runtime.predictor import Predictor

Floats = NDArray[np.float64]

_MAX_CURVE_POINTS = 40
_MAX_BANDS = 10
_MIN_BAND_ROWS = 10  # fewer would say little, and come close to showing the rows themselves
# The significant digits that are stored.
_POINT_DIGITS = 3  # of a point on a curve
_SHARE_DIGITS = 6
_NUMBER_DIGITS = 9  # of a number in the target's unit


def with_evidence(model: ModelIR, estimate: Estimate) -> ModelIR:
    """Return the model with `held_out` set from an estimate of how well it does."""
    held, scores = estimate.held_out_rows, estimate.scores
    dataset = held.dataset
    rows = RowWeights.of(dataset.n_rows, dataset.weights, dataset.groups)
    intervals = {
        name: _round_each(bounds, _NUMBER_DIGITS) for name, bounds in scores.intervals.items()
    }
    record = HeldOut(estimate.method, scores.rows, weight=scores.weight)
    if isinstance(scores, ClassificationScores):
        intervals = {name: intervals[name] for name in ("accuracy", "auc") if name in intervals}
        record = _with_class_evidence(record, model, scores, held, rows)
    else:
        bands = _bands(held.predictions.predicted, dataset.target, rows)
        record = replace_fields(record, r2=scores.r2, rmse=scores.rmse, mae=scores.mae, bands=bands)
    if model.is_single_tree:
        segments = dict(_segment_rates(model, estimate, rows))
        record = replace_fields(record, segments=segments, segments_label=rated_label(model))
    return replace(model, held_out=replace_fields(record, intervals=intervals))


def _with_class_evidence(
    record: HeldOut,
    model: ModelIR,
    scores: ClassificationScores,
    held: HeldOutRows,
    rows: RowWeights,
) -> HeldOut:
    """Add a classifier's scores, and the curves and cut-offs of the label that is reported on."""
    # A test table may add labels that the model does not know. They come last.
    n_labels = len(model.output.labels)
    confusion = tuple(tuple(row[:n_labels]) for row in scores.confusion[:n_labels])
    weighted = (scores.weighted_confusion or [])[:n_labels]
    record = replace_fields(
        record,
        accuracy=scores.accuracy,
        baseline=scores.baseline,
        auc=scores.auc,
        confusion=confusion,
        weighted_confusion=tuple(_round_each(row[:n_labels], _NUMBER_DIGITS) for row in weighted),
    )
    label, dataset = reported_label(model), held.dataset
    is_positive, is_flagged = dataset.target == label, held.predictions.predicted == label
    probabilities = held.predictions.probabilities[:, label]
    recall = _measured_rate(is_flagged[is_positive], rows.take(is_positive))
    if recall is None or is_positive.all():
        return replace_fields(record, label=label)
    catch = Catch(
        rate=round_significant(np.average(is_positive, weights=rows.weights), _SHARE_DIGITS),
        flagged=round_significant(np.average(is_flagged, weights=rows.weights), _SHARE_DIGITS),
        recall=recall,
        precision=_measured_rate(is_positive[is_flagged], rows.take(is_flagged)),
    )
    # The cut-offs lie between this model's own probabilities, even if other trees are scored.
    own = predict_dataset(model, dataset).probabilities[:, label]
    cutoffs = choose_cutoffs(dataset.output, label, own, rows.weights * is_positive)
    table = cutoff_scores(
        dataset.output, label, cutoffs, dataset.target, probabilities, rows.weights
    )
    return replace_fields(
        record,
        label=label,
        catch=catch,
        roc=_roc_points(probabilities, is_positive, rows.weights),
        bands=_bands(probabilities, is_positive, rows),
        cutoffs=tuple(
            CutoffRow(row.cutoff, row.rows, *_round_each(astuple(row)[2:], _SHARE_DIGITS))
            for row in table
        ),
    )


def _roc_points(
    probabilities: Floats, is_positive: NDArray[np.bool_], weights: Floats
) -> tuple[tuple[float, float], ...]:
    """Return points of the ROC curve, evenly spaced along it, without its start at (0, 0)."""
    _, level = np.unique(-probabilities, return_inverse=True)
    sums = [np.bincount(level, weights * side).cumsum() for side in (~is_positive, is_positive)]
    points = np.column_stack([total / total[-1] for total in sums])
    if len(points) > _MAX_CURVE_POINTS:
        steps = np.linspace(0, 2, _MAX_CURVE_POINTS + 1)[1:]
        points = points[np.unique(points.sum(axis=1).searchsorted(steps))]
    return tuple(_round_each(point, _POINT_DIGITS) for point in points.tolist())


def _bands(predicted: Floats, outcomes: NDArray[Any], rows: RowWeights) -> tuple[Band, ...]:
    """Sort the rows by their prediction into bands of about equal size, and measure each one.

    Rows with the same prediction share a band.
    """
    _, level, counts = np.unique(predicted, return_inverse=True, return_counts=True)
    n_bands = min(_MAX_BANDS, len(predicted) // _MIN_BAND_ROWS)
    middles = (counts.cumsum() - counts / 2) / len(predicted)
    band_of_level = (middles * n_bands).astype(np.int64)
    # A small band can lie between two large levels. It joins the nearest band that is large enough.
    large = np.flatnonzero(np.bincount(band_of_level, counts) >= _MIN_BAND_ROWS)
    band_of_row = ((large[:-1] + large[1:]) / 2).searchsorted(band_of_level)[level]
    bands = []
    for band in np.unique(band_of_row):
        members = band_of_row == band
        measured = _band(predicted[members], outcomes[members], rows.take(members))
        if measured and measured.actual.rows >= _MIN_BAND_ROWS:
            bands.append(measured)
    return tuple(bands)


def _band(predicted: Floats, outcomes: NDArray[Any], rows: RowWeights) -> Band | None:
    """Return some rows' mean prediction and actual rate, or None if they cannot be measured."""
    if (actual := _measured_rate(outcomes, rows)) is None:
        return None
    mean = float(np.average(predicted, weights=rows.weights))
    return Band(round_significant(mean, _NUMBER_DIGITS), actual) if math.isfinite(mean) else None


def _segment_rates(
    model: ModelIR, estimate: Estimate, rows: RowWeights
) -> Iterator[tuple[int, Band]]:
    """Yield the id and the held-out figures of each listed leaf that has held-out rows.

    A test table's rows simply go to their leaves. Under cross-validation that would flatter the
    tree, which was trained on every row. Each row then counts for the leaves whose prediction is
    nearest to the one that it got while it was held out.
    """
    held, label = estimate.held_out_rows, rated_label(model)
    dataset, listed = held.dataset, largest_leaves(model, 0)
    predicted, probabilities = held.predictions
    answers, outcomes = np.zeros(dataset.n_rows, np.intp), dataset.target
    if model.output.is_classifier:
        # Each row is scored for the rated label or, if there is none, for its predicted label.
        answers = predicted if label is None else answers + label
        predicted = probabilities[np.arange(dataset.n_rows), answers]
        outcomes = dataset.target == answers
    if estimate.method == TEST_TABLE:
        group_of_row = Predictor(model).leaves(named_columns(dataset), dataset.n_rows)[:, 0]
        groups = {leaf.id: leaf.id for leaf in listed}
    else:
        group_of_row, groups = _nearest_predictions(model, answers, predicted)
    order = np.argsort(group_of_row, kind="stable")
    in_order = group_of_row[order].astype(np.int64)
    for leaf in listed:
        if leaf.id in groups:
            start, end = in_order.searchsorted([groups[leaf.id], groups[leaf.id] + 1])
            members = order[start:end]
            if band := _band(predicted[members], outcomes[members], rows.take(members)):
                yield leaf.id, band


def _nearest_predictions(
    model: ModelIR, labels: NDArray[np.intp], predicted: Floats
) -> tuple[NDArray[np.int64], dict[int, int]]:
    """Number the tree's distinct predictions. Return each row's nearest, and each leaf's own.

    `predicted` has each row's number, or its probability of its label in `labels`. A row matches
    only leaves whose rate is of that label, and gets -1 if there are none.
    """
    rated = rated_label(model) if model.output.is_classifier else 0
    leaves_by_label: dict[int, list[Node]] = {}
    for node in model.trees[0].nodes.values():
        if node.is_leaf and node.rows != 0:
            label = _answer(model, node) if rated is None else rated
            leaves_by_label.setdefault(label, []).append(node)
    group_of_row, group_of_leaf, first = np.full(len(labels), -1, np.int64), {}, 0
    for label, leaves in leaves_by_label.items():
        levels, own = np.unique([leaf.value[label] for leaf in leaves], return_inverse=True)
        midpoints, members = levels[:-1] / 2 + levels[1:] / 2, labels == label
        group_of_row[members] = first + midpoints.searchsorted(predicted[members])
        for leaf, level in zip(leaves, own.tolist(), strict=True):
            group_of_leaf[leaf.id] = first + level
        first += len(levels)
    return group_of_row, group_of_leaf


def _answer(model: ModelIR, leaf: Node) -> int:
    """Return the position of the label that a leaf gives."""
    return model.output.labels.index(model.prediction_at(leaf))


def _measured_rate(outcomes: NDArray[Any], rows: RowWeights) -> MeasuredRate | None:
    """Return the share of true outcomes, or the mean of numbers, as it is stored.

    Return None if there are no rows, or if their numbers overflow.
    """
    rate = rows.share(outcomes) if outcomes.dtype == np.bool_ else rows.mean(outcomes)
    n_rows = len(outcomes)
    if rate is None or not all(math.isfinite(number or 0) for number in rate):
        return None
    size = round_significant(rate.size, _SHARE_DIGITS)
    if rate.variance is None:
        return MeasuredRate(n_rows, round_significant(rate.value, _SHARE_DIGITS), size)
    variance = round_significant(rate.variance, _SHARE_DIGITS)
    return MeasuredRate(n_rows, round_significant(rate.value, _NUMBER_DIGITS), size, variance)


def _round_each(numbers: Any, digits: int) -> Any:
    """Return a tuple of the numbers, rounded. None stays None."""
    return tuple(
        None if number is None else round_significant(number, digits) for number in numbers
    )
