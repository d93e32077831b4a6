"""The registry of targets, which `compile`, `verify` and the command line all read."""

from __future__ import annotations

import inspect
import pkgutil
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

from treecc.errors import TreeccError, option_name, unknown_name

if TYPE_CHECKING:
    from treecc.ir import ModelIR


class Target(NamedTuple):
    """Code is named as "module:name" and imported on use, so one target does not load the rest."""

    emitter: str  # a function from a model, and keyword options, to text
    suffixes: tuple[str, ...] = ()  # of its files
    runner: str | None = None  # the `Runner` with which `verify` executes it; SQL has engines


TARGETS = {
    "python": Target("backends.languages.python:emit", (".py",), "verification.programs:PYTHON"),
    "sql": Target("backends.sql:emit", (".sql",)),
    "javascript": Target(
        "backends.languages.javascript:emit", (".js", ".mjs"), "verification.programs:JAVASCRIPT"
    ),
    "c": Target("backends.languages.c:emit", (".c",), "verification.typed_programs:C"),
    "java": Target("backends.languages.java:emit", (".java",), "verification.typed_programs:JAVA"),
    "go": Target("backends.languages.go:emit", (".go",), "verification.typed_programs:GO"),
    "excel": Target("backends.excel:emit", (".formula",), "verification.spreadsheets:EXCEL"),
    "json": Target("ir.model_json:dumps", (".json",)),
    "source": Target("backends.text.source:emit", (".tree",)),
    "dict": Target("backends.text.nested_dict:emit"),
    "rules": Target("backends.text.rules:emit", (".txt", ".md", ".csv")),
    "dot": Target("backends.diagram.dot:emit", (".dot", ".gv")),
    "mermaid": Target("backends.diagram.mermaid:emit", (".mmd",)),
    "svg": Target("backends.diagram.svg:emit", (".svg",)),
    "html": Target("backends.diagram.html:emit", (".html",)),
}
TARGET_BY_SUFFIX = {suffix: name for name, target in TARGETS.items() for suffix in target.suffixes}
RUNNABLE = tuple(name for name, target in TARGETS.items() if target.runner)
_MADE_FROM = {"schema": ["url", "like"]}  # by `reflection`, since no backend opens a database


def compile_model(model: ModelIR, target: str, **options: object) -> str:
    if target not in TARGETS:
        raise unknown_name("target", target, TARGETS)
    emit = pkgutil.resolve_name(f"treecc.{TARGETS[target].emitter}")
    check_options(emit, target, options)
    text: str = emit(model, **options)
    return text


def check_options(emit: Callable[..., object], target: str, options: Iterable[str]) -> None:
    """A target's options are the keyword-only parameters of the function that emits it."""
    accepted = inspect.getfullargspec(emit).kwonlyargs
    for option in options:
        if option not in accepted:
            public = (name for each in accepted for name in _MADE_FROM.get(each, [each]))
            takes = ", ".join(map(option_name, public)) or "no options"
            raise TreeccError(
                f"{option_name(option)} does not apply to target {target!r}, which takes {takes}"
            )
