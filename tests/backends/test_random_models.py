from dataclasses import replace

import pytest

from support.handmade import changed
from support.program_checks import TARGETS, assert_agrees, assert_agrees_on, load, other_pythons
from support.random_models import HEADERS, SHAPES, random_model, random_rows
from treecc.ir import Combine, Link, ModelIR, Tie, Tree
from treecc.ir.interpreter import trace


def _with_text(rows):
    """The rows typed, and again as a CSV reader gives them."""
    return rows + [{k: "" if v is None else str(v) for k, v in row.items()} for row in rows]


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("target", TARGETS)
def test_programs_agree_with_the_interpreter(target, shape, strict, form):
    for seed in range(6 if target == "python" else 1):
        model = random_model(seed + SHAPES.index(shape), shape, splits=8 if strict else 25)
        assert_agrees(model, _with_text(random_rows(model, seed, 30)), target, strict)


@pytest.mark.parametrize("header", HEADERS)
@pytest.mark.parametrize("target", TARGETS)
def test_output_headers(target, header):
    model = random_model(list(HEADERS).index(header), header)
    assert_agrees(model, random_rows(model, 0, 100), target)


@pytest.mark.parametrize("target", TARGETS)
def test_a_single_tree_answers_what_the_model_says_of_its_leaf(target, form, monkeypatch):
    model = random_model(3)

    def least_likely(self, node):
        return self.output.labels[node.value.index(min(node.value))]

    monkeypatch.setattr(ModelIR, "prediction_at", least_likely)
    assert_agrees(model, random_rows(model, 3, 50), target)


@pytest.mark.parametrize("target", TARGETS)
def test_trees_that_add_to_one_score_among_trees_that_add_to_all(target):
    model = random_model(5, "forest")
    one = Tree(random_model(5, "regression").trees[0].adjacency(), model.features, 0.5, 1)
    output = replace(model.output, combine=Combine.SUM, link=Link.SOFTMAX)
    model = replace(model, trees=(*model.trees, one), output=output)
    assert_agrees(model, random_rows(model, 5, 50), target)


@pytest.mark.parametrize("target", TARGETS)
def test_larger_trees(target):
    model = random_model(1, splits=300)
    assert_agrees(model, random_rows(model, 1, 500), target)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_oldest_and_newest_python(shape, form):
    model = random_model(7, shape, splits=40 if shape == "tree" else 10)
    for python in other_pythons():
        assert_agrees_on(python, model, _with_text(random_rows(model, 7, 50)))


@pytest.mark.parametrize("link", [Link.EXP, Link.SIGMOID])
@pytest.mark.parametrize("target", TARGETS)
def test_regression_links_and_tree_weights(target, link):
    model = random_model(2, "boosted regression")
    trees = tuple(Tree(tree.adjacency(), model.features, weight=0.3) for tree in model.trees)
    model = replace(model, trees=trees, output=replace(model.output, link=link))
    assert_agrees(model, random_rows(model, 2, 50), target)


@pytest.mark.parametrize("tie", Tie)
@pytest.mark.parametrize("shape", ["tree", "forest", "sigmoid"])
@pytest.mark.parametrize("target", TARGETS)
def test_ties(target, shape, tie):
    model = random_model(0, shape, splits=1)
    level = (0.0,) if shape == "sigmoid" else (0.25,) * model.output.n_scores
    trees = [
        Tree((changed(e, value=level) for e in t.adjacency()), t.features, t.weight, t.score_index)
        for t in model.trees
    ]
    output = replace(model.output, tie=tie, base_scores=())
    model = replace(model, trees=tuple(trees), output=output)
    assert_agrees(model, random_rows(model, 0, 3), target)


@pytest.mark.parametrize("splits", [20, 200])
def test_explain_gives_the_path_in_the_tree_as_trained(splits, form):
    model = random_model(4, splits=splits)
    explain = load(model)["explain"]
    for row in random_rows(model, 4, 50):
        reached, steps = trace(model, model.trees[0], row)
        explained = explain(row)
        assert explained["path"] == [*(step.node.id for step in steps), reached.id]
        for test, step in zip(explained["tests"], steps, strict=True):
            assert step.node.feature in test
