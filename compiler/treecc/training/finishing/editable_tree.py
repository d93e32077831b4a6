"""A tree after growth: the IR's flat arrays, with the operations that the finishing steps need."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecc.ir import Feature, ModelIR, Tree
from treecc.ir.arrays import NO_NODE, TreeArrays, concatenate
from treecc.ir.flat_tree import FlatTree
from treecc.runtime.traversal import Router
from treecc.tables.dataset import Dataset
from treecc.training.common import Ints, Mask
from treecc.training.topology import Children, Topology


@dataclass(frozen=True)
class EditableTree(Topology):
    """One tree, whose edits each return a new one. Nodes go by their index in `arrays`.

    A user's split with several thresholds has an entry in the arrays for each. The first entry
    stands for the node: totals are right there, and `with_statistics` copies them to the others.
    """

    arrays: TreeArrays
    features: Sequence[Feature]
    is_given: Mask  # the splits that the user asked for, which pruning leaves alone

    @staticmethod
    def of(tree: Tree, is_given: Mask | None = None) -> EditableTree:
        """Wrap a tree of the IR. `is_given` marks the user's own splits, if there are any."""
        if is_given is None:
            is_given = np.zeros(len(tree.arrays.feature), np.bool_)
        return EditableTree(tree.arrays, tree.features, is_given)

    @cached_property
    def parents(self) -> Ints:
        """Each entry's parent. The root is its own."""
        return self.arrays.parents()

    @cached_property
    def first_entries(self) -> Ints:
        """For each entry, the first one of the same node."""
        starts_node = self.arrays.starts_node()
        first: Ints = np.flatnonzero(starts_node)[starts_node.cumsum() - 1]
        return first

    @cached_property
    def children(self) -> Children:
        counts = np.bincount(self.parents[1:], minlength=len(self.parents))
        by_parent = self.parents[1:].argsort(kind="stable") + 1
        return Children(counts.cumsum() - counts, counts, by_parent)

    @property
    def may_cut(self) -> Mask:
        """The splits that the trainer made."""
        return self.is_split & ~self.is_given

    def leaves_reached(self, dataset: Dataset, threads: int | None = None) -> Ints:
        """Return each row's leaf. `dataset` may have more features than the tree."""
        columns = dataset.only({feature.name for feature in self.features}).columns
        router = Router(self.arrays, self.features)
        (leaves,) = router.leaves(columns.__getitem__, dataset.n_rows, threads)
        return np.asarray(leaves, np.int64)

    def rows_by_node(self, leaves: Ints) -> list[NDArray[np.intp]]:
        """Return the rows at each node, given each row's leaf. All are views of one array."""
        sizes = self.summed_upwards(np.bincount(leaves, minlength=self.n_nodes))
        n_rows = sizes.astype(np.int64).tolist()
        # Each node's children divide its span of the array among them.
        starts, next_free = [0] * self.n_nodes, [0] * self.n_nodes
        for node, parent in enumerate(self.parents[1:].tolist(), 1):
            starts[node] = next_free[node] = next_free[parent]
            next_free[parent] += n_rows[node]
        rows = np.array(starts)[leaves].argsort(kind="stable")
        return [rows[start : start + size] for start, size in zip(starts, n_rows, strict=True)]

    def remaining(self, is_cut: Mask) -> Mask:
        """Return which nodes are left if these splits become leaves."""
        remains = np.zeros(self.n_nodes, np.bool_)
        remains[self.level_order(~is_cut)] = True
        return remains

    def with_statistics(self, **fields: Any) -> EditableTree:
        """Return the same splits, with these fields of the arrays replaced."""
        if self.arrays.ids is not None:
            fields = {
                name: None if by_node is None else by_node[self.first_entries]
                for name, by_node in fields.items()
            }
        return replace(self, arrays=replace(self.arrays, **fields))

    def cut(self, is_cut: Mask) -> EditableTree:
        """Return the tree with leaves in place of these splits. Other nodes keep their order."""
        if not is_cut.any():
            return self
        kept = np.flatnonzero(self.remaining(is_cut))
        arrays = self.arrays.with_leaves_at(is_cut).take(kept)
        if arrays.ids is not None:
            arrays = replace(arrays, ids=np.unique(arrays.ids, return_inverse=True)[1])
        return EditableTree(arrays, self.features, (self.is_given & ~is_cut)[kept])

    def graft(self, subtrees: Mapping[int, EditableTree]) -> EditableTree:
        """Return the tree with these subtrees in place of the leaves by which they are keyed."""
        pieces = [self, *subtrees.values()]
        joined = concatenate([piece.arrays for piece in pieces], with_statistics=True)
        # An extra last item maps NO_NODE to itself.
        replacement = np.append(np.arange(len(joined.feature)), NO_NODE).astype(np.int32)
        replacement[list(subtrees)] = joined.roots[1:]
        linked = replace(
            joined,
            low=replacement[joined.low],
            high=replacement[joined.high],
            missing=replacement[joined.missing],
            route_child=replacement[joined.route_child],
        )
        is_given = np.concatenate([piece.is_given for piece in pieces])
        return EditableTree(linked, self.features, is_given).renumbered(root=int(replacement[0]))

    def renumbered(self, root: int = 0) -> EditableTree:
        """Return the nodes from `root` down, numbered level by level as the grower's are."""
        arrays = self.arrays
        is_further_entry = [*(~arrays.starts_node()).tolist(), False]
        entries, ids, positions = [], [], []
        queue = [(root, 0)]  # each node's first entry, and its place among its siblings
        for node_id, (first, position) in enumerate(queue):
            last = first
            while is_further_entry[last + 1]:
                last += 1
            for entry in range(first, last + 1):
                entries.append(entry)
                ids.append(node_id)
                positions.append(position if entry == first else 0)
            children = _children_in_order(arrays, first, last)
            queue += [(child, place) for place, child in enumerate(children)]
        arrays = replace(
            arrays.take(np.array(entries)),
            ids=np.array(ids, np.int64),
            position=np.array(positions, np.int32),
        )
        return EditableTree(arrays, self.features, self.is_given[entries])


def _children_in_order(arrays: TreeArrays, first: int, last: int) -> list[int]:
    """Return the children of the node that has the entries `first` to `last`.

    They are ordered by their lowest value. Those for only missing or only unseen values come last.
    """
    if arrays.feature[first] == NO_NODE:
        return []
    high, missing = arrays.high.item(last), arrays.missing.item(last)
    if arrays.low[first] != NO_NODE:
        children = [*arrays.low[first : last + 1].tolist(), high, missing]
    else:
        routes = slice(arrays.route_start[first], arrays.route_start[first + 1])
        children = [*arrays.route_child[routes].tolist(), missing, high]
    return list(dict.fromkeys(children))


@dataclass(frozen=True)
class Draft:
    """A model on its way through the finishing steps."""

    model: ModelIR
    is_given: Mask | None = None  # `EditableTree.is_given`, if the tree grew from the user's splits

    @property
    def tree(self) -> EditableTree:
        """The model's only tree."""
        return EditableTree.of(self.model.trees[0], self.is_given)

    def with_tree(self, tree: EditableTree, **changes: Any) -> Draft:
        """Return the draft with an edited tree, and these other fields of the model changed."""
        model = replace(self.model, trees=(FlatTree(tree.arrays, tree.features),), **changes)
        return Draft(model, None if self.is_given is None else tree.is_given)
