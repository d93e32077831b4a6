"""Tables of one column with a type of the engine's own, as users have them."""

import math
from contextlib import contextmanager
from datetime import date, datetime

import sqlalchemy

from support.other_engines import ClickHouse, Trino, ZetaSql
from treecc.backends.sql import literals
from treecc.backends.sql.dialects import DIALECTS, SPARK
from treecc.backends.sql.schema import typed_column
from treecc.indb.sql_schema import dialect_of, fitted_options, reflect
from treecc.verification.artifacts import ArtifactError

_AS_WRITTEN = {"no_parameters": True}
_USUAL = {
    "text": "TEXT",
    "integer": "BIGINT",
    "decimal": "DECIMAL(20, 4)",
    "double": "DOUBLE PRECISION",
    "single": "REAL",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "timestamp": "TIMESTAMP",
    "instant": "TIMESTAMP WITH TIME ZONE",
}
TYPES = {
    "sqlite": _USUAL,
    "duckdb": _USUAL,
    "postgres": _USUAL,
    "mysql": _USUAL
    | {"single": "FLOAT", "timestamp": "DATETIME(6)", "instant": "TIMESTAMP(6) NULL"},
    "spark": _USUAL
    | {"text": "STRING", "double": "DOUBLE", "timestamp": "TIMESTAMP_NTZ", "instant": "TIMESTAMP"},
    "clickhouse": ClickHouse.types,
    "trino": Trino.types,
    "bigquery": ZetaSql.types,
}


class _Cells:
    """Holds the table `cells`, with a row number n and a column x."""

    def scores(self, expression):
        return self.scores_of_each([expression])[0]

    def scores_or_errors(self, kind, cells, expression):
        """Store the cells and score them. A cell that makes the query fail gets None."""
        self.store(kind, cells)
        try:
            return self.scores(expression)
        except self.errors:
            pass
        scores = []
        with self.session_on_cells() as (query, table):
            for n in range(len(cells)):
                try:
                    ((score,),) = query(f"SELECT {expression} FROM {table} WHERE n = {n}")
                except self.errors:
                    score = None
                scores.append(score)
        return scores

    def rows(self, selected):
        with self.session_on_cells() as (query, table):
            return query(f"SELECT n, {selected} FROM {table}")

    def scores_of_each(self, expressions):
        rows = self.rows(", ".join(f"{text} AS r{k}" for k, text in enumerate(expressions)))
        return [list(scores) for scores in zip(*sorted(map(tuple, rows)), strict=True)][1:]


class UserDatabase(_Cells):
    errors = sqlalchemy.exc.DBAPIError

    def __init__(self, url):
        self.url = url
        self._engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        with self._engine.connect() as connection:
            self.dialect = dialect_of(connection).name

    def run(self, *statements):
        """In a session of their own. Gives the rows of the last."""
        in_utc = ["SET time_zone = '+00:00'"] if self.dialect == "mysql" else []
        with self._engine.begin() as connection:
            for sql in (*in_utc, *statements):
                result = connection.exec_driver_sql(sql, execution_options=_AS_WRITTEN)
            return list(map(tuple, result)) if result.returns_rows else []

    def store(self, kind, cells):
        """`kind` is a key of TYPES, or a type of the engine's."""
        dialect = DIALECTS[self.dialect]
        rows = ", ".join(f"({n}, {_literal(dialect, cell)})" for n, cell in enumerate(cells))
        self.run(
            "DROP TABLE IF EXISTS cells",
            f"CREATE TABLE cells (n INTEGER, x {TYPES[self.dialect].get(kind, kind)})",
            f"INSERT INTO cells VALUES {rows}",
        )

    def load(self, name, frame):
        types = {c: sqlalchemy.Double for c in frame if frame[c].dtype.kind == "f"}
        frame.to_sql(name, self._engine, index=False, dtype=types, method="multi")

    def quoted(self, name):
        return literals.identifier(DIALECTS[self.dialect], name)

    def schema(self):
        return reflect(self.url, "cells").columns

    def rows(self, selected):
        """Through CREATE TABLE AS, in which MySQL makes an error of every warning."""
        create = f"CREATE TEMPORARY TABLE scored AS SELECT n, {selected} FROM cells"
        return self.run(create, "SELECT * FROM scored")

    @contextmanager
    def session_on_cells(self):
        """Gives a function that runs a query, and the table's name."""
        with self._engine.connect() as connection:

            def query(sql):
                connection.rollback()  # after an error
                return connection.exec_driver_sql(sql, execution_options=_AS_WRITTEN).all()

            yield query, "cells"

    def close(self):
        self.run("DROP VIEW IF EXISTS scores", "DROP TABLE IF EXISTS cells")


class SparkTable(_Cells):
    dialect = "spark"

    def __init__(self, session):
        from pyspark.errors import PySparkException

        self.session, self.errors = session, PySparkException

    def store(self, kind, cells):
        typed = [f"CAST({_literal(SPARK, cell)} AS {TYPES['spark'][kind]})" for cell in cells]
        rows = ", ".join(f"({n}, {cell})" for n, cell in enumerate(typed))
        self.frame = self.session.sql(f"SELECT * FROM VALUES {rows} AS cells (n, x)")

    def schema(self):
        return fitted_options({"like": self.frame})["schema"]

    @contextmanager
    def session_on_cells(self):
        self.frame.createOrReplaceTempView("cells")
        try:
            yield (lambda sql: self.session.sql(sql).collect()), "cells"
        finally:
            self.session.catalog.dropTempView("cells")


class OtherTable(_Cells):
    """On one of `other_engines`."""

    errors = ArtifactError

    def __init__(self, engine):
        self.engine, self.dialect = engine, engine.dialect.name

    def store(self, kind, cells):
        self.type_name, self.cells = self.engine.types.get(kind, kind), cells

    def schema(self):
        return [typed_column(self.engine.dialect, "x", self.type_name)]

    @contextmanager
    def session_on_cells(self):
        numbers = (self.engine.types["integer"], range(len(self.cells)))
        with self.engine.table_of_types({"n": numbers, "x": (self.type_name, self.cells)}) as table:
            yield self.engine.query, table


def _literal(dialect, cell):
    if isinstance(cell, float) and math.isnan(cell):
        return "NULL" if dialect.numbers.nan_compares_as is None else "'NaN'"
    if isinstance(cell, datetime) and dialect.name == "mysql":  # the session is in UTC
        return f"'{cell.replace(tzinfo=None)}'"
    if isinstance(cell, str | date):
        return literals.text(dialect, str(cell))
    return "NULL" if cell is None else str(cell)
