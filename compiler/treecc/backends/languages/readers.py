"""Chooses the helper that reads each column, in a language whose cells may be text or typed.

`ir.parsing` defines what a cell means. A column gets the simplest helper that reads it that way.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from treecc.ir import Feature, Kind, ParseOptions, Unit, Value, ValueType
from treecc.ir.features import BOOLEAN_WORDS
from treecc.ir.parsing import NA_TOKENS, missing_values, number_pattern
from treecc.lowering.category_codes import category_texts


class DateFormat(NamedTuple):
    """A strptime format, which each language writes in its own way."""

    column: str
    text: str


class Reader(NamedTuple):
    """A helper that takes a row and a column's name, and the options to give it."""

    helper: str
    options: Mapping[str, object]  # one of them may be another reader
    # What it returns for each category, where that is not the category itself.
    results: Mapping[Value, Value] = {}

    def result(self, category: Value) -> Value:
        """Return the value that the helper gives for a cell of this category."""
        return self.results.get(category, category)


def usual_missing_categories(features: Sequence[Feature]) -> tuple[str, ...]:
    """Return the spellings of missing that most text columns have, which `category` then knows."""
    counts = Counter(f.parsing.missing for f in features if _is_text(f) and f.parsing.trim)
    return counts.most_common(1)[0][0] if counts else ()


def reader_for(feature: Feature, usual_missing: tuple[str, ...]) -> Reader:
    """Return the reader of a column, given the result of `usual_missing_categories`."""
    if _is_text(feature):
        return _text_reader(feature, usual_missing)
    reader = _date_reader(feature) if feature.time_unit else _number_reader(feature)
    if not feature.is_ordered:
        words = {word: value for word, value in feature.spellings.folded.items() if word.isalpha()}
        reader = _reader("numeric_category", reader=reader, words=words)
    texts = [text for text in feature.parsing.missing if text.lower() not in NA_TOKENS]
    return _unless_missing(feature, reader, texts)


def _is_text(feature: Feature) -> bool:
    return feature.value_type in (ValueType.TEXT, ValueType.BOOLEAN)


def _text_reader(feature: Feature, usual_missing: tuple[str, ...]) -> Reader:
    """Return the reader of a column of text or booleans."""
    parsing = feature.parsing
    if feature.kind is Kind.BOOLEAN and parsing.missing:  # which then apply to text alone
        plain = _text_reader(replace(feature, parsing=replace(parsing, missing=())), usual_missing)
        return _unless_missing(feature, plain, parsing.missing)

    exact, any_case = category_texts(feature)
    spellings = {text: value for text, value in exact.items() if text != value}
    lowered = {category: str(category).lower() for category in feature.categories}
    pair = feature.boolean_pair
    if pair:
        lowered |= {pair[0]: "no", pair[1]: "yes"}
    # Lower case is enough if no category's case counts, and it has no spellings of its own.
    case_counts = any(text.lower() != text.upper() for text in exact if text not in spellings)
    expected = {word: pair[truth] for word, truth in BOOLEAN_WORDS.items()} if pair else {}
    expected |= {str(c).lower(): c for c in feature.categories if c not in exact}
    if not case_counts and any_case == expected:
        if parsing.trim and spellings == dict.fromkeys(usual_missing):
            return Reader("yes_or_no" if pair else "category", {}, lowered)
        if not parsing.trim and not spellings and pair:
            return Reader("true_or_false", {}, lowered)
    if not (parsing.trim or spellings or any_case):
        return _reader("exact_category")
    return _reader(
        "spelled_category", exact=spellings, any_case=any_case, keep_spaces=not parsing.trim
    )


def _number_reader(feature: Feature) -> Reader:
    """Return the reader of a column of numbers, or of categories that are numbers."""
    parsing = feature.parsing
    style = {"pattern": re.compile(number_pattern(parsing)), "thousands": parsing.thousands}
    if parsing.unit or parsing.accounting or parsing.special_numbers:
        reader = _reader(
            "quantity",
            **style,
            unit=parsing.unit and _unit_pattern(parsing.unit),
            accounting=parsing.accounting,
            special=dict(parsing.special_numbers),
        )
    elif feature.is_ordered and number_pattern(parsing) == number_pattern(ParseOptions()):
        reader = _reader("number")
    else:
        reader = _reader("formatted_number", **style)
    return _reader("flag", reader=reader) if parsing.booleans else reader


def _unit_pattern(unit: Unit) -> re.Pattern[str]:
    """Return the pattern of a cell with a unit. Its groups: the text before, the unit, the rest."""
    symbol = re.sub(r"[$*.?^|/\\{}\[\]]", r"\\\g<0>", unit.symbol)
    if unit.prefix:
        return re.compile(f"([-+(]?)({symbol})(.*)")
    return re.compile(f"(.*?)({symbol})([-)]?)")


def _date_reader(feature: Feature) -> Reader:
    parsing = feature.parsing
    return _reader(
        "days_since_1970" if feature.kind is Kind.DATE else "microseconds_since_1970",
        date_format=parsing.date_format and DateFormat(feature.name, parsing.date_format),
        first_year=parsing.first_year,
        in_utc=feature.kind is Kind.TIMESTAMP and bool(feature.time_zone),
    )


def _unless_missing(feature: Feature, reader: Reader, texts: Iterable[str]) -> Reader:
    """Return `reader`, wrapped so as to know the column's own codes for missing if it has any."""
    codes = {"texts": frozenset(texts), "values": frozenset(missing_values(feature))}
    if not any(codes.values()):
        return reader
    options = dict(_reader("unless_missing", reader=reader, **codes).options)
    if not feature.is_ordered:
        options["missing"] = None  # in place of NaN
    return Reader("unless_missing", options, reader.results)


def _reader(helper: str, **options: object) -> Reader:
    """Return a reader without the options that are false or empty, which are the defaults."""
    return Reader(helper, {name: value for name, value in options.items() if value})
