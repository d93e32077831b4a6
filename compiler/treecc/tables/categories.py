"""Changing a typed table's categories: their order, and values that no row has."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from treecc._support.text import series
from treecc.errors import TreeccError, option_name, unknown_name
from treecc.ir import Feature, Kind, Value, ValueType
from treecc.ir.parsing import parse_cell
from treecc.options.training import TrainingConfig
from treecc.tables.conversion import Cells
from treecc.tables.dataset import MISSING_CODE, Column, Dataset, check_categories

_MAX_VALUES_NAMED = 5


def recoded(column: Column, feature: Feature, other: Feature) -> Column:
    """Return a column of `feature` in the codes of `other`, to which some values may be unseen."""
    if feature.categories == other.categories:
        return column
    unseen = len(other.categories)
    codes = [other.codes.get(category, unseen) for category in feature.categories]
    return np.array([*codes, unseen, MISSING_CODE], np.int32)[column]


def widened(feature: Feature, cells: Iterable[object]) -> Feature:
    """Return the feature with those of these cells that are of its type added to its categories."""
    values = (parse_cell(feature, cell) for cell in cells)
    typed = {v for v in values if v is not None and ValueType.of((v,)) is feature.value_type}
    categories = tuple(sorted(typed.union(feature.categories)))
    check_categories(feature.name, len(categories))
    if categories == feature.categories:
        return feature
    return replace(feature, categories=categories, order=())  # the new ones have no place in it


def with_orders(dataset: Dataset, config: TrainingConfig) -> Dataset:
    """Give each column the order that the user lists, or that the table declares."""
    asked = config.columns.ordered or {}
    names = [feature.name for feature in dataset.features]
    for name in asked:
        if name not in names:
            raise unknown_name(f"feature in {option_name('ordered')}", name, names)
    # `pd.cut` declares an order, but is often used just to get a branch for each band.
    declared = {} if config.training.method.has_branch_per_value else dataset.orders
    features, columns = list(dataset.features), list(dataset.columns)
    for position, feature in enumerate(features):
        if feature.name in asked:
            wider = _in_order(feature, asked[feature.name])
        elif feature.name in declared and feature.kind is Kind.CATEGORY:
            wider = widened(feature, declared[feature.name])
            wider = replace(wider, order=tuple(_listed(wider, declared[feature.name])))
        else:
            continue
        columns[position] = recoded(columns[position], feature, wider)
        features[position] = _with_every_value_listed(wider, columns[position])
        columns[position] = recoded(columns[position], wider, features[position])
    return replace(dataset, features=tuple(features), columns=tuple(columns))


def declared_orders(columns: Mapping[str, Cells]) -> dict[str, list[Any]]:
    """Return the categories, lowest first, of each column that is an ordered pandas categorical."""
    return {
        name: list(cells.categories)
        for name, cells in columns.items()
        if isinstance(cells, pd.Categorical) and cells.ordered
    }


def _listed(feature: Feature, cells: Sequence[object]) -> dict[Value, None]:
    """Return the categories that these cells stand for, in order, as the keys of a dict."""
    values = (parse_cell(feature, cell) for cell in cells)
    return dict.fromkeys(value for value in values if value is not None and value in feature.codes)


def _in_order(feature: Feature, cells: Sequence[object]) -> Feature:
    """Return the feature with the order that the user listed. Refuse a listing that is faulty."""
    name = option_name("ordered")
    if feature.is_ordered:
        raise TreeccError(f"{name} is for categories, but {feature.name!r} is a {feature.kind}")
    feature = widened(feature, cells)
    order: dict[Value, None] = {}
    for cell in cells:
        if not (value := _listed(feature, [cell])):
            raise TreeccError(f"{name} lists {cell!r}, which {feature.name!r} cannot hold")
        if value.keys() <= order.keys():
            raise TreeccError(f"{name} lists {cell!r} twice for {feature.name!r}")
        order |= value
    return replace(feature, order=tuple(order))


def _with_every_value_listed(feature: Feature, column: Column) -> Feature:
    """Return the feature with only its ordered categories. Refuse a column that holds another."""
    codes = [0, 1] if feature.kind is Kind.BOOLEAN else np.unique(column[column >= 0]).tolist()
    held = (feature.categories[code] for code in codes)
    if unlisted := sorted(set(held).difference(feature.order)):
        named = list(map(repr, unlisted[:_MAX_VALUES_NAMED]))
        if len(unlisted) > len(named):
            named.append(f"{len(unlisted) - len(named):,} more")
        raise TreeccError(
            f"column {feature.name!r} holds {series(named, 'and')}, which "
            f"{option_name('ordered')} does not list"
        )
    return replace(feature, categories=tuple(sorted(feature.order)))
