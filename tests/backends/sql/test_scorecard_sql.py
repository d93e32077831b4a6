"""A scorecard's totals, labels and reasons on every engine, against arithmetic done by hand."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import pandas as pd
import pytest
import sqlglot

import treecc
from support.scorecards import REASONS, ROWS, TOTALS, hand_card
from support.sql_models import STUMP, close_to
from treecc.errors import TreeccError

CARD, THREE, NUMBER = (
    treecc.Model(hand_card(labels)) for labels in (("bad", "good"), ("a", "b", "c"), ())
)
TABLE = """(
    SELECT 0 AS n, 22 AS age, 'rent' AS home, 900 AS debt
    UNION ALL SELECT 1, 40, 'own', 900
    UNION ALL SELECT 2, 70, 'parents', NULL
    UNION ALL SELECT 3, NULL, 'boat', 100
    UNION ALL SELECT 4, 30, NULL, 500
) AS t"""


def test_every_result_on_every_engine(engine):
    def results(model, **options):
        text = model.compile("sql", dialect=engine.dialect.name, **options)
        rows = engine.query(f"SELECT n, {text} AS answer FROM {TABLE}")
        return [answer for _, answer in sorted(map(tuple, rows))]

    assert results(CARD, returns="points") == TOTALS
    assert results(CARD, returns="reason") == REASONS
    assert results(CARD.decide(cutoff={"bad": 0.2})) == ["bad", "bad", "good", "bad", "bad"]
    probabilities = results(CARD, returns="probabilities", label="bad")
    assert probabilities == close_to([1 / (1 + 50 * 2 ** ((total - 600) / 20)) for total in TOTALS])
    assert results(THREE, returns="points", label="b") == TOTALS
    assert results(THREE) == list("abbbb")
    assert results(NUMBER, returns="points") == [total / 2 for total in TOTALS]
    assert results(CARD, strict=True) == ["bad", "good", "good", None, None]
    assert results(CARD, strict=True, returns="reason") == [*REASONS[:3], None, None]


def selected(model, returns):
    with closing(sqlite3.connect(":memory:")) as database:
        ROWS.to_sql("t", database, index=False)
        text = model.compile("sql", dialect="sqlite", table="t", returns=returns)
        return pd.read_sql(text, database)


def test_one_select_gives_them_all():
    found = selected(CARD, ["label", "points", "reason"])
    assert found["points"].tolist() == TOTALS
    assert found["reason"].tolist() == REASONS
    assert found["prediction"].tolist() == CARD.predict(ROWS).tolist()


def test_a_card_of_very_many_items():
    large = treecc.Model(replace(CARD.ir, trees=CARD.ir.trees * 120))
    found = selected(large, ["points", "reason"])
    assert found["points"].tolist() == large.points(ROWS).tolist()
    assert found["reason"].tolist() == large.explain(ROWS)["reasons"].tolist()


@pytest.mark.parametrize(("dialect", "parser"), [("sqlserver", "tsql"), ("snowflake", "snowflake")])
def test_the_engines_that_cannot_run_here_can_parse_it(dialect, parser):
    returns = ["label", "points", "reason"]
    assert sqlglot.parse_one(
        CARD.compile("sql", dialect=dialect, table="t", returns=returns), parser
    )


@pytest.mark.parametrize(
    ("model", "returns", "message"),
    [
        (THREE, "points", "its own total"),
        (THREE, "reason", "two classes or a number"),
        (treecc.Model(STUMP), "points", "needs a scorecard"),
    ],
)
def test_what_a_model_does_not_have_is_refused(model, returns, message):
    with pytest.raises(TreeccError, match=message):
        model.compile("sql", dialect="duckdb", returns=returns)
