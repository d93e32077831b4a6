import json

import numpy as np
import pandas as pd
import pytest

import treecc
from support import EXAMPLES, run_cli
from treecc.evaluation.cross_validation import cross_validate
from treecc.options.training import TrainingConfig
from treecc.training.folds import assign_folds
from treecc.workflows.train import read_table

CHURN = EXAMPLES / "churn.csv"

pytestmark = pytest.mark.usefixtures("folder")


def evaluate(*args):
    outcome = run_cli("evaluate", "model.json", *args)
    assert outcome.exit_code == 0, outcome.stderr
    return json.loads(outcome.stdout) if "--json" in args else outcome


@pytest.fixture
def five_rows(folder):
    treecc.train(pd.DataFrame({"x": list("ab"), "unused": 1, "y": [10, 30]})).save("model.json")
    rows = {"x": list("aaabb"), "y": [10, 10, 30, 30, 99], "w": [1, 1, 6, 2, 0]}
    pd.DataFrame(rows).to_csv("test.csv", index=False)


@pytest.mark.usefixtures("five_rows")
def test_scores_worked_out_on_paper():
    results = evaluate("test.csv", "--json")
    assert (results["rows"], results["accuracy"], results["baseline"]) == (5, 0.6, 0.4)
    assert results["confusion"] == [[2, 0, 0], [1, 1, 0], [0, 1, 0]]
    assert results["labels"] == [
        {"label": 10, "rows": 2, "precision": 2 / 3, "recall": 1},
        {"label": 30, "rows": 2, "precision": 0.5, "recall": 0.5},
        {"label": 99, "rows": 1, "precision": None, "recall": 0},
    ]
    assert results["importance"] == {"x": 1, "unused": 0}
    assert evaluate("test.csv", "--weight", "w", "--json")["accuracy"] == 0.4


@pytest.mark.usefixtures("five_rows")
def test_the_text_has_the_same_figures():
    outcome = evaluate("test.csv")
    lines = [line.split() for line in outcome.stdout.splitlines()]
    assert lines[1][:2] == ["accuracy", "0.600"]
    assert ["10", "2", "0.667", "1.000"] in lines
    assert ["30", "1", "1", "0"] in lines
    assert "does not know the labels 99" in outcome.stderr


def test_many_labels_list_the_mistakes():
    names = [f"n{number}" for number in range(25)]
    treecc.train(pd.DataFrame({"x": names * 2, "y": names * 2}), algorithm="id3").save("model.json")
    pd.DataFrame({"x": ["n1", "n1", "n2"], "y": ["n7", "n7", "n2"]}).to_csv("test.csv", index=False)
    assert ["n7", "n1", "2"] in [line.split() for line in evaluate("test.csv").stdout.splitlines()]


def test_regression(customers):
    model = treecc.train(CHURN, "monthly_fee", max_depth=2)
    model.save("model.json")
    errors = model.predict(customers) - customers["monthly_fee"]
    results = evaluate(CHURN, "--json")
    assert results["rmse"] == pytest.approx(np.sqrt((errors**2).mean()))
    assert results["r2"] == pytest.approx(1 - errors.var() / customers["monthly_fee"].var())
    assert "R² by fold" in evaluate(CHURN, "--folds", 2).stdout


def test_scoring_the_training_rows_gets_a_warning(churn_model):
    churn_model.save("model.json")
    assert "flatter" in evaluate(CHURN).stderr
    assert evaluate(CHURN, "--folds", 2).stderr == ""


def test_cross_validation_repeats_the_models_options():
    options = {"algorithm": "cart", "max_depth": 3, "seed": 4, "class_weight": {"yes": 5}}
    options |= {"ignore": ["contract"], "categorical": ["support_calls"], "weight": "tenure_months"}
    treecc.train(CHURN, **options).save("model.json")
    results = evaluate(CHURN, "--folds", 3, "--json")
    expected = treecc.cross_validate(CHURN, folds=3, **options)
    assert results["fold_scores"] == list(expected.fold_scores)
    assert results["confusion"] == expected.scores.confusion
    assert results["rows"] == 2000


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: treecc.import_model({"plan": {"basic": "no", "premium": "yes"}}), "did not train"),
        (lambda: treecc.train(CHURN, validation=CHURN, algorithm="cart"), "validation table"),
    ],
)
def test_a_model_that_cannot_be_trained_again_is_refused(make, message):
    make().save("model.json")
    outcome = run_cli("evaluate", "model.json", CHURN, "--folds", 3)
    assert outcome.exit_code == 2
    assert message in outcome.stderr


def test_sizes_show_where_a_tree_starts_to_overfit():
    treecc.train(CHURN, algorithm="cart").save("model.json")
    results = evaluate(CHURN, "--sizes", "--folds", 2, "--json")
    sizes = {size["max_leaves"]: size for size in results["sizes"]}
    assert list(sizes)[:3] == [1, 2, 4]
    assert sizes[1]["accuracy"] == results["baseline"]
    assert sizes[16]["leaves"] == 16
    assert sizes[16]["accuracy"] > sizes[None]["accuracy"] == results["accuracy"]
    assert "--max-leaves" in evaluate(CHURN, "--sizes", "--folds", 2).stdout


def test_each_row_is_held_out_once_and_labels_are_dealt_evenly():
    frame = pd.DataFrame({"x": np.arange(100) + 0.5, "y": ["a"] * 90 + ["b"] * 10})
    config = TrainingConfig.from_keywords("y", {"max_depth": 1})
    table, left_out = read_table(frame, config), []

    def trainer(rows, *rest):
        left_out.extend(set(frame["x"]) - set(rows.columns[0]))
        return table.trainer(rows, *rest)

    cross_validate(trainer, table.dataset, config.training, 5)
    assert sorted(left_out) == frame["x"].tolist()
    assert np.bincount(assign_folds(table.dataset, 5, seed=0)[90:]).tolist() == [2] * 5
