"""A feature's column in a table, and the pieces of SQL that reading it as text takes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from treecc.backends.sql import literals
from treecc.backends.sql.conditions import among
from treecc.backends.sql.dialects import SQLITE
from treecc.backends.sql.schema import TEXTUAL, Storage, TableColumn
from treecc.backends.sql.syntax import Dialect
from treecc.errors import TreeccError, option
from treecc.ir import Feature

# The commonest of the grammar's spellings of missing. The others are refused.
_USUAL_NA_TOKENS = ("na", "n/a", "nan", "null", "none", "?", "-", "#n/a")


@dataclass(frozen=True)
class Cells:
    """The column that holds a feature."""

    dialect: Dialect
    feature: Feature
    stored: TableColumn
    column: str  # its name in SQL
    expects_text: bool  # its type is text, or the user says that it may be

    @property
    def storage(self) -> Storage:
        return self.stored.storage

    @property
    def is_unknown(self) -> bool:
        """Whether the column's type is not known."""
        return self.storage is Storage.ANY

    @property
    def may_be_text(self) -> bool:
        return self.is_unknown or self.storage in TEXTUAL

    @property
    def text(self) -> str:
        """SQL for the cell as text."""
        is_text = self.storage in (Storage.TEXT, Storage.PADDED_TEXT)
        return self.column if is_text else self.dialect.texts.cast.format(self.column)

    @property
    def trimmed(self) -> str:
        """SQL for the cell as text, without padding."""
        if self.feature.is_ordered and self.dialect.name == SQLITE.name:
            return f"TRIM({self.text}, char(32, 9))"  # spaces and tabs
        return self.dialect.texts.trim.format(self.text)

    @property
    def is_text(self) -> str:
        """The condition that the cell is text, rather than a typed value."""
        return self.dialect.texts.is_text.format(self.column)

    def is_present(self, *, has_nan: bool = False) -> str:
        """Return the condition that the cell is no spelling of missing.

        A column that is expected to be text may have the usual ones, and not only training's.
        """
        tokens = self.feature.parsing.missing
        extra: tuple[str, ...] = _USUAL_NA_TOKENS if self.expects_text else ()
        if has_nan:
            extra += self.dialect.numbers.nan_texts
        if not extra:
            return self.among(self.trimmed, ("", *tokens), negated=True)
        # Some engines lower only ASCII letters.
        lowered = [form for t in tokens for form in (t.lower(), t.encode().lower().decode())]
        return self.among(f"LOWER({self.trimmed})", ("", *lowered, *extra), negated=True)

    def among(self, operand: str, texts: Iterable[str], *, negated: bool = False) -> str:
        """Return the condition that `operand` is one of the texts."""
        return among(operand, list(map(self.quoted, dict.fromkeys(texts))), negated=negated)

    def quoted(self, text: str) -> str:
        return literals.text(self.dialect, text)

    def matches(self, text: str, pattern: str) -> str:
        """Return the condition that a regular expression is found in `text`."""
        assert self.dialect.texts.matches is not None
        return self.dialect.texts.matches.format(text, self.quoted(pattern))

    def wrong_type(self, expected: str) -> TreeccError:
        """Return the error for a column whose type cannot hold the feature."""
        return TreeccError(
            f"column {self.stored.name!r} has the type {self.stored.type_name}, which cannot hold "
            f"{expected}; convert it in a view, or name another with {option('columns')}"
        )
