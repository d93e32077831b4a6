"""The records that describe a SQL dialect. In a template, `{0}` is the operand."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto


@dataclass(frozen=True, kw_only=True)
class NameRule:
    """A limit on column names."""

    broken_by: str  # a pattern
    wording: str


@dataclass(frozen=True, kw_only=True)
class NameSyntax:
    """How names are quoted and compared."""

    quoted: str
    escapes: Mapping[str, str]
    ignore_case: bool = True
    significant_bytes: int | None = None  # the engine cuts longer names
    rule: NameRule | None = None


class EscapeStyle(Enum):
    """How a literal holds characters that must not appear as they are."""

    ESCAPES = auto()  # 'a\u000ab'
    PIECES = auto()  # ('a' || chr(10) || 'b')
    HEX = auto()  # X'610a62'


@dataclass(frozen=True, kw_only=True)
class SpecialCharacters:
    """Control characters and the like, which an editor or a driver may rewrite."""

    pattern: str = r"[\x00-\x1f\x7f]"
    style: EscapeStyle = EscapeStyle.ESCAPES
    character: str = r"\u{0:04x}"  # from its code point
    literal: str = "'{0}'"  # around the whole text, unless it is in pieces


@dataclass(frozen=True, kw_only=True)
class TextSyntax:
    """Text literals, and comparing a column with them."""

    escapes: Mapping[str, str]
    literal: str = "'{0}'"
    wide_literal: str | None = None  # for text beyond ASCII, if that needs a mark
    special: SpecialCharacters = SpecialCharacters()
    concatenation: str | None = "||"  # None where only CONCAT joins text

    cast: str
    trim: str = "TRIM({0})"  # of spaces alone
    length: str = "LENGTH({0})"
    is_text: str  # the condition that a cell is text, and not a typed value that prints alike
    matches: str | None  # the condition that regular expression `{1}` is found; None if unsupported
    without_trailing_zeros: str | None = None  # where a decimal prints as 1.00

    exact: str = "{0}"  # gives text a collation that is binary and knows no language
    exact_by_default: bool = True
    with_trailing_spaces: str = "{0}"  # makes them count in a comparison, on both of its sides
    caseless: str | None = None  # compares as LOWER does, but is quicker
    lowers_by_collation: bool = False  # so that a Turkish one lowers I to a dotless i
    lowers_dotted_i: bool = False  # to a plain i, unlike the model


@dataclass(frozen=True, kw_only=True)
class NumberSyntax:
    """Number literals, and reading a column as a double."""

    cast: str
    # For a column of unknown type, if `cast` would give NULL for bad text in place of an error.
    checked_cast: str | None = None
    # The condition that `cast` would silently misread the cell, in engines without type checks.
    guard: str | None = None
    is_text: str | None = None  # tells text from a number, where `TextSyntax.is_text` will not do
    try_cast: str | None = None  # NULL for exactly the text that is no number
    casts_booleans: bool = True
    casts_infinity: bool = True  # from the text "inf"
    from_boolean: str = "CAST({0} AS INTEGER)"

    nan_compares_as: float | None = None  # None where there is no NaN
    clean: str = "{0}"  # NULL for NaN
    nan_texts: tuple[str, ...] = ("nan",)  # as a double prints, in lower case

    suffix: str = "e0"  # without an exponent a literal would be a decimal
    result: str = "{0}"  # gives a CASE the type double
    infinity: str | None = None  # None where no column can hold one
    integer_bits: int | None = None
    subnormals: bool = True


class UnknownDates(Enum):
    """How a column of unknown type is read as dates, by what the engine makes of text."""

    COMPARE = auto()  # comparing text with a date is an error, so the bare column is safe
    CAST = auto()  # the cast takes only ISO 8601
    GUARD = auto()  # the cast guesses at other formats, so those are refused first
    PARSE = auto()  # the cast fails silently, so the text is checked in full


@dataclass(frozen=True, kw_only=True)
class TimeType:
    """One of the engine's types for dates and times."""

    cast: str
    literal: str  # from ISO 8601 text without a zone


@dataclass(frozen=True, kw_only=True)
class DateParser:
    """The engine's counterpart of `strptime`."""

    call: str  # on text `{0}` in format `{1}`
    directives: Mapping[str, str]  # for each of strptime's letters
    first_year: int = 1969  # of the hundred that two-digit years lie in


@dataclass(frozen=True, kw_only=True)
class DatetimeSyntax:
    """Dates, wall-clock timestamps and instants."""

    unknown_type: UnknownDates
    date: TimeType
    timestamp: TimeType
    instant: TimeType | None = None
    in_utc: str = "{0}"  # an instant as a wall-clock time
    # From ISO 8601 text, where the casts will not do.
    timestamp_from_text: str | None = None  # ignores any offset
    utc_from_text: str | None = None
    parser: DateParser | None = None

    printed: str | None = None  # as ISO 8601, if the usual cast to text does not
    # The condition that a cell is an instant, in engines that print those without a plain offset.
    is_instant: str | None = None
    # The condition that a cell could be an instant or a wall-clock time, and that the two differ.
    may_be_instant: str | None = None
    is_zero_date: str | None = None


@dataclass(frozen=True, kw_only=True)
class ArraySyntax:
    """Several doubles as one value: an array, or JSON where the engine has none."""

    frame: str
    element: str  # `{1}` counts from zero, `{2}` from one
    item: str = "{0}"
    separator: str = ", "
    constant_frame: str | None = None  # for numbers alone, as JSON writes them


@dataclass(frozen=True, kw_only=True)
class BindingSyntax:
    """How values get names inside one expression, so that each is computed once."""

    template: str  # in sql/bind
    reference: str = "{stage}.{name}"  # or by `{position}`, from one
    number_reference: str | None = None  # if a number needs a cast
    # Whether columns parsed from text get names too. That needs names of any type that cost little.
    of_columns: bool = False
    # Whether each tree gets a name, in an engine that is slow to plan a sum of large terms.
    of_trees: bool = False


@dataclass(frozen=True, kw_only=True)
class Limits:
    """How large an expression the engine takes."""

    case_depth: int = 100  # deeper levels are flattened
    sum_terms: int = 200  # more trees are added up in stages
    stage_leaves: int | None = None  # the most leaves in a stage, where that is one Java method
    compiled_leaves: int | None = None  # Spark interprets a larger model sooner than it compiles it
    query_bytes: int | None = None
    view_characters: int | None = None
    names_and_constants: int | None = None  # in one expression


@dataclass(frozen=True, kw_only=True)
class TrainingFunctions:
    """The functions that training inside the database needs, and compiling does not."""

    type_name: str
    round: str
    row_hash: str  # of several columns
    days: str  # since 1970, as are the next two
    wall_clock_microseconds: str
    instant_microseconds: str


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """Everything in which one engine's SQL differs from the others'."""

    name: str
    title: str
    names: NameSyntax
    texts: TextSyntax
    numbers: NumberSyntax
    datetimes: DatetimeSyntax
    arrays: ArraySyntax
    binding: BindingSyntax
    limits: Limits = field(default_factory=Limits)
    fence: str = ""  # keeps the planner from copying a subquery's columns to where they are used
    all_columns_except: str | None = None
    boolean: str = "{word}"  # a literal, from TRUE or FALSE, or from `{digit}`
    greatest: str | None = "GREATEST({0})"  # None where it takes a subquery
    replace_view: str = "CREATE OR REPLACE VIEW {0} AS"
    training: TrainingFunctions | None = None
