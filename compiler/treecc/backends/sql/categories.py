"""Reads a column as categories: each is looked up by the forms that its type can give it."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from treecc.backends.sql import literals
from treecc.backends.sql.cells import Cells
from treecc.backends.sql.conditions import CategoricalColumn, Lookup, ParsedText, among, listed
from treecc.backends.sql.dialects import TRINO
from treecc.backends.sql.numbers import read_numbers
from treecc.backends.sql.schema import NUMERIC, TEMPORAL, Storage
from treecc.ir import Feature, Kind, Value, ValueType
from treecc.ir.features import EXACT_INTEGERS
from treecc.ir.parsing import NA_TOKENS, parse_cell


def read_categories(cells: Cells) -> CategoricalColumn:
    """Return the column as categories, or raise an error if its type cannot hold them."""
    is_code = cells.feature.value_type in (ValueType.INTEGER, ValueType.FLOAT)
    if cells.storage in NUMERIC or cells.storage is Storage.BOOLEAN:
        return _from_numbers_or_booleans(cells)
    if cells.may_be_text:
        return _codes_from_any_type(cells) if is_code else _from_text(cells)
    names_days = any(re.match(r"\d{4}-\d\d-\d\d", str(c)) for c in cells.feature.categories)
    if cells.storage in TEMPORAL and names_days:
        return _from_text(cells)
    raise _wrong_type(cells)


def _wrong_type(cells: Cells) -> Exception:
    categories = cells.feature.categories
    return cells.wrong_type(f"categories such as {categories[0] if categories else ''!r}")


def _from_numbers_or_booleans(cells: Cells) -> CategoricalColumn:
    """Return the reading of a typed column. The grammar says which category each value is."""
    dialect, feature = cells.dialect, cells.feature
    is_boolean = cells.storage is Storage.BOOLEAN
    found: dict[Value, list[str]] = {}
    missing = []
    for cell in (False, True) if is_boolean else _numbers_named(feature):
        meaning = parse_cell(feature, cell)
        if meaning is None:
            missing.append(literals.value(dialect, cell))
        elif meaning in feature.codes:
            found.setdefault(meaning, []).append(literals.value(dialect, cell))
    if feature.categories and not found:
        raise _wrong_type(cells)
    if is_boolean:
        lookup = Lookup(cells.column, listed(found), missing)
        domain = list(found) if len(found) == 2 else None
        return CategoricalColumn((lookup,), cells.column, domain=domain)
    number = replace(read_numbers(cells), sentinels=())
    lookup = Lookup(number.nullable, listed(found), missing, shorter=number.value)
    return CategoricalColumn((lookup,), number.nullable)


def _numbers_named(feature: Feature) -> list[int | float]:
    """Return the numbers that the feature's categories, or its spellings of missing, are."""
    exact, folded = feature.spellings
    numbers: dict[int | float, None] = {}
    for name in map(str, (*feature.categories, *exact, *folded, *feature.parsing.missing)):
        with suppress(ValueError):
            if math.isfinite(float(name)):
                numbers[int(name) if name.lstrip("-").isdigit() else float(name)] = None
    return list(numbers)


def _codes_from_any_type(cells: Cells) -> CategoricalColumn:
    """Return the reading of numbers as categories, in a column that is text or may be."""
    feature = cells.feature
    parsing = replace(feature.parsing, booleans=feature.boolean_pair is not None)
    number = read_numbers(replace(cells, feature=replace(feature, parsing=parsing)))
    long = [c for c in feature.categories if isinstance(c, int) and abs(c) >= EXACT_INTEGERS]
    short = {c: [number.literal(float(c))] for c in feature.categories if c not in long}
    value, guard = number.nullable, number.guard
    shorter = None if number.missing_compares_as in short else number.value
    if cells.expects_text:  # then what is no number is an unseen code
        unseen = next(code for code in itertools.count() if code not in short)
        is_na = cells.among(f"LOWER({cells.trimmed})", NA_TOKENS)
        value = f"CASE WHEN {is_na} THEN NULL WHEN {guard} THEN {unseen} ELSE {value} END"
        guard, shorter = None, None
    lookups = [Lookup(value, listed(short), shorter=shorter)]
    if long:  # compared as text, since a double would round them
        texts: dict[Value, list[str]] = {
            code: [cells.quoted(f"{code}"), cells.quoted(f"{code}.0")] for code in long
        }
        lookups.append(Lookup(cells.trimmed, listed(texts)))
    # A guard must run before the value is read, so a guarded column is not read ahead.
    is_long = cells.expects_text or (number.parsed is not None and guard is None)
    parsed = ParsedText(value) if is_long else None
    return CategoricalColumn(tuple(lookups), value, guard, parsed=parsed)


def _from_text(cells: Cells) -> CategoricalColumn:
    """Return the lookups for `Feature.spellings`: most in lower case, and the rest as they are."""
    feature, syntax = cells.feature, cells.dialect.texts
    missing = ["", *feature.parsing.missing]
    if cells.is_unknown and feature.kind is Kind.BOOLEAN:  # a frame holds them as doubles
        missing += ("nan", "NaN")
    exact, folded = _spellings(cells, missing)
    text = _compared_text(cells, exact, folded)
    # In some engines trailing spaces do not count. Trimmed text has none.
    form = "{0}" if feature.parsing.trim else syntax.with_trailing_spaces

    def quoted(texts: Iterable[str]) -> list[str]:
        # Only an operator needs repeating on the literal's side. A cast converts it as well.
        literal_form = form if form.startswith("{0}") else "{0}"
        return [literal_form.format(cells.quoted(each)) for each in dict.fromkeys(texts)]

    def lookup(operand: str, spellings: Mapping[str, Value], blanks: Sequence[str]) -> Lookup:
        by_category: dict[Value, list[str]] = {}
        for spelling, category in spellings.items():
            by_category.setdefault(category, []).append(spelling)
        texts_of = listed(by_category)
        return Lookup(form.format(operand), lambda c: quoted(texts_of(c)), quoted(blanks))

    guard = _reprinted_guard(cells, text, [*exact, *missing])
    if not folded:
        return CategoricalColumn((lookup(text, exact, missing),), cells.column, guard)

    lowered, nullable = _lowered(cells, text), cells.column
    if shadowing := [token for token in missing if token.lower() in folded]:
        # Such as the missing value NA beside the category Na.
        is_other = among(form.format(text), quoted(shadowing), negated=True)
        lowered = nullable = f"CASE WHEN {is_other} THEN {lowered} END"
    elif syntax.caseless and feature.parsing.trim and not _look_alike([*exact, *folded]):
        lowered = syntax.caseless.format(text)
    folded |= {key: category for key, category in exact.items() if not _has_case(key)}
    cased = {key: category for key, category in exact.items() if _has_case(key)}
    lookups = [
        lookup(lowered, folded, [token for token in missing if not _has_case(token)]),
        lookup(text, cased, [token for token in missing if _has_case(token)]),
    ]
    if cells.is_unknown and feature.boolean_pair and syntax.without_trailing_zeros:
        no, yes = feature.boolean_pair  # a decimal column prints them with any number of zeros
        without_zeros = syntax.without_trailing_zeros.format(cells.text)
        decimals = {no: ["'0.' /* 0.00 */"], yes: ["'1.' /* 1.00 */"]}
        lookups.append(Lookup(without_zeros, listed(decimals)))
    return CategoricalColumn(tuple(lookups), nullable, guard)


def _spellings(cells: Cells, missing: Sequence[str]) -> tuple[dict[str, Value], dict[str, Value]]:
    """Return the categories by their exact texts, and by those in lower case."""
    feature = cells.feature
    exact, folded = map(dict, feature.spellings)
    if cells.storage is Storage.PADDED_TEXT:  # a model of format 1 has learned the padding
        exact = {text.rstrip(" "): category for text, category in exact.items()}
    if cells.is_unknown and _are_digits(feature):
        as_doubles = {f"{int(text)}.0": exact[text] for text in exact if text == str(int(text))}
        exact |= {text: category for text, category in as_doubles.items() if text not in folded}
    if cells.is_unknown and feature.boolean_pair and cells.dialect.name == TRINO.name:
        no, yes = feature.boolean_pair
        folded |= {"0e0": no, "1.0e0": yes}  # as it prints doubles
    exact = {text: category for text, category in exact.items() if text not in missing}
    folded = {text: c for text, c in folded.items() if text not in missing or _has_case(text)}
    # The category's own name reads best at the head of its list.
    own_names = {str(category).lower() for category in feature.categories}
    return exact, dict(sorted(folded.items(), key=lambda item: item[0] not in own_names))


def _compared_text(cells: Cells, exact: Iterable[str], folded: Iterable[str]) -> str:
    """Return SQL for the cell as text, in a binary collation if its own could change a match."""
    feature, syntax = cells.feature, cells.dialect.texts
    text = cells.text if syntax.exact_by_default else syntax.cast.format(cells.column)
    # A cast strips the padding of a CHAR column, or in Trino keeps it. A comparison ignores it.
    is_padded = any(str(category).endswith(" ") for category in feature.categories)
    keeps_padding = cells.dialect.name == TRINO.name and not feature.boolean_pair
    is_bare = cells.is_unknown and syntax.exact_by_default and (is_padded or keeps_padding)
    if is_bare and not feature.parsing.trim:
        text = cells.column

    depends_on_language = syntax.lowers_by_collation and any("i" in spelling for spelling in folded)
    if depends_on_language or _look_alike([*exact, *folded]) or not syntax.exact_by_default:
        text = syntax.exact.format(text)
    if feature.parsing.trim:
        return syntax.trim.format(text)
    return f"RTRIM({text})" if cells.storage is Storage.PADDED_TEXT else text


def _lowered(cells: Cells, text: str) -> str:
    """Return SQL for `text` in lower case, keeping İstanbul apart from Istanbul."""
    names = (str(category) for category in cells.feature.categories)
    if cells.dialect.texts.lowers_dotted_i and any(re.search("^i|[Iİı]", name) for name in names):
        text = f"REPLACE({text}, {cells.quoted('İ')}, {cells.quoted('ı')})"
    return f"LOWER({text})"


def _look_alike(spellings: Sequence[str]) -> bool:
    """Return whether two of the texts differ only by case or by trailing spaces."""
    return len({spelling.casefold().rstrip() for spelling in spellings}) < len(spellings)


def _has_case(text: str) -> bool:
    return text.lower() != text.upper()


def _are_digits(feature: Feature) -> bool:
    return all(re.fullmatch("-?[0-9]{1,300}", str(category)) for category in feature.categories)


def _reprinted_guard(cells: Cells, text: str, spellings: Sequence[str]) -> str | None:
    """Return the guard for categories such as '1.50' or '10:30', if the column needs one.

    A loader may have stored them as numbers or times, which then print in another way.
    """
    feature = cells.feature
    names = "".join(map(str, feature.categories))
    looks_typed = not _has_case(names) and re.search("[0-9]", names)
    if not (cells.is_unknown and looks_typed) or feature.boolean_pair:
        return None
    if _are_digits(feature):
        is_reprinted = f"({text} LIKE '%.00%' OR LOWER({text}) LIKE '%e%')"
    else:
        is_reprinted = cells.among(text, spellings, negated=True)
    return f"NOT ({cells.is_text}) AND {is_reprinted} /* a code that was stored as a number */"
