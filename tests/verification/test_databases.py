"""Verifying leaves no trace in the user's database, and shows no password."""

import sqlite3
from contextlib import closing

import duckdb
import pytest
import sqlalchemy

from support import run_cli
from support.sql_models import STUMP
from treecc.backends import compile_model
from treecc.verification.artifacts import Artifact
from treecc.verification.databases import _SQLite, loaded
from treecc.verification.verifier import verify_artifacts, verify_model


@pytest.mark.parametrize("fixture", ["postgres_url", "mariadb_url"])
def test_a_server_is_left_as_it_was_even_after_a_failure(request, fixture):
    url = request.getfixturevalue(fixture)
    dialect = "postgres" if fixture == "postgres_url" else "mysql"
    texts = ["CASE WHEN", compile_model(STUMP, "sql", dialect=dialect)]
    database = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    before = sqlalchemy.inspect(database).get_table_names()
    report = verify_artifacts(STUMP, [Artifact(t, "sql", t, dialect) for t in texts], url=url)
    assert [check.ok for check in report.checks] == [False, True]
    assert sqlalchemy.inspect(database).get_table_names() == before


def test_a_database_file_is_left_as_it_was(tmp_path):
    for name, connect in {"sqlite": sqlite3.connect, "duckdb": duckdb.connect}.items():
        file = tmp_path / f"shop.{name}"
        with closing(connect(file)) as connection:
            connection.execute("CREATE TABLE t (a INTEGER)")
        before = {path: path.read_bytes() for path in tmp_path.iterdir()}
        report = verify_model(STUMP, url=f"{name}:///{file}")
        assert report.ok
        assert report.checks[0].name == name
        assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_mistyped_database_file_is_not_created(model_file, tmp_path):
    assert run_cli("verify", model_file, "--url", f"sqlite:///{tmp_path}/new.db").exit_code == 2
    assert list(tmp_path.iterdir()) == [model_file]


def test_the_password_is_never_shown(model_file, postgres_url, mariadb_url):
    accepted = postgres_url.replace("test@", "test:hunter2@")
    rejected = mariadb_url.replace("root@", "root:hunter2@")
    for url, exit_code in ((accepted, 0), (rejected, 2)):
        outcome = run_cli("verify", model_file, "--url", url)
        assert outcome.exit_code == exit_code
        assert "hunter2" not in outcome.stdout + outcome.stderr


def test_an_interrupt_between_rows_is_not_hidden_by_the_clean_up():
    def interrupt(*_):
        raise KeyboardInterrupt

    with closing(sqlite3.connect(":memory:")) as connection:
        connection.row_factory = interrupt
        with pytest.raises(KeyboardInterrupt), loaded(_SQLite(connection), {}, 9) as evaluate:
            evaluate(["1"])
