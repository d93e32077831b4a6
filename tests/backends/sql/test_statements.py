"""The bare expression, the SELECT, the view and the dbt macro, and their options."""

import sqlite3
from dataclasses import replace

import duckdb
import jinja2
import pytest

from support import run_cli
from support.handmade import branch, entry
from support.random_models import random_model, random_rows
from support.sql_models import answers_on, close_to, cut, leaf, model_of, split
from treecc.backends.sql import emit
from treecc.errors import TreeccError
from treecc.ir import Feature, Kind
from treecc.ir.interpreter import interpret
from treecc.ir.model_json import save
from treecc.verification.databases import SqlType, StoredColumn, loaded
from treecc.verification.reference import Refusal

X = Feature("x", Kind.NUMBER)
STUMP = model_of([X], [cut(0, "x", 0.5, 1, 2, 3), leaf(1, 1), leaf(2, 0), leaf(3, 2)])
FOREST = replace(STUMP, trees=STUMP.trees * 2)


@pytest.fixture
def database():
    connection = sqlite3.connect(":memory:")
    connection.executescript('CREATE TABLE "my.t" ("my x"); INSERT INTO "my.t" VALUES (0), (1)')
    yield connection
    connection.close()


@pytest.mark.parametrize("model", [STUMP, FOREST], ids=["tree", "forest"])
def test_select_adds_its_columns_to_the_table(engine, model):
    name = engine.dialect.name
    with engine.table({"x": StoredColumn(SqlType.DOUBLE, [0.0])}) as table:

        def selected(**options):
            return tuple(engine.query(emit(model, dialect=name, table=table, **options))[0])

        assert selected() == selected(alias="my alias", column="my result") == (0.0, "low")
        assert selected(returns="leaf", tree=0) == (0.0, 1)
        assert selected(returns="probabilities", label="low") == (0.0, 1.0)
        assert selected(returns="probabilities")[2:] == (0.0, 1.0, 0.0)


def test_one_probability(engine):
    models = [random_model(1, shape, 4) for shape in ("tree", "forest", "softmax")]
    rows = random_rows(models[0], 0, 20)
    label = models[0].output.labels[1]
    for model, held, found in answers_on(
        engine, models, rows, returns="probabilities", label=label
    ):
        right = [interpret(model, row).probabilities[1] for row in held]
        assert found.probabilities == close_to(right)


def test_view_with_renamed_column(database):
    options = {"table": 'main."my.t"', "view": "order", "columns": {"x": "my x"}}
    database.execute(emit(STUMP, dialect="sqlite", returns="probabilities", **options))
    cursor = database.execute('SELECT probability_low, probability_high FROM "order"')
    assert cursor.fetchall() == [(1, 0), (0, 1)]


def test_alias_settles_a_join(database):
    text = emit(STUMP, dialect="sqlite", alias="b", columns={"x": "my x"})
    join = 'FROM "my.t" AS a JOIN "my.t" AS b ON a."my x" = 0 AND b."my x" = 1'
    assert database.execute(f"SELECT {text} {join}").fetchall() == [("high",)]


def test_a_misspelt_column_is_an_error_in_sqlite(database):
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        database.execute(emit(STUMP, dialect="sqlite", table='"my.t"'))


@pytest.mark.parametrize("alias", [None, "t"])
def test_dbt_macro_keeps_text_that_looks_like_jinja(alias):
    labels = ("{# c #}", "{% endmacro %}", "{{{x}}}")
    model = replace(STUMP, output=replace(STUMP.output, labels=labels))
    options = {"dialect": "duckdb", "columns": {"x": "{{ x }}"}}
    macro = jinja2.Template(emit(model, dbt_macro="churn", **options)).module.churn
    bare = emit(model, alias=alias, **options)
    assert macro(alias and f'"{alias}"') == bare.rstrip()


def test_strict_gives_null_for_missing_and_unseen(engine):
    colour = Feature("colour", Kind.CATEGORY, ("blue", "red"))
    branches = branch(1, ("blue",), missing=True, unseen=True), branch(2, ("red",))
    nodes = [split(0, "colour", *branches), leaf(1, 0), cut(2, "x", 0.5, 3, 4, 3)]
    model = model_of([colour, X], [*nodes, leaf(3, 1), leaf(4, 1)])
    cells = [("blue", None), ("red", 0.0), ("red", None), ("green", 0.0), ("", 0.0), (None, 0.0)]
    rows = [{"colour": colour, "x": x} for colour, x in cells]
    models = [model, replace(model, trees=model.trees * 2)]
    for _, _, found in answers_on(engine, models, rows, strict=True):
        assert found.predictions == ["high", "low", *[Refusal("NULL")] * 4]


def test_duckdb_may_read_yes_and_no_as_booleans(tmp_path):
    (tmp_path / "t.csv").write_text("x\nYes\nNo\n")
    branches = branch(1, ("No",)), branch(2, ("Yes",)), branch(3, missing=True, unseen=True)
    nodes = [split(0, "x", *branches), leaf(1, 1), leaf(2, 0), leaf(3, 2)]
    text = emit(model_of([Feature("x", Kind.CATEGORY, ("No", "Yes"))], nodes), dialect="duckdb")
    with duckdb.connect() as connection:
        file = f"read_csv('{tmp_path / 't.csv'}', header = true, types = ['BOOLEAN'])"
        connection.execute(f"CREATE TABLE t AS FROM {file}")
        for source in (file, "t"):
            assert connection.sql(f"SELECT {text} FROM {source}").fetchall() == [
                ("high",),
                ("low",),
            ]


def test_rows_that_differ_only_by_case_get_their_own_answer_from_an_ensemble(engine):
    branches = branch(1, ("A",)), branch(2, ("a",)), branch(3, missing=True, unseen=True)
    nodes = [split(0, "x", *branches), leaf(1, 0), leaf(2, 1), leaf(3, 2)]
    model = model_of([Feature("x", Kind.CATEGORY, ("A", "a"))], nodes)
    text = emit(replace(model, trees=model.trees * 2), dialect=engine.dialect.name)
    with loaded(engine, {"x": StoredColumn(SqlType.TEXT, ["A", "a", "a "])}, 3) as evaluate:
        assert evaluate([text]) == [["high", "low", "missing"]]


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (STUMP, {"dialect": None}, "needs dialect="),
        (STUMP, {"dialect": "postgresql"}, "did you mean 'postgres'"),
        (STUMP, {"view": "v"}, "view and column need table="),
        (STUMP, {"table": "t", "column": "x"}, "already has a column 'x'"),
        (STUMP, {"table": "a..b"}, "cannot be a name"),
        (STUMP, {"dbt_macro": "a-b"}, "use letters"),
        (STUMP, {"columns": {"xx": "a"}}, "did you mean 'x'"),
        (STUMP, {"returns": "probabilities", "label": "lo"}, "did you mean 'low'"),
        (STUMP, {"label": "low"}, "needs returns='probabilities'"),
        (FOREST, {"returns": "leaf"}, "has 2 trees"),
        (FOREST, {"returns": "leaf", "tree": 2}, "no tree 2"),
        (model_of([X], [entry(0, (1.0,))], labels=()), {"returns": "probabilities"}, "regression"),
        (model_of([X], [entry(0, (1.0,))], labels=(2**70,)), {}, "64 bits"),
        (model_of([X], [entry(0, (1.0,))], labels=("a\0",)), {}, "NUL"),
    ],
)
def test_bad_requests(model, options, message):
    with pytest.raises(TreeccError, match=message):
        emit(model, **{"dialect": "sqlite"} | options)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("compile --to sql", "SQL needs --dialect"),
        ("compile --to sql --dialect postgres --view v", "--view and --column need --from"),
        ("compile --to sql --dialect postgres --label low", "needs --returns probabilities"),
        ("compile --to sql --dialect sqlite", "from 'x'; use --rename"),
        ("verify --to sqlite", "from 'x'; use --rename"),
    ],
)
def test_the_command_line_is_told_of_flags(tmp_path, command, message):
    save(replace(STUMP, features=(X, Feature("X", Kind.NUMBER))), tmp_path / "model.json")
    outcome = run_cli(*command.split(), tmp_path / "model.json")
    assert outcome.exit_code == 2
    assert message in outcome.stderr
