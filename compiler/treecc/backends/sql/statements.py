"""Puts SQL expressions into a SELECT, a view or a dbt macro."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from treecc._support.templating import render
from treecc.backends.header import header_lines
from treecc.backends.sql import literals
from treecc.backends.sql.syntax import Dialect
from treecc.errors import TreeccError
from treecc.ir import ModelIR

MACRO_QUALIFIER = "\0"  # stands where a macro's alias goes; users' text cannot hold it


class Level(NamedTuple):
    """One SELECT, which adds columns to those of the level before it."""

    columns: dict[str, str]  # SQL by name
    is_fenced: bool = False  # so that the planner computes them once, however often they are used


def select(
    dialect: Dialect,
    levels: Sequence[Level],
    table: str,
    alias: str | None,
    *,
    as_ctes: bool,
    hidden: Collection[str] = (),
) -> str:
    """Return the query in which each level selects from the one before it.

    The alias names every level, as the tests may use it. CTEs read from the top down, but SQL
    Server allows none in a subquery. The `hidden` columns are left out if the engine can do that.
    """
    source, query, ctes = table, "", []
    for number, level in enumerate(levels):
        if number and as_ctes:
            source = f"treecc_step_{number}"
            ctes.append(f"{source} AS (\n{query}\n)")
        elif number:
            source, alias = f"(\n{query}\n)", alias or "scored"
        kept = "*"
        if hidden and dialect.all_columns_except and level is levels[-1]:
            names = (literals.identifier(dialect, name) for name in hidden)
            kept = dialect.all_columns_except.format(", ".join(names))
        query = render(
            "sql/select.sql.jinja",
            kept=kept,
            columns={literals.identifier(dialect, n): sql for n, sql in level.columns.items()},
            source=f"{source} AS {alias}" if alias else source,
            fence=dialect.fence if level.is_fenced else "",
        ).rstrip("\n")
    return f"WITH {', '.join(ctes)}\n{query}" if ctes else query


def statement(model: ModelIR, query: str, create: str = "") -> str:
    """Return the query under the model's header, and after `create` if that is given."""
    # Drivers look for % even in a comment, and scripts are often split at each semicolon.
    header = [line.replace("%", " percent").replace(";", ",") for line in header_lines(model)]
    return render("sql/statement.sql.jinja", header=header, create=create, select=query)


def macro(model: ModelIR, name: str, expression: str) -> str:
    """Return a dbt macro that gives the expression. The header is a comment that dbt drops."""
    if not (name.isascii() and name.isidentifier()):
        raise TreeccError(f"{name!r} cannot be a dbt macro's name; use letters, digits and _")
    escaped = re.sub(rf"\{{(?=[{{%#{MACRO_QUALIFIER}])", "{{ '{' }}", expression)
    body = escaped.replace(MACRO_QUALIFIER, "{{ t }}")
    return render("sql/dbt_macro.sql.jinja", header=header_lines(model), name=name, body=body)
