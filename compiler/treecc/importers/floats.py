"""Moves a threshold to the float64 `<=` that makes the same decisions."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Curve = Callable[[Floats], Floats]

_PROBES_PER_CALL = 8192
_MIDPOINT_NOISE = 1e-14  # relative; a few dozen float64 steps
_LARGEST = sys.float_info.max
_SIGN = np.uint64(2**63)
_LAST_RANK = np.array(_LARGEST).view(np.uint64) | _SIGN


def float32_neighbours(limits: Floats, *, strict: bool) -> NDArray[np.float32]:
    """Return (n, 2): the last float32 that is `<= limit` (if strict, `<`), and the next one."""
    with np.errstate(over="ignore"):
        nearest = limits.astype(np.float32)
        passes = nearest < limits if strict else nearest <= limits
        last = np.where(passes, nearest, np.nextafter(nearest, np.float32(-np.inf)))
        return np.stack((last, np.nextafter(last, np.float32(np.inf))), axis=-1)


def rounding_boundary(neighbours: NDArray[np.float32]) -> Floats:
    """Return the largest float64 that rounds to the lower of two adjacent float32 numbers."""
    last, first = neighbours[..., 0], neighbours[..., 1]
    with np.errstate(over="ignore"):
        middle = (last.astype(np.float64) + first) / 2
        return np.where(middle.astype(np.float32) == last, middle, np.nextafter(middle, -np.inf))


def gaps_around_midpoints(thresholds: Floats) -> Floats:
    """Return (n, 2) bounds between which no training value lies, for thresholds at midpoints.

    The two values are not stored, so the bounds only cover the rounding noise in the midpoint.
    """
    with np.errstate(all="ignore"):
        margin = np.maximum(abs(thresholds) * _MIDPOINT_NOISE, np.spacing(abs(thresholds)))
        gaps = np.stack((thresholds - margin, thresholds + margin), axis=-1)
        # A midpoint of float32 values, such as 93.42499923706055, has their coarser noise.
        step = np.spacing(abs(thresholds).astype(np.float32)).astype(np.float64)
        midpoints = (thresholds / (step / 2)).round() * (step / 2)
        is_float32 = (abs(midpoints - thresholds) <= margin) & (midpoints.round(6) != midpoints)
        gaps[is_float32] = thresholds[is_float32, None] + step[is_float32, None] * [-1, 1]
    return gaps


def last_within(curve: Curve, limits: Floats) -> Floats:
    """Return for each limit the largest x with `curve(x) <= limit`: +inf if all, -inf if none.

    The curve must never fall. Inverting it by algebra would miss by a few roundings, so this is a
    binary search over the 2^64 floats. A library's transform is slow to call, so with few limits
    each call settles several bits.
    """
    distinct, positions = np.unique(limits, return_inverse=True)
    bits = next((bits for bits in (8, 4, 2) if len(distinct) << bits <= _PROBES_PER_CALL), 1)
    digits = np.arange(1, 1 << bits, dtype=np.uint64)
    ranks = np.zeros(len(distinct), np.uint64)
    with np.errstate(all="ignore"):
        for shift in range(64 - bits, -1, -bits):
            probes = _floats_at_ranks(ranks[:, None] + (digits << shift))
            passes = curve(probes.ravel()).reshape(probes.shape) <= distinct[:, None]
            # A curve may waver by a rounding, so what passes after a failure does not count.
            ranks += np.logical_and.accumulate(passes, axis=1).sum(axis=1, dtype=np.uint64) << shift
        least, most = curve(np.array([-_LARGEST, _LARGEST]))
    found = np.select(
        [most <= distinct, least > distinct], [np.inf, -np.inf], _floats_at_ranks(ranks)
    )
    return np.asarray(found + 0.0)[positions].reshape(limits.shape)  # no -0.0


def _floats_at_ranks(ranks: NDArray[Any]) -> Floats:
    """Return the floats at these positions in the ascending order of all floats, kept finite."""
    ranks = ranks.clip(~_LAST_RANK, _LAST_RANK)
    floats: Floats = np.where(ranks >= _SIGN, ranks ^ _SIGN, ~ranks).view(np.float64)
    return floats
