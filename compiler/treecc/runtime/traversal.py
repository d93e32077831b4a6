"""Taking rows from the roots to the leaves, a cache-sized chunk at a time, on all cores."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecc._support.jit import expect_work
from treecc._support.threads import thread_map, usable_cores
from treecc.ir import Feature
from treecc.ir.arrays import NO_NODE, TreeArrays
from treecc.lowering.predication import predicated
from treecc.runtime.moves import PackedMoves, make_moves, pack_moves
from treecc.runtime.walk import LANES, STEPS_PER_SWEEP, PackedTrees, pack, walk, walk_in_numpy
from treecc.tables.dataset import Column

_MIN_CHUNK_CELLS, _MAX_CHUNK_CELLS = 1 << 18, 1 << 21
_MIN_CHUNK_ROWS = 4 * LANES  # below this, copying a wide table is all overhead
_MIN_ROWS_FOR_MOVES = 32  # fewer leave the vector registers idle
_ROWS_THAT_REPAY_MOVES = 1024  # walking fewer, over all calls, is quicker than laying moves out
# Fewer take less time than starting a thread.
_WALKS_PER_THREAD, _MOVES_PER_THREAD = 20_000, 10_000_000
_NUMPY_SPEED = 256  # steps that numpy takes on an array while Python takes one
_PADDING = 8  # one cache line, so that a row's cells do not all compete for the same cache set


class LeafValues(NamedTuple):
    """What the leaves add to the scores.

    `by_tree` is (trees, 3): origin, width and score index. Node n of a tree adds `width` numbers,
    from `values[origin + n * width]`, to the scores from that index on.
    """

    base_scores: NDArray[np.float64]
    values: NDArray[np.float64]
    by_tree: NDArray[np.int64]


class Router:
    """Routes rows through trees that lie end to end. Threads can share it.

    Both of its kernels take their own layout of the trees, the fields of `LeafValues`, and:

    cells: column after column, `stride` apart. Column 0 is spare; the others hold the `tested`
        features' numbers or category codes.
    reached: by tree, `stride` apart; set to the leaves unless it is empty.
    scores: by score, `stride` apart; set to the sums, which are made in tree order.
    """

    def __init__(
        self, trees: TreeArrays, features: Sequence[Feature], *, is_kept: bool = False
    ) -> None:
        """If it `is_kept` for later calls, one large batch is reason enough to load numba."""
        self._trees, self._features, self._is_kept = trees, features, is_kept
        used = np.flatnonzero(np.bincount(trees.feature[trees.feature != NO_NODE])).tolist()
        self.tested = sorted(used, key=lambda index: not features[index].is_ordered)
        self._rows_routed = 0

    def leaves(
        self, column: Callable[[int], Column], n_rows: int, threads: int | None = None
    ) -> NDArray[np.int32]:
        """(trees, rows): the index of each row's leaf, numbered through all the trees."""
        leaves = np.empty((len(self._trees.roots), n_rows), np.int32)

        def keep(rows: slice, reached: NDArray[Any]) -> None:
            leaves[:, rows] = reached.view(np.int32)

        self.run(column, n_rows, None, keep, threads)
        return leaves

    def run(
        self,
        column: Callable[[int], Column],
        n_rows: int,
        leaf_values: LeafValues | None,
        keep: Callable[[slice, NDArray[Any]], None],
        threads: int | None,
    ) -> None:
        """Give `keep` each chunk's sums (scores, rows) or, with no values, leaves (trees, rows).

        `column` gives the cells of a feature by its index, and is asked for tested ones only.
        """
        n_trees, columns = len(self._trees.roots), list(map(column, self.tested))
        kernel, n_threads = self._kernel(n_rows, leaf_values)
        n_scores = len(leaf_values.base_scores) if leaf_values else 0
        chunk = self._chunk_rows(len(columns) + n_scores + 1)

        def run_share(share: range) -> None:
            stride = min(chunk, len(share)) + _PADDING
            cells = np.zeros((len(columns) + 1, stride))
            reached = np.empty((0 if leaf_values else n_trees, stride), np.uint32)
            scores = np.empty((n_scores, stride))
            for start in share[::chunk]:
                size = min(chunk, share.stop - start)
                rows = slice(start, start + size)
                for place, source in enumerate(columns, 1):
                    cells[place, :size] = source[rows]
                kernel(cells.ravel(), stride, size, reached.ravel(), scores.ravel())
                keep(rows, (scores if leaf_values else reached)[:, :size])

        n_shares = max(1, min(threads or usable_cores(), n_threads))
        bounds = [n_rows * share // n_shares for share in range(n_shares + 1)]
        thread_map(run_share, list(map(range, bounds, bounds[1:])), n_shares)

    def row_scorer(self, leaf_values: LeafValues) -> Callable[[Any], list[float]]:
        """From one row's `tested` cells to its sums, with all else made ready beforehand."""
        n_cells, n_scores = len(self.tested) + 1, len(leaf_values.base_scores)
        kernel, steps = self._walker(leaf_values), self._longest_walk
        no_leaves = np.empty(0, np.uint32)

        def sums(row: Any) -> list[float]:
            expect_work(steps)
            cells, scores = np.zeros(n_cells), np.empty(n_scores)
            cells[1:] = row
            kernel(cells, 1, 1, no_leaves, scores)
            return scores.tolist()

        return sums

    @cached_property
    def packed(self) -> PackedTrees:
        return pack(self._trees, self._features, self.tested)

    @cached_property
    def moves(self) -> PackedMoves | None:
        """None where walking is faster, as it always is for a lone tree."""
        trees = predicated(self._trees, self._features) if self._trees.roots[1:] else None
        return pack_moves(trees, self.tested) if trees and trees.beats_walking else None

    def _kernel(
        self, n_rows: int, leaf_values: LeafValues | None
    ) -> tuple[Callable[..., None], int]:
        """The fastest way through the trees, and how many threads it keeps busy."""
        n_trees = len(self._trees.roots)
        is_lone = n_trees == 1 and not leaf_values and not len(self.packed.searches)
        speed = _NUMPY_SPEED if is_lone and not self._is_kept else 1
        # Depths are worked out only while it is open whether the kernels run compiled.
        is_compiled = expect_work(n_rows * n_trees // speed) or expect_work(
            (n_rows // speed + is_lone) * self._longest_walk
        )
        if is_lone and not is_compiled:
            return (lambda *given: walk_in_numpy(self.packed, *given[:-1])), 1
        sums = leaf_values or LeafValues(np.empty(0), np.empty(0), np.zeros((n_trees, 3), np.int64))
        self._rows_routed += n_rows
        has_rows = n_rows >= _MIN_ROWS_FOR_MOVES and self._rows_routed >= _ROWS_THAT_REPAY_MOVES
        if is_compiled and has_rows and (moves := self.moves):
            n_moves = n_rows * len(moves.moves)
            return partial(make_moves, *moves, *sums), n_moves // _MOVES_PER_THREAD
        return self._walker(sums), n_rows * n_trees // _WALKS_PER_THREAD

    def _walker(self, leaf_values: LeafValues) -> Callable[..., None]:
        leads = np.full(len(self._trees.roots), STEPS_PER_SWEEP)
        return partial(walk, *self.packed, leads, *leaf_values)

    def _chunk_rows(self, cells_per_row: int) -> int:
        """Each tree is fetched into the cache once a chunk, so large trees want large chunks."""
        nodes_per_tree = len(self._trees.feature) // len(self._trees.roots)
        cells = min(max(_MIN_CHUNK_CELLS, nodes_per_tree * 12), _MAX_CHUNK_CELLS)
        return max(_MIN_CHUNK_ROWS, cells // cells_per_row // LANES * LANES)

    @cached_property
    def _longest_walk(self) -> int:
        """About the most steps that one row can take through all trees."""
        deepest = np.maximum.reduceat(self._trees.depths(), self._trees.roots)
        return int((deepest + STEPS_PER_SWEEP).sum())
