"""Trees as tables that a short loop walks, for models too large to be written out as code."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from treecc.ir import Feature, ModelIR, Node, Tree


class Split(NamedTuple):
    """Children are positions in `splits` or, if negative, `~position` in `leaves`."""

    column: int  # in the model's tested features
    # A threshold: up to it `low`, above it `high`. Or children by category code, else `high`.
    test: float | dict[int, int]
    low: int
    high: int
    missing: int


class NodeTable(NamedTuple):
    roots: list[int]
    splits: list[Split]
    leaves: list[tuple[Tree, Node]]


def node_table(model: ModelIR) -> NodeTable:
    columns = {f.name: (column, f) for column, f in enumerate(model.tested_features)}
    table = NodeTable([], [], [])
    for tree in model.trees:
        places: dict[int, int] = {}
        for node in reversed(list(tree.nodes.values())):
            if node.feature is None:
                places[node.id] = ~len(table.leaves)
                table.leaves.append((tree, node))
            else:
                column, feature = columns[node.feature]
                table.splits.extend(_splits(node, column, feature, places, len(table.splits)))
                places[node.id] = len(table.splits) - 1
        table.roots.append(places[tree.root.id])
    return table


def _splits(
    node: Node, column: int, feature: Feature, places: Mapping[int, int], position: int
) -> Iterator[Split]:
    """The entries for `node`, to be stored from `position` on. The last is the way in."""
    missing = next(places[branch.child] for branch in node.branches if branch.missing)
    if not feature.is_ordered:
        unseen = next(places[branch.child] for branch in node.branches if branch.unseen)
        routes = {
            feature.codes[category]: places[branch.child]
            for branch in node.branches
            if not branch.unseen
            for category in branch.categories
        }
        yield Split(column, routes, unseen, unseen, missing)
        return
    pieces = sorted((top, places[b.child]) for b in node.branches for _, top in b.intervals)
    _, above = pieces.pop()
    # Where all numbers go one way, any threshold will do.
    for offset, (top, child) in enumerate(reversed(pieces or [(0.0, above)])):
        yield Split(column, top, child, above, missing)
        above = position + offset
