"""Training from a given tree: keep its splits, grow where it says so, and count the rows again."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from treecc.errors import TreeccError, option_name
from treecc.ir import Branches, ModelIR, Node, Tree, ValueSet
from treecc.ir.tree_source import Skeleton
from treecc.ir.valueset import thresholds
from treecc.options.training import TrainOptions
from treecc.runtime.predictor import Predictor
from treecc.tables.dataset import Dataset
from treecc.training.auto_pruning import smoothed_shares
from treecc.training.common import Floats
from treecc.training.criteria import total_entropy
from treecc.training.settings import describe_origin
from treecc.training.single_tree import tree_settings

Rows = NDArray[np.intp]
Trainer = Callable[[Dataset, TrainOptions], ModelIR]


def train_from(
    skeleton: Skeleton,
    dataset: Dataset,
    options: TrainOptions,
    train: Trainer,
) -> ModelIR:
    tree = skeleton.tree
    if tree.root.id in skeleton.growing:
        return train(dataset, options)
    for name, size in (("max_depth", tree.depth), ("max_leaves", tree.n_leaves)):
        if size > (math.inf if (limit := getattr(options, name)) is None else limit):
            raise TreeccError(f"{option_name(name)} is {limit}, and the given tree needs {size}")
    settings = tree_settings(options, dataset.output, dataset.n_rows)
    origin = describe_origin(options, settings, dataset.output, dataset.n_rows)
    subtrees = dict(_grown(skeleton, dataset, options, train))
    tree = _recounted(_grafted(tree, subtrees), dataset, options, str(origin.criterion))
    return ModelIR(dataset.features, dataset.output, (tree,), origin)


def rows_by_node(tree: Tree, dataset: Dataset) -> Mapping[int, Rows]:
    """The rows that reach each node, as views of one array in which a subtree's lie together."""
    columns = {f.name: column for f, column in zip(dataset.features, dataset.columns, strict=True)}
    model = ModelIR(dataset.features, dataset.output, (tree,))
    leaves = Predictor(model).leaves(columns, dataset.n_rows)[:, 0]
    first: dict[int, int] = {}  # each node's first leaf, counted from the left
    rank, n_leaves = np.zeros(max(tree.nodes) + 1, np.intp), 0
    for node, _ in tree.preorder():
        first[node.id] = rank[node.id] = n_leaves
        n_leaves += node.is_leaf
    order = rank[leaves].argsort(kind="stable")
    starts = rank[leaves[order]].searchsorted(np.arange(n_leaves + 1)).tolist()
    return {i: order[starts[at] : starts[at + tree.leaves_below[i]]] for i, at in first.items()}


def _grown(
    skeleton: Skeleton,
    dataset: Dataset,
    options: TrainOptions,
    train: Trainer,
) -> Iterator[tuple[int, Tree]]:
    """A subtree for each growing leaf. They share any spare leaves by the size of their loss."""
    tree = skeleton.tree
    rows = rows_by_node(tree, dataset)
    depths = {node.id: depth for node, depth in tree.preorder()}
    losses = {leaf: _describe(dataset, rows[leaf], "gini")[1] for leaf in sorted(skeleton.growing)}
    spare = (options.max_leaves or 0) - tree.n_leaves
    for leaf in sorted(filter(losses.get, losses), key=losses.__getitem__):
        share = round(spare * losses[leaf] / sum(losses.values()))
        limited = replace(
            options,
            max_depth=options.max_depth and options.max_depth - depths[leaf],
            max_leaves=options.max_leaves and 1 + share,
        )
        subtree = train(dataset.take(np.sort(rows[leaf])), limited).trees[0]
        spare -= sum(node.is_leaf and node.rows != 0 for node in subtree.nodes.values()) - 1
        del losses[leaf]
        yield leaf, subtree


def _grafted(trunk: Tree, subtrees: Mapping[int, Tree]) -> Tree:
    """One tree, ordered and numbered level by level as the grower's are."""
    adjacency: list[tuple[Node, Branches]] = []
    queue = [(trunk, trunk.root)]
    for number, (tree, node) in enumerate(queue):
        if tree is trunk and node.id in subtrees:
            tree, node = subtrees[node.id], subtrees[node.id].root
        branches = {}
        for child, values in sorted(tree.branches(node).items(), key=lambda b: _order(b[1])):
            branches[len(queue)] = values
            queue.append((tree, tree.nodes[child]))
        adjacency.append((structs.replace(node, id=number), branches))
    return Tree(adjacency, trunk.features)


def _order(values: ValueSet) -> tuple[Any, ...]:
    is_route_only = not (values.intervals or values.categories)
    return is_route_only, values.unseen and is_route_only, values.intervals, values.categories


def _recounted(tree: Tree, dataset: Dataset, options: TrainOptions, criterion: str) -> Tree:
    rows, nodes = rows_by_node(tree, dataset), tree.nodes.values()
    described = [_describe(dataset, rows[node.id], criterion) for node in nodes]
    sums, losses = np.array([s for s, _ in described]), [loss for _, loss in described]
    is_classifier = dataset.output.is_classifier
    weights = sums.sum(axis=1) if is_classifier else sums[:, 0]
    values = (sums if is_classifier else sums[:, 1:]) / np.where(weights > 0, weights, 1)[:, None]
    if is_classifier and options.algorithm == "auto":
        with np.errstate(invalid="ignore"):
            values = smoothed_shares(sums, tree.arrays.parents(), dataset.n_rows)
    for node in nodes:
        for child in tree.branches(node):
            if not weights[child]:
                values[child] = values[node.id]
    adjacency = []
    for node, value, weight in zip(nodes, values.tolist(), weights.tolist(), strict=True):
        here, branches = rows[node.id], tree.branches(node)
        counts = np.bincount(dataset.target[here], minlength=len(value)) if is_classifier else None
        node = structs.replace(
            node,
            value=tuple(value),
            rows=len(here),
            counts=None if counts is None else tuple(map(float, counts)),
            impurity=losses[node.id] / (weight or 1),
        )
        if branches and node.gain is None:  # a split that the trainer did not make
            gain = losses[node.id] - sum(losses[child] for child in branches)
            node = structs.replace(node, gain=max(gain, 0.0) / (weight or 1))
            node, branches = _with_values_seen(node, branches, dataset, rows)
        adjacency.append((node, branches))
    return _grafted(Tree(adjacency, tree.features), {})


def _describe(dataset: Dataset, rows: Rows, criterion: str) -> tuple[Floats, float]:
    """The rows' weight by label, or their weight and weighted sum; and weight times impurity."""
    target = dataset.target[rows]
    weights = np.ones(len(rows)) if dataset.weights is None else dataset.weights[rows]
    weight = float(weights.sum())
    if not dataset.output.is_classifier:
        total = float((weights * target).sum())
        squares = (weights * (target - total / (weight or 1)) ** 2).sum()
        return np.array([weight, total]), float(squares)
    sums = np.bincount(target, weights, len(dataset.output.labels)).astype(np.float64)
    if criterion in ("entropy", "gain-ratio"):
        return sums, float(total_entropy(sums[None])[0])
    return sums, max(weight - float((sums**2).sum()) / (weight or 1), 0.0)


def _with_values_seen(
    node: Node, branches: Branches, dataset: Dataset, rows: Mapping[int, Rows]
) -> tuple[Node, Branches]:
    """Add the training values around a threshold, or the categories that took `else`."""
    position = [feature.name for feature in dataset.features].index(str(node.feature))
    feature, column = dataset.features[position], dataset.columns[position]
    if feature.is_ordered:
        cells, cuts = column[rows[node.id]], thresholds(branches)
        if len(cuts) == 1:
            below = float(cells[cells <= cuts[0]].max(initial=-math.inf))
            above = float(cells[cells > cuts[0]].min(initial=math.inf))
            node = structs.replace(node, gap=(below, above) if above - below < math.inf else None)
        return node, branches
    child, values = next((child, values) for child, values in branches.items() if values.unseen)
    codes = np.unique(column[rows[child]])
    seen = tuple(feature.categories[code] for code in codes[codes >= 0].tolist())
    return node, {**branches, child: structs.replace(values, categories=seen)}
