"""A table's columns as plain data, and which of them holds each feature."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from treecc.backends.sql import literals
from treecc.backends.sql.syntax import Dialect
from treecc.errors import TreeccError, option, unknown_name
from treecc.ir import ModelIR


class Storage(Enum):
    """What a column's type means for reading it."""

    ANY = auto()  # not known, so it may be any usual type
    INTEGER = auto()
    DECIMAL = auto()  # fractions, but no NaN
    FLOAT = auto()
    FLOAT32 = auto()
    BOOLEAN = auto()
    TEXT = auto()
    PADDED_TEXT = auto()
    PRINTABLE = auto()  # such as an enum: text once it is cast
    DATE = auto()
    TIMESTAMP = auto()
    NANOSECONDS = auto()  # a timestamp that is finer than the model's
    INSTANT = auto()
    UNREADABLE = auto()


NUMERIC = frozenset({Storage.INTEGER, Storage.DECIMAL, Storage.FLOAT, Storage.FLOAT32})
TEXTUAL = frozenset({Storage.TEXT, Storage.PADDED_TEXT, Storage.PRINTABLE})
TEMPORAL = frozenset({Storage.DATE, Storage.TIMESTAMP, Storage.NANOSECONDS, Storage.INSTANT})


class TableColumn(NamedTuple):
    """What is known about a column of the user's table."""

    name: str
    storage: Storage = Storage.ANY
    type_name: str = ""  # for messages
    needs_quotes: bool = True
    is_enforced: bool = True  # an ordinary SQLite table takes text into a column of any type


# The first that matches a type's name, which has lost its arguments and attributes.
_STORAGES = {
    r".*\]|(array|struct|map|union|list|jsonb?|variant|object|interval|geo\w+)\b.*"
    r"|tuple|row|\w*blob|bytea|bytes|\w*binary|image": Storage.UNREADABLE,
    r"u?(tiny|small|medium|big|huge)?int(eger)?\d*|year": Storage.INTEGER,
    r"(big)?(decimal|numeric)\d*|number": Storage.DECIMAL,
    r"double( precision)?|float64": Storage.FLOAT,
    r"real|float(32)?": Storage.FLOAT32,
    r"bool(ean)?|bit": Storage.BOOLEAN,
    r"n?varchar|character varying|(tiny|medium|long)?text|string": Storage.TEXT,
    r"n?char(acter)?|bpchar": Storage.PADDED_TEXT,
    r"date(32)?": Storage.DATE,
    r"timestamp(tz|_l?tz| with time zone)|datetimeoffset": Storage.INSTANT,
    r"timestamp.*|(small)?datetime(2|64)?": Storage.TIMESTAMP,
}
_OWN_STORAGES = {
    "postgres": {"numeric": Storage.FLOAT, "bit": Storage.PRINTABLE},  # numeric has a NaN
    "duckdb": {"bit": Storage.PRINTABLE, "timestamp_ns": Storage.NANOSECONDS},
    "mysql": {"timestamp": Storage.INSTANT, "char": Storage.TEXT},
    "spark": {"timestamp": Storage.INSTANT},
    "bigquery": {"timestamp": Storage.INSTANT},
    "sqlserver": {
        "float": Storage.FLOAT,
        "text": Storage.PRINTABLE,
        "money": Storage.DECIMAL,
        "smallmoney": Storage.DECIMAL,
    },
    "snowflake": {"float": Storage.FLOAT},
}


def typed_column(dialect: Dialect, name: str, type_name: str) -> TableColumn:
    """Return a column, given the engine's own name for its type."""
    # ClickHouse wraps a type, as in Nullable(DateTime('UTC')), and names the zone of an instant.
    bare = re.sub(r"^((nullable|lowcardinality)\()+", "", type_name.lower())
    if re.match(r"datetime(64)?\(.*'", bare):
        return TableColumn(name, Storage.INSTANT, type_name)
    bare = re.sub(r"(?s)\(.*\)|\)+$| (unsigned|zerofill|collate|character set).*", "", bare)
    usual = (storage for pattern, storage in _STORAGES.items() if re.fullmatch(pattern, bare))
    own = _OWN_STORAGES.get(dialect.name, {})
    return TableColumn(name, own.get(bare) or next(usual, Storage.PRINTABLE), type_name)


def matching_columns(
    model: ModelIR, dialect: Dialect, schema: Sequence[TableColumn], renamed: Mapping[str, str]
) -> dict[str, TableColumn]:
    """Return each tested feature's column: that of its name, or the only one in another case."""
    wanted = _wanted_names(model, renamed)
    exact = {column.name: column for column in schema}
    found = {}
    for feature in model.tested_features:
        name = wanted[feature.name]
        if name in exact:
            found[feature.name] = exact[name]
            continue
        key = literals.folded(dialect, name).casefold()
        fitting = [column for column in schema if column.name.casefold() == key]
        rivals = {n for n in wanted.values() if literals.folded(dialect, n).casefold() == key}
        if len(fitting) != 1 or len(rivals) > 1:
            cause = unknown_name("column", name, exact) if not fitting else _ambiguous(name)
            raise TreeccError(f"{cause}; say which column holds it with {option('columns')}")
        found[feature.name] = fitting[0]
    return found


def assumed_columns(
    model: ModelIR, dialect: Dialect, renamed: Mapping[str, str]
) -> dict[str, TableColumn]:
    """Return the columns of a table that was not seen. Refuse names that the engine confuses."""
    wanted = _wanted_names(model, renamed)
    # An untested namesake matters too: a loader renames one of the two, maybe the tested one.
    namesakes: dict[str, set[str]] = {}
    for name in wanted.values():
        namesakes.setdefault(literals.folded(dialect, name), set()).add(name)
    columns = {f.name: TableColumn(wanted[f.name]) for f in model.tested_features}
    for column in columns.values():
        alike = namesakes[literals.folded(dialect, column.name)]
        literals.require_distinct(dialect, sorted(alike), "columns")
    return columns


def _wanted_names(model: ModelIR, renamed: Mapping[str, str]) -> dict[str, str]:
    """Return the name of each feature's column."""
    for name in renamed:
        if name not in model.feature_named:
            raise unknown_name("feature", name, model.feature_named)
    return {name: renamed.get(name, name) for name in model.feature_named}


def _ambiguous(name: str) -> str:
    return f"no column is named {name!r}, and in another case the name is ambiguous"
