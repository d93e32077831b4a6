"""A file as people save it loads as the clean one does, or is refused with the cause."""

import bz2
import gzip
import lzma
import random

import numpy as np
import pyarrow as pa
import pytest

import treecc
from support import run_cli
from treecc.errors import TreeccError
from treecc.options.reading import SourceOptions
from treecc.tables.loading import load_like

CLEAN = "city,amount,label\nZürich,1234.5,yes\nKöln,0.25,no\nKöln,,no\nGenève,12,yes\n"
VALUES = {
    "city": ["Zürich", "Köln", "Köln", "Genève"],
    "amount": [1234.5, 0.25, None, 12.0],
    "label": ["yes", "no", "no", "yes"],
}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "no final newline": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("1234", "1\xa0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "padded": CLEAN.replace(",", " , "),
    "title": "Sales, as of May\n\n" + CLEAN,
    "padded title": "Sales,,\n,,\n" + CLEAN,
    "comments": "# Exported: today\n# By: me\n" + CLEAN,
    "delimiter line": "sep=;\n" + EUROPEAN,
    "empty rows": CLEAN.replace("no\n", "no\n\n  \n,,\n"),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "totals": CLEAN + "Total,1246.75,\n",
    **{mark: CLEAN.replace(",,", f",{mark},") for mark in ("NA", "?", " ", "n/a", "#N/A")},
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")},
    "gzip": gzip.compress(CLEAN.encode("cp1252"), mtime=0),
    "bzip2": bz2.compress(CLEAN.encode(), 1),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
}
UNTIDY_NUMBERS = {
    "Telco-Customer-Churn.csv": "TotalCharges",
    "synchronous_machine.csv": "dIf",
    "breast-cancer-wisconsin.data": "column7",
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_give_the_clean_table(load, form):
    assert load(SAVED[form]).values == VALUES


def test_what_was_skipped_is_said(load):
    assert "Sales" in load(SAVED["title"]).notes
    assert "totals" in load(SAVED["totals"]).notes


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"", {}, "is empty"),
        ("\n\n", {}, "is empty"),
        ("a,y\n", {}, "no rows"),
        ("y\n1\n", {}, "no column to learn from"),
        (CLEAN, {"target": "lable"}, "did you mean 'label'"),
        (CLEAN, {"ignore": ["town"]}, "unknown column 'town'"),
        (CLEAN, {"ignore": ["label"], "target": "label"}, "cannot also be ignored"),
        (CLEAN, {"encoding": "klingon"}, "unknown encoding"),
        (CLEAN.encode("cp1252"), {"encoding": "utf-8"}, "encoding="),
        (CLEAN, {"table": "t"}, "database URL"),
        ("5.1,3.5,a\n4.9,3,b\n6,2,a\n", {}, "header=False"),
        ("sunny,hot,no\nsunny,mild,no\nrain,hot,yes\n", {}, "header=False"),
        ("a,a,y\n1,2,x\n", {}, "'a' is repeated.*names="),
        (CLEAN + "Bern,1,no,extra\n", {}, "row 6 has 4 cells.*delimiter="),
        (CLEAN.replace(",no", ', "no"'), {}, "row 3 has a space between"),
        (CLEAN + "Bern\n", {}, "ragged"),
        ("a,b,y\n1,2,3,x\n2,3,4,z\n3,4,5,x\n", {}, "ragged"),
        (CLEAN.replace(",no", ',"no', 1), {}, "never closes"),
        (CLEAN.replace("Köln", '"Köln', 1), {}, "never closes"),
        (CLEAN.replace(",,", ",about 3,"), {}, "'about 3' is not a number.*missing='about 3'"),
        ("n\ty\n1,234\ta\n15\tb\n", {}, "decimal=','"),
        ("d,y\n01/02/2024,a\n03/04/2024,b\n", {}, "date_format='%d/%m/%Y'"),
        ("d,y\n2024-01-01,a\n2024-01-02,b\n2024-01-03,b\nsoon,a\n", {}, "'soon' is not one"),
        ("d,y\n2024-02-30,a\n2024-01-02,b\n", {}, "'2024-02-30' in data row 1 is not a date"),
        (gzip.compress(CLEAN.encode() * 99, mtime=0)[:-20], {}, "cannot read"),
        (b"PK\x03\x04 not a workbook", {}, "as a workbook"),
        (b"PAR1\x15 not Parquet", {}, "cannot read"),
        (random.Random(0).randbytes(3000), {}, "encoding="),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(load, content, options, message):
    with pytest.raises(TreeccError, match=message):
        load(content, **options)


def test_options_settle_what_is_ambiguous(load):
    assert list(load("5.1,a\n4.9,b\n", header=0).values) == ["column1", "column2"]
    assert load("5.1,a\n4.9,b\n", names=["x", "y"]).values["x"] == [5.1, 4.9]
    assert load("a,a,y\n1,2,x\n", names=["a", "b", "y"]).values["b"] == [2]
    assert load("7,9\n1,2\n3,4\n", header=1).values["7"] == [1, 3]
    assert load("n\ty\n1,234\ta\n15\tb\n", decimal=".").values["n"] == [1234, 15]
    assert load("n\ty\n1,234\ta\n15\tb\n", decimal=",").values["n"] == [1.234, 15]
    assert load("d,y\n02/01/1970,a\n", date_format="%d/%m/%Y").values["d"] == [1]
    assert load("x,y\n1.5,a\n-999,b\n", missing=["-999"]).values["x"] == [1.5, None]
    assert load("x y\n1 a\n2 b\n", delimiter=" ").values["x"] == [1, 2]


def test_rows_without_weight_or_label_leave_no_trace(load):
    loaded = load("c,y,w\nu,a,2\nv,b,0\nw,,\nu,c,0.5\n", weight="w")
    assert loaded.dataset.weights.tolist() == [2, 0.5]
    assert (loaded.features["c"].categories, loaded.output.labels) == (("u",), ("a", "c"))
    assert (loaded.report.rows_without_weight, loaded.report.rows_without_label) == (1, 1)


def test_load_like_uses_the_trained_types(load, save):
    trained = load("code,y\n007,1\nabc,2\n")
    path = save("y,w,code\n2,1,007\n,1,abc\n3,2,8\n1,0,abc\n", "new.csv")
    dataset = load_like(
        path, SourceOptions(), trained.dataset.features, trained.output, choose_weight=lambda _: "w"
    )
    assert dataset.output.labels == (1, 2, 3)
    assert (dataset.target.tolist(), dataset.weights.tolist()) == ([1, 2], [1, 2])
    assert dataset.columns[0].tolist() == [0, 2]


@pytest.mark.parametrize(
    ("name", "options", "left_out", "task"),
    [
        ("Real estate valuation data set.xlsx", {}, ["No"], "regression"),
        ("Telco-Customer-Churn.csv", {}, ["customerID"], "classification"),
        ("breast-cancer-wisconsin.data", {"header": 0}, ["column1"], "classification"),
        ("labor.arff", {}, [], "classification"),
        ("synchronous_machine.csv", {}, [], "regression"),
        ("titanic3.csv", {"target": "survived"}, ["name"], "classification"),
        ("watermelon3_0_Ch.csv", {}, ["编号"], "classification"),
        ("winequality-red.csv", {}, [], "classification"),
    ],
)
def test_published_files(load, shared_data, name, options, left_out, task):
    loaded = load(shared_data / "raw" / name, **options)
    assert [name for name, role in loaded.roles.items() if role == "identifier"] == left_out
    assert loaded.output.task == task
    if name in UNTIDY_NUMBERS:
        assert loaded.kinds[UNTIDY_NUMBERS[name]] == "number"
    assert ("almost perfectly" in loaded.notes) == name.startswith(("titanic", "synchronous"))


@pytest.mark.parametrize(
    ("content", "keywords", "flags"),
    [
        (
            "5.1,3.5,a\n4.9,3,b\n6,2,a\n",
            "header=False, or header=1 if",
            "--no-header, or --header-row 1 if",
        ),
        (CLEAN + "Bern\n", "give header=", "give --header-row"),
        (CLEAN.replace(",,", ",about 3,"), "missing='about 3'", "--missing 'about 3'"),
        ("d,y\n01/02/2024,a\n03/04/2024,b\n", "date_format='%m/%d/%Y'", "--date-format %m/%d/%Y"),
    ],
)
def test_a_message_names_keywords_in_python_and_flags_in_a_command(save, content, keywords, flags):
    path = save(content)
    with pytest.raises(TreeccError) as caught:
        treecc.train(path)
    assert keywords in str(caught.value)
    assert " --" not in str(caught.value)
    assert flags in run_cli("train", path).stderr


@pytest.mark.parametrize("is_regression", [False, True])
def test_only_the_leaking_columns_are_pointed_out(load, is_regression):
    chance = np.random.default_rng(0)
    amount = chance.normal(size=400)
    target = amount if is_regression else amount > 1.5
    table = {
        "leak": amount * 2,
        "noise": chance.random(400),
        "weak": amount + chance.normal(size=400),
    }
    notes = load(table | {"many": chance.integers(0, 300, 400).astype(str), "y": target}).notes
    assert [line.split("'")[1] for line in notes.split("\n") if "perfectly" in line] == ["leak"]


def test_a_last_column_of_remarks_is_a_doubtful_target(load):
    text = "a,churn,remarks\n1,yes,checked\n2,no,checked\n"
    assert "'remarks', is taken for the target, but it has only one value" in load(text).notes
    assert not load(text, target="churn").notes
