"""The one definition of a rate, with its confidence interval and a test of two rates' difference.

A rate is a weighted mean over rows: the sum of weight times outcome, divided by the sum of the
weights. The outcome is a number, or 1 and 0 for a share such as a label's rate, a recall or an
accuracy. Without a weight column every weight is 1. Class weights never count: they change
training, but say nothing about how common a row is.

Weights are taken for sampling weights, so precision comes from the rows and not from the size of
their weights. A rate's effective size is the number of unweighted rows that would be as precise.
"""

from __future__ import annotations

import math
from statistics import NormalDist
from typing import NamedTuple

Z_OF_INTERVALS = NormalDist().inv_cdf(0.975)  # for 95%
# A difference is beyond chance if chance gives one as large less than once in a hundred times.
_Z_BEYOND_CHANCE = NormalDist().inv_cdf(0.995)


class Rate(NamedTuple):
    """A share or a mean, and how precisely its rows measure it."""

    value: float
    size: float  # the effective number of rows
    variance: float | None = None  # of the rows' numbers around their mean; None for a share

    @staticmethod
    def of_share(hits: float, others: float, hit_squares: float, other_squares: float) -> Rate:
        """Return the share of hits, given the sums of each side's weights and squared weights."""
        weight = hits + others
        share = hits / weight
        if not 0 < share < 1:
            return Rate(share, effective_size(weight, hit_squares + other_squares))
        # The variance of a ratio estimator. It allows for weights that depend on the outcome.
        squared_residuals = hit_squares * (1 - share) ** 2 + other_squares * share**2
        return Rate(share, share * (1 - share) * effective_size(weight, squared_residuals))

    def interval(self) -> tuple[float, float] | None:
        """Return the 95% interval: Wilson's for a share, and the normal one for a mean.

        Return None if the rows are too few for one.
        """
        value, size, z = self.value, self.size, Z_OF_INTERVALS
        if self.variance is not None:
            if not size > 1:
                return None
            margin = z * math.sqrt(self.variance / (size - 1))
            return value - margin, value + margin
        if not size > 0:
            return None
        centre = (value * size + z**2 / 2) / (size + z**2)
        margin = z * math.sqrt(value * (1 - value) * size + z**2 / 4) / (size + z**2)
        return 0.0 if value == 0 else centre - margin, 1.0 if value == 1 else centre + margin

    def differs_from(self, other: Rate, z: float = _Z_BEYOND_CHANCE) -> bool:
        """Return whether two rates from different rows are further apart than chance explains.

        `z` is the normal quantile of the test.
        """
        if not (self.size > 0 and other.size > 0):
            return False
        if self.variance is None or other.variance is None:
            return _g_statistic(self, other) > z**2
        # A few rows can easily have too small a variance, so the larger one serves for both.
        variance = max(self.variance, other.variance)
        error = math.sqrt(variance * (1 / self.size + 1 / other.size))
        is_rounding = math.isclose(self.value, other.value)
        return not is_rounding and abs(self.value - other.value) > z * error


def effective_size(weight: float, squares: float) -> float:
    """Return Kish's effective number of rows, from the sum of their weights and of the squares."""
    return weight / squares * weight if squares else 0.0


def _g_statistic(first: Rate, second: Rate) -> float:
    """Return the likelihood-ratio statistic of two shares, with Yates's correction.

    Unlike a z-test, it is not misled by one or two rows of a rare label.
    """
    surplus = abs(first.value - second.value) / (1 / first.size + 1 / second.size) - 0.5
    if surplus <= 0:
        return 0.0
    low, high = sorted((first, second), key=lambda rate: rate.value)
    pooled = low.value + (high.value - low.value) / (1 + low.size / high.size)
    statistic = 0.0
    for size, extra_hits in ((low.size, -surplus), (high.size, surplus)):
        for share, extra in ((pooled, extra_hits), (1 - pooled, -extra_hits)):
            expected = size * share
            if 0 < expected < math.inf:
                statistic += 2 * ((expected + extra) * math.log1p(extra / expected) - extra)
    return statistic
