"""`treecc predict`: writes a table's rows with their predictions."""

from __future__ import annotations

import sys
from contextlib import nullcontext

import click

from treecc._support.files import replacing
from treecc.cli.options import GroupedCommand, decision_options, load_model, source_options
from treecc.cli.outputs import check_output
from treecc.options.reading import SourceOptions
from treecc.options.training import DecisionOptions


@click.command("predict", cls=GroupedCommand)
@click.argument("model_path", metavar="MODEL")
@click.argument("data")
@click.option("-o", "--output", metavar="FILE", help="Where to write. Default: standard output.")
@click.option("--proba", is_flag=True, help="Add each label's probability.")
@click.option("--explain", is_flag=True, help="Add each row's leaf, and the reasons in words.")
@click.option("--contributions", is_flag=True, help="Add each feature's exact SHAP value.")
@click.option("--label", metavar="LABEL", help="The label that --contributions explains.")
@click.option("--column", metavar="NAME", default="prediction", help="The new column's name.")
@decision_options
@source_options
def command(
    model_path: str,
    data: str,
    output: str | None,
    proba: bool,
    explain: bool,
    contributions: bool,
    label: str | None,
    column: str,
    decision: DecisionOptions,
    source: SourceOptions,
) -> None:
    """Write the rows of DATA as CSV, each with its prediction.

    DATA is a file, - for standard input, or a database URL. It is read by the model's column
    types, a batch at a time, and needs only the columns that the model tests.

    \b
    Examples:
      treecc predict model.json new.csv -o scored.csv
      treecc predict model.json new.xlsx --proba --explain
      treecc predict model.json sqlite:///shop.db --table customers
    """
    from treecc.workflows.predict import PredictionColumns, write_predictions

    check_output(output)
    model = load_model(model_path, decision)
    added = PredictionColumns(model, column, proba, explain, contributions, label)
    is_printed = output is None or output == "-"
    with nullcontext(sys.stdout.buffer) if is_printed else replacing(str(output)) as stream:
        write_predictions(data, source, added, stream)
