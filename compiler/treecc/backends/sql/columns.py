"""Reads each tested column as the model would, in the plainest SQL that its type allows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from treecc.backends.sql import literals
from treecc.backends.sql.categories import read_categories
from treecc.backends.sql.cells import Cells
from treecc.backends.sql.conditions import SqlColumn, any_of
from treecc.backends.sql.datetimes import read_datetimes
from treecc.backends.sql.dialects import SQLITE
from treecc.backends.sql.numbers import read_numbers
from treecc.backends.sql.schema import TEXTUAL, Storage, TableColumn
from treecc.backends.sql.syntax import Dialect
from treecc.ir import Kind, ModelIR

VALUE_PREFIX = "value_of_"  # of the name that holds a column's parsed text
_MAX_VALUE_NAME = 50
# SQLite compares each constant with all the others when it prepares a query, which for this many
# takes 0.1 s. Above that, each threshold is put inside a call of ifnull(), to hide it.
_MANY_THRESHOLDS = 4000


@dataclass(frozen=True)
class SqlInputs:
    """Where the features are."""

    dialect: Dialect
    stored: Mapping[str, TableColumn]  # by feature
    qualifier: str  # goes before each column's name
    text_columns: bool  # a column of unknown type is likely to be text
    # By feature, the column of an earlier SELECT that holds its parsed text.
    already_parsed: Mapping[str, str] = field(default_factory=dict)

    def name_of(self, feature: str) -> str:
        """Return the name in SQL of a feature's column."""
        column = self.stored[feature]
        name = literals.identifier(self.dialect, column.name)
        return self.qualifier + (name if column.needs_quotes else column.name)


def read_columns(model: ModelIR, inputs: SqlInputs) -> dict[str, SqlColumn]:
    """Return how to read the column of each tested feature."""
    thresholds = model.thresholds
    has_many_thresholds = sum(map(len, thresholds.values())) > _MANY_THRESHOLDS
    hides_constants = has_many_thresholds and inputs.dialect.name == SQLITE.name
    columns: dict[str, SqlColumn] = {}
    for feature in model.tested_features:
        name, stored = feature.name, inputs.stored[feature.name]
        expects_text = inputs.text_columns or stored.storage in TEXTUAL
        cells = Cells(inputs.dialect, feature, stored, inputs.name_of(name), expects_text)
        if feature.is_ordered:
            is_number = feature.kind is Kind.NUMBER
            ordered = read_numbers(cells, thresholds[name]) if is_number else read_datetimes(cells)
            form = "ifnull({0}, 0)" if hides_constants else "{0}"
            columns[name] = replace(ordered, threshold_form=form)
        else:
            columns[name] = read_categories(cells)
        if name in inputs.already_parsed:
            columns[name] = columns[name].read_from(inputs.already_parsed[name])
    return columns


def guards(columns: Mapping[str, SqlColumn], inputs: SqlInputs) -> list[str]:
    """Return the conditions under which a row cannot be read."""
    # SQLite finds the other columns of a row sooner once it has read the last.
    names = list(columns)[::-1] if inputs.dialect.name == SQLITE.name else list(columns)
    holds_text = []
    for name in names:
        stored = inputs.stored[name]
        if not stored.is_enforced and stored.storage not in (Storage.ANY, *TEXTUAL):
            holds_text.append(f"{inputs.name_of(name)} >= ''")  # quicker than typeof()
    conditions = [f"{any_of(holds_text)} /* text among numbers */"] if holds_text else []
    conditions += [guard for name in names if (guard := columns[name].guard)]
    return _without_repeated_comments(conditions)


def _without_repeated_comments(conditions: Sequence[str]) -> list[str]:
    """Return the conditions, less any closing comment that the one before has just made."""
    shortened, previous = [], ""
    for condition in conditions:
        comment = condition[condition.rfind(" /*") :] if condition.endswith("*/") else ""
        shortened.append(condition.removesuffix(comment) if comment == previous else condition)
        previous = comment
    return shortened


def value_names(features: Iterable[str]) -> dict[str, str]:
    """Return a plain name for each feature's parsed text, such as value_of_income."""
    names: dict[str, str] = {}
    for number, feature in enumerate(features, 1):
        name = VALUE_PREFIX + feature.lower().replace(" ", "_")
        is_plain = name.isascii() and name.isidentifier() and len(name) <= _MAX_VALUE_NAME
        if not is_plain or name in names.values() or feature[0].isdigit():
            name = f"{VALUE_PREFIX}{number}"
        names[feature] = name
    return names
