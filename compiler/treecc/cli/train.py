"""`treecc train`: train a model on a table, and save it."""

from __future__ import annotations

import click

from treecc.cli.options import GroupedCommand, all_columns_option, trace_option, training_options
from treecc.cli.outputs import check_output
from treecc.cli.progress import progress_bar
from treecc.cli.terminal import note
from treecc.options.training import TrainingConfig


@click.command("train", cls=GroupedCommand)
@click.option("-o", "--output", metavar="FILE", help="The model file. Default: standard output.")
@training_options
@all_columns_option
@trace_option
def command(
    data: str, config: TrainingConfig, output: str | None, all_columns: bool, trace: bool
) -> None:
    """Train a model on a table and save it.

    DATA is a file, - for standard input, or a database URL with --table or --query.

    \b
    Examples:
      treecc train churn.csv --target churned -o model.json
      treecc train tennis.csv --algorithm id3 -o model.json
      treecc train sqlite:///shop.db --table orders --target late --max-leaves 12 -o model.json
    """
    from treecc.cli.summary import summary_text, training_sections
    from treecc.ir.model_json import dumps, save
    from treecc.workflows.train import TrainingTable, cost_of_edits, fit

    check_output(output)
    with progress_bar() as stages:
        model, table = fit(data, config, stages.start("Training"))
    for remark in table.report.notes:
        note(remark)
    sections = training_sections(data, table.report, model, all_columns=all_columns, trace=trace)
    if isinstance(table, TrainingTable) and table.start:
        sections["Edits"] = cost_of_edits(model, table, config.training)
    if output is None or output == "-":
        click.echo(dumps(model), nl=False)
        note(summary_text(sections))
    else:
        save(model, output)
        click.echo(summary_text(sections | {"File": [output]}))
