"""Measures how much each column matters to a model, from the statistics on its nodes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecc.ir import ModelIR
from treecc.ir.arrays import NO_NODE, TreeArrays

Measure = Callable[[TreeArrays], NDArray[Any]]
"""A number for each node of a tree; NaN where it is not recorded."""


class Importances(NamedTuple):
    shares: dict[str, float]  # every feature, largest first; they sum to 1, or are all 0
    basis: str  # what they are shares of


def _rows(tree: TreeArrays) -> NDArray[Any]:
    """Return each node's training rows, or NaN where they are not recorded."""
    rows = np.full(len(tree.feature), -1) if tree.rows is None else tree.rows
    return np.where(rows < 0, np.nan, rows)


def _gain(tree: TreeArrays) -> NDArray[Any]:
    """Return each split's gain times its rows, or NaN where either is not recorded."""
    gain = np.nan if tree.gain is None else np.maximum(tree.gain, 0.0)
    return np.asarray(_rows(tree) * gain)


# Imported trees may lack gains, or row counts too. The first that every split has is used.
_MEASURES: dict[str, Measure] = {
    "the gain of all splits": _gain,
    "the rows that pass through splits": _rows,
    "the number of splits": lambda tree: np.ones(len(tree.feature)),
}


def feature_importances(model: ModelIR) -> Importances:
    """Return each feature's share of the total gain (mean decrease in impurity).

    If the model lacks gains, use the rows that pass through splits, or else the number of splits.
    """
    for basis, measure in _MEASURES.items():
        totals = _totals(model, measure)
        whole = totals.sum()
        if whole > 0:  # false for NaN, which means that a split lacks this measure
            shares = zip(model.feature_named, (totals / whole).tolist(), strict=True)
            return Importances(dict(sorted(shares, key=lambda item: -item[1])), basis)
    return Importances(dict.fromkeys(model.feature_named, 0.0), "no splits")


def _totals(model: ModelIR, measure: Measure) -> NDArray[np.float64]:
    """Return, for each feature, the sum of `measure` over all the splits on it."""
    totals = np.zeros(len(model.features))
    for tree in model.trees:
        arrays = tree.arrays
        is_split = (arrays.feature != NO_NODE) & arrays.starts_node()
        totals += np.bincount(arrays.feature[is_split], measure(arrays)[is_split], len(totals))
    return totals
