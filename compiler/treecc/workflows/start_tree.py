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
from treecc.ir import Kind, ModelIR, Value
from treecc.ir.model_json import load
from treecc.ir.parsing import ISO_8601
from treecc.ir.tree_source import Skeleton, TreeSource
from treecc.options.reading import ColumnOptions
from treecc.options.training import TrainingConfig
from treecc.tables.categories import recoded, widened
from treecc.tables.dataset import Dataset

_MAX_SOURCE_BYTES = 50_000_000  # Python's parser takes a hundred times that much memory


def read_start(given: object) -> TreeSource:
    """Return the source that `start_from` gives: a path to a source or a model, or a `Model`."""
    if isinstance(given, TreeSource):
        return given
    model = getattr(given, "ir", None)
    name = "the model's source"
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


def column_types_from_source(config: TrainingConfig) -> ColumnOptions:
    """Return the column options with the types that the source's tests imply.

    A column that is only ever tested for equal values holds categories, such as codes. One that is
    compared with a number by size holds numbers.
    """
    tested_by_size, tested_for_equality = set(), set()
    for column, operator, operands, _ in config.start_from.comparisons():
        if operator == "in":
            if not any(map(_is_date_or_boolean, operands)):
                tested_for_equality.add(column)
        elif operands and not isinstance(operands[0], str):
            tested_by_size.add(column)
    columns = config.columns
    settled = {*columns.categorical, *columns.numeric, *columns.ignore, columns.target}
    categorical = sorted(tested_for_equality - tested_by_size - settled)
    # Numbers need declaring only where they would otherwise be read as categories.
    numeric = sorted(tested_by_size - settled) if columns.small_integers_are_categories else []
    return replace(
        columns,
        categorical=(*columns.categorical, *categorical),
        numeric=(*columns.numeric, *numeric),
    )


def _is_date_or_boolean(operand: Value) -> bool:
    text = str(operand)
    return isinstance(operand, bool) or ("-" in text and re.fullmatch(ISO_8601, text) is not None)


def starting_point(
    dataset: Dataset, config: TrainingConfig, testable: Collection[str] | None = None
) -> tuple[Dataset, Skeleton | None]:
    """Return the table, and the skeleton of the tree to start from, if there is one.

    The tree may test only the `testable` columns, or any if that is None.
    """
    source: TreeSource | None = config.start_from
    if source is None:
        return dataset, None
    if source.is_from_model:
        dataset = _with_categories_of(source, dataset)
    features = (dataset if testable is None else dataset.only(testable)).features
    return dataset, source.skeleton(features, dataset.output)


def _with_categories_of(source: TreeSource, dataset: Dataset) -> Dataset:
    """Return the table with every category that the source names, even if no row has it now."""
    tested: dict[str, set[object]] = {}
    for column, _, operands, _ in source.comparisons():
        tested.setdefault(column, set()).update(operands)
    features, columns = list(dataset.features), list(dataset.columns)
    for position, feature in enumerate(features):
        if feature.kind is Kind.CATEGORY and not feature.order:
            features[position] = widened(feature, tested.get(feature.name, ()))
            columns[position] = recoded(columns[position], feature, features[position])
    return replace(dataset, features=tuple(features), columns=tuple(columns))
