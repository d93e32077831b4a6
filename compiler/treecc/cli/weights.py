"""The options that choose a table's weights, for the commands that score a model on one."""

from __future__ import annotations

import functools
from typing import Any

import click

from treecc.cli.options import Callback


def weight_options(command: Callback) -> Callback:
    """Add --weight and --no-weight. The command gets `weight`: a name, None or False."""

    @click.option(
        "--weight",
        metavar="COL",
        help="A column of row weights. Default: the one used in training, if DATA has it.",
    )
    @click.option("--no-weight", is_flag=True, help="Count every row of DATA once.")
    @functools.wraps(command)
    def with_weight(*, weight: str | None, no_weight: bool, **others: Any) -> Any:
        if no_weight and weight is not None:
            raise click.UsageError("give --weight or --no-weight, not both")
        return command(weight=False if no_weight else weight, **others)

    return with_weight
