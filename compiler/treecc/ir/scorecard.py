"""The scale that turns a scorecard's points into scores.

A scorecard is an ordinary sum of trees, which it calls items. Their leaves hold points, every
tree's weight is the score of one point, and the base score holds the points that each row starts
with. So a target that knows nothing about scorecards still gives the right answers.
"""

from __future__ import annotations

import math
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from treecc.ir.nodes import Count

DEFAULT_POINTS = (600, 50, 20)
DEFAULT_SPLITS, MAX_SPLITS = 32, 500
MAX_POINTS = 100_000
MAX_ODDS = 1e9
MAX_DOUBLING = 10_000

# Multiples of this add up without rounding, so equal totals give equal scores in any order.
_SCORE_GRID = 2.0**-44


class Scorecard(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Marks a model as a scorecard, and holds its scale.

    With two labels, a total of `points` means `odds` to 1 against the label at position `against`,
    and `doubling` more points double those odds. With more labels each has its own total, and
    `doubling` more points double its odds against any other. For a number there is no scale:
    points are in the target's unit.
    """

    points: Annotated[int, Meta(ge=-MAX_POINTS, le=MAX_POINTS)] = 0
    odds: Annotated[float, Meta(gt=0)] = 1.0
    doubling: Annotated[float, Meta(ge=1, le=MAX_DOUBLING)] | None = None
    against: Count | None = None

    @property
    def score_per_point(self) -> float:
        """What one point adds to the model's score: to the log-odds, or to a number."""
        if self.doubling is None:
            return 1.0
        return self._sign * _on_grid(math.log(2) / self.doubling)

    def score_of(self, total: float) -> float:
        """Return the model's score for a total of points."""
        anchor = self._sign * _on_grid(math.log(self.odds))
        return anchor + (total - self.points) * self.score_per_point

    def total_of(self, score: float) -> float:
        """Return the total of points that gives a score. This is the inverse of `score_of`."""
        return (score - self.score_of(0)) / self.score_per_point

    @property
    def _sign(self) -> int:
        """1 if more points raise the model's score, and -1 if they lower it."""
        # The score of two labels is the log-odds of the second.
        return -1 if self.against == 1 else 1


class PointsCut(NamedTuple):
    """How a total of points decides between two labels, each given by its position."""

    total: int
    below: int  # the answer for lower totals
    reached: int  # the answer for this total and higher ones


def _on_grid(score: float) -> float:
    """Round a score to the nearest multiple of `_SCORE_GRID`."""
    return round(score / _SCORE_GRID) * _SCORE_GRID
