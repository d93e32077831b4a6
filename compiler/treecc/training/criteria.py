"""Impurity criteria: the score of a bin, and of each cut through an ordered list of bins.

The kernels maximise negative impurity: minus weight times impurity, give or take a constant.
"""

from __future__ import annotations

import ctypes
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecc.errors import TreeccError
from treecc.intrinsics import Callback, address_of, array_at, call_back, unsigned
from treecc.jit import inlined, jitable
from treecc.options import Impurity
from treecc.training.common import Floats, Workspace
from treecc.training.histogram import clear_bins
from treecc.training.settings import CUSTOM, ENTROPY, SQUARES, Settings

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
    Writes `work.sides` and `work.vectors[1:]`.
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
    """The last two sums, which are mostly all, are added up as the cuts are scored."""
    hist, order, vectors, sides, table = (
        work.hist,
        work.order,
        work.vectors,
        work.sides,
        work.x_log_x,
    )
    first_term, count_index, l2 = settings.first_term, settings.count_index, settings.l2
    earlier = unsigned(settings.n_sums - 2)
    if earlier:
        clear_bins(sides, 0, cuts)
    for k in range(earlier):
        total, left = vectors[0, k], 0.0
        is_weight = k == 0 or not first_term
        for cut in range(0 if is_weight and total == 0 else cuts):
            left += hist[order[cut], k]
            sides[cut, 0] += left if is_weight else 0.0
            if k >= first_term:
                sides[cut, 1] += _term(left, criterion, table)
                sides[cut, 2] += _term(total - left, criterion, table)

    if criterion == CUSTOM:
        clear_bins(vectors, 1, 1)
    weight, last = weight_of(vectors, 0, settings), unsigned(earlier + 1)
    total_a, total_b = vectors[0, earlier], vectors[0, last]
    max_size = size_of(vectors, 0, settings) - rules.min_size
    best, chosen, chosen_weight, a, b, left_rows = -math.inf, -1, 0.0, 0.0, 0.0, 0.0
    for cut in range(cuts):
        bin_index = order[cut]
        a, b = a + hist[bin_index, earlier], b + hist[bin_index, last]
        if first_term and not earlier:
            left, on_left, on_right = a, 0.0, 0.0
        else:
            left = 0.0 if first_term else a + b
            on_left, on_right = _term(a, criterion, table), _term(total_a - a, criterion, table)
            if earlier:
                left, on_left = left + sides[cut, 0], on_left + sides[cut, 1]
                on_right += sides[cut, 2]
        if criterion == CUSTOM:
            score = _custom_score(hist, bin_index, vectors, settings, table)
        else:
            on_left += _term(b, criterion, table)
            on_right += _term(total_b - b, criterion, table)
            score = _from_terms(on_left, left, criterion, l2, table)
            score += _from_terms(on_right, weight - left, criterion, l2, table)
        size = left
        if count_index >= 0:
            size = left_rows = left_rows + hist[bin_index, unsigned(count_index)]
        if (
            score > best + rules.tolerance
            and cut >= rules.first
            and rules.min_size <= size <= max_size
        ):
            is_free = cut >= rules.n_directed
            if (
                is_free
                or ((total_b - b) / (weight - left + l2) - b / (left + l2)) * rules.direction >= 0
            ):
                best, chosen, chosen_weight = score, cut, left
    return best, chosen, chosen_weight


@jitable
def _custom_score(
    hist: Floats, bin_index: int, vectors: Floats, settings: Settings, table: Floats
) -> float:
    """Move one more bin to the left side, and score both sides."""
    for k in range(settings.n_sums):
        vectors[1, k] += hist[bin_index, k]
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
        # An exception cannot cross the kernel. NaN makes every split fail, so growing ends.
        if self._failure is None:
            try:
                counts = array_at(counts_address, self._n_labels, np.float64).copy()
                impurity = float(self._impurity(counts))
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
