"""A random forest: trees on samples of the rows, each node choosing among a few random columns.

Fully grown trees are mostly noise on a noisy table, and every node costs time in each artifact,
so the forest is pruned as far as its out-of-bag error allows. All its trees are cut at one
path gain (see `grower.leaf_budget`), which leaves each as growing best first would.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecc._support.jit import Kernel
from treecc._support.threads import thread_map
from treecc.ir import ModelIR
from treecc.ir.arrays import TreeArrays
from treecc.ir.flat_tree import FlatTree
from treecc.options.training import TrainOptions
from treecc.tables.dataset import Dataset
from treecc.training.common import Floats, Ints, Mask
from treecc.training.grower.binning import coarse_bins
from treecc.training.grower.conversion import (
    leaves_by_tree,
    leaves_reached,
    routing_arrays,
    with_statistics,
)
from treecc.training.grower.grower import Grower
from treecc.training.grower.grown_tree import GrownTree, end_to_end, node_values
from treecc.training.grower.settings import (
    SQUARES,
    UNLIMITED,
    Settings,
    describe_origin,
    settings_for,
)
from treecc.training.grower.statistics import dataset_statistics
from treecc.training.job import TrainingJob
from treecc.training.ordered_categories import ordered_as_ranks
from treecc.training.pruning.cost_complexity import prune_by_cost_complexity
from treecc.training.recounting import label_totals

_TREES = 100
# A tree is grown to the most leaves, and pruned toward the fewest if that costs no accuracy.
_MIN_LEAVES, _MAX_LEAVES = 250, 4_000
_MAX_LEAF_VALUES = 50_000  # leaves times classes
_REGRESSION_COLUMN_SHARE = 0.5
_MAX_OUT_OF_BAG_ROWS = 10_000
_MIN_THREADED_ROWS = 2_000  # a smaller tree spends most of its time holding the GIL

_TOLERANCE = 0.001  # the squared error that a smaller forest may add, as a share of the variance
# Batches follow from the trees alone, so that sums come in one order on any number of threads.
_NODES_PER_BATCH, _MAX_BATCHES = 50_000, 8


class BaggedTree(NamedTuple):
    """A tree that was grown on a bootstrap sample."""

    tree: GrownTree
    left_out: Mask  # which of the rows that measure the out-of-bag error it never saw


@ordered_as_ranks
def train_forest(job: TrainingJob) -> ModelIR:
    """Train a random forest, and prune it as far as the held-out error allows."""
    dataset, options, validation, progress = job.dataset, job.options, job.validation, job.progress
    n_trees, settings = options.trees or _TREES, _settings(dataset, options)
    grower = Grower(coarse_bins(dataset, n_trees, options.threads))
    sample = np.random.default_rng(options.seed).permutation(dataset.n_rows)[:_MAX_OUT_OF_BAG_ROWS]
    finished = itertools.count(1)

    def grow(number: int) -> BaggedTree:
        in_bag, seed = _bootstrap(dataset.n_rows, options.seed, number)
        statistics = dataset_statistics(dataset, np.flatnonzero(in_bag), settings.min_leaf > 0)
        tree = prune_by_cost_complexity(
            grower.grow(statistics, settings, seed, 0), options.ccp_alpha
        )
        if progress:
            progress(next(finished) / n_trees)
        return BaggedTree(tree, ~in_bag[sample])

    threads = options.threads if dataset.n_rows >= _MIN_THREADED_ROWS else 1
    bagged = thread_map(grow, range(n_trees), threads)
    cutoffs = _gain_cutoffs(bagged, _min_leaves(options, validation))
    out_of_bag = HeldOutErrors(bagged, dataset.take(sample), cutoffs, threads, out_of_bag=True)
    held_out = (
        out_of_bag if validation is None else HeldOutErrors(bagged, validation, cutoffs, threads)
    )
    level = held_out.best_level()

    origin = describe_origin(options, settings, dataset.output, dataset.n_rows)
    origin = replace(origin, out_of_bag_score=out_of_bag.score(level))
    trees: list[FlatTree] = []
    for batch in _batches(bagged):
        # A grown tree takes twice the memory of a finished one, so each is let go when it is done.
        pruned = [_pruned(member.tree, cutoffs[level]) for member in bagged[: len(batch)]]
        del bagged[: len(batch)]
        arrays = _converted(dict(zip(batch, pruned, strict=True)), dataset, options)
        trees += (FlatTree(each, dataset.features) for each in arrays)
    return ModelIR(dataset.features, dataset.output, tuple(trees), origin)


def _settings(dataset: Dataset, options: TrainOptions) -> Settings:
    """Return the grower's settings: random columns at each node, and a limit on the leaves."""
    n_features, n_labels = len(dataset.features), len(dataset.output.labels)
    share = math.sqrt(n_features) if n_labels else n_features * _REGRESSION_COLUMN_SHARE
    max_leaves = max(_MIN_LEAVES, min(_MAX_LEAVES, _MAX_LEAF_VALUES // (n_labels or 1)))
    preset = Settings(
        SQUARES,
        features_per_node=max(2, round(share)),
        max_leaves=max_leaves if dataset.n_rows > max_leaves else UNLIMITED,
    )
    return settings_for(options, dataset.output, preset)


def _min_leaves(options: TrainOptions, validation: Dataset | None) -> float:
    """Return the mean number of leaves that pruning must leave; infinite turns pruning off."""
    if validation is not None:
        return 2
    is_sized = options.max_leaves is not None or options.ccp_alpha is not None
    return math.inf if is_sized else _MIN_LEAVES


def _bootstrap(n_rows: int, seed: int, number: int) -> tuple[Mask, int]:
    """Return which rows a tree is grown on, and its seed.

    A row that is drawn twice counts once, which is as accurate and a third faster.
    """
    rng = np.random.default_rng([seed, 1, number])
    in_bag = np.zeros(n_rows, np.bool_)
    in_bag[rng.integers(0, n_rows, n_rows, np.uint32)] = True
    return in_bag, int(rng.integers(1 << 32))


def _batches(bagged: Sequence[BaggedTree]) -> list[range]:
    """Return the trees' numbers, in runs that are large enough to be worth one numpy call."""
    numbers, n_nodes = range(len(bagged)), sum(len(member.tree.nodes) for member in bagged)
    size = math.ceil(len(bagged) / min(_MAX_BATCHES, n_nodes // _NODES_PER_BATCH + 1))
    return [numbers[start : start + size] for start in numbers[::size]]


def _converted(
    trees: Mapping[int, GrownTree], dataset: Dataset, options: TrainOptions
) -> list[TreeArrays]:
    """Return the IR's arrays of the trees, keyed by number. Nodes count their tree's sample."""

    def counts(number: int) -> Floats:
        tree = trees[number]
        if dataset.weights is None:
            return tree.label_weights
        in_bag, _ = _bootstrap(dataset.n_rows, options.seed, number)
        return label_totals(tree, dataset, leaves_reached(tree, dataset), in_bag.astype(np.float64))

    whole = end_to_end(list(trees.values()))
    all_counts = np.concatenate([counts(number) for number in trees])
    arrays = routing_arrays(whole, dataset.features, node_values(whole), short=True)
    weights = None if dataset.weights is None else whole.weights
    return replace(with_statistics(arrays, whole, all_counts), weight=weights).split()


def _gain_cutoffs(bagged: Sequence[BaggedTree], min_leaves: float) -> Floats:
    """Return the ascending path gains that keep all splits, then half, a quarter and so on."""
    path_gains = np.concatenate([member.tree.path_gains for member in bagged])
    kept = len(path_gains) >> np.arange(1, 32)
    kept = kept[kept >= len(bagged) * (min_leaves - 1)]
    cutoffs: Floats = np.r_[-np.inf, np.sort(path_gains)[-kept] if len(kept) else ()]
    return cutoffs


def _pruned(tree: GrownTree, cutoff: float) -> GrownTree:
    """Return the tree without the splits whose path gain is below `cutoff`."""
    if cutoff == -np.inf:
        return tree
    is_kept = tree.is_split
    is_kept[tree.is_split] = tree.path_gains >= cutoff
    return tree.subtree(is_kept)


class HeldOutErrors:
    """The forest's answers and errors on labelled rows, when it is pruned at each of `cutoffs`.

    With `out_of_bag`, a row is answered only by the trees that never saw it.
    """

    def __init__(
        self,
        bagged: Sequence[BaggedTree],
        rows: Dataset,
        cutoffs: Floats,
        threads: int | None,
        out_of_bag: bool = False,
    ) -> None:
        if out_of_bag:
            votes = np.array([member.left_out for member in bagged])
        else:
            votes = np.ones((len(bagged), rows.n_rows), np.bool_)
        batches = [slice(batch.start, batch.stop) for batch in _batches(bagged)]
        sums = thread_map(
            lambda b: _summed_answers(bagged[b], votes[b], rows, cutoffs), batches, threads
        )
        n_votes = votes.sum(axis=0)
        voted = np.flatnonzero(n_votes)
        self._answers = sum(sums[1:], sums[0])[:, voted] / n_votes[voted, None]
        self._target = rows.target[voted]
        self._weights = None if rows.weights is None else rows.weights[voted]
        self._labels = np.arange(self._answers.shape[2]) if rows.output.is_classifier else None

    def best_level(self) -> int:
        """Return the index of the highest cutoff whose error is about as low as the lowest."""
        if len(self._answers) == 1 or not len(self._target):
            return 0
        errors = np.array([self._squared_error(answers) for answers in self._answers])
        return int(np.flatnonzero(errors <= errors.min() + _TOLERANCE * self._variance())[-1])

    def score(self, level: int) -> float | None:
        """Return the accuracy or R² at one cutoff, or None if the rows cannot tell."""
        answers = self._answers[level]
        if not len(self._target):
            return None
        if self._labels is not None:
            return float(np.average(answers.argmax(axis=1) == self._target, weights=self._weights))
        variance = self._variance() if np.ptp(self._target) else 0.0
        return 1 - self._squared_error(answers) / variance if variance else None

    def _truth(self) -> Floats:
        """Return the target as (rows, 1) numbers, or one-hot as (rows, labels)."""
        column = self._target[:, None]
        return column if self._labels is None else (column == self._labels).astype(np.float64)

    def _squared_error(self, answers: Floats) -> float:
        by_row = ((answers - self._truth()) ** 2).sum(axis=1)
        return float(np.average(by_row, weights=self._weights))

    def _variance(self) -> float:
        return self._squared_error(np.average(self._truth(), axis=0, weights=self._weights))


def _summed_answers(
    bagged: Sequence[BaggedTree], votes: Mask, rows: Dataset, cutoffs: Floats
) -> Floats:
    """Return (cutoffs, rows, values): the summed answers of the trees that may vote on each row."""
    trees = end_to_end([member.tree for member in bagged])
    values, path_gains = node_values(trees), trees.nodes["path_gain"].copy()
    sums = np.zeros((len(cutoffs), rows.n_rows, values.shape[1]))
    leaves = leaves_by_tree(trees, rows, 1)
    sum_votes(leaves, votes, trees.parents, path_gains, values, cutoffs, sums)
    return sums


@Kernel
def sum_votes(
    leaves: NDArray[np.int32],
    votes: NDArray[np.bool_],
    parents: Ints,
    path_gains: Floats,
    values: Floats,
    cutoffs: Floats,
    sums: Floats,
) -> None:
    """Add to `sums` (cutoffs, rows, values) the trees' answers when pruned at each cutoff.

    `leaves` and `votes` are (trees, rows), and `cutoffs` ascend. A node holds the path gain of the
    split above it.
    """
    for tree in range(len(leaves)):
        for row in range(leaves.shape[1]):
            node = leaves[tree, row]
            for level in range(len(cutoffs) if votes[tree, row] else 0):
                while path_gains[node] < cutoffs[level]:
                    node = parents[node]
                for k in range(values.shape[1]):
                    sums[level, row, k] += values[node, k]
