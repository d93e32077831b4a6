"""Reading the file formats besides CSV: Parquet, workbooks, JSON Lines and ARFF."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import chain, islice, repeat
from types import NoneType
from typing import IO, Any

import arff
import pyarrow as pa

from treecc.errors import TreeccError, option, unknown_name
from treecc.ir.parsing import NA_TOKENS
from treecc.options.reading import SourceOptions
from treecc.tables.dataset import check_columns
from treecc.tables.readers.header import SAMPLE_ROWS, find_header, is_blank
from treecc.tables.readers.raw import BATCH_ROWS, RawTable, frames_of_arrow, frames_of_text
from treecc.tables.readers.streams import File

_ARFF_MISSING = "?"
_ARFF_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ARFF_ATTRIBUTE = re.compile(rf"@attribute\s+({_ARFF_QUOTED}|[^\s{{]+)\s*(.*)", re.I)
_ARFF_NUMBER = re.compile(r"(?:numeric|real|integer)\b", re.I)
_ARFF_CELL = re.compile(rf"(?:^|\s*,\s*|\s*\t\s*)({_ARFF_QUOTED}|[^,\t]*)")

_JSON_BYTES_AT_ONCE = 1 << 18
# A number stays as it was written, in bytes, which tells it from a string.
_JSON_DECODER = json.JSONDecoder(
    parse_float=str.encode, parse_int=str.encode, parse_constant=str.encode
)


def read_parquet(file: File, options: SourceOptions) -> RawTable:
    """Open a Parquet file, whose cells keep their stored types."""
    import pyarrow.parquet as pq

    parquet = pq.ParquetFile(file.seekable(), pre_buffer=False)
    schema = parquet.schema_arrow
    # pandas stores an unnamed index as a column, which is not part of the table.
    names = [name for name in schema.names if not name.startswith("__index_level_")]
    if names == schema.names:  # also where names repeat, which is refused later
        batches = parquet.iter_batches(BATCH_ROWS, use_threads=False)
    else:
        batches = parquet.iter_batches(BATCH_ROWS, columns=names, use_threads=False)
        schema = schema.empty_table().select(names).schema
    return RawTable(names, frames_of_arrow(batches, schema))


def read_workbook(file: File, options: SourceOptions) -> RawTable:
    """Open a sheet of a workbook. Its cells become text, to be typed like those of a CSV file."""
    notes: list[str] = []
    cells = _sheet_cells(file, options.sheet, notes)
    rows = [[_sheet_text(cell) for cell in row] for row in cells]
    margin = min((_indent(row) for row in rows if not is_blank(row)), default=0)
    rows = [row[margin:] for row in rows] if margin else rows
    header = find_header(rows[: SAMPLE_ROWS + (options.header or 0)], file.name, options, notes)
    while len(rows) > header.first_data_row and is_blank(rows[-1]):
        rows.pop()
    batches = frames_of_text(rows[header.first_data_row :], len(header.names))
    table = RawTable(header.names, batches, True, header.has_names, header.doubt, notes=notes)
    for position, column in enumerate(zip(*cells[header.first_data_row :], strict=True)):
        if any(isinstance(cell, float) and not cell.is_integer() for cell in column):
            table.stored_fractions.add(position - margin)
    return table


def _indent(row: list[str]) -> int:
    """Return the number of empty cells at the start of a row."""
    return next(position for position, cell in enumerate(row) if cell)


def _sheet_cells(file: File, sheet: str | None, notes: list[str]) -> list[list[Any]]:
    """Return the rows of the named sheet, or else of the first visible one that holds a table."""
    try:
        import python_calamine as calamine
    except ImportError:
        raise TreeccError("reading a workbook needs: pip install 'treecc[excel]'") from None
    try:
        book = calamine.CalamineWorkbook.from_filelike(file.seekable())
        if sheet is not None and sheet not in book.sheet_names:
            raise unknown_name("sheet", sheet, book.sheet_names)
        visible = calamine.SheetVisibleEnum.Visible
        shown = [found.name for found in book.sheets_metadata if found.visible == visible]
        # A cover sheet holds no table: a few lines in one column.
        for name in shown if sheet is None else [sheet]:
            found = book.get_sheet_by_name(name, load_merged_cells=file.suffix != ".ods")
            if sheet is not None or found.width > 1 or name == shown[-1]:
                if sheet is None and len(shown) > 1:
                    way_out = f"{option('sheet')} picks another"
                    notes.append(f"Read the sheet {name!r} of {shown}; {way_out}.")
                return _unmerged(found) if found.height else []
    except calamine.CalamineError as error:
        raise TreeccError(f"cannot read {file.name!r} as a workbook: {error}") from None
    return []


def _unmerged(sheet: Any) -> list[list[Any]]:
    """Return a sheet's rows, with a value that is merged down several rows in each of them."""
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if left == right < len(rows[0]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return rows


def _sheet_text(cell: object) -> str:
    """Return a cell as it would be saved in a CSV file."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, bool):
        return "TRUE" if cell else "FALSE"
    return cell.isoformat(" ") if isinstance(cell, datetime) else str(cell)


def read_json_lines(file: File, options: SourceOptions) -> RawTable:
    """Open JSON with an object on each line, or one array of objects. Every cell becomes text."""
    notes: list[str] = []
    records = _json_records(file.text(options.encoding, notes), file.name)
    first = list(islice(records, BATCH_ROWS))
    names: dict[str, object] = dict.fromkeys(chain.from_iterable(first))
    if len(first) == BATCH_ROWS and not file.is_pipe:  # a key may first appear further down
        for record in records:
            names |= record
            check_columns(len(names))
        first, records = [], _json_records(file.text(options.encoding, []), file.name)
    table = RawTable(list(names), iter(()), is_text=True, notes=notes)
    schema = pa.schema([(name, pa.string()) for name in names])
    table.batches = frames_of_arrow(_json_batches(chain(first, records), schema, table), schema)
    return table


def _json_records(text: IO[str], name: str) -> Iterator[dict[str, Any]]:
    """Yield the objects of a JSON Lines file or a JSON array."""
    n_lines = 0
    while lines := text.readlines(_JSON_BYTES_AT_ONCE):
        if not n_lines and lines[0].lstrip().startswith("["):  # one array of all the objects
            yield from _json_objects("".join([*lines, text.read()]), name, 1, is_array=True)
            return
        filled = {n: line for n, line in enumerate(lines, n_lines + 1) if not line.isspace()}
        records = []
        with suppress(TreeccError):  # as one array, the lines share their keys and decode sooner
            records = _json_objects(f"[{','.join(filled.values())}]", name, 0, is_array=True)
        if len(records) != len(filled):  # one by one, they show which is at fault
            records = [_json_objects(line, name, number)[0] for number, line in filled.items()]
        yield from records
        n_lines += len(lines)


def _json_objects(text: str, name: str, number: int, is_array: bool = False) -> list[Any]:
    """Return the object, or the array of objects, on the line with this `number`."""
    try:
        parsed = _JSON_DECODER.decode(text)
    except (json.JSONDecodeError, RecursionError) as error:
        reason = getattr(error, "msg", "nested too deeply")
        raise TreeccError(
            f"{name!r}: line {number} is not JSON ({reason}); each line must hold one object"
        ) from None
    records: list[Any] = parsed if is_array else [parsed]
    if set(map(type, records)) - {dict}:
        raise TreeccError(f"{name!r}: line {number} holds something other than objects")
    return records


def _json_batches(records: Iterator[dict[str, Any]], schema: Any, table: RawTable) -> Iterator[Any]:
    """Yield batches of text, and record in `table` which JSON types each column holds."""
    names, known = table.names, set(schema.names)
    unquoted = set()
    while batch := list(islice(records, BATCH_ROWS)):
        if late := set().union(*batch) - known:
            raise TreeccError(
                f"the key {min(late)!r} first appears after {BATCH_ROWS:,} "
                "lines; read the data from a file rather than a pipe"
            )
        columns = []
        for position, (key, name) in enumerate(zip(schema.names, names, strict=True)):
            cells = list(map(dict.get, batch, repeat(key)))
            types = set(map(type, cells))
            if types & {list, dict}:
                table.nested.add(name)
            if types & {bytes, bool}:
                unquoted.add(name)
            if str in types and any(type(c) is str and c.lower() not in NA_TOKENS for c in cells):
                table.quoted.add(name)
            if bytes in types and any(type(cell) is bytes and b"." in cell for cell in cells):
                table.stored_fractions.add(position)
            if not types <= {str, bytes, NoneType}:
                cells = [c if c is None or type(c) is str else _json_text(c) for c in cells]
            columns.append(pa.array(cells, pa.string()).fill_null(""))
        yield pa.record_batch(columns, schema)
    table.quoted -= unquoted  # "12" among plain numbers is a number too


def _json_text(value: object) -> str:
    """Return a decoded value as JSON again, with its numbers as they were written."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        return f"[{', '.join(map(_json_text, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_json_text(k)}: {_json_text(v)}" for k, v in value.items()) + "}"
    return value.decode() if isinstance(value, bytes) else json.dumps(value, ensure_ascii=False)


def read_arff(file: File, options: SourceOptions) -> RawTable:
    """Open a file in Weka's ARFF format, dense or sparse."""
    notes: list[str] = []
    numeric: list[int] = []
    lines = _arff_lines(file.text(options.encoding, notes), numeric)
    with _arff_errors(file.name):
        content = arff.load(lines, return_type=arff.DENSE_GEN)
    attributes = content["attributes"]
    return RawTable(
        [name for name, _ in attributes],
        frames_of_text(_arff_rows(content["data"], file.name), len(attributes)),
        is_text=True,
        missing=(_ARFF_MISSING,),
        nominal=frozenset(name for name, values in attributes if isinstance(values, list)),
        numeric=frozenset(attributes[position][0] for position in numeric),
        notes=notes,
    )


def _arff_lines(text: IO[str], numeric: list[int]) -> Iterator[str]:
    """Yield the lines in the stricter form that the `arff` library takes.

    The position of each numeric column is appended to `numeric`.
    """
    lines, width = map(str.strip, text), 0
    for line in lines:
        if attribute := _ARFF_ATTRIBUTE.fullmatch(line):
            name, declared = attribute.groups()
            if is_number := _ARFF_NUMBER.match(declared):
                numeric.append(width)
            # As strings, cells stay as written, and dates, which the library lacks, pass too.
            is_parsed = is_number or declared.lower().startswith("date")
            yield f"@attribute {name} {'string' if is_parsed else declared}"
            width += 1
        else:
            yield line.replace("\t", " ")
            if line.lower().startswith("@data"):
                break
    for line in lines:
        if ("\t" in line or line.endswith(",")) and not line.startswith(("{", "%")):
            cells = [cell.strip() for cell in _ARFF_CELL.findall(line)]
            yield ",".join(cells[:width] if cells[width:] == [""] else cells)
        else:
            yield line


def _arff_rows(rows: Iterable[list[object]], name: str) -> Iterator[list[str]]:
    with _arff_errors(name):
        for row in rows:
            yield [_ARFF_MISSING if cell is None else str(cell) for cell in row]


@contextmanager
def _arff_errors(name: str) -> Iterator[None]:
    """Turn the errors of the `arff` library into a TreeccError."""
    try:
        yield
    except (TreeccError, UnicodeError):
        raise
    except (arff.ArffException, ValueError) as error:
        try:
            reason = str(error).replace(", at line -1", "").replace(" in line -1", "")
        except (TypeError, ValueError):  # the library formats a row that holds a % as a template
            reason = type(error).__name__
        raise TreeccError(f"cannot read {name!r} as ARFF: {reason}") from None
