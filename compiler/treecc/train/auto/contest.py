"""Whether a teacher knows more than the direct tree, judged on held-out rows."""

from __future__ import annotations

import numpy as np

from treecc.tables.dataset import Dataset
from treecc.train.auto.direct import direct_settings, leaf_values, pruned_from_sums
from treecc.train.grower import Grower
from treecc.train.grown import Mask
from treecc.train.kernels.layout import Floats
from treecc.train.options import TrainOptions
from treecc.train.routing import leaves_reached
from treecc.train.statistics import dataset_statistics

_FOLDS = 5


def stratified_folds(dataset: Dataset, rng: np.random.Generator) -> list[Mask]:
    places = np.empty(dataset.n_rows, np.int64)
    places[np.lexsort((rng.random(dataset.n_rows), dataset.target))] = np.arange(dataset.n_rows)
    return [places % _FOLDS == fold for fold in range(_FOLDS)]


def direct_noise(dataset: Dataset, grower: Grower, folds: list[Mask]) -> float:
    """The held-out squared error of direct trees free of limits, as a share of a lone leaf's."""
    options, n_rows = TrainOptions(), dataset.n_rows
    settings, error = direct_settings(options, dataset.output, n_rows), 0.0
    for fold in folds:
        statistics = dataset_statistics(dataset, np.flatnonzero(~fold), settings.min_leaf > 0)
        tree = pruned_from_sums(grower.grow(statistics, settings, threads=0), options, n_rows)
        held = dataset.take(np.flatnonzero(fold))
        error += _squared_error(held, leaf_values(tree, n_rows)[leaves_reached(tree, held, 1)])
    return error / lone_leaf_error(dataset)


def lone_leaf_error(dataset: Dataset) -> float:
    return _squared_error(dataset, np.average(_truth(dataset), 0, dataset.weights))


def _squared_error(dataset: Dataset, answers: Floats) -> float:
    by_row = ((answers - _truth(dataset)) ** 2).sum(axis=1)
    return float((by_row if dataset.weights is None else by_row * dataset.weights).sum())


def _truth(dataset: Dataset) -> Floats:
    if dataset.output.is_classifier:
        return np.eye(len(dataset.output.labels))[dataset.target]
    return dataset.target[:, None]
