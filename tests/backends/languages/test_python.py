"""predict.py as a reviewer reads it."""

import re
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest

import treecc
from support import EXAMPLES
from support.handmade import cut, leaf, model_of
from support.program_checks import REFUSED, chain, expected, load, one_split
from support.random_models import HEADERS, SHAPES, random_model, random_rows
from treecc.backends import compile_model
from treecc.ir import Feature, Kind, ParseOptions, Unit
from treecc.ir.model import HeldOut
from treecc.ir.model_json import content_id


@pytest.fixture(scope="module")
def churn():
    path = EXAMPLES / "churn.csv"
    return treecc.train(path, target="churned", algorithm="cart", max_leaves=25).ir


def test_ruff_has_nothing_to_say(tmp_path, churn, form):
    models = [churn, chain(60), *(random_model(1, shape) for shape in (*SHAPES, *HEADERS))]
    for number, model in enumerate(models):
        options = [{}, {"minimal": True}, {"strict": True}]
        for variant, chosen in enumerate(options):
            text = compile_model(model, "python", **chosen)
            (tmp_path / f"model_{number}_{variant}.py").write_bytes(text.encode())
    for command in (["check", "--output-format", "concise"], ["format", "--diff"]):
        ruff = [sys.executable, "-m", "ruff", *command, "--isolated", "--target-version", "py38"]
        done = subprocess.run(ruff, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout[:2000]


def test_the_tree_has_a_line_for_each_test_and_leaf(churn):
    text = compile_model(churn, "python")
    lines = text[text.index("def tree") : text.index("def predict")].strip().splitlines()[2:]
    assert [line.split()[0] for line in lines].count("if") == 24
    assert len(lines) == 24 + 25
    assert not any(re.search(r"\bnot\b|!=", line) for line in lines)


def test_a_minimal_file_is_short_and_gives_the_same_answers(churn):
    assert compile_model(churn, "python", minimal=True).count("\n") < 100
    module = load(churn, minimal=True)
    assert not {"explain", "predict_proba", "main"} & module.keys()
    for row in random_rows(churn, 0):
        row["contract"] = row["contract"] and f" {row['contract'].upper()}"
        assert module["predict"](row) == expected(churn, row).prediction


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_minimal_files_agree_with_the_interpreter(shape, strict, form):
    model = random_model(2, shape, splits=8)
    predict = load(model, minimal=True, strict=strict)["predict"]
    for row in random_rows(model, 2, 60):
        if (answer := expected(model, row, strict)) is REFUSED:
            with pytest.raises(ValueError, match="column"):
                predict(row)
        else:
            assert predict(row) == answer.prediction


def test_explain_words_each_test(form):
    explain = load(one_split(Feature("x", Kind.NUMBER), [1.0, 2.5]))["explain"]
    tests = [explain({"x": cell})["tests"] for cell in (1, 2, "3", None)]
    assert tests == [["x <= 1"], ["1 < x <= 2.5"], ["x > 2.5"], ["x is missing"]]
    explain = load(one_split(Feature("x", Kind.CATEGORY, ("a", "b"))))["explain"]
    assert [explain({"x": cell})["tests"] for cell in "bc"] == [["x = b"], ["x is unseen"]]


def test_the_header_says_what_which_and_how_well():
    model = random_model(0, "tree, cutoffs")
    model = replace(model, held_out=HeldOut("a test", 100, accuracy=0.83, baseline=0.73))
    header = " ".join(load(model)["__doc__"].split())
    assert header.startswith("Predicts target (")
    for fact in (f"from model {content_id(model)}.", "Right on 83%", "right on 73%", "at least"):
        assert fact in header


def test_probabilities_come_from_counts_only_where_that_is_exact(churn):
    path = EXAMPLES / "churn.csv"
    weighted = treecc.train(path, target="churned", algorithm="cart", class_weight="balanced").ir
    assert "COUNTS" in load(churn)
    for model in (churn, weighted):
        predict_proba = load(model)["predict_proba"]
        for row in random_rows(model, 0):
            assert tuple(predict_proba(row).values()) == expected(model, row).probabilities


@pytest.mark.parametrize("minimal", [False, True])
def test_the_file_exports_the_models_id(churn, minimal):
    assert load(churn, minimal=minimal)["MODEL_ID"] == content_id(churn)


def test_a_file_has_only_the_readers_that_its_model_needs():
    module = load(one_split(Feature("x", Kind.NUMBER), [1.0]))
    assert "number" in module
    assert not {"category", "read", "quantity", "date_and_time", "CATEGORIES"} & module.keys()


@pytest.mark.parametrize("kind", [Kind.NUMBER, Kind.CATEGORY, Kind.DATE])
def test_a_whole_table_is_pointed_to_the_numpy_target(kind):
    categories = ("a", "b") if kind is Kind.CATEGORY else ()
    predict = load(one_split(Feature("x", kind, categories), [1.0]))["predict"]
    for table in (pd.DataFrame({"x": [1, 2]}), {"x": ["a", "b"]}):
        with pytest.raises(ValueError, match="--to numpy"):
            predict(table)


def test_a_percentage_is_explained_beside_its_column_and_its_tests():
    feature = Feature("rate", Kind.NUMBER, (), ParseOptions(unit=Unit(suffix="%")))
    text = compile_model(one_split(feature, [0.089]), "python")
    assert "<= 0.089:  # 8.9%" in text
    assert '8.9% is the number 0.089.\n    "rate"' in text


@pytest.mark.parametrize("options", [{}, {"minimal": True}, {"strict": True}])
def test_an_ensemble_needs_only_the_cells_on_its_paths(options):
    features = [Feature("x", Kind.NUMBER), Feature("z", Kind.NUMBER)]
    nodes = [cut(0, "x", 0.0, 1, 2), leaf(1, 0), cut(2, "z", 0.0, 3, 4), leaf(3, 0), leaf(4, 1)]
    model = model_of(features, nodes)
    predict = load(replace(model, trees=model.trees * 2), **options)["predict"]
    assert predict({"x": -1}) == predict({"x": -1, "z": "junk"}) != predict({"x": 1, "z": 1})
    with pytest.raises(KeyError, match="z"):
        predict({"x": 1})
    with pytest.raises(ValueError, match="column 'z': 'junk'"):
        predict({"x": 1, "z": "junk"})


def test_an_ensemble_of_very_deep_trees_loads():
    model = chain(4000)
    predict = load(replace(model, trees=model.trees * 2))["predict"]
    assert [predict({"x": x}) for x in (3998, 3999)] == ["no", "yes"]
