"""Models that earlier versions saved still give the answers that those versions gave.

Each folder in `stored_models` was written by the version that it is named after, so its files
are never regenerated. It has a model of examples/churn.csv for each algorithm. `answers.csv` has
each model's label, and its probability of yes, for every row of examples/new_customers.csv.
"""

import io
import runpy
from pathlib import Path

import pandas as pd
import pytest

import treecc
from support import EXAMPLES, run_cli

STORED = Path(__file__).parent / "stored_models"
CUSTOMERS = EXAMPLES / "new_customers.csv"


@pytest.fixture(params=["0.1.0", "0.2.0"])
def version(request):
    return request.param


@pytest.fixture(params=["auto", "id3", "c45", "cart", "forest", "boosting"])
def path(request, version):
    return STORED / version / f"{request.param}.json"


def assert_answers_as_before(path, labels, probabilities):
    answers = pd.read_csv(path.with_name("answers.csv"))
    assert list(labels) == list(answers[path.stem])
    assert list(probabilities) == pytest.approx(list(answers[f"{path.stem}_yes"]), rel=1e-9)


def test_the_api_answers_as_before(path, caplog):
    model = treecc.load(path)
    assert not caplog.records
    assert_answers_as_before(path, model.predict(CUSTOMERS), model.predict_proba(CUSTOMERS)["yes"])


def test_the_command_answers_as_before(path):
    scored = pd.read_csv(io.StringIO(run_cli("predict", path, CUSTOMERS, "--proba").stdout))
    assert_answers_as_before(path, scored["prediction"], scored["probability_yes"])


def test_compiled_python_answers_as_before(path, tmp_path):
    script = tmp_path / "predict.py"
    script.write_text(treecc.load(path).compile("python"), encoding="utf-8")
    program = runpy.run_path(str(script))
    rows = pd.read_csv(CUSTOMERS).to_dict("records")
    labels = [program["predict"](row) for row in rows]
    probabilities = [program["predict_proba"](row)["yes"] for row in rows]
    assert_answers_as_before(path, labels, probabilities)
