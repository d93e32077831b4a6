"""SQL: a bare expression, or the SELECT, view or dbt macro around it."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence

from treecc.backends.sql import literals, statements
from treecc.backends.sql.columns import SqlInputs, read_columns, value_names
from treecc.backends.sql.dialects import dialect_named
from treecc.backends.sql.expression import too_large
from treecc.backends.sql.results import COLUMN_NAMES, Results
from treecc.backends.sql.schema import TableColumn, assumed_columns, matching_columns
from treecc.backends.sql.statements import Level
from treecc.backends.sql.syntax import Dialect
from treecc.errors import TreeccError, option, option_name, unknown_name
from treecc.ir import ModelIR, Value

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
    """Return the model as SQL, fitted to the names and types in `schema` if there is one.

    `columns` maps features to the table's names for them, and `column` names the first result.
    """
    engine = dialect_named(dialect)
    wanted = [returns] if isinstance(returns, str) else list(dict.fromkeys(returns))
    if dbt_macro is not None and (table, view, alias) != (None, None, None):
        raise TreeccError(
            "a dbt macro is a bare expression that takes its alias as an argument; "
            f"drop {option_name('table')}, {option_name('view')} and {option_name('alias')}"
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
    if table is not None and alias is None:
        alias = _alias_for_namesake(table, stored.values())
    alias = None if alias is None else literals.identifier(engine, recased(alias))
    qualifier = f"{alias}." if alias else ""
    if dbt_macro is not None:
        qualifier = statements.MACRO_QUALIFIER
    results = Results(
        model, SqlInputs(engine, stored, qualifier, text_columns), wanted, label, tree, strict
    )
    if table is None:
        text = results.expression(wanted[0])
        if dbt_macro is not None:
            text = statements.macro(model, dbt_macro, text)
        return _finished(engine, text)

    names = {each: recased(COLUMN_NAMES[each]) for each in wanted}
    if column is not None:
        names[wanted[0]] = recased(column)
    parsing, inputs = _parsing_level(model, results.inputs, recased)
    levels = dataclasses.replace(results, inputs=inputs).levels(names, recased)
    if parsing.columns:
        levels.insert(0, parsing)
    added = [name for level in levels for name in level.columns if name not in names.values()]
    _require_free(engine, [*names.values(), *added], taken)
    source = literals.qualified(engine, recased(table) if schema is None else table)
    as_ctes = len(wanted) > 1 or bool(parsing.columns)
    query = statements.select(
        engine, levels, source, alias, as_ctes=as_ctes, hidden=parsing.columns
    )
    if view is None:
        return _finished(engine, statements.statement(model, query))
    limit = engine.limits.view_characters
    if limit and len(query) > limit:
        raise too_large(f"{engine.title} takes a view", limit, len(query), "characters")
    create = engine.replace_view if replace else "CREATE VIEW {0} AS"
    create = create.format(literals.qualified(engine, recased(view)))
    return _finished(engine, statements.statement(model, query, create))


def _alias_for_namesake(table: str, columns: Collection[TableColumn]) -> str | None:
    """Return an alias if a column is named like its table, which BigQuery takes for the row."""
    name = literals.name_parts(table)[-1]
    return name if any(column.name.lower() == name.lower() for column in columns) else None


def _parsing_level(
    model: ModelIR, inputs: SqlInputs, recased: Callable[[str], str]
) -> tuple[Level, SqlInputs]:
    """Return a first SELECT that parses each column of text once, and the inputs after it.

    An engine without `* EXCEPT` would show those values in the result. If it can name them inside
    the expression instead, it does, and the level has no columns.
    """
    dialect = inputs.dialect
    if dialect.binding.of_columns and not dialect.all_columns_except:
        return Level({}), inputs
    columns = read_columns(model, inputs)
    values = {name: column.parsed.value for name, column in columns.items() if column.parsed}
    names = {feature: recased(name) for feature, name in value_names(values).items()}
    level = Level({names[feature]: value for feature, value in values.items()}, is_fenced=True)
    quoted = {feature: literals.identifier(dialect, name) for feature, name in names.items()}
    return level, dataclasses.replace(inputs, already_parsed=quoted)


def _require_free(dialect: Dialect, names: Sequence[str], taken: Collection[str]) -> None:
    """Refuse a new column whose name the table, or another new column, already has."""
    in_use = {literals.folded(dialect, name) for name in taken}
    for name in names:
        if literals.folded(dialect, name) in in_use:
            raise TreeccError(
                f"the table already has a column {name!r}; name the result with {option('column')}"
            )
        in_use.add(literals.folded(dialect, name))


def _finished(dialect: Dialect, text: str) -> str:
    """Return the text with one line end, or raise an error if the engine takes none so long."""
    limit = dialect.limits.query_bytes
    if limit and len(text.encode()) > limit:
        raise too_large(f"{dialect.title} takes a query", limit, len(text.encode()), "bytes")
    return text.rstrip("\n") + "\n"
