"""Measures drift: how differently a tree divides a table's rows and its training rows."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecc._support.text import percent
from treecc.evaluation.leaf_totals import named_columns
from treecc.evaluation.sampling_error import distinct_levels
from treecc.explain.conditions import branch_condition, condition_symbols
from treecc.explain.rates import effective_size
from treecc.explain.training_rows import TrainingRates
from treecc.ir import ModelIR, Node
from treecc.runtime.predictor import Predictor
from treecc.tables.dataset import Dataset

# A share must move this far, and by this many standard errors: a tree has many splits to look at.
_MIN_SHIFT, _MIN_STANDARD_ERRORS = 0.1, 4
_ROWS_IN_EMPTY_LEAF = 0.5  # since the logarithm of 0 is undefined
# Tables without drift are simulated in batches of this many leaves in all. A small tree, whose
# index varies most, thus gets more simulations.
_MIN_SIMULATIONS, _LEAVES_IN_BATCH = 99, 20_000
_MAX_TREES, _MAX_COLUMNS = 5, 3


class Shift(NamedTuple):
    """The branch of a split whose share of the split's rows has grown most."""

    node: int
    column: str
    test: str
    rows: int
    share: float
    training_share: float

    def __str__(self) -> str:
        return (
            f"node {self.node}: {self.test} holds for {percent(self.share)} of its {self.rows:,} "
            f"rows, against {percent(self.training_share)} in training"
        )


class Arrivals(NamedTuple):
    """The rows of a table that reach one node."""

    rows: float = 0
    weight: float = 0.0  # the sum of their weights
    squares: float = 0.0  # the sum of their squared weights


class Drift:
    """Compares where a table's rows go in one tree with where the training rows went."""

    def __init__(
        self, model: ModelIR, number: int, by_leaf: Mapping[int, Arrivals], weight: str | None
    ) -> None:
        """`weight` names the table's column of weights, if it has one."""
        self._model, self._tree = model, model.trees[number]
        training, nodes = TrainingRates(model, number), self._tree.nodes.values()
        weights = {node.id: training.weight(node) for node in nodes}
        if None in weights.values() and training.is_weighted and weight is not None:
            # The training weights are not recorded. Both tables are samples that need weights,
            # so their counts of rows can be compared instead.
            weights = {node.id: node.rows for node in nodes}
            by_leaf = {leaf: Arrivals(rows, rows, rows) for leaf, (rows, _, _) in by_leaf.items()}
        self.is_measurable = None not in weights.values() and any(weights.values())
        self._training_weight = {node_id: weight or 0.0 for node_id, weight in weights.items()}
        self._training_size = training.size
        self._arrivals: dict[int, Arrivals] = {}
        for node in self._tree.bottom_up():
            parts = [self._arrivals[child] for child in self._tree.branches(node)]
            parts.append(by_leaf.get(node.id, Arrivals()))
            self._arrivals[node.id] = Arrivals(*map(sum, zip(*parts, strict=True)))

    def population_stability(self) -> tuple[float, float] | None:
        """Return the population stability index (PSI) over the leaves, and its limit by chance.

        Of tables of this size without any drift, 99 in 100 stay within that limit. Return None if
        the tree does not record its training rows.
        """
        if not self.is_measurable:
            return None
        leaves = [node.id for node in self._tree.nodes.values() if node.is_leaf]
        weights = np.array([(self._training_weight[i], self._arrivals[i].weight) for i in leaves]).T
        shares = weights / weights.sum(axis=1, keepdims=True)
        sizes = np.array(self._sizes(self._tree.root)).round().clip(1).astype(np.int64)
        counts = shares * sizes[:, None]
        pooled = counts.sum(axis=0) / counts.sum()
        generator, batch = np.random.default_rng(0), max(1, _LEAVES_IN_BATCH // len(leaves))
        simulated = [
            _psi(generator.multinomial(sizes, pooled, (batch, 2)))
            for _ in range(0, _MIN_SIMULATIONS, batch)
        ]
        return float(_psi(counts)), float(np.quantile(simulated, 0.99, method="higher"))

    def shifts(self) -> list[Shift]:
        """Return the splits that divide rows in a way that chance cannot explain, largest first."""
        if not self.is_measurable:
            return []
        found = []
        for node in self._tree.bottom_up():
            if moved := list(self._shifts_at(node)):
                found.append(max(moved, key=lambda shift: shift.share - shift.training_share))

        def weight_moved(shift: Shift) -> float:
            return self._arrivals[shift.node].weight * abs(shift.share - shift.training_share)

        return sorted(found, key=weight_moved, reverse=True)

    def _sizes(self, node: Node) -> tuple[float, float]:
        """Return the effective number of rows at a node, in training and now."""
        arrivals = self._arrivals[node.id]
        return self._training_size(node), effective_size(arrivals.weight, arrivals.squares)

    def _shifts_at(self, node: Node) -> Iterator[Shift]:
        """Yield each branch of a split whose share has moved far, and beyond chance."""
        then, now = self._sizes(node)
        if node.feature is None or not (then and now and self._training_weight[node.id]):
            return
        feature, arrivals = self._model.feature_named[node.feature], self._arrivals[node.id]
        for child, values in self._tree.branches(node).items():
            share = self._arrivals[child].weight / arrivals.weight
            training_share = self._training_weight[child] / self._training_weight[node.id]
            pooled = (share * now + training_share * then) / (now + then)
            # The pooled variance is too small where few training rows meet many new ones.
            variance = max(
                pooled * (1 - pooled) * (1 / now + 1 / then),
                share * (1 - share) / now + training_share * (1 - training_share) / then,
            )
            error = math.sqrt(max(variance, 0.0))
            if abs(share - training_share) >= max(_MIN_SHIFT, _MIN_STANDARD_ERRORS * error):
                test = condition_symbols(branch_condition(feature, node, values, short=True))
                yield Shift(node.id, feature.name, test, int(arrivals.rows), share, training_share)


def largest_shifts(model: ModelIR, dataset: Dataset, weight: str | None) -> list[Shift]:
    """Return a shift for each of the few columns that moved most, in the model's first trees."""
    model = replace(model, trees=model.trees[:_MAX_TREES])
    leaves = Predictor(model).leaves(named_columns(dataset), dataset.n_rows)
    weights = np.ones(dataset.n_rows) if dataset.weights is None else dataset.weights
    weights = weights / weights.max()  # so that no square overflows
    by_column: dict[str, Shift] = {}
    for number, reached in enumerate(leaves.T):
        ids, groups = distinct_levels(reached)
        sums = (np.bincount(groups, amounts).tolist() for amounts in (None, weights, weights**2))
        by_leaf = dict(zip(ids.tolist(), map(Arrivals, *sums), strict=True))
        for shift in Drift(model, number, by_leaf, weight).shifts():
            by_column.setdefault(shift.column, shift)
    return list(by_column.values())[:_MAX_COLUMNS]


def _psi(counts: NDArray[np.number]) -> NDArray[np.float64]:
    """Return the PSI of the rows in each leaf: an array (..., 2, leaves), for training and now."""
    shares = np.where(counts > 0, counts, _ROWS_IN_EMPTY_LEAF) / counts.sum(axis=-1, keepdims=True)
    then, now = shares[..., 0, :], shares[..., 1, :]
    return np.asarray(((now - then) * np.log(now / then)).sum(axis=-1, where=counts.any(axis=-2)))
