"""Reading DATA by a model's types, without guessing again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd
import pyarrow.compute as pc

from treecc.errors import TreeccError
from treecc.ir import Feature, Kind, ModelIR, ValueType
from treecc.tables.conversions import check_not_converted
from treecc.tables.dataset import Column
from treecc.tables.distinct import Cells, columns_of, map_columns
from treecc.tables.encoding import UnreadableCell, encode, known_text, require_columns, text_of
from treecc.tables.options import SourceOptions
from treecc.tables.raw import RawTable
from treecc.tables.sources import open_table
from treecc.tables.spellings import ANY_NUMBER, NumberStyle
from treecc.tables.text_numbers import fitting_styles, plain_numbers


class Inputs(NamedTuple):
    frame: pd.DataFrame  # the raw cells
    columns: dict[str, Column]
    n_rows: int


def read_inputs(data: object, source: SourceOptions, model: ModelIR) -> Inputs:
    """The columns that `model` tests."""
    with open_table(data, source, model.feature_named) as table:
        return inputs_of(table, source, model.features, model.tested_features, model.output.name)


def inputs_of(
    table: RawTable,
    source: SourceOptions,
    features: Sequence[Feature],
    needed: Sequence[Feature],
    target: str,
) -> Inputs:
    reader = InputReader(table, source, features, needed, target)
    return reader.read(table.whole())


class InputReader:
    """Encodes a table's batches, in order."""

    def __init__(
        self,
        table: RawTable,
        source: SourceOptions,
        features: Sequence[Feature],
        needed: Sequence[Feature],
        target: str,
    ) -> None:
        if not table.has_names:
            _name_by_position(table, [feature.name for feature in features], target)
        table.exact_names = frozenset(feature.name for feature in features)
        names = [feature.name for feature in needed]
        if not set(names) <= set(table.names) and all(f.reading.trim for f in features):
            table.has_padded_names = True
            table.check_names()
        require_columns(table.names, names)
        self._features = [as_read_from(feature, table, source) for feature in needed]
        self._table = table
        self._decimal, self._threads, self._rows_done = source.decimal, source.threads, 0

    def read(self, frame: pd.DataFrame) -> Inputs:
        cells = columns_of(frame)

        def encoded(feature: Feature) -> tuple[str, Column]:
            return feature.name, self._column(feature, cells[feature.name])

        try:
            columns = map_columns(encoded, self._features, cells.values(), self._threads)
        except UnreadableCell as error:
            raise _explained(error, self._rows_done) from None
        self._rows_done += len(frame)
        return Inputs(frame, dict(columns), len(frame))

    def _column(self, feature: Feature, cells: Cells) -> Column:
        if self._table.stores_fractions(feature.name):
            reading = replace(feature.reading, decimal_comma=False, thousands="")
            return encode(cells, replace(feature, reading=reading))
        column = _encode(cells, feature, self._decimal)
        if not self._table.is_text and feature.value_type is ValueType.TEXT:
            check_not_converted(feature, cells, column)
        return column


def _name_by_position(table: RawTable, names: list[str], target: str) -> None:
    """Columns without names are the model's features in order, perhaps then its target."""
    width = len(table.header)
    if width in (0, len(names)):
        table.header = names
        if not width:
            table.batches = iter([pd.DataFrame(columns=names)])
    elif set(names) <= set(table.header):
        return  # the model was trained on such a table, and has its made-up names
    elif width == len(names) + 1:
        table.header = [*names, target]
    else:
        raise TreeccError(
            f"the table has {width} columns without names, but the model has {len(names)} "
            f"features ({str(names[:12])[1:-1]}); name the columns with --names"
        )


def as_read_from(feature: Feature, table: RawTable, source: SourceOptions) -> Feature:
    """The feature with what the user, or the file's format, says about this table."""
    reading = feature.reading
    if table.missing or source.missing:
        reading = replace(reading, missing=(*reading.missing, *table.missing, *source.missing))
    if source.decimal is not None:
        reading = replace(reading, decimal_comma=source.decimal == ",", thousands="")
    if source.date_format and feature.unit:
        reading = replace(reading, date_format=source.date_format)
    return feature if reading is feature.reading else replace(feature, reading=reading)


def _encode(cells: Cells, feature: Feature, decimal: str | None) -> Column:
    """`encode`, minding thousands: where the point separates them, 12.5 must not become 125."""
    reading, text = feature.reading, text_of(cells)
    if text is None or feature.kind is not Kind.NUMBER or not (decimal or reading.thousands):
        return encode(cells, feature)
    known = known_text(text, reading)
    style = NumberStyle("," if reading.decimal_comma else ".", reading.thousands)
    if decimal:
        styles = fitting_styles(known, plain_numbers(known) is not None)
        style = next((fit for fit in styles if fit.decimal == decimal), style)
    if (row := pc.index(pc.match_substring_regex(known, style.pattern), False).as_py()) >= 0:
        raise UnreadableCell(feature, text[row].as_py(), row)
    return encode(cells, replace(feature, reading=replace(reading, thousands=style.thousands)))


def _explained(error: UnreadableCell, rows_before: int) -> TreeccError:
    feature, cell = error.feature, error.cell
    way_out = f"if it stands for a missing value, give --missing {cell!r}"
    if isinstance(cell, str) and feature.unit and any(map(str.isdigit, cell)):
        way_out = "if the dates are in another format, give --date-format"
    elif isinstance(cell, str) and ANY_NUMBER.fullmatch(cell.strip()):
        way_out = "the training table wrote numbers in another way; give --decimal , or --decimal ."
    located = UnreadableCell(feature, cell, rows_before + error.row)
    return TreeccError(f"{located}; {way_out}" if isinstance(cell, str) else str(located))
