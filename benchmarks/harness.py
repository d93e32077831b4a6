"""Times treecc beside a peer in the same run.

A module `bench_<name>.py` defines `cases(quick)`, which yields `Case`s. Prepare the data inside
that generator, just before each yield, so that only one case's data is alive at a time.
"""

import ctypes
import gc
import platform
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import psutil

Job = Callable[[], object]

_SAMPLE_SECONDS = 0.002


@dataclass(frozen=True)
class Case:
    name: str
    ours: Job
    peers: Mapping[str, Job]  # the fastest of them is reported
    target: float | None = None  # how many times faster than the peer treecc means to be
    repeats: int = 3
    # Given what our job and the fastest peer's returned: a remark such as both accuracies.
    remark: Callable[[object, object], str] | None = None


class Measurement(NamedTuple):
    seconds: float
    peak_bytes: int  # above what the process held before, child processes included
    result: object


def command(*args, **options) -> Job:
    """A job that runs a program."""
    arguments = list(map(str, args))
    return lambda: subprocess.run(arguments, check=True, capture_output=True, **options)


def measure(jobs: Sequence[Job], repeats: int) -> list[Measurement]:
    """The best time of each job. They take turns, so that a busy spell slows all alike."""
    for job in jobs:
        job()  # imports, caches and compiled kernels count as neither time nor memory
    sampled = [peak_memory(job) for job in jobs]
    rounds = [[_seconds(job) for job in jobs] for _ in range(repeats)]
    best = map(min, zip(*rounds, strict=True))
    return [Measurement(seconds, *rest) for seconds, rest in zip(best, sampled, strict=True)]


def peak_memory(job: Job) -> tuple[int, object]:
    """The most resident memory that `job` adds while it runs, and its result."""
    _release_free_memory()
    process, finished = psutil.Process(), threading.Event()
    samples = [_resident_bytes(process)]

    def sample():
        while not finished.wait(_SAMPLE_SECONDS):
            samples.append(_resident_bytes(process))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        result = job()
    finally:
        finished.set()
        sampler.join()
    return max(*samples, _resident_bytes(process)) - samples[0], result


HEADER = (
    "| case | treecc | peer | peer's time | times faster | target | memory, MB | remark |\n"
    "|---|--:|---|--:|--:|--:|--:|---|"
)


def table_row(case: Case) -> str:
    ours, *peers = measure([case.ours, *case.peers.values()], case.repeats)
    name, peer = min(zip(case.peers, peers, strict=True), key=lambda pair: pair[1].seconds)
    ratio = peer.seconds / ours.seconds
    verdict = case.target and f"{case.target:g}, {'met' if ratio >= case.target else 'missed'}"
    cells = (
        case.name,
        _duration(ours.seconds),
        name,
        _duration(peer.seconds),
        f"{ratio:.2f}",
        verdict or "",
        f"{ours.peak_bytes / 1e6:.0f} against {peer.peak_bytes / 1e6:.0f}",
        case.remark(ours.result, peer.result) if case.remark else "",
    )
    return f"| {' | '.join(cells)} |"


def _seconds(job: Job) -> float:
    gc.collect()
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def _duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def _resident_bytes(process: psutil.Process) -> int:
    total = 0
    for member in (process, *process.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += member.memory_info().rss
    return total


def _release_free_memory() -> None:
    """glibc keeps freed memory for reuse, which would hide what the next job needs."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
