"""Whole columns are read exactly as `parse_cell` reads their cells."""

import math
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from support import encode_columns
from support.grammar_cases import CASES, COLUMNS
from treecc.errors import TreeccError
from treecc.ir import Feature, Kind, ParseOptions
from treecc.ir.parsing import parse_cell
from treecc.tables.conversion import encode, parse_datetimes, require_columns
from treecc.tables.date_formats import DATE_FORMATS

POOLS = [
    ["1", " 2 ", "", "?", "1e3", "-.5", "+7", "inf", "nan", "1_0", "nan(1)", "0x10", "1e999", None],
    ["1,5", "1.234,5", " ", "12", "12.50", "1.234", "1,234.5", "12,50", "1 234", "n/a", "-", None],
    ["1/2/55", "01/02/24", "1/2/69", "NULL", "2024-01-01", "20240101", "2024-01-01T10", None],
    ["a", "a ", "A", "a\0b", "true", "TRUE", "0", "1.0", "007", None],
    ["2024-02-29", "1969-12-31 23:59:59.5", "2024-01-01T10:00", " 2024-01-01", "?", "", None],
    ["2024-01-01T23:30:00-02:00", "2024-01-01 00:00:00Z", "02/03/2024", None],
    [1, 0, 7, None],
    [1.0, 0.1, -0.0, 7.0, math.nan, math.inf],
    [True, False, None],
    [Decimal("0.1"), Decimal(7), None],
    [date(2024, 1, 1), date(1960, 5, 5), None],
    [datetime(2024, 1, 1, 23, 30), datetime(1960, 5, 5, 1, 2, 3, 4), None],
    [datetime(2024, 1, 1, 23, 30, tzinfo=UTC), None],
    [1, True, "1", 1.0, "a", None],
]
PARSE_OPTIONS = [
    ParseOptions(),
    ParseOptions(trim=True, missing=("?",)),
    ParseOptions(trim=True, decimal_comma=True, thousands=".", date_format="%d/%m/%Y"),
    ParseOptions(thousands=",", date_format="%d/%m/%y", ignore_case=True),
    ParseOptions(decimal_comma=True, missing=("12",)),
    ParseOptions(decimal_comma=True, thousands=" ", booleans=True),
    ParseOptions(date_format="%d/%m/%y", first_year=1950),
]
SHAPES = [
    (Kind.NUMBER, (), None),
    (Kind.DATE, (), None),
    (Kind.TIMESTAMP, (), None),
    (Kind.TIMESTAMP, (), "UTC"),
    (Kind.BOOLEAN, (False, True), None),
    (Kind.CATEGORY, ("007", "1", "True", "a"), None),
    (Kind.CATEGORY, (0, 7), None),
]


def holdings(cells):
    """The ways in which a frame may hold these cells."""
    yield pd.Series(cells, dtype=object)
    if len({type(cell) for cell in cells if cell is not None}) == 1:
        inferred = pd.Series(cells)
        yield from (inferred, inferred.astype("category"))
        yield pd.Series(pd.arrays.ArrowExtensionArray(pa.array([*cells[:1], *cells])[1:]))
        if isinstance(inferred.dtype, pd.DatetimeTZDtype):
            yield inferred.dt.tz_convert("Asia/Tokyo")


def by_cell(feature, cells):
    try:
        values = [parse_cell(feature, cell) for cell in cells]
    except TreeccError:
        return "refused"
    if feature.is_ordered:
        return values
    return [-1 if v is None else feature.codes.get(v, len(feature.categories)) for v in values]


def by_column(feature, series):
    try:
        column = encode_columns(series.to_frame("x"), [feature])["x"]
    except TreeccError:
        return "refused"
    return [value if value == value else None for value in column.tolist()]


@pytest.mark.parametrize("pool", POOLS)
def test_columns_agree_with_cells(pool):
    chance = random.Random(0)
    for cell in pool:
        for series in holdings([cell, chance.choice(pool), cell]):
            for kind, categories, zone in SHAPES:
                feature = Feature("x", kind, categories, chance.choice(PARSE_OPTIONS), zone)
                expected = by_cell(feature, series.tolist())
                assert by_column(feature, series) == expected, (feature, series)


@pytest.mark.parametrize("parsing", PARSE_OPTIONS)
@pytest.mark.parametrize("kind", [Kind.NUMBER, Kind.TIMESTAMP])
def test_arrow_reads_random_text_as_the_grammar_does(kind, parsing):
    chance, feature = random.Random(0), Feature("x", kind, parsing=parsing)
    starts = ["1.234,5", "1,234.5", "-12e3", "1 234", "inf", "0.5"]
    if feature.time_unit:
        starts = ["2024-02-29", "2024-01-31 23:59:59.5", "31/01/2024", "1/2/39", "2024-01-01T10Z"]
    for _ in range(200):
        cell = list(chance.choice(starts))
        for _ in range(chance.randrange(3)):
            at = chance.randrange(len(cell) + 1)
            cell[at : at + chance.randrange(2)] = chance.choice(["", *"0469.,-+e :T/"])
        cells = ["".join(cell)]
        series = pd.Series(pd.arrays.ArrowExtensionArray(pa.array(cells)))
        assert by_column(feature, series) == by_cell(feature, cells), cells


@pytest.mark.parametrize("name", ["dollars", "euros", "percent", "months", "brackets", "ledger"])
def test_arrow_reads_random_amounts_as_the_grammar_does(name):
    chance, feature = random.Random(name), COLUMNS[name]
    starts = [case.cell for case in CASES if case.column == name and isinstance(case.cell, str)]
    for _ in range(300):
        cell = list(chance.choice(starts))
        for _ in range(chance.randrange(3)):
            at = chance.randrange(len(cell) + 1)
            cell[at : at + chance.randrange(2)] = chance.choice(["", *"059.,-+e ()$%€\t\n"])
        cells = ["".join(cell), "7"]
        series = pd.Series(pd.arrays.ArrowExtensionArray(pa.array(cells)))
        assert by_column(feature, series) == by_cell(feature, cells), cells


@pytest.mark.parametrize("date_format", DATE_FORMATS[::5])
def test_whole_columns_of_dates_are_read_as_each_cell_is(date_format):
    chance = random.Random(date_format)
    feature = Feature("d", Kind.TIMESTAMP, parsing=ParseOptions(date_format=date_format))
    seconds = (0, 2 * 10**9) if "%y" in date_format else (-(10**9), 4 * 10**9)
    datetimes = [pd.Timestamp(chance.randrange(*seconds), unit="s") for _ in range(30)]
    cells = [when.strftime(date_format) for when in datetimes]
    column = pd.arrays.ArrowExtensionArray(pa.array([*cells, ""]))
    expected = [parse_cell(feature, cell) for cell in cells]
    np.testing.assert_array_equal(encode(column, feature), [*expected, np.nan])
    for other in ("now", "today", cells[0] + "x"):
        with pytest.raises(TreeccError, match="is not a timestamp"):
            encode(pd.arrays.ArrowExtensionArray(pa.array([*cells, other])), feature)


def test_numbers_are_correctly_rounded(load):
    chance = random.Random(0)
    texts = [f"{chance.getrandbits(70)}.5e{chance.randrange(-340, 280)}" for _ in range(2000)]
    texts += ["82025.4451802607", "2.2250738585072011e-308", "9007199254740993", "0.1"]
    numbers = load("x,y\n" + "".join(f"{text},a\n" for text in texts)).dataset.columns[0]
    assert np.array_equal(numbers, list(map(float, texts)))


def test_an_absent_column_is_named():
    with pytest.raises(TreeccError, match=r"lacks the column 'age'.*did you mean 'Age'"):
        require_columns(["Age"], ["age"])


def test_long_text_columns_match_short_ones(load):
    frame = pd.DataFrame({"a": ["v2", "v10", None] * 40_000, "b": list("ts") * 60_000, "y": 1})
    frame["c"] = pd.Categorical(frame["a"], ["v2", "v10"])
    assert load(frame).values == {name: v * 20_000 for name, v in load(frame[:6]).values.items()}


@pytest.mark.parametrize(
    "column",
    [
        pd.arrays.ArrowExtensionArray(pa.array([7, None, 5], pa.dictionary(pa.int8(), pa.int64()))),
        np.array([7, np.nan, 5], ">f8"),
    ],
)
def test_rare_arrays_are_categories_too(load, column):
    loaded = load(pd.DataFrame({"a": column, "y": list("pqp")}), categorical="a")
    assert loaded.values["a"] == [7, None, 5]


def test_a_short_wide_frame_keeps_each_columns_values_and_type(load):
    frame = pd.DataFrame({f"n{n}": np.array([n, 1, 5], "if"[n % 2]) for n in range(30)})
    loaded = load(frame.assign(text=list("uvu"), y=np.array([7, 8, 7], "i")))
    assert loaded.values == frame.to_dict("list") | {"text": list("uvu"), "y": [7, 8, 7]}
    assert list(map(type, loaded.output.labels)) == [int, int]


@pytest.mark.parametrize(
    "form",
    [*(form for form in DATE_FORMATS[::5] if "%f" not in form), "%Y%m%d", "%d%b%Y", "%m/%Y"],
)
def test_arrow_reads_a_date_in_a_format_as_python_does_or_declines(form):
    chance, first = random.Random(form), datetime(1990, 1, 1)
    moments = [first + timedelta(seconds=chance.randrange(10**9)) for _ in range(40)]
    cells = [moment.strftime(form) for moment in moments]
    expected = [datetime.strptime(cell, form) for cell in cells]
    assert parse_datetimes(pa.chunked_array([[*cells, None]]), form).tolist() == [*expected, None]
    damaged = [datetime(2023, month, 28).strftime(form).replace("28", "31") for month in (2, 4)]
    for cell in cells:
        at = chance.randrange(len(cell))
        damaged += [cell[:at] + other + cell[at + 1 :] for other in ("", " ", "0", "3", "6", "ſ")]
    for cell in damaged:
        if (parsed := parse_datetimes(pa.array([cell]), form)) is not None:
            assert parsed.tolist() == [datetime.strptime(cell, form)]
