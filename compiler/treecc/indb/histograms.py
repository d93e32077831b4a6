"""The queries that sum a table's rows into histograms.

Each query computes three things for a row: its leaf in the tree so far, its bin for each feature,
and the statistics that it adds there.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from treecc.backends.sql import emit
from treecc.backends.sql.schema import TableColumn
from treecc.errors import TreeccError
from treecc.indb.columns import (
    MAX_GROUPING_SETS,
    ColumnSummary,
    by_column,
    by_grouping_set,
    distinct_counts,
    distinct_values,
    grouped,
)
from treecc.indb.engine import Engine, aliased, batches
from treecc.indb.table import RemoteFeature, RemoteTable
from treecc.ir import ModelIR, Output, Task
from treecc.ir.flat_tree import FlatTree
from treecc.options.algorithms import WeightScale
from treecc.options.training import TrainOptions
from treecc.training.common import Floats, Ints
from treecc.training.grower.binning import DEFAULT_EXACT_ROWS, empty_table
from treecc.training.grower.conversion import routing_arrays
from treecc.training.grower.grown_tree import GrownTree
from treecc.training.grower.statistics import check_numbers, quantum
from treecc.training.weights import class_weights

_MAX_FETCHED_CELLS = 4_000_000  # about 100 bytes each while they are sorted out
_STABLE_BITS = 24  # the leading bits of a sum, which the order of the rows does not change

_MAX_EXACT_VALUES = 1_024
_SAMPLE_ROWS = 200_000
# A column with more values is cut into segments at quantiles, and each segment evenly into bins.
# Finding a row's bin by a binary search among all bins would take three times as long.
_SEGMENTS, _BINS_PER_SEGMENT = 32, 24
_BOUNDS_PER_QUERY = 8  # each column's two aggregates are computed for every other column too

TABLE_CHANGED = (
    "the table gave different rows from one query to the next; "
    "if it is changing or random, store it first and train on the copy"
)


class SparseHistogram(NamedTuple):
    """The occupied cells of a flattened (bins, width) histogram. A deep level has many."""

    indexes: Ints
    sums: Floats


class LeafTotals(NamedTuple):
    """The totals of the rows at some nodes. Splits are left at zero."""

    counts: Floats  # (nodes, labels), or (nodes, 1) for regression: real rows
    sums: Floats  # (nodes, 3) for regression: weight, and `RowStatistics.deviations`
    ranges: Floats  # (nodes, 2) for regression: the least and greatest target


class HistogramBuilder:
    """Sums the rows at the leaves of a partly grown tree. A `tree` of None is just a root."""

    def __init__(self, table: RemoteTable, options: TrainOptions, count_rows: bool) -> None:
        self._remote, self._engine = table, table.engine
        self._bins, self.statistics = _choose_bins(table), _row_statistics(table, options)
        self.table = empty_table(table.features, [bins.bounds for bins in self._bins], 0)
        self.is_numeric = not table.target.output.is_classifier
        self.counts_rows = count_rows and self.statistics.weight is not None
        self._n_labels = len(table.target.output.labels) or 1
        self.width = self._n_labels + self.is_numeric + self.counts_rows

    def histograms(self, tree: GrownTree | None, nodes: Sequence[int]) -> Iterator[SparseHistogram]:
        """Yield the full histogram of each of these leaves, with as many in one query as fit."""
        rows = tree.weights[list(nodes)] if tree else np.zeros(1)
        n_cells = int(self.table.first_bin[-1]) * self._n_labels
        query_numbers = np.minimum(rows * len(self._bins), n_cells).cumsum() // _MAX_FETCHED_CELLS
        for some in np.split(np.array(nodes), np.flatnonzero(np.diff(query_numbers)) + 1):
            yield from self._query_histograms(tree, some)

    def _query_histograms(self, tree: GrownTree | None, nodes: Ints) -> list[SparseHistogram]:
        """Return the histogram of each of `nodes`, with one query for each batch of features."""
        route = self._leaf_number_sql(tree, nodes)
        parts: list[tuple[Ints, Ints, Floats]] = []
        for batch in batches(range(len(self._bins)), MAX_GROUPING_SETS):
            found = self._engine.fetch(self._histogram_query(route, batch))
            parts += self._histogram_cells(found, batch)
        leaf, indexes, sums = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(leaf, kind="stable")
        ends = np.bincount(leaf, minlength=len(nodes)).cumsum()
        return [SparseHistogram(indexes[own], sums[own]) for own in np.split(order, ends[:-1])]

    def all_leaves(self, tree: GrownTree) -> LeafTotals:
        """Query the totals of the rows at every leaf, with an entry for each node."""
        totals = self.leaves(tree, np.arange(tree.n_nodes))
        if totals.counts.sum() != self._remote.n_rows:
            raise TreeccError(TABLE_CHANGED)
        return totals

    def leaves(self, tree: GrownTree | None, nodes: Ints) -> LeafTotals:
        """Query the totals of the rows at these leaves, with an entry for each of them."""
        n_nodes = len(nodes)
        terms = self._terms(self.statistics.deviations) if self.is_numeric else {}
        aggregates = {"n": "COUNT(*)"} | {name: f"SUM({name})" for name in terms}
        if self.is_numeric:
            aggregates |= {"lowest": "MIN(outcome)", "highest": "MAX(outcome)"}
        double = self._engine.as_double
        listed = ", ".join(f"{double(each)} AS {name}" for name, each in aggregates.items())
        rows = self._routed_rows(self._leaf_number_sql(tree, nodes), terms, ())
        found = self._engine.fetch(f"SELECT cell, {listed} FROM ({rows}) AS r GROUP BY cell")
        if found["cell"].isna().any():
            raise TreeccError(TABLE_CHANGED)
        cells = found["cell"].to_numpy(np.int64)
        counts = np.bincount(cells, found["n"], n_nodes * self._n_labels).astype(np.float64)
        sums, ranges = np.zeros((n_nodes, 3)), np.zeros((n_nodes, 2))
        if self.is_numeric:
            sums[cells] = np.transpose(_sums(found, terms))
            ranges[cells] = found[["lowest", "highest"]].to_numpy(float)
        return LeafTotals(counts.reshape(n_nodes, -1), sums, ranges)

    def _leaf_number_sql(self, tree: GrownTree | None, nodes: Ints) -> str:
        """Return SQL for the position of a row's leaf in `nodes`, or -1 if it is not among them.

        It compiles a regression tree that predicts that position.
        """
        if tree is None:
            return "0"
        numbers = np.full(tree.n_nodes, -1.0)
        numbers[nodes] = np.arange(len(nodes))
        # A deep level asks about few leaves. Compiling only their paths saves most of the time.
        is_kept = tree.is_split & (tree.highest_below(numbers) >= 0)
        features, values = self._remote.features, numbers[tree.level_order(is_kept), None]
        arrays = routing_arrays(tree.subtree(is_kept), features, values)
        model = ModelIR(features, Output("node", Task.REGRESSION), (FlatTree(arrays, features),))
        route = emit(model, dialect=self._engine.dialect.name, schema=self._schema)
        return self._engine.computed_once.format(f"CAST({route} AS INTEGER)")

    @cached_property
    def _schema(self) -> list[TableColumn]:
        return self._engine.schema([feature.name for feature in self._remote.features])

    def _terms(self, deviations: Sequence[Quantised]) -> dict[str, Quantised]:
        """Return the row statistics to sum, by their name in the query."""
        weight = {} if self.statistics.weight is None else {"w": self.statistics.weight}
        return weight | {f"d{power}": each for power, each in enumerate(deviations, 1)}

    def _routed_rows(
        self, route: str, terms: Mapping[str, Quantised], features: Sequence[int]
    ) -> str:
        """Return a query of each row's `cell` (its leaf and label), `terms`, and bins k0, k1..."""
        engine, inputs = self._engine, self._remote.inputs
        inner = [f"{route} AS node", f"{self._remote.target.value} AS outcome"]
        inner += [f"{term.steps} AS {name}" for name, term in terms.items()]
        cell = "node" if self.is_numeric else f"node * {self._n_labels} + outcome"
        outer = [f"{cell} AS cell", "outcome", *terms]
        if features:
            inner.append(aliased([inputs[i].summary.column.key for i in features], "v"))
            edges = [self._bins[i].edges for i in features]
            outer.append(aliased([_bin_key(engine, f"v{i}", e) for i, e in enumerate(edges)], "k"))
        routed = f"SELECT {', '.join(inner)} FROM {engine.table} {engine.dialect.fence}"
        return f"SELECT {', '.join(outer)} FROM ({routed}) AS routed WHERE node >= 0"

    def _histogram_query(self, route: str, features: Sequence[int]) -> str:
        """Return the query that sums the rows by bin, label and leaf. `route` gives the leaf."""
        terms = self._terms(self.statistics.deviations[:1])
        aggregates = {"n": "COUNT(*)"} | {name: f"SUM({name})" for name in terms}
        columns = [self._remote.inputs[feature].summary.column for feature in features]
        rows = self._routed_rows(route, terms, features)
        return grouped(self._engine, columns, aggregates, rows, ["cell"])

    def _histogram_cells(
        self, found: pd.DataFrame, features: Sequence[int]
    ) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Yield, for each feature and sum: leaves, indexes in their histograms, and sums."""
        if found["cell"].isna().any():
            raise TreeccError(TABLE_CHANGED)
        terms = self._terms(self.statistics.deviations[:1])
        for feature, part in zip(features, by_column(found, len(features)), strict=True):
            bins = self._bins[feature]
            keys = part["text_key" if bins.bounds is None else "number_key"]
            known = bins.keys.get_indexer(pd.Index(keys))
            if ((known < 0) & keys.notna()).any():
                raise TreeccError(TABLE_CHANGED)
            codes = np.append(bins.codes, 0)[known] + int(self.table.first_bin[feature])
            leaf, label = np.divmod(part["cell"].to_numpy(np.int64), self._n_labels)
            for offset, sums in enumerate(_sums(part, terms)):
                yield leaf, codes * self.width + label + offset, sums
            if self.counts_rows:
                yield leaf, (codes + 1) * self.width - 1, part["n"].to_numpy(float)


def _sums(found: pd.DataFrame, terms: Mapping[str, Quantised]) -> list[Floats]:
    """Return a query's summed weights, then any deviations, in their own units."""
    sums = [found[name].to_numpy(float) * term.step for name, term in terms.items()]
    return sums if "w" in terms else [found["n"].to_numpy(float), *sums]


@dataclass(frozen=True)
class Bins:
    """A feature's bins from 1 on. Bin 0 holds the missing values."""

    keys: pd.Index  # what the engine returns for the rows of a bin
    codes: Ints  # the bin's code, for each of `keys`
    bounds: Floats | None = None  # (bins, 2): the least and greatest value in each ordered bin
    edges: tuple[float, ...] = ()  # the tops of the segments; none if each value is a key


class _SampledEdges(NamedTuple):
    """A column's quantiles in a sample of the rows, and its number of distinct values there."""

    edges: tuple[float, ...]
    n_values: int


def _choose_bins(table: RemoteTable) -> list[Bins]:
    """Return each feature's bins: one for each category or value, or segments if there are many."""
    engine, n_rows = table.engine, table.n_rows
    ordered = [each.summary for each in table.inputs if each.feature.is_ordered]
    edges = _segment_edges(engine, ordered, n_rows) if n_rows > DEFAULT_EXACT_ROWS else {}
    exact = [each.column for each in ordered if each.column.feature.name not in edges]
    bins = {}
    for column, values in zip(exact, distinct_values(engine, exact), strict=True):
        bounds = values.to_numpy(float)[:, None] if len(values) else np.zeros((1, 1))
        bins[column.feature.name] = Bins(values, np.arange(len(values)) + 1, bounds)
    segmented = [each for each in ordered if each.column.feature.name in edges]
    for batch in batches(segmented, _BOUNDS_PER_QUERY):
        bins |= _occupied_bins(engine, batch, edges)
    return [bins.get(each.feature.name) or _category_bins(each) for each in table.inputs]


def _bin_key(engine: Engine, value: str, edges: Sequence[float]) -> str:
    """Return SQL for a number that rises with `value`, and is the same throughout a bin."""
    if not edges:
        return value
    lows = (edges[0], *edges)
    cases = [
        (top, _within_segment(engine, value, low, top, i * (_BINS_PER_SEGMENT + 2)))
        for i, (low, top) in enumerate(zip(lows, edges, strict=False))
    ]
    while len(cases) > 1:  # join neighbours in pairs, which builds a binary search
        pairs = zip(cases[::2], cases[1::2], strict=False)
        odd_one = cases[-1:] if len(cases) % 2 else []
        cases = [
            (top, f"CASE WHEN {value} <= {engine.double(middle)} THEN {low} ELSE {high} END")
            for (middle, low), (top, high) in pairs
        ] + odd_one
    return engine.as_double(f"CASE WHEN {value} IS NOT NULL THEN {cases[0][1]} END")


def _within_segment(engine: Engine, value: str, low: float, top: float, last: int) -> str:
    """Return SQL for the key of a value's bin in the segment `(low, top]`, whose last is `last`."""
    # Counting down gives the top a bin of its own. That matters, as a frequent value is a top.
    scale = _BINS_PER_SEGMENT / (top - low) if top > low else 0.0
    if not 0 < scale < math.inf:
        return str(last)
    return f"{last} + FLOOR(({value} - {engine.double(top)}) * {engine.double(scale)})"


def _category_bins(feature: RemoteFeature) -> Bins:
    """Return a bin for each of a feature's categories."""
    assert feature.texts is not None and feature.codes is not None
    return Bins(feature.texts, feature.codes.astype(np.int64) + 1)


def _segment_edges(
    engine: Engine, summaries: Sequence[ColumnSummary], n_rows: int
) -> dict[str, tuple[float, ...]]:
    """Return the segments' edges for each column that has too many values for a bin each."""
    one_in = math.ceil(n_rows / _SAMPLE_ROWS)
    sampled = [
        each
        for batch in batches(summaries, MAX_GROUPING_SETS)
        for each in _sample_edges(engine, batch, one_in)
    ]
    counts = [each.n_values for each in sampled]
    # A sample misses values, so those that seem to have few are counted in full.
    unsure = [i for i, count in enumerate(counts) if one_in > 1 and count <= _MAX_EXACT_VALUES]
    in_full = distinct_counts(engine, [summaries[i].column for i in unsure])
    for i, count in zip(unsure, in_full, strict=True):
        counts[i] = count
    return {
        summary.column.feature.name: each.edges
        for summary, each, count in zip(summaries, sampled, counts, strict=True)
        if count > _MAX_EXACT_VALUES
    }


def _sample_edges(
    engine: Engine, summaries: Sequence[ColumnSummary], one_in: int
) -> list[_SampledEdges]:
    """Return each column's quantiles in the rows that a hash picks, the same on every run."""
    columns = [summary.column for summary in summaries]
    keys = [column.key for column in columns]
    if one_in > 1:
        engine = engine.where(f"{engine.functions.row_hash.format(', '.join(keys))} % {one_in} = 0")
    share = (
        "(SUM(n) OVER (PARTITION BY column_index ORDER BY number_key) - n)"
        " / SUM(n) OVER (PARTITION BY column_index)"
    )
    groups = grouped(engine, columns, {"n": "COUNT(*)"})
    ranked = (
        f"SELECT column_index, number_key, {share} AS below "
        f"FROM ({groups}) AS g WHERE number_key IS NOT NULL"
    )
    # The arcsine makes segments narrow in the tails, where even cuts fit the values least.
    segment = f"FLOOR(ASIN(2 * below - 1) * {engine.double(_SEGMENTS / math.pi)})"
    found = engine.fetch(
        f"SELECT column_index, MAX(number_key) AS edge, COUNT(*) AS n FROM ({ranked}) AS ranked "
        f"GROUP BY column_index, {segment}"
    )
    return [
        _SampledEdges(
            tuple(sorted({each.least, *part["edge"], each.greatest})), int(part["n"].sum())
        )
        for each, part in zip(summaries, by_column(found, len(summaries)), strict=True)
    ]


def _occupied_bins(
    engine: Engine, summaries: Sequence[ColumnSummary], edges: dict[str, tuple[float, ...]]
) -> dict[str, Bins]:
    """Return the occupied bins with their true bounds, so that no threshold cuts through one."""
    columns = [summary.column for summary in summaries]
    names, indexes = [column.feature.name for column in columns], range(len(columns))
    values = f"SELECT {aliased([c.key for c in columns], 'v')} FROM {engine.table}"
    keys = aliased([_bin_key(engine, f"v{i}", edges[names[i]]) for i in indexes], "k")
    rows = f"SELECT *, {keys} FROM ({values} {engine.dialect.fence}) AS cells"
    ends = {
        name: by_grouping_set({i: f"{function}(v{i})" for i in indexes})
        for name, function in (("lowest", "MIN"), ("highest", "MAX"))
    }
    found = engine.fetch(grouped(engine, columns, ends, rows))
    found = found.dropna(subset="number_key").sort_values("number_key")
    return {
        name: Bins(
            pd.Index(part["number_key"]),
            np.arange(len(part)) + 1,
            part[["lowest", "highest"]].to_numpy(float),
            edges[name],
        )
        for name, part in zip(names, by_column(found, len(names)), strict=True)
    }


class Quantised(NamedTuple):
    """A number for each row in whole steps, whose sums are exact in any order."""

    steps: str  # SQL
    step: float


@dataclass(frozen=True)
class RowStatistics:
    """What each row adds to a histogram."""

    weight: Quantised | None  # None if every row weighs 1; otherwise scaled as in memory
    label_factors: Floats | None = None  # the class weights
    centre: float = 0.0
    # For regression: the weight times the target's distance from the centre, and its square.
    deviations: tuple[Quantised, ...] = ()
    weight_unit: float = 1.0  # the user's weight that a scaled weight of 1 stands for


def _row_statistics(table: RemoteTable, options: TrainOptions) -> RowStatistics:
    """Return the SQL for what each row adds, after querying the scale of weights and targets."""
    engine, target = table.engine, table.target
    weight, label_factors, unit = _weight_sql(table, options)
    quantised = None
    if weight is not None:
        if options.method.weight_scale is WeightScale.EFFECTIVE_ROWS:
            # As in memory: uneven weights add up to the effective number of rows.
            (unevenness,) = engine.aggregates([f"AVG({weight} * {weight})"])
            unevenness = _without_last_bits(unevenness)
            weight, unit = f"({weight} / {engine.double(unevenness)})", unit * unevenness
        steps, step = _quantised(engine, weight, table.n_rows)
        quantised = Quantised(f"GREATEST({steps}, 1)", step)
    if target.output.is_classifier:
        return RowStatistics(quantised, label_factors, weight_unit=unit)

    least = target.summary.least
    check_numbers(np.array([least, target.summary.greatest]))
    (above_least,) = engine.aggregates([f"AVG({target.value} - {engine.double(least)})"])
    centre = least + _without_last_bits(above_least)
    offset = f"({target.value} - {engine.double(centre)})"
    first = offset if weight is None else f"{weight} * {offset}"
    deviations = first, f"{first} * {offset}"
    totals = engine.aggregates([f"SUM(ABS({each}))" for each in deviations])
    in_steps = (_quantised(engine, *pair) for pair in zip(deviations, totals, strict=True))
    return RowStatistics(quantised, None, centre, tuple(in_steps), unit)


def _weight_sql(
    table: RemoteTable, options: TrainOptions
) -> tuple[str | None, Floats | None, float]:
    """Return SQL for a row's scaled weight, and its `label_factors` and `weight_unit`."""
    if table.weight is None and options.class_weight is None:
        return None, None, 1.0
    engine, output, own = table.engine, table.target.output, table.weight or "1"
    label = table.target.value if output.is_classifier else "0"
    found = engine.fetch(
        f"SELECT code, {engine.as_double('SUM(own)')} AS total "
        f"FROM (SELECT {label} AS code, {own} AS own FROM {engine.table}) AS cells GROUP BY code"
    )
    totals = found.sort_values("code")["total"].to_numpy(float)
    totals = np.array(list(map(_without_last_bits, totals))) if table.weight else totals
    factors = np.ones(len(totals))
    if options.class_weight is not None:
        factors = class_weights(options, output, totals)
    # A factor of few bits keeps whole weights in exact proportion, so equal gains stay equal.
    scale = _without_last_bits(table.n_rows / (factors @ totals))
    factors *= scale
    if options.class_weight is None:
        return f"({own} * {engine.double(factors[0])})", None, 1 / scale
    cases = (f"WHEN {code} THEN {engine.double(factor)}" for code, factor in enumerate(factors))
    return f"({own} * CASE {label} {' '.join(cases)} END)", factors, 1 / scale


def _quantised(engine: Engine, value: str, total: float) -> Quantised:
    """Return a SQL value in the finest steps that add up exactly as far as `total`."""
    step = quantum(_without_last_bits(total))
    return Quantised(engine.functions.round.format(f"{value} / {engine.double(step)}"), step)


def _without_last_bits(total: float) -> float:
    """Return a sum rounded to the bits that the order of the rows does not change."""
    fraction, exponent = math.frexp(total)
    return math.ldexp(round(fraction * 2**_STABLE_BITS), exponent - _STABLE_BITS)
