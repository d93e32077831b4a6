"""`treecc compare`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import click

from treecc._support.text import amount, counted, percent, visible
from treecc.cli.frames import frame_format, frame_records, print_frame
from treecc.cli.options import GroupedCommand, source_options
from treecc.options.reading import SourceOptions

_MAX_GROUPS_LISTED, _MAX_ROWS_LISTED = 20, 5


@click.command("compare", cls=GroupedCommand)
@click.argument("old_path", metavar="OLD")
@click.argument("new_path", metavar="NEW")
@click.argument("data")
@frame_format
@source_options
def command(
    old_path: str, new_path: str, data: str, written_as: str | None, source: SourceOptions
) -> None:
    """Show which rows change their answer between two models, and by which rules.

    \b
    Examples:
      treecc compare old.json new.json march.csv
      treecc compare old.json new.json march.csv --csv > changes.csv
    """
    from treecc.evaluation.comparison import compare
    from treecc.ir.model_json import load

    table = compare(load(old_path), load(new_path), data, source)
    n_rows = table.attrs["rows"]
    table["row_numbers"] = [[at + 1 for at in listed] for listed in table.pop("positions")]
    results = {"rows": n_rows, "changed": int(table["rows"].sum()), "groups": frame_records(table)}
    print_frame(table, written_as, results, _lines(**results))


def _lines(rows: int, changed: int, groups: list[dict[str, Any]]) -> Iterator[str]:
    share = f" ({percent(changed / rows)})" if changed else ""
    yield f"The answer changes for {changed:,} of {counted(rows, 'row')}{share}."
    for group in groups[:_MAX_GROUPS_LISTED]:
        old, new = (_answer(group[f"{side}_prediction"]) for side in ("old", "new"))
        numbers = group["row_numbers"]
        listed = ", ".join(map(str, numbers[:_MAX_ROWS_LISTED]))
        listed += ", ..." if numbers[_MAX_ROWS_LISTED:] else ""
        yield ""
        yield visible(f"{counted(group['rows'], 'row')} from {old} to {new} (data rows {listed})")
        for side in ("old", "new"):
            leaf = "" if group[f"{side}_leaf"] is None else f"leaf {group[f'{side}_leaf']}: "
            yield f"  {side}  {leaf}{group[f'{side}_rule']}"
    if rest := groups[_MAX_GROUPS_LISTED:]:
        yield ""
        yield f"{counted(len(rest), 'smaller group')} not shown; --csv and --json have them all."


def _answer(prediction: object) -> str:
    return amount(prediction) if isinstance(prediction, float) else str(prediction)
