"""Reading a column as a number: typed as it is, and text by the grammar or not at all."""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Collection
from dataclasses import replace
from functools import partial

from treecc.backends.sql import literals
from treecc.backends.sql.cells import Cells
from treecc.backends.sql.conditions import OrderedColumn
from treecc.backends.sql.schema import NUMERIC, Storage
from treecc.ir.features import BOOLEAN_WORDS, EXACT_INTEGERS
from treecc.ir.parsing import number_pattern

_INFINITY_PATTERN = "|inf(inity)?"
_INFINITIES = {
    math.inf: ("inf", "+inf", "infinity", "+infinity"),
    -math.inf: ("-inf", "-infinity"),
}
_FLAGS = {
    float(truth): tuple(w for w, means in BOOLEAN_WORDS.items() if means is truth and w.isalpha())
    for truth in (True, False)
}


def read_numbers(cells: Cells, thresholds: Collection[float] = ()) -> OrderedColumn:
    # The model rounds so large an integer, and some engines do not.
    is_huge = any(abs(threshold) >= EXACT_INTEGERS for threshold in thresholds)
    column = _from_text(cells, is_huge) if cells.may_be_text else _typed(cells, is_huge)
    if cells.storage is Storage.INTEGER and not is_huge:
        return replace(column, nearest=lambda threshold: float(math.floor(threshold)))
    return column if cells.dialect.numbers.subnormals else replace(column, nearest=_normal)


def _normal(threshold: float) -> float:
    """For an engine that stores nothing so near zero: `<= 0`, or what is written as `< 0`."""
    if not 0 < abs(threshold) < sys.float_info.min:
        return threshold
    return 0.0 if threshold > 0 else math.nextafter(0, -1)


def _typed(cells: Cells, is_huge: bool) -> OrderedColumn:
    syntax, storage, value = cells.dialect.numbers, cells.storage, cells.column
    if storage is Storage.BOOLEAN:
        value = syntax.from_boolean.format(value)
    elif storage not in NUMERIC:
        raise cells.misfit("numbers")
    elif is_huge or storage is Storage.FLOAT32:  # some engines would narrow the threshold
        value = syntax.cast.format(value)
    if storage in (Storage.FLOAT, Storage.FLOAT32):
        return _without_nan(cells, value)
    return OrderedColumn(partial(literals.threshold, cells.dialect), value)


def _without_nan(cells: Cells, value: str, *refusals: str) -> OrderedColumn:
    syntax, literal = cells.dialect.numbers, partial(literals.threshold, cells.dialect)
    if syntax.weakly_typed:
        return OrderedColumn(literal, value, refusals)
    clean = syntax.clean.format(value)
    return OrderedColumn(literal, clean, refusals, value, syntax.nan_compares_as)


def _from_text(cells: Cells, is_huge: bool) -> OrderedColumn:
    """Of a column that is text, or may be."""
    syntax, parsing = cells.dialect.numbers, cells.feature.parsing
    source = cells.column if cells.storage is Storage.ANY else cells.text
    words = dict(_FLAGS) if parsing.booleans else {}
    words |= _INFINITIES if syntax.weakly_typed and parsing.infinite else {}
    is_styled = parsing.decimal_comma or bool(parsing.thousands)
    if not is_styled and (try_cast := syntax.exact_try_cast[parsing.booleans]):
        value = try_cast.format(source)
        refusal = f"{value} IS NULL AND {cells.is_present()}"
        if syntax.has_numeric_type and cells.storage is Storage.ANY:
            refusal = f"NOT {syntax.has_numeric_type.format(source)} AND {refusal}"
        return _without_nan(cells, value, refusal)

    known = [word for spellings in words.values() for word in spellings]
    present = cells.is_present(known, or_nan=syntax.weakly_typed)
    refusal = f"{_is_no_number(cells, source)} AND {present}"
    starts_with_digits = any(re.match(r"[-+.]*\d", token) for token in parsing.missing)
    if is_styled or words or starts_with_digits:
        return _without_nan(cells, _parsed(cells, source, words, present), refusal)
    if syntax.coercing and not is_huge:
        value = f"CASE WHEN {source} = CAST({source} AS NUMERIC) THEN {source} + 0 END"
        column = _without_nan(cells, value, refusal)
        coercing = source, syntax.coercing
        return replace(column, shorter=f"{source} + 0", missing_as=0.0, coercing=coercing)
    if syntax.try_cast:
        return _without_nan(cells, syntax.try_cast.format(source), refusal)
    if syntax.weakly_typed or cells.expects_text or parsing.missing:
        return _without_nan(cells, _parsed(cells, source, words, present), refusal)
    # Looking for blanks would print each number at each test, so here they are refused too.
    return _without_nan(cells, syntax.cast.format(source), _is_no_number(cells, source))


def _parsed(cells: Cells, source: str, words: dict[float, tuple[str, ...]], present: str) -> str:
    """The value of a cell that was not refused."""
    syntax, parsing = cells.dialect.numbers, cells.feature.parsing
    if parsing.booleans and not syntax.casts_booleans:
        source = cells.text
    plain = _plain(cells, source)
    may_be_enum = plain == source and cells.storage is not Storage.TEXT
    parsed = ((may_be_enum and syntax.enum_cast) or syntax.cast).format(plain)
    arms = [
        f"WHEN {cells.among(f'LOWER({cells.trimmed})', spellings)}"
        f" THEN {literals.threshold(cells.dialect, number)}"
        for number, spellings in words.items()
    ]
    if plain != source and cells.storage is Storage.ANY:
        arms.append(f"WHEN NOT ({_is_text(cells)}) THEN {syntax.cast.format(source)}")
    arms.append(f"WHEN {present} THEN {parsed}")
    return f"CASE {' '.join(arms)} END"


def _plain(cells: Cells, source: str) -> str:
    """Without the thousands separator, and with a point as the decimal mark."""
    parsing = cells.feature.parsing
    plain = cells.trimmed if parsing.thousands or parsing.decimal_comma else source
    if parsing.thousands:
        plain = f"REPLACE({plain}, {cells.quoted(parsing.thousands)}, '')"
    return f"REPLACE({plain}, ',', '.')" if parsing.decimal_comma else plain


def _is_no_number(cells: Cells, source: str) -> str:
    syntax, parsing = cells.dialect.numbers, cells.feature.parsing
    if cells.dialect.texts.matching:
        pattern = f"{number_pattern(parsing)}|nan"
        if syntax.weakly_typed:  # which would read either as 0
            pattern = number_pattern(parsing).replace(_INFINITY_PATTERN, "")
        differs = cells.matches(f"LOWER({cells.text})", f"^ *({pattern}) *$", negated=True)
        return _if_text(cells, differs)
    plain = _plain(cells, source)
    if plain == source:
        return syntax.is_no_number.format(source)
    faults = [syntax.is_no_number.format(plain), *_misplaced_marks(cells, plain)]
    return _if_text(cells, f"({' OR '.join(faults)})")


def _is_text(cells: Cells) -> str:
    return (cells.dialect.numbers.is_text or cells.dialect.texts.is_text).format(cells.column)


def _if_text(cells: Cells, condition: str) -> str:
    return f"{_is_text(cells)} AND {condition}" if cells.storage is Storage.ANY else condition


def _misplaced_marks(cells: Cells, plain: str) -> list[str]:
    """Without regular expressions: grouped digits must be as the engine would print them."""
    dialect, parsing, text = cells.dialect, cells.feature.parsing, cells.trimmed
    thousands, mark = parsing.thousands, "," if parsing.decimal_comma else "."
    if not thousands:
        return [f"{text} LIKE '%.___'"]

    def holds(*parts: str) -> str:
        return f"{text} LIKE {cells.quoted('%'.join(['', *parts, '']))}"

    printed = dialect.numbers.grouped.format(plain)
    if thousands != ",":
        printed = f"REPLACE({printed}, ',', {cells.quoted(thousands)})"
    unsigned = literals.joined(dialect, [f"REPLACE({text}, '+', '')", f"'{mark}'"])
    pattern = literals.joined(dialect, [printed, f"'{mark}%'"])
    faults = [holds(mark, thousands), f"{holds(thousands)} AND {unsigned} NOT LIKE {pattern}"]
    return [*faults, holds(".")] if "." not in (thousands, mark) else faults
