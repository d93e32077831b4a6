"""Fixtures for the engines that need starting. Each starts once per test session."""

import os
import shutil

import pytest

from support import require, servers
from treecc.verification.databases import Spark, connected, embedded
from treecc.verification.spreadsheets import EXCEL

ENGINES = ("sqlite", "duckdb", "postgres", "mariadb", "mysql", "spark")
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
def libreoffice(slow):
    require(not EXCEL.unavailable(), "LibreOffice")


@pytest.fixture(params=ENGINES)
def where(request):
    """The keywords that make `verify_model` run on one of the engines."""
    name = request.param
    if name == "spark":
        return {"targets": [name], "spark": request.getfixturevalue("spark")}
    if name in _SERVER_DIALECTS:
        return {"targets": [_SERVER_DIALECTS[name]], "url": request.getfixturevalue(f"{name}_url")}
    return {"targets": [name]}


@pytest.fixture
def engine(where):
    if "spark" in where:
        yield Spark(where["spark"])
    else:
        opened = connected(where["url"]) if "url" in where else embedded(*where["targets"])
        with opened as database:
            yield database
