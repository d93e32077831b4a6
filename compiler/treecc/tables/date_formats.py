"""Finding the format in which a column of text writes its dates."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from treecc.errors import TreeccError, option
from treecc.ir import Feature, Kind, ParseOptions
from treecc.ir.parsing import AMBIGUOUS_YEARS, ISO_8601
from treecc.options.reading import missing_option
from treecc.tables.arrow_text import FIRST_CELLS, Text, all_match, any_match, cast_text, whole_cell
from treecc.tables.conversion import parse_datetimes

_DAYS = (
    *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%d/%m/%y", "%m/%d/%y"),
    *("%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%Y年%m月%d日"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y"),
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
DATE_FORMATS = tuple(day + time for day in _DAYS for time in _TIMES)
MONTH_FORMATS = ("%b-%y", "%b-%Y", "%b %Y", "%B %Y", "%Y-%m", "%Y/%m", "%m/%Y")
_FORMATS = DATE_FORMATS + MONTH_FORMATS

_YEAR, _MONTH = r"(19|20)\d\d", "(0[1-9]|1[0-2])"
_MONTH_NAME = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
LIKE_A_DATE = re.compile(
    r"\d{1,4}[-/. 年]\w{1,9}[-/. 月]\d{1,4}|[A-Za-z]{3,9} \d{1,2}, \d{4}"
    rf"|({_MONTH_NAME}([- ]{_YEAR}|-\d\d)|{_YEAR}[-/]{_MONTH}|({_MONTH}|[1-9])/{_YEAR})$"
)
"""A loose pattern for the start of a date, or for a month of some year."""

TIME_OF_DAY = re.compile(r"[0-2]?\d:[0-5]\d(:[0-5]\d([.,]\d+)?)?( ?[AP]M)?", re.IGNORECASE)

_ISO_TIME, _ISO_OFFSET = "(?i)[T ]", "(?i)[T ].*[-+Z]"  # in text that is ISO 8601
_TIME_FIELDS = ("%H", "%I", "%M", "%S", "%X", "%c")
_MIN_DATE_SHARE = 0.9


def date_feature(name: str, text: Text, given_format: str | None) -> Feature | None:
    """Return the feature for Arrow text without missing cells, or None unless all are dates."""
    first = text[0].as_py()
    if given_format and _parses(first, given_format):
        return _feature_with_format(name, given_format)
    if not LIKE_A_DATE.match(first):
        return None
    if feature := _iso_feature(name, text):
        return feature
    formats = [form for form in _FORMATS if _parses(first, form)]
    if not formats:
        return None
    unique = pc.unique(text)
    formats = [form for form in formats if _all_parse(unique, form)]
    for other in formats[1:]:
        for cell in unique.to_pylist():
            if datetime.strptime(cell, formats[0]) != datetime.strptime(cell, other):
                raise TreeccError(
                    f"column {name!r}: the date {cell!r} could have its day or its month first; "
                    f"give {option('date_format', formats[0])} or {option('date_format', other)}"
                )
    return _feature_with_format(name, formats[0]) if formats else None


def _iso_feature(name: str, text: Text) -> Feature | None:
    """Return the feature for a column whose cells are all ISO 8601, or else None."""
    # Arrow reads the usual forms several times faster than it matches them.
    is_local = cast_text(text, pa.timestamp("us")) is not None
    is_usual = is_local or cast_text(text, pa.timestamp("us", "UTC")) is not None
    if not (is_usual or all_match(text, whole_cell(ISO_8601))):
        return None
    if not any_match(text, _ISO_TIME):
        return Feature(name, Kind.DATE)
    zone = "UTC" if not is_local and any_match(text, _ISO_OFFSET) else None
    return Feature(name, Kind.TIMESTAMP, time_zone=zone)


def has_short_years(parsing: ParseOptions) -> bool:
    """Return whether a column's date format has two-digit years."""
    return "%y" in (parsing.date_format or "")


def evident_first_year(text: Text, date_format: str) -> int | None:
    """Return a first year for two-digit years that need one, if the column itself settles it.

    It does when they form one run across the year 2000, as 58, 59, ... 99, 00, ... 11 do.
    """
    cells = [cell for cell in pc.unique(text).to_pylist() if _parses(cell, date_format)]
    parsed = {datetime.strptime(cell, date_format).year for cell in cells}
    years = sorted(year % 100 for year in parsed)
    if parsed.isdisjoint(AMBIGUOUS_YEARS) or len(years) < 2:
        return None
    gaps = sorted((later - earlier, later) for earlier, later in pairwise(years))
    widest, start = gaps.pop()
    gap_across_2000 = years[0] + 100 - years[-1]
    if widest < 2 * max([gap_across_2000, *(gap for gap, _ in gaps)]):
        return None
    # Later files will mostly have later dates, so they get the larger part of the unused years.
    return 1900 + start - widest // 3


def ambiguous_year(cell: str, parsing: ParseOptions) -> int | None:
    """Return the later reading of a cell's two-digit year, if it is refused as ambiguous."""
    form = parsing.date_format or ""
    if parsing.first_year or not has_short_years(parsing) or not _parses(cell, form):
        return None
    year = datetime.strptime(cell, form).year
    return year if year in AMBIGUOUS_YEARS else None


def other_date_format(feature: Feature, cells: Sequence[str]) -> str | None:
    """Return the format of dates that are not in the feature's own, unless it could be misread."""
    try:
        found = date_feature(feature.name, pa.array(cells), None)
    except TreeccError:  # the day or the month could come first
        return None
    form = found.parsing.date_format if found else None
    own = feature.parsing.date_format or ""
    if not form or re.search("%m.*%y", form):  # 25/12/24 could start with its year
        return None
    if form in MONTH_FORMATS and (own not in MONTH_FORMATS or "%y" in form):
        return None  # a month is no day, and Jan-23 may be the 23rd of January
    orders = {match[0] for each in (form, own) if (match := re.match("%[dm](?=.%[dm])", each))}
    return form if len(orders) < 2 else None


def check_not_dates(name: str, cells: list[str]) -> None:
    """Refuse to read as categories a column of dates with a few other cells or mixed formats."""
    dated = [cell for cell in cells if LIKE_A_DATE.match(cell)]
    if len(dated) < max(3, min(len(cells) - 1, len(cells) * _MIN_DATE_SHARE)):
        return
    formats = [form for form in _FORMATS if _parses(dated[0], form)]
    if not formats or not any(_parses(dated[-1], form) for form in _FORMATS):
        return
    misfits = min(([cell for cell in cells if not _parses(cell, f)] for f in formats), key=len)
    if not misfits:  # they lie further down than the cells that were given
        raise TreeccError(
            f"column {name!r} holds dates like {dated[0]!r}, but also other cells. Correct them, "
            f"or give {option('categorical', name)} or {option('ignore', name)}"
        )
    if LIKE_A_DATE.match(misfits[0]):
        remedy = "Write every date in one format"
    else:
        remedy = f"Give {missing_option(name, misfits[0])}"
    raise TreeccError(
        f"column {name!r} holds dates like {dated[0]!r}, but {misfits[0]!r} is not one. {remedy} "
        f"to read it as dates, or give {option('categorical', name)} or {option('ignore', name)}"
    )


def _all_parse(text: Text, date_format: str) -> bool:
    """Return whether every cell is in this format, by the quickest test that can tell."""
    if not all(_parses(cell, date_format) for cell in text[:FIRST_CELLS].to_pylist()):
        return False
    if len(text) <= FIRST_CELLS or parse_datetimes(text, date_format) is not None:
        return True
    return all(_parses(cell, date_format) for cell in text.to_pylist())


def _parses(cell: str, date_format: str) -> bool:
    try:
        datetime.strptime(cell, date_format)
    except (ValueError, re.error):  # the second is for a malformed format
        return False
    return True


def _feature_with_format(name: str, date_format: str) -> Feature:
    """Return a date feature, or a timestamp feature if the format has a time of day."""
    feature = Feature(name, Kind.DATE, parsing=ParseOptions(date_format=date_format))
    if not any(field in date_format for field in _TIME_FIELDS):
        return feature
    return replace(feature, kind=Kind.TIMESTAMP, time_zone="UTC" if "%z" in date_format else None)
