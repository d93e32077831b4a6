import numpy as np
import pytest

from treecc._support.jit import Kernel
from treecc.training.grower.buffers import Workspace
from treecc.training.grower.partition import partition_rows


@Kernel
def partition(work, rows, weights, groups):
    partition_rows(work, rows, weights, groups)


@pytest.mark.usefixtures("either_kernel")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("groups", [2, 5])
@pytest.mark.parametrize("n_rows", [1, 200])
def test_rows_are_sorted_by_child_and_keep_their_order(n_rows, groups, weighted):
    rng = np.random.default_rng(groups)
    work = Workspace(*[0] * len(Workspace._fields))._replace(
        by_code=rng.integers(0, groups, 12, np.uint32),
        row_codes=rng.integers(0, 12, n_rows, np.uint32),
        order=np.zeros(groups + 1, np.uint32),
        spare_rows=np.zeros(n_rows, np.uint32),
        keys=np.zeros(n_rows),
    )
    rows, weights = rng.permutation(n_rows).astype(np.uint32), rng.random(n_rows * weighted)
    children = work.by_code[work.row_codes]
    order = sorted(range(n_rows), key=children.__getitem__)
    expected = rows[order].tolist(), weights[order].tolist() if weighted else []
    partition(work, rows, weights, groups)
    assert (rows.tolist(), weights.tolist()) == expected
    assert work.order[:groups].tolist() == [sum(children <= group) for group in range(groups)]
