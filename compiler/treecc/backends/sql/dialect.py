"""What the generator needs to know about an engine. `{0}` in a template is its operand."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Names:
    quotes: str  # the opening and the closing one
    escapes: Mapping[str, str]
    ignore_case: bool = True
    significant_bytes: int | None = None  # the engine cuts longer names
    refused: tuple[str, str] | None = None  # a pattern, and the limit that it stands for


@dataclass(frozen=True)
class Texts:
    """Text literals, and comparing a column with them."""

    escapes: Mapping[str, str]
    literal: str = "'{0}'"
    wide_literal: str | None = None  # for text beyond ASCII, if that needs a mark
    # Control characters never appear as they are: an editor or a driver may rewrite line ends.
    # `special` matches them and the like, and `special_form` says how such a text is written:
    # pieces around `character`, one literal with `character` as an escape, or UTF-8 in hex.
    special: str = r"[\x00-\x1f\x7f]"
    special_form: Literal["pieces", "escapes", "hex"] = "escapes"
    character: str = r"\u{0:04x}"
    special_literal: str = "'{0}'"
    join: str = " || "

    cast: str = "{0}"
    trim: str = "TRIM({0})"  # U+0020 alone
    is_text: str = ""
    exact: str = "{0}"  # compares byte by byte, whatever the column's collation
    exact_literal: str = "{0}"
    exact_by_default: bool = True
    # How a text column of yes and no is spelt if the engine's CSV reader made it a boolean.
    retyped_flag: str | None = None


@dataclass(frozen=True)
class Numbers:
    """Number literals, and reading a column as a double."""

    cast: str  # from text as well; an error if that is no number
    read: str = "{0}"  # the shortest reading of a numeric column that compares as a double
    lenient: str | None = None  # NULL for text that is no number
    # What a missing cell other than NULL compares as: NaN above every number, or text as 0.
    stray: float | None = None
    clean: str = "{0}"  # the reading `{0}` of column `{1}`, with such cells as NULL
    nan_texts: tuple[str, ...] = ("nan", "NaN")
    # A constant against which the bare column is compared as a number, and text above them all.
    coercing: str | None = None
    # A column of numbers or booleans, as something that `cast` takes.
    from_boolean: str = "{0}"

    suffix: str = "e0"  # without an exponent a literal would be a decimal
    result: str = "{0}"  # gives a CASE the type double
    infinity: str | None = None  # None where no column can hold one
    rounds_twice: bool = False  # the engine's parser may land on a neighbouring double
    uncached: str = "{0}"  # a threshold that the planner does not compare with all the others
    integer_bits: int | None = None


@dataclass(frozen=True)
class Moments:
    """Reading a date, a wall-clock timestamp and an instant, and a literal of each."""

    casts: tuple[str, str, str]
    literals: tuple[str, str, str]
    blank_is_a_date: bool = False  # casting empty text gives neither NULL nor an error
    are_text: bool = False  # there is no date type; see `sqlite_moments`
    parse: str = ""  # text `{0}` in format `{1}`
    directives: Mapping[str, str] = field(default_factory=dict)  # strptime's letters, in its own
    run_together: Mapping[str, str] = field(default_factory=dict)  # those for %Y%m%d and the like
    late_century: bool = False  # it takes the two-digit year 69, unlike strptime, for 2069


@dataclass(frozen=True)
class Arrays:
    """Several doubles as one value: an array, or JSON where the engine has none."""

    frame: str
    element: str  # `{1}` counts from zero, `{2}` from one
    item: str = "{0}"
    separator: str = ", "
    constant_frame: str | None = None  # for numbers alone, as JSON spells them


@dataclass(frozen=True)
class Dialect:
    name: str
    title: str
    names: Names
    texts: Texts
    numbers: Numbers
    moments: Moments
    arrays: Arrays
    # The template in sql/bind that names values inside an expression, to compute each once.
    bind: str
    field: str = "{0}.{1}"
    number_field: str = "{0}.{1}"
    fence: str = ""  # keeps the planner from copying a subquery's columns to where they are used
    booleans: tuple[str, str] = ("FALSE", "TRUE")
    not_true: str = "({0}) IS NOT TRUE"
    not_true_beside_a_column_true: str | None = None  # where that column would hide the keyword
    greatest: str = "GREATEST"
    deepest_case: int = 100  # deeper levels are flattened
    longest_sum: int = 200  # more trees are added up in stages
    names_every_tree: bool = False  # planning a sum takes its length times the size of its terms
    wordy_readings: bool = False  # a large model names those that it would often repeat
    most_bytes: int | None = None
