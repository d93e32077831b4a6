"""Measures rates on rows, with their sampling error: the array side of `explain.rates`."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treecc.explain.rates import Rate, effective_size

Floats = NDArray[np.float64]


def distinct_levels(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Return the distinct values in order, and each value's position among them.

    A tree gives few distinct values, for which hashing is much quicker than `np.unique`'s sort.
    """
    positions, levels = pd.factorize(values, sort=True, use_na_sentinel=False)
    return levels, positions


class RowWeights(NamedTuple):
    """How much each row of a table counts, and which rows are not independent."""

    weights: Floats
    groups: NDArray[np.intp] | None = None  # equal for the rows of one customer, say

    @staticmethod
    def of(n_rows: int, weights: Floats | None, groups: Any = None) -> RowWeights:
        """Return these weights, or 1 for each row."""
        return RowWeights(np.ones(n_rows) if weights is None else weights, groups)

    def take(self, rows: NDArray[Any]) -> RowWeights:
        return RowWeights(self.weights[rows], None if self.groups is None else self.groups[rows])

    def share(self, is_hit: NDArray[np.bool_]) -> Rate | None:
        """Return the weighted share of the rows that are hits, or None if there are no rows."""
        if not self.weights.any():
            return None
        weights = self.weights / self.weights.max()  # so that no square overflows
        of_hits = weights * is_hit
        of_others = weights - of_hits
        hits, others = float(of_hits.sum()), float(of_others.sum())
        hit_squares, other_squares = float(of_hits @ of_hits), float(of_others @ of_others)
        return self._for_groups(Rate.of_share(hits, others, hit_squares, other_squares), is_hit)

    def mean(self, numbers: Floats) -> Rate | None:
        """Return the weighted mean of the rows' numbers, or None if there are no rows."""
        if not self.weights.any():
            return None
        weights = self.weights / self.weights.max()
        with np.errstate(over="ignore", invalid="ignore"):
            mean = float(np.average(numbers, weights=weights))
            variance = float(np.average((numbers - mean) ** 2, weights=weights))
            size = effective_size(float(weights.sum()), float(np.square(weights).sum()))
            return self._for_groups(Rate(mean, size, variance), numbers)

    def standard_error(self, influences: Floats) -> float:
        """Return the standard error of a statistic, given how far each row moves it."""
        if self.groups is not None:
            influences = np.asarray(np.bincount(self.groups, influences), np.float64)
        return math.sqrt(np.square(influences).sum())

    def _for_groups(self, rate: Rate, outcomes: NDArray[Any]) -> Rate:
        """Shrink a rate's effective size by the design effect of the groups."""
        if self.groups is None:
            return rate
        influences = self.weights / self.weights.sum() * (outcomes - rate.value)
        grouped = self.standard_error(influences)
        independent = RowWeights(self.weights).standard_error(influences)
        if not grouped > independent:
            return rate
        return rate._replace(size=rate.size * (independent / grouped) ** 2)
