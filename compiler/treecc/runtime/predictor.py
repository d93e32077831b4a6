"""Prediction on typed columns or rows. Scores equal the reference interpreter's bit for bit."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecc.errors import TreeccError
from treecc.explain.scorecard import scale_of
from treecc.ir import Link, ModelIR, Tie, ValueType
from treecc.ir.arrays import concatenate
from treecc.runtime.traversal import LeafValues, Router
from treecc.tables.dataset import Column

Columns = Mapping[str, Column]
Rows = NDArray[Any]  # (rows, `Predictor.features`): numbers and category codes
Scores = NDArray[np.float64]  # (scores, rows)

_NODES_PER_WALK = 8  # finishing so many takes about as long as walking a row
_MAX_SINGLE_ROWS = 6  # so few are scored one by one sooner than a batch is prepared


class Predictor:
    """Lays a model out once, for any number of calls. Only tested features need a column."""

    def __init__(
        self, model: ModelIR, threads: int | None = None, *, is_kept: bool = False
    ) -> None:
        self._model = model
        self._threads = threads
        trees = concatenate([tree.arrays for tree in model.trees])
        self._roots = np.array(trees.roots)
        self._router = Router(trees, model.features, is_kept=is_kept)
        self.features = [model.features[index] for index in self._router.tested]

    def scores(self, columns: Columns, n_rows: int) -> NDArray[np.float64]:
        """(rows, scores), before the link function."""
        return self._from_scores(np.transpose, columns, n_rows)

    def points(self, columns: Columns, n_rows: int) -> NDArray[Any]:
        """Return a scorecard's totals: (rows,), or (rows, labels) with more than two labels."""
        scale = scale_of(self._model, "points")
        totals = (self.scores(columns, n_rows) - scale.score_of(0)) / scale.score_per_point
        whole = totals.round().astype(np.int64) if self._model.output.is_classifier else totals
        return whole[:, 0] if whole.shape[1] == 1 else whole

    def label_indices(self, columns: Columns, n_rows: int) -> NDArray[np.intp]:
        """(rows,): positions in `output.labels`."""
        return self._from_scores(self._label_indices, columns, n_rows, is_answer=True)

    def probabilities(self, columns: Columns, n_rows: int) -> NDArray[np.float64]:
        """(rows, labels)."""
        return self._from_scores(self._probabilities, columns, n_rows)

    def label_indices_and_probabilities(
        self, columns: Columns, n_rows: int
    ) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """Both for the price of one walk."""

        def side_by_side(scores: Scores) -> NDArray[np.float64]:
            return np.column_stack((self._label_indices(scores), self._probabilities(scores)))

        both = self._from_scores(side_by_side, columns, n_rows, is_answer=True)
        return both[:, 0].astype(np.intp), both[:, 1:]

    def predictions(self, columns: Columns, n_rows: int) -> NDArray[Any]:
        """(rows,): numbers, or labels in their own type; text labels are Python strings."""
        if self._model.output.is_classifier:
            return self._labels.take(self.label_indices(columns, n_rows))
        return self._from_scores(self._numbers, columns, n_rows, is_answer=True)

    def predictions_of_rows(self, rows: Rows) -> NDArray[Any]:
        if len(rows) == 1:
            return self._prediction(rows[0])
        if len(rows) <= _MAX_SINGLE_ROWS:
            return np.concatenate(list(map(self._prediction, rows)))
        return self.predictions(self._columns_of(rows), len(rows))

    def probabilities_of_rows(self, rows: Rows) -> NDArray[np.float64]:
        if len(rows) <= _MAX_SINGLE_ROWS:
            return np.array([self._model.output.probabilities(self._scores(row)) for row in rows])
        return self.probabilities(self._columns_of(rows), len(rows))

    def leaves(self, columns: Columns, n_rows: int) -> NDArray[np.int64]:
        """(rows, trees): the ids of the leaves reached."""
        leaves = self._router.leaves(self._reader(columns), n_rows, self._threads)
        nodes: NDArray[np.int64] = leaves - self._roots[:, None]
        for reached, tree in zip(nodes, self._model.trees, strict=True):
            if tree.arrays.ids is not None:
                reached[:] = tree.arrays.ids[reached]
        return nodes.T

    def _from_scores(
        self,
        finish: Callable[[Scores], NDArray[Any]],
        columns: Columns,
        n_rows: int,
        is_answer: bool = False,
    ) -> NDArray[Any]:
        model, arrays = self._model, self._model.trees[0].arrays
        # With a lone tree and enough rows, it is less work to finish each node.
        is_overridden = is_answer and arrays.override is not None
        has_enough_rows = len(arrays.value) < n_rows * _NODES_PER_WALK
        by_node = model.is_single_tree and (has_enough_rows or is_overridden)
        if by_node:
            finished = self._finished_nodes(finish, is_answer)
        else:
            finished = finish(np.empty((model.output.n_scores, 0)))
        results = np.empty((n_rows, *finished.shape[1:]), finished.dtype)

        def keep(rows: slice, walked: NDArray[Any]) -> None:
            if by_node:
                finished.take(walked[0], axis=0, out=results[rows], mode="clip")
            else:
                results[rows] = finish(walked / model.divisor)

        leaf_values = None if by_node else self._leaf_values
        self._router.run(self._reader(columns), n_rows, leaf_values, keep, self._threads)
        return results

    def _finished_nodes(
        self, finish: Callable[[Scores], NDArray[Any]], is_answer: bool
    ) -> NDArray[Any]:
        arrays = self._model.trees[0].arrays
        finished = np.ascontiguousarray(finish(arrays.value.T + 0.0))
        if is_answer and (overrides := arrays.override) is not None:
            overridden = np.flatnonzero(~np.isnan(overrides))
            # The answer is the first or only result of a node.
            finished.reshape(len(finished), -1)[overridden, 0] = overrides[overridden]
        return finished

    @cached_property
    def _scores(self) -> Callable[[Any], list[float]]:
        sums, divisor = self._router.row_scorer(self._leaf_values), self._model.divisor
        return sums if divisor == 1 else lambda row: [total / divisor for total in sums(row)]

    @cached_property
    def _prediction(self) -> Callable[[Any], NDArray[Any]]:
        """From one row to an array of its prediction."""
        output = self._model.output
        decide: Callable[[list[float]], Any]
        if self._model.is_single_tree:
            # A leaf adds its own answer, which may be an override, to a score of 0.
            finish = self._label_indices if output.is_classifier else self._numbers
            answers = self._finished_nodes(finish, is_answer=True).astype(np.float64)
            scores = self._router.row_scorer(
                LeafValues(np.zeros(1), answers, np.array([[0, 1, 0]]))
            )
            decide = itemgetter(0)
        else:
            scores = self._scores
            decide = output.label_index if output.is_classifier else output.prediction
        if not output.is_classifier:
            return lambda row: np.array([decide(scores(row))])
        labels = list(self._labels[:, None])
        return lambda row: labels[int(decide(scores(row)))].copy()

    def _columns_of(self, rows: Rows) -> Columns:
        return {feature.name: cells for feature, cells in zip(self.features, rows.T, strict=True)}

    def _reader(self, columns: Columns) -> Callable[[int], Column]:
        def column(index: int) -> Column:
            name = self._model.features[index].name
            if name not in columns:
                raise TreeccError(f"the table has no column {name!r}")
            return columns[name]

        return column

    @cached_property
    def _leaf_values(self) -> LeafValues:
        trees, output = self._model.trees, self._model.output
        values = [(tree.weight * tree.arrays.value).ravel() for tree in trees]
        sizes = np.array([len(held) for held in values])
        widths = np.array([tree.arrays.value.shape[1] for tree in trees])
        origins = sizes.cumsum() - sizes - self._roots * widths
        by_tree = np.stack((origins, widths, [tree.score_index or 0 for tree in trees]), axis=1)
        base_scores = np.array(output.base_scores or [0.0] * output.n_scores, np.float64)
        return LeafValues(base_scores, np.concatenate(values, dtype=np.float64), by_tree)

    @cached_property
    def _labels(self) -> NDArray[Any]:
        output = self._model.output
        huge = output.label_type is ValueType.INTEGER and any(
            not -(2**63) <= int(label) < 2**63 for label in output.labels
        )
        return np.array(
            output.labels, object if huge or output.label_type is ValueType.TEXT else None
        )

    def _by_label(self, scores: Scores) -> Scores:
        if self._model.output.link is Link.SIGMOID:
            return np.concatenate((np.zeros_like(scores), scores))
        return scores

    def _label_indices(self, scores: Scores) -> NDArray[np.intp]:
        output = self._model.output
        if not (output.costs or output.cutoffs):
            return self._highest(self._by_label(scores))
        probabilities = self._probabilities(scores)
        if output.costs:
            return self._highest((probabilities * output.costs).T)
        cutoffs = np.array(output.cutoffs, np.float64)  # NaN where a label has none
        reached = probabilities >= cutoffs
        likeliest = self._highest(np.where(np.isnan(cutoffs), probabilities, -1.0).T)
        return np.where(reached.any(axis=1), reached.argmax(axis=1), likeliest)

    def _highest(self, scores: Scores) -> NDArray[np.intp]:
        to_first = self._model.output.tie is Tie.FIRST
        if len(scores) == 2:  # `argmax` is slow along so short an axis
            return np.asarray(
                scores[1] > scores[0] if to_first else scores[1] >= scores[0], np.intp
            )
        if to_first:
            return np.asarray(scores.argmax(axis=0))
        return np.asarray(len(scores) - 1 - scores[::-1].argmax(axis=0))

    def _probabilities(self, scores: Scores) -> NDArray[np.float64]:
        if self._model.output.link is Link.IDENTITY:
            return scores.T
        scores = self._by_label(scores)
        powers = np.exp(scores - scores.max(axis=0))
        return np.transpose(powers / powers.sum(axis=0))

    def _numbers(self, scores: Scores) -> NDArray[np.float64]:
        link = self._model.output.link
        if link is Link.SIGMOID:
            return self._probabilities(scores)[:, 1]
        if link is Link.EXPM1:
            return np.asarray(np.expm1(scores[0]))
        return np.asarray(np.exp(scores[0]) if link is Link.EXP else scores[0])
