"""Runs an ONNX file on onnxruntime, and a PMML document on JPMML."""

from __future__ import annotations

import math
import pickle
import sys
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from treecc._support.templating import render
from treecc.backends.interchange.columns import input_features, is_text
from treecc.backends.interchange.pmml import probability_fields, target_field
from treecc.backends.interchange.pmml_columns import field_value
from treecc.backends.interchange.pmml_xml import text_of
from treecc.ir import Feature, Kind, ModelIR
from treecc.ir.interpreter import Answer
from treecc.ir.parsing import cell_text
from treecc.verification.artifacts import ArtifactError
from treecc.verification.programs import MAX_MESSAGE, Runner, folder_of, not_installed, output_lines
from treecc.verification.reference import Answers, Refusal
from treecc.verification.samples import Rows, parsed


def _typed_cells(feature: Feature, rows: Rows) -> list[Any]:
    """Return a column as a caller would pass it: text as it is, and all else as typed values."""
    if feature.name not in rows.columns:  # the format needs an input, but the model tests none
        return [None] * rows.count
    if is_text(feature):
        return rows.converted(feature.name, partial(_as_text, feature))
    values = rows.converted(feature.name, partial(parsed, feature))
    # Text that is no code cannot be passed as a double, so another unseen code stands in for it.
    finite_codes = [float(code) for code in feature.categories if math.isfinite(float(code))]
    unseen = 2 * abs(max(finite_codes, default=0.0)) + 2
    return [unseen if isinstance(value, str) else value for value in values]


def _as_text(feature: Feature, cell: object) -> str | None:
    """Return text as it is, a missing cell as None, and any other cell as a category's text."""
    if isinstance(cell, str):
        return cell
    return None if parsed(feature, cell) is None else cell_text(cell)


def _run_onnx(content: bytes, model: ModelIR, rows: Rows) -> Answers:
    """Return the answers that onnxruntime gives for the rows."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # a refusal is an answer here, and nothing to log
    try:
        session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    except Exception as error:
        raise ArtifactError(f"onnxruntime cannot load it: {error!s:.{MAX_MESSAGE}}") from None
    features, inputs = input_features(model, "ONNX"), session.get_inputs()
    if len(inputs) != len(features):
        raise ArtifactError(f"it has {len(inputs)} inputs, and the model tests {len(features)}")
    feed = {}
    for feature, declared in zip(features, inputs, strict=True):
        cells = _typed_cells(feature, rows)
        if is_text(feature):
            column = np.array([cell or "" for cell in cells], object)
        else:
            column = np.array(cells, np.float64)
        feed[declared.name] = column.reshape(-1, 1)

    def answers(chosen: slice) -> Sequence[Answer | Refusal]:
        results = session.run(None, {name: column[chosen] for name, column in feed.items()})
        predictions = results[0].ravel().tolist()
        probabilities = results[1].tolist() if results[1:] else [()] * len(predictions)
        return [Answer(*each, ()) for each in zip(predictions, probabilities, strict=True)]

    found: list[Answer | Refusal] = []
    try:
        found += answers(slice(None))
    except Exception:  # one refused row fails the whole batch, so each is tried alone
        for row in range(rows.count):
            try:
                found += answers(slice(row, row + 1))
            except Exception as error:
                found.append(Refusal(str(error)[:MAX_MESSAGE]))
    return Answers.of(model.output, found)._replace(leaves=None)


def _run_pmml(text: str, model: ModelIR, rows: Rows) -> Answers:
    """Return the answers that JPMML gives for the rows."""
    features, output = input_features(model, "PMML"), model.output
    columns = {f.name: [_pmml_text(f, cell) for cell in _typed_cells(f, rows)] for f in features}
    wanted = [target_field(model), *probability_fields(model)]
    # In a process of its own, because a JVM cannot be unloaded from this one.
    with folder_of({"model.pmml": text, "run.py": render("verify/harness_pmml.py")}) as folder:
        request = pickle.dumps((columns, wanted))
        reply = output_lines([sys.executable, "run.py"], folder, request)
    labels = {text_of(label): label for label in output.labels}
    found: list[Answer | Refusal] = []
    for *results, error in pickle.loads(bytes.fromhex(reply[-1].decode())):
        if error is not None or results[0] is None:
            found.append(Refusal(str(error or "no result")[:MAX_MESSAGE]))
        else:
            prediction = labels.get(text_of(results[0]), results[0])
            found.append(Answer(prediction, tuple(results[1:]), ()))
    return Answers.of(output, found)._replace(leaves=None)


def _pmml_text(feature: Feature, value: Any) -> str | None:
    """Return a typed value as the text that an evaluator reads."""
    if value is None:
        return None
    if feature.kind is Kind.BOOLEAN and not isinstance(value, bool):
        return "neither"
    return field_value(feature, value)


def _why_no_onnx() -> str | None:
    return None if find_spec("onnx") and find_spec("onnxruntime") else "install treecc[onnx]"


def _why_no_pmml() -> str | None:
    return not_installed("java") if find_spec("jpmml_evaluator") else "install treecc[pmml]"


ONNX = Runner(_run_onnx, _why_no_onnx, reads_text=False)
PMML = Runner(_run_pmml, _why_no_pmml, reads_text=False)
