"""The SQL dialects, as data. `{0}` in a template is its operand."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from treecc.errors import TreeccError, option, unknown_name


@dataclass(frozen=True)
class NameSyntax:
    quotes: str  # the opening and the closing one
    escapes: Mapping[str, str]
    ignore_case: bool = True
    significant_bytes: int | None = None  # the engine cuts longer names
    refused: tuple[str, str] | None = None  # a pattern, and the limit that it stands for


@dataclass(frozen=True)
class TextSyntax:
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
    joined: str = "{0}"

    cast: str = "{0}"
    trim: str = "TRIM({0})"  # U+0020 alone
    is_text: str = ""
    caseless: str | None = None  # compares as LOWER does but copies nothing; unfit for numbers
    exact: str = "{0}"  # compares byte by byte, whatever the column's collation
    exact_literal: str = "{0}"
    exact_by_default: bool = True
    # That the regular expression `{1}` is found in text, and that it is not.
    matching: tuple[str, str] | None = None


@dataclass(frozen=True)
class NumberSyntax:
    """Number literals, and reading a column as a double."""

    cast: str  # from text as well
    enum_cast: str | None = None  # where `cast` would give an enum's index
    is_text: str | None = None  # rather than a number, if that is quicker to tell
    try_cast: str | None = None  # NULL for blanks; it may take text that is no number
    # One that takes only what is a number, and one that takes the words for booleans as well.
    exact_try_cast: tuple[str, str] = ("", "")
    has_numeric_type: str = ""  # settled when planning, so that a needless check costs nothing
    # The engine has no NaN, and takes text for a number without complaint.
    weakly_typed: bool = False
    nan_compares_as: float = math.inf
    clean: str = "{0}"  # NULL for NaN
    nan_texts: tuple[str, ...] = ("nan", "NaN")
    # A constant against which the bare column is compared as a number, and text above them all.
    coercing: str | None = None
    casts_booleans: bool = True  # to a double
    from_boolean: str = "CAST({0} AS INTEGER)"
    # For an engine without regular expressions. `grouped` prints a whole part, as 1,234.
    is_no_number: str = ""
    grouped: str = ""

    suffix: str = "e0"  # without an exponent a literal would be a decimal
    result: str = "{0}"  # gives a CASE the type double
    infinity: str | None = None  # None where no column can hold one
    rounds_twice: bool = False  # the engine's parser may land on a neighbouring double
    uncached: str = "{0}"  # a threshold that the planner does not compare with all the others
    integer_bits: int | None = None
    subnormals: bool = True
    has_decimals: bool = True  # a type that prints trailing zeros


@dataclass(frozen=True)
class DatetimeSyntax:
    """Reading a date, a wall-clock timestamp and an instant, and a literal of each."""

    casts: tuple[str, str, str]
    literals: tuple[str, str, str]
    in_utc: str = ""  # an instant as a wall-clock time
    without_zone: str = "{0}"  # of ISO 8601 text, where the cast would not ignore it
    utc_from_text: str | None = None  # by default, a CASE on whether the text has a zone
    # The typed columns that do not print as ISO 8601 in full.
    cast_directly: tuple[str, str, str] = ("", "", "")
    may_be_instant: str | None = None  # of a value that is read otherwise if it is one
    fussy_cast: str | None = None  # NULL for the ISO 8601 that the casts would fail on
    is_no_day: str | None = None  # of a typed value
    is_no_iso_text: str = ""  # for an engine without regular expressions
    as_text: bool = False  # there is no date type, so ISO 8601 text stands in
    parse: str = ""  # text `{0}` in format `{1}`
    directives: Mapping[str, str] = field(default_factory=dict)  # strptime's letters, in its own
    run_together: Mapping[str, str] = field(default_factory=dict)  # those for %Y%m%d and the like
    late_century: bool = False  # it takes the two-digit year 69, unlike strptime, for 2069


@dataclass(frozen=True)
class ArraySyntax:
    """Several doubles as one value: an array, or JSON where the engine has none."""

    frame: str
    element: str  # `{1}` counts from zero, `{2}` from one
    item: str = "{0}"
    separator: str = ", "
    constant_frame: str | None = None  # for numbers alone, as JSON writes them
    kept_parsed: int | None = None  # so many at a time; others are parsed again for each element


@dataclass(frozen=True)
class TrainingFunctions:
    """What only training in the database asks of an engine."""

    type_name: str
    round: str
    row_hash: str  # of several columns
    days: str  # since 1970, as are the next two
    wall_clock_microseconds: str
    instant_microseconds: str
    instant_type: str = "timestamp with time zone"


@dataclass(frozen=True)
class Dialect:
    name: str
    title: str
    names: NameSyntax
    texts: TextSyntax
    numbers: NumberSyntax
    datetimes: DatetimeSyntax
    arrays: ArraySyntax
    # The template in sql/bind that names values inside an expression, to compute each once.
    bind: str
    field: str = "{0}.{1}"
    number_field: str = "{0}.{1}"
    fence: str = ""  # keeps the planner from copying a subquery's columns to where they are used
    booleans: tuple[str, str] = ("FALSE", "TRUE")
    greatest: str = "GREATEST({0})"
    compared: str = "{0}"  # each of its operands
    replace_view: str = "CREATE OR REPLACE VIEW {0} AS"
    max_case_depth: int = 100  # deeper levels are flattened
    max_sum_terms: int = 200  # more trees are added up in stages
    binds_trees: bool = False  # planning a sum takes its length times the size of its terms
    binds_columns: bool = False  # reading any is wordy, so a large model does it once
    binds_long_columns: bool = False  # its stages hold any type, and cost little
    max_bytes: int | None = None
    max_view_characters: int | None = None
    training: TrainingFunctions | None = None


_BACKTICKS = "``", {"`": "``"}
_DOUBLE_QUOTES = '""', {'"': '""'}
_DOUBLED = {"'": "''"}
_BACKSLASHED = {"'": r"\'", "\\": r"\\"}
_CONTROLS_AND_BACKSLASH = r"[\x00-\x1f\x7f\\]"
_LOCAL_PART = "'^[-0-9]+[T0-9:. ]*'"  # of ISO 8601 text
_SNOWFLAKE_TYPE = "TYPEOF(TO_VARIANT({0}))"
_TYPED_LITERALS = ("DATE '{0}'", "TIMESTAMP '{0}'", "TIMESTAMPTZ '{0}+00'")
_STRPTIME = {letter: f"%{letter}" for letter in "YymdHIMSpbB"}
_ORACLE_STYLE = {"Y": "YYYY", "m": "MM", "d": "DD", "H": "HH24", "I": "HH12", "M": "MI"}
_ORACLE_STYLE |= {"S": "SS", "p": "AM", "b": "Mon"}
_JAVA_STYLE = {"Y": "yyyy", "m": "M", "d": "d", "H": "H", "I": "h", "M": "m", "S": "s"}
_JAVA_STYLE |= {"p": "a", "b": "MMM", "B": "MMMM"}

SQLITE = Dialect(
    "sqlite",
    "SQLite",
    NameSyntax(*_BACKTICKS),  # a misspelt name in double quotes would silently be a string
    TextSyntax(
        _DOUBLED,
        special_form="pieces",
        character="char({0})",
        is_text="typeof({0}) = 'text'",
        caseless="{0} COLLATE NOCASE",
        exact="{0} COLLATE BINARY",
    ),
    NumberSyntax(
        cast="CAST({0} AS REAL)",
        weakly_typed=True,
        coercing="CAST({0} AS REAL)",
        from_boolean="{0}",
        # Numbers sort below all text, and the comparison converts only well-formed text.
        is_no_number="{0} > '' AND {0} <> CAST({0} AS NUMERIC)",
        grouped="printf('%,d', {0})",
        suffix="",
        infinity="9e999",
        rounds_twice=True,
        has_decimals=False,
        uncached="ifnull({0}, 0)",
        integer_bits=64,
    ),
    DatetimeSyntax(("{0}", "{0}", "{0}"), ("'{0}'", "'{0}'", "'{0}'"), as_text=True),
    # json_array() takes only 127 arguments, and rounds constants to 15 digits.
    ArraySyntax(
        "'[' || {0} || ']'",
        "json_extract({0}, '$[{1}]')",
        "({0})",
        " || ',' || ",
        "'[{0}]'",
        kept_parsed=4,
    ),
    bind="with",
    fence="LIMIT -1 OFFSET 0",
    booleans=("0", "1"),
    greatest="MAX({0})",
    replace_view="DROP VIEW IF EXISTS {0};\nCREATE VIEW {0} AS",
    binds_long_columns=True,
    max_case_depth=8,  # before 3.46 the parser's stack holds 100 symbols, and a CASE takes six
    max_sum_terms=400,  # expressions nest 1,000 deep, and one in a subquery counts twice
)

DUCKDB = Dialect(
    "duckdb",
    "DuckDB",
    NameSyntax(*_DOUBLE_QUOTES),
    TextSyntax(
        _DOUBLED,
        special_form="pieces",
        character="chr({0})",
        cast="{0}::VARCHAR",
        trim="TRIM({0}, ' ')",
        is_text="typeof({0}) = 'VARCHAR'",
        exact='{0} COLLATE "C"',
        matching=("regexp_matches({0}, {1})", "NOT regexp_matches({0}, {1})"),
    ),
    NumberSyntax(
        cast="{0}::DOUBLE",
        exact_try_cast=(
            "TRY_CAST({0} AS DOUBLE)",
            "COALESCE(TRY_CAST({0} AS DOUBLE), TRY_CAST({0} AS BOOLEAN)::DOUBLE)",
        ),
        has_numeric_type="can_cast_implicitly({0}, 0e0)",
        clean="NULLIF({0}, 'NaN')",
        nan_texts=("nan", "-nan", "NaN"),
        infinity="1e999",
    ),
    DatetimeSyntax(
        ("{0}::DATE", "{0}::TIMESTAMP", "{0}::TIMESTAMPTZ"),
        _TYPED_LITERALS,
        in_utc="({0} AT TIME ZONE 'UTC')",
        without_zone=f"regexp_extract({{0}}, {_LOCAL_PART})",
        parse="strptime({0}, {1})",
        directives=_STRPTIME | {"f": "%f"},
    ),
    ArraySyntax("[{0}]", "{0}[{2}]"),
    bind="comprehension",
    binds_trees=True,
    training=TrainingFunctions(
        type_name="typeof({0})",
        round="ROUND({0})",
        row_hash="hash({0})",
        days="{0} - DATE '1970-01-01'",
        wall_clock_microseconds="epoch_us({0}::TIMESTAMP)",
        instant_microseconds="epoch_us({0})",
    ),
)

POSTGRES = Dialect(
    "postgres",
    "PostgreSQL",
    NameSyntax(*_DOUBLE_QUOTES, ignore_case=False, significant_bytes=63),
    TextSyntax(
        _DOUBLED,
        special=_CONTROLS_AND_BACKSLASH,  # E'' is the same under any standard_conforming_strings
        special_literal="E'{0}'",
        cast="{0}::text",
        is_text="pg_typeof({0}) IN ('text', 'varchar', 'bpchar')",
        matching=("{0} ~ {1}", "{0} !~ {1}"),
        exact='{0} COLLATE "C"',
    ),
    NumberSyntax(
        cast="{0}::float8",
        # The literal takes the column's type. Unlike pg_typeof, this is settled when planning.
        is_text="COALESCE(' 1', {0})::text = ' 1'",
        clean="NULLIF({0}, 'NaN')",
        casts_booleans=False,
        suffix="",
        result="{0}::float8",
        infinity="'Infinity'::float8",
    ),
    DatetimeSyntax(
        ("{0}::date", "{0}::timestamp", "{0}::timestamptz"),
        _TYPED_LITERALS,
        in_utc="({0} AT TIME ZONE 'UTC')",
        # Through UTC, or a time that daylight saving skips in the session's zone would move.
        parse="(to_timestamp({0} || ' +00', {1} || ' TZH') AT TIME ZONE 'UTC')",
        directives=_ORACLE_STYLE | {"y": "YY", "B": "FMMonth", "f": "US"},
        late_century=True,
    ),
    ArraySyntax("ARRAY[{0}]::float8[]", "{0}[{2}]"),
    bind="with",
    fence="OFFSET 0",
    binds_long_columns=True,
    training=TrainingFunctions(
        type_name="pg_typeof(COALESCE({0}, NULL))::text",  # COALESCE sees through a domain
        round="ROUND({0})",
        row_hash="hashtext(ROW({0})::text)",
        days="{0} - DATE '1970-01-01'",
        wall_clock_microseconds="ROUND(EXTRACT(EPOCH FROM {0}) * 1000000)",
        instant_microseconds="ROUND(EXTRACT(EPOCH FROM {0}) * 1000000)",
    ),
)

_MYSQL_LOCAL = f"REGEXP_SUBSTR({{0}}, {_LOCAL_PART})"
# As -05:30. With no offset or with Z, it is 000:00.
_MYSQL_OFFSET = "INSERT(RPAD(REGEXP_REPLACE({0}, '^[-0-9]+[T0-9:. ]*Z?|:', ''), 5, '0'), 4, 0, ':')"

_MYSQL_TYPE = "JSON_TYPE(JSON_EXTRACT(JSON_ARRAY({0}), '$[0]'))"  # MariaDB says STRING of any date
_MYSQL_UTC = "(TIMESTAMP '1970-01-01 00:00:00' + INTERVAL UNIX_TIMESTAMP({0}) SECOND)"

MYSQL = Dialect(
    "mysql",
    "MySQL",
    NameSyntax(
        *_BACKTICKS,
        refused=(
            r"(?s).{65}|[\U00010000-\U0010ffff]|\s\Z",
            "a name has at most 64 characters, no emoji and no space at its end",
        ),
    ),
    TextSyntax(
        _DOUBLED,
        wide_literal="_utf8mb4'{0}'",
        special=_CONTROLS_AND_BACKSLASH,  # hex is the same under NO_BACKSLASH_ESCAPES
        special_form="hex",
        special_literal="_utf8mb4 X'{0}'",
        join=", ",
        joined="CONCAT({0})",
        is_text="CHARSET({0}) <> 'binary'",
        # MySQL refuses binary text there, which is the type of a column of NULL.
        matching=("CAST({0} AS CHAR) REGEXP {1}", "CAST({0} AS CHAR) NOT REGEXP {1}"),
        exact="CAST(CONVERT({0} USING utf8mb4) AS BINARY)",
        exact_by_default=False,
    ),
    NumberSyntax(
        cast="({0} + 0e0)",
        enum_cast="COALESCE({0}) + 0e0",
        nan_texts=("nan",),
        weakly_typed=True,
        from_boolean="{0}",
    ),
    DatetimeSyntax(
        ("CAST({0} AS DATE)", "CAST({0} AS DATETIME(6))", "{0}"),
        ("DATE '{0}'", "TIMESTAMP '{0}'", ""),
        in_utc=_MYSQL_UTC,
        without_zone=_MYSQL_LOCAL,
        utc_from_text=(
            f"(CAST({_MYSQL_LOCAL} AS DATETIME(6)) - INTERVAL {_MYSQL_OFFSET} HOUR_MINUTE)"
        ),
        cast_directly=("", "", f"{_MYSQL_TYPE} = 'TIMESTAMP' AND UNIX_TIMESTAMP({{0}}) > 0"),
        may_be_instant=(
            f"CHARSET({{0}}) = 'binary' AND {_MYSQL_TYPE} = 'STRING' AND INSTR({{0}}, ':')"
            f" AND UNIX_TIMESTAMP({{0}}) > 0 AND {_MYSQL_UTC} <> {{0}}"
        ),
        is_no_day="DAYOFMONTH({0}) = 0",
        parse="STR_TO_DATE({0}, {1})",
        directives={letter: f"%{letter}" for letter in "YymdHISpbf"} | {"M": "%i", "B": "%M"},
        late_century=True,
    ),
    ArraySyntax("JSON_ARRAY({0})", "CAST(JSON_EXTRACT({0}, '$[{1}]') AS DOUBLE)"),
    bind="json_table",
    fence="LIMIT 18446744073709551615",
)

SPARK = Dialect(
    "spark",
    "Spark",
    NameSyntax(*_BACKTICKS, refused=(r"\$\{", "${...} in a name is replaced by a setting")),
    TextSyntax(
        _BACKSLASHED,
        special=r"[\x00-\x1f\x7f]|\$(?=\{)",
        cast="CAST({0} AS STRING)",
        is_text="typeof({0}) = 'string'",
        matching=("{0} RLIKE {1}", "{0} NOT RLIKE {1}"),
    ),
    NumberSyntax(
        cast="CAST({0} AS DOUBLE)",
        try_cast="TRY_CAST({0} AS DOUBLE)",  # it takes 5d for 5, as Java does
        clean="NANVL({0}, NULL)",
        infinity="DOUBLE('Infinity')",
    ),
    DatetimeSyntax(
        ("CAST({0} AS DATE)", "CAST({0} AS TIMESTAMP_NTZ)", "CAST({0} AS TIMESTAMP)"),
        ("DATE '{0}'", "TIMESTAMP_NTZ '{0}'", "TIMESTAMP '{0}Z'"),
        in_utc="(TIMESTAMP_NTZ '1970-01-01' + unix_micros({0}) * INTERVAL '0.000001' SECOND)",
        cast_directly=("", "", "typeof({0}) = 'timestamp'"),
        parse="to_timestamp_ntz({0}, {1})",
        directives=_JAVA_STYLE | {"y": "yy", "f": "SSSSSS"},
        run_together={letter: 2 * _JAVA_STYLE[letter] for letter in "mdHIMS"},
        late_century=True,
    ),
    ArraySyntax("array({0})", "{0}[{1}]"),
    bind="transform",
    max_sum_terms=100,
    training=TrainingFunctions(
        type_name="typeof({0})",
        round="RINT({0})",
        row_hash="xxhash64({0})",
        days="unix_date({0})",
        wall_clock_microseconds="timestampdiff(MICROSECOND, TIMESTAMP_NTZ '1970-01-01', {0})",
        instant_microseconds="unix_micros({0})",
        instant_type="timestamp",
    ),
)

SQLSERVER = Dialect(
    "sqlserver",
    "SQL Server",
    NameSyntax("[]", {"]": "]]"}, refused=(r"(?s).{129}", "a name has at most 128 characters")),
    TextSyntax(
        _DOUBLED,
        literal="N'{0}'",
        special_form="pieces",
        character="NCHAR({0})",
        join=" + ",
        cast="CONVERT(NVARCHAR(MAX), {0}, 126)",  # the style writes dates as ISO 8601
        # ISNULL gives the column's type, and only text keeps the sign.
        is_text="CONCAT(ISNULL(NULLIF({0}, {0}), '+0'), '') LIKE '+%'",
        # In every collation = ignores trailing spaces, so both sides get a last character.
        exact="(CAST({0} AS NVARCHAR(MAX))+'|') COLLATE Latin1_General_BIN2",
        exact_literal="{0}+'|'",
        exact_by_default=False,
    ),
    NumberSyntax(
        cast="CAST({0} AS FLOAT)",
        weakly_typed=True,
        is_no_number="(TRY_CAST({0} AS FLOAT) IS NULL OR CONCAT({0}, '') LIKE '%[^-+0-9.eE ]%')",
        grouped="FORMAT(TRY_CAST(TRY_CAST({0} AS FLOAT) AS BIGINT), '#,0', 'en-US')",
        subnormals=False,
    ),
    DatetimeSyntax(
        ("CAST({0} AS DATE)", "CAST({0} AS DATETIME2)", "CAST({0} AS DATETIMEOFFSET)"),
        ("CAST('{0}' AS DATE)", "CAST('{0}' AS DATETIME2)", "CAST('{0}' AS DATETIMEOFFSET)"),
        in_utc="CAST(SWITCHOFFSET({0}, 0) AS DATETIME2)",
        utc_from_text="CAST(SWITCHOFFSET(CAST({0} AS DATETIMEOFFSET), 0) AS DATETIME2)",
        is_no_iso_text=(
            "{0} NOT LIKE '[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]%'"
            " OR TRY_CAST({0} AS DATETIMEOFFSET) IS NULL"
        ),
    ),
    ArraySyntax(
        "'[' + {0} + ']'",
        "CAST(JSON_VALUE({0}, '$[{1}]') AS FLOAT)",
        "CONVERT(VARCHAR(30), {0}, 3)",
        " + ',' + ",
        "'[{0}]'",
    ),
    bind="apply",
    booleans=("CAST(0 AS BIT)", "CAST(1 AS BIT)"),
    greatest="(SELECT MAX(v) FROM (VALUES {0}) AS scores (v))",  # GREATEST came only in 2022
    compared="({0})",
    replace_view="CREATE OR ALTER VIEW {0} AS",
    binds_columns=True,
    binds_long_columns=True,
    max_case_depth=7,  # of 10: a condition may hold three more, as IIF and COALESCE count too
)

BIGQUERY = Dialect(
    "bigquery",
    "BigQuery",
    NameSyntax("``", {"`": r"\`", "\\": r"\\", "\n": r"\n", "\r": r"\r"}),
    TextSyntax(
        _BACKSLASHED,
        cast="CAST({0} AS STRING)",
        trim="TRIM({0}, ' ')",
        is_text="TYPEOF({0}) = 'STRING'",
        matching=("REGEXP_CONTAINS({0}, {1})", "NOT REGEXP_CONTAINS({0}, {1})"),
    ),
    NumberSyntax(
        cast="CAST({0} AS FLOAT64)",
        exact_try_cast=("SAFE_CAST({0} AS FLOAT64)", ""),
        nan_compares_as=math.nan,  # fails every comparison
        clean="IF(IS_NAN({0}), NULL, {0})",
        casts_booleans=False,
        suffix="",
        infinity="CAST('inf' AS FLOAT64)",
        integer_bits=64,
    ),
    DatetimeSyntax(
        ("CAST({0} AS DATE)", "CAST({0} AS DATETIME)", "CAST({0} AS TIMESTAMP)"),
        ("DATE '{0}'", "DATETIME '{0}'", "TIMESTAMP '{0}+00'"),
        in_utc="DATETIME({0})",
        # A TIMESTAMP prints with +00, which a DATETIME refuses.
        without_zone=f"REGEXP_EXTRACT({{0}}, {_LOCAL_PART})",
        utc_from_text="DATETIME(CAST({0} AS TIMESTAMP))",
        fussy_cast="SAFE_CAST({0} AS TIMESTAMP)",
        parse="PARSE_DATETIME({1}, {0})",
        directives=_STRPTIME,
    ),
    ArraySyntax("[{0}]", "{0}[OFFSET({1})]"),
    bind="unnest",
    binds_long_columns=True,
    max_bytes=1_024_000,
    max_view_characters=256_000,
)

SNOWFLAKE = Dialect(
    "snowflake",
    "Snowflake",
    NameSyntax(*_DOUBLE_QUOTES, ignore_case=False),
    TextSyntax(
        _DOUBLED | {"\\": r"\\"},
        cast="{0}::VARCHAR",
        is_text=f"{_SNOWFLAKE_TYPE} = 'VARCHAR'",
        matching=("REGEXP_INSTR({0}, {1}) > 0", "REGEXP_INSTR({0}, {1}) = 0"),
    ),
    NumberSyntax(
        cast="{0}::FLOAT",
        clean="NULLIF({0}, 'NaN'::FLOAT)",
        casts_booleans=False,
        result="{0}::FLOAT",
        infinity="'inf'::FLOAT",
    ),
    DatetimeSyntax(
        ("{0}::DATE", "{0}::TIMESTAMP_NTZ", "{0}::TIMESTAMP_TZ"),
        ("'{0}'::DATE", "'{0}'::TIMESTAMP_NTZ", "'{0} +00:00'::TIMESTAMP_TZ"),
        in_utc="CONVERT_TIMEZONE('UTC', {0})::TIMESTAMP_NTZ",
        cast_directly=(
            f"{_SNOWFLAKE_TYPE} <> 'VARCHAR'",
            f"{_SNOWFLAKE_TYPE} <> 'VARCHAR'",
            f"{_SNOWFLAKE_TYPE} IN ('TIMESTAMP_LTZ', 'TIMESTAMP_TZ')",
        ),
        parse="TO_TIMESTAMP_NTZ({0}, {1})",
        directives=_ORACLE_STYLE | {"B": "MMMM", "f": "FF"},
    ),
    ArraySyntax("[{0}]", "{0}[{1}]::FLOAT"),
    bind="objects",
    field="{0}:{1}",
    number_field="{0}:{1}::FLOAT",
)

DIALECTS = {
    dialect.name: dialect
    for dialect in (SQLITE, DUCKDB, POSTGRES, MYSQL, SPARK, SQLSERVER, BIGQUERY, SNOWFLAKE)
}


def dialect_named(name: str | None) -> Dialect:
    if name is None:
        raise TreeccError(
            f"SQL needs {option('dialect')} ({', '.join(DIALECTS)}), "
            "because one engine's quoting silently means something else in another"
        )
    if name not in DIALECTS:
        raise unknown_name("dialect", name, DIALECTS)
    return DIALECTS[name]
