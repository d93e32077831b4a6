"""Reading a few rows, or plain numbers, from memory without opening them as a table.

Opening a table takes a hundred times as long as predicting a row. What needs a closer look, such
as an unseen category or a cell that is refused, is left to `inputs`, which words the message.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_list_like

from treecc.errors import TreeccError
from treecc.ir import Feature, ModelIR
from treecc.ir.parsing import parse_cell
from treecc.options.reading import SourceOptions
from treecc.tables.conversion import columns_of
from treecc.tables.dataset import MISSING_CODE
from treecc.tables.inputs import RowsToPredict, is_plain_number, lost_category, match_names
from treecc.tables.readers.sources import open_table

FEW_ROWS = 128  # parsing this many rows cell by cell is faster than opening a table

Header = int | tuple[Hashable, ...]  # the columns' names, or just how many there are

_NUMERIC_KINDS = "fiub"
# numpy makes of these the float that the grammar does, and NaN of None.
_NUMBERS = frozenset({float, int, bool, type(None), np.float64, np.float32, np.int64})
_SCALARS = _NUMBERS | {str}


class RecordReader:
    """Reads `features` as numbers and category codes. A method returns None where it cannot."""

    def __init__(self, model: ModelIR, features: Sequence[Feature]) -> None:
        self._model, self._features = model, features
        self._all_plain = all(map(is_plain_number, features))
        self._parsers = list(map(_parser, features))
        self._positions = lru_cache(maxsize=32)(self._match)

    def rows(self, data: Any) -> NDArray[Any] | None:
        """Return a matrix of rows by features, for one record or up to `FEW_ROWS` rows."""
        kind = type(data)
        if kind is dict:
            return self._parsed(tuple(data), data.values())
        if kind is np.ndarray and data.ndim == 2 and 0 < len(data) <= FEW_ROWS:
            if self._all_plain and data.dtype.kind in _NUMERIC_KINDS and data.size:
                return np.asarray(data.take(self._positions(data.shape[1]), 1))
            is_listed_whole = data.dtype.kind in _NUMERIC_KINDS + "OU"
            return self._parsed(data.shape[1], data.ravel().tolist()) if is_listed_whole else None
        if kind is pd.DataFrame and 0 < len(data) <= FEW_ROWS:
            cells = data.to_numpy(object).ravel().tolist()
            return self._parsed(tuple(data.columns.tolist()), cells)
        if kind is list and 0 < len(data) <= FEW_ROWS:
            headers = set(map(_header_of, data))
            if len(headers) == 1 and (header := headers.pop()):
                rows = data if isinstance(header, int) else map(dict.values, data)
                return self._parsed(header, list(chain.from_iterable(rows)))
        return None

    def table(self, data: Any) -> RowsToPredict | None:
        """Return the columns of an array or a frame of numbers, uncopied and of any dtype."""
        if not self._all_plain or type(data) not in (np.ndarray, pd.DataFrame) or not data.size:
            return None
        if type(data) is pd.DataFrame:
            labels = data.columns.tolist()
            wanted = [labels[position] for position in self._positions(tuple(labels))]
            named = columns_of(data, wanted)
            columns = [named[str(label)] for label in wanted]
        elif data.ndim == 2 and data.dtype.kind in _NUMERIC_KINDS:
            columns = [data[:, position] for position in self._positions(data.shape[1])]
        else:
            return None
        if not all(type(c) is np.ndarray and c.dtype.kind in _NUMERIC_KINDS for c in columns):
            return None
        by_name = {feature.name: c for feature, c in zip(self._features, columns, strict=True)}
        return RowsToPredict(by_name, len(data), getattr(data, "index", None))

    def _parsed(self, header: Header, cells: Collection[Any]) -> NDArray[Any] | None:
        """Return a matrix of rows by features, given the cells of the rows one after another."""
        if not cells:
            return None
        width = header if isinstance(header, int) else len(header)
        try:
            if self._all_plain and _NUMBERS.issuperset(map(type, cells)):
                numbers = np.fromiter(cells, np.float64, len(cells))
                return numbers.reshape(-1, width).take(self._positions(header), 1)
            if not _SCALARS.issuperset(map(type, cells)) and any(map(is_list_like, cells)):
                return None  # a dict of lists is a table
            steps = list(zip(self._parsers, self._positions(header).tolist(), strict=True))
            listed = list(cells)
            starts = range(0, len(cells), width)
            rows = [[parse(listed[start + at]) for parse, at in steps] for start in starts]
            return np.array(rows, np.float64)
        except (TreeccError, LookupError, OverflowError, TypeError):
            return None

    def _match(self, header: Header) -> NDArray[np.intp]:
        """Return the position of each feature's column in a table with this header."""
        if isinstance(header, int):
            empty: object = np.empty((0, header))
        else:
            empty = pd.DataFrame(columns=pd.Index(header, dtype="object", tupleize_cols=False))
        with open_table(empty, SourceOptions()) as table:
            model = self._model
            match_names(table, model.features, model.tested_features, model.output.name)
            position_of = {name: position for position, name in enumerate(table.names)}
        return np.array([position_of[feature.name] for feature in self._features], np.intp)


def _header_of(row: Any) -> Header | None:
    """Return a dict's keys, or the length of a list or tuple."""
    if type(row) is dict:
        return tuple(row)
    return len(row) if type(row) in (list, tuple) else None


def _parser(feature: Feature) -> Callable[[Any], object]:
    """Return a function from a cell to its number or code.

    That function raises LookupError for a cell that may deserve a warning or an error.
    """
    is_plain, limit = is_plain_number(feature), feature.parsing.fraction_limit

    def number(cell: Any) -> object:
        if is_plain and type(cell) in _NUMBERS:
            return cell
        value: Any = parse_cell(feature, cell)
        if limit is not None and value is not None and abs(value) > limit:
            raise LookupError
        return value

    @lru_cache(maxsize=1024, typed=True)
    def code(cell: Any) -> int:
        value = parse_cell(feature, cell)
        if value is None and lost_category(feature):
            raise LookupError
        return MISSING_CODE if value is None else feature.codes[value]

    return number if feature.is_ordered else code
