import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import KNNImputer, MissingIndicator, SimpleImputer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBRegressor

from support.foreign_models import (
    NUMBERS,
    TEXTS,
    answers,
    assert_same_answers,
    assert_same_in_python_and_sql,
    customers,
)
from support.handmade import root_branches
from treecc.backends.sql import emit
from treecc.errors import TreeccError
from treecc.importers import import_model

pytestmark = pytest.mark.filterwarnings("ignore:Found unknown categories|X does not have valid")

TREE = DecisionTreeRegressor(max_depth=7, random_state=0)
LIGHTGBM = LGBMRegressor(n_estimators=4, min_child_samples=5, verbose=-1, n_jobs=1)
XGBOOST = XGBRegressor(n_estimators=4, max_depth=4, n_jobs=1)
LAST_STEPS = [TREE, HistGradientBoostingRegressor(max_iter=3), LIGHTGBM, XGBOOST]


def one_hot(**settings):
    return pre.OneHotEncoder(**{"handle_unknown": "ignore", "sparse_output": False} | settings)


def ordinal(unknown=-1, **settings):
    return pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=unknown, **settings)


def name_of(step):
    return type(step).__name__


def fitted_pipeline(parts, last=TREE, **settings):
    frame, signal = customers()
    steps = [(str(number), *part) for number, part in enumerate(parts)]
    pipeline = make_pipeline(ColumnTransformer(steps, **settings), last)
    return clone(pipeline).fit(frame, signal), frame


@pytest.mark.parametrize("last", LAST_STEPS, ids=name_of)
def test_the_usual_pipeline(last):
    numbers = make_pipeline(SimpleImputer(strategy="median"), pre.StandardScaler())
    texts = make_pipeline(SimpleImputer(strategy="most_frequent"), one_hot())
    model = assert_same_answers(*fitted_pipeline([(numbers, NUMBERS), (texts, TEXTS)], last))
    assert [feature.name for feature in model.features] == list(customers()[0])
    assert model.feature_named["city"].categories == ("Bern", "O'Fallon", "Oslo", "Rome", "Ulm")


@pytest.mark.parametrize(
    "step",
    [
        pre.StandardScaler(with_mean=False),
        pre.MinMaxScaler((-3, 7), clip=True),
        pre.MaxAbsScaler(),
        pre.RobustScaler(),
        make_pipeline(pre.MinMaxScaler(), SimpleImputer(), pre.StandardScaler()),
        SimpleImputer(strategy="constant", fill_value=-999, add_indicator=True),
        make_pipeline(SimpleImputer(), SimpleImputer(missing_values=0.0, add_indicator=True)),
        make_pipeline(SimpleImputer(), SelectKBest(f_regression, k=2)),
        make_union(MissingIndicator(features="all"), pre.RobustScaler()),
        "passthrough",
    ],
    ids=name_of,
)
def test_numeric_steps(step):
    assert_same_answers(*fitted_pipeline([(step, NUMBERS)]))


def function(func, **arguments):
    return pre.FunctionTransformer(func, kw_args=arguments)


def bins(encode, **settings):
    return pre.KBinsDiscretizer(encode=encode, strategy="uniform", **settings)


MONOTONE_STEPS = {
    "Yeo-Johnson": pre.PowerTransformer(),
    "quantiles": pre.QuantileTransformer(n_quantiles=50),
    "normal quantiles": pre.QuantileTransformer(n_quantiles=400, output_distribution="normal"),
    "bins": bins("ordinal"),
    "one-hot bins": make_pipeline(pre.StandardScaler(), bins("onehot")),
    "bins, encoded": make_pipeline(bins("ordinal"), one_hot(drop="first")),
    "binarizer": pre.Binarizer(threshold=2),
    "log1p": make_pipeline(function(np.log1p), pre.StandardScaler()),
    "log, then imputed": make_pipeline(function(lambda x: np.log(x + 2.5)), SimpleImputer()),
    "clip": function(np.clip, a_min=1, a_max=500),
    "falling": function(lambda x: (1000.5 - x) ** 0.5 / 3),
    "falling bins": make_pipeline(function(np.negative), bins("ordinal")),
}


@pytest.mark.filterwarnings("ignore:invalid value encountered")
@pytest.mark.parametrize("last", [TREE, LIGHTGBM, XGBOOST], ids=name_of)
@pytest.mark.parametrize("name", MONOTONE_STEPS)
def test_monotone_steps(name, last):
    """Some incomes are outside the functions' domains, and the trees get NaN for those."""
    frame, signal = customers(missing=False)
    frame = frame[NUMBERS].assign(visits=frame.visits + 2)
    fitted = clone(make_pipeline(MONOTONE_STEPS[name], last)).fit(frame, signal)
    # Most libraries reject the logarithm of 0.
    assert_same_in_python_and_sql(fitted, frame, missing="bin" not in name, rejected=(-1, -2.5))


@pytest.mark.parametrize("step", [pre.PowerTransformer("box-cox"), function(np.log)], ids=name_of)
def test_steps_that_reject_zero_before_trees_that_reject_nan(step):
    frame, signal = customers(missing=False)
    frame = frame[NUMBERS].abs() + 0.5
    fitted = make_pipeline(step, GradientBoostingRegressor(n_estimators=4)).fit(frame, signal)
    np.testing.assert_allclose(answers(import_model(fitted), frame)[0], fitted.predict(frame))


def test_a_later_step_shows_that_the_frame_was_float32():
    frame, signal = customers(missing=False)
    frame = (frame[NUMBERS].abs() + 0.5).astype(np.float32)
    fitted = make_pipeline(function(np.log), pre.MinMaxScaler(), clone(XGBOOST)).fit(frame, signal)
    found, _ = answers(import_model(fitted), frame)
    np.testing.assert_allclose(found, fitted.predict(frame), atol=1e-5)


@pytest.mark.parametrize("blank", [None, ""])
def test_an_imputer_of_another_spelling_of_missing(blank):
    frame = pd.DataFrame({"city": pd.Series(["a", blank, "b", "b"], dtype=object)})
    imputer = SimpleImputer(missing_values=blank, strategy="constant")
    fitted = make_pipeline(imputer, one_hot(), DecisionTreeClassifier()).fit(frame, [0, 1, 2, 2])
    assert answers(import_model(fitted), frame)[0].tolist() == [0, 1, 2, 2]


@pytest.mark.parametrize(
    "step",
    [
        one_hot(),
        one_hot(drop="first"),
        one_hot(min_frequency=30),
        one_hot(min_frequency=30, handle_unknown="infrequent_if_exist", drop="first"),
        one_hot(max_categories=3, handle_unknown="infrequent_if_exist"),
        ordinal(),
        ordinal(np.nan),
        ordinal(50, encoded_missing_value=-5, max_categories=3),
        make_pipeline(SimpleImputer(strategy="constant", add_indicator=True), one_hot()),
        make_pipeline(ordinal(np.nan), SimpleImputer(), pre.StandardScaler()),
        make_pipeline(ordinal(), one_hot()),
        pre.TargetEncoder(),
    ],
    ids=name_of,
)
def test_category_steps(step):
    assert_same_answers(*fitted_pipeline([(step, TEXTS), (step, ["zone"])]))


@pytest.mark.parametrize("step", [pre.OneHotEncoder(drop="if_binary"), pre.OrdinalEncoder()])
def test_encoders_that_refuse_unseen_values(step):
    pipeline, frame = fitted_pipeline([(step, TEXTS)], sparse_threshold=0)
    model = assert_same_answers(pipeline, frame, unseen=False)
    assert np.isfinite(answers(model, frame.assign(city="never seen"))[0]).all()


@pytest.mark.parametrize("last", [TREE, LIGHTGBM, XGBOOST], ids=name_of)
def test_sparse_output(last):
    """XGBoost takes the zeros that a sparse matrix leaves out for missing values."""
    parts = [(SimpleImputer(), NUMBERS), (one_hot(sparse_output=True), [*TEXTS, "zone"])]
    scaled = make_pipeline(pre.StandardScaler(with_mean=False), last)
    for final in (last, scaled):
        pipeline, frame = fitted_pipeline(parts, final, sparse_threshold=1)
        assert pipeline[0].sparse_output_
        assert_same_answers(pipeline, frame)


def test_a_column_that_is_both_category_and_number():
    parts = [(one_hot(), ["zone", "visits"]), (pre.StandardScaler(), ["zone", "visits"])]
    model = assert_same_answers(*fitted_pipeline(parts))
    assert model.feature_named["zone"].is_ordered


def test_ways_to_pick_columns():
    parts = [(one_hot(), make_column_selector(dtype_exclude="number")), ("drop", [0])]
    parts += [(pre.StandardScaler(), []), (pre.MinMaxScaler(), slice(1, 2))]
    assert_same_answers(*fitted_pipeline(parts, remainder="passthrough"))


def test_pandas_output_and_native_categories_behind_an_encoder():
    frame, signal = customers()
    parts = [("texts", ordinal(), TEXTS), ("numbers", pre.StandardScaler(), NUMBERS)]
    columns = ColumnTransformer(parts).set_output(transform="pandas")
    pipeline = make_pipeline(columns, clone(LIGHTGBM).set_params(min_data_per_group=5))
    pipeline.fit(frame, signal, lgbmregressor__categorical_feature=[0, 1])
    assert_same_answers(pipeline, frame)


def test_an_empty_column_that_the_imputer_drops():
    frame, signal = customers()
    frame = frame[NUMBERS].assign(age=np.nan)
    with pytest.warns(UserWarning, match="Skipping features"):
        assert_same_answers(make_pipeline(SimpleImputer(), clone(TREE)).fit(frame, signal), frame)


@pytest.mark.parametrize("scaler", [pre.StandardScaler(), pre.MinMaxScaler()], ids=name_of)
def test_a_float32_frame_is_scaled_in_float32(scaler):
    frame, signal = customers()
    frame = frame[NUMBERS].astype(np.float32)
    pipeline = make_pipeline(SimpleImputer(), scaler, clone(XGBOOST)).fit(frame, signal)
    found, _ = answers(import_model(pipeline, like=frame), frame)
    np.testing.assert_allclose(found, pipeline.predict(frame), atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "front",
    [[pre.StandardScaler()], [SimpleImputer(), pre.StandardScaler()], [function(np.arcsinh)]],
    ids=["scaler", "imputer", "function"],
)
@pytest.mark.parametrize(
    "last",
    [
        XGBRegressor(n_estimators=1, max_depth=2),
        XGBRegressor(n_estimators=20, max_depth=4),
        HistGradientBoostingRegressor(max_iter=5, max_bins=16),
    ],
    ids=["few cuts", "many cuts", "cuts at quantiles"],
)
def test_training_values_keep_their_side_though_nothing_names_the_type(dtype, front, last):
    frame, signal = customers()
    frame = frame[NUMBERS].round().astype(dtype)
    pipeline = clone(make_pipeline(*front, last)).fit(frame, signal)
    found, _ = answers(import_model(pipeline), frame)
    np.testing.assert_allclose(found, pipeline.predict(frame), atol=1e-5)


@pytest.mark.parametrize("step", [lambda x: x / 10, lambda x: x + 1], ids=["tenth", "shifted"])
@pytest.mark.parametrize(
    "last", [HistGradientBoostingRegressor(max_iter=5), LGBMRegressor(n_estimators=5, verbose=-1)]
)
def test_round_cuts_are_no_sign_of_float32(step, last):
    frame, signal = customers()
    frame = frame[NUMBERS].round()
    assert_same_answers(make_pipeline(function(step), clone(last)).fit(frame, signal), frame)


def test_an_array_as_like_names_the_type():
    frame, signal = customers()
    cells = frame[NUMBERS].to_numpy(np.float32)
    pipeline = make_pipeline(pre.StandardScaler(), clone(XGBOOST)).fit(cells, signal)
    found, _ = answers(import_model(pipeline, like=cells), pd.DataFrame(cells).add_prefix("x"))
    np.testing.assert_allclose(found, pipeline.predict(cells), atol=1e-5)


def test_one_hot_splits_name_the_raw_value():
    frame = pd.DataFrame({"city": ["Oslo", "Bern", "Rome"]})
    pipeline = make_pipeline(pre.OneHotEncoder(), DecisionTreeClassifier()).fit(frame, [1, 0, 0])
    model = import_model(pipeline)
    assert model.trees[0].root.feature == "city"
    assert [values.categories for values in root_branches(model)] == [(), ("Oslo",)]


def encoding(cells):
    frame = pd.DataFrame({"city": pd.Series(cells, dtype=object)})
    return make_pipeline(one_hot(), DecisionTreeClassifier()).fit(frame, range(len(cells))), frame


@pytest.mark.parametrize("blank", [None, "", np.nan])
def test_the_one_spelling_of_missing_seen_in_training(blank):
    pipeline, frame = encoding(["a", blank, "b"])
    assert answers(import_model(pipeline), frame)[0].tolist() == [0, 1, 2]


def test_booleans_as_categories():
    pipeline, frame = encoding([True, False])
    model = import_model(pipeline)
    assert (model.features[0].kind, answers(model, frame)[0].tolist()) == ("boolean", [0, 1])


@pytest.mark.parametrize("method", ["hist", "exact", "approx"])
@pytest.mark.parametrize("step", ["passthrough", pre.StandardScaler()], ids=name_of)
@pytest.mark.parametrize("sparse", [True, False])
def test_a_boolean_column_before_xgboost_is_read_from_text(sparse, step, method):
    frame, signal = customers(missing=False)
    frame = frame[["city", "age"]].assign(member=frame.income > frame.income.median())
    parts = [("a", one_hot(sparse_output=True), ["city"]), ("b", step, ["member", "age"])]
    columns = ColumnTransformer(parts, sparse_threshold=float(sparse))
    pipeline = make_pipeline(columns, clone(XGBOOST).set_params(tree_method=method))
    model = import_model(pipeline.fit(frame, signal + 50 * frame.member))
    assert columns.sparse_output_ == sparse
    assert [feature.parsing.booleans for feature in model.features] == [False, False, True]
    with closing(sqlite3.connect(":memory:")) as database:
        frame.astype({"member": str}).to_sql("t", database)
        found = database.execute(f"SELECT {emit(model, dialect='sqlite')} FROM t").fetchall()
    assert np.ravel(found) == pytest.approx(pipeline.predict(frame), rel=1e-4, abs=1e-4)


def test_two_spellings_of_missing_are_refused():
    with pytest.raises(TreeccError, match=r"'city'.*tells nan from ''"):
        import_model(encoding(["a", "", np.nan])[0])


@pytest.mark.parametrize(
    ("step", "named"),
    [
        (PCA(1), "PCA"),
        (KNNImputer(), "KNNImputer"),
        (pre.Normalizer(), "Normalizer"),
        (pre.FunctionTransformer(np.sin), r"FunctionTransformer\(sin\)"),
        *(
            (pre.FunctionTransformer(function), "FunctionTransformer")
            for function in (
                np.nan_to_num,
                lambda x: x * x,
                lambda x: 1 / x,
                lambda x: x - x.mean(),
                lambda x: np.where(x == -999, 0, x),
            )
        ),
        (make_pipeline(pre.MinMaxScaler(), one_hot()), "'income'.*category after scaling"),
    ],
)
def test_refused_by_name(step, named):
    with pytest.raises(TreeccError, match=named):
        import_model(fitted_pipeline([(step, ["income"])])[0])
