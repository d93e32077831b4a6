import heapq

import numpy as np
import pytest

from treecc._support.jit import Kernel
from treecc.training.grower.sorting import replace_min, sort_by_key

pytestmark = pytest.mark.usefixtures("either_kernel")


@Kernel
def sort(keys, items, count):
    sort_by_key(keys, items, count)


@Kernel
def replace(heap, value):
    replace_min(heap, value)


@pytest.mark.parametrize("count", [0, 1, 2, 5, 6, 17, 100, 999])
def test_the_first_keys_are_sorted_with_their_items(count):
    given = np.random.default_rng(count).normal(size=count + 3).round(1)
    keys, items = given.copy(), np.arange(count + 3, dtype=np.uint32)
    sort(keys, items, count)
    assert keys.tolist() == [*sorted(given[:count]), *given[count:]]
    assert sorted(items) == list(range(count + 3))
    assert (given[items] == keys).all()


@pytest.mark.parametrize("size", [1, 2, 7, 20])
def test_the_heap_keeps_what_heapq_keeps(size):
    heap, expected = np.full(size, -np.inf), [-np.inf] * size
    for value in np.random.default_rng(size).normal(size=100):
        replace(heap, value)
        heapq.heapreplace(expected, value)
        assert (heap[0], sorted(heap)) == (expected[0], sorted(expected))
