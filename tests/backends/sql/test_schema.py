"""SQL that is fitted to a real table: its names, its types, and what cannot fit."""

import re
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime

import pandas as pd
import pytest

import treecc
from support import EXAMPLES, run_cli
from support.grammar_cases import revealing_model
from support.sql_models import cut, leaf, model_of, one_branch_per_value
from support.sql_tables import UserDatabase
from treecc.backends.sql import emit
from treecc.backends.sql.dialects import DIALECTS
from treecc.backends.sql.schema import Storage, TableColumn, typed_column
from treecc.errors import TreeccError
from treecc.ir import Feature, Kind, ParseOptions
from treecc.ir.parsing import parse_cell

X = Feature("x", Kind.NUMBER)


def stump(feature, threshold):
    nodes = [cut(0, feature.name, threshold, 1, 2, 3), leaf(1, 1), leaf(2, 0), leaf(3, 2)]
    return treecc.Model(model_of([feature], nodes))


def fitted_scores(database, model):
    return database.scores(model.compile("sql", url=database.url, like="cells"))


def test_a_real_column_at_a_threshold_agrees_with_predict(by_url):
    by_url.store("single", [0.15, 0.1, 0.2, 0.7, 1234567.0, None])
    for threshold in (0.15, 0.7, 1234567.0):
        model = stump(X, threshold)
        predicted = model.predict(by_url.url, table="cells")
        assert fitted_scores(by_url, model) == list(predicted)
        assert by_url.scores(model.compile("sql", dialect=by_url.dialect)) == list(predicted)


def test_padded_text_and_enums(by_url):
    model = treecc.Model(one_branch_per_value(Feature("x", Kind.CATEGORY, ("CA", "NY")))[1])
    types = ["CHAR(4)"]
    if by_url.dialect == "postgres":
        by_url.run("DROP TYPE IF EXISTS state CASCADE", "CREATE TYPE state AS ENUM ('NY', 'CA')")
        types.append("state")
    elif by_url.dialect != "sqlite":
        types.append("ENUM('NY', 'CA')")
    for type_name in types:
        by_url.store(type_name, ["NY", "CA", None])
        by_url.run("ALTER TABLE cells ADD COLUMN other INTEGER DEFAULT 0")
        assert fitted_scores(by_url, model) == [2, 1, 3]
        assert by_url.scores(model.compile("sql", dialect=by_url.dialect)) == [2, 1, 3]


def test_a_turkish_collation_changes_no_category(by_url):
    parsing = ParseOptions(trim=True, ignore_case=True)
    feature = Feature("x", Kind.CATEGORY, ("Ankara", "Istanbul", "Izmir", "İzmir"), parsing)
    model = treecc.Model(one_branch_per_value(feature)[1])
    turkish = {
        "postgres": 'TEXT COLLATE "tr-TR-x-icu"',
        "mysql": "VARCHAR(20) CHARACTER SET utf8mb4 COLLATE utf8mb4_turkish_ci",
    }
    cells = ["Istanbul", "ISTANBUL", "istanbul", "İstanbul", "ıstanbul", "İzmir", "Izmir"]
    by_url.store(turkish.get(by_url.dialect, "text"), cells)
    by_url.run("ALTER TABLE cells ADD COLUMN other INTEGER DEFAULT 0")
    right = list(model.predict(pd.DataFrame({"x": cells, "other": 0})))
    assert right == [2, 2, 2, 6, 6, 4, 3]
    assert fitted_scores(by_url, model) == right
    assert by_url.scores(model.compile("sql", dialect=by_url.dialect)) == right


def test_categories_that_are_days_may_be_stored_as_dates(by_url):
    days = ("2024-01-01", "2024-02-01")
    model = treecc.Model(one_branch_per_value(Feature("x", Kind.CATEGORY, days))[1])
    by_url.store("date", days)
    by_url.run("ALTER TABLE cells ADD COLUMN other INTEGER DEFAULT 0")
    assert by_url.scores(model.compile("sql", dialect=by_url.dialect)) == [1, 2]


def test_an_enum_of_numbers_is_not_read_as_its_index(by_url):
    if by_url.dialect not in ("mysql", "duckdb"):
        pytest.skip("it declares no enum in place")
    by_url.store("ENUM('10', '20')", ["10", "20"])
    model = stump(X, 15.0)
    assert fitted_scores(by_url, model) == ["low", "high"]
    unfitted = by_url.scores(model.compile("sql", dialect=by_url.dialect))
    assert unfitted == ([None, None] if by_url.dialect == "mysql" else ["low", "high"])


@pytest.mark.parametrize("kind", ["timestamp", "instant", "text"])
def test_the_session_zone_does_not_move_an_instant(by_url, kind):
    feature, noon = Feature("x", Kind.TIMESTAMP, time_zone="UTC"), datetime(2024, 12, 25, 12)
    zone = UTC if kind == "instant" else None
    by_url.store(kind, [noon.replace(tzinfo=zone), noon.replace(microsecond=1, tzinfo=zone)])
    model = stump(feature, parse_cell(feature, noon))
    in_tokyo = {"sqlite": "SELECT 1", "mysql": "SET time_zone = '+09:00'"}
    setting = in_tokyo.get(by_url.dialect, "SET TimeZone = 'Asia/Tokyo'")

    def scores(**options):
        return by_url.run(
            setting, f"SELECT {model.compile('sql', **options)} FROM cells ORDER BY n"
        )

    assert scores(url=by_url.url, like="cells") == [("low",), ("high",)]
    is_mariadb = by_url.dialect == "mysql" and "Maria" in by_url.run("SELECT VERSION()")[0][0]
    if is_mariadb and kind != "text":  # where no expression tells a TIMESTAMP from a DATETIME
        assert scores(dialect="mysql") == [(None,), (None,)]
        setting = "SET time_zone = '+00:00'"
    assert scores(dialect=by_url.dialect) == [("low",), ("high",)]


def test_messages_name_the_options_that_give_a_schema():
    with pytest.raises(TreeccError, match="which takes dialect, url, like"):
        stump(X, 2.0).compile("sql", dialect="sqlite", minimal=True)
    with pytest.raises(TreeccError, match=r"table='sales\.t'"):
        stump(X, 2.0).compile("sql", dialect="sqlite", schema="sales")


def test_nanoseconds_do_not_count(tmp_path):
    feature, database = Feature("x", Kind.TIMESTAMP), UserDatabase(f"duckdb:///{tmp_path}/t.db")
    database.store("TIMESTAMP_NS", ["2024-12-25 12:00:00.0000001", "2024-12-25 12:00:00.000001"])
    model = stump(feature, parse_cell(feature, "2024-12-25 12:00"))
    assert fitted_scores(database, model) == ["low", "high"]


def test_a_zero_date_is_refused_unless_it_meant_missing(by_url):
    if by_url.dialect != "mysql":
        pytest.skip("it has no such date")
    by_url.store("date", ["2024-12-25"])
    by_url.run("SET sql_mode = ''", "INSERT INTO cells VALUES (1, '0000-00-00')")
    for missing, right in (((), None), (("0000-00-00",), "missing")):
        model = stump(Feature("x", Kind.DATE, parsing=ParseOptions(missing=missing)), 0.0)
        for options in ({"dialect": "mysql"}, {"url": by_url.url, "like": "cells"}):
            select = f"SELECT {model.compile('sql', **options)} FROM cells ORDER BY n"
            assert by_url.run(select) == [("high",), (right,)]


def test_only_days_of_the_calendar_are_read(database):
    days = [(y, m, d) for y in (1900, 2000, 2023, 2024) for m in range(14) for d in range(28, 33)]

    def is_real(day):
        try:
            return bool(date(*day))
        except ValueError:
            return False

    for date_format, written in ((None, "{0}-{1:02}-{2:02}"), ("%d.%m.%Y", "{2}.{1}.{0}")):
        feature = Feature("x", Kind.DATE, parsing=ParseOptions(date_format=date_format))
        database.store("text", [written.format(*day) for day in days])
        text = emit(stump(feature, 0.0).ir, dialect=database.dialect, text_columns=True)
        found = database.scores(text)
        assert [answer is not None for answer in found] == list(map(is_real, days))


def test_what_an_engine_would_take_for_a_number_is_refused(database):
    database.store("text", ["5d", "1f", "0x1p3", "1e+", ".", "+", "٣", "1,000", "12 kg", "1.5"])
    for options in ({"text_columns": True}, {"schema": database.schema()}):
        found = database.scores(emit(stump(X, 2.0).ir, dialect=database.dialect, **options))
        assert found == [*[None] * 9, "low"]


def test_text_columns_know_the_usual_spellings_of_missing(database):
    database.store("text", ["NA", "n/a", " NULL", "?", "-", "", "1"])
    text = emit(stump(X, 2.0).ir, dialect=database.dialect, schema=database.schema())
    assert database.scores(text) == [*["missing"] * 6, "low"]


def test_a_view_over_names_in_another_case(by_url, churn_model, customers):
    table = customers.head(200).drop(columns="churned").rename(columns=str.upper)
    table = table.rename(columns={"SATISFACTION": "select"})
    by_url.load("cells", table)
    options = {"url": by_url.url, "table": "CELLS", "columns": {"satisfaction": "SELECT"}}
    for replace in (False, True):
        text = churn_model.compile("sql", view="scores", replace=replace, **options)
        by_url.run(*text.split(";"))
    found = dict(by_url.run(f"SELECT {by_url.quoted('CUSTOMER_ID')}, prediction FROM scores"))
    assert [found[key] for key in table["CUSTOMER_ID"]] == list(
        churn_model.predict(customers)[:200]
    )


def test_sql_for_typed_columns_is_plain(by_url):
    contract = Feature("contract", Kind.CATEGORY, ("monthly", "yearly"))
    features = [contract, Feature("age", Kind.NUMBER), Feature("order", Kind.NUMBER)]
    nodes = [cut(0, "age", 30.5, 1, 2, 2), cut(1, "order", -2.5, 3, 4, 3), leaf(2, 0)]
    model = treecc.Model(model_of(features, [*nodes, leaf(3, 1), leaf(4, 2)]))
    order = by_url.quoted("order")
    by_url.run(f"CREATE TABLE cells (age INTEGER, {order} INTEGER)")
    text = model.compile("sql", url=by_url.url, like="cells")
    if by_url.dialect == "sqlite":  # where an INTEGER column may yet be given anything
        assert text.splitlines()[1:3] == [
            "  WHEN `order` >= '' OR age >= '' /* text among numbers */ THEN NULL",
            "  WHEN age <= 30.5 THEN",
        ]
    else:
        assert text.splitlines() == [
            "CASE",
            "  WHEN age <= 30 THEN",
            "    CASE",
            f"      WHEN {order} > -3 THEN 'missing'",
            "      ELSE 'low'",
            "    END",
            "  ELSE 'high'",
            "END",
        ]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_no_comparison_is_negated_and_no_missing_value_tested(dialect, churn_model, customers):
    for options in ({}, {"like": customers}):
        lines = churn_model.compile("sql", dialect=dialect, **options).splitlines()
        tree = [line for line in lines if not line.endswith("THEN NULL")]
        assert len(tree) > 5
        assert not re.search(r"IS NOT TRUE|NOT \(|IIF|(?<!contract)\W IS NULL", "\n".join(tree))


def test_text_in_a_numeric_column_of_sqlite(tmp_path):
    url, model = f"sqlite:///{tmp_path}/t.db", stump(X, 2.0)
    with closing(sqlite3.connect(tmp_path / "t.db", isolation_level=None)) as database:
        database.executescript("CREATE TABLE t (x INTEGER); CREATE TABLE s (x INTEGER) STRICT")
        assert "THEN NULL" not in model.compile("sql", url=url, like="s")
        before = model.compile("sql", url=url, like="t")
        database.execute("INSERT INTO t VALUES (1), (''), ('n/k'), (2.5)")
        after = model.compile("sql", url=url, like="t")
        found = database.execute(f"SELECT {before}, {after} FROM t").fetchall()
    assert found == [("low", "low"), (None, "missing"), (None, None), ("high", "high")]


@pytest.mark.parametrize(
    ("column", "cells", "expected"),
    [
        ("plain", [date(2024, 1, 1)], "numbers"),
        ("plain", [[1.0]], "numbers"),
        ("iso", [20240101], "dates"),
        ("words", [1], "categories such as 'A'"),
        ("words", [True], "categories such as 'A'"),
    ],
)
def test_a_type_that_cannot_hold_the_feature_is_refused(column, cells, expected):
    model = treecc.Model(revealing_model(column))
    with pytest.raises(TreeccError, match=f"column 'X' has the type .* cannot hold {expected}"):
        model.compile("sql", dialect="postgres", like=pd.DataFrame({"X": cells}))


def test_a_name_must_fit_one_column():
    model = stump(Feature("age", Kind.NUMBER), 1.0).ir
    for names, message in ((["Age", "AGE"], "ambiguous"), (["agee"], "did you mean 'agee'")):
        with pytest.raises(TreeccError, match=message):
            emit(model, dialect="postgres", schema=[TableColumn(name) for name in names])
    assert '"age"' in emit(
        model, dialect="postgres", schema=[TableColumn("Age"), TableColumn("age")]
    )


@pytest.mark.parametrize(
    ("dialect", "type_name", "storage"),
    [
        ("sqlserver", "NVARCHAR(max) COLLATE Latin1_General_CI_AS", Storage.TEXT),
        ("sqlserver", "MONEY", Storage.DECIMAL),
        ("sqlserver", "SMALLMONEY", Storage.DECIMAL),
        ("clickhouse", "LowCardinality(Nullable(String))", Storage.TEXT),
        ("clickhouse", "UInt8", Storage.INTEGER),
        ("clickhouse", "DateTime('Asia/Tokyo')", Storage.INSTANT),
        ("trino", "timestamp(3) with time zone", Storage.INSTANT),
        ("sqlserver", "BIT", Storage.BOOLEAN),
        ("sqlserver", "REAL", Storage.FLOAT32),
        ("sqlserver", "DATETIMEOFFSET(7)", Storage.INSTANT),
        ("bigquery", "TIMESTAMP", Storage.INSTANT),
        ("bigquery", "DATETIME", Storage.TIMESTAMP),
        ("bigquery", "INT64", Storage.INTEGER),
        ("snowflake", "TIMESTAMP_LTZ", Storage.INSTANT),
        ("snowflake", "TIMESTAMP_NTZ", Storage.TIMESTAMP),
        ("mysql", "BIGINT(20) UNSIGNED", Storage.INTEGER),
        ("duckdb", "DECIMAL(5,2)[]", Storage.UNREADABLE),
        ("postgres", "interval", Storage.UNREADABLE),
        ("postgres", "uuid", Storage.PRINTABLE),
    ],
)
def test_type_names(dialect, type_name, storage):
    assert typed_column(DIALECTS[dialect], "x", type_name).storage is storage


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--url sqlite:///t.db", "with --like or --from"),
        ("--like t --dialect sqlite", "give --url"),
        ("--url sqlite:///t.db --like customer", "did you mean 'customers'"),
        ("--url sqlite:///t.db --like customers --dialect postgres", "a URL of sqlite"),
        ("--url sqlite:///t.db --from customers --column REGION", "already has a column"),
        ("--url t.db --like customers", "takes a URL"),
        ("--url postgresql://me:s3cret@/db?host=/no/such/folder --like t", "me:***@"),
    ],
)
def test_bad_requests_to_fit(folder, churn_model, flags, message):
    churn_model.save("model.json")
    with closing(sqlite3.connect("t.db")) as database:
        pd.read_csv(EXAMPLES / "new_customers.csv").to_sql("customers", database)
    outcome = run_cli("compile", "model.json", "--to", "sql", *flags.split())
    assert outcome.exit_code == 2
    assert message in outcome.stderr
    assert "s3cret" not in outcome.stderr
