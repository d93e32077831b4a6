"""The registry of targets, which `compile`, `verify` and the command line all read."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from treecc.backends import options
from treecc.errors import TreeccError, option_name, unknown_name

if TYPE_CHECKING:
    from pathlib import Path

    from treecc.ir import ModelIR
    from treecc.options.declarations import Declaration


@dataclass(frozen=True)
class Target:
    """One kind of output. Its code is named as "module:name", and imported only when it is used."""

    emitter: str  # a function from a model, and keyword options, to text or bytes
    suffixes: tuple[str, ...] = ()  # of its files
    options: Mapping[str, Declaration] = field(default_factory=dict)
    runner: str | None = None  # the `Runner` with which `verify` executes it; SQL has engines
    # Returns the defaults that follow from the name of the file that is being written.
    options_for_file: Callable[[Path], Mapping[str, object]] | None = None


def _class_named_like_file(path: Path) -> dict[str, object]:
    return {"class_name": path.stem}


def _class_named_like_capitalised_file(path: Path) -> dict[str, object]:
    """Return the file's name as the class's, if it looks like one. C# does not need them alike."""
    return {"class_name": path.stem} if path.stem[0].isupper() and path.stem.isalnum() else {}


def _rules_format_of_file(path: Path) -> dict[str, object]:
    formats = {".txt": "text", ".md": "markdown", ".csv": "csv"}
    return {"format": formats[path.suffix.lower()]}


TARGETS = {
    "python": Target(
        "backends.languages.python:emit",
        (".py",),
        options.STRICT | options.MINIMAL,
        "verification.programs:PYTHON",
    ),
    "numpy": Target(
        "backends.languages.numpy:emit", (), options.STRICT, "verification.programs:PYTHON"
    ),
    "sql": Target("backends.sql:emit", (".sql",), options.SQL),
    "javascript": Target(
        "backends.languages.javascript:emit",
        (".js", ".mjs"),
        options.STRICT | options.MINIMAL,
        "verification.programs:JAVASCRIPT",
    ),
    "typescript": Target(
        "backends.languages.typescript:emit",
        (".ts", ".mts"),
        options.STRICT | options.MINIMAL,
        "verification.programs:TYPESCRIPT",
    ),
    "c": Target("backends.languages.c:emit", (".c",), options.C, "verification.typed_programs:C"),
    # What the option `embedded` of "c" writes. It has an entry so that `verify` can name it.
    "embedded": Target(
        "backends.languages.embedded:emit",
        options=options.EMBEDDED_C,
        runner="verification.embedded:EMBEDDED",
    ),
    "java": Target(
        "backends.languages.java:emit",
        (".java",),
        options.STRICT | options.MINIMAL | options.PACKAGE | options.CLASS_NAME,
        "verification.typed_programs:JAVA",
        _class_named_like_file,
    ),
    "go": Target(
        "backends.languages.go:emit",
        (".go",),
        options.STRICT | options.MINIMAL | options.PACKAGE,
        "verification.typed_programs:GO",
    ),
    "rust": Target(
        "backends.languages.rust:emit",
        (".rs",),
        options.STRICT | options.MINIMAL,
        "verification.typed_programs:RUST",
    ),
    "csharp": Target(
        "backends.languages.csharp:emit",
        (".cs",),
        options.STRICT | options.MINIMAL | options.PACKAGE | options.CLASS_NAME,
        "verification.typed_programs:CSHARP",
        _class_named_like_capitalised_file,
    ),
    "excel": Target(
        "backends.excel:emit", (".formula",), options.EXCEL, "verification.spreadsheets:EXCEL"
    ),
    "onnx": Target(
        "backends.interchange.onnx:emit", (".onnx",), options.ONNX, "verification.interchange:ONNX"
    ),
    "pmml": Target(
        "backends.interchange.pmml:emit",
        (".pmml",),
        options.STRICT,
        "verification.interchange:PMML",
    ),
    "json": Target("ir.model_json:dumps", (".json",)),
    "source": Target("backends.text.source:emit", (".tree",)),
    "dict": Target("backends.text.nested_dict:emit", options=options.TREE),
    "rules": Target(
        "backends.text.rules:emit",
        (".txt", ".md", ".csv"),
        options.RULES,
        options_for_file=_rules_format_of_file,
    ),
    "dot": Target("backends.diagram.dot:emit", (".dot", ".gv"), options.PICTURE),
    "mermaid": Target("backends.diagram.mermaid:emit", (".mmd",), options.PICTURE),
    "svg": Target("backends.diagram.svg:emit", (".svg",), options.PICTURE),
    "html": Target("backends.diagram.html:emit", (".html",), options.REPORT),
}
TARGET_BY_SUFFIX = {suffix: name for name, target in TARGETS.items() for suffix in target.suffixes}
RUNNABLE = tuple(name for name, target in TARGETS.items() if target.runner)


def compile_model(model: ModelIR, target: str, **keywords: object) -> Any:
    """Return `model` in the named target, with its options: text, or for ONNX bytes."""
    if target not in TARGETS:
        raise unknown_name("target", target, TARGETS)
    # The schema is what the options `url` and `like` have been turned into.
    check_options(target, (name for name in keywords if (target, name) != ("sql", "schema")))
    emit = pkgutil.resolve_name(f"treecc.{TARGETS[target].emitter}")
    return emit(model, **keywords)


def check_options(target: str, keywords: Iterable[str]) -> None:
    """Refuse any option that the target does not take."""
    accepted = TARGETS[target].options
    for keyword in keywords:
        if keyword not in accepted:
            takes = ", ".join(map(option_name, accepted)) or "no options"
            raise TreeccError(
                f"{option_name(keyword)} does not apply to target {target!r}, which takes {takes}"
            )
