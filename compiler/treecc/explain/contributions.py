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
"""`ShapValues.of_answers`: takes columns and a row count, and returns labels and SHAP values."""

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
    largest = np.argsort(-abs(shap_values), axis=1, kind="stable")[:, :_COLUMNS_NAMED]
    effects = np.take_along_axis(shap_values, largest, axis=1)
    is_named = abs(effects) > _NEGLIGIBLE * abs(effects[:, :1])
    unit = model.output.unit if model.output.link is Link.IDENTITY else None
    clauses = np.full(largest.shape, "", object)
    for column, feature in enumerate(model.tested_features):
        rows, ranks = np.nonzero(is_named & (largest == column))
        cells = _cell_clauses(feature, columns[feature.name][rows])
        clauses[rows, ranks] = [
            f"{cell} ({signed_number(effect, unit)})"
            for cell, effect in zip(cells, effects[rows, ranks].tolist(), strict=True)
        ]
    moved = _what_moved(model.output)
    return [
        _sentence([clause for clause in row if clause], moved[label])
        for label, *row in zip(labels.tolist(), *clauses.T.tolist(), strict=True)
    ]


def _what_moved(output: Output) -> list[str]:
    """Return what the SHAP values add up to, for each label. A number has one entry."""
    has_link = output.link is not Link.IDENTITY
    if not output.is_classifier:
        return ["score" if has_link else "prediction"]
    measure = "score" if has_link else "probability"
    return [f"{measure} of {visible(text)}" for text in output.label_texts]


def _sentence(clauses: list[str], moved: str) -> str:
    """Join one row's clauses into a sentence that says what they moved."""
    if not clauses:
        return "because the trees' leaves add up to it; no column stands out"
    return f"because {series(clauses, 'and')}, which moved the {moved} most"


def _cell_clauses(feature: Feature, cells: Array) -> list[str]:
    """Return a clause such as "age is 40" for each of these cells of a column."""
    distinct, inverse = np.unique(cells, return_inverse=True)
    name = visible(feature.name)
    clauses = [f"{name} is {cell_words(feature, cell)}" for cell in distinct.tolist()]
    return [clauses[index] for index in inverse.tolist()]
