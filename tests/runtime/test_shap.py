"""SHAP values, against their definition and against the libraries that also compute them."""

import io
import itertools
import math
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

import treecc
from support import EXAMPLES, encode_columns, require, run_cli
from support.handmade import at_threshold, entry, model_of
from support.random_models import SHAPES, random_model, random_rows
from treecc.ir import Feature, Kind, Link
from treecc.ir.interpreter import child_for, combined_scores
from treecc.ir.parsing import parse_cell
from treecc.runtime.shap import ShapValues


def expected_value(model, tree, node, row, known):
    """The mean of the leaves below `node`, where only the `known` columns steer the row."""
    if node.is_leaf:
        return np.array(node.value)
    if node.feature in known:
        cell = parse_cell(model.feature_named[node.feature], row[node.feature])
        return expected_value(model, tree, child_for(tree, node, cell), row, known)
    children = tree.children(node)
    sizes = [child.rows or 0 for child in children]
    values = [expected_value(model, tree, child, row, known) for child in children]
    return np.average(values, axis=0, weights=sizes if any(sizes) else None)


def shapley_values(model, row, score):
    """By the definition: each column's mean effect over all coalitions of the others."""
    names = [feature.name for feature in model.tested_features]
    worth = {}
    for size in range(len(names) + 1):
        for known in itertools.combinations(names, size):
            values = [expected_value(model, t, t.root, row, known) for t in model.trees]
            worth[frozenset(known)] = combined_scores(model, values)[score]
    found = dict.fromkeys(model.feature_named, 0.0)
    for known, name in itertools.product(worth, names):
        if name not in known:
            weight = 1 / (len(names) * math.comb(len(names) - 1, len(known)))
            found[name] += weight * (worth[known | {name}] - worth[known])
    return [*found.values(), worth[frozenset()]]


@pytest.mark.parametrize("shape", SHAPES)
def test_the_values_are_those_of_the_definition(shape, either_kernel):
    for seed in range(2):
        model = random_model(seed, shape, 5)
        rows = random_rows(model, seed, 3)
        columns = encode_columns(pd.DataFrame(rows, dtype=object), model.tested_features)
        label = max(len(model.output.labels) - 1, 0)
        score = 0 if model.output.link is Link.SIGMOID else label
        found = ShapValues(model).of_label(columns, len(rows), label)
        expected = [shapley_values(model, row, score) for row in rows]
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9)


def table(n_classes):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1200, 6)), columns=list("abcdef"))
    frame["kind"] = pd.Categorical(rng.choice(list("pqrstu"), len(frame)))
    signal = frame.a * frame.b + frame.c + frame.kind.isin(["p", "s"]) * frame.d
    signal += rng.normal(size=len(frame))
    frame.loc[::7, "c"] = np.nan
    frame.loc[::11, "kind"] = np.nan
    return frame, pd.qcut(signal, n_classes, labels=False) if n_classes else signal


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_they_match_lightgbm(n_classes):
    import lightgbm

    frame, target = table(n_classes)
    estimator = lightgbm.LGBMClassifier if n_classes else lightgbm.LGBMRegressor
    fitted = estimator(n_estimators=8, num_leaves=60, min_child_samples=3, verbose=-1)
    model = treecc.import_model(fitted.fit(frame, target))
    labels = range(3) if n_classes == 3 else [None]
    found = np.hstack([model.contributions(frame, label=label) for label in labels])
    np.testing.assert_allclose(found, fitted.predict(frame, pred_contrib=True), rtol=0, atol=1e-9)


def test_they_match_the_shap_package_on_deep_trees(slow):
    require(find_spec("shap"), "shap")
    import shap
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.tree import DecisionTreeRegressor

    frame, numbers = table(0)
    frame = frame.drop(columns="kind").astype(np.float32)
    weights = np.random.default_rng(1).uniform(0.5, 3, len(frame))
    tree = DecisionTreeRegressor(random_state=0).fit(frame, numbers, sample_weight=weights)
    forest = RandomForestClassifier(4, random_state=0).fit(frame, numbers > 0)
    assert tree.get_depth() > 20
    for fitted in (tree, forest):
        expected = shap.TreeExplainer(fitted)(frame[:100])
        expected = expected[..., 1] if fitted is forest else expected
        found = treecc.import_model(fitted).contributions(frame[:100])
        np.testing.assert_allclose(found.iloc[:, :-1], expected.values, rtol=0, atol=1e-9)
        np.testing.assert_allclose(found["base"], expected.base_values, rtol=0, atol=1e-9)


def test_they_add_up_on_a_path_of_many_columns():
    depth = 300
    features = [Feature(f"x{n}", Kind.NUMBER) for n in range(depth // 2)]
    nodes = []
    for level in range(depth):
        branches = at_threshold(level // len(features), 2 * level + 1, 2 * level + 2)
        name = features[level % len(features)].name
        nodes.append(entry(2 * level, (0.0,), name, branches, rows=depth - level + 1))
        nodes.append(entry(2 * level + 1, (float(level),), rows=1))
    nodes.append(entry(2 * depth, (-5.0,), rows=1))
    model = treecc.Model(model_of(features, nodes, labels=()))
    rows = np.random.default_rng(0).uniform(0.98, 9, (20, len(features)))
    np.testing.assert_allclose(model.contributions(rows).sum(axis=1), model.predict(rows))


def test_the_frame_and_the_command(customers, churn_model, folder):
    rows = customers[5:9]
    found = churn_model.contributions(rows)
    assert (list(found), list(found.index)) == ([*churn_model.features, "base"], [5, 6, 7, 8])
    np.testing.assert_allclose(found.sum(axis=1), churn_model.predict_proba(rows)["yes"])
    other = churn_model.contributions(rows, label="no")
    np.testing.assert_allclose(other.sum(axis=1), churn_model.predict_proba(rows)["no"], atol=1e-12)
    churn_model.save("model.json")
    printed = run_cli("predict", "model.json", EXAMPLES / "churn.csv", "--contributions").stdout
    scored = pd.read_csv(io.StringIO(printed))[5:9]
    np.testing.assert_allclose(scored[[f"contribution_{name}" for name in found]], found)


def test_refusals():
    frame, target = table(3)
    model = treecc.train(frame.assign(y=target.astype(str) + "th"), algorithm="cart", max_depth=2)
    with pytest.raises(treecc.TreeccError, match="say which to explain: label="):
        model.contributions(frame)
    uncounted = treecc.import_model({"kind": {"p": "yes", "q": "no"}})
    with pytest.raises(treecc.TreeccError, match="does not record"):
        uncounted.contributions(frame)
