"""Walking trees of any size, a step for each level.

Trees are packed into one record per way out of a split. A record holds the test of the node that
it leads to, and where that node's own records begin. A step is then
`first + jump + 2 * (cell > threshold)` for every kind of split, with no branch to mispredict.
A value's jump is its category code, or for a number 1 if it is missing.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from treecc._support.jit import Kernel, inlined, jitable
from treecc.ir import Feature
from treecc.ir.arrays import NO_NODE, TreeArrays

NO_SEARCH = -1
RECORD = np.dtype([("threshold", np.float64), ("column", np.uint32), ("first", np.uint32)])

# A categorical split gets a record for every category unless that is this many times the number
# it lists. Without the limit, a column of 60,000 categories would cost a megabyte per split.
_MAX_RECORDS_PER_ROUTE = 4
_FEW_CATEGORIES = 32

# Walks that step together. Their steps are independent, so the processor overlaps the loads.
LANES = 512
# Steps between two sweeps, which drop the walks that have arrived.
STEPS_PER_SWEEP = 3
_MAX_LEAD = 24


class PackedTrees(NamedTuple):
    """Record t is the root of tree t. From `first`, the records of a split are:

    - ordered: low, missing, high;
    - categorical: one per code and one for unseen values, with missing just before `first`;
    - searched: one per listed code, then unseen, then missing.

    A leaf is its own `first` and tests column 0, which has no jumps, against NaN, so a row stays
    there. A searched split holds a row too, until the kernel has looked its code up.
    """

    records: NDArray[Any]  # of RECORD
    node: NDArray[np.uint32]  # by record: the node it leads to, numbered through all trees
    search: NDArray[np.int32]  # by record: its row of `searches`, or NO_SEARCH
    searches: NDArray[np.int64]  # (splits, 4): column, first record, start and end in `codes`
    codes: NDArray[np.int32]
    n_ordered: int


def pack(trees: TreeArrays, features: Sequence[Feature], tested: Sequence[int]) -> PackedTrees:
    """`tested` has the features that columns 1, 2, ... hold, the ordered ones first."""
    splits = np.flatnonzero(trees.feature != NO_NODE)
    split_feature = trees.feature[splits]
    categorical = [index for index in tested if not features[index].is_ordered]
    n_ordered = len(tested) - len(categorical)
    column_of, n_categories = np.zeros((2, len(features)), np.int64)
    column_of[list(tested)] = np.arange(1, len(tested) + 1)
    n_categories[categorical] = [len(features[index].categories) for index in categorical]

    column, n_routes = column_of[split_feature], np.diff(trees.route_start)[splits]
    is_ordered, n_codes = column <= n_ordered, n_categories[split_feature]
    is_searched = n_codes > _FEW_CATEGORIES + _MAX_RECORDS_PER_ROUTE * n_routes
    is_listed = ~(is_ordered | is_searched)
    width = np.where(is_ordered, 3, np.where(is_searched, n_routes, n_codes) + 2)
    end = width.cumsum() + len(trees.roots)
    first = end - width + is_listed

    node = np.concatenate((trees.roots, trees.high[splits].repeat(width))).astype(np.uint32)
    node[np.where(is_listed, first - 1, end - 1 - is_ordered)] = trees.missing[splits]
    node[first[is_ordered]] = trees.low[splits[is_ordered]]
    route_end = n_routes.cumsum()
    route_start = route_end - n_routes
    rank = np.arange(len(trees.route_code)) - route_start.repeat(n_routes)
    offset = np.where(is_searched.repeat(n_routes), rank, trees.route_code)
    node[first.repeat(n_routes) + offset] = trees.route_child

    tests = np.zeros(len(trees.feature), RECORD)
    tests["threshold"][splits] = np.where(is_ordered, trees.threshold[splits], np.inf)
    tests["threshold"][trees.feature == NO_NODE] = np.nan
    tests["column"][splits] = np.where(is_searched, 0, column)
    tests["first"][splits] = first
    records = tests.take(node)
    stays = np.flatnonzero(records["column"] == 0)
    records["first"][stays] = stays

    search = np.full(len(trees.feature), NO_SEARCH, np.int32)
    search[splits[is_searched]] = np.arange(is_searched.sum())
    searches = np.array([column, first, route_start, route_end]).T[is_searched].copy()
    codes = trees.route_code.astype(np.int32, copy=False)
    return PackedTrees(records, node, search[node], searches, codes, n_ordered)


@Kernel
def walk(
    records: NDArray[Any],
    node: NDArray[np.uint32],
    search: NDArray[np.int32],
    searches: NDArray[np.int64],
    codes: NDArray[np.int32],
    n_ordered: int,
    leads: NDArray[np.int64],
    base_scores: NDArray[np.float64],
    values: NDArray[np.float64],
    by_tree: NDArray[np.int64],
    cells: NDArray[np.float64],
    stride: int,
    n_rows: int,
    reached: NDArray[np.uint32],
    scores: NDArray[np.float64],
) -> None:
    """Walk every tree of a `PackedTrees`, whose fields are the first six arguments.

    leads: by tree, the steps to take before the first sweep; raised until most rows arrive.
    The other arguments are those that `traversal.Router` documents.

    Indexes are unsigned throughout, which spares numba its test for negative ones.
    """
    height, width = uint64(n_rows), uint64(stride)
    n_numbers, jumps = uint64(n_ordered + 1) * width, np.empty(len(cells), np.int32)
    any_jump = bool(uint64(len(cells)) > n_numbers)  # the compiler makes a loop for either case
    if not any_jump:
        for cell in range(n_numbers):
            any_jump |= cells[cell] != cells[cell]
    if any_jump:  # numbers without gaps, which are common, need no jumps
        for cell in range(n_numbers):
            jumps[cell] = cells[cell] != cells[cell]
    for top in range(n_numbers, uint64(len(cells)), width):
        for cell in range(top, top + height):
            jumps[cell] = cells[cell]
    for score in range(uint64(len(base_scores))):
        for row in range(height):
            scores[score * width + row] = base_scores[score]

    # With few rows, several trees share the lanes.
    span, n_trees = uint64(max(1, min(n_rows, LANES))), uint64(len(by_tree))
    together = uint64(LANES) // span
    lanes, rows, places, ends = np.empty((4, LANES), np.uint32)
    for first_tree in range(uint64(0), n_trees, together):
        group = min(together, n_trees - first_tree)
        for start in range(uint64(0), height, span):
            size = min(span, height - start)
            for member in range(group):
                for row in range(size):
                    lane = member * size + row
                    lanes[lane], rows[lane], places[lane] = lane, start + row, first_tree + member
            walking, steps = group * size, leads[first_tree]
            while walking:
                for _ in range(steps):
                    _step_all(records, cells, jumps, any_jump, width, rows, places[:walking])
                for k in range(walking):  # look up the codes of the rows that wait
                    split = search[places[k]] if len(searches) else NO_SEARCH
                    if split != NO_SEARCH:
                        cell = uint64(searches[split, 0]) * width + rows[k]
                        rank = _rank(codes, searches[split, 2], searches[split, 3], jumps[cell])
                        places[k] = searches[split, 1] + rank
                kept = uint64(0)
                for k in range(walking):  # sweep: keep the rows that are not at a leaf
                    lane, place = lanes[k], places[k]
                    ends[lane], lanes[kept], rows[kept], places[kept] = place, lane, rows[k], place
                    record = records[place]
                    kept += uint64(record["threshold"] == record["threshold"])
                if walking == LANES and 2 * kept > LANES and leads[first_tree] < _MAX_LEAD:
                    leads[first_tree] += 1
                walking, steps = kept, STEPS_PER_SWEEP
            for member in range(group):
                tree, lane = first_tree + member, member * size
                if len(reached):
                    for row in range(size):
                        reached[tree * width + start + row] = node[ends[lane + row]]
                origin, n_values, first_score = by_tree[tree, 0], by_tree[tree, 1], by_tree[tree, 2]
                for offset in range(n_values):
                    target = uint64(first_score + offset) * width + start
                    for row in range(size):
                        leaf = node[ends[lane + row]]
                        scores[target + row] += values[uint64(origin + offset + leaf * n_values)]


def walk_in_numpy(
    packed: PackedTrees, cells: NDArray[np.float64], stride: int, n_rows: int, reached: NDArray[Any]
) -> None:
    """The leaves of a lone tree without searches, sooner than numba loads unless rows abound."""
    numbers, codes = np.split(cells, [(packed.n_ordered + 1) * stride])
    jumps = np.concatenate((np.isnan(numbers), codes), dtype=np.int32, casting="unsafe")
    any_jump, width = bool(jumps.any()), np.intp(stride)
    rows, records = np.arange(n_rows), packed.records[:1].repeat(n_rows)
    while len(rows):
        for _ in range(STEPS_PER_SWEEP):
            places = _step(records, cells, jumps, any_jump, width, rows)
            records = packed.records.take(places)
        reached[rows] = packed.node.take(places)
        walking = np.flatnonzero(~np.isnan(records["threshold"]))
        rows, records = rows.take(walking), records.take(walking)


@jitable
def _step_all(
    records: Any, cells: Any, jumps: Any, any_jump: bool, stride: Any, rows: Any, places: Any
) -> None:
    """Inside `walk`, the compiler would not unroll this loop."""
    for k in range(uint64(len(places))):
        places[k] = _step(records[places[k]], cells, jumps, any_jump, stride, rows[k])


@inlined
def _step(record: Any, cells: Any, jumps: Any, any_jump: bool, stride: Any, row: Any) -> Any:
    """The next record of one row, or of an array of rows."""
    cell = record["column"] * stride + row
    jump = jumps[cell] if any_jump else 0
    return record["first"] + jump + 2 * (cells[cell] > record["threshold"])


@jitable
def _rank(codes: NDArray[np.int32], begin: int, end: int, code: int) -> int:
    """The position of `code` in `codes[begin:end]`; past them if unseen, one more if missing."""
    low, high = begin, end
    while low < high:
        middle = (low + high) >> 1
        if codes[middle] < code:
            low = middle + 1
        else:
            high = middle
    if low < end and codes[low] == code:
        return low - begin
    return end - begin + (code < 0)
