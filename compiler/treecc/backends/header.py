"""The opening comment of a generated file: what it predicts, from which model, and how well."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from importlib.metadata import version

from treecc._support.text import amount, counted, percent, series
from treecc.explain.sizes import scorecard_size
from treecc.ir import ModelIR
from treecc.ir.model_json import content_id

_MAX_LABELS_NAMED = 5
_MAX_NAME_LENGTH = 40
# Without * \\ $ { } " and line breaks, no text can end a comment or be expanded in one.
_UNSAFE = re.compile(r"[^\w .,:;+=<>()\[\]'%&/-]|(?<=<)/|(?<=coding)[:=]")


def header_lines(model: ModelIR, model_id: str | None = None) -> list[str]:
    """Return the header's sentences, which are safe in any language's comment or docstring.

    Pass `model_id` if it is already known, since it takes time to hash a large model.
    """
    output = model.output
    labels = [comment_text(text) for text in output.label_texts]
    size = counted(sum(tree.n_leaves for tree in model.trees), "leaf", "leaves")
    trees = "One tree" if len(model.trees) == 1 else f"{len(model.trees):,} trees"
    shape = (
        f"A scorecard of {scorecard_size(model)}" if output.scorecard else f"{trees} with {size}"
    )
    rows = model.origin.rows
    trained = f", trained on {counted(rows, 'row')}" if isinstance(rows, int) else ""
    return [
        f"Predicts {comment_text(output.name)} ({possible_answers(labels)}).",
        f"Compiled by treecc {version('treecc')} from model {model_id or content_id(model)}.",
        f"{shape}{trained}.",
        *_held_out_sentences(model),
        *_decision_sentences(model, labels),
    ]


def possible_answers(labels: Sequence[str]) -> str:
    """Return in words what a model answers: "no or yes", "one of 26 labels" or "a number"."""
    if not labels:
        return "a number"
    if len(labels) <= _MAX_LABELS_NAMED:
        return series(labels, "or")
    return f"one of {len(labels):,} labels"


def comment_text(value: object) -> str:
    """Return a user's name or label, shortened, with only characters that any comment can hold."""
    text = str(value)
    if len(text) > _MAX_NAME_LENGTH:
        text = f"{text[:_MAX_NAME_LENGTH]}..."
    return _UNSAFE.sub("_", text)


def _held_out_sentences(model: ModelIR) -> Iterator[str]:
    """Yield the model's accuracy or error on held-out rows, if that was measured."""
    scores = model.held_out
    if scores is None:
        return
    if scores.accuracy is not None:
        right = f"Right on {percent(scores.accuracy)} of held-out rows"
        if scores.baseline is not None:
            right += f"; always giving the commonest label is right on {percent(scores.baseline)}"
        yield f"{right}."
    errors = []
    if scores.mae is not None:
        errors.append(f"the mean error is {amount(scores.mae, 3)}")
    if scores.r2 is not None:
        errors.append(f"R squared is {scores.r2:.2f}")
    if errors:
        yield f"On held-out rows {' and '.join(errors)}."


def _decision_sentences(model: ModelIR, labels: list[str]) -> Iterator[str]:
    """Yield a sentence for the cut-offs, costs or class weights that change the answers."""
    output = model.output
    for label, cutoff in zip(labels, output.cutoffs, strict=False):
        if cutoff is not None:
            yield f"Answers {label} when its probability is at least {cutoff:g}."
    if output.costs:
        costs = (f"{cost:g} for {label}" for label, cost in zip(labels, output.costs, strict=True))
        yield f"Answers the label of least expected cost. A miss costs {', '.join(costs)}."
    if "class_weight" in model.origin.options:
        yield "Trained with class weights, which its probabilities include."
