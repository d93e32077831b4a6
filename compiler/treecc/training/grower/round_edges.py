"""Bin edges that are round numbers, so that the thresholds chosen among them are easy to read."""

from __future__ import annotations

import math

import numpy as np

from treecc.ir import Feature
from treecc.training.common import Floats
from treecc.training.grower.thresholds import midpoints, rounded

_MICROSECONDS_PER_DAY = 86_400e6
# The steps that an edge may be a multiple of, as multiples of the power of ten that just fits
# between its neighbours. Coarser steps come first.
_STEPS = np.array([[100.0], [50.0], [10.0], [5.0], [1.0], [0.5], [0.1]])
ROUNDNESS = np.log(np.minimum(_STEPS[:, 0], 10.0))


def round_edges(feature: Feature, column: Floats, n_bins: int) -> tuple[Floats, Floats]:
    """Return the roundest number between each quantile and the next, and how round it is."""
    values = np.sort(column[np.isfinite(column)])
    distinct = np.unique(values)
    if len(distinct) < 2:
        return np.empty(0), np.empty(0)
    marks = distinct
    if len(distinct) > n_bins:
        marks = np.unique(values[np.arange(n_bins + 1) * (len(values) - 1) // n_bins])
    low, high = marks[:-1], marks[1:]

    unit = _MICROSECONDS_PER_DAY if feature.time_unit == "us" else 1.0
    with np.errstate(all="ignore"):
        power = np.floor(np.log10((high - low) / unit))
        steps = _STEPS * 10.0**power
        # A hair below the middle, so that the gap from 3 to 4 gives 3.
        middle = (low + (high - low) * 0.499) / unit
        candidates = rounded(np.rint(middle / steps) * steps, 1 - power) * unit
        # A column of 32-bit floats would move a cell of 0.3 to the other side of the edge 0.3.
        is_cell = distinct[distinct.searchsorted(candidates) % len(distinct)] == candidates
        is_safe = ~is_cell | (candidates % 0.5 == 0)
        fits = (low <= candidates) & (candidates < high) & is_safe
    choice, gaps = fits.argmax(axis=0), np.arange(len(low))
    edges, found = candidates[choice, gaps], fits[choice, gaps]
    if not found.all():
        edges = np.where(found, edges, midpoints(low, distinct[distinct.searchsorted(low) + 1]))
    if feature.time_unit:
        edges = np.floor(edges)  # no edge falls below `low`, which is whole
    return edges, ROUNDNESS[np.where(found, choice, -1)]


def bounds_between(edges: Floats) -> Floats:
    """Return (bins, 2): the ends of each bin that these edges cut the number line into."""
    ends = np.concatenate([[-math.inf], edges, [math.inf]])
    return np.stack([ends[:-1], ends[1:]], axis=1)
