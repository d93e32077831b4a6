"""Results keep their order, and failures reach the caller."""

import time

import pytest

from treecc._support.threads import thread_imap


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
