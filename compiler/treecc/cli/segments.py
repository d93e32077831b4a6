"""`treecc segments`: lists a tree's leaves on a table, and checks the table for drift."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from treecc._support.text import aligned, counted, fine_percent, percent, visible
from treecc.cli.frames import frame_format, frame_records, print_frame
from treecc.cli.options import (
    GroupedCommand,
    decision_options,
    load_model,
    source_options,
    weight_options,
)
from treecc.cli.terminal import note
from treecc.errors import TreeccError
from treecc.explain.units import rate_text
from treecc.explain.user_settings import weight_column
from treecc.options.reading import SourceOptions
from treecc.options.training import DecisionOptions

if TYPE_CHECKING:
    from treecc.evaluation.segments import Segmentation
    from treecc.evaluation.weights import WeightOption
    from treecc.ir import ModelIR

Format = Callable[[Any], str]

_MAX_SHIFTS_LISTED = 5
# The limits that credit scoring goes by.
_PSI_WORDS = {0.25: "a large shift", 0.1: "some shift", 0.0: "their shares are stable"}


def _refuse_nan(_ctx: click.Context, _param: click.Parameter, limit: float | None) -> float | None:
    """Return a limit as it is. Refuse NaN, which click takes to lie within any range."""
    if limit is not None and math.isnan(limit):
        raise click.BadParameter("nan is not a number.")
    return limit


@click.command("segments", cls=GroupedCommand)
@click.argument("model_path", metavar="MODEL")
@click.argument("data")
@click.option("--lowest-first", is_flag=True, help="Begin with the lowest rate, not the highest.")
@click.option(
    "--max-drift",
    type=click.FloatRange(0),
    callback=_refuse_nan,
    metavar="X",
    help="Exit 1 if the population stability index is above X, such as 0.25, and above what "
    "chance explains.",
)
@click.option(
    "--max-rate-change",
    type=click.FloatRange(0),
    callback=_refuse_nan,
    metavar="X",
    help="Exit 1 if the outcome's rate differs from the expected rate by more than this share of "
    "it, such as 0.2 for 20%, and by more than chance explains. DATA needs labels.",
)
@click.option("--tree", type=int, metavar="N", help="Which tree of an ensemble, counted from 0.")
@weight_options
@frame_format
@decision_options
@source_options
def command(
    model_path: str,
    data: str,
    lowest_first: bool,
    max_drift: float | None,
    max_rate_change: float | None,
    tree: int | None,
    weight: WeightOption,
    written_as: str | None,
    decision: DecisionOptions,
    source: SourceOptions,
) -> None:
    """List a tree's leaves or a scorecard's lines on a table, and say what has drifted.

    DATA needs no labels. A database counts the rows itself, and none is fetched.

    \b
    Examples:
      treecc segments model.json march.csv
      treecc segments model.json march.csv --csv > segments.csv
      treecc segments model.json march.csv --max-rate-change 0.2
      treecc segments model.json postgresql://me@localhost/shop --table march --max-drift 0.25
    """
    from treecc.evaluation.segments import segment

    model = load_model(model_path, decision)
    found = segment(model, data, source, tree, lowest_first, weight)
    failures = [_drift_failure(found, max_drift), _rate_failure(found, model, max_rate_change)]
    results = {
        **vars(found),
        "leaves": frame_records(found.leaves),
        "total": found.total and found.total._asdict(),
        "shifts": [shift._asdict() for shift in found.shifts],
        "columns": [column._asdict() for column in found.columns],
        "items": [item._asdict() for item in found.items],
    }
    print_frame(found.leaves, written_as, results, _lines(found, model))
    for failure in filter(None, failures):
        note(failure)
    if any(failures):
        sys.exit(1)


def _drift_failure(found: Segmentation, limit: float | None) -> str:
    """Return why the table fails --max-drift, or "" if it passes."""
    if limit is None:
        return ""
    if found.psi is None:
        raise TreeccError(
            "this model does not record its training rows, or their weights, so drift cannot be "
            "measured; drop --max-drift"
        )
    if found.psi <= max(limit, found.psi_by_chance or 0.0):
        return ""
    names = [item.name for item in found.items if item.psi == found.psi]
    subject = f" of {names[0]}" if names else ""
    return f"The population stability index{subject} is {found.psi:.3f}, above {limit:g}."


def _rate_failure(found: Segmentation, model: ModelIR, limit: float | None) -> str:
    """Return why the table fails --max-rate-change, or "" if it passes."""
    if limit is None:
        return ""
    if (total := found.total) is None:
        if not _has_labels(found):
            raise TreeccError(
                f"--max-rate-change needs the true outcomes, in the column {model.output.name!r}"
            )
        raise TreeccError(
            "this tree records no training rates to compare with; drop --max-rate-change"
        )
    change = math.inf if total.change is None else abs(total.change)
    if change <= limit or not total.is_beyond_chance:
        return ""
    figure = partial(rate_text, output=model.output)
    return (
        f"The {_rate_name(found)} is {figure(total.observed)} where {figure(total.expected)} was "
        f"expected, a change of more than {100 * limit:g}%."
    )


def _rate_name(found: Segmentation) -> str:
    return "mean" if found.positive is None else "rate"


def _has_labels(found: Segmentation) -> bool:
    return bool(found.leaves[_rate_name(found)].notna().any())


def _lines(found: Segmentation, model: ModelIR) -> Iterator[str]:
    """Yield what the command prints for a terminal."""
    heading = counted(found.rows, "row") + ("" if _has_labels(found) else " without labels")
    if found.positive is not None:
        heading += f"; rates are of {found.positive}"
    yield visible(heading)
    if found.weight is not None:
        yield visible(f"Shares and rates are weighted by {found.weight}; counts of rows are not.")
    elif (trained_with := weight_column(model)) is not None:
        yield visible(f"Training's figures are weighted by {trained_with}; these rows count once.")
    yield ""
    yield from _leaf_lines(found, model)
    yield ""
    yield from _total_lines(found, model)
    if found.ks is not None:
        yield f"KS {found.ks:.3f}"
    if found.items:
        yield from _item_lines(found, model)
    elif found.psi is not None:
        yield f"PSI {found.psi:.3f} over the leaves: {_verdict(found.psi, found.psi_by_chance)}"
    if found.shifts:
        yield "Splits whose shares of the rows changed most"
        yield from (f"  {shift}" for shift in found.shifts[:_MAX_SHIFTS_LISTED])
    yield from _column_lines(found)


def _leaf_lines(found: Segmentation, model: ModelIR) -> Iterator[str]:
    """Yield the table of the leaves that have rows, now or in training."""
    from treecc.explain.scorecard import ScorecardView

    rate, figure = _rate_name(found), partial(rate_text, output=model.output)
    # The heading and format of each of the frame's columns that is shown.
    columns: dict[str, tuple[str, Format]] = {
        "leaf": ("leaf", str),
        "rows": ("rows", "{:,}".format),
        "share": ("share", fine_percent),
        "training_share": ("trained", fine_percent),
    }
    if _has_labels(found):
        columns[rate] = rate, figure
        columns[f"training_{rate}"] = "trained", figure
        columns["changed"] = "", lambda is_changed: "*" if is_changed else ""
        columns["lift"] = "lift", "{:.2f}".format
        columns["capture"] = "capture", percent
    else:
        columns[f"training_{rate}"] = f"{rate} in training", figure
    if not found.leaves["changed"].any():
        columns.pop("changed", None)
    if found.items:
        del columns["leaf"]
        columns = {
            "item": ("item", str),
            **columns,
            "points": ("points", ScorecardView(model).points_text),
        }
    columns = {key: column for key, column in columns.items() if key in found.leaves}
    texts = ["rule"] if found.items else ["answer", "rule"]
    rows = [[*(heading for heading, _ in columns.values()), *texts]]
    for leaf in frame_records(found.leaves):
        if leaf["rows"] or leaf["training_rows"] != 0:
            cells = [
                "-" if leaf[key] is None else formatted(leaf[key])
                for key, (_, formatted) in columns.items()
            ]
            if not found.items:
                answer = figure(leaf["prediction"]) if rate == "mean" else str(leaf["prediction"])
                cells.append(f"{answer} (override)" if leaf["override"] else answer)
            rows.append([*cells, leaf["rule"]])
    yield from aligned(rows, ">" * len(columns) + "<" * len(texts))
    if "changed" in columns:
        yield f"* the {rate} differs from training's by more than chance explains"


def _item_lines(found: Segmentation, model: ModelIR) -> Iterator[str]:
    """Yield each item's population stability index, and what it has done to the mean total."""
    from treecc.explain.scorecard import ScorecardView

    decimals = 1 + ScorecardView(model).decimals
    rows = [["item", "", "PSI", "mean points", ""]]
    for item, name, psi, by_chance, points in found.items:
        if psi is not None:
            moved = "-" if points is None else f"{points:+z,.{decimals}f}"
            rows.append([str(item), name, f"{psi:.3f}", moved, _verdict(psi, by_chance)])
    if len(rows) > 1:
        yield "Drift by item"
        yield from aligned(rows, "><>><")


def _total_lines(found: Segmentation, model: ModelIR) -> Iterator[str]:
    """Yield the whole table's observed rate against the expected one, if it has labels."""
    if (total := found.total) is None:
        return
    figure = partial(rate_text, output=model.output)
    observed = f"{_rate_name(found)} {figure(total.observed)}"
    if total.interval:
        observed += f" (95% interval {' to '.join(map(figure, total.interval))})"
    change = "" if total.change is None else f"{round(100 * total.change):+}%, "
    verdict = "more than chance explains" if total.is_beyond_chance else "within chance"
    yield f"Total: observed {observed}, expected {figure(total.expected)}: {change}{verdict}"


def _verdict(psi: float, by_chance: float | None) -> str:
    """Return what a population stability index means."""
    limit = max(limit for limit in _PSI_WORDS if psi >= limit)
    if limit and by_chance and psi <= by_chance:
        return f"too few rows to tell, since chance alone gives up to {by_chance:.3f}"
    return _PSI_WORDS[limit]


def _column_lines(found: Segmentation) -> Iterator[str]:
    """Yield a line for each column that has more missing values than before, or unseen ones."""
    if found.columns:
        yield "Columns with new gaps or unseen values"
    for name, missing, share, unseen in found.columns:
        facts = []
        if missing:
            before = "" if share is None else f" ({percent(share)} in training)"
            facts.append(f"missing in {counted(missing, 'row')}{before}")
        if unseen:
            facts.append(f"unseen values in {counted(unseen, 'row')}")
        yield visible(f"  {name}: {', '.join(facts)}")
