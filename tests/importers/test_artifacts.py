"""Each kind of foreign model, compiled and run on each engine, against its own library."""

import sqlite3
from contextlib import closing

import lightgbm as lgb
import pandas as pd
import pytest
import xgboost as xgb
from sklearn import ensemble, tree
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

import treecc
from support import require
from support.foreign_models import (
    NUMBERS,
    TEXTS,
    assert_same_answers,
    customers,
    hard_rows,
    target_for,
)
from support.program_checks import required_runner
from treecc.ir.model_json import dumps, loads
from treecc.verification import databases
from treecc.verification.verifier import verify_model

TARGETS = ["python", "sqlite", "duckdb", "javascript", "c"]
FEW = {"n_estimators": 3, "max_depth": 4, "random_state": 0}
LIGHT = FEW | {"min_child_samples": 5, "min_data_per_group": 5, "verbose": -1}
EXTREME = FEW | {"enable_categorical": True}


def one_hot(last, sparse=False):
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), NUMBERS[:2]),
        (SimpleImputer(), NUMBERS[2:]),
        (OneHotEncoder(handle_unknown="ignore"), [*TEXTS, "zone"]),
        sparse_threshold=float(sparse),
    )
    return make_pipeline(columns, last)


def ordinal(last):
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    return make_pipeline(make_column_transformer((encoder, TEXTS), remainder="passthrough"), last)


MODELS = {
    "tree": one_hot(tree.DecisionTreeClassifier(max_depth=6)),
    "regression tree": ordinal(tree.DecisionTreeRegressor(max_depth=5)),
    "random forest": ordinal(ensemble.RandomForestClassifier(**FEW)),
    "extra trees": one_hot(ensemble.ExtraTreesRegressor(**FEW)),
    "gradient boosting": one_hot(ensemble.GradientBoostingClassifier(**FEW)),
    "histogram boosting": ensemble.HistGradientBoostingClassifier(max_iter=3, max_depth=4),
    "LightGBM": lgb.LGBMClassifier(**LIGHT),
    "LightGBM, zero as missing": lgb.LGBMRegressor(
        **LIGHT, objective="poisson", zero_as_missing=True
    ),
    "XGBoost": xgb.XGBClassifier(**EXTREME),
    "XGBoost, sparse": one_hot(xgb.XGBRegressor(**FEW), sparse=True),
}
CASES = [
    (name, task)
    for name, estimator in MODELS.items()
    for task in (("binary", "multiclass") if is_classifier(estimator) else ("regression",))
]


@pytest.mark.parametrize(("name", "task"), CASES)
def test_no_mismatch(name, task):
    required_runner("c")
    required_runner("javascript")
    require(not databases.unavailable("duckdb"), "DuckDB")
    frame, signal = customers()
    if not hasattr(MODELS[name], "steps"):
        frame = frame.astype(dict.fromkeys(TEXTS, "category"))
    fitted = clone(MODELS[name]).fit(frame, target_for(task, signal))
    unseen = name != "XGBoost"  # it raises an error for an unseen pandas category

    # The library equals the model on the hard rows, and on those same rows so does each artifact.
    model = loads(dumps(assert_same_answers(fitted, frame, unseen=unseen)))
    report = verify_model(model, [hard_rows(model, frame, unseen=unseen)], targets=TARGETS)
    assert report.ok, str(report)
    assert not report.not_run
    assert report.all_given_rows


@pytest.mark.parametrize(
    "estimator",
    [
        tree.DecisionTreeRegressor(),
        ensemble.ExtraTreesRegressor(**FEW),
        lgb.LGBMRegressor(**LIGHT),
        make_pipeline(StandardScaler(), xgb.XGBRegressor(**FEW)),
    ],
)
def test_dummy_columns_as_a_file_spells_them(estimator, tmp_path):
    frame = pd.get_dummies(pd.DataFrame({"city": list("abc") * 20, "size": range(60)}))
    right = pytest.approx(estimator.fit(frame, [1, 5, 20] * 20).predict(frame), rel=1e-6)
    model = treecc.import_model(estimator)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    assert model.predict(tmp_path / "rows.csv") == right
    with closing(sqlite3.connect(":memory:")) as database:
        frame.astype(str).to_sql("t", database)
        query = f"SELECT {model.compile('sql', dialect='sqlite')} AS y FROM t"
        assert pd.read_sql(query, database).y.to_numpy() == right
    assert treecc.verify(model, tmp_path / "rows.csv").ok


def test_a_named_target_can_be_evaluated():
    frame = pd.DataFrame({"size": range(10), "sold": [0] * 5 + [1] * 5})
    fitted = tree.DecisionTreeClassifier().fit(frame[["size"]], frame.sold)
    assert treecc.import_model(fitted, target="sold").evaluate(frame).accuracy == 1
    with pytest.raises(treecc.TreeccError, match="no feature has, not 'size'"):
        treecc.import_model(fitted, target="size")


def test_an_isolation_forest_in_a_pipeline():
    required_runner("c")
    required_runner("javascript")
    frame, _ = customers()
    fitted = one_hot(ensemble.IsolationForest(n_estimators=3, max_samples=32, random_state=0))
    model = treecc.import_model(fitted.fit(frame), like=frame)
    rows = hard_rows(model.ir, frame)
    assert model.predict(rows) == pytest.approx(-fitted.score_samples(rows), rel=1e-12)
    report = verify_model(loads(dumps(model.ir)), [rows], targets=TARGETS)
    assert report.ok, str(report)
    assert not report.not_run
