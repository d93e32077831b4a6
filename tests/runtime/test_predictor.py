import math
import multiprocessing
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from support.handmade import branch, entry
from support.random_models import SHAPES, random_model, random_rows
from treecc._support import jit
from treecc.errors import TreeccError
from treecc.ir import Combine, Feature, Kind, Link, ModelIR, Output, Task, Tie, Tree
from treecc.ir.arrays import concatenate
from treecc.ir.interpreter import interpret
from treecc.ir.parsing import parse_cell
from treecc.lowering.predication import PredicatedTrees
from treecc.runtime import traversal
from treecc.runtime.predictor import Predictor
from treecc.tables.dataset import MISSING_CODE

NUMBER = Output("y", Task.REGRESSION)


def columns_of(model, rows):
    columns = {}
    for feature in model.tested_features:
        cells = [parse_cell(feature, row[feature.name]) for row in rows]
        if feature.is_ordered:
            columns[feature.name] = np.array(cells, float)
        else:
            unseen = len(feature.categories)
            codes = [MISSING_CODE if c is None else feature.codes.get(c, unseen) for c in cells]
            columns[feature.name] = np.array(codes, np.int8 if unseen < 100 else np.int32)
    return columns


def summed_by_hand(model, leaves):
    scores = list(model.output.base_scores or [0.0] * model.output.n_scores)
    for tree, leaf in zip(model.trees, leaves, strict=True):
        for slot, addend in enumerate(tree.nodes[leaf].value, tree.score_index or 0):
            scores[slot] += tree.weight * addend
    return [score / model.divisor for score in scores]


def assert_equals_interpreter(model, rows):
    predictor, table = Predictor(model), (columns_of(model, rows), len(rows))
    answers = [interpret(model, row) for row in rows]
    assert predictor.leaves(*table).tolist() == [list(answer.leaves) for answer in answers]
    assert predictor.scores(*table).tolist() == [summed_by_hand(model, a.leaves) for a in answers]
    predictions, expected = predictor.predictions(*table).tolist(), [a.prediction for a in answers]
    if model.output.is_classifier:
        assert list(map(repr, predictions)) == list(map(repr, expected))
        expected_probabilities = [answer.probabilities for answer in answers]
        np.testing.assert_allclose(predictor.probabilities(*table), expected_probabilities, 1e-13)
        labels, probabilities = predictor.label_indices_and_probabilities(*table)
        assert labels.tolist() == predictor.label_indices(*table).tolist()
        assert probabilities.tolist() == predictor.probabilities(*table).tolist()
    else:
        np.testing.assert_allclose(predictions, expected, 1e-13)
    cells = np.array([table[0][feature.name] for feature in predictor.features], float)
    for count in (1, 3, 20):
        some = cells.reshape(len(cells), len(rows)).T[:count]
        found = predictor.predictions_of_rows(some).tolist()
        if model.output.is_classifier:
            assert list(map(repr, found)) == list(map(repr, expected[:count]))
            found = predictor.probabilities_of_rows(some)
            np.testing.assert_allclose(found, expected_probabilities[:count], 1e-13)
        else:
            np.testing.assert_allclose(found, expected[:count], 1e-13)


@pytest.mark.usefixtures("either_kernel")
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", range(4))
def test_random_models_equal_the_interpreter(shape, seed):
    model = random_model(seed, shape, splits=(0, 5, 12, 40)[seed])
    assert_equals_interpreter(model, random_rows(model, seed, 300 if shape == "tree" else 30))


@pytest.mark.parametrize("shape", [shape for shape in SHAPES if shape != "tree"])
@pytest.mark.parametrize("seed", range(4))
def test_conditional_moves_equal_the_interpreter(shape, seed, monkeypatch):
    monkeypatch.setattr(jit, "MAX_UNCOMPILED_WORK", -1)
    monkeypatch.setattr(PredicatedTrees, "beats_walking", True)
    monkeypatch.setattr(traversal, "_ROWS_THAT_REPAY_MOVES", 0)
    model = random_model(seed, shape, splits=(0, 5, 12, 40)[seed])
    assert_equals_interpreter(model, random_rows(model, seed, 150))


@pytest.mark.parametrize("shape", ["tree", "forest", "softmax"])
def test_tree_weights_and_ties_to_the_last_label(shape):
    model = random_model(5, shape)
    trees = tuple(Tree(t.adjacency(), model.features, 0.3, t.score_index) for t in model.trees)
    for changed in replace(model, trees=trees), model:
        changed = replace(changed, output=replace(model.output, tie=Tie.LAST))
        assert_equals_interpreter(changed, random_rows(model, 0, 100))


@pytest.mark.parametrize("link", [Link.EXP, Link.EXPM1, Link.SIGMOID])
def test_regression_links(link):
    model = random_model(1, "boosted regression")
    model = replace(model, output=replace(model.output, link=link))
    assert_equals_interpreter(model, random_rows(model, 0, 50))


def test_expm1_keeps_the_digits_of_a_small_score():
    features = (Feature("x", Kind.NUMBER),)
    output = replace(NUMBER, combine=Combine.SUM, base_scores=(0.0,), link=Link.EXPM1)
    model = ModelIR(features, output, (Tree([entry(0, (1e-20,))], features),))
    assert Predictor(model).predictions({}, 2).tolist() == [1e-20, 1e-20]


def test_infinite_cells():
    model = random_model(2, "forest", features=(Feature("x", Kind.NUMBER),))
    assert_equals_interpreter(model, [{"x": math.inf}, {"x": -math.inf}, {"x": -0.0}])


@pytest.mark.usefixtures("either_kernel")
def test_few_routes_of_a_huge_column_take_little_room():
    features = (Feature("code", Kind.CATEGORY, tuple(range(60_000))),)
    rng, nodes, listed = random.Random(0), [], []
    for split in range(0, 60, 3):
        group = tuple(sorted(rng.sample(range(60_000), rng.choice([1, 2, 9]))))
        branches = (
            branch(split + 1, group),
            branch(split + 2, missing=True),
            branch(split + 3, unseen=True),
        )
        nodes += entry(split, (0.0,), "code", branches), entry(split + 1, (1.0,))
        nodes.append(entry(split + 2, (2.0,)))
        listed += group
    model = ModelIR(features, NUMBER, (Tree([*nodes, entry(60, (3.0,))], features),))
    codes = [*listed, *(code + 1 for code in listed), 0, 59_999, 60_000, None]
    assert_equals_interpreter(model, [{"code": code} for code in codes])
    assert len(traversal.Router(model.trees[0].arrays, features).packed.records) < 200


def test_a_split_with_ten_thousand_branches():
    features = (Feature("code", Kind.CATEGORY, tuple(range(10_000))),)
    branches = [branch(code + 1, (code,), (), code == 5, code == 7) for code in range(10_000)]
    leaves = [entry(code + 1, (float(code),)) for code in range(10_000)]
    tree = Tree([entry(0, (0.0,), "code", tuple(branches)), *leaves], features)
    codes = np.arange(-1, 10_001, dtype=np.int16)
    found = Predictor(ModelIR(features, NUMBER, (tree,))).predictions({"code": codes}, len(codes))
    assert found.tolist() == [5, *range(10_000), 7]


def test_a_deep_chain_counts_as_much_work(monkeypatch):
    features, depth, nodes = (Feature("x", Kind.NUMBER),), 3000, []
    for level in range(depth):
        low = branch(2 * level + 1, (), ((-math.inf, level),))
        high = branch(2 * level + 2, (), ((level, math.inf),), missing=True)
        nodes += entry(2 * level, (0.0,), "x", (low, high)), entry(2 * level + 1, (float(level),))
    tree = Tree([*nodes, entry(2 * depth, (float(depth),))], features)
    works = []
    monkeypatch.setattr(traversal, "expect_work", lambda work: works.append(work) or work > 1e5)
    x = np.arange(0.0, depth + 1, 10)
    leaves, _ = traversal.Router(concatenate([tree.arrays] * 2), features).leaves(
        lambda _: x, len(x)
    )
    assert (leaves[:-1] == 2 * x[:-1] + 1).all()
    assert max(works) >= len(x) * depth


@pytest.fixture(scope="module")
def large_job():
    model = random_model(3, "forest")
    rows = random_rows(model, 0, 101)
    columns = {name: np.tile(cells, 600) for name, cells in columns_of(model, rows).items()}
    expected = [summed_by_hand(model, interpret(model, row).leaves) for row in rows]
    return model, columns, np.tile(expected, (600, 1))


@pytest.mark.parametrize("threads", [1, 3])
def test_many_chunks_from_several_threads(large_job, threads):
    model, columns, expected = large_job
    predictor = Predictor(model, threads)
    with ThreadPoolExecutor(3) as pool:
        for scores in pool.map(lambda _: predictor.scores(columns, len(expected)), range(3)):
            assert np.array_equal(scores, expected)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_after_a_fork(large_job):
    model, columns, expected = large_job
    predictor = Predictor(model, 2)

    def check():
        assert np.array_equal(predictor.scores(columns, len(expected)), expected)

    check()
    child = multiprocessing.get_context("fork").Process(target=check)
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize("shape", ["tree", "softmax"])
def test_no_rows(shape):
    model = random_model(0, shape)
    predictor, columns = Predictor(model), columns_of(model, [])
    assert predictor.predictions(columns, 0).shape == (0,)
    assert predictor.probabilities(columns, 0).shape == (0, len(model.output.labels))


def test_an_absent_column_is_named():
    model = random_model(0, features=(Feature("x", Kind.NUMBER),))
    with pytest.raises(TreeccError, match="no column 'x'"):
        Predictor(model).predictions({}, 1)


def test_a_small_job_does_not_load_numba():
    script = """
import sys, numpy as np
from support.random_models import random_model
from treecc.ir import Feature, Kind
from treecc.runtime.predictor import Predictor
model = random_model(0, features=(Feature("x", Kind.NUMBER),))
Predictor(model).predictions({"x": np.zeros(150)}, 150)
Predictor(model).predictions({"x": np.zeros(500_000)}, 500_000)
assert "numba" not in sys.modules
Predictor(model, is_kept=True).predictions({"x": np.zeros(500_000)}, 500_000)
assert "numba" in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[1], check=True)
