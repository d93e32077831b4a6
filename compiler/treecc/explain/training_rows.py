"""Reads the shares and rates of the training rows at each node, weighted if training was.

Where a model does not record a figure, it is None. A node's probability is never passed off as a
rate, because smoothing, class weights and monotone constraints all move it.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cached_property

from treecc.explain.rates import Rate, effective_size
from treecc.explain.user_settings import has_class_weights, weight_column
from treecc.ir import ModelIR, Node
from treecc.ir.profile import RowTotals

# The criteria under which a node's impurity is the variance of its rows.
_VARIANCES = ("variance", "squared_error", "friedman_mse")


class TrainingRates:
    """The training rows at the nodes of one tree."""

    def __init__(self, model: ModelIR, number: int) -> None:
        self._model, self._number = model, number
        self._tree = model.trees[number]
        self.is_weighted = weight_column(model) is not None

    def weight(self, node: Node) -> float | None:
        """Return the sum of the weights of the node's rows. Without weights, it is their count."""
        if not self.is_weighted or node.rows == 0:
            return node.rows
        if totals := self._totals.get(node.id):
            return sum(totals.weights)
        return None if has_class_weights(self._model) else node.weight

    def share(self, node: Node) -> float | None:
        """Return the node's share of all the training rows."""
        weight = self.weight(node)
        return weight / self._root_weight if weight is not None and self._root_weight else None

    def size(self, node: Node) -> float:
        """Return the effective number of the node's rows, or 0 if they are not recorded."""
        if totals := self._totals.get(node.id):
            return effective_size(sum(totals.weights), sum(totals.squares))
        return node.rows or 0

    def label_weights(self, node: Node) -> Sequence[float] | None:
        """Return the sum of the weights of the node's rows with each label."""
        if not self.is_weighted:
            return node.counts
        totals = self._totals.get(node.id)
        return totals.weights if totals else None

    def label_share(self, node: Node, label: int) -> float | None:
        """Return the share of the node's rows that have the label, or None if that is unknown."""
        weights = self.label_weights(node)
        return weights[label] / total if weights and (total := sum(weights)) else None

    def label_rate(self, node: Node, label: int) -> Rate | None:
        """Return `label_share` with its precision."""
        weights = self.label_weights(node)
        if not weights or not any(weights):
            return None
        squares = self._totals[node.id].squares if self.is_weighted else weights
        hits, hit_squares = weights[label], squares[label]
        return Rate.of_share(hits, sum(weights) - hits, hit_squares, sum(squares) - hit_squares)

    def mean(self, node: Node) -> Rate | None:
        """Return the mean target of the node's rows. Use it only where a tree predicts numbers."""
        totals = self._totals.get(node.id)
        if totals and totals.mean is not None:
            return Rate(totals.mean, self.size(node), totals.variance)
        if node.rows == 0:
            return None
        return Rate(node.value[0], self.size(node), self.variance(node) or 0.0)

    def variance(self, node: Node) -> float | None:
        """Return the variance of the targets of the node's rows."""
        if self._model.origin.criterion in _VARIANCES and node.impurity is not None:
            return max(node.impurity, 0.0)
        return None

    @property
    def has_totals(self) -> bool:
        """Whether the model records this tree's training rows apart from the nodes' own figures."""
        return bool(self._totals)

    @cached_property
    def _root_weight(self) -> float | None:
        return self.weight(self._tree.root)

    @cached_property
    def _totals(self) -> Mapping[int, RowTotals]:
        """The totals of each node that has rows, added up from those recorded for the leaves."""
        profile = self._model.profile
        if profile is None or self._number >= len(profile.leaves):
            return {}
        totals = dict(profile.leaves[self._number])
        for node in self._tree.bottom_up():
            if parts := [totals[child] for child in self._tree.branches(node) if child in totals]:
                totals[node.id] = _added(parts)
        return totals


def _added(parts: Sequence[RowTotals]) -> RowTotals:
    """Return the totals of several groups of rows taken together."""
    weights = tuple(map(math.fsum, zip(*(part.weights for part in parts), strict=True)))
    squares = tuple(map(math.fsum, zip(*(part.squares for part in parts), strict=True)))
    if parts[0].mean is None:
        return RowTotals(weights, squares)
    groups = [(part.weights[0] / weights[0], part.mean or 0.0, part.variance) for part in parts]
    mean = sum(share * own for share, own, _ in groups)
    variance = sum(share * (within + (own - mean) * (own - mean)) for share, own, within in groups)
    return RowTotals(weights, squares, mean, variance)
