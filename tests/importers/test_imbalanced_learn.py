from importlib import import_module
from importlib.util import find_spec

import pytest
from lightgbm import LGBMClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from support import require
from support.foreign_models import NUMBERS, assert_same_in_python_and_sql, customers


def imblearn(module):
    require(find_spec("imblearn"), "imbalanced-learn (the group importers)")
    return import_module(f"imblearn.{module}")


def assert_imports(estimator):
    frame, signal = customers(missing=False)
    fitted = estimator.fit(frame[NUMBERS], 1 * (signal > 3))
    assert_same_in_python_and_sql(fitted, frame[NUMBERS], missing=False)


@pytest.mark.parametrize("front", [[], [StandardScaler()]], ids=["first", "second"])
@pytest.mark.parametrize(
    "last", [DecisionTreeClassifier(max_depth=4), LGBMClassifier(n_estimators=3, verbose=-1)]
)
def test_samplers_do_nothing_in_predicting(front, last):
    sampler = imblearn("over_sampling").SMOTE(random_state=0)
    assert_imports(imblearn("pipeline").make_pipeline(*front, sampler, last))


@pytest.mark.parametrize("name", ["BalancedRandomForest", "BalancedBagging", "RUSBoost"])
def test_ensembles(name):
    kind = getattr(imblearn("ensemble"), f"{name}Classifier")
    assert_imports(kind(n_estimators=3, random_state=0))
