"""Computes entropy and information gain as the textbooks define them, in bits."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treecc.errors import TreeccError, unknown_name
from treecc.options.reading import ColumnOptions, SourceOptions
from treecc.tables.dataset import MISSING_CODE, Dataset
from treecc.tables.loading import load_dataset
from treecc.tables.readers.sources import open_table, reopenable
from treecc.tables.roles import assign_roles
from treecc.training.grower.criteria import x_log_x_array


def label_entropy(labels: Iterable[object]) -> float:
    """Return the entropy of a column of labels, leaving out missing ones."""
    try:
        column = pd.Series(labels if hasattr(labels, "shape") else list(labels))
        counts = column.value_counts().drop("", errors="ignore")
    except (TypeError, ValueError):
        given = type(labels).__name__
        raise TreeccError(f"entropy takes one column of labels, not this {given}") from None
    return _entropy(counts.to_numpy(np.int64))


def information_gain(
    data: object, source: SourceOptions, column: str | int, target: str | int | None
) -> float:
    """Return the gain of splitting a table on one column: by value, or at the best threshold."""
    opened = reopenable(data)
    with open_table(opened(), source, [str(column)]) as table:
        roles = assign_roles(table.names, ColumnOptions(target))
    if str(column) not in roles.candidates:
        raise unknown_name("feature column", column, roles.candidates)
    # Being the only feature, the column is kept even if it is an identifier.
    others = [name for name in roles.candidates if name != str(column)]
    options = ColumnOptions(
        roles.target, "classification", ignore=others, small_integers_are_categories=True
    )
    return _gain_of_only_feature(load_dataset(opened(), source, options)[0])


def _gain_of_only_feature(dataset: Dataset) -> float:
    """Return the gain on the rows where the feature is known, times their share of all rows."""
    (feature,), (column,) = dataset.features, dataset.columns
    known = ~np.isnan(column) if feature.is_ordered else column != MISSING_CODE
    values, labels = column[known], dataset.target[known].astype(np.int64)
    if not len(values):
        return 0.0
    remainder = _best_threshold_remainder if feature.is_ordered else _category_remainder
    gain = _entropy(np.bincount(labels)) - remainder(values, labels) / len(values)
    return max(0.0, gain * (len(values) / dataset.n_rows))


def _entropy(counts: NDArray[Any]) -> float:
    # Computed from the shares, as textbooks do, so that even the last digit agrees with them.
    return abs(float(x_log_x_array(counts / (counts.sum() or 1)).sum()))


def _category_remainder(values: NDArray[Any], labels: NDArray[np.int64]) -> float:
    """Return the sum over branches of rows times entropy, with one branch for each value."""
    pairs = np.unique(labels * (int(values.max()) + 1) + values, return_counts=True)[1]
    return float(x_log_x_array(np.bincount(values)).sum() - x_log_x_array(pairs).sum())


def _best_threshold_remainder(values: NDArray[Any], labels: NDArray[np.int64]) -> float:
    """Return the least sum over two branches of rows times entropy, for any threshold.

    The last candidate leaves one side empty, so a constant column has no gain.
    """
    order = np.argsort(values)
    values, labels = values[order], labels[order]
    cuts = np.append(np.flatnonzero(values[1:] > values[:-1]) + 1, len(values))
    remainders = x_log_x_array(cuts) + x_log_x_array(len(values) - cuts)
    for label in np.unique(labels):
        below = np.cumsum(labels == label)[cuts - 1]
        remainders -= x_log_x_array(below) + x_log_x_array(below[-1] - below)
    return float(remainders.min())
