"""Arrays, lists of rows and frames are tables; other objects are refused."""

import io
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from treecc.errors import TreeccError


def test_rows_and_arrays(load):
    rows = [["007", 0.1, True, date(1970, 1, 2), 10], [None, None, None, None, 30]]
    values = load(rows, names=list("abcdy")).values
    assert list(values) == list("abcdy")
    assert list(zip(*values.values(), strict=True)) == [
        ("007", 0.1, True, 1, 10),
        (None, None, None, None, 30),
    ]
    assert load(np.array([[1, 2.5], [0, 3.5]]), target=0).values == {"x1": [2.5, 3.5], "x0": [1, 0]}
    assert load(io.StringIO("x,y\n1,a\n")).values == {"x": [1], "y": ["a"]}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "is empty"),
        ([[1, 2], [3]], "row 2 has 1 cells"),
        (np.zeros(3), "rows and columns"),
        (5, "from a int"),
        (pd.DataFrame(), "is empty"),
        ([1, 2], "row 1 is 1"),
    ],
)
def test_what_is_no_table(load, data, message):
    with pytest.raises(TreeccError, match=message):
        load(data)


@pytest.mark.parametrize("table", [pd.DataFrame, dict])
def test_string_views_with_missing_labels(load, table):
    views = pd.ArrowDtype(pa.string_view())
    cells = {"x": ["u", "v", None, "u"], "y": ["a", None, "b", "b"]}
    data = table({name: pd.Series(texts, dtype=views) for name, texts in cells.items()})
    assert load(data).values == {"x": ["u", None, "u"], "y": ["a", "b", "b"]}
    assert data["y"].dtype == views
