"""Every program reads a raw cell as `ir.parsing` does."""

from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from support import grammar_cases
from support.handmade import cut, leaf, model_of
from support.program_checks import (
    SCRIPTS,
    TARGETS,
    TYPED,
    assert_agrees,
    assert_agrees_on,
    cells,
    load,
    one_split,
    other_pythons,
    required_runner,
)
from support.random_models import FEATURES, random_model, random_rows
from treecc.backends import compile_model
from treecc.errors import TreeccError
from treecc.ir import Feature, Kind, ParseOptions, ValueType
from treecc.ir.parsing import parse_cell
from treecc.verification.reference import Refusal
from treecc.verification.samples import Rows

CELLS = [
    *("", " ", "?", " ? ", "NA", "-999", " -999", "nan", "NaN", "inf", "-Infinity", "abc", "0x1f"),
    *("1", " 1 ", "\t1", "01", "1.0", "1.", ".5", "+1", "--1", "1e0", "1_0", "１", "3", "0.3", "a"),
    *("1,5", "1.234", "1.234,5", "1,234.5", "TRUE", "true", "False", " a ", "1e-05", "1e20"),
    *("9007199254740993", "9007199254740992", 2**53 + 1, 2**53, 1e20, 1e-5, 0.3, -999),
    *(None, float("nan"), float("inf"), True, False, 0, 1, 3, 3.0, Decimal("3.0"), Decimal("0.3")),
]
ONLY_FLOAT_READS = {"\t1": 1, "1_0": 10, "１": 1}
READINGS = [
    ParseOptions(),
    ParseOptions(trim=True, missing=("?", "NA")),
    ParseOptions(trim=True, missing=("-999",)),
    ParseOptions(decimal_comma=True, thousands="."),
    ParseOptions(thousands=",", booleans=True),
]
KINDS = {
    "number": (Kind.NUMBER, ()),
    "text": (Kind.CATEGORY, ("-999", "0.3", "1", "1e-05", "3", "NA", "True", "a", "inf")),
    "integer": (Kind.CATEGORY, (0, 1, 3, 10, 1234)),
    "long integer": (Kind.CATEGORY, (1, 3, 2**53 + 1)),
    "float": (Kind.CATEGORY, (0.3, 1.0, 1.5, 2.0**53, 1e20)),
    "boolean": (Kind.BOOLEAN, (False, True)),
}
THRESHOLDS = [-500.0, 0.1, 0.3, 1.0, 1.3, 2.0, 1000.0, 2.0**53]

MOMENTS = [
    *("2022-01-08", "20220108", "2022-01-09", "2022-01-08T12:00", "2022-01-08 12:00:00.000001"),
    *("2022-01-08T12:00:00Z", "2022-01-08T13:00:00+01:00", "2022-01-08 23:30:00-0230"),
    *("2022-01-08 12:00:00.5", "2022-01-08 12:00:00.0000009", "2022-01-08 12", "0001-01-02"),
    *("2022-02-30", "2022-01-08 25:00", "soon", "", None, 5, "9999-12-31 23:59:59.999999"),
    *("8/1/2022", "09/01/2022", "31/02/2022", "8 Jan 22 12:00 PM", "8 JAN 22 1:00 pm"),
    *("January 9, 2022 00:30:00.25+01:00", date(2022, 1, 8), datetime(2022, 1, 8, 12, 0, 1)),
    datetime(2022, 1, 9, 1, tzinfo=timezone(timedelta(hours=14))),
]
LAYOUTS = [None, "%d/%m/%Y", "%d %b %y %I:%M %p", "%B %d, %Y %H:%M:%S.%f%z"]


def _model(kind, reading):
    return one_split(Feature("x", *KINDS[kind], reading), THRESHOLDS)


def _moment_model(kind, zone, layout):
    feature = Feature("x", kind, (), ParseOptions(date_format=layout), zone)
    texts = "2022-01-08", "2022-01-08 12:00", "2022-01-08 23:59", "2022-01-09 00:00"
    return one_split(feature, sorted({parse_cell(feature, text) for text in texts}))


@pytest.mark.parametrize("reading", READINGS)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("target", SCRIPTS)
def test_cells(target, kind, reading):
    model = _model(kind, reading)
    has_float = target == "python" and kind == "number" and not reading.decimal_comma
    plain = [cell for cell in CELLS if not (has_float and cell in ONLY_FLOAT_READS)]
    assert_agrees(model, cells(plain), target)


def test_what_only_float_reads_is_read_as_it_was_meant(form):
    explain = load(_model("number", ParseOptions()))["explain"]
    for text, number in ONLY_FLOAT_READS.items():
        assert explain({"x": text}) == explain({"x": number})


@pytest.mark.parametrize("column", grammar_cases.COLUMNS)
@pytest.mark.parametrize("target", TARGETS)
def test_the_grammar(target, column):
    runner, model = required_runner(target), grammar_cases.revealing_model(column)
    cases = [case for case in grammar_cases.CASES if case.column == column]
    if not runner.reads_text:
        cases = [case for case in cases if _fits_its_field(model.features[0], case.cell)]
    rows = Rows({"x": [case.cell for case in cases]}, len(cases))
    answers = runner.run(compile_model(model, target), model, rows).predictions
    for case, answer in zip(cases, answers, strict=True):
        found = None if isinstance(answer, Refusal) else answer
        assert found in grammar_cases.allowed(case, model), str(case)


def _fits_its_field(feature, cell):
    if cell is None or feature.value_type is ValueType.TEXT:
        return cell is None or isinstance(cell, str)
    return isinstance(cell, date if feature.time_unit else int | float)


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("kind", list(KINDS)[1:])
@pytest.mark.parametrize("target", TYPED)
def test_categories_in_a_typed_row(target, kind, strict):
    assert_agrees(_model(kind, READINGS[1]), cells(CELLS), target, strict)


@pytest.mark.parametrize("kind", ["number", "text", "integer", "float"])
def test_a_number_that_spells_missing_is_missing_when_typed(kind):
    feature = Feature("x", *KINDS[kind], READINGS[2])
    assert [parse_cell(feature, cell) for cell in (-999, -999.0, "-999")] == [None] * 3
    assert parse_cell(feature, -998) is not None


@pytest.mark.parametrize("kind", ["number", "integer"])
@pytest.mark.parametrize("target", TYPED)
def test_a_typed_row_may_hold_a_number_that_spells_missing(target, kind):
    runner = required_runner(target)
    # The runner would blank the cell itself, so it is given the model without the spelling.
    model, plain = _model(kind, READINGS[2]), _model(kind, ParseOptions())
    rows = Rows({"x": [-999, None, -998]}, 3)
    found = runner.run(compile_model(model, target), plain, rows).leaves
    assert found[0] == found[1] != found[2]


@pytest.mark.parametrize("kind", KINDS)
def test_numpy_and_pandas_scalars(kind, form):
    values = [np.float32(0.1), np.float32(0.3), np.float16(3), np.int64(2**53 + 1), np.True_]
    values += [np.float32("nan"), np.str_("3"), pd.NA, pd.NaT, Decimal("NaN"), 10**400]
    assert_agrees(_model(kind, READINGS[1]), cells(values), "python")


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("kind", "zone"), [(Kind.DATE, None), (Kind.TIMESTAMP, None), (Kind.TIMESTAMP, "UTC")]
)
@pytest.mark.parametrize("target", SCRIPTS)
def test_dates(target, kind, zone, layout):
    assert_agrees(_moment_model(kind, zone, layout), cells(MOMENTS), target)


def test_dates_on_other_pythons():
    for python in other_pythons():
        assert_agrees_on(python, _moment_model(Kind.TIMESTAMP, "UTC", LAYOUTS[1]), cells(MOMENTS))


@pytest.mark.parametrize("kind", [Kind.DATE, Kind.TIMESTAMP])
def test_numpy_and_pandas_dates(kind):
    noon = "2022-01-08T12:00:00.000000001"
    values = [pd.Timestamp(noon), pd.Timestamp(noon, tz=UTC), np.datetime64(noon), pd.NaT]
    assert_agrees(
        _moment_model(kind, "UTC", None), cells([*values, np.datetime64("NaT")]), "python"
    )


@pytest.mark.parametrize("target", TARGETS)
def test_timestamps_too_late_for_a_float_to_tell_apart(target):
    feature, moment = Feature("x", Kind.TIMESTAMP), datetime(6000, 1, 1)
    values = [moment + timedelta(microseconds=step) for step in range(-20, 40)]
    cuts = sorted({parse_cell(feature, value) for value in values})
    assert_agrees(one_split(feature, cuts), cells(values), target)


@pytest.mark.parametrize("target", TARGETS)
def test_dates_are_shown_as_dates(target):
    assert "2022-01-08" in compile_model(_moment_model(Kind.DATE, None, None), target)


def test_javascript_refuses_a_date_format_that_it_cannot_read():
    with pytest.raises(TreeccError, match=r"'x'.*%j"):
        compile_model(_moment_model(Kind.DATE, None, "%Y-%j"), "javascript")


@pytest.mark.parametrize("target", TARGETS)
def test_columns_that_are_read_differently(target):
    readings = [
        ParseOptions(index % 2 == 0, ("?",) * (index % 3)) for index in range(len(FEATURES))
    ]
    features = [
        Feature(f.name, f.kind, f.categories, r) for f, r in zip(FEATURES, readings, strict=True)
    ]
    model = random_model(5, splits=60, features=features)
    rows = random_rows(model, 5, 100)
    for row in rows[::2]:
        row.update({"a_b": f" {row['a_b']} ", "select": " a", "a b": "?"})
    assert_agrees(model, rows, target)


def test_only_cells_on_the_path_are_needed(form):
    features = [Feature("x", Kind.NUMBER), Feature("z", Kind.NUMBER)]
    splits = cut(0, "x", 0.0, 1, 2), cut(2, "z", 0.0, 3, 4)
    predict = load(model_of(features, [*splits, *map(leaf, (1, 3, 4))]))["predict"]
    assert predict({"x": -1}) == predict({"x": None, "z": "junk"}) == "yes"
    with pytest.raises(KeyError, match="z"):
        predict({"x": 1})
    with pytest.raises(ValueError, match="column 'z': 'junk' is not a number"):
        predict({"x": 1, "z": "junk"})


def test_strict_errors_name_the_column_and_value():
    predict = load(_model("text", ParseOptions()), strict=True)["predict"]
    with pytest.raises(ValueError, match="column 'x': 'b' was not seen"):
        predict({"x": "b"})
    with pytest.raises(ValueError, match="column 'x': the value is missing"):
        predict({"x": ""})
