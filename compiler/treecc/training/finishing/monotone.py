"""Making a model's answer move only one way with some columns, over the whole input space.

The grower makes no split that itself goes the wrong way. Leaves of different subtrees can still
be neighbours in the wrong order. Those are pooled, as in isotonic regression: they all answer
with the rate or the mean of their rows together. Every other leaf keeps its own.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from treecc._support.intrinsics import unsigned
from treecc._support.jit import Kernel, expect_work, inlined
from treecc._support.threads import thread_map
from treecc.errors import TreeccError, option, option_name, unknown_name
from treecc.explain.conditions import leaf_paths, rule_term
from treecc.ir import Feature, Kind, ModelIR, Tree
from treecc.ir.arrays import TreeArrays
from treecc.ir.flat_tree import FlatTree
from treecc.ir.model import rarest
from treecc.options.decisions import decided_output
from treecc.options.training import TrainOptions
from treecc.tables.dataset import Dataset
from treecc.training.common import TIE, Floats, Ints, Mask
from treecc.training.finishing.editable_tree import Draft, EditableTree
from treecc.training.finishing.neighbours import neighbouring_leaves
from treecc.training.recounting import totals

_WORK_PER_NODE = 500
_MIN_WEIGHT = 1e-9  # of a leaf that no row reaches, as a share of the heaviest
# Each pass pools the pairs that are at least this share of the worst one out of order.
_WORST_FIRST = 0.8


def with_directions(dataset: Dataset, options: TrainOptions) -> Dataset:
    """Check the option `monotone`, and return the table with its `directions` filled in.

    This also settles the positive label, to which the user's "up" and "down" refer.
    """
    if not options.monotone:
        return dataset
    output, name = dataset.output, option_name("monotone")
    named = {feature.name: feature for feature in dataset.features}
    for column in options.monotone:
        if column not in named:
            raise unknown_name(f"feature in {name}", column, named)
        if named[column].kind is Kind.BOOLEAN and not named[column].order:
            named[column] = replace(named[column], order=(False, True))
        elif not (named[column].is_ordered or named[column].order):
            raise TreeccError(
                f"{name} needs an order, but {column!r} holds categories; "
                f"list them from lowest to highest with {option('ordered')}"
            )
    if len(output.labels) > 2:
        raise TreeccError(
            f"{name} needs two classes or a number, but {output.name!r} has "
            f"{len(output.labels):,} classes"
        )
    output = decided_output(output, options)
    if len(output.labels) == 1:
        return dataset
    if output.is_classifier and output.positive is None:
        counts = np.bincount(dataset.target, minlength=len(output.labels))
        output = replace(output, positive=rarest(counts.tolist()))
    # Directions refer to the second label's probability.
    rising = "down" if output.positive == 0 else "up"
    directions = {column: 1 if way == rising else -1 for column, way in options.monotone.items()}
    return replace(dataset, features=tuple(named.values()), output=output, directions=directions)


def enforce_monotonicity(draft: Draft, dataset: Dataset, threads: int | None) -> Draft:
    """Pool the leaves that are out of order, and cut the splits that then make no difference."""
    if not draft.model.is_single_tree:
        # A sum or a mean of monotone trees is monotone, so each is pooled by itself.
        trees = thread_map(lambda tree: _pooled_member(tree, dataset), draft.model.trees, threads)
        # A forest measured its score before its leaves were pooled.
        return Draft(replace(draft.model, trees=tuple(trees)).with_origin(out_of_bag_score=None))
    tree, is_pooled = _pooled_tree(draft.tree, dataset)
    tree = tree.with_statistics(pooled=is_pooled if is_pooled.any() else None)
    origin = replace(draft.model.origin, pooled_leaves=int(is_pooled.sum()))
    draft = draft.with_tree(tree, origin=origin)
    _check_overrides(draft.model, dataset.directions)
    return draft


def pooled_values(
    arrays: TreeArrays, weights: Floats, features: Sequence[Feature], directions: Mapping[str, int]
) -> Floats:
    """Return `arrays.value`, with the leaves that were out of order at their weighted mean."""
    return _pool(arrays, weights, features, directions)[0]


def _pool(
    arrays: TreeArrays, weights: Floats, features: Sequence[Feature], directions: Mapping[str, int]
) -> tuple[Floats, Mask]:
    """Return `pooled_values`, and which leaves share their value with another for that reason."""
    expect_work(len(weights) * _WORK_PER_NODE)
    values, pools = np.array(arrays.value, np.float64, order="C"), np.arange(len(weights))
    pairs = neighbouring_leaves(arrays, features, directions)
    pool_violators(pairs, values, np.maximum(weights, _MIN_WEIGHT * weights.max()), pools)
    return values[pools], np.bincount(pools)[pools] > 1


def _pooled_tree(tree: EditableTree, dataset: Dataset) -> tuple[EditableTree, Mask]:
    """Return a single tree made monotone, and which of its leaves are pooled.

    After any cut, pooling starts again from the nodes' own values. The result therefore depends
    only on the splits that remain, and training from the tree's source gives it again.
    """
    weights = _node_weights(tree, dataset)
    while True:
        values, is_pooled = _pool(tree.arrays, weights, tree.features, dataset.directions)
        lowest, highest = _extremes_below(tree, values)
        is_uniform = np.isclose(lowest, highest, rtol=TIE, atol=0).all(axis=1)
        is_cut = is_uniform & (tree.may_cut | _leads_only_to_pools(tree, is_pooled))
        if not is_cut.any():
            return tree.with_statistics(value=values), is_pooled
        tree, weights = tree.cut(is_cut), weights[tree.remaining(is_cut)]


def _leads_only_to_pools(tree: EditableTree, is_pooled: Mask) -> Mask:
    """Return the splits below which every leaf is pooled, and none has an override."""
    has_own_answer = ~is_pooled
    if tree.arrays.override is not None:
        has_own_answer |= ~np.isnan(tree.arrays.override)
    is_node = tree.is_split & tree.arrays.starts_node()
    only_pools: Mask = is_node & (tree.summed_upwards(has_own_answer) == 0)
    return only_pools


def _pooled_member(member: Tree, dataset: Dataset) -> Tree:
    """Return one tree of an ensemble made monotone."""
    tree = EditableTree.of(member)
    weights = _node_weights(tree, dataset)
    values = pooled_values(tree.arrays, weights, tree.features, dataset.directions)
    lowest, highest = _extremes_below(tree, values)
    is_cut = tree.is_split & (lowest == highest).all(axis=1)
    values[is_cut] = lowest[is_cut]
    arrays = tree.with_statistics(value=values).cut(is_cut).arrays
    return FlatTree(arrays, member.features, member.weight, member.score_index)


def _extremes_below(tree: EditableTree, values: Floats) -> tuple[Floats, Floats]:
    """Return the lowest and the highest value of the leaves below each node."""
    return -tree.highest_below(-values), tree.highest_below(values)


def _node_weights(tree: EditableTree, dataset: Dataset) -> Floats:
    """Return the total weight of the training rows at each node."""
    if dataset.weights is None and tree.arrays.rows is not None:
        return tree.arrays.rows.astype(np.float64)
    return totals(tree, tree.leaves_reached(dataset, 1), dataset.weights)


def _check_overrides(model: ModelIR, directions: Mapping[str, int]) -> None:
    """Refuse a user's override that is out of order, since pooling cannot change it."""
    tree = model.trees[0]
    if tree.arrays.override is None:
        return
    pairs = tree.arrays.node_ids()[neighbouring_leaves(tree.arrays, model.features, directions)]
    for pair in pairs.tolist():
        # Labels are sorted, so they compare as their positions do.
        lower, upper = (model.prediction_at(tree.nodes[leaf]) for leaf in pair)
        if lower > upper:  # type: ignore[operator]
            paths = {leaf.id: path for leaf, path in leaf_paths(model, tree, short=False)}
            first, second = (" and ".join(map(rule_term, paths[leaf].values())) for leaf in pair)
            raise TreeccError(
                f"an override in the given tree breaks {option_name('monotone')}: it answers "
                f"{lower!r} where {first}, but {upper!r} where {second}"
            )


@Kernel
def pool_violators(pairs: NDArray[np.int32], values: Floats, weights: Floats, pools: Ints) -> None:
    """Join pools, the worst pair first, until no pair's first leaf answers above its second.

    `pairs` is (pairs, 2). `values` is (nodes, 1), or (nodes, 2) for two labels' probabilities.
    `pools` (nodes,) starts as each node's own index, and ends as the node that represents its pool
    and holds the pool's values. Overwrites all four arrays.

    A round passes over all pairs once, and then only over those that are still out of order.
    """
    n_open, limit, last = len(pairs), np.inf, values.shape[1] - 1
    while n_open:
        worst, n_left = 0.0, 0
        for pair in range(n_open):
            lower, upper = _pool_of(pools, pairs[pair, 0]), _pool_of(pools, pairs[pair, 1])
            excess = values[lower, last] - values[upper, last]
            if last:  # rounding can leave one probability in order and the other not
                excess = max(excess, values[upper, 0] - values[lower, 0])
            if excess > 0 and excess >= limit:
                pools[upper] = lower
                weights[lower] += weights[upper]
                share = weights[upper] / weights[lower]
                for k in range(last + 1):
                    values[lower, k] += share * (values[upper, k] - values[lower, k])
            elif excess > 0:  # swap the pair to the front, for the next pass
                pairs[pair, 0], pairs[pair, 1] = pairs[n_left, 0], pairs[n_left, 1]
                pairs[n_left, 0], pairs[n_left, 1] = lower, upper
                worst, n_left = max(worst, excess), n_left + 1
        if n_left or limit == np.inf:
            n_open, limit = n_left, _WORST_FIRST * worst
        else:  # pooling may have put other pairs out of order, so start a new round
            n_open, limit = len(pairs), np.inf
    for node in range(len(pools)):
        pools[node] = _pool_of(pools, node)


@inlined
def _pool_of(pools: Ints, node: int) -> int:
    """Return the representative of a node's pool: a union-find lookup, which shortens paths."""
    pool = unsigned(pools[unsigned(node)])
    while pools[pool] != pool:
        pools[pool] = pools[pools[pool]]
        pool = unsigned(pools[pool])
    pools[unsigned(node)] = pool
    return pool
