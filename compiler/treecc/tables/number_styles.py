"""Finding how a column of text writes its numbers: the decimal mark, the unit and the negatives."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from treecc.errors import TreeccError, option
from treecc.ir import ParseOptions, Unit
from treecc.ir.parsing import number_pattern
from treecc.options.reading import missing_option
from treecc.tables.arrow_text import (
    FIRST_CELLS,
    Text,
    all_match,
    any_match,
    chunks_of,
    holds_text,
    text_bytes,
    whole_cell,
)

FEW_VALUES = 10
"""So few different numbers may well be codes, like 2, 3, 4 and "5more"."""

LEADING_ZERO = "^0[0-9]+$"
"""The pattern of a code such as 007."""

ANY_NUMBER = re.compile(r"[-+]?(?:[.,]?\d[\d.,'’ \xa0\u202f]*(?:[eE][-+]?\d+)?|(?i:inf|infinity))")
"""A loose pattern for a number without a unit, in any style."""

# A number with any text on either side, and with signs or brackets inside or outside that text.
_AMOUNT = re.compile(
    r"[-+(−–]?(?P<prefix>[^-+()0-9.,−–][^-+()0-9−–]{0,14})?[-+(]?"
    r"[.,]?[0-9](?:[0-9.,'’ \xa0\u202f]*[0-9])?"
    r"[-)]?(?P<suffix>[^-+()0-9.,][^-+()0-9]{0,15})?[-)]?"
)
_CURRENCY_NAME = re.compile(
    r"USD|EUR|GBP|JPY|CNY|RMB|INR|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|BRL|MXN|ZAR|HKD|SGD|AED"
    r"|R[sp]\.?|RM|[kK]r\.?"
)
# 12A is a seat, 4th a rank and 945xx a masked postcode, but 125K is an amount.
_CODE_SUFFIX = re.compile(r"[A-JL-Z]|st|nd|rd|th|[xX]{2,}|[^\w%‰°²³′″'\"].*")
_MAX_SYMBOL_LENGTH = 4  # longer text after a number may be a name, as in "12 High Street"
_MAX_STRAY_SHARE = 0.05


class NumberStyle(NamedTuple):
    """A decimal mark, and the thousands separator that goes with it."""

    decimal: str
    thousands: str = ""

    @property
    def example(self) -> str:
        return f"1{self.thousands}234{self.decimal}5"

    @property
    def pattern(self) -> str:
        """The pattern of a number in this style, in a syntax that `re` and Arrow share."""
        return whole_cell(number_pattern(self.applied_to(ParseOptions())))

    def applied_to(self, parsing: ParseOptions) -> ParseOptions:
        return replace(parsing, decimal_comma=self.decimal == ",", thousands=self.thousands)


PLAIN = NumberStyle(".")
_COMMA = NumberStyle(",")
_STYLES = (
    PLAIN,
    _COMMA,
    NumberStyle(".", ","),
    NumberStyle(",", "."),
    *(NumberStyle(mark, gap) for mark in ".," for gap in " \xa0\u202f'’"),
)


def has_leading_zeros(text: Text) -> bool:
    """Return whether Arrow text with no null or empty cell holds a code like 007."""
    return any(map(_chunk_has_leading_zeros, chunks_of(text)))


def _chunk_has_leading_zeros(text: Text) -> bool:
    # Matching a pattern is slow, so only the few cells that start with 0 and a digit are tried.
    ends, content = text_bytes(text)
    rows = np.flatnonzero(content.take(ends[:-1]) == ord("0"))
    seconds = ends[rows] + 1
    rows = rows[(seconds < ends[rows + 1]) & (content.take(seconds, mode="clip") >= ord("0"))]
    return len(rows) > 0 and any_match(text.take(rows), LEADING_ZERO)


def fitting_styles(text: Text, is_plain: bool) -> list[NumberStyle]:
    """Return, for each decimal mark, the simplest style that reads every cell.

    `is_plain` says whether `plain_numbers` read the cells, which is faster than matching them.
    """
    has_point = holds_text(text, ".")
    if is_plain and not has_point:
        return [PLAIN, _COMMA]
    styles = {".": PLAIN} if is_plain else {}
    # The grammar lets a stray point stand for a decimal comma, but that is no sign of the style.
    unlikely = (PLAIN, _COMMA) if has_point else (PLAIN,)
    for style in _STYLES:
        if style not in unlikely and style.decimal not in styles and all_match(text, style.pattern):
            styles[style.decimal] = style
    return list(styles.values())


def shared_decimal_mark(columns: Iterable[Sequence[NumberStyle]]) -> str | None:
    """Return the decimal mark of the columns that fit only one style, if they agree."""
    marks = {styles[0].decimal for styles in columns if len(styles) == 1}
    return marks.pop() if len(marks) == 1 else None


def choose_style(
    name: str,
    text: Text,
    styles: Sequence[NumberStyle],
    mark: str | None,
    delimiter: str | None,
    unit: Unit | None,
) -> NumberStyle:
    """Return the style of a column whose cells, like 1,234, may fit either decimal mark.

    The file's own `mark` decides, or else its delimiter. If neither can, this raises an error.
    """
    by_mark = {style.decimal: style for style in styles}
    if len(styles) == 1 or mark is not None:
        return by_mark.get(mark or "", styles[0])
    if styles[0].thousands == styles[1].thousands:
        return by_mark["."]
    likely = by_mark["," if delimiter == ";" else "."]
    if unit and _is_currency(unit):
        # Money seldom has three decimals, so a delimiter is too weak a sign that it does.
        is_settled = bool(likely.thousands)
    elif delimiter in (",", None) or not likely.thousands:
        is_settled = True
    else:
        likely, is_settled = by_mark["."], all_match(text, "[.]")
    if is_settled:
        return likely
    example = text.filter(pc.match_substring_regex(text, "[.,]"))[0].as_py()
    raise TreeccError(
        f"column {name!r}: {example!r} could have a decimal mark or a thousands separator; "
        f"give {option('decimal', '.')} or {option('decimal', ',')}"
    )


def find_notation(text: Text, is_numeric: bool) -> ParseOptions | None:
    """Return the unit, the accounting negatives and the special cells that a column shows.

    `text` is trimmed and has no missing cell. The result is None if the cells share no unit and
    have no such negatives. If the user says that the column `is_numeric`, any text is a unit.
    """
    if not any(map(_AMOUNT.fullmatch, pc.unique(text[:FIRST_CELLS]).to_pylist())):
        return None
    is_bare = pc.match_substring_regex(text, "^[-+()0-9.,'’ \xa0\u202f]*$")
    unit = _commonest_unit(pc.unique(text.filter(pc.invert(is_bare))[:FIRST_CELLS]).to_pylist())
    specials: dict[str, float] = {}
    if unit:
        if not (is_numeric or _is_quantity_unit(unit)):
            return None
        # Beside 8.9% or 5k, a bare 8.9 or 5 could be on either scale. Only zero is safe.
        if not _is_currency(unit) and any_match(text.filter(is_bare), "[1-9]"):
            return None
        specials = _special_numbers(text, unit)
    negatives = text.filter(pc.match_substring_regex(text, "[0-9].*[-)]"))
    accounting = any_match(negatives, "[-)][^0-9]*$")
    if not (unit or accounting):
        return None
    special_numbers = tuple(sorted(specials.items()))
    return ParseOptions(unit=unit, accounting=accounting, special_numbers=special_numbers)


def unit_of(cell: str) -> Unit | None:
    """Return the text on one side of the number in a cell, or None if it has none or both."""
    match = _AMOUNT.fullmatch(cell)
    if not match or bool(match["prefix"]) == bool(match["suffix"]):
        return None
    # Spreadsheets pad a symbol to line up the digits, which is no part of the unit.
    unit = Unit(*(re.sub(" {2,}", "", side or "") for side in match.group("prefix", "suffix")))
    return unit if unit.symbol not in ("", ".", ",") else None


def _commonest_unit(cells: Iterable[str]) -> Unit | None:
    """Return the unit that most of these cells have. On a tie, "days" wins over "day"."""
    counts = Counter(filter(None, map(unit_of, cells)))
    return max(counts, key=lambda unit: (counts[unit], len(unit.symbol)), default=None)


def _is_currency(unit: Unit) -> bool:
    has_sign = any(unicodedata.category(character) == "Sc" for character in unit.symbol)
    return has_sign or bool(_CURRENCY_NAME.fullmatch(unit.symbol.strip()))


def _is_quantity_unit(unit: Unit) -> bool:
    """Return whether numbers with this text are quantities, and not codes such as A12 or Zone 3."""
    if unit.prefix or _is_currency(unit):
        return _is_currency(unit)
    is_set_apart = unit.suffix[0].isspace()
    return is_set_apart or not _CODE_SUFFIX.fullmatch(unit.suffix)


def _special_numbers(text: Text, unit: Unit) -> dict[str, float]:
    """Return the cells that stand for a number in their own way: "$ -" for 0, "1 day" for 1."""
    if _is_currency(unit):
        dashes = pc.unique(text.filter(pc.match_substring_regex(text, "^[^0-9]*-[^0-9]*$")))
        cells = dashes[:FEW_VALUES].to_pylist()
        return {cell: 0.0 for cell in cells if cell.replace(unit.symbol, "").strip(" ") == "-"}
    if len(unit.symbol) < 2 or not unit.suffix.endswith("s"):
        return {}
    singulars = {f"{number}{unit.suffix.removesuffix('s')}": float(number) for number in (0, 1)}
    return {cell: n for cell, n in singulars.items() if pc.any(pc.equal(text, cell)).as_py()}


def looks_like_amount(cell: str) -> bool:
    """Return whether a trimmed cell is a number, perhaps with brackets or a quantity's unit."""
    match = _AMOUNT.fullmatch(cell)
    if not match or not (match["prefix"] or match["suffix"]):
        return bool(match or ANY_NUMBER.fullmatch(cell))
    unit = unit_of(cell)
    return unit is not None and _is_quantity_unit(unit)


def check_not_numbers(name: str, counts: Mapping[str, int], notes: list[str]) -> None:
    """Refuse to read as categories what is plainly a quantity, and note a doubtful case.

    `counts` has the number of rows for each distinct cell.
    """
    units = {cell: unit_of(cell) for cell in counts if looks_like_amount(cell)}
    weights: Counter[str] = Counter()
    for cell, unit in units.items():
        weights[unit.symbol if unit else ""] += counts[cell]
    usual = max(weights, key=weights.__getitem__, default="")
    amounts = {
        cell: unit.symbol if unit else ""
        for cell, unit in units.items()
        if not unit or len(unit.symbol) <= _MAX_SYMBOL_LENGTH or unit.symbol in (usual, usual[:-1])
    }
    strays = [cell for cell in counts if cell not in amounts]
    n_cells, n_strays = sum(counts.values()), sum(counts[cell] for cell in strays)
    if n_strays * 2 > n_cells or not amounts:
        return
    first = next(cell for cell, symbol in amounts.items() if symbol == usual)
    in_other_unit = [cell for cell, symbol in amounts.items() if symbol != usual]
    with_other_minus = [cell for cell in amounts if cell.startswith(("−", "–"))]
    if strays:
        fault = f"{strays[0]!r} is not a number"
        remedy = f"Give {missing_option(name, strays[0])}"
    elif with_other_minus:
        fault = f"{with_other_minus[0]!r} is not a number"
        remedy = "Write negative numbers with a plain - in front"
    elif in_other_unit:
        fault = f"{first!r} and {in_other_unit[0]!r} are not in the same unit"
        remedy = "Convert them to one unit"
        if not usual:
            fault = f"{in_other_unit[0]!r} is not a plain number"
            remedy = "Give every number the unit, or none"
    else:
        notes.append(f"Column {name!r} is read as categories: its numbers are not in one style.")
        return
    has_fractions = any(re.search("[0-9][.,][0-9]|^[.,]", cell) for cell in amounts)
    is_quantity = len(amounts) > FEW_VALUES or has_fractions
    if is_quantity and n_strays <= max(1, n_cells * _MAX_STRAY_SHARE):
        raise TreeccError(
            f"column {name!r} holds numbers, but {fault}. {remedy} to read it as numbers, "
            f"or give {option('categorical', name)} or {option('ignore', name)}"
        )
    notes.append(f"Column {name!r} is read as categories: {fault}.")
