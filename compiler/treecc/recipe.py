"""Everything that a user can say about training, sorted by the stage that it is for."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal, TypedDict

from treecc.errors import TreeccError, unknown_name
from treecc.ir import Kind, ModelIR, Value
from treecc.tables.options import ColumnOptions, SourceOptions
from treecc.train.options import ALGORITHMS, Impurity, TrainOptions


class SourceKeywords(TypedDict, total=False):
    format: str | None
    encoding: str | None
    delimiter: str | None
    header: int | None
    names: Sequence[str]
    missing: Sequence[str]
    decimal: str | None
    date_format: str | None
    sheet: str | None
    table: str | None
    query: str | None


class TrainKeywords(SourceKeywords, total=False):
    task: str | None
    categorical: Sequence[str]
    numeric: Sequence[str]
    ignore: Sequence[str]
    weight: str | None
    algorithm: str
    criterion: str | Impurity | None
    max_depth: int | None
    max_leaves: int | None
    min_leaf: int | None
    min_gain: float
    ccp_alpha: float | None
    class_weight: Literal["balanced"] | Mapping[Any, float] | None
    trees: int | None
    learning_rate: float | None
    seed: int
    threads: int | None
    validation: object
    in_database: bool


# Before the name of an option in a model's origin.
_ASKED = "options."


@dataclass(frozen=True)
class Recipe:
    source: SourceOptions
    columns: ColumnOptions
    training: TrainOptions
    validation: object = None  # a labelled table to prune or stop on
    in_database: bool = False  # train from the engine's counts, and fetch no rows

    @classmethod
    def from_keywords(cls, target: str | int | None, keywords: Mapping[str, Any]) -> Recipe:
        _check_names(keywords, TrainKeywords.__annotations__)
        training = TrainOptions(**_fields_of(TrainOptions, keywords))
        columns = ColumnOptions(
            target,
            small_integers_are_categories=training.algorithm == "id3",
            **_fields_of(ColumnOptions, keywords),
        )
        source = SourceOptions(**_fields_of(SourceOptions, keywords))
        in_database = bool(keywords.get("in_database"))
        return cls(source, columns, training, keywords.get("validation"), in_database)

    @classmethod
    def of_model(cls, model: ModelIR, source: SourceOptions) -> Recipe:
        """How to train a model like this one again."""
        asked: dict[str, Any] = {
            name.removeprefix(_ASKED): value
            for name, value in model.origin.items()
            if name.startswith(_ASKED)
        }
        if asked.get("algorithm") not in ALGORITHMS:
            raise TreeccError("treecc did not train this model, so it cannot train it again")
        if asked.pop("repeatable", True) is not True:
            raise TreeccError(
                "this model was trained with a validation table or a criterion of your own, "
                "which its file does not hold; use treecc.cross_validate"
            )
        try:
            asked = {name: _option_value(name, value) for name, value in asked.items()}
        except (TypeError, ValueError):
            raise TreeccError("the training options in this model's origin are damaged") from None
        kinds = {feature.name: feature.kind for feature in model.features}
        columns = {
            "task": model.output.task,
            "categorical": [name for name, kind in kinds.items() if kind is Kind.CATEGORY],
            "numeric": [name for name, kind in kinds.items() if kind is Kind.NUMBER],
        }
        return cls.from_keywords(model.output.name, asked | columns | asdict(source))

    def origin(self) -> dict[str, Value]:
        """What `of_model` needs. The threads are left out, since no model depends on them."""
        default, options = TrainOptions(), self.training
        asked: dict[str, Any] = {
            field.name: getattr(options, field.name)
            for field in fields(options)
            if getattr(options, field.name) != getattr(default, field.name)
        }
        asked |= {"algorithm": options.algorithm, "weight": self.columns.weight, "threads": None}
        if callable(options.criterion) or self.validation is not None:
            asked |= {"criterion": None, "repeatable": False}
        return {_ASKED + name: _stored(value) for name, value in asked.items() if value is not None}


def source_from_keywords(keywords: Mapping[str, Any]) -> SourceOptions:
    _check_names(keywords, SourceKeywords.__annotations__)
    return SourceOptions(**keywords)


def _check_names(keywords: Mapping[str, Any], known: Mapping[str, object]) -> None:
    for name in keywords:
        if name not in known:
            raise unknown_name("option", name, known)


def _fields_of(options: type[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    """None stands for the default."""
    names = (field.name for field in fields(options))
    return {name: keywords[name] for name in names if keywords.get(name) is not None}


def _stored(value: Any) -> Value:
    if isinstance(value, Mapping):
        weights = {str(label): float(weight) for label, weight in value.items()}
        return json.dumps(weights, ensure_ascii=False, sort_keys=True)
    plain: Value = value.item() if hasattr(value, "item") else value
    return plain


def _option_value(name: str, stored: Any) -> Any:
    if name == "class_weight" and stored != "balanced":
        return dict(json.loads(stored))
    return int(stored) if name == "seed" else stored  # a very large seed is saved as text
