"""Imports a fitted object, with any pipeline around it."""

from __future__ import annotations

from typing import Any

from treecc.errors import TreeccError
from treecc.importers import scikit, ubjson
from treecc.importers.columns import raw_columns
from treecc.importers.folding import fold
from treecc.importers.foreign import cannot_import
from treecc.importers.lightgbm_text import LightGBMModel
from treecc.importers.pipelines import sklearn_name, transformed
from treecc.importers.xgboost_json import XGBoostModel
from treecc.ir import ModelIR

Booster = LightGBMModel | XGBoostModel


def import_fitted(model: Any, like: Any) -> ModelIR:
    steps, estimator = _unwrapped(model)
    booster = _booster(estimator)
    if booster and not steps:
        return import_booster(booster, like)
    if not (booster or sklearn_name(estimator) in scikit.READERS):
        raise cannot_import(
            f"an object of the type {type(estimator).__name__}",
            "expected a tree, forest or gradient boosting model of scikit-learn, LightGBM or "
            "XGBoost, a nested dict, or the path of a model file",
        )
    _check_fitted(estimator)
    first = next((step for step in steps if hasattr(step, "n_features_in_")), estimator)
    columns = raw_columns(getattr(first, "feature_names_in_", None), first.n_features_in_, like)
    inputs = columns.inputs()
    try:
        for step in steps:
            inputs = transformed(step, inputs)
    except AttributeError as error:
        raise cannot_import("a pipeline whose steps are not all fitted", str(error)) from error
    if len(inputs) != (booster.n_inputs if booster else estimator.n_features_in_):
        raise cannot_import("this pipeline", "its steps do not give the columns of its last one")
    if booster:
        return fold(booster.read(inputs, None), columns)
    return fold(scikit.READERS[sklearn_name(estimator)](estimator, inputs), columns)


def import_booster(booster: Booster, like: Any) -> ModelIR:
    columns = raw_columns(booster.names, booster.n_inputs, like)
    return fold(booster.read(columns.inputs(), columns.category_lists()), columns)


def _unwrapped(model: Any) -> tuple[list[Any], Any]:
    """The transformers in front, and the estimator behind them."""
    steps: list[Any] = []
    while True:
        name = sklearn_name(model) or ""
        if name == "Pipeline":
            *front, model = (step for _, step in model.steps)
            steps += front
        elif name.endswith("SearchCV") and hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        else:
            return steps, model


def _booster(estimator: Any) -> Booster | None:
    library, name = type(estimator).__module__.partition(".")[0], type(estimator).__name__
    if library == "lightgbm" and name == "Booster":
        return LightGBMModel(estimator.model_to_string())  # up to the best iteration
    if library == "lightgbm" and name.startswith("LGBM"):
        _check_fitted(estimator)
        return LightGBMModel(estimator.booster_.model_to_string(), estimator)
    if library == "xgboost" and name == "Booster":
        return XGBoostModel(ubjson.loads(bytes(estimator.save_raw("ubj"))), None)
    if library == "xgboost" and name.startswith("XGB"):
        _check_fitted(estimator)
        document = ubjson.loads(bytes(estimator.get_booster().save_raw("ubj")))
        role = "classifier" if name.endswith("Classifier") else "regressor"
        return XGBoostModel(document, role, estimator.missing)
    return None


def _check_fitted(estimator: Any) -> None:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise TreeccError(f"the {type(estimator).__name__} is not fitted yet") from None
