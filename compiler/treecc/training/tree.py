"""A tree as the grower leaves it, open to pruning, and its conversion to the IR's arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecc.ir import Feature
from treecc.ir.arrays import CANDIDATE, NO_NODE, TreeArrays
from treecc.runtime.traversal import Router
from treecc.tables.dataset import Dataset
from treecc.training.common import LEAF, Floats, Ints, Mask
from treecc.training.criteria import total_entropy
from treecc.training.topology import Children, Topology

_MAX_CANDIDATES = 8192
_LARGEST = np.finfo(np.float64).max
_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])  # all exact


@dataclass(frozen=True)
class GrownTree(Topology):
    """Children are consecutive and follow their parent. `TreeBuffers` describes the arrays.

    It may also hold several trees end to end, so that one numpy call converts them all.
    """

    nodes: NDArray[Any]
    sums: Floats  # without row counts
    routes: NDArray[np.int32]
    candidates: Floats
    is_numeric: bool

    @cached_property
    def children(self) -> Children:
        first, count = (self.nodes[name].astype(np.int64) for name in ("first_child", "n_children"))
        return Children(first, count, np.arange(len(first)))

    @property
    def weights(self) -> Floats:
        return self.sums[:, 0] if self.is_numeric else self.sums @ np.ones(self.sums.shape[1])

    @property
    def label_weights(self) -> Floats:
        """(nodes, labels), or (nodes, 1) for a numeric target. Unweighted, these count rows."""
        return self.sums[:, :1] if self.is_numeric else self.sums

    @property
    def squared_errors(self) -> Floats:
        """Of each node's mean, or of its class shares, over all its rows."""
        squares: Floats = (
            np.nan_to_num(self.nodes["impurity"]) * self.weights
            if self.is_numeric
            else (self.sums * (1 - self.sums / self.weights[:, None])).sum(axis=1)
        )
        return squares

    @property
    def impurities(self) -> Floats:
        """Each node's squared error, or for classes its entropy in bits, over all its rows."""
        return self.squared_errors if self.is_numeric else total_entropy(self.sums)

    @property
    def path_gains(self) -> Floats:
        """For each split, the lowest total gain from the root down to it."""
        gains: Floats = self.nodes["path_gain"][self.children.first[self.is_split]]
        return gains

    @property
    def roots(self) -> Ints:
        return np.flatnonzero(self.nodes["depth"] == 0)

    @cached_property
    def parents(self) -> Ints:
        """Each node's parent, a root being its own. Needs the level order of `subtree`."""
        return self.children.nodes.repeat(self.children.counts + (self.nodes["depth"] == 0))

    def subtree(self, is_split: Mask) -> GrownTree:
        """The tree with only these splits, numbered level by level."""
        order = self.level_order(is_split)
        nodes, kept = self.nodes.take(order), is_split[order]
        nodes["feature"][~kept] = LEAF
        nodes["n_children"] *= kept
        nodes["n_routes"] *= kept
        nodes["first_child"] = 1 + nodes["n_children"].cumsum() - nodes["n_children"]
        return replace(self, nodes=nodes, sums=self.sums.take(order, axis=0))


def end_to_end(trees: Sequence[GrownTree]) -> GrownTree:
    # Each root replaces itself, which leaves the pieces apart.
    return graft([(piece, 0, tree) for piece, tree in enumerate(trees)])


def graft(parts: list[tuple[int, int, GrownTree]]) -> GrownTree:
    """One tree from pieces, each given with the piece and the node that its root replaces."""
    trees = [tree for _, _, tree in parts]
    if len(trees) == 1:
        return trees[0]
    starts = np.cumsum(
        [(0, 0, 0)] + [(len(t.nodes), len(t.routes), len(t.candidates)) for t in trees], 0
    )
    # Joining records as plain bytes skips numpy's field-by-field copy.
    nodes = np.concatenate([tree.nodes.view(np.uint8) for tree in trees]).view(trees[0].nodes.dtype)
    sums = np.concatenate([tree.sums for tree in trees])
    sizes = np.diff(starts[:, 0])
    nodes["first_child"] += np.repeat(starts[:-1, 0], sizes)
    nodes["first_route"] += np.repeat(starts[:-1, 1], sizes)
    nodes["recorded"] += np.repeat(starts[:-1, 2], sizes) * (nodes["recorded"] >= 0)
    replaced = [starts[piece, 0] + node for piece, node, _ in parts[1:]]
    nodes[replaced] = nodes[starts[1:-1, 0]]
    routes = np.concatenate([tree.routes for tree in trees])
    candidates = np.concatenate([tree.candidates for tree in trees])
    return replace(trees[0], nodes=nodes, sums=sums, routes=routes, candidates=candidates)


def node_values(tree: GrownTree) -> Floats:
    """Class shares or the mean. A leaf that no row reached takes its parent's."""
    weights = tree.weights
    values: Floats = tree.nodes["mean"][:, None].copy() if tree.is_numeric else tree.sums.copy()
    if not weights.all():
        source = np.where(weights > 0, np.arange(len(weights)), tree.parents)
        values, weights = values.take(source, axis=0), weights[source]
    if not tree.is_numeric:
        values /= weights[:, None]
    return values


def routing_arrays(
    tree: GrownTree, features: Sequence[Feature], values: Floats, *, short: bool = False
) -> TreeArrays:
    """What prediction needs. `tree` must be in level order, as `subtree` leaves it.

    A threshold is the midpoint of its gap, or with `short` the number there with fewest digits.
    """
    nodes = tree.nodes
    feature, first = nodes["feature"].copy(), nodes["first_child"].copy()
    # Index -1, a leaf's, reads the entry after the last feature's.
    ordered = np.array([*(f.is_ordered for f in features), False])[feature]
    whole = np.array([*(f.time_unit is not None for f in features), False])[feature]
    threshold = np.full(len(nodes), np.nan)
    threshold[ordered] = _thresholds(nodes["below"][ordered], nodes["above"][ordered])
    np.floor(threshold, out=threshold, where=whole)
    if short:
        at = np.flatnonzero(ordered & ~whole)
        threshold[at] = _shortest(nodes["below"][at], nodes["above"][at], threshold[at])

    counts = nodes["n_routes"].astype(np.int64)
    route_start = np.zeros(len(nodes) + 1, np.int64)
    counts.cumsum(out=route_start[1:])
    routes = np.arange(route_start[-1]) + (nodes["first_route"] - route_start[:-1]).repeat(counts)
    is_split = feature >= 0
    return TreeArrays(
        feature=feature,
        threshold=threshold,
        low=np.where(ordered, first, NO_NODE),
        high=np.where(is_split, first + np.where(ordered, 1, nodes["unseen"]), NO_NODE),
        missing=np.where(is_split, first + nodes["missing"], NO_NODE),
        route_start=route_start,
        route_code=tree.routes[routes, 0],
        route_child=tree.routes[routes, 1] + first.repeat(counts),
        value=values,
        roots=tuple(tree.roots.tolist()),
    )


def with_statistics(arrays: TreeArrays, tree: GrownTree, counts: Floats) -> TreeArrays:
    """`counts` is the real rows at each node: (nodes, labels), or (nodes, 1) for regression."""
    nodes, is_split = tree.nodes, tree.is_split
    gap = np.stack([nodes["below"], nodes["above"]], axis=1)
    gap[~is_split] = np.nan
    return replace(
        arrays,
        rows=(counts @ np.ones(counts.shape[1])).astype(np.int64),
        counts=None if tree.is_numeric else counts,
        gain=np.where(is_split, nodes["gain"], np.nan),
        impurity=np.fmax(nodes["impurity"], 0.0),
        gap=gap,
        candidates=_candidates(tree, arrays.threshold),
    )


def _candidates(tree: GrownTree, thresholds: Floats) -> NDArray[Any] | None:
    if not len(tree.candidates):
        return None
    top = tree.nodes[: max(1, _MAX_CANDIDATES // tree.candidates.shape[1])]
    recorded = np.flatnonzero((top["recorded"] >= 0) & (top["feature"] >= 0))
    weighed = tree.candidates[top["recorded"][recorded]]
    weighed[np.arange(len(recorded)), top["feature"][recorded], 1] = thresholds[recorded]
    row, feature = np.nonzero(~np.isnan(weighed[:, :, 0]))
    candidates = np.empty(len(row), CANDIDATE)
    candidates["node"], candidates["feature"] = recorded[row], feature
    candidates["gain"], candidates["threshold"] = weighed[row, feature].T
    return candidates


def _thresholds(below: Floats, above: Floats) -> Floats:
    """The midpoints, finite and in `[below, above)`; +inf where `above` is NaN."""
    with np.errstate(all="ignore"):
        middle = below / 2 + above / 2
        # Fifteen digits drop the rounding noise of 0.38150000000000006 and nothing else.
        digits = 14 - np.floor(np.log10(np.maximum(np.abs(below), np.abs(above))))
        scale = _POWERS_OF_TEN[np.fmin(np.fmax(digits, 0), 22).astype(np.intp)]
        fallback = np.where(below > -np.inf, below, np.fmin(above - np.abs(above) - 1, 0.0))
        threshold = np.maximum(fallback, -_LARGEST)
        for better in (middle, np.rint(middle * scale) / scale):
            fits = (below < better) & (better < above)
            threshold = np.where(fits, better, threshold)
    return np.where(np.isnan(above), np.inf, threshold + 0.0)


def rounded(numbers: Floats, decimals: NDArray[Any]) -> Floats:
    """Each number to its own decimal places, which may be negative."""
    scale = _POWERS_OF_TEN[np.fmin(np.abs(decimals), 22).astype(np.intp)]
    with np.errstate(all="ignore"):
        fractions, multiples = np.rint(numbers * scale) / scale, np.rint(numbers / scale) * scale
    nearest: Floats = np.where(decimals > 0, fractions, multiples) + 0.0
    return nearest


def _shortest(below: Floats, above: Floats, middle: Floats) -> Floats:
    """The number of fewest digits in each gap, and of those the nearest to its middle.

    It keeps both neighbours on their sides even in a column of float32. So it can be `below`
    itself only if it is whole.
    """
    with np.errstate(all="ignore"):
        # At the first of these steps a gap holds one multiple at most; at the last, several.
        coarsest = -np.floor(np.log10(above - below)) - 1
        low, high = below.astype(np.float32), above.astype(np.float32)
        threshold = middle
        for decimals in (coarsest + 2, coarsest + 1, coarsest):
            # A hair below the middle, so that the gap from 3 to 4 gives 3.
            short = rounded(middle - (above - below) * 1e-6, decimals)
            narrow = short.astype(np.float32)
            is_clear = ((low < narrow) & (narrow < high)) | (short % 1 == 0)
            threshold = np.where((below <= short) & (short < above) & is_clear, short, threshold)
    return threshold


def leaves_reached(
    tree: GrownTree, dataset: Dataset, threads: int | None = None
) -> NDArray[np.int32]:
    """Each row's leaf, as prediction will find it."""
    leaves: NDArray[np.int32] = leaves_by_tree(tree, dataset, threads)[0]
    return leaves


def leaves_by_tree(trees: GrownTree, dataset: Dataset, threads: int | None) -> NDArray[np.int32]:
    """(trees, rows), for trees that lie end to end."""
    router = Router(routing_arrays(trees, dataset.features, trees.sums), dataset.features)
    return router.leaves(dataset.columns.__getitem__, dataset.n_rows, threads)


def node_counts(
    tree: GrownTree, dataset: Dataset, leaves: NDArray[Any], weights: Floats | None = None
) -> Floats:
    """The rows, or `weights`, at each node: (nodes, labels), or (nodes, 1) for regression."""
    return tree.summed_upwards(leaf_counts(len(tree.nodes), dataset, leaves, weights))


def leaf_counts(
    n_nodes: int, dataset: Dataset, leaves: NDArray[Any], weights: Floats | None
) -> Floats:
    """As `node_counts`, but 0 at every split."""
    width = len(dataset.output.labels) or 1
    keys = leaves.astype(np.int64) * width + (dataset.target if dataset.output.labels else 0)
    return np.bincount(keys, weights, n_nodes * width).reshape(-1, width).astype(np.float64)
