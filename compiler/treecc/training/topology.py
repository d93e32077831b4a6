"""Sums and searches over a tree that need only its shape, for both of training's tree forms."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecc._support.jit import Kernel
from treecc.training.common import TIE, Floats, Ints, Mask

_SUM, _LEAST_SUM, _MAXIMUM = range(3)


class Children(NamedTuple):
    """Node i has the children `nodes[first[i] : first[i] + counts[i]]`, all numbered above it."""

    first: Ints
    counts: Ints
    nodes: Ints


class Topology(ABC):
    """A tree that knows each node's children.

    The arrays that its methods take have a row for each node, and any number of columns.
    """

    @property
    @abstractmethod
    def children(self) -> Children: ...

    @property
    def n_nodes(self) -> int:
        return len(self.children.counts)

    @property
    def is_split(self) -> Mask:
        return self.children.counts > 0

    def level_order(self, is_split: Mask) -> Ints:
        """Return the nodes that remain if only these splits are kept, level by level."""
        order = np.empty(len(is_split), np.int64)
        return order[: list_levels(*self.children, is_split, order)]

    def summed_upwards(self, at_leaves: NDArray[Any]) -> Floats:
        """Return each node's total over the leaves below it."""
        return self._folded(at_leaves, _SUM)[0]

    def highest_below(self, at_leaves: Floats) -> Floats:
        """Return each node's maximum over the leaves below it, ignoring NaN."""
        return self._folded(at_leaves, _MAXIMUM)[0]

    def cheapest_subtree(self, cost_as_leaf: Floats) -> tuple[Floats, Mask]:
        """Return the least total cost of leaves below each node, and which splits lower it."""
        return self._folded(cost_as_leaf, _LEAST_SUM)

    def cheapest_splits(self, cost_as_leaf: Floats) -> Mask:
        """Return the splits of the smallest subtree whose leaves cost least in total."""
        return self.cheapest_subtree(cost_as_leaf)[1]

    def summed_downwards(self, at_splits: NDArray[Any], share: float = 1.0) -> Floats:
        """Return each node's total over the splits above it. Each level passes on a `share`."""
        amounts = np.array(at_splits, np.float64, order="C").reshape(len(at_splits), -1)
        totals = np.zeros(amounts.shape)
        sum_downwards(*self.children, amounts, share, totals)
        return totals.reshape(at_splits.shape)

    def _folded(self, amounts: NDArray[Any], operation: int) -> tuple[Floats, Mask]:
        """Run `fold_upwards` on copies, and return the totals and the remaining splits."""
        totals, is_split = np.array(amounts, np.float64, order="C"), self.is_split
        fold_upwards(*self.children, totals.reshape(len(totals), -1), is_split, operation)
        return totals, is_split


@Kernel
def list_levels(first: Ints, count: Ints, children: Ints, is_split: Mask, order: Ints) -> int:
    """Write to `order` the nodes reached through `is_split`, level by level; return how many."""
    order[0], listed, place = 0, 1, 0
    while place < listed:
        node = order[place]
        if is_split[node]:
            for child in range(first[node], first[node] + count[node]):
                order[listed] = children[child]
                listed += 1
        place += 1
    return listed


@Kernel
def fold_upwards(
    first: Ints, count: Ints, children: Ints, totals: Floats, is_split: Mask, operation: int
) -> None:
    """Overwrite each split's row of `totals` (nodes, width) with its children's sum or maximum.

    With _LEAST_SUM, a split whose own total is no higher keeps it, and is cleared in `is_split`.
    """
    for node in range(len(totals) - 1, -1, -1):
        for k in range(totals.shape[1] if is_split[node] else 0):
            below = totals[children[first[node]], k]
            for child in range(first[node] + 1, first[node] + count[node]):
                total = totals[children[child], k]
                if operation != _MAXIMUM:
                    below += total
                elif total > below or below != below:  # the latter tests for NaN
                    below = total
            if operation == _LEAST_SUM and totals[node, k] <= below + TIE * abs(below):
                is_split[node] = False
            else:
                totals[node, k] = below


@Kernel
def sum_downwards(
    first: Ints, count: Ints, children: Ints, amounts: Floats, share: float, totals: Floats
) -> None:
    """Write to each child's `totals` a `share` of its parent's `totals` plus `amounts`.

    Both arrays are (nodes, width).
    """
    for node in range(len(totals)):
        for child in range(first[node], first[node] + count[node]):
            for k in range(totals.shape[1]):
                totals[children[child], k] = (totals[node, k] + amounts[node, k]) * share
