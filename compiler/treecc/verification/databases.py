"""Runs SQL artifacts on real databases.

A sample is stored as a loader would store it, in a table that lasts only as long as the connection.
"""

from __future__ import annotations

import importlib.util
import json
import math
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import replace
from datetime import date, datetime
from enum import Enum, auto
from itertools import compress
from operator import itemgetter
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from treecc.backends.sql import literals
from treecc.backends.sql.dialects import (
    BIGQUERY,
    CLICKHOUSE,
    DUCKDB,
    MYSQL,
    POSTGRES,
    SPARK,
    SQLITE,
    SQLSERVER,
    TRINO,
)
from treecc.backends.sql.syntax import Dialect
from treecc.errors import TreeccError, option
from treecc.indb.sql_schema import dialect_of
from treecc.ir import Feature, Kind, ModelIR, Output, ParseOptions, ValueType
from treecc.ir.parsing import datetime_at, parse_cell
from treecc.tables.readers.databases import database_errors, open_engine, redact_message, url_text
from treecc.verification.artifacts import ArtifactError
from treecc.verification.reference import Answers, Refusal
from treecc.verification.samples import UNREADABLE, Sample, parsed, spread

_MAX_MESSAGE = 300
_NULL = Refusal("NULL")
_UNSTORABLE = object()  # in place of a cell that its column cannot hold
_ONLY_OWN_TABLES = (CLICKHOUSE.name, TRINO.name)  # treecc makes no temporary table there


class SqlType(Enum):
    TEXT = auto()
    INTEGER = auto()
    DOUBLE = auto()
    BOOLEAN = auto()
    DATE = auto()
    TIMESTAMP = auto()
    INSTANT = auto()


_CATEGORY_TYPES = {bool: SqlType.BOOLEAN, int: SqlType.INTEGER, float: SqlType.DOUBLE}
_SQLITE_TYPES = {
    SqlType.INTEGER: "INTEGER",
    SqlType.BOOLEAN: "INTEGER",
    SqlType.DOUBLE: "REAL",
}


class StoredColumn(NamedTuple):
    type: SqlType
    cells: list[Any]


class StoredTable(NamedTuple):
    """A sample in one of the ways that a database may hold it."""

    title: str  # for the report; empty for the usual way
    positions: NDArray[np.intp]  # the rows of the sample that the database can hold
    columns: dict[str, StoredColumn]


Columns = Mapping[str, StoredColumn]
Evaluate = Callable[[Sequence[str]], list[list[Any]]]
"""Gives each expression's value on each row."""


class Database(Protocol):
    dialect: Dialect

    def table(self, columns: Columns) -> AbstractContextManager[str]:
        """Create a temporary table, and give its name in SQL."""

    def query(self, sql: str) -> Sequence[Sequence[Any]]:
        """Return the rows of a query, or raise ArtifactError if the database rejects it."""


def unavailable(dialect: str) -> str | None:
    """Return why a dialect cannot run inside this process, or None if it can."""
    if dialect == DUCKDB.name and not importlib.util.find_spec("duckdb"):
        return "install treecc[duckdb]"
    if dialect == BIGQUERY.name:
        return "treecc has no runner for it"
    if dialect in _ONLY_OWN_TABLES:
        return f"needs {option('url')} and {option('table')}"
    if dialect == SPARK.name:
        return "needs a session: treecc.verify(model, spark=session)"
    return None if dialect in (SQLITE.name, DUCKDB.name) else f"needs {option('url')}"


@contextmanager
def embedded(dialect: str) -> Iterator[Database]:
    """Open SQLite or DuckDB in memory."""
    if dialect == SQLITE.name:
        import sqlite3

        with closing(sqlite3.connect(":memory:")) as sqlite:
            sqlite.execute("PRAGMA temp_store = MEMORY")
            yield _SQLite(sqlite)
    else:
        import duckdb

        with duckdb.connect() as connection:
            connection.execute("SET enable_progress_bar = false")
            yield _DuckDB(connection)


@contextmanager
def connected(url: str) -> Iterator[Database]:
    """Connect to the user's database. Nothing is committed, and no temporary table remains."""
    with database_errors(url):
        # DuckDB takes the rows from memory; the others would refuse even a temporary table.
        engine = open_engine(url, read_only=url_text(url).startswith(DUCKDB.name))
        try:
            with engine.connect() as connection:
                dialect = dialect_of(connection)
                if dialect.name in _ONLY_OWN_TABLES:
                    raise TreeccError(
                        f"on {dialect.title} the SQL runs only on your own table; "
                        f"give {option('table')}, and no data"
                    )
                if dialect in (SQLITE, DUCKDB):
                    driver = connection.connection.driver_connection
                    yield _SQLite(driver) if dialect is SQLITE else _DuckDB(driver)
                else:
                    yield _Server(dialect, connection, url)
        finally:
            engine.dispose()


@contextmanager
def loaded(database: Database, columns: Columns, count: int) -> Iterator[Evaluate]:
    """Store `count` rows, and give a function that evaluates expressions on them, in order."""
    key = _fresh_name()
    quoted_key = literals.identifier(database.dialect, key)
    numbered = {key: StoredColumn(SqlType.INTEGER, list(range(count))), **columns}
    with database.table(numbered) as table:

        def evaluate(expressions: Sequence[str]) -> list[list[Any]]:
            selected = [f"{text}\nAS result_{n}" for n, text in enumerate(expressions)]
            select = f"SELECT {quoted_key},\n{', '.join(selected)} FROM {table}"
            rows = sorted(database.query(select), key=itemgetter(0))
            if len(rows) != count or len(rows[0]) != len(expressions) + 1:
                raise ArtifactError("it is not an expression with one value for each row")
            return [list(map(itemgetter(n + 1), rows)) for n in range(len(expressions))]

        yield evaluate


def as_answers(output: Output, returns: str, values: Sequence[Any]) -> Answers:
    """Return the answers in the values of an expression that was compiled with `returns`."""

    def each(read: Callable[[Any], Any]) -> list[Any]:
        return [_NULL if value is None else read(value) for value in values]

    if returns == "leaf":
        return Answers(leaves=each(lambda leaf: (leaf,)))
    if returns == "probabilities":
        return Answers(probabilities=each(_array))
    if output.label_type is ValueType.BOOLEAN:  # some engines return 0 and 1
        return Answers(each(lambda flag: bool(flag) if flag in (0, 1) else flag))
    return Answers([_NULL if value is None else value for value in values])


def _array(value: Any) -> Any:
    """Return an array of probabilities, which some engines give as JSON text."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        return value


class _SQLite:
    dialect = SQLITE

    def __init__(self, connection: Any) -> None:
        self._connection = connection

    @contextmanager
    def table(self, columns: Columns) -> Iterator[str]:
        name = _fresh_name()
        declared, cells = [], []
        for column_name, (column_type, values) in columns.items():
            sql_type = _SQLITE_TYPES.get(column_type, "TEXT")
            declared.append(f"{literals.identifier(SQLITE, column_name)} {sql_type}")
            is_datetime = sql_type == "TEXT" and column_type is not SqlType.TEXT
            cells.append([value and str(value) for value in values] if is_datetime else values)
        self._connection.execute(f"CREATE TEMP TABLE {name} ({', '.join(declared)})")
        try:
            insert = f"INSERT INTO {name} VALUES ({', '.join('?' * len(cells))})"
            self._connection.executemany(insert, zip(*cells, strict=True))
            yield name
        finally:
            self._connection.execute(f"DROP TABLE {name}")

    def query(self, sql: str) -> Sequence[Sequence[Any]]:
        with _rejections(self._connection.Error), closing(self._connection.execute(sql)) as rows:
            # Row by row, so that a signal is heard while a large ensemble runs.
            return [row for row in rows]  # noqa: C416


class _DuckDB:
    dialect = DUCKDB

    def __init__(self, connection: Any) -> None:
        self._connection = connection

    @contextmanager
    def table(self, columns: Columns) -> Iterator[str]:
        name = _fresh_name()
        self._connection.register(name, _arrow_table(columns))
        try:
            yield name
        finally:
            self._connection.unregister(name)

    def query(self, sql: str) -> Sequence[Sequence[Any]]:
        import duckdb

        with _rejections(duckdb.Error):
            return list(self._connection.execute(sql).fetchall())


class Spark:
    dialect = SPARK

    def __init__(self, session: Any) -> None:
        self._session = session

    @contextmanager
    def table(self, columns: Columns) -> Iterator[str]:
        from pyspark.sql.pandas.types import from_arrow_schema

        name, table = _fresh_name(), _arrow_table(columns)
        schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
        self._session.createDataFrame(table, schema).createTempView(name)
        try:
            yield name
        finally:
            self._session.catalog.dropTempView(name)

    def query(self, sql: str) -> Sequence[Sequence[Any]]:
        from pyspark.errors import PySparkException

        with _rejections(PySparkException):
            return list(self._session.sql(sql).collect())


class _Server:
    """The user's own database, through SQLAlchemy."""

    def __init__(self, dialect: Dialect, connection: Any, url: str) -> None:
        self.dialect, self._connection, self._url = dialect, connection, url
        if dialect is POSTGRES:
            connection.exec_driver_sql("SET LOCAL jit = off")  # it takes seconds on a large CASE

    @contextmanager
    def table(self, columns: Columns) -> Iterator[str]:
        import sqlalchemy as sa

        by_name = self.dialect is SQLSERVER  # which marks a temporary table with #
        types = self._types()
        table = sa.Table(
            ("#" if by_name else "") + _fresh_name(),
            sa.MetaData(),
            *(
                sa.Column(name, types[column.type], key=f"c{position}", quote=True)
                for position, (name, column) in enumerate(columns.items())
            ),
            prefixes=[] if by_name else ["TEMPORARY"],
        )
        table.create(self._connection)
        rows = zip(*(column.cells for column in columns.values()), strict=True)
        keys = table.columns.keys()
        self._connection.execute(table.insert(), [dict(zip(keys, r, strict=True)) for r in rows])
        yield table.name
        # In MySQL a plain DROP TABLE commits, and needs a privilege of its own.
        temporary = "TEMPORARY " if self.dialect is MYSQL else ""
        self._connection.exec_driver_sql(f"DROP {temporary}TABLE {table.name}")

    def query(self, sql: str) -> Sequence[Sequence[Any]]:
        from sqlalchemy.exc import DBAPIError

        connection = self._connection
        # After an error PostgreSQL takes nothing more until it is rolled back.
        guard = connection.begin_nested() if self.dialect is POSTGRES else nullcontext()
        with _rejections(DBAPIError, lambda message: redact_message(message, self._url)), guard:
            as_written = {"no_parameters": True}  # or the driver would read each % in the text
            return list(connection.exec_driver_sql(sql, execution_options=as_written))

    def _types(self) -> dict[SqlType, Any]:
        """Return SQLAlchemy's type for each `SqlType`, in variants that store it exactly."""
        import sqlalchemy as sa
        from sqlalchemy.dialects import mssql, mysql

        def exact(generic: Any) -> Any:
            return generic.with_variant(mysql.DATETIME(fsp=6), "mysql", "mariadb")

        text = sa.UnicodeText().with_variant(mysql.TEXT(charset="utf8mb4"), "mysql", "mariadb")
        return {
            SqlType.TEXT: text.with_variant(mssql.NVARCHAR(), "mssql"),
            SqlType.INTEGER: sa.BigInteger(),
            SqlType.DOUBLE: sa.Double(),
            SqlType.BOOLEAN: sa.Boolean(),
            SqlType.DATE: sa.Date(),
            SqlType.TIMESTAMP: exact(sa.DateTime()).with_variant(mssql.DATETIME2, "mssql"),
            SqlType.INSTANT: exact(sa.DateTime(timezone=True)),
        }


def _fresh_name() -> str:
    return f"treecc_verify_{secrets.token_hex(4)}"


@contextmanager
def _rejections(errors: type[Exception], clean: Callable[[str], str] = str) -> Iterator[None]:
    """Turn a driver's errors into an ArtifactError, with the message that `clean` leaves."""
    try:
        yield
    except errors as error:
        # Engines go on to quote the whole query.
        message = clean(str(getattr(error, "orig", error))).strip().partition("\n")[0]
        raise ArtifactError(message[:_MAX_MESSAGE]) from None


def _arrow_table(columns: Columns) -> Any:
    """Return the columns as an Arrow table of their own types."""
    types = {
        SqlType.TEXT: pa.string(),
        SqlType.INTEGER: pa.int64(),
        SqlType.DOUBLE: pa.float64(),
        SqlType.BOOLEAN: pa.bool_(),
        SqlType.DATE: pa.date32(),
        SqlType.TIMESTAMP: pa.timestamp("us"),
        SqlType.INSTANT: pa.timestamp("us", "UTC"),
    }
    return pa.table({name: pa.array(cells, types[kind]) for name, (kind, cells) in columns.items()})


def stored_tables(model: ModelIR, sample: Sample, dialect: Dialect) -> list[StoredTable]:
    """Return the sample in each way that the SQL must read it.

    The first is as a loader that infers types would store it. Columns of yes and no are also
    stored as booleans. For SQLite everything is also stored as text, as its CSV import does.
    """
    features, cells = model.tested_features, {n: c.cells for n, c in sample.columns.items()}
    is_generated = sample.numbers is None
    typed = {f.name: _readable(f, cells[f.name], dialect) for f in features}
    tables = [_stored("", sample, typed, None)]
    worded = [f for f in features if f.value_type is ValueType.TEXT and f.boolean_pair]
    flags = [f for f in worded if len(f.categories) == 2]
    if is_generated and flags:
        booleans = {f.name: _as_booleans(f, cells[f.name]) for f in flags}
        tables.append(_stored("in boolean columns", sample, typed | booleans, None))
    retyped = (name for name, column in typed.items() if column.type is not SqlType.TEXT)
    if dialect is SQLITE and any(is_generated or str in map(type, cells[n]) for n in retyped):
        texts = {f.name: _as_text(f, cells[f.name]) for f in features}
        tables.append(_stored("imported as text", sample, texts, ""))
    return [table for table in tables if len(table.positions)]


def stacked(tables: Sequence[Columns]) -> Columns:
    """Return the rows of tables with the same columns, one table after another."""
    return {
        name: StoredColumn(column.type, [cell for table in tables for cell in table[name].cells])
        for name, column in tables[0].items()
    }


def _stored(
    title: str, sample: Sample, values: dict[str, StoredColumn], missing: object
) -> StoredTable:
    """Return the rows whose cells can all be stored. `values` has each distinct cell once."""
    storable = np.ones(sample.count, np.bool_)
    for name, column in values.items():
        fits = np.array([*(cell is not _UNSTORABLE for cell in column.cells), True])
        storable &= fits[sample.columns[name].codes]
    columns = {}
    for name, (column_type, cells) in values.items():
        kept = sample.columns[name].codes[storable]
        columns[name] = StoredColumn(column_type, spread(kept, cells, missing))
    return StoredTable(title, np.flatnonzero(storable), columns)


def _readable(feature: Feature, cells: Sequence[object], dialect: Dialect) -> StoredColumn:
    """Return the cells typed, without those that a column of numbers or dates would not take."""
    if not feature.is_ordered:
        return _typed(feature, cells, dialect)
    fits = [parsed(feature, cell) is not UNREADABLE for cell in cells]
    column_type, held = _typed(feature, list(compress(cells, fits)), dialect)
    remaining = iter(held)
    return StoredColumn(column_type, [next(remaining) if fit else _UNSTORABLE for fit in fits])


def _typed(feature: Feature, cells: Sequence[object], dialect: Dialect) -> StoredColumn:
    """Return the cells in the feature's own type, or as text if a loader would not parse them."""
    if feature.value_type is ValueType.TEXT:
        texts = [cell if isinstance(cell, str) else parse_cell(feature, cell) for cell in cells]
        return StoredColumn(SqlType.TEXT, [_held(text, dialect) for text in texts])
    plain = replace(feature, parsing=ParseOptions(trim=True, booleans=feature.parsing.booleans))
    try:
        values = [parse_cell(plain, cell) for cell in cells]
    except TreeccError:
        return _as_text(feature, cells)
    # A loader stores a code for missing, such as -999, like any other number.
    styled = replace(feature, parsing=replace(feature.parsing, trim=True, missing=()))
    if styled != plain and values != [parsed(styled, cell) for cell in cells]:
        return _as_text(feature, cells)
    if feature.time_unit:
        datetimes = [
            None if value is None else datetime_at(feature, float(value)) for value in values
        ]
        zoned = SqlType.INSTANT if feature.time_zone else SqlType.TIMESTAMP
        return StoredColumn(SqlType.DATE if feature.kind is Kind.DATE else zoned, datetimes)
    if feature.kind is Kind.NUMBER:  # integers and NaN stay as they came
        pairs = zip(cells, values, strict=True)
        values = [cell if type(cell) in (int, float) else value for cell, value in pairs]  # type: ignore[misc]
    types = set(map(type, values)) - {type(None)}
    if not types:
        types = {type(feature.categories[0]) if feature.categories else float}
    too_long = any(type(value) is int and abs(value) >= 2**63 for value in values)
    if str in types or too_long:
        return _as_text(feature, cells)
    if len(types) > 1:
        types, values = {float}, [value if value is None else float(value) for value in values]
    return StoredColumn(_CATEGORY_TYPES[types.pop()], [_held(value, dialect) for value in values])


def _as_booleans(feature: Feature, cells: Sequence[object]) -> StoredColumn:
    """Return a column of yes and no as booleans."""
    meanings = (None, *(feature.boolean_pair or ()))
    truths = dict(zip(meanings, (None, False, True), strict=True))
    values = [truths.get(parse_cell(feature, cell), _UNSTORABLE) for cell in cells]
    return StoredColumn(SqlType.BOOLEAN, values)


def _held(value: object, dialect: Dialect) -> object:
    """Return the value as the engine can hold it: unchanged, as NULL, or not at all."""
    if isinstance(value, float) and not math.isfinite(value) and not dialect.numbers.infinity:
        return None if math.isnan(value) else _UNSTORABLE
    return _UNSTORABLE if isinstance(value, str) and "\0" in value else value


def _as_text(feature: Feature, cells: Sequence[object]) -> StoredColumn:
    return StoredColumn(SqlType.TEXT, [_text(feature, cell) for cell in cells])


def _text(feature: Feature, cell: object) -> object:
    """Return the cell as the training file would write it."""
    parsing = feature.parsing
    if isinstance(cell, str):
        return _held(cell, SQLITE)
    if parsed(feature, cell) is UNREADABLE:
        return str(cell)
    if feature.value_type is ValueType.TEXT:
        return parse_cell(feature, cell) or ""
    if parse_cell(feature, cell) is None:
        return parsing.missing[0] if parsing.missing and cell is not None else ""
    if isinstance(cell, date):
        formatted = cell.strftime(parsing.date_format or "")
        if parsing.date_format and parsed(feature, formatted) == parse_cell(feature, cell):
            return formatted
        return cell.isoformat(" ") if type(cell) is datetime else str(cell)
    if not isinstance(cell, float):
        return str(cell).replace(".", ",") if parsing.decimal_comma else str(cell)
    if 0 < abs(cell) < literals.TINY or (math.isinf(cell) and not parsing.infinite):
        return _UNSTORABLE
    text = literals.digits(SQLITE, cell) if math.isfinite(cell) else str(cell)
    return text.replace(".", ",") if parsing.decimal_comma else text
