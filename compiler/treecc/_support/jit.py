"""Kernels: plain functions that numba compiles, and caches, on first use.

Loading numba takes about a second, so a process runs the same source uncompiled until it has
enough work to repay that. Both ways give the same bits.
"""

from __future__ import annotations

import inspect
import logging
import os
import pickle
import re
import sys
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar

from treecc._support import intrinsics

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

# Inner-loop steps that plain Python finishes in less time than numba takes to load.
MAX_UNCOMPILED_WORK = 100_000

_log = logging.getLogger("treecc")
_lock = threading.Lock()
_unregistered: list[tuple[Callable[..., Any], bool]] = []  # with whether to inline each
_work = 0


def jitable(function: F) -> F:
    """Mark a plain function as callable from kernels, compiled or not."""
    _unregistered.append((function, False))
    return function


def inlined(function: F) -> F:
    """As `jitable`, for the innermost calls: numba unrolls a function before it weighs inlining."""
    _unregistered.append((function, True))
    return function


def expect_work(steps: int) -> bool:
    """Announce a job of about this many inner-loop steps; say whether kernels now run compiled.

    Small jobs add up, so a process that keeps running them switches over too.
    """
    global _work
    _work += steps
    return _work > MAX_UNCOMPILED_WORK


class Kernel(Generic[P, R]):
    """A function over arrays and scalars that releases the GIL."""

    def __init__(self, function: Callable[P, R]) -> None:
        self._function = function
        self._dispatcher: Any = None

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if _work <= MAX_UNCOMPILED_WORK:
            return self._function(*args, **kwargs)
        result: R
        try:
            result = (self._dispatcher or self.compiled())(*args, **kwargs)
        except (EOFError, pickle.UnpicklingError):
            # A cache file was cut short. With nothing compiled yet, `recompile` empties the index.
            with _lock:
                self._dispatcher = _dispatcher(self._function)
                self._dispatcher.recompile()
            result = self._dispatcher(*args, **kwargs)
        return result

    def compiled(self) -> Any:
        with _lock:
            if self._dispatcher is None:
                # numba names the cache's files after the function, and watches its own file only.
                self._function.__qualname__ += f"_{source_digest(self._function):x}"
                self._dispatcher = _dispatcher(self._function)
        return self._dispatcher


def preload(steps: int) -> None:
    """Start to load numba on a thread, if a job of this size is to come and would wait for it.

    Loading keeps one core busy, so call this before work that releases the GIL.
    """
    if steps > MAX_UNCOMPILED_WORK and "numba" not in sys.modules:
        threading.Thread(target=_run_a_kernel).start()


def _run_a_kernel() -> None:
    """Most of numba loads only with the first kernel, whichever that is."""
    with suppress(Exception):  # the job's own kernels will meet the fault, and mend or report it
        Kernel(_nothing).compiled()()


def _nothing() -> None:
    pass


def source_digest(kernel: Callable[..., Any]) -> int:
    """A checksum of the constants that a kernel reads, and the files of its functions and types."""
    package = kernel.__module__.partition(".")[0]
    reached: list[Any] = [kernel]
    constants = []
    for function in filter(inspect.isfunction, reached):
        annotated = re.findall(r"\w+", " ".join(map(str, function.__annotations__.values())))
        for name in (*function.__code__.co_names, *annotated):
            value = function.__globals__.get(name)
            if isinstance(value, int | float):
                constants.append((name, value))
            elif _is_defined_in(package, value) and value not in reached:
                reached.append(value)
    files = sorted({__file__, intrinsics.__file__, *map(inspect.getfile, reached)})
    sources = b"".join(Path(file).read_bytes() for file in files)
    return zlib.crc32(sources + repr(constants).encode())


def _is_defined_in(package: str, value: object) -> bool:
    is_code = inspect.isfunction(value) or inspect.isclass(value)
    return is_code and value.__module__.partition(".")[0] == package


def _dispatcher(function: Callable[..., Any]) -> Any:
    from numba import njit
    from numba.extending import register_jitable

    _set_up_numba()
    while _unregistered:
        callee, inline = _unregistered.pop()
        register_jitable(error_model="numpy", forceinline=inline)(callee)
    try:
        return njit(function, nogil=True, error_model="numpy", cache=True)
    except RuntimeError:  # neither the install folder nor the user's cache can be written
        _warn_of_no_cache()
        return njit(function, nogil=True, error_model="numpy")


@cache
def _warn_of_no_cache() -> None:
    _log.warning(
        "No folder can hold treecc's compiled kernels, so every run compiles them again. "
        "Set NUMBA_CACHE_DIR to one that can be written."
    )


@cache
def _set_up_numba() -> None:
    from numba.core import event

    class CompileNotice(event.Listener):  # type: ignore[misc]
        """Says once what the wait is for."""

        announced = False

        def on_start(self, started: Any) -> None:
            module = started.data["dispatcher"].py_func.__module__
            if module.startswith("treecc.") and not self.announced:
                self.announced = True
                _log.info("Compiling treecc's kernels. This takes up to half a minute, once.")

        def on_end(self, ended: Any) -> None:
            pass

    event.register("numba:compile", CompileNotice())
    intrinsics.register()


def _reset_lock() -> None:
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_lock)
