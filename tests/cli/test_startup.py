"""Start-up time is decided by what gets imported, which can be tested without a clock."""

import io
import subprocess
import sys
import time

import pytest

from support import EXAMPLES
from treecc.cli import progress

HEAVY = {"numpy", "pandas", "pyarrow", "numba", "networkx", "jinja2", "rich", "sklearn"}


def heavy_imports(code):
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    done = subprocess.run([sys.executable, "-c", f"{report}\n{code}"], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return HEAVY.intersection(done.stderr.decode().split())


def command(*args):
    return f"from treecc.cli.main import cli; cli({list(map(str, args))})"


def test_help_and_importing_the_package_load_nothing_heavy():
    assert heavy_imports(command("--help")) == set()
    assert heavy_imports("from treecc import *") == set()


@pytest.mark.parametrize("algorithm", ["auto", "id3"])
def test_building_a_textbook_table_does_not_load_numba(algorithm, folder):
    loaded = heavy_imports(command("build", EXAMPLES / "tennis.csv", "--algorithm", algorithm))
    assert "jinja2" in loaded
    assert not loaded & {"numba", "sklearn"}


@pytest.mark.parametrize(
    "args", [["compile", "--to", "python"], ["compile", "--to", "html"], ["show"]]
)
def test_compile_and_show_load_neither_pandas_nor_numba(args, folder, churn_model):
    churn_model.save("model.json")
    assert not heavy_imports(command(*args, "model.json")) & {"pandas", "numba"}


@pytest.mark.parametrize(
    "imports",
    [
        "import treecc.training, treecc.verification.report",
        "import treecc; treecc.train, treecc.verify; import treecc.verification.report",
    ],
)
def test_train_and_verify_are_functions_whatever_is_imported_first(imports):
    check = (
        "from treecc import api; assert (treecc.train, treecc.verify) == (api.train, api.verify)"
    )
    assert heavy_imports(f"{imports}\n{check}") == set()


@pytest.mark.parametrize("is_terminal", [True, False])
def test_the_progress_bar_is_for_terminals(is_terminal, monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    with progress.progress_bar() as stages:
        stages.start("Training")(0.5)
        for _ in range(600 if is_terminal else 5):
            if "50%" not in screen.getvalue():
                time.sleep(0.05)
    assert ("Training" in screen.getvalue() and "50%" in screen.getvalue()) == is_terminal
