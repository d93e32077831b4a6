"""Runs programs in the statically typed languages on their real toolchains.

Each is built with a harness that reads and writes plain ASCII words, which no platform's text mode
changes. It reads the number of rows, then each row's tested fields: `?` for a missing one, a
number, or for text its length and its code units. For each row it writes a line, which is empty if
the row is refused. Otherwise it holds the number, or `x` and the label's text in hex, and then,
unless the program is minimal, the probabilities and the leaves.
"""

from __future__ import annotations

import json
import os
import re
import shlex
from functools import partial
from pathlib import Path

from treecc._support.templating import render
from treecc.backends.languages import c, csharp, go, java, rust
from treecc.backends.languages.printer import pascal_case
from treecc.backends.languages.typed import TypedLanguage, field_names
from treecc.backends.languages.typed_row import ColumnType, column_type
from treecc.errors import TreeccError
from treecc.ir import Feature, ModelIR, Output, Value, ValueType
from treecc.ir.features import EXACT_INTEGERS
from treecc.ir.interpreter import Answer
from treecc.ir.parsing import parse_cell
from treecc.verification import dotnet
from treecc.verification.artifacts import ArtifactError
from treecc.verification.programs import Runner, folder_of, not_installed, output_lines
from treecc.verification.reference import Answers, Refusal
from treecc.verification.samples import Rows

C_FLAGS = ("-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror")
# javac ends before its own optimising compiler would pay off.
_JAVAC_FLAGS = ("-Xlint:all", "-Werror", "-J-XX:TieredStopAtLevel=1")
# Linking takes most of a build, and most of that goes on debugging tables.
_GO_FLAGS = ("-buildvcs=false", "-trimpath", "-ldflags=-s -w")
_RUST_FLAGS = ("--edition=2021", "-Dwarnings", "-Cstrip=symbols")
_UTF_8, _UTF_16 = "utf-8", "utf-16-be"


def _run_c(text: str, model: ModelIR, rows: Rows) -> Answers:
    prefix = c_prefix(text)
    minimal = f"\nint {prefix}_leaves(" not in text
    has_batch = f"\nsize_t {prefix}_predict_batch(" in text  # a minimal file has none
    harness = _harness("harness.c", c.C, model, minimal, prefix=prefix, has_batch=has_batch)
    files = {"model.c": text, "harness.c": harness}
    with folder_of(files) as folder:
        output_lines([*c_compiler(), *C_FLAGS, *files, "-o", "model", "-lm"], folder)
        return _answers([str(Path(folder, "model"))], folder, model, rows, _UTF_8, minimal)


def _run_java(text: str, model: ModelIR, rows: Rows) -> Answers:
    name = _declared_name(r"^public final class (\w+)", text, "class")
    declaration = re.search(r"^package ([\w.]+);", text, re.MULTILINE)
    package = declaration[1] if declaration else ""
    minimal = "\n    public static long[] leaves(" not in text
    harness = _harness("Harness.java", java.JAVA, model, minimal, name=name, package=package)
    files = {f"{name}.java": text, "TreeccHarness.java": harness}
    with folder_of(files) as folder:
        output_lines(["javac", *_JAVAC_FLAGS, "-d", "classes", *files], folder)
        command = ["java", "-cp", "classes", f"{package}.TreeccHarness".lstrip(".")]
        return _answers(command, folder, model, rows, _UTF_16, minimal)


def _run_go(text: str, model: ModelIR, rows: Rows) -> Answers:
    minimal = "\nfunc Leaves(" not in text
    strict = "\nfunc Predict(row Row) (" in text
    files = {
        "go.mod": "module check\n\ngo 1.18\n",
        # Under its own name it might be `main`, which cannot be imported.
        "model/model.go": re.sub(r"(?m)^package \w+", "package model", text, count=1),
        "harness.go": _harness("harness.go", go.GO, model, minimal, strict=strict),
    }
    with folder_of(files) as folder:
        program = str(Path(folder, "check.exe"))
        output_lines(["go", "build", *_GO_FLAGS, "-o", program], folder)
        return _answers([program], folder, model, rows, _UTF_8, minimal)


def _run_rust(text: str, model: ModelIR, rows: Rows) -> Answers:
    minimal = "\npub fn leaves(" not in text
    strict = "\npub fn predict(row: &Row) -> Result<" in text
    harness = _harness("harness.rs", rust.RUST, model, minimal, strict=strict)
    with folder_of({"model.rs": text, "harness.rs": harness}) as folder:
        program = str(Path(folder, "check.exe"))
        output_lines(["rustc", *_RUST_FLAGS, "harness.rs", "-o", program], folder)
        return _answers([program], folder, model, rows, _UTF_8, minimal)


def _run_csharp(text: str, model: ModelIR, rows: Rows) -> Answers:
    name = _declared_name(r"^public static class (\w+)", text, "class")
    namespace = re.search(r"^namespace ([\w.]+);", text, re.MULTILINE)
    full_name = f"{namespace[1]}.{name}" if namespace else name
    minimal = "\n    public static long[] Leaves(" not in text
    harness = _harness("Harness.cs", csharp.CSHARP, model, minimal, name=full_name)
    files = {"Model.cs": text, "Harness.cs": harness}
    with folder_of(files) as folder:
        return _answers(dotnet.build(folder, files), folder, model, rows, _UTF_16, minimal)


def c_compiler() -> list[str]:
    """Return the command that compiles C: the words of $CC, or else `cc`."""
    return shlex.split(os.environ.get("CC", ""), posix=os.name == "posix") or ["cc"]


def c_prefix(text: str) -> str:
    """Return what the public names of a generated C file start with."""
    return _declared_name(r"^\} (\w+)_row;", text, "row")


def _declared_name(pattern: str, text: str, what: str) -> str:
    """Return the name that `pattern` captures in a program, or fail the check if there is none."""
    declaration = re.search(pattern, text, re.MULTILINE)
    if declaration is None:
        raise ArtifactError(f"it does not declare the {what} that treecc writes")
    return declaration[1]


def _harness(
    file_name: str, language: TypedLanguage, model: ModelIR, minimal: bool, **context: object
) -> str:
    """Return the source of the harness that calls a program."""
    names = field_names(language, model)
    types = {names[f.name]: pascal_case(column_type(f).name) for f in model.tested_features}
    return render(
        f"verify/{file_name}.jinja",
        fields=types,
        is_classifier=model.output.is_classifier,
        minimal=minimal,
        **context,
    )


def _answers(
    command: list[str], folder: str, model: ModelIR, rows: Rows, encoding: str, minimal: bool
) -> Answers:
    """Run a built harness on the rows, and return what it answers."""
    columns = []
    for feature in model.tested_features:
        encode = partial(_encode_cell, feature, column_type(feature), encoding)
        columns.append(rows.converted(feature.name, encode))
    request = "\n".join([str(rows.count), *map(" ".join, zip(*columns, strict=True))])
    lines = output_lines(command, folder, request.encode())
    answers = Answers.of(model.output, (_parse_answer(model.output, encoding, x) for x in lines))
    return Answers(answers.predictions) if minimal else answers


def _encode_cell(feature: Feature, field_type: ColumnType, encoding: str, cell: object) -> str:
    """Return a cell as a harness reads it. Like any caller, this parses numbers and dates first."""
    is_raw_text = isinstance(cell, str) and feature.value_type is ValueType.TEXT
    try:
        value = str(cell) if is_raw_text else parse_cell(feature, cell)
    except TreeccError:
        value = None  # harmless unless tested, and then the model itself refuses the row
    if value is None:
        return "?"
    if field_type is ColumnType.TEXT:
        is_whole = isinstance(value, float) and value.is_integer()
        units = _code_units(str(int(value) if is_whole else value), encoding)
        return " ".join(map(str, (len(units), *units)))
    if not (feature.is_ordered or value in feature.codes):
        value = _unseen_number(feature, value)
    return json.dumps(float(value))


def _code_units(text: str, encoding: str) -> list[int]:
    """Return the bytes of text in UTF-8, or its 16-bit units in UTF-16."""
    raw = text.encode(encoding, "surrogatepass")
    if encoding == _UTF_8:
        return list(raw)
    return [256 * high + low for high, low in zip(raw[::2], raw[1::2], strict=True)]


def _unseen_number(feature: Feature, value: Value) -> float:
    """Return an unseen category if its field can hold it, or else another that is unseen."""
    if not isinstance(value, str) and abs(value) < EXACT_INTEGERS and value == int(value):
        return value
    return next(n for n in range(7777, 7778 + len(feature.codes)) if n not in feature.codes)


def _parse_answer(output: Output, encoding: str, line: bytes) -> Answer | Refusal:
    """Return the answer in one line of a harness's output."""
    if not line:
        return Refusal("refused")
    first, *words = line.decode().split()
    n_labels = len(output.labels)
    prediction: Value
    if n_labels:
        label_text = bytes.fromhex(first.removeprefix("x")).decode(encoding, "surrogatepass")
        prediction = _parse_label(output, label_text)
    else:
        prediction = float(first)
    probabilities = tuple(map(float, words[:n_labels]))
    return Answer(prediction, probabilities, tuple(map(int, words[n_labels:])))


def _parse_label(output: Output, text: str) -> Value:
    """Return the label that a program printed. C spells it as the training file did."""
    if text in output.label_texts:
        return output.labels[output.label_texts.index(text)]
    if output.label_type is ValueType.TEXT:
        return text
    try:
        label: Value = json.loads(text)
    except ValueError:
        return text
    return float(label) if output.label_type is ValueType.FLOAT else label


C = Runner(_run_c, lambda: not_installed(c_compiler()[0]), reads_text=False)
JAVA = Runner(_run_java, partial(not_installed, "javac", "java"), reads_text=False)
GO = Runner(_run_go, partial(not_installed, "go"), reads_text=False)
RUST = Runner(_run_rust, partial(not_installed, "rustc"), reads_text=False)
CSHARP = Runner(_run_csharp, dotnet.unavailable, reads_text=False)
