"""Predicting from typed columns or rows. Scores equal the reference interpreter's bit for bit."""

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
# Turns scores into results, such as probabilities or labels, with a row of results for each row.
Transform = Callable[[Scores], NDArray[Any]]

_NODES_PER_WALK = 8  # transforming this many nodes' scores takes about as long as walking a row
_MAX_SINGLE_ROWS = 6  # scoring this many rows one by one is quicker than preparing a batch


class Predictor:
    """Predicts with one model, whose trees it lays out once for any number of calls.

    Only the features that the model tests need a column. `is_kept` is as for `Router`.
    """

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
        """Return the raw scores (rows, scores), before the link function."""
        return self._from_scores(np.transpose, columns, n_rows)

    def points(self, columns: Columns, n_rows: int) -> NDArray[Any]:
        """Return a scorecard's totals: (rows,), or (rows, labels) with more than two labels."""
        scale = scale_of(self._model, "points")
        totals = (self.scores(columns, n_rows) - scale.score_of(0)) / scale.score_per_point
        whole = totals.round().astype(np.int64) if self._model.output.is_classifier else totals
        return whole[:, 0] if whole.shape[1] == 1 else whole

    def label_indices(self, columns: Columns, n_rows: int) -> NDArray[np.intp]:
        """Return the position of each row's predicted label in `output.labels`."""
        return self._from_scores(self._label_indices, columns, n_rows, is_answer=True)

    def probabilities(self, columns: Columns, n_rows: int) -> NDArray[np.float64]:
        """Return each label's probability, as (rows, labels)."""
        return self._from_scores(self._probabilities, columns, n_rows)

    def label_indices_and_probabilities(
        self, columns: Columns, n_rows: int
    ) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """Return `label_indices` and `probabilities`, from one pass through the trees."""

        def side_by_side(scores: Scores) -> NDArray[np.float64]:
            return np.column_stack((self._label_indices(scores), self._probabilities(scores)))

        both = self._from_scores(side_by_side, columns, n_rows, is_answer=True)
        return both[:, 0].astype(np.intp), both[:, 1:]

    def predictions(self, columns: Columns, n_rows: int) -> NDArray[Any]:
        """Return each row's number, or its label in the labels' own type. Text is a `str`."""
        if self._model.output.is_classifier:
            return self._labels.take(self.label_indices(columns, n_rows))
        return self._from_scores(self._numbers, columns, n_rows, is_answer=True)

    def predictions_of_rows(self, rows: Rows) -> NDArray[Any]:
        """Return `predictions` for an array of rows, with little overhead if they are few."""
        if len(rows) == 1:
            return self._predict_row(rows[0])
        if len(rows) <= _MAX_SINGLE_ROWS:
            return np.concatenate(list(map(self._predict_row, rows)))
        return self.predictions(self._columns_of(rows), len(rows))

    def probabilities_of_rows(self, rows: Rows) -> NDArray[np.float64]:
        """Return `probabilities` for an array of rows, with little overhead if they are few."""
        if len(rows) <= _MAX_SINGLE_ROWS:
            return np.array(
                [self._model.output.probabilities(self._score_row(row)) for row in rows]
            )
        return self.probabilities(self._columns_of(rows), len(rows))

    def leaves(self, columns: Columns, n_rows: int) -> NDArray[np.int64]:
        """Return (rows, trees): the id of the leaf that each row reaches in each tree."""
        leaves = self._router.leaves(self._reader(columns), n_rows, self._threads)
        nodes: NDArray[np.int64] = leaves - self._roots[:, None]
        for reached, tree in zip(nodes, self._model.trees, strict=True):
            if tree.arrays.ids is not None:
                reached[:] = tree.arrays.ids[reached]
        return nodes.T

    def _from_scores(
        self,
        transform: Transform,
        columns: Columns,
        n_rows: int,
        is_answer: bool = False,
    ) -> NDArray[Any]:
        """Return `transform` of the rows' scores.

        `is_answer` says that its first result is the prediction, which a leaf may override.
        """
        model, arrays = self._model, self._model.trees[0].arrays
        # With one tree and enough rows, it is less work to transform the scores of each node.
        is_overridden = is_answer and arrays.override is not None
        has_enough_rows = len(arrays.value) < n_rows * _NODES_PER_WALK
        by_node = model.is_single_tree and (has_enough_rows or is_overridden)
        if by_node:
            node_results = self._node_results(transform, is_answer)
        else:  # none, but they show the results' shape and type
            node_results = transform(np.empty((model.output.n_scores, 0)))
        results = np.empty((n_rows, *node_results.shape[1:]), node_results.dtype)

        def store(rows: slice, leaves_or_sums: NDArray[Any]) -> None:
            if by_node:
                node_results.take(leaves_or_sums[0], axis=0, out=results[rows], mode="clip")
            else:
                results[rows] = transform(leaves_or_sums / model.divisor)

        leaf_values = None if by_node else self._leaf_values
        self._router.run(self._reader(columns), n_rows, leaf_values, store, self._threads)
        return results

    def _node_results(self, transform: Transform, is_answer: bool) -> NDArray[Any]:
        """Return `transform` of the scores of each node of a single tree."""
        arrays = self._model.trees[0].arrays
        # Adding to 0 turns -0.0 into 0.0, as the interpreter's sum does.
        results = np.ascontiguousarray(transform(arrays.value.T + 0.0))
        if is_answer and arrays.override is not None:
            overridden = np.flatnonzero(~np.isnan(arrays.override))
            results.reshape(len(results), -1)[overridden, 0] = arrays.override[overridden]
        return results

    @cached_property
    def _score_row(self) -> Callable[[Any], list[float]]:
        """A function from one row to its scores."""
        sums, divisor = self._router.row_scorer(self._leaf_values), self._model.divisor
        if divisor == 1:
            return sums
        return lambda row: [total / divisor for total in sums(row)]

    @cached_property
    def _predict_row(self) -> Callable[[Any], NDArray[Any]]:
        """A function from one row to an array that holds its prediction."""
        output = self._model.output
        decide: Callable[[list[float]], Any]
        if self._model.is_single_tree:
            # A leaf adds its own answer, which may be an override, to a score of 0.
            transform = self._label_indices if output.is_classifier else self._numbers
            answers = self._node_results(transform, is_answer=True).astype(np.float64)
            scores = self._router.row_scorer(
                LeafValues(np.zeros(1), answers, np.array([[0, 1, 0]]))
            )
            decide = itemgetter(0)
        else:
            scores = self._score_row
            decide = output.label_index if output.is_classifier else output.prediction
        if not output.is_classifier:
            return lambda row: np.array([decide(scores(row))])
        labels = list(self._labels[:, None])
        return lambda row: labels[int(decide(scores(row)))].copy()

    def _columns_of(self, rows: Rows) -> Columns:
        """Return the columns of an array of rows, by name."""
        return {feature.name: cells for feature, cells in zip(self.features, rows.T, strict=True)}

    def _reader(self, columns: Columns) -> Callable[[int], Column]:
        """Return a function from a feature's index to its column."""

        def column(index: int) -> Column:
            name = self._model.features[index].name
            if name not in columns:
                raise TreeccError(f"the table has no column {name!r}")
            return columns[name]

        return column

    @cached_property
    def _leaf_values(self) -> LeafValues:
        """The base scores and every node's value, times its tree's weight."""
        trees, output = self._model.trees, self._model.output
        values = [(tree.weight * tree.arrays.value).ravel() for tree in trees]
        sizes = np.array([len(tree_values) for tree_values in values])
        widths = np.array([tree.arrays.value.shape[1] for tree in trees])
        origins = sizes.cumsum() - sizes - self._roots * widths
        by_tree = np.stack((origins, widths, [tree.score_index or 0 for tree in trees]), axis=1)
        base_scores = np.array(output.base_scores or [0.0] * output.n_scores, np.float64)
        return LeafValues(base_scores, np.concatenate(values, dtype=np.float64), by_tree)

    @cached_property
    def _labels(self) -> NDArray[Any]:
        """The labels as an array. It holds objects if they are text or overflow an int64."""
        output = self._model.output
        overflows = output.label_type is ValueType.INTEGER and any(
            not -(2**63) <= int(label) < 2**63 for label in output.labels
        )
        needs_objects = overflows or output.label_type is ValueType.TEXT
        return np.array(output.labels, object if needs_objects else None)

    def _by_label(self, scores: Scores) -> Scores:
        """Return a score for each label. Under a sigmoid, the first label's is 0."""
        if self._model.output.link is Link.SIGMOID:
            return np.concatenate((np.zeros_like(scores), scores))
        return scores

    def _label_indices(self, scores: Scores) -> NDArray[np.intp]:
        """Return each row's label: by the model's costs or cut-offs, or else the likeliest."""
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
        """Return the index of each row's highest score, with ties broken as the model says."""
        ties_go_first = self._model.output.tie is Tie.FIRST
        if len(scores) == 2:  # `argmax` is slow along so short an axis
            second_wins = scores[1] > scores[0] if ties_go_first else scores[1] >= scores[0]
            return np.asarray(second_wins, np.intp)
        if ties_go_first:
            return np.asarray(scores.argmax(axis=0))
        return np.asarray(len(scores) - 1 - scores[::-1].argmax(axis=0))

    def _probabilities(self, scores: Scores) -> NDArray[np.float64]:
        """Return (rows, labels): the softmax of the scores, unless they are probabilities."""
        if self._model.output.link is Link.IDENTITY:
            return scores.T
        scores = self._by_label(scores)
        powers = np.exp(scores - scores.max(axis=0))
        return np.transpose(powers / powers.sum(axis=0))

    def _numbers(self, scores: Scores) -> NDArray[np.float64]:
        """Return a regression's predictions: the link function of the scores."""
        link = self._model.output.link
        if link is Link.SIGMOID:
            return self._probabilities(scores)[:, 1]
        if link is Link.EXPM1:
            return np.asarray(np.expm1(scores[0]))
        return np.asarray(np.exp(scores[0]) if link is Link.EXP else scores[0])
