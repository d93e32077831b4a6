"""Tables that are already in memory: frames, arrays, and lists of rows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from treecc.errors import TreeccError
from treecc.tables.raw import RawTable, frame_of_arrow, without_views


def read(data: Any) -> RawTable:
    if isinstance(data, pd.DataFrame):
        return _table(without_views(data), data.columns.tolist())
    if isinstance(data, pd.Series):
        raise TreeccError("a Series is not a table; pass a DataFrame, such as frame[['column']]")
    if type(data).__module__.startswith("polars"):
        data = data.lazy().collect().to_arrow() if hasattr(data, "lazy") else data
    if hasattr(data, "__arrow_c_stream__"):
        try:
            table = pa.table(data)
        except pa.ArrowException as error:  # a type that Arrow lacks, such as Int128 in polars
            raise TreeccError(f"cannot read this {type(data).__name__}: {error}") from None
        return _table(frame_of_arrow(table), table.column_names)
    if isinstance(data, np.ndarray):
        return _array(data)
    if isinstance(data, Mapping):
        return _mapping(data)
    if isinstance(data, Iterable) and not isinstance(data, bytes) and not hasattr(data, "toarray"):
        return _rows(list(data))
    raise TreeccError(
        f"cannot read a table from a {type(data).__name__}; "
        "pass a path, a database URL, a frame, a dense array or a list of rows"
    )


def frame_of_rows(rows: Sequence[Sequence[Any]], width: int) -> pd.DataFrame:
    """Rows of Python values, each kept as it is."""
    columns = zip(*rows, strict=True) if rows else [()] * width
    return _frame_of_objects(list(columns))


def _frame_of_objects(columns: Sequence[Sequence[Any]]) -> pd.DataFrame:
    # Left to itself pandas would turn whole numbers beside a None into floats.
    series = [pd.Series(np.fromiter(cells, object, len(cells)), dtype=object) for cells in columns]
    return pd.DataFrame(dict(enumerate(series)), copy=False)


def _table(frame: pd.DataFrame, names: Iterable[object] | None) -> RawTable:
    if names is None:
        return RawTable([f"x{n}" for n in range(frame.shape[1])], iter([frame]), has_names=False)
    return RawTable(list(map(str, names)), iter([frame]))


def _array(array: Any) -> RawTable:
    if array.dtype.names:
        return _table(pd.DataFrame(array), array.dtype.names)
    if array.ndim != 2:
        raise TreeccError(f"an array must have rows and columns, not the shape {array.shape}")
    return _table(pd.DataFrame(array, copy=False), None)


def _mapping(data: Mapping[Any, Any]) -> RawTable:
    """Columns by name, or else a single record."""
    if not any(map(pd.api.types.is_list_like, data.values())):
        return _rows([data])
    try:
        frame = pd.DataFrame(dict(data), copy=False)
    except (ValueError, TypeError) as error:
        raise TreeccError(f"cannot make a table of these columns: {error}") from None
    return _table(without_views(frame), data)


def _rows(rows: list[Any]) -> RawTable:
    if rows and all(isinstance(row, Mapping) for row in rows):
        names = list(dict.fromkeys(name for row in rows for name in row))
        columns = [[row.get(name) for row in rows] for name in names]
        return _table(_frame_of_objects(columns).reindex(range(len(rows))), names)
    for number, row in enumerate(rows, 1):
        if isinstance(row, str | bytes | Mapping) or not hasattr(row, "__len__"):
            raise TreeccError(f"row {number} is {row!r}; rows must be all lists or all dicts")
        if len(row) != len(rows[0]):
            raise TreeccError(f"row {number} has {len(row)} cells, but row 1 has {len(rows[0])}")
    return _table(frame_of_rows(rows, 0), getattr(rows[0], "_fields", None) if rows else None)
