"""Opening DATA, whatever it is: a file, a database or a table in memory."""

from __future__ import annotations

import io
import os
import re
import sys
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from treecc.errors import TreeccError, option, option_name
from treecc.ir import Feature
from treecc.options.reading import FORMATS, SourceOptions
from treecc.tables.readers.databases import (
    database_errors,
    is_url,
    quoted,
    read_only_connection,
    redact,
    select_text,
)
from treecc.tables.readers.delimited import read_csv
from treecc.tables.readers.formats import read_arff, read_json_lines, read_parquet, read_workbook
from treecc.tables.readers.raw import (
    BATCH_ROWS,
    RawTable,
    frame_of_arrow,
    frames_of_arrow,
    made_up_names,
)
from treecc.tables.readers.streams import File, file_errors, open_file

if TYPE_CHECKING:
    from sqlalchemy import Connection

_READERS: dict[str, Callable[[File, SourceOptions], RawTable]] = {
    "excel": read_workbook,
    "parquet": read_parquet,
    "jsonl": read_json_lines,
    "arff": read_arff,
}
_SUFFIXES = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".arff": "arff"}
_SUFFIXES |= {".parquet": "parquet", ".xlsx": "excel"}
_SIGNATURES = (
    (re.compile(rb"PAR1[\x00-\x1f]"), "parquet"),
    (re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0"), "excel"),
    (re.compile(rb'\s*\{\s*"'), "jsonl"),
    (re.compile(rb"(?:%[^\n]*\n|\s)*+@relation\s", re.IGNORECASE), "arff"),
    (re.compile(rb"SQLite format 3\0"), "sqlite"),
    (re.compile(rb".{8}DUCK[\x00-\x7f]\0", re.DOTALL), "duckdb"),
)
_KINDS_IN_WORDS = {
    "csv": "a delimited file",
    "excel": "a workbook",
    "parquet": "a Parquet file",
    "jsonl": "a JSON file",
    "arff": "an ARFF file",
    "database": "in a database",
    "memory": "in memory",
}
# The kinds of table on which each option has an effect.
_APPLIES_TO = {
    "format": FORMATS,
    "sheet": ("excel",),
    "encoding": ("csv", "jsonl", "arff"),
    "delimiter": ("csv",),
    "header": ("csv", "excel"),
}
_DEFAULTS = SourceOptions()
_MYSQL = ("mysql", "mariadb")
# Type codes of the wire protocols.
_POSTGRES_REAL, _POSTGRES_CHAR, _MYSQL_FLOAT, _MYSQL_TIMESTAMP = 700, 1042, 4, 7


@contextmanager
def open_table(
    data: Any,
    source: SourceOptions,
    expected: Collection[str] = (),
    features: Sequence[Feature] = (),
) -> Iterator[RawTable]:
    """Open a file, a database URL or a table in memory.

    A first row that holds the `expected` names is the header, even if it looks like data.
    `features` are those that the columns will be read as, if a model has settled them.
    """
    if is_url(data):
        _refuse_unused_options(source, "database")
        with _open_database(data, source, features) as table:
            yield _named(table, source)
    elif source.table is not None or source.query is not None:
        raise TreeccError(
            f"{option_name('table')} and {option_name('query')} need a database URL, "
            "such as sqlite:///file.db"
        )
    elif isinstance(data, str | os.PathLike) or _is_stream(data):
        with open_file(data if _is_stream(data) else os.fsdecode(data)) as file:
            with file_errors(file.name):
                table = _read_file(file, source, expected)
            if table.header_doubt and not _holds_names(table, expected):
                raise TreeccError(table.header_doubt)
            table.batches = _guarded(table.batches, file_errors(file.name))
            yield _named(table, source)
    else:
        table = _read_memory(data)
        if table.has_names or source.header != 0:  # it does no harm to say that an array has none
            _refuse_unused_options(source, "memory")
        yield _named(table, source)


def read_batches(
    data: object, source: SourceOptions = _DEFAULTS, expected: Collection[str] = ()
) -> Iterator[pd.DataFrame]:
    """Yield the raw cells, as a deployed artifact would get them, in at least one batch."""
    with open_table(data, source, expected) as table:
        yield from table.frames()


def read_frame(data: object, source: SourceOptions = _DEFAULTS) -> pd.DataFrame:
    """Return the raw cells of a whole table."""
    with open_table(data, source) as table:
        return table.whole()


def is_regular_file(data: object) -> bool:
    """Return whether DATA is the path of a file that can be read twice, unlike a pipe."""
    is_path = isinstance(data, str | os.PathLike) and data != "-" and not is_url(data)
    return is_path and Path(os.fsdecode(data)).is_file()  # type: ignore[arg-type]


def reopenable(data: object) -> Callable[[], object]:
    """Return a function that gives DATA afresh. A pipe or an iterator is read into memory."""
    if isinstance(data, Iterator) and not _is_stream(data):
        data = list(data)
    path = Path(data) if isinstance(data, str | os.PathLike) and not is_url(data) else None
    if path is not None and data == "-":
        content = sys.stdin.buffer.read()
    elif path is not None and path.is_fifo():
        content = path.read_bytes()
    elif _is_stream(data):
        content = data.read()  # type: ignore[attr-defined]
    else:
        return lambda: data

    def opened() -> object:
        stream: Any = io.StringIO(content) if isinstance(content, str) else io.BytesIO(content)
        stream.name = describe(data)
        return stream

    return opened


def describe(data: object) -> str:
    """Return a name for DATA that is safe to show: a URL loses its password."""
    if is_url(data):
        return redact(data)
    if isinstance(data, str | os.PathLike):
        return "standard input" if data == "-" else os.fsdecode(data)
    return type(data).__name__


def _refuse_unused_options(source: SourceOptions, kind: str) -> None:
    """Raise an error for an option that does not apply to this kind of table."""
    for keyword, kinds in _APPLIES_TO.items():
        if kind not in kinds:
            source.refuse_unused(keyword, f"the table is {_KINDS_IN_WORDS[kind]}")


def _named(table: RawTable, source: SourceOptions) -> RawTable:
    """Apply the options `names` and `rename` to a table, and return it."""
    if source.names:
        if len(source.names) != len(table.header):
            raise TreeccError(
                f"{option_name('names')} gives {len(source.names)} names "
                f"for {len(table.header)} columns"
            )
        table.replaced_header = table.header
        table.header, table.has_names = source.names, True
    table.check_names()
    if source.rename:
        table.rename(source.rename)
    return table


def _guarded(
    batches: Iterator[pd.DataFrame], errors: AbstractContextManager[None]
) -> Generator[pd.DataFrame]:
    """Yield the batches, with `errors` translating what reading them raises."""
    with errors:
        yield from batches


def _is_stream(data: object) -> bool:
    return hasattr(type(data), "read")


def _read_file(file: File, source: SourceOptions, expected: Collection[str]) -> RawTable:
    """Open a file in the format that the option, its first bytes or its suffix names."""
    if not file.head:
        raise TreeccError(f"{file.name!r} is empty")
    by_signature = next(
        (kind for signature, kind in _SIGNATURES if signature.match(file.head)), None
    )
    kind = source.format or by_signature or _SUFFIXES.get(file.suffix, "csv")
    if kind in ("sqlite", "duckdb"):
        raise TreeccError(
            f"that file is a database; give {kind}:///{file.name} and {option('table')}"
        )
    _refuse_unused_options(source, kind)
    return read_csv(file, source, expected) if kind == "csv" else _READERS[kind](file, source)


def _holds_names(table: RawTable, names: Collection[str]) -> bool:
    """Return whether the header has all of `names`. Numbers alone, as positions, do not count."""
    present = set(map(str.casefold, table.names))
    return present.issuperset(map(str.casefold, names)) and not all(map(str.isdecimal, names))


@contextmanager
def _open_database(
    url: object, options: SourceOptions, features: Sequence[Feature]
) -> Iterator[RawTable]:
    """Open a table or a query, whose cells keep the types that the database gives them."""
    with read_only_connection(url) as connection:
        query = select_text(connection, options)
        if connection.dialect.name in _MYSQL:
            table = _fetch_from_mysql(connection, query, options, features)
        elif connection.dialect.name == "duckdb":
            table = _fetch_arrow(connection, query)
        else:
            table = _fetch_rows(connection, query)
        if options.table is not None and connection.dialect.name == "sqlite":
            table.dates = _declared_dates(connection, options.table)
        table.batches = batches = _guarded(table.batches, database_errors(url))
        with closing(batches):  # an open result would keep DuckDB's file locked
            yield table


def _fetch_arrow(connection: Connection, query: str) -> RawTable:
    """Run a query in DuckDB, which returns Arrow batches."""
    driver: Any = connection.connection.driver_connection
    reader = pa.RecordBatchReader.from_stream(driver.sql(query))
    return RawTable(reader.schema.names, frames_of_arrow(reader, reader.schema))


def _fetch_rows(connection: Connection, query: str, instants: Collection[int] = ()) -> RawTable:
    """Run a query and stream its rows. The columns at `instants` hold seconds since 1970."""
    result = connection.exec_driver_sql(query, execution_options={"stream_results": True})
    names = list(result.keys())

    types = _type_codes(result)
    is_postgres = connection.dialect.name == "postgresql"
    float32_code = _POSTGRES_REAL if is_postgres else _MYSQL_FLOAT

    def frame_of(rows: Sequence[Sequence[Any]]) -> pd.DataFrame:
        frame = _frame_of_rows(rows, len(names))
        for position, code in enumerate(types):
            if position in instants:
                frame[position] = pd.Series(map(_instant, frame[position]), dtype=object)
            elif code == float32_code:  # sent as the text 0.15, but SQL compares what is stored
                frame[position] = frame[position].astype(np.float32)
            elif is_postgres and code == _POSTGRES_CHAR:  # its padding is no part of the value
                frame[position] = frame[position].str.rstrip(" ")
        return frame

    def batches() -> Iterator[pd.DataFrame]:
        yield frame_of(result.fetchmany(BATCH_ROWS))
        while rows := result.fetchmany(BATCH_ROWS):
            yield frame_of(rows)

    return RawTable(names, batches())


def _instant(seconds: Any) -> datetime | str | None:
    """Return the time in UTC for MySQL's UNIX_TIMESTAMP."""
    if not seconds:  # zero is MySQL's mark for an invalid time, and is refused as its text is
        return None if seconds is None else "0000-00-00 00:00:00"
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=int(seconds * 10**6))


def _type_codes(result: Any) -> list[object]:
    return [column[1] for column in result.cursor.description]


def _fetch_from_mysql(
    connection: Connection, query: str, options: SourceOptions, features: Sequence[Feature]
) -> RawTable:
    """Run a query in MySQL, rewritten so that FLOAT and TIMESTAMP columns arrive exactly.

    MySQL sends only six digits of a FLOAT, and a TIMESTAMP as the time in the session's zone.
    """
    from sqlalchemy.exc import DBAPIError

    # A subquery keeps its ORDER BY only under a LIMIT.
    has_limit = re.search(r"\blimit\s+\d[^)]*$", query, re.IGNORECASE)
    rows = f"({query}\n{'' if has_limit else f'LIMIT {2**64 - 1}'}) AS given"
    try:
        with connection.exec_driver_sql(f"SELECT * FROM {rows} LIMIT 0") as result:
            names, codes = list(result.keys()), _type_codes(result)
    except DBAPIError:  # the query itself will say why, or is fit only to stand alone
        return _fetch_rows(connection, query)
    zoned = {feature.name.casefold() for feature in features if feature.time_zone}
    known_as = _named(RawTable(names, iter(())), options).names
    cells, instants = [], []
    for position, (name, code) in enumerate(zip(names, codes, strict=True)):
        cell = column = quoted(connection, name)
        if code == _MYSQL_FLOAT:
            cell = f"{column} + 0e0"
        elif code == _MYSQL_TIMESTAMP and known_as[position].casefold() in zoned:
            cell = f"UNIX_TIMESTAMP({column})"
            instants.append(position)
        cells.append(f"{cell} AS {column}")
    if instants or _MYSQL_FLOAT in codes:
        query = f"SELECT {', '.join(cells)} FROM {rows}"
    return _fetch_rows(connection, query, instants)


def _declared_dates(connection: Connection, table: str) -> frozenset[str]:
    """Return the columns of a SQLite table that are declared as dates, which it holds as text."""
    columns = connection.exec_driver_sql(
        "SELECT name FROM pragma_table_info(?) WHERE type LIKE 'DATE%' OR type LIKE 'TIMESTAMP%'",
        (table,),
    )
    return frozenset(columns.scalars())


def _read_memory(data: Any) -> RawTable:
    """Return the table in a frame, an Arrow table, an array, a mapping or a list of rows."""
    if isinstance(data, pd.DataFrame):
        return _table_of_frame(data, data.columns.tolist())
    if isinstance(data, pd.Series):
        raise TreeccError("a Series is not a table; pass a DataFrame, such as frame[['column']]")
    if type(data).__module__.startswith("polars"):
        data = data.lazy().collect().to_arrow() if hasattr(data, "lazy") else data
    if hasattr(data, "__arrow_c_stream__"):
        try:
            table = pa.table(data)
        except pa.ArrowException as error:  # a type that Arrow lacks, such as Int128 in polars
            raise TreeccError(f"cannot read this {type(data).__name__}: {error}") from None
        return _table_of_frame(frame_of_arrow(table), table.column_names)
    if isinstance(data, np.ndarray):
        return _read_array(data)
    if isinstance(data, Mapping):
        return _read_mapping(data)
    if isinstance(data, Iterable) and not isinstance(data, bytes) and not hasattr(data, "toarray"):
        return _read_rows(list(data))
    raise TreeccError(
        f"cannot read a table from a {type(data).__name__}; "
        "pass a path, a database URL, a frame, a dense array or a list of rows"
    )


def _read_array(array: Any) -> RawTable:
    if array.dtype.names:
        return _table_of_frame(pd.DataFrame(array), array.dtype.names)
    if array.ndim != 2:
        raise TreeccError(f"an array must have rows and columns, not the shape {array.shape}")
    return _table_of_frame(pd.DataFrame(array, copy=False), None)


def _read_mapping(data: Mapping[Any, Any]) -> RawTable:
    """Return the table in a mapping of names to columns, or to the cells of one record."""
    if not any(map(pd.api.types.is_list_like, data.values())):
        return _read_rows([data])
    try:
        frame = pd.DataFrame(dict(data), copy=False)
    except (ValueError, TypeError) as error:
        raise TreeccError(f"cannot make a table of these columns: {error}") from None
    return _table_of_frame(frame, data)


def _read_rows(rows: list[Any]) -> RawTable:
    """Return the table in a list of dicts, lists or named tuples."""
    if rows and all(isinstance(row, Mapping) for row in rows):
        names = list(dict.fromkeys(name for row in rows for name in row))
        columns = [[row.get(name) for row in rows] for name in names]
        return _table_of_frame(_frame_of_objects(columns).reindex(range(len(rows))), names)
    for number, row in enumerate(rows, 1):
        if isinstance(row, str | bytes | Mapping) or not hasattr(row, "__len__"):
            raise TreeccError(f"row {number} is {row!r}; rows must be all lists or all dicts")
        if len(row) != len(rows[0]):
            raise TreeccError(f"row {number} has {len(row)} cells, but row 1 has {len(rows[0])}")
    field_names = getattr(rows[0], "_fields", None) if rows else None
    return _table_of_frame(_frame_of_rows(rows, 0), field_names)


def _table_of_frame(frame: pd.DataFrame, names: Collection[object] | None) -> RawTable:
    """Return a frame as a table with these column names, or with made-up ones if None."""
    if names is None:
        return RawTable(
            made_up_names(frame.shape[1]), iter([frame]), is_in_memory=True, has_names=False
        )
    has_text = any(isinstance(name, str) for name in names)
    return RawTable(
        list(map(str, names)), iter([frame]), is_in_memory=True, has_text_names=has_text
    )


def _frame_of_rows(rows: Sequence[Sequence[Any]], width: int) -> pd.DataFrame:
    """Return a frame of these rows, with each Python value kept as it is."""
    columns = zip(*rows, strict=True) if rows else [()] * width
    return _frame_of_objects(list(columns))


def _frame_of_objects(columns: Sequence[Sequence[Any]]) -> pd.DataFrame:
    """Return a frame of these columns, with each Python value kept as it is."""
    # Left to itself pandas would turn whole numbers beside a None into floats.
    series = [pd.Series(np.fromiter(cells, object, len(cells)), dtype=object) for cells in columns]
    return pd.DataFrame(dict(enumerate(series)), copy=False)
