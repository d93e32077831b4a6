import re

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline

from support.foreign_models import (
    NUMBERS,
    TEXTS,
    answers,
    assert_close,
    assert_same_answers,
    assert_same_in_python_and_sql,
    customers,
    hard_rows,
    target_for,
)
from treecc.backends import compile_model
from treecc.errors import TreeccError
from treecc.importers import import_model, lightgbm

SMALL = {"n_estimators": 5, "num_leaves": 10, "min_child_samples": 5, "min_data_per_group": 5}
SMALL |= {"verbose": -1, "n_jobs": 1, "random_state": 0}
BAGGED = {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}


def typed_customers(**options):
    frame, signal = customers(**options)
    return frame.astype(dict.fromkeys(TEXTS, "category")), signal


def estimator_for(task, **settings):
    return (lgb.LGBMRegressor if task == "regression" else lgb.LGBMClassifier)(**SMALL | settings)


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("binary", {}),
        ("binary", {"sigmoid": 0.7}),
        ("binary", {"objective": "cross_entropy"}),
        ("binary", {"zero_as_missing": True}),
        ("binary", {"use_missing": False}),
        ("binary", BAGGED),
        ("binary", {"min_child_samples": 1000}),
        ("multiclass", {}),
        ("multiclass", BAGGED),
        ("multiclass", {"boosting_type": "dart", "drop_rate": 0.5, "skip_drop": 0}),
        *(
            ("regression", {"objective": objective})
            for objective in ("l2", "l1", "huber", "quantile", "poisson", "gamma", "tweedie")
        ),
    ],
    ids=str,
)
def test_objects_and_files(task, settings, tmp_path):
    frame, signal = typed_customers()
    fitted = estimator_for(task, **settings).fit(frame, target_for(task, signal))
    assert_same_answers(fitted, frame)
    if settings.get("objective") != "cross_entropy":  # as a file, that is a number from 0 to 1
        fitted.booster_.save_model(tmp_path / "model.txt")
        assert_same_answers(fitted, frame, source=tmp_path / "model.txt")


@pytest.mark.parametrize("missing", [True, False])
def test_codes_declared_categorical(missing):
    frame, signal = customers(missing=missing)
    frame = frame[[*NUMBERS, "zone"]]
    fitted = estimator_for("regression").fit(frame, signal, categorical_feature=["zone"])
    assert not assert_same_answers(fitted, frame).feature_named["zone"].is_ordered


def test_text_labels():
    frame, signal = typed_customers()
    fitted = estimator_for("binary").fit(frame, np.where(signal > 1, "stay", "leave"))
    assert assert_same_answers(fitted, frame).output.labels == ("leave", "stay")


def test_a_booster_stops_at_its_best_iteration():
    frame, signal = typed_customers()
    rows = lgb.Dataset(frame[:200], signal[:200])
    booster = lgb.train(
        {"learning_rate": 1, "verbose": -1, "min_data_in_leaf": 2},
        rows,
        valid_sets=[rows.create_valid(frame[200:], signal[200:])],
        callbacks=[lgb.early_stopping(3, verbose=False)],
        keep_training_booster=True,
    )
    model = import_model(booster)
    assert len(model.trees) == booster.best_iteration < booster.num_trees()
    rows = hard_rows(model, frame)
    assert_close(answers(model, rows)[0], booster.predict(rows))


def test_ordered_constant_and_integer_categories():
    frame, signal = typed_customers()
    frame["plan"] = pd.Categorical(frame.plan, ["pro", "basic", "plus"], ordered=True)
    frame["zone"] = frame.zone.astype("category")
    frame.insert(0, "same", pd.Categorical(["all"] * len(frame)))
    model = assert_same_answers(estimator_for("regression").fit(frame, signal), frame)
    assert {"plan", "zone"} <= {feature.name for feature in model.tested_features}


def test_an_ordered_category_beside_a_column_that_looks_the_same():
    rng = np.random.default_rng(0)
    count, size = rng.integers(0, 3, (2, 200))
    frame = pd.DataFrame({"count": count, "size": pd.Categorical(10 * size, ordered=True)})
    fitted = estimator_for("regression").fit(frame, count + 2 * size)
    with pytest.raises(TreeccError, match="like=frame"):
        import_model(fitted)
    assert_same_answers(fitted, frame, like=frame)


def test_spaces_in_names_come_back_from_the_frame():
    frame, signal = typed_customers()
    frame = frame.rename(columns={"age": "age in years"})
    fitted = estimator_for("regression").fit(frame, signal)
    assert import_model(fitted).features[0].name == "age_in_years"
    assert_same_answers(fitted, frame, like=["y", *frame.columns[::-1]])


def squared_error(labels, scores):
    wanted = np.eye(3)[labels.astype(int)] if scores.ndim == 2 else labels
    return scores - wanted, np.ones_like(scores)


def test_a_custom_objective_gives_raw_scores(tmp_path):
    frame, signal = typed_customers()
    fitted = estimator_for("regression", objective=squared_error).fit(frame, signal)
    assert_same_in_python_and_sql(fitted, frame)
    fitted.booster_.save_model(tmp_path / "model.txt")
    assert_same_answers(fitted, frame, source=tmp_path / "model.txt")


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_a_classifier_with_a_custom_objective_gives_raw_scores(task):
    frame, signal = typed_customers()
    fitted = estimator_for(task, objective=squared_error).fit(frame, target_for(task, signal))
    numbers, by_label = answers(import_model(fitted), frame)
    assert_close(numbers if task == "binary" else by_label, fitted.predict(frame, raw_score=True))


def test_statistics():
    frame, signal = typed_customers()
    fitted = estimator_for("regression").fit(frame, signal)
    root = import_model(fitted).trees[0].root
    expected = fitted.booster_.dump_model()["tree_info"][0]["tree_structure"]
    assert root.rows == len(frame)
    assert root.gain * root.rows == pytest.approx(expected["split_gain"], 1e-5)


@pytest.mark.parametrize(
    ("task", "settings", "named"),
    [
        ("regression", {"linear_tree": True}, "linear leaves"),
        ("regression", {"reg_sqrt": True}, "reg_sqrt"),
        ("binary", {"pred_early_stop": True}, r"pred_early_stop=False"),
        ("multiclass", {"objective": "multiclassova"}, "multiclassova"),
        ("binary", {"objective": "regression"}, "classifier with .* 'regression'"),
    ],
)
def test_refused_by_name(task, settings, named):
    frame, signal = customers()
    fitted = estimator_for(task, **settings).fit(frame[NUMBERS], target_for(task, signal))
    with pytest.raises(TreeccError, match=named):
        import_model(fitted)


def declared_beside_ordered(levels, n_codes=4, n_seen=5):
    """An integer column that is declared categorical, and an ordered category that is not."""
    rng = np.random.default_rng(0)
    zone, rank = rng.integers(0, n_codes, 300), rng.integers(0, n_seen, 300)
    frame = pd.DataFrame({"zone": zone, "rank": pd.Categorical.from_codes(rank, levels, True)})
    target = 3 * (zone % 2) + rank
    return estimator_for("regression").fit(frame, target, categorical_feature=["zone"]), frame


@pytest.mark.parametrize(
    "case",
    [([1, 2, 3, 4, 5],), ([1, 2, 3, 4, 5], 5, 3), (list("abcde"),), (list("abcde"), 5)],
    ids=str,
)
def test_categories_that_two_columns_could_hold_are_asked_for(case):
    fitted, frame = declared_beside_ordered(*case)
    with pytest.raises(TreeccError, match=r"like=frame.*category_columns="):
        import_model(fitted)
    for settled in ({"like": frame}, {"category_columns": ["rank"]}):
        assert_close(answers(import_model(fitted, **settled), frame)[0], fitted.predict(frame))


def test_the_self_check_catches_categories_given_to_the_wrong_column(monkeypatch):
    fitted, frame = declared_beside_ordered([1, 2, 3, 4, 5])
    assert "300 rows of the given table" in import_model(fitted, like=frame).origin.checked
    monkeypatch.setattr(lightgbm, "assign_to_given_columns", lambda lists, *_: {0: lists[0]})
    for like in (frame, frame[:0]):  # its dtypes alone are enough
        with pytest.raises(TreeccError, match="for the row"):
            import_model(fitted, like=like)


def test_words_beside_a_flag_need_no_frame():
    frame, signal = typed_customers(missing=False)
    frame = frame.assign(old=1 * (frame.age > 40))[["old", "plan"]]
    assert_same_answers(estimator_for("regression").fit(frame, signal), frame)


def test_words_in_a_column_that_was_taken_for_a_number_are_refused():
    fitted, frame = declared_beside_ordered(["low", "mid", "high", "top"], n_seen=3)
    with pytest.raises(TreeccError, match="rank"):
        answers(import_model(fitted), frame)


def test_the_frame_settles_categories_that_pass_through_a_pipeline():
    _, frame = declared_beside_ordered([1, 2, 3, 4, 5])
    columns = make_column_transformer(("passthrough", ["rank", "zone"]))
    fitted = make_pipeline(columns.set_output(transform="pandas"), estimator_for("regression"))
    fitted.fit(frame, frame.zone + frame["rank"].cat.codes)
    assert_close(answers(import_model(fitted, like=frame), frame)[0], fitted.predict(frame))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_rules_show_thresholds_without_rounding_noise(dtype):
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(90, 20, 200).round(2)}, dtype=dtype)
    fitted = estimator_for("regression", num_leaves=30).fit(frame, frame.x)
    assert not re.search(r"[<>]=? \d+\.\d{4}", compile_model(import_model(fitted), "rules"))


def test_the_frame_shortens_thresholds_between_long_values():
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(90, 20, 200)})
    model = import_model(estimator_for("regression").fit(frame, frame.x), like=frame)
    assert not re.search(r"[<>]=? \d+\.\d{6}", compile_model(model, "rules"))
