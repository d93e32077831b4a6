"""Choosing a threshold in the gap between the training values on the two sides of a split."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecc.training.common import Floats

_LARGEST = np.finfo(np.float64).max
_MAX_EXACT_POWER = 22  # a float64 holds no higher power of ten exactly
_POWERS_OF_TEN = np.array([float(10**power) for power in range(_MAX_EXACT_POWER + 1)])


def midpoints(below: Floats, above: Floats) -> Floats:
    """Return the middle of each gap, finite and in `[below, above)`; +inf where `above` is NaN."""
    with np.errstate(all="ignore"):
        middle = below / 2 + above / 2
        # Fifteen digits drop the rounding noise of 0.38150000000000006 and nothing else.
        decimals = 14 - np.floor(np.log10(np.maximum(np.abs(below), np.abs(above))))
        scale = _POWERS_OF_TEN[np.fmin(np.fmax(decimals, 0), _MAX_EXACT_POWER).astype(np.intp)]
        # A gap may have an infinite end, or no float inside it.
        fallback = np.where(below > -np.inf, below, np.fmin(above - np.abs(above) - 1, 0.0))
        threshold = np.maximum(fallback, -_LARGEST)
        for better in (middle, np.rint(middle * scale) / scale):
            is_inside = (below < better) & (better < above)
            threshold = np.where(is_inside, better, threshold)
    return np.where(np.isnan(above), np.inf, threshold + 0.0)  # adding 0 turns -0.0 into 0.0


def shortest_in_gaps(below: Floats, above: Floats, middle: Floats) -> Floats:
    """Return the number of fewest digits in each gap, and of those the nearest to its `middle`.

    It keeps both neighbours on their sides even in a column of float32. So it can be `below`
    itself only if it is whole.
    """
    with np.errstate(all="ignore"):
        # At this many decimals a gap holds one number at most; at two more, it holds several.
        fewest_decimals = -np.floor(np.log10(above - below)) - 1
        below32, above32 = below.astype(np.float32), above.astype(np.float32)
        threshold = middle
        for decimals in (fewest_decimals + 2, fewest_decimals + 1, fewest_decimals):
            # Start just below the middle, so that the gap from 3 to 4 gives 3.
            short = rounded(middle - (above - below) * 1e-6, decimals)
            short32 = short.astype(np.float32)
            suits_float32 = ((below32 < short32) & (short32 < above32)) | (short % 1 == 0)
            is_inside = (below <= short) & (short < above)
            threshold = np.where(is_inside & suits_float32, short, threshold)
    return threshold


def rounded(numbers: Floats, decimals: NDArray[Any]) -> Floats:
    """Return each number rounded to its own decimal places, which may be negative."""
    scale = _POWERS_OF_TEN[np.fmin(np.abs(decimals), _MAX_EXACT_POWER).astype(np.intp)]
    with np.errstate(all="ignore"):
        fractions = np.rint(numbers * scale) / scale
        multiples = np.rint(numbers / scale) * scale
    nearest: Floats = np.where(decimals > 0, fractions, multiples) + 0.0
    return nearest
