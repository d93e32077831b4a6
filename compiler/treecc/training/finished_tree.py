"""Working on a tree that an algorithm has finished, in the IR's arrays: its rows, sums and cuts."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecc.ir import Tree
from treecc.ir.arrays import NO_NODE
from treecc.ir.flat_tree import FlatTree
from treecc.runtime.traversal import Router
from treecc.tables.dataset import Dataset
from treecc.training.common import Floats, Ints, Mask
from treecc.training.topology import Children, Topology
from treecc.training.tree import leaf_counts

_OF_EVERY_NODE = ("position", "rows", "counts", "impurity", "override")
_OF_SPLITS = ("threshold", "gain", "gap")


class FinishedTree(Topology):
    """Nodes go by their index in `arrays`. The splits that `given` has too are never cut."""

    def __init__(self, tree: Tree, given: Tree | None = None) -> None:
        self.tree, self.arrays = tree, tree.arrays
        self.parents: Ints = self.arrays.parents()
        ids = self.arrays.ids
        self.ids: Ints = np.arange(len(self.parents)) if ids is None else ids
        self.may_cut: Mask = self.is_split & ~np.isin(self.ids, _shared_splits(tree, given))

    @cached_property
    def children(self) -> Children:
        count = np.bincount(self.parents[1:], minlength=len(self.parents))
        return Children(count.cumsum() - count, count, self.parents[1:].argsort(kind="stable") + 1)

    def leaves_reached(self, dataset: Dataset, threads: int | None = None) -> Ints:
        """`dataset` may have more features than the tree."""
        features = self.tree.features
        columns = dataset.only({feature.name for feature in features}).columns
        leaves = Router(self.arrays, features).leaves(columns.__getitem__, dataset.n_rows, threads)[
            0
        ]
        return np.asarray(leaves, np.int64)

    def totals(self, leaves: Ints, amounts: Floats | None) -> Floats:
        """Each node's sum of an amount that each row has, or else its number of rows."""
        return self.summed_upwards(np.bincount(leaves, amounts, len(self.parents)))

    def label_totals(self, leaves: Ints, dataset: Dataset, weights: Floats | None) -> Floats:
        """(nodes, labels)."""
        return self.summed_upwards(leaf_counts(len(self.parents), dataset, leaves, weights))

    def reached(self, is_cut: Mask) -> Mask:
        """The nodes that lie below no cut."""
        is_reached = np.zeros(len(is_cut), np.bool_)
        is_reached[self.level_order(~is_cut)] = True
        return is_reached

    def cut(self, is_cut: Mask, **changes: Any) -> Tree:
        """The tree with leaves in place of these splits, once its arrays have these `changes`."""
        arrays, kept = replace(self.arrays, **changes), self.reached(is_cut)
        index = (kept.cumsum() - 1).astype(np.int32)
        stays = self.is_split & kept & ~is_cut

        def of_splits(field: NDArray[Any], at_leaves: float) -> NDArray[Any]:
            field = field.copy()
            field[~stays] = at_leaves
            return field[kept]

        fields = {name: getattr(arrays, name) for name in (*_OF_EVERY_NODE, *_OF_SPLITS)}
        for name, field in fields.items():
            if field is not None:
                fields[name] = of_splits(field, np.nan) if name in _OF_SPLITS else field[kept]
        for name in ("low", "high", "missing"):
            children = getattr(arrays, name)
            fields[name] = of_splits(np.where(children < 0, children, index[children]), NO_NODE)
        if arrays.ids is not None:
            fields["ids"] = np.unique(arrays.ids[kept], return_inverse=True)[1]
        if arrays.candidates is not None:
            fields["candidates"] = weighed = arrays.candidates[stays[arrays.candidates["node"]]]
            weighed["node"] = index[weighed["node"]]
        n_routes = np.diff(arrays.route_start)
        routes = stays.repeat(n_routes)
        arrays = replace(
            arrays,
            feature=of_splits(arrays.feature, NO_NODE),
            value=arrays.value[kept],
            route_start=np.append(0, of_splits(n_routes, 0).cumsum()),
            route_code=arrays.route_code[routes],
            route_child=index[arrays.route_child[routes]],
            **fields,
        )
        return FlatTree(arrays, self.tree.features, self.tree.weight, self.tree.score_index)


def _shared_splits(tree: Tree, given: Tree | None) -> list[int]:
    """The ids in `tree` of the splits of `given`, from which it was grown."""
    shared: list[int] = []
    if given is None:
        return shared
    pairs = [(given.root, tree.root)]
    for original, node in pairs:
        if not original.is_leaf:
            shared.append(node.id)
            branches = tree.branches(node).items()
            for child, values in given.branches(original).items():
                twin = next(twin for twin, taken in branches if taken & values)
                pairs.append((given.nodes[child], tree.nodes[twin]))
    return shared
