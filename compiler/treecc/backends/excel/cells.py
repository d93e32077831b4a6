"""Tests of one cell, by the grammar. A condition is a list of terms, for OR or for AND."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta
from itertools import chain

from treecc.backends.excel.syntax import (
    DIGITS,
    all_of,
    any_of,
    array,
    clock,
    day,
    is_constant,
    is_long,
    literal,
    number,
    squeezed,
    string,
    threshold,
)
from treecc.ir import Feature, Kind, Value, ValueSet, ValueType
from treecc.ir.features import BOOLEAN_WORDS
from treecc.ir.parsing import datetime_at, missing_values, parse_cell

# Opening a CSV file, Excel makes a number of 1.50, 10%, 10-14, 5 PM and Jan-24.
_CONVERTIBLE = re.compile(
    r"(?=.*\d)([-+.,/:%$€£¥() \de]|[ap]m|"
    r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*+)*+",
    re.IGNORECASE,
)


def _among(text: str, spellings: Iterable[str]) -> list[str]:
    """EXACT, as = follows the locale's collation and MATCH takes * and ? for wildcards."""
    literals = list(map(string, dict.fromkeys(spellings)))
    if literals == ['""']:
        return [f'{text}=""']
    plain = list(filter(is_constant, literals))
    joined = [each for each in literals if not is_constant(each)]
    return [f"EXACT({text},{each})" for each in ([array(plain)] if plain else []) + joined]


class CellTests:
    """Tests of one cell. A blank compares as 0 and text as above any number, so tests check."""

    def __init__(self, feature: Feature, cell: str) -> None:
        self.feature, self.cell = feature, cell
        parsing = feature.parsing
        is_text = feature.value_type is ValueType.TEXT
        self.trims = parsing.trim or not (is_text or feature.kind is Kind.BOOLEAN)
        self.text = f"TRIM({cell})" if self.trims else cell
        self.sentinels = [] if is_text else list(map(self._serial, missing_values(feature)))
        self.blanks = ["", *(text for text in parsing.missing if self._can_match(text))]
        # TRIM also shortens runs of spaces inside, which must not make a match.
        self.has_runs = self.trims and any("  " in text for text in self._texts())

    def readable(self) -> list[str]:
        """What must hold, or the row is refused."""
        feature, cell = self.feature, self.cell
        if feature.kind is Kind.BOOLEAN or feature.value_type is ValueType.TEXT:
            return self._readable_text()
        others = self._spelt(self.blanks)
        if feature.parsing.booleans or feature.boolean_pair:
            others += [f"ISLOGICAL({cell})", *_among(f"LOWER({self.text})", BOOLEAN_WORDS)]
        if long := [str(code) for code in feature.categories if is_long(code)]:
            texts = any_of(others + _among(self.text, long))
            return [f"IF(ISNUMBER({cell}),ABS({cell})<1E+{DIGITS},{texts})"]
        if feature.time_unit:  # 20241225 is no serial number
            return [f"IF(ISNUMBER({cell}),{cell}<DATE(9999,12,31)+1,{any_of(others)})"]
        return [any_of([f"ISNUMBER({cell})", *others])]

    def _readable_text(self) -> list[str]:
        cell, terms, texts = self.cell, [], self._texts()
        if self.trims and not self.has_runs and any(" " in text for text in texts):
            terms.append(f'ISNUMBER(FIND(TRIM({cell})&" ",{cell}&" "))')
        if any(_CONVERTIBLE.fullmatch(text) and not text.isdigit() for text in texts):
            numerals = [text for text in texts if re.fullmatch(r"-?[0-9.]+", text)]
            terms.append(any_of([f"NOT(ISNUMBER({cell}))", *_among(cell, numerals)]))
        return terms

    def missing(self) -> list[str]:
        feature, cell = self.feature, self.cell
        if feature.is_ordered and not feature.parsing.booleans:
            terms = [f"NOT(ISNUMBER({cell}))"]
        else:
            terms = self._spelt(self.blanks)
        return terms + [f"{cell}={sentinel}" for sentinel in self.sentinels]

    def taking(self, values: ValueSet, is_present: bool) -> list[str]:
        """Any of these holds for the intervals or listed categories of `values`, and no other."""
        if not self.feature.is_ordered:
            return self._listing(values.categories)
        cell, present = self.cell, [f"ISNUMBER({self.cell})"]
        if self.feature.parsing.booleans:
            present = [f"NOT({any_of(self._spelt(self.blanks))})"]
        present += [f"{cell}<>{sentinel}" for sentinel in self.sentinels]
        terms = []
        for low, high in values.intervals:
            bounds = [] if low == -math.inf else [self._compared(">", low)]
            bounds += [] if high == math.inf else [self._compared("<=", high)]
            terms.append(all_of(bounds if is_present and bounds else present + bounds))
        return terms

    def _compared(self, operator: str, cut: float) -> str:
        feature, cell = self.feature, self.cell
        if feature.parsing.booleans:
            truths = [word for word, truth in BOOLEAN_WORDS.items() if truth]
            cell = f"N({cell})+ISTEXT({cell})*{any_of(_among(f'LOWER({self.text})', truths))}"
        if not feature.time_unit:
            return f"{cell}{operator}{threshold(cut)}"
        last = datetime_at(feature, cut)
        if not isinstance(last, datetime):
            next_day = day(last + timedelta(days=1)) if last < date.max else f"{day(last)}+1"
            return f"{cell}{'<' if operator == '<=' else '>='}{next_day}"  # it may have a time
        # Excel keeps milliseconds, inexactly, so the cut lies half way to the next one.
        return f"{cell}{operator}{day(last)}+{clock(last, 0.5)}"

    def _listing(self, categories: Sequence[Value]) -> list[str]:
        feature, cell, chosen = self.feature, self.cell, set(categories)
        exact, folded = (
            [text for text, meant in spellings.items() if meant in chosen and self._can_match(text)]
            for spellings in feature.spellings
        )
        terms = self._spelt([text for text in exact if text not in self.blanks])
        terms += self._spelt(folded, "LOWER({})")
        if feature.value_type in (ValueType.INTEGER, ValueType.FLOAT) and not feature.boolean_pair:
            terms += _among(self.text, [str(code) for code in categories if is_long(code)])
            if codes := [number(float(code)) for code in categories if not is_long(code)]:
                equal = f"{cell}={array(codes)}"
                terms.append(f"AND(ISNUMBER({cell}),{any_of([equal])})" if 0 in chosen else equal)
        else:  # as text a logical value is in the reader's language, and a blank equals FALSE
            logical = {True: f"{cell}=TRUE", False: f"AND(ISLOGICAL({cell}),{cell}=FALSE)"}
            terms += [test for it, test in logical.items() if parse_cell(feature, it) in chosen]
        # A spelling of missing, such as NONE, wins over the category None in that case.
        recased = [text for text in self.blanks if text.lower() in folded]
        return [f"AND({any_of(terms)},NOT({any_of(self._spelt(recased))}))"] if recased else terms

    def _spelt(self, texts: Sequence[str], change: str = "{}") -> list[str]:
        text, cell = change.format(self.text), change.format(self.cell)
        spaced = [each for each in texts if self.has_runs and " " in each]
        return _among(text, [each for each in texts if each not in spaced]) + [
            f"AND(EXACT({text},{string(squeezed(each))}),ISNUMBER(FIND({string(each)},{cell})))"
            for each in spaced
        ]

    def _can_match(self, text: str) -> bool:
        return bool(text) and (not self.trims or text == text.strip(" "))

    def _texts(self) -> list[str]:
        return [*chain(*self.feature.spellings), *self.feature.parsing.missing]

    def _serial(self, value: Value) -> str:
        if not self.feature.time_unit:
            return literal(value)
        moment = datetime_at(self.feature, float(value))
        return day(moment) + (f"+{clock(moment, 0)}" if isinstance(moment, datetime) else "")
