"""A scorecard in `segments` and `evaluate --sizes`, against pandas and scipy."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

import treecc
from support import EXAMPLES, run_cli

CHURN = pd.read_csv(EXAMPLES / "churn.csv").drop(columns="customer_id")
LATER = CHURN.assign(tenure_months=CHURN.tenure_months // 4)


def card(target="churned", **options):
    return treecc.train(CHURN, target, algorithm="scorecard", max_depth=1, **options)


def test_drift_is_traced_to_its_item():
    model = card()
    found = model.segments(LATER)
    drifted = [item for item in found.attrs["items"] if item.psi > 1e-9]
    assert [item.name for item in drifted] == ["tenure_months"]
    now, then = (
        model.explain(rows)["leaf"]
        .str.split()
        .str[drifted[0].item - 1]
        .value_counts(normalize=True)
        for rows in (LATER, CHURN)
    )
    assert (
        drifted[0].psi
        == found.attrs["psi"]
        == pytest.approx(((now - then) * np.log(now / then)).sum())
    )
    assert drifted[0].points == pytest.approx(
        model.points(LATER).mean() - model.points(CHURN).mean()
    )
    assert set(found.groupby("item")["rows"].sum()) == {len(LATER)}


def test_the_outcome_is_compared_with_the_cards_own_answers():
    model = card()
    figures, probabilities = model.segments(LATER).attrs, model.predict_proba(LATER)["yes"]
    assert figures["total"].expected == pytest.approx(probabilities.mean())
    assert figures["total"].is_beyond_chance
    left = LATER.churned == "yes"
    assert figures["ks"] == pytest.approx(ks_2samp(probabilities[left], probabilities[~left])[0])
    fees = card("monthly_fee")
    dearer = CHURN.assign(plan="premium")
    assert fees.segments(dearer).attrs["total"].expected == pytest.approx(
        fees.predict(dearer).mean()
    )


def test_a_database_counts_the_same(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        LATER.to_sql("later", database, index=False)
    model = card()
    counted = model.segments(f"sqlite:///{tmp_path / 'shop.db'}", table="later")
    read = model.segments(LATER)
    pd.testing.assert_frame_equal(counted, read)
    assert counted.attrs["total"].expected == pytest.approx(read.attrs["total"].expected)
    assert counted.attrs["columns"] == read.attrs["columns"]


@pytest.mark.parametrize("target", ["churned", "plan", "monthly_fee"])
def test_the_command_prints_each_item(target, tmp_path):
    card(target).save(tmp_path / "model.json")
    done = run_cli(
        "segments", tmp_path / "model.json", EXAMPLES / "churn.csv", "--max-drift", "0.1"
    )
    assert (done.exit_code, "Drift by item" in done.stdout) == (0, True)


def test_the_limit_names_the_item(tmp_path):
    card().save(tmp_path / "model.json")
    LATER.to_csv(tmp_path / "later.csv", index=False)
    done = run_cli(
        "segments", tmp_path / "model.json", tmp_path / "later.csv", "--max-drift", "0.1"
    )
    assert done.exit_code == 1
    assert "index of tenure_months" in done.stderr


def test_sizes_go_by_splits(tmp_path):
    card(points=(500, 1, 40)).save(tmp_path / "model.json")
    arguments = "evaluate", tmp_path / "model.json", EXAMPLES / "churn.csv", "--sizes"
    sizes = json.loads(run_cli(*arguments, "--json").stdout)["sizes"]
    assert [size["max_splits"] for size in sizes[:4]] == [1, 2, 4, 8]
    assert all(size["splits"] <= size["max_splits"] for size in sizes)
    assert sizes[3]["auc"] > sizes[0]["auc"] + 0.1
    assert "--max-splits" in run_cli(*arguments).stdout
