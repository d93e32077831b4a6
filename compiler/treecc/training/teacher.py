"""A teacher, which is the model that `--teacher` names, and the rows on which it is imitated.

This is knowledge distillation. The teacher's labels on a transfer set choose the student's splits,
and its probabilities or numbers then fill the leaves: see `finishing.refit`.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from treecc.ir import Combine, Link, ModelIR, Output
from treecc.runtime.predictor import Predictor
from treecc.tables.categories import recoded
from treecc.tables.dataset import Column, Dataset
from treecc.training.common import Floats

_TRANSFER_ROWS = 30_000
_MAX_TRANSFER_CELLS = 2_000_000
_SWAPPED_SHARE = 0.25  # of the values in a synthetic row


class Teacher:
    """A trained model that labels rows for a smaller one to learn from."""

    def __init__(self, model: ModelIR, ignored: Collection[str], threads: int | None) -> None:
        """The teacher still reads the `ignored` columns, which its student may not test."""
        self.model = model
        self.testable = frozenset(model.feature_named).difference(ignored)
        self._predictor = Predictor(model, threads)
        output = model.output
        gives_raw_scores = output.combine is Combine.SUM and output.link is Link.IDENTITY
        has_overrides = model.trees[0].arrays.override is not None
        # Otherwise its labels do not follow from probabilities that a leaf could average.
        self._has_probabilities = not (gives_raw_scores or has_overrides)

    def student_output(self, name: str) -> Output:
        """Return the output header of a single tree that answers as the teacher does."""
        own = self.model.output
        output = Output(name, own.task, own.labels, spellings=own.spellings, positive=own.positive)
        output = replace(output, unit=own.unit, missing=own.missing)
        if self._has_probabilities:
            return replace(output, cutoffs=own.cutoffs, costs=own.costs)
        return output

    def labelled(self, dataset: Dataset) -> Dataset:
        """Return the rows with the teacher's answers as their target."""
        is_classifier, predictor = self.model.output.is_classifier, self._predictor
        answer = predictor.label_indices if is_classifier else predictor.predictions
        return replace(dataset, target=answer(self._columns(dataset), dataset.n_rows))

    def transfer_set(self, labelled: Dataset, seed: int) -> Dataset:
        """Return the labelled rows, followed if they are few by labelled synthetic ones."""
        n_wanted = min(_TRANSFER_ROWS, _MAX_TRANSFER_CELLS // max(len(labelled.features), 1))
        if labelled.n_rows >= n_wanted:
            return labelled
        rng, n_synthetic = np.random.default_rng(seed), n_wanted - labelled.n_rows
        return self.labelled(with_synthetic_rows(replace(labelled, groups=None), n_synthetic, rng))

    def estimates(self, labelled: Dataset) -> Floats:
        """Return the teacher's probabilities (rows, labels), or its numbers (rows, 1)."""
        n_labels, target = len(self.model.output.labels), labelled.target[:, None]
        if not n_labels:
            return np.asarray(target, np.float64)
        if self._has_probabilities:
            return self._predictor.probabilities(self._columns(labelled), labelled.n_rows)
        return np.asarray(target == np.arange(n_labels), np.float64)

    def _columns(self, dataset: Dataset) -> dict[str, Column]:
        """Return the table's columns by name, with categories coded as the teacher codes them."""
        own = self.model.feature_named
        return {
            feature.name: recoded(column, feature, own[feature.name])
            for feature, column in zip(dataset.features, dataset.columns, strict=True)
        }


def with_synthetic_rows(dataset: Dataset, n_synthetic: int, rng: np.random.Generator) -> Dataset:
    """Return the rows, followed by copies of them in which some values come from other rows.

    A value's donor has the same label as the copied row, or a target in the same decile.
    """
    n_rows, groups = dataset.n_rows, dataset.target
    if not dataset.output.is_classifier:
        groups = np.sort(groups).searchsorted(groups) * 10 // n_rows
    originals = rng.permutation(n_rows)[np.arange(n_synthetic) % n_rows]
    rows_by_group, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)
    group_sizes = sizes[groups[originals]]
    group_starts = (sizes.cumsum() - sizes)[groups[originals]]

    def extended(column: Column) -> Column:
        # One draw says both whether the value is swapped (below 1) and with which row.
        draws = rng.random(n_synthetic) / _SWAPPED_SHARE
        places = group_starts + (draws * group_sizes).astype(np.intp)
        donors = rows_by_group.take(places, mode="clip")
        return np.concatenate((column, column[np.where(draws < 1, donors, originals)]))

    rows = np.concatenate((np.arange(n_rows), originals))
    without_columns = replace(dataset, columns=()).take(rows)
    return replace(without_columns, columns=tuple(map(extended, dataset.columns)))
