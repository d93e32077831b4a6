"""`treecc verify`: run the generated code, and compare it with the model."""

from __future__ import annotations

import sys

import click

from treecc.backends import RUNNABLE
from treecc.cli.options import GroupedCommand, decision_options, load_model, source_options
from treecc.cli.progress import progress_bar
from treecc.cli.terminal import printable
from treecc.options.reading import SourceOptions
from treecc.options.training import DecisionOptions


@click.command("verify", cls=GroupedCommand)
@click.argument("model_file", metavar="MODEL")
@click.argument("data", required=False)
@click.option(
    "--url", metavar="URL", help="Run the SQL on this database: on --table, or in temporary tables."
)
@click.option(
    "--to",
    "targets",
    metavar="TARGET",
    multiple=True,
    help=f"{', '.join(RUNNABLE)} or a SQL dialect. Default: all that can run here.",
)
@click.option(
    "--artifact",
    "artifacts",
    metavar="FILE",
    multiple=True,
    help="Run this generated file instead of compiling afresh. With --table, it may name a view.",
)
@click.option(
    "--dialect", metavar="NAME", help="The dialect of a .sql file, if its name does not tell."
)
@click.option(
    "--returns",
    type=click.Choice(["label", "probabilities", "leaf"]),
    help="What the .sql file in --artifact returns. Default: label.",
)
@click.option(
    "--label",
    metavar="LABEL",
    help="The label whose probability a .sql file returns. Default: the one that it matches.",
)
@click.option("--column", metavar="NAME", help="The answer's column in a SELECT or a view.")
@click.option("--strict", is_flag=True, help="Check code that is compiled with --strict.")
@decision_options
@source_options
def command(
    model_file: str,
    decision: DecisionOptions,
    data: str | None,
    url: str | None,
    targets: tuple[str, ...],
    artifacts: tuple[str, ...],
    dialect: str | None,
    returns: str | None,
    label: str | None,
    column: str | None,
    strict: bool,
    source: SourceOptions,
) -> None:
    """Run the generated code and compare it with the model.

    The rows are those of DATA, if given, and generated ones that reach every leaf, sit on and
    next to every threshold, and hold missing and unseen values. With --url and --table, and no
    DATA, the SQL runs on that table itself, read-only. Exits 1 if any row differs.

    \b
    Examples:
      treecc verify model.json
      treecc verify model.json churn.csv --to excel
      treecc verify model.json --url postgresql://me@localhost/shop --table customers
      treecc verify out/model.json --artifact out/predict.py --artifact out/predict.sqlite.sql
    """
    if (returns or label or column) and not artifacts:
        raise click.UsageError("--returns, --label and --column describe an --artifact")
    from treecc.verification.verifier import verify

    model = load_model(model_file, decision)
    with progress_bar() as stages:
        stages.start("Verifying")
        report = verify(
            model,
            data,
            source,
            targets=targets,
            artifacts=artifacts,
            dialect=dialect,
            returns=returns or ("label" if label is None else "probabilities"),
            label=label,
            column=column,
            url=url,
            strict=strict,
        )
    print(printable(str(report)))
    if not report.ok:
        sys.exit(1)
