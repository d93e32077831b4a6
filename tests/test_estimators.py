import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import treecc
from support.foreign_models import NUMBERS, customers
from treecc.estimators import TreeClassifier, TreeRegressor


@parametrize_with_checks([TreeClassifier(), TreeRegressor()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [TreeClassifier(), TreeRegressor()], ids=str)
def test_column_names_are_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_the_same_model_as_treecc_train():
    frame, signal = customers()
    labels = pd.Series(np.where(signal > 1, "stay", "leave"), name="fate")
    fitted = TreeClassifier(max_leaves=8, categorical=["zone"]).fit(frame, labels)
    model = treecc.train(frame.assign(fate=labels), max_leaves=8, categorical=["zone"])
    assert fitted.model_.compile("json") == model.compile("json")
    assert (
        pickle.loads(pickle.dumps(fitted)).predict(frame).tolist() == model.predict(frame).tolist()
    )


def test_grid_search_on_text_and_missing_values():
    frame, signal = customers()
    search = GridSearchCV(TreeRegressor(), {"max_depth": [0, 5]}, cv=2, error_score="raise")
    assert search.fit(frame, signal).best_params_ == {"max_depth": 5}


def test_last_step_of_a_pipeline():
    frame, signal = customers(missing=False)
    pipeline = make_pipeline(StandardScaler(), TreeClassifier(algorithm="cart"))
    assert pipeline.fit(frame[NUMBERS], signal > 1).score(frame[NUMBERS], signal > 1) == 1


def test_no_column_is_dropped():
    frame = pd.DataFrame({"customer_id": range(40), "empty": np.nan, "none": None, "same": "a"})
    fitted = TreeClassifier().fit(frame, frame.customer_id > 20)
    assert fitted.feature_importances_.tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize("make", [list, lambda rows: np.array(rows, object), pd.DataFrame])
def test_rows_of_text_and_numbers(make):
    rows = [["a", 1.0], ["a", 10.0], ["b", 2.0], ["b", 9.0]]
    fitted = TreeClassifier(algorithm="cart").fit(make(rows), [0, 1, 0, 1])
    assert fitted.predict(make([["c", 30.0], ["a", 3.0]])).tolist() == [1, 0]


def test_a_polars_frame():
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame({"city": ["Oslo", "Bern", None, "Oslo"]})
    fitted = TreeClassifier(algorithm="cart").fit(frame, [1, 0, 0, 1])
    assert (fitted.model_.features, fitted.predict(frame).tolist()) == (["city"], [1, 0, 0, 1])


def test_weights_decide_a_leaf():
    X, y = np.zeros((3, 1)), ["a", "a", "b"]
    assert TreeClassifier().fit(X, y, [1, 1, 5]).predict(X[:1]) == ["b"]
    assert TreeClassifier(class_weight={"b": 5}).fit(X, y).predict(X[:1]) == ["b"]
    assert TreeClassifier().fit(X, y, [0, 0, 1]).predict_proba(X[:1]).tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"algorithm": "crat"}, "did you mean 'cart'"),
        ({"categorical": [5]}, "column in categorical"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_parameters_are_refused_by_fit(settings, cause):
    with pytest.raises(ValueError, match=cause):
        clone(TreeClassifier(**settings)).fit([[0], [1]], [0, 1])


def test_one_column_may_be_given_by_position():
    fitted = TreeClassifier("cart", categorical=1).fit([[1, 1], [2, 2]] * 3, [0, 1] * 3)
    assert [feature.kind for feature in fitted.model_.ir.features] == ["number", "category"]


@pytest.mark.parametrize(("name", "value"), [("n_jobs", 0), ("random_state", -1)])
def test_an_error_uses_the_parameters_own_name(name, value):
    with pytest.raises(treecc.TreeccError, match=f"{name} must be .* not {value}"):
        TreeClassifier(**{name: value}).fit([[1], [2]], [0, 1])
