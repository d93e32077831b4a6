"""How much less evidence a table holds than its rows suggest, if they come in groups or copies."""

from __future__ import annotations

import numpy as np

from treecc.training.auto.interactions import target_as_number
from treecc.training.common import Floats
from treecc.training.folds import Groups
from treecc.training.single_tree import MemorySource


def design_effects(source: MemorySource, groups: Groups | None) -> Floats:
    """Return, for each feature, how many rows give the evidence of one independent row.

    This is Moulton's factor. It is large where the rows of a group agree both in their target and
    in the feature, as copies do.
    """
    dataset = source.dataset
    effects = np.ones(len(dataset.features))
    if groups is None:
        return effects
    deviations = target_as_number(dataset)
    if dataset.weights is not None:
        deviations *= dataset.weights
    # The variance of the target's sum, over what it would be for independent rows.
    of_target = (np.bincount(groups, deviations) ** 2).sum() / (deviations**2).sum()
    if of_target <= 1:
        return effects
    if dataset.groups is None:  # the groups are copies, which agree in every feature
        return np.full(len(effects), of_target)
    for feature, codes in enumerate(source.grower.binned.table.codes.T):
        effects[feature] += (of_target - 1) * _intraclass_correlation(codes, groups)
    return effects


def _intraclass_correlation(values: Floats, groups: Groups) -> float:
    """Return how far the values of a group agree, from 0 (as by chance) to 1 (all equal)."""
    sizes = np.bincount(groups)
    means = np.bincount(groups, values) / np.maximum(sizes, 1)
    degrees_of_freedom = len(values) - np.count_nonzero(sizes)
    within = ((values - means[groups]) ** 2).sum() / max(degrees_of_freedom, 1)
    return max(0.0, 1 - float(within / (values.var(ddof=1) or 1.0)))
