"""The `treecc` process: sets up its signals and streams, and runs the command line."""

from __future__ import annotations

import atexit
import gc
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn, TextIO

_OBJECTS_BETWEEN_COLLECTIONS = 10_000
_INTERRUPTED, _TERMINATED = 130, 143


def main() -> None:
    """Run the command. A signal ends it with the status that a shell would report."""
    was_interrupted = False

    def interrupt(*_: object) -> NoReturn:
        nonlocal was_interrupted
        was_interrupted = True
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    # Unwinding, rather than dying on the spot, removes half-written files.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(_TERMINATED))
    try:
        _run_command()
    except BaseException as error:
        is_reported = isinstance(error, SystemExit) and error.code == _INTERRUPTED
        if is_reported or not was_interrupted:
            raise
        # A library that Ctrl-C interrupts may raise an error of its own instead, above all while
        # it is being imported.
        print("Error: interrupted", file=sys.stderr)
        sys.exit(_INTERRUPTED)
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL)


def _run_command() -> None:
    """Set up the streams and the garbage collector, and then run the command line."""
    # Opened anew, because under `python -u` a short write to a full disk would go unnoticed.
    sys.stdout, sys.stderr = _open_utf_8(1, buffering=-1), _open_utf_8(2, buffering=1)
    # treecc multiplies no large matrices, and numpy would start a spinning thread on every core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage. Scanning them again and again, and once more at
    # exit, takes a tenth of a small build.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    try:
        from treecc.cli.main import cli  # only now, so that Ctrl-C during this import is handled

        cli(prog_name="treecc")
    finally:
        with suppress(OSError):  # already reported; Python would report it again as it exits
            sys.stdout.close()


def _open_utf_8(descriptor: int, buffering: int) -> TextIO:
    return open(descriptor, "w", buffering, "utf-8", "backslashreplace", "\n", closefd=False)


if __name__ == "__main__":
    main()
