"""Runs the Excel formula in LibreOffice, on a sheet whose cells have the types Excel would give."""

from __future__ import annotations

import csv
import importlib.util
import math
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from treecc.backends.excel import default_positions, syntax
from treecc.errors import TreeccError
from treecc.ir import Feature, Kind, ModelIR, Output, ValueType
from treecc.ir.parsing import datetime_at
from treecc.verification.artifacts import ArtifactError
from treecc.verification.programs import Runner
from treecc.verification.reference import Answers, Refusal
from treecc.verification.samples import UNREADABLE, Rows, Sample, parsed

_MAX_ROWS = 2**20 - 1
# Commas, quotes, UTF-8, and numbers as they are held instead of as they are shown.
_CSV = "csv:Text - txt - csv (StarCalc):44,34,76,1,,1033,false,true,false"
_USUAL_FOLDERS = (
    "/Applications/LibreOffice.app/Contents/MacOS",
    r"C:\Program Files\LibreOffice\program",
)
# LibreOffice takes numbers for equal that differ only in the 15th digit.
_DISTINCT_DIGITS = syntax.DIGITS - 2


def recalculated(
    header: Sequence[str], rows: Sequence[Sequence[object]], formulas: Sequence[str]
) -> list[list[str | float | Refusal]]:
    """Return each formula's values. It is written for row 2, and filled down beside the rows."""
    if len(rows) > _MAX_ROWS or len(header) + 2 * len(formulas) > syntax.MAX_COLUMNS:
        raise TreeccError("a sheet cannot hold so many rows or columns")
    stored: list[str] = []
    for formula in formulas:  # CSV has no types, so a second cell tells what the first holds
        result = f"{syntax.column_letters(len(header) + len(stored))}2"
        stored += [formula, f'IF(ISERROR({result}),"error",ISTEXT({result})+0)']
    with TemporaryDirectory() as folder:
        _save_workbook(Path(folder, "rows.xlsx"), header, rows, stored)
        lines = [line[len(header) :] for line in _convert_to_csv(Path(folder))[1:]]
    if len(lines) != len(rows) or len(lines[0]) != len(stored):
        raise ArtifactError("LibreOffice did not calculate every row")
    return [[_result(*line[at : at + 2]) for line in lines] for at in range(0, len(stored), 2)]


def _save_workbook(
    path: Path, header: Sequence[str], rows: Sequence[Sequence[object]], formulas: Sequence[str]
) -> None:
    """Write the rows as an Excel table, with a further column for each formula."""
    from openpyxl import Workbook
    from openpyxl.worksheet.table import Table, TableColumn

    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet()
    titles = [*header, *(f"treecc result {n}" for n in range(len(formulas)))]
    sheet.append([_sheet_cell(sheet, title) for title in titles])
    filled = list(map(_filled_down, formulas))
    for below, row in enumerate(rows):
        sheet.append(
            [*(_sheet_cell(sheet, cell) for cell in row), *(fill(below) for fill in filled)]
        )
    table = Table(
        displayName="Rows", ref=f"A1:{syntax.column_letters(len(titles) - 1)}{len(rows) + 1}"
    )
    table.tableColumns = [TableColumn(n, name=_escaped(name)) for n, name in enumerate(titles, 1)]
    sheet.tables.add(table)
    workbook.save(path)


def _convert_to_csv(folder: Path) -> list[list[str]]:
    """Have LibreOffice calculate the workbook in `folder`, and return the cells as text."""
    # With a profile of its own, it leaves the user's settings and open windows alone.
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = [_find_libreoffice() or "", profile, "--headless", "--convert-to", _CSV, "rows.xlsx"]
    in_english = os.environ | {"LC_ALL": "en_US.UTF-8"}
    done = subprocess.run(command, cwd=folder, env=in_english, capture_output=True, check=False)
    if not (folder / "rows.csv").exists():
        raise TreeccError(f"LibreOffice failed: {done.stderr.decode(errors='replace').strip()}")
    with (folder / "rows.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def _find_libreoffice() -> str | None:
    return shutil.which("soffice") or shutil.which("soffice", path=os.pathsep.join(_USUAL_FOLDERS))


def _filled_down(formula: str) -> Callable[[int], str]:
    """Return a function that gives the formula N rows further down, as an .xlsx file spells it."""
    pieces = list(syntax.tokens(formula.strip().removeprefix("=")))
    in_file = {";": ",", ",": "."} if ("other", ";") in pieces else {}
    in_file["UNICHAR("] = "_xlfn.UNICHAR("
    parts = ["="]  # the texts between the row numbers
    for kind, text in pieces:
        if kind == "cell" and re.fullmatch(r"\$?[A-Z]+2", text):
            parts[-1] += text[:-1]
            parts.append("")
        else:
            parts[-1] += (
                f"Rows[[#This Row],{text[2:]}" if kind == "name" else in_file.get(text, text)
            )
    return lambda below: str(2 + below).join(parts)


def _sheet_cell(sheet: Any, cell: object) -> object:
    """Return what openpyxl must be given for a sheet to hold this value."""
    if isinstance(cell, datetime):
        moment = cell.astimezone(UTC).replace(tzinfo=None) if cell.tzinfo else cell
        return (moment - syntax.DAY_ZERO) / timedelta(days=1)
    if isinstance(cell, date):
        return cell.toordinal() - syntax.DAY_ZERO.toordinal()
    if cell is None or cell != cell:
        return None
    if isinstance(cell, float | Decimal):  # a sheet has no infinity
        return cell if math.isfinite(cell) else math.copysign(syntax.LARGEST, cell)
    if isinstance(cell, int) and abs(cell) < 10**syntax.DIGITS:
        return cell
    if cell == "":
        return '=""'  # empty text, which a blank cell is not
    from openpyxl.cell import WriteOnlyCell

    text = WriteOnlyCell(sheet, _escaped(str(cell)))
    text.data_type = "s"  # or text that starts with = would run
    return text


def _escaped(text: str) -> str:
    """Return text with the characters that XML cannot hold in the .xlsx escape, `_x001F_`."""
    unfit = r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)"
    return re.sub(unfit, lambda found: f"_x{ord(found[0]):04X}_", text)


def _result(value: str, is_text: str) -> str | float | Refusal:
    """Return a formula's value from its CSV text, and that of the cell which tells its type."""
    if is_text in ("1", "TRUE"):
        return value
    if is_text not in ("0", "FALSE"):
        return Refusal(value)
    return float({"TRUE": "1", "FALSE": "0"}.get(value, value))


def _run(text: str, model: ModelIR, rows: Rows) -> Answers:
    """Return the formula's answers on a sheet that is laid out like the training table."""
    names = {position: name for name, position in default_positions(model).items()}
    header = [names.get(n, f"treecc unused {n}") for n in range(max(names, default=0) + 1)]
    typed = {f.name: _as_excel_reads(f, rows.columns[f.name]) for f in model.tested_features}
    columns = [typed.get(name, [None] * rows.count) for name in header]
    (results,) = recalculated(header, list(zip(*columns, strict=True)), [text])
    return Answers([as_prediction(model.output, result) for result in results])


def _as_excel_reads(feature: Feature, cells: Sequence[object]) -> Sequence[object]:
    """Return the cells with readable text made numbers or dates, as when Excel opens a file."""
    if feature.value_type in (ValueType.TEXT, ValueType.BOOLEAN):
        return cells
    typed: dict[object, object] = {}
    for text in {cell for cell in cells if isinstance(cell, str)}:
        value = parsed(feature, text)
        if value is not None and value is not UNREADABLE:
            typed[text] = datetime_at(feature, float(value)) if feature.time_unit else value
    return [typed.get(cell, cell) for cell in cells]


def as_prediction(output: Output, result: str | float | Refusal) -> object:
    """Return the label or number that a cell's value stands for. A long code is text there."""
    if isinstance(result, Refusal) or output.label_type is ValueType.TEXT:
        return result
    if isinstance(result, str):
        return next((label for label in output.labels if str(label) == result), result)
    written = (label for label in output.labels if f"{label:.15g}" == f"{result:.15g}")
    return next(written, result)


def _round_sample(model: ModelIR, sample: Sample) -> Sample:
    """Round generated values to what a sheet can tell apart. The user's rows stay as they are."""
    if not sample.is_generated:
        return sample
    for feature in model.tested_features:
        if feature.kind in (Kind.NUMBER, Kind.TIMESTAMP):
            convert = partial(_in_sheet_precision, feature, model.thresholds[feature.name])
            sample = sample.with_cells(feature.name, convert)
    return sample


def _in_sheet_precision(feature: Feature, thresholds: set[float], cell: object) -> object:
    """Round a number to 13 digits or a time to milliseconds, keeping it on its side of a cut."""
    if isinstance(cell, datetime):
        is_above = float(parsed(feature, cell) or 0) - 1 in thresholds
        spare = -cell.microsecond % 1000 if is_above else -(cell.microsecond % 1000)
        return cell + timedelta(microseconds=spare)
    if not isinstance(cell, float) or math.isnan(cell):
        return cell
    if 0 < abs(cell) < syntax.SMALLEST:
        return math.copysign(syntax.SMALLEST, cell)
    is_above = math.nextafter(cell, -math.inf) in thresholds
    if is_above:
        cell += abs(cell) * 10.0**-_DISTINCT_DIGITS / 10
    rounding = Context(_DISTINCT_DIGITS, ROUND_CEILING if is_above else ROUND_FLOOR)
    return max(-syntax.LARGEST, min(float(rounding.create_decimal(repr(cell))), syntax.LARGEST))


def _unavailable() -> str | None:
    """Return why the formula cannot be run here, or None if it can."""
    if not _find_libreoffice():
        return "LibreOffice is not installed"
    return None if importlib.util.find_spec("openpyxl") else "install treecc[excel]"


EXCEL = Runner(_run, _unavailable, round_sample=_round_sample)
