"""One tree: a frozen networkx DiGraph behind a small typed interface."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from treecc.ir.features import Feature
from treecc.ir.nodes import Adjacency, Node
from treecc.ir.valueset import Branches, partition

if TYPE_CHECKING:
    import networkx as nx

    from treecc.ir.arrays import TreeArrays

_NO_BRANCHES: Branches = {}


class Tree:
    """One decision tree of a model.

    In its graph, a node holds its `Node` under "node", and an edge its `ValueSet` under "branch".
    The tree adds `weight` times a leaf's value to every score, or only to that at `score_index`.
    """

    def __init__(
        self,
        adjacency: Adjacency,
        features: Sequence[Feature],
        weight: float = 1.0,
        score_index: int | None = None,
    ) -> None:
        self.graph = graph_of(adjacency)
        self.features, self.weight, self.score_index = features, weight, score_index

    @cached_property
    def nodes(self) -> Mapping[int, Node]:
        """The nodes by id, parents first."""
        return {node_id: held["node"] for node_id, held in self.graph.nodes(data=True)}

    @property
    def root(self) -> Node:
        return self.nodes[self.graph.graph["root"]]

    def branches(self, node: Node) -> Branches:
        """Return the values that go to each child of the node, by the child's id."""
        return self._out_edges[node.id]

    def children(self, node: Node) -> list[Node]:
        return [self.nodes[child] for child in self._out_edges[node.id]]

    def adjacency(self) -> Iterator[tuple[Node, Branches]]:
        """Yield each node with its branches, parents first."""
        return zip(self.nodes.values(), self._out_edges.values(), strict=True)

    def preorder(self) -> Iterator[tuple[Node, int]]:
        """Yield each node with its depth, in depth-first order."""
        stack = [(self.root, 0)]
        while stack:
            node, depth = stack.pop()
            yield node, depth
            stack += [(child, depth + 1) for child in reversed(self.children(node))]

    def ancestors(self, nodes: Iterable[Node]) -> set[int]:
        """Return the ids of the splits above any of `nodes`."""
        found: set[int] = set()
        stack = [node.id for node in nodes]
        while stack:
            parents = set(self.graph.predecessors(stack.pop())) - found
            found |= parents
            stack += parents
        return found

    def bottom_up(self) -> list[Node]:
        """Return the nodes, every child before its parent."""
        return list(self.nodes.values())[::-1]

    def rewired(self, root: int, branches: Mapping[int, Branches]) -> Tree:
        """Return the subtree at `root`, with the branches of some nodes replaced by `branches`."""
        if root == self.root.id and not branches:
            return self
        reached, stack = [], [root]
        while stack:
            node = self.nodes[stack.pop()]
            reached.append((node, branches.get(node.id) or self.branches(node)))
            stack += list(reached[-1][1])[::-1]
        return Tree(reached, self.features, self.weight, self.score_index)

    @cached_property
    def arrays(self) -> TreeArrays:
        """The same tree as flat arrays."""
        from treecc.ir.arrays import flatten  # here, so that importing treecc loads no numpy

        return flatten(self.adjacency(), self.features)

    @cached_property
    def leaves_below(self) -> Mapping[int, int]:
        """The number of leaves in each node's subtree, by the node's id."""
        counts: dict[int, int] = {}
        for node_id, children in reversed(self._out_edges.items()):
            counts[node_id] = sum(map(counts.__getitem__, children)) or 1
        return counts

    @property
    def n_leaves(self) -> int:
        return self.leaves_below[self.root.id]

    @property
    def n_splits(self) -> int:
        return int(self.arrays.starts_node().sum()) - self.n_leaves

    @cached_property
    def depth(self) -> int:
        return int(self.arrays.depths().max())

    @cached_property
    def tested_features(self) -> frozenset[str]:
        return frozenset(node.feature for node in self.nodes.values() if node.feature is not None)

    @cached_property
    def _out_edges(self) -> dict[int, Branches]:
        """Each node's branches, by its id."""
        # Read once, since the graph makes its views anew at each look-up.
        by_node = dict.fromkeys(self.graph, _NO_BRANCHES)
        for node_id, edges in self.graph.adjacency():
            if edges:
                by_node[node_id] = {child: edge["branch"] for child, edge in edges.items()}
        return by_node


def graph_of(adjacency: Adjacency) -> nx.DiGraph[int]:
    """Return the frozen networkx graph of these nodes and branches."""
    import networkx as nx

    listed = list(adjacency)
    graph: nx.DiGraph[int] = nx.DiGraph(root=listed[0][0].id)
    for node, _ in listed:
        graph.add_node(node.id, node=node)
    graph.add_edges_from(
        (node.id, child, {"branch": values})
        for node, branches in listed
        if branches
        for child, values in partition(branches).items()
    )
    nx.freeze(graph)
    return graph
