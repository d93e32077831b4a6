"""Computes a split's gain ratio and Gini index from its rows by branch and label."""

from __future__ import annotations

import math
from collections.abc import Sequence

from treecc.ir.profile import SplitMeasures

Counts = Sequence[float]


def split_measures(branches: Sequence[Counts], gain: float) -> SplitMeasures | None:
    """Return the gain ratio and Gini index of a split whose branches have these label counts.

    Return None if the counts do not reproduce `gain`, as happens with weights or missing values.
    """
    sizes = [sum(counts) for counts in branches]
    totals = [sum(counts) for counts in zip(*branches, strict=True)]
    if not (n_rows := sum(sizes)):
        return None
    weighted = [(size / n_rows, counts) for size, counts in zip(sizes, branches, strict=True)]
    information_gain = _entropy(totals) - sum(share * _entropy(c) for share, c in weighted)
    gini_index = sum(share * _gini(counts) for share, counts in weighted)
    gains = information_gain, _gini(totals) - gini_index
    if not any(math.isclose(gain, own, abs_tol=1e-9) for own in gains):
        return None
    split_information = _entropy(sizes)
    gain_ratio = information_gain / split_information if split_information else 0.0
    return SplitMeasures(gain_ratio, gini_index)


def _entropy(counts: Counts) -> float:
    total = sum(counts)
    return sum(count / total * math.log2(total / count) for count in counts if count)


def _gini(counts: Counts) -> float:
    total = sum(counts)
    return sum(count / total * (1 - count / total) for count in counts if count)
