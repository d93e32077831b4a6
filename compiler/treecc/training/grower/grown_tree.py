"""A tree as the grower leaves it: each node's split and sums, which is all that pruning needs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecc.training.common import Floats, Ints, Mask
from treecc.training.grower.buffers import LEAF
from treecc.training.grower.criteria import total_entropy
from treecc.training.topology import Children, Topology


@dataclass(frozen=True)
class GrownTree(Topology):
    """A tree in the grower's arrays, which `TreeBuffers` describes.

    A node's children are consecutive and follow it. The arrays may also hold several trees end to
    end, so that one numpy call converts them all.
    """

    nodes: NDArray[Any]
    sums: Floats  # without row counts
    routes: NDArray[np.int32]
    candidates: Floats
    is_numeric: bool  # whether the sums are (weight, weighted target) rather than class weights

    @cached_property
    def children(self) -> Children:
        first = self.nodes["first_child"].astype(np.int64)
        counts = self.nodes["n_children"].astype(np.int64)
        return Children(first, counts, np.arange(len(first)))

    @property
    def weights(self) -> Floats:
        """The total weight of each node's rows."""
        return self.sums[:, 0] if self.is_numeric else self.sums @ np.ones(self.sums.shape[1])

    @property
    def label_weights(self) -> Floats:
        """The weights by label (nodes, labels), or (nodes, 1) for a numeric target."""
        return self.sums[:, :1] if self.is_numeric else self.sums

    @property
    def squared_errors(self) -> Floats:
        """The squared error of each node's mean, or of its class shares, summed over its rows."""
        errors: Floats = (
            np.nan_to_num(self.nodes["impurity"]) * self.weights
            if self.is_numeric
            else (self.sums * (1 - self.sums / self.weights[:, None])).sum(axis=1)
        )
        return errors

    @property
    def impurities(self) -> Floats:
        """Each node's squared error, or for classes its entropy in bits, summed over its rows."""
        return self.squared_errors if self.is_numeric else total_entropy(self.sums)

    @property
    def path_gains(self) -> Floats:
        """For each split, the lowest total gain from the root down to it: see `leaf_budget`."""
        gains: Floats = self.nodes["path_gain"][self.children.first[self.is_split]]
        return gains

    @property
    def roots(self) -> Ints:
        return np.flatnonzero(self.nodes["depth"] == 0)

    @cached_property
    def parents(self) -> Ints:
        """Each node's parent, a root being its own. Needs the level order that `subtree` gives."""
        return self.children.nodes.repeat(self.children.counts + (self.nodes["depth"] == 0))

    def subtree(self, is_split: Mask) -> GrownTree:
        """Return the tree with only these splits, numbered level by level."""
        order = self.level_order(is_split)
        nodes, stays_split = self.nodes.take(order), is_split[order]
        nodes["feature"][~stays_split] = LEAF
        nodes["n_children"] *= stays_split
        nodes["n_routes"] *= stays_split
        nodes["first_child"] = 1 + nodes["n_children"].cumsum() - nodes["n_children"]
        return replace(self, nodes=nodes, sums=self.sums.take(order, axis=0))


# A tree that was grown by itself: the number of the piece and the node that its root replaces,
# and then the tree. The first piece of a list holds the root, and replaces nothing.
Piece = tuple[int, int, GrownTree]


def join_pieces(pieces: Sequence[Piece]) -> GrownTree:
    """Return one tree from pieces that were grown apart. It is not in level order."""
    trees = [tree for _, _, tree in pieces]
    if len(trees) == 1:
        return trees[0]
    sizes = [(len(tree.nodes), len(tree.routes), len(tree.candidates)) for tree in trees]
    first_node, first_route, first_recorded = np.cumsum([(0, 0, 0), *sizes[:-1]], axis=0).T
    n_nodes = [len(tree.nodes) for tree in trees]
    # Joining records as plain bytes skips numpy's field-by-field copy.
    nodes = np.concatenate([tree.nodes.view(np.uint8) for tree in trees]).view(trees[0].nodes.dtype)
    nodes["first_child"] += first_node.repeat(n_nodes)
    nodes["first_route"] += first_route.repeat(n_nodes)
    nodes["recorded"] += np.where(nodes["recorded"] >= 0, first_recorded.repeat(n_nodes), 0)
    replaced = [first_node[piece] + node for piece, node, _ in pieces[1:]]
    nodes[replaced] = nodes[first_node[1:]]
    return GrownTree(
        nodes=nodes,
        sums=np.concatenate([tree.sums for tree in trees]),
        routes=np.concatenate([tree.routes for tree in trees]),
        candidates=np.concatenate([tree.candidates for tree in trees]),
        is_numeric=trees[0].is_numeric,
    )


def end_to_end(trees: Sequence[GrownTree]) -> GrownTree:
    """Return the trees in one set of arrays, each still with a root of its own."""
    return join_pieces([(number, 0, tree) for number, tree in enumerate(trees)])


def node_values(tree: GrownTree) -> Floats:
    """Return each node's class shares, or its mean. A leaf without rows takes its parent's."""
    weights = tree.weights
    values: Floats = tree.nodes["mean"][:, None].copy() if tree.is_numeric else tree.sums.copy()
    if not weights.all():
        source = np.where(weights > 0, np.arange(len(weights)), tree.parents)
        values, weights = values.take(source, axis=0), weights[source]
    if not tree.is_numeric:
        values /= weights[:, None]
    return values
