"""Prints a command's result that is a table: for a terminal, as CSV or as JSON."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import click

from treecc._support.text import csv_cell, inert
from treecc.cli.options import Callback

if TYPE_CHECKING:
    import pandas as pd


def frame_format(command: Callback) -> Callback:
    """Add --csv and --json to a command, which receives `written_as`."""
    for name, text in (("json", "Print everything as JSON."), ("csv", "Print the table as CSV.")):
        command = click.option(f"--{name}", "written_as", flag_value=name, help=text)(command)
    return command


def frame_records(frame: pd.DataFrame) -> list[dict[Any, Any]]:
    """Return the frame's rows as dicts of built-in types, with None for NaN and infinity."""
    known = frame.notna() & ~frame.isin([float("inf"), -float("inf")])
    return frame.astype(object).where(known, None).to_dict("records")


def print_frame(
    frame: pd.DataFrame, written_as: str | None, results: Mapping[str, Any], lines: Iterable[str]
) -> None:
    """Print `results` as JSON, `frame` as CSV, or by default the `lines` for a terminal."""
    if written_as == "json":
        lines = [json.dumps(results, ensure_ascii=False)]
    elif written_as == "csv":
        rows = [list(frame.columns), *(list(row.values()) for row in frame_records(frame))]
        lines = (",".join(csv_cell(_inert_cell(cell)) for cell in row) for row in rows)
    click.echo("\n".join(lines))


def _inert_cell(cell: object) -> object:
    """Return a cell that a spreadsheet will not run as a formula. A list is joined by spaces."""
    if isinstance(cell, list):
        return " ".join(map(str, cell))
    return inert(cell) if isinstance(cell, str) else cell
