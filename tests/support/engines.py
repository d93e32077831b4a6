"""Fixtures for the engines that need starting. Each starts once per test session."""

import os
import shutil
from contextlib import closing, nullcontext
from importlib.util import find_spec

import pytest

from support import other_engines, require, servers
from treecc.verification import databases
from treecc.verification.spreadsheets import EXCEL

ENGINES = ("sqlite", "duckdb", "postgres", "mariadb", "mysql", "spark", *other_engines.NAMES)
_SERVER_DIALECTS = {"postgres": "postgres", "mariadb": "mysql", "mysql": "mysql"}


@pytest.fixture(scope="session")
def postgres_url(slow):
    require(servers.postgres_programs(), "PostgreSQL")
    with servers.postgres_server() as folder:
        yield f"postgresql+psycopg://test@/postgres?host={folder}"


@pytest.fixture(scope="session")
def mariadb_url(slow):
    require(servers.mariadb_program(), "MariaDB")
    with servers.mariadb_server() as socket:
        yield f"mysql+pymysql://root@localhost/t?unix_socket={socket}&charset=utf8mb4"


@pytest.fixture(scope="session")
def mysql_url(slow):
    require(servers.mysql_program(), "MySQL")
    with servers.mysql_server() as socket:
        yield f"mysql+pymysql://root@localhost/t?unix_socket={socket}&charset=utf8mb4"


@pytest.fixture(scope="session")
def spark(slow, tmp_path_factory):
    require(shutil.which("java"), "Java, for Spark")
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    session = (
        SparkSession.builder.master("local[1]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.driver.extraJavaOptions", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.sql.shuffle.partitions", "1")
        .config("spark.sql.session.timeZone", "UTC")
        .config("spark.sql.warehouse.dir", str(tmp_path_factory.mktemp("warehouse")))
        .getOrCreate()
    )
    session.sparkContext.setLogLevel("OFF")
    yield session
    session.stop()


@pytest.fixture(scope="session")
def clickhouse(slow):
    require(find_spec("chdb"), "chdb")
    with closing(other_engines.ClickHouse()) as engine:
        yield engine


@pytest.fixture(scope="session")
def trino(slow):
    require(servers.has_trino() and find_spec("trino"), "Trino")
    with servers.trino_server() as port:
        yield other_engines.Trino(port)


@pytest.fixture(scope="session")
def bigquery(slow):
    require(find_spec("zetasql"), "ZetaSQL")
    return other_engines.ZetaSql()


@pytest.fixture(scope="session")
def libreoffice(slow):
    require(not EXCEL.unavailable(), "LibreOffice")


@pytest.fixture(params=ENGINES)
def where(request, monkeypatch):
    """The keywords that make `verify_model` run on one of the engines."""
    name = request.param
    if name == "spark":
        return {"targets": [name], "spark": request.getfixturevalue("spark")}
    if name in other_engines.NAMES:  # which treecc itself does not connect to
        opened = request.getfixturevalue(name)
        monkeypatch.setattr(databases, "connected", lambda _: nullcontext(opened))
        return {"targets": [name], "url": name}
    if name in _SERVER_DIALECTS:
        return {"targets": [_SERVER_DIALECTS[name]], "url": request.getfixturevalue(f"{name}_url")}
    return {"targets": [name]}


@pytest.fixture
def engine(where):
    if "spark" in where:
        yield databases.Spark(where["spark"])
    else:
        url = where.get("url")
        opened = databases.connected(url) if url else databases.embedded(*where["targets"])
        with opened as database:
            yield database
