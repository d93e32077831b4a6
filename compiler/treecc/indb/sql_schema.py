"""Finds the names and types of a user's table, so that SQL can be fitted to it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from treecc.backends.sql import literals
from treecc.backends.sql.dialects import DIALECTS, DUCKDB, SPARK, SQLITE
from treecc.backends.sql.schema import Storage, TableColumn, typed_column
from treecc.backends.sql.syntax import Dialect
from treecc.errors import TreeccError, option, option_name, unknown_name
from treecc.tables.readers.databases import is_url, read_only_connection, redact

if TYPE_CHECKING:
    from sqlalchemy import Connection

_SQLALCHEMY_NAMES = {
    "postgresql": "postgres",
    "mariadb": "mysql",
    "mssql": "sqlserver",
    "clickhousedb": "clickhouse",
    "awsathena": "trino",
}
# Names such as current_date or user would be values without quotes, and so raise no error.
_PLAIN_NAME = re.compile(r"(?!(current|local|utc_|sys|\w*user$|(true|false|null)$))[a-z][a-z0-9_]*")


class Reflected(NamedTuple):
    """What a database says about one of its tables."""

    dialect: str
    table: str  # as the database spells it
    columns: tuple[TableColumn, ...]


def fitted_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the SQL backend's options, with `url` and `like` replaced by a dialect and schema."""
    given = dict(options)
    url, like = given.pop("url", None), given.pop("like", None)
    if url is not None and not is_url(url):
        raise TreeccError(f"{option_name('url')} takes a URL such as sqlite:///file.db")
    if like is not None and not isinstance(like, str):
        if url is not None:
            with read_only_connection(url) as connection:
                given = _with_dialect(given, dialect_of(connection).name)
        return given | {"schema": _frame_columns(like)}
    if url is None:
        if like is not None:
            raise TreeccError(f"to find the table {like!r}, give {option('url')}")
        return given
    name = like or given.get("table")
    if name is None:
        raise TreeccError(f"name the table to fit, with {option('like')} or {option('table')}")
    found = reflect(url, name)
    if given.get("table") == name:
        given["table"] = found.table
    return _with_dialect(given, found.dialect) | {"schema": found.columns}


def reflect(url: object, table: str) -> Reflected:
    """Look a table up, and return the names and types of its columns."""
    with read_only_connection(url) as connection:
        dialect = dialect_of(connection)
        parts = _located(connection, table, url)
        name = ".".join(map(_quoted_if_ambiguous, parts))
        quoted = literals.qualified(dialect, name)
        if dialect is SQLITE:
            columns = _sqlite_columns(connection, parts, quoted)
        else:
            columns = [typed_column(dialect, *each) for each in _types(connection, parts, quoted)]
        bare = _bare_names(connection, [column.name for column in columns], quoted)
    columns = [column._replace(needs_quotes=column.name not in bare) for column in columns]
    return Reflected(dialect.name, name, tuple(columns))


def _quoted_if_ambiguous(part: str) -> str:
    """Return one part of a dotted name, in double quotes if it holds a dot or a quote."""
    return '"' + part.replace('"', '""') + '"' if re.search('[."]', part) else part


def dialect_of(connection: Connection) -> Dialect:
    """Return the dialect of a connection, or raise an error if treecc has none for it."""
    name = _SQLALCHEMY_NAMES.get(connection.dialect.name, connection.dialect.name)
    if name not in DIALECTS:
        raise TreeccError(
            f"treecc writes no SQL for {name}; its dialects are {', '.join(DIALECTS)}"
        )
    return DIALECTS[name]


def _with_dialect(options: dict[str, Any], dialect: str) -> dict[str, Any]:
    """Return the options with the connection's dialect. Refuse another that the user gave."""
    if (given := options.get("dialect")) not in (None, dialect):
        raise TreeccError(f"{option('dialect', given)} does not go with a URL of {dialect}")
    return options | {"dialect": dialect}


def _located(connection: Connection, table: str, url: object) -> list[str]:
    """Return the parts of the table's stored name. Case is ignored if only one table matches."""
    import sqlalchemy

    inspector = sqlalchemy.inspect(connection)

    def names_in(schema: str | None) -> list[str]:
        names = [*inspector.get_table_names(schema), *inspector.get_view_names(schema)]
        return [_stored_name(connection, name) for name in names]

    *path, name = [table] if table in names_in(None) else literals.name_parts(table)
    schema = ".".join(path) or None
    names = names_in(schema)
    alike = [each for each in names if each.casefold() == name.casefold()]
    if name not in names and len(alike) == 1:
        return [*path, alike[0]]
    if name in names or inspector.has_table(name, schema):
        return [*path, name]
    if not names:
        raise TreeccError(f"unknown table {table!r}; {redact(url)} has none there")
    raise unknown_name("table", name, names)


def _stored_name(connection: Connection, name: str) -> str:
    """Return a name as it is stored. SQLAlchemy shows Snowflake's capitals in lower case."""
    dialect = connection.dialect
    return dialect.denormalize_name(name) if dialect.requires_name_normalize else name


def _types(connection: Connection, parts: Sequence[str], quoted: str) -> list[tuple[str, str]]:
    """Return each column's name, with the engine's name for its type."""
    import sqlalchemy

    if connection.dialect.name == DUCKDB.name:
        return [(row[0], row[1]) for row in connection.exec_driver_sql(f"DESCRIBE {quoted}")]
    if connection.dialect.name == "postgresql":  # the driver names a domain's base type
        result = connection.exec_driver_sql(f"SELECT * FROM {quoted} LIMIT 0")
        codes = [(column[0], column[1]) for column in result.cursor.description]
        names = ", ".join(f"format_type({code}, NULL)" for _, code in codes)
        found = connection.exec_driver_sql(f"SELECT {names}").one()
        return [(name, type_name) for (name, _), type_name in zip(codes, found, strict=True)]
    *path, table = parts
    types = []
    for column in sqlalchemy.inspect(connection).get_columns(table, ".".join(path) or None):
        is_known = not isinstance(column["type"], sqlalchemy.types.NullType)
        type_name = column["type"].compile(connection.dialect) if is_known else "unknown"
        types.append((_stored_name(connection, column["name"]), type_name))
    return types


def _sqlite_columns(connection: Connection, parts: Sequence[str], quoted: str) -> list[TableColumn]:
    """Return a table's columns. SQLite enforces no type, so numeric ones are searched for text."""
    *path, name = (literals.identifier(SQLITE, part) for part in parts)
    pragma = "PRAGMA " + "".join(f"{schema}." for schema in path)
    declared = connection.exec_driver_sql(f"{pragma}table_xinfo({name})").all()
    listed = connection.exec_driver_sql(f"{pragma}table_list({name})")
    is_strict = listed.returns_rows and any(row.strict for row in listed)
    tests = [f"MAX(typeof({literals.identifier(SQLITE, row.name)}) = 'text')" for row in declared]
    has_text = connection.exec_driver_sql(f"SELECT {', '.join(tests)} FROM {quoted}").one()
    columns = []
    for row, is_mixed in zip(declared, has_text, strict=True):
        is_numeric = re.search("(?i)int|real|floa|doub|num|dec|bool", row.type)
        if re.search("(?i)char|clob|text", row.type) and "int" not in row.type.lower():
            storage = Storage.TEXT
        else:
            storage = Storage.DECIMAL if is_numeric and not is_mixed else Storage.ANY
        columns.append(TableColumn(row.name, storage, row.type, is_enforced=is_strict))
    return columns


def _bare_names(connection: Connection, names: Sequence[str], table: str) -> set[str]:
    """Return the names that need no quotes. A query checks that none of them is a keyword."""
    from sqlalchemy.exc import DBAPIError

    preparer = connection.dialect.identifier_preparer
    plain = [name for name in names if _PLAIN_NAME.fullmatch(name) and preparer.quote(name) == name]
    if not plain or connection.dialect.requires_name_normalize:
        return set()
    tests = ", ".join(f"CASE WHEN {name} IS NULL THEN 1 END" for name in plain)
    try:
        connection.exec_driver_sql(f"SELECT {tests} FROM {table} WHERE 1 = 0")
    except DBAPIError:
        return set()
    return set(plain)


def _frame_columns(frame: Any) -> tuple[TableColumn, ...]:
    """Return the columns of the table that the frame would be stored as."""
    import pandas as pd
    import pyarrow as pa

    if hasattr(frame, "sparkSession"):
        return tuple(typed_column(SPARK, name, type_name) for name, type_name in frame.dtypes)
    if isinstance(frame, pd.DataFrame):
        types = {str(name): _arrow_type(cells) for name, cells in frame.items()}
    elif hasattr(frame, "__arrow_c_stream__"):
        types = {field.name: field.type for field in pa.RecordBatchReader.from_stream(frame).schema}
    else:
        kind = type(frame).__name__
        raise TreeccError(f"{option_name('like')} takes a table's name or a frame, not {kind}")
    return tuple(TableColumn(name, _storage(held), str(held)) for name, held in types.items())


def _arrow_type(cells: Any) -> Any:
    """Return the Arrow type of a column's cells, or the null type if they share none."""
    import pyarrow as pa

    try:
        return pa.array(cells, from_pandas=True).type
    except (pa.ArrowException, OverflowError):  # cells of several types
        return pa.null()


def _storage(held: Any) -> Storage:
    """Return how a database would store a column of this Arrow type."""
    from pyarrow import types

    if types.is_timestamp(held):
        return Storage.INSTANT if held.tz else Storage.TIMESTAMP
    if types.is_dictionary(held):  # stored as an enum, or as its values
        values = _storage(held.value_type)
        return Storage.PRINTABLE if values is Storage.TEXT else values
    tests = {
        types.is_null: Storage.ANY,
        types.is_integer: Storage.INTEGER,
        types.is_decimal: Storage.DECIMAL,
        types.is_float64: Storage.FLOAT,
        types.is_floating: Storage.FLOAT32,
        types.is_boolean: Storage.BOOLEAN,
        types.is_date: Storage.DATE,
        types.is_string: Storage.TEXT,
        types.is_large_string: Storage.TEXT,
        types.is_string_view: Storage.TEXT,
    }
    return next((storage for test, storage in tests.items() if test(held)), Storage.UNREADABLE)
