"""The module that predicts for whole columns."""

import subprocess
import sys
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import treecc
from support import EXAMPLES, grammar_cases, run_cli
from support.handmade import leaf, model_of
from support.program_checks import REFUSED, balanced, chain, expected, one_split
from support.random_models import AWKWARD_TEXT, HEADERS, SHAPES, random_model, random_rows
from support.scorecards import hand_card
from treecc.backends import compile_model
from treecc.ir import Feature, Kind, ParseOptions
from treecc.ir.parsing import parse_cell

X = Feature("x", Kind.NUMBER)
TABLES = {
    "lists": dict,
    "arrays": lambda columns: {name: np.array(cells) for name, cells in columns.items()},
    "pandas": pd.DataFrame,
    "pandas, nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas, categorical": lambda columns: pd.DataFrame(columns).astype("category"),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "arrow, in chunks": lambda columns: pa.concat_tables(
        [pa.table(columns)[:7], pa.table(columns)[7:]]
    ),
    "arrow, dictionaries": lambda columns: pa.table(
        {name: pa.array(cells).dictionary_encode() for name, cells in columns.items()}
    ),
}


def load(model, **options):
    module = {}
    exec(compile_model(model, "numpy", **options), module)
    return module


def columns_of(rows):
    return {name: [row[name] for row in rows] for name in rows[0]}


def assert_agrees(model, rows, table=dict, strict=False):
    module, answers = load(model, strict=strict), [expected(model, row) for row in rows]
    table = table(columns_of(rows))
    predictions = module["predict"](table).tolist()
    wanted = [answer.prediction for answer in answers]
    if not model.output.is_classifier:
        assert predictions == pytest.approx(wanted, rel=1e-12)
        return
    assert [(type(label), label) for label in predictions] == [(type(w), w) for w in wanted]
    wanted = [answer.probabilities for answer in answers]
    np.testing.assert_allclose(module["predict_proba"](table), wanted, rtol=1e-12)


@pytest.mark.parametrize("shape", [*SHAPES, *HEADERS])
def test_it_agrees_with_the_interpreter(shape, form):
    model = random_model(len(shape), shape, splits=25)
    rows = random_rows(model, 0, 60)
    assert_agrees(model, rows)
    assert_agrees(model, [{k: "" if v is None else str(v) for k, v in r.items()} for r in rows])


@pytest.mark.parametrize("table", TABLES)
def test_every_kind_of_table(table):
    model = random_model(1, splits=80)
    assert len(model.tested_features) == len(model.features)
    assert_agrees(model, random_rows(model, 1), TABLES[table])


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("feature", [X, Feature("x", Kind.CATEGORY, ("a", "b"))])
def test_columns_with_no_values_or_no_rows(table, feature):
    model = one_split(feature, [0.0])
    assert_agrees(model, [{"x": None}] * 2, TABLES[table])
    assert load(model)["predict_proba"](TABLES[table]({"x": []})).shape == (0, 2)


@pytest.mark.parametrize("shape", SHAPES)
def test_strict_refuses_just_the_rows_that_test_an_unknown_value(shape, form):
    model = random_model(2, shape, splits=4)
    rows, predict = random_rows(model, 2, 60), load(model, strict=True)["predict"]
    known = [row for row in rows if expected(model, row, strict=True) is not REFUSED]
    assert 0 < len(known) < len(rows)
    assert_agrees(model, known, strict=True)
    for row in rows:
        if row not in known:
            with pytest.raises(ValueError, match=r"row 1: column .* is missing or unseen"):
                predict(columns_of([known[0], row]))


@pytest.mark.parametrize("column", grammar_cases.COLUMNS)
def test_the_grammar(column):
    model = grammar_cases.revealing_model(column)
    predict = load(model)["predict"]
    for case in grammar_cases.CASES:
        for table in (dict, pd.DataFrame) if case.column == column else ():
            try:
                (found,) = predict(table({"x": [case.cell]}))
            except ValueError:
                found = None
            assert found in grammar_cases.allowed(case, model), str(case)


@pytest.mark.parametrize("table", ["pandas", "polars", "arrow"])
@pytest.mark.parametrize(
    ("kind", "zone"), [("date", None), ("timestamp", None), ("timestamp", "UTC")]
)
def test_timestamps_with_a_time_zone(table, kind, zone):
    feature, east = Feature("x", Kind(kind), time_zone=zone), timezone(timedelta(hours=9))
    model = one_split(feature, [parse_cell(feature, "2024-01-01 23:00")])
    moments = [datetime(2024, 1, 2, hour, tzinfo=east) for hour in (1, 12)]
    arrow = pa.table({"x": pa.array(moments, pa.timestamp("us", "Asia/Tokyo"))})
    tables = {"pandas": arrow.to_pandas(), "polars": pl.from_arrow(arrow), "arrow": arrow}
    assert_agrees(model, [{"x": x} for x in moments], lambda _: tables[table])


def test_a_masked_value_is_missing():
    feature = replace(X, parsing=ParseOptions(missing=("-999",)))
    rows = [{"x": -1}, {"x": None}, {"x": -999}, {"x": 1}]
    masked = np.ma.array([-1, -1, -999, 1], mask=[0, 1, 0, 0])
    assert_agrees(one_split(feature, [0.0]), rows, lambda _: {"x": masked})


@pytest.mark.parametrize("labels", [(10, 30), (False, True), (1.0, 2.5), (1, 2**63), AWKWARD_TEXT])
def test_labels_keep_their_type(labels, form):
    assert_agrees(one_split(X, [0.0], sorted(labels)), [{"x": 0}, {"x": 1}, {"x": None}])


@pytest.mark.parametrize("model", [chain(900), balanced(200), balanced(1500)])
def test_deep_and_large_trees(model):
    assert_agrees(model, [{"x": x} for x in (0, 1, 150, 151, 898, 899, 1499, None)])


def test_a_tree_that_is_only_a_root(form):
    assert_agrees(model_of([X], [leaf(0, 0, 1)], ["only"]), [{"x": 1}, {"x": None}])


def test_a_scorecard():
    model = hand_card()
    assert_agrees(model, random_rows(model, 0))


def test_more_rows_than_a_block():
    numbers = np.arange(150_000) % 200
    predictions = load(balanced(200))["predict"]({"x": numbers})
    assert ((predictions == "yes") == (numbers % 2 == 1)).all()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"x": ["1", "junk"], "z": [1, 2]}, "column 'x': 'junk' is not a number"),
        ({"x": [1, 2], "z": [1]}, "'z' must hold 2 values"),
        ({"x": "12", "z": 1}, "for one row, pass lists"),
        (pd.DataFrame([[1, 2, 3]], columns=["x", "x", "z"]), "'x' must be one column"),
    ],
)
def test_bad_tables_are_refused(table, message):
    model = random_model(0, features=[X, Feature("z", Kind.NUMBER)])
    with pytest.raises(ValueError, match=message):
        load(model)["predict"](table)


def test_ruff_has_nothing_to_say(tmp_path, form):
    for number, shape in enumerate((*SHAPES, "forest, cutoffs")):
        text = compile_model(random_model(1, shape), "numpy", strict=number % 2 == 0)
        (tmp_path / f"model_{number}.py").write_bytes(text.encode())
    for command in (["check", "--output-format", "concise"], ["format", "--diff"]):
        ruff = [sys.executable, "-m", "ruff", *command, "--isolated", "--target-version", "py38"]
        done = subprocess.run(ruff, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout[:2000]


@pytest.mark.parametrize("options", [(), ("--strict",)])
def test_verify_runs_it_and_catches_a_wrong_file(tmp_path, options):
    table, saved, module = EXAMPLES / "churn.csv", tmp_path / "model.json", tmp_path / "whole.py"
    treecc.train(table, target="churned", algorithm="cart", max_leaves=8).save(saved)
    assert run_cli("verify", saved, table, "--to", "numpy", *options).exit_code == 0
    assert run_cli("compile", saved, "--to", "numpy", "-o", module, *options).exit_code == 0
    assert run_cli("verify", saved, "--artifact", module, *options).exit_code == 0
    module.write_text(module.read_text("utf-8").replace('"] <= ', '"] < '), "utf-8")
    assert run_cli("verify", saved, "--artifact", module, *options).exit_code == 1
