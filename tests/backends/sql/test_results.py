"""Several results from one SELECT, the header, and the case of names."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import pandas as pd
import pytest
import sqlglot

import treecc
from support import run_cli
from support.handmade import changed
from support.sql_models import STUMP, close_to, cut, leaf, model_of
from treecc.backends.sql import emit, results
from treecc.backends.sql.dialects import DIALECTS
from treecc.errors import TreeccError
from treecc.ir import Feature, Kind

EVERYTHING = ["label", "probabilities", "leaf", "reason"]
NOT_RUN = {"sqlserver": "tsql", "snowflake": "snowflake"}


@pytest.fixture(scope="module")
def rows(customers):
    rows = customers.head(300).drop(columns="churned")
    rows.loc[::7, "contract"] = "weekly"
    rows.loc[::11, "contract"] = None
    rows.loc[::5, "monthly_fee"] = None
    return rows


@pytest.mark.parametrize("looked_up", [200, 0])
def test_one_select_gives_what_the_model_gives(by_url, churn_model, rows, monkeypatch, looked_up):
    monkeypatch.setattr(results, "_MAX_LEAVES_LOOKED_UP", looked_up)
    by_url.load("cells", rows)
    explained = churn_model.explain(rows)
    wanted = "prediction, leaf, reason, probability_yes"
    for options in ({"url": by_url.url}, {"dialect": by_url.dialect, "alias": "c"}):
        text = churn_model.compile(
            "sql", table="cells", view="scores", returns=EVERYTHING, **options
        )
        by_url.run("DROP VIEW IF EXISTS scores", text)
        selected = by_url.run(f"SELECT {wanted} FROM scores ORDER BY customer_id")
        *found, chances = zip(*selected, strict=True)
        assert found == [tuple(explained[name]) for name in ("prediction", "leaf", "reasons")]
        assert list(chances) == close_to(list(churn_model.predict_proba(rows)["yes"]))


def test_returns_is_repeatable(folder, customers, rows):
    forest = treecc.train(customers, "churned", algorithm="forest", trees=3, max_depth=3)
    forest.save("model.json")
    flags = "--to sql --dialect sqlite --from t --returns label --returns probabilities --label yes"
    text = run_cli("compile", "model.json", *flags.split()).stdout
    with closing(sqlite3.connect(":memory:")) as database:
        rows.to_sql("t", database, index=False)
        found = pd.read_sql(text, database)
    assert list(found.columns) == [*rows.columns, "prediction", "probability"]
    assert list(found["prediction"]) == list(forest.predict(rows))
    assert list(found["probability"]) == close_to(list(forest.predict_proba(rows)["yes"]))


def test_an_override_is_the_answer_however_it_is_reached():
    nodes = [cut(0, "x", 0.5, 1, 2, 1), changed(leaf(1, 1), override=2), leaf(2, 1)]
    model = model_of([Feature("x", Kind.NUMBER)], nodes)
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript("CREATE TABLE t (x); INSERT INTO t VALUES (0), (1)")
        for returns in ("label", ["label", "leaf"]):
            text = emit(model, dialect="sqlite", table="t", returns=returns)
            assert list(pd.read_sql(text, database)["prediction"]) == ["missing", "low"]
        steered = treecc.Model(replace(model, output=replace(model.output, costs=(1.0, 2.0, 1.0))))
        found = pd.read_sql(
            steered.compile("sql", dialect="sqlite", table="t", returns="reason"), database
        )
        assert list(found["reason"]) == list(steered.explain(found[["x"]])["reasons"])


def test_users_text_stays_inside_the_header(engine):
    name = "y\n, 1 AS z --\r*/ ${x} %s\\"
    model = replace(STUMP, output=replace(STUMP.output, name=name, labels=("/*", "a\rb", "c';")))
    text = emit(model, dialect=engine.dialect.name, table="t")
    header = text[: text.index("SELECT *")]
    assert header.startswith("-- Predicts y_") and "Compiled by treecc" in header
    assert not set(header) & set("%;\r\\$")
    assert [tuple(row) for row in engine.query(f"{header}SELECT 1")] == [(1,)]


def test_name_case_sets_every_name():
    options = {"table": "shop.t", "view": "v", "returns": "probabilities", "name_case": "upper"}
    text = emit(STUMP, dialect="snowflake", **options)
    names = {
        name.name
        for name in sqlglot.parse_one(text, "snowflake").find_all(sqlglot.exp.Identifier)
        if name.quoted
    }
    chances = {f"PROBABILITY_{label}" for label in ("HIGH", "LOW", "MISSING")}
    assert names == {"SHOP", "T", "V", "X0", "PROBABILITY", *chances}
    assert '"x 0"' in emit(STUMP, dialect="snowflake", name_case="upper", columns={"x0": "x 0"})


@pytest.mark.parametrize("dialect", NOT_RUN)
def test_a_view_of_everything_parses(dialect, churn_model):
    options = {"table": "t", "view": "v", "replace": True, "returns": EVERYTHING}
    text = churn_model.compile("sql", dialect=dialect, **options)
    assert DIALECTS[dialect].replace_view.split("{")[0] in text
    assert sqlglot.parse_one(text, read=NOT_RUN[dialect]).args["replace"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"returns": ["label", "leaf"]}, "for several, give table="),
        ({"returns": []}, "names nothing"),
        ({"returns": "reasons"}, "did you mean 'reason'"),
        ({"table": "t", "replace": True}, "replace needs view="),
        ({"table": "t", "returns": ["label", "leaf"], "column": "leaf"}, "column 'leaf'"),
        ({"name_case": "UPPER"}, "did you mean 'upper'"),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(TreeccError, match=message):
        emit(STUMP, dialect="sqlite", **options)
