"""Dealing rows into folds, for cross-validation, `auto`'s teacher and early stopping."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treecc.tables.dataset import Dataset

Groups = NDArray[np.intp]  # each row's group, numbered from 0

# A row is a common case, and no copy, if chance would put it in the table this often, or it is.
_COMMON_BY_CHANCE, _COMMON_ANYWAY = 5, 25
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def assign_folds(
    dataset: Dataset, n_folds: int, seed: int | Sequence[int], groups: Groups | None = None
) -> NDArray[np.intp]:
    """Each row's fold. Labels are dealt out evenly, and the rows of a group stay together."""
    firsts = np.arange(dataset.n_rows)
    if groups is not None:
        _, firsts, groups, sizes = np.unique(groups, True, True, True)
    order = np.random.default_rng(seed).permutation(len(firsts))
    if groups is not None:
        order = order[np.argsort(-sizes[order], kind="stable")]
    if dataset.output.is_classifier:
        order = order[np.argsort(dataset.target[firsts[order]], kind="stable")]
    fold = np.empty(len(firsts), np.intp)
    fold[order] = np.arange(len(firsts)) % n_folds
    return fold if groups is None else fold[groups]


def row_groups(dataset: Dataset) -> Groups | None:
    """The rows that must share a fold: the user's groups, or else copies. None if there are none.

    A model that has seen one copy of a row knows the others. But in a table of few distinct rows,
    such as counts by class, sex and age, new rows will repeat the old ones too.
    """
    if dataset.groups is not None:
        return dataset.groups
    keys = np.zeros(dataset.n_rows, np.uint64)
    numbers_first = sorted(dataset.columns, key=lambda column: column.dtype != np.float64)
    for done, column in enumerate(numbers_first):
        bits = column.view(np.uint64) if column.dtype == np.float64 else column.astype(np.uint64)
        keys ^= bits
        keys ^= keys >> np.uint64(32)
        keys *= _MIXER
        # Most tables are told apart by a few columns of numbers.
        if done in (4, len(dataset.columns) - 1) and np.diff(np.sort(keys)).all():
            return None
    expected = np.full(dataset.n_rows, float(dataset.n_rows))
    for column in dataset.columns:
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        expected *= (np.bincount(codes) / dataset.n_rows)[codes]
        if expected.max() < _COMMON_BY_CHANCE:
            break
    copies = pd.factorize(keys)[0]
    is_common = (expected >= _COMMON_BY_CHANCE) | (np.bincount(copies) >= _COMMON_ANYWAY)[copies]
    apart = dataset.n_rows + np.arange(dataset.n_rows)
    groups: Groups = pd.factorize(np.where(is_common, apart, copies))[0]
    return groups if groups.max() + 1 < dataset.n_rows else None
