"""SQL: a bare expression, or the SELECT, view or dbt macro around it."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping, Sequence

from treecc._support.templating import render
from treecc.backends.header import header_lines
from treecc.backends.sql import literals
from treecc.backends.sql.columns import SqlInputs
from treecc.backends.sql.dialects import Dialect, dialect_named
from treecc.backends.sql.results import COLUMN_NAMES, Level, Results
from treecc.backends.sql.schema import TableColumn, assumed_columns, matching_columns
from treecc.errors import TreeccError, option, option_name, unknown_name
from treecc.ir import ModelIR, Value

_MACRO_QUALIFIER = "\0"  # stands where a macro's alias goes; users' text cannot hold it
_NAME_CASES: dict[str, Callable[[str], str]] = {"upper": str.upper, "lower": str.lower}


def emit(
    model: ModelIR,
    *,
    dialect: str | None = None,
    table: str | None = None,
    view: str | None = None,
    replace: bool = False,
    dbt_macro: str | None = None,
    returns: str | Sequence[str] = "label",
    label: Value | None = None,
    tree: int | None = None,
    alias: str | None = None,
    columns: Mapping[str, str] | None = None,
    column: str | None = None,
    name_case: str | None = None,
    strict: bool = False,
    text_columns: bool = False,
    schema: Sequence[TableColumn] | None = None,
) -> str:
    """`columns` maps features to the table's names for them; `column` names the first result.

    The SQL is fitted to the names and types in `schema`, if there is one.
    """
    engine = dialect_named(dialect)
    wanted = [returns] if isinstance(returns, str) else list(dict.fromkeys(returns))
    if dbt_macro is not None and (table, view, alias) != (None, None, None):
        raise TreeccError(
            "a dbt macro takes its alias as an argument, "
            f"and no {option('table')} or {option('view')}"
        )
    if table is None and (view, column) != (None, None):
        raise TreeccError(
            f"{option_name('view')} and {option_name('column')} need {option('table')}"
        )
    if table is None and len(wanted) > 1:
        raise TreeccError(f"an expression has one result; for several, give {option('table')}")
    if isinstance(schema, str):
        raise TreeccError(f"a schema goes before the table, as in {option('table', 'sales.t')}")
    if replace and view is None:
        raise TreeccError(f"{option_name('replace')} needs {option('view')}")
    if name_case is not None and name_case not in _NAME_CASES:
        raise unknown_name(f"{option_name('name_case')} value", name_case, _NAME_CASES)

    recased = _NAME_CASES[name_case] if name_case else str
    if schema is None:
        renamed = {**{name: recased(name) for name in model.feature_named}, **(columns or {})}
        stored = assumed_columns(model, engine, renamed)
        taken = [*renamed.values(), recased(model.output.name)]
    else:
        stored = matching_columns(model, engine, schema, columns or {})
        taken = [each.name for each in schema]
    alias = None if alias is None else literals.identifier(engine, recased(alias))
    qualifier = _MACRO_QUALIFIER if dbt_macro is not None else f"{alias}." if alias else ""
    inputs = SqlInputs(engine, stored, qualifier, text_columns)
    results = Results(model, inputs, wanted, label, tree, strict)
    if table is None:
        text = results.expression(wanted[0])
        return _finished(engine, text if dbt_macro is None else _macro(dbt_macro, text))

    names = {each: recased(COLUMN_NAMES[each]) for each in wanted}
    names |= {} if column is None else {wanted[0]: recased(column)}
    levels = results.levels(names, recased)
    added = [name for level in levels for name in level.columns if name not in names.values()]
    _require_free(engine, [*names.values(), *added], taken)
    source = literals.qualified(engine, recased(table) if schema is None else table)
    select = _select(engine, levels, source, alias, as_ctes=len(wanted) > 1)
    if view is None:
        return _finished(engine, _statement(model, "", select))
    if (limit := engine.max_view_characters) and len(select) > limit:
        raise _too_long(f"{engine.title} takes a view", limit, len(select), "characters")
    create = engine.replace_view if replace else "CREATE VIEW {0} AS"
    create = create.format(literals.qualified(engine, recased(view)))
    return _finished(engine, _statement(model, create, select))


def _require_free(dialect: Dialect, names: Sequence[str], taken: Collection[str]) -> None:
    in_use = {literals.folded(dialect, name) for name in taken}
    for name in names:
        if literals.folded(dialect, name) in in_use:
            raise TreeccError(
                f"the table already has a column {name!r}; name the result with {option('column')}"
            )
        in_use.add(literals.folded(dialect, name))


def _select(
    dialect: Dialect, levels: Sequence[Level], table: str, alias: str | None, *, as_ctes: bool
) -> str:
    """Each level selects from the one before it. An alias names them all, as tests may use it.

    CTEs read from the top down, but SQL Server allows none in a subquery.
    """
    source, select, ctes = table, "", []
    for number, level in enumerate(levels):
        if number and as_ctes:
            source = f"treecc_step_{number}"
            ctes.append(f"{source} AS (\n{select}\n)")
        elif number:
            source, alias = f"(\n{select}\n)", alias or "scored"
        select = render(
            "sql/select.sql.jinja",
            columns={literals.identifier(dialect, n): sql for n, sql in level.columns.items()},
            source=f"{source} AS {alias}" if alias else source,
            fence=dialect.fence if level.is_fenced else "",
        ).rstrip("\n")
    return f"WITH {', '.join(ctes)}\n{select}" if ctes else select


def _statement(model: ModelIR, create: str, select: str) -> str:
    # Drivers look for % even in a comment, and scripts are often split at each semicolon.
    header = [line.replace("%", " percent").replace(";", ",") for line in header_lines(model)]
    return render("sql/statement.sql.jinja", header=header, create=create, select=select)


def _macro(name: str, text: str) -> str:
    if not (name.isascii() and name.isidentifier()):
        raise TreeccError(f"a dbt macro's name has only letters, digits and _, unlike {name!r}")
    inert = re.sub(rf"\{{(?=[{{%#{_MACRO_QUALIFIER}])", "{{ '{' }}", text)
    body = inert.replace(_MACRO_QUALIFIER, "{{ t }}")
    return render("sql/dbt_macro.sql.jinja", name=name, body=body)


def _finished(dialect: Dialect, text: str) -> str:
    if dialect.max_bytes and (size := len(text.encode())) > dialect.max_bytes:
        raise _too_long(f"{dialect.title} takes a query", dialect.max_bytes, size, "bytes")
    return text.rstrip("\n") + "\n"


def _too_long(what: str, limit: int, size: int, unit: str) -> TreeccError:
    return TreeccError(
        f"{what} of at most {limit:,} {unit}, and this model needs {size:,}; "
        "train fewer or smaller trees"
    )
