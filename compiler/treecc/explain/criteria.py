"""Computes a split's gain ratio and Gini index from its rows by branch and label."""

from __future__ import annotations

import math
from collections.abc import Sequence

from treecc.ir.profile import SplitMeasures

Counts = Sequence[float]


def split_measures(
    branches: Sequence[Counts], gain: float, missing: float = 0.0
) -> SplitMeasures | None:
    """Return the gain ratio and Gini index of a split whose branches have these label counts.

    `missing` is the weight of further rows that lack the column's value. As in C4.5, they scale the
    gain down, and count as one more branch in the split information.

    Return None if the counts do not reproduce `gain`.
    """
    sizes = [sum(counts) for counts in branches]
    totals = [sum(counts) for counts in zip(*branches, strict=True)]
    if not (n_rows := sum(sizes)):
        return None
    weighted = [(size / n_rows, counts) for size, counts in zip(sizes, branches, strict=True)]
    remainder = sum(share * entropy(counts) for share, counts in weighted)
    information_gain = (entropy(totals) - remainder) * (n_rows / (n_rows + missing))
    gini_index = sum(share * gini(counts) for share, counts in weighted)
    gains = information_gain, gini(totals) - gini_index
    if not any(math.isclose(gain, own, abs_tol=1e-9) for own in gains):
        return None
    split_information = entropy([*sizes, missing])
    gain_ratio = information_gain / split_information if split_information else 0.0
    return SplitMeasures(gain_ratio, gini_index)


def entropy(counts: Counts) -> float:
    """Return the entropy of some counts or shares, in bits."""
    total = sum(counts)
    return sum(count / total * math.log2(total / count) for count in counts if count)


def gini(counts: Counts) -> float:
    """Return the Gini impurity of some counts or shares."""
    total = sum(counts)
    return sum(count / total * (1 - count / total) for count in counts if count)
