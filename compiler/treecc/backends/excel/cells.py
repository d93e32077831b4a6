"""Writes the Excel conditions that test one cell, reading it as `ir.parsing` defines.

A condition is a list of terms, which the caller joins with OR or with AND.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta

from treecc.backends.excel.syntax import (
    DIGITS,
    all_of,
    any_of,
    array,
    date_literal,
    is_constant,
    is_long_code,
    literal,
    number,
    string,
    threshold,
    time_literal,
    trimmed,
)
from treecc.ir import Feature, Kind, Value, ValueSet, ValueType
from treecc.ir.features import BOOLEAN_WORDS
from treecc.ir.parsing import datetime_at, missing_values, parse_cell

# Opening a CSV file, Excel makes a number of texts such as 1.50, 10%, 10-14, 5 PM and Jan-24.
_CONVERTIBLE = re.compile(
    r"(?=.*\d)([-+.,/:%$€£¥() \de]|[ap]m|"
    r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*+)*+",
    re.IGNORECASE,
)
_NUMERAL = re.compile(r"-?[0-9.]+")


class CellTests:
    """The conditions on the cell that holds one feature.

    Excel compares a blank as 0, and text as above every number, so the conditions check the type.
    """

    def __init__(self, feature: Feature, cell: str) -> None:
        self._feature, self._cell = feature, cell
        parsing = feature.parsing
        is_text = feature.value_type is ValueType.TEXT
        self._trims = parsing.trim or not (is_text or feature.kind is Kind.BOOLEAN)
        self._text = f"TRIM({cell})" if self._trims else cell
        self._known_texts = [*feature.spellings.exact, *feature.spellings.folded, *parsing.missing]
        self._missing_numbers = [] if is_text else list(map(self._stored, missing_values(feature)))
        self._missing_texts = ["", *filter(self._can_match, parsing.missing)]
        # TRIM also shortens runs of spaces inside a text, which must not make a match.
        self._has_runs_of_spaces = self._trims and any("  " in text for text in self._known_texts)

    def readable(self) -> list[str]:
        """Return the terms that must all hold, or else the row is refused."""
        feature, cell = self._feature, self._cell
        if feature.kind is Kind.BOOLEAN or feature.value_type is ValueType.TEXT:
            return self._readable_as_text()
        other_forms = self._is_spelt(self._missing_texts)
        if feature.parsing.booleans or feature.boolean_pair:
            other_forms += [f"ISLOGICAL({cell})", *_is_among(f"LOWER({self._text})", BOOLEAN_WORDS)]
        if long_codes := [str(code) for code in feature.categories if is_long_code(code)]:
            texts = any_of(other_forms + _is_among(self._text, long_codes))
            return [f"IF(ISNUMBER({cell}),ABS({cell})<1E+{DIGITS},{texts})"]
        if feature.time_unit:  # a number such as 20241225 is past Excel's last date
            return [f"IF(ISNUMBER({cell}),{cell}<DATE(9999,12,31)+1,{any_of(other_forms)})"]
        return [any_of([f"ISNUMBER({cell})", *other_forms])]

    def missing(self) -> list[str]:
        """Return terms of which one holds if the cell, being readable, is missing."""
        feature, cell = self._feature, self._cell
        if feature.is_ordered and not feature.parsing.booleans:
            terms = [f"NOT(ISNUMBER({cell}))"]
        else:
            terms = self._is_spelt(self._missing_texts)
        return terms + [f"{cell}={code}" for code in self._missing_numbers]

    def is_in(self, values: ValueSet, is_present: bool) -> list[str]:
        """Return terms of which one holds if the cell is in the intervals or listed categories.

        `is_present` says that an earlier test has ruled out a missing value.
        """
        if not self._feature.is_ordered:
            return self._is_category_in(values.categories)
        present = [f"ISNUMBER({self._cell})"]
        if self._feature.parsing.booleans:
            present = [f"NOT({any_of(self._is_spelt(self._missing_texts))})"]
        present += [f"{self._cell}<>{code}" for code in self._missing_numbers]
        terms = []
        for low, high in values.intervals:
            bounds = []
            if low > -math.inf:
                bounds.append(self._comparison(">", low))
            if high < math.inf:
                bounds.append(self._comparison("<=", high))
            terms.append(all_of(bounds if is_present and bounds else present + bounds))
        return terms

    def _readable_as_text(self) -> list[str]:
        """Return the terms that refuse a text cell which Excel may have changed."""
        cell, texts, terms = self._cell, self._known_texts, []
        if self._trims and not self._has_runs_of_spaces and any(" " in text for text in texts):
            terms.append(f'ISNUMBER(FIND(TRIM({cell})&" ",{cell}&" "))')
        convertible = [text for text in texts if _CONVERTIBLE.fullmatch(text)]
        ambiguous = self._ambiguous_as_numbers(convertible)
        if ambiguous or not all(map(str.isdigit, convertible)):
            numerals = [t for t in convertible if _NUMERAL.fullmatch(t) and t not in ambiguous]
            terms.append(any_of([f"NOT(ISNUMBER({cell}))", *_is_among(cell, numerals)]))
        return terms

    def _ambiguous_as_numbers(self, texts: Iterable[str]) -> set[str]:
        """Return the texts that no longer tell their category once Excel has made numbers of them.

        Those are codes too long for its digits, and different categories such as 1.1 and 1.10.
        """
        texts_by_number = defaultdict(list)
        for text in texts:
            if (value := _converted_number(text)) is not None:
                texts_by_number[value].append(text)
        ambiguous = set()
        for value, alike in texts_by_number.items():
            categories = {parse_cell(self._feature, text) for text in alike}
            if len(categories) > 1 or abs(value) >= 10**DIGITS:
                ambiguous.update(alike)
        return ambiguous

    def _comparison(self, operator: str, cut: float) -> str:
        """Return the term that compares the cell with a threshold, by ">" or "<="."""
        feature, cell = self._feature, self._cell
        if feature.parsing.booleans:
            true_words = [word for word, truth in BOOLEAN_WORDS.items() if truth]
            is_true = any_of(_is_among(f"LOWER({self._text})", true_words))
            cell = f"N({cell})+ISTEXT({cell})*{is_true}"
        if not feature.time_unit:
            return f"{cell}{operator}{threshold(cut)}"
        last = datetime_at(feature, cut)
        if isinstance(last, datetime):
            # Excel keeps milliseconds, inexactly, so the cut lies half way to the next one.
            return f"{cell}{operator}{date_literal(last)}+{time_literal(last, 0.5)}"
        # A date's cell may also hold a time of day, so it is compared with the next midnight.
        if last < date.max:
            next_day = date_literal(last + timedelta(days=1))
        else:
            next_day = f"{date_literal(last)}+1"
        return f"{cell}{'<' if operator == '<=' else '>='}{next_day}"

    def _is_category_in(self, categories: Sequence[Value]) -> list[str]:
        """Return terms of which one holds if the cell is one of these categories."""
        feature, cell, chosen = self._feature, self._cell, set(categories)
        exact, folded = (
            [text for text, meant in spellings.items() if meant in chosen and self._can_match(text)]
            for spellings in feature.spellings
        )
        terms = self._is_spelt([text for text in exact if text not in self._missing_texts])
        terms += self._is_spelt(folded, in_lower_case=True)
        if feature.value_type in (ValueType.INTEGER, ValueType.FLOAT) and not feature.boolean_pair:
            terms += _is_among(self._text, [str(code) for code in categories if is_long_code(code)])
            codes = [number(float(code)) for code in categories if not is_long_code(code)]
            if 0 in chosen:  # which a blank also equals
                terms.append(f"AND(ISNUMBER({cell}),{any_of([f'{cell}={array(codes)}'])})")
            elif codes:
                terms.append(f"{cell}={array(codes)}")
        else:
            # As text, a logical value is in the user's language. A blank also equals FALSE.
            if parse_cell(feature, True) in chosen:
                terms.append(f"{cell}=TRUE")
            if parse_cell(feature, False) in chosen:
                terms.append(f"AND(ISLOGICAL({cell}),{cell}=FALSE)")
        # If NONE means missing, it must not match the category None.
        missing_texts = [text for text in self._missing_texts if text.lower() in folded]
        if missing_texts:
            return [f"AND({any_of(terms)},NOT({any_of(self._is_spelt(missing_texts))}))"]
        return terms

    def _is_spelt(self, texts: Sequence[str], in_lower_case: bool = False) -> list[str]:
        """Return terms of which one holds if the cell's text is one of `texts`."""
        text, cell = self._text, self._cell
        if in_lower_case:
            text, cell = f"LOWER({text})", f"LOWER({cell})"
        spaced = [each for each in texts if self._has_runs_of_spaces and " " in each]
        terms = _is_among(text, [each for each in texts if each not in spaced])
        for each in spaced:
            matches_trimmed = f"EXACT({text},{string(trimmed(each))})"
            terms.append(f"AND({matches_trimmed},ISNUMBER(FIND({string(each)},{cell})))")
        return terms

    def _can_match(self, text: str) -> bool:
        """Return whether a cell that is not empty could equal `text`, after any trimming."""
        return bool(text) and (not self._trims or text == text.strip(" "))

    def _stored(self, value: Value) -> str:
        """Return a parsed value as the expression that a cell with that value equals."""
        if not self._feature.time_unit:
            return literal(value)
        moment = datetime_at(self._feature, float(value))
        if isinstance(moment, datetime):
            return f"{date_literal(moment)}+{time_literal(moment, 0)}"
        return date_literal(moment)


def _is_among(text: str, spellings: Iterable[str]) -> list[str]:
    """Return terms of which one holds if the expression `text` is exactly one of the spellings."""
    # They use EXACT, because = follows the locale's collation and MATCH has wildcards.
    literals = list(map(string, dict.fromkeys(spellings)))
    if literals == ['""']:
        return [f'{text}=""']
    constants = list(filter(is_constant, literals))
    terms = [f"EXACT({text},{array(constants)})"] if constants else []
    return terms + [f"EXACT({text},{each})" for each in literals if not is_constant(each)]


def _converted_number(text: str) -> float | None:
    """Return the number that Excel makes of an amount or a percentage, or None for other text."""
    try:
        value = float(text.strip("$€£¥% ").replace(",", ""))
    except ValueError:
        return None
    return float(number(value / 100 if text.endswith("%") else value))
