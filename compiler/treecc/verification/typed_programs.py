"""Running the C, Java and Go artifacts on their real toolchains.

Each is built with a harness that reads and writes plain ASCII words, which no platform's text mode
changes. It reads the number of rows, then each row's fields: `?` for a missing one, a number, or
for text its length and its code units. For each row it writes a line: nothing if the row is
refused, or else the number or `x` and the label's text in hex, the probabilities and the leaves.
"""

from __future__ import annotations

import json
import os
import re
import shlex
from functools import lru_cache, partial
from pathlib import Path

from treecc._support.templating import render
from treecc.backends.languages import c, go, java
from treecc.backends.languages.printer import pascal_case
from treecc.backends.languages.typed import Holds, TypedLanguage, field_names
from treecc.errors import TreeccError
from treecc.ir import Feature, ModelIR, Output, Value, ValueType
from treecc.ir.features import EXACT_INTEGERS
from treecc.ir.interpreter import Answer
from treecc.ir.parsing import parse_cell
from treecc.verification.artifacts import ArtifactError
from treecc.verification.programs import Runner, folder_of, not_installed, output_lines
from treecc.verification.reference import Answers, Refusal
from treecc.verification.samples import Rows

_C_FLAGS = ("-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror")
# javac ends before its own optimising compiler would pay off.
_JAVAC_FLAGS = ("-Xlint:all", "-Werror", "-J-XX:TieredStopAtLevel=1")
# Linking takes most of a build, and most of that goes on debugging tables.
_GO_FLAGS = ("-buildvcs=false", "-trimpath", "-ldflags=-s -w")
_UTF_8, _UTF_16 = "utf-8", "utf-16-be"


def _run_c(text: str, model: ModelIR, rows: Rows) -> Answers:
    prefix = _declared(r"^\} (\w+)_row;", text, "row")
    has_batch = f"{prefix}_predict_batch(" in text  # a file from version 0.1.0 has none
    harness = _harness("harness.c", c.C, model, prefix=prefix, has_batch=has_batch)
    files = {"model.c": text, "harness.c": harness}
    with folder_of(files) as folder:
        output_lines([*_c_compiler(), *_C_FLAGS, *files, "-o", "model", "-lm"], folder)
        return _answers([str(Path(folder, "model"))], folder, model, rows, _UTF_8)


def _run_java(text: str, model: ModelIR, rows: Rows) -> Answers:
    name = _declared(r"^public final class (\w+)", text, "class")
    package = found[1] if (found := re.search(r"^package ([\w.]+);", text, re.MULTILINE)) else ""
    harness = _harness("Harness.java", java.JAVA, model, name=name, package=package)
    files = {f"{name}.java": text, "TreeccHarness.java": harness}
    with folder_of(files) as folder:
        output_lines(["javac", *_JAVAC_FLAGS, "-d", "classes", *files], folder)
        command = ["java", "-cp", "classes", f"{package}.TreeccHarness".lstrip(".")]
        return _answers(command, folder, model, rows, _UTF_16)


def _run_go(text: str, model: ModelIR, rows: Rows) -> Answers:
    files = {
        "go.mod": "module check\n\ngo 1.18\n",
        # Under its own name it might be `main`, which cannot be imported.
        "model/model.go": re.sub(r"(?m)^package \w+", "package model", text, count=1),
        "harness.go": _harness("harness.go", go.GO, model, strict=", error) {" in text),
    }
    with folder_of(files) as folder:
        program = str(Path(folder, "check.exe"))
        output_lines(["go", "build", *_GO_FLAGS, "-o", program], folder)
        return _answers([program], folder, model, rows, _UTF_8)


def _c_compiler() -> list[str]:
    return shlex.split(os.environ.get("CC", ""), posix=os.name == "posix") or ["cc"]


def _declared(pattern: str, text: str, what: str) -> str:
    if not (found := re.search(pattern, text, re.MULTILINE)):
        raise ArtifactError(f"it does not declare the {what} that treecc writes")
    return found[1]


def _harness(name_of_file: str, language: TypedLanguage, model: ModelIR, **context: object) -> str:
    kinds = [pascal_case(Holds.of(feature).name) for feature in model.tested_features]
    return render(
        f"verify/{name_of_file}.jinja",
        fields=dict(zip(field_names(language, model), kinds, strict=True)),
        is_classifier=model.output.is_classifier,
        **context,
    )


def _answers(command: list[str], folder: str, model: ModelIR, rows: Rows, encoding: str) -> Answers:
    columns = []
    for feature in model.tested_features:
        words = partial(_words, feature, Holds.of(feature), encoding)
        repeating = words if feature.is_ordered else lru_cache(None, typed=True)(words)
        columns.append(map(repeating, rows.columns[feature.name]))
    request = "\n".join([str(rows.count), *map(" ".join, zip(*columns, strict=True))])
    lines = output_lines(command, folder, request.encode())
    return Answers.of(model.output, (_answer(model.output, encoding, line) for line in lines))


def _words(feature: Feature, held: Holds, encoding: str, cell: object) -> str:
    """The row is typed, so the caller parses numbers and dates. Text is passed as it is."""
    is_raw = isinstance(cell, str) and feature.value_type is ValueType.TEXT
    try:
        value = str(cell) if is_raw else parse_cell(feature, cell)
    except TreeccError:
        value = None  # harmless unless tested, and then the model itself refuses the row
    if value is None:
        return "?"
    if held is Holds.TEXT:
        is_code = isinstance(value, float) and value.is_integer()
        raw = str(int(value) if is_code else value).encode(encoding, "surrogatepass")
        pairs = zip(raw[::2], raw[1::2], strict=False)
        units = list(raw) if encoding == _UTF_8 else [256 * high + low for high, low in pairs]
        return " ".join(map(str, (len(units), *units)))
    if not (feature.is_ordered or value in feature.codes):
        value = _unseen_number(feature, value)
    return json.dumps(float(value))


def _unseen_number(feature: Feature, value: Value) -> float:
    """The value itself if its field can hold it, and otherwise another that is unseen."""
    if not isinstance(value, str) and abs(value) < EXACT_INTEGERS and value == int(value):
        return value
    return next(n for n in range(7777, 7778 + len(feature.codes)) if n not in feature.codes)


def _answer(output: Output, encoding: str, line: bytes) -> Answer | Refusal:
    if not line:
        return Refusal("refused")
    first, *words = line.decode().split()
    n_labels = len(output.labels)
    return Answer(
        _label(output, bytes.fromhex(first[1:]).decode(encoding, "surrogatepass"))
        if n_labels
        else float(first),
        tuple(map(float, words[:n_labels])),
        tuple(map(int, words[n_labels:])),
    )


def _label(output: Output, text: str) -> Value:
    """C gives a label as the training file spelt it; Java and Go print a typed one."""
    if text in (texts := output.label_texts):
        return output.labels[texts.index(text)]
    if output.label_type is ValueType.TEXT:
        return text
    try:
        label: Value = json.loads(text)
    except ValueError:
        return text
    return float(label) if output.label_type is ValueType.FLOAT else label


C = Runner(_run_c, lambda: not_installed(_c_compiler()[0]), reads_text=False)
JAVA = Runner(_run_java, partial(not_installed, "javac", "java"), reads_text=False)
GO = Runner(_run_go, partial(not_installed, "go"), reads_text=False)
