"""The columns that a model reads, and the texts that stand for their categories."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

Value = str | int | float | bool
"""A category or a label, as the user wrote it. Always a built-in type."""

EXACT_INTEGERS = 2**53
"""A float64 holds every whole number up to this one exactly."""


_BOOLEAN_PAIRS = (("false", "true"), ("no", "yes"), ("f", "t"), ("n", "y"), ("0", "1"))
BOOLEAN_WORDS = {
    word: bool(truth)
    for pair in (*_BOOLEAN_PAIRS, ("0.0", "1.0"))
    for truth, word in enumerate(pair)
}

TOTALS_WORD = r"(grand )?totals?:?|sum|summe|gesamt|合计|总计"
"""The pattern, in any case, of the first cell of a row of totals."""


class Kind(StrEnum):
    """What a column holds, which decides how a tree tests it."""

    NUMBER = "number"
    CATEGORY = "category"
    BOOLEAN = "boolean"
    DATE = "date"  # compared as whole days since 1970-01-01
    TIMESTAMP = "timestamp"  # compared as whole microseconds since 1970-01-01 00:00


class ValueType(StrEnum):
    """The Python type of a column's categories, or of a model's labels."""

    TEXT = "text"
    INTEGER = "integer"
    FLOAT = "float"
    BOOLEAN = "boolean"

    @classmethod
    def of(cls, values: tuple[Value, ...]) -> ValueType:
        """Return the type that all of `values` share."""
        return _VALUE_TYPES[type(values[0])] if values else cls.TEXT


_VALUE_TYPES: dict[type, ValueType] = {
    str: ValueType.TEXT,
    int: ValueType.INTEGER,
    float: ValueType.FLOAT,
    bool: ValueType.BOOLEAN,
}


class Unit(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The text before or after a column's numbers, with any space that sets it apart."""

    prefix: str = ""
    suffix: str = ""

    @property
    def symbol(self) -> str:
        """The text to look for in a cell. Spaces around it are optional."""
        return (self.prefix or self.suffix).strip(" ")

    @property
    def is_percent(self) -> bool:
        """Whether cells count hundredths: 8.9% is the number 0.089."""
        return self.suffix.strip() == "%"

    def around(self, number: str) -> str:
        """Return a formatted number with this unit, as in -$5. It does not scale a percentage."""
        sign = "-" if number.startswith("-") else ""
        return f"{sign}{self.prefix}{number.removeprefix('-')}{self.suffix}"


@dataclass(frozen=True)
class ParseOptions:
    """How a column's text cells are read. Every artifact applies it; `parsing` defines it."""

    trim: bool = False  # strip spaces (U+0020) from both ends first
    missing: tuple[str, ...] = ()  # spellings of missing, besides empty text
    decimal_comma: bool = False
    thousands: str = ""  # a grouping character to drop from numbers
    date_format: str | None = None  # a strptime format, tried before ISO 8601
    infinite: bool = False  # training saw an infinity, which some SQL engines misread as text
    # Words such as true and false are 1 and 0, or are the Yes and No among other categories.
    booleans: bool = False
    ignore_case: bool = False  # in a text column, unless two categories differ only by case
    unit: Unit | None = None  # a number may be written with it or without it
    accounting: bool = False  # (5) and 5- are negative numbers
    # Cells that break the column's style, with their numbers: "1 day" among days, "$ -" for zero.
    special_numbers: tuple[tuple[str, float], ...] = ()
    first_year: int | None = None  # two-digit years lie in the hundred years from this one
    # For a column of percentages: bare numbers that are mostly above this are 100 times too large.
    fraction_limit: float | None = None


class Spellings(NamedTuple):
    """The texts that stand for a column's categories. Try `exact`, then `folded` in lower case."""

    exact: Mapping[str, Value]
    folded: Mapping[str, Value]  # only ASCII letters, which every engine lowers alike


@dataclass(frozen=True)
class Feature:
    """A column that a model reads: its name, its kind, and how its cells are parsed."""

    name: str
    kind: Kind
    # Every value seen in training, sorted and of one type. (False, True) for a boolean.
    categories: tuple[Value, ...] = ()
    parsing: ParseOptions = ParseOptions()
    # "UTC" if the timestamps are instants; None if they are wall-clock times.
    time_zone: str | None = None
    # The categories again, from lowest to highest, if they have an order.
    order: tuple[Value, ...] = ()

    @cached_property
    def is_ordered(self) -> bool:
        """Whether splits test intervals of numbers or times, and not sets of categories."""
        return self.kind not in (Kind.CATEGORY, Kind.BOOLEAN)

    @property
    def value_type(self) -> ValueType:
        return ValueType.FLOAT if self.is_ordered else ValueType.of(self.categories)

    @cached_property
    def time_unit(self) -> str | None:
        """What the thresholds of a date or timestamp count, as numpy spells it."""
        return {Kind.DATE: "D", Kind.TIMESTAMP: "us"}.get(self.kind)

    @cached_property
    def codes(self) -> dict[Value, int]:
        """Each category's position in `categories`."""
        return {category: code for code, category in enumerate(self.categories)}

    def in_order(self, categories: Collection[Value]) -> tuple[Value, ...]:
        """Return some of the categories in their declared order, or else sorted."""
        listed = set(categories)
        return tuple([c for c in self.order if c in listed] if self.order else sorted(listed))

    @cached_property
    def spellings(self) -> Spellings:
        """The texts that stand for the categories: in another case, unpadded, or as yes and no.

        Numeric categories other than 0 and 1 have none, since their cells are parsed as numbers.
        """
        texts = [category for category in self.categories if isinstance(category, str)]
        pair = self.boolean_pair
        folded = {word: pair[truth] for word, truth in BOOLEAN_WORDS.items()} if pair else {}
        variants: list[tuple[str, str]] = []  # another spelling, and its category
        n_with_lower_case = Counter(map(str.lower, texts))
        for text in texts:
            folded.pop(text.lower(), None)
            if text.isascii() and text.isdigit():  # spreadsheets and typed columns make 7 of 007
                variants.append((text.lstrip("0") or "0", text))
            elif self.parsing.ignore_case and n_with_lower_case[text.lower()] == 1:
                if text.isascii() or all(c.isascii() or c.lower() == c.upper() for c in text):
                    folded[text.lower()] = text
                else:  # engines lower other letters differently, so the usual cases are listed
                    recased = {text.lower(), text.upper(), text.title(), text.capitalize()}
                    variants += ((variant, text) for variant in sorted(recased))
        exact: dict[str, Value] = {text: text for text in texts if text.lower() not in folded}
        n_categories_with = Counter(variant for variant, _ in variants)
        for variant, text in variants:
            if n_categories_with[variant] == 1 and variant.lower() not in folded:
                exact.setdefault(variant, text)
        return Spellings(exact, folded)

    @cached_property
    def boolean_pair(self) -> tuple[Value, Value] | None:
        """The categories that false and true stand for, such as No and Yes, if there are two."""
        categories = self.categories
        if categories == (0, 1):  # False and True too
            return categories[0], categories[1]
        for words in _BOOLEAN_PAIRS:
            # Among other codes, a single letter or digit is just a code.
            if len(categories) == 2 or (self.parsing.booleans and len(words[0]) > 1):
                no, yes = ([c for c in categories if str(c).lower() == word] for word in words)
                if len(no) == len(yes) == 1:
                    return no[0], yes[0]
        return None
