"""Writes a command's result, and refuses to write it over one of the command's inputs."""

from __future__ import annotations

import glob
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from itertools import zip_longest
from pathlib import Path

import click

from treecc._support.files import replacing
from treecc.errors import TreeccError

# The parameters of any command that can name a file to read, as a path or in a database URL.
_INPUT_PARAMETERS = ("data", "model_path", "file", "like", "url", "test", "validation", "teacher")
# A string, a quoted name or a bare word of a query. DuckDB reads a file through any of them.
_QUERY_TOKEN = re.compile(r"""'([^']*)'|"([^"]*)"|([\w.]+)""")


def deliver(content: bytes, path: str | None) -> None:
    """Replace the file at `path`, or without one write to standard output."""
    if path is None or path == "-":
        sys.stdout.buffer.write(content)
        return
    with replacing(path) as stream:
        stream.write(content)


def write_together(files: Mapping[Path, str]) -> None:
    """Write the files, and replace none of the old ones until all the new ones are on the disk."""
    with ExitStack() as drafts:
        for path, text in files.items():
            stream = drafts.enter_context(replacing(path))
            stream.write(text.encode())
            stream.flush()


def difference_from_file(content: bytes, path: Path) -> str | None:
    """Return in words how the file at `path` differs from `content`, or None if it does not."""
    if not path.is_file():
        return "there is no such file"
    found = path.read_bytes()
    if found == content:
        return None
    if found.splitlines() == content.splitlines():
        return "only its line endings differ"
    lines = enumerate(zip_longest(found.splitlines(), content.splitlines()), start=1)
    number = next(number for number, (actual, expected) in lines if actual != expected)
    return f"the first difference is on line {number}"


def check_output(path: str | None) -> None:
    """Refuse, before any work, a file that could not or must not be written."""
    if path is None:
        return
    folder = Path(path).parent
    if not folder.is_dir():
        raise TreeccError(f"cannot write {path!r}: there is no folder {str(folder)!r}; create it")
    check_replaceable([Path(path)])


def check_replaceable(outputs: Iterable[Path]) -> None:
    """Refuse to write over a folder, or over a file that the running command reads."""
    for output in outputs:
        if output.is_dir():
            raise TreeccError(f"cannot write {str(output)!r}: it is a folder; choose another -o")
        if output.is_file() and any(_is_same_file(output, name) for name in _input_files()):
            raise TreeccError(f"{str(output)!r} is an input and would be lost; choose another -o")


def _input_files() -> Iterator[str]:
    """Yield the path of each file that the running command may read."""
    given = click.get_current_context().params
    for parameter in _INPUT_PARAMETERS:
        if text := given.get(parameter):
            # In a URL such as sqlite:///shop.db?mode=ro, the file follows the three slashes.
            yield text.partition(":///")[2].partition("?")[0] or text
    start = given.get("start_from")
    if start and not start.endswith(".json"):  # a model may be refreshed in place
        yield start
    data = given.get("data") or ""
    patterns = [data] if given.get("in_database") else []
    if data.startswith("duckdb"):
        query = given.get("query") or given.get("table") or ""
        patterns += ["".join(token) for token in _QUERY_TOKEN.findall(query)]
    for pattern in patterns:
        yield pattern
        yield from glob.iglob(pattern, recursive=True)  # noqa: PTH207


def _is_same_file(output: Path, name: str) -> bool:
    with suppress(OSError, RuntimeError):  # `name` need not be a path at all
        return output.samefile(Path(name).expanduser())
    return False
