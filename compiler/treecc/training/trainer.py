"""The trainer's entry point."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from treecc.errors import TreeccError, option_name
from treecc.ir import ModelIR, Output
from treecc.ir.tree_source import Skeleton
from treecc.options.decisions import decided_output, numbers_by_position
from treecc.options.training import Progress, TrainOptions
from treecc.tables.dataset import Dataset
from treecc.training.auto import train_auto
from treecc.training.boosting import train_boosting
from treecc.training.common import Floats
from treecc.training.forest import train_forest
from treecc.training.imitation import Teacher, imitate
from treecc.training.monotone import made_monotone
from treecc.training.ranks import train_on_ranks
from treecc.training.single_tree import train_single_tree
from treecc.training.statistics import check_numbers
from treecc.training.validation_pruning import prune_on_validation, without_own_pruning
from treecc.training.warm_start import train_from

_ENSEMBLES = {"forest": train_forest, "boosting": train_boosting}


def train_model(
    dataset: Dataset,
    options: TrainOptions,
    *,
    validation: Dataset | None = None,
    progress: Progress | None = None,
    start: Skeleton | None = None,
    teacher: Teacher | None = None,
) -> ModelIR:
    """With a `teacher`, the targets of both tables are its answers."""
    dataset = replace(dataset, output=decided_output(dataset.output, options))
    if not dataset.output.is_classifier:
        check_numbers(dataset.target)
    check_class_weight(options, dataset.output)
    if options.class_weight is not None:
        counts = np.bincount(dataset.target, dataset.weights, len(dataset.output.labels))
        by_label = class_weights(options, dataset.output, counts.astype(np.float64))
        dataset = _reweighted(dataset, by_label)
        validation = validation and _reweighted(validation, by_label)
    if dataset.weights is not None:
        dataset = replace(dataset, weights=_rescaled(dataset.weights, options.algorithm))
    given = start.tree if start else None
    if ensemble := _ENSEMBLES.get(options.algorithm):
        model = train_on_ranks(
            lambda rows, checked: ensemble(rows, options, checked, progress), dataset, validation
        )
    else:
        grow = partial(_grow_tree, start, teacher is not None, progress)
        asked = options if validation is None else without_own_pruning(options)
        model = imitate(teacher, dataset, asked, grow, given) if teacher else grow(dataset, asked)
        if validation is not None:
            model = prune_on_validation(model, validation, options, given)
    # Last, since pruning and smoothing can each put leaves out of order.
    return made_monotone(model, dataset, options.threads, given) if dataset.directions else model


def _grow_tree(
    start: Skeleton | None,
    is_taught: bool,
    progress: Progress | None,
    dataset: Dataset,
    options: TrainOptions,
) -> ModelIR:
    is_auto = options.algorithm == "auto"
    algorithm = partial(train_auto, is_taught=is_taught) if is_auto else train_single_tree

    def train(rows: Dataset, limited: TrainOptions) -> ModelIR:
        return train_on_ranks(lambda ranked: algorithm(ranked, limited, progress), rows)

    return train(dataset, options) if start is None else train_from(start, dataset, options, train)


def check_class_weight(options: TrainOptions, output: Output) -> None:
    if options.class_weight is not None and not output.is_classifier:
        name = option_name("class_weight")
        raise TreeccError(f"{name} needs classes, but {output.name!r} is a number")


def class_weights(options: TrainOptions, output: Output, counts: Floats) -> Floats:
    """Each label's factor, given the labels' total weights."""
    asked, name = options.class_weight, option_name("class_weight")
    if asked == "balanced":
        present = np.maximum(counts, np.finfo(np.float64).tiny)
        balanced: Floats = (
            np.where(counts > 0, counts.sum() / np.count_nonzero(counts), 0) / present
        )
        return balanced
    if not isinstance(asked, Mapping):
        raise TreeccError(f"{name} must be 'balanced' or label: weight pairs, not {asked!r}")
    factors = np.ones(len(output.labels))
    for position, factor in numbers_by_position(output, "class_weight", asked).items():
        factors[position] = factor
    return factors


def _rescaled(weights: Floats, algorithm: str) -> Floats:
    """Judging significance takes a weight of 1 for one row's worth of evidence."""
    # The algorithms that judge none keep whole weights whole, which is faster and exact.
    if algorithm in ("id3", "cart") and 1 <= weights.min() <= weights.max() <= 2**32:
        return weights
    weights = weights / weights.max()
    rescaled: Floats = weights / weights.mean()
    return rescaled


def _reweighted(dataset: Dataset, by_label: Floats) -> Dataset:
    weights = by_label[dataset.target]
    return replace(
        dataset, weights=weights if dataset.weights is None else weights * dataset.weights
    )
