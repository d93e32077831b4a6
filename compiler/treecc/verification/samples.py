"""The rows to check: the user's own, and rows generated to find faults.

Generated rows reach every reachable leaf, sit on and next to every threshold, and hold a missing
value, an unseen one and each category at every split, also in the other spellings that the grammar
reads or refuses. In a single tree the rest of a row is chosen so that a wrong turn at that split
changes the prediction, and so shows even in a bare label.
"""

from __future__ import annotations

import math
import random
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from functools import lru_cache
from itertools import repeat
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treecc.errors import TreeccError
from treecc.ir import Feature, Kind, ModelIR, Node, ParseOptions, Tree, Value, ValueSet, ValueType
from treecc.ir.features import BOOLEAN_WORDS, Unit
from treecc.ir.parsing import datetime_at, parse_cell
from treecc.ir.probes import around_threshold, unseen_categories
from treecc.options.reading import SourceOptions
from treecc.tables.conversion import DictionaryColumn, columns_of, distinct, require_columns
from treecc.tables.inputs import InputReader
from treecc.tables.readers.raw import RawTable, joined
from treecc.tables.readers.sources import open_table

_PLAIN_TYPES = (str, bool, int, float, type(None))
_ROWS_PER_SPLIT = 8  # three at the threshold, an end of each side, two missing, one unreadable
_SPLITS_PER_PROBED = 30  # walking past this many costs about as much as probing one
_SEARCH_STEPS = 120  # for a differing pair of leaves; it keeps the work linear in the tree
# A search meets the same splits for each probe. Keeping all would take splits x probes bits.
_SPLITS_CACHED = 1024
# A lax reader would take each for a number or a date, or for missing.
_MALFORMED_NUMBERS: tuple[str, ...] = ("n/k", "12abc", "3,500", "12,50", "12.50")
_OTHER_UNITS = ("$5", "5 €", "5%", "5 days")
_MALFORMED_DATES = ("n/k", "2024-13-01", "2024-02-30")

UNREADABLE: Any = object()

_Result = TypeVar("_Result")
_Region = Mapping[str, int]
"""For each feature that is narrowed down, the probes that remain possible."""
_ProbeRow = tuple[tuple[str, int], ...]
"""A probe for each feature that matters; of two for one feature, the last counts."""


@dataclass(frozen=True)
class Rows:
    """Raw cells by column: None, str, bool, int, float, Decimal, date or datetime.

    One column may mix text with typed cells. There are no columns if the tree is only a root.
    """

    columns: Mapping[str, Sequence[object]]
    count: int

    def __iter__(self) -> Iterator[dict[str, object]]:
        cells = zip(*self.columns.values(), strict=True) if self.columns else repeat((), self.count)
        return map(dict, map(zip, repeat(tuple(self.columns)), cells))

    def converted(self, name: str, convert: Callable[[object], _Result]) -> list[_Result]:
        """Return `convert` of each cell in a column, calling it once for a cell that repeats."""
        cells = self.columns[name]
        # By identity, because 1, 1.0 and True are equal, and NaN is unequal to itself.
        distinct_cells = {id(cell): cell for cell in cells}
        results = {key: convert(cell) for key, cell in distinct_cells.items()}
        return [results[id(cell)] for cell in cells]


@dataclass(frozen=True)
class Sample:
    """Distinct rows, each column as codes into its distinct cells."""

    columns: Mapping[str, DictionaryColumn]
    count: int
    # For the user's rows: where each first appears, from 1, and how many rows they stand for.
    numbers: NDArray[np.intp] | None = None
    repeats: NDArray[np.intp] | None = None

    @property
    def is_generated(self) -> bool:
        return self.numbers is None

    def with_cells(self, name: str, convert: Callable[[object], object]) -> Sample:
        """Return the sample with `convert` applied to each cell of one column."""
        column = self.columns[name]
        converted = column._replace(cells=[convert(cell) for cell in column.cells])
        return replace(self, columns={**self.columns, name: converted})

    def rows(self, positions: NDArray[np.intp] | None = None) -> Rows:
        """Return the cells of all rows, or of those at `positions`."""
        at = np.arange(self.count) if positions is None else positions
        return Rows({n: spread(c.codes[at], c.cells) for n, c in self.columns.items()}, len(at))

    def take(self, positions: slice | NDArray[np.intp]) -> Sample:
        """Return the sample of the rows at `positions`."""
        columns = {name: c._replace(codes=c.codes[positions]) for name, c in self.columns.items()}
        numbers = None if self.numbers is None else self.numbers[positions]
        repeats = None if self.repeats is None else self.repeats[positions]
        return Sample(columns, len(np.arange(self.count)[positions]), numbers, repeats)

    def row(self, position: int) -> dict[str, object]:
        """Return one row's cells by column name."""
        return {
            name: cells[codes[position]] if codes[position] >= 0 else None
            for name, (codes, cells, _) in self.columns.items()
        }


def spread(codes: NDArray[Any], values: Sequence[object], missing: object = None) -> list[Any]:
    """Return the value of each code, with `missing` for the code -1."""
    table = np.empty(len(values) + 1, object)
    table[:-1], table[-1] = values, missing
    rows: list[Any] = table[codes].tolist()
    return rows


def parsed(feature: Feature, cell: object) -> Value | None:
    """Return a cell's value as the model reads it, or UNREADABLE if the model refuses it."""
    try:
        return parse_cell(feature, cell)
    except TreeccError:
        return UNREADABLE  # type: ignore[no-any-return]


def frames_for(model: ModelIR, data: object, source: SourceOptions) -> Iterator[pd.DataFrame]:
    """Yield the raw cells of `data`, if given, with columns found as `predict` finds them."""
    if data is not None:
        with open_table(data, source, model.feature_named, model.features) as table:
            yield from reader_for(model, table, source).frames()


def reader_for(model: ModelIR, table: RawTable, source: SourceOptions) -> InputReader:
    """Return a reader of the model's inputs. This renames the table's columns to the model's."""
    return InputReader(table, source, model.features, model.tested_features, model.output.name)


def given_samples(
    model: ModelIR, frames: Iterable[pd.DataFrame], size: int, only_first: bool
) -> Iterator[Sample | None]:
    """Yield the user's rows in samples of `size` rows, each without repeats.

    With `only_first`, only one sample is yielded, followed by None if more rows exist.
    """
    names = [feature.name for feature in model.tested_features]
    offset = 0
    for frame in _chunks(frames, size, lambda frame: _tested_columns(frame, names)):
        if offset and only_first:
            yield None
            return
        yield _distinct_rows(sample_of(frame, offset))
        offset += len(frame)


def _tested_columns(frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Return the frame's columns of these names, or raise an error if one is absent."""
    positions = {str(name): position for position, name in enumerate(frame.columns)}
    require_columns(list(positions), names)
    return frame.iloc[:, [positions[name] for name in names]]


def _chunks(
    frames: Iterable[pd.DataFrame], size: int, narrow: Callable[[pd.DataFrame], pd.DataFrame]
) -> Iterator[pd.DataFrame]:
    """Regroup the frames into chunks of `size` rows, after applying `narrow` to each."""
    held: list[pd.DataFrame] = []
    for frame in map(narrow, frames):
        # Joining batches whose types differ would turn whole numbers into floats.
        if held and not frame.dtypes.equals(held[0].dtypes):
            held, frame = [part.astype(object) for part in held], frame.astype(object)
        held.append(frame)
        if sum(map(len, held)) >= size:
            rows = joined(held)
            whole = len(rows) - len(rows) % size
            yield from (rows.iloc[start : start + size] for start in range(0, whole, size))
            held = [rows.iloc[whole:]]
    if sum(map(len, held)):
        yield joined(held)


def sample_of(frame: pd.DataFrame, rows_before: int) -> Sample:
    """Return every row of the frame as a sample, numbered from `rows_before + 1`."""
    columns = {}
    for name, column in columns_of(frame).items():
        codes, cells, _ = distinct(column)
        columns[name] = DictionaryColumn(codes, list(map(_plain, cells)))
    numbers = np.arange(len(frame)) + rows_before + 1
    return Sample(columns, len(frame), numbers, np.ones(len(frame), np.intp))


def _distinct_rows(sample: Sample) -> Sample:
    """Return the sample without repeated rows, recording how often each occurred."""
    key = np.zeros(sample.count, np.intp)
    for codes, cells, _ in sample.columns.values():
        key = pd.factorize(key * (len(cells) + 1) + codes)[0]
    _, first, repeats = np.unique(key, return_index=True, return_counts=True)
    return replace(sample.take(first), repeats=repeats)


def _plain(cell: object) -> object:
    """Convert a numpy or pandas cell to one of the Python types that `Rows` allows."""
    if type(cell) in _PLAIN_TYPES:
        return cell
    if cell is pd.NA or cell is pd.NaT:
        return None
    if isinstance(cell, np.datetime64):
        return _plain(pd.Timestamp(cell))
    if isinstance(cell, pd.Timestamp):
        return cell.to_pydatetime(warn=False)
    if isinstance(cell, np.generic):
        return _plain(cell.item())
    return cell if isinstance(cell, date | Decimal) else str(cell)


class GeneratedSample(NamedTuple):
    """Generated rows, and how much of the model they cover."""

    sample: Sample
    share: float  # of the splits that were probed


def generate(model: ModelIR, max_rows: int) -> GeneratedSample:
    """Generate rows that probe the model's splits.

    If that would take more than about `max_rows` rows, a random share of the splits is probed.
    """
    sizes = [tree.n_splits for tree in model.trees]
    affordable = max_rows / _ROWS_PER_SPLIT
    # Finding the splits of a forest that go unprobed would take most of the time.
    chosen, walked = [], 0
    for number in random.Random(0).sample(range(len(sizes)), len(sizes)):
        if walked <= affordable * _SPLITS_PER_PROBED:
            chosen.append(number)
            walked += sizes[number]
    trees = tuple(model.trees[number] for number in sorted(chosen))
    share = min(1.0, affordable / walked) if walked else 1.0
    generator = _Generator(model, replace(model, trees=trees).thresholds)
    rows = dict.fromkeys(row for tree in trees for row in generator.rows(tree, share))
    sample = generator.sample([*rows, *generator.with_other_spellings(rows)] or [()])
    return GeneratedSample(sample, share * walked / sum(sizes) if walked else 1.0)


class _Generator:
    """Chooses the probe values, column by column, that test each split of a tree."""

    def __init__(self, model: ModelIR, thresholds: Mapping[str, set[float]]) -> None:
        self._model, self._rng = model, random.Random(0)
        self._probes = {
            f.name: _Probes(f, thresholds.get(f.name, ())) for f in model.tested_features
        }
        self._probes_by_child = lru_cache(_SPLITS_CACHED)(self._route_probes)

    def rows(self, tree: Tree, share: float) -> Iterator[_ProbeRow]:
        """Yield the rows that probe a random `share` of the tree's splits."""
        stack: list[tuple[Node, _Region]] = [(tree.root, {})]
        while stack:
            node, region = stack.pop()
            if node.feature is None:
                continue
            children = list(self._children(tree, node, region))
            stack += children
            if self._rng.random() < share:
                yield from self._rows_at(tree, node, children)

    def with_other_spellings(self, rows: Iterable[_ProbeRow]) -> Iterator[_ProbeRow]:
        """Yield copies of the rows in which the probed value is spelt another way.

        A probe's first row is copied with every spelling, and its later rows with one each, in
        turn.
        """
        turns: Counter[tuple[str, int]] = Counter()
        for *rest, (name, probe) in rows:
            if variants := self._probes[name].variants(probe):
                turn = turns[name, probe]
                turns[name, probe] += 1
                for variant in [variants[turn % len(variants)]] if turn else variants:
                    yield (*rest, (name, variant))

    def sample(self, rows: list[_ProbeRow]) -> Sample:
        """Return the rows as a sample, with random values in the columns that they leave open."""
        draws = np.random.default_rng(0)
        codes = {}
        for name, probes in self._probes.items():
            anything = [probes.pick(probes.everything, self._rng) for _ in range(64)]
            codes[name] = draws.choice(anything, len(rows)).tolist()
        for position, row in enumerate(rows):
            for name, probe in row:
                codes[name][position] = probe
        columns = {
            name: DictionaryColumn(np.array(codes[name]), probes.cells)
            for name, probes in self._probes.items()
        }
        return Sample(columns, len(rows))

    def _rows_at(
        self, tree: Tree, node: Node, children: list[tuple[Node, _Region]]
    ) -> Iterator[_ProbeRow]:
        """Yield the rows that probe each branch of one split."""
        name = node.feature or ""
        probes, branches = self._probes[name], tree.branches(node)
        for position, (child, region) in enumerate(children):
            # Where the value would go by mistake: the branches on either side of its own.
            beside = (children[position - 1][0], children[(position + 1) % len(children)][0])
            wrong = {other.id: other for other in beside}.values()
            for other in wrong if self._model.is_single_tree else (child,):
                rest: _ProbeRow | None = None
                tested: set[str | None] = set()
                for probe in probes.at_edges(branches[child.id], region[name]):
                    # The same rest serves the next probe, unless this feature was tested again.
                    if rest is None or name in tested:
                        fixed = {**region, name: 1 << probe}
                        rest = self._picked(
                            self._region_where_different(tree, child, other, fixed, tested)
                        )
                    yield (*rest, (name, probe))

    def _picked(self, region: _Region) -> _ProbeRow:
        """Choose one probe at random for each feature that the region narrows down."""
        return tuple(
            (name, self._probes[name].pick(possible, self._rng))
            for name, possible in region.items()
        )

    def _region_where_different(
        self, tree: Tree, right: Node, wrong: Node, region: _Region, tested: set[str | None]
    ) -> _Region:
        """Return a part of `region` where the two subtrees predict differently, or else all of it.

        Adds the features that the search looked at to `tested`.
        """
        stack = [(right, wrong, region)] if right is not wrong else []
        for _ in range(_SEARCH_STEPS):
            if not stack:
                break
            first, second, part = stack.pop()
            if first.is_leaf:
                first, second = second, first
            if not first.is_leaf:
                tested.add(first.feature)
                below = sorted(self._children(tree, first, part), key=lambda pair: pair[0].is_leaf)
                stack += [(child, second, narrowed) for child, narrowed in below]
            elif self._model.prediction_at(first) != self._model.prediction_at(second):
                return part
        return region

    def _children(self, tree: Tree, node: Node, region: _Region) -> Iterator[tuple[Node, _Region]]:
        """Yield each child that some row of `region` reaches, with the part that reaches it."""
        name = node.feature or ""
        possible = region.get(name, self._probes[name].everything)
        for child, taking in self._probes_by_child(tree, node.id):
            if narrowed := possible & taking:
                yield child, {**region, name: narrowed}

    def _route_probes(self, tree: Tree, split_id: int) -> list[tuple[Node, int]]:
        """Return each child of a split, with the set of the probes that go to it."""
        node = tree.nodes[split_id]
        probes, branches = self._probes[node.feature or ""], tree.branches(node)
        return [(tree.nodes[child], probes.taking(values)) for child, values in branches.items()]


class _Probes:
    """The values of a feature that are worth trying, with sets of them held as bits of an integer.

    Positions below `first` are missing values. Those from `first` on are `values`. Variants come
    after those, and are in no set.
    """

    def __init__(self, feature: Feature, thresholds: Iterable[float]) -> None:
        self.feature = feature
        blanks: list[object] = [None]
        if feature.kind is Kind.NUMBER:
            blanks.append(math.nan)
        elif feature.value_type is ValueType.TEXT:
            blanks += ["", *feature.parsing.missing]
        self.first = len(blanks)
        self.values: list[Any]
        cells: list[Any]
        if feature.is_ordered:
            self.values = _values_around(feature, thresholds)
            cells = self.values
            if feature.time_unit:
                cells = [datetime_at(feature, value) for value in self.values]
        else:
            known = [category for category in feature.categories if category != ""]
            cells = self.values = [*known, *unseen_categories(feature)]
            self._positions = {value: at for at, value in enumerate(self.values, self.first)}
        self.cells = [*blanks, *cells]
        self.everything = (1 << len(self.cells)) - 1
        self._variants: dict[int, range] = {}
        self._missing = (1 << self.first) - 1
        # Not every engine holds an infinity, and a strict artifact stops at an unseen value.
        if feature.kind is Kind.NUMBER:
            self._ordinary = self._span(self.first + 1, len(self.cells) - 1)
        else:
            last = len(self.cells) if feature.is_ordered else self.first + len(known)
            self._ordinary = self._span(self.first, last)

    def taking(self, branch: ValueSet) -> int:
        """Return the set of the probes that take `branch`."""
        bits = self._missing if branch.missing else 0
        for low, high in branch.intervals:
            start = 0 if low == -math.inf else bisect_right(self.values, low)
            bits |= self._span(self.first + start, self.first + bisect_right(self.values, high))
        if branch.unseen:
            return bits | self.everything & ~self._missing & ~self._listed(branch.excluded)
        return bits | self._listed(branch.categories)

    def at_edges(self, branch: ValueSet, possible: int) -> Iterator[int]:
        """Yield the probes among `possible` that lie at an edge of `branch`, or are missing.

        For a categorical feature that is all of them.
        """
        if not self.feature.is_ordered:
            return _positions(possible)
        wanted = [*range(self.first)]
        for low, high in branch.intervals:
            above, at = bisect_right(self.values, low), bisect_right(self.values, high) - 1
            ends = [0] if low == -math.inf else [above]
            ends += [at] if high == math.inf else [at, at - 1]
            wanted += [self.first + end for end in ends if end >= 0]
        return (at for at in dict.fromkeys(wanted) if possible >> at & 1)

    def variants(self, position: int) -> range:
        """Return the positions of a probe's other spellings, which are added on first use."""
        if position not in self._variants:
            start = len(self.cells)
            self.cells += _variants_of(self.feature, self.cells[position])
            self._variants[position] = range(start, len(self.cells))
        return self._variants[position]

    def pick(self, possible: int, rng: random.Random) -> int:
        """Return a random member of the set `possible`, an ordinary value if it has one."""
        bits = possible & self._ordinary or possible
        skipped = int(rng.random() * bits.bit_length())
        bits >>= skipped
        return skipped + (bits & -bits).bit_length() - 1

    def _listed(self, categories: Iterable[object]) -> int:
        """Return the set of the probes for these categories."""
        return sum(1 << self._positions[category] for category in categories if category != "")

    @staticmethod
    def _span(start: int, stop: int) -> int:
        """Return the set of the positions from `start` up to, but not including, `stop`."""
        return (1 << stop) - (1 << start)


def _positions(bits: int) -> Iterator[int]:
    """Yield the position of each set bit, lowest first."""
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest


def _values_around(feature: Feature, thresholds: Iterable[float]) -> list[float]:
    """Return the values on and beside each threshold, sorted; for a number also 0 and ±inf."""
    found = {value for threshold in thresholds for value in around_threshold(feature, threshold)}
    if feature.time_unit:
        return sorted(found or {0.0})
    return sorted({-math.inf, 0.0, math.inf} | found)


def _variants_of(feature: Feature, cell: Any) -> list[object]:
    """Return other cells to try in a probe's place: its spellings as text, or malformed text."""
    if feature.is_ordered and cell is None:
        malformed = _MALFORMED_DATES if feature.time_unit else _MALFORMED_NUMBERS
        if feature.parsing.unit:
            malformed += _OTHER_UNITS
        refused = [text for text in malformed if parsed(feature, text) is UNREADABLE]
        return [*refused, *(text for text, _ in feature.parsing.special_numbers)]
    if feature.is_ordered:
        spell = _date_spellings if feature.time_unit else _number_spellings
        return [
            text for text in spell(feature.parsing, cell) if parsed(feature, text) is not UNREADABLE
        ]
    if cell not in feature.codes:
        return []
    others: list[object] = (
        [False, True, *BOOLEAN_WORDS, "TRUE", "No"] if feature.boolean_pair else []
    )
    if isinstance(cell, str):
        others += [cell.upper(), cell.swapcase(), cell.lstrip("0"), f" {cell} "]
    same = (other for other in dict.fromkeys(others) if parse_cell(feature, other) == cell)
    return [other for other in same if other != cell or type(other) is not type(cell)]


def _number_spellings(parsing: ParseOptions, number: float) -> list[str]:
    """Return a number as text with its column's unit, and its negative as accountants write it."""
    unit = parsing.unit or Unit()
    if not (parsing.unit or parsing.accounting) or not math.isfinite(number):
        return []
    # Engines may round a longer text differently, which beside a threshold changes the branch.
    if float(f"{number:.12g}") != number or 0 < abs(number) < 1e-9:
        return []
    size = Decimal(repr(abs(number))).scaleb(2 if unit.is_percent else 0)
    digits = f"{size:f}".replace(".", "," if parsing.decimal_comma else ".")
    spellings = [unit.around(f"-{digits}" if number < 0 else digits)]
    if parsing.accounting:
        spellings += [f"({unit.around(digits)})", f"{unit.around(digits)}-"]
    return spellings


def _date_spellings(parsing: ParseOptions, instant: date) -> list[str]:
    """Return a date as text in its column's own format, such as 12-Mar-40 or Jan-23."""
    return [instant.strftime(parsing.date_format)] if parsing.date_format else []
