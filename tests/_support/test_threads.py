"""Results keep their order, and failures reach the caller."""

import threading
import time

import pytest

from treecc._support.threads import thread_imap, thread_map


def test_results_are_in_order_and_items_are_made_no_further_ahead_than_the_backlog():
    made = []

    def slowly(item):
        time.sleep(0.01 * (item % 3 == 0))
        return item

    items = (made.append(item) or item for item in range(20))
    for expected, result in enumerate(thread_imap(slowly, items, backlog=3)):
        assert result == expected
        assert len(made) <= expected + 4
    assert expected == 19


def test_a_failure_is_raised_in_its_turn():
    results = thread_imap(lambda item: 1 / item, [1, 0, 2], backlog=3)
    assert next(results) == 1
    with pytest.raises(ZeroDivisionError):
        next(results)


@pytest.mark.parametrize("inner_threads", [1, 2])
def test_giving_up_cancels_what_a_worker_has_yet_to_begin(inner_threads):
    begun, has_begun = [], threading.Event()

    def step(item):
        begun.append(item)
        has_begun.set()
        time.sleep(0.005)

    results = thread_imap(lambda n: thread_map(step, range(n), inner_threads), [0, 2000], backlog=2)
    assert next(results) == []
    has_begun.wait()
    results.close()
    assert 0 < len(begun) < 2000
    assert thread_map(abs, [-1, -2], inner_threads) == [1, 2]
