import io

import pytest

import treecc
from support.textbook_tables import PRINTED, TEXTBOOKS


@pytest.mark.parametrize("name", TEXTBOOKS)
def test_the_published_entropy_and_gains(name):
    book = TEXTBOOKS[name]
    assert treecc.entropy(book.table.iloc[:, -1]) == pytest.approx(book.entropy, abs=PRINTED)
    gains = {column: treecc.information_gain(book.table, column) for column in book.gains}
    assert gains == pytest.approx(book.gains, abs=PRINTED)


def test_a_table_that_can_be_read_only_once():
    rows = [{"sky": "sun", "play": "yes"}, {"sky": "rain", "play": "no"}]
    assert treecc.information_gain(iter(rows), "sky") == 1
    assert treecc.information_gain(io.StringIO("sky,play\nsun,yes\nrain,no\n"), "sky") == 1
