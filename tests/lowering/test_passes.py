import math

import pytest

from support.handmade import branch, cut, entry, leaf, model_of, root_branches, split
from support.program_checks import chain, expected, one_split
from support.random_models import FEATURES, SHAPES, random_model, random_rows
from treecc.ir import Feature, Kind
from treecc.ir.interpreter import interpret
from treecc.ir.validation import validate
from treecc.lowering.passes import optimise

X = Feature("x", Kind.NUMBER)
COLOUR = Feature("colour", Kind.CATEGORY, ("blue", "green", "red", "white"))
PRESERVED = ("labels", "probabilities", "leaves")


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_passes_preserve_what_they_say(shape, strict):
    for seed in range(40 if shape == "tree" else 3):
        # With few columns, splits on the same one often follow each other.
        features = FEATURES if seed % 2 else (FEATURES[0], FEATURES[3])
        model = random_model(seed, shape, splits=30, features=features)
        rows = random_rows(model, seed, 60)
        wanted = [expected(model, row, strict) for row in rows]
        for parts, preserve in enumerate(PRESERVED, 1):
            smaller = optimise(model, preserve=preserve, strict=strict)
            if not strict:
                validate(smaller)
            for row, want in zip(rows, wanted, strict=True):
                assert expected(smaller, row, strict)[:parts] == want[:parts]


def test_a_tree_with_nothing_to_gain_is_shared():
    model = chain(50)
    assert optimise(model, preserve="labels").trees[0] is model.trees[0]


def test_a_settled_test_is_dropped():
    inner = cut(1, "x", 9.0, 3, 4)
    model = model_of([X], [cut(0, "x", 5.0, 1, 2), inner, *map(leaf, (2, 3, 4))])
    assert set(optimise(model, preserve="leaves").trees[0].nodes) == {0, 2, 3}


def test_a_test_that_only_missing_values_fail_is_kept():
    inner = cut(1, "x", 9.0, 3, 4, missing=4)
    model = model_of([X], [cut(0, "x", 5.0, 1, 2), inner, *map(leaf, (2, 3, 4))])
    assert interpret(optimise(model, preserve="leaves"), {"x": None}).leaves == (4,)


def test_one_label_collapses_only_when_labels_are_all_that_is_asked():
    leaves = [entry(1, (0.2, 0.8)), entry(2, (0.4, 0.6))]
    model = model_of([X], [cut(0, "x", 5.0, 1, 2), *leaves])
    assert optimise(model, preserve="labels").trees[0].n_leaves == 1
    assert optimise(model, preserve="probabilities").trees[0].n_leaves == 2
    assert optimise(model, preserve="labels", strict=True).tested_features == (X,)


def test_values_with_one_outcome_share_a_list():
    branches = root_branches(optimise(one_split(COLOUR), preserve="labels"))
    assert [values.categories for values in branches] == [("blue", "red"), ("green", "white")]


def _is(node_id, colour, then, otherwise):
    branches = branch(then, (colour,)), branch(otherwise, missing=True, unseen=True)
    return split(node_id, "colour", *branches)


def test_a_chain_of_one_value_tests_becomes_a_list():
    nodes = [_is(0, "red", 1, 2), leaf(1, 1), _is(2, "blue", 3, 4), leaf(3, 1), leaf(4, 0)]
    tree = optimise(model_of([COLOUR], nodes), preserve="labels").trees[0]
    assert [values.categories for values in tree.branches(tree.root).values()] == [
        ("blue", "red"),
        (),
    ]
    assert tree.n_leaves == 2


def test_neighbouring_intervals_with_one_outcome_need_one_test():
    splits = cut(0, "x", 1.0, 1, 2), cut(2, "x", 2.0, 3, 4)
    model = model_of([X], [*splits, leaf(1, 1), leaf(3, 1), leaf(4, 0)])
    branches = root_branches(optimise(model, preserve="labels"))
    assert [b.intervals for b in branches] == [((-math.inf, 2.0),), ((2.0, math.inf),)]
