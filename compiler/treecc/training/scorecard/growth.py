"""Growing a sum of trees greedily, in the manner of FIGS (Tan and others, 2023).

Each step splits the leaf, of any tree, with the most evidence for a split, or starts a new tree.
Then all values are fitted again together. The steps after the last that paid are taken back.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from treecc.options.training import Progress
from treecc.training.common import Floats, Mask
from treecc.training.grower.buffers import MISSING_BIN, Targets
from treecc.training.grower.histogram import build_histogram
from treecc.training.scorecard.bands import SplitCounter
from treecc.training.scorecard.bins import RoundBins
from treecc.training.scorecard.ridge import FitTargets, RidgeFit
from treecc.training.scorecard.search import CAUTION, SearchRules, best_split
from treecc.training.scorecard.tree_sum import ROOT, Split, TreeSum

# In the unit of evidence, the logarithm of a Bayes factor: what each test costs the reader, and
# what a split pays on top for making one column's points depend on another column.
_COST_PER_SPLIT, _COST_OF_INTERACTION = 0.25, 1.5
_PATIENCE = 3  # splits in a row that have not paid
# The least hessian in a leaf. For numbers that counts rows; for classes, rows still in doubt.
_MIN_CLASS_HESSIAN, _MIN_NUMBER_HESSIAN = 1.0, 5.0

_NOTHING = np.empty(0)
_NO_LABELS = np.empty(0, np.uint16)


class CardLimits(NamedTuple):
    """The user's limits on a card."""

    max_splits: int  # on the finished card, where the trees of one column are merged
    max_depth: int
    min_leaf: int


class _Proposal(NamedTuple):
    """A leaf's best split, as of some step. Infinite evidence means that it needs a search."""

    evidence: float
    step: int  # at which it was found
    column: int = -1
    goes_first: Mask = np.empty(0, np.bool_)
    is_occupied: Mask = np.empty(0, np.bool_)


def grow(
    bins: RoundBins, outcomes: FitTargets, intercept: Floats, limits: CardLimits, progress: Progress
) -> tuple[list[Split], Floats]:
    """Return the splits in order, and their coefficients as (scores, 1 + splits)."""
    # There can be more steps than tests, since a split that repeats an earlier one adds no test.
    max_steps = 2 * limits.max_splits
    trees = TreeSum(bins, max_steps)
    fit = RidgeFit(trees, outcomes, intercept[:, None])
    counter = SplitCounter(trees, limits.min_leaf)
    search = _LazySearch(trees, fit, limits, outcomes.is_classifier)
    kept, surplus = fit.coefficients, 0.0
    while counter.n_splits < limits.max_splits and len(trees.splits) < max_steps:
        found = search.next_split()
        if found is None:
            break
        split, evidence = found
        if not counter.try_split(split, limits.max_splits):
            search.forbid_last()
            continue
        trees.add(split)
        fit.improve()
        search.restart()
        # The evidence of the splits since the last that was kept; a weak one may open a strong one.
        surplus += evidence - _COST_PER_SPLIT
        if surplus > 0:
            kept, surplus = fit.coefficients, 0.0
        elif len(trees.splits) + 1 - kept.shape[1] >= _PATIENCE:
            break
        progress(counter.n_splits / limits.max_splits)
    return trees.splits[: kept.shape[1] - 1], kept


class _LazySearch:
    """Finds the best split of any leaf, while searching few of them again.

    Every step changes all gradients, but it seldom raises a leaf's evidence by much. So a leaf is
    searched again only when its old evidence is the highest.
    """

    def __init__(
        self, trees: TreeSum, fit: RidgeFit, limits: CardLimits, is_classifier: bool
    ) -> None:
        self._trees, self._fit, self._limits = trees, fit, limits
        self._min_hessian = _MIN_CLASS_HESSIAN if is_classifier else _MIN_NUMBER_HESSIAN
        self._proposals: dict[int, _Proposal] = {}
        self._forbidden: dict[int, list[int]] = {}
        self._last = ROOT
        self._widest = int(np.diff(trees.bins.table.first_bin).max(initial=1))
        self.restart()

    def restart(self) -> None:
        """Take in the latest split and the gradients that follow from it."""
        trees, fit, limits = self._trees, self._fit, self._limits
        sums = [*fit.hessians, *fit.gradients]
        if limits.min_leaf > 1:
            sums.append(np.arange(len(sums[0])) < len(trees.bins.real_codes))
        self._targets = Targets(_NO_LABELS, np.stack(sums, axis=1), _NOTHING)
        min_rows = float(limits.min_leaf) if limits.min_leaf > 1 else 0.0
        self._rules = SearchRules(
            len(fit.hessians), fit.noise, fit.ridge, self._min_hessian, min_rows
        )

        # The prior odds of a column that the card does not use yet: a beta-binomial prior, which
        # corrects for trying many columns (Scott and Berger, 2010).
        used = list(frozenset().union(*trees.tree_columns))
        n_columns = len(trees.bins.features)
        odds_against = max(1, (n_columns - len(used)) / (len(used) + 1))
        self._costs = np.full(n_columns, CAUTION * math.log(odds_against))
        self._costs[used] = 0.0

        due = [ROOT] if limits.max_depth else []
        if trees.splits:
            self._proposals.pop(trees.splits[-1].node, None)
            due += [len(trees.nodes) - 2, len(trees.nodes) - 1]
        for node in due:
            self._proposals[node] = _Proposal(math.inf, -1)

    def next_split(self) -> tuple[Split, float] | None:
        """Return the best split with its evidence, or None if no leaf can be split."""
        proposals, step = self._proposals, len(self._trees.splits)
        while proposals:
            node = self._last = max(proposals, key=lambda node: proposals[node].evidence)
            if proposals[node].step == step:
                return self._split_of(node, proposals[node]), proposals[node].evidence
            proposals[node] = self._search(node)
            if proposals[node].column < 0:
                del proposals[node]
        return None

    def forbid_last(self) -> None:
        """Never again propose the last split's column for its node."""
        self._forbidden.setdefault(self._last, []).append(self._proposals[self._last].column)
        self._proposals[self._last] = _Proposal(math.inf, -1)

    def _search(self, node: int) -> _Proposal:
        """Return a node's best split under the current gradients. Its column is -1 if none."""
        bins, step = self._trees.bins, len(self._trees.splits)
        histogram = np.zeros((len(bins.roundness), self._targets.stats.shape[1]))
        rows = self._trees.nodes[node].rows
        costs = self._column_costs(node)
        if costs.min(initial=math.inf) == math.inf:
            return _Proposal(-math.inf, step)
        build_histogram(histogram, bins.table, self._targets, rows, _NOTHING, 1.0, -1)
        goes_first = np.empty(self._widest, np.bool_)
        column, evidence = best_split(
            histogram, bins.table, bins.roundness, costs, self._rules, goes_first
        )
        if column < 0:
            return _Proposal(-math.inf, step)
        is_occupied = histogram[bins.span(column), 0] > 0
        return _Proposal(evidence, step, column, goes_first[: len(is_occupied)], is_occupied)

    def _column_costs(self, index: int) -> Floats:
        """Return the evidence that a split of a node must pay for each column, or infinity."""
        node, costs = self._trees.nodes[index], self._costs.copy()
        directions = self._trees.bins.table.directions
        is_monotone = any(directions[column] for column in node.bins)
        if index != ROOT:
            # Below a monotone column's split, a step on one side alone could undo its direction.
            is_open = node.depth < self._limits.max_depth and not is_monotone
            costs += _COST_OF_INTERACTION if is_open else math.inf
        if len(node.bins) == 1:  # another cut of the same column only adds a band
            costs[next(iter(node.bins))] = 0.0
        if index in self._forbidden:
            costs[self._forbidden[index]] = math.inf
        return costs

    def _split_of(self, node: int, proposal: _Proposal) -> Split:
        """Complete a proposal: values that no row here has follow the larger side."""
        table, column = self._trees.bins.table, proposal.column
        leaf, goes_first = self._trees.nodes[node], proposal.goes_first
        # As a tree of its own, a new band adds no depth, and is monotone whatever the others do.
        stands_alone = table.directions[column] or leaf.depth == self._limits.max_depth
        if stands_alone and leaf.bins.keys() == {column}:
            node, leaf = ROOT, self._trees.nodes[ROOT]
        n_first = np.count_nonzero(goes_first.take(table.codes[:, column].take(leaf.rows)))
        first_is_larger = 2 * int(n_first) >= len(leaf.rows)
        is_free = ~proposal.is_occupied
        if table.ordered[column]:
            is_free[MISSING_BIN + 1 :] = False
        return Split(node, column, np.where(is_free, first_is_larger, goes_first), first_is_larger)
