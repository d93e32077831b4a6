"""Excel's formula language: its literals, its tokens and its limits."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from decimal import ROUND_FLOOR, Context
from fractions import Fraction

from treecc.errors import TreeccError, option
from treecc.ir import Value

# Excel's own limits.
MAX_ARGUMENTS = 255
MAX_CHARACTERS = 8192
MAX_LEVELS = 64
MAX_BYTES = 16_384  # of the parsed formula
MAX_COLUMNS = 16_384
MAX_LINES = 254
MAX_STRING = 255
DIGITS = 15
SMALLEST, LARGEST = 1e-307, 9.99999999999999e307

DAY_ZERO = datetime(1899, 12, 30)

_TOKEN = re.compile(
    r"""(?P<string>"(?:[^"]|"")*")
    |(?P<name>\[@\[(?:'.|[^]])*\]\])
    |(?P<call>[A-Z]+\()
    |(?P<cell>\$?[A-Z]+\$?[0-9]+)
    |(?P<number>[0-9.]+(?:E[-+][0-9]+)?)
    |(?P<other>\#?[A-Z]+!?|[ \n]+|.)""",
    re.VERBOSE | re.DOTALL,
)
UNTYPABLE = re.compile("([\x01-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff])")


class TooLarge(Exception):
    """A formula passes one of Excel's limits. The message names it, as in "8,192 characters"."""


def tokens(formula: str) -> Iterator[tuple[str | None, str]]:
    """Yield each token with its kind: string, name, call, cell, number or other."""
    return ((match.lastgroup, match[0]) for match in _TOKEN.finditer(formula))


def column_letters(position: int) -> str:
    """Return a column's name: A for position 0, and AA for 26."""
    before, last = divmod(position, 26)
    return (column_letters(before - 1) if before else "") + chr(ord("A") + last)


def string(text: str) -> str:
    """Return an expression for a text, in pieces if it is long or holds control characters."""
    if re.search("[\0\ud800-\udfff]", text):
        raise TreeccError(f"Excel cannot hold the text {text!r}")
    pieces = []
    for position, part in enumerate(UNTYPABLE.split(text)):
        if position % 2:
            pieces.append(f"{'CHAR' if part.isascii() else 'UNICHAR'}({ord(part)})")
            continue
        # A quote is doubled, and an emoji counts as two.
        step = MAX_STRING if _length(part.replace('"', '""')) <= MAX_STRING else MAX_STRING // 2
        chunks = (part[start : start + step] for start in range(0, len(part), step))
        pieces += ['"' + chunk.replace('"', '""') + '"' for chunk in chunks]
    return "&".join(pieces) or '""'


def is_constant(literal: str) -> bool:
    """Return whether an expression is one token. Only such can be the items of an array."""
    return bool(_TOKEN.fullmatch(literal))


def _length(text: str) -> int:
    """Return the length as Excel counts it, in UTF-16 code units."""
    return len(text.encode("utf-16-le")) // 2


def trimmed(text: str) -> str:
    """Return what Excel's TRIM makes of a text."""
    return re.sub(" +", " ", text).strip(" ")


def number(value: float) -> str:
    """Return the nearest number that Excel can hold, as a literal."""
    held = 0 if abs(value) < SMALLEST else max(-LARGEST, min(value, LARGEST))
    return f"{held:.{DIGITS}G}"


def threshold(value: float) -> str:
    """Return a threshold rounded down to 15 digits, so that no cell's number changes sides."""
    if -SMALLEST < value < 0:
        return number(-SMALLEST)
    return number(float(Context(DIGITS, ROUND_FLOOR).create_decimal(repr(value))))


def numbers(values: Sequence[float]) -> str:
    """Return one number or an array. Fractions such as 1/3 are written so, which keeps ties."""
    division = ""
    if any(float(number(value)) != value for value in values):
        fractions = [Fraction(value).limit_denominator(10**5) for value in values]
        common = math.lcm(*(fraction.denominator for fraction in fractions))
        if common <= 10**5 and list(map(float, fractions)) == list(values):
            values = [float(fraction * common) for fraction in fractions]
            division = f"/{common}"
    return array(list(map(number, values))) + division


def array(literals: Sequence[str]) -> str:
    """Return an array of literals, or a lone literal as it is."""
    return literals[0] if len(literals) == 1 else "{" + ",".join(literals) + "}"


def is_long_code(value: Value) -> bool:
    """Return whether a value is an integer so long that a cell can hold it only as text."""
    return isinstance(value, int) and abs(value) >= 10**DIGITS


def literal(value: Value) -> str:
    """Return a label or a category as a literal of its own type, where Excel has that type."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, str) or is_long_code(value) or math.isinf(value):
        return string(str(value))
    return number(value)


def date_literal(value: date) -> str:
    """Return an expression for a date."""
    # DATE is right in either of Excel's date systems, but it adds 1900 to an earlier year.
    if value.year < 1900:
        return str(value.toordinal() - DAY_ZERO.toordinal())
    return f"DATE({value.year},{value.month},{value.day})"


def time_literal(moment: datetime, more_milliseconds: float) -> str:
    """Return an expression for the time of day, as a fraction of a day."""
    fraction = (moment.microsecond // 1000 + more_milliseconds) / 1000
    whole = f"TIME({moment.hour},{moment.minute},{moment.second})"
    return f"{whole}+{number(fraction)}/86400" if fraction else whole


def any_of(terms: Sequence[str]) -> str:
    """Return the terms joined with OR. A lone term needs it too if its result is an array."""
    if len(terms) == 1 and ("{" not in terms[0] or terms[0].startswith("AND(")):
        return terms[0]
    return f"OR({','.join(terms)})" if terms else "FALSE"


def all_of(terms: Sequence[str]) -> str:
    """Return the terms joined with AND."""
    return terms[0] if len(terms) == 1 else f"AND({','.join(terms)})"


def within_limits(formula: str) -> str:
    """Return the formula as it is, or raise `TooLarge` if it passes one of Excel's limits."""
    if _length(formula) + 1 > MAX_CHARACTERS:
        raise TooLarge(f"{MAX_CHARACTERS:,} characters")
    open_brackets, n_arguments = [], []  # for each open bracket, its kind and its arguments so far
    n_bytes, in_array = 0, False
    for kind, text in tokens(formula):
        if kind == "call" or text == "(":
            open_brackets.append(kind)
            n_arguments.append(1)
            if open_brackets.count("call") > MAX_LEVELS:
                raise TooLarge(f"{MAX_LEVELS} levels of functions")
        elif text == ")":
            open_brackets.pop()
            if n_arguments.pop() > MAX_ARGUMENTS:
                raise TooLarge(f"{MAX_ARGUMENTS} arguments of a function")
        elif text == "," and not in_array:
            n_arguments[-1] += 1
        if not in_array:
            n_bytes += _parsed_bytes(kind, text)
        if text in ("{", "}"):
            in_array = text == "{"
    if n_bytes > MAX_BYTES:
        raise TooLarge(f"{MAX_BYTES:,} bytes of parsed formula")
    return formula


def _parsed_bytes(kind: str | None, text: str) -> int:
    """Return about how many bytes a token takes in Excel's binary format."""
    if kind == "string":
        return 2 * _length(text) - 1
    if kind == "number":
        return 3 if text.isdigit() and len(text) < 5 else 9
    by_kind = {"name": 14, "cell": 7, "call": 4}
    by_text = {"IF(": 16, "{": 15, ",": 0, ")": 0}  # an IF is stored with three jumps
    return by_text.get(text, by_kind.get(kind or "", 2))


def indented(formula: str) -> str:
    """Return the formula with each branch of an IF on a line of its own."""
    pieces, calls = [], []
    for kind, text in tokens(formula):
        pieces.append(text)
        if kind == "call" or text in ("(", "{"):
            is_condition = text in ("AND(", "OR(") or "condition" in calls
            calls.append("condition" if is_condition else text)  # which stays on one line
        elif text in (")", "}"):
            calls.pop()
        elif text == "," and calls[-1] == "IF(":
            pieces.append("\n" + "  " * calls.count("IF("))
    lines = "".join(pieces)
    if _length(lines) >= MAX_CHARACTERS or lines.count("\n") >= MAX_LINES:
        raise TreeccError(f"this formula fits in a cell only without {option('indent', True)}")
    return lines


def localised(formula: str, separator: str, decimal: str) -> str:
    """Return the formula with the user's list separator and decimal mark."""
    pieces = []
    for kind, text in tokens(formula):
        if kind == "number":
            pieces.append(text.replace(".", decimal))
        else:
            pieces.append(separator if text == "," else text)
    return "".join(pieces)
