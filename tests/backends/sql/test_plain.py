"""The default SQL is what a person would write, and says more only where a column needs it."""

import re
import sqlite3
from contextlib import closing
from dataclasses import replace

import duckdb
import pandas as pd
import pytest

from support import run_cli
from support.grammar_cases import COLUMNS, revealing_model
from support.handmade import branch
from support.sql_models import cut, leaf, model_of, split
from treecc.backends.sql import emit
from treecc.backends.sql.dialects import DIALECTS
from treecc.ir import Feature, Kind, ParseOptions
from treecc.verification.databases import SqlType, StoredColumn

CHECKS_TYPES = sorted(DIALECTS.keys() - {"sqlite", "mysql", "sqlserver"})
FROM_FILE = ParseOptions(trim=True, ignore_case=True)
CONTRACT = Feature("Contract", Kind.CATEGORY, ("Monthly", "One year", "Two year"), FROM_FILE)
TENURE = Feature("tenure", Kind.NUMBER, parsing=FROM_FILE)
CHURN = model_of(
    [CONTRACT, TENURE],
    [
        split(
            0,
            "Contract",
            branch(1, ("One year", "Two year")),
            branch(2, ("Monthly",), missing=True, unseen=True),
        ),
        cut(1, "tenure", 5.0, 3, 4, 4),
        cut(2, "tenure", 15.0, 5, 6, 5),
        *(leaf(3, 0), leaf(4, 1), leaf(5, 0), leaf(6, 1)),
    ],
)


def test_the_tree_is_the_whole_expression():
    assert emit(CHURN, dialect="postgres").splitlines() == [
        "CASE",
        """  WHEN LOWER(TRIM(CAST("Contract" AS TEXT))) IN ('one year', 'two year') THEN""",
        "    CASE",
        """      WHEN CAST("tenure" AS FLOAT8) <= 5 THEN 'high'""",
        "      ELSE 'low'",
        "    END",
        """  WHEN NULLIF(CAST("tenure" AS FLOAT8), 'NaN') > 15 THEN 'low'""",
        "  ELSE 'high'",
        "END",
    ]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_only_engines_without_type_checks_have_a_guard(dialect):
    text = emit(CHURN, dialect=dialect)
    assert text.count("THEN NULL") == (0 if dialect in CHECKS_TYPES else 1)
    assert not re.search("(?i)typeof|typename|coalesce", text)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_percentage_is_explained_once(dialect):
    for options in ({}, {"table": "t"}):
        text = emit(revealing_model("percent"), dialect=dialect, **options)
        assert text.count("8.9% is 0.089") == 1


@pytest.mark.parametrize("returns", ["label", ["label", "leaf", "reason"]])
def test_a_select_parses_a_column_once(engine, returns):
    nodes = [cut(0, "x", 1000.0, 1, 2, 3), cut(1, "x", 10.0, 4, 5), leaf(2, 0), leaf(3, 2)]
    model = model_of([COLUMNS["dollars"]], [*nodes, leaf(4, 0), leaf(5, 1)])
    cells = ["$1,200.50", "$20", "", "20 €"]
    with engine.table({"x": StoredColumn(SqlType.TEXT, cells)}) as table:
        text = emit(model, dialect=engine.dialect.name, table=table, returns=returns)
        rows = engine.query(text)
    assert all("REPLACE" not in line for line in text.splitlines() if "<=" in line)
    is_shown = engine.dialect.name == "mysql"  # which has no way to leave the value out
    assert len(rows[0]) == 1 + is_shown + (1 if returns == "label" else 3)
    at = 1 + is_shown + (returns != "label")  # after the leaf, if there is one
    answers = {row[0]: row[at] for row in rows}
    assert answers == dict(zip(cells, ["high", "low", "missing", None], strict=True))


def test_a_column_named_like_its_table(engine):
    with engine.table({"x": StoredColumn(SqlType.DOUBLE, [0.0])}) as table:
        feature = Feature("amount", Kind.NUMBER)
        model = model_of([feature], [cut(0, "amount", 0.5, 1, 2), leaf(1, 1), leaf(2, 0)])
        select = emit(model, dialect=engine.dialect.name, table="amount")
        rows = engine.query(f"WITH amount AS (SELECT x AS amount FROM {table})\n{select}")
    assert [tuple(row) for row in rows] == [(0.0, "low")]


@pytest.mark.parametrize("written", ["${:,.2f}", "{:.1f}%", "{:.0f} months", "({:.2f})"])
def test_build_checks_a_column_with_a_unit_on_sqlite(folder, written):
    amounts = [7.3 * n + 2 for n in range(200)]
    cells = [written.format(amount) for amount in amounts]
    table = pd.DataFrame({"x": cells, "y": ["low" if a < 1100 else "high" for a in amounts]})
    table.to_csv("t.csv", index=False)
    outcome = run_cli("build", "t.csv", "--target", "y", "-o", "out")
    assert outcome.exit_code == 0, outcome
    with closing(sqlite3.connect(":memory:")) as database:
        table.to_sql("t", database)
        text = (folder / "out" / "predict.sqlite.sql").read_text()
        assert [y for (y,) in database.execute(f"SELECT {text} FROM t")] == list(table["y"])


def test_text_columns_reads_what_a_plain_cast_fails_on():
    table = "(VALUES ('One year', ' '), ('One year', '3')) AS t (Contract, tenure)"
    with duckdb.connect() as connection:
        with pytest.raises(duckdb.ConversionException):
            connection.sql(f"SELECT {emit(CHURN, dialect='duckdb')} FROM {table}").fetchall()
        text = emit(CHURN, dialect="duckdb", text_columns=True)
        assert connection.sql(f"SELECT {text} FROM {table}").fetchall() == [("low",), ("high",)]


def test_the_dbt_macro_has_the_header():
    model = replace(CHURN, output=replace(CHURN.output, name="y #} {{ x }}"))
    header, _ = emit(model, dialect="duckdb", dbt_macro="churn").split("#}")
    assert header.startswith("{#\nPredicts y _") and "Compiled by treecc" in header
