"""`treecc compare`: lists the rows whose answer changes between two models."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import click

from treecc._support.text import counted, percent, visible
from treecc.cli.frames import frame_format, frame_records, print_frame
from treecc.cli.options import GroupedCommand, source_options, weight_options
from treecc.explain.units import rate_text, rounded_number
from treecc.options.reading import SourceOptions

if TYPE_CHECKING:
    from treecc.evaluation.weights import WeightOption
    from treecc.ir import Output

_MAX_GROUPS_LISTED, _MAX_ROWS_LISTED = 20, 5


@click.command("compare", cls=GroupedCommand)
@click.argument("old_path", metavar="OLD")
@click.argument("new_path", metavar="NEW")
@click.argument("data")
@weight_options
@frame_format
@source_options
def command(
    old_path: str,
    new_path: str,
    data: str,
    weight: WeightOption,
    written_as: str | None,
    source: SourceOptions,
) -> None:
    """Show which rows change their answer between two models, and by which rules.

    If DATA has labels, each group of rows also gets the rate of its true outcomes.

    \b
    Examples:
      treecc compare old.json new.json march.csv
      treecc compare old.json new.json march.csv --csv > changes.csv
    """
    from treecc.evaluation.comparison import compare
    from treecc.ir.model_json import load

    old, new = load(old_path), load(new_path)
    table = compare(old, new, data, source, weight)
    position = list(table).index("positions")
    numbers = [[row + 1 for row in rows] for rows in table.pop("positions")]
    table.insert(position, "row_numbers", numbers)
    results: dict[str, Any] = {str(name): value for name, value in table.attrs.items()}
    results |= {"changed": int(table["rows"].sum()), "groups": frame_records(table)}
    print_frame(table, written_as, results, map(visible, _lines(results, new.output)))


def _lines(results: Mapping[str, Any], output: Output) -> Iterator[str]:
    """Yield what the command prints for a terminal."""
    groups, weight = results["groups"], results["weight"]
    share = ""
    if groups:
        changed = percent(min(round(sum(group["share"] for group in groups), 12), 1.0))
        share = f" ({changed})" if weight is None else f" ({changed} weighted)"
    rows = counted(results["rows"], "row")
    yield f"The answer changes for {results['changed']:,} of {rows}{share}."
    if weight is not None:
        yield f"Shares and rates are weighted by {weight}; counts of rows are not."
    if groups and results["overall"] is not None:
        yield f"Outcome of all rows: {_outcome(results['overall'], results['positive'], output)}."
    for group in groups[:_MAX_GROUPS_LISTED]:
        yield ""
        yield from _group_lines(group, results["positive"], output)
    if rest := groups[_MAX_GROUPS_LISTED:]:
        yield ""
        yield f"{counted(len(rest), 'smaller group')} not shown; --csv and --json have them all."


def _group_lines(group: Mapping[str, Any], positive: object, output: Output) -> Iterator[str]:
    """Yield a group's size and answers, its two rules, and its true outcome if that is known."""
    old, new = (_answer(group[f"{side}_prediction"], output) for side in ("old", "new"))
    numbers = group["row_numbers"]
    listed = ", ".join(map(str, numbers[:_MAX_ROWS_LISTED]))
    if len(numbers) > _MAX_ROWS_LISTED:
        listed += ", ..."
    yield f"{counted(group['rows'], 'row')} from {old} to {new} (data rows {listed})"
    for side in ("old", "new"):
        leaf = "" if group[f"{side}_leaf"] is None else f"leaf {group[f'{side}_leaf']}: "
        yield f"  {side}  {leaf}{group[f'{side}_rule']}"
    name = "rate" if output.is_classifier else "mean"
    if group.get(name) is not None:
        line = f"  outcome: {_outcome(group[name], positive, output)}"
        if group[f"{name}_low"] is not None:
            low, high = (rate_text(group[f"{name}_{end}"], output) for end in ("low", "high"))
            line += f" (95% interval {low} to {high})"
        yield line


def _answer(prediction: Any, output: Output) -> str:
    return str(prediction) if output.is_classifier else rounded_number(prediction, output.unit)


def _outcome(rate: float, positive: object, output: Output) -> str:
    """Write a rate as `12.5% bad`, or a mean as `mean 3.2`."""
    figure = rate_text(rate, output)
    return f"{figure} {positive}" if output.is_classifier else f"mean {figure}"
