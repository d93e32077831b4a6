"""`treecc compile`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from treecc.backends import TARGET_BY_SUFFIX, TARGETS, check_options, compile_model
from treecc.cli.options import decision_options, load_model
from treecc.cli.outputs import check_output, deliver
from treecc.errors import TreeccError, unknown_name
from treecc.options.training import DecisionOptions

_IMAGES = ("png", "pdf")
_RULE_FORMATS = {".txt": "text", ".md": "markdown", ".csv": "csv"}
_TARGET_BY_SUFFIX = TARGET_BY_SUFFIX | {f".{name}": name for name in _IMAGES}


@click.command("compile")
@click.argument("model_path", metavar="MODEL")
@click.option(
    "--to",
    "target",
    metavar="TARGET",
    help=f"{', '.join([*TARGETS, *_IMAGES])}. Default: from the suffix of -o.",
)
@click.option("-o", "--output", metavar="FILE", help="Default: standard output.")
@click.option(
    "--strict",
    is_flag=True,
    default=None,
    help="Code: refuse missing values and unseen categories.",
)
@click.option(
    "--dialect",
    metavar="NAME",
    help="SQL: sqlite, duckdb, postgres, mysql, spark, sqlserver, bigquery or snowflake.",
)
@click.option("--url", metavar="URL", help="SQL: fit it to a table of this database.")
@click.option("--like", metavar="TABLE", help="SQL: the table to fit. Default: that of --from.")
@click.option("--from", "table", metavar="TABLE", help="SQL: a whole SELECT from this table.")
@click.option("--view", metavar="NAME", help="SQL: a CREATE VIEW; needs --from.")
@click.option("--replace", is_flag=True, default=None, help="SQL: replace the view if it exists.")
@click.option("--dbt-macro", metavar="NAME", help="SQL: a dbt macro.")
@click.option(
    "--returns",
    metavar="WHAT",
    multiple=True,
    help="SQL: label (the default), probabilities, leaf or reason. Repeat it with --from.",
)
@click.option("--label", metavar="LABEL", help="SQL, Excel: this label's probability alone.")
@click.option("--alias", metavar="NAME", help="SQL: the table alias to put before each column.")
@click.option(
    "--rename",
    "columns",
    metavar="FEATURE=COLUMN",
    multiple=True,
    help="SQL, Excel: a column with another name.",
)
@click.option("--column", metavar="NAME", help="SQL: the result's name. Default: prediction.")
@click.option("--name-case", metavar="CASE", help="SQL: write all names in upper or lower case.")
@click.option(
    "--text-columns",
    is_flag=True,
    default=None,
    help="SQL: the table keeps numbers or dates as text.",
)
@click.option("--references", metavar="KIND", help="Excel: cells (the default) or names.")
@click.option(
    "--cell", "cells", metavar="FEATURE=CELL", multiple=True, help="Excel: where a column is."
)
@click.option("--separator", metavar="CHAR", help="Excel: the list separator, ',' or ';'.")
@click.option("--decimal", metavar="CHAR", help="Excel: the decimal mark. Default: ',' with ';'.")
@click.option("--indent", is_flag=True, default=None, help="Excel: a line for each branch.")
@click.option("--minimal", is_flag=True, default=None, help="Python: only predict(row).")
@click.option("--package", metavar="NAME", help="Java, Go: the package.")
@click.option("--class-name", metavar="NAME", help="Java: the class. Default: the file's name.")
@click.option("--prefix", metavar="NAME", help="C: what the public names start with.")
@click.option("--tree", type=int, metavar="N", help="Which tree of an ensemble, from 0.")
@click.option("--max-depth", type=int, metavar="N", help="Diagrams: cut the tree at this depth.")
@click.option(
    "--whole", is_flag=True, default=None, help="Pictures: all of a tree too large for a slide."
)
@click.option(
    "--all-routes",
    is_flag=True,
    default=None,
    help="Diagrams and rules: also the routes that no training row took.",
)
@click.option("--format", metavar="NAME", help="Rules: text, markdown or csv.")
@decision_options
def command(
    model_path: str,
    decision: DecisionOptions,
    target: str | None,
    output: str | None,
    **options: Any,
) -> None:
    """Compile a model to code, a query or a diagram.

    \b
    Examples:
      treecc compile model.json --to python -o predict.py
      treecc compile model.json --to sql --dialect postgres --from customers
      treecc compile model.json --to sql --url sqlite:///shop.db --like customers
      treecc compile model.json --to rules
      treecc compile model.json --max-depth 3 -o tree.svg
    """

    suffix = Path(output or "").suffix.lower()
    target = _target(target, suffix)
    check_output(output, inputs=[model_path])
    model = load_model(model_path, decision)
    if target == "java" and suffix == ".java" and options["class_name"] is None:
        options["class_name"] = Path(output or "").stem  # javac insists
    if target == "rules" and options["format"] is None:
        options["format"] = _RULE_FORMATS.get(suffix)
    features = list(model.feature_named)
    options["columns"] = dict(_renaming(pair, features) for pair in options["columns"]) or None
    options["cells"] = dict(_cell(pair) for pair in options["cells"]) or None
    returns = options["returns"]
    options["returns"] = returns[0] if len(returns) == 1 else returns or None
    given = {name: value for name, value in options.items() if value is not None}
    if target == "sql" and given.keys() & {"url", "like"}:
        from treecc.indb.sql_schema import fitted_options

        given = fitted_options(given)
    if target in _IMAGES:
        from treecc.backends.diagram.dot import emit, render_image

        check_options(emit, target, given)
        deliver(render_image(model, target, **given), output)
    else:
        deliver(compile_model(model, target, **given).encode(), output)


def _target(named: str | None, suffix: str) -> str:
    by_suffix = _TARGET_BY_SUFFIX.get(suffix)
    if named in (None, "dot") and by_suffix in _IMAGES:
        return by_suffix
    # A file's suffix, such as js or py, is also a name for its target.
    target = _TARGET_BY_SUFFIX.get(f".{named}", named) or by_suffix
    if target is None:
        raise TreeccError(f"say what to compile to with --to: {', '.join([*TARGETS, *_IMAGES])}")
    if target not in (*TARGETS, *_IMAGES):
        raise unknown_name("target", target, [*TARGETS, *_IMAGES])
    return target


def _renaming(pair: str, features: list[str]) -> tuple[str, str]:
    """Either name may hold "=", so the feature is the longest that the pair starts with."""
    fitting = [name for name in features if pair.startswith(f"{name}=")]
    if fitting:
        feature = max(fitting, key=len)
        return feature, pair[len(feature) + 1 :]
    if "=" not in pair:
        raise TreeccError(f"--rename takes FEATURE=COLUMN, not {pair!r}")
    raise unknown_name("feature", pair.partition("=")[0], features)


def _cell(pair: str) -> tuple[str, str]:
    feature, equals, cell = pair.rpartition("=")
    if not equals:
        raise TreeccError(f"--cell takes FEATURE=CELL, such as age=C2, not {pair!r}")
    return feature, cell
