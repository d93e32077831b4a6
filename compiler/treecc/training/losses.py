"""Boosting's losses and their gradients: squared error for numbers, log loss for classes."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from treecc._support.jit import Kernel, jitable
from treecc._support.threads import thread_map, usable_cores
from treecc.ir import Combine, Link, Output
from treecc.tables.dataset import Dataset
from treecc.training.common import Floats, Mask, Rows
from treecc.training.statistics import TargetStatistics, quantum, vector_statistics
from treecc.training.tree import GrownTree

_PRIOR_ROWS = 0.5  # of each label, so that one which no row has keeps a finite score
_MAX_STEP = 10.0  # in log-odds: Newton's step runs away where the hessian vanishes
_SCORES_PER_THREAD = 100_000
_MIN_PROBABILITY = 1e-100  # a probability that reached zero could never rise again


@dataclass(frozen=True)
class Objective:
    output: Output  # the model's header, whose base scores are the best constant answer
    unit: float = 1.0  # residuals are counted in the target's spread, which bounds their sums

    @classmethod
    def of(cls, dataset: Dataset) -> Objective:
        output, weights = replace(dataset.output, combine=Combine.SUM), dataset.weights
        if not output.is_classifier:
            origin = dataset.target[0]  # so that a constant target gives exactly its value
            mean = origin + np.average(dataset.target - origin, weights=weights)
            largest = np.abs(dataset.target - mean).max() or 1.0
            variance = np.average(((dataset.target - mean) / largest) ** 2, weights=weights)
            unit = largest * np.sqrt(variance) or 1.0
            return cls(replace(output, base_scores=(float(mean),)), float(unit))
        logs = np.log(np.bincount(dataset.target, weights, len(output.labels)) + _PRIOR_ROWS)
        if len(logs) == 2:
            return cls(replace(output, base_scores=(float(logs[1] - logs[0]),), link=Link.SIGMOID))
        base_scores = tuple((logs - logs.max()).tolist())
        return cls(replace(output, base_scores=base_scores, link=Link.SOFTMAX))


class Gradients:
    """How far the trees so far are from the targets of a table, whose weights average 1.

    Held-out rows go down each new tree with the others, so measuring them needs no prediction.
    """

    def __init__(
        self,
        dataset: Dataset,
        objective: Objective,
        threads: int | None = 1,
        count_rows: bool = False,
    ) -> None:
        n_rows, base = dataset.n_rows, np.array(objective.output.base_scores)
        self.state: Floats  # as `update_gradients` describes it
        if dataset.output.is_classifier:
            self._labels = np.array(dataset.target, np.uint16)
            self.state = np.tile(np.exp(base), (n_rows, 1))
        else:
            self._labels = np.empty(0, np.uint16)
            self.state = (dataset.target[:, None] - base) / objective.unit
        self.leaves = np.zeros(n_rows, np.uint32)  # in the latest tree
        self.training_error = self.held_out_error = 0.0  # squared, of probabilities or numbers
        self._weights = np.empty(0) if dataset.weights is None else dataset.weights
        self._in_training = np.ones(n_rows, np.bool_)
        self._stats = np.empty((n_rows, 1 + len(base) + count_rows))
        self._counts_rows = count_rows
        self._parts = max(1, min(threads or usable_cores(), self.state.size // _SCORES_PER_THREAD))

    def hold_out(self, held: Mask | bool) -> None:
        np.logical_not(held, out=self._in_training)
        if self._counts_rows:
            self._stats[:, -1] = self._in_training
        self.leaves[:] = 0
        self.add(np.zeros((1, self.state.shape[1])))

    def add(self, values: Floats) -> None:
        """Add to each row's scores the `values` (nodes, scores) of its leaf."""
        changes = np.exp(values) if len(self._labels) else values
        n_rows = len(self.leaves)
        step = quantum(4.0 * n_rows)

        def add_part(part: int) -> tuple[float, float]:
            rows = slice(n_rows * part // self._parts, n_rows * (part + 1) // self._parts)
            by_row = (
                self.leaves[rows],
                self._labels[rows],
                self._weights[rows],
                self._in_training[rows],
            )
            return update_gradients(self.state[rows], changes, *by_row, self._stats[rows], step)

        errors = thread_map(add_part, range(self._parts), self._parts)
        self.training_error, self.held_out_error = map(sum, zip(*errors, strict=True))

    def statistics(self) -> TargetStatistics:
        return vector_statistics(self._stats, True, None, self._counts_rows)

    def newton_steps(self, tree: GrownTree, l2: float) -> Floats:
        """(nodes, scores). Classes share one hessian to choose splits, but not to size steps."""
        hessians, n_scores = tree.sums[:, :1], self.state.shape[1]
        if n_scores > 1:
            hessians = np.zeros((len(tree.nodes), n_scores))
            sum_hessians(self.state, self.leaves, self._weights, self._in_training, hessians)
            hessians = tree.summed_upwards(hessians)
        steps: Floats = tree.sums[:, 1:] / (hessians + l2)
        return steps.clip(-_MAX_STEP, _MAX_STEP) if len(self._labels) else steps


@jitable
def _rounded(amount: float, quantum: float) -> float:
    """As `quantised` rounds."""
    return float(np.rint(amount * (1.0 / quantum))) * quantum


@Kernel
def update_gradients(
    state: Floats,
    changes: Floats,
    leaves: Rows,
    labels: NDArray[np.uint16],
    weights: Floats,
    in_training: NDArray[np.bool_],
    stats: Floats,
    quantum: float,
) -> tuple[float, float]:
    """Apply a tree's `changes` (nodes, scores), and write each row's hessian and gradients.

    A row's `state` is its residual if there are no `labels`, else the odds of the second of two
    labels, else every label's probability. Changes multiply odds and probabilities, so that no row
    needs an exponential. A held-out row adds next to nothing to `stats`. Returns the squared error
    of the training rows, and of the held-out ones.
    """
    n_scores, training_error, held_out_error = state.shape[1], 0.0, 0.0
    for row in range(len(leaves)):
        leaf, weight = leaves[row], weights[row] if len(weights) else 1.0
        train_weight = weight * in_training[row]
        if n_scores > 1:
            total = hessian = error = 0.0
            for k in range(n_scores):
                state[row, k] = max(state[row, k] * changes[leaf, k], _MIN_PROBABILITY)
                total += state[row, k]
            for k in range(n_scores):
                probability = state[row, k] = state[row, k] * (1.0 / total)
                gradient = (labels[row] == k) - probability
                stats[row, 1 + k] = _rounded(train_weight * gradient, quantum)
                hessian += probability * (1.0 - probability)
                error += gradient * gradient
        else:
            if len(labels):
                odds = state[row, 0] * changes[leaf, 0]
                odds = state[row, 0] = min(max(odds, _MIN_PROBABILITY), 1 / _MIN_PROBABILITY)
                probability = odds / (1.0 + odds)
                gradient, hessian = (
                    float(labels[row]) - probability,
                    probability * (1.0 - probability),
                )
            else:
                gradient, hessian = state[row, 0] - changes[leaf, 0], 1.0
                state[row, 0] = gradient
            stats[row, 1] = _rounded(train_weight * gradient, quantum)
            error = gradient * gradient
        stats[row, 0] = max(_rounded(train_weight * hessian, quantum), quantum)
        training_error += _rounded(train_weight * error, quantum)
        held_out_error += _rounded((weight - train_weight) * error, quantum)
    return training_error, held_out_error


@Kernel
def sum_hessians(
    probabilities: Floats,
    leaves: Rows,
    weights: Floats,
    in_training: NDArray[np.bool_],
    sums: Floats,
) -> None:
    """Add each class's own hessian to `sums` (nodes, classes), at the leaves."""
    for row in range(len(leaves)):
        leaf, weight = leaves[row], (weights[row] if len(weights) else 1.0) * in_training[row]
        for k in range(probabilities.shape[1]):
            sums[leaf, k] += weight * probabilities[row, k] * (1.0 - probabilities[row, k])
