"""Pruning on a validation table: pre-pruning, or post-pruning (reduced-error pruning).

No split depends on the validation rows. So pre-pruning can cut a grown tree from the root down,
and still give the very tree that stopping its growth would.
"""

from __future__ import annotations

import numpy as np

from treecc.ir import Output
from treecc.ir.model import PruningDecision, PruningTrace
from treecc.options.training import TrainOptions
from treecc.tables.dataset import Dataset
from treecc.training.common import TIE, Floats, Ints
from treecc.training.finishing.editable_tree import Draft, EditableTree
from treecc.training.pruning.best_subtrees import label_costs
from treecc.training.recounting import label_totals, totals


def prune_on_validation(draft: Draft, validation: Dataset, options: TrainOptions) -> Draft:
    """Cut each of the trainer's splits that does not lower the error on the validation rows.

    The model's `pruning` records every decision.
    """
    tree, output = draft.tree, draft.model.output
    leaves = tree.leaves_reached(validation, options.threads)
    weights = np.ones(validation.n_rows) if validation.weights is None else validation.weights
    if output.is_classifier:
        weights = weights * label_costs(output)[validation.target]
        errors = _misclassified_weights(tree, leaves, validation, weights, output)
    else:
        errors = _squared_errors(tree, leaves, validation, weights)

    is_pre = options.prune == "pre"
    errors_if_cut = np.where(tree.is_given, np.inf, errors)
    # Pre-pruning judges a split by its children, and post-pruning by the best leaves below it.
    child_errors = errors if is_pre else tree.cheapest_subtree(errors_if_cut)[0]
    errors_if_kept = np.bincount(tree.parents[1:], child_errors[1:], len(errors))
    helps = errors_if_cut > errors_if_kept + TIE * np.abs(errors_if_kept)
    is_cut = tree.is_split & ~helps

    # Replay the decisions in the order in which a person would make them.
    unpruned_error = errors[~tree.is_split].sum()
    if is_pre:
        nodes = tree.level_order(helps)
        nodes = nodes[tree.may_cut[nodes]]
        first_error = errors[tree.remaining(tree.may_cut) & ~tree.is_given].sum()
        changes, is_applied = (errors_if_kept - errors)[nodes], helps[nodes]
    else:
        nodes, depths = np.flatnonzero(tree.may_cut), tree.summed_downwards(tree.is_split)
        nodes = nodes[np.argsort(-depths[nodes], kind="stable")]
        first_error = unpruned_error
        changes, is_applied = (errors - errors_if_kept)[nodes], is_cut[nodes]
    running_errors = first_error + np.append(0.0, (changes * is_applied).cumsum())

    def scores(total_errors: Floats) -> list[float]:
        """Return the accuracy or the RMSE that each total error amounts to."""
        means = np.maximum(total_errors, 0.0) / weights.sum()
        return list((1 - means if output.is_classifier else np.sqrt(means)).tolist())

    *before, pruned_score = scores(running_errors)
    after = scores(running_errors[:-1] + changes)
    ids = tree.arrays.node_ids()[nodes].tolist()
    rows = totals(tree, leaves)[nodes].astype(np.int64).tolist()
    trace = PruningTrace(
        is_pre=is_pre,
        measure=_measure_name(output, validation),
        rows=validation.n_rows,
        unpruned=scores(np.array([unpruned_error]))[0],
        pruned=pruned_score,
        tree=draft.model.trees[0],
        decisions=tuple(map(PruningDecision, ids, rows, before, after, helps[nodes].tolist())),
    )
    return draft.with_tree(tree.cut(is_cut), pruning=trace)


def _measure_name(output: Output, validation: Dataset) -> str:
    """Return what the pruning trace calls its validation score."""
    if not output.is_classifier:
        return "RMSE"
    if output.costs or output.cutoffs:
        return "cost-weighted accuracy"
    return "accuracy" if validation.weights is None else "weighted accuracy"


def _with_overrides(tree: EditableTree, answers: Floats) -> Floats:
    """Return each node's answer, or in its place the one that the user set."""
    overrides = tree.arrays.override
    return answers if overrides is None else np.where(np.isnan(overrides), answers, overrides)


def _misclassified_weights(
    tree: EditableTree, leaves: Ints, validation: Dataset, weights: Floats, output: Output
) -> Floats:
    """Return the weight of the validation rows that each node would get wrong as a leaf."""
    labels = np.array([output.label_index(value) for value in tree.arrays.value.tolist()])
    labels = _with_overrides(tree, labels).astype(np.intp)
    weight_by_label = label_totals(tree, validation, leaves, weights)
    weight_by_label[np.arange(len(labels)), labels] = 0.0
    misclassified: Floats = weight_by_label.sum(axis=1)
    return misclassified


def _squared_errors(
    tree: EditableTree, leaves: Ints, validation: Dataset, weights: Floats
) -> Floats:
    """Return the weighted squared error that each node would have as a leaf."""
    means = tree.arrays.value[:, 0]
    # Measuring from the root's mean keeps large squares from drowning their differences.
    offsets, answers = validation.target - means[0], _with_overrides(tree, means) - means[0]
    weight, total, squares = (totals(tree, leaves, weights * offsets**power) for power in range(3))
    errors: Floats = squares - 2 * answers * total + answers**2 * weight
    return errors
