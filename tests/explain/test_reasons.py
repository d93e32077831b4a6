import numpy as np
import pandas as pd
import pytest

from support import encode_columns
from support.handmade import at_threshold, entry
from support.random_models import SHAPES, random_model, random_rows
from support.sample_models import ages, grouped, named, only_root, stump
from treecc.explain.reasons import Explainer
from treecc.ir import Combine, Feature, Kind, Link, ModelIR, Output, Task, Tree
from treecc.ir.interpreter import interpret
from treecc.runtime.shap import ShapValues


def leaves_of(model, rows):
    leaves = [interpret(model, row).leaves for row in rows]
    return np.array(leaves, int).reshape(-1, len(model.trees))


def explained(model, rows):
    frame = pd.DataFrame(rows, columns=list(model.feature_named), dtype=object)
    columns = encode_columns(frame, model.tested_features)
    explainer = Explainer(model, ShapValues(model).of_answers)
    by_group, group = explainer.explain(columns, leaves_of(model, rows))
    return {name: column[group] for name, column in by_group.items()}


def reasons(model, *cells):
    rows = [{model.features[0].name: cell} for cell in cells]
    return list(explained(model, rows)["reasons"])


def test_reasons_are_plain_words_about_the_row():
    assert reasons(ages(), 20, None, 40, 50) == [
        "because age is at most 30",
        "because age is missing",
        "because age is above 30 but at most 45",
        "because age is above 45",
    ]
    assert reasons(grouped("abc"), "a", "c", "z") == [
        "because city is a or b",
        "because city is c",
        "because city is a value not seen in training",
    ]
    assert reasons(only_root(), 1) == ["because the tree gives every row the same answer"]


def test_a_long_list_gives_way_to_the_rows_own_value():
    assert reasons(grouped("abcdefghijk"), "e", "j") == [
        "because city is e (one of 10 values treated alike)",
        "because city is j (one of 10 values treated alike)",
    ]


def test_a_value_between_a_threshold_and_its_rounding_gets_the_exact_one():
    assert reasons(stump(2.718281828, (2.5, 2.9)), 2.718, 2.7181, 2.718281828, 2.7183) == [
        "because x is at most 2.718",
        "because x is at most 2.718281828",
        "because x is at most 2.718281828",
        "because x is above 2.718",
    ]


def test_a_reason_is_no_formula():
    assert reasons(named("=1+1"), "=1+1") == ["because =1+1 is =1+1"]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_rows_reasons_do_not_depend_on_the_other_rows(shape):
    model = random_model(5, shape)
    rows = random_rows(model, 5, 25)
    together = explained(model, rows)
    assert list(together["reasons"]) == [explained(model, [row])["reasons"][0] for row in rows]
    leaves = [" ".join(map(str, interpret(model, row).leaves)) for row in rows]
    assert list(map(str, together["leaf"])) == leaves
    assert len(explained(model, [])["reasons"]) == 0


def test_an_ensemble_names_the_columns_that_moved_the_score():
    features = (Feature("age", Kind.NUMBER), Feature("pay", Kind.NUMBER))

    def tree(name, step):
        root = entry(0, (0.0,), name, at_threshold(1.0, 1, 2))
        return Tree([root, entry(1, (-step,)), entry(2, (step,))], features)

    output = Output("y", Task.CLASSIFICATION, ("no", "yes"), (), Combine.SUM, Link.SIGMOID)
    model = ModelIR(features, output, (tree("age", 0.5), tree("pay", 2.0)))
    assert list(explained(model, [{"age": 40, "pay": None}])["reasons"]) == [
        "because pay is missing (+2) and age is 40 (-0.5), which moved the score of no most"
    ]
