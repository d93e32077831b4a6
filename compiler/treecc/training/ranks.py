"""Training on ordered categories: as numbers, whose thresholds then become sets again."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from treecc.ir import Feature, Kind, ModelIR, Tree
from treecc.ir.arrays import NO_NODE
from treecc.ir.flat_tree import FlatTree
from treecc.tables.dataset import Dataset
from treecc.training.common import Floats


def train_on_ranks(
    train: Callable[..., ModelIR], dataset: Dataset, *others: Dataset | None
) -> ModelIR:
    """Call `train` on the table, and on any others that have its features."""
    ranks = {i: _ranks(feature) for i, feature in enumerate(dataset.features) if feature.order}
    if not ranks:
        return train(dataset, *others)
    model = train(*(table and _ranked(table, ranks) for table in (dataset, *others)))
    trees = tuple(_with_sets(tree, dataset.features, ranks) for tree in model.trees)
    return replace(model, features=dataset.features, trees=trees)


def _ranks(feature: Feature) -> Floats:
    """By code."""
    return np.argsort([feature.codes[category] for category in feature.order]).astype(np.float64)


def _ranked(dataset: Dataset, ranks: Mapping[int, Floats]) -> Dataset:
    features, columns = list(dataset.features), list(dataset.columns)
    for position, by_code in ranks.items():
        features[position] = Feature(features[position].name, Kind.NUMBER)
        # The codes for unseen and for missing values both find the last entry.
        columns[position] = np.append(by_code, np.nan)[columns[position]]
    return replace(dataset, features=tuple(features), columns=tuple(columns))


def _with_sets(tree: Tree, features: Sequence[Feature], ranks: Mapping[int, Floats]) -> Tree:
    """A value that has no place in the order goes where a missing one does."""
    arrays = tree.arrays
    parents, n_nodes = arrays.parents(), len(arrays.feature)
    owners = [np.arange(n_nodes).repeat(np.diff(arrays.route_start))]
    codes, children = [arrays.route_code], [arrays.route_child]
    for position, by_code in ranks.items():
        nodes = np.flatnonzero(arrays.feature == position)
        # A branch lists only the categories that the tests above it let through.
        arrives, child = np.ones((len(nodes), len(by_code)), np.bool_), nodes
        while child.any():
            parent = parents[child]
            tests = (arrays.feature[parent] == position) & (child > 0)
            is_low = by_code <= arrays.threshold[parent[tests], None]
            arrives[tests] &= is_low == (arrays.low[parent] == child)[tests, None]
            child = parent
        at, code = np.nonzero(arrives)
        owners.append(owner := nodes[at])
        codes.append(code.astype(np.int32))
        is_low = by_code[code] <= arrays.threshold[owner]
        children.append(np.where(is_low, arrays.low[owner], arrays.high[owner]))
    owner = np.concatenate(owners)
    by_owner = owner.argsort(kind="stable")

    is_ranked = np.isin(arrays.feature, list(ranks))
    candidates = None if arrays.candidates is None else arrays.candidates.copy()
    if candidates is not None:
        candidates["threshold"][np.isin(candidates["feature"], list(ranks))] = np.nan
    arrays = replace(
        arrays,
        threshold=np.where(is_ranked, np.nan, arrays.threshold),
        low=np.where(is_ranked, NO_NODE, arrays.low),
        high=np.where(is_ranked, arrays.missing, arrays.high),
        route_start=np.append(0, np.bincount(owner, minlength=n_nodes).cumsum()),
        route_code=np.concatenate(codes)[by_owner],
        route_child=np.concatenate(children)[by_owner],
        gap=None if arrays.gap is None else np.where(is_ranked[:, None], np.nan, arrays.gap),
        candidates=candidates,
    )
    return FlatTree(arrays, features, tree.weight, tree.score_index)
