"""CSV and its relatives. Arrow parses the rows; this finds the delimiter and refuses damage."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from typing import IO, Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from treecc._support.threads import usable_cores
from treecc.errors import TreeccError, option
from treecc.options.reading import SourceOptions
from treecc.tables.dataset import MAX_ROW_BYTES, check_columns
from treecc.tables.readers.layout import SAMPLE_ROWS, Rows, find_header, usual_width
from treecc.tables.readers.raw import RawTable, frames_of_arrow, header_option
from treecc.tables.readers.streams import File

_DELIMITERS = "\t;|,"  # on a tie the comma loses, as it may be a decimal mark
_SPACED_CELL = re.compile(rb'(?:"[^"]*")+\S*|\S+')
_SAMPLE_BYTES = MAX_ROW_BYTES // 8
_BLOCK_BYTES = 4 << 20
_MIN_BYTES_PER_THREAD = 1 << 19


def read_csv(file: File, options: SourceOptions, expected: Collection[str] = ()) -> RawTable:
    """The `expected` names tell a lone column with spaces from columns that spaces separate."""
    notes: list[str] = []
    blocks = _blocks_of_lines(file.utf_8(options.encoding, notes), file.name)
    first = next(blocks, b"")
    n_rows = SAMPLE_ROWS + (options.header or 0)
    delimiter = options.delimiter or _find_delimiter(first, n_rows, file.name, options, expected)
    if delimiter == " " and _is_aligned(first, n_rows, file.name):
        first, blocks = _single_spaced(first), map(_single_spaced, blocks)
    head = first[:MAX_ROW_BYTES].decode(errors="ignore")  # the cut may split a character
    rows, offsets = _first_rows(head, delimiter, n_rows, file.name)
    check_columns(usual_width(rows)[0])
    _check_spaced_quotes(head[: offsets[-1]], rows, delimiter, file.name)
    header = find_header(rows, file.name, options, notes)
    body = chain([first[len(head[: offsets[header.first_data_row]].encode()) :]], blocks)
    parser = _CsvParser(file.name, delimiter, len(header.names), options.threads)
    batches = frames_of_arrow(parser.tables(body, header.first_data_row), parser.schema)
    return RawTable(
        header.names, batches, True, header.has_names, header.doubt, delimiter, notes=notes
    )


def _blocks_of_lines(stream: IO[bytes], name: str) -> Iterator[bytes]:
    rest = b""
    while more := stream.read(_BLOCK_BYTES):
        is_last = len(more) < _BLOCK_BYTES
        if end := len(more) if is_last else max(more.rfind(b"\n"), more.rfind(b"\r")) + 1:
            more, rest = b"".join([rest, memoryview(more)[:end]]), more[end:]
            yield more
        else:
            rest += more
        if len(rest) > MAX_ROW_BYTES:
            raise TreeccError(f"{name!r} has a line over the limit of {MAX_ROW_BYTES >> 20} MB")
    if rest:
        yield rest


def _first_rows(head: str, delimiter: str, n_rows: int, name: str) -> tuple[Rows, list[int]]:
    """The first rows, and the offset at which each starts."""
    lines = io.StringIO(head, newline="")
    rows, offsets = [], [0]
    try:
        for row in islice(csv.reader(iter(lines.readline, ""), delimiter=delimiter), n_rows):
            rows.append(row)
            offsets.append(lines.tell())
    except csv.Error as error:  # a cell longer than the csv module takes; Arrow may still read it
        if not rows:
            raise TreeccError(f"cannot read the header of {name!r}: {error}") from None
    return rows, offsets


def _find_delimiter(
    block: bytes, n_rows: int, name: str, options: SourceOptions, expected: Collection[str]
) -> str:
    """The one that cuts the most rows into the same number of cells."""
    sample = block[:_SAMPLE_BYTES]
    scores = {mark: _regular_rows(sample, mark, n_rows, name) for mark in _DELIMITERS}
    best = max(scores, key=scores.__getitem__) if any(scores.values()) else ","
    lines = [line for line in sample.split(b"\n", n_rows)[:n_rows] if line.strip()]
    # Cells hold spaces too, so those count only where no other delimiter is in most rows.
    if scores[best] * 2 > len(lines) or len(options.names) == 1:
        return best
    names = {text.casefold() for text in (*expected, *(options.rename or {}).values())}
    if any(line.decode(errors="ignore").strip('" \r').casefold() in names for line in lines):
        return best
    spaced = (_regular_rows(each, " ", n_rows, name) for each in (sample, _single_spaced(sample)))
    return " " if max(spaced) > max(len(lines) / 2, scores[best], 1) else best


def _regular_rows(sample: bytes, delimiter: str, n_rows: int, name: str) -> int:
    if delimiter.encode() not in sample:
        return 0
    rows, _ = _first_rows(sample.decode(errors="ignore"), delimiter, n_rows, name)
    width, n_regular = usual_width(rows)
    return n_regular if width > 1 else 0


def _is_aligned(block: bytes, n_rows: int, name: str) -> bool:
    """Whether a run of spaces is one gap, and does not hold empty cells."""
    sample = block[:_SAMPLE_BYTES]
    as_one_gap = _regular_rows(_single_spaced(sample), " ", n_rows, name)
    return as_one_gap >= _regular_rows(sample, " ", n_rows, name)


def _single_spaced(block: bytes) -> bytes:
    cells_of = _SPACED_CELL.findall if b'"' in block else bytes.split
    return b"".join(b" ".join(cells_of(line)) + b"\n" for line in block.splitlines())


def _check_spaced_quotes(sample: str, rows: Rows, delimiter: str, name: str) -> None:
    """A quote after a space does not quote, for Arrow or for the generated predict.py."""
    if delimiter == " " or f'{delimiter} "' not in sample:
        return
    lines = io.StringIO(sample, newline="")
    meant = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for number, (row, other) in enumerate(zip(rows, meant, strict=False), 1):
        if [cell.strip(" ") for cell in row] != [cell.strip(" ") for cell in other]:
            raise TreeccError(
                f"{name!r}: row {number} has a space between a delimiter and an opening quote, "
                "which makes the quotes part of the cell; remove those spaces"
            )


def _quote_patterns(delimiter: str) -> tuple[bytes, bytes]:
    """Patterns for some whole rows, and for a row up to a quote that closes inside a later cell."""
    plain, in_cell = r'[^"\r\n]*+', rf"[^{re.escape(delimiter)}\r\n]"
    quoted = r'"[^"]*+(?:""[^"]*+)*"(?!")'
    # Text may follow a closing quote, as in `"Big" Joe`, but only on the line where it opened.
    closed = rf'(?:{quoted}(?!{in_cell})|"{plain}(?:""{plain})*"(?!")(?={in_cell}))'
    start = rf'{plain}(?:(?:(?<!{in_cell}){closed}|(?<={in_cell})"){plain})*'
    rows = rf"(?:{start}(?:\r\n?|\n|\Z)){{1,256}}"  # `re` keeps a record of each repeat
    misquoted = rf"{start}(?<!{in_cell})(?!{closed}){quoted}"
    return rows.encode(), misquoted.encode()


class _CsvParser:
    """Calls `pyarrow.csv.read_csv` on one block at a time, so that memory stays bounded.

    Arrow's own streaming reader parses on one thread, and like `read_csv` it lets a quote that
    never closes swallow the rows after it, which only the text can show.
    """

    def __init__(self, name: str, delimiter: str, width: int, threads: int | None) -> None:
        self._name, self._delimiter, self._threads = name, delimiter, threads or usable_cores()
        self.schema = pa.schema([(str(position), pa.string()) for position in range(width)])
        self._rows, self._misquoted = _quote_patterns(delimiter)

    def tables(self, blocks: Iterable[bytes], n_rows: int) -> Iterator[Any]:
        """The rows in blocks of whole lines, given that `n_rows` come before them."""
        rest = b""  # a row whose quote is still open
        for lines in filter(None, blocks):
            block, rest = rest + lines, b""
            table, irregular = self._parse(block, self._threads)
            if table is None or not self._is_row_per_line(block, len(table) + len(irregular)):
                end = self._end_of_rows(block)
                block, rest = block[:end], block[end:]
                # Between threads Arrow numbers no rows, and may drop the LF of a quoted CRLF.
                table, irregular = self._parse(block or b"\n", 1)
            if table is None:
                raise self._ragged_error(irregular[-1], n_rows)
            n_rows += len(table) + len(irregular)
            if rest and (re.match(self._misquoted, rest) or len(rest) > MAX_ROW_BYTES):
                break
            if len(table):
                yield table
        if rest:
            raise self._quote_error(rest, n_rows + 1)

    def _parse(self, block: bytes, threads: int) -> tuple[Any, list[Any]]:
        """The table, or None if Arrow refuses the block, and the rows of another width."""
        irregular = []

        def skip_if_blank(row: Any) -> str:
            irregular.append(row)
            is_blank = row.text.strip(f" \t\x1a{self._delimiter}") in ("", "```")
            return "skip" if is_blank else "error"

        size = max(len(block) // threads + 1, _MIN_BYTES_PER_THREAD)
        try:
            return arrow_csv.read_csv(
                pa.py_buffer(block),
                arrow_csv.ReadOptions(
                    use_threads=size < len(block), block_size=size, column_names=self.schema.names
                ),
                arrow_csv.ParseOptions(
                    delimiter=self._delimiter,
                    newlines_in_values=b'"' in block,
                    # A Python handler can deadlock Arrow's threads, so they just fail.
                    invalid_row_handler=None if size < len(block) else skip_if_blank,
                ),
                arrow_csv.ConvertOptions(check_utf8=False, column_types=self.schema),
            ), irregular
        except pa.ArrowInvalid:
            if threads == 1 and not irregular:
                raise
            return None, irregular

    def _is_row_per_line(self, block: bytes, n_rows: int) -> bool:
        """Whether no quote runs past the end of its line."""
        if b'"' not in block:
            return True
        newline = b"\n" if b"\n" in block else b"\r"
        last_line = block.rfind(newline, 0, -1) + 1
        n_lines = np.count_nonzero(np.frombuffer(block, np.uint8, last_line) == ord(newline)) + 1
        return bool(n_lines == n_rows and re.fullmatch(self._rows, block[last_line:]))

    def _end_of_rows(self, block: bytes) -> int:
        """Where the rows whose quotes are in order end."""
        end, pattern = 0, re.compile(self._rows)
        while end < len(block) and (rows := pattern.match(block, end)):
            end = rows.end()
        return end

    def _quote_error(self, rest: bytes, row: int) -> TreeccError:
        opening = f"{self._name!r}: a quote opens in row {row}"
        if misquoted := re.match(self._misquoted, rest):
            n_lines = len(misquoted[0].splitlines()) - 1
            return TreeccError(
                f"{opening} and closes inside a cell {n_lines} lines on; remove or double them"
            )
        return TreeccError(f"{opening} ({rest.decode()[:40]!r}) and never closes")

    def _ragged_error(self, row: Any, rows_before: int) -> TreeccError:
        return TreeccError(
            f"{self._name!r} has ragged rows: row {rows_before + row.number} has "
            f"{row.actual_columns} cells where the header has {row.expected_columns} "
            f"({row.text[:60]!r}). Mend that row; if {self._delimiter!r} is not the delimiter, "
            f"give {option('delimiter')}; if the header is on another row, give {header_option()}"
        )
