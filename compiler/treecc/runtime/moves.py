"""Running small trees on a block of rows at once, as the moves of `lowering.predication`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy import uint8, uint64
from numpy.typing import NDArray

from treecc._support.jit import Kernel
from treecc.lowering.predication import MAX_STATES, PredicatedTrees

# The codes of this many rows stay in the first-level cache.
BLOCK = 1024
# Moves run on a multiple of this many rows, as the few left over would be taken one by one.
VECTOR_ROWS = 128


class PackedMoves(NamedTuple):
    """A `PredicatedTrees` with its columns' tables concatenated, so that a kernel can take it."""

    cuts: NDArray[np.float64]
    category_codes: NDArray[np.uint8]
    # (columns, 3): the column of cells that it codes, where its table starts in `cuts` or
    # `category_codes`, and its number of cuts, which is 0 for a category.
    columns: NDArray[np.uint64]
    moves: NDArray[Any]
    move_start: NDArray[np.uint64]
    leaves: NDArray[np.int64]
    leaf_start: NDArray[np.uint64]


def pack_moves(trees: PredicatedTrees, tested: Sequence[int]) -> PackedMoves:
    """Pack the trees. `tested` lists the features whose cells are in columns 1, 2 and so on."""
    column_of = {feature: column for column, feature in enumerate(tested, 1)}
    cuts = [column.cuts for column in trees.numbers]
    codes = [column.codes for column in trees.categories]
    n_cuts = np.array([len(table) for table in cuts], np.int64)
    n_codes = np.array([len(table) for table in codes], np.int64)
    fields = (
        [column_of[feature] for feature, _ in (*trees.numbers, *trees.categories)],
        np.append(n_cuts.cumsum() - n_cuts, n_codes.cumsum() - n_codes),
        np.append(n_cuts, np.zeros_like(n_codes)),
    )
    return PackedMoves(
        np.concatenate([np.empty(0), *cuts]),
        np.concatenate([np.empty(0, np.uint8), *codes]),
        np.stack(fields, axis=1).astype(np.uint64),
        trees.moves,
        trees.move_start.astype(np.uint64),
        trees.leaves,
        trees.leaf_start.astype(np.uint64),
    )


@Kernel
def make_moves(
    cuts: NDArray[np.float64],
    category_codes: NDArray[np.uint8],
    columns: NDArray[np.uint64],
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
    height, width, block, one = uint64(n_rows), uint64(stride), uint64(BLOCK), uint64(1)
    codes = np.zeros(len(columns) * BLOCK, np.uint8)
    states, addends = np.empty(BLOCK, np.uint8), np.empty(MAX_STATES)
    for start in range(uint64(0), height, block):
        size = min(block, height - start)
        for column in range(uint64(len(columns))):
            source, target = columns[column, 0] * width + start, column * block
            table, step = columns[column, 1], (columns[column, 2] + one) >> one
            for row in range(size):
                is_category = step == 0
                code = category_codes[table + uint64(cells[source + row] + 1)] if is_category else 0
                codes[target + row] = code
            while step:  # a binary search that finds one bit for every row, with no branch
                for row in range(size):
                    code = codes[target + row] * uint64(2)
                    is_within = cells[source + row] <= cuts[table + (code + one) * step - one]
                    codes[target + row] = code + uint64(not is_within)
                step >>= one
        for score in range(uint64(len(base_scores))):
            for row in range(size):
                scores[score * width + start + row] = base_scores[score]

        padded = (size + uint64(VECTOR_ROWS - 1)) // uint64(VECTOR_ROWS) * uint64(VECTOR_ROWS)
        for tree in range(len(by_tree)):
            for row in range(padded):
                states[row] = 0
            for index in range(move_start[tree], move_start[tree + 1]):
                move = moves[index]
                source, shift, mask = move["column"] * block, move["shift"], move["mask"]
                threshold, origin, destination = (
                    move["threshold"],
                    move["origin"],
                    move["destination"],
                )
                for row in range(padded):
                    passes = uint8((codes[source + row] + shift) & mask) >= threshold
                    states[row] = destination if passes & (states[row] == origin) else states[row]
            first_leaf = leaf_start[tree]
            if len(reached):
                for row in range(size):
                    reached[uint64(tree) * width + start + row] = leaves[first_leaf + states[row]]
            first_value, n_values, first_score = (
                by_tree[tree, 0],
                by_tree[tree, 1],
                by_tree[tree, 2],
            )
            for offset in range(n_values):
                for state in range(leaf_start[tree + 1] - first_leaf):
                    leaf = leaves[first_leaf + state]
                    addends[state] = values[first_value + offset + leaf * n_values]
                target = uint64(first_score + offset) * width + start
                for row in range(size):
                    scores[target + row] += addends[states[row]]
