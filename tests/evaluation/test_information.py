import pytest

import treecc
from support.textbook_tables import PRINTED, TEXTBOOKS


@pytest.mark.parametrize("name", TEXTBOOKS)
def test_the_published_entropy_and_gains(name):
    book = TEXTBOOKS[name]
    assert treecc.entropy(book.table.iloc[:, -1]) == pytest.approx(book.entropy, abs=PRINTED)
    gains = {column: treecc.information_gain(book.table, column) for column in book.gains}
    assert gains == pytest.approx(book.gains, abs=PRINTED)
