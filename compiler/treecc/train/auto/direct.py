"""Growing once on the real rows, and pruning from the nodes' sums alone.

Nothing here sees a row, so it also serves tables that stay in a database. The sums must be in
rows' worth of evidence: scale weights to a mean of 1.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from treecc.ir import Output
from treecc.train.assembly import node_values
from treecc.train.grown import GrownTree
from treecc.train.kernels.layout import Floats
from treecc.train.options import TrainOptions
from treecc.train.presets import settings_for
from treecc.train.pruning import prune_by_cost_complexity
from treecc.train.settings import Settings

# Up to here there is too little evidence to tell noise from signal, so the tree fits the rows.
MOST_FITTED_ROWS = 40

_PLAIN = Settings("entropy", note_gains=True)
_ROWS_PER_LEAST_LEAF = 40
_LEAST_NUMERIC_LEAF = 8

_SIGNIFICANT_BITS = 7.0
_ERRORS_PER_NOISY_LEAF = 9.0
_LEAST_ERRORS_PER_LEAF = 0.5
_LOG_LOSS_SHARE = 0.05
_LEAST_ENTROPY = 0.28
_VARIANCES_PER_LEAF = 12.0
_R2_PER_LEAF = 4e-6

_PRIOR_ROWS = 2.0


def direct_settings(options: TrainOptions, output: Output, n_rows: int) -> Settings:
    preset = _PLAIN
    if n_rows > MOST_FITTED_ROWS and options.criterion is None:
        preset = replace(preset, cut_cost=1.0, group_cost=1.0)
    if n_rows > MOST_FITTED_ROWS and not output.is_classifier:
        preset = replace(preset, min_leaf=min(_LEAST_NUMERIC_LEAF, n_rows // _ROWS_PER_LEAST_LEAF))
    return settings_for(options, output, preset)


def pruned_from_sums(tree: GrownTree, options: TrainOptions, n_rows: int) -> GrownTree:
    if options.ccp_alpha:
        return prune_by_cost_complexity(tree, options.ccp_alpha)
    if options.ccp_alpha is not None or n_rows <= MOST_FITTED_ROWS:
        return tree
    costs = _numeric_costs(tree) if tree.is_numeric else _class_costs(tree)
    return tree.cut_to(tree.cheapest_splits(costs))


def leaf_values(tree: GrownTree, n_rows: int) -> Floats:
    """Each node's mean or class shares, the shares drawn a little toward its parent's."""
    values = node_values(tree)
    if n_rows <= MOST_FITTED_ROWS or tree.is_numeric:
        return values
    parents, weights, depths = tree.parents, tree.weights, tree.nodes["depth"]
    # A pull weaker than the lead of a node's first class leaves its label as it is.
    leaders = np.sort(tree.sums, axis=1)[:, -2:]
    lead = leaders[:, -1] - leaders[:, 0]
    pull = np.where(lead > 0, np.minimum(_PRIOR_ROWS, 0.9 * lead), 0.0)
    trust = (weights / (weights + pull))[:, None]
    starts = np.searchsorted(depths, np.arange(1, depths[-1] + 2)).tolist()
    for level in map(slice, starts, starts[1:]):
        values[level] = trust[level] * values[level] + (1 - trust[level]) * values[parents[level]]
    return values


def entropy_bits(sums: Floats) -> Floats:
    """The bits needed to spell out the labels of each node's rows."""
    shares = sums / np.maximum(sums.sum(axis=1, keepdims=True), 1e-300)
    bits: Floats = -(sums * np.log2(np.where(shares > 0, shares, 1.0))).sum(axis=1)
    return bits


def class_losses(tree: GrownTree, log_loss_share: float) -> Floats:
    """Each node's errors as a leaf, mixed with a log loss that counts more for rarer classes.

    The log loss keeps the splits that rank a rare class without ever making it the majority.
    """
    weights, losses = tree.weights, np.zeros(len(tree.nodes))
    present = tree.sums.T[tree.sums[0] > 0]
    for own in present:
        bits = entropy_bits(np.stack((own, weights - own), axis=1))
        losses += bits / max(bits[0] / weights[0], _LEAST_ENTROPY) ** 2
    errors = weights - tree.sums.max(axis=1)
    mixed: Floats = (1 - log_loss_share) * errors + log_loss_share * losses / len(present)
    return mixed


def _class_costs(tree: GrownTree) -> Floats:
    """A leaf's price rises with the share of the labels that no significant split explains."""
    bits = entropy_bits(tree.sums)
    significant = tree.cut_to(tree.cheapest_splits(bits + _SIGNIFICANT_BITS))
    noise = entropy_bits(significant.sums[~significant.is_split]).sum() / max(bits[0], 1e-300)
    price = max(_ERRORS_PER_NOISY_LEAF * noise, _LEAST_ERRORS_PER_LEAF)
    return class_losses(tree, _LOG_LOSS_SHARE) + float(price)


def _numeric_costs(tree: GrownTree) -> Floats:
    """Squared error, and a price per leaf: what chance could gain there, and a sliver of R²."""
    variance = np.nan_to_num(tree.nodes["impurity"])
    errors = variance * tree.weights
    costs: Floats = errors + _VARIANCES_PER_LEAF * variance[tree.parents] + _R2_PER_LEAF * errors[0]
    return costs
