"""Training on ordered categories: as ranks, whose thresholds then become sets of categories."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import wraps

import numpy as np

from treecc.ir import Feature, Kind, ModelIR, Tree
from treecc.ir.arrays import NO_NODE, TreeArrays
from treecc.ir.flat_tree import FlatTree
from treecc.tables.dataset import Dataset
from treecc.training.common import Floats, Ints, Mask
from treecc.training.job import TrainingJob

Trainer = Callable[[TrainingJob], ModelIR]


def ordered_as_ranks(train: Trainer) -> Trainer:
    """Decorate a trainer, so that it sees each ordered category as a column of numbers."""

    @wraps(train)
    def train_on_ranks(job: TrainingJob) -> ModelIR:
        features = job.dataset.features
        ranks = _ranks_by_column(features)
        if not ranks:
            return train(job)
        validation = None if job.validation is None else _ranked(job.validation, ranks)
        model = train(replace(job, dataset=_ranked(job.dataset, ranks), validation=validation))
        trees = tuple(_with_category_sets(tree, features, ranks) for tree in model.trees)
        return replace(model, features=features, trees=trees)

    return train_on_ranks


def with_ranks(dataset: Dataset) -> Dataset:
    """Return the table with each ordered category as a column of numbers."""
    return _ranked(dataset, _ranks_by_column(dataset.features))


def _ranks_by_column(features: Sequence[Feature]) -> dict[int, Floats]:
    return {i: _ranks(feature) for i, feature in enumerate(features) if feature.order}


def _ranks(feature: Feature) -> Floats:
    """Return each category's place in the feature's order, by the category's code."""
    return np.argsort([feature.codes[category] for category in feature.order]).astype(np.float64)


def _ranked(dataset: Dataset, ranks: Mapping[int, Floats]) -> Dataset:
    """Return the table with ranks in place of the columns at these positions."""
    features, columns = list(dataset.features), list(dataset.columns)
    for position, rank_by_code in ranks.items():
        features[position] = Feature(features[position].name, Kind.NUMBER)
        # The codes for unseen and for missing values both find the last item.
        columns[position] = np.append(rank_by_code, np.nan)[columns[position]]
    return replace(dataset, features=tuple(features), columns=tuple(columns))


def _with_category_sets(
    tree: Tree, features: Sequence[Feature], ranks: Mapping[int, Floats]
) -> Tree:
    """Return the tree with each threshold on ranks turned into two sets of categories.

    A value that has no place in the order goes where a missing one does.
    """
    arrays = tree.arrays
    for position, rank_by_code in ranks.items():
        splits = np.flatnonzero(arrays.feature == position)
        places, codes = np.nonzero(_arriving_categories(arrays, splits, position, rank_by_code))
        owners = splits[places]
        goes_low = rank_by_code[codes] <= arrays.threshold[owners]
        children = np.where(goes_low, arrays.low[owners], arrays.high[owners])
        arrays = arrays.with_routes_added(owners, codes, children)

    is_ranked = np.isin(arrays.feature, list(ranks))
    candidates = None if arrays.candidates is None else arrays.candidates.copy()
    if candidates is not None:
        candidates["threshold"][np.isin(candidates["feature"], list(ranks))] = np.nan
    arrays = replace(
        arrays,
        threshold=np.where(is_ranked, np.nan, arrays.threshold),
        low=np.where(is_ranked, NO_NODE, arrays.low),
        high=np.where(is_ranked, arrays.missing, arrays.high),
        gap=None if arrays.gap is None else np.where(is_ranked[:, None], np.nan, arrays.gap),
        candidates=candidates,
    )
    return FlatTree(arrays, features, tree.weight, tree.score_index)


def _arriving_categories(
    arrays: TreeArrays, splits: Ints, position: int, rank_by_code: Floats
) -> Mask:
    """Return (splits, categories): which of a feature's categories pass the tests above a split."""
    parents = arrays.parents()
    arrives = np.ones((len(splits), len(rank_by_code)), np.bool_)
    child = splits
    while child.any():  # until every path has climbed to the root
        parent = parents[child]
        tests_feature = (arrays.feature[parent] == position) & (child > 0)
        goes_low = rank_by_code <= arrays.threshold[parent[tests_feature], None]
        is_low_child = (arrays.low[parent] == child)[tests_feature, None]
        arrives[tests_feature] &= goes_low == is_low_child
        child = parent
    return arrives
