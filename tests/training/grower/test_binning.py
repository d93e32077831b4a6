import math
from dataclasses import replace

import numpy as np
import pytest

import treecc
from support.random_tables import random_table
from treecc.training.grower import binning
from treecc.training.grower.binning import bin_dataset, coarse_bins

pytestmark = pytest.mark.usefixtures("either_kernel")


def bounds_of(table, feature):
    return table.bounds[table.first_bin[feature] + 1 : table.first_bin[feature + 1]]


@pytest.mark.parametrize("exact_rows", [0, 1000])
@pytest.mark.parametrize("seed", range(3))
def test_a_code_is_the_first_bin_that_holds_the_value(random_dataset, seed, exact_rows):
    dataset = random_dataset(seed)
    if seed:
        dataset.columns[0][:5] = -np.inf, np.inf, 1e300, -0.0, 5e-324
    table = bin_dataset(dataset, exact_rows, quantiles=16).table
    for feature, column in enumerate(dataset.columns):
        if table.ordered[feature]:
            tops = bounds_of(table, feature)[:, 1]
            expected = [0 if np.isnan(x) else 1 + sum(x > tops) for x in column]
        else:
            expected = [int(code) + 1 for code in column]
        assert table.codes[:, feature].tolist() == expected


def test_exact_bins_are_the_distinct_values(random_dataset):
    dataset = random_dataset(0)
    values = sorted(x for x in set(dataset.columns[0]) if not np.isnan(x))
    assert bounds_of(bin_dataset(dataset, 1000).table, 0).tolist() == [[x, x] for x in values]


def test_a_column_with_no_value_is_all_missing(random_dataset):
    dataset = random_dataset(0)
    dataset = replace(dataset, columns=(np.full(dataset.n_rows, np.nan), *dataset.columns[1:]))
    assert not bin_dataset(dataset, 0).table.codes[:, 0].any()


def test_coarse_bins_end_at_real_values(random_dataset):
    dataset = random_dataset(1)
    table = coarse_bins(dataset, 1, 1, 16).table
    codes = table.codes[:, 0]
    assert len(set(codes)) > 12
    for code in set(codes) - {0}:
        held = dataset.columns[0][codes == code]
        assert bounds_of(table, 0)[code - 1].tolist() == [held.min(), held.max()]


def test_the_copy_in_bytes_changes_no_tree(monkeypatch):
    table = random_table(0, rows=600, missing=0.1)
    table.insert(0, "code", [f"v{row % 280}" for row in range(600)])  # too many for a byte
    models = set()
    for limit in (0, math.inf):
        monkeypatch.setattr(binning, "_MIN_UNCACHED_CODES", limit)
        model = treecc.train(table, algorithm="cart", max_depth=4, categorical=["code"])
        models.add(model.compile("json"))
    assert len(models) == 1
