"""CSV and its relatives, parsed by Arrow a block at a time."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from treecc.errors import TreeccError
from treecc.tables.limits import MOST_ROW_BYTES, check_columns
from treecc.tables.options import SourceOptions
from treecc.tables.raw import RawTable, frame_of_arrow, frames_of_text
from treecc.tables.readers.layout import SAMPLE_ROWS, Rows, find_layout, usual_width
from treecc.tables.readers.streams import File

_DELIMITERS = "\t;|,"  # on a tie the comma loses, as it may be a decimal mark
_BLOCK_CHARACTERS = 4 << 20
_END = "\x1eend\x1e"


def read(file: File, options: SourceOptions) -> RawTable:
    notes: list[str] = []
    text = file.text(options.encoding, notes)
    head = _next_block(text, file.name)
    n_rows = SAMPLE_ROWS + (options.header or 0)
    delimiter = options.delimiter or _find_delimiter(head, n_rows, file.name)
    rows, ends = _first_rows(head, delimiter, n_rows, file.name)
    check_columns(usual_width(rows)[0])
    _check_quotes(head[: ends[-1]], rows, delimiter, file.name)
    layout = find_layout(rows, file.name, options, notes)
    parser = _Parser(file.name, delimiter, len(layout.header), layout.first_data_row)
    batches = parser.batches(head[ends[layout.first_data_row] :], text)
    return RawTable(layout.header, batches, True, layout.has_names, delimiter, notes=notes)


def _next_block(text: IO[str], name: str) -> str:
    """Some whole lines."""
    block = text.read(_BLOCK_CHARACTERS)
    rest = text.readline(MOST_ROW_BYTES)
    if len(rest) == MOST_ROW_BYTES:
        raise TreeccError(f"{name!r} has a line over the limit of {MOST_ROW_BYTES >> 20} MB")
    return block + rest


def _first_rows(head: str, delimiter: str, n_rows: int, name: str) -> tuple[Rows, list[int]]:
    """The first rows, and the offset at which each starts."""
    lines = io.StringIO(head[:MOST_ROW_BYTES], newline="")
    rows, offsets = [], [0]
    try:
        for row in islice(csv.reader(iter(lines.readline, ""), delimiter=delimiter), n_rows):
            rows.append(row)
            offsets.append(lines.tell())
    except csv.Error as error:  # a cell longer than the csv module takes; Arrow may still read it
        if not rows:
            raise TreeccError(f"cannot read the header of {name!r}: {error}") from None
    return rows, offsets


def _find_delimiter(head: str, n_rows: int, name: str) -> str:
    """The one that cuts the most rows into the same number of cells."""

    def regularity(delimiter: str) -> int:
        if delimiter not in sample:
            return 0
        width, n_regular = usual_width(_first_rows(sample, delimiter, n_rows, name)[0])
        return n_regular if width > 1 else 0

    sample = head[: MOST_ROW_BYTES // 8]
    scores = {delimiter: regularity(delimiter) for delimiter in _DELIMITERS}
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","


def _check_quotes(sample: str, rows: Rows, delimiter: str, name: str) -> None:
    """A quote after a space does not quote, for Arrow or for the generated predict.py."""
    if f'{delimiter} "' not in sample:
        return
    lines = io.StringIO(sample, newline="")
    meant = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for number, (row, other) in enumerate(zip(rows, meant, strict=False), 1):
        if [cell.strip(" ") for cell in row] != [cell.strip(" ") for cell in other]:
            raise TreeccError(
                f"{name!r}: row {number} has a space between a delimiter and an opening quote, "
                "which makes the quotes part of the cell; remove those spaces"
            )


class _Parser:
    def __init__(self, name: str, delimiter: str, width: int, rows_above: int) -> None:
        self.name, self.delimiter, self.width = name, delimiter, width
        self.rows_done = rows_above
        self.ragged: Any = None
        self.last_row: str | None = None
        self.n_skipped = 0

    def batches(self, block: str, text: IO[str]) -> Iterator[pd.DataFrame]:
        is_empty = True
        block = block or _next_block(text, self.name)
        while block:
            table, open_row = self._parse(block)
            if table.num_rows:
                is_empty = False
                yield frame_of_arrow(table)
            more = _next_block(text, self.name)
            if open_row and (not more or len(open_row) > MOST_ROW_BYTES):
                raise TreeccError(
                    f"{self.name!r}: a quote opens in row {self.rows_done + 1} "
                    f"({open_row[:40]!r}) and never closes"
                )
            block = open_row + more
        if is_empty:
            yield from frames_of_text([], self.width)

    def _parse(self, block: str) -> tuple[Any, str]:
        """The block's whole rows, and the text of a last row that ends inside quotes."""
        # Only a row that is still inside quotes swallows the marker after it.
        marked = f"{block}\n{_END}{self.delimiter * self.width}".encode()
        names = list(map(str, range(self.width)))
        self.last_row, self.n_skipped = None, 0
        try:
            table = arrow_csv.read_csv(
                pa.py_buffer(marked),
                arrow_csv.ReadOptions(
                    use_threads=False, block_size=len(marked) + 1, column_names=names
                ),
                arrow_csv.ParseOptions(
                    delimiter=self.delimiter,
                    newlines_in_values=True,
                    invalid_row_handler=self._irregular,
                ),
                arrow_csv.ConvertOptions(
                    check_utf8=False, column_types=dict.fromkeys(names, pa.string())
                ),
            )
        except pa.ArrowInvalid:
            if self.ragged is None:
                raise
            raise self._ragged_error() from None
        if self.last_row is None:  # the open quote is in the last column, so the row looks whole
            cells = [column[-1].as_py() for column in table.columns]
            table = table.slice(0, table.num_rows - 1)
            self.last_row = self.delimiter.join('"' + c.replace('"', '""') + '"' for c in cells)
        open_row = self.last_row.rpartition(f"\n{_END}")[0]
        self.rows_done += table.num_rows + self.n_skipped
        return table, open_row

    def _irregular(self, row: Any) -> str:
        if _END in row.text:
            self.last_row = row.text
        elif row.text.strip(f" \t\x1a{self.delimiter}") in ("", "```"):
            self.n_skipped += 1
        else:
            self.ragged = row
            return "error"
        return "skip"

    def _ragged_error(self) -> TreeccError:
        row = self.ragged
        return TreeccError(
            f"{self.name!r} has ragged rows: row {self.rows_done + row.number} has "
            f"{row.actual_columns} cells where the header has {self.width} ({row.text[:60]!r}). "
            f"Mend that row; if {self.delimiter!r} is not the delimiter, give --delimiter; "
            "if the header is on another row, give --header-row"
        )
