"""The `Row` of a statically typed program: which columns it has, and what type holds each."""

from __future__ import annotations

from enum import Enum, auto

from treecc.ir import Feature, Kind, ModelIR, ValueType
from treecc.ir.features import EXACT_INTEGERS

# A row of more fields would be slow to copy, and too large for a Java class to fill.
MAX_FIELDS = 1_000
_UNSAFE_IN_COMMENT = "\\*?"  # with these, text could end a comment or start an escape


class ColumnType(Enum):
    """The type of a row's field, which each language maps to one of its own."""

    NUMBER = auto()
    INTEGER = auto()
    BOOLEAN = auto()
    TEXT = auto()
    DATE = auto()
    WALL_CLOCK = auto()  # a timestamp without a time zone
    INSTANT = auto()


def column_type(feature: Feature) -> ColumnType:
    """Return the type of the field that holds a column."""
    if feature.kind is Kind.DATE:
        return ColumnType.DATE
    if feature.kind is Kind.TIMESTAMP:
        return ColumnType.INSTANT if feature.time_zone else ColumnType.WALL_CLOCK
    match feature.value_type:
        case ValueType.TEXT:
            return ColumnType.TEXT
        case ValueType.BOOLEAN:
            return ColumnType.BOOLEAN
        case ValueType.FLOAT:
            return ColumnType.NUMBER
        case ValueType.INTEGER:
            double_would_round = any(abs(int(c)) >= EXACT_INTEGERS for c in feature.categories)
            return ColumnType.TEXT if double_would_round else ColumnType.INTEGER


def is_too_wide(model: ModelIR) -> bool:
    """Return whether the model has too many features for a row to hold them all."""
    return len(model.features) > MAX_FIELDS


def row_features(model: ModelIR) -> tuple[Feature, ...]:
    """Return the columns that get a field: all, so that training again leaves the row the same."""
    return model.tested_features if is_too_wide(model) else model.features


def unit_note(feature: Feature) -> str:
    """Return a comment that names the unit of a column's numbers, or "" if they have none."""
    unit = feature.parsing.unit
    if unit is None:
        return ""
    if unit.is_percent:
        return "a fraction, so 8.9% is 0.089"
    symbol = "".join(c for c in unit.symbol if c.isprintable() and c not in _UNSAFE_IN_COMMENT)
    return f"in {symbol}"
