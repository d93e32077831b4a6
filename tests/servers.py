"""Throw-away database servers that listen only on a socket in their own folder."""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

_AS_ROOT = os.name == "posix" and os.geteuid() == 0  # neither server agrees to run as root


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
def mariadb_server():
    """Gives its socket. The user is root, and the database t."""
    program = mariadb_program()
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


def postgres_programs():
    on_path = shutil.which("initdb")
    found = [Path(on_path)] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return found[-1].resolve().parent if found else None


def _create_mariadb_database(socket, folder):
    client = ["mariadb", "--no-defaults", "-S", socket, "-u", "root", "-e", "CREATE DATABASE t"]
    for _ in range(300):
        if subprocess.run(client, capture_output=True).returncode == 0:
            return
        time.sleep(0.2)
    raise RuntimeError(f"MariaDB did not start:\n{(folder / 'log').read_text()}")


def _run(command, folder, **options):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
