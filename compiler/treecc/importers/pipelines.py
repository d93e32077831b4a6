"""Describes the output of scikit-learn transformers in terms of the raw columns."""

from __future__ import annotations

import copy
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from treecc.importers.floats import Curve, Floats
from treecc.importers.foreign import NAN, DerivedColumn, cannot_import, python_value

# The steps that are monotone in each column, with the fitted attributes that go by column.
_MONOTONE_STEPS = {
    "StandardScaler": ("mean_", "scale_"),
    "MinMaxScaler": ("min_", "scale_"),
    "MaxAbsScaler": ("scale_",),
    "RobustScaler": ("center_", "scale_"),
    "PowerTransformer": ("lambdas_",),
    "QuantileTransformer": ("quantiles_",),
    "KBinsDiscretizer": ("bin_edges_", "n_bins_"),
    "Binarizer": (),
}
_STEPS_THAT_FORGET_DTYPE = ("StandardScaler", "QuantileTransformer")
_PARTIAL_UFUNCS = {"log", "log1p", "log2", "log10", "sqrt"}  # NaN below some number
_RISING_UFUNCS = _PARTIAL_UFUNCS | {
    *("exp", "expm1", "exp2", "cbrt", "sinh", "arcsinh", "tanh", "arctan", "expit", "positive"),
    *("floor", "ceil", "rint", "trunc", "sign", "add", "maximum", "minimum"),
}
_NO_COLUMN = -1


def sklearn_name(estimator: object) -> str | None:
    """Return the class name if scikit-learn or imbalanced-learn defines it, or else None.

    A user's subclass gets None, since it may compute anything.
    """
    kind = type(estimator)
    return kind.__name__ if kind.__module__.startswith(("sklearn.", "imblearn.")) else None


def predicting_steps(pipeline: Any) -> list[Any]:
    """Return the steps that act on new rows; imbalanced-learn's samplers act only in training."""
    skips_samplers = type(pipeline).__module__.startswith("imblearn.")
    return [
        step
        for _, step in pipeline.steps
        if not (_passes_through(step) or (skips_samplers and hasattr(step, "fit_resample")))
    ]


def _passes_through(step: Any) -> bool:
    """Return whether a pipeline's step is a placeholder that changes nothing."""
    return step is None or (isinstance(step, str) and step == "passthrough")


def transformed(transformer: Any, inputs: Sequence[DerivedColumn]) -> list[DerivedColumn]:
    """Return the columns that a fitted transformer makes of `inputs`."""
    if _passes_through(transformer):
        return list(inputs)
    name = sklearn_name(transformer)
    if name in _TRANSFORMERS:
        return _TRANSFORMERS[name](transformer, inputs)
    if name and hasattr(transformer, "get_support"):
        return [inputs[index] for index in transformer.get_support(indices=True)]
    raise cannot_import(
        f"the transformer {type(transformer).__name__}",
        "only encoders, simple imputers, column selectors and steps that are monotone in one "
        "column fold into a tree's tests; apply it yourself, and import the steps after it",
    )


def _pipeline(pipeline: Any, inputs: Sequence[DerivedColumn]) -> list[DerivedColumn]:
    """Return the columns after each step of a pipeline in turn."""
    for step in predicting_steps(pipeline):
        inputs = transformed(step, inputs)
    return list(inputs)


def _column_transformer(transformer: Any, inputs: Sequence[DerivedColumn]) -> list[DerivedColumn]:
    """Return the output columns of a ColumnTransformer."""
    parts = [
        (part, [inputs[index] for index in transformer._transformer_to_input_indices[name]])
        for name, part, _ in transformer.transformers_
    ]
    return _side_by_side(transformer, parts, transformer.sparse_output_)


def _feature_union(union: Any, inputs: Sequence[DerivedColumn]) -> list[DerivedColumn]:
    """Return the output columns of a FeatureUnion."""
    return _side_by_side(union, [(part, inputs) for _, part in union.transformer_list], None)


def _side_by_side(
    owner: Any, parts: Sequence[tuple[Any, Sequence[DerivedColumn]]], sparse: bool | None
) -> list[DerivedColumn]:
    """Concatenate the outputs of several transformers, each given its own inputs.

    If `sparse` is None, the result is sparse when any part is.
    """
    if owner.transformer_weights:
        raise cannot_import(
            f"a {type(owner).__name__} with transformer_weights", "fit it without them"
        )
    outputs = [
        output
        for part, inputs in parts
        if inputs and part != "drop"
        for output in transformed(part, inputs)
    ]
    sparse = any(output.sparse for output in outputs) if sparse is None else bool(sparse)
    return [replace(output, sparse=sparse) for output in outputs]


def _imputer(imputer: Any, inputs: Sequence[DerivedColumn]) -> list[DerivedColumn]:
    """Return the output columns of a SimpleImputer, followed by its missing indicators."""
    fills = [python_value(fill) for fill in imputer.statistics_]
    float32 = all(source.float32 for source in inputs) or imputer._fit_dtype == np.float32
    if float32:
        fills = np.array(fills, np.float32).tolist()
    outputs = [
        replace(source.filled(imputer.missing_values, fill), float32=float32, shows_type=True)
        for source, fill in zip(inputs, fills, strict=True)
        if fill == fill or imputer.keep_empty_features  # else the column was empty, and is dropped
    ]
    return outputs + (_indicator(imputer.indicator_, inputs) if imputer.add_indicator else [])


def _indicator(indicator: Any, inputs: Sequence[DerivedColumn]) -> list[DerivedColumn]:
    """Return the 0/1 columns of a MissingIndicator."""
    return [inputs[index].flagged(indicator.missing_values) for index in indicator.features_]


def _monotone(step: Any, inputs: Sequence[DerivedColumn]) -> list[DerivedColumn]:
    """Return the output columns of a step that is monotone in each column, such as a scaler."""
    name = type(step).__name__
    # A step computes in float32 if it is given nothing else, and some keep that type.
    float32 = all(source.float32 for source in inputs) or any(
        getattr(getattr(step, held), "dtype", None) == np.float32 for held in _MONOTONE_STEPS[name]
    )
    outputs = []
    for index, source in enumerate(inputs):
        curve = _one_column_of(step, index, source.sparse, float32)
        shows_type = source.shows_type or name not in _STEPS_THAT_FORGET_DTYPE
        source = replace(source, float32=float32, shows_type=shows_type)
        if name == "KBinsDiscretizer":
            outputs += _bins(source, curve, int(step.n_bins_[index]), step.encode)
        elif name == "Binarizer":
            outputs.append(source.binned(curve, 2))
        elif name == "QuantileTransformer" and source.sparse:
            outputs.append(source.refused("quantiles of a sparse matrix skip its zeros"))
        else:
            outputs.append(source.through(curve))
    return outputs


def _bins(source: DerivedColumn, curve: Curve, n_bins: int, encode: str) -> list[DerivedColumn]:
    """Return what a KBinsDiscretizer makes of one column: the bin's number, or a flag per bin."""
    binned = source.binned(curve, n_bins)
    if encode == "ordinal":
        return [binned]
    return [replace(binned.flagged(k), sparse=encode == "onehot") for k in range(n_bins)]


def _one_column_of(step: Any, index: int, sparse: bool, float32: bool) -> Curve:
    """Return the step's own `transform` as a function of one column, so that it rounds alike."""
    from scipy.sparse import csr_matrix
    from sklearn import config_context

    narrow = _narrowed(step, index)
    dtype = np.float32 if float32 else np.float64
    # Box-Cox raises an error for what is not positive.
    least = np.finfo(dtype).tiny if getattr(step, "method", None) == "box-cox" else -np.inf

    def curve(values: Floats) -> Floats:
        is_missing = np.isnan(values)
        column = np.where(is_missing, 1, values).astype(dtype).clip(least)[:, None]
        with config_context(assume_finite=True, transform_output="default"):
            results = narrow.transform(csr_matrix(column) if sparse else column)
        results = np.asarray(results.toarray() if sparse else results, np.float64)[:, 0]
        return np.where(is_missing, NAN, results)

    return curve


def _narrowed(step: Any, index: int) -> Any:
    """Return a copy of a fitted step that takes only the column at `index`."""
    narrow = copy.copy(step)
    for name in ("feature_names_in_", "_sklearn_output_config"):
        vars(narrow).pop(name, None)
    narrow.n_features_in_, narrow.copy, narrow.encode = 1, True, "ordinal"
    for name in _MONOTONE_STEPS[type(step).__name__]:
        if getattr(step, name) is not None:
            setattr(narrow, name, getattr(step, name)[..., [index]])
    if hasattr(step, "_scaler"):  # a PowerTransformer ends by standardising
        narrow._scaler = _narrowed(step._scaler, index)
    return narrow


def _function(transformer: Any, inputs: Sequence[DerivedColumn]) -> list[DerivedColumn]:
    """Return the output columns of a FunctionTransformer, by tracing its numpy calls."""
    if transformer.func is None:
        return list(inputs)
    try:
        traced = transformer.func(_Traced(), **(transformer.kw_args or {}))
    except Exception:  # the user's function may raise anything, since it is given no real table
        traced = None
    if not isinstance(traced, _Traced):
        function = getattr(transformer.func, "__name__", type(transformer.func).__name__)
        raise cannot_import(
            f"the transformer FunctionTransformer({function})",
            "only a chain of numpy's monotone functions, such as np.log(x + 1), folds into a "
            "tree's tests; apply it yourself, and import the steps after it",
        )
    for call in traced.calls:
        inputs = [call.applied_to(source) for source in inputs]
    return list(inputs)


class _UfuncCall(NamedTuple):
    """One monotone numpy call in a user's function."""

    ufunc: np.ufunc
    constants: tuple[float, ...]  # the arguments after the column
    falling: bool

    def applied_to(self, source: DerivedColumn) -> DerivedColumn:
        """Return the column after this call."""
        dtype = np.float32 if source.float32 else np.float64

        def curve(values: Floats) -> Floats:
            return np.asarray(self.ufunc(values.astype(dtype), *self.constants), np.float64)

        if self.ufunc.__name__ in _PARTIAL_UFUNCS:
            return source.through_partial(curve)
        return source.through(curve, falling=self.falling)


class _Traced(NDArrayOperatorsMixin):
    """Stands in for the table in a user's function, and allows only what is monotone.

    Trying the function on numbers could miss a special case, such as one for -999.
    """

    def __init__(self, *calls: _UfuncCall) -> None:
        self.calls = calls

    def __array__(self, *args: Any, **kwargs: Any) -> Any:
        raise TypeError("a traced column holds no values")

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        name, constants = ufunc.__name__, tuple(arg for arg in args if arg is not self)
        are_numbers = all(isinstance(arg, Real) and math.isfinite(arg) for arg in constants)
        if method != "__call__" or kwargs or len(constants) != ufunc.nin - 1 or not are_numbers:
            return NotImplemented
        is_first = args[0] is self
        if name == "subtract" and not is_first:
            return -self + constants[0]
        if name == "power" and is_first and constants[0] == 0.5:
            return np.sqrt(self)
        if name in _RISING_UFUNCS or name in ("subtract", "negative"):
            return _Traced(*self.calls, _UfuncCall(ufunc, constants, name == "negative"))
        if (name == "multiply" or (name == "divide" and is_first)) and constants[0] != 0:
            return _Traced(*self.calls, _UfuncCall(ufunc, constants, bool(constants[0] < 0)))
        return NotImplemented

    def clip(self, lower: Any = None, upper: Any = None, out: None = None) -> Any:
        """Trace `np.clip`, which calls this method and passes `out`, as a maximum and a minimum."""
        raised = self if lower is None else np.maximum(self, lower)
        return raised if upper is None else np.minimum(raised, upper)


def ordinal_encoded(encoder: Any, inputs: Sequence[DerivedColumn]) -> list[DerivedColumn]:
    """Return the output columns of an OrdinalEncoder."""
    codes = _on_every_category(encoder).astype(np.float64)
    # Where the library would raise an error for an unseen value, it is routed as a missing one.
    unseen = float(encoder.unknown_value) if encoder.handle_unknown != "error" else NAN
    return [
        source.encoded(categories, codes[: len(categories), index].tolist(), unseen)
        for index, (source, categories) in enumerate(zip(inputs, encoder.categories_, strict=True))
    ]


def _target_means(encoder: Any, inputs: Sequence[DerivedColumn]) -> list[DerivedColumn]:
    """Return the output columns of a TargetEncoder."""
    means = np.atleast_1d(encoder.target_mean_).tolist()  # one per class if there are several
    encodings = iter(encoder.encodings_)
    return [
        source.encoded(categories, next(encodings).tolist(), mean)
        for source, categories in zip(inputs, encoder.categories_, strict=True)
        for mean in means
    ]


def _one_hot(encoder: Any, inputs: Sequence[DerivedColumn]) -> list[DerivedColumn]:
    """Return the output columns of a OneHotEncoder."""
    hot = _on_every_category(encoder, sparse_output=True).tocsc()
    rare_by_input = getattr(encoder, "infrequent_categories_", [None] * len(inputs))
    dropped = [None] * len(inputs) if encoder.drop_idx_ is None else encoder.drop_idx_
    outputs: list[DerivedColumn] = []
    for source, categories, rare, drop in zip(
        inputs, encoder.categories_, rare_by_input, dropped, strict=True
    ):
        width = len(categories)
        if rare is not None:  # the infrequent categories share one column
            width -= len(rare) - 1
        if drop is not None:
            width -= 1
        rows, columns = hot[: len(categories), len(outputs) : len(outputs) + width].nonzero()
        hot_column = np.full(len(categories), _NO_COLUMN)
        hot_column[rows] = columns
        unseen = _NO_COLUMN
        if rare is not None and encoder.handle_unknown in ("infrequent_if_exist", "warn"):
            unseen = int(hot_column[categories.tolist().index(rare.tolist()[0])])
        positions = source.encoded(categories, hot_column.tolist(), unseen)
        outputs += _indicators(replace(positions, sparse=encoder.sparse_output), width)
    return outputs


def _indicators(positions: DerivedColumn, width: int) -> Iterator[DerivedColumn]:
    """Yield a 0/1 column for each position. It lists only the results that differ from `other`."""
    raw_at = defaultdict(list)
    for raw, position in positions.listed.items():
        raw_at[position].append(raw)
    for column in range(width):
        if positions.other == column:
            listed = {raw: 0.0 for raw, at in positions.listed.items() if at != column}
        else:
            listed = dict.fromkeys(raw_at[column], 1.0)
        missing, other = float(positions.missing == column), float(positions.other == column)
        intervals = tuple((span, float(at == column)) for span, at in positions.intervals)
        yield replace(
            positions,
            missing=missing,
            listed=listed,
            intervals=intervals,
            other=other,
            float32=False,
        )


def _on_every_category(encoder: Any, **settings: object) -> Any:
    """Run the encoder on a table whose row k holds each column's category k, if any."""
    import pandas as pd

    probe = copy.deepcopy(encoder).set_output(transform="default").set_params(**settings)
    n_rows = max(map(len, encoder.categories_))
    columns = {}
    for index, categories in enumerate(encoder.categories_):
        dtype = object if categories.dtype.kind in "OU" else None
        columns[index] = pd.Series(np.resize(categories, n_rows), dtype=dtype)
    frame = pd.DataFrame(columns)
    frame.columns = getattr(encoder, "feature_names_in_", frame.columns)
    return probe.transform(frame)


_TRANSFORMERS: dict[str | None, Callable[[Any, Sequence[DerivedColumn]], list[DerivedColumn]]] = {
    "Pipeline": _pipeline,
    "ColumnTransformer": _column_transformer,
    "FeatureUnion": _feature_union,
    "FunctionTransformer": _function,
    "FrozenEstimator": lambda frozen, inputs: transformed(frozen.estimator, inputs),
    "SimpleImputer": _imputer,
    "MissingIndicator": _indicator,
    "OneHotEncoder": _one_hot,
    "OrdinalEncoder": ordinal_encoded,
    "TargetEncoder": _target_means,
    **dict.fromkeys(_MONOTONE_STEPS, _monotone),
}
