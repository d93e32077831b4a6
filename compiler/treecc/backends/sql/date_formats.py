"""What a `strptime` format means, for SQL that checks and parses dates in text."""

from __future__ import annotations

import re
from collections.abc import Mapping

from treecc.backends.sql.cells import Cells
from treecc.errors import TreeccError
from treecc.ir import ParseOptions

MONTH_NAMES = (
    *("JANUARY", "FEBRUARY", "MARCH", "APRIL", "MAY", "JUNE", "JULY", "AUGUST", "SEPTEMBER"),
    *("OCTOBER", "NOVEMBER", "DECEMBER"),
)
DEFAULT_FIRST_YEAR = 1969  # as in strptime

# Regular expressions for strptime's letters. "0?" is a zero that may be left out.
_FIELDS = {
    "Y": "[0-9]{4}",
    "y": "([0-3][0-9]|69|[7-9][0-9])",  # no ambiguous year
    "m": "(0?[1-9]|1[0-2])",
    "b": f"({'|'.join(name[:3] for name in MONTH_NAMES)})",
    "B": f"({'|'.join(MONTH_NAMES)})",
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
# The 31st of a short month, the 30th of February, and its 29th outside a leap year.
_NO_SUCH_DAYS = (
    {"d": "31", "m": "(0?[469]|11)", "b": _SHORT_MONTHS, "B": _SHORT_MONTHS},
    {"d": "3[01]", **_FEBRUARY},
    {"d": "29", **_FEBRUARY, "Y": f"(..{_NOT_BY_FOUR}|{_NOT_BY_FOUR}00)", "y": _NOT_BY_FOUR},
)


def well_formed_pattern(parsing: ParseOptions) -> str:
    """Return the regular expression for text in ISO 8601 or in the column's format."""
    shapes = [_pattern(_ISO_DAY, {}, padded=True) + _ISO_TIME]
    if date_format := parsing.date_format:
        fields = {} if parsing.first_year is None else {"y": "[0-9]{2}"}
        shapes.append(_pattern(date_format, fields, padded=runs_together(date_format)))
    return f"^({'|'.join(shapes)})$"


def impossible_day_pattern(parsing: ParseOptions) -> str:
    """Return the regular expression for well-formed text that names a day its month lacks."""
    patterns = [_pattern(_ISO_DAY, fields, padded=True) for fields in _NO_SUCH_DAYS]
    date_format = parsing.date_format or ""
    if day := re.match("(?=.*%d).*%[YymbBd]", date_format):  # the format without its time
        padded = runs_together(date_format)
        patterns += [_pattern(day[0], fields, padded=padded) for fields in _NO_SUCH_DAYS]
    return f"^({'|'.join(patterns)})"


def _pattern(date_format: str, fields: Mapping[str, str], *, padded: bool) -> str:
    """Return a format as a regular expression. `fields` replaces those of some letters."""

    def piece(match: re.Match[str]) -> str:
        letter = match[1]
        return (fields.get(letter) or _FIELDS[letter]) if letter else f"[{match[0]}]"

    pattern = re.sub(r"%(.)|[.+*?(){}|$]", piece, date_format)
    return pattern.replace("0?", "0") if padded else pattern


def runs_together(date_format: str) -> bool:
    """Return whether fields touch, as in %Y%m%d, so that each has a fixed width."""
    return bool(re.search("%.%", date_format))


def is_iso(text: str, other_format: str) -> str:
    """Return the condition that `text` is ISO 8601, as a typed column prints, and no other."""
    if not other_format.startswith("%Y-"):
        return f"{text} LIKE '____-__-__%'"
    padded = f"{text} LIKE '____-__-__' OR {text} LIKE '____-__-_____:__%'"
    return f"({padded}) AND UPPER({text}) NOT LIKE '%M'"


def with_decimal_point(text: str) -> str:
    """Return SQL for `text` with a point before the fraction, where ISO 8601 allows a comma."""
    return f"REPLACE({text}, ',', '.')"


def unreadable_format(cells: Cells) -> TreeccError:
    """Return the error for a date format that the engine cannot parse."""
    feature = cells.feature
    return TreeccError(
        f"{cells.dialect.title} cannot read the date format {feature.parsing.date_format!r} of "
        f"column {feature.name!r}; train on ISO 8601 dates, or fit the SQL to a typed column"
    )
