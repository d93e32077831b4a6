"""`treecc build`: train, compile, run what was compiled, and only then write it."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from treecc.cli.options import GroupedCommand, all_columns_option, trace_option, training_options
from treecc.cli.outputs import check_replaceable
from treecc.cli.progress import progress_bar
from treecc.cli.terminal import note, printable
from treecc.options.training import TrainingConfig


@click.command("build", cls=GroupedCommand)
@click.option(
    "-o", "--output", metavar="DIR", default="out", help="The folder to write to. Default: out."
)
@click.option(
    "--dialect",
    "dialects",
    metavar="NAME",
    multiple=True,
    help="SQL for this engine too, beside SQLite's. Repeatable.",
)
@training_options
@click.option(
    "--test", metavar="FILE", help="Estimate the accuracy on this table, such as a later one."
)
@click.option("--no-estimate", is_flag=True, help="Skip the accuracy estimate, which trains again.")
@all_columns_option
@trace_option
def command(
    data: str,
    config: TrainingConfig,
    output: str,
    dialects: Sequence[str],
    test: str | None,
    no_estimate: bool,
    all_columns: bool,
    trace: bool,
) -> None:
    """Train a tree, compile it, and check what was compiled.

    Writes model.json, predict.py, predict.sqlite.sql, tree.dot and tree.html. DATA is a file,
    - for standard input, or a database URL with --table or --query.

    \b
    Examples:
      treecc build churn.csv --target churned -o out
      treecc build tennis.csv --algorithm id3 -o out
      treecc build sales.xlsx --target revenue --max-leaves 20 --dialect postgres -o out
    """
    from treecc.cli import summary
    from treecc.cli.bundle import Bundle
    from treecc.evaluation.cross_validation import estimate
    from treecc.evaluation.held_out_record import with_evidence
    from treecc.tables.readers.sources import read_batches, reopenable
    from treecc.verification.verifier import verify_artifacts
    from treecc.workflows.train import TrainingTable, cost_of_edits, fit, score_test_table

    if test is not None and no_estimate:
        raise click.UsageError("give --test or --no-estimate, not both")
    bundle = Bundle(Path(output), dialects)
    check_replaceable(bundle.paths)
    bundle.check_ownership()
    with progress_bar() as stages:
        opened = reopenable(data)
        model, table = fit(opened(), config, stages.start("Training"))
        sections = summary.training_sections(
            data, table.report, model, all_columns=all_columns, trace=trace
        )
        held_out = None
        if test is not None:
            held_out = score_test_table(model, test, config)
        elif not isinstance(table, TrainingTable):
            sections |= summary.IN_DATABASE_ESTIMATE
        elif not (no_estimate or table.teacher):
            tick = stages.start("Estimating the accuracy")
            if held_out := estimate(table.trainer, table.dataset, config.training, tick):
                held_out = held_out.weighted_by(config.columns.weight)
            else:
                sections |= summary.no_estimate_section(table.dataset.n_rows)
        if held_out:
            model = with_evidence(model, held_out)
            sections |= summary.estimate_sections(held_out, model)
        del held_out  # which holds a copy of its rows
        if isinstance(table, TrainingTable) and table.start:
            sections["Edits"] = cost_of_edits(model, table, config.training)
        _release_free_memory()
        stages.start("Compiling")
        artifacts = bundle.compile(model)
        stages.start("Checking")
        runnable = [artifact for artifact in artifacts if artifact.target in ("python", "sql")]
        rows = (
            () if config.in_database else read_batches(opened(), config.source, [model.output.name])
        )
        check = verify_artifacts(model, runnable, rows, quick=True)
    for remark in table.report.notes:
        note(remark)
    if not check.ok:
        click.echo(printable(str(check)))
        note("Nothing was written, because the compiled code disagrees with the model.")
        sys.exit(1)
    written = bundle.write(artifacts)
    sections |= {"Check": [check.summary()], "Files": list(map(str, written))}
    if bundle.left_out:
        sections["Left out"] = [f"{name}: {reason}" for name, reason in bundle.left_out.items()]
    click.echo(summary.summary_text(sections))


def _release_free_memory() -> None:
    """Return freed memory to the system. glibc would keep it for training's ended threads."""
    import ctypes
    import platform

    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
