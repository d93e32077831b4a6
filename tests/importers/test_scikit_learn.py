import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV

import treecc
from support.foreign_models import (
    NUMBERS,
    TEXTS,
    answers,
    assert_close,
    assert_same_answers,
    assert_same_in_python_and_sql,
    customers,
    hard_rows,
    target_for,
)
from support.handmade import root_branches
from treecc.errors import TreeccError
from treecc.explain.conditions import short_threshold
from treecc.importers import import_model

FEW = {"n_estimators": 4, "max_depth": 4, "random_state": 0}
HISTOGRAM = {"max_iter": 5, "max_depth": 4, "min_samples_leaf": 5}
ESTIMATORS = [
    tree.DecisionTreeClassifier(random_state=0),
    tree.DecisionTreeClassifier(class_weight="balanced", max_leaf_nodes=20, ccp_alpha=0.005),
    tree.DecisionTreeRegressor(max_depth=6),
    tree.ExtraTreeClassifier(max_depth=6, random_state=0),
    tree.ExtraTreeRegressor(max_depth=6, random_state=0),
    ensemble.RandomForestClassifier(n_estimators=4, random_state=0),  # pure leaves, so many ties
    ensemble.RandomForestRegressor(**FEW),
    ensemble.ExtraTreesClassifier(**FEW),
    ensemble.ExtraTreesRegressor(**FEW),
    ensemble.GradientBoostingClassifier(**FEW, subsample=0.7),
    ensemble.GradientBoostingClassifier(**FEW, init="zero"),
    ensemble.GradientBoostingRegressor(**FEW),
    ensemble.GradientBoostingRegressor(**FEW, loss="huber"),
    ensemble.GradientBoostingRegressor(**FEW, n_iter_no_change=1, tol=1),
    ensemble.HistGradientBoostingClassifier(**HISTOGRAM),
    ensemble.HistGradientBoostingRegressor(**HISTOGRAM, early_stopping=True, random_state=0),
    ensemble.HistGradientBoostingRegressor(**HISTOGRAM, loss="poisson"),
]
CASES = [
    pytest.param(estimator, task, id=f"{type(estimator).__name__}-{task}")
    for estimator in ESTIMATORS
    for task in (("binary", "multiclass") if is_classifier(estimator) else ("regression",))
]


@pytest.mark.parametrize(("estimator", "task"), CASES)
def test_same_answers(estimator, task):
    missing = not type(estimator).__name__.startswith("Gradient")
    frame, signal = customers(missing=missing)
    estimator.fit(frame[NUMBERS], target_for(task, signal))
    assert_same_answers(estimator, frame[NUMBERS], missing=missing)


def test_exponential_loss():
    frame, signal = customers(missing=False)
    fitted = ensemble.GradientBoostingClassifier(**FEW, loss="exponential")
    assert_same_answers(fitted.fit(frame[NUMBERS], signal > 1), frame[NUMBERS], missing=False)


@pytest.mark.parametrize(
    "estimator", [ensemble.GradientBoostingClassifier(), ensemble.HistGradientBoostingClassifier()]
)
def test_a_score_of_zero_goes_the_librarys_way(estimator):
    frame = pd.DataFrame({"x": [1.0] * 4})
    assert_same_answers(estimator.fit(frame, ["a", "b", "a", "b"]), frame)


@pytest.mark.parametrize("task", ["multiclass", "binary"])
def test_native_categories(task):
    frame, signal = customers()
    frame = frame.astype(dict.fromkeys(TEXTS, "category"))
    fitted = ensemble.HistGradientBoostingClassifier(
        **HISTOGRAM, categorical_features=[*TEXTS, "zone"]
    )
    model = assert_same_answers(fitted.fit(frame, target_for(task, signal)), frame)
    assert repr(model.feature_named["zone"].categories) == "(0, 1, 2, 7, 40)"


@pytest.mark.skipif(
    not hasattr(tree.DecisionTreeClassifier(), "categorical_features"),
    reason="scikit-learn's trees take categories from 1.10 on",
)
@pytest.mark.parametrize(
    "kind",
    [
        tree.DecisionTreeClassifier,
        tree.ExtraTreeClassifier,
        ensemble.RandomForestRegressor,
        ensemble.ExtraTreesRegressor,
    ],
)
def test_native_categories_in_trees_and_forests(kind):
    frame, signal = customers()
    fitted = kind(categorical_features=[*TEXTS, "zone"], max_depth=4, random_state=0)
    if hasattr(fitted, "n_estimators"):
        fitted.set_params(n_estimators=3)
    model = assert_same_in_python_and_sql(fitted.fit(frame, target_for("binary", signal)), frame)
    assert not all(feature.is_ordered for feature in model.tested_features)


@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [10, 20], [1.0, 2.0]])
def test_labels_keep_their_type(labels):
    fitted = tree.DecisionTreeClassifier().fit([[0], [1]], labels)
    assert repr(import_model(fitted).output.labels) == repr(tuple(labels))


def test_statistics_and_a_short_threshold():
    cells = [[1.9], [1.4], [3.0], [4.5]]
    model = import_model(tree.DecisionTreeClassifier().fit(cells, [0, 0, 1, 1]))
    root, feature = model.trees[0].root, model.features[0]
    assert (root.rows, root.counts, root.impurity, root.gain) == (4, (2, 2), 0.5, 0.5)
    assert short_threshold(feature, root, root_branches(model)[0].intervals[0][1]) == 2.45


def test_names_for_unnamed_columns():
    fitted = tree.DecisionTreeClassifier().fit([[0, 0], [0, 1]], [0, 1])
    assert [feature.name for feature in import_model(fitted).features] == ["x0", "x1"]
    assert import_model(fitted, like=["a", "b"]).trees[0].root.feature == "b"
    with pytest.raises(TreeccError, match="2 unnamed columns, but 3"):
        import_model(fitted, like=["a", "b", "c"])


@pytest.mark.parametrize("labels", [[0, 1], [30, 10]])
def test_a_frame_with_integer_column_labels_is_read_as_it_was_fitted(labels):
    frame = pd.DataFrame([[0, 0], [0, 1]], columns=labels)
    fitted = tree.DecisionTreeClassifier().fit(frame, ["a", "b"])
    for like in (None, frame):
        assert treecc.import_model(fitted, like=like).predict(frame).tolist() == ["a", "b"]


def test_a_frame_says_which_columns_are_boolean():
    frame = pd.DataFrame({"member": [True, False, True], "y": ["a", "b", "a"]})
    fitted = tree.DecisionTreeClassifier().fit(frame[["member"]], frame.y)
    model = import_model(fitted, like=frame)
    assert model.features[0].kind == "boolean"
    assert answers(model, pd.DataFrame({"member": ["false", "TRUE"]}))[0].tolist() == ["b", "a"]


def test_a_search_gives_its_best_estimator():
    frame, signal = customers()
    search = GridSearchCV(tree.DecisionTreeRegressor(), {"max_depth": [1, 3]}, cv=2)
    assert_same_answers(search.fit(frame[NUMBERS], signal), frame[NUMBERS])


class Altered(tree.DecisionTreeRegressor):
    def predict(self, X):
        return -super().predict(X)


@pytest.mark.parametrize(
    ("estimator", "named"),
    [
        (LinearRegression(), "LinearRegression"),
        (ensemble.AdaBoostRegressor(n_estimators=1), "AdaBoostRegressor"),
        (ensemble.GradientBoostingRegressor(**FEW, init=LinearRegression()), "LinearRegression"),
        (Altered(), "Altered"),
    ],
)
def test_refused_by_name(estimator, named):
    with pytest.raises(TreeccError, match=named):
        import_model(estimator.fit([[0], [1], [2]], [0, 1, 2]))


def test_several_outputs_and_unfitted_models_are_refused():
    with pytest.raises(TreeccError, match="several outputs"):
        import_model(tree.DecisionTreeRegressor().fit(np.eye(2), np.eye(2)))
    with pytest.raises(TreeccError, match="not fitted"):
        import_model(ensemble.RandomForestClassifier())


def test_a_score_that_is_not_finite_is_refused():
    cells = np.arange(12.0)
    fitted = tree.ExtraTreeRegressor().fit(cells[:, None], cells)
    assert import_model(fitted).trees[0].n_leaves == len(cells)
    fitted.tree_.value[-1] = np.nan
    with pytest.raises(TreeccError, match="finite"):
        import_model(fitted)


def test_only_splits_have_thresholds():
    fitted = tree.DecisionTreeClassifier().fit([[0, 5], [1, 5]], [0, 1])
    found = import_model(fitted).thresholds
    assert {name: list(cuts) for name, cuts in found.items()} == {"x0": [pytest.approx(0.5)]}


@pytest.mark.parametrize("class_weight", ["balanced", {"bad": 7}], ids=str)
def test_class_weights_leave_the_counts_of_real_rows(class_weight):
    cells, labels = [[0]] * 10 + [[1]] * 10, ["ok"] * 8 + ["bad"] * 2 + ["ok"] * 10
    fitted = tree.DecisionTreeClassifier(class_weight=class_weight).fit(cells, labels)
    model = treecc.import_model(fitted)
    nodes = model.ir.trees[0].nodes.values()
    assert [node.counts for node in nodes] == [(2, 18), (2, 8), (0, 10)]
    assert [node.weight for node in nodes] == fitted.tree_.weighted_n_node_samples.tolist()
    rules = model.compile("rules")
    assert "20%" in rules
    assert "class weights" in rules


def test_sample_weights_leave_no_counts():
    frame, signal = customers()
    fitted = tree.DecisionTreeClassifier(max_depth=3, class_weight="balanced")
    fitted.fit(frame[NUMBERS], signal > 3, sample_weight=np.exp(signal / 9))
    assert import_model(fitted).trees[0].root.counts is None


@pytest.mark.parametrize(
    "settings", [{}, {"max_features": 2, "bootstrap": True}, {"max_samples": 2}], ids=str
)
def test_an_isolation_forest_gives_its_anomaly_score(settings):
    frame = customers()[0][NUMBERS]
    fitted = ensemble.IsolationForest(n_estimators=4, random_state=0, **settings).fit(frame)
    model = import_model(fitted)
    rows = hard_rows(model, frame)
    scores, _ = answers(model, rows)
    assert_close(scores, -fitted.score_samples(rows))
    assert model.origin.checked.startswith("agrees with the IsolationForest")
