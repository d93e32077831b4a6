"""Row weights for training: applying the class weights, and scaling the result."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from treecc.errors import TreeccError, option_name
from treecc.ir import Output
from treecc.options.algorithms import WeightScale
from treecc.options.decisions import numbers_by_position
from treecc.options.training import TrainOptions
from treecc.tables.dataset import Dataset
from treecc.training.common import Floats

_MAX_UNSCALED_WEIGHT = 2**32


def apply_class_weights(
    dataset: Dataset, validation: Dataset | None, options: TrainOptions
) -> tuple[Dataset, Dataset | None]:
    """Return both tables with the option `class_weight` multiplied into their weights."""
    check_class_weight(options, dataset.output)
    if options.class_weight is None:
        return dataset, validation
    totals = np.bincount(dataset.target, dataset.weights, len(dataset.output.labels))
    factors = class_weights(options, dataset.output, totals.astype(np.float64))
    if validation is not None:
        validation = with_class_weights(validation, factors)
    return with_class_weights(dataset, factors), validation


def check_class_weight(options: TrainOptions, output: Output) -> None:
    """Refuse class weights for a numeric target."""
    if options.class_weight is not None and not output.is_classifier:
        name = option_name("class_weight")
        raise TreeccError(f"{name} needs classes, but {output.name!r} is a number")


def class_weights(options: TrainOptions, output: Output, totals: Floats) -> Floats:
    """Return the factor that `class_weight` gives each label, given each label's total weight."""
    asked = options.class_weight
    if asked == "balanced":
        mean_total = totals.sum() / np.count_nonzero(totals)
        balanced: Floats = np.divide(
            mean_total, totals, out=np.zeros(len(totals)), where=totals > 0
        )
        return balanced
    if not isinstance(asked, Mapping):
        name = option_name("class_weight")
        raise TreeccError(f"{name} must be 'balanced' or label: weight pairs, not {asked!r}")
    factors = np.ones(len(output.labels))
    for position, factor in numbers_by_position(output, "class_weight", asked).items():
        factors[position] = factor
    return factors


def with_class_weights(dataset: Dataset, factors: Floats) -> Dataset:
    """Return the table with each row's weight multiplied by the factor of its label."""
    weights = factors[dataset.target]
    if dataset.weights is not None:
        weights = weights * dataset.weights
    return replace(dataset, weights=weights)


def with_effective_weights(dataset: Dataset) -> Dataset:
    """Return the table with weights that averaged 1 scaled to add up to the effective sample size.

    That is Kish's measure of how many rows of equal weight would carry as much evidence.
    """
    if dataset.weights is None:
        return dataset
    return replace(dataset, weights=dataset.weights / np.mean(dataset.weights**2))


def scale_weights(dataset: Dataset, scale: WeightScale) -> tuple[Dataset, float]:
    """Return the table with weights that average 1, and the weight that 1 now stands for.

    Under `WeightScale.AS_GIVEN`, weights of a moderate size stay as they are.
    """
    if dataset.weights is None:
        return dataset, 1.0
    lowest, highest = float(dataset.weights.min()), float(dataset.weights.max())
    if scale is WeightScale.AS_GIVEN and lowest >= 1 and highest <= _MAX_UNSCALED_WEIGHT:
        return dataset, 1.0
    weights = dataset.weights / highest  # so that their sum cannot overflow
    mean = float(weights.mean())
    return replace(dataset, weights=weights / mean), highest * mean
