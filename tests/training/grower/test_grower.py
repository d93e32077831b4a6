import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import treecc
from support.random_tables import random_table, rows_by_node

SINGLE_TREES = ["id3", "c45", "cart"]


@pytest.mark.parametrize("algorithm", SINGLE_TREES)
@pytest.mark.parametrize("classes", [0, 3])
def test_size_limits(algorithm, classes):
    table = random_table(0, rows=900, classes=classes, missing=0.1)
    assert treecc.train(table, algorithm=algorithm, max_depth=2).depth == 2
    assert 8 <= treecc.train(table, algorithm=algorithm, max_leaves=14).n_leaves <= 14
    table.insert(0, "w", np.random.default_rng(0).random(len(table)) * 50)
    model = treecc.train(table, algorithm=algorithm, min_leaf=25, weight="w")
    assert model.n_leaves > 5
    assert min(map(len, rows_by_node(model, table).values())) >= 25


def train_json(seed):
    table = random_table(seed % 2, rows=40_000, digits=4)
    return treecc.train(table, algorithm="cart", max_depth=6).compile("json")


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
def test_training_from_threads_and_after_a_fork():
    expected = [train_json(0), train_json(1)]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(train_json, range(4))) == expected * 2
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(train_json(1)))
    child.start()
    assert results.get(timeout=120) == expected[1]
    child.join()


@pytest.mark.parametrize(
    "options", [{"algorithm": "id3"}, {"algorithm": "c45"}, {"algorithm": "cart", "max_leaves": 40}]
)
@pytest.mark.parametrize("classes", [0, 3])
def test_the_thread_count_changes_no_byte(classes, options):
    table = random_table(2, rows=70_000, classes=classes, missing=0.05, digits=6)
    table.insert(0, "w", np.random.default_rng(0).random(len(table)) + 0.1)
    texts = {
        treecc.train(table, weight="w", max_depth=7, threads=threads, **options).compile("json")
        for threads in (1, 2, 5)
    }
    assert len(texts) == 1
