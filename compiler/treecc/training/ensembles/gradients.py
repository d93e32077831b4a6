"""The state of boosting on one table: each row's gradients and hessian, given the trees so far."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from treecc._support.threads import thread_map, usable_cores
from treecc.tables.dataset import Dataset
from treecc.training.common import Floats, Mask
from treecc.training.ensembles.losses import Baseline, BoostingLoss, RowArrays, sum_class_hessians
from treecc.training.grower.grown_tree import GrownTree
from treecc.training.grower.statistics import TargetStatistics, quantum, vector_statistics

_SCORES_PER_THREAD = 100_000


class Gradients:
    """How far the trees so far are from the targets of a table, whose weights average 1.

    Held-out rows go down each new tree with the others, so measuring them needs no prediction.
    """

    def __init__(
        self,
        dataset: Dataset,
        loss: BoostingLoss,
        baseline: Baseline,
        threads: int | None = 1,
        count_rows: bool = False,
    ) -> None:
        """With `count_rows`, the statistics end in a column that counts the training rows."""
        n_rows = dataset.n_rows
        self.state = loss.first_state(dataset, baseline)
        self.leaves = np.zeros(n_rows, np.uint32)  # in the latest tree; the caller fills it in
        self.training_error = self.held_out_error = 0.0  # squared, of probabilities or numbers
        self._loss, self._counts_rows = loss, count_rows
        self._rows = RowArrays(
            state=self.state,
            leaves=self.leaves,
            labels=np.array(dataset.target if dataset.output.is_classifier else (), np.uint16),
            weights=np.empty(0) if dataset.weights is None else dataset.weights,
            in_training=np.ones(n_rows, np.bool_),
            stats=np.empty((n_rows, 1 + len(baseline.scores) + count_rows)),
        )
        n_parts = max(1, min(threads or usable_cores(), self.state.size // _SCORES_PER_THREAD))
        bounds = [n_rows * part // n_parts for part in range(n_parts + 1)]
        self._parts = [  # views of the rows, one for each thread
            RowArrays._make(array[start:end] for array in self._rows)
            for start, end in pairwise(bounds)
        ]

    def hold_out(self, is_held_out: Mask | bool) -> None:
        """Set which rows the next trees may not learn from, and compute the gradients anew."""
        np.logical_not(is_held_out, out=self._rows.in_training)
        if self._counts_rows:
            self._rows.stats[:, -1] = self._rows.in_training
        self.leaves[:] = 0
        self.add(np.zeros((1, self.state.shape[1])))

    def add(self, values: Floats) -> None:
        """Add to each row's scores the `values` (nodes, scores) of its leaf."""
        changes = np.exp(values) if self._loss.is_multiplicative else values
        step = quantum(4.0 * len(self.leaves))
        errors = thread_map(
            lambda part: self._loss.update(part, changes, step), self._parts, len(self._parts)
        )
        self.training_error = sum(training for training, _ in errors)
        self.held_out_error = sum(held_out for _, held_out in errors)

    def statistics(self) -> TargetStatistics:
        """Return the hessians and gradients as the grower takes them."""
        return vector_statistics(self._rows.stats, is_numeric=True, counts_rows=self._counts_rows)

    def newton_steps(self, tree: GrownTree, l2: float) -> Floats:
        """Return (nodes, scores): each node's gradient sums over its hessian sums plus `l2`."""
        hessians, n_scores = tree.sums[:, :1], self.state.shape[1]
        if n_scores > 1:
            # The classes share one hessian to choose splits, but each sizes its step by its own.
            hessians = np.zeros((len(tree.nodes), n_scores))
            sum_class_hessians(self._rows, hessians)
            hessians = tree.summed_upwards(hessians)
        steps: Floats = tree.sums[:, 1:] / (hessians + l2)
        return steps.clip(-self._loss.max_step, self._loss.max_step)
