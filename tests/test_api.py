import copy
import json
import logging
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import treecc
from support import EXAMPLES, run_cli
from treecc import TreeccError
from treecc.backends import TARGETS
from treecc.options.declarations import declarations
from treecc.options.reading import ColumnOptions, SourceKeywords, SourceOptions
from treecc.options.training import TrainingConfig, TrainKeywords, TrainOptions

FISH = EXAMPLES / "fish.csv"
TENNIS = EXAMPLES / "tennis.csv"


def test_fish_gives_the_books_answers():
    assert treecc.entropy(pd.read_csv(FISH)["fish"]) == 0.9709505944546686
    tree = treecc.train(FISH, algorithm="id3").compile("dict")
    assert eval(tree) == {"no surfacing": {0: "no", 1: {"flippers": {0: "no", 1: "yes"}}}}


@pytest.mark.parametrize("labels", [[10, 30], ["01", "1"], [True, False], ["+", "-"]])
def test_labels_keep_their_type_through_a_file(labels, tmp_path):
    frame = pd.DataFrame({"x": ["a", "b"] * 3, "y": labels * 3}, index=[9, 7, 5, 3, 1, 1])
    treecc.train(frame, target="y").save(tmp_path / "model.json")
    model = treecc.load(tmp_path / "model.json")
    assert repr(model.predict(frame).tolist()) == repr(labels * 3)
    probabilities = model.predict_proba(frame)
    assert probabilities.index.equals(frame.index)
    assert repr(probabilities.columns.tolist()) == repr(sorted(labels))
    assert probabilities.idxmax(axis=1).tolist() == labels * 3


def test_trees_are_frozen_graphs(churn_model):
    (graph,) = churn_model.trees
    assert nx.is_arborescence(graph)
    assert nx.is_frozen(graph)
    assert sum(degree == 0 for _, degree in graph.out_degree) == churn_model.n_leaves == 12
    assert nx.dag_longest_path_length(graph) == churn_model.depth


def test_predicting_needs_only_tested_columns_in_any_order(churn_model, customers):
    tested = [feature.name for feature in churn_model.ir.tested_features]
    assert "region" not in tested
    assert (churn_model.predict(customers[tested[::-1]]) == churn_model.predict(customers)).all()
    assert len(churn_model.predict(customers[:0])) == 0
    with pytest.raises(TreeccError, match="contract"):
        churn_model.predict(customers.drop(columns="contract"))


def test_explain_gives_the_prediction_leaf_and_reasons():
    model = treecc.train(TENNIS, algorithm="id3")
    explained = model.explain(pd.read_csv(TENNIS)[2:4])
    assert explained.index.tolist() == [2, 3]
    assert explained["prediction"].tolist() == ["yes", "yes"]
    assert all(model.trees[0].out_degree(leaf) == 0 for leaf in explained["leaf"])
    assert "overcast" in explained["reasons"][2]
    assert "weak" in explained["reasons"][3]


def test_importances_rank_the_planted_columns_first(churn_model):
    shares = churn_model.feature_importances
    assert shares.sum() == pytest.approx(1)
    assert shares["contract"] > 0.1 > shares["region"]
    assert shares.is_monotonic_decreasing


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_a_used_model_can_be_copied(churn_model, customers, clone):
    expected = churn_model.predict(customers)
    assert churn_model.trees[0]
    assert (clone(churn_model).predict(customers) == expected).all()
    assert clone(churn_model).compile("json") == churn_model.compile("json")


def test_threads_can_share_a_model(churn_model, customers):
    fresh = copy.copy(churn_model)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(fresh.predict, [customers] * 8))
    assert all((answer == churn_model.predict(customers)).all() for answer in answers)


def test_a_notebook_shows_the_diagram(churn_model):
    assert "contract" in churn_model._repr_svg_()
    assert churn_model._repr_html_().count("<svg") == 1
    assert repr(churn_model) == "<treecc.Model: classification of 'churned', 1 tree, 12 leaves>"


@pytest.mark.parametrize("target", TARGETS)
def test_a_loaded_model_compiles_to_the_same_text(churn_model, target, tmp_path):
    options = {"dialect": "duckdb"} if target == "sql" else {}
    churn_model.save(tmp_path / "model.json")
    loaded = treecc.load(tmp_path / "model.json")
    assert loaded.compile(target, **options) == churn_model.compile(target, **options)


def test_the_bytes_depend_on_neither_threads_nor_number_types(customers):
    one = treecc.train(customers, max_depth=4, seed=3, threads=1)
    other = treecc.train(customers, max_depth=np.int64(4), seed=3, threads=2, min_leaf=None)
    assert one.compile("json") == other.compile("json")


def test_verify_and_import(churn_model, customers):
    report = treecc.verify(churn_model, customers[:200], targets=["python", "sqlite"])
    assert report.ok
    assert report.given_rows == 200
    imported = treecc.import_model({"sky": {"clear": "walk", "grey": "bus"}})
    assert imported.predict([{"sky": "grey"}]).tolist() == ["bus"]


def test_class_weights_move_the_answer():
    frame = pd.DataFrame({"x": ["a"] * 10, "y": [0] * 7 + [1] * 3})
    assert treecc.train(frame).predict(frame)[0] == 0
    assert treecc.train(frame, class_weight={1: 3}).predict(frame)[0] == 1


def test_a_validation_table_prunes(customers):
    known, held = customers[:1000], customers[1000:].copy()
    held.loc[1000:1010, "churned"] = "a label that training never saw"
    full = treecc.train(known, algorithm="cart")
    pruned = treecc.train(known, algorithm="cart", validation=held)
    assert pruned.n_leaves < full.n_leaves / 2
    assert pruned.evaluate(held).accuracy > full.evaluate(held).accuracy
    with pytest.raises(TreeccError, match=r"validation table.*churned"):
        treecc.train(known, validation=held.drop(columns="churned"))


def test_what_is_left_out_is_logged_for_every_table(customers, caplog):
    table = customers.assign(churned=customers["churned"][3:], empty=None)
    with caplog.at_level(logging.WARNING, "treecc"):
        for rows in (table[:1000], table):
            treecc.train(rows, "churned", max_depth=1)
    assert caplog.text.count("'customer_id' is left out") == 2
    assert "'empty'" not in caplog.text
    assert "3 rows for having no label" in caplog.text


def test_type_checkers_know_every_option():
    assert SourceKeywords.__annotations__.keys() == declarations(SourceOptions).keys()
    groups = SourceOptions, ColumnOptions, TrainOptions, TrainingConfig
    declared = {name for group in groups for name in declarations(group)}
    assert TrainKeywords.__annotations__.keys() == declared - {"target"}


def test_an_error_names_the_keyword_in_python_and_the_flag_in_a_command():
    with pytest.raises(TreeccError, match=r"^max_leaves must be"):
        treecc.train(TENNIS, max_leaves=0)
    assert "Error: --max-leaves must be" in run_cli("train", TENNIS, "--max-leaves", 0).stderr
    with pytest.raises(TreeccError, match="give table= or query=, not both"):
        treecc.train(TENNIS, table="a", query="b")
    refused = run_cli("train", TENNIS, "--table", "a", "--query", "b")
    assert "give --table or --query, not both" in refused.stderr


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: treecc.train(TENNIS, max_dept=2), "did you mean 'max_depth'"),
        (lambda model: treecc.train(TENNIS, target="Play"), "did you mean 'play'"),
        (lambda model: treecc.train(TENNIS, max_depth=-1), "max_depth"),
        (lambda model: treecc.train("absent.csv"), "absent.csv"),
        (lambda model: treecc.train(pd.DataFrame()), "empty"),
        (lambda model: treecc.load(TENNIS), "not a treecc model"),
        (lambda model: treecc.verify("model.json"), "treecc.Model"),
        (lambda model: treecc.cross_validate(TENNIS, folds=15), "number of rows, 14"),
        (lambda model: treecc.entropy(3), "one column"),
        (lambda model: treecc.entropy(pd.read_csv(TENNIS)), "one column"),
        (lambda model: treecc.information_gain(TENNIS, "outlok"), "did you mean 'outlook'"),
        (lambda model: model.compile("pyton"), "did you mean 'python'"),
        (lambda model: model.compile("sql"), "dialect"),
        (lambda model: model.compile("json", strict=True), "does not apply"),
        (lambda model: model.predict(TENNIS, encodng="utf-8"), "did you mean 'encoding'"),
        (lambda model: model.save("no/such/folder.json"), "cannot write"),
        (
            lambda model: treecc.train(FISH, "flippers", task="regression").predict_proba(FISH),
            "regr",
        ),
    ],
)
def test_bad_input_is_a_treecc_error(churn_model, call, message):
    with pytest.raises(TreeccError, match=message):
        call(churn_model)


@pytest.mark.parametrize(
    ("labels", "bits"),
    [
        ([], 0),
        (["a"], 0),
        (iter("abcd"), 2),
        (np.array([1, 1, 2, 2]), 1),
        (["a", None, math.nan, "", "b"], 1),
        (pd.Series(["a", "b"], dtype=pd.CategoricalDtype(["a", "b", "unused"])), 1),
    ],
)
def test_entropy(labels, bits):
    assert repr(treecc.entropy(labels)) == repr(float(bits))


def test_information_gain_of_each_kind_of_column():
    frame = pd.DataFrame(
        {
            "y": list("aabb"),
            "id": list("pqrs"),
            "code": [1, 4, 2, 3],
            "size": [0.1, 0.4, 0.2, 0.3],
            "half known": ["p", None, "q", None],
            "constant": 0.5,
            "empty": math.nan,
        }
    )
    gains = [treecc.information_gain(frame, name, target="y") for name in frame.columns[1:]]
    assert gains == pytest.approx([1, 1, 1 - 0.75 * treecc.entropy("abb"), 0.5, 0, 0])


def test_the_textbooks_gains(shared_data):
    folder = shared_data / "textbook"
    for name, expected in json.loads((folder / "expected.json").read_bytes()).items():
        frame = pd.read_csv(folder / f"{name}.csv", keep_default_na=False, na_values=[""])
        assert treecc.entropy(frame.iloc[:, -1]) == pytest.approx(expected["entropy"], abs=1e-12)
        gains = {column: treecc.information_gain(frame, column) for column in expected["gains"]}
        assert gains == pytest.approx(expected["gains"], abs=1e-12)
