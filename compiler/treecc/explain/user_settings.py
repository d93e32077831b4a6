"""Describes the user's settings that change a model's answers, such as cut-offs and costs.

Without these notes, an answer can seem to contradict the figures beside it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from treecc._support.text import series, visible
from treecc.ir import ModelIR

OVERRIDDEN = "set by hand"
POOLED = "pooled"


class _Setting(NamedTuple):
    """One setting: its name with its values, and a sentence on its effect."""

    name: str
    effect: str


def has_class_weights(model: ModelIR) -> bool:
    return "class_weight" in model.origin.options


def weight_column(model: ModelIR) -> str | None:
    """Return the name of the column of row weights that the model was trained with, if any."""
    name = model.origin.options.get("weight")
    return None if name is None else str(name)


def settings_notes(model: ModelIR) -> list[str]:
    """Return a line for each weighting, cut-off, cost, constraint and teacher in force."""
    settings = *_answer_settings(model), *_training_settings(model)
    return [f"In force: {name}. {effect}" for name, effect in settings]


def settings_clause(model: ModelIR) -> str:
    """Return a clause to end a reason with, naming any class weights, cut-offs and costs."""
    names = [name for name, _ in _answer_settings(model)]
    return f"; in force: {', and '.join(names)}" if names else ""


def _answer_settings(model: ModelIR) -> Iterator[_Setting]:
    """Yield the settings that can make the answer differ from the commonest label."""
    output = model.output
    labels = [visible(text) for text in output.label_texts]
    if has_class_weights(model):
        yield _Setting(
            f"class weights ({_class_weights_text(model.origin.options['class_weight'])})",
            "Answers and probabilities follow the weights; counts are of real rows.",
        )
    cutoffs = [
        f"{100 * cutoff:.6g}% for {label}"
        for label, cutoff in zip(labels, output.cutoffs, strict=False)
        if cutoff is not None
    ]
    if cutoffs:
        yield _Setting(
            f"a cut-off of {series(cutoffs, 'and')}",
            "A label is the answer once its probability reaches its cut-off.",
        )
    costs = [
        f"{cost:g} for missing {label}"
        for label, cost in zip(labels, output.costs, strict=False)
        if cost != 1
    ]
    if costs:
        yield _Setting(
            f"a cost of {series(costs, 'and')}",
            "The answer is the label of least expected cost, which need not be the likeliest.",
        )


def _training_settings(model: ModelIR) -> Iterator[_Setting]:
    """Yield the settings that change what the leaves' figures mean."""
    if (weight := weight_column(model)) is not None:
        yield _Setting(
            f"row weights ({visible(weight)})",
            "Percentages and means are weighted; counts of rows are not.",
        )
    if model.origin.teacher is not None:
        yield _Setting("a teacher", "The figures are that model's answers, not true outcomes.")
    if model.origin.pooled_leaves:
        yield _Setting(
            "monotone columns",
            f"Neighbouring leaves that were out of order are {POOLED}: they share one prediction, "
            "whatever their own rows say.",
        )


def _class_weights_text(weights: str | Mapping[str, float]) -> str:
    """Return the class weights in words. The only text that they can be is "balanced"."""
    if isinstance(weights, str):
        return visible(weights)
    return visible(", ".join(f"{label} ×{weight:g}" for label, weight in weights.items()))
