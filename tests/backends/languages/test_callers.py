"""Small programs, written as a user would, get the answers of the library that fitted the model."""

import json
import subprocess
import sys

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import treecc
from support.foreign_models import TEXTS, customers
from support.program_checks import required_runner

PYTHON = """
import json, sys
from model import predict
for row in json.load(sys.stdin):
    print(predict(row))
"""
NUMPY = """
import sys
import pandas
from model import predict
for label in predict(pandas.read_json(sys.stdin, precise_float=True)):
    print(label)
"""
JAVASCRIPT = """
import { readFileSync } from "node:fs";
import { predict } from "./model.mjs";
for (const row of JSON.parse(readFileSync(0, "utf8"))) console.log(predict(row));
"""
TYPESCRIPT = """
import { type Label, type Row, predict } from "./model.mjs";
const rows: Row[] = %s;
const labels: Label[] = rows.map(predict);
console.log(labels.join("\\n"));
"""


@pytest.fixture(scope="module", params=["LightGBM", "a scikit-learn pipeline"])
def fitted(request):
    """The imported model, rows with gaps and unseen values as JSON, and the library's labels."""
    frame, signal = customers()
    labels = np.where(signal > np.median(signal), "high", "low")
    new = frame.head(150).copy()
    new.loc[::7, "city"] = "Atlantis"
    new.loc[::9, "income"] = np.nan
    rows = json.dumps(new.astype(object).where(new.notna(), None).to_dict("records"))
    if request.param == "LightGBM":
        estimator = LGBMClassifier(n_estimators=10, min_data_per_group=5, verbose=-1)
        frame, new = (table.astype(dict.fromkeys(TEXTS, "category")) for table in (frame, new))
    else:
        encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        columns = make_column_transformer((encoder, TEXTS), remainder="passthrough")
        estimator = make_pipeline(columns, DecisionTreeClassifier(max_depth=6, random_state=0))
    estimator.fit(frame, labels)
    return treecc.import_model(estimator), rows, estimator.predict(new).tolist()


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("numpy", {}),
        *(
            (target, {"minimal": minimal})
            for target in ("python", "javascript", "typescript")
            for minimal in (False, True)
        ),
    ],
)
def test_a_caller_gets_the_librarys_answers(fitted, target, options, tmp_path):
    required_runner(target)
    model, rows, labels = fitted
    suffix, caller = {
        "python": ("py", PYTHON),
        "numpy": ("py", NUMPY),
        "javascript": ("mjs", JAVASCRIPT),
        "typescript": ("mts", TYPESCRIPT % rows),
    }[target]
    (tmp_path / f"model.{suffix}").write_text(model.compile(target, **options), "utf-8")
    (tmp_path / f"main.{suffix}").write_text(caller, "utf-8")
    if target == "typescript":
        tsc = ["tsc", "--strict", "--target", "es2022", "--module", "nodenext", "--skipLibCheck"]
        subprocess.run([*tsc, "main.mts"], cwd=tmp_path, check=True)
    command = [sys.executable, "main.py"] if suffix == "py" else ["node", "main.mjs"]
    printed = subprocess.check_output(command, cwd=tmp_path, input=rows, text=True)
    assert printed.split() == labels
