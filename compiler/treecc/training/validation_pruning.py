"""Pruning a tree on a validation table: from the root down, or from the leaves up.

No split depends on the validation rows. So cutting a finished tree from the root down gives the
very tree that stopping its growth would.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from treecc.ir import ModelIR, Output, Tree
from treecc.ir.model import PruningDecision, PruningTrace
from treecc.options.training import TrainOptions
from treecc.tables.dataset import Dataset
from treecc.training.common import TIE, Floats, Ints
from treecc.training.finished_tree import FinishedTree
from treecc.training.subtrees import label_costs


def without_own_pruning(options: TrainOptions) -> TrainOptions:
    """A validation table takes the place of C4.5's estimate of the errors."""
    is_estimated = options.algorithm == "c45" and options.ccp_alpha is None
    return replace(options, ccp_alpha=0.0) if is_estimated else options


def prune_on_validation(
    model: ModelIR, validation: Dataset, options: TrainOptions, given: Tree | None = None
) -> ModelIR:
    """Keep a split only if the validation rows are better off with it, or if it is `given`."""
    tree, output = FinishedTree(model.trees[0], given), model.output
    leaves = tree.leaves_reached(validation, options.threads)
    weights = np.ones(validation.n_rows) if validation.weights is None else validation.weights
    if output.is_classifier:
        weights = weights * label_costs(output)[validation.target]
        errors = _missed(tree, leaves, validation, weights, output)
    else:
        errors = _squared_errors(tree, leaves, validation, weights)

    is_pre = options.prune == "pre"
    as_leaf = np.where(tree.is_split & ~tree.may_cut, np.inf, errors)
    # What each split's rows lose with it: at its children, or at the leaves that remain below it.
    remaining = errors if is_pre else tree.cheapest_subtree(as_leaf)[0]
    with_split = np.bincount(tree.parents[1:], remaining[1:], len(errors))
    helps = as_leaf > with_split + TIE * np.abs(with_split)
    is_cut = tree.is_split & ~helps

    if is_pre:
        nodes = tree.level_order(helps)
        nodes = nodes[tree.may_cut[nodes]]
        start = errors[tree.reached(tree.may_cut) & (tree.may_cut | ~tree.is_split)].sum()
        changes, is_made = (with_split - errors)[nodes], helps[nodes]
    else:
        nodes = np.flatnonzero(tree.may_cut)
        nodes = nodes[np.argsort(-tree.summed_downwards(tree.is_split)[nodes], kind="stable")]
        start = errors[~tree.is_split].sum()
        changes, is_made = (errors - with_split)[nodes], is_cut[nodes]
    running = start + np.append(0.0, (changes * is_made).cumsum())

    def scores(losses: Floats) -> list[float]:
        means = np.maximum(losses, 0.0) / weights.sum()
        return list((1 - means if output.is_classifier else np.sqrt(means)).tolist())

    *before, final = scores(running)
    unpruned = scores(errors[~tree.is_split].sum(keepdims=True))[0]
    rows = tree.totals(leaves, None)[nodes].astype(np.int64).tolist()
    after, kept = scores(running[:-1] + changes), helps[nodes].tolist()
    decisions = tuple(map(PruningDecision, tree.ids[nodes].tolist(), rows, before, after, kept))
    measure = _measure(output, validation)
    trace = PruningTrace(is_pre, measure, validation.n_rows, unpruned, final, tree.tree, decisions)
    return replace(model, trees=(tree.cut(is_cut),), pruning=trace)


def _measure(output: Output, validation: Dataset) -> str:
    if not output.is_classifier:
        return "RMSE"
    if output.costs or output.cutoffs:
        return "cost-weighted accuracy"
    return "accuracy" if validation.weights is None else "weighted accuracy"


def _answers(tree: FinishedTree, own: Floats) -> Floats:
    overrides = tree.arrays.override
    return own if overrides is None else np.where(np.isnan(overrides), own, overrides)


def _missed(
    tree: FinishedTree, leaves: Ints, validation: Dataset, weights: Floats, output: Output
) -> Floats:
    """The weight that each node would get wrong as a leaf."""
    own = np.array(list(map(output.label_index, tree.arrays.value.tolist())))
    at_stake = tree.label_totals(leaves, validation, weights)
    at_stake[np.arange(len(own)), _answers(tree, own).astype(np.intp)] = 0.0
    missed: Floats = at_stake.sum(axis=1)
    return missed


def _squared_errors(
    tree: FinishedTree, leaves: Ints, validation: Dataset, weights: Floats
) -> Floats:
    origin = tree.arrays.value[0, 0]  # keeps the squares from drowning their differences
    offsets, answers = validation.target - origin, _answers(tree, tree.arrays.value[:, 0]) - origin
    weight, total, squares = (tree.totals(leaves, weights * offsets**n) for n in range(3))
    errors: Floats = squares - 2 * answers * total + answers**2 * weight
    return errors
