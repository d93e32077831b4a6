"""Impurity criteria: the score of a bin, and of each cut through an ordered list of bins.

The kernels maximise negative impurity: minus weight times impurity, give or take a constant.
"""

from __future__ import annotations

import ctypes
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecc._support.intrinsics import Callback, address_of, array_at, call_back, signed, unsigned
from treecc._support.jit import inlined, jitable
from treecc.errors import TreeccError
from treecc.options.training import Impurity
from treecc.training.common import Floats
from treecc.training.grower.buffers import Workspace
from treecc.training.grower.settings import CUSTOM, ENTROPY, SQUARES, Settings

_TABULATED_ENTROPY = -1  # as ENTROPY, where every sum is known to be an index of the table


@inlined
def x_log_x(table: Floats, x: float) -> float:
    whole = int(x)
    if whole == x and 0 <= whole < len(table):
        return table[whole]  # type: ignore[no-any-return]
    return x * math.log2(x) if x > 0 else 0.0


@inlined
def weight_of(hist: Floats, bin_index: int, settings: Settings) -> float:
    weight = 0.0
    for k in range(1 if settings.first_term else settings.n_sums):
        weight += hist[bin_index, k]
    return weight


@inlined
def size_of(hist: Floats, bin_index: int, settings: Settings) -> float:
    """What `min_leaf` is compared with."""
    if settings.count_index < 0:
        return weight_of(hist, bin_index, settings)
    return hist[bin_index, settings.count_index]  # type: ignore[no-any-return]


@inlined
def _term(total: float, criterion: int, table: Floats) -> float:
    if criterion == _TABULATED_ENTROPY:
        return table[unsigned(total)]  # type: ignore[no-any-return]
    return x_log_x(table, total) if criterion == ENTROPY else total * total


@inlined
def _from_terms(terms: float, weight: float, criterion: int, l2: float, table: Floats) -> float:
    return (
        terms / (weight + l2) if criterion == SQUARES else terms - _term(weight, criterion, table)
    )


@jitable
def negative_impurity(hist: Floats, bin_index: int, settings: Settings, table: Floats) -> float:
    weight, criterion = weight_of(hist, bin_index, settings), settings.criterion
    if criterion == CUSTOM:
        return -weight * call_back(settings.callback, address_of(hist[bin_index]))
    terms = 0.0
    for k in range(settings.first_term, settings.n_sums):
        terms += _term(hist[bin_index, k], criterion, table)
    return _from_terms(terms, weight, criterion, settings.l2, table)


class CutRules(NamedTuple):
    """Which cuts through an ordered list of bins are allowed."""

    first: int
    min_size: float  # of each side
    tolerance: float  # by which a cut has to beat the earlier ones
    direction: int  # against which the mean of sum 1 must not move,
    n_directed: int  # at this many of the cuts


@inlined
def best_cut(
    work: Workspace, n_bins: int, settings: Settings, rules: CutRules
) -> tuple[float, int, float]:
    """The best way to part the first bins of `work.order`, whose sum is `work.vectors[0]`.

    Returns the score, the last position on the left (-1 if no cut is allowed) and the left weight.
    Writes `work.sum_indexes` and `work.vectors[1:]`.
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
    """The last two sums, which are mostly all, run in registers. The others are in `vectors[1]`."""
    hist, order, vectors, table = work.hist, work.order, work.vectors, work.x_log_x
    first_term, count_index, l2 = settings.first_term, settings.count_index, settings.l2
    index_a, index_b = unsigned(settings.n_sums - 2), unsigned(settings.n_sums - 1)
    others, n_others = work.sum_indexes, 0
    for k in range(first_term, signed(index_a)):
        vectors[1, k], others[n_others] = 0.0, k
        n_others += first_term or vectors[0, k] != 0  # a class that no row has adds nothing

    weight = weight_of(vectors, 0, settings)
    total_a, total_b = vectors[0, index_a], vectors[0, index_b]
    max_size = size_of(vectors, 0, settings) - rules.min_size
    best, chosen, chosen_weight = -math.inf, -1, 0.0
    a = b = left = left_rows = 0.0
    for cut in range(cuts):
        bin_index = order[cut]
        a, b = a + hist[bin_index, index_a], b + hist[bin_index, index_b]
        of_classes, on_left, on_right = a + b, 0.0, 0.0
        for place in range(n_others):
            other = others[place]
            own = vectors[1, other] = vectors[1, other] + hist[bin_index, other]
            of_classes += own
            on_left += _term(own, criterion, table)
            on_right += _term(vectors[0, other] - own, criterion, table)
        left = left + hist[bin_index, 0] if first_term else of_classes
        if criterion == CUSTOM:
            vectors[1, index_a], vectors[1, index_b] = a, b
            score = _custom_score(vectors, settings, table)
        else:
            if index_a >= first_term:
                on_left += _term(a, criterion, table)
                on_right += _term(total_a - a, criterion, table)
            on_left += _term(b, criterion, table)
            on_right += _term(total_b - b, criterion, table)
            score = _from_terms(on_left, left, criterion, l2, table)
            score += _from_terms(on_right, weight - left, criterion, l2, table)
        size = left
        if count_index >= 0:
            size = left_rows = left_rows + hist[bin_index, unsigned(count_index)]
        if score > best + rules.tolerance and rules.min_size <= size <= max_size:
            rise = 0.0
            if cut < rules.n_directed:
                rise = (total_b - b) / (weight - left + l2) - b / (left + l2)
            if cut >= rules.first and rise * rules.direction >= 0:
                best, chosen, chosen_weight = score, cut, left
    return best, chosen, chosen_weight


@jitable
def _custom_score(vectors: Floats, settings: Settings, table: Floats) -> float:
    """Of both sides, where `vectors[1]` is the left one."""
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
        if isinstance(self._failure, Exception):
            raise TreeccError(f"the criterion failed: {self._failure!r}") from self._failure
        if self._failure is not None:
            raise self._failure


def x_log_x_array(x: NDArray[Any]) -> Floats:
    """`x_log_x` outside the kernels."""
    terms: Floats = x * np.log2(np.where(x > 0, x, 1.0))
    return terms


def total_entropy(sums: NDArray[Any]) -> Floats:
    """Each node's weight times its entropy in bits, given its class weights (nodes, classes)."""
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
