"""Which splits `auto` keeps, and what its leaves say, from the nodes' sums alone.

Nothing here sees a row, so it also serves tables that stay in a database.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from treecc.ir import Output
from treecc.options.training import TrainOptions
from treecc.training.common import TIE, Floats, Ints
from treecc.training.grower.grown_tree import GrownTree, node_values
from treecc.training.grower.settings import ENTROPY, UNLIMITED, Settings, settings_for
from treecc.training.pruning.best_subtrees import BestSubtrees, Loss
from treecc.training.pruning.cost_complexity import with_spare_leaves

# Up to here there is too little evidence to tell noise from signal, so the tree fits the rows.
MAX_FITTED_ROWS = 40
MIN_ROWS_FOR_A_MEAN = 5

# What twice the leaves must take off the square root of the loss, which is 1 for a lone leaf.
_PRICE_FOR_CLASSES, _PRICE_FOR_NUMBERS = 0.0113, 0.008
_MAX_GROWN_LEAVES = 4_000
_PRIOR_ROWS = 2.0


def auto_settings(options: TrainOptions, output: Output, n_rows: int) -> Settings:
    preset = Settings(ENTROPY, record_candidates=True, place_rows=True)
    if n_rows > MAX_FITTED_ROWS and options.criterion is None:
        preset = preset._replace(threshold_penalty=1.0, group_penalty=1.0)
    if n_rows > MAX_FITTED_ROWS and not output.is_classifier:
        preset = preset._replace(min_leaf=MIN_ROWS_FOR_A_MEAN)
    if n_rows > _MAX_GROWN_LEAVES and options.ccp_alpha is None:
        preset = preset._replace(max_leaves=_MAX_GROWN_LEAVES)
    return with_spare_leaves(settings_for(options, output, preset), options)


class Significance:
    """Judges trees on real rows by the bits that it takes to write down the tree, then the targets.

    No tree makes noise shorter, so a split that saves more bits than it takes is real. `evidence`
    is the number of independent rows that a weight of 1 is worth.
    """

    def __init__(
        self,
        tree: GrownTree,
        output: Output,
        n_features: int,
        is_small: bool,
        evidence: float = 1.0,
    ) -> None:
        self._n_features, self._evidence, self._discount = n_features, evidence, 1.0
        self._loss, self._impurity = Loss(tree, output, is_small), tree.impurities[0] or 1.0
        if not tree.is_numeric:
            # Where the real splits leave little noise, there is little to be fooled by.
            real = self._shortest(tree)
            noise = real.impurities[~real.is_split].sum() / self._impurity
            self._discount = min(1.0, 2 * noise) ** 2

    def judge(self, tree: GrownTree) -> tuple[GrownTree, Floats]:
        """The real splits, and each node's loss as a leaf with what new rows will add to it."""
        tree = self._shortest(tree)
        memorised = self._owed(tree, 0.0) / self._impurity  # by the sides of categories
        return tree, self._loss(tree) + memorised + self._loss.of_an_error / 2 / self._evidence

    def expected_error(self, tree: GrownTree) -> float:
        """A cautious guess at the squared error on new rows, as a share of a lone leaf's."""
        squares, is_leaf = tree.squared_errors, ~tree.is_split
        owed = self._owed(tree, 1.0)[is_leaf].sum()
        return float(squares[is_leaf].sum() / (squares[0] or 1.0) + owed / self._impurity)

    def _shortest(self, tree: GrownTree) -> GrownTree:
        return tree.subtree(
            tree.cheapest_splits(tree.impurities + self._owed(tree, self._discount))
        )

    def _owed(self, tree: GrownTree, discount: float) -> Floats:
        """Each node's part of what the splits above it take to write down, as an impurity."""
        cuts = np.maximum(tree.nodes["n_entries"] * tree.is_split - 1, 1)
        is_grouped = tree.nodes["n_routes"] > 0
        # The column and the threshold, one more leaf with its numbers, and each category's side.
        choice = np.log2(self._n_features * np.where(is_grouped, 1, cuts))
        n_numbers = 1 if tree.is_numeric else np.count_nonzero(tree.sums, axis=1) - 1
        leaf = 2 + n_numbers * np.log2(1 + tree.weights * self._evidence) / 2
        prices = (discount * (choice + leaf) + is_grouped * (cuts - 1)) / self._evidence
        if tree.is_numeric:
            prices *= 2 * math.log(2) * tree.impurities / tree.weights  # a bit, in squared error
        return tree.summed_downwards(prices, 0.5)


class SizeRule(NamedTuple):
    """The best tree within the user's limit, or else one that is not worth doubling."""

    max_leaves: int
    price_of_doubling: float

    @classmethod
    def of(cls, options: TrainOptions, output: Output) -> SizeRule:
        if options.max_leaves:
            return cls(min(options.max_leaves, UNLIMITED), 0.0)
        return cls(UNLIMITED, _PRICE_FOR_CLASSES if output.is_classifier else _PRICE_FOR_NUMBERS)

    def best(self, subtrees: BestSubtrees) -> tuple[int, float]:
        """The number of leaves, and what one more would have to save."""
        errors = np.sqrt(np.maximum(subtrees.losses(), 0.0))
        costs = errors + self.price_of_doubling * np.log2(np.arange(1, len(errors) + 1))
        size = int(np.argmax(costs <= costs.min() + TIE)) + 1
        return size, 2 * errors[size - 1] * self.price_of_doubling / math.log(2) / size + TIE

    def pruned(self, tree: GrownTree, losses: Floats) -> GrownTree:
        subtrees = BestSubtrees(tree, losses, self.max_leaves)
        return tree.subtree(subtrees.allotment(self.best(subtrees)[0]) > 1)


def smoothed_shares(sums: Floats, parents: Ints, n_rows: int) -> Floats:
    """Each node's class shares, drawn a little toward its parent's. Node 0 holds all `n_rows`."""
    weights = sums.sum(axis=1, keepdims=True)
    shares: Floats = sums / weights
    if n_rows <= MAX_FITTED_ROWS or sums.shape[1] == 1:
        return shares
    # A pull weaker than the lead of a node's first class leaves its label as it is.
    lead = np.diff(np.sort(sums, axis=1)[:, -2:])
    pull = np.minimum(_PRIOR_ROWS * weights[0] / n_rows, 0.9 * lead)
    shares += pull / (weights + pull) * (shares[parents] - shares)
    # One row's worth of doubt, spread evenly, so that no class is ever ruled out.
    hedged: Floats = (shares * n_rows + 1 / sums.shape[1]) / (n_rows + 1)
    return hedged


def auto_values(tree: GrownTree, n_rows: int) -> Floats:
    return (
        node_values(tree) if tree.is_numeric else smoothed_shares(tree.sums, tree.parents, n_rows)
    )
