"""A table as its source holds it, before any column is given a type."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any

import msgspec
import pandas as pd
import pyarrow as pa

from treecc.errors import TreeccError, option, option_name, unknown_name
from treecc.ir import Layout
from treecc.tables.dataset import check_columns

BATCH_ROWS = 20_000


@dataclass
class RawTable:
    """A stream of batches of cells, with what their source says about the columns."""

    header: Sequence[str]  # as written; empty text for a column without a name
    batches: Iterator[pd.DataFrame]  # at least one, with columns in the header's order
    is_text: bool = False  # cells are text to be trimmed and parsed, not values taken as typed
    has_names: bool = True  # False if `header` was made up
    header_doubt: str | None = None  # why the header may be a row of data
    layout: Layout | None = None  # of a delimited file; complete once every batch is read
    is_in_memory: bool = False  # its text may be what another library could not parse
    has_text_names: bool = True  # False for a frame whose columns are numbered
    missing: tuple[str, ...] = ()  # the format's own NA tokens
    nominal: frozenset[str] = frozenset()  # columns that the file declares to be categories
    numeric: frozenset[str] = frozenset()  # columns that the file declares to be numbers
    quoted: set[str] = field(default_factory=set)  # columns that the file declares to be text
    # The positions of columns with fractions stored as numbers: their decimal mark is the point.
    stored_fractions: set[int] = field(default_factory=set)
    # The caller may name, by position, the Arrow types in which later batches of text may hold
    # columns of plain numbers. A batch still has their text if the numbers would hide something.
    number_types: dict[int, Any] = field(default_factory=dict)
    nested: set[str] = field(default_factory=set)  # columns of lists or records
    dates: frozenset[str] = frozenset()  # text columns of a database that are declared as dates
    exact_names: frozenset[str] = frozenset()  # a model's own, which are never trimmed
    has_padded_names: bool = False  # as in a frame that another library read from a text file
    renamed: dict[str, str] = field(default_factory=dict)  # by the name that the table has
    replaced_header: Sequence[str] = ()  # the file's own, if the user gave other names
    notes: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        """The column names that options and models use: trimmed, never empty, and renamed."""
        names = list(self.header)
        if self.is_text or self.has_padded_names:
            names = [name if name in self.exact_names else name.strip(" ") for name in names]
        if "" in names:
            names = [name or placeholder_name(position) for position, name in enumerate(names)]
        return [self.renamed.get(name, name) for name in names] if self.renamed else names

    @property
    def delimiter(self) -> str | None:
        return self.layout.delimiter if self.layout else None

    def recorded_layout(self, is_named_by_user: bool) -> Layout | None:
        """Return the layout for a model to keep, or None if it is that of an ordinary CSV file."""
        layout = self.layout
        if layout and not layout.has_header:
            layout = msgspec.structs.replace(layout, names=tuple(self.names))
        elif layout and is_named_by_user:
            header = tuple(self.replaced_header or self.header)
            layout = msgspec.structs.replace(layout, names=tuple(self.names), header=header)
        return None if layout == Layout() else layout

    def rename(self, columns: Mapping[str, str]) -> None:
        """Rename some columns. `columns` maps each new name to the name that the table has."""
        names = self.names
        renamed = {str(old): str(new) for new, old in columns.items()}
        if len(renamed) < len(columns):
            raise TreeccError(f"{option_name('rename')} gives one column two names")
        for old, new in renamed.items():
            if old not in names:
                raise unknown_name(f"column in {option_name('rename')}", old, names)
            if new in names and new not in renamed:  # the column that had the name loses it
                self.renamed[new] = placeholder_name(names.index(new))
        self.renamed |= renamed
        self.nominal = self._with_new_names(self.nominal)
        self.numeric = self._with_new_names(self.numeric)
        self.dates = self._with_new_names(self.dates)

    def _with_new_names(self, names: frozenset[str]) -> frozenset[str]:
        return frozenset(self.renamed.get(name, name) for name in names)

    def stores_fractions(self, name: str) -> bool:
        """Return whether a column's text was made from stored numbers that have fractions."""
        return bool(self.stored_fractions) and self._positions[name] in self.stored_fractions

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def check_names(self) -> None:
        """Refuse a table with too many columns, or with two of the same name."""
        names = self.names
        check_columns(len(names))
        if len(set(names)) < len(names):
            name, count = Counter(names).most_common(1)[0]
            way_out = f"Rename them, or name every column with {option('names')}"
            if self.is_text:
                way_out += f"; if the first row is data, give {header_option(0)}"
            raise TreeccError(f"the column name {name!r} is repeated {count} times. {way_out}")

    def frames(self) -> Iterator[pd.DataFrame]:
        """Yield the batches, with `names` as their column names."""
        names = self.names
        for batch in self.batches:
            yield batch if batch.columns.tolist() == names else batch.set_axis(names, axis=1)

    def with_batches(self, batches: Iterable[pd.DataFrame]) -> RawTable:
        """Return a copy with these batches, whose columns can be renamed independently."""
        return replace(self, batches=iter(batches), renamed={**self.renamed}, notes=[*self.notes])

    def whole(self) -> pd.DataFrame:
        """Return all the remaining rows as one frame."""
        return joined(self.frames())


def joined(batches: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Return the rows of all the batches as one frame."""
    frames = list(batches)
    return frames[0] if len(frames) == 1 else pd.concat(frames, ignore_index=True)


def header_option(row: int | None = None) -> str:
    """Return the `header` option for a message. The command line has two flags for it."""
    if option_name("header") == "header":
        return option("header", False if row == 0 else row)
    return option("no_header") if row == 0 else option("header_row", row)


def placeholder_name(position: int) -> str:
    """Return the name of a column whose header cell is empty. pandas uses the same."""
    return f"Unnamed: {position}"


def made_up_names(width: int) -> list[str]:
    """Return the names of an array's columns: x0, x1, and so on."""
    return [f"x{position}" for position in range(width)]


def frame_of_arrow(table: Any) -> pd.DataFrame:
    """Return an Arrow table or batch as a frame that shares its memory and keeps its types."""
    columns = {position: _as_pandas_array(column) for position, column in enumerate(table.columns)}
    return pd.DataFrame(columns, pd.RangeIndex(table.num_rows), copy=False)


def _as_pandas_array(column: Any) -> Any:
    """Return an Arrow column as a pandas array. A dictionary column becomes a categorical."""
    if pa.types.is_dictionary(column.type):
        return column.to_pandas().array
    if pa.types.is_string_view(column.type):
        column = column.cast(pa.large_string())
    return pd.arrays.ArrowExtensionArray(column)


def frames_of_arrow(batches: Iterable[Any], schema: Any) -> Iterator[pd.DataFrame]:
    """Yield a frame for each Arrow batch, or one empty frame if there is none."""
    frames = map(frame_of_arrow, batches)
    first = next(frames, None)
    yield frame_of_arrow(schema.empty_table()) if first is None else first
    del first  # or it would be held while the rest streams
    yield from frames


def frames_of_text(rows: Iterable[Sequence[str]], width: int) -> Iterator[pd.DataFrame]:
    """Return rows of Python strings as batches of Arrow text."""
    schema = pa.schema([("", pa.string())] * width)
    remaining = iter(rows)

    def batches() -> Iterator[Any]:
        while batch := list(islice(remaining, BATCH_ROWS)):
            yield pa.record_batch(list(map(list, zip(*batch, strict=True))), schema)

    return frames_of_arrow(batches(), schema)
