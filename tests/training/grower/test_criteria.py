import numpy as np
import pytest

import treecc
from support.naive_id3 import entropy, gini, variance
from support.random_tables import as_dict, random_table
from treecc._support.jit import Kernel
from treecc.training.grower.buffers import Workspace
from treecc.training.grower.criteria import CutRules, best_cut, total_entropy, x_log_x_array
from treecc.training.grower.settings import ENTROPY, SQUARES, Settings


@Kernel
def search(work, settings, min_size):
    return best_cut(work, len(work.order), settings, CutRules(0, min_size, 1e-9, 0, 0, 0, 0))


@pytest.mark.usefixtures("either_kernel")
@pytest.mark.parametrize("min_size", [0.0, 25.0, 41.0])
@pytest.mark.parametrize("impurity", [gini, entropy, variance])
@pytest.mark.parametrize(("classes", "whole_sums"), [(2, True), (3, True), (3, False), (4, False)])
def test_the_best_cut_leaves_the_least_impurity(classes, whole_sums, impurity, min_size):
    is_numeric, criterion = impurity is variance, ENTROPY if impurity is entropy else SQUARES
    settings = Settings(
        criterion, n_sums=2 if is_numeric else classes, is_numeric=is_numeric, whole_sums=whole_sums
    ).for_kernel()
    for seed in range(10):
        rng = np.random.default_rng(seed)
        codes, order = rng.permutation(80) % 9, rng.permutation(9).astype(np.uint32)
        y = rng.normal(size=80) if is_numeric else rng.integers(0, classes, 80)
        hist = np.zeros((9, settings.n_sums))
        np.add.at(hist, codes, np.c_[np.ones(80), y] if is_numeric else np.eye(classes)[y])

        allowed = []
        for cut in range(8):
            is_left = np.isin(codes, order[: cut + 1])
            parts = list(y[is_left]), list(y[~is_left])
            if min(map(len, parts)) >= min_size:
                allowed.append((sum(len(p) * impurity(p) for p in parts), cut, len(parts[0])))

        work = Workspace(*[0] * len(Workspace._fields))._replace(
            hist=hist,
            order=order,
            vectors=np.tile(hist.sum(axis=0), (3, 1)),
            sum_indexes=np.zeros(classes, np.uint32),
            x_log_x=x_log_x_array(np.arange(81.0)),
        )
        score, cut, left = search(work, settings, min_size)
        if not allowed:
            assert (score, cut) == (-np.inf, -1)
            continue
        constant = {gini: 80, entropy: 0, variance: y @ y}[impurity]
        assert (constant - score, cut, left) == pytest.approx(min(allowed))


def test_total_entropy_is_the_rows_times_their_entropy():
    expected = [5 * entropy("aabbb"), 0, 0, 4 * entropy("abcc")]
    found = total_entropy(np.array([[2, 3, 0], [0, 7, 0], [0, 0, 0], [1, 1, 2]]))
    assert found.tolist() == pytest.approx(expected)


@pytest.mark.parametrize("algorithm", ["id3", "cart"])
def test_a_users_criterion(algorithm):
    table = random_table(8, missing=0.1)
    own = treecc.train(table, algorithm=algorithm, criterion=lambda n: 1 - sum((n / n.sum()) ** 2))
    assert as_dict(own) == as_dict(treecc.train(table, algorithm=algorithm, criterion="gini"))
    assert as_dict(own) != as_dict(treecc.train(table, algorithm=algorithm, criterion="entropy"))


@pytest.mark.parametrize("criterion", [lambda counts: counts[99], lambda counts: float("nan")])
def test_a_failing_criterion_is_reported(criterion):
    with pytest.raises(treecc.TreeccError, match="the criterion failed"):
        treecc.train(random_table(8), algorithm="cart", criterion=criterion)
