"""Worker threads for kernels, which release the GIL."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from threading import Event
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

# Pools can nest. This has an event for each one above this thread, set when that pool is left.
_cancellations: ContextVar[tuple[Event, ...]] = ContextVar("cancellations", default=())


def usable_cores() -> int:
    """Return how many cores this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def thread_imap(function: Callable[[T], R], items: Iterable[T], backlog: int) -> Iterator[R]:
    """Yield `function` of each item, in order, with up to `backlog` items being worked on ahead."""
    pending: deque[Future[R]] = deque()
    with _workers(function, min(backlog, usable_cores())) as submit:
        for item in items:
            pending.append(submit(item))
            if len(pending) > backlog:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def thread_map(function: Callable[[T], R], items: Sequence[T], threads: int | None) -> list[R]:
    """Return `function` of each item, in order. No thread outlives the call, so forking is safe."""
    n_workers = min(threads or usable_cores(), len(items))
    if n_workers <= 1:
        return [_call_unless_cancelled(function, item) for item in items]
    with _workers(function, n_workers) as submit:
        futures = [submit(item) for item in items]
        return [future.result() for future in futures]


@contextmanager
def _workers(function: Callable[[T], R], n_workers: int) -> Iterator[Callable[[T], Future[R]]]:
    """Open a thread pool, and yield a function that submits an item to it for `function`.

    Leaving the block cancels the items not yet begun, even those of a worker's own `thread_map`.
    So after Ctrl-C or an error, only the innermost items that are running have to finish.
    """
    pool, context, cancelled = ThreadPoolExecutor(n_workers), copy_context(), Event()
    context.run(_cancellations.set, (*_cancellations.get(), cancelled))
    try:
        yield lambda item: pool.submit(context.copy().run, _call_unless_cancelled, function, item)
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def _call_unless_cancelled(function: Callable[[T], R], item: T) -> R:
    if any(cancelled.is_set() for cancelled in _cancellations.get()):
        raise CancelledError
    return function(item)
