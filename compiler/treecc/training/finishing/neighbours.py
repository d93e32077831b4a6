"""Finding the pairs of leaves that a monotone column must keep in order.

Two leaves are neighbours if a row passes from one to the other by the smallest step up in such a
column. To find them, each leaf's region is computed, moved one step up, and sent down the tree.

A region is a vector of slots. A number has three: the ends of `(low, high]`, and whether it may
be missing. A category has one for each value, then one for unseen and one for missing values.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecc._support.intrinsics import by_reference
from treecc._support.jit import Kernel, inlined
from treecc.ir import Feature
from treecc.ir.arrays import NO_NODE, TreeArrays
from treecc.training.common import Floats, Ints

_FIRST_WALKS = 128  # the stack's first size
_STACK_FULL = -1


class Routing(NamedTuple):
    """As in `TreeArrays`, with a number for each tested column in place of the feature's."""

    column: Ints
    threshold: Floats
    low: Ints
    high: Ints
    missing: Ints
    route_start: Ints
    route_code: Ints
    route_child: Ints


class Slots(NamedTuple):
    """Where each tested column lies in a region."""

    first: Ints  # (columns + 1,): each column's first slot
    is_number: NDArray[np.bool_]  # (columns,)
    direction: Ints  # (columns,): 1 up, -1 down, 0 free
    successor: Ints  # (slots,): the slot of the next category in order, or -1


class Walks(NamedTuple):
    """A stack of regions on their way down the tree. The last row of `regions` is scratch space."""

    regions: Floats  # (walks + 1, slots)
    node: Ints
    origin: Ints  # the leaf from which the region is one step up, or NO_NODE
    direction: Ints  # of that step's column
    child_of: Ints  # (slots,): scratch space


def neighbouring_leaves(
    arrays: TreeArrays, features: Sequence[Feature], directions: Mapping[str, int]
) -> NDArray[np.int32]:
    """Return (pairs, 2): a leaf, and one that must not answer lower. A pair may repeat."""
    tested, column = np.unique(arrays.feature, return_inverse=True)
    slots, everything = _slots([features[i] for i in tested[1:].tolist()], directions)
    if not slots.direction.any():
        return np.empty((0, 2), np.int32)
    routes = arrays.route_start, arrays.route_code, arrays.route_child
    links = (a.astype(np.int64) for a in (arrays.low, arrays.high, arrays.missing, *routes))
    routing = Routing(column - 1, np.array(arrays.threshold), *links)
    pairs = np.empty((8 * len(column), 2), np.int32)
    n_walks, top = _FIRST_WALKS, _STACK_FULL
    while top:
        if top == _STACK_FULL:  # start, or start again with a larger stack
            node, origin, direction = np.empty((3, n_walks), np.int64)
            regions = np.empty((n_walks + 1, len(everything)))
            regions[0], node[0], origin[0], direction[0] = everything, 0, NO_NODE, 0
            walks = Walks(regions, node, origin, direction, np.empty(len(everything), np.int64))
            n_walks, top, n_pairs = 4 * n_walks, 1, 0
        else:  # `pairs` is full
            pairs.resize((n_pairs * 3 // 2, 2), refcheck=False)
        top, n_pairs = list_neighbours(routing, slots, walks, top, pairs, n_pairs)
    return pairs[:n_pairs]


def _slots(tested: Sequence[Feature], directions: Mapping[str, int]) -> tuple[Slots, Floats]:
    """Return the layout of a region, and the region that holds every possible row."""
    everything: list[float] = []
    first, steps = [0], []
    for feature in tested:
        steps.append([len(everything) + feature.codes[category] for category in feature.order])
        is_number, n_slots = feature.is_ordered, len(feature.categories) + 2
        everything += [-math.inf, math.inf, 1.0] if is_number else [1.0] * n_slots
        first.append(len(everything))
    successor = np.full(len(everything), -1, np.int64)
    for in_order in filter(None, steps):
        successor[in_order[:-1]] = in_order[1:]
    are_numbers = np.array([feature.is_ordered for feature in tested], np.bool_)
    direction = np.array([directions.get(feature.name, 0) for feature in tested], np.int64)
    return Slots(np.array(first, np.int64), are_numbers, direction, successor), np.array(everything)


@Kernel
def list_neighbours(
    routing: Routing, slots: Slots, walks: Walks, top: int, pairs: NDArray[np.int32], n_pairs: int
) -> tuple[int, int]:
    """Send the regions on the stack down the tree, and append the neighbours found to `pairs`.

    The first walk finds each leaf's region. Each upper face of that, moved one step up, is then
    walked in turn. Goes on from `top` walks and `n_pairs` pairs, until either has no more room or
    the stack is empty. Returns both sizes, the first being _STACK_FULL if the stack overflowed.
    """
    routing, slots, walks = by_reference(routing), by_reference(slots), by_reference(walks)
    while top > 0:
        walk = top - 1
        node, origin = walks.node[walk], walks.origin[walk]
        column = routing.column[node]
        if column >= 0 and slots.is_number[column]:
            top = _divide_by_threshold(routing, walks, walk, slots.first[column])
        elif column >= 0:
            top = _divide_by_category(
                routing, walks, walk, slots.first[column], slots.first[column + 1]
            )
        elif origin == NO_NODE:
            top = _step_up(slots, walks, walk)
        elif n_pairs == len(pairs):
            break
        else:
            is_up = walks.direction[walk] > 0
            pairs[n_pairs, 0], pairs[n_pairs, 1] = (origin, node) if is_up else (node, origin)
            top, n_pairs = walk, n_pairs + 1
    return top, n_pairs


@inlined
def _copy_region(regions: Floats, source: int, target: int) -> None:
    for slot in range(regions.shape[1]):
        regions[target, slot] = regions[source, slot]


@inlined
def _fork(walks: Walks, walk: int, top: int, child: int) -> None:
    """Put at `top` a copy of a walk, one node further. The first copy is the walk itself."""
    if top > walk:
        _copy_region(walks.regions, walk, top)
    walks.node[top], walks.origin[top] = child, walks.origin[walk]
    walks.direction[top] = walks.direction[walk]


@inlined
def _divide_by_threshold(routing: Routing, walks: Walks, walk: int, first: int) -> int:
    """Replace the top walk by one for each child that it reaches; return the stack's size."""
    if walk + 3 > len(walks.node):
        return _STACK_FULL
    regions, node, top = walks.regions, walks.node[walk], walk
    low, high, missing = regions[walk, first], regions[walk, first + 1], regions[walk, first + 2]
    threshold, for_missing = routing.threshold[node], routing.missing[node]
    for side in range(3):
        if side == 0:
            child, bottom, ceiling = routing.low[node], low, min(high, threshold)
        elif side == 1:
            child, bottom, ceiling = routing.high[node], max(low, threshold), high
        else:  # a branch for missing values alone
            child, bottom, ceiling = for_missing, math.inf, -math.inf
        takes_missing = missing if child == for_missing else 0.0
        if bottom < ceiling or takes_missing:
            _fork(walks, walk, top, child)
            regions[top, first], regions[top, first + 1] = bottom, ceiling
            regions[top, first + 2], missing = takes_missing, missing - takes_missing
            top += 1
    return top


@inlined
def _divide_by_category(routing: Routing, walks: Walks, walk: int, first: int, end: int) -> int:
    """As `_divide_by_threshold`, for a split on the categories in the slots `first:end`."""
    regions, child_of, node, top = walks.regions, walks.child_of, walks.node[walk], walk
    for slot in range(first, end):
        child_of[slot] = routing.high[node]
    for route in range(routing.route_start[node], routing.route_start[node + 1]):
        child_of[first + routing.route_code[route]] = routing.route_child[route]
    child_of[end - 1] = routing.missing[node]
    for slot in range(first, end):
        child_of[slot] = child_of[slot] if regions[walk, slot] else NO_NODE
    for pending in range(first, end):
        child = child_of[pending]
        if child != NO_NODE:
            if top == len(walks.node):
                return _STACK_FULL
            _fork(walks, walk, top, child)
            for slot in range(first, end):
                regions[top, slot] = child_of[slot] == child
                child_of[slot] = NO_NODE if child_of[slot] == child else child_of[slot]
            top += 1
    return top


@inlined
def _step_up(slots: Slots, walks: Walks, walk: int) -> int:
    """Replace the top walk, at a leaf, by one from the root for each upper face of its region.

    Returns the stack's size.
    """
    regions, leaf, top = walks.regions, walks.node[walk], walk
    own = len(walks.node)  # the scratch row, which keeps the leaf's region
    _copy_region(regions, walk, own)
    for column in range(len(slots.direction)):
        first, end = slots.first[column], slots.first[column + 1]
        is_number = slots.is_number[column]
        if not slots.direction[column]:
            continue
        # This leaves one slot of a number, and all of a category's but unseen and missing.
        for slot in range(first, end - 2):
            following = slots.successor[slot]
            if is_number:
                has_face = regions[own, slot] < regions[own, slot + 1] < math.inf
            else:
                has_face = following >= 0 and regions[own, slot] > regions[own, following]
            if not has_face:
                continue
            if top == own:
                return _STACK_FULL
            _copy_region(regions, own, top)
            for other in range(first, end):
                regions[top, other] = other == following
            if is_number:
                regions[top, first] = regions[own, first + 1]
                regions[top, first + 1] = np.nextafter(regions[own, first + 1], math.inf)
            walks.node[top], walks.origin[top] = 0, leaf
            walks.direction[top] = slots.direction[column]
            top += 1
    return top
