"""A table inside a database engine, with helpers to write SQL for it and to query it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import pandas as pd

from treecc.backends.sql import literals
from treecc.backends.sql.schema import TableColumn, typed_column
from treecc.backends.sql.syntax import Dialect, TrainingFunctions
from treecc.ir import Value

T = TypeVar("T")

_MAX_RESULT_COLUMNS = 500  # PostgreSQL returns at most 1,664


@dataclass(frozen=True)
class Engine:
    """A table in its engine.

    Its SQL comes from the SQL backend, so training reads cells just as the compiled model will.
    """

    dialect: Dialect
    fetch: Callable[[str], pd.DataFrame]
    query: str  # a SELECT of the table's rows, which is only ever used as a subquery
    known_types: dict[str, str] = field(default_factory=dict)  # shared with its filtered copies
    # Goes around a subquery's column, so that a filter on it does not compute it a second time.
    computed_once: str = "{0}"

    @property
    def functions(self) -> TrainingFunctions:
        """The dialect's SQL functions that only training needs."""
        assert self.dialect.training is not None
        return self.dialect.training

    @property
    def table(self) -> str:
        """The SQL for the table, to follow FROM."""
        # The line break ends any comment that the user's query ends in.
        return f"({self.query}\n) AS given"

    def where(self, condition: str) -> Engine:
        """Return the same table with only the rows that meet a condition."""
        return replace(self, query=f"SELECT * FROM {self.table} WHERE {condition}")

    def identifier(self, name: str) -> str:
        return literals.identifier(self.dialect, name)

    def literal(self, value: Value) -> str:
        return literals.value(self.dialect, value)

    def double(self, number: float) -> str:
        """Return a number as an expression of the engine's 64-bit float type."""
        return self.as_double(self.literal(float(number)))

    def as_double(self, operand: str) -> str:
        return self.dialect.numbers.cast.format(f"({operand})")

    def as_text(self, operand: str) -> str:
        return self.dialect.texts.cast.format(f"({operand})")

    def column_names(self) -> list[str]:
        return list(map(str, self.fetch(f"SELECT * FROM {self.table} LIMIT 0").columns))

    def column_types(self, names: Sequence[str]) -> dict[str, str]:
        """Return the type name of each column. It asks about a row of NULLs, and reads no data."""
        no_rows = f"(SELECT * FROM {self.table} LIMIT 0) AS no_rows"
        new = [name for name in names if name not in self.known_types]
        types = [self.functions.type_name.format(f"no_rows.{self.identifier(n)}") for n in new]
        found = self._one_row(types, f"(SELECT 1) AS one LEFT JOIN {no_rows} ON TRUE")
        self.known_types.update(zip(new, (str(each).lower() for each in found), strict=True))
        return {name: self.known_types[name] for name in names}

    def schema(self, names: Sequence[str]) -> list[TableColumn]:
        """Return these columns with their types, as the SQL backend takes them."""
        return [typed_column(self.dialect, *each) for each in self.column_types(names).items()]

    def aggregates(self, expressions: Sequence[str]) -> list[float]:
        """Return the values of aggregate expressions over the whole table, with NaN for NULL."""
        values = self._one_row(list(map(self.as_double, expressions)), self.table)
        return [float("nan" if value is None else value) for value in values]

    def _one_row(self, expressions: Sequence[str], table: str) -> list[Any]:
        """Return the values of expressions that give one row, in as many queries as that takes."""
        values = []
        for batch in batches(expressions, _MAX_RESULT_COLUMNS):
            values += self.fetch(f"SELECT {aliased(batch, 'a')} FROM {table}").iloc[0].tolist()
        return values


def batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    """Yield the items in runs of `size`."""
    return (items[start : start + size] for start in range(0, len(items), size))


def aliased(expressions: Sequence[str], prefix: str) -> str:
    """Return a select list whose columns are named by `prefix` and a number, from 0."""
    return ", ".join(f"{each} AS {prefix}{i}" for i, each in enumerate(expressions))
