"""The tree that training starts from: reading it, and fitting the table's columns to its tests."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from treecc.backends import compile_model
from treecc.errors import TreeccError, option_name
from treecc.ir import Kind, ModelIR
from treecc.ir.model_json import load
from treecc.ir.parsing import ISO_8601
from treecc.ir.tree_source import Skeleton, TreeSource
from treecc.options.reading import ColumnOptions
from treecc.options.training import TrainingConfig
from treecc.tables.categories import recoded, widened
from treecc.tables.dataset import Dataset

_MAX_SOURCE_BYTES = 50_000_000  # Python's parser takes a hundred times that much memory


def read_start(given: object) -> TreeSource:
    """From the path of a source or of a model, or from a `Model`."""
    if isinstance(given, TreeSource):
        return given
    model, name = getattr(given, "ir", None), "the model's source"
    if isinstance(given, str | os.PathLike):
        name = repr(os.fspath(given))
        try:
            with Path(given).open("rb") as stream:
                data = stream.read(_MAX_SOURCE_BYTES + 1)
            text = data[:_MAX_SOURCE_BYTES].decode(json.detect_encoding(data))
        except OSError as error:
            raise TreeccError(f"cannot read {name}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise TreeccError(f"{name} is not UTF-8 text; save it as that") from None
        if text.lstrip().startswith("{"):
            model, name = load(given), f"the source of {name}"
        elif len(data) > _MAX_SOURCE_BYTES:
            raise TreeccError(f"{name} is larger than the limit of 50 MB for a tree's source")
        else:
            return TreeSource(text, name)
    if not isinstance(model, ModelIR):
        kind = type(given).__name__
        raise TreeccError(f"{option_name('start_from')} takes a path or a Model, not {kind}")
    return TreeSource(compile_model(model, "source"), name, is_from_model=True)


def typed_as_tested(config: TrainingConfig) -> ColumnOptions:
    """A column that is only ever tested for equal values holds categories, such as codes."""
    columns, ordered, coded = config.columns, set(), set()
    for column, operator, operands, _ in config.start_from.comparisons():
        if operator == "in":
            is_date = any(
                "-" in text and re.fullmatch(ISO_8601, text) for text in map(str, operands)
            )
            if not (is_date or any(isinstance(value, bool) for value in operands)):
                coded.add(column)
        elif operands and not isinstance(operands[0], str):
            ordered.add(column)
    settled = {*columns.categorical, *columns.numeric, *columns.ignore, columns.target}
    # Only id3 would otherwise read numbers as categories.
    numeric = ordered - settled if columns.small_integers_are_categories else set()
    categorical = (*columns.categorical, *sorted(coded - ordered - settled))
    return replace(columns, categorical=categorical, numeric=(*columns.numeric, *sorted(numeric)))


def starting_point(
    dataset: Dataset, config: TrainingConfig, testable: Collection[str] | None = None
) -> tuple[Dataset, Skeleton | None]:
    source: TreeSource | None = config.start_from
    if source is None:
        return dataset, None
    if source.is_from_model:
        dataset = _with_categories_of(source, dataset)
    features = (dataset if testable is None else dataset.only(testable)).features
    return dataset, source.skeleton(features, dataset.output)


def _with_categories_of(source: TreeSource, dataset: Dataset) -> Dataset:
    """A category that no row has this time keeps its route."""
    tested: dict[str, set[object]] = {}
    for column, _, operands, _ in source.comparisons():
        tested.setdefault(column, set()).update(operands)
    features, columns = list(dataset.features), list(dataset.columns)
    for position, feature in enumerate(features):
        if feature.kind is Kind.CATEGORY and not feature.order:
            features[position] = widened(feature, tested.get(feature.name, ()))
            columns[position] = recoded(columns[position], feature, features[position])
    return replace(dataset, features=tuple(features), columns=tuple(columns))
