import math
import os
import sys
from pathlib import Path

import pandas as pd
import pytest

import support
import treecc
from support import EXAMPLES
from treecc._support import jit

pytest.register_assert_rewrite("support.program_checks")
pytest_plugins = ["support.engines"]


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="Run every test, as naming a path does.")


def pytest_configure(config):
    """Plain `pytest` is the quick run. It sees no program outside the Python environment."""
    names_tests = config.args_source is pytest.Config.ArgsSource.ARGS
    support.is_quick = not (names_tests or config.getoption("slow"))
    if support.is_quick:
        os.environ["PATH"] = str(Path(sys.executable).parent)
        # The cores go to pytest's workers.
        os.environ.update(OMP_NUM_THREADS="1", LOKY_MAX_CPU_COUNT="1")
    # Or each process that a test starts would compile pandas again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False


@pytest.fixture(scope="session")
def slow():
    """For what starts a server, installs or compiles afresh, or works at real size."""
    if support.is_quick:
        pytest.skip("it is slow; give --slow")


@pytest.fixture(scope="session", autouse=True)
def compiled_kernels():
    """Left alone, which tests run the kernels uncompiled would depend on those before them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jit, "MAX_UNCOMPILED_WORK", -1)
        yield


@pytest.fixture(params=["plain", "compiled"])
def either_kernel(request, monkeypatch):
    monkeypatch.setattr(jit, "MAX_UNCOMPILED_WORK", math.inf if request.param == "plain" else -1)


@pytest.fixture(scope="session")
def shared_data(slow):
    """A folder of real tables beside the checkout. They are not ours to distribute."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real tables are not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def customers():
    return pd.read_csv(EXAMPLES / "churn.csv")


@pytest.fixture(scope="session")
def churn_model(customers):
    return treecc.train(customers, target="churned", algorithm="cart", max_leaves=12)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def save(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save
