"""verify on the user's own table passes SQL that fits it, and fails SQL that is wrong for it."""

import itertools
import sqlite3
from contextlib import closing

import duckdb
import pytest
import sqlalchemy

import treecc
from support import run_cli
from support.grammar_cases import COLUMNS
from support.handmade import branch, cut, leaf, model_of, split
from support.sql_models import STUMP
from treecc.ir.model_json import save
from treecc.tables.readers import sources
from treecc.verification.databases import SqlType, StoredColumn

ENGINES = ("sqlite", "duckdb", "postgres", "mariadb", "mysql")
SERVERS = ENGINES[2:]
_numbers = itertools.count()


class Shop:
    """A database with one table of the test's own."""

    def __init__(self, engine, url, folder):
        self.engine, self.url, self.folder = engine, url, folder
        self.table, self.model = f"own_{next(_numbers)}", folder / "model.json"

    def execute(self, *statements):
        if self.engine in ("sqlite", "duckdb"):
            connect = sqlite3.connect if self.engine == "sqlite" else duckdb.connect
            with closing(connect(self.url.partition(":///")[2])) as connection:
                for statement in statements:
                    connection.execute(statement)
                connection.commit()
            return
        with sqlalchemy.create_engine(self.url, poolclass=sqlalchemy.NullPool).begin() as server:
            for statement in statements:
                server.exec_driver_sql(statement, execution_options={"no_parameters": True})

    def fill(self, model, column, cells):
        save(model, self.model)
        rows = ", ".join(f"({n}, {cell})" for n, cell in enumerate(cells))
        create = f"CREATE TABLE {self.table} (id INTEGER, {column})"
        self.execute(create, f"INSERT INTO {self.table} VALUES {rows}")

    def verify(self, *arguments, sql=None):
        if sql is not None:
            (self.folder / "given.sql").write_text(sql, encoding="utf-8")
            arguments += ("--artifact", self.folder / "given.sql")
        return run_cli("verify", self.model, "--url", self.url, "--table", self.table, *arguments)

    def compile(self, *arguments):
        fitting = ("--url", self.url, "--from", self.table)
        outcome = run_cli("compile", self.model, "--to", "sql", *fitting, *arguments)
        assert outcome.exit_code == 0, outcome.stderr
        return outcome.stdout


@pytest.fixture
def shop(request, tmp_path):
    engine = getattr(request, "param", "sqlite")
    is_file = engine in ("sqlite", "duckdb")
    url = f"{engine}:///{tmp_path}/shop.db" if is_file else request.getfixturevalue(f"{engine}_url")
    shop = Shop(engine, url, tmp_path)
    yield shop
    shop.execute(f"DROP VIEW IF EXISTS {shop.table}_v", f"DROP TABLE IF EXISTS {shop.table}")


everywhere = pytest.mark.parametrize("shop", ENGINES, indirect=True)


def above(column, threshold):
    """Answers yes above the threshold."""
    return model_of([COLUMNS[column]], [cut(0, "x", threshold, 1, 2), leaf(1, 0), leaf(2, 1)])


def equal_to(column, category):
    others = tuple(other for other in COLUMNS[column].categories if other != category)
    branches = branch(1, others, missing=True, unseen=True), branch(2, (category,))
    return model_of([COLUMNS[column]], [split(0, "x", *branches), leaf(1, 0), leaf(2, 1)])


_CHRISTMAS, _NOON = 20_082, (20_082 * 24 + 12) * 3_600_000_000
_AS_DOUBLE = "CAST({} AS DECIMAL(12, 2))"

# The model, the table's column and its cells, a test that is wrong for them, and the engines.
CASES = {
    "a point after decimal commas": (
        above("1.234,56", 100),
        ("x VARCHAR(20)", "'1.234,56'", "'12,5'", "'12.50'"),
        _AS_DOUBLE.format("REPLACE(REPLACE(x, '.', ''), ',', '.')") + " > 100",
        ENGINES,
    ),
    "a comma after decimal points": (
        above("1,234.56", 100),
        ("x VARCHAR(20)", "'1,234.56'", "'12.5'", "'12,50'"),
        _AS_DOUBLE.format("REPLACE(x, ',', '')") + " > 100",
        ENGINES,
    ),
    "unreadable text for a number": (
        above("plain", 100),
        ("x VARCHAR(20)", "'3500'", "'12.5'", "'3,500'", "'n/k'", "''", "NULL"),
        "x + 0 > 100",
        ("sqlite", "mariadb", "mysql"),
    ),
    "numbers compared as text": (
        above("plain", 100),
        ("x VARCHAR(20)", "'3500'", "'20'", "' 99 '"),
        "x > '100'",
        ENGINES,
    ),
    "dates that are not in the calendar": (
        above("iso", _CHRISTMAS),
        ("x VARCHAR(20)", "'2024-12-25'", "'2024-12-26'", "'2024-13-01'", "'soon'"),
        "x > '2024-12-25'",
        ENGINES,
    ),
    "two-digit years": (
        above("short year", _CHRISTMAS),
        ("x VARCHAR(20)", "'01/02/25'", "'01/02/24'", "'01/02/55'"),
        "SUBSTR(x, 7) > '24'",
        ENGINES,
    ),
    "Yes and No as booleans": (
        equal_to("Yes/No", "Yes"),
        ("x BOOLEAN", "TRUE", "FALSE", "NULL"),
        "CAST(x AS CHAR(5)) = 'Yes'",
        ENGINES,
    ),
    "booleans as t and f": (
        equal_to("boolean", True),
        ("x VARCHAR(5)", "'t'", "'f'", "'Y'"),
        "x = 'true'",
        ENGINES,
    ),
    "a category in another case": (
        equal_to("words", "two years"),
        ("x VARCHAR(20)", "'Two years'", "'two years'", "'MONTHLY'"),
        "REPLACE(x, 'two years', '') = ''",
        ENGINES,
    ),
    "a collation that ignores case": (
        equal_to("exact", "Paris"),
        ("x VARCHAR(20)", "'Paris'", "'paris'", "'Rome'"),
        "x = 'Paris'",
        ("mariadb", "mysql"),
    ),
    "a name in another case": (
        above("plain", 100),
        ('"X" INTEGER', "100", "101"),
        "x > 100",
        ("postgres",),
    ),
    "padded text": (
        equal_to("exact", "Rome"),
        ("x CHAR(6)", "'Rome'", "'Paris'"),
        "x LIKE 'Rome'",
        ("postgres",),
    ),
    "a single-precision number on the threshold": (
        above("typed", 0.15),
        ("x FLOAT(24)", "0.15", "0.1", "0.2"),
        "CAST(x AS DECIMAL(6, 3)) > 0.15",
        ("duckdb", *SERVERS),
    ),
    "time zones": (
        above("instant", _NOON),
        ("x TIMESTAMPTZ", "'2024-12-25 14:00:00+02'", "'2024-12-25 07:00:00.5-05'"),
        "x > '2024-12-25 12:00:00+01'",
        ("duckdb", "postgres"),
    ),
}


@pytest.mark.parametrize(
    ("case", "shop"),
    [(name, engine) for name, case in CASES.items() for engine in case[-1]],
    indirect=["shop"],
)
def test_fitted_sql_passes_and_wrong_sql_fails(case, shop):
    model, (column, *cells), wrong, _ = CASES[case]
    shop.fill(model, column, cells)
    fitted = shop.verify()
    assert fitted.exit_code == 0, fitted
    assert f"agrees on {len(cells)} rows" in fitted.stdout
    mutated = shop.verify(sql=f"CASE WHEN {wrong} THEN 'yes' ELSE 'no' END")
    assert mutated.exit_code == 1, mutated
    assert ("does not run" if "name" in case else "differs on") in mutated.stdout


@everywhere
def test_a_select_a_view_and_a_views_name(shop):
    shop.fill(STUMP, "x0 DOUBLE PRECISION", ["0.25", "0.5", "0.75", "NULL"])
    returns = [f"--returns={part}" for part in ("label", "probabilities", "leaf", "reason")]
    select, view = shop.compile(*returns), shop.compile("--view", f"{shop.table}_v")
    assert shop.verify(sql=select).stdout.count("agrees on 4 rows") == 3
    assert shop.verify(sql=view).exit_code == 0
    assert shop.verify("--artifact", f"{shop.table}_v").exit_code == 2  # it was not created
    shop.execute(*filter(str.strip, view.split(";\n")))
    assert shop.verify("--artifact", f"{shop.table}_v").exit_code == 0
    for text in (select, view):
        outcome = shop.verify(sql=text.replace("0.5", "0.8").replace("5e-1", "8e-1"))
        assert (outcome.exit_code, "differs on 1 of 4 rows" in outcome.stdout) == (1, True)


@everywhere
def test_a_view_of_one_probability(shop):
    shop.fill(STUMP, "x0 DOUBLE PRECISION", ["0.25", "0.75"])
    view = f"{shop.table}_v"
    text = shop.compile("--view", view, "--returns", "probabilities", "--label", "low")
    shop.execute(text)
    for flags in ((), ("--returns", "probabilities"), ("--label", "low")):
        outcome = shop.verify("--artifact", view, *flags)
        assert outcome.exit_code == 0, outcome
        assert "agrees on 2 rows, as the probability of 'low'" in outcome.stdout
    assert shop.verify("--artifact", view, "--label", "high").exit_code == 1
    assert shop.verify(sql=text.replace("0.5", "0.8")).exit_code == 1


def test_a_dbt_macro(shop):
    shop.fill(STUMP, "x0 REAL", ["0.25", "0.75"])
    flags = ("--to", "sql", "--dialect", "sqlite", "--dbt-macro", "risk")
    macro = run_cli("compile", shop.model, *flags).stdout
    assert "agrees on 2 rows" in shop.verify(sql=macro).stdout
    given = ("--artifact", shop.folder / "given.sql", "--dialect", "sqlite")
    assert run_cli("verify", shop.model, *given).exit_code == 0
    assert "differs on 1 of 2 rows" in shop.verify(sql=macro.replace("0.5", "0.8")).stdout
    outcome = shop.verify(sql=macro.replace("{{ t }}", "{{ ref('t') }}."))
    assert (outcome.exit_code, "'ref' is undefined" in outcome.stderr) == (2, True)


def test_on_trino(trino, tmp_path):
    save(STUMP, tmp_path / "model.json")
    with trino.table({"x0": StoredColumn(SqlType.DOUBLE, [0.25, 0.75, None])}) as table:
        outcome = run_cli("verify", tmp_path / "model.json", "--url", trino.url, "--table", table)
    assert outcome.exit_code == 0, outcome
    assert "agrees on 3 rows" in outcome.stdout
    assert "give --table" in run_cli("verify", tmp_path / "model.json", "--url", trino.url).stderr


ANSWER = "CASE WHEN x0 > 0.5 THEN 'high' ELSE 'low' END"


@pytest.mark.parametrize(
    ("sql", "exit_code"),
    [
        ("SELECT id, {answer} AS risk FROM {table} ORDER BY id DESC;", 0),
        ("SELECT id, 'low' AS risk FROM {table}", 1),
        ("SELECT 0 AS id, {answer} AS risk FROM {table}", 1),
        ("SELECT *, {answer} AS risk FROM {table} WHERE x0 < 0.5", 1),
        ("SELECT 0.25 AS x0, 'low' AS risk FROM {table}", 1),
        ("MIN({answer})", 1),
        ("SELECT * FROM absent", 1),
        ("SELECT {answer} AS risk FROM {table}", 2),
        ("SELECT *, 1 AS one, {answer} AS risk FROM {table}", 2),
        ("DELETE FROM {table}", 2),
        ("SELECT *, {answer} AS risk FROM {table}; DELETE FROM {table}", 1),
    ],
)
def test_a_query_must_answer_for_the_tables_own_rows(shop, sql, exit_code):
    shop.fill(STUMP, "x0 REAL", ["0.25", "0.75"])
    before = (shop.folder / "shop.db").read_bytes()
    assert shop.verify(sql=sql.format(answer=ANSWER, table=shop.table)).exit_code == exit_code
    assert (shop.folder / "shop.db").read_bytes() == before


def test_null_where_the_model_answers_is_reported_by_column(shop):
    features = [STUMP.features[0], COLUMNS["iso"]]
    nodes = [cut(0, "x0", 0.5, 1, 2), leaf(1, 0), cut(2, "x", _CHRISTMAS, 3, 4), leaf(3), leaf(4)]
    dates = ["'2024-01-01'", "'20240101'", "'20240102'", "'2024-01-03'", "'n/k'"]
    shop.fill(
        model_of(features, nodes), "x0 REAL, x TEXT", [f"0.{n}, {d}" for n, d in enumerate(dates)]
    )
    outcome = shop.verify(sql="CASE WHEN x LIKE '%-%' THEN 'no' END")
    assert outcome.exit_code == 1
    assert "gives no answer on 2 of 5 rows, where the model does" in outcome.stdout
    assert "'x': '20240101'" in outcome.stdout


def test_an_unreadable_cell_must_be_refused_only_where_the_answer_hinges_on_it(shop):
    features = [STUMP.features[0], COLUMNS["plain"]]
    nodes = [cut(0, "x0", 0.5, 1, 2), cut(1, "x", 0, 3, 4), cut(2, "x", 0, 5, 6)]
    nodes += [leaf(3, 0), leaf(4, 0), leaf(5, 0), leaf(6, 1)]
    shop.fill(model_of(features, nodes), "x0 REAL, x TEXT", ["0, 'n/k'", "0, '1'", "1, '-1'"])
    assert "like the model, it refuses 1" in shop.verify().stdout
    assert shop.verify(sql="'no'").exit_code == 0
    shop.execute(f"UPDATE {shop.table} SET x0 = 1 WHERE id = 0")
    assert "row 1: prediction 'no', expected a refusal" in shop.verify(sql="'no'").stdout


@everywhere
def test_other_dates_get_the_right_answer_or_none(shop):
    shop.fill(
        above("iso", _CHRISTMAS), "x VARCHAR(20)", ["'2024-12-26'", "'20240101'", "'12/25/2024'"]
    )
    assert "differs" not in shop.verify().stdout
    assert "differs" in shop.verify(sql="CASE WHEN x < '2' THEN 'yes' ELSE 'no' END").stdout


def test_a_column_that_is_nearly_all_unseen_fails(shop, save):
    cells = [*["Two-year"] * 19, "two years"]
    shop.fill(equal_to("words", "two years"), "x TEXT", map(repr, cells))
    data = save("\n".join(["x", *cells]))
    for outcome in (shop.verify(), run_cli("verify", shop.model, data, "--to", "sqlite")):
        assert outcome.exit_code == 1
        assert "column 'x': 19 of its 20 values are unseen" in outcome.stdout
        assert "'Two-year'" in outcome.stdout
    shop.execute(f"UPDATE {shop.table} SET x = 'monthly' WHERE id < 10")
    assert shop.verify().exit_code == 0


def test_rows_come_in_batches_and_keep_their_numbers(shop, monkeypatch):
    monkeypatch.setattr(sources, "BATCH_ROWS", 3)
    shop.fill(STUMP, "x0 REAL", [*["0.25"] * 7, "0.75"])
    assert "row 8: prediction 'low', expected 'high'" in shop.verify(sql="'low'").stdout


def test_from_python_with_a_renamed_column(shop):
    shop.fill(STUMP, "score REAL", ["0.25", "0.75"])
    model = treecc.load(shop.model)
    with pytest.raises(treecc.TreeccError, match="lacks the column 'x0'"):
        treecc.verify(model, url=shop.url, table=shop.table)
    report = treecc.verify(model, url=shop.url, table=shop.table, rename={"x0": "score"})
    assert (report.ok, report.given_rows, report.generated_rows) == (True, 2, 0)


def test_a_url_as_the_data_still_checks_any_target(shop):
    shop.fill(STUMP, "x0 REAL", ["0.25", "0.75"])
    outcome = run_cli("verify", shop.model, shop.url, "--table", shop.table, "--to", "python")
    assert (outcome.exit_code, "all 2 rows and" in outcome.stdout) == (0, True)
    assert "give the URL as the data" in shop.verify("--to", "python").stderr


@pytest.mark.parametrize("shop", ["postgres"], indirect=True)
def test_an_account_that_may_only_read_is_enough_and_its_password_stays_hidden(shop):
    shop.fill(STUMP, "x0 REAL", ["0.25", "0.75"])
    owner = shop.url
    shop.execute(
        "CREATE ROLE reader LOGIN",
        "REVOKE TEMPORARY ON DATABASE postgres FROM PUBLIC",
        f"GRANT SELECT ON {shop.table} TO reader",
    )
    shop.url = owner.replace("test@", "reader:hunter2@")
    outcomes = [shop.verify(), shop.verify(sql="CASE WHEN"), shop.verify("--artifact", "absent")]
    shop.url = owner
    assert [outcome.exit_code for outcome in outcomes] == [0, 1, 2]
    assert "hunter2" not in repr(outcomes)
