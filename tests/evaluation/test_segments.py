import io
import json
import logging

import numpy as np
import pandas as pd
import pytest
import sqlalchemy
from sklearn.metrics import roc_curve

import treecc
from support import run_cli
from treecc import TreeccError
from treecc.tables.readers import formats


@pytest.fixture(scope="module")
def model(customers):
    return treecc.train(customers[:1200], "churned", algorithm="cart", max_leaves=8)


@pytest.fixture
def later(customers):
    return customers[1200:].reset_index(drop=True)


@pytest.fixture
def drifted(later):
    contract = later["contract"].mask(later.index < 30, "weekly").mask(later.index > 779)
    return later.assign(tenure_months=later["tenure_months"] * 1000, contract=contract)


def test_the_figures_are_those_of_the_rows(model, later, customers):
    table, leaves = model.segments(later), model.explain(later)["leaf"]
    churned = later["churned"] == "yes"
    by_leaf = table.set_index("leaf")
    assert by_leaf["rows"].to_dict() == leaves.value_counts().to_dict()
    assert by_leaf["rate"].to_dict() == pytest.approx(churned.groupby(leaves).mean().to_dict())
    assert table["lift"].tolist() == pytest.approx(table["rate"] / churned.mean())
    assert table["rate"].is_monotonic_decreasing
    captured = (table["rate"] * table["rows"]).cumsum() / churned.sum()
    assert table["capture"].tolist() == pytest.approx(captured.tolist())
    assert model.segments(later, lowest_first=True)["rate"].is_monotonic_increasing

    false, true, _ = roc_curve(churned, model.predict_proba(later)["yes"])
    assert table.attrs["ks"] == pytest.approx((true - false).max())
    now, then = table["rows"] / 800, table["training_rows"].astype(float) / 1200
    assert table.attrs["psi"] == pytest.approx(((now - then) * np.log(now / then)).sum())
    assert table.attrs["shifts"] == table.attrs["columns"] == []

    trained = model.segments(customers[:1200])
    assert trained["rate"].tolist() == pytest.approx(trained["training_rate"].tolist())
    assert trained.attrs["psi"] == 0


def test_a_regression_has_means(customers):
    model = treecc.train(customers, "monthly_fee", algorithm="cart", max_leaves=4)
    table = model.segments(customers)
    assert table["mean"].tolist() == pytest.approx(table["training_mean"].tolist())
    assert table.attrs["ks"] is None


def test_drift_is_found_without_labels(model, drifted):
    table = model.segments(drifted.drop(columns="churned"))
    assert table["rate"].isna().all()
    assert table["training_rate"].is_monotonic_decreasing
    assert table.attrs["psi"] > 0.25
    assert table.attrs["shifts"][0].column == "tenure_months"
    assert [tuple(change) for change in table.attrs["columns"]] == [("contract", 20, 0, 30)]


def test_evaluate_names_a_column_that_has_moved(model, later, drifted, caplog):
    with caplog.at_level(logging.WARNING, "treecc"):
        model.evaluate(later)
        assert not caplog.text
        model.evaluate(drifted)
    assert "'tenure_months' has moved since training" in caplog.text


def test_the_command_prints_three_forms_and_fails_past_a_limit(model, later, drifted, folder):
    model.save("model.json")
    later.to_csv("later.csv", index=False)
    drifted.to_csv("drifted.csv", index=False)
    assert run_cli("segments", "model.json", "later.csv", "--max-drift", 0.25).exit_code == 0
    failed = run_cli("segments", "model.json", "drifted.csv", "--max-drift", 0.25)
    assert failed.exit_code == 1
    assert "a large shift" in failed.stdout
    assert (
        "contract: missing in 20 rows (0% in training), unseen values in 30 rows" in failed.stdout
    )
    wanted = model.segments(later)
    as_csv = pd.read_csv(
        io.StringIO(run_cli("segments", "model.json", "later.csv", "--csv").stdout)
    )
    as_json = json.loads(run_cli("segments", "model.json", "later.csv", "--json").stdout)
    for table in (as_csv, pd.DataFrame(as_json["leaves"])):
        pd.testing.assert_frame_equal(table, wanted, check_dtype=False)
    assert as_json["psi"] == wanted.attrs["psi"]


def test_a_few_rows_without_drift_are_not_called_a_shift(model, later, folder):
    model.save("model.json")
    few = [later[start : start + 25] for start in range(0, 800, 25)]
    found = [model.segments(rows).attrs for rows in few]
    assert sum(attrs["psi"] > 0.1 for attrs in found) > len(few) / 2
    assert sum(attrs["psi"] > attrs["psi_by_chance"] for attrs in found) <= 2  # one in a hundred
    middle = np.argsort([attrs["psi"] for attrs in found])[len(few) // 2]
    few[middle].to_csv("few.csv", index=False)
    assert "too few rows to tell" in run_cli("segments", "model.json", "few.csv").stdout
    assert model.segments(later).attrs["psi_by_chance"] < 0.1


def test_a_rule_is_no_formula_in_a_spreadsheet(folder):
    table = pd.DataFrame({"=1+1": [1.5, 2.5] * 10, "y": [*"ab"] * 10})
    treecc.train(table, algorithm="cart").save("model.json")
    table.to_csv("rows.csv", index=False)
    printed = pd.read_csv(
        io.StringIO(run_cli("segments", "model.json", "rows.csv", "--csv").stdout)
    )
    assert printed["rule"].str.startswith("'=1+1").all()


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgres", "mariadb"])
@pytest.mark.parametrize("target", ["churned", "monthly_fee"])
def test_a_database_counts_the_rows_itself(engine, target, customers, drifted, tmp_path, request):
    is_file = engine in ("sqlite", "duckdb")
    url = f"{engine}:///{tmp_path}/shop.db" if is_file else request.getfixturevalue(f"{engine}_url")
    database = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    stored = drifted.assign(churned=drifted["churned"] == "yes").rename(columns=str.upper)
    stored.to_sql(f"march_{target}", database, index=False)
    model = treecc.train(customers, target, algorithm="cart", max_leaves=8)
    fetched = []

    def count(connection, cursor, statement, *_):
        fetched.append(statement)

    sqlalchemy.event.listen(sqlalchemy.Engine, "before_cursor_execute", count)
    try:
        found = model.segments(url, table=f"march_{target}")
    finally:
        sqlalchemy.event.remove(sqlalchemy.Engine, "before_cursor_execute", count)
    wanted = model.segments(drifted)
    pd.testing.assert_frame_equal(found, wanted)
    assert found.attrs["columns"] == wanted.attrs["columns"]
    reading = [text for text in fetched if "SELECT *" in text and f"march_{target}" in text]
    assert reading
    assert all("GROUP BY" in text or "1 = 0" in text or "LIMIT 0" in text for text in reading)


def test_an_ensemble_needs_a_tree(customers):
    forest = treecc.train(customers, "churned", algorithm="forest", trees=3, max_depth=2)
    with pytest.raises(TreeccError, match="3 trees; choose"):
        forest.segments(customers)
    assert forest.segments(customers, tree=2)["rows"].sum() == 2000


def test_a_fraction_further_down_does_not_change_how_earlier_targets_are_read(save, monkeypatch):
    monkeypatch.setattr(formats, "BATCH_ROWS", 2)
    model = treecc.train(save("x;y\n1,5;1,5\n1.000,5;1.000,5\n"), algorithm="cart")
    lines = ['{"x": 1, "y": "1.234"}'] * 2 + ['{"x": 2000, "y": 0.5}']
    assert model.segments(save("\n".join(lines), "new.jsonl"))["mean"].tolist() == [1234, 0.5]
