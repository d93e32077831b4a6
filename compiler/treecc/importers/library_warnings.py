"""Hides the warnings that a library gives about the made-up rows that an import tries on it.

`warnings.catch_warnings` swaps the filters of the whole process. It would hide other threads'
warnings too, and two imports at once could leave all warnings off for good.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

_is_importing = ContextVar("is_importing", default=False)


class _MatchesWhileImporting(type):
    """A metaclass for which `issubclass` holds only while the current thread is importing."""

    def __subclasscheck__(cls, subclass: type) -> bool:
        return _is_importing.get()


class _WarningWhileImporting(Warning, metaclass=_MatchesWhileImporting):
    """A category that matches every warning in a thread that is importing, and none elsewhere."""


@contextmanager
def ignoring_warnings() -> Iterator[None]:
    """Ignore the warnings that the current thread gives inside the block."""
    ignore_filter = ("ignore", None, _WarningWhileImporting, None, 0)
    # Each block adds and removes its own entry, whereas `simplefilter` would merge equal ones.
    filters: list[object] = warnings.filters  # type: ignore[assignment]
    filters.insert(0, ignore_filter)
    token = _is_importing.set(True)
    try:
        yield
    finally:
        _is_importing.reset(token)
        with suppress(ValueError):  # another thread may have reset the filters
            filters.remove(ignore_filter)
