"""What runs a program, and the runners for those that read raw cells: Python and JavaScript."""

from __future__ import annotations

import json
import math
import pkgutil
import shutil
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import Decimal
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from treecc._support.templating import render
from treecc.backends import TARGETS
from treecc.ir import ModelIR, Value, ValueType
from treecc.ir.features import EXACT_INTEGERS
from treecc.ir.interpreter import Answer
from treecc.verification.artifacts import ArtifactError
from treecc.verification.reference import Answers, Refusal
from treecc.verification.samples import Rows

_MAX_MESSAGE = 1_000
# `explain` words every test of every tree, so after some rows its own source of leaves is asked.
_ROWS_EXPLAINED, _PATHS_EXPLAINED = 200, 2_000


class Runner(NamedTuple):
    # From the artifact's text; raises ArtifactError if that does not run. The model is there for
    # column names and types: a runner never predicts with it.
    run: Callable[[Any, ModelIR, Rows], Answers]
    unavailable: Callable[[], str | None] = lambda: None  # why it cannot run on this machine
    reads_text: bool = True


def runner_for(target: str) -> Runner:
    runner: Runner = pkgutil.resolve_name(f"treecc.{TARGETS[target].runner}")
    return runner


def not_installed(*programs: str) -> str | None:
    return next((f"{name} is not installed" for name in programs if not shutil.which(name)), None)


@contextmanager
def folder_of(files: Mapping[str, str]) -> Iterator[str]:
    with TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_bytes(text.encode())
        yield folder


def output_lines(command: Sequence[str], folder: str, stdin: bytes = b"") -> list[bytes]:
    finished = subprocess.run(command, cwd=folder, input=stdin, capture_output=True, check=False)
    if finished.returncode:
        message = finished.stderr.decode(errors="replace").strip()[:_MAX_MESSAGE]
        raise ArtifactError(f"{command[0]} ended with status {finished.returncode}: {message}")
    return finished.stdout.splitlines()


def _run_python(text: str, model: ModelIR, rows: Rows) -> Answers:
    module: dict[str, Any] = {"__name__": "predict"}
    try:
        exec(compile(text, "predict.py", "exec"), module)
    except Exception as error:
        raise ArtifactError(f"predict.py does not load: {error!r}") from error
    if "explain" not in module:  # a minimal file
        return Answers([_prediction(module, row) for row in rows])
    if "find_leaves" in module:
        module["find_leaves"] = _once_a_row(module["find_leaves"])
    n_explained = min(_ROWS_EXPLAINED, math.ceil(_PATHS_EXPLAINED / len(model.trees)))
    answers = (
        _python_answer(module, model, row, explain=position < n_explained)
        for position, row in enumerate(rows)
    )
    return Answers.of(model.output, answers)


def _prediction(module: dict[str, Any], row: object) -> object:
    try:
        return module["predict"](row)
    except Exception as error:
        return Refusal(f"{type(error).__name__}: {error}")


def _python_answer(
    module: dict[str, Any], model: ModelIR, row: object, *, explain: bool
) -> Answer | Refusal:
    labels = model.output.labels
    try:
        prediction = module["predict"](row)
        probabilities = module["predict_proba"](row) if labels else {}
        if not explain and "find_leaves" in module:
            leaves = [leaf for _, leaf in module["find_leaves"](row)]
        elif not explain and "MODEL_ID" in module:  # older files have another kind of `tree`
            leaves = [module["tree"](row)[1]]
        else:
            leaf = module["explain"](row)["leaf"]
            leaves = leaf if isinstance(leaf, list) else [leaf]
        return Answer(prediction, tuple(probabilities[label] for label in labels), tuple(leaves))
    except Exception as error:
        return Refusal(f"{type(error).__name__}: {error}")


def _once_a_row(find_leaves: Callable[[object], object]) -> Callable[[object], object]:
    """Spares an ensemble from walking all its trees again for each question about one row."""
    last_row = leaves = None

    def remembering(row: object) -> object:
        nonlocal last_row, leaves
        if row is not last_row:
            leaves, last_row = find_leaves(row), row
        return leaves

    return remembering


def _run_javascript(text: str, model: ModelIR, rows: Rows) -> Answers:
    columns = [(name, list(map(_as_json, cells))) for name, cells in rows.columns.items()]
    request = json.dumps({"columns": columns, "count": rows.count}).encode()
    harness = render("verify/harness.mjs")
    with folder_of({"model.mjs": text, "harness.mjs": harness}) as folder:
        lines = output_lines(["node", "harness.mjs"], folder, request)
    return Answers.of(model.output, (_javascript_answer(model, line) for line in lines))


def _as_json(cell: object) -> object:
    if isinstance(cell, float | Decimal):
        number = float(cell)
        return number if math.isfinite(number) else ["Number", json.dumps(number)]
    if isinstance(cell, int):
        return cell if abs(cell) < EXACT_INTEGERS else ["BigInt", str(cell)]
    # A Date has no microseconds, and no way to be without a time zone.
    return None if cell is None else str(cell)


def _javascript_answer(model: ModelIR, line: bytes) -> Answer | Refusal:
    result = json.loads(line)
    if isinstance(result, str):
        return Refusal(result)
    (kind, text), probabilities, leaves = result
    prediction = _javascript_value(kind, text, model.output.label_type)
    return Answer(prediction, tuple(probabilities), tuple(leaves))


def _javascript_value(kind: str, text: str, expected: ValueType) -> Value:
    """JavaScript has one type for 1 and 1.0, so there the model's own type decides."""
    if kind == "boolean":
        return text == "true"
    if kind not in ("number", "bigint"):
        return text
    return (
        int(text) if expected is ValueType.INTEGER and text.lstrip("-").isdigit() else float(text)
    )


PYTHON = Runner(_run_python)
JAVASCRIPT = Runner(_run_javascript, partial(not_installed, "node"))
