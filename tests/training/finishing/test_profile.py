import json

import numpy as np
import pandas as pd
import pytest

import treecc
from treecc.errors import TreeccError
from treecc.ir.interpreter import trace
from treecc.ir.model_json import dumps, loads
from treecc.ir.valueset import thresholds


def table(n_rows=600):
    """`pay` is missing only among the young."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.integers(18, 80, n_rows), "pay": rng.normal(50, 9, n_rows)})
    frame["town"] = rng.choice(["a", "b", "c"], n_rows)
    frame["y"] = 30.0 * (frame.age > 40) + frame.pay + 9 * (frame.town == "a")
    frame.loc[(frame.age < 30) & (rng.random(n_rows) < 0.3), "pay"] = np.nan
    return frame


def rows_by_split(model, frame):
    reaching = {}
    for index, row in enumerate(frame.to_dict("records")):
        for decision in trace(model, model.trees[0], row)[1]:
            reaching.setdefault(decision.node, []).append(index)
    return {node: frame.iloc[rows] for node, rows in reaching.items()}


def test_columns_have_their_range_and_where_they_were_missing():
    frame = table()
    model = treecc.train(frame, algorithm="cart", max_depth=4).ir
    age, pay, town = model.profile.columns.values()
    assert (age.range, age.missing, town.range, town.missing) == ((18, 79), 0, None, 0)
    assert (pay.range, pay.missing) == ((frame.pay.min(), frame.pay.max()), frame.pay.isna().sum())
    on_pay = {n.id: rows for n, rows in rows_by_split(model, frame).items() if n.feature == "pay"}
    assert set(pay.missing_at) == {node for node, rows in on_pay.items() if rows.pay.isna().any()}
    assert 0 < len(pay.missing_at) < len(on_pay)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_histograms_count_the_rows_of_their_splits(task):
    frame = table()
    frame["y"] = frame.y > 70 if task == "classification" else frame.y
    model = treecc.train(frame, algorithm="cart", max_depth=3).ir
    reaching = {node.id: (node, rows) for node, rows in rows_by_split(model, frame).items()}
    assert len(model.profile.histograms) > 2
    for node_id, histogram in model.profile.histograms.items():
        node, rows = reaching[node_id]
        (threshold,) = thresholds(model.trees[0].branches(node))
        steps = np.arange(1, len(histogram.counts)) - histogram.below
        bins = pd.cut(rows[node.feature], [-np.inf, *(threshold + histogram.width * steps), np.inf])
        by_bin = rows.y.groupby(bins, observed=False)
        assert [sum(counts) for counts in histogram.counts] == list(by_bin.count())
        if task == "classification":
            assert [counts[1] for counts in histogram.counts] == list(by_bin.sum())
        else:
            means = [group.mean() if len(group) >= 5 else None for _, group in by_bin]
            assert [m for m in histogram.means if m] == pytest.approx([m for m in means if m], 1e-5)


def test_the_profile_stays_small_and_out_of_the_id():
    model = treecc.train(table(20_000), algorithm="cart").ir
    stored = json.loads(dumps(model))
    assert loads(json.dumps(stored)).profile == model.profile
    assert len(json.dumps(stored.pop("profile"))) < 15_000
    assert not loads(json.dumps(stored)).origin.edited


def test_an_ensemble_keeps_only_its_columns():
    profile = treecc.train(table(), algorithm="forest", trees=3).ir.profile
    assert profile.columns["pay"].missing > 0
    assert (profile.columns["pay"].missing_at, profile.histograms) == (None, {})


def test_infinite_cells_are_outside_the_range():
    frame = pd.DataFrame({"x": [-np.inf, *range(20), np.inf], "y": ["a"] * 11 + ["b"] * 11})
    model = loads(dumps(treecc.train(frame, algorithm="cart").ir))
    assert model.profile.columns["x"].range == (0, 19)


def test_a_damaged_profile_is_refused():
    stored = json.loads(dumps(treecc.train(table(), algorithm="cart", max_depth=1).ir))
    stored["profile"]["histograms"]["0"]["counts"][0] = [1, 2]
    with pytest.raises(TreeccError, match="one count for each label"):
        loads(json.dumps(stored))
