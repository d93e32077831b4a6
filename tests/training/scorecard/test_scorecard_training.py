"""Training a scorecard, against effects that the tests plant and against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score

import treecc
from treecc.errors import TreeccError
from treecc.estimators import TreeClassifier, TreeRegressor
from treecc.ir.model_json import dumps, loads
from treecc.ir.validation import validate
from treecc.training.scorecard import trainer


def card(table, **options):
    model = treecc.train(table, target="y", algorithm="scorecard", **options)
    validate(model.ir)
    return model


def n_splits(model):
    return model.n_leaves - len(model.trees)


def loans(n_rows=4000, seed=0):
    """Return a table and its true log-odds, in which debt matters only to those who rent."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n_rows),
            "income": np.where(rng.random(n_rows) < 0.1, np.nan, rng.lognormal(10, 0.5, n_rows)),
            "home": rng.choice(["own", "parents", "rent"], n_rows),
            "debt": rng.uniform(0, 1000, n_rows),
            "noise": rng.normal(size=n_rows),
        }
    )
    log_odds = -2 + 1.2 * (table.age <= 30) + 1.5 * table.income.isna()
    log_odds += 2.0 * ((table.home == "rent") & (table.debt > 500))
    table["y"] = np.where(rng.logistic(size=n_rows) < log_odds, "bad", "good")
    return table, log_odds


LOANS, LOG_ODDS = loans()


def test_it_finds_the_planted_effects_and_little_else():
    model = card(LOANS)
    later, log_odds = loans(seed=1)
    found = roc_auc_score(later.y == "bad", model.predict_proba(later)["bad"])
    assert found > roc_auc_score(later.y == "bad", log_odds) - 0.01
    assert n_splits(model) <= 5
    assert 30 in model.ir.thresholds["age"]
    assert 500 in model.ir.thresholds["debt"]


def test_pure_noise_gives_an_empty_card():
    table = LOANS.assign(y=np.random.default_rng(3).permutation(LOANS.y))
    model = card(table)
    assert n_splits(model) == 0
    assert model.predict_proba(table)["bad"].mean() == pytest.approx(
        (table.y == "bad").mean(), 0.02
    )


@pytest.mark.parametrize("points", [None, (1000, 1, 40), "0:0.5:7.5"])
@pytest.mark.parametrize("positive", ["bad", "good"])
def test_whole_totals_give_the_probability_on_the_scale(points, positive):
    model = card(LOANS, points=points, positive=positive)
    anchor, odds, doubling = {None: (600, 50, 20), "0:0.5:7.5": (0, 0.5, 7.5)}.get(points, points)
    totals, probabilities = model.points(LOANS), model.predict_proba(LOANS)[positive]
    assert totals.dtype == np.int64
    by_hand = 1 / (1 + odds * 2 ** ((totals - anchor) / doubling))
    assert probabilities.to_numpy() == pytest.approx(by_hand, rel=1e-9)
    assert probabilities.groupby(totals).nunique().max() == 1
    assert probabilities.mean() == pytest.approx((LOANS.y == positive).mean(), abs=0.01)
    assert dumps(loads(dumps(model.ir))) == dumps(model.ir)


def test_an_exact_sum_of_steps_is_recovered_in_its_own_unit():
    table = LOANS.assign(y=100 + 12.5 * (LOANS.age > 60) - 40 * (LOANS.home == "rent"))
    model = card(table, task="regression")
    assert n_splits(model) == 2
    assert model.predict(table).tolist() == table.y.tolist() == model.points(table).tolist()


@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e12])
def test_a_number_is_rounded_no_further_than_its_noise(unit):
    noise = np.random.default_rng(0).normal(size=len(LOANS))
    table = LOANS.assign(y=(LOG_ODDS + noise) * unit)
    model = card(table)
    assert r2_score(LOG_ODDS, model.predict(table) / unit) > 0.98
    for tree in model.ir.trees:
        hundredths = tree.arrays.value[tree.arrays.feature < 0] / unit * 100
        assert hundredths == pytest.approx(hundredths.round())


def test_several_classes_each_get_whole_points():
    table = LOANS.assign(y=np.where(LOANS.age > 65, "retired", LOANS.y))
    model = card(table)
    totals = model.points(table)
    powers = 2 ** (totals / 20)
    expected = powers / powers.sum(axis=1, keepdims=True)
    assert model.predict_proba(table).to_numpy() == pytest.approx(expected, rel=1e-9)
    assert (model.predict(table) == "retired").tolist() == (table.age > 65).tolist()


def test_a_rare_and_almost_separable_class_does_not_diverge():
    table = LOANS.assign(y=(LOANS.debt > 990) & (LOANS.noise > -2))
    probabilities = card(table).predict_proba(table)[True]
    assert probabilities[table.y].mean() > 0.5
    assert probabilities[~table.y].mean() < 0.01


def awkward_table(seed):
    """Return a table with gaps, an ordered category and smooth effects that interact."""
    rng = np.random.default_rng(seed)
    n_rows = int(rng.integers(200, 1500))
    a, b, c = rng.normal(size=(3, n_rows))
    grade, town = rng.integers(0, 6, n_rows), rng.integers(0, 9, n_rows)
    score = (
        np.sin(2 * a)
        + a
        + a * b
        + np.cos(grade)
        + (town % 3) * (c > 0)
        + rng.normal(size=n_rows) / 2
    )
    table = pd.DataFrame({"a": a, "b": b.round(1), "c": c})
    table["grade"], table["town"] = np.array(list("fedcba"))[grade], [f"t{k}" for k in town]
    table = table.mask(rng.random(table.shape) < rng.choice([0, 0.1], 5))
    return table.assign(y=score > 1 if seed % 2 else score)


@pytest.mark.parametrize("seed", range(24))
def test_the_finished_card_keeps_every_limit(seed):
    table = awkward_table(seed)
    max_splits, max_depth, min_leaf = (3, 9, 32)[seed % 3], 1 + seed // 6, (1, 25)[seed % 4 // 2]
    model = card(
        table,
        max_splits=max_splits,
        max_depth=max_depth,
        min_leaf=min_leaf,
        ordered={"grade": list("fedcba")},
    )
    assert 0 < n_splits(model) <= max_splits
    assert model.depth <= max_depth
    alone = [tree.tested_features for tree in model.ir.trees if len(tree.tested_features) == 1]
    assert len(alone) == len(set(alone))
    reached = model.explain(table)["leaf"].str.split(expand=True).astype(int)
    for item, tree in enumerate(model.ir.trees):
        recorded = {node.id: node.rows for node in tree.nodes.values() if node.is_leaf}
        assert recorded == reached[item].value_counts().to_dict()
        assert min(recorded.values()) >= min_leaf
        for node, branches in tree.adjacency():
            for values in branches.values() if node.feature == "grade" else ():
                assert "".join(values.categories) in "abcdef"


@pytest.mark.parametrize("seed", range(12))
def test_monotone_columns_move_the_answer_one_way(seed):
    table, grades = awkward_table(seed), list("fedcba")
    ways = {"a": "up", "b": "down", "grade": "up"}
    positive = {"positive": True} if seed % 2 else {}
    model = card(table, monotone=ways, ordered={"grade": grades}, **positive)
    assert "a" in model.ir.thresholds
    steps = np.linspace(-3, 3, 61)
    for column, values in {"a": steps, "b": steps[::-1], "grade": grades}.items():
        rows = pd.concat([table[:60].assign(**{column: value}) for value in values])
        answers = model.predict_proba(rows)[True] if seed % 2 else model.predict(rows)
        assert np.diff(np.reshape(answers, (len(values), -1)), axis=0).min() >= 0


def test_weights_restore_the_rate_of_a_thinned_sample():
    is_kept = (LOANS.y == "bad") | (np.arange(len(LOANS)) % 4 == 0)
    sample = LOANS[is_kept].assign(w=lambda rows: np.where(rows.y == "bad", 1, 4))
    model = card(sample, weight="w")
    rate = (LOANS.y == "bad").mean()
    assert model.predict_proba(LOANS)["bad"].mean() == pytest.approx(rate, abs=0.02)


def test_a_cut_off_changes_answers_and_no_points():
    plain, careful = card(LOANS), card(LOANS, cutoff={"bad": 0.2})
    assert careful.points(LOANS).tolist() == plain.points(LOANS).tolist()
    is_flagged = plain.predict_proba(LOANS)["bad"] >= 0.2
    assert (careful.predict(LOANS) == "bad").tolist() == is_flagged.tolist()


def test_it_learns_a_teachers_probabilities_and_counts_only_real_rows():
    teacher, few = card(LOANS), LOANS[:300].drop(columns="y")
    student = treecc.train(few, algorithm="scorecard", teacher=teacher, min_leaf=5)
    gap = student.predict_proba(LOANS)["bad"] - teacher.predict_proba(LOANS)["bad"]
    assert gap.abs().mean() < 0.015
    for tree in student.ir.trees:
        assert tree.root.rows == 300
        assert min(node.rows for node in tree.nodes.values()) >= 5


def test_a_large_table_is_sampled_to_grow_and_whole_to_fit(monkeypatch):
    monkeypatch.setattr(trainer, "_MAX_GROWING_ROWS", 2000)
    model = card(LOANS)
    assert {tree.root.rows for tree in model.ir.trees} == {len(LOANS)}
    probabilities = model.predict_proba(LOANS)["bad"]
    assert (probabilities - 1 / (1 + np.exp(-LOG_ODDS))).abs().mean() < 0.03


def test_odd_columns_train():
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(LOANS.age * 10, "D")
    extremes = np.where(LOANS.debt > 800, np.inf, np.where(LOANS.debt < 300, -1e308, 1e308))
    for column in (days, days + pd.to_timedelta(LOANS.debt, "s"), extremes, LOANS.age * 1e-300):
        rank = pd.Series(column).rank(pct=True)
        table = pd.DataFrame({"x": column, "y": rank > 0.4})
        assert (card(table).predict(table) == table.y).mean() > 0.98


def test_a_threshold_is_no_cell_that_float32_would_move():
    table = pd.DataFrame({"x": np.tile(np.arange(10) / 10, 50)})
    table["y"] = table.x > 0.3
    assert min(card(table, numeric=["x"]).ir.thresholds["x"]) == 0.35


def test_the_estimators_take_its_options():
    inputs = LOANS.drop(columns="y")
    fitted = TreeClassifier("scorecard", max_splits=2, points=(500, 10, 50)).fit(inputs, LOANS.y)
    assert n_splits(fitted.model_) == 2
    assert fitted.model_.ir.output.scorecard.doubling == 50
    assert TreeRegressor("scorecard").fit(inputs, LOG_ODDS).score(inputs, LOG_ODDS) > 0.99


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_leaves": 5}, "drop max_leaves"),
        ({"min_gain": 0.1}, "drop min_gain"),
        ({"ccp_alpha": 0.1}, "drop ccp_alpha"),
        ({"criterion": "gini"}, "drop criterion"),
        ({"validation": LOANS}, "drop validation"),
        ({"trees": 5}, "trees applies to"),
        ({"max_splits": 501}, "at most 500"),
        ({"points": (600, 50)}, "three numbers"),
        ({"points": "600:0:20"}, "three numbers"),
        ({"points": (600.5, 50, 20)}, "whole points"),
        ({"points": (600, 50, 20), "target": "debt"}, "points needs classes"),
        ({"target": "age", "task": "classification"}, "2 to 30 classes"),
        ({"algorithm": "auto", "max_splits": 5}, "applies to the algorithm 'scorecard' only"),
    ],
)
def test_what_does_not_apply_is_refused_by_name(options, message):
    with pytest.raises(TreeccError, match=message):
        treecc.train(LOANS, **{"target": "y", "algorithm": "scorecard"} | options)


def test_points_count_against_the_rarest_label_by_weight_but_not_by_class_weight():
    assert card(LOANS, class_weight={"bad": 50}).ir.output.scorecard.against == 0
    weighted = LOANS.assign(w=np.where(LOANS.y == "bad", 50, 1))
    assert card(weighted, weight="w").ir.output.scorecard.against == 1


def test_one_wild_target_moves_only_the_base(caplog):
    table = LOANS.assign(y=LOG_ODDS + np.random.default_rng(0).normal(size=len(LOANS)))
    table.loc[5, "y"] = 40_000
    predictions = card(table).predict(table)
    assert np.std(predictions - LOG_ODDS) < 0.15
    assert predictions.mean() == pytest.approx(table.y.mean(), abs=0.01)
    assert "40000 in data row 6" in caplog.text
