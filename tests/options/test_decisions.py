import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import treecc
from support import EXAMPLES, run_cli
from support.random_models import random_model, random_rows
from support.random_tables import random_table
from treecc import TreeccError
from treecc.ir.interpreter import interpret

CHURN = EXAMPLES / "churn.csv"


@pytest.mark.parametrize("algorithm", ["auto", "cart", "forest", "boosting"])
def test_a_decision_changes_labels_and_no_probability(algorithm):
    table = random_table(0, 300)
    model = treecc.train(table, algorithm=algorithm, max_depth=3)
    chances = model.predict_proba(table)
    others = chances[["k0", "k2"]].idxmax(axis=1)
    for decision, wanted in (
        ({"cutoff": {"k1": 0.2}}, others.mask(chances["k1"] >= 0.2, "k1")),
        ({"cutoff": {"k1": 0.8}}, others.mask(chances["k1"] >= 0.8, "k1")),
        ({"cost": {"k1": 4}}, (chances * [1, 4, 1]).idxmax(axis=1)),
    ):
        decided = model.decide(**decision)
        assert decided.predict(table).tolist() == wanted.tolist() != model.predict(table).tolist()
        assert decided.predict_proba(table).equals(chances)
    assert (decided.decide(cost={}).predict(table) == model.predict(table)).all()


@pytest.mark.parametrize("shape", ["tree", "forest", "sigmoid", "softmax"])
def test_the_predictor_decides_as_the_interpreter_does(shape):
    for seed in range(5):
        model = treecc.Model(random_model(seed, shape))
        rows = random_rows(model.ir, seed, 50)
        for decision in ({"cutoff": {model.labels[0]: 0.25}}, {"cost": {model.labels[1]: 3}}):
            decided = model.decide(**decision)
            wanted = [interpret(decided.ir, row).prediction for row in rows]
            assert decided.predict(pd.DataFrame(rows, dtype=object)).tolist() == wanted


def test_training_stores_the_decision_and_true_probabilities(customers, tmp_path):
    treecc.train(customers, "churned", cutoff={"yes": 0.1}).save(tmp_path / "model.json")
    model = treecc.load(tmp_path / "model.json")
    chances = model.predict_proba(customers)["yes"]
    assert ((model.predict(customers) == "yes") == (chances >= 0.1)).all()
    assert chances.mean() == pytest.approx((customers["churned"] == "yes").mean(), abs=0.01)


def test_evaluate_tabulates_cut_offs(churn_model, customers, folder):
    churn_model.save("model.json")
    printed = run_cli("evaluate", "model.json", CHURN, "--cost", "yes=10", "--json").stdout
    chances, truth = churn_model.predict_proba(customers)["yes"], customers["churned"] == "yes"
    rows = json.loads(printed)["cutoffs"]
    assert len(rows) > 5
    for row in rows:
        flagged = chances >= row["cutoff"]
        assert row["rows"] == flagged.sum()
        assert row["recall"] == pytest.approx(flagged[truth].mean())
        assert row["precision"] == (pytest.approx(truth[flagged].mean()) if row["rows"] else None)
        assert row["cost"] == pytest.approx(np.mean(10 * (truth & ~flagged) + (flagged & ~truth)))


def test_commands_put_a_cut_off_on_a_saved_model(churn_model, customers, folder):
    churn_model.save("model.json")
    run_cli("compile", "model.json", "--cutoff", "yes=0.1", "-o", "cut.json")
    wanted = np.where(churn_model.predict_proba(customers)["yes"] >= 0.1, "yes", "no")
    assert (treecc.load("cut.json").predict(customers) == wanted).all()
    printed = run_cli("predict", "model.json", CHURN, "--cutoff", "yes=0.1").stdout
    assert [line.rpartition(",")[2] for line in printed.splitlines()[1:]] == wanted.tolist()
    assert run_cli("verify", "cut.json", CHURN).exit_code == 0


def test_an_estimate_does_not_outlive_its_decision(churn_model):
    held_out = treecc.ir.HeldOut("a hold-out", 10, accuracy=0.9)
    model = treecc.Model(replace(churn_model.ir, held_out=held_out))
    assert model.decide(positive="no").ir.held_out == held_out
    assert model.decide(cutoff={"yes": 0.1}).ir.held_out is None


@pytest.mark.parametrize(
    ("decision", "message"),
    [
        ({"cutoff": {"yess": 0.1}}, "did you mean 'yes'"),
        ({"cutoff": {"yes": 10}}, "probabilities up to 1"),
        ({"cutoff": {"yes": 0.1, "no": 0.5}}, "one label must have none"),
        ({"cutoff": 0.1}, "a number for each label"),
        ({"cost": {"yes": -1}}, "above 0"),
        ({"cost": {"yes": 2}, "cutoff": {"yes": 0.1}}, "not both"),
        ({"positive": "maybe"}, "unknown label"),
    ],
)
def test_a_bad_decision_is_refused(decision, message, churn_model):
    with pytest.raises(TreeccError, match=message):
        churn_model.decide(**decision)


def test_a_number_has_no_cut_off():
    with pytest.raises(TreeccError, match="cutoff needs classes"):
        treecc.train(random_table(0, classes=0), cutoff={"a": 0.5})


@pytest.mark.parametrize(
    ("cutoff", "message"), [("0.3", "takes LABEL=NUMBER, not '0.3'"), ("yes=30", "0.3, not 30")]
)
def test_a_mistaken_cutoff_is_quoted(cutoff, message, tmp_path):
    treecc.import_model({"sky": {"sun": "yes", "rain": "no"}}).save(tmp_path / "model.json")
    assert message in run_cli("show", tmp_path / "model.json", "--cutoff", cutoff).stderr
