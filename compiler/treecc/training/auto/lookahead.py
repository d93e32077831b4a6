"""Improving a greedy tree from the top: try other splits at a node, and grow on below each."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from treecc.training.auto.significance import SizeRule
from treecc.training.common import Floats
from treecc.training.grower.buffers import NodeRecord
from treecc.training.grower.grower import Grower
from treecc.training.grower.grown_tree import GrownTree, join_pieces
from treecc.training.grower.settings import SQUARES, Settings
from treecc.training.grower.statistics import TargetStatistics, number_statistics
from treecc.training.pruning.best_subtrees import BestSubtrees

_LEVELS, _RIVALS = 4, 2
_MAX_SUMS = 1_200_000  # rows times columns times labels, in a table that tries rivals
_PAIR_ROWS, _PAIR_COLUMNS = 2_000, 300
_SIGNIFICANT = 30.0  # a chi-squared that the best of all the pairs does not reach by chance

# A tree that is grown on a copy of a node's rows, and that copy.
Rival = tuple[GrownTree, TargetStatistics]


@dataclass(frozen=True)
class Lookahead:
    grower: Grower
    statistics: TargetStatistics  # in which each node of the tree has its span of rows
    settings: Settings
    # Gives the part of a tree that may be kept, and what each node would lose as a leaf.
    judge: Callable[[GrownTree], tuple[GrownTree, Floats]]
    size: SizeRule
    signal: Floats | None = None  # each row's target as a number, to try pairs of columns on
    tries_columns: bool = True

    def improved(self, tree: GrownTree) -> GrownTree:
        is_judged = False
        for depth in range(min(_LEVELS, self.settings.max_depth)):
            if not is_judged:
                tree, losses = self.judge(tree)
                subtrees = BestSubtrees(tree, losses, self.size.max_leaves)
                n_leaves, price = self.size.best(subtrees)
                allotted = subtrees.allotment(n_leaves)
            spare = self.size.max_leaves - n_leaves
            pieces = [(0, 0, tree)]
            for node in np.flatnonzero((tree.nodes["depth"] == depth) & (allotted > 0)).tolist():
                limit = allotted[node] + spare
                least, best = _cost(subtrees.losses(node)[:limit], price), None
                for rival in self._rivals(tree, node, int(allotted[node])):
                    cost = _cost(BestSubtrees(*self.judge(rival[0]), limit).losses(), price)
                    if cost < least * (1 - 1e-9):
                        least, best = cost, rival
                if best:
                    pieces.append((0, node, _placed(best, tree.nodes[node], self.statistics)))
            if not (is_judged := len(pieces) == 1):
                tree = join_pieces(pieces)
                tree = tree.subtree(tree.is_split)
        return tree

    def _rivals(self, tree: GrownTree, node: int, n_leaves: int) -> Iterator[Rival]:
        """Trees for a node's rows that start on a pair of columns, or on the next best columns."""
        record = tree.nodes[node]
        max_depth = self.settings.max_depth - int(record["depth"])
        settings = self.settings._replace(
            max_depth=max_depth, max_leaves=n_leaves + n_leaves // 2 + 4
        )
        if self.signal is not None and max_depth > 1 and record["impurity"] > 0:
            explained = record["gain"] / record["impurity"] if tree.is_split[node] else 0.0
            if explained * tree.weights[node] < _SIGNIFICANT:
                yield from self._paired(self.signal, tree, node, settings)
        n_sums = self.grower.binned.table.codes.size * tree.sums.shape[1]
        if self.tries_columns and n_leaves > 1 and record["recorded"] >= 0 and n_sums <= _MAX_SUMS:
            gains = tree.candidates[record["recorded"], :, 0]
            ranked = np.argsort(-gains, kind="stable")
            for feature in ranked[(gains[ranked] > 0) & (ranked != record["feature"])][:_RIVALS]:
                rows = self.statistics.part(_span(record))
                yield self.grower.grow(rows, settings._replace(root_feature=feature), 0, 0), rows

    def _paired(
        self, signal: Floats, tree: GrownTree, node: int, settings: Settings
    ) -> Iterator[Rival]:
        """If two columns matter together, a tree that starts on one of them."""
        record, codes = tree.nodes[node], self.grower.binned.table.codes[:, :_PAIR_COLUMNS]
        statistics = self.statistics.part(_span(record))
        sample = statistics.rows[:: len(statistics.rows) // _PAIR_ROWS + 1]
        middles = np.minimum(np.median(codes[sample], axis=0), codes[sample].max(axis=0) - 0.5)
        sides = _standardised(codes[sample] > middles)
        signed = sides * _standardised(signal[sample, None])
        scores = np.triu((signed.T @ sides) ** 2 / np.maximum((signed**2).T @ sides**2, 1), 1)
        first, second = map(int, np.unravel_index(scores.argmax(), scores.shape))
        if scores[first, second] < _SIGNIFICANT:
            return
        # With its sign turned on one side of the second column, the target depends on the first.
        side = codes[:, second] > middles[second]
        product = (signal - signal[sample].mean()) * (side - side[sample].mean())
        turned = number_statistics(product, None, statistics.rows)
        one_split = settings._replace(criterion=SQUARES, max_depth=1, root_feature=first)
        stump = self.grower.grow(turned, one_split, threads=0)
        if not stump.is_split[0]:
            return
        statistics = statistics.part(statistics.rows.argsort()[turned.rows.argsort().argsort()])
        below, pieces = settings._replace(max_depth=settings.max_depth - 1), []
        for child in (1, 2):
            rows = statistics.part(_span(stump.nodes[child]))
            half = self.grower.grow(rows, below, threads=0), rows
            pieces.append((0, child, _placed(half, stump.nodes[child], statistics)))
        stump.nodes["impurity"][0], stump.nodes["mean"][0] = record["impurity"], record["mean"]
        sums = np.stack([tree.sums[node], *(piece.sums[0] for *_, piece in pieces)])
        whole = join_pieces(
            [(0, 0, replace(stump, sums=sums, is_numeric=tree.is_numeric)), *pieces]
        )
        yield whole.subtree(whole.is_split), statistics


def _cost(losses: Floats, price: float) -> float:
    return float((losses + price * np.arange(len(losses))).min())


def _span(node: NodeRecord) -> slice:
    return slice(node["start"], node["end"])


def _placed(rival: Rival, node: NodeRecord, statistics: TargetStatistics) -> GrownTree:
    """The rival, made ready to take the place of a node that has its span in `statistics`."""
    (piece, copy), span = rival, _span(node)
    statistics.rows[span], statistics.weights[span] = copy.rows, copy.weights
    for field, offset in (("start", span.start), ("end", span.start), ("depth", node["depth"])):
        piece.nodes[field] += offset
    return piece


def _standardised(columns: Floats) -> Floats:
    """In whole sixteenths, so that sums of their products are exact in any order."""
    centred = columns - columns.mean(axis=0)
    steps: Floats = np.rint(16 * centred / np.maximum(np.abs(centred).mean(axis=0), 1e-300))
    return steps
