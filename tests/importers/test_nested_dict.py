import ast
import json

import numpy as np
import pytest

from support.random_models import random_model, random_rows
from treecc.backends import compile_model
from treecc.errors import TreeccError
from treecc.importers import import_model
from treecc.ir.interpreter import interpret

FISH = {"no surfacing": {0: "no", 1: {"flippers": {0: "no", 1: "yes"}}}}
TENNIS = {
    "outlook": {
        "overcast": "yes",
        "rain": {"windy": {False: "yes", True: "no"}},
        "sunny": {"humidity": {"<= 75.0": "yes", "> 75.0": "no"}},
    }
}


def predicted(tree, **row):
    return interpret(import_model(tree), row).prediction


@pytest.mark.parametrize("tree", [FISH, TENNIS, {"x": {1.5: 1, 2.5: 2, None: 3}}])
@pytest.mark.parametrize("spell", [None, json.dumps, repr])
def test_the_dict_target_gives_it_back(tree, spell, tmp_path):
    if spell:
        (tmp_path / "tree").write_text(spell(tree))
    assert (
        ast.literal_eval(compile_model(import_model(tmp_path / "tree" if spell else tree), "dict"))
        == tree
    )


@pytest.mark.parametrize("shape", ["tree", "regression"])
@pytest.mark.parametrize("seed", range(12))
def test_what_the_dict_target_writes(shape, seed, tmp_path):
    model = random_model(seed, shape, splits=seed)
    (tmp_path / "tree.py").write_text(compile_model(model, "dict"), "utf-8")
    imported = import_model(tmp_path / "tree.py")
    # A dict says where missing and unseen values go only if they have a branch to themselves.
    rows = [
        row
        for row in random_rows(model, seed, 300)
        if not {None, "never seen", 777} & set(row.values())
    ]
    assert rows
    for row in rows:
        assert interpret(imported, row).prediction == interpret(model, row).prediction


def test_unseen_and_missing_values_go_by_the_leaves():
    tree = {"a": {"p": "yes", "q": {"b": {0: "no", 1: "yes", 2: "no", 3: "no"}}}}
    assert predicted(tree, a="never seen", b=1) == "no"
    assert predicted(tree, a=None, b=1) == "yes"


def test_textbook_ranges_stay_categories():
    tree = {"age": {"<=30": "no", "31...40": "yes", ">40": {"age": {"<=30": "no", ">40": "yes"}}}}
    assert predicted(tree, age=">40") == "yes"
    assert predicted({"density": {"<=0.381": "no", ">0.381": "yes"}}, density=0.381) == "no"


def test_json_keys_that_only_resemble_numbers_stay_text(tmp_path):
    (tmp_path / "tree.json").write_text('{"zip": {"01": "a", "1": "b"}}')
    assert import_model(tmp_path / "tree.json").features[0].categories == ("01", "1")


def test_numpy_keys_and_labels():
    model = import_model({"a": {np.int64(0): np.str_("no"), np.int64(1): np.str_("yes")}})
    assert repr((model.features[0].categories, model.output.labels)) == "((0, 1), ('no', 'yes'))"


def test_a_very_deep_dict():
    tree = "end"
    for _ in range(5000):
        tree = {"x": {0: "stop", 1: tree}}
    assert predicted(tree, x=1) == "end"


@pytest.mark.parametrize(
    ("tree", "cause"),
    [
        ({}, "one key"),
        ({"a": {0: "x"}, "b": {0: "y"}}, "one key"),
        ({"a": "yes"}, "'a' must hold a dict"),
        ({"a": {0: "no", 1: 1}}, "int and str"),
        ({"a": {0: None, 1: None}}, "NoneType"),
        ({"a": {0: "no", "x": "yes"}}, "column 'a'.*int and str"),
        ({"a": {0: "no", (0, 1): "yes"}}, "listed twice"),
        ({"a": {n: n for n in range(10_000)}}, "10,000 labels"),
        ([FISH, FISH], "list of trees"),
    ],
)
def test_refused(tree, cause):
    with pytest.raises(TreeccError, match=cause):
        import_model(tree)
