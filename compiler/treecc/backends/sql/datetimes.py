"""Reading a column as dates or timestamps. All are compared as wall-clock times, instants in UTC.

Text is first checked against its format and the calendar, so that no engine guesses or fails.
SQLite has no date type and no strptime. There a value is ISO 8601 text, which sorts by time.
"""

from __future__ import annotations

import re
import string
from collections.abc import Mapping
from datetime import datetime
from functools import partial

from treecc.backends.sql import literals
from treecc.backends.sql.cells import Cells
from treecc.backends.sql.conditions import OrderedColumn
from treecc.backends.sql.dialects import Dialect
from treecc.backends.sql.schema import TEMPORAL, Storage
from treecc.errors import TreeccError
from treecc.ir import Feature, Kind
from treecc.ir.parsing import AMBIGUOUS_YEARS, datetime_at

_WIDTHS = {"Y": 4, "y": 2, "m": 2, "d": 2, "H": 2, "I": 2, "M": 2, "S": 2, "f": 6, "b": 3, "B": 3}
_MONTH_NAMES = (
    *("JANUARY", "FEBRUARY", "MARCH", "APRIL", "MAY", "JUNE", "JULY", "AUGUST", "SEPTEMBER"),
    *("OCTOBER", "NOVEMBER", "DECEMBER"),
)
_MONTHS = f"'{' '.join(name[:3] for name in _MONTH_NAMES)}'"

# Regular expressions for strptime's letters. "0?" is a zero that may be left out.
_FIELDS = {
    "Y": "[0-9]{4}",
    "y": "([0-3][0-9]|69|[7-9][0-9])",  # no ambiguous year
    "m": "(0?[1-9]|1[0-2])",
    "b": f"({'|'.join(name[:3] for name in _MONTH_NAMES)})",
    "B": f"({'|'.join(_MONTH_NAMES)})",
    "d": "(0?[1-9]|[12][0-9]|3[01])",
    "H": "(0?[0-9]|1[0-9]|2[0-3])",
    "I": "(0?[1-9]|1[0-2])",
    "M": "[0-5][0-9]",
    "S": "[0-5][0-9]",
    "f": "[0-9]{1,6}",
    "p": "[AP]M",
}
_ISO_DAY = "%Y-%m-%d"
_ISO_TIME = (
    "([T ]([01][0-9]|2[0-3]):[0-5][0-9]"
    "(:[0-5][0-9]([.,][0-9]+)?(Z|[-+](0[0-9]|1[0-4])(:?[0-5][0-9])?)?)?)?"
)
_NOT_BY_FOUR = "([02468][1235679]|[13579][01345789])"
_FEBRUARY = {"m": "0?2", "b": "FEB", "B": "FEBRUARY"}
_SHORT_MONTHS = "(APR|JUN|SEP|NOV)[A-Z]*"
_NO_SUCH_DAYS = (
    {"d": "31", "m": "(0?[469]|11)", "b": _SHORT_MONTHS, "B": _SHORT_MONTHS},
    {"d": "3[01]", **_FEBRUARY},
    {"d": "29", **_FEBRUARY, "Y": f"(..{_NOT_BY_FOUR}|{_NOT_BY_FOUR}00)", "y": _NOT_BY_FOUR},
)


def read_datetimes(cells: Cells) -> OrderedColumn:
    dialect, feature, syntax = cells.dialect, cells.feature, cells.dialect.datetimes
    if not (cells.may_be_text or cells.storage in TEMPORAL):
        raise cells.misfit("dates")
    means_zero_date = syntax.is_no_day and any("-00" in t for t in feature.parsing.missing)
    if not (cells.may_be_text or syntax.as_text or means_zero_date):
        return _typed(cells)
    text, present = cells.trimmed, cells.is_present()
    if re.search("%[bBp]", feature.parsing.date_format or ""):
        text = f"UPPER({text})"
    if syntax.as_text:
        value, fault = _sqlite_iso_text(cells, text, present), _sqlite_fault(cells, text)
    else:
        value, fault = _from_text(cells, text, present), _fault(cells, text)
    refusal = f"{present} AND ({fault})"
    if cells.storage is Storage.ANY and (is_typed := _by_type(syntax.cast_directly, feature)):
        is_typed, cast = is_typed.format(cells.column), _by_type(syntax.casts, feature)
        cast = syntax.in_utc.format(cast) if feature.time_zone else cast
        value = f"CASE WHEN {is_typed} THEN {cast.format(cells.column)} ELSE {value} END"
        refusal = f"NOT ({is_typed}) AND {refusal}"
    refusals = [refusal]
    if cells.storage is Storage.ANY and feature.time_zone and syntax.may_be_instant:
        refusals.append(syntax.may_be_instant.format(cells.column))
    return OrderedColumn(partial(_literal, dialect, feature, False), value, tuple(refusals))


def _typed(cells: Cells) -> OrderedColumn:
    feature, syntax, value = cells.feature, cells.dialect.datetimes, cells.column
    is_instant = cells.storage is Storage.INSTANT
    is_zoned = bool(is_instant and feature.time_zone and syntax.literals[2])
    if feature.kind is Kind.DATE and cells.storage is not Storage.DATE:
        value = syntax.casts[0].format(value)
    elif is_instant and not is_zoned:
        value = (syntax.in_utc if feature.time_zone else syntax.casts[1]).format(value)
    elif cells.storage is Storage.NANOSECONDS:
        value = syntax.casts[1].format(value)
    refusals = (syntax.is_no_day.format(cells.column),) if syntax.is_no_day else ()
    return OrderedColumn(partial(_literal, cells.dialect, feature, is_zoned), value, refusals)


def _literal(dialect: Dialect, feature: Feature, is_zoned: bool, threshold: float) -> str:
    date, wall_clock, instant = dialect.datetimes.literals
    try:
        value = datetime_at(feature, threshold)
    except OverflowError:
        raise TreeccError(f"a test of {feature.name!r} lies outside the years 1 to 9999") from None
    if not isinstance(value, datetime):
        return date.format(value.isoformat())
    # A comparison of text needs every digit.
    precision = "microseconds" if dialect.datetimes.as_text else "auto"
    iso = value.replace(tzinfo=None).isoformat(" ", precision)
    return (instant if is_zoned else wall_clock).format(iso)


def _from_text(cells: Cells, text: str, present: str) -> str:
    """The value of text in ISO 8601, as a typed column prints too, or in the feature's format."""
    dialect, feature = cells.dialect, cells.feature
    syntax, date_format = dialect.datetimes, feature.parsing.date_format
    iso = _from_iso(cells, text)
    if not date_format:
        return f"CASE WHEN {present} THEN {iso} END"
    parsed = syntax.parse.format(text, literals.text(dialect, _translated(dialect, feature)))
    if syntax.late_century and "%y" in date_format:
        parsed = (
            f"CASE WHEN EXTRACT(YEAR FROM {parsed}) > 2068"
            f" THEN {parsed} - INTERVAL '100' YEAR ELSE {parsed} END"
        )
    parsed = syntax.casts[feature.kind is Kind.TIMESTAMP].format(parsed)
    is_iso = _is_iso(text, date_format)
    return f"CASE WHEN {present} THEN CASE WHEN {is_iso} THEN {iso} ELSE {parsed} END END"


def _from_iso(cells: Cells, text: str) -> str:
    feature, syntax = cells.feature, cells.dialect.datetimes
    date, wall_clock, instant = syntax.casts
    if feature.kind is Kind.DATE:
        return date.format(f"LEFT({text}, 10)")
    text = _with_decimal_point(text)
    if not feature.time_zone:
        return wall_clock.format(syntax.without_zone.format(text))
    if syntax.utc_from_text:
        return syntax.utc_from_text.format(text)
    has_zone, in_utc = cells.matches(text, ":.*[-+Z]"), syntax.in_utc.format(instant.format(text))
    return f"CASE WHEN {has_zone} THEN {in_utc} ELSE {wall_clock.format(text)} END"


def _fault(cells: Cells, text: str) -> str:
    """That the text is in neither format, or names a day that its month lacks."""
    if not cells.dialect.texts.matching:
        return cells.dialect.datetimes.is_no_iso_text.format(text)
    shapes = [_pattern(_ISO_DAY, {}, padded=True) + _ISO_TIME]
    no_days = [_pattern(_ISO_DAY, fields, padded=True) for fields in _NO_SUCH_DAYS]
    if date_format := cells.feature.parsing.date_format:
        padded = bool(re.search("%.%", date_format))
        shapes.append(_pattern(date_format, {}, padded=padded))
        if day := re.match("(?=.*%d).*%[YymbBd]", date_format):
            no_days += [_pattern(day[0], fields, padded=padded) for fields in _NO_SUCH_DAYS]
    faults = [
        cells.matches(text, f"^({'|'.join(shapes)})$", negated=True),
        cells.matches(text, f"^({'|'.join(no_days)})"),
    ]
    if (cast := cells.dialect.datetimes.fussy_cast) and cells.feature.kind is Kind.TIMESTAMP:
        is_iso = _is_iso(text, date_format or "")
        faults.append(f"{is_iso} AND {cast.format(_with_decimal_point(text))} IS NULL")
    return "\n    OR ".join(faults)


def _pattern(date_format: str, fields: Mapping[str, str], *, padded: bool) -> str:
    def piece(match: re.Match[str]) -> str:
        return (fields.get(match[1]) or _FIELDS[match[1]]) if match[1] else f"[{match[0]}]"

    pattern = re.sub(r"%(.)|[.+*?(){}|$]", piece, date_format)
    return pattern.replace("0?", "0") if padded else pattern


def _by_type(templates: tuple[str, str, str], feature: Feature) -> str:
    date, wall_clock, instant = templates
    return date if feature.kind is Kind.DATE else instant if feature.time_zone else wall_clock


def _is_iso(text: str, other_format: str) -> str:
    """Tells ISO 8601, which is also how a typed column prints, from text in `other_format`."""
    if not other_format.startswith("%Y-"):
        return f"{text} LIKE '____-__-__%'"
    padded = f"{text} LIKE '____-__-__' OR {text} LIKE '____-__-_____:__%'"
    return f"({padded}) AND UPPER({text}) NOT LIKE '%M'"


def _with_decimal_point(text: str) -> str:
    """ISO 8601 allows a comma before the fraction of a second."""
    return f"REPLACE({text}, ',', '.')"


def _translated(dialect: Dialect, feature: Feature) -> str:
    """The feature's strptime format in the engine's own letters."""
    date_format, directives = feature.parsing.date_format or "", dialect.datetimes.directives
    # A literal letter would need quoting, and a format like ISO 8601 would not be told from it.
    literal_letters = re.search(r"[][A-Za-z^\\]", re.sub("%.", "", date_format))
    letters = set(re.findall("%(.)", date_format))
    if literal_letters or letters - directives.keys() or date_format.startswith("%Y-%d"):
        raise _unreadable(dialect, feature)
    if re.search("%.%", date_format):
        directives = {**directives, **dialect.datetimes.run_together}
    return re.sub("%(.)", lambda match: directives[match[1]], date_format)


def _unreadable(dialect: Dialect, feature: Feature) -> TreeccError:
    return TreeccError(
        f"{dialect.title} cannot read the date format {feature.parsing.date_format!r} of column "
        f"{feature.name!r}; train on ISO 8601 dates or on a typed column"
    )


def _sqlite_iso_text(cells: Cells, text: str, present: str) -> str:
    """`text` as ISO 8601 without a zone. Trailing parts that are zero may be left off."""
    feature = cells.feature
    if feature.kind is Kind.DATE:
        value = f"substr({text}, 1, 10)"
    else:
        value = _sqlite_timestamp(_with_decimal_point(text), to_utc=bool(feature.time_zone))
    if date_format := feature.parsing.date_format:
        parsed = _sqlite_strptime(cells, text, with_fraction=True)
        value = f"CASE WHEN {_is_iso(text, date_format)} THEN {value} ELSE {parsed} END"
    return f"CASE WHEN {present} THEN {value} END"


def _sqlite_fault(cells: Cells, text: str) -> str:
    """A date that is right comes back unchanged from SQLite's own calendar."""
    local, zone = _sqlite_local_and_zone(_with_decimal_point(text))
    offset = f"replace({zone}, ':', '')"
    iso = (
        f"date(substr({local}, 1, 19), '+0 days') IS NOT substr({text}, 1, 10)\n"
        f"    OR {zone} NOT IN ('', 'Z') AND {offset} NOT GLOB '[-+][01][0-9]'"
        f" AND {offset} NOT GLOB '[-+][01][0-9][0-5][0-9]'"
    )
    if not (date_format := cells.feature.parsing.date_format):
        return iso
    parsed = _sqlite_strptime(cells, text, with_fraction=False)
    function = "date" if cells.feature.kind is Kind.DATE else "datetime"
    separators = re.sub("%.", "", date_format)
    allowed = "0-9" + "A-Z" * bool(re.search("%[bBp]", date_format))
    allowed += "".join(sorted(set(separators), key=lambda c: (c == "-", c)))
    surplus = ["*" + f"{c}*" * (separators.count(c) + 1) for c in sorted(set(separators))]
    faults = [
        f"{text} NOT GLOB {cells.quoted(_glob(date_format))}",
        *(f"{text} GLOB {cells.quoted(glob)}" for glob in (f"*[^{allowed}]*", *surplus)),
        f"{function}({parsed}, '+0 days') IS NOT {parsed}",
    ]
    if "%y" in date_format:
        faults.append(f"{parsed} BETWEEN '{AMBIGUOUS_YEARS.start}' AND '{AMBIGUOUS_YEARS.stop}'")
    either = "\n    OR ".join(faults)
    return f"CASE WHEN {_is_iso(text, date_format)} THEN {iso}\n    ELSE {either} END"


def _glob(date_format: str) -> str:
    def field(match: re.Match[str]) -> str:
        letter = match[1]
        if letter in "bBp":
            return {"b": "[A-Z][A-Z][A-Z]", "B": "[A-Z]*", "p": "[AP]M"}[letter]
        is_fixed = letter in "YyMS" or re.search("%.%", date_format)
        return "[0-9]" * _WIDTHS[letter] if is_fixed else "[0-9]*"

    return re.sub("%(.)", field, date_format)


def _sqlite_local_and_zone(text: str) -> tuple[str, str]:
    zone = f"ltrim(substr({text}, 12), '0123456789:. ')"
    return f"rtrim(substr({text}, 1, length({text}) - length({zone})))", zone


def _sqlite_timestamp(text: str, to_utc: bool) -> str:
    """SQLite's own functions keep only milliseconds, so the fraction is carried over as text."""
    local, zone = _sqlite_local_and_zone(text)
    fraction = f"substr({local}, 20, 7)"
    if not to_utc:
        return f"datetime(substr({local}, 1, 19)) || {fraction}"
    offset = f"substr(replace({zone}, ':', '') || '00', 1, 5)"  # +0530; Z and nothing count as 0
    shift = f"printf('%d minutes', -({offset} / 100 * 60 + {offset} % 100))"
    return f"datetime(substr({local}, 1, 19), {shift}) || {fraction}"


def _sqlite_strptime(cells: Cells, text: str, *, with_fraction: bool) -> str:
    feature = cells.feature
    fields = _sqlite_fields(cells.dialect, feature, text)
    digits = fields
    if re.search("%.%", feature.parsing.date_format or ""):  # no separator ends a field
        digits = {key: f"substr({rest}, 1, {_WIDTHS[key]})" for key, rest in fields.items()}
    number = {letter: f"CAST({start} AS INTEGER)" for letter, start in digits.items()}
    if "y" in fields:  # as strptime has it, 69 is 1969 and 68 is 2068
        number["Y"] = f"({number['y']} + 31) % 100 + 1969"
    if name := fields.get("b") or fields.get("B"):
        number["m"] = f"(instr({_MONTHS}, substr({name}, 1, 3)) + 3) / 4"
    if "I" in fields:
        number["H"] = f"{number['I']} - 12 * ({number['I']} = 12) + 12 * ({text} LIKE '%PM')"
    parts = [number.get("Y", "1900"), number.get("m", "1"), number.get("d", "1")]
    if feature.kind is Kind.DATE:
        return f"printf('%04d-%02d-%02d', {', '.join(parts)})"
    parts += [number.get(letter, "0") for letter in "HMS"]
    seconds = f"printf('%04d-%02d-%02d %02d:%02d:%02d', {', '.join(parts)})"
    has_fraction = with_fraction and "f" in fields
    return f"{seconds} || '.' || {fields['f']}" if has_fraction else seconds


def _sqlite_fields(dialect: Dialect, feature: Feature, text: str) -> dict[str, str]:
    """For each directive, the text from where its field starts."""
    date_format = re.sub(" ?%p$", "", feature.parsing.date_format or "")
    directives = re.findall("%(.)([^%]*)", date_format)
    known = all(letter in _WIDTHS for letter, _ in directives)
    if not known or not date_format.startswith("%") or date_format.startswith("%Y-%d"):
        raise _unreadable(dialect, feature)
    fields, rest = {}, text
    for letter, separator in directives:
        fields[letter] = rest
        skipped = literals.text(dialect, separator)
        if letter in "bB":
            rest = f"ltrim({rest}, '{string.ascii_uppercase}' || {skipped})"
        elif separator:
            rest = f"ltrim(ltrim({rest}, '{string.digits}'), {skipped})"
        else:
            rest = f"substr({rest}, {_WIDTHS[letter] + 1})"
    return fields
