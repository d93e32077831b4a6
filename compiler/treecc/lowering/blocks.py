"""The tables that let generated C take a block of rows through small trees at once.

`lowering.predication` defines the moves. Here they are laid end to end, over the program's inputs.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecc.ir.arrays import concatenate
from treecc.lowering.predication import MOVE, PredicatedTrees, predicated
from treecc.lowering.program import Program
from treecc.lowering.table import entry_values

GROUP_ROWS = 8  # this many rows are read and coded together
_BLOCK_SIZES = (256, 128, 64, 32)
_MAX_STACK_BYTES = 64 * 1024  # half of what musl gives a thread
_DOUBLE_BYTES = 8


class BlockTables(NamedTuple):
    """The arrays of a program's batch functions."""

    block_rows: int
    # Each column's input, start and size: in `cuts` for a number, else in `category_bytes`.
    columns: list[tuple[int, int, int]]
    n_number_columns: int
    cuts: list[float]
    category_bytes: list[int]
    moves: list[tuple[int, ...]]  # an all-zero move ends each tree's list
    first_states: list[int]  # by tree
    state_values: list[float]  # (states, width): what a row that ends in a state adds


def block_tables(program: Program) -> BlockTables | None:
    """Return the tables, or None if walking the trees is faster or a block overflows the stack."""
    model = program.model
    if program.is_single_tree or not program.inputs:
        return None
    layout = predicated(concatenate([tree.arrays for tree in model.trees]), model.features)
    if layout is None or not layout.beats_walking:
        return None
    free = _MAX_STACK_BYTES - GROUP_ROWS * len(program.inputs) * _DOUBLE_BYTES
    n_columns = len(layout.numbers) + len(layout.categories)
    row_bytes = n_columns + len(program.scoring.base_scores) * _DOUBLE_BYTES
    fitting = [rows for rows in _BLOCK_SIZES if rows * row_bytes <= free]
    if not fitting:
        return None

    inputs = {feature.name: position for position, feature in enumerate(program.inputs)}
    columns: list[tuple[int, int, int]] = []
    cuts: list[float] = []
    category_bytes: list[int] = []
    for table, held in ((cuts, layout.numbers), (category_bytes, layout.categories)):
        for feature, entries in held:
            columns.append((inputs[model.features[feature].name], len(table), len(entries)))
            table += entries.tolist()
    values = np.concatenate([entry_values(program, tree) for tree in model.trees])
    return BlockTables(
        fitting[0],
        columns,
        len(layout.numbers),
        cuts,
        category_bytes,
        _with_end_marks(layout).tolist(),
        layout.leaf_start[:-1].tolist(),
        values[layout.leaves].ravel().tolist(),
    )


def _with_end_marks(layout: PredicatedTrees) -> NDArray[Any]:
    """Return the moves that change a state, with an all-zero move after each tree's last."""
    goes_somewhere = layout.moves["origin"] != layout.moves["destination"]
    ends = np.append(0, goes_somewhere.cumsum())[layout.move_start[1:]]
    return np.insert(layout.moves[goes_somewhere], ends, np.zeros(1, MOVE))
