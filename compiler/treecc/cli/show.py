"""`treecc show`: prints a model's tree, or the gains of its splits."""

from __future__ import annotations

import os
from itertools import chain

import click

from treecc.cli.options import decision_options, load_model
from treecc.options.training import DecisionOptions


@click.command("show")
@click.argument("model_file", metavar="MODEL")
@click.option(
    "--tree", type=int, metavar="N", default=0, help="Which tree of an ensemble, counted from 0."
)
@click.option("--max-depth", type=int, metavar="N", help="Show only this many levels of the tree.")
@click.option("--gains", is_flag=True, help="List each node's entropy and every column's gain.")
@click.option("--all-routes", is_flag=True, help="Also show routes that no training row took.")
@decision_options
def command(
    model_file: str,
    decision: DecisionOptions,
    tree: int,
    max_depth: int | None,
    gains: bool,
    all_routes: bool,
) -> None:
    """Print a model's tree or scorecard, and a summary.

    \b
    Examples:
      treecc show model.json
      treecc show model.json --gains
      treecc show forest.json --tree 3 --max-depth 2
    """
    from treecc.backends.diagram.gains import gain_lines
    from treecc.backends.diagram.terminal import model_lines, summary_lines

    model = load_model(model_file, decision)
    lines_of = gain_lines if gains else model_lines
    lines = lines_of(model, tree=tree, max_depth=max_depth, all_routes=all_routes)
    text = "\n".join(chain(lines, [""], summary_lines(model)))
    click.echo(text, color=False if os.environ.get("NO_COLOR") else None)
