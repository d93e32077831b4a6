"""Small trees as conditional moves over byte codes, which a processor runs on many rows at once.

Each cell is first coded as a byte. A row then starts every tree in state 0, and each move does

    if state == origin and ((code + shift) & mask) >= threshold: state = destination

One child of a split keeps its parent's state, so a split in two is one move, and the last state
names the leaf. Every row pays for every move, which is why large trees are walked instead.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecc.ir.arrays import NO_NODE, TreeArrays
from treecc.ir.features import Feature

MOVE = np.dtype(
    [("column", "u4")]
    + [(name, "u1") for name in ("shift", "mask", "threshold", "origin", "destination")],
    align=True,
)
MAX_STATES = 256
MAX_CUTS = 254  # 255 intervals and missing fill a byte

# Measured costs for one row, in units of one move.
_TREE_WALK_COST = 500
_NUMBER_CODING_COST = 150
_CATEGORY_CODING_COST = 40
_MAX_CATEGORY_BITS = 1 << 25

Indexes = NDArray[Any]


class NumberColumn(NamedTuple):
    """How a number is coded as a byte: as the count of cuts below it, with NaN above them all.

    The cuts ascend, and are padded with infinity to one less than a power of two.
    """

    feature: int
    cuts: NDArray[np.float64]


class CategoryColumn(NamedTuple):
    """How a category is coded as a byte: with a bit for each of up to eight sets that hold it."""

    feature: int
    codes: NDArray[np.uint8]  # for a missing value, then each category, then an unseen one


class PredicatedTrees(NamedTuple):
    """Trees as moves over columns of byte codes.

    A feature has as many columns as its cuts or sets need. The columns of numbers come first.
    """

    numbers: list[NumberColumn]
    categories: list[CategoryColumn]
    moves: NDArray[Any]  # of MOVE
    move_start: Indexes  # (trees + 1,)
    leaves: Indexes  # at `leaf_start[tree] + state`: an entry, numbered through all the trees
    leaf_start: Indexes  # (trees + 1,)

    @property
    def beats_walking(self) -> bool:
        """Whether coding the columns and making every move costs less than walking the trees."""
        coding = len(self.numbers) * _NUMBER_CODING_COST
        coding += len(self.categories) * _CATEGORY_CODING_COST
        n_trees = len(self.move_start) - 1
        return coding + len(self.moves) < n_trees * _TREE_WALK_COST


def predicated(trees: TreeArrays, features: Sequence[Feature]) -> PredicatedTrees | None:
    """Return the trees as moves, or None if they have too many leaves or categories for that."""
    is_leaf = trees.feature == NO_NODE
    if np.add.reduceat(is_leaf, trees.roots, dtype=np.int64).max() > MAX_STATES:
        return None
    splits = np.flatnonzero(~is_leaf)
    is_ordered = np.array([feature.is_ordered for feature in features], bool)[trees.feature[splits]]
    default = np.where(is_ordered, trees.low[splits], trees.high[splits])
    state, leaf_start = _states(trees, splits, default)
    if np.diff(leaf_start).max() > MAX_STATES:
        return None

    numbers: list[NumberColumn] = []
    categories: list[CategoryColumn] = []
    parts = [_number_moves(trees, splits[is_ordered], numbers)]
    for feature in np.unique(trees.feature[splits[~is_ordered]]).tolist():
        of_feature = splits[trees.feature[splits] == feature]
        n_codes = len(features[feature].categories) + 2
        part = _category_moves(trees, of_feature, n_codes, categories)
        if part is None:
            return None
        part.moves["column"] += len(numbers)
        parts.append(part)
    # Where a split has several thresholds, two may share a child. It keeps the first one's state.
    detours = state[default] != state[splits]
    parts.append(_moves(splits[detours], default[detours], 0, 0, 0, 0))

    parents, children, moves = map(np.concatenate, zip(*parts, strict=True))
    first_state = leaf_start[np.searchsorted(trees.roots, parents, "right") - 1]
    moves["origin"] = state[parents] - first_state
    moves["destination"] = state[children] - first_state
    order = parents.argsort(kind="stable")
    move_start = parents[order].searchsorted((*trees.roots, len(is_leaf)))
    # No row ends in the state of a detour, so any leaf will do there: a tree's last entry is one.
    leaves = (np.array((*trees.roots[1:], len(is_leaf))) - 1).repeat(np.diff(leaf_start))
    leaves[state[is_leaf]] = np.flatnonzero(is_leaf)
    return PredicatedTrees(numbers, categories, moves[order], move_start, leaves, leaf_start)


class _Moves(NamedTuple):
    parents: Indexes
    children: Indexes
    moves: NDArray[Any]  # of MOVE, without their states


def _moves(parents: Indexes, children: Indexes, *test: Any) -> _Moves:
    """Return a move from each parent to its child. `test` is column, shift, mask and threshold."""
    moves = np.zeros(len(parents), MOVE)
    moves["column"], moves["shift"], moves["mask"], moves["threshold"] = test
    return _Moves(parents, children, moves)


def _states(trees: TreeArrays, splits: Indexes, default: Indexes) -> tuple[Indexes, Indexes]:
    """Return each node's state, numbered through all the trees, and each tree's first state.

    A split's `default` child shares its state. Pointer jumping finds the top of each such chain.
    """
    entries = np.arange(len(trees.feature))
    owner = entries.copy()
    default_children, first = np.unique(default, return_index=True)
    owner[default_children] = splits[first]
    count = np.cumsum(owner == entries)
    while not np.array_equal(owner[owner], owner):
        owner = owner[owner]
    return count[owner] - 1, np.append(count[list(trees.roots)] - 1, count[-1])


def _number_moves(trees: TreeArrays, splits: Indexes, columns: list[NumberColumn]) -> _Moves:
    """Return the moves of the splits on numbers, and append the columns they read to `columns`."""
    column, rank = np.empty((2, len(splits)), np.int64)
    order = trees.feature[splits].argsort()
    features, starts = np.unique(trees.feature[splits[order]], return_index=True)
    for feature, places in zip(features.tolist(), np.split(order, starts)[1:], strict=True):
        cuts, position = np.unique(trees.threshold[splits[places]], return_inverse=True)
        column[places], rank[places] = len(columns) + position // MAX_CUTS, position % MAX_CUTS
        for start in range(0, len(cuts), MAX_CUTS):
            some = cuts[start : start + MAX_CUTS]
            padded = np.full(2 ** (len(some) + 1).bit_length() - 1, np.inf)
            padded[: len(some)] = some
            columns.append(NumberColumn(feature, padded))
    missing_code = np.array([len(held.cuts) for held in columns], np.int64)[column]
    low, high, missing = trees.low[splits], trees.high[splits], trees.missing[splits]
    shift = missing != high  # wraps the code of a missing value round to 0
    above = _moves(splits, high, column, shift, missing_code, rank + 1 + shift)
    own = shift & (missing != low)
    gaps = _moves(splits[own], missing[own], column[own], 0, missing_code[own], missing_code[own])
    return _Moves(*map(np.concatenate, zip(above, gaps, strict=True)))


def _category_moves(
    trees: TreeArrays, splits: Indexes, n_codes: int, columns: list[CategoryColumn]
) -> _Moves | None:
    """Return the moves of one feature's splits, and append the columns they read to `columns`.

    Returns None if the sets of categories would take too much memory.
    """
    starts, n_routes = trees.route_start[splits], np.diff(trees.route_start)[splits]
    routes = np.arange(n_routes.sum()) + (starts - n_routes.cumsum() + n_routes).repeat(n_routes)
    parent = np.append(splits.repeat(n_routes), splits)
    child = np.append(trees.route_child[routes], trees.missing[splits])
    code = np.append(trees.route_code[routes] + 1, np.zeros_like(splits))
    leaves_parent = child != trees.high[parent]
    children, first, move = np.unique(child[leaves_parent], return_index=True, return_inverse=True)
    if len(children) * n_codes > _MAX_CATEGORY_BITS:
        return None
    members = np.zeros((len(children), n_codes), bool)
    members[move, code[leaves_parent]] = True
    as_bytes = np.packbits(members, axis=1).view(f"V{(n_codes + 7) // 8}").ravel()
    _, distinct, place = np.unique(as_bytes, return_index=True, return_inverse=True)
    column, bit = len(columns) + place // 8, 1 << place % 8
    feature = int(trees.feature[splits[0]])
    codes = np.packbits(members[distinct], axis=0, bitorder="little")
    columns += [CategoryColumn(feature, held) for held in codes]
    return _moves(parent[leaves_parent][first], children, column, 0, bit, bit)
