"""One table of cells and what each means, for every target and engine to be run against.

A target must read a cell as `meaning` or, unless the case is `required`, refuse it.
"""

import math
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from typing import NamedTuple

from support.handmade import branch, entry, model_of
from treecc.ir import Feature, Kind, ParseOptions, Unit

Other = Enum("Other", "MISSING UNSEEN REFUSED")
MISSING, UNSEEN, REFUSED = Other


class Case(NamedTuple):
    column: str  # of COLUMNS
    cell: object
    meaning: object
    required: bool = True

    def __str__(self):
        return f"{self.column}: {self.cell!r}"


def _column(kind, *categories, time_zone=None, **parsing):
    options = ParseOptions(**{"trim": True} | parsing)
    return Feature("x", kind, tuple(sorted(categories)), options, time_zone)


def _words(*categories, **parsing):
    return _column(Kind.CATEGORY, *categories, **{"ignore_case": True} | parsing)


COLUMNS = {
    "plain": _column(Kind.NUMBER),
    "typed": _column(Kind.NUMBER, trim=False),
    "sentinel": _column(Kind.NUMBER, missing=("-999", "n/k")),
    "1,234.56": _column(Kind.NUMBER, thousands=","),
    "1.234,56": _column(Kind.NUMBER, thousands=".", decimal_comma=True),
    "1 234,56": _column(Kind.NUMBER, thousands=" ", decimal_comma=True),
    "1234,56": _column(Kind.NUMBER, decimal_comma=True),
    "flag": _column(Kind.NUMBER, booleans=True),
    "dollars": _column(Kind.NUMBER, thousands=",", unit=Unit(prefix="$")),
    "euros": _column(Kind.NUMBER, thousands=" ", decimal_comma=True, unit=Unit(suffix=" €")),
    "percent": _column(Kind.NUMBER, unit=Unit(suffix="%"), missing=("999%",)),
    "months": _column(
        Kind.NUMBER, unit=Unit(suffix=" months"), special_numbers=(("1 month", 1.0),)
    ),
    "brackets": _column(Kind.NUMBER, accounting=True),
    "ledger": _column(
        Kind.NUMBER, thousands=",", unit=Unit("$"), accounting=True, special_numbers=(("$ -", 0.0),)
    ),
    "iso": _column(Kind.DATE),
    "day first": _column(Kind.DATE, date_format="%d/%m/%Y"),
    "short year": _column(Kind.DATE, date_format="%m/%d/%y"),
    "month name": _column(Kind.DATE, date_format="%d %b %Y"),
    "since 1930": _column(Kind.DATE, date_format="%d-%b-%y", first_year=1930),
    "Jan-23": _column(Kind.DATE, date_format="%b-%y"),
    "2023-01": _column(Kind.DATE, date_format="%Y-%m"),
    "wall clock": _column(Kind.TIMESTAMP),
    "instant": _column(Kind.TIMESTAMP, time_zone="UTC"),
    "boolean": _column(Kind.BOOLEAN, False, True),
    "Yes/No": _words("Yes", "No"),
    "Yes/No/other": _words("Yes", "No", "No internet", booleans=True),  # as format 2 has it
    "Yes/No/maybe": _words("Yes", "No", "maybe"),
    "t/f": _words("t", "f"),
    "0/1": _column(Kind.CATEGORY, 0, 1),
    "letters": _words("f", "t", "s"),
    "words": _words("two years", "Monthly", "None", "a", "A", missing=("?",)),
    "accents": _words("Zürich", "Москва", "İzmir", "纹理"),
    "exact": _words("Paris", "Rome", ignore_case=False, trim=False),
    "zip": _words("02134", "10001"),
    "codes": _column(Kind.CATEGORY, 3, 20, 2**53 + 1),
}

_CHRISTMAS, _NOON = date(2024, 12, 25), datetime(2024, 12, 25, 12)
_NOON_UTC = _NOON.replace(tzinfo=UTC)
_TRUE, _FALSE = ("true", "TRUE", "t", "Yes", "y", "1"), ("false", "False", "f", "NO", "n", "0")
_NO_NUMBERS = ("3,500", "n/k", "12abc", "1.2.3", "1 2", "$5", "5%", "0x10", "1e", "--5", "5-", "e5")
_NO_DATES = ("2024-13-01", "2024-02-30", "2024-W01-1", "01/02/2024", "soon", "2024", "45651")


def _cases(column, meaning, *cells, required=True):
    return [Case(column, cell, meaning, required) for cell in cells]


CASES = [
    *(case for column in COLUMNS for case in _cases(column, MISSING, None, "")),
    *_cases("plain", 12.5, 12.5, Decimal("12.5"), "12.5", "12.50", " 12.5 ", "+12.5", "1.25e1"),
    *_cases("plain", -0.5, "-0.5", "-.5", "-5E-1"),
    *_cases("plain", 7.0, 7, "7", "7.", "007"),
    *_cases("plain", MISSING, math.nan, "  "),
    *_cases("plain", MISSING, "NaN", "n/a", "NULL", "?", "-", required=False),
    *_cases("plain", math.inf, "inf", "Infinity", required=False),
    *_cases("plain", REFUSED, *_NO_NUMBERS, "true"),
    *_cases("typed", 12.5, 12.5, "12.5", " 12.5"),
    *_cases("sentinel", MISSING, "-999", -999, -999.0, "-999.0", "n/k"),
    *_cases("sentinel", -998.0, "-998"),
    *_cases("1,234.56", 1234.56, "1,234.56", "1234.56", 1234.56),
    *_cases("1,234.56", -1234567.0, "-1,234,567"),
    *_cases("1,234.56", REFUSED, "12,50", "1,23,456", "1234,567", "0,123", ",123", "1.234,56"),
    *_cases("1.234,56", 1234.56, "1.234,56", "1234,56", 1234.56),
    *_cases("1.234,56", 1234.0, "1.234", "1234"),
    *_cases("1.234,56", 12.5, "12,5", 12.5, Decimal("12.50")),
    *_cases("1.234,56", 1.234, 1.234),
    *_cases("1.234,56", REFUSED, "12.50", "0.123", "1234.567", "1.2345", "1,234.56", "1,2,3"),
    *_cases("1 234,56", 1234.56, "1 234,56"),
    *_cases("1 234,56", REFUSED, "12 34", "1.234"),
    *_cases("1234,56", 12.5, "12,5", 12.5),
    *_cases("1234,56", 12.5, "12.5", "12.50", required=False),
    *_cases("1234,56", REFUSED, "1.234", "1.234,56"),
    *_cases("flag", 1.0, True, 1, *_TRUE),
    *_cases("flag", 0.0, False, *_FALSE),
    *_cases("plain", 12.5, "\t12.5", "12.5 \t", required=False),
    *_cases("dollars", 1200.5, "$1,200.50", " $ 1,200.50 ", "$1200.5", "1,200.50", 1200.5),
    *_cases("dollars", -5.0, "-$5", "$-5", "-5"),
    *_cases("dollars", MISSING, "n/a", required=False),
    *_cases("dollars", REFUSED, "€5", "5$", "1$2", "$$5", "US$5", "$", "$-", "-$-5", "($5)", "5%"),
    *_cases("euros", 2868.2, "2 868,2 €", "2 868,2€", "2868,2", 2868.2),
    *_cases("euros", -5.0, "-5 €"),
    *_cases("euros", REFUSED, "5 $", "€5", "5 € 5", "€", "5 €-", "2.868,2 €"),
    *_cases("percent", 0.089, "8.9%", "8.9 %", " 8.90% ", "0.089", 0.089),
    *_cases("percent", 0.007, "0.7%"),  # 0.7 / 100 is another double
    *_cases("percent", -1.0, "-100%"),
    *_cases("percent", 8.9, "8.9", 8.9),
    *_cases("percent", MISSING, "999%", 9.99),
    *_cases("percent", REFUSED, "%5", "5%%", "5%5", "%", "$5"),
    *_cases("months", 36.0, " 36 months", "36months", "36", 36),
    *_cases("months", 1.0, "1 month", "1 months"),
    *_cases("months", REFUSED, "3 years", "2 month", "months", "36 Months", "3 months 2"),
    *_cases("brackets", -5.0, "(5.00)", "5-", "-5", -5),
    *_cases("brackets", 5.0, "5"),
    *_cases("brackets", REFUSED, "(5", "5)", "(-5)", "-5-", "(5-)", "()", "1(2)", "1-2"),
    *_cases("ledger", -1200.5, "($1,200.50)", "$(1,200.50)", " $ (1,200.50)", "$1,200.50-"),
    *_cases("ledger", 0.0, "$ -", " $ -   "),
    *_cases("ledger", REFUSED, "(€5)", "-($5)", "(5$)"),
    *_cases("iso", _CHRISTMAS, _CHRISTMAS, _NOON, "2024-12-25", "2024-12-25 12:00:00"),
    *_cases("iso", _CHRISTMAS, "20241225", "2024/12/25", "12/25/2024", 20241225, required=False),
    *_cases("iso", _CHRISTMAS, "25 Dec 2024", required=False),
    *_cases("iso", MISSING, "n/a", required=False),
    *_cases("iso", REFUSED, *_NO_DATES),
    *_cases("day first", _CHRISTMAS, "25/12/2024", "2024-12-25", _CHRISTMAS),
    *_cases("day first", date(2024, 2, 1), "01/02/2024", "1/2/2024"),
    *_cases("day first", REFUSED, "12/25/2024", "30/02/2024", "25/12/24", "25/12/2024 soon"),
    *_cases("short year", _CHRISTMAS, "12/25/24"),
    *_cases("short year", date(1969, 1, 2), "01/02/69"),
    *_cases("short year", REFUSED, "01/02/55"),
    *_cases("short year", _CHRISTMAS, "12/25/2024", required=False),
    *_cases("month name", date(2024, 3, 7), "07 Mar 2024", "7 Mar 2024", "7 MAR 2024"),
    *_cases("month name", REFUSED, "7 Mrz 2024"),
    *_cases("since 1930", date(1940, 3, 12), "12-Mar-40", "1940-03-12"),
    *_cases("since 1930", date(1930, 1, 1), "01-Jan-30"),
    *_cases("since 1930", date(2029, 12, 31), "31-Dec-29"),
    *_cases("Jan-23", date(2023, 1, 1), "Jan-23", "JAN-23", "2023-01-01", date(2023, 1, 1)),
    *_cases("Jan-23", date(1985, 12, 1), "Dec-85"),
    *_cases("Jan-23", REFUSED, "Jan-55", "Jan", "Foo-23", "23-Jan"),
    *_cases("2023-01", date(2023, 1, 1), "2023-01", "2023-01-01"),
    *_cases("2023-01", REFUSED, "2023-13", "2023"),
    *_cases("wall clock", _NOON, _NOON, "2024-12-25 12:00:00", "2024-12-25T12:00"),
    *_cases("wall clock", _NOON + timedelta(microseconds=250), "2024-12-25 12:00:00.000250"),
    *_cases("wall clock", datetime(2024, 12, 25), "2024-12-25", _CHRISTMAS),
    *_cases("wall clock", _NOON, "2024-12-25 12:00:00+02:00", required=False),
    *_cases("wall clock", REFUSED, "2024-12-25 25:00", "2024-12-25 noon", "12:00"),
    *_cases("instant", _NOON_UTC, _NOON_UTC, "2024-12-25T12:00:00Z", "2024-12-25 14:00:00+02:00"),
    *_cases("instant", _NOON_UTC, "2024-12-25 07:00:00-05"),
    *_cases("instant", _NOON_UTC + timedelta(seconds=0.6), "2024-12-25 17:30:00.6+05:30"),
    *(
        case
        for column, no, yes in (
            ("boolean", False, True),
            ("Yes/No", "No", "Yes"),
            ("Yes/No/other", "No", "Yes"),
            ("t/f", "f", "t"),
            ("0/1", 0, 1),
        )
        for case in _cases(column, yes, True, 1, *_TRUE) + _cases(column, no, False, 0, *_FALSE)
    ),
    *_cases("Yes/No", UNSEEN, "maybe"),
    *_cases("Yes/No/maybe", "Yes", "Yes", "YES"),
    *_cases("Yes/No/maybe", UNSEEN, "true", "y", "1"),
    *_cases("letters", "t", "t", "T"),
    *_cases("letters", UNSEEN, "y", "true"),
    *_cases("words", "two years", "two years", "Two years", " TWO YEARS "),
    *_cases("words", "Monthly", "monthly"),
    *_cases("words", "None", "None", "none"),
    *_cases("words", "a", "a"),
    *_cases("words", "A", "A"),
    *_cases("words", MISSING, "?"),
    *_cases("words", UNSEEN, "two  years", "twoyears", "n/a", "á"),
    *_cases("accents", "Zürich", "Zürich", "zürich", "ZÜRICH"),
    *_cases("accents", "Москва", "Москва", "москва", "МОСКВА"),
    *_cases("accents", "İzmir", "İzmir"),
    *_cases("accents", "纹理", "纹理"),
    *_cases("accents", UNSEEN, "Zurich"),
    *_cases("exact", "Paris", "Paris"),
    *_cases("exact", UNSEEN, "paris", "Paris "),
    *_cases("zip", "02134", "02134", "2134", 2134),
    *_cases("zip", "10001", "10001", 10001, 10001.0),
    *_cases("codes", 3, 3, 3.0, "3", "3.0", " 3 "),
    *_cases("codes", 2**53 + 1, 2**53 + 1, str(2**53 + 1)),
    *_cases("codes", UNSEEN, 4, "3x", "3,0", 2**53),
]


def revealing_model(column):
    """A regression tree with a leaf for each meaning of the column's cases, and for all else."""
    feature = COLUMNS[column]
    if feature.is_ordered:
        meant = {as_compared(c.meaning) for c in CASES if c.column == column} - {*Other, math.inf}
        step = 1 if feature.time_unit else 1e-6
        cuts = sorted({0.0, *meant, *(number - step for number in meant)})
        pieces = zip([-math.inf, *cuts], [*cuts, math.inf], strict=True)
        tests = [{"intervals": (piece,)} for piece in pieces]
    else:
        tests = [*({"categories": (value,)} for value in feature.categories), {"unseen": True}]
    branches = [branch(child, **test) for child, test in enumerate([*tests, {"missing": True}], 1)]
    leaves = [entry(child, (float(child),)) for child, _ in branches]
    return model_of([feature], [entry(0, (0.0,), "x", branches), *leaves], labels=())


def allowed(case, model):
    """The predictions of `revealing_model` that are right. None stands for a refusal."""
    if case.meaning is REFUSED:
        return {None}
    value = {MISSING: None, UNSEEN: "never seen"}.get(case.meaning, case.meaning)
    if model.features[0].is_ordered:
        value = as_compared(value)
    tree = model.trees[0]
    right = {float(child) for child, values in tree.branches(tree.root).items() if value in values}
    return right if case.required else right | {None}


def as_compared(meaning):
    if isinstance(meaning, datetime):
        since_1970 = meaning.replace(tzinfo=None) - datetime(1970, 1, 1)
        return float(since_1970 // timedelta(microseconds=1))
    return float((meaning - date(1970, 1, 1)).days) if isinstance(meaning, date) else meaning
