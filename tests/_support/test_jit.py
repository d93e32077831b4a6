"""Compiling and caching, on a small package of kernels; and that compiling changes no result."""

import math
import os
import subprocess
import sys

import pytest

import treecc
from support.random_tables import random_table
from treecc._support import jit

SOURCES = {
    "__init__.py": "",
    "constants.py": "STEP = 1\n",
    "pair.py": "from typing import NamedTuple\nclass Pair(NamedTuple):\n    a: int\n    b: int\n",
    "helper.py": (
        "from treecc._support.jit import jitable\n@jitable\ndef scaled(x):\n    return 10 * x\n"
    ),
    "kernel.py": (
        "from __future__ import annotations\n"
        "from toy.constants import STEP\nfrom toy.helper import scaled\nfrom toy.pair import Pair\n"
        "from treecc._support.jit import Kernel\n"
        "@Kernel\ndef answer(pair: Pair):\n    return scaled(pair.a) + STEP\n"
    ),
}
SCRIPT = """
import gc, numba
from toy.kernel import Pair, answer
from treecc._support.jit import expect_work
before = numba.config.CACHE_DIR, gc.isenabled()
expect_work(10**9)
print(answer(Pair(2, 3)))
assert (numba.config.CACHE_DIR, gc.isenabled()) == before
"""


@pytest.fixture
def toy(slow, tmp_path):
    (tmp_path / "toy").mkdir()
    for name, text in SOURCES.items():
        (tmp_path / "toy" / name).write_text(text)
    return tmp_path / "toy"


def run(toy, **variables):
    """The kernel's answer, whether it came from the cache, and any warning."""
    environment = os.environ | {"NUMBA_DEBUG_CACHE": "1"} | variables
    environment.pop("NUMBA_CACHE_DIR", None)
    command = [sys.executable, "-B", "-c", SCRIPT]
    done = subprocess.run(command, cwd=toy.parent, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return int(done.stdout.split()[-1]), "data loaded" in done.stdout, done.stderr


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_cache_file_that_was_cut_short_is_rebuilt(toy, suffix):
    assert run(toy) == (21, False, "")
    for share in (0.0, 0.5):
        (file,) = toy.glob(f"__pycache__/*.{suffix}")
        file.write_bytes(file.read_bytes()[: int(file.stat().st_size * share)])
        assert run(toy) == (21, False, "")
    assert run(toy) == (21, True, "")


def test_a_change_to_anything_that_a_kernel_uses_recompiles_it(toy):
    assert run(toy)[0] == 21
    for name, old, new, answer in [
        ("helper.py", "10", "20", 41),
        ("constants.py", "1", "2", 42),
        ("pair.py", "a: int\n    b: int", "b: int\n    a: int", 62),
    ]:
        (toy / name).write_text(SOURCES[name].replace(old, new))
        assert run(toy)[:2] == (answer, False)


def test_kernels_run_where_no_cache_can_be_written(toy):
    # A file in a folder's place stops every user, root included.
    blocked = toy / "__pycache__"
    blocked.write_text("")
    answer, _, warning = run(toy, HOME=str(blocked), XDG_CACHE_HOME=str(blocked))
    assert answer == 21
    assert "NUMBA_CACHE_DIR" in warning


@pytest.mark.parametrize("algorithm", ["id3", "c45", "cart", "auto", "forest", "boosting"])
@pytest.mark.parametrize("classes", [0, 3])
def test_uncompiled_kernels_give_the_same_bytes(monkeypatch, algorithm, classes):
    table = random_table(3, rows=45 if algorithm == "auto" else 90, classes=classes, missing=0.1)
    trees = 3 if algorithm in ("forest", "boosting") else None
    results = set()
    for limit in (-1, math.inf):
        monkeypatch.setattr(jit, "MAX_UNCOMPILED_WORK", limit)
        model = treecc.train(table, algorithm=algorithm, trees=trees)
        results.add((model.compile("json"), tuple(model.predict(table))))
    assert len(results) == 1


@pytest.mark.parametrize(("steps", "is_loaded"), [(10, False), (10**9, True)])
def test_numba_is_preloaded_for_a_large_job_only(steps, is_loaded):
    script = (
        f"import sys, threading; from treecc._support import jit; jit.preload({steps})\n"
        "for thread in threading.enumerate()[1:]: thread.join()\n"
        "print('numba.cpython.unicode' in sys.modules)\n"  # which only a first kernel imports
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == (f"{is_loaded}\n", "")
