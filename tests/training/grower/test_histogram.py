from dataclasses import replace

import numpy as np
import pytest

from treecc.training.grower.binning import bin_dataset
from treecc.training.grower.histogram import build_histogram
from treecc.training.grower.statistics import dataset_statistics


@pytest.mark.usefixtures("either_kernel")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("classes", [0, 3])
def test_a_histogram_holds_the_sums_of_its_rows(random_dataset, classes, weighted):
    rng, dataset = np.random.default_rng(0), random_dataset(0, classes=classes)
    weights = rng.uniform(0.1, 3, dataset.n_rows) if weighted else np.ones(dataset.n_rows)
    dataset = replace(dataset, weights=weights if weighted else None)
    table, rows = bin_dataset(dataset, 0, quantiles=8).table, rng.integers(0, 300, 200)
    statistics = dataset_statistics(dataset, rows, count_rows=True)
    width = len(statistics.totals)

    expected, centre = np.zeros((table.first_bin[-1], width)), np.sort(dataset.target)[150]
    for row in rows:
        y = dataset.target[row]
        sums = weights[row] * (np.eye(classes)[y] if classes else np.array([1, y - centre]))
        for first, code in zip(table.first_bin, table.codes[row], strict=False):
            expected[first + code] += [*sums, 1] if weighted else sums

    found = np.zeros_like(expected)

    def add(order, sign):
        own = statistics.weights[order] if len(statistics.weights) else statistics.weights
        count_index = width - 1 if weighted else -1
        arguments = statistics.targets, statistics.rows[order], own, sign, count_index
        build_histogram(found, table, *arguments)

    add(np.arange(200), 1.0)
    np.testing.assert_allclose(found, expected, atol=1e-9)
    # Sums are exact, so taking the rows out in another order leaves nothing.
    add(rng.permutation(200), -1.0)
    assert not found.any()
