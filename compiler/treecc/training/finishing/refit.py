"""Refitting: giving the nodes of a tree new answers and statistics, once its splits are chosen."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecc.tables.dataset import Dataset
from treecc.training.common import Floats, Ints
from treecc.training.finishing.editable_tree import Draft, EditableTree
from treecc.training.grower.criteria import total_impurities
from treecc.training.job import TrainingJob
from treecc.training.recounting import label_totals, recount, totals
from treecc.training.single_tree import recipe_of


def refit_given_tree(draft: Draft, job: TrainingJob) -> Draft:
    """Recount every node of a tree that grew from the user's splits, on the job's rows.

    Answers and impurities are computed as the job's algorithm and criterion compute them.
    """
    tree, dataset, options = draft.tree, job.dataset, job.options
    recipe = recipe_of(options)
    leaves = tree.leaves_reached(dataset, options.threads)
    sums, means, variances = recount(tree, dataset, leaves)
    weights = sums.sum(axis=1)
    divisors = np.where(weights > 0, weights, 1.0)
    parents = tree.first_entries[tree.parents]

    if dataset.output.is_classifier:
        losses = total_impurities(sums, recipe.settings(options, dataset.output, dataset.n_rows))
        with np.errstate(invalid="ignore"):  # the nodes without rows are set below
            if recipe.smooth:
                values = recipe.smooth(sums, parents, dataset.n_rows)
            else:
                values = sums / weights[:, None]
    else:
        losses, values = np.nan_to_num(variances) * weights, means[:, None]
    for node in np.flatnonzero(weights == 0).tolist():  # parents come first
        values[node] = values[parents[node]]

    # The trainer's own splits keep their gain, which the candidates recorded there are rivals to.
    children = np.flatnonzero(tree.arrays.starts_node())[1:]
    child_losses = np.bincount(parents[children], losses[children], tree.n_nodes)
    gains = np.where(tree.is_split, np.maximum(losses - child_losses, 0.0) / divisors, np.nan)
    is_written = tree.is_split
    if tree.arrays.gain is not None:
        is_written &= np.isnan(tree.arrays.gain)
        gains = np.where(is_written, gains, tree.arrays.gain)

    tree = tree.with_statistics(
        value=values, impurity=losses / divisors, gain=gains, **_row_counts(tree, dataset, leaves)
    )
    written, rows = np.flatnonzero(is_written).tolist(), tree.rows_by_node(leaves)
    tree = _with_gaps(tree, written, dataset, rows)
    tree = _with_categories_seen(tree, written, dataset, rows)
    return draft.with_tree(tree.renumbered())


def refit_to_teacher(draft: Draft, job: TrainingJob) -> Draft:
    """Give each node the mean of the teacher's estimates there, and count only the real rows.

    A split is cut if it leaves a branch fewer real rows than `min_leaf`.
    """
    assert job.teacher is not None and job.transfer_set is not None
    tree, transfer_set, n_real = draft.tree, job.transfer_set, job.dataset.n_rows
    leaves = tree.leaves_reached(transfer_set, job.options.threads)
    weights = np.ones(len(leaves)) if transfer_set.weights is None else transfer_set.weights
    estimates = job.teacher.estimates(transfer_set)

    values = tree.arrays.value.copy()
    # The second pass overwrites the first, so synthetic rows count only where no real row does.
    for rows in (slice(None), slice(n_real)):
        weight = totals(tree, leaves[rows], weights[rows])[:, None]
        sums = [totals(tree, leaves[rows], (weights * column)[rows]) for column in estimates.T]
        np.divide(np.stack(sums, axis=1), weight, out=values, where=weight > 0)

    counts = _row_counts(tree, job.dataset, leaves[:n_real])
    is_for_unseen_values = tree.arrays.rows == 0
    is_small = (counts["rows"] < (job.options.min_leaf or 0)) & ~is_for_unseen_values
    is_cut = np.zeros(tree.n_nodes, np.bool_)
    is_cut[tree.parents[is_small]] = True
    tree = tree.with_statistics(value=values, **counts).cut(is_cut & tree.may_cut)
    origin = replace(draft.model.origin, rows=n_real)
    return draft.with_tree(tree, output=job.dataset.output, origin=origin)


def _row_counts(tree: EditableTree, dataset: Dataset, leaves: Ints) -> dict[str, Any]:
    """Return the fields `rows` and `counts` of the arrays, for rows that end at these leaves."""
    counts = label_totals(tree, dataset, leaves)
    return {
        "rows": counts.sum(axis=1).astype(np.int64),
        "counts": counts if dataset.output.is_classifier else None,
    }


def _with_gaps(
    tree: EditableTree, splits: Sequence[int], dataset: Dataset, rows: Sequence[NDArray[np.intp]]
) -> EditableTree:
    """Record the nearest training values on both sides, at those splits that have one threshold."""
    arrays = tree.arrays
    gaps: Floats = np.full((tree.n_nodes, 2), np.nan) if arrays.gap is None else arrays.gap.copy()
    n_entries = np.bincount(tree.first_entries, minlength=tree.n_nodes)
    for node in splits:
        threshold = arrays.threshold[node]
        if n_entries[node] == 1 and math.isfinite(threshold):
            cells = dataset.columns[arrays.feature[node]][rows[node]]
            below = cells[cells <= threshold].max(initial=-math.inf)
            above = cells[cells > threshold].min(initial=math.inf)
            if math.isfinite(below) and math.isfinite(above):
                gaps[node] = below, above
    return tree.with_statistics(gap=gaps)


def _with_categories_seen(
    tree: EditableTree, splits: Sequence[int], dataset: Dataset, rows: Sequence[NDArray[np.intp]]
) -> EditableTree:
    """List by name, at those splits, the categories that took the branch for all other values."""
    arrays = tree.arrays
    owners, codes, children = [], [], []
    for node in splits:
        column, child = arrays.feature[node], arrays.high[node]
        if not dataset.features[column].is_ordered:
            listed = arrays.route_code[arrays.route_start[node] : arrays.route_start[node + 1]]
            cells = dataset.columns[column][rows[child]]
            seen = np.setdiff1d(cells[cells >= 0], listed).tolist()
            owners += [node] * len(seen)
            codes += seen
            children += [child] * len(seen)
    return replace(tree, arrays=arrays.with_routes_added(owners, codes, children))
