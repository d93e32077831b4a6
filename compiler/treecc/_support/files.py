"""Replaces an output file atomically, by way of a draft beside it."""

from __future__ import annotations

import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from treecc.errors import TreeccError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only if the block finishes."""
    given = Path(path)
    try:
        if given.exists() and not given.is_file():
            # A pipe or a device such as /dev/stdout must be written to, not replaced.
            with given.open("wb") as stream:
                yield stream
            return
        target = given.resolve()
        draft = target.with_name(f".treecc-{secrets.token_hex(6)}.tmp")
        try:
            with draft.open("xb") as stream:
                with suppress(OSError):  # some network drives have no locks
                    _lock(stream)
                if target.exists():
                    shutil.copymode(target, draft)
                yield stream
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise TreeccError(f"cannot write {str(path)!r}: {error.strerror or error}") from error


def remove_abandoned_drafts(folder: Path) -> None:
    """Delete the drafts that killed processes left in `folder`, but none that is being written."""
    for draft in folder.glob(".treecc-*.tmp"):
        with suppress(OSError):
            with draft.open("r+b") as stream:
                _lock(stream)
            draft.unlink()


def _lock(stream: BinaryIO) -> None:
    """Mark an open file as in use until it is closed. Raises an OSError if it already is."""
    # Windows needs no lock, because it refuses to delete a file that is open.
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
