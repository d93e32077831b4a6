"""Engines that only the tests run: ClickHouse in chdb, Trino, and ZetaSQL for BigQuery's SQL.

Each is a `verification.databases.Database`.
"""

import itertools
import json
import math
from contextlib import contextmanager
from datetime import UTC, date, datetime
from typing import ClassVar

from treecc.backends.sql import literals
from treecc.backends.sql.dialects import BIGQUERY, CLICKHOUSE, TRINO
from treecc.verification.artifacts import ArtifactError

NAMES = ("clickhouse", "trino", "bigquery")
_numbers = itertools.count()


class _Engine:
    """What the three have in common."""

    def table(self, columns):
        typed = {
            name: (self.types[kind.name.lower()], cells) for name, (kind, cells) in columns.items()
        }
        return self.table_of_types(typed)

    @contextmanager
    def table_of_types(self, columns):
        """`columns` gives the engine's own type and the cells, by name."""
        name = f"table_{next(_numbers)}"
        self._create(name, columns)
        try:
            yield name
        finally:
            self._drop(name)

    def _drop(self, name):
        self.query(f"DROP TABLE {name}")

    def _text(self, cell):
        if isinstance(cell, float) and not math.isfinite(cell):
            return str(cell).replace("nan", "NaN").replace("inf", "Infinity")
        return str(cell)

    def _quoted(self, name):
        return literals.identifier(self.dialect, name)


class ClickHouse(_Engine):
    dialect = CLICKHOUSE
    types: ClassVar = {
        "text": "Nullable(String)",
        "integer": "Nullable(Int64)",
        "decimal": "Nullable(Decimal(20, 4))",
        "double": "Nullable(Float64)",
        "single": "Nullable(Float32)",
        "boolean": "Nullable(Bool)",
        "date": "Nullable(Date32)",
        "timestamp": "Nullable(DateTime64(6))",
        "instant": "Nullable(DateTime64(6, 'UTC'))",
    }

    def __init__(self):
        from chdb.session import Session

        self._session = Session()
        # The limits that the manual says to raise for a large model.
        self.query("SET max_query_size = 20000000, max_ast_elements = 5000000")
        self.query("SET max_expanded_ast_elements = 5000000, max_threads = 1")

    def close(self):
        self._session.close()

    def query(self, sql):
        import pyarrow as pa

        try:
            result = self._session.query(sql, "Arrow").bytes()
        except RuntimeError as error:
            raise ArtifactError(str(error)[:300]) from None
        if not result:
            return []
        columns = pa.ipc.open_file(result).read_all().columns
        return list(zip(*(column.to_pylist() for column in columns), strict=True))

    def _create(self, name, columns):
        declared = ", ".join(f"{self._quoted(n)} {kind}" for n, (kind, _) in columns.items())
        self.query(f"CREATE TABLE {name} ({declared}) ENGINE = Memory")
        rows = zip(*(cells for _, cells in columns.values()), strict=True)
        values = ", ".join(f"({', '.join(map(self._value, row))})" for row in rows)
        self.query(f"INSERT INTO {name} VALUES {values}")

    def _value(self, cell):
        if isinstance(cell, datetime) and cell.tzinfo:
            cell = cell.astimezone(UTC).replace(tzinfo=None)
        if isinstance(cell, str | date):
            return literals.text(CLICKHOUSE, str(cell))
        return "NULL" if cell is None else str(cell)


class Trino(_Engine):
    dialect = TRINO
    types: ClassVar = {
        "text": "VARCHAR",
        "integer": "BIGINT",
        "decimal": "DECIMAL(20, 4)",
        "double": "DOUBLE",
        "single": "REAL",
        "boolean": "BOOLEAN",
        "date": "DATE",
        "timestamp": "TIMESTAMP(6)",
        "instant": "TIMESTAMP(6) WITH TIME ZONE",
    }

    def __init__(self, port):
        from trino.dbapi import connect

        self.url = f"trino://test@127.0.0.1:{port}/memory/default"
        self._connection = connect(
            host="127.0.0.1", port=port, user="test", catalog="memory", schema="default"
        )

    def query(self, sql):
        from trino.exceptions import TrinoQueryError

        try:
            return list(map(tuple, self._connection.cursor().execute(sql).fetchall()))
        except TrinoQueryError as error:
            raise ArtifactError(error.message[:300]) from None

    def _create(self, name, columns):
        """Each column is one JSON text, since planning a long VALUES takes many seconds."""
        arrays, casts = [], []
        for position, (column, (kind, cells)) in enumerate(columns.items()):
            as_json = json.dumps(
                [None if cell is None else self._text(cell) for cell in cells], ensure_ascii=False
            )
            quoted = literals.text(TRINO, as_json)
            arrays.append(f"CAST(json_parse({quoted}) AS ARRAY(VARCHAR))")
            casts.append(f"CAST(c{position} AS {kind}) AS {self._quoted(column)}")
        names = ", ".join(f"c{position}" for position in range(len(columns)))
        self.query(
            f"CREATE TABLE {name} AS SELECT {', '.join(casts)}"
            f" FROM UNNEST({', '.join(arrays)}) AS cells ({names})"
        )


class ZetaSql(_Engine):
    """The reference evaluator of the language that BigQuery's SQL is built on."""

    dialect = BIGQUERY
    types: ClassVar = {
        "text": "STRING",
        "integer": "INT64",
        "decimal": "NUMERIC",
        "double": "FLOAT64",
        "boolean": "BOOL",
        "date": "DATE",
        "timestamp": "DATETIME",
        "instant": "TIMESTAMP",
    }

    def __init__(self):
        from zetasql import types

        self._language = types.LanguageOptions.maximum_features()
        self._language.product_mode = types.ProductMode.PRODUCT_EXTERNAL
        self._tables = {}

    def query(self, sql):
        from zetasql import api, types
        from zetasql.core.exceptions import ZetaSQLError

        functions = types.ZetaSQLBuiltinFunctionOptions(language_options=self._language)
        catalog = api.CatalogBuilder("tests").with_builtin_functions(functions).build()
        options = types.AnalyzerOptions(language_options=self._language, default_timezone="UTC")
        if self._tables:
            tables = ", ".join(f"{name} AS ({rows})" for name, rows in self._tables.items())
            sql = f"WITH {tables} SELECT * FROM (\n{sql}\n)"
        builder = api.PreparedQuery.builder().set_sql(sql).set_analyzer_options(options)
        try:
            with builder.set_catalog(catalog).prepare() as query:
                rows = query.execute().content.table_data.to_proto().row
        except ZetaSQLError as error:
            raise ArtifactError(str(error)[:300]) from None
        return [tuple(map(_from_zetasql, row.cell)) for row in rows]

    def _create(self, name, columns):
        """It has no storage, so a table is a query that stands before each of the others."""
        casts = []
        for column, (kind, cells) in columns.items():
            as_json = json.dumps(
                [None if cell is None else self._text(cell) for cell in cells], ensure_ascii=False
            )
            casts.append((column, kind, literals.text(BIGQUERY, as_json)))
        arrays = ", ".join(
            f"JSON_VALUE_ARRAY({text}) AS c{n}" for n, (_, _, text) in enumerate(casts)
        )
        cells = ", ".join(
            f"CAST(c{n}[OFFSET(position)] AS {kind}) AS {self._quoted(column)}"
            for n, (column, kind, _) in enumerate(casts)
        )
        self._tables[name] = (
            f"SELECT {cells} FROM (SELECT {arrays}),"
            " UNNEST(GENERATE_ARRAY(0, ARRAY_LENGTH(c0) - 1)) AS position"
        )

    def _drop(self, name):
        del self._tables[name]


def _from_zetasql(value):
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return list(map(_from_zetasql, value.array_value.element))
    return kind and getattr(value, kind)
