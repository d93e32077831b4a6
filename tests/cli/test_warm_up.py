"""Filling the kernels' cache ahead of time, and beside a first run."""

import importlib
import os
import pkgutil
import subprocess
import sys

import pytest

import treecc
from support import EXAMPLES
from treecc._support.jit import Kernel
from treecc.cli import warm_up
from treecc.cli.sample_jobs import run_sample_jobs
from treecc.training.grower.depth_first import build_subtree

pytestmark = pytest.mark.usefixtures("slow")


def test_the_sample_jobs_run_every_kernel(monkeypatch):
    modules = pkgutil.walk_packages(treecc.__path__, "treecc.")
    kernels = {
        value: name
        for module in modules
        for name, value in vars(importlib.import_module(module.name)).items()
        if isinstance(value, Kernel)
    }
    called, call = set(), Kernel.__call__

    def recorded_call(kernel, *args):
        called.add(kernel)
        return call(kernel, *args)

    monkeypatch.setattr(Kernel, "__call__", recorded_call)
    run_sample_jobs()
    assert [name for kernel, name in kernels.items() if kernel not in called] == []
    assert kernels[build_subtree] == warm_up._GROWER_KERNEL


def test_nothing_is_compiled_after_warming_up(folder, customers):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    environment["NUMBA_CACHE_LOCATOR_CLASSES"] = ""  # the default, which heeds that folder

    def notes_of(*arguments):
        command = [sys.executable, "-m", "treecc", *arguments]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        return done.stderr

    assert "Compiling" in notes_of("warm-up")
    assert "Compiling" not in notes_of("build", EXAMPLES / "churn.csv")
    customers.sample(50_000, replace=True, random_state=0).to_csv(folder / "long.csv", index=False)
    assert "Compiling" not in notes_of("train", folder / "long.csv", "-o", folder / "model.json")
