"""Reads a column as dates or timestamps. All are compared as wall-clock times, instants in UTC.

Text is first checked against its format and the calendar, so that no engine guesses or fails.
"""

from __future__ import annotations

import re
from dataclasses import replace
from datetime import datetime
from functools import partial

from treecc.backends.sql import date_formats, literals, sqlite_dates
from treecc.backends.sql.cells import Cells
from treecc.backends.sql.conditions import OrderedColumn, ParsedText
from treecc.backends.sql.date_formats import is_iso, with_decimal_point
from treecc.backends.sql.dialects import SQLITE
from treecc.backends.sql.schema import TEMPORAL, Storage
from treecc.backends.sql.syntax import TimeType, UnknownDates
from treecc.errors import TreeccError
from treecc.ir import Kind
from treecc.ir.parsing import datetime_at, missing_values

_NOT_A_DATE = "/* text that is not a date */"
# What strptime assumes for a part that a format lacks: the letters that give it, and its value.
_DEFAULT_PARTS = {"Yy": "1900", "mbB": "01", "d": "01"}


def read_datetimes(cells: Cells) -> OrderedColumn:
    """Return the column as dates or timestamps, in the plainest SQL that is right for it."""
    feature, syntax = cells.feature, cells.dialect.datetimes
    parsing = feature.parsing
    if not (cells.may_be_text or cells.storage in TEMPORAL):
        raise cells.wrong_type("dates")
    sentinels = tuple(map(float, missing_values(feature)))
    has_missing_words = len(sentinels) < len(parsing.missing)
    if cells.may_be_text:
        # Whether a time without a zone is in UTC or the session's zone depends on its type.
        is_plain = not (parsing.date_format or has_missing_words or feature.time_zone)
        can_cast = is_plain and not cells.expects_text
        is_parsed = not can_cast or syntax.unknown_type is UnknownDates.PARSE
        column = _from_text(cells) if is_parsed else _from_unknown_type(cells)
    else:
        means_zero_date = syntax.is_zero_date and any("-00" in text for text in parsing.missing)
        is_parsed = bool(means_zero_date) or cells.dialect.name == SQLITE.name
        column = _from_text(cells) if is_parsed else _from_known_type(cells)
    written = [column.literal(sentinel) for sentinel in sentinels]
    if cells.dialect.name == SQLITE.name:  # where a whole second may have a fraction or none
        written += [literal.replace(".000000", "") for literal in written]
    return replace(column, sentinels=tuple(dict.fromkeys(written)))


def _time_type(cells: Cells) -> TimeType:
    syntax = cells.dialect.datetimes
    return syntax.date if cells.feature.kind is Kind.DATE else syntax.timestamp


def _column(cells: Cells, value: str, time_type: TimeType | None = None) -> OrderedColumn:
    return OrderedColumn(partial(_literal, cells, time_type or _time_type(cells)), value)


def _literal(cells: Cells, time_type: TimeType, threshold: float) -> str:
    """Return a threshold as a literal of the engine's date or timestamp type."""
    try:
        value = datetime_at(cells.feature, threshold)
    except OverflowError:
        name = cells.feature.name
        raise TreeccError(f"a test of {name!r} lies outside the years 1 to 9999") from None
    if not isinstance(value, datetime):
        return time_type.literal.format(value.isoformat())
    # SQLite compares text, which needs every digit.
    precision = "microseconds" if cells.dialect.name == SQLITE.name else "auto"
    return time_type.literal.format(value.replace(tzinfo=None).isoformat(" ", precision))


def _from_known_type(cells: Cells) -> OrderedColumn:
    """Return the reading of a date or timestamp column, cast to the feature's kind if need be."""
    feature, syntax, value = cells.feature, cells.dialect.datetimes, cells.column
    is_instant = cells.storage is Storage.INSTANT
    if feature.kind is Kind.DATE and cells.storage is not Storage.DATE:
        column = _column(cells, syntax.date.cast.format(value))
    elif is_instant and feature.time_zone and syntax.instant:
        column = _column(cells, value, syntax.instant)
    elif is_instant and feature.time_zone:
        column = _column(cells, syntax.in_utc.format(value))
    elif is_instant or cells.storage is Storage.NANOSECONDS:
        column = _column(cells, syntax.timestamp.cast.format(value))
    else:
        column = _column(cells, value)
    if syntax.is_zero_date:
        return replace(column, guard=f"{syntax.is_zero_date.format(value)} /* a zero date */")
    return column


def _from_unknown_type(cells: Cells) -> OrderedColumn:
    """Return the reading of a column that is presumably typed. Text is read or refused."""
    policy = cells.dialect.datetimes.unknown_type
    if policy is UnknownDates.COMPARE:
        return replace(_column(cells, cells.column), has_times_of_day=True)
    column = _column(cells, _time_type(cells).cast.format(cells.column))
    if policy is UnknownDates.GUARD:
        return replace(column, guard=f"{_printed(cells)} NOT LIKE '____-__-__%' {_NOT_A_DATE}")
    return column


def _printed(cells: Cells) -> str:
    """Return SQL for the cell as trimmed text. A typed value prints as ISO 8601."""
    dialect = cells.dialect
    if dialect.datetimes.printed and cells.is_unknown:
        return dialect.texts.trim.format(dialect.datetimes.printed.format(cells.column))
    return cells.trimmed


def _from_text(cells: Cells) -> OrderedColumn:
    """Return the reading of text in ISO 8601 or in the feature's format, with NULL if it is bad."""
    feature, syntax = cells.feature, cells.dialect.datetimes
    text, is_present = _printed(cells), cells.is_present()
    if re.search("%[bBp]", feature.parsing.date_format or ""):
        text = f"UPPER({text})"
    if cells.dialect.name == SQLITE.name:
        value = sqlite_dates.value_of(cells, text)
        is_malformed = sqlite_dates.is_malformed(cells, text)
    else:
        value, is_malformed = _value_of(cells, text), _is_malformed(cells, text)

    first_arms = ""
    if cells.is_unknown and feature.time_zone and syntax.is_instant:
        instant = syntax.instant.cast.format(cells.column) if syntax.instant else cells.column
        is_instant = syntax.is_instant.format(cells.column)
        first_arms = f"WHEN {is_instant} THEN {syntax.in_utc.format(instant)} "
        if syntax.may_be_instant:
            is_malformed += f"\n    OR {syntax.may_be_instant.format(cells.column)}"
    last_arm = f"WHEN {is_present} THEN {value} END"
    checked = f"CASE {first_arms}WHEN {is_malformed} THEN NULL\n  {last_arm}"
    return replace(
        _column(cells, f"CASE {first_arms}{last_arm}"),
        guard=f"{checked} IS NULL AND {is_present} {_NOT_A_DATE}",
        parsed=ParsedText(checked, is_present),
    )


def _is_malformed(cells: Cells, text: str) -> str:
    """Return the condition that text is in neither format, or names a day that its month lacks."""
    if not cells.dialect.texts.matches:  # SQL Server, which reads only ISO 8601
        iso_day = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]%"
        return f"{text} NOT LIKE '{iso_day}' OR TRY_CAST({text} AS DATETIMEOFFSET) IS NULL"
    parsing = cells.feature.parsing
    is_well_formed = cells.matches(text, date_formats.well_formed_pattern(parsing))
    is_impossible = cells.matches(text, date_formats.impossible_day_pattern(parsing))
    return f"NOT ({is_well_formed})\n    OR {is_impossible}"


def _value_of(cells: Cells, text: str) -> str:
    """Return SQL for the value of well-formed text."""
    from_iso, date_format = _from_iso(cells, text), cells.feature.parsing.date_format
    if not date_format:
        return from_iso
    from_format = _time_type(cells).cast.format(_from_format(cells, text, date_format))
    return f"CASE WHEN {is_iso(text, date_format)} THEN {from_iso} ELSE {from_format} END"


def _from_iso(cells: Cells, text: str) -> str:
    """Return SQL for the date or timestamp in well-formed ISO 8601 text."""
    feature, syntax = cells.feature, cells.dialect.datetimes
    if feature.kind is Kind.DATE:
        return syntax.date.cast.format(f"SUBSTRING({text}, 1, 10)")
    text = with_decimal_point(text)
    if not feature.time_zone:
        return (syntax.timestamp_from_text or syntax.timestamp.cast).format(text)
    if syntax.utc_from_text:
        return syntax.utc_from_text.format(text)
    assert syntax.instant is not None
    has_offset = cells.matches(text, ":.*[-+Z]")
    in_utc = syntax.in_utc.format(syntax.instant.cast.format(text))
    return f"CASE WHEN {has_offset} THEN {in_utc} ELSE {syntax.timestamp.cast.format(text)} END"


def _from_format(cells: Cells, text: str, date_format: str) -> str:
    """Return a call of the engine's own parser, or raise an error if it lacks the format."""
    dialect, parser = cells.dialect, cells.dialect.datetimes.parser
    letters = set(re.findall("%(.)", date_format))
    # A literal letter would need quoting, and %Y-%d-%m could not be told from ISO 8601.
    has_literal_letter = re.search(r"[][A-Za-z^\\]", re.sub("%.", "", date_format))
    is_odd = has_literal_letter or date_format.startswith("%Y-%d")
    if parser is None or is_odd or letters - parser.directives.keys():
        raise date_formats.unreadable_format(cells)

    for part_letters, default in _DEFAULT_PARTS.items():
        if not letters & set(part_letters):
            text = literals.joined(dialect, [f"'{default} '", text])
            date_format = f"%{part_letters[0]} {date_format}"
    directives = dict(parser.directives)
    if date_formats.runs_together(date_format):  # in Java's patterns, doubling fixes the width
        directives |= {key: 2 * directives[key] for key in "mdHIMS" if len(directives[key]) == 1}
    translated = re.sub("%(.)", lambda match: directives[match[1]], date_format)
    parsed = parser.call.format(text, cells.quoted(translated))
    if "y" not in letters:
        return parsed
    first_year = cells.feature.parsing.first_year or date_formats.DEFAULT_FIRST_YEAR
    return _in_century(parsed, parser.first_year, first_year)


def _in_century(parsed: str, engines_first_year: int, first_year: int) -> str:
    """Return SQL that moves a date from the engine's hundred years to the feature's."""
    centuries, years = divmod(first_year - engines_first_year, 100)

    def moved(by_centuries: int) -> str:
        if not by_centuries:
            return parsed
        sign = "+" if by_centuries > 0 else "-"
        return f"{parsed} {sign} INTERVAL '{100 * abs(by_centuries)}' YEAR"

    if not years:
        return moved(centuries)
    is_late = f"EXTRACT(YEAR FROM {parsed}) >= {engines_first_year + years}"
    return f"CASE WHEN {is_late} THEN {moved(centuries)} ELSE {moved(centuries + 1)} END"
