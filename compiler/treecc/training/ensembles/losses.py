"""The losses that boosting minimises: one record and one kernel for each."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecc._support.intrinsics import by_reference
from treecc._support.jit import Kernel, inlined
from treecc.ir import Link, Output
from treecc.tables.dataset import Dataset
from treecc.training.common import Floats, Mask
from treecc.training.grower.buffers import Rows

_PRIOR_ROWS = 0.5  # of each label, so that one which no row has keeps a finite score
_MIN_PROBABILITY = 1e-100  # a probability that reached zero could never rise again


class Baseline(NamedTuple):
    """The best constant answer, from which boosting starts."""

    scores: tuple[float, ...]
    unit: float = 1.0  # in which residuals are counted; the target's spread bounds their sums


class RowArrays(NamedTuple):
    """What a loss's kernel reads and writes for each row."""

    state: Floats  # (rows, scores): where the trees so far have brought the row; updated
    leaves: Rows  # (rows,): the row's leaf in the latest tree
    labels: NDArray[np.uint16]  # (rows,), or empty for a numeric target
    weights: Floats  # (rows,), or empty for ones
    in_training: Mask  # (rows,): False for a held-out row, which adds next to nothing to `stats`
    stats: Floats  # (rows, 1 + scores or more): the hessian, then each negative gradient; written


@dataclass(frozen=True)
class BoostingLoss:
    """All that boosting has to know about a loss."""

    link: Link
    baseline: Callable[[Dataset], Baseline]
    # Returns `RowArrays.state` before the first tree.
    first_state: Callable[[Dataset, Baseline], Floats]
    # The kernel. It takes the rows, what the latest tree changes (nodes, scores) and the step to
    # which sums are rounded. It returns the squared error of the training and the held-out rows.
    update: Callable[[RowArrays, Floats, float], tuple[float, float]]
    # Whether `state` holds exponentials of the scores, so that no row needs an exponential of
    # its own. The changes are then factors.
    is_multiplicative: bool
    max_step: float  # of one leaf's score: Newton's step runs away where the hessian vanishes
    min_leaf_hessian: float  # the default limit on a leaf's size


def loss_for(output: Output) -> BoostingLoss:
    """Return the loss on which a target of this kind is boosted."""
    if not output.is_classifier:
        return SQUARED_ERROR
    return BINARY_LOG_LOSS if len(output.labels) == 2 else MULTICLASS_LOG_LOSS


@inlined
def _rounded(amount: float, quantum: float) -> float:
    """Return the nearest multiple of `quantum`, so that sums of the results are exact."""
    return float(np.rint(amount * (1.0 / quantum))) * quantum


@inlined
def _row_weights(rows: RowArrays, row: int) -> tuple[float, float]:
    """Return a row's weight in training and its weight as a held-out row. One of them is 0."""
    weight = rows.weights[row] if len(rows.weights) else 1.0
    training_weight = weight * rows.in_training[row]
    return training_weight, weight - training_weight


def _mean_baseline(dataset: Dataset) -> Baseline:
    """Return the weighted mean, with the standard deviation as the unit."""
    target, weights = dataset.target, dataset.weights
    # Measured from one of the targets, so that a constant target gives exactly its value.
    mean = target[0] + np.average(target - target[0], weights=weights)
    largest = np.abs(target - mean).max() or 1.0
    variance = np.average(((target - mean) / largest) ** 2, weights=weights)
    return Baseline((float(mean),), float(largest * np.sqrt(variance) or 1.0))


def _first_residuals(dataset: Dataset, baseline: Baseline) -> Floats:
    """Return each row's starting state under squared error: its scaled residual."""
    residuals: Floats = (dataset.target[:, None] - np.array(baseline.scores)) / baseline.unit
    return residuals


@Kernel
def update_squared_error(rows: RowArrays, changes: Floats, quantum: float) -> tuple[float, float]:
    """The kernel of squared error. A row's state is its residual."""
    rows = by_reference(rows)
    state, stats = rows.state, rows.stats
    training_error = held_out_error = 0.0
    for row in range(len(state)):
        weight, held_out_weight = _row_weights(rows, row)
        residual = state[row, 0] = state[row, 0] - changes[rows.leaves[row], 0]
        stats[row, 0] = max(_rounded(weight, quantum), quantum)
        stats[row, 1] = _rounded(weight * residual, quantum)
        error = residual * residual
        training_error += _rounded(weight * error, quantum)
        held_out_error += _rounded(held_out_weight * error, quantum)
    return training_error, held_out_error


def _log_label_weights(dataset: Dataset) -> Floats:
    """Return the log of each label's total weight, plus a prior that keeps it finite."""
    totals = np.bincount(dataset.target, dataset.weights, len(dataset.output.labels))
    logs: Floats = np.log(totals + _PRIOR_ROWS)
    return logs


def _log_odds_baseline(dataset: Dataset) -> Baseline:
    """Return the baseline for two classes: the log-odds of the second label."""
    first, second = _log_label_weights(dataset)
    return Baseline((float(second - first),))


def _log_shares_baseline(dataset: Dataset) -> Baseline:
    """Return the baseline for more classes: each label's log weight, less the highest."""
    logs = _log_label_weights(dataset)
    return Baseline(tuple((logs - logs.max()).tolist()))


def _first_exponentials(dataset: Dataset, baseline: Baseline) -> Floats:
    """Return each row's starting state under log loss: exp of the baseline's scores."""
    return np.tile(np.exp(baseline.scores), (dataset.n_rows, 1))


@Kernel
def update_binary(rows: RowArrays, changes: Floats, quantum: float) -> tuple[float, float]:
    """The kernel of log loss for two classes. A row's state is the odds of the second label."""
    rows = by_reference(rows)
    state, stats = rows.state, rows.stats
    training_error = held_out_error = 0.0
    for row in range(len(state)):
        weight, held_out_weight = _row_weights(rows, row)
        odds = state[row, 0] * changes[rows.leaves[row], 0]
        odds = state[row, 0] = min(max(odds, _MIN_PROBABILITY), 1 / _MIN_PROBABILITY)
        probability = odds / (1.0 + odds)
        residual = float(rows.labels[row]) - probability
        hessian = probability * (1.0 - probability)
        stats[row, 0] = max(_rounded(weight * hessian, quantum), quantum)
        stats[row, 1] = _rounded(weight * residual, quantum)
        error = residual * residual
        training_error += _rounded(weight * error, quantum)
        held_out_error += _rounded(held_out_weight * error, quantum)
    return training_error, held_out_error


@Kernel
def update_multiclass(rows: RowArrays, changes: Floats, quantum: float) -> tuple[float, float]:
    """The kernel of log loss for more classes. A row's state is each label's probability.

    The classes share one hessian, which is the sum of their own.
    """
    rows = by_reference(rows)
    state, stats = rows.state, rows.stats
    training_error = held_out_error = 0.0
    for row in range(len(state)):
        weight, held_out_weight = _row_weights(rows, row)
        leaf, label = rows.leaves[row], rows.labels[row]
        total = hessian = error = 0.0
        for k in range(state.shape[1]):
            state[row, k] = max(state[row, k] * changes[leaf, k], _MIN_PROBABILITY)
            total += state[row, k]
        for k in range(state.shape[1]):
            probability = state[row, k] = state[row, k] * (1.0 / total)
            residual = (label == k) - probability
            stats[row, 1 + k] = _rounded(weight * residual, quantum)
            hessian += probability * (1.0 - probability)
            error += residual * residual
        stats[row, 0] = max(_rounded(weight * hessian, quantum), quantum)
        training_error += _rounded(weight * error, quantum)
        held_out_error += _rounded(held_out_weight * error, quantum)
    return training_error, held_out_error


@Kernel
def sum_class_hessians(rows: RowArrays, sums: Floats) -> None:
    """Add each class's own hessian of the log loss to `sums` (nodes, classes), at the leaves."""
    rows = by_reference(rows)
    probabilities = rows.state
    for row in range(len(probabilities)):
        leaf, weight = rows.leaves[row], _row_weights(rows, row)[0]
        for k in range(probabilities.shape[1]):
            sums[leaf, k] += weight * probabilities[row, k] * (1.0 - probabilities[row, k])


SQUARED_ERROR = BoostingLoss(
    link=Link.IDENTITY,
    baseline=_mean_baseline,
    first_state=_first_residuals,
    update=update_squared_error,
    is_multiplicative=False,
    max_step=math.inf,
    min_leaf_hessian=20.0,  # here the hessian counts rows
)
BINARY_LOG_LOSS = BoostingLoss(
    link=Link.SIGMOID,
    baseline=_log_odds_baseline,
    first_state=_first_exponentials,
    update=update_binary,
    is_multiplicative=True,
    max_step=10.0,
    min_leaf_hessian=1.5,  # here it counts the rows that are still in doubt
)
MULTICLASS_LOG_LOSS = replace(
    BINARY_LOG_LOSS, link=Link.SOFTMAX, baseline=_log_shares_baseline, update=update_multiclass
)
