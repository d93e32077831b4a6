"""Converting a `GrownTree` to the IR's flat arrays, and routing rows through it by way of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecc.ir import Feature
from treecc.ir.arrays import CANDIDATE, NO_NODE, TreeArrays
from treecc.runtime.traversal import Router
from treecc.tables.dataset import Dataset
from treecc.training.common import Floats
from treecc.training.grower.grown_tree import GrownTree
from treecc.training.grower.thresholds import midpoints, shortest_in_gaps

_MAX_CANDIDATES = 8192  # nodes times features


def routing_arrays(
    tree: GrownTree, features: Sequence[Feature], values: Floats, *, short: bool = False
) -> TreeArrays:
    """Return the arrays that prediction needs. `tree` must be in level order.

    A threshold is the midpoint of its gap, or with `short` the number there with fewest digits.
    """
    nodes = tree.nodes
    feature, first_child = nodes["feature"].copy(), nodes["first_child"].copy()
    # A leaf's feature is -1, which picks the extra last item of these two lists.
    is_ordered = np.array([*(f.is_ordered for f in features), False])[feature]
    is_time = np.array([*(f.time_unit is not None for f in features), False])[feature]
    below, above = nodes["below"], nodes["above"]
    threshold = np.full(len(nodes), np.nan)
    threshold[is_ordered] = midpoints(below[is_ordered], above[is_ordered])
    np.floor(threshold, out=threshold, where=is_time)
    if short:
        numeric = np.flatnonzero(is_ordered & ~is_time)
        threshold[numeric] = shortest_in_gaps(below[numeric], above[numeric], threshold[numeric])

    # Gather the routes of the remaining splits, in the order of the nodes.
    n_routes = nodes["n_routes"].astype(np.int64)
    route_start = np.append(0, n_routes.cumsum())
    shifts = nodes["first_route"] - route_start[:-1]
    routes = np.arange(route_start[-1]) + shifts.repeat(n_routes)
    is_split = feature >= 0
    return TreeArrays(
        feature=feature,
        threshold=threshold,
        low=np.where(is_ordered, first_child, NO_NODE),
        high=np.where(is_split, first_child + np.where(is_ordered, 1, nodes["unseen"]), NO_NODE),
        missing=np.where(is_split, first_child + nodes["missing"], NO_NODE),
        route_start=route_start,
        route_code=tree.routes[routes, 0],
        route_child=tree.routes[routes, 1] + first_child.repeat(n_routes),
        value=values,
        roots=tuple(tree.roots.tolist()),
    )


def with_statistics(arrays: TreeArrays, tree: GrownTree, counts: Floats) -> TreeArrays:
    """Return the tree's `routing_arrays` with the statistics that reports show.

    `counts` has the real rows at each node: (nodes, labels), or (nodes, 1) for regression.
    """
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
    """Return each feature's recorded gain and threshold at the top splits, as CANDIDATE records."""
    if not len(tree.candidates):
        return None
    top = tree.nodes[: max(1, _MAX_CANDIDATES // tree.candidates.shape[1])]
    splits = np.flatnonzero((top["recorded"] >= 0) & (top["feature"] >= 0))
    scores = tree.candidates[top["recorded"][splits]]  # (splits, features, gain and threshold)
    # The winner shows the threshold that the tree ended up with.
    scores[np.arange(len(splits)), top["feature"][splits], 1] = thresholds[splits]
    place, feature = np.nonzero(~np.isnan(scores[:, :, 0]))
    candidates = np.empty(len(place), CANDIDATE)
    candidates["node"], candidates["feature"] = splits[place], feature
    candidates["gain"], candidates["threshold"] = scores[place, feature].T
    return candidates


def leaves_reached(
    tree: GrownTree, dataset: Dataset, threads: int | None = None
) -> NDArray[np.int32]:
    """Return each row's leaf, as prediction will find it."""
    leaves: NDArray[np.int32] = leaves_by_tree(tree, dataset, threads)[0]
    return leaves


def leaves_by_tree(trees: GrownTree, dataset: Dataset, threads: int | None) -> NDArray[np.int32]:
    """Return (trees, rows): each row's leaf in each of several trees that lie end to end."""
    router = Router(routing_arrays(trees, dataset.features, trees.sums), dataset.features)
    return router.leaves(dataset.columns.__getitem__, dataset.n_rows, threads)
