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

_SAMPLE_SECONDS = 0.005
_SAMPLES_PER_CENSUS = 40
_LONG_SECONDS = 8


@dataclass(frozen=True)
class Case:
    name: str
    ours: Job
    peers: Mapping[str, Job]  # the fastest of them is reported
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
    measured = []
    for job in jobs:
        first = watched(job)
        # Imports, caches and compiled kernels count as neither time nor memory. In a long run
        # they are too small a part to pay for another.
        measured.append(first if first.seconds > _LONG_SECONDS else watched(job))
    for _ in range(repeats):
        measured = [
            best
            if best.seconds > _LONG_SECONDS
            else best._replace(seconds=min(best.seconds, _seconds(job)))
            for job, best in zip(jobs, measured, strict=True)
        ]
    return measured


def watched(job: Job) -> Measurement:
    """Run `job` once, sampling the resident memory that it adds."""
    _release_free_memory()
    process, finished = psutil.Process(), threading.Event()
    samples = [_resident_bytes([process, *process.children(recursive=True)])]

    def sample():
        # Finding child processes is slow enough to take time from the job, so it is done rarely.
        while not finished.wait(_SAMPLE_SECONDS):
            if len(samples) % _SAMPLES_PER_CENSUS == 1:
                family = [process, *process.children(recursive=True)]
            samples.append(_resident_bytes(family))

    sampler = threading.Thread(target=sample)
    sampler.start()
    start = time.perf_counter()
    try:
        result = job()
        seconds = time.perf_counter() - start
    finally:
        finished.set()
        sampler.join()
    return Measurement(seconds, max(*samples, _resident_bytes([process])) - samples[0], result)


HEADER = (
    "| case | treecc | peer | peer's time | times faster | memory, MB | remark |\n"
    "|---|--:|---|--:|--:|--:|---|"
)


def table_row(case: Case) -> str:
    ours, *peers = measure([case.ours, *case.peers.values()], case.repeats)
    name, peer = min(zip(case.peers, peers, strict=True), key=lambda pair: pair[1].seconds)
    ratio = peer.seconds / ours.seconds
    cells = (
        case.name,
        _duration(ours.seconds),
        name,
        _duration(peer.seconds),
        f"{ratio:.2f}",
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


def _resident_bytes(family: Sequence[psutil.Process]) -> int:
    total = 0
    for member in family:
        with suppress(psutil.NoSuchProcess):
            total += member.memory_info().rss
    return total


def _release_free_memory() -> None:
    """glibc keeps freed memory for reuse, which would hide what the next job needs."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
