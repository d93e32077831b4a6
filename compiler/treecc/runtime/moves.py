"""Running small trees on a block of rows at once, as the moves of `lowering.predication`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy import uint8, uint64
from numpy.typing import NDArray

from treecc._support.grid import grid_between, grid_cell
from treecc._support.intrinsics import signed
from treecc._support.jit import Kernel, inlined, jitable
from treecc.lowering.predication import MAX_STATES, PredicatedTrees

Bytes = NDArray[np.uint8]

# The codes of this many rows stay in the first-level cache.
BLOCK = 1024
# Moves run on a multiple of this many rows, as the few left over would be taken one by one.
VECTOR_ROWS = 128
_GRID_CELLS_PER_CUT = 16

# How one column's cells become byte codes. A category's code is looked up in a table. A number's
# is the count of cuts below it: its table has that count for each cell of an even grid, and a
# binary search adds the cuts within the cell.
_CODER = np.dtype(
    [
        ("source", np.uint64),  # the column of cells
        ("table_start", np.uint64),
        ("table_size", np.int64),
        # The rest is 0 for a category.
        ("origin", np.float64),
        ("scale", np.float64),
        ("cut_start", np.uint64),
        ("first_step", np.uint64),  # of the search: a power of two, or 0 for no search
        ("nan_code", np.uint64),
    ]
)


class PackedMoves(NamedTuple):
    """A `PredicatedTrees` with its columns' tables concatenated, so that a kernel can take it."""

    cuts: NDArray[np.float64]
    tables: Bytes
    coders: NDArray[Any]  # of _CODER
    moves: NDArray[Any]
    move_start: NDArray[np.uint64]
    leaves: NDArray[np.int64]
    leaf_start: NDArray[np.uint64]


def pack_moves(trees: PredicatedTrees, tested: Sequence[int]) -> PackedMoves:
    """Pack the trees. `tested` lists the features whose cells are in columns 1, 2 and so on."""
    column_of = {feature: column for column, feature in enumerate(tested, 1)}
    coders = np.zeros(len(trees.numbers) + len(trees.categories), _CODER)
    coders["source"] = [column_of[feature] for feature, _ in (*trees.numbers, *trees.categories)]
    cuts, tables, n_cuts = [np.empty(0)], [], 0
    for coder, column in zip(coders, trees.numbers, strict=False):
        coder["origin"], coder["scale"], table, step = _grid_over(column.cuts)
        coder["cut_start"], coder["first_step"], coder["nan_code"] = n_cuts, step, len(column.cuts)
        tables.append(table)
        cuts += column.cuts, np.full(2 * step, np.inf)  # the search may look this far past the end
        n_cuts += len(column.cuts) + 2 * step
    tables += [column.codes for column in trees.categories]
    coders["table_size"] = [len(table) for table in tables]
    coders["table_start"] = coders["table_size"].cumsum() - coders["table_size"]
    return PackedMoves(
        np.concatenate(cuts),
        np.concatenate([np.empty(0, np.uint8), *tables]),
        coders,
        trees.moves,
        trees.move_start.astype(np.uint64),
        trees.leaves,
        trees.leaf_start.astype(np.uint64),
    )


def _grid_over(cuts: NDArray[np.float64]) -> tuple[float, float, Bytes, int]:
    """Return a grid's origin and scale, the count of cuts below each cell, and a first step.

    A binary search that starts with that step covers the cuts of the fullest cell.
    """
    n_cells = _GRID_CELLS_PER_CUT * len(cuts)
    cuts = cuts[cuts < np.inf]  # no number is above an infinite one
    origin, scale = grid_between(cuts.min(initial=np.inf), cuts.max(initial=-np.inf), n_cells)
    with np.errstate(over="ignore"):
        counts = np.bincount(grid_cell(cuts, float(origin), float(scale), n_cells), None, n_cells)
    first_step = (1 << int(counts.max()).bit_length()) // 2
    return float(origin), float(scale), (counts.cumsum() - counts).astype(np.uint8), first_step


@Kernel
def make_moves(
    cuts: NDArray[np.float64],
    tables: Bytes,
    coders: NDArray[Any],
    moves: NDArray[Any],
    move_start: NDArray[np.uint64],
    leaves: NDArray[np.int64],
    leaf_start: NDArray[np.uint64],
    base_scores: NDArray[np.float64],
    values: NDArray[np.float64],
    by_tree: NDArray[np.int64],
    cells: NDArray[np.float64],
    stride: int,
    n_rows: int,
    reached: NDArray[np.uint32],
    scores: NDArray[np.float64],
) -> None:
    """Run rows through the trees of a `PackedMoves`, whose fields are the first seven arguments.

    `traversal.Router` describes the others.
    """
    height, width, block = uint64(n_rows), uint64(stride), uint64(BLOCK)
    codes, places = np.zeros(len(coders) * BLOCK, np.uint8), np.empty(BLOCK, np.uint32)
    states, addends = np.empty(BLOCK, np.uint8), np.empty(MAX_STATES)
    for start in range(uint64(0), height, block):
        size = min(block, height - start)
        for column in range(len(coders)):
            coder = coders[column]
            source = cells[coder["source"] * width + start :][:size]
            _write_codes(coder, tables, cuts, source, places, codes[column * BLOCK :])
        for score in range(uint64(len(base_scores))):
            for row in range(size):
                scores[score * width + start + row] = base_scores[score]

        padded = (size + uint64(VECTOR_ROWS - 1)) // uint64(VECTOR_ROWS) * uint64(VECTOR_ROWS)
        for tree in range(len(by_tree)):
            _run_tree(moves, move_start[tree], move_start[tree + 1], codes, states, padded)
            first_leaf = leaf_start[tree]
            if len(reached):
                for row in range(size):
                    reached[uint64(tree) * width + start + row] = leaves[first_leaf + states[row]]
            origin, n_values, first_score = by_tree[tree, 0], by_tree[tree, 1], by_tree[tree, 2]
            for offset in range(n_values):
                for state in range(leaf_start[tree + 1] - first_leaf):
                    leaf = leaves[first_leaf + state]
                    addends[state] = values[origin + offset + leaf * n_values]
                target = uint64(first_score + offset) * width + start
                for row in range(size):
                    scores[target + row] += addends[states[row]]


@jitable
def _write_codes(
    coder: Any,
    tables: Bytes,
    cuts: NDArray[np.float64],
    cells: NDArray[np.float64],
    places: NDArray[np.uint32],
    codes: Bytes,
) -> None:
    """Write the code of each of `cells` to `codes`. `places` is scratch space.

    Each stage is a loop of its own without a branch, so that it handles many rows at once.
    """
    origin, scale, n_cells = coder["origin"], coder["scale"], coder["table_size"]
    table_start, cut_start, step = coder["table_start"], coder["cut_start"], coder["first_step"]
    nan_code, n_rows, one = uint8(coder["nan_code"]), uint64(len(cells)), uint64(1)
    if scale == 0:
        for row in range(n_rows):  # a missing category is -1, and comes first in the table
            codes[row] = tables[table_start + uint64(signed(cells[row]) + 1)]
        return
    for row in range(n_rows):
        places[row] = grid_cell(cells[row], origin, scale, n_cells)
    for row in range(n_rows):
        codes[row] = tables[table_start + places[row]]
    while step:
        for row in range(n_rows):
            is_above = cells[row] > cuts[cut_start + codes[row] + step - one]
            codes[row] += uint8(step) * uint8(is_above)
        step >>= one
    for row in range(n_rows):
        codes[row] = codes[row] if cells[row] == cells[row] else nan_code


@inlined
def _run_tree(
    moves: NDArray[Any], start: Any, end: Any, codes: Bytes, states: Bytes, n_rows: Any
) -> None:
    """Make `moves[start:end]` on every row, from state 0, and leave the last state in `states`."""
    for row in range(n_rows):
        states[row] = 0
    # Four moves share one load and store of the state. Making the last move again does nothing.
    last = signed(end) - 1
    for index in range(signed(start), last + 1, 4):
        first, second = _fields(moves[index]), _fields(moves[min(index + 1, last)])
        third, fourth = _fields(moves[min(index + 2, last)]), _fields(moves[min(index + 3, last)])
        for row in range(n_rows):
            state = _moved(states[row], first, codes, row)
            state = _moved(state, second, codes, row)
            state = _moved(state, third, codes, row)
            states[row] = _moved(state, fourth, codes, row)


@inlined
def _fields(move: Any) -> tuple[Any, ...]:
    """Return a move's fields as a tuple, which stays in registers while the rows are written."""
    start = move["column"] * uint64(BLOCK)
    return (
        start,
        move["shift"],
        move["mask"],
        move["threshold"],
        move["origin"],
        move["destination"],
    )


@inlined
def _moved(state: Any, move: tuple[Any, ...], codes: Bytes, row: Any) -> Any:
    """Return a row's state after one move, which is given as its `_fields`."""
    start, shift, mask, threshold, origin, destination = move
    passes = uint8((codes[start + row] + shift) & mask) >= threshold
    return destination if passes & (state == origin) else state
