"""A tree that is held as flat arrays, and builds its graph only when that is needed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from treecc.ir.arrays import NO_NODE, TreeArrays, unflatten
from treecc.ir.features import Feature
from treecc.ir.nodes import Node
from treecc.ir.tree import Tree, graph_of
from treecc.ir.valueset import Branches

if TYPE_CHECKING:
    import networkx as nx


class FlatTree(Tree):
    """A tree made from arrays. Building a graph costs more than training, so it is put off."""

    def __init__(
        self,
        arrays: TreeArrays,
        features: Sequence[Feature],
        weight: float = 1.0,
        score_index: int | None = None,
    ) -> None:
        self.arrays = arrays
        self.features, self.weight, self.score_index = features, weight, score_index

    @cached_property
    def graph(self) -> nx.DiGraph[int]:  # type: ignore[override]
        return graph_of(self.adjacency())

    def adjacency(self) -> Iterator[tuple[Node, Branches]]:
        has_graph = "graph" in vars(self)
        return super().adjacency() if has_graph else unflatten(self.arrays, self.features)

    @cached_property
    def n_leaves(self) -> int:
        return int((self.arrays.feature == NO_NODE).sum())

    @cached_property
    def tested_features(self) -> frozenset[str]:
        columns = set(self.arrays.feature.tolist()) - {NO_NODE}
        return frozenset(self.features[column].name for column in columns)
