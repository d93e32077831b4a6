"""Database URLs and connections: read-only by default, and with no password in any message."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

from treecc.errors import TreeccError, option, option_name, unknown_name
from treecc.options.reading import SourceOptions

if TYPE_CHECKING:
    from sqlalchemy import URL, Connection, Engine

_SCHEME = re.compile(r"[A-Za-z][\w+.:-]+://")
# Up to the last @, so that a password with an unescaped @ or / is hidden whole.
_USER_PASSWORD = re.compile(r"://[^:/]*:(.*)@", re.DOTALL)
_SECRET_PARAMETER = re.compile(
    r"(?:password|passwd|pwd|token|secret|key)(?:=|%3D)(.*?)(?=&|%3B|;|$)", re.IGNORECASE
)
_HIDDEN = "***"

_DRIVERS = {"postgres": "postgresql+psycopg", "postgresql": "postgresql+psycopg"}
_DRIVERS |= {"mysql": "mysql+pymysql", "mariadb": "mariadb+pymysql"}
_EXTRAS = {"duckdb": "duckdb", "postgres": "postgres", "mysql": "mysql", "mariadb": "mysql"}
_MYSQL = ("mysql", "mariadb")
# Run at the start of each transaction. A setting for the whole session would outlive treecc,
# because a pooler such as PgBouncer hands the same session to other applications.
_READ_ONLY = {
    "sqlite": "PRAGMA query_only = ON",
    "postgresql": "SET TRANSACTION READ ONLY",
    "mysql": "START TRANSACTION READ ONLY",
    "mariadb": "START TRANSACTION READ ONLY",
}
_CONNECT_SECONDS = 20
_DRIVER_MODULES = ("sqlalchemy", "sqlite3", "duckdb", "_duckdb", "psycopg", "pymysql")
_SELECT = re.compile(
    r"(?:\s|\(|--[^\n]*\n|/\*.*?\*/)*+(?:select|with|from|values|table)\b", re.I | re.S
)
# MySQL lets a SELECT write a file, even in a read-only transaction. Comments may lie in between.
_WRITES_FILE = re.compile(r"into\b.*(outfile|dumpfile)\b", re.I | re.S)


def is_url(data: object) -> bool:
    """Return whether `data` is a database URL, as text or as SQLAlchemy's object."""
    if isinstance(data, str):
        return bool(_SCHEME.match(data))
    return type(data).__module__ == "sqlalchemy.engine.url"


def url_text(url: object) -> str:
    """Return the URL with its password, which a SQLAlchemy URL's `str` leaves out."""
    render = getattr(url, "render_as_string", None)
    return str(render(hide_password=False) if render else url)


def redact(url: object) -> str:
    """Return the URL with every secret in it hidden."""
    text = url_text(url)
    for pattern in (_SECRET_PARAMETER, _USER_PASSWORD):
        for match in reversed(list(pattern.finditer(text))):
            text = text[: match.start(1)] + _HIDDEN + text[match.end(1) :]
    return text


def redact_message(message: str, url: object) -> str:
    """Return `message` without any form of the secrets in `url`."""
    text = url_text(url)
    found = _USER_PASSWORD.findall(text) + _SECRET_PARAMETER.findall(text)
    # A driver that takes the tail of such a password for the host quotes just that part.
    found += [part for secret in found if "@" in secret for part in re.split("[@/:?]", secret)]
    secrets = {form for s in found for form in (s, unquote(s), quote(s, safe="")) if form}
    for secret in sorted(secrets, key=len, reverse=True):
        message = message.replace(secret, _HIDDEN)
    return message


def open_engine(url: object, *, read_only: bool = True) -> Engine:
    """Return an engine that keeps no connection open. Use it inside `database_errors`."""
    try:
        import sqlalchemy

        parsed = _parsed(url)
        backend = parsed.get_backend_name()
        parsed, arguments = _connect_arguments(parsed, read_only)
        engine = sqlalchemy.create_engine(
            parsed, connect_args=arguments, poolclass=sqlalchemy.NullPool
        )
    except TreeccError:
        raise
    except Exception as error:
        raise _setup_error(url, error) from None
    if read_only and backend in _READ_ONLY:

        def forbid_writing(connection: Connection) -> None:
            connection.exec_driver_sql(_READ_ONLY[backend])

        sqlalchemy.event.listen(engine, "begin", forbid_writing)
    if backend in _MYSQL:
        sqlalchemy.event.listen(engine, "do_connect", _connect_to_mysql)
    if read_only and backend == "duckdb":
        sqlalchemy.event.listen(engine, "do_connect", _connect_to_duckdb)
    return engine


@contextmanager
def database_errors(url: object) -> Iterator[None]:
    """Turn whatever a driver raises into a TreeccError without the password."""
    try:
        yield
    except Exception as error:
        if not type(error).__module__.startswith(_DRIVER_MODULES):
            raise
        was_lost = getattr(error, "connection_invalidated", False)
        cause = " ".join(str(getattr(error, "orig", None) or error).split())
        what = "lost the connection to" if was_lost else "error from"
        raise TreeccError(f"{what} {redact(url)}: {redact_message(cause, url)[:500]}") from None


@contextmanager
def read_only_connection(url: object) -> Iterator[Connection]:
    """Open a connection whose read-only transaction is never committed."""
    with database_errors(url):
        connection = open_engine(url).connect()
        try:
            # Without parameters, drivers leave a % in the statement alone.
            yield connection.execution_options(no_parameters=True)
        except BaseException:
            with suppress(Exception):  # the first failure is the one to report
                connection.invalidate()
            raise
        finally:
            connection.close()


def select_text(connection: Connection, source: SourceOptions) -> str:
    """Return the SELECT that the option `table` or `query` stands for, for use as a subquery."""
    if source.query is not None:
        query = source.query.strip().rstrip("; \t\r\n")
        writes_file = connection.dialect.name in _MYSQL and _WRITES_FILE.search(query)
        if writes_file or not _SELECT.match(query) or not _is_one_statement(connection, query):
            raise TreeccError(
                f"{option_name('query')} must be one SELECT; treecc only reads from a database"
            )
        return query
    import sqlalchemy

    inspector = sqlalchemy.inspect(connection)
    schema, name = None, source.table
    names = [*inspector.get_table_names(), *inspector.get_view_names()]
    if name is None:
        listed = f"; the tables are {str(names[:12])[1:-1]}" if names else ""
        raise TreeccError(f"a database URL needs {option('table')} or {option('query')}{listed}")
    if name not in names and "." in name:
        schema, _, name = name.partition(".")
    if not (schema is None and name in names) and not inspector.has_table(name, schema):
        if not names:
            raise TreeccError(f"unknown table {source.table!r}; the database has no tables")
        raise unknown_name("table", source.table, names)
    return "SELECT * FROM " + ".".join(quoted(connection, p) for p in (schema, name) if p)


def quoted(connection: Connection, name: str) -> str:
    """Return a name as a quoted identifier of the connection's database."""
    preparer = connection.dialect.identifier_preparer
    escaped = name.replace(preparer.escape_quote, preparer.escape_to_quote)
    return f"{preparer.initial_quote}{escaped}{preparer.final_quote}"


def _is_one_statement(connection: Connection, query: str) -> bool:
    """Return whether `query` is one statement. A second could end the read-only transaction."""
    driver: Any = connection.connection.driver_connection
    if connection.dialect.name == "duckdb":
        return [found.type.name for found in driver.extract_statements(query)] == ["SELECT"]
    if connection.dialect.name == "postgresql" and ";" in query:
        if connection.dialect.driver != "psycopg":
            return False
        # Preparing runs nothing, and fails for more than one statement.
        prepared = driver.pgconn.prepare(b"", query.encode(driver.info.encoding))
        return b"multiple commands" not in prepared.error_message
    return True  # SQLite's and MySQL's drivers refuse a second statement themselves


def _connect_to_mysql(dialect: Any, _: object, args: Any, arguments: dict[str, Any]) -> Any:
    """Connect, and give up after the timeout. The driver's own does not cover the handshake."""
    connecting: Future[Any] = Future()

    def connect() -> None:
        try:
            connecting.set_result(dialect.connect(*args, **arguments))
        except Exception as error:
            connecting.set_exception(error)

    # As a daemon, a thread that is still waiting does not keep the process alive.
    threading.Thread(target=connect, daemon=True).start()
    seconds = float(arguments["connect_timeout"])
    try:
        return connecting.result(seconds)
    except TimeoutError:
        message = f"the server did not answer within {seconds:g} s"
        raise dialect.loaded_dbapi.OperationalError(message) from None


def _connect_to_duckdb(dialect: Any, _: object, args: Any, arguments: dict[str, Any]) -> Any:
    """Connect read-only, unless this process has the file open already."""
    import duckdb
    from duckdb_engine import ConnectionWrapper

    try:
        return dialect.connect(*args, **arguments)
    except duckdb.ConnectionException:
        # This process already has the file open for writing, and DuckDB allows only one mode.
        # What runs is still a lone SELECT that is never committed.
        return ConnectionWrapper(duckdb.connect(arguments["database"]))


def _parsed(url: object) -> URL:
    """Parse a URL, and choose treecc's usual driver if it names none."""
    import sqlalchemy

    parsed = sqlalchemy.make_url(url_text(url))
    return parsed.set(drivername=_DRIVERS.get(parsed.drivername, parsed.drivername))


def _connect_arguments(url: URL, read_only: bool) -> tuple[URL, dict[str, Any]]:
    """Return the URL to connect to, and the driver's keyword arguments."""
    backend, path = url.get_backend_name(), url.database
    if backend in ("postgresql", *_MYSQL):
        arguments: dict[str, Any] = {}
        if "connect_timeout" not in url.query:
            arguments["connect_timeout"] = _CONNECT_SECONDS
        if url.get_driver_name() == "psycopg":
            arguments["prepare_threshold"] = None  # a prepared statement outlives its transaction
        return url, arguments
    if backend not in ("sqlite", "duckdb") or not path or path.startswith((":memory:", "file:")):
        return url, {}
    if not Path(path).is_file():  # both engines would create it
        raise TreeccError(f"cannot read {redact(url)}: no such file")
    if not read_only:
        return url, {}
    if backend == "duckdb":
        return url, {"read_only": True}
    url = url.set(database=f"file:{quote(path)}")
    return url.update_query_dict({"mode": "ro", "uri": "true"}), {}


def _setup_error(url: object, error: Exception) -> TreeccError:
    """Return the error for a URL that is invalid, or whose driver is not installed."""
    scheme = url_text(url).partition(":")[0]
    extra = next((extra for name, extra in _EXTRAS.items() if scheme.startswith(name)), None)
    is_unknown = type(error).__name__ == "NoSuchModuleError"
    if is_unknown and extra is None:
        return TreeccError(
            f"no database driver is installed for {scheme!r}; give a local file or a URL such "
            "as sqlite:///file.db or postgresql://user@host/database"
        )
    if is_unknown or isinstance(error, ImportError):
        return TreeccError(
            f"reading {scheme} needs a driver ({error}): "
            f"pip install 'treecc[{extra or 'database'}]'"
        )
    # The parser's own message may quote a part of the password.
    return TreeccError(
        f"{redact(url)} is not a valid database URL; "
        "in a password, write @ as %40, / as %2F and : as %3A"
    )
