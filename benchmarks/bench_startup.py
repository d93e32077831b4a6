"""Whole commands on a textbook table, beside importing scikit-learn's tree.

The very first run has no bytecode of treecc's and no compiled kernels to start from.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import treecc
from harness import Case, command, watched

TENNIS = Path(__file__).parent.parent / "examples" / "tennis.csv"


def cases(quick):
    peer = {"import sklearn.tree": command(sys.executable, "-c", "import sklearn.tree")}
    with tempfile.TemporaryDirectory() as scratch:
        fresh = Path(scratch, "fresh")
        no_caches = shutil.ignore_patterns("__pycache__")
        shutil.copytree(Path(treecc.__file__).parent, fresh / "treecc", ignore=no_caches)
        first = {"PYTHONPATH": str(fresh), "PYTHONDONTWRITEBYTECODE": "1"}
        later = {"PYTHONPATH": str(fresh), "PYTHONDONTWRITEBYTECODE": ""}
        for name, args, settings in (
            ("build, the very first run", ["build", TENNIS], first),
            ("build, later runs", ["build", TENNIS], later),
            ("compile to Python", ["compile", "out/model.json", "--to", "python"], later),
            ("--help", ["--help"], later),
        ):
            environment = os.environ | settings
            ours = command(sys.executable, "-m", "treecc", *args, cwd=scratch, env=environment)
            yield Case(f"treecc {name}", ours, peer, repeats=1 if quick else 5)
        yield _compilation_cost(scratch)


def _compilation_cost(scratch):
    table = TENNIS.with_name("churn.csv")
    environment = os.environ | {"NUMBA_CACHE_DIR": str(Path(scratch, "kernels"))}
    build = command(sys.executable, "-m", "treecc", "build", table, cwd=scratch, env=environment)
    first, second = watched(build).seconds, watched(build).seconds
    return (
        f"\nBuilding `examples/churn.csv` took {first:.1f} s the first time and {second:.1f} s the "
        f"second, so compiling the kernels cost {first - second:.1f} s."
    )
