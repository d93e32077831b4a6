"""An ensemble's sums in whole numbers, for processors on which floating point is slow and large."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from treecc.ir import ModelIR, Tie, Tree
from treecc.ir.arrays import NO_NODE
from treecc.lowering.scoring import averages_probabilities

# Sums stay below this, so that the difference of two also fits in 32 bits.
_MAX_SUM = 2**30 - 2**20


@dataclass(frozen=True)
class FixedPoint:
    """A score is `offset + unit * sum`, where the sum adds whole numbers from the leaves.

    A forest with two labels sums only the second label's probability, since they add up to 1.
    """

    model: ModelIR

    @cached_property
    def n_sums(self) -> int:
        """How many sums the code keeps. A forest of two labels needs only one."""
        return 1 if self._is_two_label_forest else self.model.output.n_scores

    @property
    def unit(self) -> float:
        """What one unit of a sum adds to its score."""
        return self._step / self.model.divisor

    @property
    def offset(self) -> float:
        """The score at a sum of 0. With several sums the bases are part of them, in `starts`."""
        bases = self.model.output.base_scores
        return bases[-1] / self.model.divisor if bases and self.n_sums == 1 else 0.0

    @cached_property
    def starts(self) -> list[int]:
        """What each sum starts from."""
        return [round(base / self._step) for base in self._bases]

    def addends(self, tree: Tree, values: Sequence[float]) -> list[int]:
        """Return the whole numbers that a leaf with these values adds."""
        summed = values[-1:] if self._is_two_label_forest else values
        return [round(tree.weight * value / self._step) for value in summed]

    @cached_property
    def largest_addend(self) -> int:
        return round(float(abs(self._numbers).max()) / abs(self._step))

    @cached_property
    def largest_sum(self) -> int:
        """A bound on the magnitude of any sum in whole units, including rounding error."""
        return math.ceil(self._largest_score / abs(self._step)) + self.rounding_error

    @cached_property
    def rounding_error(self) -> int:
        """The most by which rounding can move two sums apart. Closer ones count as tied."""
        return 0 if _are_whole(self._numbers / self._step) else len(self.model.trees) + 1

    def second_label_test(self) -> tuple[str, int]:
        """Return the comparison of a lone sum, such as (">=", 12), that gives the second label."""
        output, direction = self.model.output, 1 if self._step > 0 else -1

        def is_second(signed_sum: int) -> bool:
            """Return whether the second label wins at the sum `direction * signed_sum`."""
            score = self.offset + direction * signed_sum * self._step / self.model.divisor
            if self._is_two_label_forest:
                rest = self.model.divisor - direction * signed_sum * self._step
                return output.label_index([rest / self.model.divisor, score]) == 1
            return output.label_index([score]) == 1

        sums = range(-self.largest_sum, self.largest_sum + 1)
        lowest = sums.start + bisect_left(sums, True, key=is_second)
        # A sum that may be on the boundary, but for rounding, gets the label that wins there.
        if output.cutoffs:
            second_wins_ties = output.cutoffs[1] is not None
        else:
            second_wins_ties = output.tie is Tie.LAST
        slack = self.rounding_error // 2
        lowest += -slack if second_wins_ties else slack
        return (">=", lowest) if direction > 0 else ("<=", -lowest)

    @cached_property
    def _is_two_label_forest(self) -> bool:
        """Whether the model averages two probabilities, so that one follows from the other."""
        if len(self.model.output.labels) != 2 or not averages_probabilities(self.model):
            return False
        totals = (_leaf_values(tree).sum(axis=1) for tree in self.model.trees)
        return all(np.allclose(total, 1, rtol=0, atol=1e-12) for total in totals)

    @property
    def _bases(self) -> Sequence[float]:
        """The base score that each sum includes. A lone sum leaves its base to `offset`."""
        bases = self.model.output.base_scores
        return bases if bases and self.n_sums > 1 else [0.0] * self.n_sums

    @cached_property
    def _numbers(self) -> NDArray[np.float64]:
        """Every number that is added to some sum."""
        weighted = [(tree.weight * _leaf_values(tree)).ravel() for tree in self.model.trees]
        return np.concatenate([self._bases, *weighted])

    @cached_property
    def _largest_score(self) -> float:
        """A bound on the magnitude of any sum, before it is divided into units."""
        bounds = np.abs(np.array(self._bases, np.float64))
        for tree in self.model.trees:
            largest = abs(tree.weight) * abs(_leaf_values(tree)).max()
            if tree.score_index is None:
                bounds += largest
            else:
                bounds[tree.score_index] += largest
        return float(bounds.max())

    @cached_property
    def _step(self) -> float:
        """The value of one unit: the largest that is exact, or else the smallest that fits."""
        weights = {tree.weight for tree in self.model.trees}
        step = weights.pop() if len(weights) == 1 and 0 not in weights else 1.0
        if self.n_sums > 1:  # the highest sum must be the highest score
            step = abs(step)
        while self._largest_score / abs(step) > _MAX_SUM:
            step *= 2
        while not _are_whole(self._numbers / step):
            if 2 * self._largest_score / abs(step) > _MAX_SUM:
                break
            step /= 2
        return step


def _leaf_values(tree: Tree) -> NDArray[np.float64]:
    values: NDArray[np.float64] = tree.arrays.value[tree.arrays.feature == NO_NODE]
    return values


def _are_whole(numbers: NDArray[np.float64]) -> bool:
    return bool((numbers == np.rint(numbers)).all())
