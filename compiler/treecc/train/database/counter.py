"""The queries that take the place of passes over the rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from treecc.errors import TreeccError
from treecc.ir import ModelIR, Output, Task, Tree
from treecc.tables.remote.grouping import aliased, batches, by_column, grouped
from treecc.tables.remote.table import RemoteTable
from treecc.train.assembly import routing_arrays
from treecc.train.binning import empty_table
from treecc.train.database.amounts import Amount, row_amounts
from treecc.train.database.bins import bin_key, choose_bins
from treecc.train.grown import GrownTree
from treecc.train.kernels.layout import Floats, Ints
from treecc.train.options import TrainOptions

_MOST_FETCHED_CELLS = 4_000_000  # about 100 bytes each while they are sorted out

UNSTEADY = (
    "the table gave different rows from one query to the next; "
    "if it is changing or random, store it first and train on the copy"
)


class Histogram(NamedTuple):
    """The occupied cells of a flattened (bins, width) histogram. A deep level has many."""

    places: Ints
    sums: Floats


class Leaves(NamedTuple):
    """What reaches each node's leaves. Splits are left at zero."""

    counts: Floats  # (nodes, labels), or (nodes, 1) for regression: real rows
    moments: Floats  # (nodes, 3) for regression: weight, and `Amounts.moments`
    ranges: Floats  # (nodes, 2) for regression: the least and greatest target


class Counter:
    """Counts the nodes of a tree so far. None stands for the tree that is only a root."""

    def __init__(self, table: RemoteTable, options: TrainOptions, count_rows: bool) -> None:
        self._remote, self._engine = table, table.engine
        self._bins, self.amounts = choose_bins(table), row_amounts(table, options)
        self.table = empty_table(table.features, [bins.bounds for bins in self._bins], 0)
        self.is_numeric = not table.target.output.is_classifier
        self.counts_rows = count_rows and self.amounts.weight is not None
        self._n_labels = len(table.target.output.labels) or 1
        self.width = self._n_labels + self.is_numeric + self.counts_rows

    def histograms(self, tree: GrownTree | None, nodes: Sequence[int]) -> Iterator[Histogram]:
        """Every feature's histogram at these leaves, counted for as many at once as fit."""
        rows = tree.weights[list(nodes)] if tree else np.zeros(1)
        n_cells = int(self.table.first_bin[-1]) * self._n_labels
        turns = np.minimum(rows * len(self._bins), n_cells).cumsum() // _MOST_FETCHED_CELLS
        for some in np.split(np.array(nodes), np.flatnonzero(np.diff(turns)) + 1):
            yield from self._histograms(tree, some)

    def _histograms(self, tree: GrownTree | None, nodes: Ints) -> list[Histogram]:
        slots = np.full(len(tree.nodes) if tree else 1, -1)
        slots[nodes] = np.arange(len(nodes))
        route = self._route(tree, slots)
        parts = [
            part
            for batch in batches(range(len(self._bins)))
            for part in self._cells(self._engine.fetch(self._histogram_query(route, batch)), batch)
        ]
        slot, places, sums = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(slot, kind="stable")
        ends = np.bincount(slot, minlength=len(nodes)).cumsum()
        return [Histogram(places[own], sums[own]) for own in np.split(order, ends[:-1])]

    def leaves(self, tree: GrownTree | None) -> Leaves:
        n_nodes = len(tree.nodes) if tree else 1
        amounts = self._amounts(self.amounts.moments) if self.is_numeric else {}
        aggregates = {"n": "COUNT(*)"} | {name: f"SUM({name})" for name in amounts}
        if self.is_numeric:
            aggregates |= {"lowest": "MIN(outcome)", "highest": "MAX(outcome)"}
        double = self._engine.spelling.as_double
        listed = ", ".join(f"{double(each)} AS {name}" for name, each in aggregates.items())
        rows = self._routed_rows(self._route(tree, np.arange(n_nodes)), amounts, ())
        found = self._engine.fetch(f"SELECT cell, {listed} FROM ({rows}) AS r GROUP BY cell")
        if found["cell"].isna().any() or found["n"].sum() != self._remote.n_rows:
            raise TreeccError(UNSTEADY)
        cells = found["cell"].to_numpy(np.int64)
        counts = np.bincount(cells, found["n"], n_nodes * self._n_labels).astype(np.float64)
        moments, ranges = np.zeros((n_nodes, 3)), np.zeros((n_nodes, 2))
        if self.is_numeric:
            moments[cells] = np.transpose(_sums(found, amounts))
            ranges[cells] = found[["lowest", "highest"]].to_numpy(float)
        return Leaves(counts.reshape(n_nodes, -1), moments, ranges)

    def _route(self, tree: GrownTree | None, numbers: Ints) -> str:
        """SQL for the number of each row's leaf: a tree that predicts it, compiled as any other."""
        if tree is None:
            return "0"
        features = self._remote.features
        arrays = routing_arrays(tree, features, numbers[:, None].astype(np.float64))
        model = ModelIR(features, Output("node", Task.REGRESSION), (Tree(arrays, features),))
        return f"CAST({self._engine.spelling.prediction(model)} AS INTEGER)"

    def _amounts(self, moments: Sequence[Amount]) -> dict[str, Amount]:
        weight = {} if self.amounts.weight is None else {"w": self.amounts.weight}
        return weight | {f"m{power}": moment for power, moment in enumerate(moments, 1)}

    def _routed_rows(
        self, route: str, amounts: Mapping[str, Amount], features: Sequence[int]
    ) -> str:
        """Each wanted row's `cell` (its leaf and label), `amounts`, and bins as k0, k1, ..."""
        engine, inputs = self._engine, self._remote.inputs
        inner = [f"{route} AS node", f"{self._remote.target.value} AS outcome"]
        inner += [f"{amount.steps} AS {name}" for name, amount in amounts.items()]
        cell = "node" if self.is_numeric else f"node * {self._n_labels} + outcome"
        outer = [f"{cell} AS cell", "outcome", *amounts]
        if features:
            inner.append(aliased([inputs[i].profile.column.key for i in features], "v"))
            edges = [self._bins[i].edges for i in features]
            outer.append(aliased([bin_key(engine, f"v{i}", e) for i, e in enumerate(edges)], "k"))
        routed = f"SELECT {', '.join(inner)} FROM {engine.table} {engine.functions.fence}"
        return f"SELECT {', '.join(outer)} FROM ({routed}) AS routed WHERE node >= 0"

    def _histogram_query(self, route: str, features: Sequence[int]) -> str:
        amounts = self._amounts(self.amounts.moments[:1])
        aggregates = {"n": "COUNT(*)"} | {name: f"SUM({name})" for name in amounts}
        columns = [self._remote.inputs[feature].profile.column for feature in features]
        rows = self._routed_rows(route, amounts, features)
        return grouped(self._engine, columns, aggregates, rows, ["cell"])

    def _cells(
        self, found: pd.DataFrame, features: Sequence[int]
    ) -> Iterator[tuple[Ints, Ints, Floats]]:
        """For each feature and sum: the leaves, the places in their histograms, and the sums."""
        if found["cell"].isna().any():
            raise TreeccError(UNSTEADY)
        amounts = self._amounts(self.amounts.moments[:1])
        for feature, part in zip(features, by_column(found, len(features)), strict=True):
            bins = self._bins[feature]
            keys = part["word" if bins.bounds is None else "amount"]
            known = bins.keys.get_indexer(pd.Index(keys))
            if ((known < 0) & keys.notna()).any():
                raise TreeccError(UNSTEADY)
            codes = np.append(bins.codes, 0)[known] + int(self.table.first_bin[feature])
            slot, label = np.divmod(part["cell"].to_numpy(np.int64), self._n_labels)
            for offset, sums in enumerate(_sums(part, amounts)):
                yield slot, codes * self.width + label + offset, sums
            if self.counts_rows:
                yield slot, (codes + 1) * self.width - 1, part["n"].to_numpy(float)


def _sums(found: pd.DataFrame, amounts: Mapping[str, Amount]) -> list[Floats]:
    """The weight, then any moments."""
    sums = [found[name].to_numpy(float) * amount.step for name, amount in amounts.items()]
    return sums if "w" in amounts else [found["n"].to_numpy(float), *sums]
