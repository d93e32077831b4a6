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
    """Return the reading of a numeric or boolean column. Refuse any other type."""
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
    if cast_refuses_bad_text and not cells.expects_text:
        return _cast_unless_word(cells)
    return _parsed(cells)


def _cast(cells: Cells) -> OrderedColumn:
    """Return the plain cast, which fails on bad text. Where it would not, add the guard."""
    syntax = cells.dialect.numbers
    column = _column_with_nan(cells, (syntax.checked_cast or syntax.cast).format(cells.column))
    if not syntax.guard:
        return column
    column = replace(column, guard=syntax.guard.format(cells.column))
    if cells.dialect.name != SQLITE.name:
        return column
    # SQLite imports a missing number as blank text, which it casts to 0.
    return replace(
        column,
        clean=syntax.cast.format(f"NULLIF({cells.column} COLLATE RTRIM, '')"),
        missing_compares_as=0.0,
    )


def _try_cast(cells: Cells) -> OrderedColumn:
    """Return the reading by the engine's own cast that gives NULL for bad text."""
    syntax = cells.dialect.numbers
    assert syntax.try_cast is not None
    value = syntax.try_cast.format(cells.column)
    is_unreadable = f"{value} IS NULL {_NOT_A_NUMBER}"
    if syntax.guard:
        is_unreadable = syntax.guard.format(cells.column)
    guard = f"{is_unreadable} AND {cells.is_present(has_nan=True)}"
    column = replace(_column_with_nan(cells, value), guard=guard)
    may_be_cast = any(re.match(r"[-+.]*\d", text) for text in cells.feature.parsing.missing)
    if cells.dialect.name == SQLITE.name and not may_be_cast:  # so that all of them are cast to 0
        cast = syntax.cast.format(cells.column)
        return replace(column, value=cast, clean=value, missing_compares_as=0.0)
    return column


def _parsed(cells: Cells) -> OrderedColumn:
    """Return the reading of text by the grammar, which refuses a bad cell with NULL."""
    syntax, arms = cells.dialect.numbers, _word_arms(cells)
    if cells.is_unknown and not _is_cast_through_text(cells):
        # A typed number is taken as it is, since printing it could lose digits.
        typed = syntax.clean.format(syntax.cast.format(cells.column))
        is_text = syntax.is_text.format(cells.column) if syntax.is_text else cells.is_text
        arms.insert(0, (f"NOT ({is_text})", typed))
    is_present = cells.is_present(has_nan=True)
    value = _case([*arms, (is_present, number_text.cast(cells))])
    checked = _case([*arms, (is_present, number_text.checked_cast(cells))], "\n  ")
    guard = f"{checked} IS NULL AND {is_present} {_NOT_A_NUMBER}"
    return replace(_column(cells, value), guard=guard, parsed=ParsedText(checked, is_present))


def _cast_unless_word(cells: Cells) -> OrderedColumn:
    """Return the plain cast, but first look for the training file's words, such as NA."""
    source = cells.text if _is_cast_through_text(cells) else cells.column
    cast = cells.dialect.numbers.cast.format(source)
    value = _case([*_word_arms(cells), (cells.is_present(has_nan=True), cast)])
    return replace(_column(cells, value), parsed=ParsedText(value))


def _is_cast_through_text(cells: Cells) -> bool:
    """Return whether the column may be boolean, in an engine where casting that is an error."""
    return cells.feature.parsing.booleans and not cells.dialect.numbers.casts_booleans


def _word_arms(cells: Cells) -> list[tuple[str, str]]:
    """Return a condition and its number for each kind of text that stands for one."""
    arms = []
    for text, number in cells.feature.parsing.special_numbers:
        arms.append((cells.among(cells.trimmed, [text]), number))
    for number, words in _number_words(cells).items():
        arms.append((cells.among(f"LOWER({cells.trimmed})", words), number))
    return [(test, literals.threshold(cells.dialect, number)) for test, number in arms]


def _case(arms: list[tuple[str, str]], space: str = " ") -> str:
    whens = "".join(f"{space}WHEN {condition} THEN {result}" for condition, result in arms)
    return f"CASE{whens}{space}END"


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
