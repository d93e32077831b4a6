"""Reading CSV and its relatives. Arrow parses the rows; this finds the delimiter and any damage."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import IO, Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from treecc._support.threads import usable_cores
from treecc.errors import TreeccError, option
from treecc.ir import Layout
from treecc.options.reading import SourceOptions
from treecc.tables.dataset import MAX_ROW_BYTES, check_columns
from treecc.tables.readers.header import SAMPLE_ROWS, Rows, find_header, usual_width
from treecc.tables.readers.raw import RawTable, frames_of_arrow, header_option
from treecc.tables.readers.streams import File

_DELIMITERS = ",;|\t"
_COMMA_AS_PUNCTUATION = re.compile(rb"(?<![\d,])\d+(?:,\d{3})*,\d+(?![\d,])|, ")
_ALIGNING_SPACES = re.compile(rb"\S  +\S")
_SPACED_CELL = re.compile(rb'(?:"[^"]*")+\S*|\S+')
_SAMPLE_BYTES = MAX_ROW_BYTES // 8
_BLOCK_BYTES = 4 << 20
_MIN_BYTES_PER_THREAD = 1 << 19


def read_csv(file: File, options: SourceOptions, expected: Collection[str] = ()) -> RawTable:
    """Open a delimited file as a table of text, to be read a block at a time.

    The `expected` names tell a lone column with spaces from columns that spaces separate.
    """
    notes: list[str] = []
    blocks = _blocks_of_lines(file.utf_8(options.encoding, notes), file.name)
    first = next(blocks, b"")
    n_sampled = SAMPLE_ROWS + (options.header or 0)
    sample = _Sample(first[:_SAMPLE_BYTES], n_sampled, file.name)
    delimiter = options.delimiter or _find_delimiter(sample, options, expected)
    is_aligned = delimiter == " " and sample.is_aligned()
    if is_aligned:
        first, blocks = _single_spaced(first), map(_single_spaced, blocks)

    head = first[:MAX_ROW_BYTES].decode(errors="ignore")  # the cut may split a character
    rows, offsets = _first_rows(head, delimiter, n_sampled, file.name)
    check_columns(usual_width(rows)[0])
    _refuse_spaces_before_quotes(head[: offsets[-1]], rows, delimiter, file.name)
    header = find_header(rows, file.name, options, notes)
    n_header_bytes = len(head[: offsets[header.first_data_row]].encode())
    title_rows = header.first_data_row - 1 if header.has_names else header.first_data_row
    layout = Layout(delimiter, is_aligned, title_rows=title_rows, has_header=header.has_names)
    parser = _CsvParser(file.name, delimiter, len(header.names), options.threads)

    def arrow_tables() -> Iterator[Any]:
        yield from parser.tables(chain([first[n_header_bytes:]], blocks), header.first_data_row)
        # The encoding is settled by the first byte beyond ASCII, which may be the last.
        table.layout = msgspec.structs.replace(layout, encoding=file.encoding)

    table = RawTable(
        header.names,
        frames_of_arrow(arrow_tables(), parser.schema),
        is_text=True,
        has_names=header.has_names,
        header_doubt=header.doubt,
        layout=layout,
        number_types=parser.number_types,
        notes=notes,
    )
    return table


def _blocks_of_lines(stream: IO[bytes], file_name: str) -> Iterator[bytes]:
    """Yield the stream in blocks of a few megabytes, each ending where a line does."""
    rest = b""
    while more := stream.read(_BLOCK_BYTES):
        if len(more) < _BLOCK_BYTES:
            end = len(more)
        else:  # a CR at the very end may be half of a CRLF
            end = max(more.rfind(b"\n"), more.rfind(b"\r", 0, -1)) + 1
        if end:
            block, rest = b"".join([rest, memoryview(more)[:end]]), more[end:]
            yield block
        else:
            rest += more
        if len(rest) > MAX_ROW_BYTES:
            limit = MAX_ROW_BYTES >> 20
            raise TreeccError(f"{file_name!r} has a line over the limit of {limit} MB")
    if rest:
        yield rest


def _first_rows(head: str, delimiter: str, n_rows: int, file_name: str) -> tuple[Rows, list[int]]:
    """Return the first rows of some text, and the offset at which each starts."""
    lines = io.StringIO(head, newline="")
    rows, offsets = [], [0]
    try:
        for row in islice(csv.reader(iter(lines.readline, ""), delimiter=delimiter), n_rows):
            rows.append(row)
            offsets.append(lines.tell())
    except csv.Error as error:  # a cell longer than the csv module takes; Arrow may still read it
        if not rows:
            raise TreeccError(f"cannot read the header of {file_name!r}: {error}") from None
    return rows, offsets


class _Split(NamedTuple):
    """How well a delimiter splits a sample. More regular rows are better, and then more columns."""

    n_regular_rows: int = 0  # the rows that have the usual number of columns
    n_columns: int = 0


class _Sample(NamedTuple):
    """The start of a file, on which delimiters are tried."""

    content: bytes
    n_rows: int
    file_name: str

    def lines(self) -> list[bytes]:
        """Return the sampled lines that are not blank."""
        lines = self.content.split(b"\n", self.n_rows)[: self.n_rows]
        return [line for line in lines if line.strip()]

    def single_spaced(self) -> _Sample:
        return self._replace(content=_single_spaced(self.content))

    def is_aligned(self) -> bool:
        """Return whether a run of spaces is one gap, and does not hold empty cells."""
        return self.single_spaced().split(" ").n_regular_rows >= self.split(" ").n_regular_rows

    def split(self, delimiter: str) -> _Split:
        """Return how well a delimiter splits the sample."""
        if delimiter.encode() not in self.content:
            return _Split()
        text = self.content.decode(errors="ignore")
        rows, _ = _first_rows(text, delimiter, self.n_rows, self.file_name)
        n_columns, n_regular_rows = usual_width(rows)
        return _Split(n_regular_rows, n_columns) if n_columns > 1 else _Split()


def _find_delimiter(sample: _Sample, options: SourceOptions, expected: Collection[str]) -> str:
    """Return the delimiter that splits the most rows alike, into the most columns."""
    delimiter = _best_punctuation(sample)
    lines = sample.lines()
    names = {text.casefold() for text in (*expected, *(options.rename or {}).values())}
    if len(options.names) == 1 or any(
        line.decode(errors="ignore").strip('" \r').casefold() in names for line in lines
    ):
        return delimiter
    # Cells hold spaces too. Spaces separate columns only if no other delimiter is in most rows,
    # or if runs of them line up the columns of a file that also has tabs.
    best, most_rows = sample.split(delimiter), len(lines) / 2
    n_aligned = sum(bool(_ALIGNING_SPACES.search(line)) for line in lines)
    if best.n_regular_rows > most_rows and not (delimiter == "\t" and n_aligned > most_rows):
        return delimiter
    by_spaces = (sample.single_spaced() if sample.is_aligned() else sample).split(" ")
    return " " if by_spaces > best and by_spaces.n_regular_rows > max(most_rows, 1) else delimiter


def _best_punctuation(sample: _Sample) -> str:
    """Return the best delimiter other than the space. Raise an error if two are equally good."""
    splits = {delimiter: sample.split(delimiter) for delimiter in _DELIMITERS}
    most_rows = max(split.n_regular_rows for split in splits.values())
    if not most_rows:
        return ","
    tied = [mark for mark, split in splits.items() if split.n_regular_rows == most_rows]
    if "\t" in tied:  # cells seldom hold one
        return "\t"
    if len(tied) > 1 and b"," not in _COMMA_AS_PUNCTUATION.sub(b"", b"\n".join(sample.lines())):
        tied = [mark for mark in tied if mark != ","]
    best, *others = sorted(tied, key=splits.__getitem__, reverse=True)
    if others and splits[others[0]] == splits[best] and most_rows * 2 > len(sample.lines()):
        raise TreeccError(
            f"the delimiter of {sample.file_name!r} is ambiguous: both {best!r} and {others[0]!r} "
            f"split its rows into {splits[best].n_columns} columns. "
            f"Give {option('delimiter', best)} or {option('delimiter', others[0])}"
        )
    return best


def _single_spaced(block: bytes) -> bytes:
    """Return the lines with one space for each run of spaces and tabs outside quotes."""
    cells_of = _SPACED_CELL.findall if b'"' in block else bytes.split
    return b"".join(b" ".join(cells_of(line)) + b"\n" for line in block.splitlines())


def _refuse_spaces_before_quotes(sample: str, rows: Rows, delimiter: str, file_name: str) -> None:
    """Raise an error for `a, "b"`, where neither Arrow nor predict.py would see a quoted cell."""
    if delimiter == " " or f'{delimiter} "' not in sample:
        return
    lines = io.StringIO(sample, newline="")
    meant = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for number, (row, other) in enumerate(zip(rows, meant, strict=False), 1):
        if [cell.strip(" ") for cell in row] != [cell.strip(" ") for cell in other]:
            raise TreeccError(
                f"{file_name!r}: row {number} has a space between a delimiter and an opening "
                "quote, which makes the quotes part of the cell; remove those spaces"
            )


def _quote_patterns(delimiter: str) -> tuple[bytes, bytes]:
    """Return patterns for well-quoted rows, and for a quote that closes inside a later cell."""
    plain = r'[^"\r\n]*+'
    in_cell = rf"[^{re.escape(delimiter)}\r\n]"
    quoted = r'"[^"]*+(?:""[^"]*+)*"(?!")'
    # Text may follow a closing quote, as in `"Big" Joe`, but only on the line where it opened.
    closed = rf'(?:{quoted}(?!{in_cell})|"{plain}(?:""{plain})*"(?!")(?={in_cell}))'
    start = rf'{plain}(?:(?:(?<!{in_cell}){closed}|(?<={in_cell})"){plain})*'
    rows = rf"(?:{start}(?:\r\n?|\n|\Z)){{1,256}}"  # bounded, since `re` records each repeat
    misquoted = rf"{start}(?<!{in_cell})(?!{closed}){quoted}"
    return rows.encode(), misquoted.encode()


def _may_hold_code(block: bytes, delimiter: str) -> bool:
    """Return whether some cell is a code such as 007 or 0x1F, which Arrow reads as a number."""
    # Matching a pattern is slow, so it is tried only if a word starts with 0 and goes on.
    content = np.frombuffer(block, np.uint8)
    before, first, second = content[:-2], content[1:-1], content[2:]
    starts_word = (before <= ord('"')) | (before == ord(delimiter))
    goes_on = (first == ord("0")) & (second >= ord("0"))
    if not (starts_word & goes_on).any() and not re.match(rb"0\w", block):
        return False
    edge = rf"[\x{ord(delimiter):02x}\r\n]"
    code = rf'(?:^|{edge})[" \t]*0(?:[0-9]+|[xX][0-9a-fA-F]+)[" \t]*(?:{edge}|$)'
    return bool(pc.match_substring_regex(pa.scalar(block), code).as_py())


def _holds_nan(table: Any) -> bool:
    """Return whether Arrow read some cell, such as the NA token `nan`, as not a number."""
    floats = [column for column in table.columns if column.type == pa.float64()]
    chunks = [chunk for column in floats for chunk in column.chunks]
    return bool(pc.any(pc.is_nan(pa.chunked_array(chunks, pa.float64()))).as_py())


class _CsvParser:
    """Calls `pyarrow.csv.read_csv` on one block at a time, so that memory stays bounded.

    Arrow's own streaming reader parses on one thread, and like `read_csv` it lets a quote that
    never closes swallow the rows after it, which only the text can show.
    """

    def __init__(self, file_name: str, delimiter: str, width: int, threads: int | None) -> None:
        self._file_name = file_name
        self._delimiter = delimiter
        self._threads = threads or usable_cores()
        self.schema = pa.schema([(str(position), pa.string()) for position in range(width)])
        self.number_types: dict[int, Any] = {}  # as in `RawTable`
        self._rows_pattern, self._misquoted_pattern = _quote_patterns(delimiter)

    def tables(self, blocks: Iterable[bytes], n_rows: int) -> Iterator[Any]:
        """Yield an Arrow table for each block of whole lines. `n_rows` rows come before them."""
        rest = b""  # a row whose quote is still open
        for lines in filter(None, blocks):
            block, rest = rest + lines, b""
            table, irregular = self._parse(block, self._threads)
            if table is None or not self._is_row_per_line(block, len(table) + len(irregular)):
                end = self._end_of_rows(block)
                block, rest = block[:end], block[end:]
                # Between threads Arrow numbers no rows, and may drop the LF of a quoted CRLF.
                table, irregular = self._parse(block, threads=1)
            if table is None:
                raise self._ragged_error(irregular[-1], n_rows)
            n_rows += len(table) + len(irregular)
            if rest and (re.match(self._misquoted_pattern, rest) or len(rest) > MAX_ROW_BYTES):
                break
            if len(table):
                yield table
        if rest:
            raise self._quote_error(rest, n_rows + 1)

    def _parse(self, block: bytes, threads: int) -> tuple[Any, list[Any]]:
        """Return the table, or None if Arrow refuses the block, and the rows of another width."""
        if not block:
            return self.schema.empty_table(), []
        number_types = self.number_types.copy()  # another thread may be changing them
        if number_types and not _may_hold_code(block, self._delimiter):
            with suppress(pa.ArrowInvalid):
                table, irregular = self._parse_as(number_types, block, threads)
                if table is not None and not _holds_nan(table):
                    return table, irregular
        return self._parse_as({}, block, threads)

    def _parse_as(
        self, number_types: dict[int, Any], block: bytes, threads: int
    ) -> tuple[Any, list[Any]]:
        """Do the work of `_parse`, with these columns as numbers and the others as text."""
        names = self.schema.names
        types = {name: number_types.get(at, pa.string()) for at, name in enumerate(names)}
        irregular = []

        def skip_if_blank(row: Any) -> str:
            irregular.append(row)
            is_blank = row.text.strip(f" \t\x1a{self._delimiter}") in ("", "```")
            return "skip" if is_blank else "error"

        size = max(len(block) // threads + 1, _MIN_BYTES_PER_THREAD)
        use_threads = size < len(block)
        try:
            table = arrow_csv.read_csv(
                pa.py_buffer(block),
                arrow_csv.ReadOptions(use_threads=use_threads, block_size=size, column_names=names),
                arrow_csv.ParseOptions(
                    delimiter=self._delimiter,
                    newlines_in_values=b'"' in block,
                    # In a table of one column, an empty line is a row with a missing value.
                    ignore_empty_lines=len(self.schema) > 1,
                    # A Python handler can deadlock Arrow's threads, so they just fail.
                    invalid_row_handler=None if use_threads else skip_if_blank,
                ),
                arrow_csv.ConvertOptions(check_utf8=False, column_types=types, null_values=[""]),
            )
        except pa.ArrowInvalid:
            if threads == 1 and not irregular:
                raise
            return None, irregular
        return table, irregular

    def _is_row_per_line(self, block: bytes, n_rows: int) -> bool:
        """Return whether no quote runs past the end of its line."""
        if b'"' not in block:
            return True
        newline = b"\n" if b"\n" in block else b"\r"
        last_line = block.rfind(newline, 0, -1) + 1
        n_lines = np.count_nonzero(np.frombuffer(block, np.uint8, last_line) == ord(newline)) + 1
        return bool(n_lines == n_rows and re.fullmatch(self._rows_pattern, block[last_line:]))

    def _end_of_rows(self, block: bytes) -> int:
        """Return the offset at which the well-quoted rows of a block end."""
        end, pattern = 0, re.compile(self._rows_pattern)
        while end < len(block) and (rows := pattern.match(block, end)):
            end = rows.end()
        return end

    def _quote_error(self, rest: bytes, row: int) -> TreeccError:
        opening = f"{self._file_name!r}: a quote opens in row {row}"
        if misquoted := re.match(self._misquoted_pattern, rest):
            n_lines = len(misquoted[0].splitlines()) - 1
            return TreeccError(
                f"{opening} and closes inside a cell {n_lines} lines on; remove or double them"
            )
        return TreeccError(f"{opening} ({rest.decode()[:40]!r}) and never closes")

    def _ragged_error(self, row: Any, rows_before: int) -> TreeccError:
        """Return the error for a row that has another number of cells than the header."""
        return TreeccError(
            f"{self._file_name!r} has ragged rows: row {rows_before + row.number} has "
            f"{row.actual_columns} cells where the header has {row.expected_columns} "
            f"({row.text[:60]!r}). Mend that row; if {self._delimiter!r} is not the delimiter, "
            f"give {option('delimiter')}; if the header is on another row, give {header_option()}"
        )
