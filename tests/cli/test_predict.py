"""`treecc predict`."""

import csv
import gzip
import io
import subprocess
import sys

import pandas as pd
import pytest

import treecc
from support import run_cli
from treecc.tables.readers import delimited, formats

TRAINING = "=code,amount,y\n007,1.50,+\n7x,1,-\n7x,1.5,-\n007,1,+\n007,9,-\n007,?,+\n"


@pytest.fixture
def model(save, tmp_path):
    treecc.train(save(TRAINING), algorithm="cart").save(tmp_path / "model.json")
    return tmp_path / "model.json"


def test_cells_and_labels_stay_as_they_were(model):
    rows = [' 007 ,1.50,"a,""b"""', '7x,1e0,"two\r\nlines"', "007,?,"]
    outcome = run_cli("predict", model, "-", stdin="=code, amount,note\n" + "\n\n".join(rows))
    lines = [f"{row},{label}\n" for row, label in zip(rows, "+-+", strict=True)]
    assert outcome.stdout == "=code, amount,note,prediction\n" + "".join(lines)


def test_same_bytes_as_predict_py(model, save):
    data = save(
        gzip.compress(b'Title\n=code;amount;t\r\n007;1;"a\rb"\r\n;;\r\nnew; 9 ;x,y\r\n'), "n.gz"
    )
    script = save(treecc.load(model).compile("python"), "predict.py")
    printed = subprocess.run([sys.executable, script, data], capture_output=True, check=True).stdout
    outcome = run_cli("predict", model, data)
    assert outcome.stdout.encode() == printed
    assert "never saw, such as 'new'" in outcome.stderr
    assert "every cell empty" in outcome.stderr


def test_composed_cells_are_not_formulas(model, save):
    printed = run_cli("predict", model, save(TRAINING), "--proba", "--explain").stdout
    header, first, *_ = csv.reader(io.StringIO(printed))
    assert header[3:] == ["prediction", "probability_+", "probability_-", "leaf", "reasons"]
    assert first[3:6] == ["+", "1.0", "0.0"]
    assert first[7].startswith("because")


def test_a_taken_name_needs_the_column_option(model):
    data = "=code,amount,prediction\n007,1,old\n"
    assert "--column" in run_cli("predict", model, "-", stdin=data).stderr
    assert run_cli("predict", model, "-", "--column", "new", stdin=data).stdout.endswith("old,+\n")


def test_a_late_error_names_its_row_and_keeps_the_old_output(model, save, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 64)
    data, old = save("=code,amount\n" + "007,1\n" * 99 + "007,lots\n"), save("old", "out.csv")
    outcome = run_cli("predict", model, data, "-o", old)
    assert (outcome.exit_code, old.read_text()) == (2, "old")
    assert "'lots' in data row 100" in outcome.stderr


def test_no_rows(model):
    assert (
        run_cli("predict", model, "-", stdin="=code,amount\n").stdout == "=code,amount,prediction\n"
    )


def test_another_number_style_is_refused_until_named(save, tmp_path):
    model = tmp_path / "model.json"
    treecc.train(save("x;y\n12,5;low\n1.100,5;high\n")).save(model)
    assert "--decimal" in run_cli("predict", model, "-", stdin="x,n\n99.5,1\n").stderr
    outcome = run_cli("predict", model, "-", "--decimal", ".", stdin='x,n\n99.5,1\n"2,000",1\n')
    assert outcome.stdout == 'x,n,prediction\n99.5,1,low\n"2,000",1,high\n'


def test_typed_cells_and_numbers(tmp_path):
    frame = pd.DataFrame({"x": pd.array([1, None], "Int64"), "b": True, "y": [0.1, 1e22]})
    frame.to_parquet(data := tmp_path / "t.parquet")
    treecc.train(frame, algorithm="cart").save(model := tmp_path / "model.json")
    assert run_cli("predict", model, data).stdout.split()[1:] == [
        "1,True,0.1,0.1",
        ",True,1e+22,1e+22",
    ]
    assert "needs a classifier" in run_cli("predict", model, data, "--proba").stderr


def test_an_override_changes_the_label_and_leaves_the_probabilities(save, tmp_path):
    data = save("x,y\n1,a\n1,a\n2,b\n2,b\n")
    tree = save('if x <= 1:\n    "b"\nelse:\n    leaf\n', "edited.tree")
    treecc.train(data, start_from=tree, algorithm="cart").save(model := tmp_path / "model.json")
    lines = run_cli("predict", model, data, "--proba").stdout.split()
    assert lines[2:4] == ["1,a,b,1.0,0.0", "2,b,b,0.0,1.0"]


def test_a_fraction_further_down_does_not_change_how_earlier_text_is_read(save, monkeypatch):
    monkeypatch.setattr(formats, "BATCH_ROWS", 2)
    model = save("", "model.json")
    treecc.train(save("x;y\n1,5;low\n1.000,5;high\n"), algorithm="cart").save(model)
    lines = ['{"x": "1.234"}', '{"x": "2,5"}', '{"x": 1.234}']
    outcome = run_cli("predict", model, save("\n".join(lines), "new.jsonl"))
    assert outcome.stdout == 'x,prediction\n1.234,high\n"2,5",low\n1.234,low\n'
