"""What a generated file says first: what it predicts, from which model, and how well."""

from __future__ import annotations

import re
from collections.abc import Iterator
from importlib.metadata import version

from treecc._support.text import amount, counted, percent, series
from treecc.ir import ModelIR
from treecc.ir.model_json import content_id

_MAX_LABELS_NAMED = 5
_MAX_NAME = 40
# Without * \\ $ { } " and line breaks, no text can end a comment or be expanded in one.
_UNSAFE = re.compile(r"[^\w .,:;+=<>()\[\]'%&/-]|(?<=<)/|(?<=coding)[:=]")


def header_lines(model: ModelIR) -> list[str]:
    """Whole sentences, a line each, that are safe in any language's comment or docstring."""
    output = model.output
    labels = [comment_text(text) for text in output.label_texts]
    if not labels:
        kind = "a number"
    elif len(labels) <= _MAX_LABELS_NAMED:
        kind = series(labels, "or")
    else:
        kind = f"one of {len(labels):,} labels"
    size = counted(sum(tree.n_leaves for tree in model.trees), "leaf", "leaves")
    trees = "One tree" if len(model.trees) == 1 else f"{len(model.trees):,} trees"
    rows = model.origin.rows
    trained = f", trained on {counted(rows, 'row')}" if isinstance(rows, int) else ""
    return [
        f"Predicts {comment_text(output.name)} ({kind}).",
        f"Compiled by treecc {version('treecc')} from model {content_id(model)}.",
        f"{trees} with {size}{trained}.",
        *_quality(model),
        *_decisions(model, labels),
    ]


def comment_text(value: object) -> str:
    """A user's name or label, shortened and reduced to characters that any comment can hold."""
    text = str(value)
    return _UNSAFE.sub("_", text if len(text) <= _MAX_NAME else f"{text[:_MAX_NAME]}...")


def _quality(model: ModelIR) -> Iterator[str]:
    if (scores := model.held_out) is None:
        return
    if scores.accuracy is not None:
        right = f"Right on {percent(scores.accuracy)} of held-out rows"
        if scores.baseline is not None:
            right += f"; always giving the commonest label is right on {percent(scores.baseline)}"
        yield f"{right}."
    errors = [] if scores.mae is None else [f"the mean error is {amount(scores.mae, 3)}"]
    errors += [] if scores.r2 is None else [f"R squared is {scores.r2:.2f}"]
    if errors:
        yield f"On held-out rows {' and '.join(errors)}."


def _decisions(model: ModelIR, labels: list[str]) -> Iterator[str]:
    output = model.output
    for label, cutoff in zip(labels, output.cutoffs, strict=False):
        if cutoff is not None:
            yield f"Answers {label} when its probability is at least {cutoff:g}."
    if output.costs:
        costs = (f"{cost:g} for {label}" for label, cost in zip(labels, output.costs, strict=True))
        yield f"Answers the label of least expected cost. A miss costs {', '.join(costs)}."
    if "class_weight" in model.origin.options:
        yield "Trained with class weights, which its probabilities include."
