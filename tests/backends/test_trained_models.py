"""Models trained on real files, run on those files' own cells."""

import csv
import gzip
import random
import subprocess
import sys

import pytest

import treecc
from support import EXAMPLES, run_cli
from support.program_checks import TARGETS, assert_agrees, assert_agrees_on, other_pythons


def _damaged_rows(path, model, count=300):
    """Some of the file's rows, with a tenth of the cells blanked or made unseen."""
    rng = random.Random(0)
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8", newline="") as lines:
        rows = rng.choices(list(csv.DictReader(lines)), k=count)
    for row in rows:
        for feature in model.features:
            if rng.random() < 0.1:
                row[feature.name] = "" if feature.is_ordered else rng.choice(["", "777"])
    return rows


def test_real_tables_on_the_oldest_and_newest_python(shared_data):
    for path in sorted((shared_data / "open").glob("*.csv*")):
        model = treecc.train(path, algorithm="c45", max_depth=6).ir
        rows = _damaged_rows(path, model)
        for python in other_pythons():
            assert_agrees_on(python, model, rows)


@pytest.mark.parametrize("algorithm", ["id3", "cart"])
@pytest.mark.parametrize("target", TARGETS)
def test_the_example_table(target, algorithm):
    path = EXAMPLES / "churn.csv"
    model = treecc.train(path, algorithm=algorithm).ir
    assert_agrees(model, _damaged_rows(path, model), target)


@pytest.mark.parametrize("column", ["churned", "monthly_fee"])
def test_the_script_prints_what_treecc_predict_does(tmp_path, column):
    path, script = EXAMPLES / "churn.csv", tmp_path / "predict.py"
    model = treecc.train(path, target=column, algorithm="cart", max_depth=6)
    model.save(tmp_path / "model.json")
    script.write_bytes(model.compile("python").encode())
    printed = subprocess.check_output([sys.executable, "-I", "-S", script, path]).decode()
    assert printed == run_cli("predict", tmp_path / "model.json", path).stdout
