"""Scores a way of training on rows that it did not see, by cross-validation or one hold-out."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from treecc.errors import TreeccError, option_name
from treecc.evaluation.metrics import Predictions, Scores, predict_dataset, read_labelled, score
from treecc.evaluation.score_tables import score_tables
from treecc.explain.evidence import MIN_ROWS_TO_ESTIMATE
from treecc.ir import ModelIR
from treecc.ir.held_out import TEST_TABLE
from treecc.ir.scorecard import DEFAULT_SPLITS, MAX_SPLITS
from treecc.options.reading import SourceOptions
from treecc.options.training import Progress, TrainOptions
from treecc.tables.dataset import Dataset
from treecc.training.folds import Groups, assign_folds, row_groups

Trainer = Callable[[Dataset, TrainOptions, Progress], ModelIR]

FOLDS = 5
HOLD_OUT = "a hold-out"
# With more rows, one hold-out measures an accuracy to about 0.01, for a fifth of the work.
_MAX_ROWS_TO_CROSS_VALIDATE = 5_000


@dataclass(frozen=True)
class HeldOutRows:
    """Some rows of a table, and the predictions for them of models that had not seen them."""

    table: Dataset
    positions: NDArray[np.intp] | None  # None for all the rows
    predictions: Predictions

    @cached_property
    def dataset(self) -> Dataset:
        """The held-out rows alone, in the order of the predictions."""
        return self.table if self.positions is None else self.table.take(self.positions)


@dataclass(frozen=True, repr=False)
class Estimate:
    """Scores on held-out rows, and how they were measured. They print as tables."""

    scores: Scores  # of all the held-out rows together
    folds: int  # the models that were trained; 1 for a hold-out
    leaves: float  # their mean size
    fold_scores: tuple[float | None, ...]  # the accuracy or R² of each
    method: str  # such as "5-fold cross-validation"
    held_out_rows: HeldOutRows = field(compare=False)
    splits: float = 0.0  # for scorecards, their mean size

    def weighted_by(self, column: str | None) -> Self:
        """Return the estimate, with its scores naming the column that the weights came from."""
        return replace(self, scores=replace(self.scores, weight=column))

    def results(self) -> dict[str, Any]:
        """Return the scores and how they were measured, as one dict of built-in types."""
        names = "folds", "leaves", "fold_scores", "method"
        return asdict(self.scores) | {name: getattr(self, name) for name in names}

    def __repr__(self) -> str:
        return score_tables(self.results())


def estimate_on_table(model: ModelIR, data: object, source: SourceOptions) -> Estimate:
    """Score the model itself on a test table, by its weight column if the table has that."""
    dataset, weight = read_labelled(model, data, source, None)
    held = HeldOutRows(dataset, None, predict_dataset(model, dataset))
    scores = score(held.predictions, dataset)
    leaves = float(np.mean([tree.n_leaves for tree in model.trees]))
    return Estimate(scores, 1, leaves, (scores.headline,), TEST_TABLE, held).weighted_by(weight)


def cross_validate(
    trainer: Trainer,
    dataset: Dataset,
    options: TrainOptions,
    folds: int = FOLDS,
    progress: Progress | None = None,
) -> Estimate:
    """Train on all folds but one, for each fold in turn, and score the held-out rows together."""
    groups = row_groups(dataset)
    most = dataset.n_rows if groups is None else len(np.unique(groups))
    if not isinstance(folds, numbers.Integral) or not 2 <= folds <= most:
        if dataset.groups is not None:
            unit = "groups"
        else:
            unit = "rows" if groups is None else "distinct rows"
        raise TreeccError(
            f"{option_name('folds')} must be from 2 to the number of {unit}, {most:,}, "
            f"not {folds!r}"
        )
    return _score_folds(trainer, dataset, groups, options, folds, folds, progress)


def estimate(
    trainer: Trainer, dataset: Dataset, options: TrainOptions, progress: Progress | None = None
) -> Estimate | None:
    """Cross-validate a small table, or hold out one fold of a large one.

    Return None if there are too few rows for an estimate.
    """
    groups = row_groups(dataset)
    folds = FOLDS if groups is None else min(FOLDS, len(np.unique(groups)))
    if dataset.n_rows < MIN_ROWS_TO_ESTIMATE or folds < 2:
        return None
    # The estimate's precision depends on the number of groups, however many rows each holds.
    n_units = dataset.n_rows if dataset.groups is None else len(np.unique(dataset.groups))
    rounds = folds if n_units <= _MAX_ROWS_TO_CROSS_VALIDATE else 1
    return _score_folds(trainer, dataset, groups, options, folds, rounds, progress)


def scores_by_size(
    trainer: Trainer,
    dataset: Dataset,
    options: TrainOptions,
    folds: int = FOLDS,
    progress: Progress | None = None,
) -> dict[int | None, Estimate]:
    """Cross-validate on the same folds with `max_leaves` of 1, 2, 4, ... and last with None.

    The limits stop at the size of the unlimited tree. `auto` can grow beyond the size that it
    chooses, so its limits go on to four times that.
    A scorecard is limited by `max_splits` instead, up to twice its own limit.
    """
    if "max_splits" in options.method.takes:
        return _scores_by_splits(trainer, dataset, options, folds, progress)
    unlimited = cross_validate(trainer, dataset, replace(options, max_leaves=None), folds)
    if options.method.chooses_size:
        largest = 4 * unlimited.leaves
    else:
        largest = math.ceil(unlimited.leaves) - 1
    limits = _powers_of_two(int(largest))
    estimates: dict[int | None, Estimate] = {}
    for done, limit in enumerate(limits):
        limited = replace(options, max_leaves=limit)
        part = _progress_of_part(progress, done, len(limits))
        estimates[limit] = cross_validate(trainer, dataset, limited, folds, part)
    return estimates | {None: unlimited}


def _scores_by_splits(
    trainer: Trainer, dataset: Dataset, options: TrainOptions, folds: int, progress: Progress | None
) -> dict[int | None, Estimate]:
    """Cross-validate a scorecard at doubling limits, until it stops short of its limit."""
    largest = min(2 * max(options.max_splits or 0, DEFAULT_SPLITS), MAX_SPLITS)
    limits = _powers_of_two(largest)
    estimates: dict[int | None, Estimate] = {}
    for done, limit in enumerate(limits):
        limited = replace(options, max_splits=limit)
        part = _progress_of_part(progress, done, len(limits))
        estimates[limit] = cross_validate(trainer, dataset, limited, folds, part)
        if estimates[limit].splits <= limit / 2:
            break
    return estimates


def _powers_of_two(largest: int) -> list[int]:
    """Return 1, 2, 4, ... up to `largest`."""
    return [2**power for power in range(largest.bit_length())]


def _score_folds(
    trainer: Trainer,
    dataset: Dataset,
    groups: Groups | None,
    options: TrainOptions,
    folds: int,
    rounds: int,
    progress: Progress | None,
) -> Estimate:
    """Split the rows into `folds`, and hold out each of the first `rounds` of them in turn."""
    fold = assign_folds(dataset, folds, options.seed, groups)
    held, predictions, leaves, splits, fold_scores = [], [], [], [], []
    for number in range(rounds):
        rest = dataset.take(np.flatnonzero(fold != number))
        model = trainer(rest, options, _progress_of_part(progress, number, rounds))
        held.append(np.flatnonzero(fold == number))
        unseen = dataset.take(held[-1])
        predictions.append(predict_dataset(model, unseen, options.threads))
        fold_scores.append(score(predictions[-1], unseen).headline)
        leaves.append(np.mean([tree.n_leaves for tree in model.trees]))
        splits.append(model.n_leaves - len(model.trees))
    together = Predictions(*map(np.concatenate, zip(*predictions, strict=True)))
    rows = HeldOutRows(dataset, np.concatenate(held), together)
    truth = replace(dataset, features=(), columns=()).take(np.concatenate(held))
    method = f"{rounds}-fold cross-validation" if rounds > 1 else HOLD_OUT
    method += "" if dataset.groups is None else " by group"
    return Estimate(
        score(together, truth),
        rounds,
        float(np.mean(leaves)),
        tuple(fold_scores),
        method,
        rows,
        float(np.mean(splits)),
    )


def _progress_of_part(progress: Progress | None, done: int, parts: int) -> Progress:
    """Return a callback that reports one of several equal parts of a job to `progress`."""
    return lambda share: progress((done + share) / parts) if progress else None
