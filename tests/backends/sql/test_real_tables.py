"""Trees trained on real tables, checked on those tables with a tenth of their cells damaged."""

import csv
import shutil
import sqlite3
import subprocess
from contextlib import closing
from functools import cache

import numpy as np
import pandas as pd
import pytest

import treecc
from support import other_engines, require
from treecc.backends.sql.dialects import DIALECTS
from treecc.ir import Kind, ValueType
from treecc.tables.readers.sources import read_frame
from treecc.verification.verifier import verify_model

TABLES = (
    "adult.csv.gz",
    "car.csv",
    "credit-g.csv",
    "diabetes.csv",
    "hypothyroid.csv",
    "mushroom.csv",
    "segment.csv",
    "soybean.csv",
    "spambase.csv",
    "telco-churn.csv",
    "tic-tac-toe.csv",
    "titanic.csv",
)


@cache
def trained(path, max_leaves=60):
    return treecc.train(path, algorithm="cart", max_leaves=max_leaves)


@cache
def damaged(path):
    frame, rng = read_frame(path).astype(object), np.random.default_rng(0)
    frame = frame.sample(min(len(frame), 1500), random_state=0)
    for feature in trained(path).ir.tested_features:
        unseen = "never seen" if feature.value_type is ValueType.TEXT else "987654"
        damage = ["", unseen] if feature.kind is Kind.CATEGORY else [""]
        hit = rng.random(len(frame)) < 0.1
        frame.loc[hit, feature.name] = rng.choice(damage, hit.sum()).tolist()
    return frame


@pytest.mark.parametrize("name", TABLES)
def test_damaged_rows(shared_data, where, name):
    if where["targets"][0] in other_engines.NAMES and name != "telco-churn.csv":
        pytest.skip("one table is enough for an engine that is slow to load")
    path = shared_data / "open" / name
    report = verify_model(trained(path).ir, [damaged(path)], **where)
    assert report.ok, str(report)


@pytest.mark.parametrize(
    "name", ["adult.csv.gz", "credit-g.csv", "spambase.csv", "telco-churn.csv"]
)
@pytest.mark.parametrize("dialect", DIALECTS)
def test_labels_of_150_leaves_take_under_15_kb(shared_data, name, dialect):
    model = trained(shared_data / "open" / name, 150)
    assert model.ir.trees[0].n_leaves > 140
    fitted = model.compile("sql", dialect=dialect, like=pd.read_csv(shared_data / "open" / name))
    assert len(fitted.encode()) < 15_000
    # Not knowing the table, the SQL also has to check each column for unreadable text.
    limit = 15_000 if dialect == "sqlite" else 30_000
    assert len(model.compile("sql", dialect=dialect).encode()) < limit


def test_a_table_made_by_the_sqlite_shell(tmp_path):
    require(shutil.which("sqlite3"), "the sqlite3 shell")
    rng = np.random.default_rng(0)
    columns = {
        "amount": ["1.5", " 10 ", "9", "-3", "", "?", "1e2"],
        "rate": ["inf", "-inf", "0.5", "-2", ""],
        "rooms": ["0", "1", "2.0", "", "?"],
        "member": ["TRUE", "FALSE", ""],
        "city": ["Oslo", " Oslo", "Bern", "?", ""],
        "since": ["31/01/2020", "1/2/2020", "15/12/2019", ""],
        "label": ["a", "b", "c"],
    }
    cells = [rng.choice(choices, 300) for choices in columns.values()]
    with (tmp_path / "t.csv").open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*cells, strict=True)])
    model = treecc.train(tmp_path / "t.csv", algorithm="cart", categorical=["rooms"])
    assert len(model.ir.tested_features) == 6
    subprocess.run(["sqlite3", "t.db", ".import --csv t.csv t"], cwd=tmp_path, check=True)
    with closing(sqlite3.connect(tmp_path / "t.db")) as database:
        found = database.execute(model.compile("sql", dialect="sqlite", table="t")).fetchall()
    assert [row[-1] for row in found] == list(model.predict(tmp_path / "t.csv"))
