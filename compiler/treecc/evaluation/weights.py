"""Chooses the column of row weights that a table is scored with."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Literal

from treecc.errors import unknown_name
from treecc.explain.user_settings import weight_column
from treecc.ir import ModelIR

WeightOption = str | Literal[False] | None
"""A column's name; None for the column that the model was trained with; False for no weights."""


def choose_weight(
    asked: WeightOption, models: Sequence[ModelIR], columns: Collection[str]
) -> str | None:
    """Return which of a table's `columns` holds the weights, or None if every row counts once.

    A column that the user names must be there. A model's own is used only if the table has it,
    since a table of the whole population needs none.
    """
    if asked is False:
        return None
    if asked is not None:
        if (found := find_column(str(asked), columns)) is None:
            raise unknown_name("column", asked, columns)
        return found
    remembered = (find_column(name, columns) for name in map(weight_column, models) if name)
    return next(filter(None, remembered), None)


def find_column(name: str, columns: Collection[str]) -> str | None:
    """Return the column of this name, or the only one that differs from it just by case."""
    if name in columns:
        return name
    alike = [column for column in columns if column.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else None
