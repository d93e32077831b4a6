"""Fitting the values of all the trees' nodes together, by ridge regression with Newton's method."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecc._support.jit import Kernel
from treecc.training.common import Floats
from treecc.training.scorecard.tree_sum import TreeSum

# A step's prior, as one over its variance: in log-odds, or in the target's standard deviation.
_CLASS_PRECISION, _NUMBER_PRECISION = 10.0, 30.0
_INTERACTION_SHRINKAGE = 3.0  # times that, for a step that depends on two columns or more

_MAX_HALVINGS = 10
_MAX_ITERATIONS = 25
_TOLERANCE = 1e-3  # in units of the score; a point is about 0.03
_TINY = 1e-12


class FitTargets(NamedTuple):
    """What the rows' scores are fitted to."""

    # (scores, rows): standardised numbers, or the probability of the second label or of each.
    targets: Floats
    weights: Floats
    is_classifier: bool
    min_noise: float  # observed labels are at least as noisy as their probabilities say

    def take(self, rows: NDArray[np.bool_]) -> FitTargets:
        return self._replace(targets=self.targets[:, rows], weights=self.weights[rows])


class RidgeFit:
    """The coefficients of a `TreeSum`, and each row's gradients and hessians under them."""

    def __init__(self, trees: TreeSum, outcomes: FitTargets, coefficients: Floats) -> None:
        """`coefficients` is (scores, coefficients), and may lack those of the latest splits."""
        self._trees, self._outcomes = trees, outcomes
        self.coefficients = coefficients
        self._pad()
        self._accept(self.coefficients, *self._evaluate(self.coefficients))

    @property
    def ridge(self) -> float:
        """The penalty on the square of a step, in units of hessian."""
        return self.noise * (
            _CLASS_PRECISION if self._outcomes.is_classifier else _NUMBER_PRECISION
        )

    @property
    def node_values(self) -> Floats:
        """(nodes, scores). The root's value is the intercept."""
        return self._trees.design @ self.coefficients.T

    def converge(self) -> None:
        """Take Newton steps until they no longer change a point."""
        for _ in range(_MAX_ITERATIONS):
            if self.improve() < _TOLERANCE:
                break

    def improve(self) -> float:
        """Take one Newton step, halved until the loss falls. Return the largest change."""
        self._pad()
        start = self.coefficients
        steps_and_penalties = [self._newton_step(score) for score in range(len(start))]
        step, penalties = np.array(steps_and_penalties).swapaxes(0, 1)
        if len(start) > 1:
            step *= (len(start) - 1) / len(start)  # each class's step also lowers the others
        before = self._loss + (penalties * start**2).sum() / 2
        for _ in range(_MAX_HALVINGS):
            trial = start + step
            loss, predictions = self._evaluate(trial)
            if loss + (penalties * trial**2).sum() / 2 <= before:
                self._accept(trial, loss, predictions)
                return float(np.abs(step).max())
            step /= 2
        return 0.0

    def _pad(self) -> None:
        """Give each split that has no coefficient yet one of zero."""
        n_scores, known = self.coefficients.shape
        new = np.zeros((n_scores, len(self._trees.splits) + 1 - known))
        self.coefficients = np.concatenate([self.coefficients, new], axis=1)

    def _newton_step(self, score: int) -> tuple[Floats, Floats]:
        """Return the step of one score's coefficients, and the penalties that it assumes."""
        design, start = self._trees.design, self.coefficients[score]
        pairs, by_node = np.zeros((len(design), len(design))), np.zeros(len(design))
        leaves = self._trees.leaves
        sum_leaf_pairs(leaves, self.hessians[score], self.gradients[score], pairs, by_node)
        half = design.T @ pairs @ design
        gram, gradients = half + half.T, by_node @ design

        penalties = self.ridge * np.where(self._trees.is_interaction, _INTERACTION_SHRINKAGE, 1.0)
        penalties[0] = _TINY
        if self._outcomes.is_classifier:
            # The prior would shrink a large step far more than the data allow, and further splits
            # would have to make up for it. So a step shrinks by one standard error at most (Efron
            # and Morris, 1971). A number's large steps need no limit, since they lower the noise.
            shrunk = start + np.linalg.solve(
                gram + np.diag(penalties), gradients - penalties * start
            )
            limits = np.sqrt(self.noise * gram.diagonal()) / (np.abs(shrunk) + _TINY)
            penalties = np.minimum(penalties, limits + _TINY)
        curvature, slope = gram + np.diag(penalties), gradients - penalties * start
        step: Floats = np.linalg.solve(curvature, slope)

        # An active set method: a step of the wrong sign is held at zero, the worst one first.
        directions, is_held = np.array(self._trees.directions), np.zeros(len(start), np.bool_)
        while (signed := directions * (start + step)).min() < 0:
            is_held[signed.argmin()] = True
            free = ~is_held
            step = np.where(is_held, -start, 0.0)
            rest = (slope - curvature @ step)[free]
            step[free] = np.linalg.solve(curvature[np.ix_(free, free)], rest)
        return step, penalties

    def _evaluate(self, coefficients: Floats) -> tuple[float, Floats]:
        """Return the loss, and each row's probabilities or number as (scores, rows)."""
        targets, weights = self._outcomes.targets, self._outcomes.weights
        scores = np.zeros(targets.shape)
        add_leaf_values(self._trees.leaves, coefficients @ self._trees.design.T, scores)
        if not self._outcomes.is_classifier:
            return float((weights * (targets - scores) ** 2).sum()) / 2, scores
        # A step that overflows has an infinite loss, and is halved.
        with np.errstate(all="ignore"):
            odds = np.exp(scores)
            total = 1 + odds[0] if len(odds) == 1 else odds.sum(axis=0)
            losses = np.log(total) - (targets * scores).sum(axis=0)
            return float((weights * losses).sum()), odds / total

    def _accept(self, coefficients: Floats, loss: float, predictions: Floats) -> None:
        """Make these coefficients the current ones, and update the gradients and the noise."""
        targets, weights, is_classifier, min_noise = self._outcomes
        self.coefficients, self._loss = coefficients, loss
        self.gradients = weights * (targets - predictions)
        if is_classifier:
            self.hessians = weights * np.maximum(predictions * (1 - predictions), _TINY)
        else:
            self.hessians = weights[None, :]
        # The sandwich estimate, which allows for uneven weights and for a teacher's smooth answers.
        unspent = max(1 - coefficients.shape[1] / len(weights), 0.5)
        self.noise = max(
            float((self.gradients**2).sum() / self.hessians.sum()) / unspent, min_noise
        )


@Kernel
def add_leaf_values(leaves: NDArray[np.uint16], values: Floats, scores: Floats) -> None:
    """Add to `scores` (scores, rows) the `values` (scores, nodes) of each row's leaves."""
    for score in range(len(scores)):
        for tree in range(len(leaves)):
            for row in range(leaves.shape[1]):
                scores[score, row] += values[score, leaves[tree, row]]


@Kernel
def sum_leaf_pairs(
    leaves: NDArray[np.uint16], hessians: Floats, gradients: Floats, pairs: Floats, sums: Floats
) -> None:
    """Add up the gradients by leaf in `sums`, and the hessians by pair of leaves in `pairs`.

    Each pair is counted one way round, and a leaf with itself by half, so `pairs` plus its
    transpose is the Gram matrix of the leaves.
    """
    for row in range(leaves.shape[1]):
        hessian = hessians[row]
        for tree in range(len(leaves)):
            leaf = leaves[tree, row]
            sums[leaf] += gradients[row]
            pairs[leaf, leaf] += hessian / 2
            for other in range(tree):
                pairs[leaf, leaves[other, row]] += hessian
