"""Reads dates in SQLite, which has no date type, no `strptime` and no regular expressions.

A value is ISO 8601 text without a zone, which sorts by time. Trailing zeros may be left off.
"""

from __future__ import annotations

import re
import string

from treecc.backends.sql import date_formats
from treecc.backends.sql.cells import Cells
from treecc.backends.sql.date_formats import is_iso, runs_together, with_decimal_point
from treecc.ir import Kind
from treecc.ir.parsing import AMBIGUOUS_YEARS

_WIDTHS = {"Y": 4, "y": 2, "m": 2, "d": 2, "H": 2, "I": 2, "M": 2, "S": 2, "f": 6, "b": 3, "B": 3}
_WORD_GLOBS = {"b": "[A-Z][A-Z][A-Z]", "B": "[A-Z]*", "p": "[AP]M"}
_MONTHS = f"'{' '.join(name[:3] for name in date_formats.MONTH_NAMES)}'"


def value_of(cells: Cells, text: str) -> str:
    """Return SQL for the value of well-formed `text`."""
    feature = cells.feature
    if feature.kind is Kind.DATE:
        value = f"substr({text}, 1, 10)"
    else:
        value = _timestamp_from_iso(with_decimal_point(text), to_utc=bool(feature.time_zone))
    if date_format := feature.parsing.date_format:
        parsed = _from_format(cells, text, with_fraction=True)
        return f"CASE WHEN {is_iso(text, date_format)} THEN {value} ELSE {parsed} END"
    return value


def is_malformed(cells: Cells, text: str) -> str:
    """Return the condition that `text` is no date. A real one survives adding zero days."""
    feature = cells.feature
    is_bad_iso = _is_bad_iso(text, feature.kind)
    date_format = feature.parsing.date_format
    if not date_format:
        return is_bad_iso
    parsed = _from_format(cells, text, with_fraction=False)
    function = "date" if feature.kind is Kind.DATE else "datetime"
    faults = [f"{text} NOT GLOB {cells.quoted(_glob(date_format))}"]
    faults += [f"{text} GLOB {cells.quoted(glob)}" for glob in _surplus_globs(date_format)]
    faults.append(f"{function}({parsed}, '+0 days') IS NOT {parsed}")
    if "%y" in date_format and feature.parsing.first_year is None:
        faults.append(f"{parsed} BETWEEN '{AMBIGUOUS_YEARS.start}' AND '{AMBIGUOUS_YEARS.stop}'")
    is_bad = "\n    OR ".join(faults)
    return f"CASE WHEN {is_iso(text, date_format)} THEN {is_bad_iso}\n    ELSE {is_bad} END"


def _is_bad_iso(text: str, kind: Kind) -> str:
    """Return the condition that `text` is no valid ISO 8601 date or timestamp."""
    if kind is Kind.DATE:  # which ignores a fraction and an offset
        return f"date(substr({text}, 1, 19), '+0 days') IS NOT substr({text}, 1, 10)"
    local, zone = _local_time_and_zone(with_decimal_point(text))
    offset = f"replace({zone}, ':', '')"
    return (
        f"date(substr({local}, 1, 19), '+0 days') IS NOT substr({text}, 1, 10)\n"
        f"    OR {zone} NOT IN ('', 'Z') AND {offset} NOT GLOB '[-+][01][0-9]'"
        f" AND {offset} NOT GLOB '[-+][01][0-9][0-5][0-9]'"
    )


def _glob(date_format: str) -> str:
    """Return a GLOB pattern that all text in the format matches. Its `*` lets more through."""

    def field(match: re.Match[str]) -> str:
        letter = match[1]
        if letter in _WORD_GLOBS:
            return _WORD_GLOBS[letter]
        is_fixed = letter in "YyMS" or runs_together(date_format)
        return "[0-9]" * _WIDTHS[letter] if is_fixed else "[0-9]*"

    return re.sub("%(.)", field, date_format)


def _surplus_globs(date_format: str) -> list[str]:
    """Return GLOB patterns for a character that the format lacks, or a separator too many."""
    separators = re.sub("%.", "", date_format)
    allowed = "0-9A-Z" if re.search("%[bBp]", date_format) else "0-9"
    allowed += "".join(sorted(set(separators), key=lambda c: (c == "-", c)))  # a dash goes last
    too_many = ["*" + f"{c}*" * (separators.count(c) + 1) for c in sorted(set(separators))]
    return [f"*[^{allowed}]*", *too_many]


def _local_time_and_zone(text: str) -> tuple[str, str]:
    """Return SQL for ISO 8601 text up to its offset, and for the offset."""
    zone = f"ltrim(substr({text}, 12), '0123456789:. ')"
    return f"rtrim(substr({text}, 1, length({text}) - length({zone})))", zone


def _timestamp_from_iso(text: str, to_utc: bool) -> str:
    """Return SQL that rewrites ISO 8601 text in SQLite's own form, in UTC if `to_utc`."""
    # SQLite's own functions keep only milliseconds, so the fraction is carried over as text.
    local, zone = _local_time_and_zone(text)
    fraction = f"substr({local}, 20, 7)"
    if not to_utc:
        return f"datetime(substr({local}, 1, 19)) || {fraction}"
    offset = f"substr(replace({zone}, ':', '') || '00', 1, 5)"  # +0530; Z and nothing count as 0
    shift = f"printf('%d minutes', -({offset} / 100 * 60 + {offset} % 100))"
    return f"datetime(substr({local}, 1, 19), {shift}) || {fraction}"


def _from_format(cells: Cells, text: str, *, with_fraction: bool) -> str:
    """Return SQL that rewrites text in the feature's date format as ISO 8601."""
    feature = cells.feature
    starts = _field_starts(cells, text)
    digits = starts
    if runs_together(feature.parsing.date_format or ""):  # so no separator ends a field
        digits = {key: f"substr({rest}, 1, {_WIDTHS[key]})" for key, rest in starts.items()}
    # A cast reads the digits at the start of a text, and ignores the rest.
    number = {letter: f"CAST({start} AS INTEGER)" for letter, start in digits.items()}
    if "y" in starts:
        first_year = feature.parsing.first_year or date_formats.DEFAULT_FIRST_YEAR
        number["Y"] = f"({number['y']} + {-first_year % 100}) % 100 + {first_year}"
    if month_name := starts.get("b") or starts.get("B"):
        number["m"] = f"(instr({_MONTHS}, substr({month_name}, 1, 3)) + 3) / 4"
    if "I" in starts:
        number["H"] = f"{number['I']} - 12 * ({number['I']} = 12) + 12 * ({text} LIKE '%PM')"
    parts = [number.get("Y", "1900"), number.get("m", "1"), number.get("d", "1")]
    if feature.kind is Kind.DATE:
        return f"printf('%04d-%02d-%02d', {', '.join(parts)})"
    parts += [number.get(letter, "0") for letter in "HMS"]
    seconds = f"printf('%04d-%02d-%02d %02d:%02d:%02d', {', '.join(parts)})"
    return f"{seconds} || '.' || {starts['f']}" if with_fraction and "f" in starts else seconds


def _field_starts(cells: Cells, text: str) -> dict[str, str]:
    """Return, for each letter of the format, SQL for the text from where its field starts."""
    date_format = re.sub(" ?%p$", "", cells.feature.parsing.date_format or "")
    directives = re.findall("%(.)([^%]*)", date_format)
    is_known = all(letter in _WIDTHS for letter, _ in directives)
    if not is_known or not date_format.startswith("%") or date_format.startswith("%Y-%d"):
        raise date_formats.unreadable_format(cells)
    starts, rest = {}, text
    for letter, separator in directives:
        starts[letter] = rest
        if letter in "bB":
            rest = f"ltrim({rest}, '{string.ascii_uppercase}' || {cells.quoted(separator)})"
        elif separator:
            rest = f"ltrim(ltrim({rest}, '{string.digits}'), {cells.quoted(separator)})"
        else:
            rest = f"substr({rest}, {_WIDTHS[letter] + 1})"
    return starts
