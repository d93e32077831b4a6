"""Says what a person has put in force, without which a model's answers would look wrong."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from treecc._support.text import series, visible
from treecc.ir import ModelIR

OVERRIDDEN = "set by hand"


class _Steering(NamedTuple):
    name: str
    effect: str


def has_class_weights(model: ModelIR) -> bool:
    return "class_weight" in model.origin.options


def steering_notes(model: ModelIR) -> list[str]:
    """A line for each of the weights, cut-offs, costs, constraints and teachers in force."""
    steerings = *_in_force(model), *_behind_the_leaves(model)
    return [f"In force: {name}. {effect}" for name, effect in steerings]


def steering_clause(model: ModelIR) -> str:
    """The weights, cut-offs and costs, to end a reason with. Usually empty."""
    names = [name for name, _ in _in_force(model)]
    return f"; in force: {', and '.join(names)}" if names else ""


def _in_force(model: ModelIR) -> Iterator[_Steering]:
    output = model.output
    labels = [visible(text) for text in output.label_texts]
    if has_class_weights(model):
        yield _Steering(
            f"class weights ({_weights(model.origin.options['class_weight'])})",
            "Answers and probabilities follow the weights; counts are of real rows.",
        )
    cutoffs = [
        f"{100 * cutoff:.6g}% for {label}"
        for label, cutoff in zip(labels, output.cutoffs, strict=False)
        if cutoff is not None
    ]
    if cutoffs:
        yield _Steering(
            f"a cut-off of {series(cutoffs, 'and')}",
            "A label is the answer once its probability reaches its cut-off.",
        )
    costs = [
        f"{cost:g} for missing {label}"
        for label, cost in zip(labels, output.costs, strict=False)
        if cost != 1
    ]
    if costs:
        yield _Steering(
            f"a cost of {series(costs, 'and')}",
            "The answer is the label of least expected cost, which need not be the likeliest.",
        )


def _behind_the_leaves(model: ModelIR) -> Iterator[_Steering]:
    if model.origin.teacher is not None:
        yield _Steering("a teacher", "The figures are that model's answers, not true outcomes.")
    if model.origin.pooled_leaves:
        yield _Steering(
            "monotone columns", "Neighbouring leaves that were out of order share one answer."
        )


def _weights(weights: str | Mapping[str, float]) -> str:
    """Return the class weights in words. The only text that they can be is "balanced"."""
    if isinstance(weights, str):
        return visible(weights)
    return visible(", ".join(f"{label} ×{weight:g}" for label, weight in weights.items()))
