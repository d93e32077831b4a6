import json
import pickle
import random
import subprocess
import sys
from contextlib import suppress

import lightgbm as lgb
import pandas as pd
import pytest
import xgboost as xgb
from scipy import sparse

from support import run_cli
from support.foreign_models import TEXTS, answers, assert_close, customers
from treecc.errors import TreeccError
from treecc.importers import import_model
from treecc.ir.model_json import dumps, load

FILES = ("lightgbm.txt", "xgboost.json", "xgboost.ubj")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """The folder of the model files, the training frame, and the fitted model by file name."""
    folder, (frame, signal) = tmp_path_factory.mktemp("models"), customers()
    frame = frame.astype(dict.fromkeys(TEXTS, "category"))
    small = {"n_estimators": 2, "max_depth": 2, "n_jobs": 1}
    light = lgb.LGBMClassifier(**small, min_data_per_group=5, verbose=-1).fit(frame, signal > 1)
    extreme = xgb.XGBClassifier(**small, enable_categorical=True).fit(frame, signal > 1)
    light.booster_.save_model(folder / "lightgbm.txt")
    extreme.save_model(folder / "xgboost.json")
    extreme.save_model(folder / "xgboost.ubj")
    return folder, frame, dict(zip(FILES, (light, extreme, extreme), strict=True))


@pytest.mark.parametrize("name", FILES)
def test_import_writes_a_model(saved, name, tmp_path):
    folder, frame, fitted = saved
    outcome = run_cli("import", folder / name, "-o", tmp_path / "model.json")
    assert (outcome.exit_code, outcome.stdout) == (0, "")
    assert "2 trees" in outcome.stderr
    assert "Checked: read strictly as a file of" in outcome.stderr
    _, probabilities = answers(load(tmp_path / "model.json"), frame)
    assert_close(probabilities, fitted[name].predict_proba(frame), True)
    assert run_cli("import", folder / name).stdout == (tmp_path / "model.json").read_text()


def test_files_are_read_without_their_libraries(saved):
    script = """
import sys
from treecc.importers import import_model
libraries = {"lightgbm", "xgboost", "catboost", "sklearn", "scipy", "pandas", "numba"}
for path in sys.argv[1:]:
    import_model(path)
assert not libraries & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, *(saved[0] / name for name in FILES)], check=True)


@pytest.mark.parametrize("name", FILES[:2])
def test_saved_on_windows(saved, name, tmp_path):
    original = saved[0] / name
    (tmp_path / name).write_bytes(b"\xef\xbb\xbf" + original.read_bytes().replace(b"\n", b"\r\n"))
    assert dumps(import_model(tmp_path / name)) == dumps(import_model(original))


def test_columns_names_an_unnamed_model(tmp_path):
    xgb.XGBRegressor(n_estimators=1).fit([[0, 0], [0, 1]], [0, 1]).save_model(tmp_path / "m.json")
    run_cli("import", tmp_path / "m.json", "--columns", 'a b,"c,d"', "-o", tmp_path / "model.json")
    assert list(load(tmp_path / "model.json").feature_named) == ["a b", "c,d"]


def test_sparse_says_that_zeros_were_missing(tmp_path):
    matrix = sparse.csr_matrix([[0.0], [1.0]] * 5)
    fitted = xgb.XGBRegressor(n_estimators=1).fit(matrix, [0, 1] * 5)
    fitted.save_model(tmp_path / "m.json")
    assert "import it with --sparse" in run_cli("import", tmp_path / "m.json").stderr
    run_cli("import", tmp_path / "m.json", "--sparse", "-o", tmp_path / "model.json")
    found, _ = answers(load(tmp_path / "model.json"), pd.DataFrame({"x0": [0.0, 1.0] * 5}))
    assert_close(found, fitted.predict(matrix), True)


class Bomb:
    def __reduce__(self):
        return pytest.fail, ("the pickle was loaded",)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (pickle.dumps(Bomb()), "pickle"),
        (pickle.dumps(Bomb(), 0), "no LightGBM"),
        (b"", "no LightGBM"),
        (b"CBM1\0\0\0\0", "format='json'"),
        (b"a,b\n1,2\n", "no LightGBM"),
        (b"__import__('os').abort()", "no LightGBM"),
        (b"tree\nversion=v4\n", "end of trees"),
        (b'{"a": {"0": ', "damaged"),
        (b"[" * 100_000, "damaged"),
        (json.dumps({"name": "tree", "tree_info": []}).encode(), "save_model"),
        (json.dumps([{"nodeid": 0, "leaf": 1}]).encode(), "save_model"),
        (dumps(import_model({"a": {0: 1, 1: 2}})).encode(), "treecc model already"),
    ],
    ids=range(12),
)
def test_bad_files_leave_the_output_whole(content, cause, tmp_path):
    (tmp_path / "given").write_bytes(content)
    (tmp_path / "model.json").write_text("before")
    outcome = run_cli("import", tmp_path / "given", "-o", tmp_path / "model.json")
    assert outcome.exit_code == 2
    assert cause in outcome.stderr
    assert (tmp_path / "model.json").read_text() == "before"


def test_an_absent_file_and_writing_over_the_input(saved):
    assert "No such file" in run_cli("import", saved[0] / "absent.txt").stderr
    assert run_cli("import", saved[0] / FILES[1], "-o", saved[0] / FILES[1]).exit_code == 2


@pytest.mark.parametrize("name", FILES)
def test_damage_gives_a_message_or_a_model_that_runs(saved, name, tmp_path):
    folder, frame, _ = saved
    rng, whole, refused = random.Random(0), (folder / name).read_bytes(), 0
    for _ in range(200):
        at = rng.randrange(min(len(whole), 3000))
        patch = rng.choice([b"", b"9", b"-1", b"99999999", b" ", b"\xff", b"nan"])
        (tmp_path / name).write_bytes(whole[:at] + patch + whole[at + rng.randint(0, 3) :])
        try:
            model = import_model(tmp_path / name)
        except TreeccError:
            refused += 1
            continue
        with suppress(TreeccError):  # the damage may have renamed a column
            assert len(answers(model, frame[:3])[0]) == 3
    assert refused > 20
