"""Programs in the typed languages, called as a user would call them: see the folder `callers`."""

import json
import subprocess
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path

import lightgbm
import pandas as pd
import pytest

import treecc
from support import EXAMPLES
from support.program_checks import TYPED, required_runner
from support.random_models import random_model, random_rows
from treecc.ir import Feature, Kind, Tree
from treecc.ir.interpreter import interpret
from treecc.ir.model_json import content_id
from treecc.ir.parsing import parse_cell
from treecc.verification import dotnet

CALLERS = Path(__file__).with_name("callers")
# For each target: the model's file, the caller's, and the commands that build and run them.
PROJECTS = {
    "c": ("model.c", "main.c", "cc -Wall -Wextra -Werror main.c -o main -lm", "./main"),
    "go": ("model/model.go", "main.go", "go build -buildvcs=false -o main", "./main"),
    "java": ("Model.java", "Main.java", "javac Main.java Model.java", "java -cp . Main"),
    "rust": ("model.rs", "main.rs", "rustc --edition=2021 -Dwarnings main.rs", "./main"),
    "csharp": ("Model.cs", "Program.cs", None, None),
}
READ_JSON = ("go", "csharp")


def _call(folder, target, model, records):
    """Return the line that the target's caller prints for each record."""
    required_runner(target)
    model_file, caller, build, run = PROJECTS[target]
    (folder / model_file).parent.mkdir(exist_ok=True)
    (folder / model_file).write_text(model.compile(target), encoding="utf-8")
    (folder / caller).write_bytes((CALLERS / caller).read_bytes())
    (folder / "go.mod").write_text("module caller\n\ngo 1.17\n")
    if target == "csharp":
        command = dotnet.build(str(folder), [model_file, caller])
    else:
        subprocess.run(build.split(), cwd=folder, check=True)
        command = run.split()
    lines = map(json.dumps if target in READ_JSON else _as_pairs, records)
    printed = subprocess.check_output(command, cwd=folder, input="\n".join(lines), text=True)
    model_id, *answers = printed.splitlines()
    assert model_id == content_id(model.ir)
    assert len(answers) == len(records)
    return answers


def _as_pairs(record):
    def text(value):
        if value is None:
            return ""
        return value if isinstance(value, str) else json.dumps(value)

    return ",".join(f"{column}={text(value)}" for column, value in record.items())


def _assert_answers(lines, labels, probabilities):
    assert [line.split()[0] for line in lines] == list(labels)
    assert [float(line.split()[1]) for line in lines] == pytest.approx(list(probabilities))


@pytest.fixture(scope="module")
def churn():
    """A LightGBM model, real rows with gaps and unseen values, and its own answers for them."""
    table = pd.read_csv(EXAMPLES / "churn.csv")
    columns = table.drop(columns=["customer_id", "churned"])
    as_categories = dict.fromkeys(["contract", "plan", "payment", "region"], "category")
    fitted = lightgbm.LGBMClassifier(n_estimators=8, verbose=-1, n_jobs=1)
    fitted.fit(columns.astype(as_categories), table["churned"])
    table.loc[::7, "contract"] = "lifetime"
    table.loc[::11, "contract"] = None
    table.loc[::13, "tenure_months"] = None
    given = table[list(columns)].astype(as_categories)
    records = json.loads(table.to_json(orient="records"))
    return fitted, records, fitted.predict(given), fitted.predict_proba(given)[:, 1]


@pytest.mark.parametrize("target", TYPED)
def test_real_records_get_the_source_librarys_answers(tmp_path, churn, target):
    fitted, records, labels, probabilities = churn
    assert set(labels) == {"no", "yes"}
    without_tenure = {key: value for key, value in records[1].items() if key != "tenure_months"}
    bad = [without_tenure, records[1] | {"monthly_fee": "$20"}, records[1] | {"contract": 2}]
    lines = _call(tmp_path, target, treecc.import_model(fitted), records + bad)
    _assert_answers(lines[: len(records)], labels, probabilities)
    columns = ["tenure_months", "monthly_fee", "contract"]
    for line, column in zip(lines[len(records) :], columns, strict=True):
        assert line.startswith("error:")
        assert column in line


@pytest.mark.parametrize("target", TYPED)
def test_a_record_of_every_type_needs_only_the_tested_columns(tmp_path, target):
    features = [
        Feature("Fee ($)", Kind.NUMBER),
        Feature('"code"', Kind.CATEGORY, (-1, 0, 1, 20)),
        Feature("active", Kind.BOOLEAN, (False, True)),
        Feature("day", Kind.DATE),
        Feature("clock", Kind.TIMESTAMP),
        Feature("instant", Kind.TIMESTAMP, time_zone="UTC"),
    ]
    tested = random_model(3, "sigmoid", splits=25, features=features)
    assert len(tested.tested_features) == len(features)
    model = _with_untested_column(tested)
    rows = random_rows(tested, 0, 100)
    for row in rows[::2]:  # an offset moves an instant, but not a clock
        for column in ("clock", "instant"):
            row[column] = row[column] and f"{row[column].isoformat()}+00:01"

    def cell(feature, value):
        if value is None:
            return None
        takes_numbers = target == "c" or (target == "rust" and feature.time_unit)
        if takes_numbers or feature.kind is Kind.CATEGORY:  # a code is written as 20.0
            return float(parse_cell(feature, value))
        return value.isoformat() if isinstance(value, date | datetime) else value

    records = [{f.name: cell(f, row[f.name]) for f in features} for row in rows]
    lines = _call(tmp_path, target, treecc.Model(model), records)
    wanted = [interpret(tested, row).probabilities[1] for row in rows]
    assert [float(line.split()[1]) for line in lines] == pytest.approx(wanted)


def _with_untested_column(model):
    features = (*model.features, Feature("untested", Kind.NUMBER))
    trees = tuple(Tree(tree.adjacency(), features) for tree in model.trees)
    return replace(model, features=features, trees=trees)
