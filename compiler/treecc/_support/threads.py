"""Worker threads for kernels, which release the GIL."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def usable_cores() -> int:
    """Return how many cores this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def thread_imap(function: Callable[[T], R], items: Iterable[T], backlog: int) -> Iterator[R]:
    """Yield `function` of each item, in order, with up to `backlog` items being worked on ahead."""
    pool, context = ThreadPoolExecutor(min(backlog, usable_cores())), copy_context()
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(context.copy().run, function, item))
            if len(pending) > backlog:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def thread_map(function: Callable[[T], R], items: Sequence[T], threads: int | None) -> list[R]:
    """Return `function` of each item, in order. No thread outlives the call, so forking is safe."""
    workers = min(threads or usable_cores(), len(items))
    if workers <= 1:
        return [function(item) for item in items]
    pool, context = ThreadPoolExecutor(workers), copy_context()
    try:
        return list(pool.map(lambda item: context.copy().run(function, item), items))
    finally:
        pool.shutdown(cancel_futures=True)
