"""Kernels: plain functions over arrays, which numba compiles on first use and caches on disk.

Loading numba takes about a second, so a process runs the same source uncompiled until it has
enough work to repay that. Both ways give the same bits.

A function that a kernel calls must be marked `jitable`, `inlined` or `merged`. The three differ
only in how long the kernel takes to compile and to run.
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
from enum import Enum, auto
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, Generic, ParamSpec, TypeVar

from treecc._support import compile_progress, intrinsics

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

# Inner-loop steps that plain Python finishes in less time than numba takes to load.
MAX_UNCOMPILED_WORK = 100_000

_NUMBA_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_LARGE_FRAME_SLOTS = 1 << 15


class _Linkage(Enum):
    """How a function becomes part of the kernels that call it."""

    CALLED = auto()
    INLINED = auto()
    MERGED = auto()


_log = logging.getLogger("treecc")
_lock = threading.Lock()
_linkages: dict[Callable[..., Any], _Linkage] = {}
_total_work = 0


def jitable(function: F) -> F:
    """Let kernels call a function. Python can still call it as before."""
    _linkages[function] = _Linkage.CALLED
    return function


def inlined(function: F) -> F:
    """Let kernels call a function, and have LLVM inline it at every call.

    This is for the innermost calls. Left alone, LLVM unrolls such a function's loops first, and
    then finds it too large to inline.
    """
    _linkages[function] = _Linkage.INLINED
    return function


def merged(function: F) -> F:
    """Let kernels call a function, which numba pastes into its caller before compiling that.

    numba compiles each function together with all that it calls, so every level of calls repeats
    that work. This saves a level, for a function that is called in only one or two places.
    """
    _linkages[function] = _Linkage.MERGED
    return function


def expect_work(steps: int) -> bool:
    """Announce a job of about this many inner-loop steps. Return whether kernels now run compiled.

    Small jobs add up, so a process that keeps running them switches over too.
    """
    global _total_work
    _total_work += steps
    return _total_work > MAX_UNCOMPILED_WORK


class Kernel(Generic[P, R]):
    """Decorates a function over arrays and scalars, which then runs compiled once that pays.

    The compiled function releases the GIL.
    """

    def __init__(self, function: Callable[P, R]) -> None:
        self.may_compile = True
        self._function = function
        self._dispatcher: Any = None

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if _total_work <= MAX_UNCOMPILED_WORK or not self.may_compile:
            return self._function(*args, **kwargs)
        result: R
        try:
            if self._dispatcher is None:
                result = _call_in_large_frame(self.compiled(), *args, **kwargs)
            else:
                result = self._dispatcher(*args, **kwargs)
        except (EOFError, pickle.UnpicklingError):
            # A cache file was cut short. With nothing compiled yet, `recompile` empties the index.
            with _lock:
                self._dispatcher = _new_dispatcher(self._function)
                self._dispatcher.recompile()
            result = self._dispatcher(*args, **kwargs)
        return result

    def compiled(self) -> Any:
        """Return numba's dispatcher, which compiles or loads the function when it is called."""
        with _lock:
            if self._dispatcher is None:
                self._dispatcher = _new_dispatcher(self._function)
        return self._dispatcher


def _call_in_large_frame(function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
    """Call a function that recurses deeply, as numba's compiler does.

    Python keeps frames in small chunks of memory, and maps and unmaps one whenever calls cross the
    end of a chunk: 70,000 times in a first run. A large frame gets a chunk with room for them all.
    """
    return function(*args, **kwargs)


_call_in_large_frame.__code__ = _call_in_large_frame.__code__.replace(
    co_stacksize=_LARGE_FRAME_SLOTS
)


def preload(steps: int) -> None:
    """Start loading numba on a thread, if a job of this many steps would have to wait for it.

    Loading keeps one core busy, so call this before work that releases the GIL.
    """
    if steps > MAX_UNCOMPILED_WORK and "numba" not in sys.modules:
        threading.Thread(target=load_numba).start()


def load_numba() -> None:
    """Run an empty kernel, because most of numba loads only with the first one."""
    with suppress(Exception):  # the job's own kernels will meet the fault, and mend or report it
        Kernel(_do_nothing).compiled()()


def _do_nothing() -> None:
    pass


def _dependencies(kernel: Callable[..., Any]) -> list[Any]:
    """Return the kernel, and the functions and classes of its package that it comes to use."""
    package = kernel.__module__.partition(".")[0]
    reached: list[Any] = [kernel]  # grows during the loop, as a breadth-first search's queue
    for function in filter(inspect.isfunction, reached):
        for value in _globals_named_in(function).values():
            if _is_defined_in(package, value) and value not in reached:
                reached.append(value)
    return reached


def _globals_named_in(function: Callable[..., Any]) -> dict[str, Any]:
    """Return the global values that a function's code or annotations name."""
    annotations = " ".join(map(str, function.__annotations__.values()))
    names = *function.__code__.co_names, *re.findall(r"\w+", annotations)
    return {name: function.__globals__[name] for name in names if name in function.__globals__}


def _digest(dependencies: list[Any]) -> int:
    """Return a checksum of their source files, and of the constants that the functions read."""
    constants = [
        (name, value)
        for function in filter(inspect.isfunction, dependencies)
        for name, value in _globals_named_in(function).items()
        if isinstance(value, int | float)
    ]
    files = sorted({__file__, intrinsics.__file__, *map(inspect.getfile, dependencies)})
    sources = b"".join(Path(file).read_bytes() for file in files)
    return zlib.crc32(sources + repr(constants).encode())


def _is_defined_in(package: str, value: object) -> bool:
    """Return whether `value` is a function or class of this package."""
    is_code = inspect.isfunction(value) or inspect.isclass(value)
    return is_code and value.__module__.partition(".")[0] == package


def _new_dispatcher(kernel: Callable[..., Any]) -> Any:
    """Return a numba dispatcher for a kernel, with a cache on disk if any folder can hold one."""
    from numba import njit

    _set_up_numba()
    function, dependencies = _copy_for_numba(kernel), _dependencies(kernel)
    compile_progress.track(kernel, [callee for callee in dependencies if callee in _linkages])
    # numba names the cache's files after the function, and notices changes to its own file only.
    function.__qualname__ += f"_{_digest(dependencies):x}"
    try:
        return njit(function, nogil=True, cache=True, **_NUMBA_OPTIONS)
    except RuntimeError:  # neither the install folder nor the user's cache can be written
        _warn_of_no_cache()
        return njit(function, nogil=True, **_NUMBA_OPTIONS)


def _copy_for_numba(function: Callable[..., Any]) -> FunctionType:
    """Return a copy of a function that calls numba's versions of the marked functions."""
    names = dict(function.__globals__)
    for name, value in _globals_named_in(function).items():
        if inspect.isfunction(value) and value in _linkages:
            names[name] = _numba_version(value)
    return FunctionType(function.__code__, names, argdefs=function.__defaults__)


@cache
def _numba_version(function: Callable[..., Any]) -> Any:
    """Return what compiled code calls in place of a marked function."""
    from numba import njit

    linkage, copy = _linkages[function], _copy_for_numba(function)
    if linkage is _Linkage.MERGED:
        return njit(copy, inline="always")
    dispatcher = njit(
        copy, forceinline=linkage is _Linkage.INLINED, no_cpython_wrapper=True, **_NUMBA_OPTIONS
    )
    intrinsics.register_function(copy, dispatcher)
    return copy


@cache
def _warn_of_no_cache() -> None:
    """Warn, once in a process, that compiled kernels cannot be kept."""
    _log.warning(
        "No folder can hold treecc's compiled kernels, so every run compiles them again. "
        "Set NUMBA_CACHE_DIR to one that can be written."
    )


@cache
def _set_up_numba() -> None:
    """Register the intrinsics and the progress reports, once in a process."""
    compile_progress.register()
    intrinsics.register()


def _reset_lock() -> None:
    """Replace the lock, which another thread may have held when the process forked."""
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_lock)
