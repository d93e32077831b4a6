"""Months, two-digit years and times of day."""

from datetime import date

import pytest

from treecc.errors import TreeccError


def dates(load, *cells, **options):
    loaded = load("x,y\n" + "".join(f"{cell},a\n" for cell in cells), **options)
    return [date.fromordinal(int(day) + 719_163) for day in loaded.values["x"]]


@pytest.mark.parametrize("form", ["%b-%y", "%b-%Y", "%b %Y", "%B %Y", "%Y-%m", "%Y/%m", "%m/%Y"])
def test_a_month_is_its_first_day(load, form):
    months = [date(2023, 1, 1), date(2015, 12, 1)]
    assert dates(load, *(month.strftime(form) for month in months)) == months


def test_the_first_year_settles_two_digit_years(load):
    cells = "12-Mar-40", "12-Mar-78", "12-Mar-05"
    with pytest.raises(TreeccError, match=r"1940 or 2040\. Give first_year=1930"):
        dates(load, *cells)
    assert [day.year for day in dates(load, *cells, first_year=1930)] == [1940, 1978, 2005]
    assert [day.year for day in dates(load, *cells, first_year=1990)] == [2040, 2078, 2005]


def test_years_that_run_across_2000_need_no_option(load):
    years = list(range(1958, 2012, 3))
    assert [day.year for day in dates(load, *(f"Jan-{y % 100:02}" for y in years))] == years


def test_times_of_day_are_left_out_for_their_true_reason(load):
    loaded = load("at,n,y\n" + "".join(f"{n:02}:15,{n % 3},{n % 2}\n" for n in range(20)))
    assert loaded.roles["at"] == "unusable"
    assert "times of day" in loaded.report.columns[0].reason
