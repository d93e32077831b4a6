"""Picks how each feature's column is read."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from treecc.backends.sql.categories import category_column
from treecc.backends.sql.dialect import Dialect
from treecc.backends.sql.moments import moment_column
from treecc.backends.sql.ordered import OrderedColumn, number_column
from treecc.backends.sql.stages import Stages
from treecc.ir import Kind, ModelIR
from treecc.ir.cells import missing_values
from treecc.lowering import Condition
from treecc.lowering.thresholds import thresholds_of

Speller = Callable[[Condition], str]

_LONG_READING = 100  # characters besides the column's name
_MANY_THRESHOLDS = 4000  # SQLite's time to prepare grows with their square: 0.1 s here


def spellers(
    model: ModelIR, dialect: Dialect, columns: Mapping[str, str], readings: Stages
) -> dict[str, Speller]:
    """For each tested feature, the function that spells a condition on it.

    SQLite needs many calls for what others do in one. Those readings go into `readings`.
    """
    thresholds = thresholds_of(model)
    many_thresholds = sum(map(len, thresholds.values())) > _MANY_THRESHOLDS
    spelt: dict[str, Speller] = {}
    long: dict[str, tuple[str, OrderedColumn]] = {}
    for feature in model.tested_features:
        name, column = feature.name, columns[feature.name]
        if not feature.is_ordered:
            spelt[name] = category_column(dialect, feature, column).condition
            continue
        if feature.kind is Kind.NUMBER:
            ordered = number_column(dialect, feature, column, sorted(thresholds[name]))
        else:
            ordered = moment_column(dialect, feature, column)
        ordered = ordered.without(missing_values(feature))
        if many_thresholds:
            ordered = replace(ordered, constant=dialect.numbers.uncached)
        spelt[name] = ordered.condition
        if dialect.moments.are_text and len(ordered.quick.replace(column, "")) > _LONG_READING:
            long[_value_name(name, long)] = name, ordered
    if long:
        references = readings.add({key: ordered.clean for key, (_, ordered) in long.items()})
        for key, (name, ordered) in long.items():
            spelt[name] = replace(ordered, clean=references[key], quick=references[key]).condition
    return spelt


def _value_name(feature_name: str, taken: Collection[str]) -> str:
    name = f"value_of_{feature_name.lower()}".replace(" ", "_")
    usable = name.isascii() and name.isidentifier() and name not in taken
    return name if usable else f"value_{len(taken) + 1}"
