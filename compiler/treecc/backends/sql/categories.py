"""Reading a column as categories: each is looked up by the forms that its type can give it."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from treecc.backends.sql import literals
from treecc.backends.sql.cells import Cells
from treecc.backends.sql.conditions import CategoricalColumn, Lookup, among, listed
from treecc.backends.sql.numbers import read_numbers
from treecc.backends.sql.schema import NUMERIC, TEMPORAL, Storage
from treecc.ir import Feature, Kind, Value, ValueType
from treecc.ir.features import EXACT_INTEGERS
from treecc.ir.parsing import NA_TOKENS, missing_values, parse_cell


def read_categories(cells: Cells) -> CategoricalColumn:
    is_code = cells.feature.value_type in (ValueType.INTEGER, ValueType.FLOAT)
    if cells.storage in NUMERIC or cells.storage is Storage.BOOLEAN:
        return _typed(cells)
    if cells.may_be_text:
        return _codes_in_text(cells) if is_code else _texts(cells)
    names_days = any(re.match(r"\d{4}-\d\d-\d\d", str(c)) for c in cells.feature.categories)
    if cells.storage in TEMPORAL and names_days:
        return _texts(cells)
    raise _misfit(cells)


def _misfit(cells: Cells) -> Exception:
    return cells.misfit(f"categories such as {(*cells.feature.categories, '')[0]!r}")


def _typed(cells: Cells) -> CategoricalColumn:
    """Of numbers or booleans. The grammar says which category each of them is."""
    dialect, feature = cells.dialect, cells.feature
    is_boolean = cells.storage is Storage.BOOLEAN
    found: dict[Value | None, list[str]] = {}
    for cell in (False, True) if is_boolean else _numbers_named(feature):
        meaning = parse_cell(feature, cell)
        if meaning is None or meaning in feature.codes:
            found.setdefault(meaning, []).append(literals.value(dialect, cell))
    missing = found.pop(None, [])
    held = {category: items for category, items in found.items() if category is not None}
    if feature.categories and not held:
        raise _misfit(cells)
    if is_boolean:
        lookup = Lookup(cells.column, listed(held), missing)
        return CategoricalColumn(
            (lookup,), cells.column, domain=[*held] if len(held) == 2 else None
        )
    number = read_numbers(cells)
    lookup = Lookup(number.value, listed(held), missing, number.shorter)
    return CategoricalColumn((lookup,), number.value)


def _numbers_named(feature: Feature) -> list[int | float]:
    exact, folded = feature.spellings
    numbers: dict[int | float, None] = {}
    for name in map(str, (*feature.categories, *exact, *folded, *feature.parsing.missing)):
        with suppress(ValueError):
            if math.isfinite(float(name)):
                numbers[int(name) if name.lstrip("-").isdigit() else float(name)] = None
    return list(numbers)


def _codes_in_text(cells: Cells) -> CategoricalColumn:
    """Numbers as categories, in a column that is text or may be."""
    feature = cells.feature
    parsing = replace(feature.parsing, booleans=feature.boolean_pair is not None)
    number = read_numbers(replace(cells, feature=replace(feature, parsing=parsing)))
    number = number.without(missing_values(feature))
    long = [c for c in feature.categories if isinstance(c, int) and abs(c) >= EXACT_INTEGERS]
    short = {c: [number.literal(float(c))] for c in feature.categories if c not in long}
    value, refusals = number.value, number.refusals
    shorter = number.shorter if number.missing_as not in short else None
    if cells.expects_text:  # what is no number is then an unseen code
        unseen = next(code for code in itertools.count() if code not in short)
        is_na = cells.among(f"LOWER({cells.trimmed})", NA_TOKENS)
        value = f"CASE WHEN {is_na} THEN NULL WHEN {refusals[0]} THEN {unseen} ELSE {value} END"
        refusals, shorter = (), None
    lookups = [Lookup(value, listed(short), shorter=shorter)]
    if long:  # compared as text, since a double would round them
        texts: dict[Value, list[str]] = {
            c: [cells.quoted(f"{c}"), cells.quoted(f"{c}.0")] for c in long
        }
        lookups.append(Lookup(cells.trimmed, listed(texts)))
    return CategoricalColumn(tuple(lookups), value, refusals)


def _texts(cells: Cells) -> CategoricalColumn:
    """By `Feature.spellings`: most in lower case, and the rest as they stand."""
    feature, syntax = cells.feature, cells.dialect.texts
    exact, folded = _spellings(cells)
    tokens = dict.fromkeys(("", *feature.parsing.missing))
    if cells.storage is Storage.ANY and feature.kind is Kind.BOOLEAN:  # held as doubles
        tokens |= dict.fromkeys(cells.dialect.numbers.nan_texts)
    exact = {text: category for text, category in exact.items() if text not in tokens}
    folded = {
        text: category for text, category in folded.items() if text not in tokens or _is_cased(text)
    }

    text = _text(cells)
    alike = len({key.casefold().rstrip() for key in (*exact, *folded)}) < len(exact) + len(folded)
    bytewise = syntax.exact if alike or not syntax.exact_by_default else "{0}"

    def quoted(texts: Iterable[str]) -> list[str]:
        return [syntax.exact_literal.format(cells.quoted(each)) for each in texts]

    def lookup(operand: str, spellings: Mapping[str, Value], missing: Sequence[str]) -> Lookup:
        by_category: dict[Value, list[str]] = {}
        for spelling, category in spellings.items():
            by_category.setdefault(category, []).append(spelling)
        texts_of = listed(by_category)
        return Lookup(bytewise.format(operand), lambda c: quoted(texts_of(c)), quoted(missing))

    refusals = _retyped(cells, text, [*exact, *tokens])
    if not folded:
        return CategoricalColumn((lookup(text, exact, [*tokens]),), cells.column, refusals)
    lowered, nullable = f"LOWER({text})", cells.column
    if shadowing := [token for token in tokens if token.lower() in folded]:
        is_other = among(bytewise.format(text), quoted(shadowing), negated=True)
        lowered = nullable = f"CASE WHEN {is_other} THEN {lowered} END"
    elif syntax.caseless and not alike and not _may_meet_numbers(cells, [*folded, *exact, *tokens]):
        lowered = syntax.caseless.format(text)
    folded |= {key: category for key, category in exact.items() if not _is_cased(key)}
    cased = {key: category for key, category in exact.items() if _is_cased(key)}
    lookups = (
        lookup(lowered, folded, [token for token in tokens if not _is_cased(token)]),
        lookup(text, cased, [token for token in tokens if _is_cased(token)]),
    )
    return CategoricalColumn(lookups, nullable, refusals)


def _may_meet_numbers(cells: Cells, spellings: Iterable[str]) -> bool:
    """Whether a bare column could hold a number that one of the spellings stands for."""
    is_bare = cells.storage is Storage.ANY and not cells.feature.parsing.trim
    return is_bare and any(re.fullmatch(r"[-+.\de\s]*\d[.\s]*|-?inf", s, re.I) for s in spellings)


def _is_cased(text: str) -> bool:
    return text.lower() != text.upper()


def _spellings(cells: Cells) -> tuple[dict[str, Value], dict[str, Value]]:
    exact, folded = map(dict, cells.feature.spellings)
    if cells.storage is Storage.PADDED_TEXT:  # a model of format 1 has learned the padding
        exact = {text.rstrip(" "): category for text, category in exact.items()}
    if cells.storage is Storage.ANY and _are_digits(cells.feature):
        as_doubles = {f"{int(text)}.0": exact[text] for text in exact if text == str(int(text))}
        exact |= {text: category for text, category in as_doubles.items() if text not in folded}
    return exact, folded


def _are_digits(feature: Feature) -> bool:
    return all(re.fullmatch("-?[0-9]{1,300}", str(category)) for category in feature.categories)


def _text(cells: Cells) -> str:
    if cells.feature.parsing.trim:
        return cells.trimmed
    if cells.storage is Storage.PADDED_TEXT:
        return f"RTRIM({cells.text})"
    # A cast would strip the padding of a CHAR column. Without one the engine ignores it.
    is_padded = any(str(category).endswith(" ") for category in cells.feature.categories)
    return cells.column if is_padded and cells.storage is Storage.ANY else cells.text


def _retyped(cells: Cells, text: str, spellings: Sequence[str]) -> tuple[str, ...]:
    """A loader may have made numbers or times of '1.50' or '10:30', which then print otherwise."""
    feature = cells.feature
    if cells.storage is not Storage.ANY:
        return ()
    if feature.boolean_pair and cells.dialect.numbers.has_decimals:  # as 1.00 would be unseen
        is_number = cells.dialect.numbers.has_numeric_type.format(cells.column)
        return (" AND ".join(filter(None, [is_number, f"SUBSTRING({cells.text}, 2, 3) = '.00'"])),)
    texts = "".join(map(str, feature.categories))
    if _is_cased(texts) or not re.search("[0-9]", texts):
        return ()
    if not _are_digits(feature):
        differs = cells.among(text, spellings, negated=True)
    elif cells.dialect.texts.matching:
        differs = cells.matches(text, "[.]00|[a-zA-Z]")
    else:
        differs = f"({text} LIKE '%.00%' OR {text} LIKE '%e%')"
    return (f"NOT ({cells.dialect.texts.is_text.format(cells.column)}) AND {differs}",)
