"""The common form that each library's reader produces: binary trees over derived inputs."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecc.errors import TreeccError, option, unknown_name
from treecc.importers.floats import Curve, Floats, last_within
from treecc.importers.options import ImportOptions
from treecc.ir import Combine, Interval, Link, Origin, Output, Task, Tie
from treecc.ir.arrays import NO_NODE

NAN = math.nan  # the one NaN used as a key, since a dict finds NaN by identity alone
BOOLEANS = (False, True)
Indexes = NDArray[np.signedinteger[Any]]
ONE_OUTPUT = "a treecc model predicts one column; fit a model for each"

_MAX_COLUMNS = 1_000_000


@dataclass(frozen=True)
class DerivedColumn:
    """What a foreign model's trees read, as a function of one raw column.

    A missing cell gives `missing`. A cell in `listed` gives its entry there, and a number gives the
    value of the first of `intervals` that holds it. Any other cell gives `other` if that is set, or
    else goes through `curves` in order.
    """

    column: int
    missing: Any = NAN
    listed: Mapping[Any, Any] = field(default_factory=dict)
    intervals: tuple[tuple[Interval, Any], ...] = ()
    other: float | None = None
    curves: tuple[Curve, ...] = ()  # each is monotone
    falling: bool = False  # whether together they reverse the order
    known: tuple[Any, ...] = ()  # the raw categories, once an encoder has named them
    blank: Any = NAN  # how the library expects a missing cell to be spelt
    undefined: tuple[Interval, ...] = ()  # the raw numbers for which a step has no finite result
    as_missing: tuple[Interval, ...] = ()  # results that the trees treat as missing
    sparse: bool = False  # whether it is held in a sparse matrix
    float32: bool = False  # whether it is held as float32
    shows_type: bool = False  # whether a fitted step shows which float type it was given
    fault: str | None = None  # why no split can be expressed on it

    @property
    def is_tabulated(self) -> bool:
        """Whether every result is looked up, as after an encoder, and no curve is applied."""
        return self.other is not None

    @property
    def is_unchanged(self) -> bool:
        """Whether the trees read the raw column as it stands."""
        return not (self.is_tabulated or self.curves or self.listed) and _is_nan(self.missing)

    def refused(self, fault: str) -> DerivedColumn:
        """Return the column marked so that a split on it is refused, for this reason."""
        return replace(self, fault=self.fault or fault)

    def through(self, curve: Curve, *, falling: bool = False) -> DerivedColumn:
        """Return the column after a monotone function is applied to it."""
        fixed = [self.missing, NAN if self.other is None else self.other, *self.listed.values()]
        fixed += [value for _, value in self.intervals]
        with np.errstate(all="ignore"):
            missing, other, *values = curve(np.array(fixed, np.float64)).tolist()
        spans = [span for span, _ in self.intervals]
        moved = replace(
            self,
            missing=missing,
            listed=dict(zip(self.listed, values, strict=False)),
            intervals=tuple(zip(spans, values[len(self.listed) :], strict=True)),
        )
        if self.is_tabulated:
            return replace(moved, other=other)
        return replace(moved, curves=(*self.curves, curve), falling=self.falling != falling)

    def through_partial(self, curve: Curve) -> DerivedColumn:
        """Return the column after a rising function that is NaN below some number, such as log."""
        moved = self.through(curve)
        if self.is_tabulated:
            return moved

        def raw_span_before(test: Callable[[Floats], Any]) -> Interval:
            """Return the raw numbers below the point where the curve's result starts to pass."""
            bound = last_within(lambda x: test(curve(x)).astype(np.float64), np.zeros(1))
            limit = self.raw_limits(bound).item()
            return (limit, math.inf) if self.falling else (-math.inf, limit)

        return replace(
            moved,
            curves=(*self.curves, lambda x: np.fmax(curve(x), -np.inf)),  # bisection needs no NaN
            intervals=(*moved.intervals, (raw_span_before(lambda y: y == y), NAN)),
            undefined=(*self.undefined, raw_span_before(lambda y: y > -np.inf)),
        )

    def binned(self, curve: Curve, n_bins: int) -> DerivedColumn:
        """Return the column after a rising function whose results are 0 to `n_bins - 1`."""
        moved = self.through(curve)
        if self.is_tabulated:
            return moved
        spans = moved.raw_intervals(np.arange(n_bins)[:, None] + [-0.5, 0.5])
        intervals = (*moved.intervals, *zip(spans, map(float, range(n_bins)), strict=True))
        return replace(moved, intervals=intervals, other=0.0, curves=(), falling=False)

    def filled(self, marker: Any, fill: Any) -> DerivedColumn:
        """Return the column with `fill` in place of `marker`, as an imputer gives it."""
        return self._marked(marker, lambda value: fill if _same(value, marker) else value)

    def flagged(self, marker: Any) -> DerivedColumn:
        """Return a column that is 1 where this one equals `marker`, and 0 elsewhere."""
        flags = self._marked(marker, lambda value: float(_same(value, marker)))
        return replace(flags, other=flags.other or 0.0, curves=(), falling=False)

    def _marked(self, marker: Any, function: Callable[[Any], Any]) -> DerivedColumn:
        """List `marker` among the column's fixed values, then apply `function` to those."""
        if self.is_tabulated or _is_nan(marker):
            return self._mapped(function)
        if _is_null(marker):
            return replace(self, blank=marker)._mapped(function)
        if self.curves:
            return self.refused(f"it is compared with {marker!r} after scaling")
        return replace(self, listed={python_value(marker): marker, **self.listed})._mapped(function)

    def _mapped(self, function: Callable[[Any], Any]) -> DerivedColumn:
        """Apply `function` to the column's fixed values: missing, listed, intervals and other."""
        return replace(
            self,
            missing=function(self.missing),
            listed={raw: function(value) for raw, value in self.listed.items()},
            intervals=tuple((span, function(value)) for span, value in self.intervals),
            other=None if self.other is None else function(self.other),
        )

    def encoded(
        self, categories: Sequence[Any], codes: Sequence[float], unseen: float
    ) -> DerivedColumn:
        """Return the column with each category replaced by its code, and the rest by `unseen`."""
        if self.curves:
            return self.refused("it is used as a category after scaling")
        table = {
            NAN if _is_nan(category) else python_value(category): code
            for category, code in zip(categories, codes, strict=True)
        }

        def code_of(value: Any) -> float:
            return table.get(NAN if _is_nan(value) else value, unseen)

        if self.is_tabulated:
            return self._mapped(code_of)
        listed = {raw: code_of(value) for raw, value in self.listed.items()}
        blanks = [blank for blank in (NAN, None, "") if blank in table]
        if blanks == [""] and not _is_null(self.missing):  # an imputer fills NaN, but not ""
            blanks.append(NAN)
        listed = {raw: code for raw, code in table.items() if raw not in blanks} | listed
        # The IR has one kind of missing. Where training had None or "" alone, that is it.
        missing = table[blanks[0]] if blanks else code_of(self.missing)
        result = replace(self, missing=missing, listed=listed, other=unseen, known=tuple(listed))
        if len(blanks) == 1:
            return replace(result, blank=blanks[0])
        if len(blanks) > 1:
            return result.refused(
                f"the model tells {blanks[0]!r} from {blanks[1]!r}, and both are missing values "
                "to treecc; train it with one of them"
            )
        return result

    def coded(self, categories: Sequence[Any], unseen: float) -> DerivedColumn:
        """Return the column with each category replaced by its position, as pandas codes it."""
        return self.encoded([*categories, NAN], [*range(len(categories)), NAN], unseen)

    def as_codes(self, codes: Sequence[int]) -> DerivedColumn:
        """Return a column of numbers that the trees use directly as category codes."""
        if self.is_tabulated:
            return self
        numbers = list(map(float, codes))
        coded = self.encoded(numbers, numbers, -1.0)
        return replace(coded, missing=self.missing)

    def raw_limits(self, limits: Floats) -> Floats:
        """Return the raw thresholds at which the curves cross `limits`.

        A result is `<= limit` up to the raw threshold or, if the column is `falling`, above it.
        """
        if self.falling:
            return last_within(lambda x: -self.curved(x), np.nextafter(-limits, -np.inf))
        return last_within(self.curved, limits) if self.curves else limits

    def raw_intervals(self, results: Floats) -> list[Interval]:
        """Return the raw numbers that the curves map into each of (n, 2) intervals, if any."""
        return [(low, high) for low, high in np.sort(self.raw_limits(results)).tolist()]

    def curved(self, values: Floats) -> Floats:
        """Apply the column's curves to raw numbers."""
        for curve in self.curves:
            values = curve(values)
        return values


def python_value(value: Any) -> Any:
    """Return a numpy scalar as the plain Python value, and anything else unchanged."""
    is_datetime = isinstance(value, np.datetime64 | np.timedelta64)  # `item` may give an integer
    return value.item() if isinstance(value, np.generic) and not is_datetime else value


def _is_nan(value: Any) -> bool:
    return type(value).__name__ == "NAType" or bool(value != value)


def _is_null(value: Any) -> bool:
    """Return whether a value is None, NaN or empty text."""
    return value is None or _is_nan(value) or value == ""


def _same(value: Any, marker: Any) -> bool:
    """Return whether a value equals an imputer's marker. All kinds of missing are equal."""
    return _is_null(value) if _is_null(marker) else bool(value == marker)


@dataclass(frozen=True)
class RawColumns:
    """The table that the model was fitted on, as far as the model or the user describes it."""

    names: tuple[str, ...]
    stored: Sequence[str] | None  # the names as the library holds them
    frame: Any = None  # the user's pandas frame, cut down to these columns
    sparse: bool | None = None  # None if nothing says
    float32: Collection[int] | None = None  # the columns of that dtype; None if nothing says
    category_columns: Collection[int] | None = None  # likewise for the pandas dtype `category`

    @cached_property
    def inputs(self) -> Sequence[DerivedColumn]:
        """The raw columns, as derived columns that no step has changed yet."""
        dtypes = () if self.frame is None else self.frame.dtypes
        known = {column: BOOLEANS for column, dtype in enumerate(dtypes) if dtype.kind == "b"}
        sparse, float32 = bool(self.sparse), self.float32 or ()
        return [
            DerivedColumn(n, known=known.get(n, ()), sparse=sparse, float32=n in float32)
            for n in range(len(self.names))
        ]

    def categories_in_frame(self) -> dict[int, list[Any]]:
        """Return the categories of each column of the user's frame that has that dtype."""
        dtypes = () if self.frame is None else self.frame.dtypes
        return {
            column: dtype.categories.tolist()
            for column, dtype in enumerate(dtypes)
            if dtype.name == "category"
        }


def raw_columns(stored: Sequence[str] | None, count: int, options: ImportOptions) -> RawColumns:
    """Describe the model's `count` columns, from the names that it `stored` and the options."""
    if count > _MAX_COLUMNS:
        raise cannot_import(f"a model of more than {_MAX_COLUMNS:,} columns")
    names = [f"x{column}" for column in range(count)] if stored is None else stored
    columns = RawColumns(tuple(map(str, names)), stored, sparse=options.sparse)
    if options.like is not None:
        columns = _described_by(options.like, columns)
    if options.category_columns is None:
        return columns
    for name in options.category_columns:
        if name not in columns.names:
            raise unknown_name("column", name, columns.names)
    positions = set(map(columns.names.index, options.category_columns))
    return replace(columns, category_columns=positions)


def _described_by(like: Any, columns: RawColumns) -> RawColumns:
    """Return the columns with what the user's table or list of names says about them."""
    count = len(columns.names)
    is_frame = hasattr(like, "iloc") and hasattr(like, "columns")
    if len(getattr(like, "shape", ())) == 2:
        is_sparse = hasattr(like, "tocsr")
        if not (is_frame or is_sparse or isinstance(like, np.ndarray)):
            raise _unusable_like(like)
        if columns.sparse not in (None, is_sparse):
            given_option = option("sparse", columns.sparse)
            raise TreeccError(f"{given_option} contradicts the table given as like")
        columns = replace(columns, sparse=is_sparse)
        if not is_frame:
            if like.shape[1] != count:
                raise TreeccError(f"the model reads {count} columns, but like has {like.shape[1]}")
            return replace(columns, float32=range(count) if like.dtype == np.float32 else ())
    elif not (isinstance(like, list | tuple) or hasattr(like, "tolist")):
        raise _unusable_like(like)
    given = [str(name) for name in like]
    if columns.stored is not None:
        positions = _positions(columns.stored, given)
    elif len(given) == count:
        positions = list(range(count))
    else:
        raise TreeccError(f"the model reads {count} unnamed columns, but {len(given)} were given")
    columns = replace(columns, names=tuple(given[position] for position in positions))
    if not is_frame:
        return columns
    frame = like.iloc[:, positions]
    float32 = {column for column, dtype in enumerate(frame.dtypes) if dtype == "float32"}
    columns = replace(columns, frame=frame, float32=float32)
    return replace(columns, category_columns=set(columns.categories_in_frame()))


def _unusable_like(like: Any) -> TreeccError:
    return TreeccError(
        "like must be a pandas DataFrame, an array, a sparse matrix or a list of names, "
        f"not {type(like).__name__}"
    )


def _positions(stored: Sequence[str], given: Sequence[str]) -> list[int]:
    """Return the position among the `given` names of each name that the model stored."""
    # LightGBM stores an underscore for each space.
    position_of = {name.replace(" ", "_"): position for position, name in enumerate(given)}
    position_of |= {name: position for position, name in enumerate(given)}
    for name in stored:
        if name not in position_of:
            raise TreeccError(f"the model's column {name!r} is not among the columns given")
    return [position_of[name] for name in stored]


@dataclass(frozen=True)
class ForeignTree:
    """A binary tree as arrays, with one entry per node and parents first.

    A split sends NaN to the side of `missing_left`. Other values go left if they are among the
    node's `left_codes` or, if it has none, if they are `<= threshold` in float64.
    """

    input: Indexes  # NO_NODE at a leaf
    threshold: Floats
    left: Indexes
    right: Indexes
    missing_left: NDArray[np.bool_]
    value: Floats  # (nodes, values)
    left_codes: Mapping[int, Indexes] = field(default_factory=dict)
    weight: float = 1.0
    score_index: int | None = None
    cover: Floats | None = None  # the weight of each node's training rows, if it is not `rows`
    # The statistics of `TreeArrays`.
    rows: NDArray[np.int64] | None = None
    counts: Floats | None = None
    gain: Floats | None = None
    impurity: Floats | None = None
    gap: Floats | None = None

    def renumbered_from_root(self) -> ForeignTree:
        """Return the tree renumbered breadth-first, without the nodes that cannot be reached.

        A file may list nodes in any order. Raises a ValueError if they do not form a tree.
        """
        size = len(self.input)
        arrays = {
            held.name: array
            for held in fields(self)
            if isinstance(array := getattr(self, held.name), np.ndarray)
        }
        if any(len(array) != size for array in arrays.values()):
            raise ValueError("a tree's lists differ in length")
        is_split = (self.input != NO_NODE).tolist()
        children = np.stack((self.left, self.right), axis=1).tolist()
        order = [0]
        for node in order:
            if not 0 <= node < size or len(order) > size:
                raise ValueError("the nodes do not form a tree")
            if is_split[node]:
                order += children[node]
        if len(set(order)) < len(order):
            raise ValueError("the nodes do not form a tree")
        place = np.full(size, NO_NODE)
        place[order] = range(len(order))
        moved: dict[str, Any] = {name: array[order] for name, array in arrays.items()}
        for side in ("left", "right"):
            moved[side] = place.take(moved[side], mode="clip")
        codes = {int(place[n]): held for n, held in self.left_codes.items() if place[n] != NO_NODE}
        return replace(self, left_codes=codes, **moved)

    def with_split_means(self) -> ForeignTree:
        """Return the tree with each split's value set to the weighted mean of its leaves."""
        value = self.value.copy()
        levels, level = [], np.zeros(1, np.intp)
        while len(level := level[self.input[level] != NO_NODE]):
            levels.append(level)
            level = np.concatenate((self.left[level], self.right[level]))
        sizes = np.asarray(self.cover if self.rows is None else self.rows, float).clip(1e-30)
        for level in reversed(levels):
            left, right = self.left[level], self.right[level]
            share = (sizes[left] / (sizes[left] + sizes[right]))[:, None]
            value[level] = share * value[left] + (1 - share) * value[right]
        return replace(self, value=value)


@dataclass(frozen=True)
class ForeignModel:
    """Another library's model: its trees, the columns that they read, and how they combine."""

    inputs: Sequence[DerivedColumn]
    trees: Sequence[ForeignTree]
    output: Output
    origin: Origin
    random_thresholds: bool = False  # they lie anywhere between two training values
    midpoint_thresholds: bool = False  # they lie halfway between two neighbouring training values
    float32: bool = False  # whether the library adds up its scores in float32
    # The inputs that the library wants with the pandas dtype `category`, and their categories
    # if the model holds them whole.
    categoricals: Mapping[int, Sequence[Any] | None] = field(default_factory=dict)
    takes_new_categories: bool = True  # if not, the caller must turn a new one into a missing value
    score_per_decision: float = 1.0  # the scores are this times scikit-learn's decision_function


class Oracle(NamedTuple):
    """The library's own answers for a table, which an import must reproduce."""

    name: str
    numbers: Callable[[Any], Any]  # or the probabilities, by sorted label
    labels: Callable[[Any], Any] | None = None


def make_output(
    classes: Sequence[Any] | None,
    combine: Combine,
    link: Link = Link.IDENTITY,
    base_scores: Sequence[float] = (),
    tie: Tie = Tie.FIRST,
) -> Output:
    """Return the output of a classifier of `classes`, or of a regression if that is None."""
    labels = () if classes is None else tuple(map(python_value, classes))
    for label in labels:
        if type(label) not in (str, int, float, bool):
            raise cannot_import(
                f"labels of the type {type(label).__name__}",
                "fit the model on labels that are text, numbers or booleans",
            )
    task = Task.REGRESSION if classes is None else Task.CLASSIFICATION
    return Output("target", task, labels, tuple(map(float, base_scores)), combine, link, tie)


def cannot_import(what: str, advice: str = "") -> TreeccError:
    """Return the error that refuses `what`, with the reason or the way out."""
    return TreeccError(f"cannot import {what}" + (f": {advice}" if advice else ""))


def type_names(types: Iterable[type]) -> str:
    """Return the names of some types for a message, such as "int and str"."""
    return " and ".join(sorted(kind.__name__ for kind in types))


def unknown_fields(known: str, *records: Iterable[str]) -> list[str]:
    """Return the keys of `records` that are not among the space-separated `known` names."""
    return sorted(set().union(*records).difference(known.split()))


def codes_in_bitset(words: NDArray[Any]) -> Indexes:
    """Return the positions of the set bits in 32-bit words, lowest bit first."""
    return np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little"))
