"""The files that `build` keeps in its folder. They always come from one and the same model."""

from __future__ import annotations

import logging
import re
from collections.abc import Sequence
from pathlib import Path

from treecc._support.files import remove_abandoned_drafts
from treecc.backends import compile_model
from treecc.backends.sql.dialects import DIALECTS
from treecc.cli.outputs import write_together
from treecc.errors import TreeccError, unknown_name
from treecc.ir import ModelIR
from treecc.verification.artifacts import Artifact, check_sql_size

_log = logging.getLogger("treecc")

# What the start of each file holds, in this and earlier versions.
_MODEL_HEADER = re.compile(r'\A\{\s*"format":\s*\d+,\s*"(id|origin)":')
_CODE_HEADER = re.compile(r"(?i)(compiled|generated)\s+by\s+treecc")
_HEADERS = {
    "model.json": _MODEL_HEADER,
    "predict.py": _CODE_HEADER,
    "tree.dot": _CODE_HEADER,
    "tree.html": re.compile(r'<meta name="generator" content="treecc|href="data:,">\s<title>Tree '),
}
_HEADER_CHARACTERS = 10_000
_SQL_COMMENTS = re.compile(r"(\s*(--.*|/\*(?s:.*?)\*/))*\s*")
_SQL_STATEMENT = re.compile(r"(?i)(select|with|create|insert|update|merge|drop)\b|\{[{%#]")


class Bundle:
    """The files of one build: those that are always written, and SQL for each dialect."""

    def __init__(self, folder: Path, dialects: Sequence[str]) -> None:
        for dialect in dialects:
            if dialect not in DIALECTS:
                raise unknown_name("dialect", dialect, DIALECTS)
        if not next(path for path in (folder, *folder.parents) if path.exists()).is_dir():
            raise TreeccError(f"cannot write into {str(folder)!r}: it is not a folder")
        self._folder = folder
        self.left_out: dict[str, str] = {}  # by file, the reason
        self._essential = {"model.json", "predict.py", *map(_sql_name, dialects)}
        # SQL from an earlier build would go on giving the earlier model's answers.
        self._earlier_sql = [dialect for dialect in DIALECTS if self._is_our_sql(dialect)]
        written = ("sqlite", *dialects, *self._earlier_sql)
        # By file name, the target and its SQL dialect.
        self._targets: dict[str, tuple[str, str | None]] = {
            "model.json": ("json", None),
            "predict.py": ("python", None),
            **{_sql_name(dialect): ("sql", dialect) for dialect in written},
            "tree.dot": ("dot", None),
            "tree.html": ("html", None),
        }

    @property
    def paths(self) -> list[Path]:
        return [self._folder / name for name in self._targets]

    def check_ownership(self) -> None:
        """Refuse to replace a file that treecc did not write."""
        for name, (_, dialect) in self._targets.items():
            path = self._folder / name
            if not path.is_file() or not path.stat().st_size:
                continue
            is_ours = dialect in self._earlier_sql if dialect else self._has_our_header(name)
            if not is_ours:
                raise TreeccError(
                    f"{str(path)!r} is not as treecc wrote it, and would be lost; "
                    "move it, or choose another -o"
                )

    def _has_our_header(self, name: str) -> bool:
        return bool(_HEADERS[name].search(_start_of(self._folder / name)))

    def _is_our_sql(self, dialect: str) -> bool:
        """Return whether the folder holds SQL for this dialect from an earlier build.

        A build writes a bare expression, which need not say where it came from. So an expression
        beside a treecc model counts as ours, unless it opens with someone else's comment.
        """
        text = _start_of(self._folder / _sql_name(dialect))
        if not text or not self._has_our_header("model.json"):
            return False
        code = _SQL_COMMENTS.sub("", text, count=1)
        comments = text.removesuffix(code).strip()
        if comments and not _CODE_HEADER.search(comments):
            return False
        return not _SQL_STATEMENT.match(code)

    def compile(self, model: ModelIR) -> list[Artifact]:
        """Compile each file. Leave out one that cannot hold the model, unless it was asked for."""
        artifacts = []
        for name, (target, dialect) in self._targets.items():
            try:
                if dialect and name not in self._essential:
                    check_sql_size(model, f"--dialect {dialect} writes it")
                text = compile_model(model, target, **({"dialect": dialect} if dialect else {}))
            except TreeccError as error:
                if name in self._essential:
                    raise
                self.left_out[name] = str(error)
                _log.warning("%s is left out: %s", name, error)
            else:
                artifacts.append(Artifact(name, target, text, dialect))
        return artifacts

    def write(self, artifacts: Sequence[Artifact]) -> list[Path]:
        """Write the artifacts, remove what remains of an earlier build, and return the paths."""
        files = {self._folder / artifact.name: artifact.text for artifact in artifacts}
        self._folder.mkdir(parents=True, exist_ok=True)
        remove_abandoned_drafts(self._folder)
        write_together(files)
        for path in self.paths:
            if path not in files and path.exists():
                path.unlink()
                _log.warning("Removed %s, which came from an earlier model.", path)
        return list(files)


def _sql_name(dialect: str) -> str:
    return f"predict.{dialect}.sql"


def _start_of(path: Path) -> str:
    """Return the first characters of a file, or nothing if there is no such file."""
    if not path.is_file():
        return ""
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        return stream.read(_HEADER_CHARACTERS)
