"""`treecc import`."""

from __future__ import annotations

import csv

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
    help="Your table's column names, as a CSV line. For a model that has none, and for LightGBM, "
    "which stores an underscore in place of each space.",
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
    "values. Default: dense.",
)
def command(
    file: str, output: str | None, columns: str | None, target: str | None, sparse: bool | None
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
    names = None if columns is None else next(csv.reader(columns.splitlines()), [])
    model = import_model(file, like=names, target=target, sparse=sparse)
    deliver(dumps(model).encode(), output)
    leaves = leaves_text(model.trees)
    note(
        f"Imported a {model.output.task} model ({model.origin.algorithm}): "
        f"{counted(len(model.trees), 'tree')}, {leaves}, {counted(len(model.features), 'column')}."
    )
    note(f"Checked: {model.origin.checked}.")
