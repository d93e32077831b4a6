"""Writes numbers in a column's unit, such as `$1,200`, `36 months` or `8.9%`."""

from __future__ import annotations

import math
import unicodedata
from decimal import Decimal

from treecc._support.text import DIGITS, amount, fine_percent, visible
from treecc.ir import Output, ParseOptions, Unit

# Outside this range a number is written with an exponent.
_MIN_PLAIN, _MAX_PLAIN = Decimal("1e-6"), Decimal("1e16")


def exact_number(number: float, parsing: ParseOptions) -> str:
    """Write a number of a column without rounding it, in the column's unit if it has one."""
    number += 0.0  # which turns a negative zero into zero
    unit = parsing.unit
    if unit is None or not math.isfinite(number):
        return repr(number).removesuffix(".0")
    # In decimal, since 0.089 * 100 is 8.899999999999999 in binary.
    digits = Decimal(repr(number)).scaleb(2 if unit.is_percent else 0).normalize()
    if digits and not _MIN_PLAIN <= abs(digits) < _MAX_PLAIN:
        return _with_unit(f"{digits:e}", unit)
    # Someone whose files have decimal commas would misread a comma between thousands.
    return _with_unit(f"{digits:f}" if parsing.decimal_comma else f"{digits:,f}", unit)


def round_significant(number: float, digits: int) -> float:
    """Round a number to `digits` significant digits."""
    return float(f"{number:.{digits}g}")


def rounded_number(number: float, unit: Unit | None, digits: int = DIGITS) -> str:
    """Write a mean or an error to `digits` significant digits, in the unit if there is one."""
    if unit is None:
        return amount(number, digits)
    return _with_unit(amount(100 * number if unit.is_percent else number, digits), unit)


def signed_number(number: float, unit: Unit | None) -> str:
    """Write a change as `rounded_number` does, with a plus sign if it is positive."""
    return ("+" if number > 0 else "") + rounded_number(number, unit)


def rate_text(rate: float, output: Output) -> str:
    """Write a label's rate as a percentage, or the mean of a numeric target in its unit."""
    return fine_percent(rate) if output.is_classifier else rounded_number(rate, output.unit)


def _with_unit(text: str, unit: Unit) -> str:
    """Put the unit around a formatted number. Money gets both digits of its cents."""
    is_money = any(unicodedata.category(character) == "Sc" for character in unit.symbol)
    if is_money and text[-2:-1] == ".":
        text += "0"
    return visible(unit.around(text))
