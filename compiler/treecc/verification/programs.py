"""Runs generated programs. It has the runners of Python, numpy, JavaScript and TypeScript."""

from __future__ import annotations

import json
import math
import pkgutil
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import Decimal
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecc._support.templating import render
from treecc.backends import TARGETS
from treecc.ir import ModelIR, Value, ValueType
from treecc.ir.features import EXACT_INTEGERS
from treecc.ir.interpreter import Answer
from treecc.verification.artifacts import ArtifactError
from treecc.verification.reference import Answers, Refusal
from treecc.verification.samples import UNREADABLE, Rows, Sample, parsed

MAX_MESSAGE = 1_000  # characters of an engine's error that a report quotes
# `explain` is slow on an ensemble, so it is asked for the leaves of the first rows alone.
_MAX_ROWS_EXPLAINED = 200
_MAX_PATHS_EXPLAINED = 2_000
_TSC = ("tsc", "--strict", "--target", "es2022", "--module", "es2022", "--skipLibCheck")


class Runner(NamedTuple):
    """How `verify` executes the files of one target."""

    # Takes the file's content, and raises ArtifactError if that does not run. The model is there
    # for column names and types: a runner never predicts with it.
    run: Callable[[Any, ModelIR, Rows], Answers]
    unavailable: Callable[[], str | None] = lambda: None  # why it cannot run on this machine
    reads_text: bool = True
    # Rounds a sample's cells to what the target's inputs can hold, if that is less than a double.
    round_sample: Callable[[ModelIR, Sample], Sample] = lambda model, sample: sample
    is_single_precision: bool = False  # its answers are 32-bit floats


def runner_for(target: str) -> Runner:
    """Return the runner that the registry of targets names, importing it if need be."""
    runner: Runner = pkgutil.resolve_name(f"treecc.{TARGETS[target].runner}")
    return runner


def not_installed(*programs: str) -> str | None:
    """Return a message that names the first program which is not on the PATH, if there is one."""
    return next((f"{name} is not installed" for name in programs if not shutil.which(name)), None)


@contextmanager
def folder_of(files: Mapping[str, str]) -> Iterator[str]:
    """Yield the path of a temporary folder that holds these files."""
    with TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_bytes(text.encode())
        yield folder


def output_lines(command: Sequence[str], folder: str, stdin: bytes = b"") -> list[bytes]:
    """Run a command and return the lines that it prints. Raise ArtifactError if it fails."""
    finished = subprocess.run(command, cwd=folder, input=stdin, capture_output=True, check=False)
    if finished.returncode:
        printed = finished.stderr or finished.stdout
        message = printed.decode(errors="replace").strip()[:MAX_MESSAGE]
        raise ArtifactError(f"{command[0]} ended with status {finished.returncode}: {message}")
    return finished.stdout.splitlines()


def _run_python(text: str, model: ModelIR, rows: Rows) -> Answers:
    """Return the answers of predict.py, or of the numpy module, which has the same suffix."""
    module: dict[str, Any] = {"__name__": "predict"}
    try:
        exec(compile(text, "predict.py", "exec"), module)
    except Exception as error:
        raise ArtifactError(f"predict.py does not load: {error!r}") from error
    if "read_blocks" in module:
        return _numpy_answers(module, model, rows)
    if "explain" not in module:  # a minimal file
        return Answers([_prediction(module, row) for row in rows])
    if "find_leaves" in module:
        module["find_leaves"] = _once_a_row(module["find_leaves"])
    n_explained = min(_MAX_ROWS_EXPLAINED, math.ceil(_MAX_PATHS_EXPLAINED / len(model.trees)))
    answers = (
        _python_answer(module, model, row, explain=position < n_explained)
        for position, row in enumerate(rows)
    )
    return Answers.of(model.output, answers)


def _prediction(module: dict[str, Any], row: object) -> object:
    """Return what `predict` gives for a row, or a Refusal if it raises."""
    try:
        return module["predict"](row)
    except Exception as error:
        return Refusal(f"{type(error).__name__}: {error}")


def _python_answer(
    module: dict[str, Any], model: ModelIR, row: object, *, explain: bool
) -> Answer | Refusal:
    """Return all that predict.py says of a row. With `explain`, that function gives the leaves."""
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
    """Return `find_leaves` with a cache of the last row, since each row is asked about thrice."""
    last_row = leaves = None

    def remembering(row: object) -> object:
        nonlocal last_row, leaves
        if row is not last_row:
            leaves, last_row = find_leaves(row), row
        return leaves

    return remembering


def _numpy_answers(module: dict[str, Any], model: ModelIR, rows: Rows) -> Answers:
    """Return the answers of the numpy module.

    One refused row makes it refuse the whole table, so a refused table is halved and tried again.
    """
    predictions: list[object] = [None] * rows.count
    probabilities: list[object] = [()] * rows.count
    columns = rows.columns or {"": [None] * rows.count}  # a table needs a column to have a length
    # Rows with an unreadable cell go one by one, which saves most of that halving.
    is_suspect = np.zeros(rows.count, np.bool_)
    for feature in model.tested_features:
        if feature.is_ordered:
            values = rows.converted(feature.name, partial(parsed, feature))
            is_suspect |= np.array([value is UNREADABLE for value in values], np.bool_)
    batches: list[list[int]] = [np.flatnonzero(~is_suspect).tolist()]
    batches += [[row] for row in np.flatnonzero(is_suspect).tolist()]
    while batches:
        batch = batches.pop()
        table = {name: _as_array([cells[row] for row in batch]) for name, cells in columns.items()}
        try:
            found = module["predict"](table).tolist()
            shares = module["predict_proba"](table) if model.output.labels else [()] * len(batch)
        except Exception as error:
            if len(batch) > 1:
                middle = len(batch) // 2
                batches += [batch[:middle], batch[middle:]]
                continue
            found = [Refusal(f"{type(error).__name__}: {error}")] * len(batch)
            shares = [()] * len(batch)
        for position, prediction, its_shares in zip(batch, found, shares, strict=True):
            predictions[position], probabilities[position] = prediction, tuple(its_shares)
    return Answers(predictions, probabilities if model.output.labels else None)


def _as_array(cells: Sequence[object]) -> NDArray[Any]:
    """Return cells as an array of floats if they are all floats or None, and else of objects."""
    is_numeric = all(cell is None or type(cell) is float for cell in cells)
    return np.array(cells, float if is_numeric else object)


def _run_typescript(text: str, model: ModelIR, rows: Rows) -> Answers:
    """Compile the module with strict type checks, and return the answers of the result."""
    with folder_of({"model.mts": text}) as folder:
        output_lines([*_TSC, "model.mts"], folder)
        compiled = Path(folder, "model.mjs").read_bytes().decode()
    return _run_javascript(compiled, model, rows)


def _run_javascript(text: str, model: ModelIR, rows: Rows) -> Answers:
    """Return the module's answers, from Node."""
    columns = [(name, list(map(_as_json, cells))) for name, cells in rows.columns.items()]
    request = json.dumps({"columns": columns, "count": rows.count}).encode()
    harness = render("verify/harness.mjs")
    with folder_of({"model.mjs": text, "harness.mjs": harness}) as folder:
        lines = output_lines(["node", "harness.mjs"], folder, request)
    answers = Answers.of(model.output, (_javascript_answer(model, line) for line in lines))
    is_minimal = not re.search(r"^export function explain\(", text, re.MULTILINE)
    return Answers(answers.predictions) if is_minimal else answers


def _as_json(cell: object) -> object:
    """Return a cell as the harness takes it. What JSON cannot hold is a list of type and text."""
    if isinstance(cell, float | Decimal):
        number = float(cell)
        return number if math.isfinite(number) else ["Number", json.dumps(number)]
    if isinstance(cell, int):
        return cell if abs(cell) < EXACT_INTEGERS else ["BigInt", str(cell)]
    # A Date has no microseconds, and no way to be without a time zone.
    return None if cell is None else str(cell)


def _javascript_answer(model: ModelIR, line: bytes) -> Answer | Refusal:
    """Return the answer in a line that the harness printed. A string there is an error."""
    result = json.loads(line)
    if isinstance(result, str):
        return Refusal(result)
    (kind, text), probabilities, leaves = result
    prediction = _javascript_value(kind, text, model.output.label_type)
    return Answer(prediction, tuple(probabilities), tuple(leaves))


def _javascript_value(kind: str, text: str, expected: ValueType) -> Value:
    """Return a prediction from its JavaScript type and text. `expected` tells 1 from 1.0."""
    if kind == "boolean":
        return text == "true"
    if kind not in ("number", "bigint"):
        return text
    is_whole = expected is ValueType.INTEGER and text.lstrip("-").isdigit()
    return int(text) if is_whole else float(text)


PYTHON = Runner(_run_python)
JAVASCRIPT = Runner(_run_javascript, partial(not_installed, "node"))
TYPESCRIPT = Runner(_run_typescript, partial(not_installed, "node", "tsc"))
