"""The source language, written and read back."""

import ast

import numpy as np
import pandas as pd
import pytest

import treecc
from support import EXAMPLES, run_cli
from support.random_models import random_model, random_rows
from support.random_tables import random_table
from support.sample_models import ODD_NAMES, ages, deep, named
from treecc import TreeccError
from treecc.backends import compile_model
from treecc.ir import ModelIR
from treecc.ir.interpreter import trace
from treecc.ir.tree_source import TreeSource

CHURN = EXAMPLES / "churn.csv"
POLICY = """
if contract in ("one year", "Two Years"):
    if satisfaction <= 3 or satisfaction is missing:
        grow
    else:
        "yes"
elif column("monthly_fee") > 70:
    leaf
else:
    grow
"""


def started(source, save, data=CHURN, target="churned", **options):
    return treecc.train(data, target, start_from=save(source, "policy.tree"), **options)


def test_each_leaf_has_its_rows_and_rate():
    assert compile_model(ages(), "source").partition("\n\n")[2] == (
        "if age > 30:\n"
        "    if age > 45:\n"
        "        leaf  # 4 rows, 25% yes, answers no\n"
        "    else:\n"
        "        leaf  # 8 rows, 75% yes, answers yes\n"
        "else:\n"
        "    leaf  # 8 rows, 0% yes, answers no\n"
    )


@pytest.mark.parametrize("shape", ["tree", "regression"])
def test_random_trees_route_every_row_alike_after_a_round_trip(shape):
    for seed in range(60):
        model = random_model(seed, shape, splits=20)
        source = TreeSource(compile_model(model, "source"), "it")
        tree = source.skeleton(model.features, model.output).tree
        again = ModelIR(model.features, model.output, (tree,))
        pairs = {
            (trace(model, model.trees[0], row)[0].id, trace(again, tree, row)[0].id)
            for row in random_rows(model, seed)
        }
        assert len(pairs) == len({old for old, _ in pairs}) == len({new for _, new in pairs})


@pytest.mark.parametrize(
    "options",
    [
        *({"algorithm": algorithm} for algorithm in ("auto", "id3", "c45", "cart")),
        {"class_weight": {"k0": 5}},
        {"algorithm": "cart", "max_leaves": 9, "class_weight": "balanced"},
        {"cutoff": {"k1": 0.2}},
        {"algorithm": "c45", "cutoff": {"k1": 0.2}},
        {"algorithm": "cart", "max_depth": 3, "cost": {"k2": 4}},
    ],
    ids=str,
)
def test_starting_from_a_trees_own_source_changes_no_answer(options, save):
    for seed in range(3):
        table, other = (random_table(seed + k, 400, missing=0.1) for k in (0, 9))
        other.loc[::7, "c1"] = "never seen"
        model = treecc.train(table, **options)
        for again in (
            started(model.compile("source"), save, table, "y"),
            treecc.train(table, start_from=model),
        ):
            for rows in (table, other):
                assert (again.predict(rows) == model.predict(rows)).all()
            if options.get("algorithm") != "c45":  # which shares a row with a gap among branches
                assert np.allclose(again.predict_proba(other), model.predict_proba(other), 1e-9)


@pytest.mark.parametrize("algorithm", ["auto", "cart"])
def test_a_regression_tree_keeps_its_numbers(algorithm):
    table = random_table(1, 500, classes=0, missing=0.1)
    model = treecc.train(table, algorithm=algorithm, max_leaves=12)
    assert np.allclose(treecc.train(table, start_from=model).predict(table), model.predict(table))


@pytest.mark.parametrize("name", [*ODD_NAMES, "if", "leaf", "ﬁ", "a\nb\r\x00", "\ud800"])
def test_any_name_and_category_comes_back(name):
    model = named(name)
    text = compile_model(model, "source")
    comparison, _ = TreeSource(text.encode().decode(), "it").comparisons()
    assert (comparison.column, comparison.operands) == (name, model.features[0].categories[:1])
    assert len(ast.parse(text).body) == 1


def test_what_has_no_source_is_refused():
    with pytest.raises(TreeccError, match="only a single tree"):
        compile_model(random_model(0, "forest"), "source")
    with pytest.raises(TreeccError, match="too deep"):
        compile_model(deep(300), "source")


def test_a_policy_keeps_its_splits_grows_and_overrides(save, customers):
    model = started(POLICY, save, max_leaves=8)
    tree = model.ir.trees[0]
    assert (tree.root.feature, tree.root.rows, model.n_leaves) == ("contract", 2000, 8)
    leaves = model.explain(customers)["leaf"]
    assert {
        n.id: n.rows for n in tree.nodes.values() if n.is_leaf
    } == leaves.value_counts().to_dict()

    is_long = customers["contract"] != "monthly"
    overridden = customers[is_long & (customers["satisfaction"] > 3)]
    assert set(model.predict(overridden)) == {"yes"}
    share = (overridden["churned"] == "yes").mean()
    assert model.predict_proba(overridden)["yes"].to_numpy() == pytest.approx(share, abs=0.005)
    assert leaves[~is_long & (customers["monthly_fee"] > 70)].nunique() == 1
    assert f'"yes"  # {len(overridden)} rows, {share:.0%} yes, override' in model.compile("source")
    model.save(path := save("", "model.json"))
    assert (treecc.load(path).predict(customers) == model.predict(customers)).all()


def test_grow_alone_is_plain_training(save):
    plain = treecc.train(CHURN, "churned", algorithm="cart", max_depth=3)
    grown = started("grow", save, algorithm="cart", max_depth=3)
    assert grown.compile("rules") == plain.compile("rules")


def test_limits_count_the_given_splits(save):
    assert started(POLICY, save, algorithm="cart", max_depth=3).depth == 3
    with pytest.raises(TreeccError, match="max_leaves is 3, and the given tree needs 4"):
        started(POLICY, save, max_leaves=3)


@pytest.mark.parametrize(
    ("test", "cells", "passing"),
    [
        ("x < 3", [2.0, 2.999, 3.0, None], [True, True, False, False]),
        ("x >= 3 or x is missing", [2.999, 3.0, 4.0, None], [False, True, True, True]),
        ("2 < x <= 3 or x == 7", [2.0, 2.5, 7.0, 7.5], [False, True, True, False]),
        ("21 <= x < 30", [20.5, 21, 29.5, 30, None], [False, True, True, False, False]),
        ("x >= 21 and x < 30", [20.5, 21, 29.5, 30], [False, True, True, False]),
        ("x != 3 and x > 2", [1.5, 2.5, 3, None], [False, True, False, False]),
        ('x != "a"', ["a", "b", None, "c"], [False, True, False, True]),
        ('x not in ("a", "c")', ["a", "b", None, "c"], [False, True, False, False]),
        ("x not in (1, 3) or x is missing", [1, 2, 3, None], [False, True, False, True]),
        ("x is not missing", [1.5, None, 2.5], [True, False, True]),
        ("-1 > x", [-2.0, -1.0, 0.5, None], [True, False, False, False]),
        ("x in (1, 3)", [1, 2, 3, 4], [True, False, True, False]),
        ("x == True", [True, False, True, False], [True, False, True, False]),
        ('x < "2024-03-01"', ["2024-02-29", "2024-03-01", "2025-01-01"], [True, False, False]),
        ("x is missing", ["a", None, "b", "a"], [False, True, False, False]),
    ],
)
def test_each_kind_of_test(test, cells, passing, save):
    table = pd.DataFrame({"x": cells, "y": [*"ababa"][: len(cells)]})
    model = started(f'if {test}:\n    "a"\nelse:\n    "b"\n', save, table, "y")
    assert (model.predict(table) == "a").tolist() == passing


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("if contrat == 'monthly':\n leaf\nelse:\n leaf", "line 1: .*did you mean 'contract'"),
        ("\nif tenure > 3:\n leaf\nelse:\n leaf", "line 2: .*did you mean 'tenure_months'"),
        ("if contract == 'montly':\n leaf\nelse:\n leaf", "line 1: never seen.*mean 'monthly'"),
        (
            "if satisfaction <= 3:\n if satisfaction > 4:\n  leaf\n else:\n  leaf\nelse:\n leaf",
            "line 2: no row can reach this branch",
        ),
        (
            "if satisfaction <= 3:\n leaf\nelif satisfaction < 2:\n leaf\nelse:\n leaf",
            "line 3: no row can reach",
        ),
        ("if satisfaction <= 3:\n leaf", "line 1: every if needs an else"),
        ("if satisfaction <= 3:\n leaf\nleaf", "line 3: a block holds one"),
        ("if satisfaction <= 3\n leaf", "line 1: expected ':'"),
        ("if satisfaction < 3 and region == 'x':\n leaf\nelse:\n leaf", "line 1: .*one column"),
        ("if not satisfaction < 3:\n leaf\nelse:\n leaf", "line 1: a test is"),
        ("split(tenure)", "line 1: .*did you mean 'tenure_months'"),
        ("split(churned)", "line 1: 'churned' is the target"),
        ("split(region, contract)", "line 1: split takes one column"),
        ("split(3)", "line 1: expected a column's name"),
        ("if satisfaction < 3 or region == 'x':\n leaf\nelse:\n leaf", "line 1: .*one column"),
        ("if contract > 3:\n leaf\nelse:\n leaf", "line 1: 'contract' holds categories"),
        ("if monthly_fee > 'a':\n leaf\nelse:\n leaf", "line 1: .*compared with a number"),
        ("if churned == 'yes':\n leaf\nelse:\n leaf", "line 1: 'churned' is the target"),
        ("if satisfaction < 3:\n 'yess'\nelse:\n leaf", "line 2: .*did you mean 'yes'"),
        ("if satisfaction < 3:\n yes\nelse:\n leaf", "line 2: expected an if, leaf, grow"),
        ("open('ran', 'w')", "line 1: expected"),
        ("# treecc: cutof = 1\nleaf", "line 1: .*did you mean 'cutoff'"),
        ("# nothing", "holds no tree"),
    ],
)
def test_an_error_gives_the_line_and_the_cause(source, message, save, folder):
    with pytest.raises(TreeccError, match=f"policy.tree'.*{message}"):
        started(source, save)
    assert not (folder / "ran").exists()


def test_a_models_category_that_no_row_has_keeps_its_route(customers):
    model = treecc.train(customers, "churned", algorithm="cart", max_depth=1)
    again = treecc.train(customers.query("contract != 'two years'"), "churned", start_from=model)
    leaves = again.explain(customers).groupby(customers["contract"])["leaf"].first()
    assert leaves["two years"] == leaves["one year"] != leaves["monthly"]


def test_the_summary_and_cross_validation_follow_the_source(save, folder):
    save('if monthly_fee > 70:\n    "yes"\nelse:\n    "no"\n', "policy.tree")
    given = CHURN, "--target", "churned", "--start-from", "policy.tree"
    summary = run_cli("train", *given, "-o", "model.json").stdout
    table = pd.read_csv(CHURN)
    right = ((table["monthly_fee"] > 70) == (table["churned"] == "yes")).mean()
    assert f"accuracy {right:.3f} on the training rows, against 0." in summary
    assert "is overridden to yes" in summary
    (folder / "policy.tree").unlink()
    assert f"{right:.3f}" in run_cli("evaluate", "model.json", CHURN, "--folds", 4).stdout
