import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, tree
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer, StandardScaler
from xgboost import XGBRegressor

from support.foreign_models import (
    NUMBERS,
    answers,
    assert_same_in_python_and_sql,
    customers,
    target_for,
)
from treecc.errors import TreeccError
from treecc.importers import import_model

FEW = {"n_estimators": 4, "random_state": 0}
TREE = tree.DecisionTreeClassifier(max_depth=3, random_state=0)
FOREST = ensemble.RandomForestClassifier(**FEW, max_depth=3)
BOOSTING = ensemble.GradientBoostingClassifier(**FEW)
LIGHT = FEW | {"verbose": -1, "num_leaves": 6}
LOG = {"func": np.log, "inverse_func": np.exp}
LOG1P = {"func": np.log1p, "inverse_func": np.expm1}
HAS_TEMPERATURE = "temperature" in CalibratedClassifierCV.__doc__


def fit(estimator, task):
    frame, signal = customers(missing=False)
    target = target_for(task, signal)
    if task != "regression":
        target = np.array(["no", "yes", "maybe"])[target]
    return clone(estimator).fit(frame[NUMBERS], target), frame[NUMBERS]


def assert_imports(estimator, task):
    return assert_same_in_python_and_sql(*fit(estimator, task), missing=False)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize(
    "estimator",
    [
        ensemble.BaggingClassifier(TREE, **FEW, max_features=2, bootstrap_features=True),
        ensemble.BaggingClassifier(make_pipeline(StandardScaler(), TREE), **FEW, max_samples=3),
        ensemble.BaggingClassifier(FOREST, **FEW),
        ensemble.AdaBoostClassifier(**FEW),
        ensemble.AdaBoostClassifier(TREE, **FEW, learning_rate=0.3),
        CalibratedClassifierCV(TREE, cv=3),
        CalibratedClassifierCV(make_pipeline(StandardScaler(), TREE), method="isotonic", cv=2),
    ],
    ids=["bagging", "absent labels", "bagged forests", "stumps", "AdaBoost", "sigmoid", "isotonic"],
)
def test_classifiers_around_trees(estimator, task):
    assert_imports(estimator, task)


@pytest.mark.parametrize("member", [None, LGBMRegressor(**LIGHT)], ids=["trees", "boosters"])
def test_bagged_regressors(member):
    assert_imports(ensemble.BaggingRegressor(member, **FEW, max_features=2), "regression")


@pytest.mark.parametrize(
    "member",
    [
        BOOSTING,
        ensemble.GradientBoostingClassifier(**FEW, loss="exponential"),
        ensemble.HistGradientBoostingClassifier(max_iter=4),
        ensemble.AdaBoostClassifier(**FEW),
        LGBMClassifier(**LIGHT),
    ],
    ids=lambda member: type(member).__name__,
)
def test_one_sigmoid_calibration_of_a_booster(member):
    assert_imports(CalibratedClassifierCV(member, ensemble=False, cv=2), "binary")


def test_calibration_of_a_frozen_model():
    assert_imports(CalibratedClassifierCV(FrozenEstimator(fit(BOOSTING, "binary")[0])), "binary")


@pytest.mark.skipif(not HAS_TEMPERATURE, reason="scikit-learn scales temperatures from 1.8 on")
@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_temperature_scaling(task):
    assert_imports(
        CalibratedClassifierCV(BOOSTING, method="temperature", ensemble=False, cv=2), task
    )


@pytest.mark.parametrize(
    "transform",
    [
        LOG,
        LOG1P,
        {"func": np.log10, "inverse_func": lambda logs: 10**logs},
        {"transformer": StandardScaler()},
    ],
    ids=["log", "log1p", "log10", "scaler"],
)
@pytest.mark.parametrize(
    "regressor",
    [
        tree.DecisionTreeRegressor(max_depth=4),
        ensemble.RandomForestRegressor(**FEW, max_depth=3),
        LGBMRegressor(**LIGHT),
        make_pipeline(StandardScaler(), XGBRegressor(**FEW)),
    ],
    ids=["tree", "forest", "LightGBM", "XGBoost"],
)
def test_a_transformed_target(regressor, transform):
    assert_imports(TransformedTargetRegressor(regressor, **transform), "regression")


@pytest.mark.parametrize(
    "estimator",
    [
        FixedThresholdClassifier(FOREST, threshold=0.2),
        FixedThresholdClassifier(BOOSTING, threshold=0.4, pos_label="no"),
        FixedThresholdClassifier(BOOSTING, threshold=0.3, response_method="decision_function"),
        TunedThresholdClassifierCV(BOOSTING, cv=2),
    ],
    ids=["fixed", "first label", "on the score", "tuned"],
)
def test_a_threshold_becomes_a_cutoff(estimator):
    assert assert_imports(estimator, "binary").output.cutoffs.count(None) == 1


def test_one_tree_takes_any_transform_of_the_target():
    quantiles = QuantileTransformer(n_quantiles=20)
    estimator = TransformedTargetRegressor(tree.DecisionTreeRegressor(), transformer=quantiles)
    fitted, frame = fit(estimator, "regression")
    np.testing.assert_allclose(answers(import_model(fitted), frame)[0], fitted.predict(frame))


@pytest.mark.parametrize(
    ("estimator", "task", "cause"),
    [
        (CalibratedClassifierCV(BOOSTING, cv=2), "binary", "ensemble=False"),
        (CalibratedClassifierCV(BOOSTING, ensemble=False, cv=2), "multiclass", "log-odds"),
        (CalibratedClassifierCV(FOREST, method="isotonic", ensemble=False), "binary", "isotonic"),
        (CalibratedClassifierCV(LogisticRegression(), cv=2), "binary", "LogisticRegression"),
        (ensemble.BaggingClassifier(BOOSTING, **FEW), "binary", "mean of boosted"),
        (ensemble.AdaBoostClassifier(FOREST, **FEW), "binary", "boost single trees"),
        (ensemble.AdaBoostRegressor(**FEW), "regression", "weighted median"),
        (
            TransformedTargetRegressor(
                LGBMRegressor(**LIGHT), func=np.sqrt, inverse_func=np.square
            ),
            "regression",
            "regressor_",
        ),
    ],
)
def test_refused_with_the_cause(estimator, task, cause):
    with pytest.raises(TreeccError, match=cause):
        import_model(fit(estimator, task)[0])
