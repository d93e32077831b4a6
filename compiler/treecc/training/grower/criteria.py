"""Impurity criteria: the score of a bin, and of each cut through an ordered list of bins.

The kernels maximise *negative impurity*: minus the weight times the impurity, up to a constant
that is the same for all splits of a node. It is built from one term for each sum in a bin. Under
SQUARES, that is sum(s²) / weight. Under ENTROPY, it is sum(s log2 s) - weight log2 weight.
"""

from __future__ import annotations

import ctypes
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecc._support.intrinsics import (
    Callback,
    address_of,
    array_at,
    call_back,
    optimise_for_size,
    signed,
    unsigned,
)
from treecc._support.jit import inlined, jitable, merged
from treecc.errors import TreeccError
from treecc.options.training import Impurity
from treecc.training.common import Floats
from treecc.training.grower.buffers import Workspace
from treecc.training.grower.settings import CUSTOM, ENTROPY, SQUARES, Settings

_TABULATED_ENTROPY = -1  # as ENTROPY, where every sum is known to be an index of the table


@inlined
def x_log_x(table: Floats, x: float) -> float:
    """Return x * log2(x), from `table` if x is one of its indexes."""
    whole = int(x)
    if whole == x and 0 <= whole < len(table):
        return table[whole]  # type: ignore[no-any-return]
    return x * math.log2(x) if x > 0 else 0.0


@inlined
def weight_of(hist: Floats, bin_index: int, settings: Settings) -> float:
    """Return the total weight of the rows in one bin of `hist` (bins, width)."""
    optimise_for_size()
    weight = 0.0
    for k in range(1 if settings.is_numeric else settings.n_sums):
        weight += hist[bin_index, k]
    return weight


@inlined
def size_of(hist: Floats, bin_index: int, settings: Settings) -> float:
    """Return what `min_leaf` is compared with: the bin's row count, or else its weight."""
    if settings.count_index < 0:
        return weight_of(hist, bin_index, settings)
    return hist[bin_index, settings.count_index]  # type: ignore[no-any-return]


@inlined
def _term(total: float, criterion: int, table: Floats) -> float:
    """Return what one of a bin's sums adds to its negative impurity."""
    if criterion == _TABULATED_ENTROPY:
        return table[unsigned(total)]  # type: ignore[no-any-return]
    return x_log_x(table, total) if criterion == ENTROPY else total * total


@inlined
def _from_terms(terms: float, weight: float, criterion: int, l2: float, table: Floats) -> float:
    """Return a bin's negative impurity, given the total of its terms and its weight."""
    if criterion == SQUARES:
        return terms / (weight + l2)
    return terms - _term(weight, criterion, table)


@jitable
def negative_impurity(hist: Floats, bin_index: int, settings: Settings, table: Floats) -> float:
    """Return the negative impurity of one bin of `hist` (bins, width)."""
    optimise_for_size()
    weight, criterion = weight_of(hist, bin_index, settings), settings.criterion
    if criterion == CUSTOM:
        return -weight * call_back(settings.callback, address_of(hist[bin_index]))
    terms = 0.0
    for k in range(signed(settings.is_numeric), settings.n_sums):
        terms += _term(hist[bin_index, k], criterion, table)
    return _from_terms(terms, weight, criterion, settings.l2, table)


class CutRules(NamedTuple):
    """Which cuts through an ordered list of bins are allowed."""

    first: int  # the earliest cut that is allowed
    min_size: float  # of each side
    tolerance: float  # by which a cut has to beat the earlier ones
    direction: int  # 1 or -1 if the mean of the last sum may not fall or rise from left to right
    n_directed: int  # how many of the cuts, from the start, `direction` applies to
    # The bins at these positions and between them must all go to one side.
    first_joined: int
    last_joined: int


@merged
def best_cut(
    work: Workspace, n_bins: int, settings: Settings, rules: CutRules
) -> tuple[float, int, float]:
    """Find the best cut through the first `n_bins` of `work.order`, whose sum is `vectors[0]`.

    Returns the negative impurity of both sides, the last position on the left (-1 if no cut is
    allowed) and the left weight. Writes `work.sum_indexes` and `work.vectors[1:]`.
    """
    # Given as a constant, the criterion gets a loop of its own, which is twice as fast.
    criterion = settings.criterion
    if criterion == SQUARES:
        return _scan(work, n_bins - 1, settings, rules, SQUARES)
    is_tabulated = settings.whole_sums and weight_of(work.vectors, 0, settings) < len(work.x_log_x)
    if criterion == ENTROPY and is_tabulated:
        return _scan(work, n_bins - 1, settings, rules, _TABULATED_ENTROPY)
    return _scan(work, n_bins - 1, settings, rules, criterion)


@inlined
def _scan(
    work: Workspace, cuts: int, settings: Settings, rules: CutRules, criterion: int
) -> tuple[float, int, float]:
    """Do the work of `best_cut`: move one bin at a time to the left side, and score each cut.

    Most bins have only two sums, so the last two, `a` and `b`, accumulate in registers. Any
    `others` accumulate in `work.vectors[1]`.
    """
    optimise_for_size()
    hist, order, vectors, table = work.hist, work.order, work.vectors, work.x_log_x
    is_numeric, count_index, l2 = settings.is_numeric, settings.count_index, settings.l2
    first_term = signed(is_numeric)  # a weight has no term of its own
    index_a, index_b = unsigned(settings.n_sums - 2), unsigned(settings.n_sums - 1)
    others, n_others = work.sum_indexes, 0
    for k in range(first_term, signed(index_a)):
        vectors[1, k], others[n_others] = 0.0, k
        n_others += is_numeric or vectors[0, k] != 0  # a class that no row has adds nothing

    weight = weight_of(vectors, 0, settings)
    total_a, total_b = vectors[0, index_a], vectors[0, index_b]
    max_size = size_of(vectors, 0, settings) - rules.min_size
    best, chosen, chosen_weight = -math.inf, -1, 0.0
    a = b = left = n_left_rows = 0.0
    for cut in range(cuts):
        bin_index = order[cut]
        a, b = a + hist[bin_index, index_a], b + hist[bin_index, index_b]
        class_weights, left_terms, right_terms = a + b, 0.0, 0.0
        for place in range(n_others):
            other = others[place]
            own = vectors[1, other] = vectors[1, other] + hist[bin_index, other]
            class_weights += own
            left_terms += _term(own, criterion, table)
            right_terms += _term(vectors[0, other] - own, criterion, table)
        left = left + hist[bin_index, 0] if is_numeric else class_weights
        if criterion == CUSTOM:
            vectors[1, index_a], vectors[1, index_b] = a, b
            score = _custom_score(vectors, settings, table)
        else:
            if index_a >= first_term:
                left_terms += _term(a, criterion, table)
                right_terms += _term(total_a - a, criterion, table)
            left_terms += _term(b, criterion, table)
            right_terms += _term(total_b - b, criterion, table)
            score = _from_terms(left_terms, left, criterion, l2, table)
            score += _from_terms(right_terms, weight - left, criterion, l2, table)
        size = left
        if count_index >= 0:
            size = n_left_rows = n_left_rows + hist[bin_index, unsigned(count_index)]
        if score > best + rules.tolerance and rules.min_size <= size <= max_size:
            rise = 0.0
            if cut < rules.n_directed:
                rise = (total_b - b) / (weight - left + l2) - b / (left + l2)
            is_allowed = cut >= rules.first and not rules.first_joined <= cut < rules.last_joined
            if is_allowed and rise * rules.direction >= 0:
                best, chosen, chosen_weight = score, cut, left
    return best, chosen, chosen_weight


@jitable
def _custom_score(vectors: Floats, settings: Settings, table: Floats) -> float:
    """Return the negative impurity of both sides. `vectors[0]` is the whole, `[1]` the left."""
    optimise_for_size()
    for k in range(settings.n_sums):
        vectors[2, k] = vectors[0, k] - vectors[1, k]
    left = negative_impurity(vectors, 1, settings, table)
    return left + negative_impurity(vectors, 2, settings, table)


class CustomCriterion:
    """A user's criterion, as a function that the kernels can call."""

    def __init__(self, impurity: Impurity, n_labels: int) -> None:
        self._impurity = impurity
        self._n_labels = n_labels
        self._failure: BaseException | None = None
        self._callback = Callback(self._call)
        self.address = ctypes.cast(self._callback, ctypes.c_void_p).value or 0

    def _call(self, counts_address: int) -> float:
        return self.impurity_of(array_at(counts_address, self._n_labels, np.float64))

    def impurity_of(self, counts: Floats) -> float:
        """Return the impurity of these class weights, or NaN once the function has failed."""
        # An exception cannot cross the kernel. NaN makes every split fail, so growing ends.
        if self._failure is None:
            try:
                impurity = float(self._impurity(counts.copy()))
                if math.isfinite(impurity):
                    return impurity
                raise ValueError(f"it gave {impurity} for the counts {counts.tolist()}")
            except BaseException as failure:
                self._failure = failure
        return math.nan

    def raise_failure(self) -> None:
        """Raise the first error that the user's function gave, if there was one."""
        if isinstance(self._failure, Exception):
            raise TreeccError(f"the criterion failed: {self._failure!r}") from self._failure
        if self._failure is not None:
            raise self._failure


def x_log_x_array(x: NDArray[Any]) -> Floats:
    """Return x * log2(x) for each item, and 0 where x is 0."""
    terms: Floats = x * np.log2(np.where(x > 0, x, 1.0))
    return terms


def total_entropy(sums: NDArray[Any]) -> Floats:
    """Return each node's weight times its entropy in bits, given its class weights."""
    nodes, labels = sums.nonzero()
    own = sums[nodes, labels]
    bits = own * np.log2(np.bincount(nodes, own)[nodes] / own)
    return np.bincount(nodes, bits, len(sums)).astype(np.float64)


def total_gini(sums: Floats) -> Floats:
    """Return each node's weight times its Gini impurity, given its class weights."""
    weights = sums.sum(axis=1)
    gini: Floats = weights - (sums**2).sum(axis=1) / np.where(weights > 0, weights, 1.0)
    return np.maximum(gini, 0.0)


def total_impurities(sums: Floats, settings: Settings) -> Floats:
    """Return each node's weight times its impurity by the criterion in `settings`."""
    if settings.impurity is None:
        return total_entropy(sums) if settings.criterion == ENTROPY else total_gini(sums)
    custom, totals = CustomCriterion(settings.impurity, sums.shape[1]), sums.sum(axis=1)
    for node in np.flatnonzero(totals).tolist():
        totals[node] *= custom.impurity_of(sums[node])
    custom.raise_failure()
    return np.asarray(totals, np.float64)
