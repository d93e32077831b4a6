"""The options of training, and how a model records them."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, asdict, dataclass, replace
from functools import partial
from typing import Any, Literal

from treecc.errors import TreeccError, option, option_name
from treecc.ir import Kind, ModelIR, Output, Value, ValueType
from treecc.ir.scorecard import MAX_DOUBLING, MAX_ODDS, MAX_POINTS
from treecc.ir.tree_source import TreeSource
from treecc.options import flag_values
from treecc.options.algorithms import ALGORITHMS, DEFAULT_ALGORITHM, Algorithm
from treecc.options.declarations import (
    check_declared,
    check_names,
    checked_by_column,
    declarations,
    declare,
    fields_of,
)
from treecc.options.reading import ColumnOptions, SourceKeywords, SourceOptions

CRITERIA = ("entropy", "gain-ratio", "gini")
_SCORE_AS_IT_IS = "evaluate it without folds, on rows that it has not seen"

Impurity = Callable[[Any], float]
"""A user's criterion: the impurity of a numpy vector of class counts."""

Progress = Callable[[float], None]
"""A function that is told the share of the work that is done, possibly from a worker thread."""


def _check_min_leaf(min_leaf: object) -> None:
    is_rows = isinstance(min_leaf, numbers.Integral) and int(min_leaf) >= 1
    is_share = isinstance(min_leaf, numbers.Real) and 0 < float(min_leaf) < 1
    if not (is_rows or is_share):
        raise TreeccError(
            f"{option_name('min_leaf')} must be a whole number from 1 up, or a share of the rows "
            f"above 0 and below 1, not {min_leaf!r}"
        )


@dataclass(eq=False, repr=False)
class Hyperparameters:
    """The options that scikit-learn's estimators take under the same names, and check in `fit`."""

    algorithm: str = declare(
        str,
        "How to train. Default: auto, which gives one small, accurate tree.",
        choices=tuple(ALGORITHMS),
        default=DEFAULT_ALGORITHM,
    )
    _: KW_ONLY
    criterion: str | Impurity | None = declare(
        object, "How splits are scored. Default: the algorithm's own.", choices=CRITERIA
    )
    max_depth: int | None = declare(int, "The most tests from the root to any leaf.", "N")
    max_leaves: int | None = declare(int, "The most leaves in a tree.", "N", minimum=1)
    min_leaf: float | None = declare(
        object,
        "The fewest rows in a leaf, or their share of all rows, such as 5%.",
        "N|P%",
        parse=flag_values.rows_or_share,
    )
    min_gain: float = declare(
        float, "Do not split a node whose best gain is below this.", "X", default=0.0
    )
    ccp_alpha: float | None = declare(
        float, "Use cost-complexity pruning, with this penalty for each leaf.", "X"
    )
    monotone: Mapping[str, str] | None = declare(
        dict,
        "Make the positive label's probability, or the number, go only up or down as COL rises.",
        "COL=up|down",
        parse=partial(flag_values.texts_by_column, "monotone", "COL=up or COL=down"),
    )
    prune: str | None = declare(
        str,
        "How to use --validation: pre stops the tree early, and post cuts it back. Default: post.",
        choices=("pre", "post"),
    )
    trees: int | None = declare(
        int, "The number of trees, for forest and boosting.", "N", minimum=1
    )
    learning_rate: float | None = declare(float, "The step size of boosting, up to 1.", "X")
    max_splits: int | None = declare(
        int, "The most tests in a whole scorecard. Default: 32.", "N", minimum=1
    )
    points: tuple[int, float, float] | None = declare(
        object,
        "A scorecard's scale: P points at odds of O to 1 against the positive label, "
        "and D more points double the odds. Default: 600:50:20.",
        "P:O:D",
    )


@dataclass(eq=False, repr=False, kw_only=True)
class DecisionOptions:
    """How probabilities become a label. Any classifier can take these, trained here or not."""

    cutoff: Mapping[Any, float] | None = declare(
        dict,
        "Answer this label when its probability is at least P.",
        "LABEL=P",
        parse=partial(flag_values.numbers_by_label, "cutoff"),
    )
    cost: Mapping[Any, float] | None = declare(
        dict,
        "The cost of a wrong answer for a row that has this label. Default: 1.",
        "LABEL=X",
        parse=partial(flag_values.numbers_by_label, "cost"),
    )
    positive: Value | None = declare(
        object, "The label that rates refer to. Default: the rarest.", "LABEL"
    )


@dataclass(kw_only=True)
class TrainOptions(DecisionOptions, Hyperparameters):
    """The options that say how a model is trained, once its table has been read."""

    class_weight: Literal["balanced"] | Mapping[Value, float] | None = declare(
        dict,
        "The weight of a label's rows in training, or 'balanced' to make all labels count alike.",
        "LABEL=X",
        parse=flag_values.class_weights,
    )
    seed: int = declare(int, "The seed of all random choices. Default: 0.", "N", default=0)
    threads: int | None = declare(
        int,
        "How many threads to use. Default: all cores. The model is the same with any number.",
        "N",
        minimum=1,
    )

    def __post_init__(self) -> None:
        check_declared(self)
        directions = checked_by_column(
            "monotone", self.monotone, "'up' or 'down'", lambda way: way in ("up", "down")
        )
        self.monotone = directions or None
        if self.min_leaf is not None:
            _check_min_leaf(self.min_leaf)
        if self.points is not None:
            self.points = _checked_points(self.points)
        for name in declarations(TrainOptions):
            value = getattr(self, name)
            # Every algorithm accepts trees=1 and min_gain=0, since they change nothing.
            if value is not None and (name, value) not in (("trees", 1), ("min_gain", 0)):
                self.method.check_option(name)

    @property
    def method(self) -> Algorithm:
        """The record of the algorithm that `algorithm` names."""
        return ALGORITHMS[self.algorithm]

    def with_min_leaf_in_rows(self, n_rows: int) -> TrainOptions:
        """Return the options with a `min_leaf` that is a share turned into rows, rounding up."""
        if self.min_leaf is None or self.min_leaf >= 1:
            return self
        # In floating point, 7% of 100 is a little over 7.
        rows = math.ceil(round(self.min_leaf * n_rows, 6))
        return replace(self, min_leaf=max(rows, 1))


@dataclass(frozen=True)
class TrainingConfig:
    """Everything that a user can say about training, sorted by the stage that it is for."""

    source: SourceOptions
    columns: ColumnOptions
    training: TrainOptions
    validation: object = declare(object, "A labelled table to prune on.", "FILE")
    start_from: Any = declare(
        object, "A tree's source or a model: keep its splits, and count the rows again.", "FILE"
    )
    in_database: bool = declare(
        bool,
        "Train inside DuckDB or PostgreSQL, or on Parquet files, without fetching the rows.",
        default=False,
    )
    teacher: Any = declare(
        object,
        "Train one tree or a scorecard to imitate this model. The table then needs no target.",
        "MODEL",
    )

    def __post_init__(self) -> None:
        options = self.training
        for name in declarations(TrainingConfig):
            if getattr(self, name) is not None and getattr(self, name) is not False:
                options.method.check_option(name)
        if options.prune is not None and self.validation is None:
            raise TreeccError(f"{option_name('prune')} needs a table in {option('validation')}")
        if self.teacher is not None and options.class_weight is not None:
            raise TreeccError(
                f"{option_name('class_weight')} would lead a tree away from its teacher; "
                f"give {option('cutoff')} or {option('cost')} instead"
            )

    @classmethod
    def from_keywords(cls, target: str | int | None, keywords: Mapping[str, Any]) -> TrainingConfig:
        """Check the keywords of `treecc.train`, and sort them by the stage that they are for."""
        check_names(keywords, SourceOptions, ColumnOptions, TrainOptions, cls)
        training = TrainOptions(**fields_of(TrainOptions, keywords))
        columns = ColumnOptions(
            target,
            small_integers_are_categories=training.method.small_integers_are_categories,
            **fields_of(ColumnOptions, keywords),
        )
        source = SourceOptions(**fields_of(SourceOptions, keywords))
        in_database = bool(keywords.get("in_database"))
        return cls(
            source,
            columns,
            training,
            keywords.get("validation"),
            keywords.get("start_from"),
            in_database,
            keywords.get("teacher"),
        )

    @classmethod
    def of_model(cls, model: ModelIR, source: SourceOptions) -> TrainingConfig:
        """Return the configuration that trains a model like this one again."""
        asked = dict(model.origin.options)
        if asked.get("algorithm") not in ALGORITHMS:
            raise TreeccError(
                f"treecc did not train this model, so it cannot train it again; {_SCORE_AS_IT_IS}"
            )
        if model.origin.edited:
            raise TreeccError(
                "this model was edited by hand, so training again gives another tree; "
                + _SCORE_AS_IT_IS
            )
        if asked.pop("repeatable", True) is not True:
            raise TreeccError(
                "this model was trained with a validation table, a teacher or a criterion of your "
                "own, which its file does not hold; use treecc.cross_validate"
            )
        if "start_from" in asked:
            asked["start_from"] = TreeSource(str(asked["start_from"]), "the model's source", True)
        kinds = {feature.name: feature.kind for feature in model.features}
        columns = {
            "task": model.output.task,
            "categorical": [name for name, kind in kinds.items() if kind is Kind.CATEGORY],
            "numeric": [name for name, kind in kinds.items() if kind is Kind.NUMBER],
            "exact": _exact_columns(model),
            "ordered": orders_of(model),
        }
        return cls.from_keywords(
            model.output.name, asked | decision_of(model.output) | columns | asdict(source)
        )

    def recorded_options(self) -> dict[str, Any]:
        """Return the options that a model stores for `of_model`: those that are not defaults.

        It leaves out the threads, on which no model depends, and the decision, which is stored in
        the model's output.
        """
        default, options = vars(TrainOptions()), self.training
        asked = {name: value for name, value in vars(options).items() if value != default[name]}
        asked["algorithm"] = options.algorithm
        asked |= {"weight": self.columns.weight, "group": self.columns.group}
        for name in ("threads", *declarations(DecisionOptions)):
            asked.pop(name, None)
        asked["start_from"] = self.start_from and self.start_from.text
        if callable(options.criterion) or self.validation is not None or self.teacher is not None:
            asked |= {"criterion": None, "repeatable": False}
        return {name: _stored(value) for name, value in asked.items() if value is not None}


def _checked_points(given: Any) -> tuple[int, float, float]:
    """Return a scorecard's scale, from three numbers or from text such as "600:50:20"."""
    with suppress(TypeError, ValueError, OverflowError):
        points, odds, doubling = map(float, given.split(":") if isinstance(given, str) else given)
        has_odds = 1 / MAX_ODDS <= odds <= MAX_ODDS and 1 <= doubling <= MAX_DOUBLING
        if points.is_integer() and abs(points) <= MAX_POINTS and has_odds:
            return int(points), odds, doubling
    raise TreeccError(
        f"{option_name('points')} takes three numbers such as 600, 50 and 20, not {given!r}: "
        f"whole points up to {MAX_POINTS:,}, the odds at those points, "
        f"and the points that double the odds, from 1 to {MAX_DOUBLING:,}"
    )


def orders_of(model: ModelIR) -> dict[str, list[Value]] | None:
    """Return the value of the option `ordered` that gives a model's features their orders."""
    orders = {}
    for feature in model.features:
        is_implied = feature.kind is not Kind.CATEGORY and feature.order == feature.categories
        if feature.order and not is_implied:
            orders[feature.name] = list(feature.order)
    return orders or None


def with_monotone_reversed(model: ModelIR) -> ModelIR:
    """Return the model with its recorded directions reversed, for a new positive label."""
    if not (monotone := model.origin.options.get("monotone")):
        return model
    turned = {column: "down" if way == "up" else "up" for column, way in monotone.items()}
    return model.with_origin(options={**model.origin.options, "monotone": turned})


def _exact_columns(model: ModelIR) -> list[str]:
    """Return the value of the option `exact`: the columns in which letter case matters."""
    texts = [feature for feature in model.features if feature.value_type is ValueType.TEXT]
    names = [feature.name for feature in texts if not feature.parsing.ignore_case]
    labels = model.output.label_texts
    if len({label.lower() for label in labels}) < len(labels):
        names.append(model.output.name)
    return names


def decision_of(output: Output) -> dict[str, Any]:
    """Return the values of the `DecisionOptions` that an output has in force."""
    cutoffs = zip(output.labels, output.cutoffs, strict=False)
    return {
        "cutoff": {label: cutoff for label, cutoff in cutoffs if cutoff is not None} or None,
        "cost": dict(zip(output.labels, output.costs, strict=False)) or None,
        "positive": None if output.positive is None else output.labels[output.positive],
    }


def _stored(value: Any) -> Value | dict[str, Value]:
    """Return an option's value in the plain types that a model's file can hold."""
    if isinstance(value, Mapping):
        return {str(k): v if isinstance(v, str) else float(v) for k, v in value.items()}
    if isinstance(value, tuple):
        return ":".join(str(number).removesuffix(".0") for number in value)
    plain: Value = value.item() if hasattr(value, "item") else value
    return plain


class TrainKeywords(SourceKeywords, total=False):
    """The keywords of `treecc.train`, for type checkers."""

    task: str | None
    categorical: Sequence[str]
    numeric: Sequence[str]
    exact: Sequence[str]
    ordered: Mapping[str, Sequence[Any]] | None
    ignore: Sequence[str]
    weight: str | None
    group: str | None
    algorithm: str
    criterion: str | Impurity | None
    max_depth: int | None
    max_leaves: int | None
    min_leaf: float | None
    min_gain: float
    ccp_alpha: float | None
    monotone: Mapping[str, str] | None
    prune: str | None
    class_weight: Literal["balanced"] | Mapping[Any, float] | None
    cutoff: Mapping[Any, float] | None
    cost: Mapping[Any, float] | None
    positive: Value | None
    trees: int | None
    learning_rate: float | None
    max_splits: int | None
    points: tuple[int, float, float] | None
    seed: int
    threads: int | None
    validation: object
    start_from: object
    teacher: object
    in_database: bool
