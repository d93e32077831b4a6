"""Throw-away database servers, started once per test session and reachable only from here."""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from support import require

_AS_ROOT = os.name == "posix" and os.geteuid() == 0  # neither server agrees to run as root


@pytest.fixture(scope="session")
def postgres_url():
    programs = _postgres_programs()
    require(programs, "PostgreSQL")
    with _server_folder() as folder:
        data = folder / "data"
        owner = {"user": "nobody"} if _AS_ROOT else {}
        settings = f"-k {folder} -c listen_addresses= -c fsync=off -c jit=off"
        control = [programs / "pg_ctl", "-D", data, "-l", folder / "log", "-w"]
        create = ["-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        _run([programs / "initdb", "-D", data, *create], folder, **owner)
        _run([*control, "-o", settings, "start"], folder, **owner)
        try:
            yield f"postgresql+psycopg://test@/postgres?host={folder}"
        finally:
            _run([*control, "-m", "immediate", "stop"], folder, **owner)


@pytest.fixture(scope="session")
def mariadb_url():
    program = shutil.which("mariadbd") or shutil.which("mariadbd", path="/usr/sbin")
    require(program, "MariaDB")
    with _server_folder() as folder:
        socket = folder / "socket"
        common = ["--no-defaults", f"--datadir={folder / 'data'}"]
        common += ["--user=nobody"] if _AS_ROOT else []
        install = ["--auth-root-authentication-method=normal", "--skip-test-db"]
        _run(["mariadb-install-db", *common, *install], folder)
        serve = [f"--socket={socket}", "--skip-networking", "--character-set-server=utf8mb4"]
        with (folder / "log").open("wb") as log:
            server = subprocess.Popen([program, *common, *serve], stdout=log, stderr=log)
        try:
            _create_mariadb_database(socket, folder)
            yield f"mysql+pymysql://root@localhost/t?unix_socket={socket}&charset=utf8mb4"
        finally:
            server.kill()
            server.wait()


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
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


@contextmanager
def _server_folder():
    # Not under pytest's own folder, which `nobody` cannot enter and is too long for a socket.
    with tempfile.TemporaryDirectory(prefix="treecc-") as folder:
        if _AS_ROOT:
            shutil.chown(folder, "nobody")
        yield Path(folder)


def _postgres_programs():
    on_path = shutil.which("initdb")
    found = [Path(on_path)] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return found[-1].resolve().parent if found else None


def _create_mariadb_database(socket, folder):
    client = ["mariadb", "--no-defaults", "-S", socket, "-u", "root", "-e", "CREATE DATABASE t"]
    for _ in range(300):
        if subprocess.run(client, capture_output=True).returncode == 0:
            return
        time.sleep(0.2)
    pytest.fail(f"MariaDB did not start:\n{(folder / 'log').read_text()}")


def _run(command, folder, **options):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, **options)
    if done.returncode:
        pytest.fail(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
