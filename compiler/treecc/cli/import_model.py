"""`treecc import`: converts another library's model file, and saves it as a treecc model."""

from __future__ import annotations

import csv
from typing import Any

import click

from treecc._support.text import counted
from treecc.cli.outputs import check_output, deliver
from treecc.cli.terminal import note
from treecc.explain.sizes import leaves_text


@click.command("import")
@click.argument("file")
@click.option("-o", "--output", metavar="FILE", help="The model file. Default: standard output.")
@click.option(
    "--columns",
    metavar="A,B,...",
    help="Your table's column names, as a CSV line. Give them if the model stores no names, or to "
    "restore the spaces that LightGBM turns into underscores.",
)
@click.option(
    "--target",
    metavar="COL",
    help="The name of the predicted column, for diagrams and evaluate. Default: target.",
)
@click.option(
    "--sparse/--dense",
    default=None,
    help="Whether the model was fitted on a sparse matrix, whose zeros XGBoost takes for missing "
    "values. The import asks for this if it needs it.",
)
@click.option(
    "--missing",
    type=float,
    metavar="NUMBER",
    help="The missing= parameter that an XGBoost model was fitted with, which its file lacks.",
)
@click.option(
    "--rounds",
    type=click.Choice(["best", "all"]),
    help="After XGBoost's early stopping, keep the trees up to the best round, or all of them. "
    "Default: best for an estimator's file, all for a Booster's.",
)
@click.option(
    "--category-columns",
    metavar="A,B,...",
    help="The columns that had the pandas dtype category when a LightGBM model was fitted. "
    "The import asks for this if it needs it.",
)
def command(
    file: str, output: str | None, columns: str | None, category_columns: str | None, **options: Any
) -> None:
    """Convert a LightGBM, XGBoost or CatBoost model file, or a nested dict.

    FILE is what save_model wrote, or {feature: {value: subtree or label}} as JSON or as a Python
    literal. Pickles are never loaded: import a scikit-learn model with treecc.import_model.

    \b
    Examples:
      treecc import lightgbm.txt -o model.json
      treecc import xgboost.ubj --columns 'age,monthly fee,plan' -o model.json
    """
    from treecc.importers import import_model
    from treecc.ir.model_json import dumps

    check_output(output)
    model = import_model(
        file, like=_names(columns), category_columns=_names(category_columns), **options
    )
    deliver(dumps(model).encode(), output)
    leaves = leaves_text(model.trees)
    note(
        f"Imported a {model.output.task} model ({model.origin.algorithm}): "
        f"{counted(len(model.trees), 'tree')}, {leaves}, {counted(len(model.features), 'column')}."
    )
    note(f"Checked: {model.origin.checked}.")


def _names(line: str | None) -> list[str] | None:
    """Return the column names in a line of CSV, or None if the option was not given."""
    return None if line is None else next(csv.reader(line.splitlines()), [])
