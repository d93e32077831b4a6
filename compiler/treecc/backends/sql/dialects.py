"""The SQL dialects, as data. `syntax` explains each field."""

from __future__ import annotations

import math

from treecc.backends.sql.syntax import (
    ArraySyntax,
    BindingSyntax,
    DateParser,
    DatetimeSyntax,
    Dialect,
    EscapeStyle,
    Limits,
    NameRule,
    NameSyntax,
    NumberSyntax,
    SpecialCharacters,
    TextSyntax,
    TimeType,
    TrainingFunctions,
    UnknownDates,
)
from treecc.errors import TreeccError, option, unknown_name

_DOUBLED_QUOTE = {"'": "''"}
_BACKSLASHED = {"'": r"\'", "\\": r"\\"}
_BACKSLASHED_NAME = {"`": r"\`", "\\": r"\\", "\n": r"\n", "\r": r"\r"}
_CONTROLS_AND_BACKSLASH = r"[\x00-\x1f\x7f\\]"
_TRIM_ZEROS = "TRIM(TRAILING '0' FROM {0})"

# How NaN compares: above every number, or as in IEEE 754, where every comparison fails.
_NAN_IS_HIGHEST = math.inf
_NAN_IS_UNORDERED = math.nan

_DATE = TimeType(cast="CAST({0} AS DATE)", literal="DATE '{0}'")
_TIMESTAMP = TimeType(cast="CAST({0} AS TIMESTAMP)", literal="TIMESTAMP '{0}'")
_TIMESTAMPTZ = TimeType(cast="CAST({0} AS TIMESTAMPTZ)", literal="TIMESTAMPTZ '{0}+00'")
_LOCAL_TIME = "'^[-0-9]+[T0-9:. ]*'"  # matches ISO 8601 text up to its offset

_STRPTIME = {letter: f"%{letter}" for letter in "YymdHIMSpbB"}
_MYSQL_STYLE = _STRPTIME | {"M": "%i", "B": "%M", "f": "%f"}
_ORACLE_STYLE = {"Y": "YYYY", "m": "MM", "d": "DD", "H": "HH24", "I": "HH12", "M": "MI"}
_ORACLE_STYLE |= {"S": "SS", "p": "AM", "b": "Mon"}
_JAVA_STYLE = {"Y": "yyyy", "y": "yy", "m": "M", "d": "d", "H": "H", "I": "h", "M": "m", "S": "s"}
_JAVA_STYLE |= {"p": "a", "b": "MMM", "B": "MMMM"}

_ISO_TEXT = TimeType(cast="{0}", literal="'{0}'")

SQLITE = Dialect(
    name="sqlite",
    title="SQLite",
    # A misspelt name in double quotes would silently be a string.
    names=NameSyntax(quoted="`{0}`", escapes={"`": "``"}),
    texts=TextSyntax(
        escapes=_DOUBLED_QUOTE,
        special=SpecialCharacters(style=EscapeStyle.PIECES, character="char({0})"),
        cast="{0}",
        is_text="typeof({0}) = 'text'",
        matches=None,
        exact="{0} COLLATE BINARY",
        caseless="{0} COLLATE NOCASE",
    ),
    numbers=NumberSyntax(
        cast="CAST({0} AS REAL)",
        # All text sorts above all numbers, so for a number the first comparison settles it.
        # The plus stops SQLite from trying, on every row, to convert '' to the column's type.
        # The second comparison converts only well-formed text.
        guard=(
            "+{0} > '' COLLATE RTRIM AND {0} <> CAST({0} AS NUMERIC)"
            " /* text that is neither blank nor a number */"
        ),
        try_cast="CASE WHEN {0} = CAST({0} AS NUMERIC) THEN CAST({0} AS REAL) END",
        casts_infinity=False,
        from_boolean="{0}",
        suffix="",
        infinity="9e999",
        integer_bits=64,
    ),
    datetimes=DatetimeSyntax(unknown_type=UnknownDates.PARSE, date=_ISO_TEXT, timestamp=_ISO_TEXT),
    # json_array() takes only 127 arguments, and rounds constants to 15 digits.
    arrays=ArraySyntax(
        frame="'[' || {0} || ']'",
        element="json_extract({0}, '$[{1}]')",
        item="({0})",
        separator=" || ',' || ",
        constant_frame="'[{0}]'",
    ),
    binding=BindingSyntax(template="with", of_columns=True),
    limits=Limits(
        case_depth=8,  # before 3.46 the parser's stack holds 100 symbols, and a CASE takes six
        sum_terms=400,  # expressions nest 1,000 deep, and one in a subquery counts twice
    ),
    fence="LIMIT -1 OFFSET 0",
    boolean="{digit}",
    greatest="MAX({0})",
    replace_view="DROP VIEW IF EXISTS {0};\nCREATE VIEW {0} AS",
)

DUCKDB = Dialect(
    name="duckdb",
    title="DuckDB",
    names=NameSyntax(quoted='"{0}"', escapes={'"': '""'}),
    texts=TextSyntax(
        escapes=_DOUBLED_QUOTE,
        special=SpecialCharacters(style=EscapeStyle.PIECES, character="chr({0})"),
        cast="CAST({0} AS VARCHAR)",
        trim="TRIM({0}, ' ')",
        is_text="typeof({0}) SIMILAR TO 'VARCHAR|ENUM.*'",
        matches="regexp_matches({0}, {1})",
        without_trailing_zeros=_TRIM_ZEROS,
        exact='{0} COLLATE "C"',
        lowers_dotted_i=True,
    ),
    numbers=NumberSyntax(
        cast="CAST({0} AS DOUBLE)",
        try_cast="TRY_CAST({0} AS DOUBLE)",
        nan_compares_as=_NAN_IS_HIGHEST,
        clean="NULLIF({0}, 'NaN')",
        nan_texts=("nan", "-nan"),
        infinity="1e999",
    ),
    datetimes=DatetimeSyntax(
        unknown_type=UnknownDates.COMPARE,
        date=_DATE,
        timestamp=_TIMESTAMP,
        instant=_TIMESTAMPTZ,
        in_utc="({0} AT TIME ZONE 'UTC')",
        timestamp_from_text=f"CAST(regexp_extract({{0}}, {_LOCAL_TIME}) AS TIMESTAMP)",
        parser=DateParser(call="strptime({0}, {1})", directives=_STRPTIME | {"f": "%f"}),
    ),
    arrays=ArraySyntax(frame="[{0}]", element="{0}[{2}]"),
    binding=BindingSyntax(template="comprehension", of_trees=True),
    all_columns_except="* EXCLUDE ({0})",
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
    name="postgres",
    title="PostgreSQL",
    names=NameSyntax(quoted='"{0}"', escapes={'"': '""'}, ignore_case=False, significant_bytes=63),
    texts=TextSyntax(
        escapes=_DOUBLED_QUOTE,
        # E'' means the same under any standard_conforming_strings.
        special=SpecialCharacters(pattern=_CONTROLS_AND_BACKSLASH, literal="E'{0}'"),
        cast="CAST({0} AS TEXT)",
        is_text="pg_typeof({0}) IN ('text', 'varchar', 'bpchar')",
        matches="{0} ~ {1}",
        without_trailing_zeros=_TRIM_ZEROS,
        exact='{0} COLLATE "C"',
        lowers_by_collation=True,
    ),
    numbers=NumberSyntax(
        cast="CAST({0} AS FLOAT8)",
        # The literal takes the column's type. Unlike pg_typeof this is settled when planning, so
        # the planner never tries the other branch's cast on a constant.
        is_text="CAST(COALESCE(' 1', {0}) AS TEXT) = ' 1' /* the column is text */",
        casts_booleans=False,
        nan_compares_as=_NAN_IS_HIGHEST,
        clean="NULLIF({0}, 'NaN')",
        suffix="",
        result="{0}::float8",
        infinity="'Infinity'::float8",
    ),
    datetimes=DatetimeSyntax(
        unknown_type=UnknownDates.COMPARE,
        date=_DATE,
        timestamp=_TIMESTAMP,
        instant=_TIMESTAMPTZ,
        in_utc="({0} AT TIME ZONE 'UTC')",
        parser=DateParser(
            # Through UTC, or a time that daylight saving skips in the session's zone would move.
            call="(to_timestamp({0} || ' +00', {1} || ' TZH') AT TIME ZONE 'UTC')",
            directives=_ORACLE_STYLE | {"y": "YY", "B": "FMMonth", "f": "US"},
            first_year=1970,
        ),
    ),
    arrays=ArraySyntax(frame="ARRAY[{0}]::float8[]", element="{0}[{2}]"),
    binding=BindingSyntax(template="with", of_columns=True),
    fence="OFFSET 0",
    training=TrainingFunctions(
        type_name="pg_typeof(COALESCE({0}, NULL))::text",
        round="ROUND({0})",
        row_hash="hashtext(ROW({0})::text)",
        days="{0} - DATE '1970-01-01'",
        wall_clock_microseconds="ROUND(EXTRACT(EPOCH FROM {0}) * 1000000)",
        instant_microseconds="ROUND(EXTRACT(EPOCH FROM {0}) * 1000000)",
    ),
)

_MYSQL_NUMBER = "'^ *[-+]?[0-9]*[.]?[0-9]+(e[-+]?[0-9]+)? *$'"
_MYSQL_LOCAL_TIME = f"CAST(REGEXP_SUBSTR({{0}}, {_LOCAL_TIME}) AS DATETIME(6))"
# As -05:30. With no offset or with Z, it is 000:00.
_MYSQL_OFFSET = "INSERT(RPAD(REGEXP_REPLACE({0}, '^[-0-9]+[T0-9:. ]*Z?|:', ''), 5, '0'), 4, 0, ':')"
_MYSQL_TYPE = "JSON_TYPE(JSON_EXTRACT(JSON_ARRAY({0}), '$[0]'))"  # MariaDB says STRING of any date
_MYSQL_UTC = "(TIMESTAMP '1970-01-01 00:00:00' + INTERVAL UNIX_TIMESTAMP({0}) SECOND)"

MYSQL = Dialect(
    name="mysql",
    title="MySQL",
    names=NameSyntax(
        quoted="`{0}`",
        escapes={"`": "``"},
        rule=NameRule(
            broken_by=r"(?s).{65}|[\U00010000-\U0010ffff]|\s\Z",
            wording="a name has at most 64 characters, no emoji and no space at its end",
        ),
    ),
    texts=TextSyntax(
        escapes=_DOUBLED_QUOTE,
        wide_literal="_utf8mb4'{0}'",
        # Hex means the same under NO_BACKSLASH_ESCAPES.
        special=SpecialCharacters(
            pattern=_CONTROLS_AND_BACKSLASH, style=EscapeStyle.HEX, literal="_utf8mb4 X'{0}'"
        ),
        concatenation=None,
        cast="CONVERT({0} USING utf8mb4)",
        length="CHAR_LENGTH({0})",
        is_text="CHARSET({0}) <> 'binary'",
        matches="{0} REGEXP {1}",
        without_trailing_zeros=_TRIM_ZEROS,
        exact="{0} COLLATE utf8mb4_bin",
        exact_by_default=False,
        with_trailing_spaces="CAST({0} AS BINARY)",
        lowers_dotted_i=True,
    ),
    numbers=NumberSyntax(
        cast="CAST({0} AS DOUBLE)",
        guard=(
            f"CHARSET({{0}}) <> 'binary' AND NOT (CAST({{0}} AS CHAR) REGEXP {_MYSQL_NUMBER}"
            " AND TRIM({0}) = CAST({0} AS DOUBLE))"
            " /* text that is not a number, or an enum, which is cast to its index */"
        ),
        casts_infinity=False,
        from_boolean="{0}",
    ),
    datetimes=DatetimeSyntax(
        unknown_type=UnknownDates.PARSE,
        date=_DATE,
        timestamp=TimeType(cast="CAST({0} AS DATETIME(6))", literal="TIMESTAMP '{0}'"),
        in_utc=_MYSQL_UTC,
        timestamp_from_text=_MYSQL_LOCAL_TIME,
        utc_from_text=f"({_MYSQL_LOCAL_TIME} - INTERVAL {_MYSQL_OFFSET} HOUR_MINUTE)",
        parser=DateParser(call="STR_TO_DATE({0}, {1})", directives=_MYSQL_STYLE, first_year=1970),
        is_instant=f"{_MYSQL_TYPE} = 'TIMESTAMP' AND UNIX_TIMESTAMP({{0}}) > 0",
        may_be_instant=(
            f"CHARSET({{0}}) = 'binary' AND {_MYSQL_TYPE} = 'STRING' AND INSTR({{0}}, ':')"
            f" AND UNIX_TIMESTAMP({{0}}) > 0 AND {_MYSQL_UTC} <> {{0}}"
        ),
        is_zero_date="DAYOFMONTH({0}) = 0",
    ),
    arrays=ArraySyntax(
        frame="JSON_ARRAY({0})", element="CAST(JSON_EXTRACT({0}, '$[{1}]') AS DOUBLE)"
    ),
    binding=BindingSyntax(template="json_table"),
    fence="LIMIT 18446744073709551615",
)

SPARK = Dialect(
    name="spark",
    title="Spark",
    names=NameSyntax(
        quoted="`{0}`",
        escapes={"`": "``"},
        rule=NameRule(broken_by=r"\$\{", wording="${...} in a name is replaced by a setting"),
    ),
    texts=TextSyntax(
        escapes=_BACKSLASHED,
        special=SpecialCharacters(pattern=r"[\x00-\x1f\x7f]|\$(?=\{)"),
        cast="CAST({0} AS STRING)",
        is_text="typeof({0}) LIKE 'string%'",
        matches="{0} RLIKE {1}",
        without_trailing_zeros=_TRIM_ZEROS,
    ),
    numbers=NumberSyntax(
        cast="CAST({0} AS DOUBLE)",
        nan_compares_as=_NAN_IS_HIGHEST,
        clean="NANVL({0}, NULL)",
        infinity="DOUBLE('Infinity')",
    ),
    datetimes=DatetimeSyntax(
        unknown_type=UnknownDates.GUARD,
        date=_DATE,
        timestamp=TimeType(cast="CAST({0} AS TIMESTAMP_NTZ)", literal="TIMESTAMP_NTZ '{0}'"),
        instant=TimeType(cast="CAST({0} AS TIMESTAMP)", literal="TIMESTAMP '{0}Z'"),
        in_utc="(TIMESTAMP_NTZ '1970-01-01' + unix_micros({0}) * INTERVAL '0.000001' SECOND)",
        parser=DateParser(
            call="to_timestamp_ntz({0}, {1})",
            directives=_JAVA_STYLE | {"f": "SSSSSS"},
            first_year=2000,
        ),
        is_instant="typeof({0}) = 'timestamp'",
    ),
    arrays=ArraySyntax(frame="array({0})", element="{0}[{1}]"),
    binding=BindingSyntax(template="transform"),
    limits=Limits(sum_terms=100, compiled_leaves=300),
    all_columns_except="* EXCEPT ({0})",
    training=TrainingFunctions(
        type_name="typeof({0})",
        round="RINT({0})",
        row_hash="xxhash64({0})",
        days="unix_date({0})",
        wall_clock_microseconds="timestampdiff(MICROSECOND, TIMESTAMP_NTZ '1970-01-01', {0})",
        instant_microseconds="unix_micros({0})",
    ),
)

SQLSERVER = Dialect(
    name="sqlserver",
    title="SQL Server",
    names=NameSyntax(
        quoted="[{0}]",
        escapes={"]": "]]"},
        rule=NameRule(broken_by=r"(?s).{129}", wording="a name has at most 128 characters"),
    ),
    texts=TextSyntax(
        escapes=_DOUBLED_QUOTE,
        literal="N'{0}'",
        special=SpecialCharacters(style=EscapeStyle.PIECES, character="NCHAR({0})"),
        concatenation="+",
        cast="CAST({0} AS NVARCHAR(MAX))",
        length="LEN({0})",
        # ISNULL gives the column's type, and only text keeps the sign.
        is_text="CONCAT(ISNULL(NULLIF({0}, {0}), '+0'), '') LIKE '+%'",
        matches=None,
        # Before 2022 RTRIM takes only spaces.
        without_trailing_zeros="REPLACE(RTRIM(REPLACE({0}, '0', ' ')), ' ', '0')",
        exact="{0} COLLATE Latin1_General_BIN2",
        exact_by_default=False,
        with_trailing_spaces="{0} + '|'",
        lowers_dotted_i=True,
    ),
    numbers=NumberSyntax(
        cast="CAST({0} AS FLOAT)",
        guard="LEN({0}) = 0 /* blank text, which is cast to 0 */",  # other bad text is an error
        casts_infinity=False,
        subnormals=False,
    ),
    datetimes=DatetimeSyntax(
        unknown_type=UnknownDates.GUARD,
        date=TimeType(cast="CAST({0} AS DATE)", literal="CAST('{0}' AS DATE)"),
        timestamp=TimeType(cast="CAST({0} AS DATETIME2)", literal="CAST('{0}' AS DATETIME2)"),
        instant=TimeType(
            cast="CAST({0} AS DATETIMEOFFSET)", literal="CAST('{0}' AS DATETIMEOFFSET)"
        ),
        in_utc="CAST(SWITCHOFFSET({0}, 0) AS DATETIME2)",
        utc_from_text="CAST(SWITCHOFFSET(CAST({0} AS DATETIMEOFFSET), 0) AS DATETIME2)",
        printed="CONVERT(NVARCHAR(MAX), {0}, 126)",
    ),
    arrays=ArraySyntax(
        frame="'[' + {0} + ']'",
        element="CAST(JSON_VALUE({0}, '$[{1}]') AS FLOAT)",
        item="CONVERT(VARCHAR(30), {0}, 3)",
        separator=" + ',' + ",
        constant_frame="'[{0}]'",
    ),
    binding=BindingSyntax(template="apply", of_columns=True),
    limits=Limits(
        case_depth=7,  # of 10: a condition may hold three more, as IIF and COALESCE count too
        names_and_constants=65_535,
    ),
    boolean="CAST({digit} AS BIT)",
    greatest=None,  # it came only in 2022
    replace_view="CREATE OR ALTER VIEW {0} AS",
)

# Its casts need the seconds, and a colon in the offset.
_BIGQUERY_TIME = r"REGEXP_REPLACE({0}, r'^(.{{16}})$|(:..:.*[-+]..)(\d\d)$', r'\1\2:\3')"
_BIGQUERY_TIME = f"REGEXP_REPLACE({_BIGQUERY_TIME}, ':$', ':00')"

BIGQUERY = Dialect(
    name="bigquery",
    title="BigQuery",
    names=NameSyntax(quoted="`{0}`", escapes=_BACKSLASHED_NAME),
    texts=TextSyntax(
        escapes=_BACKSLASHED,
        cast="CAST({0} AS STRING)",
        trim="TRIM({0}, ' ')",
        is_text="TYPEOF({0}) = 'STRING'",
        matches="REGEXP_CONTAINS({0}, {1})",
    ),
    numbers=NumberSyntax(
        cast="CAST({0} AS FLOAT64)",
        from_boolean="CAST({0} AS INT64)",
        casts_booleans=False,
        nan_compares_as=_NAN_IS_UNORDERED,
        clean="IF(IS_NAN({0}), NULL, {0})",
        suffix="",
        infinity="CAST('inf' AS FLOAT64)",
        integer_bits=64,
    ),
    datetimes=DatetimeSyntax(
        unknown_type=UnknownDates.CAST,
        date=_DATE,
        timestamp=TimeType(cast="CAST({0} AS DATETIME)", literal="DATETIME '{0}'"),
        instant=TimeType(cast="CAST({0} AS TIMESTAMP)", literal="TIMESTAMP '{0}+00'"),
        in_utc="DATETIME({0})",
        timestamp_from_text=(
            f"SAFE_CAST(REGEXP_EXTRACT({_BIGQUERY_TIME}, {_LOCAL_TIME}) AS DATETIME)"
        ),
        utc_from_text=f"DATETIME(SAFE_CAST({_BIGQUERY_TIME} AS TIMESTAMP))",
        parser=DateParser(call="PARSE_DATETIME({1}, {0})", directives=_STRPTIME),
    ),
    arrays=ArraySyntax(frame="[{0}]", element="{0}[OFFSET({1})]"),
    binding=BindingSyntax(template="unnest", of_columns=True),
    limits=Limits(query_bytes=1_024_000, view_characters=256_000),
    all_columns_except="* EXCEPT ({0})",
)

_SNOWFLAKE_TYPE = "TYPEOF(TO_VARIANT({0}))"

SNOWFLAKE = Dialect(
    name="snowflake",
    title="Snowflake",
    names=NameSyntax(quoted='"{0}"', escapes={'"': '""'}, ignore_case=False),
    texts=TextSyntax(
        escapes=_DOUBLED_QUOTE | {"\\": r"\\"},
        cast="CAST({0} AS VARCHAR)",
        is_text=f"{_SNOWFLAKE_TYPE} = 'VARCHAR'",
        matches="REGEXP_INSTR({0}, {1}) > 0",
        without_trailing_zeros="RTRIM({0}, '0')",
        lowers_dotted_i=True,
    ),
    numbers=NumberSyntax(
        cast="CAST({0} AS DOUBLE)",
        casts_booleans=False,
        nan_compares_as=_NAN_IS_HIGHEST,
        clean="NULLIF({0}, 'NaN'::FLOAT)",
        result="{0}::FLOAT",
        infinity="'inf'::FLOAT",
    ),
    datetimes=DatetimeSyntax(
        unknown_type=UnknownDates.GUARD,
        date=TimeType(cast="CAST({0} AS DATE)", literal="'{0}'::DATE"),
        timestamp=TimeType(cast="CAST({0} AS TIMESTAMP_NTZ)", literal="'{0}'::TIMESTAMP_NTZ"),
        instant=TimeType(cast="CAST({0} AS TIMESTAMP_TZ)", literal="'{0} +00:00'::TIMESTAMP_TZ"),
        in_utc="CONVERT_TIMEZONE('UTC', {0})::TIMESTAMP_NTZ",
        parser=DateParser(
            call="TO_TIMESTAMP_NTZ({0}, {1})", directives=_ORACLE_STYLE | {"B": "MMMM", "f": "FF"}
        ),
        # A typed timestamp prints in the session's format, by default to the millisecond.
        printed=(
            f"IFF({_SNOWFLAKE_TYPE} = 'VARCHAR', {{0}}::VARCHAR,"
            " TO_VARCHAR({0}::TIMESTAMP_NTZ, 'YYYY-MM-DD HH24:MI:SS.FF6'))"
        ),
        is_instant=f"{_SNOWFLAKE_TYPE} IN ('TIMESTAMP_LTZ', 'TIMESTAMP_TZ')",
    ),
    arrays=ArraySyntax(frame="[{0}]", element="{0}[{1}]::FLOAT"),
    binding=BindingSyntax(
        template="objects", reference="{stage}:{name}", number_reference="{stage}:{name}::FLOAT"
    ),
    all_columns_except="* EXCLUDE ({0})",
)

CLICKHOUSE = Dialect(
    name="clickhouse",
    title="ClickHouse",
    names=NameSyntax(quoted="`{0}`", escapes=_BACKSLASHED_NAME, ignore_case=False),
    texts=TextSyntax(
        escapes=_BACKSLASHED,
        special=SpecialCharacters(character=r"\x{0:02x}"),
        cast="toString({0})",
        is_text="match(toTypeName({0}), 'String|Enum')",
        matches="match({0}, {1})",
    ),
    numbers=NumberSyntax(
        cast="CAST({0} AS Nullable(Float64))",
        checked_cast="({0} * 1.0)",  # arithmetic refuses text and enums
        from_boolean="toUInt8({0})",
        nan_compares_as=_NAN_IS_UNORDERED,
        clean="if(isNaN({0}), NULL, {0})",
        nan_texts=("nan", "-nan"),
        suffix="",
        infinity="inf",
        integer_bits=64,
    ),
    datetimes=DatetimeSyntax(
        unknown_type=UnknownDates.COMPARE,
        # Its plain types start in 1970.
        date=TimeType(cast="CAST({0} AS Nullable(Date32))", literal="toDate32('{0}')"),
        timestamp=TimeType(cast="toDateTime64({0}, 6)", literal="toDateTime64('{0}', 6)"),
        instant=TimeType(cast="toDateTime64({0}, 6)", literal="toDateTime64('{0}', 6, 'UTC')"),
        in_utc="toDateTime64(toString({0}, 'UTC'), 6)",
        timestamp_from_text=f"parseDateTime64BestEffortOrNull(extract({{0}}, {_LOCAL_TIME}), 6)",
        utc_from_text="toDateTime64(toString(parseDateTime64BestEffortOrNull({0}, 6, 'UTC')), 6)",
        parser=DateParser(
            call="parseDateTime64InJodaSyntaxOrNull({0}, {1})",
            directives=_JAVA_STYLE,
            first_year=1970,
        ),
        is_instant="match(toTypeName({0}), 'DateTime.*\\'')",  # its type names a zone
    ),
    arrays=ArraySyntax(frame="[{0}]", element="{0}[{2}]"),
    binding=BindingSyntax(template="array_map", reference="{stage}.{position}"),
    limits=Limits(case_depth=30, sum_terms=100),
    all_columns_except="* EXCEPT ({0})",
)

_TRINO_TIME = r"regexp_replace(REPLACE({0}, 'T', ' '), '(\.\d{{6}})\d+', '$1')"  # or it would round

TRINO = Dialect(
    name="trino",
    title="Trino",
    names=NameSyntax(quoted='"{0}"', escapes={'"': '""'}),
    texts=TextSyntax(
        escapes=_DOUBLED_QUOTE,
        special=SpecialCharacters(style=EscapeStyle.PIECES, character="chr({0})"),
        cast="CAST({0} AS VARCHAR)",
        trim="TRIM(' ' FROM {0})",
        is_text="typeof({0}) LIKE '%char%'",
        matches="regexp_like({0}, {1})",
        without_trailing_zeros=_TRIM_ZEROS,
        lowers_dotted_i=True,
    ),
    numbers=NumberSyntax(
        cast="CAST({0} AS DOUBLE)",
        casts_infinity=False,
        nan_compares_as=_NAN_IS_UNORDERED,
        clean="IF(is_nan({0}), NULL, {0})",
        infinity="infinity()",
        integer_bits=64,
    ),
    datetimes=DatetimeSyntax(
        unknown_type=UnknownDates.COMPARE,
        date=_DATE,
        timestamp=TimeType(cast="CAST({0} AS TIMESTAMP(6))", literal="TIMESTAMP '{0}'"),
        instant=TimeType(
            cast="CAST({0} AS TIMESTAMP(6) WITH TIME ZONE)", literal="TIMESTAMP '{0} UTC'"
        ),
        in_utc="CAST({0} AT TIME ZONE 'UTC' AS TIMESTAMP(6))",
        timestamp_from_text=f"CAST({_TRINO_TIME} AS TIMESTAMP(6))",
        # Text without an offset is in UTC, and not in the session's zone.
        utc_from_text=(
            f"CAST(CAST({_TRINO_TIME} || IF(regexp_like({{0}}, ':.*[-+Z]'), '', ' UTC')"
            " AS TIMESTAMP(6) WITH TIME ZONE) AT TIME ZONE 'UTC' AS TIMESTAMP(6))"
        ),
        # Its parser keeps only milliseconds.
        parser=DateParser(
            call="date_parse({0}, {1})",
            directives={letter: _MYSQL_STYLE[letter] for letter in _STRPTIME},
            first_year=1970,
        ),
        is_instant="typeof({0}) LIKE '%with time zone'",
    ),
    arrays=ArraySyntax(frame="ARRAY[{0}]", element="{0}[{2}]"),
    binding=BindingSyntax(template="rows", reference="{stage}[{position}]", of_columns=True),
    limits=Limits(case_depth=30, sum_terms=50, stage_leaves=200),
)

DIALECTS = {
    dialect.name: dialect
    for dialect in (
        *(SQLITE, DUCKDB, POSTGRES, MYSQL, SPARK),
        *(SQLSERVER, BIGQUERY, SNOWFLAKE, CLICKHOUSE, TRINO),
    )
}


def dialect_named(name: str | None) -> Dialect:
    """Return the dialect that the user named, or raise an error that lists them."""
    if name is None:
        raise TreeccError(
            f"SQL needs {option('dialect')} ({', '.join(DIALECTS)}), "
            "because one engine's quoting silently means something else in another"
        )
    if name not in DIALECTS:
        raise unknown_name("dialect", name, DIALECTS)
    return DIALECTS[name]
