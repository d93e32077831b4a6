"""Walking rows through trees of any size, one level at each step.

The trees are packed into one record for each branch. A record holds the test of the node that the
branch leads to, and `first`, the index at which that node's own branches begin. For every kind of
split, the next record is then `first + jump + 2 * (cell > threshold)`, which leaves the processor
nothing to mispredict. A cell's *jump* is its category code. For a number, it is 1 if the number is
missing and otherwise 0.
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

# How many walks step together. Their steps are independent, so the processor overlaps the loads.
LANES = 512
# A sweep drops the walks that have reached a leaf. This many steps lie between two sweeps.
STEPS_PER_SWEEP = 3
_MAX_FIRST_STEPS = 24  # before the first sweep


class PackedTrees(NamedTuple):
    """Trees as an array of records, of which record t leads to the root of tree t.

    Starting at `first`, a split's records depend on its kind:

    - An ordered split has low, missing and high.
    - An indexed split has one for each category, then unseen. Missing is just before `first`.
    - A searched split names few of many categories. It has one for each of those, then unseen,
      then missing, and the kernel finds a row's record by binary search.

    A leaf's record has itself as `first`, and compares column 0, whose jumps are 0, with NaN. A
    step therefore leaves a row there. A row waits likewise at a searched split, until the search.
    """

    records: NDArray[Any]  # of RECORD
    node: NDArray[np.uint32]  # by record: the node it leads to, numbered through all trees
    search: NDArray[np.int32]  # by record: its row of `searches`, or NO_SEARCH
    searches: NDArray[np.int64]  # (splits, 4): column, first record, start and end in `codes`
    codes: NDArray[np.int32]  # the categories that each split names, in ascending order
    n_ordered: int  # how many of the tested features are ordered


def pack(trees: TreeArrays, features: Sequence[Feature], tested: Sequence[int]) -> PackedTrees:
    """Return the trees as records.

    `tested` lists the features whose cells are in columns 1, 2 and so on, the ordered ones first.
    """
    splits = np.flatnonzero(trees.feature != NO_NODE)
    split_feature = trees.feature[splits]
    categorical = [index for index in tested if not features[index].is_ordered]
    n_ordered = len(tested) - len(categorical)
    column_of, n_categories = np.zeros((2, len(features)), np.int64)
    column_of[list(tested)] = np.arange(1, len(tested) + 1)
    n_categories[categorical] = [len(features[index].categories) for index in categorical]

    # Give each split its span of records.
    column = column_of[split_feature]
    n_routes, n_codes = np.diff(trees.route_start)[splits], n_categories[split_feature]
    is_ordered = column <= n_ordered
    is_searched = n_codes > _FEW_CATEGORIES + _MAX_RECORDS_PER_ROUTE * n_routes
    is_indexed = ~(is_ordered | is_searched)
    width = np.where(is_ordered, 3, np.where(is_searched, n_routes, n_codes) + 2)
    end = width.cumsum() + len(trees.roots)
    first = end - width + is_indexed

    # Find the node that each record leads to. Unless set below, that is the split's high child.
    node = np.concatenate((trees.roots, trees.high[splits].repeat(width))).astype(np.uint32)
    missing_record = np.select([is_ordered, is_indexed], [first + 1, first - 1], end - 1)
    node[missing_record] = trees.missing[splits]
    node[first[is_ordered]] = trees.low[splits[is_ordered]]
    route_end = n_routes.cumsum()
    route_start = route_end - n_routes
    rank = np.arange(len(trees.route_code)) - route_start.repeat(n_routes)
    offset = np.where(is_searched.repeat(n_routes), rank, trees.route_code)
    node[first.repeat(n_routes) + offset] = trees.route_child

    # Copy each node's test to the records that lead to it.
    tests = np.zeros(len(trees.feature), RECORD)
    tests["threshold"][splits] = np.where(is_ordered, trees.threshold[splits], np.inf)
    tests["threshold"][trees.feature == NO_NODE] = np.nan
    tests["column"][splits] = np.where(is_searched, 0, column)
    tests["first"][splits] = first
    records = tests.take(node)
    self_loops = np.flatnonzero(records["column"] == 0)
    records["first"][self_loops] = self_loops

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
    first_steps: NDArray[np.int64],
    base_scores: NDArray[np.float64],
    values: NDArray[np.float64],
    by_tree: NDArray[np.int64],
    cells: NDArray[np.float64],
    stride: int,
    n_rows: int,
    reached: NDArray[np.uint32],
    scores: NDArray[np.float64],
) -> None:
    """Walk rows through every tree of a `PackedTrees`, whose fields are the first six arguments.

    `first_steps` has, for each tree, the number of steps before the first sweep. The kernel raises
    it until most rows reach a leaf in that many. `traversal.Router` describes the other arguments.

    Indexes are unsigned throughout, which spares numba its test for negative ones.
    """
    height, width = uint64(n_rows), uint64(stride)
    n_numbers = uint64(n_ordered + 1) * width
    jumps = np.empty(len(cells), np.int32)
    # Numbers without gaps are common, and need no jumps. LLVM makes a faster loop for that case.
    any_jump = bool(uint64(len(cells)) > n_numbers)
    if not any_jump:
        for cell in range(n_numbers):
            any_jump |= cells[cell] != cells[cell]  # only NaN differs from itself
    if any_jump:
        for cell in range(n_numbers):
            jumps[cell] = cells[cell] != cells[cell]
    for column_start in range(n_numbers, uint64(len(cells)), width):
        for cell in range(column_start, column_start + height):
            jumps[cell] = cells[cell]
    for score in range(uint64(len(base_scores))):
        for row in range(height):
            scores[score * width + row] = base_scores[score]

    # With few rows, several trees share the lanes.
    span, n_trees = uint64(max(1, min(n_rows, LANES))), uint64(len(by_tree))
    together = uint64(LANES) // span
    # Walk k has its number in `lanes[k]`, its row in `rows[k]` and its record in `places[k]`.
    # Sweeps move those up, and leave each walk's last record in `ends`, at the walk's number.
    lanes, rows, places, ends = np.empty((4, LANES), np.uint32)
    for first_tree in range(uint64(0), n_trees, together):
        group = min(together, n_trees - first_tree)
        for start in range(uint64(0), height, span):
            size = min(span, height - start)
            for member in range(group):
                for row in range(size):
                    lane = member * size + row
                    lanes[lane] = lane
                    rows[lane] = start + row
                    places[lane] = first_tree + member
            walking, steps = group * size, first_steps[first_tree]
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
                    ends[lane] = place
                    lanes[kept], rows[kept], places[kept] = lane, rows[k], place
                    record = records[place]
                    kept += uint64(record["threshold"] == record["threshold"])
                swept_too_soon = walking == LANES and 2 * kept > LANES
                if swept_too_soon and first_steps[first_tree] < _MAX_FIRST_STEPS:
                    first_steps[first_tree] += 1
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
    """Write each row's leaf to `reached`, for a single tree that has no searched split.

    Short of millions of rows, this finishes before numba would have loaded `walk`.
    """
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
    """Advance each walk in `places` by a step. LLVM unrolls this loop only outside `walk`."""
    for k in range(uint64(len(places))):
        places[k] = _step(records[places[k]], cells, jumps, any_jump, stride, rows[k])


@inlined
def _step(record: Any, cells: Any, jumps: Any, any_jump: bool, stride: Any, row: Any) -> Any:
    """Return the index of the record that follows `record`, for one row or an array of rows."""
    cell = record["column"] * stride + row
    jump = jumps[cell] if any_jump else 0
    return record["first"] + jump + 2 * (cells[cell] > record["threshold"])


@jitable
def _rank(codes: NDArray[np.int32], begin: int, end: int, code: int) -> int:
    """Return the position of `code` among the n codes in `codes[begin:end]`, by binary search.

    A code that is not among them gives n, or n + 1 if it is that of a missing value.
    """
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
