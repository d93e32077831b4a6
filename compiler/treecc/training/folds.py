"""Assigning rows to folds, for cross-validation and early stopping."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treecc.tables.dataset import Dataset

Groups = NDArray[np.intp]  # each row's group, numbered from 0

# Equal rows are a common case, and not copies of one record, if independent columns would give
# that row this many times,
_COMMON_BY_CHANCE = 5
_COMMON_ANYWAY = 25  # or if the table holds it this many times.
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def assign_folds(
    dataset: Dataset, n_folds: int, seed: int | Sequence[int], groups: Groups | None = None
) -> NDArray[np.intp]:
    """Return each row's fold, stratified by label. The rows of a group stay together."""
    first_rows = np.arange(dataset.n_rows)
    if groups is not None:
        _, first_rows, groups, sizes = np.unique(
            groups, return_index=True, return_inverse=True, return_counts=True
        )
    order = np.random.default_rng(seed).permutation(len(first_rows))
    if groups is not None:
        order = order[np.argsort(-sizes[order], kind="stable")]
    if dataset.output.is_classifier:
        order = order[np.argsort(dataset.target[first_rows[order]], kind="stable")]
    fold = np.empty(len(first_rows), np.intp)
    fold[order] = np.arange(len(first_rows)) % n_folds
    return fold if groups is None else fold[groups]


def row_groups(dataset: Dataset) -> Groups | None:
    """Return the groups that must share a fold: the user's, or else copies of a row, or None.

    A model that has seen one copy of a row knows the others. But in a table of few distinct rows,
    such as counts by class, sex and age, new rows will repeat the old ones too.
    """
    if dataset.groups is not None:
        return dataset.groups
    hashes = np.zeros(dataset.n_rows, np.uint64)
    numbers_first = sorted(dataset.columns, key=lambda column: column.dtype != np.float64)
    for done, column in enumerate(numbers_first):
        bits = column.view(np.uint64) if column.dtype == np.float64 else column.astype(np.uint64)
        hashes ^= bits
        hashes ^= hashes >> np.uint64(32)
        hashes *= _HASH_MULTIPLIER
        # In most tables, a few columns of numbers already make every row distinct.
        if done in (4, len(dataset.columns) - 1) and np.diff(np.sort(hashes)).all():
            return None
    # How often each row would occur if the columns were independent.
    expected = np.full(dataset.n_rows, float(dataset.n_rows))
    for column in dataset.columns:
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        expected *= (np.bincount(codes) / dataset.n_rows)[codes]
        if expected.max() < _COMMON_BY_CHANCE:
            break
    copies = pd.factorize(hashes)[0]
    is_common = (expected >= _COMMON_BY_CHANCE) | (np.bincount(copies) >= _COMMON_ANYWAY)[copies]
    apart = dataset.n_rows + np.arange(dataset.n_rows)
    groups: Groups = pd.factorize(np.where(is_common, apart, copies))[0]
    return groups if groups.max() + 1 < dataset.n_rows else None
