"""Finding the split of one leaf that the data give the most evidence for.

A split adds one step to the score, which has a normal prior. Its evidence is the logarithm of the
Bayes factor for that step, averaged over the cuts that the column offers. So a column with many
values gains nothing from its many chances to fit noise, and no rows need to be held out.

A histogram bin holds a hessian for each score, then a gradient for each, then perhaps its rows.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from treecc._support.jit import Kernel, inlined, jitable
from treecc.training.common import TIE, Floats, Mask
from treecc.training.grower.buffers import MISSING_BIN, BinnedTable, Rows
from treecc.training.grower.sorting import sort_by_key

# The share of Bayes' penalties that a split pays. A false split is shrunk and costs little
# accuracy, while a missed one costs its whole effect, so the full penalties stop too early.
CAUTION = 0.5

# On pure noise, the best two groups of categories gain about 1/pi for each category.
_COST_PER_CATEGORY = 0.4
# How much a round threshold is preferred, as a multiple of its roundness.
_ROUNDNESS_WEIGHT = 0.5


class SearchRules(NamedTuple):
    """How splits are scored, and how small a side may be."""

    n_scores: int
    noise: float  # the variance of a sum of gradients, per unit of hessian
    ridge: float  # the penalty on a step, in units of hessian
    min_hessian: float  # of each side
    min_rows: float  # of each side; 0 if the bins do not count rows


@Kernel
def best_split(
    histogram: Floats,
    table: BinnedTable,
    roundness: Floats,
    costs: Floats,
    rules: SearchRules,
    goes_first: Mask,
) -> tuple[int, float]:
    """Return the best column, or -1, and its evidence less its entry in `costs`.

    Marks the column's bins that go to the first child in `goes_first`, which has an entry for each
    bin of the widest column.
    """
    order, keys = np.empty(len(goes_first), np.uint32), np.empty(len(goes_first))
    gains, sums = np.empty(len(goes_first)), np.empty((2, histogram.shape[1]))
    best_column, best = -1, -math.inf
    for column in range(len(costs)):
        if costs[column] == math.inf:
            continue
        first, end = table.first_bin[column], table.first_bin[column + 1]
        bins, is_ordered = histogram[first:end], table.ordered[column]
        for k in range(bins.shape[1]):
            total = 0.0
            for code in range(len(bins)):
                total += bins[code, k]
            sums[0, k] = total
        has_missing = bins[MISSING_BIN, 0] > 0
        for ordering in range(1 + has_missing if is_ordered else rules.n_scores):
            if is_ordered:
                count = _order_numbers(len(bins), ordering == 1, order)
                cost = costs[column]
            else:
                count = _order_categories(bins, sums[0], ordering, rules, order, keys)
                cost = costs[column] + _COST_PER_CATEGORY * (count - 2)
            highest = _score_cuts(bins, order[:count], table.directions[column], rules, sums, gains)
            if highest - cost <= best + TIE:  # the evidence is at most the highest gain
                continue

            cut = _roundest_good_cut(gains[: count - 1], order, roundness[first:end])
            penalty = CAUTION * _occam_penalty(bins, order[: cut + 1], sums[0], rules)
            gain = _log_mean_exp(gains[: count - 1], highest) if is_ordered else highest
            evidence = gain - penalty - cost
            if evidence > best + TIE:
                best_column, best = column, evidence
                for code in range(len(bins)):
                    goes_first[code] = False
                for place in range(cut + 1):
                    goes_first[order[place]] = True
    return best_column, best


@jitable
def _order_numbers(n_bins: int, missing_first: bool, order: Rows) -> int:
    """List the bins from low to high, with that of missing values at one end. Return how many."""
    for place in range(n_bins):
        order[place] = place if missing_first else (place + 1) % n_bins
    return n_bins


@jitable
def _order_categories(
    bins: Floats, totals: Floats, score: int, rules: SearchRules, order: Rows, keys: Floats
) -> int:
    """List the occupied bins by the step that one score would take in each. Return how many."""
    count, gradient = 0, rules.n_scores + score
    mean = totals[gradient] / totals[score]
    for code in range(len(bins)):
        hessian = bins[code, score]
        if hessian > 0:
            order[count] = code
            keys[count] = (bins[code, gradient] - hessian * mean) / (hessian + rules.ridge)
            count += 1
    sort_by_key(keys, order, count)
    return count


@jitable
def _score_cuts(
    bins: Floats, order: Rows, direction: int, rules: SearchRules, sums: Floats, gains: Floats
) -> float:
    """Write the log-likelihood that a cut after each bin would gain, and return the highest.

    A cut that is not allowed gets minus infinity. `sums[0]` has the totals; `sums[1]` is scratch.
    """
    n_scores, width, highest = rules.n_scores, bins.shape[1], -math.inf
    whole = 0.0
    for k in range(width):
        sums[1, k] = 0.0
        whole += sums[0, k] if k < n_scores else 0.0
    scale = _share_of_free_scores(n_scores) / (2 * rules.noise)
    for place in range(len(order) - 1):
        code = order[place]
        gain = hessian = excess = 0.0
        for score in range(n_scores):
            sums[1, score] += bins[code, score]
            sums[1, n_scores + score] += bins[code, n_scores + score]
            share = sums[1, score] / sums[0, score]
            excess = sums[1, n_scores + score] - share * sums[0, n_scores + score]
            gain += excess * excess / (sums[1, score] * (1 - share) + rules.ridge)
            hessian += sums[1, score]
        is_allowed = min(hessian, whole - hessian) >= rules.min_hessian
        if rules.min_rows:
            rows = sums[1, width - 1] = sums[1, width - 1] + bins[code, width - 1]
            is_allowed &= min(rows, sums[0, width - 1] - rows) >= rules.min_rows
        # Missing values are neither high nor low, so a cut that leaves them alone has no direction.
        if excess * direction > 0:
            is_last = place == len(order) - 2
            is_allowed &= code == MISSING_BIN or (is_last and order[place + 1] == MISSING_BIN)
        gains[place] = gain * scale if is_allowed else -math.inf
        highest = max(highest, gains[place])
    return highest


@jitable
def _roundest_good_cut(gains: Floats, order: Rows, roundness: Floats) -> int:
    """Return the place of the best cut, where a rounder threshold makes up for a little gain."""
    cut, best = -1, -math.inf
    for place in range(len(gains)):
        preference = gains[place] + _ROUNDNESS_WEIGHT * roundness[order[place]]
        if preference > best + TIE:
            cut, best = place, preference
    return cut


@jitable
def _log_mean_exp(gains: Floats, highest: float) -> float:
    """Return the logarithm of the mean likelihood ratio of the cuts that are allowed."""
    total, n_cuts = 0.0, 0
    for gain in gains:
        if gain > -math.inf:
            total += math.exp(gain - highest)
            n_cuts += 1
    return highest + math.log(total / n_cuts)


@jitable
def _occam_penalty(bins: Floats, first_bins: Rows, totals: Floats, rules: SearchRules) -> float:
    """Return a split's complexity penalty: minus the log of its Bayesian Occam factor."""
    penalty = 0.0
    for score in range(rules.n_scores):
        hessian = 0.0
        for code in first_bins:
            hessian += bins[code, score]
        penalty += math.log1p(hessian * (1 - hessian / totals[score]) / rules.ridge) / 2
    return penalty * _share_of_free_scores(rules.n_scores)


@inlined
def _share_of_free_scores(n_scores: int) -> float:
    """Return the share of the scores that are free: adding to every class's changes nothing."""
    return 1.0 if n_scores == 1 else (n_scores - 1) / n_scores
