"""A deliberately broken importer is caught, and a correct one is not."""

from dataclasses import replace

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from sklearn import ensemble, tree
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from support.foreign_models import NUMBERS, TEXTS, customers
from treecc.errors import TreeccError
from treecc.importers import folding, import_model, sources

FEW = {"n_estimators": 5, "max_depth": 4, "random_state": 0}
LIGHT = FEW | {"min_child_samples": 5, "min_data_per_group": 5, "verbose": -1}


def encoded(last, encoder=None):
    encoder = encoder or OneHotEncoder(handle_unknown="ignore")
    parts = (encoder, TEXTS), (StandardScaler(), NUMBERS)
    return make_pipeline(make_column_transformer(*parts, sparse_threshold=0), last)


ESTIMATORS = {
    "tree": encoded(tree.DecisionTreeRegressor(max_depth=6)),
    "forest": encoded(ensemble.RandomForestClassifier(**FEW)),
    "bagging": encoded(ensemble.BaggingRegressor(n_estimators=3, random_state=0)),
    "histogram boosting": ensemble.HistGradientBoostingClassifier(max_iter=5),
    "LightGBM": lgb.LGBMClassifier(**LIGHT),
    "XGBoost": xgb.XGBRegressor(**FEW, enable_categorical=True),
}


def fit(estimator):
    frame, signal = customers()
    return clone(estimator).fit(frame.astype(dict.fromkeys(TEXTS, "category")), 1 * (signal > 1))


@pytest.fixture(scope="module", params=ESTIMATORS)
def fitted(request):
    return fit(ESTIMATORS[request.param])


def in_trees(change):
    return lambda model: replace(
        model, trees=[replace(held, **change(held)) for held in model.trees]
    )


def in_inputs(change):
    return lambda model: replace(
        model, inputs=[replace(held, **change(held)) for held in model.inputs]
    )


def one_leaf_off(model):
    *others, last = model.trees
    value = last.value.copy()
    value[np.flatnonzero(last.input < 0)[0]] += 0.001
    return replace(model, trees=[*others, replace(last, value=value)])


def rotated(listed):
    values = list(listed.values())
    return dict(zip(listed, values[1:] + values[:1], strict=True))


FAULTS = {
    "thresholds one float too low": in_trees(
        lambda held: {"threshold": np.nextafter(held.threshold, -np.inf)}
    ),
    "thresholds one float too high": in_trees(
        lambda held: {"threshold": np.nextafter(held.threshold, np.inf)}
    ),
    "missing goes the other way": in_trees(lambda held: {"missing_left": ~held.missing_left}),
    "one leaf is a little off": one_leaf_off,
    "categories are mixed up": in_inputs(
        lambda held: (
            {"listed": rotated(held.listed) or held.listed, "missing": 1.0}
            if len(held.listed) == 1
            else {"listed": rotated(held.listed)}
        )
    ),
}


def break_importer(monkeypatch, fault):
    monkeypatch.setattr(sources, "fold", lambda model, columns: folding.fold(fault(model), columns))


def test_the_origin_says_how_the_import_was_checked(fitted):
    checked = import_model(fitted).origin.checked
    assert checked.startswith(f"agrees with the {type(fitted).__name__} on ")
    assert int(checked.split()[-3].replace(",", "")) > 100


@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_importer_is_refused_with_the_row(fitted, fault, monkeypatch):
    break_importer(monkeypatch, FAULTS[fault])
    with pytest.raises(TreeccError, match=r"for the row \{'\w+': .*\} it predicts .*, but the"):
        import_model(fitted)


@pytest.mark.parametrize(
    ("estimator", "fault"),
    [
        (lgb.LGBMRegressor(**LIGHT, zero_as_missing=True), in_inputs(lambda _: {"as_missing": ()})),
        (ESTIMATORS["tree"], in_inputs(lambda held: {} if held.other is None else {"other": 1.0})),
        (ESTIMATORS["LightGBM"], lambda model: replace(model, trees=model.trees[:-1])),
        (
            ESTIMATORS["forest"],
            lambda model: replace(model, output=replace(model.output, labels=(1, 2))),
        ),
    ],
    ids=["zero", "unseen", "a late tree", "labels"],
)
def test_other_faults(estimator, fault, monkeypatch):
    fitted = fit(estimator)
    break_importer(monkeypatch, fault)
    with pytest.raises(TreeccError, match="for the row"):
        import_model(fitted)


def test_an_import_whose_rows_the_library_rejects_is_refused(monkeypatch):
    fitted = fit(ESTIMATORS["tree"])
    monkeypatch.setattr(fitted, "predict", lambda rows: rows["absent"], raising=False)
    with pytest.raises(TreeccError, match=r"cannot be checked.*KeyError"):
        import_model(fitted)


def test_missing_values_are_checked_in_the_columns_that_accept_them(monkeypatch):
    frame, signal = customers()
    frame = frame.fillna({"visits": 0, "city": "Bern"})
    parts = (SimpleImputer(), ["age"]), (OrdinalEncoder(), ["city"]), ("passthrough", ["visits"])
    last = ensemble.GradientBoostingRegressor(**FEW)
    fitted = make_pipeline(make_column_transformer(*parts), last).fit(frame, signal)
    import_model(fitted)
    break_importer(monkeypatch, in_inputs(lambda _: {"missing": 1e6}))
    with pytest.raises(TreeccError, match="'age': nan"):
        import_model(fitted)


def test_float32_sums_far_from_zero_pass():
    frame, signal = customers()
    fitted = xgb.XGBRegressor(n_estimators=300, max_depth=2).fit(frame[NUMBERS], 1e6 + signal)
    assert len(import_model(fitted).trees) == 300


def test_a_wide_table():
    cells = np.random.default_rng(0).normal(size=(40, 3000))
    fitted = tree.DecisionTreeRegressor().fit(pd.DataFrame(cells), cells[:, 7])
    assert import_model(fitted).origin.checked.startswith("agrees")
