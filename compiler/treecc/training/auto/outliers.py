"""Finding the few numeric targets that lie so far out that they would choose every split."""

from __future__ import annotations

import numpy as np

from treecc.tables.dataset import Dataset
from treecc.training.auto.significance import SignificanceTest
from treecc.training.common import Ints
from treecc.training.grower.binning import DEFAULT_EXACT_ROWS, bin_dataset
from treecc.training.grower.grower import Grower
from treecc.training.grower.settings import ENTROPY, Settings
from treecc.training.grower.statistics import label_statistics

MIN_ROWS_FOR_A_MEAN = 5
_GAP = 10  # an outlier is this many times as far from the median as any ordinary row
_MAX_SHARE = 0.01  # of the rows; more are a part of the distribution


def outlying_rows(dataset: Dataset) -> Ints:
    """Return the rows whose target lies beyond a wide gap, the farthest first."""
    if dataset.output.is_classifier:
        return np.empty(0, np.int64)
    distances = np.abs(dataset.target - np.median(dataset.target))
    max_outliers = max(MIN_ROWS_FOR_A_MEAN - 1, int(_MAX_SHARE * dataset.n_rows))
    rows = np.argpartition(-distances, max_outliers)[: max_outliers + 1]
    rows = rows[np.lexsort((rows, -distances[rows]))]
    farther, nearer = distances[rows[:-1]], distances[rows[1:]]
    # Where nearly all the targets are equal, the few others are the whole point.
    gaps = np.flatnonzero((farther > _GAP * nearer) & (nearer > 0))
    outliers: Ints = rows[: gaps[-1] + 1 if len(gaps) else 0]
    return outliers


def without_outliers(dataset: Dataset, threads: int | None) -> Dataset:
    """Return the rows that may choose splits. Outliers stay only if they form a segment."""
    is_outlier = np.zeros(dataset.n_rows, np.bool_)
    is_outlier[outlying_rows(dataset)] = True
    n_outliers = np.count_nonzero(is_outlier)
    if n_outliers == 0:
        return dataset
    if n_outliers >= MIN_ROWS_FOR_A_MEAN:
        grower = Grower(bin_dataset(dataset, DEFAULT_EXACT_ROWS, threads))
        settings = Settings(ENTROPY, min_leaf=MIN_ROWS_FOR_A_MEAN)
        tree = grower.grow(label_statistics(is_outlier, 2), settings, threads=threads)
        if SignificanceTest.of_independent_rows(len(dataset.features)).prune(tree).is_split[0]:
            return dataset
    return dataset.take(np.flatnonzero(~is_outlier))
