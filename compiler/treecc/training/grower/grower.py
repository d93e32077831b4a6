"""Growing trees: calls to the growing loop, with their scratch space, shared among threads."""

from __future__ import annotations

import math
import threading
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecc._support.threads import thread_map, usable_cores
from treecc.options.training import Progress
from treecc.training.common import Floats
from treecc.training.grower.binning import BinnedDataset
from treecc.training.grower.buffers import (
    DEFERRED,
    LEAF,
    NODE,
    BinnedTable,
    Rows,
    TreeBuffers,
    Workspace,
)
from treecc.training.grower.criteria import CustomCriterion, x_log_x_array
from treecc.training.grower.depth_first import OUT_OF_ROOM, build_subtree
from treecc.training.grower.grown_tree import GrownTree, Piece, join_pieces
from treecc.training.grower.histogram import build_histogram
from treecc.training.grower.leaf_budget import best_path_gains, limit_leaves
from treecc.training.grower.settings import CUSTOM, UNLIMITED, Settings
from treecc.training.grower.statistics import TargetStatistics, quantum

# How a tree is shared out depends on the table alone, never on the number of threads.
_MIN_TASK_CELLS = 100_000
_TASKS = 16
_FIRST_ROUND = 2  # how many subtrees start together under a leaf budget

_FIRST_OUTPUT_SUMS = 1 << 22  # a tree that outgrows its buffers is grown again in larger ones
_FIRST_ROOM = 8  # for shared rows, as a multiple of the rows at the top
_MIN_RECORDED_SHARE = 1e-3  # of the weight, at a node whose candidates are recorded
_MAX_TRACKED_BUDGET = 1 << 17
_MAX_FINE_BIN_SUMS = 1 << 22
_MAX_RECORDED_NODES = 2048
_SUMS_PER_LINE = 8  # of the processor's cache

# Spare workspaces by shape, which the trees of an ensemble hand on to each other.
WorkspacePool = dict[tuple[int, ...], list[tuple[Workspace, TreeBuffers]]]


class Grower:
    """Grows any number of trees on one binned table. Safe to call from several threads."""

    def __init__(self, binned: BinnedDataset) -> None:
        self.binned = binned
        self._workspaces: WorkspacePool = {}

    def grow(
        self,
        statistics: TargetStatistics,
        settings: Settings,
        seed: int = 0,
        threads: int | None = 1,
        progress: Progress | None = None,
    ) -> GrownTree:
        """Grow one tree greedily on the rows in `statistics`, and return it in level order.

        `threads=0` grows it in a single kernel call, for callers that run trees side by side.
        """
        partial = PartialTree(self.binned, statistics, settings, self._workspaces)
        n_rows, n_features = len(statistics.rows), len(self.binned.table.ordered)
        task_rows = max(n_rows // _TASKS, _MIN_TASK_CELLS // max(n_features, 1))
        if threads == 0 or settings.criterion == CUSTOM or n_rows < 2 * task_rows:
            partial.extend(partial.root(seed), UNLIMITED)
            return partial.finish()

        workers, histogram = threads or usable_cores(), None
        if n_rows >= partial.settings.full_histogram_rows * workers:
            histogram = self._root_histogram(statistics, partial.settings.count_index, workers)
        pool = ThreadPoolExecutor(workers)
        try:
            _grow_in_tasks(partial, partial.root(seed, histogram), task_rows, pool, progress)
        finally:
            pool.shutdown(cancel_futures=True)
        return partial.finish()

    def _root_histogram(
        self, statistics: TargetStatistics, count_index: int, workers: int
    ) -> Floats:
        """Return the full histogram (bins, width) of all the rows, counted on several threads."""
        table = self.binned.table
        edges = np.linspace(0, len(statistics.rows), workers + 1).astype(int)
        parts = np.zeros((workers, table.first_bin[-1], len(statistics.totals)))

        def count_part(part: int) -> None:
            span = slice(edges[part], edges[part + 1])
            rows, weights = statistics.rows[span], statistics.weights[span]
            build_histogram(parts[part], table, statistics.targets, rows, weights, 1.0, count_index)

        thread_map(count_part, range(workers), workers)
        total: Floats = parts.sum(axis=0)
        return total


def _grow_in_tasks(
    partial: PartialTree,
    root: OpenNode,
    task_rows: int,
    pool: ThreadPoolExecutor,
    progress: Progress | None,
) -> None:
    """Grow the tree below `root` on a pool of threads.

    A task splits one node of more than `task_rows`, or grows the whole subtree of a smaller one.
    Under a leaf budget the subtrees go in rounds of doubling size. Each round starts from the best
    gains of those before it, and so leaves out more of the splits that would be cut again.
    """
    running: dict[Future[list[OpenNode]], OpenNode] = {}
    held_back: list[OpenNode] = []

    def start(node: OpenNode) -> None:
        deferred_rows = task_rows // 4 if node.n_rows > task_rows else UNLIMITED
        running[pool.submit(partial.extend, node, deferred_rows)] = node

    start(root)
    n_started = 0
    while running:
        for task in wait(running, return_when=FIRST_COMPLETED).done:
            del running[task]
            for node in task.result():
                if len(root.best_gains) and node.n_rows <= task_rows:
                    held_back.append(node)
                else:
                    start(node)
        if held_back and not running:
            held_back.sort(key=lambda node: int(node.record["seed"][0]))
            best_gains = partial.best_gains()
            for _ in range(min(len(held_back), max(n_started, _FIRST_ROUND))):
                start(replace(held_back.pop(), best_gains=best_gains))
                n_started += 1
        if progress:
            waiting = sum(map(partial.weight_of, (*running.values(), *held_back)))
            progress(max(0.0, 1 - waiting / partial.weight_of(root)))


@dataclass(frozen=True)
class OpenNode:
    """A node that waits to be grown."""

    record: NDArray[Any]  # one NODE
    sums: Floats
    rows: Rows  # in which the record's spans lie
    weights: Floats
    best_gains: Floats  # as `PartialTree.best_gains` gave them
    histogram: Floats | None = None  # (bins, width), if it is known
    piece: int = -1  # the piece of the tree so far that holds the node,
    index: int = 0  # and its index there

    @property
    def n_rows(self) -> int:
        return int(self.record["end"][0] - self.record["start"][0])

    def with_own_rows(self, room: int) -> OpenNode:
        """Return the node on a copy of its rows, in arrays `room` times as long as they need.

        C4.5 uses the free space for the parts of rows that the node's descendants share.
        """
        record = self.record.copy()
        node = record[0]
        own_span = slice(node["start"], node["end"])
        shared_span = slice(node["shared_start"], node["shared_end"])
        own = self.n_rows
        size = own + shared_span.stop - shared_span.start
        rows, weights = np.empty(room * size, np.uint32), np.empty(room * size)
        for source, target in ((own_span, slice(own)), (shared_span, slice(own, size))):
            rows[target] = self.rows[source]
            weights[target] = self.weights[source] if len(self.weights) else 1.0
        node["start"], node["end"] = 0, own
        node["shared_start"], node["shared_end"] = own, size
        node["free"] = 0 if node["share"] else own
        return replace(self, record=record, rows=rows, weights=weights)


class PartialTree:
    """One tree in the making: the pieces that calls to `build_subtree` add to it."""

    def __init__(
        self,
        binned: BinnedDataset,
        statistics: TargetStatistics,
        settings: Settings,
        pool: WorkspacePool,
    ) -> None:
        self._binned, self._statistics = binned, statistics
        self._width = len(statistics.totals)
        self._custom = None
        if settings.impurity is not None:
            self._custom = CustomCriterion(settings.impurity, self._width - statistics.counts_rows)
        self.settings = self._completed_settings(settings)
        self._pieces: list[Piece] = []
        self._lock = threading.Lock()
        # Rounded up, so that samples of about one size can share workspaces.
        n_rows = 1 << len(statistics.rows).bit_length()
        buffers = max(1, (n_rows // self.settings.full_histogram_rows).bit_length() + 1)
        recorded_features = len(binned.table.ordered) if settings.record_candidates else 0
        self._shape = n_rows, self._width, buffers, recorded_features
        self._spare = pool.setdefault(self._shape, [])

    def root(self, seed: int, histogram: Floats | None = None) -> OpenNode:
        """Return the root, which holds all the rows, as an open node."""
        record = np.zeros(1, NODE)
        record["feature"] = record["recorded"] = LEAF
        record["end"] = len(self._statistics.rows)
        record["path_gain"], record["seed"] = math.inf, seed & 0xFFFFFFFF
        record["impurity"] = record["mean"] = math.nan
        rows, weights = self._statistics.rows, self._statistics.weights
        return OpenNode(
            record, self._statistics.totals, rows, weights, self.best_gains(), histogram
        )

    def best_gains(self) -> Floats:
        """Return the best path gains so far, or an empty array if no leaf budget is tracked."""
        budget = self.settings.max_leaves
        if budget > _MAX_TRACKED_BUDGET:  # tracking only spares work, and here would spare none
            return np.empty(0)
        return best_path_gains([piece for *_, piece in self._pieces], budget)

    def weight_of(self, open_node: OpenNode) -> float:
        return self._statistics.weight_of(open_node.sums)

    def extend(self, open_node: OpenNode, deferred_rows: int) -> list[OpenNode]:
        """Grow below `open_node`. Return its children of `deferred_rows` or more, still open."""
        n_rows, width, buffers, recorded = self._shape
        try:
            work, out = self._spare.pop()
        except IndexError:
            work = _new_workspace(self._binned.table, n_rows, width, buffers)
            out = _new_buffers(min(3 * n_rows + 64, _FIRST_OUTPUT_SUMS // width), width, recorded)
        room = _FIRST_ROOM
        while True:
            out = out._replace(best_gains=open_node.best_gains.copy())
            top = open_node.with_own_rows(room) if self.settings.share_missing else open_node
            n_nodes, n_routes, n_recorded = self._run_kernel(top, deferred_rows, work, out)
            if n_nodes != OUT_OF_ROOM:
                break
            out, room = _new_buffers(4 * len(out.nodes), width, recorded), 4 * room
        piece = GrownTree(
            out.nodes[:n_nodes].view(np.uint8).copy().view(NODE),
            out.sums[:n_nodes, : self.settings.n_sums].copy(),
            out.routes[:n_routes].copy(),
            out.candidates[:n_recorded].copy(),
            self._statistics.is_numeric,
        )
        with self._lock:
            number = len(self._pieces)
            self._pieces.append((open_node.piece, open_node.index, piece))
        open_nodes = []
        for index in np.flatnonzero(piece.nodes["feature"] == DEFERRED).tolist():
            record = piece.nodes[index : index + 1].copy()
            histogram, sums = None, out.sums[index].copy()
            if record["has_histogram"][0]:
                histogram = self._buffer(work, int(record["buffer"][0])).copy()
            open_nodes.append(
                OpenNode(
                    record, sums, top.rows, top.weights, out.best_gains, histogram, number, index
                )
            )
        self._spare.append((work, out))
        return open_nodes

    def finish(self) -> GrownTree:
        """Return the tree so far in level order, cut back to the leaf budget."""
        tree = join_pieces(self._pieces)
        if self.settings.max_leaves == UNLIMITED:
            return tree.subtree(tree.is_split)
        return limit_leaves(tree, self.settings.max_leaves)

    def _run_kernel(
        self, open_node: OpenNode, deferred_rows: int, work: Workspace, out: TreeBuffers
    ) -> tuple[int, int, int]:
        """Make `open_node` the first node of `out`, and call `build_subtree` on it."""
        out.nodes[:1], out.sums[0] = open_node.record, open_node.sums
        root = out.nodes[0]
        root["feature"], root["buffer"] = LEAF, 0
        root["has_histogram"] = open_node.histogram is not None
        if open_node.histogram is not None:
            self._buffer(work, 0)[:] = open_node.histogram
        inputs = self._binned.table, self._statistics.targets, self.settings
        with np.errstate(all="ignore"):
            sizes = build_subtree(
                *inputs, work, out, open_node.rows, open_node.weights, deferred_rows
            )
        if self._custom:
            self._custom.raise_failure()
        return sizes

    def _buffer(self, work: Workspace, buffer: int) -> Floats:
        """Return a view of one of the workspace's full histograms."""
        n_bins = int(self._binned.table.first_bin[-1])
        return work.hist[len(work.entry_bin) + buffer * n_bins :][:n_bins]

    def _completed_settings(self, settings: Settings) -> Settings:
        """Return the settings with the fields filled in that follow from the table."""
        statistics, table = self._statistics, self._binned.table
        n_sums = self._width - statistics.counts_rows
        weight = statistics.weight_of(statistics.totals)
        n_features = len(table.ordered)
        searched = min(settings.features_per_node, n_features)
        # A full histogram has a fixed cost for each bin, and saves this much for each row over
        # counting one feature at a time. It pays from `break_even` rows on.
        saving = 4 * searched - n_features / 2
        # Where each row adds to every sum, wider bins make the rows cost more too.
        width = self._width if len(statistics.targets.labels) else min(self._width, _SUMS_PER_LINE)
        break_even = int(table.first_bin[-1]) * width / saving if saving > 0 else UNLIMITED
        recorded_share = _MIN_RECORDED_SHARE if settings.record_candidates else math.inf
        return settings._replace(
            features_per_node=searched,
            place_rows=settings.place_rows or len(statistics.targets.numbers) > 0,
            callback=self._custom.address if self._custom else 0,
            n_sums=n_sums,
            is_numeric=statistics.is_numeric,
            count_index=n_sums if statistics.counts_rows else -1,
            quantum=quantum(weight),
            whole_sums=statistics.is_whole and not settings.share_missing,
            full_histogram_rows=max(16, int(break_even)),
            min_recorded_weight=weight * recorded_share,
        ).for_kernel()


@cache
def _x_log_x_table() -> Floats:
    return x_log_x_array(np.arange(1 << 16, dtype=np.float64))


def _new_workspace(table: BinnedTable, n_rows: int, width: int, buffers: int) -> Workspace:
    """Allocate scratch space for the worst case. Pages that are never touched cost no memory."""
    n_features, n_bins = len(table.ordered), int(table.first_bin[-1])
    entries = int(np.diff(table.first_bin).max(initial=1)) + 4
    if table.columns.any():
        entries += min(n_rows, _MAX_FINE_BIN_SUMS // width)
    entry_bin, entry_code, order, by_code = np.empty((4, entries), np.uint32)
    return Workspace(
        hist=np.empty((entries + buffers * n_bins, width)),
        entry_bin=entry_bin,
        entry_code=entry_code,
        fine_bounds=np.empty((entries, 2)),
        order=order,
        by_code=by_code,
        occupied=np.zeros(1 << 11, np.int64),
        row_codes=np.empty(n_rows, np.uint32),
        spare_rows=np.empty(n_rows, np.uint32),
        keys=np.empty(max(n_rows, entries)),
        sum_indexes=np.empty(width, np.uint32),
        vectors=np.empty((3, width)),
        features=np.empty(n_features, np.int64),
        scores=np.empty((n_features, 4)),
        x_log_x=_x_log_x_table(),
    )


def _new_buffers(n_nodes: int, width: int, recorded_features: int) -> TreeBuffers:
    """Allocate the output for a tree of up to `n_nodes` nodes."""
    n_recorded = min(n_nodes, _MAX_RECORDED_NODES) if recorded_features else 0
    return TreeBuffers(
        nodes=np.empty(n_nodes, NODE),
        sums=np.empty((n_nodes, width)),
        routes=np.empty((4 * n_nodes, 2), np.int32),
        candidates=np.empty((n_recorded, recorded_features, 2)),
        stack=np.empty(n_nodes, np.int64),
        best_gains=np.empty(0),
    )
