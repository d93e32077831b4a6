"""Numbers, dates and missing values are read as the file writes them."""

import pytest

from treecc.errors import TreeccError
from treecc.tables import conversion as encoding

LONG = encoding.HEAD_ROWS + 50


def test_one_column_settles_the_decimal_mark_of_the_others(load):
    assert load("a\tb\ty\n0,5\t1,563\tu\n2\t15\tv\n").values["b"] == [1.563, 15]


@pytest.mark.parametrize("cells", ["−1.5 2.5 −3.5", "(1.50) 2.50 (3.50)"])
def test_other_minus_signs_do_not_make_categories(load, cells):
    with pytest.raises(TreeccError, match="holds numbers"):
        load("a,y\n" + "".join(f"{cell},p\n" for cell in cells.split()))


@pytest.mark.parametrize(
    ("start", "last", "expected"),
    [
        ("5", "2.5", 2.5),
        ("5", " 7 ", 7),
        ("5", "NA", None),
        ("5", "nan", None),
        ("?", "", None),
        ("5", "007", "007"),
        ("5", "2,5", 2.5),
        ("5", "1.234,5", 1234.5),
    ],
)
def test_the_last_cell_of_a_long_column_counts(load, start, last, expected):
    text = f"a;y\n1;q\n{start};p\n" + "5;p\n" * LONG + f"{last};q\n"
    assert load(text).values["a"][-2:] == ["5" if expected == "007" else 5, expected]


def test_a_spelling_of_missing_among_numbers_holds_for_the_file(load):
    loaded = load("n,t,y\n1,?,a\n?,NA,b\n3,u,?\n")
    assert loaded.values == {"n": [1, None], "t": [None, "NA"], "y": ["a", "b"]}
    assert loaded.report.rows_without_label == 1
    assert [column.missing for column in loaded.report.columns] == [1, 1, 1]


def test_minus_beside_plus_is_a_label(load):
    assert load("n,y\n1,+\n-,-\n").values == {"n": [1, None], "y": ["+", "-"]}
