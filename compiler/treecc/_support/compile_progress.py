"""Telling the user, and any observers, how far numba has got with compiling a kernel."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import CodeType
from typing import Any

# Is given the name of the kernel being compiled and the share done, which is 1 only at the end.
Observer = Callable[[str, float], None]

_log = logging.getLogger("treecc")
_observers: list[Observer] = []
_parts_of: dict[CodeType, set[CodeType]] = {}  # by kernel: the functions compiled for it


@contextmanager
def observing(observer: Observer) -> Iterator[None]:
    """Call `observer` whenever a kernel's compilation starts or advances during the block."""
    _observers.append(observer)
    try:
        yield
    finally:
        _observers.remove(observer)


def track(kernel: Callable[..., Any], callees: Iterable[Callable[..., Any]]) -> None:
    """Report on this kernel if it has to be compiled, counting the `callees` that are done."""
    _parts_of[kernel.__code__] = {function.__code__ for function in (kernel, *callees)}


def register() -> None:
    """Start listening to numba's compile events."""
    from numba.core import event

    class Listener(event.Listener):  # type: ignore[misc]
        """Follows the compilation of tracked kernels. numba compiles one at a time."""

        def __init__(self) -> None:
            self._kernel: CodeType | None = None
            self._compiled: set[CodeType] = set()

        def on_start(self, started: Any) -> None:
            code = started.data["dispatcher"].py_func.__code__
            if self._kernel is None and code in _parts_of:
                if not self._compiled:
                    _log.info("Compiling treecc's kernels. This takes about ten seconds, once.")
                self._kernel = code
                self._compiled.discard(code)
                self._report(code)

        def on_end(self, ended: Any) -> None:
            if self._kernel is None:
                return
            kernel, code = self._kernel, ended.data["dispatcher"].py_func.__code__
            self._compiled.add(code)
            if code == kernel:
                self._compiled |= _parts_of[kernel]
                self._kernel = None
            self._report(kernel)

        def _report(self, kernel: CodeType) -> None:
            parts = _parts_of[kernel]
            for observer in _observers:
                observer(kernel.co_name, len(parts & self._compiled) / len(parts))

    event.register("numba:compile", Listener())
