"""Telling real splits from chance, by the sums in a tree's nodes alone.

A split is significant if it saves more bits of log loss than it takes to name it among all the
splits that were tried, plus a margin. This is a likelihood-ratio test with Bonferroni's correction.
Nothing here reads a row, so it also serves tables that stay in a database.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from treecc.training.common import Floats, Ints
from treecc.training.grower.grown_tree import GrownTree

_MARGIN_BITS = 4.0  # pure noise then passes the test in about one table of a hundred
_BITS_PER_FURTHER_CLASS = 1.5  # each class past the second gives chance more to work with
# Neighbouring thresholds part the rows almost alike, so more of them are no further chances.
_MAX_DISTINCT_THRESHOLDS = 64
_CHI_SQUARED_PER_BIT = 2 * math.log(2)


@dataclass(frozen=True)
class SignificanceTest:
    """The test for the trees that are grown on one table."""

    # For each feature, how many rows give the evidence of one independent row.
    design_effects: Floats

    @classmethod
    def of_independent_rows(cls, n_features: int) -> SignificanceTest:
        """Return the test for a table that has no groups or copies."""
        return cls(np.ones(n_features))

    def prune(self, tree: GrownTree, strictness: float = 1.0) -> GrownTree:
        """Return the subtree of significant splits. A weak split stays if those below pay for it.

        `strictness` scales the price of every split.
        """
        costs = tree.impurities + self._prices_above(tree, strictness)
        return tree.subtree(tree.cheapest_splits(costs))

    def prune_given_noise(self, tree: GrownTree) -> GrownTree:
        """Prune as `prune` does, but more leniently if the classes are nearly free of noise.

        Where significant splits explain most of the labels, further splits are seldom chance.
        """
        significant = self.prune(tree)
        if tree.is_numeric or not significant.is_split[0]:
            return significant
        unexplained = significant.impurities[~significant.is_split].sum() / tree.impurities[0]
        return self.prune(tree, strictness=min(1.0, 2 * unexplained))

    def least_costs(self, tree: GrownTree) -> Floats:
        """Return, for each node, the impurity of its best subtree plus the price of its splits."""
        above = self._prices_above(tree, 1.0)
        costs: Floats = tree.cheapest_subtree(tree.impurities + above)[0] - above
        return costs

    def expected_error(self, tree: GrownTree) -> float:
        """Return a cautious estimate of the squared error on new rows, as a share of the root's.

        It is the error on the training rows, raised in proportion to twice the splits' price.
        """
        is_leaf, errors = ~tree.is_split, tree.squared_errors
        price = self._prices_above(tree, 1.0)[is_leaf].sum()
        return float(errors[is_leaf].sum() / errors[0] * (1 + 2 * price / tree.impurities[0]))

    def _prices_above(self, tree: GrownTree, strictness: float) -> Floats:
        """Return each node's share of the prices of the splits above it, in units of impurity."""
        prices = self._bits(tree, strictness) * self.design_effects[tree.nodes["feature"]]
        if tree.is_numeric:
            prices = _in_squared_error(prices, tree)
        return tree.summed_downwards(prices, 0.5)

    def _bits(self, tree: GrownTree, strictness: float) -> Floats:
        """Return the bits of evidence that each node's split needs."""
        n_categories = tree.nodes["n_routes"]
        n_thresholds = np.clip(tree.nodes["n_entries"] - 1, 1, _MAX_DISTINCT_THRESHOLDS)
        n_thresholds[n_categories > 0] = 1
        bits = np.log2(len(self.design_effects) * n_thresholds) + _MARGIN_BITS
        if not tree.is_numeric:
            bits += _BITS_PER_FURTHER_CLASS * (np.count_nonzero(tree.sums, axis=1) - 2)
        # Categories can be grouped in 2 ** (n - 1) - 1 ways. A tree that memorises them looks free
        # of noise, so this part is never lowered.
        n_free = np.maximum(n_categories - 1, 1)
        needed: Floats = strictness * bits + n_free + np.log2(1 - 0.5**n_free)
        return needed


def left_and_right(tree: GrownTree) -> tuple[Ints, Ints]:
    """Return each node's two children. A leaf gets node 0 for both, so that they can index."""
    left = tree.children.first * tree.is_split
    return left, left + tree.is_split


def _in_squared_error(bits: Floats, tree: GrownTree) -> Floats:
    """Convert each split's price from bits to squared error, given the variance of its rows."""
    weights, errors = tree.weights, tree.impurities
    variances = errors / weights
    left, right = left_and_right(tree)
    # A few large values make a small branch look different. Welch's test sees through that, by
    # giving each branch its own variance.
    welch_variances = (variances[left] * weights[right] + variances[right] * weights[left]) / (
        weights[left] + weights[right]
    )
    plain_prices = _CHI_SQUARED_PER_BIT * bits * variances
    welch_prices = _CHI_SQUARED_PER_BIT * bits * np.maximum(welch_variances, variances)
    # At worst such a split forfeits its own gain, so that it cannot take real splits down with it.
    gains = np.maximum(errors - errors[left] - errors[right], 0.0)
    prices: Floats = np.minimum(welch_prices, plain_prices + gains)
    return prices
