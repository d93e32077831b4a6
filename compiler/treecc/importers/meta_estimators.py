"""Reads a fitted object: a model of trees, or estimators that are built around such models."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, update_wrapper
from typing import Any, cast

import numpy as np

from treecc.errors import TreeccError
from treecc.importers.catboost import CatBoostModel
from treecc.importers.floats import Floats
from treecc.importers.foreign import (
    ONE_OUTPUT,
    DerivedColumn,
    ForeignModel,
    ForeignTree,
    RawColumns,
    cannot_import,
    make_output,
)
from treecc.importers.lightgbm import LightGBMModel
from treecc.importers.pipelines import predicting_steps, sklearn_name, transformed
from treecc.importers.scikit_learn import READERS, origin_of
from treecc.importers.xgboost import XGBoostModel
from treecc.ir import Combine, Link, Task
from treecc.ir.arrays import NO_NODE

BoosterModel = LightGBMModel | XGBoostModel | CatBoostModel
Inputs = Sequence[DerivedColumn]

_BOOSTERS: dict[str, tuple[str, type[BoosterModel]]] = {
    "lightgbm": ("LGBM", LightGBMModel),
    "xgboost": ("XGB", XGBoostModel),
    "catboost": ("CatBoost", CatBoostModel),
}
_REFUSED = {
    "AdaBoostRegressor": "it takes a weighted median of its trees, which is no sum; "
    "GradientBoostingRegressor can be imported",
    "EasyEnsembleClassifier": "a mean of boosted predictions is no sum of trees; "
    "RUSBoostClassifier can be imported",
}
# Each link of a regression, with its inverse.
_REGRESSION_LINKS: dict[Link, tuple[Any, Any]] = {
    Link.IDENTITY: (np.positive, np.positive),
    Link.EXP: (np.exp, np.log),
    Link.EXPM1: (np.expm1, np.log1p),
}
_N_PROBES = 257
_MAX_CALIBRATED_SCORE = 8  # further out, scikit-learn clips the probabilities that it calibrates


class FittedReader:
    """Reads a fitted object and the estimators inside it, parsing each booster only once."""

    def __init__(self) -> None:
        self._boosters: dict[int, BoosterModel | None] = {}

    def booster(self, estimator: Any) -> BoosterModel | None:
        """Return the parsed model if `estimator` is LightGBM's, XGBoost's or CatBoost's own."""
        if id(estimator) not in self._boosters:
            kind = type(estimator)
            prefix, model = _BOOSTERS.get(kind.__module__.partition(".")[0], ("", None))
            self._boosters[id(estimator)] = None
            if model and kind.__name__.startswith((prefix, "Booster")):
                _check_fitted(estimator)
                self._boosters[id(estimator)] = model.of(estimator)
        return self._boosters[id(estimator)]

    def stored_columns(self, estimator: Any) -> tuple[Sequence[str] | None, int]:
        """Return the names, if it kept them, and the number of the columns that it takes."""
        name = sklearn_name(estimator)
        if booster := self.booster(estimator):
            return booster.names, booster.n_inputs
        if name == "Pipeline":
            *front, last = predicting_steps(estimator)
            first = next((step for step in front if hasattr(step, "n_features_in_")), None)
            if first is None:
                return self.stored_columns(last)
            estimator = first
        elif (inner := _inner_estimator(estimator)) is not None:
            return self.stored_columns(inner)
        else:
            _check_importable(estimator)
        return getattr(estimator, "feature_names_in_", None), estimator.n_features_in_

    def read(self, estimator: Any, inputs: Inputs, columns: RawColumns) -> ForeignModel:
        """Convert `estimator`, which is given the columns `inputs`, to binary trees."""
        name = sklearn_name(estimator)
        if name == "Pipeline":
            *front, last = predicting_steps(estimator)
            try:
                for step in front:
                    inputs = transformed(step, inputs)
            except AttributeError as error:
                what = "a pipeline whose steps are not all fitted"
                raise cannot_import(what, str(error)) from error
            return self.read(last, inputs, columns)
        if len(inputs) != self.stored_columns(estimator)[1]:
            raise cannot_import(
                "this pipeline", "its steps do not give the columns of its last one"
            )
        if booster := self.booster(estimator):
            return booster.read(inputs, columns)
        if name in READERS:
            return READERS[name](estimator, inputs)
        if name in _META_READERS:
            return _META_READERS[name](estimator, inputs, partial(self.read, columns=columns))
        return self.read(_inner_estimator(estimator), inputs, columns)


ReadMember = Callable[[Any, Inputs], ForeignModel]


def _inner_estimator(estimator: Any) -> Any:
    """Return the estimator to which this one passes the table unchanged, or None."""
    name = sklearn_name(estimator) or ""
    if name.endswith("SearchCV"):
        if not hasattr(estimator, "best_estimator_"):
            raise cannot_import(f"a {name} without a best_estimator_", "fit it with refit=True")
        return estimator.best_estimator_
    if name == "FrozenEstimator":
        return estimator.estimator
    if name == "FixedThresholdClassifier":  # it needs no fitting around a fitted estimator
        return getattr(estimator, "estimator_", estimator.estimator)
    if name == "TunedThresholdClassifierCV":
        return _check_fitted(estimator).estimator_
    if name == "TransformedTargetRegressor":
        return _check_fitted(estimator).regressor_
    if name == "CalibratedClassifierCV":
        return _check_fitted(estimator).calibrated_classifiers_[0].estimator
    return None


def _check_importable(estimator: Any) -> None:
    """Refuse an estimator of an unsupported type, or one that is not fitted."""
    name = sklearn_name(estimator)
    if name not in READERS and name not in _META_READERS:
        raise cannot_import(
            f"an object of the type {type(estimator).__name__}",
            _REFUSED.get(name or "")
            or "expected a tree, forest or boosting model of scikit-learn, LightGBM, XGBoost or "
            "CatBoost, a nested dict, or the path of a model file",
        )
    _check_fitted(estimator)


def _check_fitted(estimator: Any) -> Any:
    """Return the estimator, or raise an error if it is not fitted."""
    if hasattr(estimator, "is_fitted"):  # CatBoost runs without scikit-learn
        is_fitted = estimator.is_fitted()
    elif hasattr(estimator, "__sklearn_is_fitted__"):
        is_fitted = estimator.__sklearn_is_fitted__()
    else:
        is_booster = type(estimator).__name__ == "Booster"
        is_fitted = is_booster or any(name.endswith("_") for name in vars(estimator))
    if not is_fitted:
        raise TreeccError(f"the {type(estimator).__name__} is not fitted yet")
    return estimator


def _read_bagging(estimator: Any, inputs: Inputs, read: ReadMember) -> ForeignModel:
    """Read a bagging ensemble as the mean of its members."""
    classes = getattr(estimator, "classes_", None)
    members = []
    for member, chosen in zip(estimator.estimators_, estimator.estimators_features_, strict=True):
        model = read(member, [inputs[index] for index in chosen])
        if model.output.link is not Link.IDENTITY:
            raise cannot_import(
                f"a {type(estimator).__name__} of {type(member).__name__}",
                "a mean of boosted predictions is no sum of trees; bag trees or forests",
            )
        if classes is not None:  # a member's labels are positions, and it may have seen only some
            spread = np.eye(len(classes))[list(map(int, model.output.labels))]
            model = _with_values(model, lambda values, spread=spread: values @ spread)
        members.append(model)
    return replace(_mean_of(members, classes), origin=origin_of(estimator))


def _read_adaboost(estimator: Any, inputs: Inputs, read: ReadMember) -> ForeignModel:
    """Read AdaBoost (SAMME): each tree votes for its label, and evenly against the others."""
    n_labels, weights = len(estimator.classes_), estimator.estimator_weights_
    against = max(1, n_labels - 1)
    votes = np.where(np.eye(n_labels, dtype=bool), 1, -1 / against) / against
    link = Link.SIGMOID if n_labels == 2 else Link.SOFTMAX
    if link is Link.SIGMOID:
        votes = votes[:, 1:] - votes[:, :1]
    position = {label: index for index, label in enumerate(estimator.classes_.tolist())}
    members = []
    for member, weight in zip(estimator.estimators_, weights / weights.sum(), strict=False):
        model = read(member, inputs)
        if not _is_one_tree(model):
            raise cannot_import(
                f"AdaBoost over {type(member).__name__}",
                "the vote of an ensemble is no sum of trees; boost single trees",
            )
        [tree], seen = model.trees, [position[label] for label in model.output.labels]
        tree = replace(tree, value=votes[seen][tree.value.argmax(axis=1)], weight=float(weight))
        members.append(replace(model, trees=[tree.with_split_means()]))
    return replace(
        _joined(members),
        output=make_output(estimator.classes_, Combine.SUM, link),
        origin=origin_of(estimator),
        score_per_decision=1 / against,
    )


def _read_calibrated(estimator: Any, inputs: Inputs, read: ReadMember) -> ForeignModel:
    """Read a CalibratedClassifierCV, by folding its calibration into leaves or scores."""
    folds = estimator.calibrated_classifiers_
    members = [read(fold.estimator, inputs) for fold in folds]
    origin = replace(members[0].origin, calibration=str(estimator.method))
    if all(map(_is_one_tree, members)):
        mapped = [
            _with_values(member, _calibration(fold, predict_proba=np.copy))
            for member, fold in zip(members, folds, strict=True)
        ]
        return replace(_mean_of(mapped, estimator.classes_), origin=origin)
    if len(folds) > 1:
        raise cannot_import(
            "this CalibratedClassifierCV",
            f"it averages {len(folds)} calibrated ensembles, which is no sum of trees; "
            "fit it with ensemble=False",
        )
    model = _with_calibrated_scores(members[0], folds[0])
    if model is None:
        raise cannot_import(
            f"the {estimator.method} calibration of this {members[0].origin.algorithm} model",
            "only a calibration that scales and shifts the log-odds can be folded into an "
            "ensemble; import the estimator inside it, and calibrate the probabilities afterwards",
        )
    # The inner model may know the labels only by their positions.
    labels = make_output(estimator.classes_, Combine.SUM).labels
    return replace(model, output=replace(model.output, labels=labels), origin=origin)


def _with_calibrated_scores(model: ForeignModel, fold: Any) -> ForeignModel | None:
    """Return the ensemble calibrated, or None unless that is linear in its scores.

    What scikit-learn calibrates differs by version and by estimator. So a line is fitted through
    two trial scores, and checked on many more.
    """
    from scipy.special import softmax

    output, is_binary = model.output, len(model.output.labels) == 2
    is_forest = output.link is Link.IDENTITY
    if is_forest and not (is_binary and output.combine is Combine.MEAN):
        return None
    width = 1 if is_binary else len(output.labels)
    low, high = (0, 1) if is_forest else (-_MAX_CALIBRATED_SCORE, _MAX_CALIBRATED_SCORE)
    scores = np.random.default_rng(0).uniform(low, high, (_N_PROBES, width))

    def probabilities(scores: Floats) -> Any:
        return softmax(np.hstack((0 * scores, scores)) if is_binary else scores, axis=1)

    scores[:2] = 0.25
    scores[1, -1] = 0.75
    found = _calibration(
        fold,
        predict_proba=(lambda held: np.hstack((1 - held, held))) if is_forest else probabilities,
        decision_function=lambda held: held.squeeze() / model.score_per_decision,
    )(scores)
    with np.errstate(all="ignore"):
        log_odds = np.log(found[:2, -1] / found[:2, 0])
        slope, shift = _line_through(scores[:2, -1], log_odds)
        if not np.allclose(probabilities(slope * scores + shift), found, rtol=0, atol=1e-7):
            return None
    if is_forest:
        model = _with_values(model, lambda values: values[:, 1:])
    if is_binary:
        return _rescaled(model, slope, shift, Link.SIGMOID)
    return _rescaled(model, slope, 0.0, Link.SOFTMAX)  # a shift of every score changes nothing


def _calibration(fold: Any, **methods: Callable[[Floats], Any]) -> Callable[[Floats], Any]:
    """Return the fold's `predict_proba`, with `methods` in place of its estimator's own."""
    from sklearn.base import BaseEstimator, ClassifierMixin

    class StandIn(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
        classes_ = fold.estimator.classes_

    calibrating = copy.copy(fold)
    calibrating.estimator = StandIn()
    for name, function in methods.items():
        if hasattr(fold.estimator, name):
            # scikit-learn tells the kinds of response apart by the method's name.
            original = getattr(fold.estimator, name)
            named = update_wrapper(partial(function), original, assigned=["__name__"], updated=[])
            setattr(calibrating.estimator, name, named)
    return cast("Callable[[Floats], Any]", calibrating.predict_proba)


def _read_threshold_classifier(estimator: Any, inputs: Inputs, read: ReadMember) -> ForeignModel:
    """Read a threshold classifier as its inner model with a cut-off on the probability."""
    inner = _inner_estimator(estimator)
    model = read(inner, inputs)
    if hasattr(estimator, "best_threshold_"):
        threshold, positive = estimator.best_threshold_, estimator._curve_scorer._get_pos_label()
    else:
        threshold, positive = estimator.threshold, estimator.pos_label
    if threshold == "auto":
        threshold = 0.5
    elif estimator.response_method == "decision_function":
        threshold = (1 + np.tanh(threshold * model.score_per_decision / 2)) / 2  # the sigmoid
    positive = inner.classes_[1] if positive is None else positive
    cutoffs = tuple(
        float(threshold) if label == positive else None for label in model.output.labels
    )
    return replace(model, output=replace(model.output, cutoffs=cutoffs))


def _read_transformed_target(estimator: Any, inputs: Inputs, read: ReadMember) -> ForeignModel:
    """Read a TransformedTargetRegressor, folding its inverse into the leaves or the link."""
    model = read(estimator.regressor_, inputs)
    if estimator.transformer_.n_features_in_ != 1:
        raise cannot_import("a TransformedTargetRegressor with several outputs", ONE_OUTPUT)

    def inverse(values: Floats) -> Floats:
        return np.asarray(estimator.transformer_.inverse_transform(values.copy()), np.float64)

    if _is_one_tree(model):
        return _with_values(model, inverse)
    if model.output.link is Link.IDENTITY and model.output.task is Task.REGRESSION:
        low, high = _score_range(model)
        scores = np.linspace(low, max(high, low + 1), _N_PROBES)
        middle = [_N_PROBES // 4, -_N_PROBES // 4]
        with np.errstate(all="ignore"):
            found = inverse(scores[:, None])[:, 0]
            for link, (forward, backward) in _REGRESSION_LINKS.items():
                slope, shift = _line_through(scores[middle], backward(found[middle]))
                rounding = 1e-12 * (abs(found).max() if link is Link.IDENTITY else 1)
                if np.allclose(forward(slope * scores + shift), found, rtol=1e-10, atol=rounding):
                    return _rescaled(model, slope, shift, link)
    raise cannot_import(
        "this TransformedTargetRegressor",
        "around an ensemble only a logarithm or a scaler of the target can be expressed; import "
        "its regressor_, and apply the inverse to the predictions",
    )


def _score_range(model: ForeignModel) -> tuple[float, float]:
    """Return a lower and an upper bound on a regression's score."""
    leaves = [tree.weight * tree.value[tree.input == NO_NODE] for tree in model.trees]
    bounds = np.sum([(values.min(), values.max()) for values in leaves], axis=0)
    low, high = (bounds + sum(model.output.base_scores)) / _divisor(model)
    return float(low), float(high)


def _line_through(x: Floats, y: Floats) -> tuple[float, float]:
    """Return the slope and intercept through two points, snapped to 1 and 0 if very close."""
    slope = (y[1] - y[0]) / (x[1] - x[0])
    slope = 1.0 if abs(slope - 1) < 1e-12 else float(slope)
    shift = float(y[0] - slope * x[0])
    return slope, 0.0 if abs(shift) < 1e-12 * abs(y).max() else shift


def _rescaled(model: ForeignModel, slope: float, shift: float, link: Link) -> ForeignModel:
    """Return the model with its score replaced by `slope * score + shift`, under `link`."""
    output = replace(model.output, link=link)
    if output.combine is Combine.MEAN:
        return replace(_with_values(model, lambda values: slope * values + shift), output=output)
    base = [slope * score + shift for score in output.base_scores or [0.0] * output.n_scores]
    trees = [replace(tree, weight=slope * tree.weight) for tree in model.trees]
    return replace(model, trees=trees, output=replace(output, base_scores=tuple(base)))


def _is_one_tree(model: ForeignModel) -> bool:
    """Return whether the model is a single tree whose leaves hold its answers."""
    output = model.output
    return len(model.trees) == 1 and (output.combine, output.link) == (Combine.MEAN, Link.IDENTITY)


def _divisor(model: ForeignModel) -> float:
    """Return what the model divides its summed scores by."""
    return sum(tree.weight for tree in model.trees) if model.output.combine is Combine.MEAN else 1


def _with_values(model: ForeignModel, function: Callable[..., Any]) -> ForeignModel:
    """Return the model with `function` applied to each tree's array of node values."""
    trees = []
    for tree in model.trees:
        value = function(tree.value)
        counts = tree.counts if value.shape == tree.value.shape else None
        trees.append(replace(tree, value=value, counts=counts))
    return replace(model, trees=trees)


def _mean_of(members: Sequence[ForeignModel], classes: Any) -> ForeignModel:
    """Return one model that averages the `members`, none of which may have a link."""
    are_means = all(member.output.combine is Combine.MEAN for member in members)
    # A mean divides by the number of members itself.
    n_members = 1 if are_means else len(members)
    shares = [1 / _divisor(member) / n_members for member in members]
    weighted = [
        replace(member, trees=[replace(tree, weight=share * tree.weight) for tree in member.trees])
        for member, share in zip(members, shares, strict=True)
    ]
    if are_means:
        return replace(_joined(weighted), output=make_output(classes, Combine.MEAN))
    base = sum(sum(member.output.base_scores) for member in members) / len(members)
    return replace(
        _joined(weighted), output=make_output(classes, Combine.SUM, Link.IDENTITY, [base])
    )


def _joined(members: Sequence[ForeignModel]) -> ForeignModel:
    """Return the first member with the trees of all. Inputs that they share are listed once."""
    inputs = list({id(source): source for model in members for source in model.inputs}.values())
    place = {id(source): index for index, source in enumerate(inputs)}
    trees: list[ForeignTree] = []
    for model in members:
        moved = np.array([*(place[id(source)] for source in model.inputs), NO_NODE])
        trees += [replace(tree, input=moved[tree.input]) for tree in model.trees]
    return replace(members[0], inputs=inputs, trees=trees)


_META_READERS: dict[str | None, Callable[[Any, Inputs, ReadMember], ForeignModel]] = {
    **dict.fromkeys(("BaggingClassifier", "BaggingRegressor"), _read_bagging),
    "BalancedBaggingClassifier": _read_bagging,
    **dict.fromkeys(("AdaBoostClassifier", "RUSBoostClassifier"), _read_adaboost),
    "CalibratedClassifierCV": _read_calibrated,
    **dict.fromkeys(
        ("FixedThresholdClassifier", "TunedThresholdClassifierCV"), _read_threshold_classifier
    ),
    "TransformedTargetRegressor": _read_transformed_target,
}
