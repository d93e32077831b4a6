"""Records the weighted totals of each leaf's training rows, which the nodes do not hold."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace as replace_fields
from numpy.typing import NDArray

from treecc.explain.units import round_significant
from treecc.ir import ModelIR
from treecc.ir.profile import Profile, RowTotals
from treecc.options.algorithms import algorithm_of
from treecc.runtime.predictor import Predictor
from treecc.tables.dataset import Dataset, is_missing

_DIGITS = 12  # enough for any report, and short of the rounding error in a long sum


def with_leaf_totals(model: ModelIR, dataset: Dataset) -> ModelIR:
    """Return the model with its profile's `leaves` filled from its training rows, if needed.

    Nodes count real rows, which give no weighted rates. And a leaf's number is not its rows' mean
    once it is smoothed or pooled. Forests and boosted trees are left out, to keep files small.
    """
    if model.profile is None:
        return model
    profile = _with_missing_shares(model.profile, dataset)
    has_segments = len(model.trees) == 1 or model.output.scorecard
    if has_segments and (dataset.weights is not None or _has_adjusted_means(model)):
        leaves = Predictor(model).leaves(named_columns(dataset), dataset.n_rows)
        by_tree = tuple(_totals_by_leaf(reached, dataset) for reached in leaves.T)
        profile = replace_fields(profile, leaves=by_tree)
    return replace(model, profile=profile)


def _has_adjusted_means(model: ModelIR) -> bool:
    """Return whether the model is a regression whose leaves do not hold their rows' means."""
    if model.output.is_classifier:
        return False
    algorithm = algorithm_of(model.origin)
    is_smoothed = algorithm is not None and algorithm.smooths_leaves
    return bool(is_smoothed or model.origin.pooled_leaves or model.output.scorecard)


def named_columns(dataset: Dataset) -> dict[str, NDArray[Any]]:
    """Return a dataset's columns by name, as a `Predictor` takes them."""
    return {f.name: column for f, column in zip(dataset.features, dataset.columns, strict=True)}


def _with_missing_shares(profile: Profile, dataset: Dataset) -> Profile:
    """Add each column's weighted share of missing values, if the rows have weights."""
    if dataset.weights is None:
        return profile
    cells, columns = named_columns(dataset), dict(profile.columns)
    for name, column in profile.columns.items():
        if column.missing:
            share = np.average(is_missing(cells[name]), weights=dataset.weights)
            columns[name] = replace_fields(column, missing_share=round_significant(share, _DIGITS))
    return replace_fields(profile, columns=columns)


def _totals_by_leaf(leaves: NDArray[Any], dataset: Dataset) -> dict[int, RowTotals]:
    """Return the totals of each leaf that has rows, or nothing if a sum overflows."""
    n_ids, n_labels = int(leaves.max()) + 1, len(dataset.output.labels) or 1
    weights = np.ones(dataset.n_rows) if dataset.weights is None else dataset.weights
    cells = leaves.astype(np.int64) * n_labels
    if dataset.output.is_classifier:
        cells += dataset.target
    with np.errstate(all="ignore"):
        sums = [
            np.bincount(cells, amounts, n_ids * n_labels).reshape(n_ids, n_labels)
            for amounts in (weights, weights**2)
        ]
        moments = []
        if not dataset.output.is_classifier:
            means = np.bincount(leaves, weights * dataset.target) / sums[0][:, 0]
            deviations = dataset.target - means[leaves]
            moments = [means, np.bincount(leaves, weights * deviations**2) / sums[0][:, 0]]
    reached = np.flatnonzero(sums[0].any(axis=1))
    if not all(np.isfinite(figures[reached]).all() for figures in sums + moments):
        return {}
    rounded = partial(round_significant, digits=_DIGITS)
    return {
        leaf: RowTotals(
            tuple(map(rounded, sums[0][leaf])),
            tuple(map(rounded, sums[1][leaf])),
            *(rounded(moment[leaf]) for moment in moments),
        )
        for leaf in reached.tolist()
    }
