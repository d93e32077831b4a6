"""Turns text such as `($1,200.50)` into a number, by the steps of `ir.parsing.parse_number`."""

from __future__ import annotations

import re

from treecc.backends.sql import literals
from treecc.backends.sql.cells import Cells
from treecc.backends.sql.dialects import SQLITE
from treecc.errors import TreeccError
from treecc.ir import ParseOptions
from treecc.ir.parsing import number_pattern

_HUNDREDTHS = "e-2"  # replaces a percent sign, since dividing by 100 would round twice


def is_styled(parsing: ParseOptions) -> bool:
    """Return whether the training file wrote numbers in a way that a cast does not read."""
    return bool(parsing.thousands or parsing.decimal_comma or parsing.unit or parsing.accounting)


def cast(cells: Cells) -> str:
    """Return SQL for the number in a cell that is known to hold one."""
    return cells.dialect.numbers.cast.format(_without_marks(cells, _signed_digits(cells)))


def checked_cast(cells: Cells) -> str:
    """Return SQL for the number in a cell, or for NULL if it holds none."""
    digits, source = _signed_digits(cells), ""
    conditions = [f"NOT ({_has_misplaced_unit(cells)})"] if cells.feature.parsing.unit else []
    if cells.dialect.texts.matches:
        conditions.append(cells.matches(f"LOWER({digits})", f"^{_pattern(cells)}$"))
    else:
        if digits != cells.trimmed:  # the checks use it many times
            digits, source = "treecc_digits", f"(SELECT {digits} AS treecc_digits) AS treecc_cell"
        conditions.append(f"NOT ({' OR '.join(_faults(cells, digits))})")
    number = cells.dialect.numbers.cast.format(_without_marks(cells, digits))
    is_number = "\n      AND ".join(conditions)
    checked = f"CASE\n    WHEN {is_number}\n    THEN {number} END"
    return f"(SELECT {checked}\n    FROM {source})" if source else checked


def _signed_digits(cells: Cells) -> str:
    """Return SQL for the cell without its unit, and with any minus sign in front."""
    dialect, parsing, text = cells.dialect, cells.feature.parsing, cells.trimmed
    if unit := parsing.unit:
        spaced = f"{unit.symbol} " if unit.prefix else f" {unit.symbol}"
        replacement = cells.quoted(_HUNDREDTHS if unit.is_percent else "")
        for written in (spaced, unit.symbol):
            text = f"REPLACE({text}, {cells.quoted(written)}, {replacement})"
        text = dialect.texts.trim.format(text)
    if not parsing.accounting:
        return text

    substring = "SUBSTR" if dialect.name == SQLITE.name or dialect.texts.matches else "SUBSTRING"
    length = dialect.texts.length.format(text)
    in_brackets = literals.joined(dialect, ["'-'", f"{substring}({text}, 2, {length} - 2)"])
    before_minus = literals.joined(dialect, ["'-'", f"{substring}({text}, 1, {length} - 1)"])
    return (
        f"CASE WHEN {text} LIKE '(%)' THEN {in_brackets}"
        f" WHEN {text} LIKE '%-' THEN {before_minus} ELSE {text} END"
    )


def _without_marks(cells: Cells, digits: str) -> str:
    """Return SQL for `digits` without the thousands separator, and with a decimal point."""
    parsing = cells.feature.parsing
    if parsing.thousands:
        digits = f"REPLACE({digits}, {cells.quoted(parsing.thousands)}, '')"
    return f"REPLACE({digits}, ',', '.')" if parsing.decimal_comma else digits


def _pattern(cells: Cells) -> str:
    """Return the regular expression for the texts that are numbers and that the cast reads."""
    parsing = cells.feature.parsing
    pattern = number_pattern(parsing)
    if parsing.thousands and parsing.unit and parsing.unit.is_percent:
        pattern = f"{pattern.removesuffix(')')}({_HUNDREDTHS})?)"  # the last form is the grouped
    if not cells.dialect.numbers.casts_infinity:
        pattern = pattern.replace("|inf(inity)?", "")
    return pattern


def _has_misplaced_unit(cells: Cells) -> str:
    """Return the condition that more than a sign or a bracket lies outside the unit."""
    unit, dialect = cells.feature.parsing.unit, cells.dialect
    assert unit is not None
    if re.search(r"[]^\\]", unit.symbol):
        raise TreeccError(
            f"SQL cannot read the unit {unit.symbol!r} of column {cells.feature.name!r}; "
            "fit the SQL to a table that holds the column as numbers"
        )
    # Brackets escape a character, and `[^...]` is a class, in all three kinds of pattern.
    symbol = re.sub(r"[$.*+?(){}|\[%_]", r"[\g<0>]", unit.symbol)
    pattern = f"[^-+(]{symbol}" if unit.prefix else f"{symbol}[^-)]"
    if dialect.texts.matches:
        return cells.matches(cells.trimmed, pattern)
    if dialect.name == SQLITE.name:
        return f"{cells.trimmed} GLOB {cells.quoted(f'*{pattern}*')}"
    return f"{cells.trimmed} LIKE {cells.quoted(f'%{pattern}%')}"


def _faults(cells: Cells, digits: str) -> list[str]:
    """Return conditions that find bad text in SQLite or SQL Server, which have no patterns."""
    dialect, parsing = cells.dialect, cells.feature.parsing
    plain = _without_marks(cells, digits)
    if dialect.name == SQLITE.name:
        faults = [f"{plain} <> CAST({plain} AS NUMERIC)"]  # only well-formed text is converted
        grouped = f"printf('%,d', {plain})"
    else:
        faults = [f"TRY_CAST({plain} AS FLOAT) IS NULL", f"{plain} LIKE '%[^-+0-9.eE]%'"]
        faults.append(f"{plain} = ''")
        grouped = f"FORMAT(TRY_CAST(TRY_CAST({plain} AS FLOAT) AS BIGINT), '#,0', 'en-US')"
    if parsing.unit and parsing.unit.is_percent:
        digits = f"REPLACE({digits}, '{_HUNDREDTHS}', '')"
        grouped = grouped.replace(plain, _without_marks(cells, digits))
    if parsing.thousands:
        return faults + _misplaced_separators(cells, digits, grouped)
    if parsing.decimal_comma:  # the point of 1.234 could be grouping thousands
        faults.append(f"{digits} LIKE '%.___'")
    return faults


def _misplaced_separators(cells: Cells, digits: str, grouped: str) -> list[str]:
    """Return conditions that the digits are not grouped as `grouped` prints the whole part."""
    dialect, parsing = cells.dialect, cells.feature.parsing
    thousands, mark = parsing.thousands, "," if parsing.decimal_comma else "."

    def holds(*parts: str) -> str:
        return f"{digits} LIKE {cells.quoted('%'.join(['', *parts, '']))}"

    if thousands != ",":
        grouped = f"REPLACE({grouped}, ',', {cells.quoted(thousands)})"
    unsigned = literals.joined(dialect, [f"REPLACE({digits}, '+', '')", f"'{mark}'"])
    expected = literals.joined(dialect, [grouped, f"'{mark}%'"])
    faults = [holds(mark, thousands), f"{holds(thousands)} AND {unsigned} NOT LIKE {expected}"]
    if "." not in (thousands, mark):
        faults.append(holds("."))
    return faults
