"""Dates and timestamps in scripts, which hold them as ISO 8601 text: that sorts as they do."""

from __future__ import annotations

import math
import re
from datetime import datetime

from treecc.errors import TreeccError
from treecc.ir import Feature
from treecc.ir.cells import moment_at

# Before 3.11, Python's own parser takes little of ISO 8601, and JavaScript's guesses.
ISO_8601 = (
    r"(?P<year>\d{4})-?(?P<month>\d\d)-?(?P<day>\d\d)",
    r"(?:\D(?P<hour>\d\d)(?::?(?P<minute>\d\d)(?::?(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?)?",
    r" ?(?:Z|(?P<sign>[+-])(?P<hours>\d\d)(?::?(?P<minutes>\d\d)(?::?(?P<seconds>\d\d))?)?)?)?",
)

# The directives of strptime, for JavaScript. As there, they settle "1112024" by trying in order.
_DIRECTIVES = {
    "%Y": r"(?<year>\d{4})",
    "%y": r"(?<shortYear>\d\d)",
    "%m": r"(?<month>1[0-2]|0?[1-9])",
    "%b": r"(?<monthName>[a-z]{3})",
    "%B": r"(?<monthName>[a-z]{3,9})",
    "%d": r"(?<day>3[01]|[12]\d|[0 ]?[1-9])",
    "%a": r"[a-z]{3}",
    "%A": r"[a-z]{3,6}day",
    "%H": r"(?<hour>2[0-3]|[01]?\d)",
    "%I": r"(?<clockHour>1[0-2]|0?[1-9])",
    "%p": r"(?<half>[ap]m)",
    "%M": r"(?<minute>[0-5]?\d)",
    "%S": r"(?<second>[0-5]?\d)",
    "%f": r"(?<fraction>\d{1,6})",
    "%z": r"(?:Z|(?<sign>[+-])(?<hours>\d\d):?(?<minutes>[0-5]\d))",
    "%%": "%",
}


def comparable(feature: Feature, threshold: float) -> float | str:
    """The threshold as a script compares it: the number, or the last moment that passes."""
    if feature.unit is None:
        return threshold
    moment = moment_at(feature, threshold)
    if not isinstance(moment, datetime):
        return moment.isoformat()
    # The model rounds microseconds to a float, which after the year 2255 skips some.
    slack = int(math.ulp(threshold))
    while slack and float(int(threshold) + slack) > threshold:
        slack -= 1
    return (moment + slack * datetime.resolution).replace(tzinfo=None).isoformat(" ")


def layout_pattern(column: str, date_format: str) -> str:
    """The source of a JavaScript regular expression for a strptime format."""
    pattern = ""
    for token in re.findall(r"%.?|\s+|.", date_format, re.DOTALL):
        if token.isspace():
            pattern += r"\s+"
        elif token in _DIRECTIVES:
            pattern += _DIRECTIVES[token]
        elif token.startswith("%"):
            raise TreeccError(
                f"column {column!r}: JavaScript cannot read dates with {token!r}; "
                f"its formats are made of {' '.join(_DIRECTIVES)}"
            )
        elif token in "./":
            pattern += "\\" + token
        else:
            is_plain = token.isalnum() or token in "-:," or not token.isascii()
            pattern += token if is_plain else f"\\x{ord(token):02x}"
    return pattern
