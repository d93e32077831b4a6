"""Where a command's result goes."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

from treecc._support.files import replacing
from treecc.errors import TreeccError


def deliver(content: bytes, path: str | None) -> None:
    """Replace the file at `path`, or without one write to standard output."""
    if path is None or path == "-":
        sys.stdout.buffer.write(content)
        return
    with replacing(path) as stream:
        stream.write(content)


def check_output(path: str | None, inputs: Iterable[object]) -> None:
    """Refuse, before any work, a file that could not or must not be written."""
    if path is not None:
        if not Path(path).parent.is_dir():
            raise TreeccError(f"cannot write {path!r}: there is no folder of that name")
        check_replaceable([Path(path)], inputs)


def check_replaceable(outputs: Iterable[Path], inputs: Iterable[object]) -> None:
    """Refuse to write over an input or over a folder.

    An input may be a path, or the URL of a database that lives in a file.
    """
    sources = [_file_of(source) for source in inputs if isinstance(source, str)]
    for output in outputs:
        if output.is_dir():
            raise TreeccError(f"cannot write {str(output)!r}: it is a folder")
        if any(_is_same_file(output, source) for source in sources):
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
