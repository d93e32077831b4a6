"""Thresholds and means are shown in their column's unit, and zero as a person would write it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click import unstyle

import treecc
from support.sample_models import stump
from treecc.backends.diagram.terminal import tree_lines
from treecc.explain.units import exact_number, rounded_number
from treecc.ir import Kind, ParseOptions, Unit

DOLLARS, MONTHS, PERCENT = Unit(prefix="$"), Unit(suffix=" months"), Unit(suffix="%")


def wordings(model):
    shown = unstyle("\n".join(tree_lines(model.ir)))
    return [shown, *map(model.compile, ("svg", "dot", "rules", "html"))]


@pytest.mark.parametrize(
    ("number", "parsing", "text"),
    [
        (1200.0, ParseOptions(unit=DOLLARS), "$1,200"),
        (-1200.5, ParseOptions(unit=DOLLARS), "-$1,200.50"),
        (-0.0, ParseOptions(unit=DOLLARS), "$0"),
        (36.0, ParseOptions(unit=MONTHS), "36 months"),
        (0.089, ParseOptions(unit=PERCENT), "8.9%"),
        (1e300, ParseOptions(unit=PERCENT), "1e+302%"),
        (2868.25, ParseOptions(unit=Unit(suffix=" €"), decimal_comma=True), "2868.25 €"),
        (1200.5, ParseOptions(), "1200.5"),
    ],
)
def test_a_threshold_is_written_in_its_unit(number, parsing, text):
    assert exact_number(number, parsing) == text


def test_a_mean_is_rounded_in_its_unit():
    assert rounded_number(3818.902655, DOLLARS) == "$3,819"
    assert rounded_number(0.0891234, PERCENT) == "8.912%"


def test_every_wording_shows_the_units_of_a_column_and_of_the_target():
    frame = pd.DataFrame({"rate": [0.088, 0.09] * 20, "price": [1200.0, 3400.0] * 20})
    ir = treecc.train(frame, algorithm="cart", task="regression").ir
    rate = replace(ir.features[0], parsing=ParseOptions(unit=PERCENT))
    model = treecc.Model(replace(ir, features=(rate,), output=replace(ir.output, unit=DOLLARS)))
    for text in wordings(model):
        assert "8.9%" in text and "$1,200" in text and "$3,400" in text
    assert model.explain(frame)["reasons"][0] == "because rate is at most 8.9%"


@pytest.mark.parametrize("zero_as_missing", [False, True])
def test_lightgbms_thresholds_are_short(zero_as_missing):
    lightgbm = pytest.importorskip("lightgbm")
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=600), "b": rng.uniform(90, 99, 600).round(2)})
    frame["c"] = rng.integers(-2, 3, 600).astype(float)
    target = frame.a + frame.b / 3 + 3 * (frame.c == 0)
    options = {"n_estimators": 1, "verbose": -1, "zero_as_missing": zero_as_missing}
    model = treecc.import_model(lightgbm.LGBMRegressor(**options).fit(frame, target))
    rules = pd.Series([line.split(" THEN")[0] for line in model.compile("rules").splitlines()])
    assert not rules.str.contains(r"\d{10}|e-3").any()
    assert rules.str.contains("c = 0").any()


def test_an_imported_threshold_is_exact_where_a_program_reads_it():
    model = treecc.Model(stump(0.42896813725829935, None, Kind.NUMBER).with_origin(checked="yes"))
    assert "x > 0.428968 " in model.compile("rules")
    assert "rounded to about seven digits" in model.compile("rules")
    assert "x > 0.42896813725829935 " in model.compile("rules", all_routes=True)


def test_a_sparse_models_zero_is_written_as_zero():
    sparse, xgboost = pytest.importorskip("scipy.sparse"), pytest.importorskip("xgboost")
    rows = sparse.csr_matrix([[0.0], [1.0]] * 10)
    fitted = xgboost.XGBRegressor(n_estimators=1, max_depth=1).fit(rows, [0, 10] * 10)
    model = treecc.import_model(fitted, like=rows)
    assert [line.split(" THEN")[0] for line in model.compile("rules").splitlines()[2:4]] == [
        "IF x0 <= 2 and x0 != 0",
        "IF (x0 = 0 or x0 > 2 or missing)",
    ]
    assert model.explain(pd.DataFrame({"x0": [1, 0, 7]}))["reasons"].tolist() == [
        "because x0 is at most 2 but not 0",
        *["because x0 is 0 or above 2"] * 2,
    ]
