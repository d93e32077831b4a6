"""`segments`, `evaluate` and `compare` against pandas and scikit-learn, weighted and not."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sqlalchemy
from sklearn import metrics

import treecc
from support import run_cli
from support.loans import loans, sampled, share_interval, weighted_means

pytestmark = pytest.mark.usefixtures("folder")
TREE = {"algorithm": "cart", "max_leaves": 8, "min_leaf": 40}


def tables(weighted):
    """A training table, a later one like it, and the option that names their weights."""
    if weighted:
        return sampled(loans(0, 20_000)), sampled(loans(1, 12_000)), {"weight": "w"}
    return loans(0, 4_000).assign(w=1), loans(1, 3_000).assign(w=1), {"ignore": ["w"]}


def train(table, target="status", **options):
    other = {"status": "loss", "loss": "status"}[target]
    return treecc.train(table.drop(columns=other), target, **TREE | options)


@pytest.fixture(scope="module")
def sample():
    return sampled(loans(0, 20_000))


@pytest.fixture(scope="module")
def model(sample):
    return train(sample, weight="w")


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("status", {}),
        ("status", {"class_weight": "balanced"}),
        ("loss", {}),
        ("loss", {"algorithm": "auto"}),  # which smooths its leaves
    ],
)
def test_every_figure_of_segments(weighted, target, options):
    then, now, weights = tables(weighted)
    model = train(then, target, **weights, **options)
    name = "rate" if target == "status" else "mean"
    y_then, y = (t.status == "bad" if target == "status" else t.loss for t in (then, now))
    leaf_then, leaf = (model.explain(table)["leaf"] for table in (then, now))
    found = model.segments(now)
    table, attrs = found.set_index("leaf"), found.attrs

    wanted = pd.DataFrame({"rows": leaf.value_counts(), "training_rows": leaf_then.value_counts()})
    wanted["share"] = now.w.groupby(leaf).sum() / now.w.sum()
    wanted["training_share"] = then.w.groupby(leaf_then).sum() / then.w.sum()
    wanted[name] = weighted_means(y, now.w, leaf)
    wanted[f"training_{name}"] = weighted_means(y_then, then.w, leaf_then)
    overall = np.average(y, weights=now.w)
    wanted["lift"] = wanted[name] / overall
    wanted = wanted.sort_values(name, ascending=False)
    wanted["capture"] = (wanted["share"] * wanted["lift"]).cumsum()
    assert table.index.tolist() == wanted.index.tolist()
    assert table[wanted.columns].to_numpy(float) == pytest.approx(wanted.to_numpy(float))

    shares, trained = wanted["share"], wanted["training_share"]
    assert attrs["psi"] == pytest.approx(((shares - trained) * np.log(shares / trained)).sum())
    expected = np.average(leaf.map(wanted[f"training_{name}"]), weights=now.w)
    total = attrs["total"]
    assert (total.observed, total.expected) == pytest.approx((overall, expected))
    assert total.change == pytest.approx(overall / expected - 1)
    assert attrs["weight"] == ("w" if weighted else None)
    if target == "loss":
        if not weighted:
            assert np.diff(total.interval) / 2 == pytest.approx(1.959964 * y.sem())
        return
    false, true, _ = metrics.roc_curve(y, model.predict_proba(now)["bad"], sample_weight=now.w)
    assert attrs["ks"] == pytest.approx(abs(true - false).max())
    assert total.interval == pytest.approx(share_interval(y, now.w))
    for number, row in table.iterrows():
        interval = share_interval(y[leaf == number], now.w[leaf == number])
        assert [row["rate_low"], row["rate_high"]] == pytest.approx(interval, abs=1e-7)


def test_the_population_of_a_weighted_sample_has_not_drifted(model, sample, caplog):
    assert (sample.status == "bad").mean() > 0.5  # so only the weights show that bad is rare
    population = loans(0, 20_000)
    attrs = model.segments(population).attrs
    assert (attrs["positive"], attrs["weight"]) == ("bad", None)
    assert attrs["psi"] < attrs["psi_by_chance"] < 0.05
    assert attrs["shifts"] == attrs["columns"] == []
    assert not attrs["total"].is_beyond_chance
    model.evaluate(population)
    assert "has moved" not in caplog.text


@pytest.mark.parametrize("algorithm", ["forest", "boosting"])
def test_an_ensemble_follows_the_weights_too(sample, algorithm):
    model = train(sample, weight="w", algorithm=algorithm, trees=3, max_leaves=4)
    attrs = model.segments(loans(0, 20_000), tree=0).attrs
    assert (attrs["positive"], attrs["shifts"]) == ("bad", [])
    assert attrs["psi"] < 0.05


def test_the_weight_column_is_remembered_and_can_be_changed_or_dropped(model, sample):
    model.save("model.json")
    sample.assign(double=2 * sample.w).to_csv("sample.csv", index=False)
    sample.drop(columns="w").to_csv("plain.csv", index=False)

    def results(command, *options):
        return json.loads(run_cli(command, "model.json", *options, "--json").stdout)

    is_bad, is_flagged = sample.status == "bad", model.predict_proba(sample)["bad"] >= 0.1
    for options, weight in (
        (["sample.csv"], "w"),
        (["sample.csv", "--weight", "double"], "double"),
        (["sample.csv", "--no-weight"], None),
        (["plain.csv"], None),
    ):
        weights = sample.w if weight else None
        scores = results("evaluate", *options, "--cutoff", "bad=0.1")
        precision = metrics.precision_score(is_bad, is_flagged, sample_weight=weights)
        assert scores["labels"][0]["precision"] == pytest.approx(precision)
        observed = results("segments", *options)["total"]["observed"]
        assert observed == pytest.approx(np.average(is_bad, weights=weights))
        assert scores["weight"] == results("evaluate", *options, "--folds", 2)["weight"] == weight
    assert "weighted by w; counts of rows are not" in repr(model.evaluate(sample))


@pytest.mark.parametrize("command", ["segments", "evaluate"])
def test_unusable_weights_are_refused(model, sample, command):
    model.save("model.json")
    for weights in (-sample.w, sample.w.mask(sample.index == 3), 0):
        sample.assign(w=weights).to_csv("sample.csv", index=False)
        outcome = run_cli(command, "model.json", "sample.csv")
        assert (outcome.exit_code, "the weight column 'w'" in outcome.stderr) == (2, True)
    assert "'heft'" in run_cli(command, "model.json", "sample.csv", "--weight", "heft").stderr


def test_a_model_without_recorded_weights_compares_only_like_samples(model, sample):
    tree = model.ir.trees[0]
    old_tree = type(tree)(replace(tree.arrays, weight=None), tree.features)
    old = treecc.Model(replace(model.ir, profile=None, trees=(old_tree,)))  # as format 2 held it
    assert old.segments(sample).attrs["psi"] == pytest.approx(0, abs=1e-12)
    assert old.segments(loans(0, 500)).attrs["psi"] is None


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
@pytest.mark.parametrize("target", ["status", "loss"])
@pytest.mark.parametrize("source", [{"table": "loans"}, {"query": "SELECT * FROM loans"}])
def test_a_database_adds_up_the_weights_itself(engine, target, source, sample, tmp_path):
    later = sampled(loans(1, 4_000))
    later = later.assign(w=later.w * 100_000, income=later.income.mask(later.index % 3 == 0))
    later[target] = later[target].mask(later.index % 7 == 0)
    url = f"{engine}:///{tmp_path}/bank.db"
    later.to_sql("loans", sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool), index=False)
    model = train(sample, target, weight="w")
    found, wanted = model.segments(url, **source), model.segments(later)
    pd.testing.assert_frame_equal(found, wanted)
    assert found.attrs["columns"] == wanted.attrs["columns"]
    assert found.attrs["total"].observed == pytest.approx(wanted.attrs["total"].observed)


def test_a_doubled_rate_fails_its_limit_though_the_shares_are_stable(model):
    model.save("model.json")
    loans(2, 6_000, risk=2).to_csv("worse.csv", index=False)
    outcome = run_cli("segments", "model.json", "worse.csv", "--max-rate-change", 0.2)
    assert outcome.exit_code == 1
    assert "more than chance explains\nKS" in outcome.stdout
    assert "was expected, a change of more than 20%" in outcome.stderr
    assert run_cli("segments", "model.json", "worse.csv", "--max-rate-change", 2).exit_code == 0
    loans(2, 60).drop(columns="status").to_csv("unlabelled.csv", index=False)
    refused = run_cli("segments", "model.json", "unlabelled.csv", "--max-rate-change", 0.2)
    assert (refused.exit_code, "needs the true outcomes" in refused.stderr) == (2, True)


@pytest.mark.parametrize("flag", ["--max-drift", "--max-rate-change"])
def test_a_limit_that_is_not_a_number_is_refused(model, flag):
    model.save("model.json")
    loans(2, 60).to_csv("few.csv", index=False)
    refused = run_cli("segments", "model.json", "few.csv", flag, "nan")
    assert refused.exit_code == 2
    assert flag in refused.stderr


def test_neither_limit_fails_on_chance(model):
    model.save("model.json")
    limits, failures, n_past = ["--max-drift", 0.05, "--max-rate-change", 0.05, "--json"], 0, 0
    for seed in range(10, 30):
        loans(seed, 40).to_csv("few.csv", index=False)
        outcome = run_cli("segments", "model.json", "few.csv", *limits)
        found = json.loads(outcome.stdout)
        n_past += found["psi"] > 0.05 and abs(found["total"]["change"]) > 0.05
        failures += outcome.exit_code
    assert n_past > 15
    assert failures <= 1


@pytest.mark.parametrize("weighted", [False, True])
def test_cutoffs_come_from_the_models_own_probabilities(weighted):
    then, now, weights = tables(weighted)
    for options in ({}, {"algorithm": "boosting", "trees": 10}):
        model = train(then, **weights, **options)
        cutoffs, is_bad = model.evaluate(now).cutoffs, now.status == "bad"
        assert len({row.rows for row in cutoffs} - {0}) == len(cutoffs) >= 6
        for row in cutoffs:
            is_flagged = model.decide(cutoff={"bad": row.cutoff}).predict(now) == "bad"
            precision, recall, *_ = metrics.precision_recall_fscore_support(
                is_bad, is_flagged, average="binary", sample_weight=now.w
            )
            share = np.average(is_flagged, weights=now.w)
            cost = np.average(is_flagged != is_bad, weights=now.w)
            assert (row.rows, row.share, row.precision, row.recall, row.cost) == pytest.approx(
                (is_flagged.sum(), share, precision, recall, cost)
            )


def test_the_intervals_of_the_scores_are_as_wide_as_a_bootstraps(model, sample):
    later, regression = sampled(loans(1, 8_000)), train(sample, "loss", weight="w")
    rows = later.assign(p=model.predict_proba(later)["bad"], guess=regression.predict(later))
    scores = {
        "auc": lambda t: metrics.roc_auc_score(t.status == "bad", t.p, sample_weight=t.w),
        "r2": lambda t: metrics.r2_score(t.loss, t.guess, sample_weight=t.w),
    }
    intervals = model.evaluate(later).intervals | regression.evaluate(later).intervals
    draws = [rows.sample(frac=1, replace=True, random_state=seed) for seed in range(150)]
    for name, score in scores.items():
        low, high = intervals[name]
        assert low < score(rows) < high
        assert high - low == pytest.approx(3.92 * np.std(list(map(score, draws))), rel=0.2)


def test_rows_of_one_group_do_not_narrow_an_interval():
    people = loans(0, 300).drop(columns="loss").assign(who=range(300))
    options = {"target": "status", "group": "who", "max_depth": 1, "algorithm": "cart"}
    once, repeated = (
        np.ptp(
            treecc.cross_validate(pd.concat([people] * n), **options).scores.intervals["accuracy"]
        )
        for n in (1, 9)
    )
    assert repeated == pytest.approx(once, rel=0.2)


@pytest.mark.parametrize("weighted", [False, True])
def test_compare_gives_each_groups_outcome(weighted):
    then, now, weights = tables(weighted)
    old = train(then, **weights)
    new = old.decide(cutoff={"bad": 0.08})
    changes, is_bad = treecc.compare(old, new, now), now.status == "bad"
    assert len(changes) > 1
    assert changes.attrs["overall"] == pytest.approx(np.average(is_bad, weights=now.w))
    for group in changes.itertuples():
        hits, own = is_bad[group.positions], now.w[group.positions]
        assert group.share == pytest.approx(own.sum() / now.w.sum())
        assert group.rate == pytest.approx(np.average(hits, weights=own))
        assert [group.rate_low, group.rate_high] == pytest.approx(share_interval(hits, own))
    assert "rate" not in treecc.compare(old, new, now.drop(columns="status"))
    old.save("old.json")
    new.save("new.json")
    now.to_csv("now.csv", index=False)
    printed = run_cli("compare", "old.json", "new.json", "now.csv").stdout
    assert f"outcome: {changes['rate'][0]:.1%} bad (95% interval" in printed
