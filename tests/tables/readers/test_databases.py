"""Reading from real SQLite, DuckDB, PostgreSQL and MariaDB."""

import socket
import traceback
from pathlib import Path

import duckdb
import pytest
import sqlalchemy

import treecc
from support import require, run_cli, servers
from treecc.errors import TreeccError
from treecc.options.reading import SourceOptions
from treecc.tables.readers.databases import read_only_connection, redact
from treecc.tables.readers.sources import read_batches, read_frame

TABLE = "shop 50%"
PASSWORD = "s3cr3t"


def execute(url, *statements):
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    with engine.begin() as connection:
        for statement in statements:
            quoted = statement.replace('"', "`") if url.startswith("mysql") else statement
            connection.exec_driver_sql(quoted, execution_options={"no_parameters": True})


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgres", "mariadb"])
def url(request, tmp_path_factory):
    if request.param in ("sqlite", "duckdb"):
        url = f"{request.param}:///{tmp_path_factory.mktemp('database') / 'my shop.db'}"
    else:
        url = request.getfixturevalue(f"{request.param}_url")
    execute(
        url,
        f'CREATE TABLE "{TABLE}" (code VARCHAR(9), price DECIMAL(6, 2), day DATE, y INTEGER)',
        f"""INSERT INTO "{TABLE}" VALUES ('7', 1.5, '1970-01-02', 10), ('7 ', NULL, NULL, 30),
            ('', 2, '1970-01-03', 10), ('NA', 3, NULL, NULL)""",
    )
    yield url
    execute(url, f'DROP TABLE "{TABLE}"')


def named(url):
    return f"`{TABLE}`" if url.startswith("mysql") else f'"{TABLE}"'


def test_table_is_taken_as_typed(load, url):
    assert load(url, table=TABLE).values == {
        "code": ["7", "7 ", None],
        "price": [1.5, None, 2],
        "day": [1, None, 2],
        "y": [10, 30, 10],
    }


def test_query(load, url):
    query = f"SELECT price, y FROM {named(url)} WHERE code LIKE '7%' AND code <> ':a;b';"
    assert load(url, query=query).values == {"price": [1.5, None], "y": [10, 30]}


def test_train_and_predict(url, tmp_path):
    model = tmp_path / "model.json"
    assert run_cli("train", url, "--table", TABLE, "--algorithm", "id3", "-o", model).exit_code == 0
    lines = run_cli("predict", model, url, "--table", TABLE).stdout.splitlines()
    assert lines[0] == "code,price,day,y,prediction"
    assert (len(lines), lines[2]) == (5, "7 ,,,30,30")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "table= or query="),
        ({"table": "shop 50"}, "did you mean 'shop 50%'"),
        ({"query": "SELECT nope FROM nowhere"}, "nowhere"),
        ({"query": "SELECT 1 AS a, 2 AS y FROM (SELECT 1 AS n) AS t WHERE n = 0"}, "no rows"),
    ],
)
def test_refusals(load, url, options, message):
    with pytest.raises(TreeccError, match=message):
        load(url, **options)


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM {}",
        "SELECT 1; COMMIT; DELETE FROM {}",
        "WITH gone AS (DELETE FROM {} RETURNING y) SELECT * FROM gone",
        "WITH one AS (SELECT 1) DELETE FROM {}",
    ],
)
def test_a_query_cannot_write(url, query):
    with pytest.raises(TreeccError):
        read_frame(url, SourceOptions(query=query.format(named(url))))
    assert len(read_frame(url, SourceOptions(table=TABLE))) == 4


def test_the_connection_itself_is_read_only(url):
    with (
        pytest.raises(TreeccError, match=r"(?i)read.?only"),
        read_only_connection(url) as connection,
    ):
        connection.exec_driver_sql(f"DELETE FROM {named(url)}")


@pytest.mark.parametrize("scheme", ["sqlite", "duckdb"])
def test_a_missing_file_is_not_created(load, tmp_path, scheme):
    with pytest.raises(TreeccError, match="no such file"):
        load(f"{scheme}:///{tmp_path / 'typo.db'}", table="t")
    assert not list(tmp_path.iterdir())


def test_a_dropped_connection(postgres_url):
    source = SourceOptions(query="SELECT generate_series(1, 50000) AS dropped_later")
    drop = (
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
        "WHERE pid <> pg_backend_pid() AND query LIKE 'FETCH%'"
    )
    with pytest.raises(TreeccError, match="lost the connection"):
        for _ in read_batches(postgres_url, source):
            execute(postgres_url, drop)


def test_nothing_outlives_the_transaction_behind_a_postgres_pooler(postgres_url):
    require(servers.pgbouncer_program(), "PgBouncer")
    server_folder = postgres_url.rpartition("=")[2]
    query = "SELECT n AS x, n > 20 AS y FROM generate_series(1, 40) AS n"

    def session_state(url):
        with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect() as other:
            other.exec_driver_sql("INSERT INTO pooled VALUES (1, 1)")
            return [
                other.exec_driver_sql(f"SELECT {state}").all()
                for state in (
                    "pg_backend_pid()",
                    "name, setting FROM pg_settings",
                    "name FROM pg_prepared_statements",
                    "relname FROM pg_class WHERE relpersistence = 't'",
                )
            ]

    with servers.pgbouncer(server_folder) as folder:
        url = postgres_url.replace(server_folder, str(folder))
        execute(url, f"CREATE TABLE pooled AS SELECT x, y::int FROM ({query}) AS made")
        try:
            before = session_state(url)
            model = treecc.train(url, query=query)
            treecc.train(url, table="pooled", in_database=True, algorithm="cart")
            model.segments(url, table="pooled")
            assert treecc.verify(model, url=url, table="pooled").ok
            assert treecc.verify(model, url=url, targets=["postgres"]).ok
            assert session_state(url) == before
        finally:
            execute(postgres_url, "DROP TABLE pooled")


@pytest.mark.parametrize("into", ["into outfile", "INTO/**/DUMPFILE", "/*!50000into*/ outfile"])
def test_a_query_cannot_write_a_file_on_mariadb(mariadb_url, into):
    path = Path(sqlalchemy.make_url(mariadb_url).query["unix_socket"]).with_name("written")
    with pytest.raises(TreeccError, match="only reads"):
        read_frame(mariadb_url, SourceOptions(query=f"select 1 AS x {into} '{path}'"))
    assert not path.exists()


def test_a_mysql_server_that_never_answers_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"mysql://me@127.0.0.1:{silent.getsockname()[1]}/shop?connect_timeout=1"
        with pytest.raises(TreeccError, match="did not answer within 1 s"):
            read_frame(url, SourceOptions(table="t"))


def test_a_duckdb_file_that_the_caller_has_open(load, tmp_path):
    with duckdb.connect(tmp_path / "open.db") as own:
        own.execute("CREATE TABLE t AS SELECT 1 AS x, 'a'::ENUM('b', 'a') AS y")
        assert load(f"duckdb:///{tmp_path}/open.db", table="t").values == {"x": [1], "y": ["a"]}


def test_no_password_in_output_or_model(postgres_url, tmp_path):
    url = postgres_url.replace("test@", f"test:{PASSWORD}@").replace("+psycopg", "")
    query = "SELECT n AS x, n > 5 AS y FROM generate_series(1, 10) AS n"
    outcome = run_cli("build", url, "--query", query, "-o", tmp_path)
    assert outcome.exit_code == 0
    written = "".join(path.read_text() for path in tmp_path.iterdir() if path.is_file())
    assert PASSWORD not in outcome.stdout + outcome.stderr + written


def test_no_password_in_errors(load, mariadb_url, tmp_path):
    for url in (
        mariadb_url.replace("root@", f"root:{PASSWORD}@"),
        f"postgresql://me:{PASSWORD}@/db?host={tmp_path}",
        f"nodriver://me:{PASSWORD}@host/db",
        f"postgresql://me:{PASSWORD}@host:port/db",
    ):
        with pytest.raises(TreeccError) as caught:
            load(url, table="t")
        assert PASSWORD not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("postgresql://me:p@ss/w:rd@host/db", "postgresql://me:***@host/db"),
        ("postgresql://host/db?password=x&a=b", "postgresql://host/db?password=***&a=b"),
        ("sqlite:///shop.db", "sqlite:///shop.db"),
    ],
)
def test_redact(given, shown):
    assert redact(given) == shown


def test_a_float32_is_compared_as_stored_and_padding_is_not_learned(url):
    single = "FLOAT" if url.startswith("mysql") else "REAL"
    execute(
        url,
        f"CREATE TABLE stored_as (x {single}, state CHAR(4), y INTEGER)",
        "INSERT INTO stored_as VALUES (0.15, 'NY', 0), (1234567, 'CA', 1)",
    )
    try:
        cells = read_frame(url, SourceOptions(query="SELECT x, state FROM stored_as ORDER BY 2"))
        with read_only_connection(url) as connection:
            in_sql = connection.exec_driver_sql("SELECT x FROM stored_as WHERE x > 15e-2").all()
        model = treecc.train({"x": [0.125, 0.175], "y": [0, 1]}, algorithm="cart")
        assert model.ir.thresholds == {"x": {0.15}}
        n_above = model.predict(url, table="stored_as").sum()
        assert n_above == (1 if url.startswith("sqlite") else 2)  # SQLite stores a double
        assert n_above == len(in_sql)
        assert (cells["x"][0], cells["state"].tolist()) == (1234567, ["CA", "NY"])
    finally:
        execute(url, "DROP TABLE stored_as")


def test_a_timestamp_of_mysql_is_an_instant_only_for_a_feature_with_a_zone(mariadb_url, tmp_path):
    execute(
        mariadb_url,
        "SET time_zone = '+00:00'",
        "CREATE TABLE instants (Seen TIMESTAMP(6) NULL, y VARCHAR(5))",
        "INSERT INTO instants VALUES ('2024-01-01 09:59:59.5', 'early'), (NULL, NULL)",
    )
    east = sqlalchemy.make_url(mariadb_url).update_query_dict(
        {"init_command": "SET time_zone = '+05:00'"}
    )
    url, path = east.render_as_string(hide_password=False), tmp_path / "model.json"
    try:
        for offset, row in [
            ("Z", "2024-01-01 09:59:59.500000+00:00,early,early"),
            ("", "2024-01-01 14:59:59.500000,early,late"),
        ]:
            seen = [f"2024-01-01T{hour}:00{offset}" for hour in (10, 12)]
            model = treecc.train({"seen": seen, "y": ["early", "late"]}, algorithm="cart")
            model.save(path)
            assert run_cli("predict", path, url, "--table", "instants").stdout.split("\n")[1] == row
            assert model.predict(url, table="instants")[0] == row.rpartition(",")[2]
            assert model.evaluate(url, table="instants").accuracy == bool(offset)
    finally:
        execute(mariadb_url, "DROP TABLE instants")
