"""C's batch functions. The harness holds them, bit for bit, against those for one row."""

import math
import random
from dataclasses import replace

import pytest

from support.handmade import branch, entry
from support.program_checks import assert_agrees, cells, required_runner
from support.random_models import FEATURES, HEADERS, SHAPES, random_model, random_rows
from treecc.backends import compile_model
from treecc.ir import Feature, Kind, Tree
from treecc.lowering.blocks import block_tables
from treecc.lowering.predication import MAX_CUTS, MAX_STATES
from treecc.lowering.program import lower
from treecc.verification.artifacts import ArtifactError
from treecc.verification.samples import Rows

X = (Feature("x", Kind.NUMBER),)


def _ensemble(shape, features=FEATURES, splits=6):
    """Enough trees for blocks to pay."""
    model = random_model(1, shape, splits, features)
    others = (random_model(seed, shape, splits, features) for seed in range(2, 99))
    alike = (other for other in others if other.output.labels == model.output.labels)
    trees = model.trees
    while len(trees) < 12:
        trees += next(alike).trees
    return replace(model, trees=trees)


def _block_rows(model):
    blocks = block_tables(lower(model, strict=False))
    return blocks and blocks.block_rows


def _comb(cuts, missing_goes_low):
    nodes = []
    for level, cut in enumerate(cuts):
        low = branch(2 * level + 1, (), ((-math.inf, cut),), missing_goes_low)
        high = branch(2 * level + 2, (), ((cut, math.inf),), not missing_goes_low)
        nodes += entry(2 * level, (0.0,), "x", (low, high)), entry(2 * level + 1, (cut / 7,))
    return Tree([*nodes, entry(2 * len(cuts), (-1.0,))], X)


def _sum_of(trees):
    return replace(random_model(0, "boosted regression", 0, trees[0].features), trees=tuple(trees))


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("shape", SHAPES[2:])
def test_a_whole_block_and_part_of_one(shape, strict, form):
    model = _ensemble(shape, splits=2 if strict else 6)
    assert_agrees(model, random_rows(model, 0, _block_rows(model) + 40), "c", strict)


@pytest.mark.parametrize("header", [name for name in HEADERS if name.startswith(("mean", "soft"))])
def test_links_and_decisions(header):
    model = _ensemble(header)
    assert _block_rows(model)
    assert_agrees(model, random_rows(model, 0, 50), "c")


@pytest.mark.parametrize("n_rows", [0, 1, 257])
def test_too_few_rows_for_a_block(n_rows):
    model = _ensemble("sigmoid", splits=2)
    assert _block_rows(model) == 256
    assert_agrees(model, random_rows(model, 0, n_rows), "c")


@pytest.mark.parametrize("is_ordered", [False, True])
def test_only_numbers_or_only_categories(is_ordered):
    model = _ensemble("sigmoid", [f for f in FEATURES if f.is_ordered == is_ordered])
    assert _block_rows(model)
    assert_agrees(model, random_rows(model, 0, 50), "c")


def test_more_thresholds_than_a_byte_counts_and_as_many_leaves():
    cuts = range(2 * MAX_CUTS + 2)
    model = _sum_of([_comb(cuts[start::2], start % 2 == 0) for start in (0, 1, 100, 301, 400)])
    assert max(tree.n_leaves for tree in model.trees) == MAX_STATES
    assert _block_rows(model)
    assert_agrees(model, cells([None, -math.inf, *cuts, len(cuts), math.inf]), "c")


def test_larger_trees_are_walked(form):
    model = _sum_of([_comb(range(MAX_STATES), True), *(_comb([n], False) for n in range(9))])
    assert not _block_rows(model)
    assert_agrees(model, cells([None, *range(0, 300, 5)]), "c")


def test_a_wide_table_gets_smaller_blocks():
    features = [Feature(f"x{n}", Kind.NUMBER) for n in range(300)]
    halves = branch(1, (), ((-math.inf, 0),), True), branch(2, (), ((0, math.inf),))
    rng = random.Random(0)
    stumps = [
        [entry(0, (0.0,), feature.name, halves), entry(1, (rng.random(),)), entry(2, (0.0,))]
        for feature in features
    ]
    model = _sum_of([Tree(nodes, features) for nodes in stumps])
    assert _block_rows(model) == 128
    assert_agrees(model, random_rows(model, 0, 20), "c")


def test_a_batch_that_differs_is_caught():
    runner = required_runner("c")
    model = _sum_of([_comb([n], True) for n in range(9)])
    text = compile_model(model, "c").replace("STATE_VALUES[] = {", "STATE_VALUES[] = {1 + ")
    with pytest.raises(ArtifactError, match="in a batch"):
        runner.run(text, model, Rows({"x": [0.0] * 50}, 50))
