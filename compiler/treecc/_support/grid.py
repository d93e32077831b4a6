"""Even grids, which point close to a number's place in a sorted list and so shorten the search."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecc._support.intrinsics import unsigned
from treecc._support.jit import inlined


def grid_between(lowest: Any, highest: Any, n_cells: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the origin and scale of a grid over a range, or over each of an array of ranges.

    A range that is empty or infinite gets a grid of unit cells from 0, which is slower but right.
    """
    with np.errstate(all="ignore"):
        scale = n_cells / (highest - lowest)
    usable = (scale > 0) & (scale < np.inf)
    return np.where(usable, lowest, 0.0), np.where(usable, scale, 1.0)


@inlined
def grid_cell(value: Any, origin: float, scale: float, n_cells: int) -> Any:
    """Return the cell of a number, or of each in an array, clipped to the grid. NaN gives 0."""
    return unsigned(np.fmin(np.fmax((value - origin) * scale, 0.0), n_cells - 1.0))
