"""Words an ensemble's reasons: the columns with the largest SHAP values for a row's answer."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecc._support.text import series, visible
from treecc.explain.conditions import cell_words
from treecc.explain.units import signed_number
from treecc.ir import Feature, Link, ModelIR, Output

Array = NDArray[Any]
ShapOfAnswers = Callable[[Mapping[str, Array], int], tuple[Array, Array]]
"""From columns and their length to each row's label and SHAP values: `ShapValues.of_answers`."""

_COLUMNS_NAMED = 3
_VALUES_AT_ONCE = 2_000_000  # rows times columns, which bounds memory
# Relative to a row's largest value, a smaller one is only rounding error.
_NEGLIGIBLE = 1e-9


def ensemble_reasons(
    model: ModelIR, columns: Mapping[str, Array], n_rows: int, shap_of_answers: ShapOfAnswers
) -> list[str]:
    """Return a sentence for each row."""
    step = _VALUES_AT_ONCE // max(len(model.tested_features), 1)
    sentences = []
    for start in range(0, n_rows, step):
        part = {f.name: columns[f.name][start : start + step] for f in model.tested_features}
        sentences += _sentences(model, part, *shap_of_answers(part, min(step, n_rows - start)))
    return sentences


def _sentences(
    model: ModelIR, columns: Mapping[str, Array], labels: Array, shap_values: Array
) -> list[str]:
    """Return each row's sentence, given its predicted label and its SHAP values."""
    cells = [_cell_clauses(feature, columns[feature.name]) for feature in model.tested_features]
    largest = np.argsort(-abs(shap_values), axis=1, kind="stable")[:, :_COLUMNS_NAMED]
    effects = np.take_along_axis(shap_values, largest, axis=1).tolist()
    unit = model.output.unit if model.output.link is Link.IDENTITY else None
    sentences = []
    for row, (label, named) in enumerate(zip(labels.tolist(), largest.tolist(), strict=True)):
        clauses = [
            f"{cells[column][row]} ({signed_number(effect, unit)})"
            for column, effect in zip(named, effects[row], strict=True)
            if abs(effect) > _NEGLIGIBLE * abs(effects[row][0])
        ]
        sentences.append(_sentence(model.output, clauses, label))
    return sentences


def _sentence(output: Output, clauses: list[str], label: int) -> str:
    """Join one row's clauses into a sentence that says what they moved."""
    if not clauses:
        return "because the trees' leaves add up to it; no column stands out"
    has_link = output.link is not Link.IDENTITY
    if output.is_classifier:
        moved = f"{'score' if has_link else 'probability'} of {visible(output.label_texts[label])}"
    else:
        moved = "score" if has_link else "prediction"
    return f"because {series(clauses, 'and')}, which moved the {moved} most"


def _cell_clauses(feature: Feature, cells: Array) -> list[str]:
    """Return a clause such as "age is 40" for each cell of a column."""
    distinct, inverse = np.unique(cells, return_inverse=True)
    name = visible(feature.name)
    clauses = [f"{name} is {cell_words(feature, cell)}" for cell in distinct.tolist()]
    return [clauses[index] for index in inverse.tolist()]
