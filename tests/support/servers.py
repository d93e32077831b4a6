"""Throw-away database servers. Each listens on a socket in its own folder, or on loopback."""

import os
import shutil
import socket as sockets
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

_AS_ROOT = os.name == "posix" and os.geteuid() == 0  # the servers refuse root by default
_TOOLS = Path(__file__).parents[2] / ".tools"
_MYSQL_PROGRAMS = _TOOLS / "mysql" / "bin"
_TRINO_JAVA = _TOOLS / "trino" / "bin" / "java"
_TRINO_HOME = _TOOLS / "trino" / "opt" / "trino-server"


@contextmanager
def postgres_server():
    """Gives the folder of its socket. The user is test, and the database postgres."""
    programs = postgres_programs()
    with _server_folder() as folder:
        data = folder / "data"
        owner = {"user": "nobody"} if _AS_ROOT else {}
        settings = f"-k {folder} -c listen_addresses= -c fsync=off -c jit=off"
        control = [programs / "pg_ctl", "-D", data, "-l", folder / "log", "-w"]
        create = ["-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        _run([programs / "initdb", "-D", data, *create], folder, **owner)
        _run([*control, "-o", settings, "start"], folder, **owner)
        try:
            yield folder
        finally:
            _run([*control, "-m", "immediate", "stop"], folder, **owner)


@contextmanager
def pgbouncer(postgres_folder):
    """Gives the folder of its socket. Its clients take turns on one session of the server."""
    with _server_folder() as folder:
        settings = folder / "pgbouncer.ini"
        settings.write_text(
            f"[databases]\npostgres = host={postgres_folder} user=test\n"
            f"[pgbouncer]\nunix_socket_dir = {folder}\nlisten_port = 5432\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 1\n"
        )
        owner = ["--user=nobody"] if _AS_ROOT else []
        server = subprocess.Popen([pgbouncer_program(), "--quiet", *owner, settings])
        try:
            while server.poll() is None and not (folder / ".s.PGSQL.5432").exists():
                time.sleep(0.05)
            yield folder
        finally:
            server.kill()
            server.wait()


def pgbouncer_program():
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


@contextmanager
def mariadb_server():
    """Gives its socket. The user is root, and the database t."""
    with _server_folder() as folder:
        common = ["--no-defaults", f"--datadir={folder / 'data'}"]
        common += ["--user=nobody"] if _AS_ROOT else []
        install = ["--auth-root-authentication-method=normal", "--skip-test-db"]
        _run(["mariadb-install-db", *common, *install], folder)
        with _serving([mariadb_program(), *common], folder) as socket:
            yield socket


@contextmanager
def mysql_server():
    """Gives its socket. The user is root, and the database t."""
    with _server_folder() as folder:
        command = [mysql_program(), "--no-defaults", f"--datadir={folder / 'data'}"]
        command += ["--user=root"] if _AS_ROOT else []  # nobody may not reach the checkout
        command += ["--skip-log-bin", "--performance-schema=OFF", "--innodb-doublewrite=OFF"]
        command += ["--innodb-flush-method=nosync", "--innodb-redo-log-capacity=16M"]
        _run([*command, "--initialize-insecure"], folder)
        with _serving([*command, "--mysqlx=OFF"], folder) as socket:
            yield socket


@contextmanager
def trino_server():
    """Gives its port on 127.0.0.1. It has one catalog, `memory`, and Trino has no socket files."""
    with _server_folder() as folder, sockets.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
        free.close()
        (folder / "plugin").mkdir()  # loading all the others would take most of the start
        (folder / "plugin" / "memory").symlink_to(_TRINO_HOME / "plugin" / "memory")
        (folder / "etc" / "catalog").mkdir(parents=True)
        (folder / "etc" / "catalog" / "memory.properties").write_text("connector.name=memory\n")
        (folder / "config.properties").write_text(
            "node.environment=test\nnode.bind-ip=127.0.0.1\nnode.internal-address=127.0.0.1\n"
            f"http-server.http.port={port}\ndiscovery.uri=http://127.0.0.1:{port}\n"
            "http-server.log.enabled=false\nweb-ui.enabled=false\ntask.concurrency=1\n"
            "query.max-history=5\nquery.min-expire-age=5s\n"
        )
        command = [_TRINO_JAVA, "-Xmx1500m", "-XX:TieredStopAtLevel=1", "-XX:+UseG1GC"]
        command += ["-XX:ReservedCodeCacheSize=256m", "-Djdk.attach.allowAttachSelf=true"]
        command += ["-Duser.timezone=UTC", "-Dconfig=config.properties"]
        command += ["-cp", _TRINO_HOME / "lib" / "*", "io.trino.server.TrinoServer"]
        with (folder / "log").open("wb") as log:
            server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        try:
            while "SERVER STARTED" not in (logged := (folder / "log").read_text()):
                if server.poll() is not None:
                    raise RuntimeError(f"Trino did not start:\n{logged[-5000:]}")
                time.sleep(0.2)
            yield port
        finally:
            server.kill()
            server.wait()


def has_trino():
    return _TRINO_HOME.is_dir()


@contextmanager
def _serving(command, folder):
    socket = folder / "socket"
    serve = [f"--socket={socket}", "--skip-networking", "--character-set-server=utf8mb4"]
    with (folder / "log").open("wb") as log:
        server = subprocess.Popen([*command, *serve], stdout=log, stderr=log)
    try:
        _create_database(server, socket, folder)
        yield socket
    finally:
        server.kill()
        server.wait()


@contextmanager
def _server_folder():
    # Not under pytest's own folder, which `nobody` cannot enter and is too long for a socket.
    with tempfile.TemporaryDirectory(prefix="treecc-") as folder:
        if _AS_ROOT:
            shutil.chown(folder, "nobody")
        yield Path(folder)


def mariadb_program():
    return shutil.which("mariadbd") or shutil.which("mariadbd", path="/usr/sbin")


def mysql_program():
    """MySQL's own server: where .ci/run installs it, or on PATH. MariaDB uses the name too."""
    program = shutil.which("mysqld", path=_MYSQL_PROGRAMS) or shutil.which("mysqld")
    return program if program and Path(program).resolve().name != "mariadbd" else None


def postgres_programs():
    on_path = shutil.which("initdb")
    found = [Path(on_path)] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return found[-1].resolve().parent if found else None


def _create_database(server, socket, folder):
    import pymysql

    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        if socket.exists():
            with suppress(pymysql.OperationalError):
                with pymysql.connect(unix_socket=str(socket), user="root") as connection:
                    connection.cursor().execute("CREATE DATABASE t")
                return
        time.sleep(0.1)
    raise RuntimeError(f"{server.args[0]} did not start:\n{(folder / 'log').read_text()}")


def _run(command, folder, **options):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
