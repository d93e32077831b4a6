"""treecc's trainer as scikit-learn estimators. Needs the extra `sklearn`."""

from __future__ import annotations

import logging
import numbers
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treecc._support.threads import usable_cores
from treecc.api import Model
from treecc.errors import TreeccError, unknown_name
from treecc.explain.importance import feature_importances
from treecc.ir import Output, Task
from treecc.options.declarations import declarations
from treecc.options.training import DecisionOptions, Hyperparameters, TrainingConfig, TrainOptions
from treecc.tables.categories import declared_orders
from treecc.tables.conversion import Cells, columns_of
from treecc.tables.dataset import Dataset, check_classes
from treecc.tables.inference import Declared, FrameTyper
from treecc.tables.readers.raw import RawTable, made_up_names
from treecc.tables.readers.sources import read_frame
from treecc.tables.report import check_weights
from treecc.tables.roles import as_feature
from treecc.tables.typed_columns import TypedColumn, UnusableColumn
from treecc.training.auto.search import outlier_notes
from treecc.workflows.teacher_table import load_labelled_by_teacher, open_teacher
from treecc.workflows.train import TrainingRows, configure

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
    from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("treecc.estimators needs scikit-learn: install treecc[sklearn]") from error

__all__ = ["TreeClassifier", "TreeRegressor"]


@dataclass(eq=False, repr=False, kw_only=True)
class _TreeEstimator(Hyperparameters, BaseEstimator, ABC):  # type: ignore[misc]
    """What the classifier and the regressor share: their parameters, and fitting."""

    categorical: Sequence[str | int] | None = None
    exact: Sequence[str | int] | None = None
    ordered: Mapping[str | int, Sequence[Any]] | None = None
    start_from: object = None
    teacher: object = None
    validation: object = None
    random_state: int | np.random.RandomState | None = None
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Train on every column of X. Text, dates and missing values need no encoding.

        With a `teacher`, y is not needed and not used.
        """
        if y is None and self.teacher is None:
            raise TreeccError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        frame = self._frame(X, reset=True)
        config = self._config(list(frame.columns))
        teacher = None if self.teacher is None else open_teacher(config)
        rows, weights = _weighted_rows(sample_weight, len(frame))
        if teacher:
            self._adopt_teacher_output(teacher.model.output)
            dataset, _ = load_labelled_by_teacher(frame, config.source, config.columns, teacher)
            dataset = replace(dataset if rows is None else dataset.take(rows), weights=weights)
        else:
            name = getattr(y, "name", None)
            output, target = self._target(column_or_1d(y, warn=True), str(name or "target"))
            check_consistent_length(frame, target)
            cells = columns_of(frame)
            features, columns = zip(*_typed_columns(cells, rows, config), strict=True)
            target = target if rows is None else target[rows]
            dataset = Dataset(
                features, columns, output, target, weights, orders=declared_orders(cells)
            )
        for remark in outlier_notes(dataset, config.training, rows):
            logging.getLogger("treecc").warning("%s", remark)
        table = TrainingRows.of(dataset, config, teacher)
        model = table.train(config.training, self._names(), None)
        self.model_ = Model(model.with_origin(options=config.recorded_options()))
        return self

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the gain of all splits."""
        check_is_fitted(self)
        shares = feature_importances(self.model_.ir).shares
        return np.array([shares.get(name, 0.0) for name in self._names()])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @abstractmethod
    def _target(self, y: NDArray[Any], name: str) -> tuple[Output, NDArray[Any]]:
        """Return the output header, and y as a `Dataset` holds it."""

    def _frame(self, X: Any, *, reset: bool) -> pd.DataFrame:
        """Return X as a frame with the model's column names. With `reset`, learn those from X."""
        if not reset:
            check_is_fitted(self)
        if hasattr(X, "columns"):
            frame = X if isinstance(X, pd.DataFrame) else read_frame(X)
            X = frame  # older scikit-learn finds no names on a polars frame
            if reset and frame.empty:
                raise TreeccError(f"X is empty: its shape is {frame.shape}")
        else:
            cells = check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
            # numpy makes text of the numbers in a list that also holds text.
            X = np.array(X, object) if cells.dtype.kind == "U" else cells
            frame = pd.DataFrame(X, copy=False)
        validate_data(self, X, reset=reset, skip_check_array=True)
        return frame.set_axis(self._names(), axis=1)

    def _names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", made_up_names(self.n_features_in_)))

    def _adopt_teacher_output(self, output: Output) -> None:
        """Check that a teacher has this estimator's task, and take its classes."""
        if output.is_classifier != is_classifier(self):
            raise TreeccError(f"a {type(self).__name__} cannot imitate a {output.task} model")
        if output.is_classifier:
            self.classes_ = np.array(output.labels)

    def _config(self, names: list[str]) -> TrainingConfig:
        """Return the parameters as treecc's options, for columns of these names."""
        options = {field.name: getattr(self, field.name) for field in fields(self)}
        seed, n_jobs = options.pop("random_state"), options.pop("n_jobs")
        if not (seed is None or isinstance(seed, numbers.Integral)):
            seed = int(check_random_state(seed).randint(2**31 - 1))
        if isinstance(n_jobs, numbers.Integral) and int(n_jobs) < 0:
            n_jobs = max(1, usable_cores() + 1 + int(n_jobs))
        # Checked here, so that an error uses the estimator's names for them.
        declared = declarations(TrainOptions)
        options["seed"] = declared["seed"].checked("random_state", seed)
        options["threads"] = declared["threads"].checked("n_jobs", n_jobs)
        for key in ("categorical", "exact"):
            options[key] = _column_names(key, options[key], names)
        for key in ("monotone", "ordered"):
            if isinstance(asked := options[key], Mapping):
                columns = _column_names(key, asked, names)
                options[key] = dict(zip(columns, asked.values(), strict=True))
        return configure(None, options)


@dataclass(eq=False, repr=False, kw_only=True)
class TreeClassifier(ClassifierMixin, DecisionOptions, _TreeEstimator):  # type: ignore[misc]
    """A decision tree, forest or boosted classifier that takes a frame as it is.

    The parameters are the options of `treecc.train`, with `random_state` for `seed` and `n_jobs`
    for `threads`. After `fit`, `model_` is the `treecc.Model`, to compile or save.
    """

    class_weight: Literal["balanced"] | Mapping[Any, float] | None = None

    def predict(self, X: Any) -> NDArray[Any]:
        frame = self._frame(X, reset=False)
        return self.model_.predict(frame).astype(self.classes_.dtype, copy=False)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return the probabilities (rows, classes), in the order of `classes_`."""
        frame = self._frame(X, reset=False)
        return self.model_.predict_proba(frame).to_numpy(copy=True)

    def _target(self, y: NDArray[Any], name: str) -> tuple[Output, NDArray[Any]]:
        if pd.isna(y).any():
            raise TreeccError("Input y contains NaN: every row needs a label")
        positions, classes = pd.factorize(y, sort=True)
        if y.dtype.kind not in "OU":
            check_classification_targets(y)
        elif not all(isinstance(label, str) for label in classes):
            raise TreeccError("Unknown label type: labels of the dtype object must all be text")
        check_classes(name, len(classes))
        self.classes_ = np.asarray(classes, y.dtype)
        labels = tuple(map(str, classes) if y.dtype.kind in "OU" else classes.tolist())
        return Output(name, Task.CLASSIFICATION, labels), positions


@dataclass(eq=False, repr=False, kw_only=True)
class TreeRegressor(RegressorMixin, _TreeEstimator):  # type: ignore[misc]
    """A regression tree, forest or boosted model that takes a frame as it is.

    The parameters and `model_` are those of `TreeClassifier`, except those about classes.
    """

    def predict(self, X: Any) -> NDArray[np.float64]:
        frame = self._frame(X, reset=False)
        return self.model_.predict(frame)

    def _target(self, y: NDArray[Any], name: str) -> tuple[Output, NDArray[Any]]:
        target = check_array(y, dtype=np.float64, order="C", ensure_2d=False, input_name="y")
        return Output(name, Task.REGRESSION), target


def _column_names(parameter: str, asked: Any, names: list[str]) -> list[str]:
    """Return the names of the columns that a parameter gives by name or by position."""
    if asked is None:
        return []
    if isinstance(asked, str | numbers.Integral):
        asked = [asked]
    name_of = dict(enumerate(names)) | {name: name for name in names}
    for column in asked:
        if column not in name_of or isinstance(column, bool | np.bool_):
            raise unknown_name(f"column in {parameter}", column, names)
    return [name_of[column] for column in asked]


def _weighted_rows(sample_weight: Any, n_rows: int) -> tuple[Any, Any]:
    """Return the rows whose weight is above zero (None for all), and their weights."""
    if sample_weight is None:
        return None, None
    weights = np.array(sample_weight, np.float64)
    weights = np.full(n_rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (n_rows,):
        raise TreeccError(f"sample_weight has the shape {weights.shape}, not {(n_rows,)}")
    check_weights("sample_weight", weights, True)
    if not weights.any():
        raise TreeccError("every sample weight is zero")
    rows = np.flatnonzero(weights)
    return (None, weights) if len(rows) == n_rows else (rows, weights[rows])


def _typed_columns(cells: dict[str, Cells], rows: Any, config: TrainingConfig) -> list[TypedColumn]:
    """Return every column typed. Unlike in `treecc.train`, none is left out as an identifier."""
    declared = Declared(config.columns.categorical, exact=config.columns.exact)
    table = RawTable(list(cells), iter(()))
    config.source.check_missing_columns(cells)
    typer = FrameTyper(table, cells, config.source, declared)
    columns = []
    for name in cells:
        try:
            column = typer.type_column(name)
        except UnusableColumn as error:
            raise TypeError(
                "the X argument must be made of strings, numbers, booleans and dates, "
                f"but column {name!r} {error}"
            ) from None
        column = column if rows is None else column.take(rows)
        columns.append(as_feature(column, config.columns))
    for remark in table.notes:
        logging.getLogger("treecc").warning("%s", remark)
    return columns
