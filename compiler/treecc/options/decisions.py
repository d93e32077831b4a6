"""Applies a user's cut-offs or costs, which choose the label and change no probability."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from treecc.errors import TreeccError, option, option_name
from treecc.ir import Combine, Link, ModelIR, Output
from treecc.options.training import DecisionOptions, with_monotone_reversed


def decided_output(output: Output, options: DecisionOptions) -> Output:
    """Return `output` with these options applied. Cut-offs or costs replace any earlier ones."""
    for name in ("cutoff", "cost", "positive"):
        if getattr(options, name) is not None and not output.is_classifier:
            raise TreeccError(f"{option_name(name)} needs classes, but {output.name!r} is a number")
    if options.cutoff is not None and options.cost is not None:
        raise TreeccError(f"give {option('cutoff')} or {option('cost')}, not both")
    positions = range(len(output.labels))
    if options.cutoff is not None:
        cutoffs = numbers_by_position(output, "cutoff", options.cutoff)
        _check_cutoffs(cutoffs, len(positions))
        cutoff_by_label = tuple(map(cutoffs.get, positions)) if cutoffs else ()
        output = replace(output, cutoffs=cutoff_by_label, costs=())
    if options.cost is not None:
        costs = numbers_by_position(output, "cost", options.cost)
        cost_by_label = tuple(costs.get(position, 1.0) for position in positions) if costs else ()
        output = replace(output, cutoffs=(), costs=cost_by_label)
    if options.positive is not None:
        output = replace(output, positive=output.label_position(options.positive))
    return output


def _check_cutoffs(cutoffs: Mapping[int, float], n_labels: int) -> None:
    """Refuse a cut-off that is no probability, and cut-offs for all the labels."""
    name = option_name("cutoff")
    if (highest := max(cutoffs.values(), default=0)) > 1:
        raise TreeccError(f"{name} takes probabilities up to 1, such as 0.3, not {highest:g}")
    if len(cutoffs) == n_labels:
        raise TreeccError(
            f"{name} is given for every label, but one label must have none: "
            "it is the answer for the rows that reach no cut-off"
        )


def decided(model: ModelIR, options: DecisionOptions) -> ModelIR:
    """Return the model with these options applied.

    New cut-offs or costs change its answers, so its held-out scores are then dropped.
    """
    output = decided_output(model.output, options)
    if (output.cutoffs, output.costs) != (model.output.cutoffs, model.output.costs):
        if output.combine is Combine.SUM and output.link is Link.IDENTITY:
            raise TreeccError("this model gives raw scores, so it has no probability to cut off")
        model = replace(model, held_out=None)
    if output.positive != model.output.positive:
        model = with_monotone_reversed(model)
    return model if output == model.output else replace(model, output=output)


def numbers_by_position(output: Output, name: str, given: Any) -> dict[int, float]:
    """Check an option that maps labels to numbers above 0, and return it by label position."""
    if not isinstance(given, Mapping):
        raise TreeccError(f"{option_name(name)} takes a number for each label, not {given!r}")
    for label, number in given.items():
        if not (isinstance(number, numbers.Real) and 0 < float(number) < math.inf):
            raise TreeccError(f"{option_name(name)} of {label!r} must be above 0, not {number!r}")
    what = f"label in {option_name(name)}"
    return {output.label_position(label, what): float(number) for label, number in given.items()}
