"""The grammar of a cell: the one definition that every target's reading is checked against.

A value is read as its writer meant it, or refused. A target may refuse what another reads, but
two never read it differently. The patterns are in a syntax that Python, JavaScript, RE2 and
POSIX share, and match a whole text without regard to case.
"""

from __future__ import annotations

import math
import numbers
import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from functools import lru_cache
from typing import Any

from treecc.errors import TreeccError
from treecc.ir.features import BOOLEAN_WORDS, Feature, Kind, ParseOptions, Unit, Value, ValueType

# Where a number or a date belongs, these mean missing in any case.
NA_TOKENS = (
    *("na", "n/a", "n.a.", "n.a", "<na>", "nan", "-nan", "nat", "null", "(null)", "\\n"),
    *("none", "nil", "missing", "unknown", "?", "??", ".", "..", "-", "--", "---", "–", "—"),
    *("#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "\xa0", "\t"),
)

# Its groups: year, month, day, hour, minute, second, fraction, and the offset's sign and parts.
ISO_8601 = (
    "([0-9]{4})-?([0-9]{2})-?([0-9]{2})"
    "(?:[T ]([0-9]{2})(?::?([0-9]{2})(?::?([0-9]{2})(?:[.,]([0-9]+))?)?)?"
    " ?(?:Z|([+-])([0-9]{2})(?::?([0-9]{2})(?::?([0-9]{2}))?)?)?)?"
)

PADDING = " \t"
"""What is stripped from both ends of a number or a date."""

# Written with two digits, these could as well be a century earlier, as years of birth are.
# They are refused unless the column has a `first_year`.
AMBIGUOUS_YEARS = range(2040, 2069)

_EPOCH = datetime(1970, 1, 1)


def parse_cell(feature: Feature, cell: object) -> Value | None:
    """Return the value that splits test: None if missing, a float if ordered, else a category.

    A categorical cell is never an error: what is no category comes back as it is, and is unseen.
    """
    if isinstance(cell, str):
        if feature.is_ordered:
            cell = cell.strip(PADDING)
        elif feature.parsing.trim or feature.value_type in (ValueType.INTEGER, ValueType.FLOAT):
            cell = cell.strip(" ")
        if not cell or cell in feature.parsing.missing:
            return None
    elif _is_null(cell):
        return None
    value = _value(feature, cell)
    return None if value in missing_values(feature) else value


def missing_values(feature: Feature) -> tuple[Value, ...]:
    """Return the values of codes for missing such as -999, as a typed column would hold them."""
    if not feature.parsing.missing:
        return ()
    example = feature.categories[:1]
    return _missing_values(feature.kind, example, feature.parsing, feature.time_zone)


def number_pattern(parsing: ParseOptions) -> str:
    """Return the pattern of a number in this style, once its unit and brackets are removed."""
    mark = "," if parsing.decimal_comma else "[.]"
    digits = f"[0-9]+({mark}[0-9]*)?|{mark}[0-9]+"
    if parsing.decimal_comma and not parsing.thousands:
        # A point does as well, unless it could be grouping thousands, as in 1.234.
        digits += "|[0-9]*[.]([0-9]{1,2}|[0-9]{4,})|(0|[0-9]{4,})[.][0-9]{3}"
    forms = [f"({digits})(e[-+]?[0-9]+)?", "inf(inity)?"]
    if parsing.thousands:
        forms.append(f"[1-9][0-9]{{0,2}}([{parsing.thousands}][0-9]{{3}})+({mark}[0-9]*)?")
    return f"[-+]?({'|'.join(forms)})"


def datetime_at(feature: Feature, threshold: float) -> date | datetime:
    """Return the last date or timestamp that is `<= threshold`."""
    if feature.kind is Kind.DATE:
        return _EPOCH.date() + timedelta(days=math.floor(threshold))
    instant = _EPOCH + timedelta(microseconds=math.floor(threshold))
    return instant.replace(tzinfo=UTC) if feature.time_zone else instant


@lru_cache(maxsize=1024)
def _missing_values(
    kind: Kind, example: tuple[Value, ...], parsing: ParseOptions, time_zone: str | None
) -> tuple[Value, ...]:
    """Do the work of `missing_values`, on arguments that hash faster than a whole feature."""
    if kind is Kind.BOOLEAN:
        return ()
    feature = Feature("", kind, example, parsing, time_zone)
    values = []
    for spelling in parsing.missing:
        with suppress(ValueError):
            if feature.time_unit or not math.isnan(_number(spelling, parsing)):
                values.append(_value(feature, spelling))
    return tuple(value for value in dict.fromkeys(values) if value is not None)


def _is_null(cell: object) -> bool:
    """Return whether a cell is None, NaN, NaT or pandas.NA."""
    try:
        return cell is None or bool(cell != cell)
    except TypeError:  # pandas.NA has no truth value
        return True


def _value(feature: Feature, cell: object) -> Value | None:
    """Return the value of a trimmed cell, without regard to the codes for missing."""
    if not feature.is_ordered:
        return _category(feature, cell)
    if isinstance(cell, str) and cell.lower() in NA_TOKENS:
        return None
    try:
        value = _time(feature, cell) if feature.time_unit else _number(cell, feature.parsing)
    except (ValueError, TypeError, OverflowError):
        raise TreeccError(f"column {feature.name!r}: {cell!r} is not a {feature.kind}") from None
    return None if math.isnan(value) else value


def _number(cell: Any, parsing: ParseOptions) -> float:
    if isinstance(cell, bytes | bytearray):
        raise TypeError
    return parse_number(cell, parsing) if isinstance(cell, str) else float(cell)


def parse_number(text: str, parsing: ParseOptions) -> float:
    """Return the number that trimmed text stands for, or raise a ValueError."""
    if parsing.booleans and text.lower() in BOOLEAN_WORDS:
        return float(BOOLEAN_WORDS[text.lower()])
    for special, number in parsing.special_numbers:
        if text == special:
            return number
    is_percentage = False
    if parsing.unit and parsing.unit.symbol in text:
        text = _without_unit(text, parsing.unit)
        is_percentage = parsing.unit.is_percent
    if parsing.accounting:
        if text.startswith("(") and text.endswith(")"):
            text = "-" + text[1:-1]
        elif text.endswith("-"):
            text = "-" + text[:-1]
    if not _number_regex(parsing).fullmatch(text):
        raise ValueError
    text = text.replace(parsing.thousands, "").replace(",", ".")
    # Dividing by 100 would round twice. With an exponent of its own, a percentage is refused.
    return float(text + "e-2" if is_percentage else text)


def _without_unit(text: str, unit: Unit) -> str:
    """Remove the unit and the spaces beside it. Only a sign or a bracket may lie outside it."""
    before, _, after = text.partition(unit.symbol)
    is_at_edge = before in ("", "-", "+", "(") if unit.prefix else after in ("", "-", ")")
    if not is_at_edge:
        raise ValueError
    return before.rstrip(" ") + after.lstrip(" ")


@lru_cache(maxsize=1024)
def _number_regex(parsing: ParseOptions) -> re.Pattern[str]:
    return re.compile(number_pattern(parsing), re.IGNORECASE | re.ASCII)


def _time(feature: Feature, cell: object) -> float:
    """Return a date as days since 1970, or a timestamp as microseconds."""
    if isinstance(cell, str):
        cell = _parse_datetime(cell, feature.parsing)
    elif getattr(getattr(cell, "dtype", None), "kind", "") == "M":
        cell = _parse_datetime(str(cell), ParseOptions())
    if not isinstance(cell, date):
        raise TypeError
    if feature.kind is Kind.DATE:
        return float(cell.toordinal() - _EPOCH.toordinal())
    if not isinstance(cell, datetime):
        cell = datetime(cell.year, cell.month, cell.day)
    if feature.time_zone and cell.tzinfo:
        cell = cell.astimezone(UTC)
    return float((cell.replace(tzinfo=None) - _EPOCH) // timedelta(microseconds=1))


def _parse_datetime(text: str, parsing: ParseOptions) -> datetime:
    """Read text in the column's date format or else as ISO 8601, or raise a ValueError."""
    if parsing.date_format:
        with suppress(ValueError):
            parsed = datetime.strptime(text, parsing.date_format)
            if "%y" not in parsing.date_format:
                return parsed
            if year := full_year(parsed.year, parsing.first_year):
                return parsed.replace(year=year)
    if not (match := re.fullmatch(ISO_8601, text, re.IGNORECASE)):
        raise ValueError
    *fields, fraction, sign, hours, minutes, seconds = match.groups("0")
    year, month, day, hour, minute, second = map(int, fields)
    offset = timedelta(hours=int(hours), minutes=int(minutes), seconds=int(seconds))
    zone = timezone(-offset if sign == "-" else offset)
    return datetime(year, month, day, hour, minute, second, int(fraction[:6].ljust(6, "0")), zone)


def full_year(year: int, first_year: int | None) -> int | None:
    """Return the year meant by two digits that `strptime` read as `year`, or None if ambiguous."""
    if first_year is not None:
        return first_year + (year - first_year) % 100
    return None if year in AMBIGUOUS_YEARS else year


def _category(feature: Feature, cell: object) -> Value | None:
    """Return the category that a cell stands for, or its own value if it is unseen."""
    if feature.value_type in (ValueType.INTEGER, ValueType.FLOAT):
        if isinstance(cell, numbers.Integral):
            return int(cell)
        if isinstance(cell, str) and re.fullmatch("[-+]?[0-9]{1,400}", cell):
            return int(cell)  # a float would round a long code
        if isinstance(cell, str) and cell.lower() in NA_TOKENS:
            return None
        with suppress(ValueError, TypeError):
            number = _number(cell, feature.parsing)
            return None if math.isnan(number) else number
    text, (exact, folded) = cell_text(cell), feature.spellings
    return exact[text] if text in exact else folded.get(text.lower(), text)


def cell_text(cell: object) -> str:
    """Return a cell of any type as the text of a category."""
    # A frame holds the code 3 as 3.0 as soon as its column has a gap.
    if isinstance(cell, float | Decimal) or getattr(getattr(cell, "dtype", 0), "kind", "") == "f":
        number = float(cell)  # type: ignore[arg-type]
        return str(int(number)) if number.is_integer() else repr(number)
    return str(cell)
