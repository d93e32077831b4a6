"""The default algorithm's stages."""

from __future__ import annotations

from dataclasses import replace

from treecc.ir import ModelIR, Tree
from treecc.tables.dataset import Dataset
from treecc.train.auto.direct import direct_settings, leaf_values, pruned_from_sums
from treecc.train.binning import bin_dataset
from treecc.train.grower import Grower
from treecc.train.options import Progress, TrainOptions
from treecc.train.routing import described_arrays, prune_on_validation
from treecc.train.single_tree import describe_origin
from treecc.train.statistics import dataset_statistics

_EXACT_ROWS = 5_000


def train_auto(
    dataset: Dataset, options: TrainOptions, validation: Dataset | None, progress: Progress | None
) -> ModelIR:
    if dataset.weights is not None:
        # Pruning takes a weight of 1 for one row's worth of evidence.
        dataset = replace(dataset, weights=dataset.weights / dataset.weights.mean())
    n_rows, threads = dataset.n_rows, options.threads
    settings = direct_settings(options, dataset.output, n_rows)
    statistics = dataset_statistics(dataset, count_rows=settings.min_leaf > 0)
    grower = Grower(bin_dataset(dataset, _EXACT_ROWS, threads))
    tree = grower.grow(statistics, settings, options.seed, threads, progress)
    tree = pruned_from_sums(tree, options, n_rows)
    if validation is not None:
        tree = prune_on_validation(tree, validation, threads)
    values = leaf_values(tree, n_rows)
    arrays = described_arrays(tree, dataset, values, dataset.weights is None, threads)
    origin = describe_origin(options, settings, n_rows)
    return ModelIR(dataset.features, dataset.output, (Tree(arrays, dataset.features),), origin)
