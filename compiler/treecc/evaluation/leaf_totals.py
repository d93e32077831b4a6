"""Records the totals of the training rows in each leaf, where the nodes' own figures fall short."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from msgspec.structs import replace as replace_fields
from numpy.typing import NDArray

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
    origin, algorithm = model.origin, algorithm_of(model.origin)
    is_smoothed = not model.output.is_classifier and (
        (algorithm and algorithm.smooths_leaves) or origin.pooled_leaves or model.output.scorecard
    )
    has_segments = len(model.trees) == 1 or model.output.scorecard
    if model.profile is None:
        return model
    profile = _with_missing_shares(model.profile, dataset)
    if has_segments and (dataset.weights is not None or is_smoothed):
        leaves = Predictor(model).leaves(named_columns(dataset), dataset.n_rows)
        by_tree = tuple(_totals_by_leaf(reached, dataset) for reached in leaves.T)
        profile = replace_fields(profile, leaves=by_tree)
    return replace(model, profile=profile)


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
            columns[name] = replace_fields(column, missing_share=_rounded(share))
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
    return {
        leaf: RowTotals(
            tuple(map(_rounded, sums[0][leaf])),
            tuple(map(_rounded, sums[1][leaf])),
            *(_rounded(moment[leaf]) for moment in moments),
        )
        for leaf in reached.tolist()
    }


def _rounded(number: float) -> float:
    return float(f"{number:.{_DIGITS}g}")
