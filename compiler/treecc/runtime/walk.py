"""The kernel that takes rows from the roots to the leaves."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecc.jit import Kernel
from treecc.runtime.layout import WALKING

# Rows that step together. Their steps are independent, so the processor overlaps the loads.
BLOCK = 256
# Steps between two sweeps that drop the rows which have arrived.
STEPS_PER_SWEEP = 4


def _walk(
    records: NDArray[Any],
    node: NDArray[np.uint32],
    search: NDArray[np.int32],
    searches: NDArray[np.int64],
    codes: NDArray[np.int32],
    n_ordered: int,
    numbers: NDArray[np.float64],
    categories: NDArray[np.int64],
    values: NDArray[np.float64],
    addends: NDArray[np.int64],
    scratch: NDArray[np.uint32],
    reached: NDArray[np.uint32],
    scores: NDArray[np.float64],
    n_rows: int,
) -> None:
    """Walk every tree of a `Layout`, whose fields are the first six arguments.

    numbers, categories: (columns, rows), two views of the same cells.
    addends: (trees, 3). Node n of a tree adds `width` numbers, from `values[origin + n * width]`,
        to the scores from `slot` on; the fields are origin, width and slot.
    scratch: (3, BLOCK).
    reached: (trees, rows), set to the leaves unless it is empty.
    scores: (scores, rows), added to in tree order.
    """
    for tree in range(len(addends)):
        origin, width, slot = addends[tree, 0], addends[tree, 1], addends[tree, 2]
        for start in range(0, n_rows, BLOCK):
            size = min(BLOCK, n_rows - start)
            for k in range(size):
                scratch[0, k] = start + k
                scratch[1, k] = tree
            walking = size
            while walking:
                for _ in range(STEPS_PER_SWEEP):
                    for k in range(walking):
                        row, record = scratch[0, k], records[scratch[1, k]]
                        column = record["column"]
                        x = numbers[column, row]
                        side = np.int64(x > record["threshold"]) + 2 * np.int64(x != x)
                        side += (categories[column, row] - side) * np.int64(column > n_ordered)
                        scratch[1, k] = record["first"] + side
                kept = 0
                for k in range(walking):
                    row, at = scratch[0, k], scratch[1, k]
                    state = search[at]
                    if state >= 0:
                        code = categories[searches[state, 0], row]
                        begin, end = searches[state, 2], searches[state, 3]
                        low, high = begin, end
                        while low < high:
                            middle = (low + high) >> 1
                            if codes[middle] < code:
                                low = middle + 1
                            else:
                                high = middle
                        if low == end or codes[low] != code:
                            low = end + np.int64(code < 0)
                        at = np.uint32(searches[state, 1] + low - begin)
                    scratch[2, row % BLOCK] = at
                    scratch[0, kept], scratch[1, kept] = row, at
                    kept += int(state == WALKING or state >= 0)
                walking = kept
            for k in range(size):
                scratch[2, k] = node[scratch[2, k]]
            if len(reached):
                for k in range(size):
                    reached[tree, start + k] = scratch[2, k]
            for offset in range(width):
                for k in range(size):
                    scores[slot + offset, start + k] += values[
                        origin + scratch[2, k] * width + offset
                    ]


walk = Kernel(_walk)
