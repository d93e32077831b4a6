import ast
import re

import pytest

import treecc
from support.handmade import branch
from support.random_models import FEATURES, random_model, random_rows
from support.sample_models import deep, grouped, model_of, node, only_root, stump, wide
from treecc.backends import compile_model
from treecc.errors import TreeccError
from treecc.ir import Feature, Kind
from treecc.ir.interpreter import interpret


def as_dict(model, **options):
    return ast.literal_eval(compile_model(model, "dict", **options))


def matches(key, cell):
    if isinstance(key, tuple):
        return any(matches(part, cell) for part in key)
    if not isinstance(cell, float) or key is None:
        return key == cell
    tests = re.findall(r"(<=|>) (\S+)", key)
    return all((cell <= float(end)) == (operator == "<=") for operator, end in tests)


def test_the_fish_tree_is_the_textbook_literal():
    features = [Feature(name, Kind.CATEGORY, (0, 1)) for name in ("no surfacing", "flippers")]

    def split(first):
        one = branch(first + 1, (1,), missing=True)
        return branch(first, (0,)), one, branch(first + 2, unseen=True)

    nodes = [node(0, (3, 2), "no surfacing", split(1)), node(1, (2, 0))]
    nodes += [node(2, (1, 2), "flippers", split(4)), node(3, (3, 2))]
    nodes += [node(4, (1, 0)), node(5, (0, 2)), node(6, (1, 2))]
    assert compile_model(model_of(features, nodes), "dict") == (
        "{'no surfacing': {0: 'no', 1: {'flippers': {0: 'no', 1: 'yes'}}}}\n"
    )


def test_values_that_no_row_reached_are_spelt_out():
    features = [Feature("colour", Kind.CATEGORY, ("a", "b", "c"))]
    branches = [branch(1, ("b",), missing=True), branch(2, unseen=True)]
    nodes = [node(0, (1, 2), "colour", branches), node(1, (1, 0)), node(2, (1, 2))]
    assert as_dict(model_of(features, nodes)) == {"colour": {"a": "yes", "b": "no", "c": "yes"}}


def test_groups_are_tuples_and_thresholds_exact():
    assert as_dict(grouped("abc")) == {"city": {("a", "b"): "no", "c": "yes"}}
    assert as_dict(stump(0.1 + 0.2, (0.0, 1.0))) == {
        "x": {"<= 0.30000000000000004": "no", "> 0.30000000000000004": "yes"}
    }
    assert list(as_dict(stump(19_000.5, None, Kind.DATE))["x"]) == ["<= 2022-01-08", "> 2022-01-08"]


@pytest.mark.parametrize("shape", ["tree", "regression"])
@pytest.mark.parametrize("seed", range(8))
def test_walking_the_dict_gives_the_models_answer(seed, shape):
    model = random_model(seed, shape, features=[f for f in FEATURES if f.time_unit is None])
    nested = as_dict(model)
    known = [
        row
        for row in random_rows(model, seed)
        if not {None, "never seen", 777}.intersection(row.values())
    ]
    assert known
    for row in known:
        at = nested
        while isinstance(at, dict):
            ((name, branches),) = at.items()
            (at,) = (child for key, child in branches.items() if matches(key, row[name]))
        assert at == interpret(model, row).prediction


def test_an_ensemble_is_a_list_unless_a_tree_is_chosen():
    model = random_model(0, "softmax")
    assert as_dict(model) == [as_dict(model, tree=number) for number in range(len(model.trees))]


def test_extreme_shapes():
    assert as_dict(only_root()) == "yes"
    assert len(as_dict(wide(10_000))["code"]) == 10_000
    assert "x" in as_dict(deep(99))
    with pytest.raises(TreeccError, match=r"100 levels deep.* more than 99"):
        compile_model(deep(100), "dict")


def test_a_scorecards_line_without_points_adds_a_plain_zero(customers):
    model = treecc.train(customers, "churned", algorithm="scorecard")
    assert model.ir.trees[0].weight < 0
    numbers = re.findall(r": (-?[\d.]+)", model.compile("dict"))
    assert "0.0" in numbers
    assert "-0.0" not in numbers
