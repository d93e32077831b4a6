import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from support.foreign_models import (
    NUMBERS,
    TEXTS,
    answers,
    assert_close,
    assert_same_answers,
    customers,
    hard_rows,
    target_for,
)
from support.handmade import root_branches
from treecc.backends import compile_model
from treecc.errors import TreeccError
from treecc.explain.conditions import short_threshold
from treecc.importers import import_model

SMALL = {"n_estimators": 4, "max_depth": 4, "n_jobs": 1, "enable_categorical": True}


def estimator_for(task, **settings):
    return (xgb.XGBRegressor if task == "regression" else xgb.XGBClassifier)(**SMALL | settings)


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("binary", {}),
        ("binary", {"base_score": 0.999, "max_cat_to_onehot": 10}),
        ("binary", {"objective": "reg:logistic"}),
        ("binary", {"booster": "dart", "rate_drop": 0.5, "one_drop": 1}),
        ("binary", {"num_parallel_tree": 2, "subsample": 0.5}),
        ("binary", {"gamma": 1e9}),
        ("multiclass", {}),
        ("multiclass", {"objective": "multi:softmax", "tree_method": "approx"}),
        ("regression", {"grow_policy": "lossguide", "max_leaves": 9}),
        *(
            ("regression", {"objective": objective})
            for objective in (
                *("reg:absoluteerror", "reg:squaredlogerror", "reg:pseudohubererror"),
                *("reg:gamma", "reg:tweedie", "count:poisson", "survival:cox"),
            )
        ),
    ],
    ids=str,
)
def test_objects_and_files(task, settings, tmp_path):
    frame, signal = customers()
    frame = frame.astype(dict.fromkeys(TEXTS, "category"))
    fitted = estimator_for(task, **settings).fit(frame, target_for(task, signal))
    # XGBoost raises an error for an unseen pandas category.
    model = assert_same_answers(fitted, frame, unseen=False)
    for name in ("model.json", "model.ubj"):
        fitted.save_model(tmp_path / name)
        loaded = import_model(tmp_path / name)
        assert (loaded.features, loaded.output) == (model.features, model.output)
        for ours, theirs in zip(loaded.trees, model.trees, strict=True):
            assert (list(ours.adjacency()), ours.weight) == (
                list(theirs.adjacency()),
                theirs.weight,
            )


@pytest.mark.parametrize(
    "estimator",
    [
        estimator_for("binary", tree_method="exact", gamma=5, enable_categorical=False),
        estimator_for("multiclass", multi_strategy="multi_output_tree"),
        estimator_for("binary", objective=lambda y, at: (1 / (1 + np.exp(-at)) - y, y * 0 + 0.2)),
        estimator_for("binary", missing=0.0),
        estimator_for("binary", missing=-2),
        estimator_for("binary", feature_types=["q", "q", "q", "c"]),
        xgb.XGBRFClassifier(n_estimators=3, max_depth=3, n_jobs=1),
    ],
    ids=[
        "pruned",
        "vector leaves",
        "custom",
        "zero is missing",
        "-2 is missing",
        "codes",
        "forest",
    ],
)
def test_on_numbers(estimator):
    frame, signal = customers()
    frame = frame[[*NUMBERS, "zone"]]
    task = "multiclass" if estimator.multi_strategy else "binary"
    assert_same_answers(estimator.fit(frame, target_for(task, signal)), frame)


def test_early_stopping_is_as_in_each_kinds_own_predict(tmp_path):
    frame, signal = customers()
    frame, labels = frame[NUMBERS], target_for("multiclass", signal)
    fitted = estimator_for("multiclass", n_estimators=30, learning_rate=1, early_stopping_rounds=2)
    fitted.fit(frame[:200], labels[:200], eval_set=[(frame[200:], labels[200:])], verbose=False)
    fitted.save_model(tmp_path / "model.json")
    for source in (None, tmp_path / "model.json"):
        stopped = assert_same_answers(fitted, frame, source=source)
        assert len(stopped.trees) == 3 * (fitted.best_iteration + 1)
    whole = import_model(fitted.get_booster())
    assert len(whole.trees) == len(stopped.trees) + 6
    assert_close(answers(whole, frame)[1], fitted.get_booster().predict(xgb.DMatrix(frame)), True)


@pytest.mark.parametrize(
    "objective", ["binary:logitraw", "reg:logistic", "rank:pairwise", "survival:aft"]
)
def test_boosters_that_give_a_number(objective):
    frame, signal = customers()
    frame, labels = frame[NUMBERS], target_for("binary", signal)
    bounds = {"label_lower_bound": labels + 1, "label_upper_bound": labels + 2}
    booster = xgb.train({"objective": objective}, xgb.DMatrix(frame, labels, **bounds), 3)
    model = import_model(booster)
    rows = hard_rows(model, frame)
    assert_close(answers(model, rows)[0], booster.predict(xgb.DMatrix(rows)), True)


def test_boolean_and_integer_category_columns():
    frame, signal = customers(missing=False)
    frame = pd.DataFrame({"old": frame.age > 40, "zone": frame.zone.astype(int).astype("category")})
    fitted = estimator_for("regression").fit(frame, signal)
    model = assert_same_answers(fitted, frame, unseen=False, missing=False)
    assert [feature.kind for feature in model.tested_features] == ["boolean", "category"]


def test_categories_outside_ascii_need_the_frame():
    frame = pd.DataFrame({"city": pd.Categorical(["Bern", "Zürich", "Ås", "Ulm"] * 5)})
    fitted = estimator_for("regression").fit(frame, [1, 2, 3, 4] * 5)
    if tuple(map(int, xgb.__version__.split(".")[:2])) < (3, 4):
        with pytest.raises(TreeccError, match=r"'city'.*like=frame"):
            import_model(fitted)
    assert_close(answers(import_model(fitted, like=frame), frame)[0], fitted.predict(frame), True)


def test_lost_categories_that_no_split_reads_need_no_frame():
    frame = pd.DataFrame({"city": ["Ås"] * 20, "plan": ["a", "b"] * 10}).astype("category")
    fitted = estimator_for("regression").fit(frame, [1, 2] * 10)
    assert_close(answers(import_model(fitted), frame)[0], fitted.predict(frame), True)


@pytest.mark.parametrize("most", [1, 4], ids=["flags", "counts"])
def test_a_sparse_matrix(most, tmp_path):
    cells = np.random.default_rng(0).poisson(0.6, (300, 4)).clip(0, most) * 1.0
    matrix, frame = sparse.csr_matrix(cells), pd.DataFrame(cells).add_prefix("x")
    target = cells @ [1, -2, 3, 0] + 5 * (cells[:, 3] == 1)
    fitted = estimator_for("regression").fit(matrix, target)
    fitted.save_model(tmp_path / "model.json")
    for source in (fitted, tmp_path / "model.json"):
        for settled in ({"like": matrix}, {"sparse": True}):
            found, _ = answers(import_model(source, **settled), frame)
            assert_close(found, fitted.predict(matrix), True)
    assert_close(answers(import_model(fitted, like=cells), frame)[0], fitted.predict(cells), True)
    for source in (fitted, tmp_path / "model.json"):
        with pytest.raises(TreeccError, match="sparse=True or sparse=False"):
            import_model(source)
    with pytest.raises(TreeccError, match="sparse=False contradicts"):
        import_model(fitted, like=matrix, sparse=False)


def test_a_sparse_matrix_with_names_attached_is_asked_about(tmp_path):
    cells = (np.random.default_rng(0).random((200, 3)) < 0.4) * 1.0
    names, target = ["p", "q", "r"], cells @ [1, 5, 10]
    matrix, frame = sparse.csr_matrix(cells), pd.DataFrame(cells, columns=names)
    booster = xgb.train({}, xgb.DMatrix(matrix, target, feature_names=names), 3)
    booster.save_model(tmp_path / "model.json")
    estimator = estimator_for("regression").fit(matrix, target)
    by_estimator = estimator.predict(matrix)
    estimator.get_booster().feature_names = names
    by_booster = booster.predict(xgb.DMatrix(matrix, feature_names=names))
    cases = (booster, by_booster), (tmp_path / "model.json", by_booster), (estimator, by_estimator)
    for source, expected in cases:
        with pytest.raises(TreeccError, match="fitted on a sparse matrix"):
            import_model(source)
        assert_close(answers(import_model(source, sparse=True), frame)[0], expected, True)


def test_a_complete_dense_array_with_names_attached_needs_no_option():
    cells = np.random.default_rng(0).poisson(1, (200, 3)) * 1.0
    names = ["p", "q", "r"]
    rows = xgb.DMatrix(cells, cells @ [1, 5, 10], feature_names=names)
    booster = xgb.train({}, rows, 3)
    found, _ = answers(import_model(booster), pd.DataFrame(cells, columns=names))
    assert_close(found, booster.predict(rows), True)


@pytest.mark.parametrize("value", [2.45, 0.3, 3.0])
def test_a_short_threshold_keeps_the_training_value_on_its_side(value):
    model = import_model(
        estimator_for("regression").fit([[0.0], [value]] * 5, [0, 1] * 5), sparse=False
    )
    root = model.trees[0].root
    assert short_threshold(model.features[0], root, root_branches(model)[0].intervals[0][1]) < value


@pytest.mark.parametrize(
    ("estimator", "labels", "named"),
    [
        (xgb.XGBRegressor(booster="gblinear", n_estimators=1), [0, 1], "gblinear"),
        (estimator_for("binary", objective="binary:hinge"), [0, 1], "binary:hinge"),
        (estimator_for("binary", objective="binary:logitraw"), [0, 1], "binary:logitraw"),
        (estimator_for("regression"), np.eye(2), "several outputs"),
    ],
)
def test_refused_by_name(estimator, labels, named):
    with pytest.raises(TreeccError, match=named):
        import_model(estimator.fit(np.eye(2), labels))


def test_a_new_category_is_missing_as_after_a_cast_to_the_training_dtype():
    frame = pd.DataFrame({"plan": pd.Categorical(["a", "b", "c", None] * 10)})
    for target in ([0, 1, 0, 1], [1, 0, 0, 1], [0, 0, 1, 1], [0, 0, 1, 0]):
        fitted = estimator_for("regression").fit(frame, target * 10)
        found, _ = answers(import_model(fitted), pd.DataFrame({"plan": ["new"]}))
        assert_close(found, fitted.predict(frame[3:4]), True)


@pytest.mark.parametrize("steps", [[], [MaxAbsScaler()]], ids=["alone", "scaled"])
def test_a_sparse_matrix_that_leaves_no_sign_is_asked_about(steps):
    matrix = sparse.csr_matrix([[1.0], [2], [3], [4], [5], [6], [0], [0]])
    stump = xgb.XGBRegressor(n_estimators=1, learning_rate=1, reg_lambda=0, max_depth=1)
    fitted = make_pipeline(*steps, stump).fit(matrix, [0] * 4 + [10] * 4)
    with pytest.raises(TreeccError, match="fitted on a sparse matrix"):
        import_model(fitted)
    assert answers(import_model(fitted, sparse=True), pd.DataFrame({"x0": [0.0]}))[0] == [10]


def test_rules_do_not_show_the_cut_beyond_all_values():
    matrix = sparse.csr_matrix([[0.0], [1.0]] * 10)
    fitted = xgb.XGBRegressor(n_estimators=1, max_depth=1).fit(matrix, [0, 10] * 10)
    rules = compile_model(import_model(fitted, like=matrix), "rules")
    assert "x0 > 2 " in rules
    assert "2.00001" not in rules


def test_options_without_effect_are_refused():
    fitted = estimator_for("regression").fit(pd.DataFrame({"x": [0, 1]}), [0, 1])
    with pytest.raises(TreeccError, match="missing applies only to an XGBoost file"):
        import_model(fitted, missing=0)
    with pytest.raises(TreeccError, match="rounds needs a model with early stopping"):
        import_model(fitted.get_booster(), rounds="best")
