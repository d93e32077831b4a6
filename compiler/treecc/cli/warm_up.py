"""`treecc warm-up`: compile the kernels before they are needed.

numba compiles on one core. So while any command compiles the grower, which takes longer than all
other kernels together, a second process runs this module to compile those others into the cache.
"""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from treecc._support.compile_progress import observing
from treecc._support.threads import usable_cores
from treecc.cli.progress import progress_bar

_GROWER_KERNEL = "build_subtree"


@click.command("warm-up")
def command() -> None:
    """Compile the training code now, so that the first run need not.

    Run it once after installing, such as while a container image is built.

    \b
    Examples:
      treecc warm-up
    """
    from treecc.cli.sample_jobs import run_sample_jobs

    with progress_bar() as stages:
        stages.start("Running samples")
        run_sample_jobs()
    click.echo("The kernels are compiled.")


@contextmanager
def compiling_side_by_side() -> Iterator[None]:
    """If the block has to compile the grower, compile the other kernels in a second process."""
    processes: list[subprocess.Popen[bytes]] = []

    def start_once(kernel: str, _share: float) -> None:
        if kernel == _GROWER_KERNEL and not processes and usable_cores() > 1:
            # -P keeps the user's folder off the path. Without the process, a run is only slower.
            arguments = [sys.executable, "-P", "-m", __name__]
            silent = subprocess.DEVNULL
            with suppress(OSError):
                processes.append(
                    subprocess.Popen(arguments, stdin=silent, stdout=silent, stderr=silent)
                )

    try:
        with observing(start_once):
            yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def _compile_all_but_the_grower() -> None:
    from treecc.cli.sample_jobs import run_sample_jobs
    from treecc.training.grower.depth_first import build_subtree

    build_subtree.may_compile = False
    run_sample_jobs()


if __name__ == "__main__":
    _compile_all_but_the_grower()
