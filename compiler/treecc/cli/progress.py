"""A progress bar that appears only on a terminal, and only once the work turns out to be long."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from treecc._support.compile_progress import observing

_DELAY_SECONDS = 0.7
_REDRAW_SECONDS = 0.1


class Stages:
    """What is being done now, and how far along it is if that is known."""

    def __init__(self) -> None:
        self.title = ""
        self.share: float | None = None
        self._compiling: tuple[str, float] | None = None

    def start(self, title: str) -> Callable[[float], None]:
        """Begin a stage. Returns a function to call, from any thread, with the share done."""
        self.title, self.share = title, None
        return self._advance

    def _advance(self, share: float) -> None:
        self.share = share

    def note_compiling(self, kernel: str, share: float) -> None:
        """Show a kernel's compilation in place of the stage, until its share reaches 1."""
        self._compiling = (f"Compiling {kernel}", share) if share < 1 else None

    def current(self) -> tuple[str, float | None]:
        """Return the title and the share to show now."""
        return self._compiling or (self.title, self.share)


@contextmanager
def progress_bar() -> Iterator[Stages]:
    """Show the progress of the block's stages on standard error, if that is a terminal."""
    stages, finished = Stages(), threading.Event()
    if not sys.stderr.isatty():
        yield stages
        return
    drawer = threading.Thread(target=_draw_until_finished, args=(stages, finished), daemon=True)
    drawer.start()
    try:
        with observing(stages.note_compiling):
            yield stages
    finally:
        finished.set()
        drawer.join()


def _draw_until_finished(stages: Stages, finished: threading.Event) -> None:
    """Wait a moment, and then keep redrawing the bar until `finished` is set."""
    if finished.wait(_DELAY_SECONDS):
        return
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, redirect_stdout=False) as bar:
        shown, task = stages.title, bar.add_task(stages.title, total=None)
        while not finished.wait(_REDRAW_SECONDS):
            title, share = stages.current()
            if title != shown:
                bar.remove_task(task)
                shown, task = title, bar.add_task(title, total=None)
            if share is not None:
                bar.update(task, total=1, completed=share)
