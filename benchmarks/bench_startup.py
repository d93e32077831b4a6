"""Whole commands on small tables, beside scikit-learn.

The very first run has no bytecode of treecc's and no compiled kernels to start from.
"""

import os
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import treecc
from harness import Case, command

TENNIS = Path(__file__).parent.parent / "examples" / "tennis.csv"
CHURN = TENNIS.with_name("churn.csv")
SKLEARN_SCRIPT = """
import sys
import pandas as pd
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier, export_text

table = pd.read_csv(sys.argv[1]).drop(columns="customer_id")
labels = table.pop("churned")
features = pd.get_dummies(table)
tree = DecisionTreeClassifier(max_leaf_nodes=20)
print(cross_val_score(tree, features, labels).mean())
print(export_text(tree.fit(features, labels), feature_names=features.columns))
"""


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
        yield from _churn_cases(scratch, repeats=1 if quick else 3)


def _churn_cases(scratch, repeats):
    """A table that needs the compiled kernels: with an empty cache each time, then a full one."""
    peer = {"a scikit-learn script": command(sys.executable, "-c", SKLEARN_SCRIPT, CHURN)}

    def build(cache):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
        command(sys.executable, "-m", "treecc", "build", CHURN, cwd=scratch, env=environment)()

    def first_build():
        build(tempfile.mkdtemp(dir=scratch))

    later_build = partial(build, Path(scratch, "kernels"))
    later_build()
    yield Case("treecc build on churn.csv, compiling the kernels", first_build, peer, repeats)
    yield Case("treecc build on churn.csv, later runs", later_build, peer, repeats)
