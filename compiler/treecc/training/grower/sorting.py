"""Sorting in place. numba's own sorts allocate, and take over a second to compile."""

from __future__ import annotations

from treecc._support.intrinsics import optimise_for_size
from treecc._support.jit import jitable
from treecc.training.common import Floats
from treecc.training.grower.buffers import Rows


@jitable
def sort_by_key(keys: Floats, items: Rows, count: int) -> None:
    """Sort the first `count` keys in place, by Shell's method, and move `items` with them."""
    optimise_for_size()
    gap = 1
    while gap * 5 < count:
        gap = gap * 9 // 4 + 2
    while gap > 0:
        for unsorted in range(gap, count):
            key, item, place = keys[unsorted], items[unsorted], unsorted
            while place >= gap and keys[place - gap] > key:
                keys[place], items[place] = keys[place - gap], items[place - gap]
                place -= gap
            keys[place], items[place] = key, item
        gap = (gap - 1) * 4 // 9


@jitable
def replace_min(heap: Floats, value: float) -> None:
    """Put `value` in place of the least item of a min-heap."""
    place, child = 0, 1
    while child < len(heap):
        if child + 1 < len(heap) and heap[child + 1] < heap[child]:
            child += 1
        if heap[child] >= value:
            break
        heap[place] = heap[child]
        place, child = child, 2 * child + 1
    heap[place] = value
