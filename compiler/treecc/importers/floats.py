"""Moves a threshold to the float64 `<=` that makes the same decisions."""

from __future__ import annotations

import sys
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Curve = Callable[[Floats], Floats]
"""A function that never falls."""

_SIGN = np.int64(-(2**63))


def float32_neighbours(limits: Floats, *, strict: bool) -> NDArray[np.float32]:
    """(n, 2): the last float32 that passes `<= limit` (if strict, `<`) and the first that fails."""
    with np.errstate(over="ignore"):
        nearest = limits.astype(np.float32)
        passes = nearest < limits if strict else nearest <= limits
        last = np.where(passes, nearest, np.nextafter(nearest, np.float32(-np.inf)))
        return np.stack((last, np.nextafter(last, np.float32(np.inf))), axis=-1)


def rounding_boundary(neighbours: NDArray[np.float32]) -> Floats:
    """The largest float64 that rounds to the lower of two adjacent float32 numbers."""
    last, first = neighbours[..., 0], neighbours[..., 1]
    with np.errstate(over="ignore"):
        middle = (last.astype(np.float64) + first) / 2
        return np.where(middle.astype(np.float32) == last, middle, np.nextafter(middle, -np.inf))


def last_within(curve: Curve, limits: Floats) -> Floats:
    """For each limit the largest x with `curve(x) <= limit`: +inf for all x, -inf for none.

    Inverting the curve by algebra would miss by a few roundings, so this bisects the 2^64 floats.
    """
    distinct, positions = np.unique(limits, return_inverse=True)
    extremes = np.array([-sys.float_info.max, sys.float_info.max])
    low, high = (np.full(len(distinct), rank) for rank in _flip(extremes.view(np.int64)))
    with np.errstate(all="ignore"):
        for _ in range(64):
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            passes = curve(_flip(middle).view(np.float64)) <= distinct
            low, high = np.where(passes, middle, low), np.where(passes, high, middle)
        least, most = curve(extremes)
    found = np.select(
        [most <= distinct, least > distinct], [np.inf, -np.inf], _flip(low).view(np.float64)
    )
    return found[positions].reshape(limits.shape)


def _flip(bits: NDArray[np.int64]) -> NDArray[np.int64]:
    """Turns a float's bits into its rank among floats, and back."""
    return np.where(bits < 0, _SIGN - bits, bits)
