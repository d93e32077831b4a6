"""Where a command's result goes."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

from treecc.errors import TreeccError
from treecc.files import replacing


def deliver(content: bytes, path: str | None) -> None:
    """Replace the file at `path`, or without one write to standard output."""
    if path is None or path == "-":
        sys.stdout.buffer.write(content)
        return
    with replacing(path) as stream:
        stream.write(content)


def check_outputs(outputs: Iterable[str | Path | None], inputs: Iterable[str | None]) -> None:
    """Refuse, before any work, to write over an input or over a folder.

    An input may be a path, or the URL of a database that lives in a file.
    """
    sources = [_file_of(source) for source in inputs if source]
    for output in filter(None, outputs):
        if Path(output).is_dir():
            raise TreeccError(f"cannot write {str(output)!r}: it is a folder")
        if any(_is_same_file(Path(output), source) for source in sources):
            raise TreeccError(f"{str(output)!r} is an input and would be lost; choose another -o")


def write_together(files: Mapping[Path, str]) -> None:
    """Replace none of the files until all are on the disk."""
    with ExitStack() as drafts:
        for path, text in files.items():
            stream = drafts.enter_context(replacing(path))
            stream.write(text.encode())
            stream.flush()


def _is_same_file(output: Path, source: str) -> bool:
    try:
        return output.is_file() and output.samefile(source)
    except OSError:
        return False


def _file_of(source: str) -> str:
    return source.partition(":///")[2].partition("?")[0] or source
