import json
import pickle
import random
import subprocess
import sys
import tracemalloc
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
    assert "--sparse or --dense" in run_cli("import", tmp_path / "m.json").stderr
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
        (b"CBM1\0\0\0\0", "CatBoost"),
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


def imported_answers(path, frame, *options):
    """Run the command, and return its notes and the imported model's predictions."""
    outcome = run_cli("import", path, *options, "-o", path.with_name("out.json"))
    assert outcome.exit_code == 0, outcome.stderr
    return outcome.stderr, answers(load(path.with_name("out.json")), frame)[0]


def test_early_stopping_is_announced_and_can_be_chosen(tmp_path):
    frame, signal = customers()
    frame = frame[["age", "income"]]
    fitted = xgb.XGBRegressor(learning_rate=1, early_stopping_rounds=3)
    fitted.fit(frame[:200], signal[:200], eval_set=[(frame[200:], signal[200:])], verbose=False)
    expected = {"best": fitted.predict(frame), "all": fitted.get_booster().inplace_predict(frame)}
    for saver, default, other in ((fitted, "best", "all"), (fitted.get_booster(), "all", "best")):
        saver.save_model(tmp_path / "m.json")
        notes, found = imported_answers(tmp_path / "m.json", frame)
        assert f"--rounds {other}" in notes
        assert_close(found, expected[default], True)
        _, found = imported_answers(tmp_path / "m.json", frame, "--rounds", other)
        assert_close(found, expected[other], True)


def test_the_missing_parameter_is_announced_and_can_be_given(tmp_path):
    frame = pd.DataFrame({"x": [-999.0, 1, 2, 3] * 5})
    fitted = xgb.XGBRegressor(n_estimators=2, missing=-999).fit(frame, [9, 0, 0, 9] * 5)
    fitted.save_model(tmp_path / "m.json")
    assert "--missing -999" in imported_answers(tmp_path / "m.json", frame)[0]
    _, found = imported_answers(tmp_path / "m.json", frame, "--missing", "-999")
    assert_close(found, fitted.predict(frame), True)


def test_category_columns_settle_a_lightgbm_file(tmp_path):
    frame = pd.DataFrame({"n": [0, 1] * 60, "size": pd.Categorical([5, 5, 6, 7] * 30)})
    fitted = lgb.LGBMRegressor(n_estimators=2, min_data_per_group=5, verbose=-1)
    fitted.fit(frame, [0, 1, 5, 9] * 30).booster_.save_model(tmp_path / "m.txt")
    assert "--category-columns" in run_cli("import", tmp_path / "m.txt").stderr
    _, found = imported_answers(tmp_path / "m.txt", frame, "--category-columns", "size")
    assert_close(found, fitted.predict(frame))


@pytest.mark.parametrize(
    ("old", "new"), [("shrinkage=1\n", "shrinkage=1.0\n"), ("num_leaves=", "num_leaves=9")]
)
def test_a_damaged_file_of_a_newer_lightgbm_does_not_abort(saved, old, new, tmp_path):
    text = (saved[0] / "lightgbm.txt").read_text().replace("version=v", "version=v9")
    (tmp_path / "m.txt").write_text(text.replace(old, new))
    command = [sys.executable, "-m", "treecc", "import", tmp_path / "m.txt"]
    outcome = subprocess.run(command, capture_output=True, text=True, check=False)
    assert outcome.returncode == 2
    assert "damaged" in outcome.stderr


@pytest.mark.parametrize(
    ("start", "size", "cause"), [(b"{", 2**31, "limit of 1 GiB"), (b"a,b", 2**29, "no LightGBM")]
)
def test_a_huge_file_is_refused_unread(start, size, cause, tmp_path):
    with (tmp_path / "huge").open("wb") as stream:
        stream.write(start)
        stream.truncate(size)
    tracemalloc.start()
    outcome = run_cli("import", tmp_path / "huge")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (outcome.exit_code, cause in outcome.stderr) == (2, True)
    assert peak < 2**26
