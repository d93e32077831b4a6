"""Rules and pictures give the rates that pandas gives, and none that a model does not record."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.tree import DecisionTreeClassifier

import treecc
from treecc.explain.rates import Rate

X, Y = [[0]] * 10 + [[1]] * 10, ["ok"] * 8 + ["bad"] * 2 + ["ok"] * 10


def rules_of(model):
    return pd.read_csv(io.StringIO(model.compile("rules", format="csv")), index_col="leaf")


@pytest.mark.parametrize("options", [{}, {"class_weight": {"yes": 3}}, {"algorithm": "auto"}])
def test_support_and_confidence_are_weighted(customers, options, tmp_path):
    table = customers.assign(w=np.where(customers["churned"] == "no", 10.0, 1.0))
    options = {"algorithm": "cart", "max_leaves": 8, "weight": "w"} | options
    treecc.train(table, "churned", **options).save(tmp_path / "model.json")
    model = treecc.load(tmp_path / "model.json")
    rules, explained = rules_of(model), model.explain(table)
    weight = table["w"].groupby(explained["leaf"]).sum()
    agreeing = (table["w"] * (table["churned"] == explained["prediction"])).groupby(
        explained["leaf"]
    )
    assert rules["support"].to_dict() == pytest.approx((weight / weight.sum()).to_dict())
    assert rules["confidence"].to_dict() == pytest.approx((agreeing.sum() / weight).to_dict())
    assert rules["rows"].to_dict() == agreeing.size().to_dict()
    assert "Percentages and means are weighted; counts of rows are not." in str(
        model.compile("rules")
    )


def test_a_probability_is_not_called_a_confidence():
    weights = np.linspace(1, 2, 20)
    model = treecc.import_model(DecisionTreeClassifier().fit(X, Y, sample_weight=weights))
    assert "confidence" not in model.compile("rules")
    assert "probability 100%" in model.compile("rules")
    assert rules_of(model)["confidence"].isna().all()
    assert "overall" not in model.compile("svg")


@pytest.mark.parametrize(("hits", "rows"), [(0, 7), (3, 20), (50, 101), (9, 9)])
def test_without_weights_the_interval_is_wilsons(hits, rows):
    wilson = binomtest(hits, rows).proportion_ci(method="wilson")
    rate = Rate.of_share(hits, rows - hits, hits, rows - hits)
    assert rate.interval() == pytest.approx((wilson.low, wilson.high))


@pytest.mark.parametrize("true_rate", [0.002, 0.05, 0.3])
def test_under_weights_intervals_cover_and_chance_is_rarely_a_difference(true_rate):
    rng = np.random.default_rng(0)

    def sample_one_good_in_ten(rows):
        bad = rng.binomial(rows, true_rate)
        good = rng.binomial(rows - bad, 0.1)
        return Rate.of_share(bad, 10 * good, bad, 100 * good)

    rates = [sample_one_good_in_ten(3_000) for _ in range(2_000)]
    covered = [low <= true_rate <= high for low, high in map(Rate.interval, rates)]
    assert np.mean(covered) == pytest.approx(0.95, abs=0.02)
    assert np.mean([rate.differs_from(sample_one_good_in_ten(30_000)) for rate in rates]) < 0.015


def test_an_imported_tree_with_class_weights_reads_like_our_own():
    model = treecc.import_model(DecisionTreeClassifier(class_weight="balanced").fit(X, Y))
    assert "10 rows (50%), confidence 20%, 69% with class weights" in model.compile("rules")
    for target in ("svg", "html"):
        assert "overall" not in model.compile(target)
