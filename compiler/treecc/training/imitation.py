"""One tree that imitates a model, whose labels choose the splits and estimates fill the leaves."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecc.ir import Combine, Link, ModelIR, Output, Tree
from treecc.options.training import TrainOptions
from treecc.runtime.predictor import Predictor
from treecc.tables.categories import recoded
from treecc.tables.dataset import Column, Dataset
from treecc.training.common import Floats
from treecc.training.distillation import augmented
from treecc.training.finished_tree import FinishedTree

_TRANSFER_ROWS, _MAX_TRANSFER_CELLS = 30_000, 2_000_000
# A teacher's answers hold no noise to stop at, so `auto` would go on far past what can be read.
_AUTO_LEAVES = 32


class Teacher:
    def __init__(self, model: ModelIR, ignored: Collection[str], threads: int | None) -> None:
        """The teacher still reads the `ignored` columns, which its student may not test."""
        self.model, self._predictor = model, Predictor(model, threads)
        self.testable = frozenset(model.feature_named).difference(ignored)
        output = model.output
        is_raw = output.combine is Combine.SUM and output.link is Link.IDENTITY
        # Only then do its labels follow from probabilities, which a leaf can average.
        self._has_probabilities = not is_raw and model.trees[0].arrays.override is None

    def student_output(self, name: str) -> Output:
        own = self.model.output
        output = Output(name, own.task, own.labels, spellings=own.spellings, positive=own.positive)
        rule = {"cutoffs": own.cutoffs, "costs": own.costs} if self._has_probabilities else {}
        return replace(output, **rule)  # type: ignore[arg-type]

    def labelled(self, dataset: Dataset) -> Dataset:
        """The rows with the teacher's answers as their target."""
        is_classifier, predictor = self.model.output.is_classifier, self._predictor
        answer = predictor.label_indices if is_classifier else predictor.predictions
        return replace(dataset, target=answer(self._columns(dataset), dataset.n_rows))

    def estimates(self, labelled: Dataset) -> Floats:
        """(rows, labels) probabilities, or (rows, 1) numbers."""
        labels, target = self.model.output.labels, labelled.target[:, None]
        if labels and self._has_probabilities:
            return self._predictor.probabilities(self._columns(labelled), labelled.n_rows)
        return np.asarray(target == np.arange(len(labels)) if labels else target, np.float64)

    def _columns(self, dataset: Dataset) -> dict[str, Column]:
        own = self.model.feature_named
        cells = zip(dataset.features, dataset.columns, strict=True)
        return {f.name: recoded(column, f, own[f.name]) for f, column in cells}


def imitate(
    teacher: Teacher,
    dataset: Dataset,
    options: TrainOptions,
    grow: Callable[[Dataset, TrainOptions], ModelIR],
    given: Tree | None,
) -> ModelIR:
    """The teacher can label any row, so a small table is filled up with synthetic ones."""
    if options.algorithm == "auto":
        max_leaves = options.max_leaves or _AUTO_LEAVES + (given.n_leaves if given else 0)
        options = replace(options, max_leaves=max_leaves, min_leaf=options.min_leaf or 1)
    n_real = dataset.n_rows
    n_rows = max(n_real, min(_TRANSFER_ROWS, _MAX_TRANSFER_CELLS // max(len(dataset.features), 1)))
    transfer_set = dataset
    if n_rows > n_real:
        rng = np.random.default_rng(options.seed)
        transfer_set = teacher.labelled(
            augmented(replace(dataset, groups=None), n_rows - n_real, rng)
        )
    # The teacher's labels are decided already, so the tree only has to match them.
    undecided = replace(dataset.output, cutoffs=(), costs=())
    min_leaf = options.min_leaf and options.min_leaf * n_rows // n_real
    shown = replace(transfer_set, output=undecided).only(teacher.testable)
    model = grow(shown, replace(options, min_leaf=min_leaf))

    tree = FinishedTree(model.trees[0], given)
    leaves = tree.leaves_reached(shown, options.threads)
    weights = np.ones(n_rows) if transfer_set.weights is None else transfer_set.weights
    estimates = teacher.estimates(transfer_set)
    values = tree.arrays.value.copy()
    for rows in (slice(None), slice(n_real)):  # a node answers for its real rows, if it has any
        weight = tree.totals(leaves[rows], weights[rows])[:, None]
        sums = [tree.totals(leaves[rows], (weights * column)[rows]) for column in estimates.T]
        np.divide(np.stack(sums, axis=1), weight, out=values, where=weight > 0)
    real: dict[str, NDArray[Any]] = {"rows": tree.totals(leaves[:n_real], None).astype(np.int64)}
    if dataset.output.is_classifier:
        real["counts"] = tree.label_totals(leaves[:n_real], dataset, None)
    is_cut = np.zeros(len(values), np.bool_)
    is_cut[tree.parents[(real["rows"] < (options.min_leaf or 0)) & (tree.arrays.rows != 0)]] = True
    student = tree.cut(is_cut & tree.may_cut, value=values, **real)
    origin = replace(model.origin, rows=n_real)
    return replace(model, output=dataset.output, trees=(student,), origin=origin)
