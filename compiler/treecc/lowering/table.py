"""Trees as flat lists that a short loop walks, for models too large to be written out as code."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecc.ir import ModelIR, Tree
from treecc.ir.arrays import NO_NODE, TreeArrays, concatenate
from treecc.lowering.program import Program

Integers = NDArray[np.integer[Any]]
Doubles = NDArray[np.float64]


class NodeTable(NamedTuple):
    """All of a program's trees, as parallel arrays.

    A node is a position among the splits or, if negative, `~position` among the leaves.
    Split s owns `starts[s]:starts[s + 1]` of `cuts` and `children`. A value goes to the child of
    the first cut that it does not exceed, or else to the last, whose cut is a filler. A category's
    value is its code, so one kind of split serves every column.
    """

    roots: Integers
    split_ids: Integers
    split_inputs: Integers
    missing_children: Integers
    starts: Integers
    cuts: Doubles
    children: Integers
    leaf_ids: Integers
    leaf_labels: Integers  # empty unless the leaves have labels
    leaf_rows: Integers  # positions in `values`
    values: Doubles  # distinct rows: the leaves of a deep tree are mostly pure, and so alike


def node_table(program: Program) -> NodeTable:
    """Return the program's trees as one table. It builds no graphs, which are slow for a forest."""
    model, by_tree = program.model, [tree.arrays for tree in program.trees]
    arrays = concatenate(by_tree)
    ids = np.concatenate([each.node_ids() for each in by_tree])
    starts_node = np.concatenate([each.starts_node() for each in by_tree])
    is_leaf = arrays.feature == NO_NODE
    is_split = starts_node & ~is_leaf
    places = np.where(is_leaf, -is_leaf.cumsum(), is_split.cumsum() - 1).astype(np.int32)
    entries, cuts, children = _value_ranges(model, arrays, starts_node)
    starts = places[entries].searchsorted(np.arange(is_split.sum() + 1))
    cuts[starts[1:] - 1] = 0
    names = {feature.name for feature in program.inputs}
    is_input = np.array([feature.name in names for feature in model.features], np.bool_)
    labels, values = _leaf_outcomes(program)
    leaf_rows, values = _distinct_rows(values)
    return NodeTable(
        roots=places[list(arrays.roots)],
        split_ids=ids[is_split],
        split_inputs=(is_input.cumsum() - 1)[arrays.feature[is_split]],
        missing_children=places[arrays.missing[is_split]],
        starts=starts,
        cuts=cuts,
        children=places[children],
        leaf_ids=ids[is_leaf],
        leaf_labels=labels,
        leaf_rows=leaf_rows,
        values=values,
    )


def _value_ranges(
    model: ModelIR, arrays: TreeArrays, starts_node: NDArray[np.bool_]
) -> tuple[Integers, Doubles, Integers]:
    """Return three arrays that describe, in order, each range of values that goes to one child.

    They hold the split's entry in `arrays`, the range's upper end, and the child.
    """
    is_ordered = np.array([f.is_ordered for f in model.features] + [False])[arrays.feature]
    ordered = np.flatnonzero(is_ordered)
    routed, codes = arrays.route_entries(), arrays.route_code
    # The codes that a split does not list, and those of unseen values, which are negative.
    follows_gap = (np.diff(routed, prepend=NO_NODE) > 0) | (np.diff(codes, prepend=0) > 1)
    gaps = routed[follows_gap]
    ends_node = np.append(starts_node[1:], True) & (arrays.feature != NO_NODE)
    last = np.flatnonzero(ends_node & (arrays.threshold != np.inf))
    entries = np.concatenate([ordered, routed, gaps, last])
    tops = arrays.threshold[ordered], codes, codes[follows_gap] - 1, np.full(len(last), np.inf)
    taken = arrays.low[ordered], arrays.route_child, arrays.high[gaps], arrays.high[last]
    cuts, children = np.concatenate(tops), np.concatenate(taken)
    # Without categories the ranges of an entry are in order already.
    order = np.lexsort((cuts, entries)) if len(codes) else entries.argsort(kind="stable")
    order = order[np.diff(children[order], append=NO_NODE) != 0]
    return entries[order], cuts[order], children[order]


def _leaf_outcomes(program: Program) -> tuple[Integers, Doubles]:
    """Return the labels and the values that `Program.leaf` gives, for all leaves at once."""
    if not program.is_single_tree:
        added = [entry_values(program, t)[t.arrays.feature == NO_NODE] for t in program.trees]
        return np.empty(0, int), np.concatenate(added)
    (tree,) = program.trees
    leaves = [program.leaf(tree, node) for node, _ in program.adjacency[tree] if node.is_leaf]
    labels = [leaf.label for leaf in leaves if leaf.label is not None]
    return np.array(labels, int), np.array([leaf.values for leaf in leaves], np.float64)


def entry_values(program: Program, tree: Tree) -> Doubles:
    """Return what each node of a tree would add to the scores as a leaf, shape (nodes, width)."""
    values = tree.arrays.value * (1.0 if program.in_points else tree.weight)
    n_others = program.scoring.width - values.shape[1]
    if n_others:  # this tree adds to one score, but others add to all
        slot = tree.score_index or 0
        return np.pad(values, ((0, 0), (slot, n_others - slot)))
    return values


def _distinct_rows(rows: Doubles) -> tuple[Integers, Doubles]:
    """Return each row's position among the distinct rows, and the distinct rows."""
    # As bytes, rows sort many times faster than they do number by number.
    as_one = np.float64 if rows.shape[1] == 1 else np.dtype((np.void, rows[0].nbytes))
    order = np.ascontiguousarray(rows).view(as_one).ravel().argsort(kind="stable")
    rows = rows[order]
    is_new = np.append(True, (rows[1:] != rows[:-1]).any(axis=1))
    positions = np.empty(len(rows), np.int32)
    positions[order] = is_new.cumsum() - 1
    return positions, rows[is_new]
