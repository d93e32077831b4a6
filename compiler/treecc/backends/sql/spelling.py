"""A dialect's quoting and readings, for code that writes queries of its own."""

from __future__ import annotations

from treecc.backends.sql import emit, literals
from treecc.backends.sql.dialects import dialect_named
from treecc.ir import ModelIR, Value


class DialectSpelling:
    def __init__(self, dialect: str) -> None:
        self._dialect = dialect_named(dialect)

    def identifier(self, name: str) -> str:
        return literals.identifier(self._dialect, name)

    def literal(self, value: Value) -> str:
        return literals.value(self._dialect, value)

    def as_text(self, operand: str) -> str:
        return self._dialect.texts.cast.format(f"({operand})")

    def as_double(self, operand: str) -> str:
        return self._dialect.numbers.cast.format(f"({operand})")

    def without_nan(self, double: str) -> str:
        return self._dialect.numbers.clean.format(double)

    def by_bytes(self, text: str) -> str:
        return self._dialect.texts.exact.format(text)

    def prediction(self, model: ModelIR) -> str:
        return emit(model, dialect=self._dialect.name)
