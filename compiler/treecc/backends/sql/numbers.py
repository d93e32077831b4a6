"""Reads a column as numbers: as it is, by a cast, or as text in the training file's style."""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Collection
from dataclasses import replace
from functools import partial

from treecc.backends.sql import literals, number_text
from treecc.backends.sql.cells import Cells
from treecc.backends.sql.conditions import OrderedColumn, ParsedText
from treecc.backends.sql.dialects import SQLITE
from treecc.backends.sql.schema import NUMERIC, Storage
from treecc.ir.features import BOOLEAN_WORDS, EXACT_INTEGERS
from treecc.ir.parsing import missing_values

_NOT_A_NUMBER = "/* text that is not a number */"
_INFINITIES = {
    math.inf: ("inf", "+inf", "infinity", "+infinity"),
    -math.inf: ("-inf", "-infinity"),
}


def read_numbers(cells: Cells, thresholds: Collection[float] = ()) -> OrderedColumn:
    """Return the column as numbers, in the plainest SQL that is right for what it may hold."""
    # The model rounds so large an integer, and some engines do not.
    is_huge = any(abs(threshold) >= EXACT_INTEGERS for threshold in thresholds)
    column = _from_any_type(cells) if cells.may_be_text else _from_known_type(cells, is_huge)
    sentinels = (column.literal(float(value)) for value in missing_values(cells.feature))
    column = replace(column, sentinels=tuple(sentinels))
    if cells.storage is Storage.INTEGER and not is_huge:
        return replace(column, nearest=lambda threshold: float(math.floor(threshold)))
    if not cells.dialect.numbers.subnormals:
        return replace(column, nearest=_without_subnormal)
    return column


def _without_subnormal(threshold: float) -> float:
    """Return an equivalent threshold for an engine that stores nothing so near zero."""
    if not 0 < abs(threshold) < sys.float_info.min:
        return threshold
    return 0.0 if threshold > 0 else math.nextafter(0, -1)  # which is written as `< 0`


def _column(cells: Cells, value: str) -> OrderedColumn:
    return OrderedColumn(partial(literals.threshold, cells.dialect), value)


def _column_with_nan(cells: Cells, value: str) -> OrderedColumn:
    """Return a column of doubles, in which NaN is missing if the engine has it."""
    syntax, column = cells.dialect.numbers, _column(cells, value)
    clean = syntax.clean.format(value)
    return replace(column, clean=clean, missing_compares_as=syntax.nan_compares_as)


def _from_known_type(cells: Cells, is_huge: bool) -> OrderedColumn:
    syntax, storage, value = cells.dialect.numbers, cells.storage, cells.column
    if storage is Storage.BOOLEAN:
        value = syntax.from_boolean.format(value)
    elif storage not in NUMERIC:
        raise cells.wrong_type("numbers")
    elif is_huge or storage is Storage.FLOAT32:  # some engines would narrow the threshold
        value = syntax.cast.format(value)
    if storage in (Storage.FLOAT, Storage.FLOAT32):
        return _column_with_nan(cells, value)
    return _column(cells, value)


def _from_any_type(cells: Cells) -> OrderedColumn:
    """Return the reading of a column that is text, or may be."""
    syntax, parsing = cells.dialect.numbers, cells.feature.parsing
    has_words = bool(_number_words(cells) or parsing.special_numbers)
    has_missing_words = not all(re.fullmatch(r"-?\d+(\.\d+)?", text) for text in parsing.missing)
    if number_text.is_styled(parsing):
        return _parsed(cells)
    if not (cells.expects_text or has_words or has_missing_words):
        return _cast(cells)
    if syntax.try_cast and not has_words:
        return _try_cast(cells)
    cast_refuses_bad_text = not (syntax.guard or syntax.checked_cast)
    return _parsed(cells, is_checked=cells.expects_text or not cast_refuses_bad_text)


def _cast(cells: Cells) -> OrderedColumn:
    """Return the plain cast, which fails on bad text. Where it would not, add the guard."""
    syntax = cells.dialect.numbers
    column = _column_with_nan(cells, (syntax.checked_cast or syntax.cast).format(cells.column))
    if not syntax.guard:
        return column
    guard = syntax.guard.format(cells.column)
    if cells.dialect.name != SQLITE.name:
        return replace(column, guard=f"{guard} {_NOT_A_NUMBER}")
    # SQLite imports a missing number as blank text, which it casts to 0.
    return replace(
        column,
        guard=f"{guard} /* text that is neither blank nor a number */",
        clean=syntax.cast.format(f"NULLIF({cells.column} COLLATE RTRIM, '')"),
        missing_compares_as=0.0,
    )


def _try_cast(cells: Cells) -> OrderedColumn:
    """Return the reading by the engine's own cast that gives NULL for bad text."""
    syntax = cells.dialect.numbers
    assert syntax.try_cast is not None
    value = syntax.try_cast.format(cells.column)
    is_unreadable = syntax.guard.format(cells.column) if syntax.guard else f"{value} IS NULL"
    guard = f"{is_unreadable} AND {cells.is_present(has_nan=True)} {_NOT_A_NUMBER}"
    column = replace(_column_with_nan(cells, value), guard=guard)
    may_be_cast = any(re.match(r"[-+.]*\d", text) for text in cells.feature.parsing.missing)
    if cells.dialect.name == SQLITE.name and not may_be_cast:  # so that all of them are cast to 0
        cast = syntax.cast.format(cells.column)
        return replace(column, value=cast, clean=value, missing_compares_as=0.0)
    return column


def _parsed(cells: Cells, is_checked: bool = True) -> OrderedColumn:
    """Return the reading of text by the grammar.

    If `is_checked`, a bad cell is refused with NULL. Otherwise the cast fails on it.
    """
    dialect, syntax = cells.dialect, cells.dialect.numbers
    is_styled = number_text.is_styled(cells.feature.parsing)
    # NaN is missing by its printed form here, so the value needs no further guard for it.
    is_present = cells.is_present(has_nan=True)
    arms = []
    for text, number in cells.feature.parsing.special_numbers:
        arms.append((cells.among(cells.trimmed, [text]), literals.threshold(dialect, number)))
    for number, words in _number_words(cells).items():
        is_word = cells.among(f"LOWER({cells.trimmed})", words)
        arms.append((is_word, literals.threshold(dialect, number)))
    # A cast of a boolean is an error in some engines, even in a branch that is not taken.
    is_cast_as_text = cells.feature.parsing.booleans and not syntax.casts_booleans
    if cells.is_unknown and not is_cast_as_text:
        typed = syntax.cast.format(cells.column)
        if is_styled or is_checked:  # printing a typed number could lose digits
            arms.insert(0, (f"NOT ({cells.is_text})", syntax.clean.format(typed)))
        else:
            return _with_arms(cells, [*arms, (is_present, typed)])

    unchecked = _with_arms(cells, [*arms, (is_present, number_text.cast(cells))])
    if not is_checked:
        return unchecked
    checked = _case([*arms, (is_present, number_text.checked_cast(cells))])
    guard = f"{checked} IS NULL AND {is_present} {_NOT_A_NUMBER}"
    return replace(unchecked, guard=guard, parsed=ParsedText(checked, is_present))


def _with_arms(cells: Cells, arms: list[tuple[str, str]]) -> OrderedColumn:
    value = _case(arms)
    return replace(_column(cells, value), parsed=ParsedText(value))


def _case(arms: list[tuple[str, str]]) -> str:
    whens = " ".join(f"WHEN {condition} THEN {result}" for condition, result in arms)
    return f"CASE {whens} END"


def _number_words(cells: Cells) -> dict[float, tuple[str, ...]]:
    """Return the words of the training file, by their number, that a cast does not read."""
    syntax, parsing = cells.dialect.numbers, cells.feature.parsing
    words: dict[float, tuple[str, ...]] = {}
    # Where the cast takes a boolean column, only text needs the words.
    needs_words = cells.expects_text or cells.dialect.name == SQLITE.name
    if parsing.booleans and (needs_words or not syntax.casts_booleans):
        for truth in (True, False):
            spellings = (word for word, meaning in BOOLEAN_WORDS.items() if meaning is truth)
            words[float(truth)] = tuple(filter(str.isalpha, spellings))
    if parsing.infinite and syntax.guard:
        words |= _INFINITIES
    return words
