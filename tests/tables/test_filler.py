"""Prediction gives a row for every row, and training leaves out only what is not data."""

import numpy as np
import pandas as pd
import pytest

import treecc
from support import run_cli
from treecc.tables.readers import delimited

HEADER, BODY = "a,b,y\n", "1,u,p\n2,v,q\n3,u,p\n4,v,q\n"
DAMAGE = "damage,age,pay\ntotal,1,yes\ntotal,5,yes\npartial,2,no\nnone,3,no\n"


def predicted(model, path, tmp_path):
    """Return the command's predictions, after checking that the API gives the same."""
    model.save(tmp_path / "model.json")
    lines = run_cli("predict", tmp_path / "model.json", path).stdout.splitlines()[1:]
    labels = [line.rpartition(",")[2] or None for line in lines]
    assert model.predict(path).tolist() == labels
    return labels


@pytest.mark.parametrize("block_bytes", [8, 13, 1 << 20])
def test_headers_and_unreadable_totals_get_an_empty_prediction(
    save, tmp_path, monkeypatch, block_bytes
):
    model = treecc.train(save(HEADER + "1,u,p\n2,u,p\n3,u,q\n", "clean.csv"), algorithm="cart")
    path = save(HEADER + BODY + HEADER + BODY + "Total,,\n")
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", block_bytes)
    assert predicted(model, path, tmp_path) == [*"ppqq", None, *"ppqq", None]
    is_filler = [False] * 4 + [True]
    for table in (model.predict_proba(path), model.explain(path), model.contributions(path)):
        assert table.isna().all(axis=1).tolist() == is_filler * 2
    assert model.evaluate(path).rows == 8


def test_a_regression_gives_nan_for_a_repeated_header(save):
    model = treecc.train({"a": [1, 2], "y": [0.5, 1.5]}, algorithm="cart")
    np.testing.assert_array_equal(model.predict(save("a\n1\na\n2\n")), [0.5, np.nan, 1.5])


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("damage,age\nPartial,2\nTotal,4\n", ["no", "yes"]),
        ("name,damage\nLee,none\nKim,none\nSum,total\n", ["no", "no", "yes"]),
        ("damage\r\nnone\r\n\r\ntotal\r\npartial\r\n", ["no", "yes", "yes", "no"]),
    ],
)
def test_every_row_is_predicted(save, tmp_path, rows, expected):
    model = treecc.train(save(DAMAGE + "total,3,yes\n"), algorithm="id3", ignore="age")
    assert predicted(model, save(rows.encode(), "new.csv"), tmp_path) == expected


@pytest.mark.parametrize("block_bytes", range(9, 16))
def test_a_block_that_ends_inside_a_line_break_adds_no_row(save, monkeypatch, block_bytes):
    model = treecc.train({"a": [1, 2], "y": ["p", "q"]}, algorithm="cart")
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", block_bytes)
    assert model.predict(save(b"a\r\n" + b"1\r\n2\r\n" * 9)).tolist() == ["p", "q"] * 9


def test_an_empty_row_of_a_sheet_is_predicted(tmp_path):
    model = treecc.train({"a": [1, 1, 2], "y": list("ppq")}, algorithm="cart")
    pd.DataFrame({"a": [2, None, 2]}).to_excel(tmp_path / "new.xlsx", index=False)
    assert model.predict(tmp_path / "new.xlsx").tolist() == list("qpq")


@pytest.mark.parametrize(
    ("last", "n_rows"),
    [('Total,"$3,600",2', 3), ("Total,,", 3), ("Sum,$50,2", 4), ("Total,$0,1.5", 4)],
)
def test_training_leaves_out_totals_only_if_they_add_up(load, save, last, n_rows):
    path = save(f'firm,sales,y\nA,"$1,000",1.5\nB,"$2,000",2.5\nC,$600,2\n{last}\n')
    for data in (path, pd.read_csv(path)):
        loaded = load(data, target="y")
        assert loaded.report.rows_read == n_rows
        assert ("is kept" in loaded.notes) == (n_rows == 4)
    assert treecc.train(path, target="y").evaluate(path).rows == n_rows
