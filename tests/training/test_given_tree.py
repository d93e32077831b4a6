"""Training from a tree's source: hand-written cases, and random sources against plain Python."""

import logging

import numpy as np
import pandas as pd
import pytest

import treecc
from support import EXAMPLES
from support.random_tables import nodes_of, random_table
from treecc.ir.model_json import dumps, loads
from treecc.runtime.traversal import Router

SINGLE_TREES = ["auto", "id3", "c45", "cart"]
BANDS = "if tenure_months <= 6:\n leaf\nelif tenure_months <= 24:\n leaf\nelse:\n leaf\n"


def entropy(counts):
    shares = counts[counts > 0] / counts.sum()
    return -(shares * np.log2(shares)).sum()


@pytest.mark.parametrize("algorithm", SINGLE_TREES)
def test_three_bands_of_one_column_have_their_own_rows(algorithm, save):
    table = pd.read_csv(EXAMPLES / "churn.csv")
    model = treecc.train(table, "churned", algorithm=algorithm, start_from=save(BANDS, "a.tree"))
    bands = pd.cut(table["tenure_months"].fillna(np.inf), [-np.inf, 6, 24, np.inf])
    counts = pd.crosstab(bands, table["churned"]).to_numpy()
    root, *leaves = nodes_of(model)
    assert [leaf.counts for leaf in leaves] == list(map(tuple, counts))
    shares = counts / counts.sum(axis=1, keepdims=True)
    np.testing.assert_allclose([leaf.value for leaf in leaves], shares, atol=0.005)
    below = sum(leaf.impurity * leaf.rows for leaf in leaves) / root.rows
    assert root.gain == pytest.approx(root.impurity - below)


def test_a_recount_uses_the_users_own_criterion():
    table, options = random_table(0, 200), {"algorithm": "cart", "criterion": entropy}
    model = treecc.train(table, max_depth=2, **options)
    again = treecc.train(table, start_from=model, **options)
    assert nodes_of(again)[0].impurity == pytest.approx(entropy(table.y.value_counts().to_numpy()))
    for before, after in zip(nodes_of(model), nodes_of(again), strict=True):
        assert (after.impurity, after.gain) == pytest.approx((before.impurity, before.gain))


def test_a_recount_keeps_to_the_users_threads(monkeypatch, save):
    asked, run = [], Router.run

    def watched(router, column, n_rows, leaf_values, keep, threads):
        asked.append(threads)
        return run(router, column, n_rows, leaf_values, keep, threads)

    monkeypatch.setattr(Router, "run", watched)
    source = save("if x0 <= 0:\n grow\nelse:\n leaf\n", "a.tree")
    treecc.train(random_table(0), algorithm="cart", start_from=source, threads=1)
    assert set(asked) == {1}


@pytest.mark.parametrize("algorithm", ["id3", "cart"])
@pytest.mark.parametrize("column", ["x1", "c2"])
@pytest.mark.parametrize("classes", [0, 3])
def test_split_makes_the_split_that_the_column_alone_would(algorithm, column, classes, save):
    table = random_table(1, 300, classes, missing=0.1)
    source = save(f"if x0 <= 0:\n split({column})\nelse:\n leaf\n", "a.tree")
    model = treecc.train(table, algorithm=algorithm, start_from=source)
    rows = table[table.x0 <= 0]
    alone = treecc.train(rows[[column, "y"]], algorithm=algorithm, max_depth=1)
    assert model.n_leaves == alone.n_leaves + 1 > 2
    predict = treecc.Model.predict_proba if classes else treecc.Model.predict
    np.testing.assert_allclose(predict(model, rows), predict(alone, rows))


@pytest.mark.parametrize("algorithm", SINGLE_TREES)
def test_a_split_on_noise_is_made_and_never_pruned(algorithm, save):
    table, other = (random_table(seed, 300) for seed in (2, 3))
    for rows in (table, other):
        rows["a b"] = np.random.default_rng(0).normal(size=300)
    source = save('split("a b")', "a.tree")
    model = treecc.train(table, "y", algorithm=algorithm, start_from=source, validation=other)
    assert (nodes_of(model)[0].feature, model.n_leaves) == ("a b", 2)


def test_a_split_that_cannot_be_made_is_a_leaf_with_a_warning(save, caplog):
    source = save('if c0 == "a":\n split(c0)\nelse:\n leaf\n', "a.tree")
    with caplog.at_level(logging.WARNING, "treecc"):
        assert treecc.train(random_table(0), start_from=source).n_leaves == 2
    assert "a.tree', line 2: 'c0' has no split" in caplog.text
    with pytest.raises(treecc.TreeccError, match="max_depth is 1, and the given tree needs 2"):
        treecc.train(random_table(0), start_from=source, max_depth=1)


@pytest.mark.parametrize("algorithm", SINGLE_TREES)
@pytest.mark.parametrize("max_leaves", [8, 14, 20])
def test_grown_subtrees_keep_to_the_leaf_limit_together(algorithm, max_leaves, save):
    source = save("if x0 <= -0.5:\n grow\nelif x0 <= 0.5:\n split(c1)\nelse:\n grow\n", "a.tree")
    options = {"algorithm": algorithm, "max_leaves": max_leaves}
    assert (
        3 < treecc.train(random_table(4, 600), start_from=source, **options).n_leaves <= max_leaves
    )


def random_test(rng, column):
    """Return a random test of a column, and the function that says which cells pass it."""
    if column.startswith("c"):
        some = tuple(rng.choice(list("abcd"), 2, replace=False).tolist())
        tests = {
            f"{column} == {some[0]!r}": lambda x: x == some[0],
            f"{column} != {some[0]!r}": lambda x: (x != some[0]) & x.notna(),
            f"{column} in {some}": lambda x: x.isin(some),
            f"{column} not in {some}": lambda x: ~x.isin(some) & x.notna(),
        }
    else:
        low, high = np.sort(rng.choice(np.arange(-15, 16), 2, replace=False) / 10).tolist()
        tests = {
            f"{column} <= {low}": lambda x: x <= low,
            f"{column} >= {high}": lambda x: x >= high,
            f"{low} <= {column} < {high}": lambda x: (low <= x) & (x < high),
            f"{column} < {low} or {column} > {high}": lambda x: (x < low) | (x > high),
            f"{column} != {high} and {column} > {low}": lambda x: (x != high) & (x > low),
        }
    text, passes = list(tests.items())[rng.integers(len(tests))]
    if rng.random() < 0.15:
        return f"{text} or {column} is missing", lambda x: passes(x) | x.isna()
    if rng.random() < 0.1:
        return f"{column} is missing", lambda x: x.isna()
    return text, passes


def random_source(rng, answers, depth=0):
    """Return a source's lines, and a function that lists the rows and the text of each ending."""
    columns = ["c1", "c2", "x0", "x1", "x2"]
    if depth == 2 or (depth and rng.random() < 0.5):
        ending = str(rng.choice(["leaf", "grow", f"split({rng.choice(columns)})", *answers]))
        return [ending], lambda rows: [(rows, ending)]
    column, lines, clauses = str(rng.choice(columns)), [], []
    n_tests = rng.integers(1, 4)
    for number in range(n_tests + 1):
        text, passes = random_test(rng, column)
        if number == n_tests:
            lines.append("else:")
            passes = lambda x: x.isna() | x.notna()  # noqa: E731
        else:
            lines.append(f"{'elif' if number else 'if'} {text}:")
        body, endings = random_source(rng, answers, depth + 1)
        lines += [f"    {line}" for line in body]
        clauses.append((passes, endings))

    def all_endings(rows):
        found = []
        for passes, endings in clauses:
            is_taken = passes(rows[column]).to_numpy(bool)
            found += endings(rows[is_taken])
            rows = rows[~is_taken]
        return found

    return lines, all_endings


def random_options(rng, algorithm, classes, seed):
    choices = {"weight": "w", "max_leaves": 40, "min_leaf": 5, "max_depth": 5}
    choices["validation"] = weighted_table(seed + 50, classes)
    choices["ordered"] = {"c2": list("fedcba")}
    if classes:
        choices["class_weight"] = "balanced" if seed % 2 else {"k1": 3}
        choices["cutoff"] = {"k1": 0.3}
    if algorithm in ("auto", "cart") and classes < 3:
        choices["monotone"] = {"x0": "up", "x1": "down"}
    options = {name: value for name, value in choices.items() if rng.random() < 0.35}
    return options | {"algorithm": algorithm, "ignore": [] if "weight" in options else ["w"]}


def weighted_table(seed, classes):
    return random_table(seed, 300, classes, missing=0.1).assign(w=np.arange(300) % 4 / 2 + 0.5)


def assert_survives_a_round_trip(model, table, save):
    rows = pd.concat([table, random_table(99, 300, missing=0.2).assign(c1=[*"abcz"] * 75)])
    again = treecc.train(table, "y", start_from=save(model.compile("source"), "again.tree"))
    if model.labels:
        assert (again.predict(rows) == model.predict(rows)).all()
    else:
        np.testing.assert_allclose(again.predict(rows), model.predict(rows), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("algorithm", SINGLE_TREES)
@pytest.mark.parametrize("seed", range(15))
def test_a_random_source_routes_as_python_would_and_survives_a_round_trip(algorithm, seed, save):
    rng, classes = np.random.default_rng([seed, len(algorithm)]), (0, 2, 3)[seed % 3]
    table, options = weighted_table(seed, classes), random_options(rng, algorithm, classes, seed)
    # A random override would break a monotone order, which is refused.
    answers = [] if "monotone" in options else ["'k0'" if classes else "2.5"]
    model = None
    while model is None:
        lines, endings = random_source(rng, answers)
        try:
            model = treecc.train(table, "y", start_from=save("\n".join(lines), "a.tree"), **options)
        except treecc.TreeccError as error:
            assert "no row can reach this branch" in str(error)

    assert loads(dumps(model.ir)).origin.edited is None
    leaves = model.explain(table)["leaf"].set_axis(table.index)
    rows_at = {node.id: node.rows for node in nodes_of(model) if node.is_leaf and node.rows}
    assert leaves.value_counts().to_dict() == rows_at
    for rows, ending in endings(table):
        reached = leaves[rows.index]
        if "monotone" not in options:  # which may join the leaves of a split
            assert leaves.isin(reached).sum() == len(rows)
        if ending in ("leaf", *answers):
            assert reached.nunique() <= 1
        if ending in answers and len(rows):
            assert set(map(repr, model.predict(rows).tolist())) == {ending}
    assert_survives_a_round_trip(model, table, save)


@pytest.mark.parametrize("algorithm", SINGLE_TREES)
@pytest.mark.parametrize("seed", range(9))
def test_a_trained_tree_survives_a_round_trip_under_random_options(algorithm, seed, save):
    rng, classes = np.random.default_rng([seed, 1]), (0, 2, 3)[seed % 3]
    table = weighted_table(seed, classes)
    model = treecc.train(table, "y", **random_options(rng, algorithm, classes, seed))
    assert_survives_a_round_trip(model, table, save)


@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": "cart", "monotone": {"x0": "up", "x1": "up", "x2": "down"}},
        {"algorithm": "c45", "class_weight": {"k1": 3}, "cutoff": {"k1": 0.7}},
        {"algorithm": "c45", "class_weight": "balanced", "weight": "w", "cost": {"k1": 2}},
    ],
    ids=str,
)
def test_pooled_leaves_and_shared_rows_survive_a_round_trip(options, save):
    for seed in range(4):
        table = random_table(seed, 800, 2, missing=0.2).assign(w=np.arange(800) % 3 + 0.5)
        assert_survives_a_round_trip(treecc.train(table, "y", **options), table, save)
