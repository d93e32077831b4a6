"""Connects to the engine that holds a table: PostgreSQL, Spark, or DuckDB, also for Parquet."""

from __future__ import annotations

import glob
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from treecc._support.threads import usable_cores
from treecc.backends.sql import literals
from treecc.backends.sql.dialects import DUCKDB, POSTGRES, SPARK
from treecc.errors import TreeccError, option
from treecc.indb import is_spark_frame
from treecc.indb.engine import Engine
from treecc.options.reading import SourceOptions
from treecc.tables.readers.databases import is_url, read_only_connection, select_text, url_text
from treecc.tables.readers.sources import describe

if TYPE_CHECKING:
    from sqlalchemy import Connection

# Left alone, DuckDB keeps the files that it reads in up to 80% of the memory.
_DUCKDB_MIN_MEGABYTES, _DUCKDB_MEGABYTES_PER_THREAD = 1_000, 250
_MAX_MESSAGE = 500


def open_remote(
    data: object, source: SourceOptions, threads: int | None
) -> AbstractContextManager[Engine]:
    """Open `data` in its engine, for training that fetches no rows."""
    allowed = ["missing", "threads"]
    allowed += ["table", "query"] if is_url(data) else ["format"]
    for field in fields(source):
        if field.name not in allowed and getattr(source, field.name) != field.default:
            raise TreeccError(
                f"{source.name_as_given(field.name)} does not apply "
                f"when {describe(data)} is trained in place; drop it"
            )
    if is_spark_frame(data):
        return _open_spark(data)
    if is_url(data):
        return _open_database(data, source, threads)
    if isinstance(data, str | os.PathLike) and source.format in (None, "parquet"):
        return _open_parquet(_parquet_files(os.fsdecode(data)), threads)
    raise _not_in_an_engine(describe(data))


def _not_in_an_engine(name: str) -> TreeccError:
    """Return the error for data that cannot be trained on in place."""
    return TreeccError(
        "training in the database takes a DuckDB or PostgreSQL URL, Parquet files or a Spark "
        f"DataFrame, not {name}; without {option('in_database', True)} treecc reads the rows itself"
    )


@contextmanager
def _open_database(url: object, source: SourceOptions, threads: int | None) -> Iterator[Engine]:
    """Open a table or query of DuckDB or PostgreSQL, read-only."""
    if not url_text(url).startswith(("duckdb", "postgres")):
        raise _not_in_an_engine(describe(url))
    with read_only_connection(url) as connection:
        if connection.dialect.name == "duckdb":
            query = select_text(connection, source)
            yield _duckdb_engine(connection, query, threads)
            return
        # Every query sees the same rows, whatever is written meanwhile.
        connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        connection.exec_driver_sql("SET LOCAL jit = off")  # it takes longer than a long CASE runs
        connection.exec_driver_sql("SET LOCAL extra_float_digits = 3")

        def fetch(sql: str) -> pd.DataFrame:
            result = connection.exec_driver_sql(sql)
            return pd.DataFrame(result.fetchall(), columns=list(result.keys()))

        yield Engine(POSTGRES, fetch, select_text(connection, source))


def _duckdb_engine(connection: Connection, query: str, threads: int | None) -> Engine:
    """Return the engine for a DuckDB connection, with its threads and memory limited."""
    driver: Any = connection.connection.driver_connection
    threads = min(threads or usable_cores(), usable_cores())
    megabytes = max(_DUCKDB_MIN_MEGABYTES, threads * _DUCKDB_MEGABYTES_PER_THREAD)
    settings = {
        "threads": threads,
        "memory_limit": f"'{megabytes}MB'",
        "enable_progress_bar": "false",
    }
    for name, value in settings.items():
        if name not in connection.engine.url.query:
            driver.execute(f"SET {name} = {value}")

    def fetch(sql: str) -> pd.DataFrame:
        try:
            frame: pd.DataFrame = driver.execute(sql).df()
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # DuckDB's stand-in for a signal's exception
                driver.interrupt()
                raise KeyboardInterrupt from None
            raise
        return frame

    # DuckDB copies an expression into any filter on it, but moves no filter past an UNNEST.
    return Engine(DUCKDB, fetch, query, computed_once="UNNEST([{0}])")


def _parquet_files(name: str) -> list[str]:
    """Return the Parquet files that a path names: one file, a folder's, or a glob pattern's."""
    path = Path(name)
    if path.is_dir():
        files = sorted(map(str, path.rglob("*.parquet")))
    else:
        files = [name] if path.exists() else sorted(glob.glob(name, recursive=True))  # noqa: PTH207
    if not files and name != "-":
        raise TreeccError(f"cannot read {name!r}: no such Parquet file")
    if not (files and Path(files[0]).is_file()):
        raise _not_in_an_engine(describe(name))
    with Path(files[0]).open("rb") as file:
        if file.read(4) != b"PAR1":
            raise _not_in_an_engine(files[0])
    return files


@contextmanager
def _open_parquet(files: list[str], threads: int | None) -> Iterator[Engine]:
    """Open Parquet files as one table, in a DuckDB that lives in memory."""
    listed = ", ".join(literals.text(DUCKDB, glob.escape(file)) for file in files)
    query = f"SELECT * FROM read_parquet([{listed}])"
    with tempfile.TemporaryDirectory() as folder, read_only_connection("duckdb://") as connection:
        engine = _duckdb_engine(connection, query, threads)
        engine.fetch(f"SET temp_directory = {engine.literal(folder)}")
        # pandas saves a frame's index under these names.
        indexes = [name for name in engine.column_names() if name.startswith("__index_level_")]
        left_out = f"* EXCLUDE ({', '.join(map(engine.identifier, indexes))})"
        yield replace(engine, query=query.replace("*", left_out, 1)) if indexes else engine


@contextmanager
def _open_spark(frame: Any) -> Iterator[Engine]:
    """Open a Spark DataFrame as a temporary view, and turn Spark's errors into TreeccError."""
    from pyspark.errors import PySparkException

    failures: list[type[Exception]] = [PySparkException, ConnectionError]
    with suppress(ImportError):  # Spark Connect's client comes without it
        from py4j.protocol import Py4JError  # type: ignore[import-untyped]

        failures.append(Py4JError)
    session, view = frame.sparkSession, f"treecc_{secrets.token_hex(8)}"

    def fetch(sql: str) -> pd.DataFrame:
        found: pd.DataFrame = session.sql(sql).toArrow().to_pandas()
        return found

    try:
        # Dropping a view of the frame itself would drop the user's cache of it.
        frame.where("TRUE").createTempView(view)
        yield Engine(SPARK, fetch, f"SELECT * FROM {view}")
    except tuple(failures) as error:
        cause = " ".join(str(error).split())[:_MAX_MESSAGE]
        raise TreeccError(f"error from Spark: {cause}") from None
    finally:
        with suppress(Exception):  # the session may be what failed
            session.catalog.dropTempView(view)
