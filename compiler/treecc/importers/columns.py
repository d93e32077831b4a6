"""The raw columns of a foreign model: their names, and the features that they become."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from treecc.errors import TreeccError
from treecc.importers.foreign import cannot_import
from treecc.importers.inputs import Input
from treecc.ir import Feature, Kind

BOOLEANS = (False, True)


@dataclass(frozen=True)
class RawColumns:
    names: tuple[str, ...]
    dtypes: tuple[Any, ...] | None = None  # pandas dtypes, if the user gave a frame

    def inputs(self) -> list[Input]:
        if self.dtypes is None:
            return [Input(column) for column in range(len(self.names))]
        return [
            Input(column, known=BOOLEANS if dtype.kind == "b" else (), float32=dtype == "float32")
            for column, dtype in enumerate(self.dtypes)
        ]

    def category_lists(self) -> dict[int, list[Any]] | None:
        """The categories of each column of the pandas dtype `category`; None without a frame."""
        if self.dtypes is None:
            return None
        return {
            column: dtype.categories.tolist()
            for column, dtype in enumerate(self.dtypes)
            if dtype.name == "category"
        }


def raw_columns(stored: Sequence[str] | None, count: int, like: Any) -> RawColumns:
    """`stored` are the names that the model holds; `like` is the user's frame or list of names."""
    if like is None:
        names = (f"x{column}" for column in range(count)) if stored is None else map(str, stored)
        return RawColumns(tuple(names))
    is_frame = hasattr(like, "iloc") and hasattr(like, "columns")
    if not (is_frame or isinstance(like, list | tuple) or hasattr(like, "tolist")):
        raise TreeccError("like must be a pandas DataFrame or a list of column names")
    given = [str(name) for name in like]
    if stored is not None:
        positions = _positions(stored, given)
    elif len(given) == count:
        positions = list(range(count))
    else:
        raise TreeccError(f"the model reads {count} unnamed columns, but {len(given)} were given")
    dtypes = tuple(like.dtypes.iloc[positions]) if is_frame else None
    return RawColumns(tuple(given[position] for position in positions), dtypes)


def _positions(stored: Sequence[str], given: Sequence[str]) -> list[int]:
    # LightGBM stores an underscore for each space.
    position_of = {name.replace(" ", "_"): position for position, name in enumerate(given)}
    position_of |= {name: position for position, name in enumerate(given)}
    for name in stored:
        if name not in position_of:
            raise TreeccError(f"the model's column {name!r} is not among the columns given")
    return [position_of[name] for name in stored]


def features_of(
    names: Sequence[str], inputs: Sequence[Input], tested: Iterable[int]
) -> tuple[Feature, ...]:
    """A column with known categories is categorical, unless a split reads it as a number."""
    read: list[list[Input]] = [[] for _ in names]
    for source in map(inputs.__getitem__, tested):
        if source.fault:
            raise cannot_import(f"the splits on column {names[source.column]!r}", source.fault)
        read[source.column].append(source)
    # The columns of a one-hot encoder share one tuple, which may be long.
    known: list[dict[int, tuple[Any, ...]]] = [{} for _ in names]
    for source in inputs:
        known[source.column][id(source.known)] = source.known
    return tuple(
        _feature(name, {value for group in groups.values() for value in group}, sources)
        for name, groups, sources in zip(names, known, read, strict=True)
    )


def _feature(name: str, known: set[Any], read: Sequence[Input]) -> Feature:
    if known and all(type(value) is bool for value in known):
        return Feature(name, Kind.BOOLEAN, BOOLEANS)
    values = known.union(*(source.listed for source in read))
    types = set(map(type, values))
    if types == {str}:
        return Feature(name, Kind.CATEGORY, tuple(sorted(values)))
    if not types <= {int, float, bool}:
        if not read:
            return Feature(name, Kind.CATEGORY)
        spelt = " and ".join(sorted(kind.__name__ for kind in types))
        raise cannot_import(f"column {name!r}", f"its categories are of the type {spelt}")
    if not known or not all(source.is_tabulated for source in read):
        return Feature(name, Kind.NUMBER)
    whole = all(value % 1 == 0 for value in values)  # a frame with gaps holds codes as floats
    return Feature(name, Kind.CATEGORY, tuple(sorted(map(int if whole else float, values))))
