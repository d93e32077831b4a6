"""Files of other library versions, and what is refused in a file."""

import json
import sys
from pathlib import Path

import lightgbm as lgb
import pytest
import xgboost as xgb

import treecc
from support.foreign_models import NUMBERS, assert_same_answers, customers
from treecc.errors import TreeccError
from treecc.importers import folding, import_model, sources

OWN = Path(__file__).parent / "other_versions"
AMBIGUOUS = OWN / "lightgbm-2.1.2-forest-binary"
# More such files may lie beside the checkout.
FOLDERS = [OWN, Path(__file__).parents[3] / "shared" / "old-models"]
CASES = sorted({found.parent for at in FOLDERS for found in at.glob("*/want.json")} - {AMBIGUOUS})


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_a_file_gives_the_answers_of_the_version_that_wrote_it(folder):
    known = json.loads((folder / "want.json").read_text())
    rows = [row if isinstance(row, list) else [row] for row in known["x"]]
    found = treecc.import_model(next(folder.glob("model.*")), sparse=False).predict(rows)
    are_numbers = isinstance(known["want"][0], float)
    assert found.tolist() == (
        pytest.approx(known["want"], 1e-6, 1e-6) if are_numbers else known["want"]
    )


def test_old_files_that_cannot_be_read_say_why():
    with pytest.raises(TreeccError, match="random forest of LightGBM 2"):
        import_model(AMBIGUOUS / "model.txt")
    with pytest.raises(TreeccError, match=r"old binary format.*save_model\('model.json'\)"):
        import_model(OWN / "xgboost-1.2.1-binary.model")


def test_a_file_without_an_end_line_that_was_cut_short(tmp_path):
    text = (OWN / "lightgbm-2.1.2-regression" / "model.txt").read_text()
    (tmp_path / "model.txt").write_text(text[: text.index("Tree=1")])
    with pytest.raises(TreeccError, match="damaged"):
        import_model(tmp_path / "model.txt")


@pytest.fixture
def saved(tmp_path):
    """Saves a model with one piece of its text replaced. Gives it, its frame and the path."""

    def save(library, old, new):
        frame, signal = customers()
        path = tmp_path / "model.json"
        if library == "xgboost":
            fitted = xgb.XGBRegressor(n_estimators=2).fit(frame[NUMBERS], signal)
            fitted.save_model(path)
        else:
            fitted = lgb.LGBMRegressor(n_estimators=2, verbose=-1).fit(frame[NUMBERS], signal)
            fitted.booster_.save_model(path)
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
        return fitted, frame[NUMBERS], path

    return save


@pytest.mark.parametrize(
    ("library", "old", "new", "named"),
    [
        *(
            ("xgboost", f'"{beside}":', f'"leaf_scale":2,"{beside}":', "leaf_scale")
            for beside in (
                "learner",
                "objective",
                "base_score",
                "tree_info",
                "parents",
                "num_nodes",
            )
        ),
        ("xgboost", '"split_type":[0', '"split_type":[2', "split_type"),
        ("lightgbm", "label_index=", "leaf_scale=2\nlabel_index=", "leaf_scale"),
        ("lightgbm", "shrinkage=", "leaf_scale=2\nshrinkage=", "leaf_scale"),
        ("lightgbm", "objective=regression", "objective=regression power:2", "power"),
        ("lightgbm", "decision_type=", "decision_type=1", "decision_type"),
    ],
)
def test_what_is_not_understood_is_refused_by_name(saved, library, old, new, named):
    with pytest.raises(TreeccError, match=named):
        import_model(saved(library, old, new)[2])


@pytest.mark.parametrize(
    ("library", "old", "new"),
    [("xgboost", '"version":[', '"version":[9'), ("lightgbm", "version=v", "version=v9")],
)
def test_a_newer_version_needs_the_library_to_agree(saved, library, old, new, monkeypatch):
    fitted, frame, path = saved(library, old, new)
    assert assert_same_answers(fitted, frame, source=path).origin.checked.startswith("agrees")

    def without_a_tree(model, columns):
        model.trees.pop()
        return folding.fold(model, columns)

    monkeypatch.setattr(sources, "fold", without_a_tree)
    with pytest.raises(TreeccError, match="for the row"):
        import_model(path)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(TreeccError, match=r"newer than any.*install"):
        import_model(path)


def test_an_older_library_cannot_vouch_for_a_new_field(saved):
    with pytest.raises(TreeccError, match="leaf_scale"):
        import_model(saved("xgboost", '"version":[', '"leaf_scale":2,"version":[9')[2])
