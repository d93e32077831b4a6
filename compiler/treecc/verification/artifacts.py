"""The texts that get checked: compiled afresh, or read from the user's files."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from treecc.backends import RUNNABLE, TARGET_BY_SUFFIX, compile_model
from treecc.backends.sql.dialects import DIALECTS
from treecc.errors import TreeccError, option
from treecc.explain.sizes import size_in_leaves
from treecc.ir import ModelIR

# Past these, an ensemble's SQL runs to many megabytes, and SQLite takes seconds to start a query.
_MAX_LEAVES_IN_SQL, _MAX_VALUES_IN_SQL = 60_000, 600_000

_SUFFIXES = {
    suffix: name for suffix, name in TARGET_BY_SUFFIX.items() if name in (*RUNNABLE, "sql")
}
_COMMENTS = r"(?:\s|--[^\n]*+|/\*.*?\*/)*+"
_NAME = r"""(?:[\w.$#-]|"[^"]*"|`[^`]*`|\[[^]]*\])++"""
_STATEMENT = re.compile(
    rf"""{_COMMENTS}
    (?:DROP\s+VIEW\s+(?:IF\s+EXISTS\s+)?{_NAME}\s*;{_COMMENTS})?
    (?:CREATE\s+(?:\w+\s+){{0,3}}?VIEW\s+(?:IF\s+NOT\s+EXISTS\s+)?{_NAME}\s+AS\b{_COMMENTS})?
    (?P<select>(?:SELECT|WITH)\b.*)""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_OTHER_STATEMENT = re.compile(
    _COMMENTS + r"(?:\{[%#]|(?:CREATE|DROP|INSERT|UPDATE|DELETE)\s)", re.IGNORECASE | re.DOTALL
)
# C for microcontrollers is included where it is used. Ordinary C exports this function.
_EMBEDDED_PREDICT = re.compile(r"\bstatic\s+inline\s+(?:int|float)\s+\w+_predict\s*\(")
_MACRO = re.compile(r"^\s*\{%-?\s*macro\s+(\w+)", re.MULTILINE)


class ArtifactError(TreeccError):
    """The engine rejected the artifact as a whole, which fails the check."""


class Artifact(NamedTuple):
    """A piece of generated code, and what it should return."""

    name: str
    target: str
    # Bytes for ONNX. For SQL, a bare expression or, to run on the user's table, a SELECT or a view.
    text: Any
    dialect: str | None = None
    strict: bool = False
    returns: str = "label"  # for SQL; a program gives all it has
    label: object = None  # whose probability, if the user says that it gives only one


def compiled(model: ModelIR, name: str, strict: bool, **fitting: object) -> list[Artifact]:
    """Return every artifact of a program target or SQL dialect. `fitting` is more SQL options."""
    if name not in DIALECTS:
        return [Artifact(name, name, compile_model(model, name, strict=strict), None, strict)]
    wanted = {"label": name}
    if model.output.is_classifier:
        wanted["probabilities"] = f"{name}, probabilities"
    if len(model.trees) == 1:
        wanted["leaf"] = f"{name}, leaf"
    artifacts = []
    for returns, title in wanted.items():
        text = compile_model(model, "sql", dialect=name, returns=returns, strict=strict, **fitting)
        artifacts.append(Artifact(title, "sql", text, name, strict, returns))
    return artifacts


def check_sql_size(model: ModelIR, way_out: str) -> None:
    """Refuse an ensemble whose SQL is too large to write unasked. `way_out` says how to ask."""
    is_large = model.n_leaves > _MAX_LEAVES_IN_SQL or model.n_summed_values > _MAX_VALUES_IN_SQL
    if is_large and not model.is_single_tree:
        raise TreeccError(
            f"with {size_in_leaves(model)}, each query would take seconds to start; "
            f"{way_out} all the same"
        )


def select_in(sql: str) -> str | None:
    """Return the query of a SELECT or a CREATE VIEW, or None for a bare expression."""
    statement = _STATEMENT.match(sql)
    return statement and re.sub(r";(\s|--[^\n]*+)*+\Z", "", statement["select"])


def is_file_name(name: str | os.PathLike[str]) -> bool:
    """Return whether `name` is that of a file. Otherwise it may be a view's."""
    return Path(name).suffix.lower() in _SUFFIXES or Path(name).is_file()


def from_file(
    path: str | os.PathLike[str],
    dialect: str | None = None,
    strict: bool = False,
    returns: str = "label",
) -> Artifact:
    """Read an artifact. Its suffix gives the target, and a name like x.sqlite.sql the dialect."""
    file = Path(path)
    target = _SUFFIXES.get(file.suffix.lower())
    if target is None:
        raise TreeccError(f"cannot run {str(file)!r}: its suffix is none of {', '.join(_SUFFIXES)}")
    try:
        content = file.read_bytes()
        text: Any = content if target == "onnx" else content.decode("utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise TreeccError(f"cannot read {str(file)!r}: {reason}") from None
    if target == "c" and _EMBEDDED_PREDICT.search(text):
        target = "embedded"
    if target != "sql":
        return Artifact(str(file), target, text, None, strict)
    if _MACRO.search(text):
        text = _expanded_macro(text, file)
    if select_in(text) is None and _OTHER_STATEMENT.match(text):
        raise TreeccError(f"{str(file)!r} is not an expression, a SELECT, a view or a macro")
    named = file.stem.rpartition(".")[2]
    dialect = dialect or (named if named in DIALECTS else None)
    if dialect is None:
        raise TreeccError(f"say which engine {str(file)!r} is for, with {option('dialect')}")
    return Artifact(str(file), target, text, dialect, strict, returns)


def _expanded_macro(text: str, file: Path) -> str:
    """Return the SQL that a file's one dbt macro gives when it is called without arguments."""
    from jinja2 import StrictUndefined, TemplateError
    from jinja2.sandbox import SandboxedEnvironment

    name, *others = _MACRO.findall(text)
    if others:
        raise TreeccError(f"{str(file)!r} has several macros; put the model's in a file of its own")
    try:
        template = SandboxedEnvironment(undefined=StrictUndefined).from_string(text)
        return str(getattr(template.module, name)())
    except (TemplateError, AttributeError, TypeError) as error:
        raise TreeccError(f"cannot expand the macro in {str(file)!r}: {error}") from None
