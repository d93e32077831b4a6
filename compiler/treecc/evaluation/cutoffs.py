"""Computes a classifier's precision, recall and cost at each of several cut-offs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecc.evaluation.sampling_error import distinct_levels
from treecc.explain.units import round_significant
from treecc.ir import Output

Floats = NDArray[np.float64]

# A model with more probabilities than this gets the cut-offs that reach each of these recalls.
_RECALLS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


@dataclass(frozen=True)
class CutoffScores:
    """The scores if the positive label were answered from this probability up."""

    cutoff: float
    rows: int  # that would be flagged, which means given the positive label
    share: float  # the same as a share of all rows, weighted
    precision: float | None
    recall: float | None
    cost: float  # per row, of the positives missed and of the other rows flagged


def choose_cutoffs(
    output: Output, positive: int, probabilities: Floats, positive_weights: Floats
) -> list[float]:
    """Return the cut-offs to list, in ascending order. They include the model's own.

    Each has few digits, and no two flag the same rows. `probabilities` has each row's probability
    of the positive label. `positive_weights` has its weight if it has that label, and 0 if not.
    """
    levels, level_of_row = distinct_levels(probabilities)
    chosen = np.arange(len(levels))
    if len(levels) > len(_RECALLS):
        # Without any positive rows, go by those that the model expects.
        amounts = positive_weights if positive_weights.any() else probabilities
        caught = np.bincount(level_of_row, amounts)[::-1].cumsum()
        chosen = len(levels) - 1 - caught.searchsorted(caught[-1] * np.array(_RECALLS))
    own = output.cutoffs[positive] if output.cutoffs else None
    cutoffs = set() if own is None else {own}
    for level in chosen.tolist():
        lowest_flagged = levels.item(level)
        below = levels.item(level - 1) if level else 0.0
        is_own = own is not None and below < own <= lowest_flagged
        if 0 <= below < lowest_flagged <= 1 and not is_own:
            cutoffs.add(_short_number_between(below, lowest_flagged))
    return sorted(cutoffs)


def cutoff_scores(
    output: Output,
    positive: int,
    cutoffs: Sequence[float],
    truth: NDArray[Any],
    probabilities: Floats,
    weights: Floats,
) -> tuple[CutoffScores, ...]:
    """Return the scores at each of the ascending `cutoffs` on the positive label's probability."""
    n_labels = len(output.labels)
    costs = np.ones(n_labels)  # a table may have labels that the model does not know
    costs[: len(output.costs)] = output.costs
    levels, level_of_row = distinct_levels(probabilities)
    n_cutoffs_reached = np.searchsorted(cutoffs, levels, "right")
    cells = (n_cutoffs_reached * n_labels)[level_of_row] + truth

    def at_or_above(amounts: Floats | None) -> Floats:
        """Return sums by label: of all rows first, and then of those flagged at each cut-off."""
        sums = np.bincount(cells, amounts, (len(cutoffs) + 1) * n_labels).reshape(-1, n_labels)
        return np.asarray(sums[::-1].cumsum(axis=0)[::-1])

    everything, *flagged_weights = at_or_above(weights)
    flagged_rows = at_or_above(None)[1:].sum(axis=1).tolist()
    table = []
    for cutoff, rows, flagged in zip(cutoffs, flagged_rows, flagged_weights, strict=True):
        hits, positives = float(flagged[positive]), float(everything[positive])
        wrong = flagged.copy()
        wrong[positive] = positives - hits
        table.append(
            CutoffScores(
                cutoff,
                rows,
                share=float(flagged.sum() / everything.sum()),
                precision=hits / float(flagged.sum()) if rows else None,
                recall=hits / positives if positives else None,
                cost=float(wrong @ costs / everything.sum()),
            )
        )
    return tuple(table)


def _short_number_between(low: float, high: float) -> float:
    """Return a number with few digits in (low, high], near the middle."""
    middle = (low + high) / 2
    for digits in range(1, 17):
        number = round_significant(middle, digits)
        if abs(number - middle) <= (high - low) / 4 and low < number <= high:
            return number
    return high
