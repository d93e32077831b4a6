"""The default algorithm: what it promises of any tree, and which tree it chooses."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import log_loss, r2_score, roc_auc_score

import treecc
from support import EXAMPLES
from support.random_tables import nodes_of, random_categories, random_table, rows_by_node
from treecc.cli.main import cli
from treecc.ir.model_json import dumps

LARGE = 31_000  # too many rows for denoising


def numbers(rows, seed=0, columns=4):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x"), rng


def logistic_table(rows, seed=0, offset=0.0):
    table, rng = numbers(rows, seed)
    chance = 1 / (1 + np.exp(offset - 1.5 * table.x0 - table.x1))
    return table.assign(y=np.where(rng.random(rows) < chance, "yes", "no"))


def accuracy(model, table):
    return np.mean(np.asarray(model.predict(table)) == table.y.to_numpy())


def is_distilled(model):
    return model.ir.origin.distilled


def impurity(rows):
    if isinstance(rows.y.iloc[0], str):
        shares = rows.groupby("y").w.sum() / rows.w.sum()
        return -(shares * np.log2(shares)).sum()
    return np.average((rows.y - np.average(rows.y, weights=rows.w)) ** 2, weights=rows.w)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("classes", [0, 2, 4])
def test_a_distilled_tree_describes_the_real_rows(classes, weighted):
    table = random_table(classes, rows=250, classes=classes, missing=0.15)
    table["w"] = np.random.default_rng(0).uniform(0.2, 3, len(table)) if weighted else 1.0
    model = treecc.train(table, "y", **{"weight": "w"} if weighted else {"ignore": ["w"]})
    assert is_distilled(model)
    reached = {node: pd.DataFrame(rows) for node, rows in rows_by_node(model, table).items()}
    for node in nodes_of(model):
        rows = reached[node.id]
        assert node.rows == len(rows)
        assert node.impurity == pytest.approx(impurity(rows), abs=1e-9)
        if classes:
            assert node.counts == tuple((rows.y == label).sum() for label in model.ir.output.labels)
        if not node.is_leaf:
            branches = model.ir.trees[0].branches(node)
            check_split(node, list(branches.values()), rows, [reached[child] for child in branches])


def check_split(node, branches, rows, parts):
    left = sum(impurity(part) * part.w.sum() for part in parts) / rows.w.sum()
    assert node.gain == pytest.approx(impurity(rows) - left, abs=1e-9)
    assert all(c.gain == node.gain for c in node.candidates if c.feature == node.feature)
    largest = branches[len(parts[1]) > len(parts[0])]
    assert largest.missing or rows[node.feature].isna().any()
    if node.feature.startswith("c"):
        assert largest.unseen
    elif node.gap:
        assert node.gap == (parts[0][node.feature].max(), parts[1][node.feature].min())
        assert node.gap[0] <= branches[0].intervals[0][1] < node.gap[1]
    else:
        assert parts[0][node.feature].notna().all()
        assert parts[1][node.feature].isna().all()


def test_the_candidates_are_weighed_on_the_real_rows():
    table = random_table(1, rows=400, classes=2)
    model = treecc.train(table)
    root, plain = nodes_of(model)[0], treecc.train(table, algorithm="cart", criterion="entropy")
    assert is_distilled(model)
    rivals = [c for c in nodes_of(plain)[0].candidates if c.feature != root.feature]
    assert [c for c in root.candidates if c.feature != root.feature] == rivals


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize("rows", [30, 600, LARGE])
def test_limits_hold_on_the_real_rows(rows, classes):
    table = random_table(0, rows=rows, classes=classes, missing=0.1)
    assert treecc.train(table, max_depth=2).depth == 2
    assert treecc.train(table, max_depth=0).n_leaves == 1
    assert treecc.train(table, max_leaves=1).n_leaves == 1
    assert 4 <= treecc.train(table, max_leaves=7).n_leaves <= 7
    assert min(node.rows for node in nodes_of(treecc.train(table, min_leaf=12))) >= 12
    gains = [node.gain for node in nodes_of(treecc.train(table, min_gain=0.05)) if node.gain]
    assert min(gains) >= 0.05


@pytest.mark.parametrize("classes", [0, 3])
def test_a_distilled_tree_spends_its_whole_budget_of_leaves(classes):
    table = random_table(0, rows=600, classes=classes)
    sizes = [2, 3, 5, 11]
    assert [treecc.train(table, max_leaves=size).n_leaves for size in sizes] == sizes


def test_a_named_criterion_or_price_applies_to_the_real_rows():
    def entropy(counts):
        shares = counts[counts > 0] / counts.sum()
        return -(shares * np.log2(shares)).sum()

    table = random_table(2, rows=300, classes=2)
    named, own = (treecc.train(table, criterion=criterion) for criterion in ("entropy", entropy))
    assert not is_distilled(named)
    assert named.compile("dict") == own.compile("dict")
    pruned, plain = (
        treecc.train(table, algorithm=algorithm, criterion="gini", ccp_alpha=0.01)
        for algorithm in ("auto", "cart")
    )
    assert [(n.feature, n.gap, n.counts) for n in nodes_of(pruned)] == [
        (n.feature, n.gap, n.counts) for n in nodes_of(plain)
    ]


def test_validation_prunes_further_and_does_no_harm_there():
    table, validation = logistic_table(1000), logistic_table(500, seed=1)
    whole, pruned = treecc.train(table), treecc.train(table, validation=validation)
    assert 1 < pruned.n_leaves < whole.n_leaves
    assert accuracy(pruned, validation) >= accuracy(whole, validation)


@pytest.mark.parametrize("rows", [500, LARGE])
def test_class_weights_move_the_boundary(rows):
    table = logistic_table(rows)
    assert np.mean(treecc.train(table, class_weight={"yes": 8}).predict(table) == "yes") > 0.7


def test_a_heavy_row_is_still_one_row_of_evidence():
    model = treecc.train(logistic_table(LARGE, offset=4.2), class_weight="balanced")
    assert 3 < model.n_leaves < 100


@pytest.mark.parametrize("rows", [500, LARGE])
def test_threads_do_not_change_the_tree(rows):
    table = random_table(3, rows=rows, missing=0.1)
    assert len({dumps(treecc.train(table, threads=threads).ir) for threads in (1, 3)}) == 1


def test_denoising_makes_the_tree_more_accurate():
    gains = []
    for seed in range(5):
        table = random_table(seed, rows=4000, digits=2)
        taught, direct = treecc.train(table[:600]), treecc.train(table[:600], criterion="entropy")
        gains.append(accuracy(taught, table[600:]) - accuracy(direct, table[600:]))
    assert np.mean(gains) > 0.015
    table = random_table(4, rows=6000, classes=0, digits=2)
    ours, plain = (
        r2_score(table.y[600:], treecc.train(table[:600], **options).predict(table[600:]))
        for options in ({}, {"algorithm": "cart", "min_leaf": 8})
    )
    assert ours > plain + 0.005


@pytest.mark.parametrize("rows", [1500, LARGE])
def test_noise_adds_no_leaves(rows):
    table, rng = numbers(rows)
    assert treecc.train(table.assign(y=rng.choice(["a", "b"], rows))).n_leaves == 1
    assert treecc.train(table.assign(y=rng.normal(size=rows))).n_leaves == 1
    rule = ((table.x0 > 0.3) & (table.x1 < 1)) ^ (rng.random(rows) < 0.15)
    assert treecc.train(table.assign(y=rule)).n_leaves == 3
    assert treecc.train(table.assign(y=5 * (table.x0 > 0) + rng.normal(size=rows))).n_leaves == 2


@pytest.mark.parametrize("rows", [100, 1500, LARGE])
def test_a_clean_rule_is_found_exactly(rows):
    table, _ = numbers(rows)
    table["y"] = (table.x0 > 0.123) & (table.x1 < 0.456)
    model = treecc.train(table)
    assert (model.n_leaves, accuracy(model, table)) == (3, 1)


@pytest.mark.parametrize("rows", [1500, LARGE])
def test_an_interaction_without_main_effects_is_found(rows):
    table, rng = numbers(rows + 2000)
    table["y"] = (table.x0 > 0) ^ (table.x1 > 0) ^ (rng.random(len(table)) < 0.05)
    assert accuracy(treecc.train(table[:rows]), table[rows:]) > 0.9


@pytest.mark.parametrize("rows", [600, 3000, LARGE])
def test_a_rare_class_is_ranked(rows):
    table, test = logistic_table(rows, offset=4.2), logistic_table(5000, seed=1, offset=4.2)
    assert 0.03 < np.mean(table.y == "yes") < 0.07
    assert roc_auc_score(test.y, treecc.train(table).predict_proba(test)["yes"]) > 0.75


@pytest.mark.parametrize("rows", [300, LARGE])
def test_no_leaf_is_certain(rows):
    table, test = logistic_table(rows), logistic_table(5000, seed=1)
    chances = treecc.train(table).predict_proba(test)
    assert chances.to_numpy().min() > 0
    assert log_loss(test.y, chances) < 0.57


@pytest.mark.parametrize("categories", [3000, 50_000])
@pytest.mark.parametrize("rows", [300, 4000, LARGE])
def test_many_categories_of_noise_are_never_tested(rows, categories):
    table = logistic_table(rows)
    table.insert(0, "zip", np.random.default_rng(1).integers(0, categories, rows).astype(str))
    model = treecc.train(table, categorical=["zip"])
    assert "zip" in [feature.name for feature in model.ir.features]
    assert "zip" not in [feature.name for feature in model.ir.tested_features]
    assert model.n_leaves > 1


def test_many_categories_that_matter_are_used():
    table, rng = numbers(12_000)
    codes = rng.integers(0, 1000, len(table))
    table["shop"] = [f"s{code}" for code in codes]
    table["y"] = (rng.random(1000) < 0.5)[codes] ^ (rng.random(len(table)) < 0.1)
    assert accuracy(treecc.train(table[:10_000]), table[10_000:]) > 0.85


@pytest.mark.parametrize("classes", [0, 2, 5])
@pytest.mark.parametrize("rows", [400, LARGE])
def test_a_leaf_says_what_its_rows_say(rows, classes):
    table = random_table(5, rows=rows, classes=classes, missing=0.1)
    model = treecc.train(table)
    reached = table.y.groupby(model.explain(table)["leaf"].to_numpy())
    leaves = {node.id: node for node in nodes_of(model) if node.is_leaf}
    assert len(leaves) == len(reached) > 3
    for leaf, targets in reached:
        node = leaves[leaf]
        if not classes:
            assert node.value[0] == pytest.approx(targets.mean())
            assert len(targets) >= 5
            continue
        counts = np.array([(targets == label).sum() for label in model.ir.output.labels])
        assert np.argmax(node.value) == counts.argmax()
        assert node.value == pytest.approx(counts / len(targets), abs=3 / (len(targets) + 2))


@pytest.mark.parametrize("categories", [10, 20, 30, 200])
@pytest.mark.parametrize("rows", [2_000, 50_000])
def test_random_categories_give_one_leaf(rows, categories):
    assert treecc.train(random_categories(rows, categories)).n_leaves == 1


@pytest.mark.parametrize("count", [1, 3, 12])
@pytest.mark.parametrize("outlier", [9999999, -9999999])
def test_an_outlier_chooses_no_split_but_counts_in_its_leaf(caplog, outlier, count):
    table, rng = numbers(2_000)
    table["y"] = 100 + 20 * table.x0 + rng.normal(size=2_000)
    table.loc[3, "y"] = np.nan
    rows = range(700, 700 + count)
    mistyped = table.assign(y=table.y.mask(table.index.isin(rows), outlier))
    model, clean = treecc.train(mistyped), treecc.train(table.drop(rows))
    assert f"{outlier} in data row 701" in caplog.text
    others = table.drop(rows).dropna()
    assert model.explain(others)["leaf"].equals(clean.explain(others)["leaf"])
    labelled = mistyped.dropna()
    assert nodes_of(model)[0].rows == len(labelled)
    assert model.predict(labelled).mean() == pytest.approx(labelled.y.mean())


def test_large_claims_count_in_the_estimate(caplog):
    claims = np.r_[100.5 + np.arange(200) * 7 % 50, 250_000, 300_000, 280_000]
    table = pd.DataFrame({"size": np.r_[np.arange(200), 900, 901, 950], "claim": claims})
    assert treecc.cross_validate(table).scores.rmse > 30_000
    assert treecc.train(table).predict(table).sum() == pytest.approx(claims.sum())
    assert (
        "'claim' is far from all its other values at 300000 in data row 202, "
        "280000 in data row 203 and 250000 in data row 201."
    ) in caplog.text


def test_outliers_that_form_a_segment_get_their_own_leaf():
    table, rng = numbers(2_000)
    table["fleet"] = table.index < 12
    table["y"] = np.where(table.fleet, 250_000, 100) + rng.normal(size=2_000)
    assert r2_score(table.y, treecc.train(table).predict(table)) > 0.99


@pytest.mark.parametrize("rows", [2_000, LARGE])
def test_a_long_tail_is_neither_signal_nor_in_its_way(rows):
    table, rng = numbers(rows)
    tail = rng.lognormal(0, 1.3, rows)
    assert treecc.train(table.assign(y=tail)).n_leaves == 1
    model = treecc.train(table.assign(y=tail * np.where(table.x2 > 0, 2, 1)))
    assert nodes_of(model)[0].feature == "x2"
    assert model.n_leaves <= 6


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("copies", [3, 10])
def test_copies_of_a_row_are_no_evidence(copies, task):
    table, rng = numbers(500)
    table = pd.concat([table.assign(y=rng.integers(0, 2, 500))] * copies)
    assert treecc.train(table, task=task).n_leaves == 1


def test_the_rows_of_a_group_are_little_evidence():
    people, rng = numbers(300)
    people = people.assign(person=range(300), y=rng.choice(["a", "b"], 300))
    visits = pd.concat([people] * 8).assign(x0=rng.normal(size=2_400))
    assert treecc.train(visits, ignore=["person"]).n_leaves > 20
    assert treecc.train(visits, group="person").n_leaves == 1


@pytest.mark.parametrize("rows", [2_000, LARGE])
def test_a_few_unlike_groups_hide_no_effect_within_them(rows):
    table, rng = numbers(rows)
    region = rng.integers(0, 5, rows)
    table = table.assign(region=region, y=rng.random(rows) < region / 6 + 0.2 * (table.x1 > 0))
    assert nodes_of(treecc.train(table, group="region"))[0].feature == "x1"


def test_copies_do_not_make_the_tree_larger():
    table = staff()
    assert treecc.train(pd.concat([table] * 4)).n_leaves < 1.4 * treecc.train(table).n_leaves


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("rows", "noise"), [(1_000, 0), (1_000, 0.1), (LARGE, 0)])
def test_a_hidden_xor_takes_four_leaves(rows, noise, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.integers(0, 2, (rows, 30))).add_prefix("b")
    model = treecc.train(table.assign(y=table.b7 ^ table.b21 ^ (rng.random(rows) < noise)))
    assert model.n_leaves == 4
    assert {feature.name for feature in model.ir.tested_features} == {"b7", "b21"}


@pytest.mark.parametrize("rows", [3_000, LARGE])
def test_a_pair_is_found_below_a_split_and_for_a_number(rows):
    table, rng = numbers(rows, columns=20)
    pair = np.where(table.x3 > 0, (table.x7 > 0) ^ (table.x11 > 0), -3)
    model = treecc.train(table.assign(y=pair + rng.normal(0, 0.2, rows)))
    assert {feature.name for feature in model.ir.tested_features} == {"x3", "x7", "x11"}
    assert r2_score(pair, model.predict(table)) > 0.98
    for node in nodes_of(model):
        children = [nodes_of(model)[child] for child in model.ir.trees[0].branches(node)]
        if children:
            remaining = sum(child.impurity * child.rows for child in children) / node.rows
            assert node.gain == pytest.approx(node.impurity - remaining)


def campaign(rows, seed=0):
    """One segment responds at 10%, and the other at 5%."""
    table, rng = numbers(rows, seed)
    table["segment"] = rng.choice(["a", "b"], rows)
    return table.assign(y=rng.random(rows) < np.where(table.segment == "a", 0.1, 0.05))


@pytest.mark.parametrize("rows", [4_000, 50_000])
def test_a_weak_effect_gets_its_split(rows):
    model = treecc.train(campaign(rows))
    assert nodes_of(model)[0].feature == "segment"
    assert model.n_leaves <= 4
    rates = model.predict_proba(table := campaign(1_000, seed=1))[True].groupby(table.segment)
    assert rates.mean().tolist() == pytest.approx([0.1, 0.05], abs=0.015)


@pytest.mark.parametrize("options", [{}, {"in_database": True}])
def test_a_weak_effect_is_all_that_a_large_table_shows(tmp_path, options):
    campaign(50_000).to_parquet(tmp_path / "rows.parquet")
    assert treecc.train(tmp_path / "rows.parquet", **options).n_leaves == 2


@pytest.mark.parametrize("rate", [0.5, 0.05])
@pytest.mark.parametrize("options", [{}, {"class_weight": "balanced"}])
def test_noise_seldom_gives_more_than_one_leaf(rate, options):
    table, rng = numbers(800)
    table["region"] = rng.choice(list("abcdef"), 800)
    sizes = [
        treecc.train(table.assign(y=rng.random(800) < rate), **options).n_leaves for _ in range(20)
    ]
    assert sizes.count(1) >= 19


def staff(rows=1_500):
    """Many small effects on a rare outcome, among columns that have none."""
    table, rng = numbers(rows, columns=20)
    table["role"] = rng.choice(list("abcdefgh"), rows)
    score = table.iloc[:, :6] @ np.linspace(0.9, 0.3, 6) + table.role.isin(["a", "b"]) - 2.4
    return table.assign(y=rng.random(rows) < 1 / (1 + np.exp(-score)))


def test_a_noisy_table_has_no_tiny_leaves():
    model = treecc.train(staff())
    assert 6 <= model.n_leaves <= 40
    assert min(node.rows for node in nodes_of(model)) >= 10


@pytest.mark.parametrize("grouped", [False, True])
def test_neither_the_seed_nor_the_order_of_the_rows_changes_the_tree(grouped):
    table = staff()
    if grouped:
        table.insert(0, "team", [f"t{row % 300}" for row in range(len(table))])
    options = {"group": "team"} if grouped else {}
    tree = treecc.train(table, **options).compile("dict")
    assert treecc.train(table, seed=5, **options).compile("dict") == tree
    assert treecc.train(table.sample(frac=1, random_state=0), **options).compile("dict") == tree


def test_a_few_rows_less_change_the_size_little():
    table = staff()
    sizes = [treecc.train(table.sample(frac=0.99, random_state=seed)).n_leaves for seed in range(5)]
    assert np.abs(np.array(sizes) / np.median(sizes) - 1).mean() < 0.2


@pytest.mark.parametrize("rows", [6_000, LARGE])
@pytest.mark.parametrize("decision", [{"cutoff": {"yes": 0.01}}, {"cost": {"yes": 99}}])
def test_a_decision_does_not_change_the_tree(rows, decision):
    table = logistic_table(rows, offset=6)
    plain, decided = treecc.train(table), treecc.train(table, **decision)
    assert plain.n_leaves == decided.n_leaves > 1
    assert plain.predict_proba(table).equals(decided.predict_proba(table))


def products(rows, seed=0):
    """Thirty common products that matter, and a long tail of products with a row or two each."""
    rng = np.random.default_rng(seed)
    is_common = rng.random(rows) < 0.7
    codes = np.where(is_common, rng.integers(0, 30, rows), rng.integers(30, rows // 4, rows))
    rates = np.where(is_common, 0.1 + 0.8 * (codes % 3 == 0), 0.3)
    return pd.DataFrame({"product": [f"p{code}" for code in codes], "y": rng.random(rows) < rates})


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (2_000, {}),
        (2_000, {"class_weight": "balanced"}),
        (LARGE, {}),
        (LARGE, {"in_database": True}),
    ],
)
def test_a_split_names_only_categories_with_enough_rows(tmp_path, rows, options):
    table = products(rows)
    table.to_parquet(tmp_path / "rows.parquet")
    model = treecc.train(tmp_path / "rows.parquet", **options)
    assert accuracy(model, products(rows, seed=1)) > 0.8
    reached = rows_by_node(model, table)
    for node in nodes_of(model):
        assert node.rows == len(reached[node.id])
        counts = pd.DataFrame(reached[node.id])["product"].value_counts()
        for child, values in model.ir.trees[0].branches(node).items():
            assert all(counts[name] >= 5 for name in values.categories)
            assert not values.unseen or 2 * len(reached[child]) >= node.rows


def test_sizes_beyond_the_default_are_compared(tmp_path):
    logistic_table(1_000).to_csv(tmp_path / "rows.csv", index=False)
    treecc.train(tmp_path / "rows.csv").save(tmp_path / "model.json")
    arguments = ["evaluate", str(tmp_path / "model.json"), str(tmp_path / "rows.csv")]
    result = CliRunner().invoke(cli, [*arguments, "--sizes", "--folds", "2", "--json"])
    *limited, default = json.loads(result.stdout)["sizes"]
    assert limited[-1]["leaves"] > 1.3 * default["leaves"]


@pytest.mark.parametrize(("algorithm", "rows"), [("auto", 4_000), ("auto", LARGE), ("cart", 4_000)])
def test_leaves_are_spent_on_the_decision(algorithm, rows):
    """The risk varies most with `big`, but only `small` moves it across the cut-off."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(0, 2, (rows, 3)), columns=["first", "big", "small"])
    risk = np.where(table["first"], 0.5 + 0.45 * table.big, 0.02 + 0.2 * table.small)
    table["y"] = np.where(rng.random(rows) < risk, "bad", "good")
    options = {"algorithm": algorithm, "max_leaves": 3}
    plain, decided = (treecc.train(table, **options, cutoff=c) for c in (None, {"bad": 0.1}))
    assert [feature.name for feature in plain.ir.tested_features] == ["first", "big"]
    assert [feature.name for feature in decided.ir.tested_features] == ["first", "small"]
    assert np.array_equal(decided.predict(table) == "bad", risk > 0.1)
    assert decided.predict_proba(table)["bad"].mean() == pytest.approx(risk.mean(), abs=0.02)


def test_thresholds_are_round_where_the_target_is_noisy():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"income": rng.uniform(10_000, 90_000, 2_000)})
    table["y"] = rng.random(2_000) < table.income / 100_000
    arrays = treecc.train(table).ir.trees[0].arrays
    thresholds = arrays.threshold[arrays.feature >= 0]
    assert len(thresholds) > 1
    assert (thresholds % 500 == 0).all()


def test_a_noisy_tree_names_no_category_that_its_rows_lack():
    table = staff()
    table["role"] = table.role.mask((table.x0 > 0) & table.role.isin(["a", "c"]), "b")
    model = treecc.train(table)
    reached = rows_by_node(model, table)
    splits = [node for node in nodes_of(model) if node.feature == "role"]
    assert splits
    for node in splits:
        counts = pd.DataFrame(reached[node.id]).role.value_counts()
        for values in model.ir.trees[0].branches(node).values():
            assert all(counts.get(name, 0) >= 5 for name in values.categories)


@pytest.mark.parametrize("algorithm", ["auto", "forest", "boosting", "cart"])
@pytest.mark.parametrize(
    ("below", "above", "shortest"),
    [(3, 4, 3), (4.3071, 4.3213, 4.31), (0.25, 0.26, 0.255), (1_234, 2_456, 2_000), (-0.4, 2.1, 0)],
)
def test_a_threshold_is_the_shortest_number_in_its_gap(algorithm, below, above, shortest):
    table = pd.DataFrame({"x": [below, above] * 30, "y": ["a", "b"] * 30})
    threshold = treecc.train(table, algorithm=algorithm).ir.trees[0].arrays.threshold[0]
    assert threshold == pytest.approx((below + above) / 2 if algorithm == "cart" else shortest)


@pytest.mark.parametrize(
    "target",
    [
        ["a"] * 60,
        ["a"] * 59 + ["b"],
        [f"k{row % 30}" for row in range(60)],
        np.full(60, 0.1),
        np.linspace(-1e99, 1e99, 60),
        np.linspace(1e-200, 2e-200, 60),
        1e15 + np.arange(60) / 2,
    ],
)
def test_odd_targets_and_columns_train(target):
    odd = {"x": [-np.inf, *range(58), np.inf], "empty": np.nan, "same": 1.0}
    table = pd.DataFrame(odd | {"y": target})
    task = "classification" if isinstance(target[0], str) else "regression"
    assert treecc.verify(treecc.train(table, task=task), table, targets=["python", "sqlite"]).ok


def test_a_textbook_table_is_fitted_without_numba(tmp_path):
    table = pd.read_csv(EXAMPLES / "tennis.csv").rename(columns={"play": "y"})
    assert accuracy(treecc.train(table), table) == 1
    command = [sys.executable, "-X", "importtime", "-m", "treecc", "build", EXAMPLES / "tennis.csv"]
    imports = subprocess.run([*command, "-o", tmp_path], capture_output=True, text=True, check=True)
    assert "treecc.training.auto" in imports.stderr
    assert " numba" not in imports.stderr
