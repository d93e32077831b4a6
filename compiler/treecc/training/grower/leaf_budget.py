"""The leaf budget: giving the tree that best-first growth would, whatever the order of growth.

Best-first growth always makes the split of highest total gain next. It reaches a split only
through the splits above it, so in effect it ranks splits by their *path gain*: the lowest total
gain on the path from the root. Growth in any other order can therefore skip the nodes whose path
gain is too low (`best_path_gains`), and cut the rest back afterwards (`limit_leaves`).
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterable

import numpy as np

from treecc.training.common import Floats
from treecc.training.grower.grown_tree import GrownTree


def best_path_gains(pieces: Iterable[GrownTree], max_leaves: int) -> Floats:
    """Return the path gains of the best splits so far, ascending: one for each that the budget has.

    Splits that are still to be made count as -inf. A node whose path gain is below the first
    item can never be split within the budget.
    """
    n_splits = max_leaves - 1
    unspent = np.full(n_splits, -math.inf)
    gains = np.sort(np.concatenate([unspent, *(piece.path_gains for piece in pieces)]))
    return gains[len(gains) - n_splits :]


def limit_leaves(tree: GrownTree, max_leaves: int) -> GrownTree:
    """Return the part of the tree that best-first growth to `max_leaves` leaves would make."""
    tree = tree.subtree(tree.is_split)
    is_split, nodes = tree.is_split, tree.nodes
    if len(nodes) - np.count_nonzero(is_split) <= max_leaves:
        return tree
    first_children, n_children = nodes["first_child"], nodes["n_children"]

    # Keep every split whose path gain is above that of the first split to exceed the budget.
    splits, path_gains = np.flatnonzero(is_split), tree.path_gains
    ranking = np.argsort(-path_gains)
    first_over = (n_children[splits[ranking]] - 1).cumsum().searchsorted(max_leaves)
    is_kept = np.zeros(len(nodes), np.bool_)
    is_kept[splits] = path_gains > path_gains[ranking[first_over]]
    n_leaves = 1 + int((n_children[is_kept] - 1).sum())

    # Spend the rest of the budget as best-first growth does, from a heap of the open splits.
    priorities = -np.where(is_split, nodes["gain"], 0.0) * tree.weights
    is_open = is_split & ~is_kept & is_kept[tree.parents]
    frontier = np.flatnonzero(is_open) if is_kept[0] else splits[:1]
    heap = sorted(zip(priorities[frontier].tolist(), frontier.tolist(), strict=True))
    while heap and n_leaves < max_leaves:
        _, node = heapq.heappop(heap)
        first, count = int(first_children[node]), int(n_children[node])
        if n_leaves + count - 1 <= max_leaves:
            is_kept[node] = True
            n_leaves += count - 1
            for child in range(first, first + count):
                if is_split[child]:
                    heapq.heappush(heap, (float(priorities[child]), child))
    return tree.subtree(is_kept)
