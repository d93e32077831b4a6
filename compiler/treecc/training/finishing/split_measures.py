"""Measures the gain ratio and Gini index of each candidate split, for `show --gains`.

The search keeps only a candidate's gain and threshold, so this counts its branches again. It does
so only for a table that a student might work through by hand.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from treecc.explain.criteria import split_measures
from treecc.ir import Candidate, Feature, ModelIR, Value
from treecc.ir.profile import SplitMeasures
from treecc.tables.dataset import MISSING_CODE, Column, Dataset
from treecc.training.common import Floats
from treecc.training.job import TrainingJob

_MAX_CELLS = 1_000


def candidate_measures(model: ModelIR, job: TrainingJob) -> dict[int, dict[str, SplitMeasures]]:
    """Return the measures of a single tree's candidates, by node id and then by column."""
    dataset, tree = job.dataset.only(model.feature_named), model.trees[0]
    is_small = dataset.n_rows * len(dataset.columns) <= _MAX_CELLS
    if tree.arrays.candidates is None or not (model.output.is_classifier and is_small):
        return {}
    recipe = job.options.method.load()
    shares_missing = recipe.settings(job.options, model.output, dataset.n_rows).share_missing
    cells = {f.name: _values(f, c) for f, c in zip(dataset.features, dataset.columns, strict=True)}
    found: dict[int, dict[str, SplitMeasures]] = {}
    # The weight that each row has at each node that is still to visit. It is 0 for most rows.
    pending: dict[int, Floats] = {}
    everyone = np.ones(dataset.n_rows) if dataset.weights is None else dataset.weights
    for node, branches in tree.adjacency():
        weights = pending.pop(node.id, everyone)
        if node.feature is None:
            continue
        for candidate in node.candidates:
            measures = _measure(candidate, cells[candidate.feature], weights, dataset)
            if measures:
                found.setdefault(node.id, {})[candidate.feature] = measures
        tested = cells[node.feature]
        is_shared = np.array([shares_missing and value is None for value in tested])
        known = weights[~is_shared].sum() or 1.0
        for child, values in branches.items():
            own = weights * [value in values for value in tested] * ~is_shared
            # C4.5 sends a row with a missing value down every branch, in proportion to the others.
            pending[child] = own + weights * is_shared * own.sum() / known
    return found


def _values(feature: Feature, column: Column) -> list[Value | None]:
    """Return a column's numbers or categories, with None where one is missing."""
    if feature.is_ordered:
        return [None if np.isnan(number) else number for number in column.tolist()]
    return [None if code == MISSING_CODE else feature.categories[code] for code in column.tolist()]


def _measure(
    candidate: Candidate, cells: list[Any], weights: Floats, dataset: Dataset
) -> SplitMeasures | None:
    """Return a candidate's measures, or None if it is not a split by value or at a threshold."""
    by_branch: dict[object, list[float]] = {}
    for cell, label, weight in zip(cells, dataset.target.tolist(), weights.tolist(), strict=True):
        is_compared = cell is not None and candidate.threshold is not None
        branch = cell > candidate.threshold if is_compared else cell
        by_branch.setdefault(branch, [0.0] * len(dataset.output.labels))[label] += weight
    missing_apart = split_measures(list(by_branch.values()), candidate.gain)
    missing = sum(by_branch.pop(None, ()))
    return missing_apart or split_measures(list(by_branch.values()), candidate.gain, missing)
