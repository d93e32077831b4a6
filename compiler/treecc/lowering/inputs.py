"""How a program reads each column, as `ir.parsing` defines it: tables and calls of helpers."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import NamedTuple

from treecc.ir import Feature, Kind, Value, ValueType
from treecc.ir.parsing import NA_TOKENS, missing_values, number_pattern

# Where a category is read as its position among the column's categories, these are the other codes.
UNSEEN, MISSING = -1, -2


class Parser(NamedTuple):
    """A helper that reads a raw cell, with its options. One of those may be another parser."""

    helper: str
    options: dict[str, object]
    # Instead of options: the helper makes the parser for just these, trimmed and in any case.
    categories: tuple[Value, ...] = ()


class Texts(NamedTuple):
    """What each text means: a category, or None for missing. Any other text is unseen."""

    exact: dict[str, Value | None]
    any_case: dict[str, Value | None]  # in lower case


def category_texts(feature: Feature) -> Texts:
    """Return the texts that stand for a column's categories, or for a missing value in it."""
    blanks = missing_values(feature)
    exact, any_case = (
        {text: None if value in blanks else value for text, value in spellings.items()}
        for spellings in feature.spellings
    )
    return Texts(exact | dict.fromkeys(feature.parsing.missing), any_case)


def parser(feature: Feature) -> Parser:
    """Return the helper that reads a column, in a language whose cells may be text or typed."""
    parsing = feature.parsing
    if feature.kind is Kind.BOOLEAN and parsing.missing:  # which then apply to text alone
        plain = parser(replace(feature, parsing=replace(parsing, missing=())))
        return _call("unless_missing", parse=plain, texts=frozenset(parsing.missing))
    if feature.value_type in (ValueType.TEXT, ValueType.BOOLEAN):
        exact, any_case = category_texts(feature)
        if (
            parsing.trim
            and not exact
            and any_case == {str(c).lower(): c for c in feature.categories}
        ):
            return (
                Parser("in_any_case", {}, feature.categories) if any_case else _call("as_category")
            )
        return _call("as_category", any_case=any_case, exact=exact, keep_spaces=not parsing.trim)
    if feature.kind is Kind.DATE:
        parse = _call("as_date", layout=parsing.date_format)
    elif feature.kind is Kind.TIMESTAMP:
        parse = _call("as_timestamp", layout=parsing.date_format, in_utc=bool(feature.time_zone))
    elif feature.is_ordered and not (parsing.thousands or parsing.decimal_comma):
        parse = _call("as_number")
    else:
        pattern = re.compile(number_pattern(parsing))
        parse = _call("as_styled_number", pattern=pattern, thousands=parsing.thousands)
    if parsing.booleans and feature.time_unit is None:
        parse = _call("as_flag", parse=parse)
    texts = frozenset(text for text in parsing.missing if text.lower() not in NA_TOKENS)
    values = frozenset(missing_values(feature))
    if not feature.is_ordered:
        known, words = values.union(feature.categories), category_texts(feature).any_case
        parse = _call("as_code", parse=parse, known=known, words=words)
    if texts or values:
        return _call("unless_missing", parse=parse, texts=texts, values=values)
    return parse


def _call(helper: str, **options: object) -> Parser:
    """Return a parser without the options that are false or empty, which are the defaults."""
    return Parser(helper, {name: value for name, value in options.items() if value})
