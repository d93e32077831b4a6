"""Making a model's answer move only one way with some columns, over the whole input space.

The grower takes no split that itself goes the wrong way. Leaves of different subtrees can still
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
from treecc.training.common import Floats, Ints
from treecc.training.finishing.editable_tree import Draft, EditableTree
from treecc.training.finishing.neighbours import neighbouring_leaves
from treecc.training.recounting import totals

_WORK_PER_NODE = 500
_MIN_WEIGHT = 1e-9  # of a leaf that no row reaches, as a share of the heaviest
# Each pass pools the pairs that are at least this share of the worst one out of order.
_WORST_FIRST = 0.8


def with_directions(dataset: Dataset, options: TrainOptions) -> Dataset:
    """The table with its `directions`, and with the label that they refer to settled."""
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
    rising = "down" if output.positive == 0 else "up"
    directions = {column: 1 if way == rising else -1 for column, way in options.monotone.items()}
    return replace(dataset, features=tuple(named.values()), output=output, directions=directions)


def enforce_monotonicity(draft: Draft, dataset: Dataset, threads: int | None) -> Draft:
    """Pool the leaves that are out of order. A sum of monotone trees is monotone too."""
    model = draft.model

    def pooled(original: Tree) -> tuple[Tree, int]:
        tree, arrays = EditableTree.of(original, draft.is_given), original.arrays
        if dataset.weights is None and arrays.rows is not None:
            weights = arrays.rows.astype(np.float64)
        else:
            weights = totals(tree, tree.leaves_reached(dataset, 1), dataset.weights)
        values = pooled_values(arrays, weights, model.features, dataset.directions)
        tree, n_pooled = _without_idle_splits(tree, values)
        return FlatTree(tree.arrays, tree.features, original.weight, original.score_index), n_pooled

    trees, n_pooled = zip(*thread_map(pooled, model.trees, threads), strict=True)
    # A forest measured that score before its leaves were pooled.
    model = replace(model, trees=trees).with_origin(out_of_bag_score=None)
    if model.is_single_tree:
        model = model.with_origin(pooled_leaves=n_pooled[0])
    _check_overrides(model, dataset.directions)
    return Draft(model)


def pooled_values(
    arrays: TreeArrays, weights: Floats, features: Sequence[Feature], directions: Mapping[str, int]
) -> Floats:
    """`arrays.value`, with the leaves that are out of order at their weighted mean."""
    expect_work(len(weights) * _WORK_PER_NODE)
    values, pools = np.array(arrays.value, np.float64, order="C"), np.arange(len(weights))
    pairs = neighbouring_leaves(arrays, features, directions)
    pool_violators(pairs, values, np.maximum(weights, _MIN_WEIGHT * weights.max()), pools)
    return values[pools]


def _without_idle_splits(tree: EditableTree, values: Floats) -> tuple[EditableTree, int]:
    """Cut the splits whose leaves all answer alike; count the leaves whose answer is not theirs."""
    lowest, highest = -tree.highest_below(-values), tree.highest_below(values)
    is_idle = tree.may_cut & (lowest == highest).all(axis=1)
    values[is_idle] = lowest[is_idle]
    is_moved = ~np.isclose(values, tree.arrays.value, rtol=1e-9, atol=0).all(axis=1)
    return tree.with_statistics(value=values).cut(is_idle), int(
        (is_moved & tree.remaining(is_idle)).sum()
    )


def _check_overrides(model: ModelIR, directions: Mapping[str, int]) -> None:
    """A person's answer is not pooled, so it has to fit as it is."""
    tree = model.trees[0]
    if tree.arrays.override is None or tree.arrays.ids is None:
        return
    pairs = tree.arrays.ids[neighbouring_leaves(tree.arrays, model.features, directions)]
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

    A round passes over all pairs once, and then only over those that are still out of order.
    `values` is (nodes, 1), or (nodes, 2) for two labels' probabilities. Afterwards `pools` gives
    each node's representative, which holds the pool's values. Overwrites `pairs` and `weights`.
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
                weights[lower] += weights[upper]
                share, pools[upper] = weights[upper] / weights[lower], lower
                for k in range(last + 1):
                    values[lower, k] += share * (values[upper, k] - values[lower, k])
            elif excess > 0:
                pairs[pair, 0], pairs[pair, 1] = pairs[n_left, 0], pairs[n_left, 1]
                pairs[n_left, 0], pairs[n_left, 1] = lower, upper
                worst, n_left = max(worst, excess), n_left + 1
        if n_left or limit == np.inf:
            n_open, limit = n_left, _WORST_FIRST * worst
        else:
            n_open, limit = len(pairs), np.inf
    for node in range(len(pools)):
        pools[node] = _pool_of(pools, node)


@inlined
def _pool_of(pools: Ints, node: int) -> int:
    pool = unsigned(pools[unsigned(node)])
    while pools[pool] != pool:
        pools[pool] = pools[pools[pool]]
        pool = unsigned(pools[pool])
    pools[unsigned(node)] = pool
    return pool
