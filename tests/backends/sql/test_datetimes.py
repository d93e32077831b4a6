"""Dates and timestamps, typed and as text."""

from datetime import UTC, date, datetime

import pytest

from support.sql_models import (
    assert_agree,
    assert_agree_on_cell,
    cut,
    leaf,
    model_of,
    rows_of,
    stumps,
)
from treecc.backends.sql import emit
from treecc.backends.sql.dialects import DIALECTS
from treecc.errors import TreeccError
from treecc.ir import Feature, Kind, ParseOptions
from treecc.ir.parsing import parse_cell
from treecc.tables.date_formats import DATE_FORMATS

LEAVES = (leaf(1, 1), leaf(2, 0), leaf(3, 2))
DATETIMES = {
    "ISO dates": (Kind.DATE, None, "2020-03-04", [" 2020-03-05", "2020-03-04T23:00:00-05:00"]),
    "day first": (Kind.DATE, "%d/%m/%Y", "04/03/2020", ["5/3/2020", "31/12/2019", "2020-03-05"]),
    "short years": (Kind.DATE, "%d.%m.%y", "04.03.20", ["05.03.20", "01.01.69", "01.01.68"]),
    "compact": (Kind.DATE, "%Y%m%d", "20200304", ["20200305", "20191231"]),
    "month names": (Kind.DATE, "%b %d, %Y", "Mar 4, 2020", ["Mar 05, 2020", "Dec 31, 2019"]),
    "whole months": (Kind.DATE, "%d %B %Y", "4 May 2020", ["05 May 2020", "31 December 2019"]),
    "ISO times": (
        Kind.TIMESTAMP,
        None,
        "2020-03-04 10:00:00",
        [
            "2020-03-04T10:00:00.000001",
            "2020-03-04 10:00:00,5",
            "2020-03-04 09:59:59.9999",
            "2020-03-04",
            "2020-03-04 10:00",
        ],
    ),
    "twelve hours": (
        Kind.TIMESTAMP,
        "%m/%d/%Y %I:%M %p",
        "3/4/2020 11:30 AM",
        ["03/04/2020 12:05 AM", "3/4/2020 12:05 PM", "3/4/2020 1:00 PM", "3/4/2020 11:31 AM"],
    ),
}


@pytest.mark.parametrize("name", DATETIMES)
def test_datetimes_in_text(engine, name):
    kind, date_format, on_threshold, cells = DATETIMES[name]
    feature = Feature("x", kind, parsing=ParseOptions(True, ("?",), date_format=date_format))
    models = stumps(feature, parse_cell(feature, on_threshold))
    assert_agree(engine, models, rows_of("x", [on_threshold, *cells, "?", "", None]))
    typed = [date(2020, 3, 4), date(2020, 3, 5), datetime(2020, 3, 4, 11, 30, 0, 1), None]
    assert_agree(engine, models, rows_of("x", typed))


def test_every_date_format_that_is_detected(engine):
    middle = datetime(2020, 3, 4, 12, 5, 6, 250_000)
    values = [middle, datetime(2020, 3, 4, 0, 7), datetime(2020, 3, 4, 13), datetime(1999, 12, 31)]
    values.append(datetime(2020, 5, 1))
    features = [
        Feature(f"x{n}", Kind.TIMESTAMP, parsing=ParseOptions(True, date_format=date_format))
        for n, date_format in enumerate(DATE_FORMATS)
        if n % 6 == n // 6 % 6 or date_format.startswith("%Y-")  # each day, with some time
    ]
    parser = engine.dialect.datetimes.parser
    if parser and "f" not in parser.directives:  # such a format is refused
        features = [f for f in features if "%f" not in f.parsing.date_format]
    rows = [{f.name: value.strftime(f.parsing.date_format) for f in features} for value in values]
    models = [
        model_of(
            features, [cut(0, f.name, parse_cell(f, rows[0][f.name]) - step, 1, 2, 3), *LEAVES]
        )
        for f in features
        for step in (0, 1)
    ]
    assert_agree(engine, models, rows)


def test_instants(engine):
    feature = Feature("x", Kind.TIMESTAMP, parsing=ParseOptions(True, ("?",)), time_zone="UTC")
    noon = datetime(2020, 3, 4, 12, tzinfo=UTC)
    models = stumps(feature, parse_cell(feature, noon))
    ends = ["12:00:00Z", "12:00:00.000001Z", "17:30:00+05:30", "17:31:00+05:30", "13:00:00+01"]
    ends += ["08:30:00-03:30", "08:30:01-0330", "11:59:59.9999+00:00"]
    assert_agree(engine, models, rows_of("x", ["?", *(f"2020-03-04T{end}" for end in ends)]))
    assert_agree(engine, models, rows_of("x", [noon, noon.replace(microsecond=1), None]))


@pytest.mark.parametrize("time_zone", [None, "UTC"])
def test_timestamps_in_text_need_no_seconds(engine, time_zone):
    feature = Feature("x", Kind.TIMESTAMP, time_zone=time_zone)
    models = stumps(feature, parse_cell(feature, "2020-03-04 10:00"))[:2]
    cases = [(f"'{text}'", text) for text in ("2020-03-04 10:00", "2020-03-04T10:01")]
    assert_agree_on_cell(engine, models, cases, text_columns=True)


def test_a_date_format_that_an_engine_lacks_is_refused():
    feature = Feature("x", Kind.DATE, parsing=ParseOptions(True, date_format="%j %Y"))
    for name, dialect in DIALECTS.items():
        with pytest.raises(TreeccError, match=f"{dialect.title} cannot read the date format"):
            emit(stumps(feature, 1.0)[0], dialect=name)


def test_a_date_that_means_missing_in_a_timestamp_column(engine):
    feature = Feature("x", Kind.TIMESTAMP, parsing=ParseOptions(True, ("1900-01-01",)))
    cells = [datetime(1900, 1, 1), datetime(1900, 1, 2), datetime(2000, 1, 1)]
    assert [parse_cell(feature, cell) is None for cell in cells] == [True, False, False]
    assert_agree(engine, stumps(feature, 0.0), rows_of("x", cells))


def test_dates_in_text_columns(engine):
    feature = Feature("x", Kind.DATE)
    models = stumps(feature, parse_cell(feature, "2020-03-04"))
    cases = [(f"TRIM('{text}')", text) for text in ("", "2020-03-04", "2020-03-05")]
    assert_agree_on_cell(engine, models, cases, text_columns=True)
