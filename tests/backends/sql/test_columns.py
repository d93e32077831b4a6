"""Numbers, booleans and categories, in each way that a table may store them."""

import math
from dataclasses import replace

import numpy as np
import pytest

from support.sql_models import (
    INF,
    assert_agree,
    assert_agree_on_cell,
    one_branch_per_value,
    rows_of,
    stumps,
)
from treecc.ir import Feature, Kind, ParseOptions
from treecc.ir.parsing import NA_TOKENS

X = Feature("x", Kind.NUMBER)
FROM_FILE = ParseOptions(trim=True)


def test_close_and_extreme_numbers(engine):
    thresholds = [2e-7, 1.0000002, 1700000000000043.5, 82025.4451802607, 0.0, -0.1, 1e-300, 1e308]
    cells = [1e-7, 3e-7, 1.0000001, 1.0000003, INF, -INF, math.nan, None]
    cells += [math.nextafter(t, side) for t in thresholds for side in (-INF, t, INF)]
    models = [model for threshold in thresholds for model in stumps(X, threshold)]
    assert_agree(engine, models, rows_of("x", cells))


def test_big_integers(engine):
    cells = [1700000000000043, 1700000000000044, 2**53, 2**53 + 1, 2**53 + 2, -(2**53) - 1, None]
    thresholds = (1700000000000043.5, 2.0**53, -(2.0**53))
    models = [model for threshold in thresholds for model in stumps(X, threshold)]
    assert_agree(engine, models, rows_of("x", cells))
    codes = Feature("x", Kind.CATEGORY, (3, 2**53, 2**53 + 1))
    assert_agree(engine, one_branch_per_value(codes), rows_of("x", [*cells, 3]))


def test_float32_columns(engine):
    if engine.dialect.name in ("sqlite", "bigquery"):
        pytest.skip("it has only doubles")
    single = "REAL" if engine.dialect.name in ("postgres", "trino") else "FLOAT"
    parsings = (
        ParseOptions(),
        FROM_FILE,
        ParseOptions(True, ("?",)),
        ParseOptions(True, (), True, "."),
    )
    models = [m for parsing in parsings for m in stumps(replace(X, parsing=parsing), -0.7)[:2]]
    models += one_branch_per_value(Feature("x", Kind.CATEGORY, (-0.7, 0.5)))
    assert_agree_on_cell(engine, models, [(f"CAST(-0.7 AS {single})", float(np.float32(-0.7)))])


def test_booleans_however_stored(engine):
    models = one_branch_per_value(Feature("x", Kind.BOOLEAN, (False, True), FROM_FILE))
    cases = [("TRUE", True), ("FALSE", False), ("1", 1), ("0", 0), ("1e0", 1.0), ("''", "")]
    cases += [("'TRUE'", "TRUE"), ("' false'", " false"), ("'maybe'", "maybe"), ("NULL", None)]
    assert_agree_on_cell(engine, models, cases)


WORDS_FOR_MISSING = tuple(sorted(set(NA_TOKENS) - {"#div/0!"}))  # which holds a number
NUMBER_FORMATS = {
    "question marks": (
        ParseOptions(True, ("?", "NA")),
        ["?", " NA ", " 1.5 ", "-2", "", "1e3", "NaN"],
    ),
    "decimal commas": (
        ParseOptions(True, (), True, "."),
        ["1,5", "1,2", "-1.200,5", " ", "-1", "nan"],
    ),
    "grouped digits": (ParseOptions(True, (), False, ","), ["1,200", "1.25", "-1,000.5", ""]),
    "a number for missing": (ParseOptions(True, ("-999",)), ["-999", "-998", " 2 ", ""]),
    "every NA token": (ParseOptions(True, WORDS_FOR_MISSING), [*WORDS_FOR_MISSING, "1.5"]),
    "padding": (FROM_FILE, [" 1.5", "1.2 ", " ", "-2", ""]),
    "infinities": (ParseOptions(True, infinite=True), ["inf", "-inf", " -Infinity", "2", ""]),
}


@pytest.mark.parametrize("name", NUMBER_FORMATS)
def test_numbers_as_the_training_file_wrote_them(engine, name):
    parsing, cells = NUMBER_FORMATS[name]
    feature = replace(X, parsing=parsing)
    models = [*stumps(feature, 1.3), *stumps(feature, -1.5)]
    assert_agree(engine, models, rows_of("x", cells))
    assert_agree(engine, models, rows_of("x", [1.5, 1.25, -1200.5, None, math.nan]))


def test_a_number_that_means_missing_in_a_numeric_column(engine):
    parsing = ParseOptions(True, ("-999",))
    cases = [("-999", None), ("-999e0", None), ("-998", -998), ("1", 1)]
    if engine.dialect.name != "clickhouse":  # where text needs text_columns
        cases.append(("'-999.0'", None))
    assert_agree_on_cell(engine, stumps(replace(X, parsing=parsing), 0.0), cases)
    codes = Feature("x", Kind.CATEGORY, (0, 1, 20), parsing)
    assert_agree_on_cell(engine, one_branch_per_value(codes), cases)


def test_a_number_that_may_be_a_boolean(engine):
    models = stumps(replace(X, parsing=ParseOptions(booleans=True)), 0.5)
    cases = [("TRUE", 1), ("FALSE", 0), ("2", 2), ("0.5e0", 0.5), ("NULL", None)]
    if engine.dialect.name in ("sqlite", "postgres"):
        cases += [("'True'", 1), ("'false'", 0), ("'1'", 1)]
    assert_agree_on_cell(engine, models, cases)


def test_empty_text_in_a_numeric_column(engine):
    models = [m for t in (1.0, -1.0) for m in stumps(replace(X, parsing=FROM_FILE), t)]
    assert_agree_on_cell(engine, models, [("''", ""), ("' '", " ")], text_columns=True)
    if engine.dialect.name == "sqlite":  # which imports a missing number as empty text
        assert_agree_on_cell(engine, models, [("''", ""), ("' '", " "), ("'10'", "10")])


@pytest.mark.parametrize("parsing", [ParseOptions(), FROM_FILE, ParseOptions(booleans=True)])
def test_numbers_in_text_columns(engine, parsing):
    models = [m for t in (0.5, -1.0, 9.5) for m in stumps(replace(X, parsing=parsing), t)[::2]]
    if not parsing.booleans:
        models += one_branch_per_value(Feature("x", Kind.CATEGORY, (0, 10), parsing))
    texts = ["", "10", "9", "-2.5", "0"]
    cases = [*((f"TRIM('{text}')", text) for text in texts), ("10", 10), ("0.25e0", 0.25)]
    cases += [("TRIM('True')", 1)] * parsing.booleans
    assert_agree_on_cell(engine, models, cases, text_columns=True)


def test_categories_as_the_training_file_wrote_them(engine):
    parsing = ParseOptions(True, ("?",))
    texts = Feature("x", Kind.CATEGORY, ("a", "b c"), parsing)
    cells = [" a", "a\u00a0", "a\t", "b c  ", " ? ", " ", "A", None]
    assert_agree(engine, one_branch_per_value(texts), rows_of("x", cells))
    codes = Feature("x", Kind.CATEGORY, (0, 1, 20), parsing)
    cells = ["0", " 1", "1.0", "20", "2", "?", "", "NaN", None]
    assert_agree(engine, one_branch_per_value(codes), rows_of("x", cells))
    assert_agree(engine, one_branch_per_value(codes), rows_of("x", [0.0, 1.5, math.nan, None]))
    if engine.dialect.name in ("sqlite", "mysql"):  # which would read any text as 0
        for token in ("?", "-999"):
            codes = replace(codes, parsing=ParseOptions(True, (token,)))
            rows = rows_of("x", ["none", "1st", "0", token])
            assert_agree(engine, one_branch_per_value(codes), rows, text_columns=True)
