"""The options that targets take, by keyword. The flags of `treecc compile` are made from these.

They are declared apart from the targets' code, so that `--help` need not load any of it.
"""

from __future__ import annotations

from collections.abc import Sequence

from treecc.errors import TreeccError, option_name
from treecc.options.declarations import Declaration


def _one_or_several(given: Sequence[str]) -> str | Sequence[str]:
    """Return the value of a repeatable flag that was given once, or else all its values."""
    return given[0] if len(given) == 1 else given


def _cells(pairs: Sequence[str]) -> dict[str, str]:
    """Return each feature's cell. A feature's name may hold "=", but a cell's cannot."""
    cells = {}
    for pair in pairs:
        feature, equals_sign, cell = pair.rpartition("=")
        if not equals_sign:
            raise TreeccError(
                f"{option_name('cells')} takes FEATURE=CELL, such as age=C2, not {pair!r}"
            )
        cells[feature] = cell
    return cells


STRICT = {"strict": Declaration(bool, "Refuse missing values and unseen categories.")}
MINIMAL = {"minimal": Declaration(bool, "Write only what a prediction needs.")}
PACKAGE = {"package": Declaration(str, "The package, or in C# the namespace.", "NAME")}
CLASS_NAME = {"class_name": Declaration(str, "The class. Default: the file's name.", "NAME")}
TREE = {"tree": Declaration(int, "Which tree of an ensemble, counted from 0.", "N")}

_LABEL = {"label": Declaration(object, "Give this label's probability alone.", "LABEL")}
_RETURNS = {
    "returns": Declaration(
        list,
        "label (the default), probabilities, leaf, reason, or a scorecard's points. "
        "Asking for several needs --from.",
        "WHAT",
        parse=_one_or_several,
    ),
}
_RENAME = {
    "columns": Declaration(
        dict, "A column that has another name.", "FEATURE=COLUMN", flag="--rename"
    )
}
_MAX_DEPTH = {"max_depth": Declaration(int, "Draw the tree down to this depth.", "N")}
_ALL_ROUTES = {"all_routes": Declaration(bool, "Also show routes that no training row took.")}

EMBEDDED_C = STRICT | MINIMAL | {"prefix": Declaration(str, "The prefix of public names.", "NAME")}
C = EMBEDDED_C | {
    "embedded": Declaration(bool, "Write for microcontrollers, as --to embedded does.")
}

SQL = {
    "dialect": Declaration(
        str,
        "sqlite, duckdb, postgres, mysql, spark, sqlserver, bigquery, snowflake, "
        "clickhouse or trino.",
        "NAME",
    ),
    # `indb.sql_schema` turns these two into a schema, because no backend opens a database.
    "url": Declaration(str, "Fit the SQL to a table of this database.", "URL"),
    "like": Declaration(
        object, "The table to fit the SQL to. Default: the one in --from.", "TABLE"
    ),
    "table": Declaration(str, "Write a whole SELECT from this table.", "TABLE", flag="--from"),
    "view": Declaration(str, "Write a CREATE VIEW. Needs --from.", "NAME"),
    "replace": Declaration(bool, "Replace the view if it exists."),
    "dbt_macro": Declaration(str, "Write a dbt macro.", "NAME"),
    **_RETURNS,
    "alias": Declaration(str, "The table alias to put before each column.", "NAME"),
    "column": Declaration(str, "The result's name. Default: prediction.", "NAME"),
    "name_case": Declaration(str, "Write all names in upper or lower case.", "CASE"),
    "text_columns": Declaration(bool, "The table keeps numbers or dates as text."),
    **_LABEL,
    **_RENAME,
    **STRICT,
    **TREE,
}

EXCEL = {
    "references": Declaration(str, "Refer to cells (the default) or to names.", "KIND"),
    "cells": Declaration(dict, "Where a column is.", "FEATURE=CELL", flag="--cell", parse=_cells),
    "separator": Declaration(str, "The list separator, ',' or ';'.", "CHAR"),
    "decimal": Declaration(str, "The decimal mark. Default: ',' with the separator ';'.", "CHAR"),
    "indent": Declaration(bool, "Put each branch on a line of its own."),
    **_RETURNS,
    **_LABEL,
    **_RENAME,
    **STRICT,
}

ONNX = STRICT | _RENAME
RULES = TREE | _ALL_ROUTES | {"format": Declaration(str, "text, markdown or csv.", "NAME")}
REPORT = TREE | _MAX_DEPTH | _ALL_ROUTES
PICTURE = REPORT | {"whole": Declaration(bool, "Draw all of a tree that is too large for a slide.")}
