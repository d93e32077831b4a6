"""A model's scores on labelled rows."""

from __future__ import annotations

import logging
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecc.errors import TreeccError
from treecc.evaluation.metrics import Scores, classification_scores, regression_scores
from treecc.ir import ModelIR
from treecc.runtime.batch import Predictor
from treecc.tables.dataset import Dataset
from treecc.tables.loading import load_like
from treecc.tables.options import SourceOptions

_log = logging.getLogger("treecc")


class Guesses(NamedTuple):
    predicted: NDArray[Any]  # positions in the labels, or numbers
    probabilities: NDArray[Any]  # (rows, labels); no columns for regression


def score_table(model: ModelIR, data: object, source: SourceOptions, weight: str | None) -> Scores:
    output = model.output
    needed = model.tested_features
    dataset = load_like(data, source, model.features, output, needed=needed, weight=weight)
    if not np.isfinite(dataset.target).all():
        raise TreeccError(f"the target {output.name!r} holds an infinity, which cannot be scored")
    if unknown := dataset.output.labels[len(output.labels) :]:
        listed = ", ".join(map(repr, unknown[:5])) + (", ..." if unknown[5:] else "")
        _log.warning("The model does not know the labels %s, so it gets those rows wrong.", listed)
    return score(guess(model, dataset), dataset)


def guess(model: ModelIR, dataset: Dataset, threads: int | None = None) -> Guesses:
    predictor = Predictor(model, threads)
    columns = {f.name: column for f, column in zip(dataset.features, dataset.columns, strict=True)}
    if not model.output.is_classifier:
        numbers = predictor.predictions(columns, dataset.n_rows)
        return Guesses(numbers, np.empty((len(numbers), 0)))
    probabilities = predictor.probabilities(columns, dataset.n_rows)
    if n_unknown := len(dataset.output.labels) - len(model.output.labels):
        probabilities = np.pad(probabilities, ((0, 0), (0, n_unknown)))
    return Guesses(predictor.label_indices(columns, dataset.n_rows), probabilities)


def score(guesses: Guesses, dataset: Dataset) -> Scores:
    if dataset.output.is_classifier:
        return classification_scores(
            dataset.output.labels, dataset.target, *guesses, dataset.weights
        )
    return regression_scores(dataset.target, guesses.predicted, dataset.weights)
