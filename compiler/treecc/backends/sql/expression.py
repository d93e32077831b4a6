"""Writes a model as one SQL expression: it reads the columns, walks the trees and scores."""

from __future__ import annotations

import re
from collections.abc import Mapping

from treecc.backends.sql.bindings import Bindings
from treecc.backends.sql.cases import CaseWriter, null_if_any
from treecc.backends.sql.columns import SqlInputs, guards, read_columns, value_names
from treecc.backends.sql.conditions import SqlColumn
from treecc.backends.sql.scorecard import reasons_sql, total_sql
from treecc.backends.sql.scores import ResultWriter
from treecc.backends.sql.syntax import Dialect
from treecc.errors import TreeccError
from treecc.explain.scorecard import ScorecardView
from treecc.ir import ModelIR
from treecc.lowering.passes import Preserve, optimise

_PRESERVED: dict[str, Preserve] = {
    "label": "labels",
    "probabilities": "probabilities",
    "leaf": "leaves",
    "points": "probabilities",
    "reason": "leaves",
}
_DEPTH_OF_STAGES = 2  # an ensemble's stages fill the parser's stack like this many CASEs
# Spark compiles an expression to Java, whose methods hold 64 KB. It has no compiler for zip_with.
_INTERPRETED = (
    "zip_with(array(0), array(0), (treecc_a, treecc_b) ->"
    " /* makes Spark interpret the model, which is too large to compile */\n{0}\n)[0]"
)
# SQL Server's names and constants. Keywords, which are written in capitals, do not match.
_NAME_OR_CONSTANT = re.compile(r"\[(?:[^]]|]])*]|'(?:[^']|'')*'|\b[a-z\d][\w.]*(?:(?<=e)[-+]\d+)?")


def expression(
    model: ModelIR, inputs: SqlInputs, returns: str, *, strict: bool, position: int | None = None
) -> str:
    """Return SQL for one result: "label", "leaf", "probabilities", "points" or "reason".

    The leaf is the first tree's, and the last two are a scorecard's. `position` picks one label's
    probability or total. Without it, the probabilities come as an array.
    """
    dialect = inputs.dialect
    trained, model = model, optimise(model, preserve=_PRESERVED[returns], strict=strict)
    in_use = [*(column.name for column in inputs.stored.values()), inputs.qualifier[1:]]
    parsed_values = Bindings(dialect, in_use)
    columns = read_columns(model, inputs)
    if dialect.binding.of_columns:
        columns |= _parsed_once(columns, parsed_values)
    refusals = guards(columns, inputs)

    is_one_case = model.is_single_tree or returns == "leaf"
    max_depth = dialect.limits.case_depth
    if not model.is_single_tree:
        max_depth -= _DEPTH_OF_STAGES
    if parsed_values.stage_names or (refusals and not is_one_case):
        max_depth -= 1
    cases = CaseWriter(model, columns, strict, max_depth, dialect.limits.stage_leaves)
    bindings = Bindings(dialect, [*in_use, *parsed_values.stage_names])
    results = ResultWriter(dialect, cases, bindings)
    if returns == "label":
        text = results.prediction()
    elif returns == "leaf":
        text = results.leaf(model.trees[0])
    elif returns == "points":
        text = f"({total_sql(dialect, cases, position or 0)})"
    elif returns == "reason":
        text = reasons_sql(dialect, cases, bindings, ScorecardView(trained))
    else:
        text = results.probabilities(position)
    text = parsed_values.around(null_if_any(refusals, text, is_one_case=is_one_case))
    if dialect.limits.compiled_leaves and model.n_leaves > dialect.limits.compiled_leaves:
        text = _INTERPRETED.format(text)
    _check_size(dialect, text)
    return text


def _parsed_once(columns: Mapping[str, SqlColumn], bindings: Bindings) -> dict[str, SqlColumn]:
    """Bind the values of the columns that are parsed, and return those columns as bound."""
    values = {name: column.parsed.value for name, column in columns.items() if column.parsed}
    if not values:
        return {}
    names = value_names(values)
    references = bindings.add({names[name]: value for name, value in values.items()})
    return {name: columns[name].read_from(references[names[name]]) for name in values}


def _check_size(dialect: Dialect, text: str) -> None:
    """Refuse an expression that has more names and constants than the engine takes."""
    limit = dialect.limits.names_and_constants
    if limit and len(text) > limit:
        count = len(_NAME_OR_CONSTANT.findall(text))
        if count > limit:
            raise too_large(
                f"{dialect.title} takes an expression", limit, count, "names and constants"
            )


def too_large(what: str, limit: int, size: int, unit: str) -> TreeccError:
    """Return the error for SQL that passes one of the engine's limits on size."""
    return TreeccError(
        f"{what} of at most {limit:,} {unit}, and this model needs {size:,}; "
        "train fewer or smaller trees"
    )
