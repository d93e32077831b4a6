"""`treecc segments`."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from treecc._support.text import aligned, amount, counted, percent, visible
from treecc.cli.frames import frame_format, frame_records, print_frame
from treecc.cli.options import GroupedCommand, decision_options, load_model, source_options
from treecc.cli.terminal import note
from treecc.errors import TreeccError
from treecc.options.reading import SourceOptions
from treecc.options.training import DecisionOptions

if TYPE_CHECKING:
    from treecc.evaluation.segments import Segmentation

_MAX_SHIFTS_LISTED = 5
# The limits that credit scoring goes by.
_PSI_WORDS = {0.25: "a large shift", 0.1: "some shift", 0.0: "stable"}


@click.command("segments", cls=GroupedCommand)
@click.argument("model_path", metavar="MODEL")
@click.argument("data")
@click.option("--lowest-first", is_flag=True, help="Begin with the lowest rate, not the highest.")
@click.option(
    "--max-drift",
    type=click.FloatRange(0),
    metavar="X",
    help="Exit 1 if the population stability index is above this, such as 0.25.",
)
@click.option("--tree", type=int, metavar="N", help="Which tree of an ensemble, from 0.")
@frame_format
@decision_options
@source_options
def command(
    model_path: str,
    data: str,
    lowest_first: bool,
    max_drift: float | None,
    tree: int | None,
    written_as: str | None,
    decision: DecisionOptions,
    source: SourceOptions,
) -> None:
    """List a tree's leaves on a table, and say what has drifted since training.

    DATA needs no labels. A database counts the rows itself, and none is fetched.

    \b
    Examples:
      treecc segments model.json march.csv
      treecc segments model.json march.csv --csv > segments.csv
      treecc segments model.json postgresql://me@localhost/shop --table march --max-drift 0.25
    """
    from treecc.evaluation.segments import segment

    found = segment(load_model(model_path, decision), data, source, tree, lowest_first)
    if max_drift is not None and found.psi is None:
        raise TreeccError("this model records no training rows, so drift cannot be measured")
    results = {
        **vars(found),
        "leaves": frame_records(found.leaves),
        "shifts": [shift._asdict() for shift in found.shifts],
        "columns": [column._asdict() for column in found.columns],
    }
    print_frame(found.leaves, written_as, results, _lines(found))
    if max_drift is not None and (found.psi or 0) > max_drift:
        note(f"The population stability index is {found.psi:.3f}, above {max_drift:g}.")
        sys.exit(1)


def _verdict(psi: float, by_chance: float | None) -> str:
    limit = next(limit for limit in _PSI_WORDS if psi >= limit)
    if limit and by_chance and psi <= by_chance:
        return f"too few rows to tell, since chance alone gives up to {by_chance:.3f}"
    return _PSI_WORDS[limit]


def _lines(found: Segmentation) -> Iterator[str]:
    table = found.leaves
    rate = "mean" if found.positive is None else "rate"
    has_labels = bool(table[rate].notna().any())
    about = f"; rates are of {found.positive}" if found.positive is not None else ""
    yield visible(counted(found.rows, "row") + ("" if has_labels else " without labels") + about)
    yield ""
    figure = amount if rate == "mean" else "{:.1%}".format
    formats: dict[str, tuple[str, Any]] = {
        "leaf": ("leaf", str),
        "rows": ("rows", "{:,}".format),
        "share": ("share", "{:.1%}".format),
        "training_share": ("trained", "{:.1%}".format),
        rate: (rate, figure),
        f"training_{rate}": ("trained", figure),
        "lift": ("lift", "{:.2f}".format),
        "capture": ("capture", percent),
    }
    if not has_labels:
        formats[f"training_{rate}"] = f"{rate} in training", figure
        del formats[rate], formats["lift"], formats["capture"]
    rows = [[*(heading for heading, _ in formats.values()), "answer", "rule"]]
    for leaf in frame_records(table):
        if leaf["rows"] or leaf["training_rows"] != 0:
            cells = ["-" if leaf[key] is None else f(leaf[key]) for key, (_, f) in formats.items()]
            answer = leaf["prediction"]
            answer = amount(answer) if rate == "mean" else str(answer)
            rows.append([*cells, answer + " (override)" * leaf["override"], leaf["rule"]])
    yield from aligned(rows, ">" * len(formats) + "<<")
    yield ""
    if found.ks is not None:
        yield f"KS {found.ks:.3f}"
    if found.psi is not None:
        yield f"PSI {found.psi:.3f} over the leaves: {_verdict(found.psi, found.psi_by_chance)}"
    if found.shifts:
        yield "Splits whose traffic moved most"
        yield from (f"  {shift}" for shift in found.shifts[:_MAX_SHIFTS_LISTED])
    if found.columns:
        yield "Columns with new gaps or unseen values"
    for name, missing, share, unseen in found.columns:
        before = "" if share is None else f" ({percent(share)} in training)"
        facts = [f"missing in {counted(missing, 'row')}{before}"] * bool(missing)
        facts += [f"unseen values in {counted(unseen, 'row')}"] * bool(unseen)
        yield visible(f"  {name}: {', '.join(facts)}")
