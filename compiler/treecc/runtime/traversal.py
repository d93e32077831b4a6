"""Routing rows to their leaves: choosing a kernel, and feeding it chunks on all cores."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import pairwise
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
_CHUNK_CELLS_PER_NODE = 12
_MIN_CHUNK_ROWS = 4 * LANES  # below this, copying a wide table is all overhead
_MIN_ROWS_FOR_MOVES = 32  # fewer leave the vector registers idle
_ROWS_THAT_REPAY_MOVES = 1024  # walking fewer, over all calls, is quicker than laying moves out
# Less work than this takes less time than starting a thread.
_WALKS_PER_THREAD, _MOVES_PER_THREAD = 20_000, 10_000_000
_NUMPY_SPEED = 256  # steps that numpy takes on an array while Python takes one
_PADDING = 8  # one cache line, so that a row's cells do not all compete for the same cache set


class LeafValues(NamedTuple):
    """The scores that a row starts with, and the numbers that each leaf adds to them.

    `by_tree` (trees, 3) has each tree's origin, width and first score. The tree's node n adds the
    `width` numbers that start at `values[origin + n * width]` to the scores from that first one on.
    """

    base_scores: NDArray[np.float64]
    values: NDArray[np.float64]
    by_tree: NDArray[np.int64]


class Router:
    """Routes rows through concatenated trees. Threads can share it.

    Its two kernels, `walk` and `make_moves`, each take their own layout of the trees, then the
    fields of `LeafValues`, and then these. The three arrays are passed flat.

    cells (columns, stride): the input. Column 0 is spare, and the others hold the numbers or
        category codes of the `tested` features.
    stride, n_rows: the length of a column, and how much of it is filled.
    reached (trees, stride): receives each row's leaves, unless it is empty.
    scores (scores, stride): receives each row's sums, which are added in tree order.
    """

    def __init__(
        self, trees: TreeArrays, features: Sequence[Feature], *, is_kept: bool = False
    ) -> None:
        """Set `is_kept` if more calls will follow. One large batch then justifies loading numba."""
        self._trees, self._features, self._is_kept = trees, features, is_kept
        used = np.flatnonzero(np.bincount(trees.feature[trees.feature != NO_NODE])).tolist()
        self.tested = sorted(used, key=lambda index: not features[index].is_ordered)
        self._rows_routed = 0

    def leaves(
        self, column: Callable[[int], Column], n_rows: int, threads: int | None = None
    ) -> NDArray[np.int32]:
        """Return (trees, rows): the index of each row's leaf, numbered through all the trees."""
        leaves = np.empty((len(self._trees.roots), n_rows), np.int32)

        def store(rows: slice, reached: NDArray[Any]) -> None:
            leaves[:, rows] = reached.view(np.int32)

        self.run(column, n_rows, None, store, threads)
        return leaves

    def run(
        self,
        column: Callable[[int], Column],
        n_rows: int,
        leaf_values: LeafValues | None,
        store: Callable[[slice, NDArray[Any]], None],
        threads: int | None,
    ) -> None:
        """Route the rows in chunks, and call `store` with each chunk's slice and its result.

        The result is the sums (scores, rows) or, without `leaf_values`, the leaves (trees, rows).
        `column` returns a feature's cells by its index, and is called for tested features only.
        """
        n_trees = len(self._trees.roots)
        columns = [column(feature) for feature in self.tested]
        kernel, n_threads = self._choose_kernel(n_rows, leaf_values)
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
                store(rows, (scores if leaf_values else reached)[:, :size])

        n_shares = max(1, min(threads or usable_cores(), n_threads))
        bounds = [n_rows * share // n_shares for share in range(n_shares + 1)]
        thread_map(run_share, [range(start, end) for start, end in pairwise(bounds)], n_shares)

    def row_scorer(self, leaf_values: LeafValues) -> Callable[[Any], list[float]]:
        """Return a function from one row's `tested` cells to its sums, which is quick to call."""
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
        """The trees as `walk` reads them."""
        return pack(self._trees, self._features, self.tested)

    @cached_property
    def moves(self) -> PackedMoves | None:
        """The trees as `make_moves` reads them, or None if walking them is faster."""
        if len(self._trees.roots) == 1:
            return None
        trees = predicated(self._trees, self._features)
        return pack_moves(trees, self.tested) if trees and trees.beats_walking else None

    def _choose_kernel(
        self, n_rows: int, leaf_values: LeafValues | None
    ) -> tuple[Callable[..., None], int]:
        """Return the fastest kernel, bound to the trees, and how many threads it can use."""
        n_trees = len(self._trees.roots)
        numpy_can_walk = n_trees == 1 and not leaf_values and not len(self.packed.searches)
        speed = _NUMPY_SPEED if numpy_can_walk and not self._is_kept else 1
        # A step for each tree often settles it, which spares working out the trees' depths.
        is_compiled = expect_work(n_rows * n_trees // speed)
        if not is_compiled:
            n_walks = n_rows // speed + (1 if numpy_can_walk else 0)  # numpy's calls cost one more
            is_compiled = expect_work(n_walks * self._longest_walk)
        if numpy_can_walk and not is_compiled:
            return self._walk_in_numpy, 1
        sums = leaf_values or LeafValues(np.empty(0), np.empty(0), np.zeros((n_trees, 3), np.int64))
        self._rows_routed += n_rows
        has_rows = n_rows >= _MIN_ROWS_FOR_MOVES and self._rows_routed >= _ROWS_THAT_REPAY_MOVES
        if is_compiled and has_rows and self.moves:
            n_moves = n_rows * len(self.moves.moves)
            return partial(make_moves, *self.moves, *sums), n_moves // _MOVES_PER_THREAD
        return self._walker(sums), n_rows * n_trees // _WALKS_PER_THREAD

    def _walk_in_numpy(
        self, cells: NDArray[Any], stride: int, n_rows: int, reached: NDArray[Any], _scores: object
    ) -> None:
        """Stand in for a kernel where only the leaves of a single tree are wanted."""
        walk_in_numpy(self.packed, cells, stride, n_rows, reached)

    def _walker(self, leaf_values: LeafValues) -> Callable[..., None]:
        """Return `walk`, bound to the trees and their leaves' values."""
        first_steps = np.full(len(self._trees.roots), STEPS_PER_SWEEP)
        return partial(walk, *self.packed, first_steps, *leaf_values)

    def _chunk_rows(self, cells_per_row: int) -> int:
        """Return the number of rows in a chunk.

        Each tree is fetched into the processor's cache once a chunk, so large trees get large ones.
        """
        nodes_per_tree = len(self._trees.feature) // len(self._trees.roots)
        cells = min(max(_MIN_CHUNK_CELLS, nodes_per_tree * _CHUNK_CELLS_PER_NODE), _MAX_CHUNK_CELLS)
        return max(_MIN_CHUNK_ROWS, cells // cells_per_row // LANES * LANES)

    @cached_property
    def _longest_walk(self) -> int:
        """An estimate of the most steps that one row can take through all the trees."""
        deepest = np.maximum.reduceat(self._trees.depths(), self._trees.roots)
        return int((deepest + STEPS_PER_SWEEP).sum())
