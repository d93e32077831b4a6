"""What spreadsheets leave around a table: empty rows and columns, and a row of totals."""

from __future__ import annotations

import re
from collections.abc import Mapping

import numpy as np
import pyarrow.compute as pc

from treecc.tables.distinct import Cells
from treecc.tables.encoding import text_of
from treecc.tables.raw import nameless

_TOTAL = re.compile(r"(grand )?totals?:?|sum|summe|gesamt|合计|总计", re.IGNORECASE)


def without_filler(columns: Mapping[str, Cells], notes: list[str]) -> dict[str, Cells]:
    kept = {
        name: cells
        for position, (name, cells) in enumerate(columns.items())
        if name != nameless(position) or not _is_blank(cells).all() or not len(cells)
    } or dict(columns)
    rows = np.flatnonzero(~blank_rows(kept))
    if len(rows) > 2 and _is_totals(kept, rows):
        notes.append("Left out the last row, which holds totals.")
        rows = rows[:-1]
    if len(rows) == len(next(iter(kept.values()))):
        return kept
    return {name: cells[rows] for name, cells in kept.items()}


def _is_blank(cells: Cells) -> Cells:
    return pc.equal(pc.ascii_trim_whitespace(text_of(cells)), "").to_numpy()


def blank_rows(columns: Mapping[str, Cells]) -> Cells:
    blank = np.True_
    for cells in columns.values():
        blank = blank & _is_blank(cells)
        if not blank.any():
            break
    return blank


def _is_totals(columns: Mapping[str, Cells], rows: Cells) -> bool:
    """Whether the last row starts with "Total", as no other row does."""
    for cells in columns.values():
        if last := cells[rows[-1]].strip():
            return bool(_TOTAL.fullmatch(last)) and int((cells == cells[rows[-1]]).sum()) == 1
    return False
