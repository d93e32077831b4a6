import json
import sys
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest

from support import require
from support.foreign_models import (
    NUMBERS,
    answers,
    assert_close,
    assert_same_answers,
    assert_same_in_python_and_sql,
    customers,
    target_for,
)
from treecc.errors import TreeccError
from treecc.importers import folding, import_model, sources

SMALL = {"iterations": 6, "depth": 3, "learning_rate": 0.5, "thread_count": 1}
SMALL |= {"verbose": False, "allow_writing_files": False}
CATEGORIES = ["city", "plan", "zone", "member"]
ONE_HOT = {"cat_features": CATEGORIES, "one_hot_max_size": 255}


@pytest.fixture
def catboost():
    require(find_spec("catboost"), "CatBoost (the group importers)")
    return import_module("catboost")


@pytest.fixture
def fit(catboost):
    def fit(task, **settings):
        frame, signal = customers()
        frame = frame.fillna({"city": "Zürich", "plan": "none", "zone": 3}).astype({"zone": int})
        frame = frame.assign(member=signal > 3) if "cat_features" in settings else frame[NUMBERS]
        target = target_for(task, signal)
        if task == "regression":
            return catboost.CatBoostRegressor(**SMALL | settings).fit(frame, target), frame
        labels = np.array(["no", "yes", "maybe"])[target]
        return catboost.CatBoostClassifier(**SMALL | settings).fit(frame, labels), frame

    return fit


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("regression", {}),
        ("regression", {"nan_mode": "Max"}),
        ("regression", {"loss_function": "Poisson"}),
        ("regression", {"loss_function": "Quantile:alpha=0.3", "grow_policy": "Lossguide"}),
        ("binary", {}),
        ("binary", {"grow_policy": "Depthwise"}),
        ("multiclass", {}),
        ("multiclass", {"grow_policy": "Depthwise"}),
    ],
    ids=str,
)
def test_objects_and_files(fit, task, settings, tmp_path):
    fitted, frame = fit(task, **settings)
    assert_same_in_python_and_sql(fitted, frame)
    fitted.save_model(tmp_path / "model.json", format="json")
    assert_same_answers(fitted, frame, source=tmp_path / "model.json")


def test_scale_and_bias(fit):
    fitted, frame = fit("binary")
    fitted.set_scale_and_bias(-0.5, 0.25)
    assert_same_in_python_and_sql(fitted, frame)


@pytest.mark.parametrize(
    ("task", "names"), [("binary", ["yes", "no"]), ("multiclass", ["yes", "maybe", "no"])]
)
def test_classes_in_another_order(fit, task, names):
    fitted, frame = fit(task, class_names=names)
    labels, probabilities = answers(import_model(fitted), frame)
    assert labels.tolist() == fitted.predict(frame).ravel().tolist()
    assert_close(probabilities, fitted.predict_proba(frame)[:, np.argsort(names)])


@pytest.mark.parametrize("policy", ["SymmetricTree", "Depthwise"])
def test_one_hot_splits(fit, policy):
    fitted, frame = fit("regression", **ONE_HOT, grow_policy=policy)
    model = assert_same_in_python_and_sql(fitted, frame, like=frame, missing=False, unseen=False)
    assert {"city", "member"} <= {feature.name for feature in model.tested_features}
    others = frame.assign(city="never seen", zone=99)
    assert_close(answers(model, others)[0], fitted.predict(others))
    for like in (None, frame[:0]):
        with pytest.raises(TreeccError, match=r"hashes.*like=frame.*pool="):
            import_model(fitted, like=like)


def test_one_hot_splits_in_a_file(fit, catboost, tmp_path, monkeypatch):
    fitted, frame = fit("regression", **ONE_HOT)
    path, expected = tmp_path / "model.json", fitted.predict(frame)
    fitted.save_model(path, format="json")
    assert_close(answers(import_model(path, like=frame), frame)[0], expected)
    fitted.save_model(path, format="json", pool=catboost.Pool(frame, cat_features=CATEGORIES))
    monkeypatch.setitem(sys.modules, "catboost", None)
    assert_close(answers(import_model(path, like=frame), frame)[0], expected)
    assert_close(answers(import_model(path), frame)[0], expected)


def test_a_broken_importer_is_caught(fit, monkeypatch):
    def broken(model, columns):
        trees = [replace(tree, missing_left=~tree.missing_left) for tree in model.trees]
        return folding.fold(replace(model, trees=trees), columns)

    monkeypatch.setattr(sources, "fold", broken)
    with pytest.raises(TreeccError, match=r"for the row .*nan"):
        import_model(fit("binary")[0])


def test_a_file_is_read_strictly(fit, tmp_path):
    fitted, frame = fit("multiclass")
    fitted.save_model(tmp_path / "model.json", format="json")
    document = json.loads((tmp_path / "model.json").read_text())
    document["model_info"]["catboost_version_info"] = "Branch: tags/v99.0.0"
    model = assert_same_answers(fitted, frame, source=document)
    assert model.origin.checked.startswith("agrees")
    document["oblivious_trees"][0]["leaf_scale"] = 2
    with pytest.raises(TreeccError, match="leaf_scale"):
        import_model(document)


@pytest.mark.parametrize(
    ("task", "settings", "cause"),
    [
        ("regression", {"cat_features": CATEGORIES}, "target statistics.*one_hot_max_size"),
        ("multiclass", {"loss_function": "MultiClassOneVsAll"}, "MultiClassOneVsAll"),
        ("regression", {"loss_function": "RMSEWithUncertainty"}, "RMSEWithUncertainty"),
    ],
)
def test_refused_by_name(fit, task, settings, cause):
    with pytest.raises(TreeccError, match=cause):
        import_model(fit(task, **settings)[0])


def test_numbers_alone_saved_with_a_pool(fit, catboost, tmp_path):
    fitted, frame = fit("regression")
    fitted.save_model(tmp_path / "model.json", format="json", pool=catboost.Pool(frame))
    assert_same_answers(fitted, frame, source=tmp_path / "model.json")


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_a_binary_file(fit, task, tmp_path, monkeypatch):
    fitted, frame = fit(task)
    fitted.save_model(tmp_path / "model.cbm")
    model = assert_same_answers(fitted, frame, source=tmp_path / "model.cbm")
    assert model.origin.checked.startswith("agrees")
    monkeypatch.setitem(sys.modules, "catboost", None)
    with pytest.raises(TreeccError, match=r"install catboost.*format='json'"):
        import_model(tmp_path / "model.cbm")


@pytest.mark.parametrize(
    ("task", "second"),
    [
        ("regression", {}),
        ("regression", {"loss_function": "MAE"}),
        ("binary", {}),
        ("multiclass", {}),
    ],
    ids=str,
)
def test_a_sum_of_models(fit, catboost, task, second, tmp_path):
    first, frame = fit(task)
    total = catboost.sum_models([first, fit(task, depth=2, **second)[0]], [0.3, 0.7])
    total.save_model(tmp_path / "model.json", format="json")
    for source in (total, tmp_path / "model.json"):
        predictions, probabilities = answers(import_model(source), frame)
        if task == "regression":
            assert_close(predictions, total.predict(frame))
        else:
            assert predictions.tolist() == total.predict(frame, "Class").ravel().tolist()
            assert_close(probabilities, total.predict(frame, "Probability"))


@pytest.mark.parametrize("declared", [{"class_names": [3, 2, 1, 0]}, {"classes_count": 5}], ids=str)
def test_classes_that_training_never_saw(catboost, declared, tmp_path):
    frame, signal = customers()
    frame, labels = frame[NUMBERS], np.array([0, 1, 3])[target_for("multiclass", signal)]
    fitted = catboost.CatBoostClassifier(**SMALL, **declared, loss_function="MultiClass")
    fitted.fit(frame, labels).save_model(tmp_path / "model.json", format="json")
    for source in (fitted, tmp_path / "model.json"):
        predictions, probabilities = answers(import_model(source), frame)
        assert predictions.tolist() == fitted.predict(frame).ravel().tolist()
        assert_close(probabilities, fitted.predict_proba(frame)[:, np.argsort(fitted.classes_)])
