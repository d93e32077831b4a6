import itertools

import numpy as np
import pandas as pd
import pytest

import treecc
from support import run_cli
from treecc import TreeccError
from treecc.estimators import TreeClassifier
from treecc.explain.conditions import leaf_paths
from treecc.ir import ValueSet
from treecc.ir.validation import validate

GRADES = ["low", "fair", "good", "high", "top"]
MONOTONE = {"rate": "up", "opened": "down", "grade": "up", "owner": "down"}


def loans(seed, numeric=False, rows=250):
    """The truth wiggles against each constraint, and every kind of column has gaps."""
    rng = np.random.default_rng(seed)
    rate, days, grade = rng.normal(size=rows), rng.integers(0, 40, rows), rng.integers(0, 5, rows)
    table = pd.DataFrame(
        {
            "rate": rate.round(1),
            "opened": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
            "grade": np.array(GRADES)[grade],
            "owner": rng.random(rows) < 0.5,
            "free": rng.normal(size=rows).round(1),
            "town": rng.choice(list("abcdef"), rows),
        }
    )
    y = rate + np.sin(3 * rate) - days / 20 + grade % 3 + table.free * (table.town < "c")
    y += rng.normal(size=rows) - table.owner
    for name in ("rate", "grade", "free", "town"):
        table[name] = table[name].mask(rng.random(rows) < 0.08 * (seed % 2))
    return table.assign(y=y if numeric else np.where(y > 0.3, "bad", "good"))


def span(feature, values):
    """The lowest and highest place of a set's values in the column's order."""
    if feature.is_ordered:
        return values.intervals and (values.intervals[0][0], values.intervals[-1][1])
    places = [place for place, category in enumerate(feature.order) if category in values]
    return places and (places[0] - 1, places[-1])


def violations(model, monotone, orders=None):
    """The pairs of leaves between which a row, raised in one column, moves the wrong way."""
    ir, found = model.ir, []
    for tree in ir.trees:
        leaves = []
        for leaf, path in leaf_paths(ir, tree, short=False):
            region = {f.name: ValueSet.everything(f) for f in ir.features}
            region |= {name: condition.values for name, condition in path.items()}
            score = leaf.value[-1] * (-1 if ir.output.labels and ir.positive_index == 0 else 1)
            leaves += [(score, leaf.id, region)] * all(region.values())
        for (a, first, lower), (b, second, upper) in itertools.permutations(leaves, 2):
            apart = [name for name in lower if not lower[name] & upper[name]] if a > b else []
            if len(apart) == 1 and apart[0] in monotone:
                feature = ir.feature_named[apart[0]]
                ends = [span(feature, region[feature.name]) for region in (lower, upper)]
                before, after = ends if monotone[feature.name] == "up" else ends[::-1]
                found += [(first, second)] * bool(all(ends) and before[0] < after[1])
    return found


def steered(seed):
    rng = np.random.default_rng(seed)
    algorithm, numeric = ["auto", "cart", "forest", "boosting"][seed % 4], seed % 3 == 2
    choices = {"max_leaves": 9, "min_leaf": 4, "validation": loans(seed + 2, numeric)}
    if not numeric:
        choices |= {"class_weight": {"bad": 3}, "cutoff": {"bad": 0.3}, "positive": "good"}
    options = {name: value for name, value in choices.items() if rng.random() < 0.35}
    options |= {"trees": 4} if algorithm in ("forest", "boosting") else {}
    options |= {"algorithm": algorithm, "ordered": {"grade": GRADES}}
    return loans(seed // 4, numeric), options


@pytest.mark.parametrize("seed", range(36))
def test_no_two_leaves_are_out_of_order(seed):
    table, options = steered(seed)
    # The direction that the data has, whichever label is the positive one.
    is_turned = options.get("positive") == "good"
    options.setdefault("positive", "bad" if table.y.dtype.kind != "f" else None)
    monotone = {c: {"up": "down", "down": "up"}[w] if is_turned else w for c, w in MONOTONE.items()}
    model = treecc.train(table, monotone=monotone, **options)
    validate(model.ir)
    assert model.ir.tested_features
    assert not violations(model, monotone)

    rows = table.sample(60, random_state=0).assign(grade=["unheard of", *GRADES] * 10)
    swept = [rows.assign(rate=rate) for rate in np.linspace(-3, 3, 25)]
    answers = np.array([model.predict(frame) for frame in swept])
    answers = answers == "bad" if model.labels else answers
    assert (answers[1:] >= answers[:-1]).all()


def test_the_check_finds_the_faults_of_a_free_tree():
    model = treecc.train(loans(1), algorithm="cart", ordered={"grade": GRADES}, positive="bad")
    for column in ("rate", "opened", "grade"):
        assert violations(model, {column: MONOTONE[column]})


def test_a_tree_that_is_in_order_keeps_its_own_rates():
    table = pd.DataFrame(
        {"x": np.repeat([1, 2, 3], 10), "y": [1, 0, 0, 0, 0] * 2 + [1, 0] * 5 + [1] * 9 + [0]}
    )
    model = treecc.train(table, algorithm="cart", monotone={"x": "up"}, positive=1)
    assert list(model.predict_proba(pd.DataFrame({"x": [1, 2, 3]}))[1]) == [0.2, 0.5, 0.9]
    assert treecc.train(table, algorithm="cart", monotone={"x": "down"}, positive=1).n_leaves == 1


def test_a_source_is_made_to_hold_by_pooling_its_rows(tmp_path):
    (source := tmp_path / "a.tree").write_text(
        "if x <= 1:\n    leaf\nelif x <= 2:\n    leaf\nelse:\n    leaf\n"
    )
    table = pd.DataFrame({"x": [1, 2, 2, 2, 3], "y": [1.5, 6.5, 6.5, 6.5, 2.5]})
    model = treecc.train(table, start_from=source, monotone={"x": "up"})
    assert list(model.predict(table)) == [1.5, 5.5, 5.5, 5.5, 5.5]
    assert (model.n_leaves, model.ir.origin.pooled_leaves) == (3, 2)
    model.save(tmp_path / "model.json")
    nodes = treecc.load(tmp_path / "model.json").ir.trees[0].nodes.values()
    assert [node.pooled for node in nodes] == [False, False, True, True]


@pytest.mark.parametrize(("answer", "n_leaves"), [("leaf", 2), ("5.5", 3)])
def test_a_given_split_whose_sides_were_pooled_goes_unless_it_overrides(answer, n_leaves, save):
    source = f"if x <= 1:\n leaf\nelse:\n if x <= 2:\n  leaf\n else:\n  {answer}\n"
    table = pd.DataFrame({"x": [1, 2, 2, 2, 3], "y": [1.5, 6.5, 6.5, 6.5, 2.5]})
    model = treecc.train(table, start_from=save(source, "a.tree"), monotone={"x": "up"})
    assert list(model.predict(table)) == [1.5, 5.5, 5.5, 5.5, 5.5]
    assert (model.n_leaves, model.ir.origin.pooled_leaves) == (n_leaves, 2 * (n_leaves - 2))


@pytest.mark.parametrize("seed", range(4))
def test_a_leaf_has_its_own_rate_or_is_marked_and_has_its_pools(seed):
    table = loans(seed)
    options = {"ordered": {"grade": GRADES}, "monotone": MONOTONE, "positive": "bad"}
    model = treecc.train(table, algorithm="cart", **options)
    leaves = [node for node in model.ir.trees[0].nodes.values() if node.is_leaf]
    pools = {}
    for leaf in leaves:
        if leaf.pooled:
            pools.setdefault(round(leaf.value[0], 9), []).append(leaf.counts)
        else:
            assert leaf.value[0] == pytest.approx(leaf.counts[0] / leaf.rows)
    assert sum(map(len, pools.values())) == model.ir.origin.pooled_leaves > 0
    for rate, counts in pools.items():
        assert len(counts) > 1
        assert np.sum(counts, axis=0)[0] / np.sum(counts) == pytest.approx(rate)


@pytest.mark.parametrize("algorithm", ["auto", "cart"])
def test_a_source_with_scattered_branches_holds(algorithm, tmp_path):
    (source := tmp_path / "a.tree").write_text(
        'if grade in ("low", "good"):\n    grow\n'
        "elif rate <= -1 or rate > 1:\n    grow\nelif rate is missing:\n    leaf\nelse:\n    grow\n"
    )
    options = {"algorithm": algorithm, "ordered": {"grade": GRADES}, "monotone": MONOTONE}
    model = treecc.train(loans(1, True), start_from=source, **options)
    validate(model.ir)
    assert not violations(model, MONOTONE)


def test_an_override_that_breaks_it_is_refused_with_its_place(tmp_path):
    (source := tmp_path / "a.tree").write_text('if rate <= -1:\n    "bad"\nelse:\n    "good"\n')
    options = {"start_from": source, "positive": "bad"}
    with pytest.raises(TreeccError, match=r"breaks monotone: .*'bad' where rate <= -1"):
        treecc.train(loans(0), monotone={"rate": "up"}, **options)
    assert treecc.train(loans(0), monotone={"rate": "down"}, **options).n_leaves == 2


@pytest.mark.parametrize("algorithm", ["auto", "cart", "forest", "boosting"])
def test_a_true_constraint_costs_no_accuracy(slow, algorithm):
    def table(seed):
        rng = np.random.default_rng(seed)
        x = pd.DataFrame(rng.normal(size=(1500, 3)), columns=list("abc"))
        return x.assign(y=x.a - x.b**3 / 3 + abs(x.c) + rng.normal(size=1500))

    def mean_r2(monotone):  # one tree's score varies by more than the margin
        models = (treecc.train(table(s), algorithm=algorithm, monotone=monotone) for s in range(10))
        return np.mean([model.evaluate(table(99)).r2 for model in models])

    assert mean_r2({"a": "up", "b": "down"}) > mean_r2(None) - 0.01


def test_the_constraint_is_recorded_and_repeated(folder):
    (table := loans(1)).to_csv("loans.csv", index=False)
    options = {"algorithm": "cart", "ordered": {"grade": GRADES}, "monotone": {"grade": "up"}}
    flags = (
        "--algorithm",
        "cart",
        "--ordered",
        f"grade={','.join(GRADES)}",
        "--monotone",
        "grade=up",
    )
    shown = run_cli("build", "loans.csv", *flags, "-o", "out").stdout
    assert "the probability of bad never falls with a higher grade" in shown
    again = run_cli("evaluate", "out/model.json", "loans.csv", "--folds", "3", "--json").stdout
    expected = treecc.cross_validate("loans.csv", folds=3, **options).scores.log_loss
    assert f'"log_loss": {expected!r}' in again

    model = treecc.load("out/model.json")
    recounted = treecc.train("loans.csv", start_from=model)
    assert np.allclose(recounted.predict_proba(table), model.predict_proba(table), rtol=1e-9)
    assert not violations(recounted, {"grade": "up"})


def test_another_positive_label_turns_the_recorded_direction():
    model = treecc.train(loans(0), algorithm="cart", monotone={"rate": "up"}, positive="bad")
    assert 'monotone = {"rate": "down"}' in model.compile("source", positive="good")


def test_an_estimator_takes_a_column_by_position():
    table = loans(0)
    estimator = TreeClassifier("cart", monotone={0: "up"}).fit(table.drop(columns="y"), table.y)
    assert not violations(estimator.model_, {"rate": "up"})


def test_uncompiled_kernels_agree(either_kernel):
    model = treecc.train(
        loans(1, rows=40)[["rate", "free", "y"]], algorithm="cart", monotone={"rate": "up"}
    )
    assert not violations(model, {"rate": "up"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algorithm": "id3"}, "monotone applies to the algorithms 'auto', 'cart', 'forest', "),
        ({"algorithm": "c45"}, "monotone applies to"),
        ({"in_database": True}, "monotone needs the rows"),
        ({"target": "town"}, "two classes or a number, but 'town' has 6"),
        ({"monotone": {"town": "up"}}, "'town' holds categories.*ordered="),
        ({"monotone": {"rte": "up"}}, "did you mean 'rate'"),
        ({"monotone": {"rate": 1}}, "must be 'up' or 'down', not 1"),
        ({"monotone": ["rate"]}, "must map each column"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(TreeccError, match=message):
        treecc.train(loans(0), **{"monotone": {"rate": "up"}} | options)
