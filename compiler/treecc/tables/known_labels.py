"""Reading the target and the weights of a table that a trained model is judged on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecc.errors import TreeccError, unknown_name
from treecc.ir import Feature, Kind, Output, Reading, ValueType
from treecc.ir.cells import read_cell
from treecc.tables.dataset import MISSING_CODE, Column
from treecc.tables.distinct import Cells, distinct, recode
from treecc.tables.encoding import encode
from treecc.tables.inputs import as_read_from
from treecc.tables.limits import check_classes
from treecc.tables.options import SourceOptions
from treecc.tables.raw import RawTable
from treecc.tables.text_typing import TextTyper


def read_numbers(
    cells: Mapping[str, Cells],
    name: str,
    table: RawTable,
    source: SourceOptions,
    features: Sequence[Feature],
) -> Column:
    """A numeric column that the model has no reading for, as it is not a feature."""
    if name not in cells:
        raise unknown_name("column", name, cells)
    source = replace(source, missing=(*source.missing, *_missing_in(features)))
    if not table.is_text:
        return encode(cells[name], as_read_from(Feature(name, Kind.NUMBER), table, source))
    if source.decimal is None and any(feature.reading.decimal_comma for feature in features):
        source = replace(source, decimal=",")
    return TextTyper(table, {name: cells[name]}, source, (), {name}, None).type_column(name).values


def read_labels(
    cells: Mapping[str, Cells],
    table: RawTable,
    source: SourceOptions,
    features: Sequence[Feature],
    output: Output,
) -> tuple[Output, NDArray[Any], NDArray[np.bool_]]:
    """The header with any new labels added, the target column, and which rows have a label."""
    if output.name not in cells:
        spare = [name for name in cells if all(name != feature.name for feature in features)]
        raise TreeccError(
            f"the table lacks the column {output.name!r}, the model's target, with the true answers"
            + (f"; its columns besides the features are {str(spare[:12])[1:-1]}" if spare else "")
        )
    if not output.is_classifier:
        values = read_numbers(cells, output.name, table, source, features)
        return output, values, ~np.isnan(values)
    reading = Reading(
        trim=table.is_text,
        missing=tuple(text for text in _missing_in(features) if text not in output.label_texts),
        decimal_comma=any("," in text for text in output.spellings),
    )
    feature = as_read_from(
        Feature(output.name, Kind.CATEGORY, output.labels, reading), table, source
    )
    codes, found, _ = distinct(cells[output.name])
    labels = [read_cell(feature, cell) for cell in found]
    check_classes(output.name, len(set(labels) - {None}))
    if output.label_type is ValueType.INTEGER:
        labels = [int(v) if isinstance(v, float) and v.is_integer() else v for v in labels]
    positions = dict(feature.codes)
    new = [MISSING_CODE if v is None else positions.setdefault(v, len(positions)) for v in labels]
    target = recode(codes, new)
    added = list(positions)[len(output.labels) :]
    spellings = output.spellings and (*output.spellings, *map(str, added))
    output = replace(output, labels=tuple(positions), spellings=spellings)
    return output, target, target != MISSING_CODE


def _missing_in(features: Sequence[Feature]) -> list[str]:
    return sorted({text for feature in features for text in feature.reading.missing})
