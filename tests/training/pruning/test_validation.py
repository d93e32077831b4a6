import numpy as np
import pandas as pd
import pytest

import treecc
from support import run_cli
from support.textbook_tables import TEXTBOOKS
from treecc import TreeccError
from treecc.estimators import TreeClassifier
from treecc.ir.validation import validate

MELONS = TEXTBOOKS["watermelon"].table.drop(columns=["density", "sugar"])
# Zhou's tree takes the earlier of two tied columns, and calls a tied leaf ripe.
MELONS = MELONS.assign(ripe=MELONS.ripe.map({"yes": "good", "no": "poor"}))
HELD = MELONS.index.isin([row - 1 for row in (4, 5, 8, 9, 11, 12, 13)])
NAVEL = 'if navel == "hollow":\n    grow\nelif navel == "shallow":\n    grow\nelse:\n    grow\n'


@pytest.fixture
def navel(tmp_path):
    (tmp_path / "navel.tree").write_text(NAVEL)
    return tmp_path / "navel.tree"


def melon_tree(navel, **options):
    return treecc.train(MELONS[~HELD], algorithm="id3", start_from=navel, **options)


def right(model):
    return int((model.predict(MELONS[HELD]) == MELONS.ripe[HELD]).sum())


def test_the_books_tree_scores_three_of_seven_and_the_pruned_ones_five(navel):
    assert right(melon_tree(navel)) == 3
    for prune in ("pre", "post", None):
        assert right(melon_tree(navel, validation=MELONS[HELD], prune=prune)) == 5


def test_the_trace_is_the_books(navel):
    def trace(prune):
        frame = melon_tree(navel, validation=MELONS[HELD], prune=prune).pruning_trace
        return [
            (r.test, round(r.before * 7), round(r.after * 7), r.decision)
            for r in frame.itertuples()
        ]

    assert sorted(trace("pre")) == [("colour", 5, 4, "cut"), ("root", 5, 5, "cut")]
    assert trace("post")[0] == ("texture", 3, 4, "cut")
    assert ("colour", 4, 5, "cut") in trace("post")


def test_the_command_line_shows_the_trace(navel, folder):
    MELONS[~HELD].to_csv("train.csv", index=False)
    MELONS[HELD].to_csv("held.csv", index=False)
    options = "--algorithm", "id3", "--start-from", navel, "--validation", "held.csv"
    shown = run_cli("train", "train.csv", *options, "--prune", "pre", "-o", "model.json").stdout
    assert "pre-pruning on 7 validation rows: accuracy 0.429 unpruned, 0.714 pruned" in shown
    assert "0.714     0.571  cut  colour, where navel = hollow" in shown


def noisy(seed, numeric=False, rows=400):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.normal(size=rows), "c": rng.choice(list("abcd"), rows)})
    y = table.x + (table.c == "a") + rng.normal(size=rows)
    table["x"] = table.x.mask(rng.random(rows) < 0.1)
    return table.assign(y=y if numeric else np.where(y > 1.5, "bad", "good"))


@pytest.mark.parametrize("prune", ["pre", "post"])
@pytest.mark.parametrize("algorithm", ["auto", "id3", "c45", "cart"])
@pytest.mark.parametrize("numeric", [False, True])
def test_the_trace_ends_at_the_models_own_score(prune, algorithm, numeric):
    held = noisy(1, numeric)
    model = treecc.train(noisy(0, numeric), algorithm=algorithm, validation=held, prune=prune)
    validate(model.ir)
    trace, scores = model.pruning_trace, model.evaluate(held)
    assert trace.attrs["pruned"] == pytest.approx(scores.rmse if numeric else scores.accuracy)
    is_better = (trace.after - trace.before) * (-1 if numeric else 1) > 1e-9
    is_made = trace.decision == ("kept" if prune == "pre" else "cut")
    assert is_made[is_better].all()
    assert list(trace.before[1:]) == pytest.approx(
        list(trace.after.where(is_made, trace.before)[:-1])
    )


def test_pre_pruning_cannot_see_past_a_split_that_does_not_help():
    xor = pd.DataFrame({"a": list("ppqq"), "b": list("pqpq"), "y": list("nyyn")})
    pre, post = (
        treecc.train(xor, algorithm="cart", validation=xor, prune=p) for p in ("pre", "post")
    )
    assert (pre.n_leaves, post.n_leaves) == (1, 4)


@pytest.mark.parametrize("prune", ["pre", "post"])
@pytest.mark.parametrize("rule", [{"cutoff": {"bad": 0.2}}, {"cost": {"bad": 4}}])
def test_rows_are_scored_under_the_decision_rule(prune, rule):
    labels = ["bad"] * 3 + ["good"] * 27
    table = pd.DataFrame({"x": ["risky"] * 10 + ["safe"] * 20, "y": labels})
    options = {"algorithm": "cart", "validation": table, "prune": prune}
    assert treecc.train(table, **options).n_leaves == 1
    assert treecc.train(table, **options, **rule).n_leaves == 2


@pytest.mark.parametrize("prune", ["pre", "post"])
def test_the_splits_of_a_source_stay(prune, tmp_path):
    (source := tmp_path / "a.tree").write_text(
        "if x <= -3 or x > 9:\n    leaf\nelif x <= -2:\n    leaf\nelse:\n    grow\n"
    )
    held = noisy(1).assign(y="good")
    model = treecc.train(
        noisy(0), algorithm="cart", start_from=source, validation=held, prune=prune
    )
    validate(model.ir)
    assert model.n_leaves == 3


def test_an_estimator_prunes():
    table, held = noisy(0), noisy(1)
    estimator = TreeClassifier("cart", validation=held, prune="pre").fit(table[["x", "c"]], table.y)
    expected = treecc.train(table, algorithm="cart", validation=held, prune="pre")
    assert estimator.model_.pruning_trace.equals(expected.pruning_trace)


def test_refusals():
    with pytest.raises(TreeccError, match="prune needs a table in validation="):
        treecc.train(MELONS, prune="pre")
    with pytest.raises(TreeccError, match="prune applies to"):
        treecc.train(MELONS, prune="pre", validation=MELONS, algorithm="forest")
    with pytest.raises(TreeccError, match="pruning trace"):
        _ = treecc.train(MELONS).pruning_trace
