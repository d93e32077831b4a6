"""The growing loop: depth first from one node, on an explicit stack."""

from __future__ import annotations

import math

from treecc.jit import Kernel, subroutine
from treecc.train.kernels.children import partition_rows, route_entries, take_share
from treecc.train.kernels.choice import choose_split, scramble
from treecc.train.kernels.criteria import purity_of, size_of, weight_of
from treecc.train.kernels.histograms import add_cells, clear_cells, count_rows, slot_start
from treecc.train.kernels.layout import (
    DEFERRED,
    LEAF,
    MISSING_BIN,
    SQUARES,
    Floats,
    Node,
    Output,
    Rows,
    Rules,
    Table,
    Targets,
    Work,
)
from treecc.train.kernels.primitives import signed
from treecc.train.kernels.references import by_reference
from treecc.train.kernels.sorting import replace_least

OUT_OF_ROOM = -1


@subroutine
def _classes_in(sums: Floats, index: int, rules: Rules) -> int:
    """How many classes a node holds; 2 for a numeric target."""
    classes = 0
    for k in range(rules.n_sums):
        classes += sums[index, k] > 0
    return 2 if rules.first_term else classes


@subroutine
def _may_split(out: Output, index: int, rules: Rules) -> bool:
    size = size_of(out.sums, index, rules)
    large = size > 0 and size >= 2 * max(rules.min_leaf, rules.min_branch)
    shallow: bool = out.nodes[index]["depth"] < rules.max_depth
    return shallow and large and _classes_in(out.sums, index, rules) > 1


@subroutine
def _measure_numbers(node: Node, targets: Targets, rows: Rows) -> None:
    # Measured from the first row, so that equal numbers give exactly their value and 0.
    origin = targets.numbers[rows[0]]
    weight = total = squares = 0.0
    for row in rows:
        offset = targets.numbers[row] - origin
        weight += targets.amounts[row, 0]
        total += targets.amounts[row, 0] * offset
        squares += targets.amounts[row, 0] * offset * offset
    node["mean"] = origin + total / weight
    node["impurity"] = max(0.0, squares - total * total / weight) / weight


@subroutine
def _open_children(out: Output, node: Node, weakest: float) -> None:
    for offset in range(node["n_children"]):
        child = out.nodes[node["first_child"] + offset]
        child["feature"] = child["notes"] = LEAF
        child["n_children"] = child["n_routes"] = child["counted"] = 0
        child["start"] = child["end"] = node["start"]
        child["depth"], child["seed"] = node["depth"] + 1, scramble(node["seed"] ^ (offset + 1))
        child["free"], child["slot"], child["weakest"] = node["free"], node["slot"], weakest
        child["impurity"] = child["mean"] = math.nan


@Kernel
def expand(
    table: Table,
    targets: Targets,
    rules: Rules,
    work: Work,
    out: Output,
    all_rows: Rows,
    all_weights: Floats,
    deferred_rows: int,
) -> tuple[int, int, int]:
    """Grow below `out.nodes[0]`; return how many nodes (or OUT_OF_ROOM), routes and notes.

    Nodes of `deferred_rows` rows or more are left DEFERRED, for the caller to hand to another
    thread, or to count in a database. Reorders each node's span of the rows and their weights.
    """
    table, targets, rules = by_reference(table), by_reference(targets), by_reference(rules)
    work, out = by_reference(work), by_reference(out)
    n_nodes, n_routes, n_notes, n_bins = 1, 0, 0, signed(table.first_bin[-1])
    out.stack[0], waiting = 0, 1
    while waiting:
        waiting -= 1
        index = out.stack[waiting]
        node = out.nodes[index]
        weight = weight_of(out.sums, index, rules)
        if weight > 0 and not rules.first_term:
            purity = purity_of(out.sums, index, rules, work.x_log_x) / weight
            node["impurity"] = max(0.0, (1.0 if rules.criterion == SQUARES else 0.0) - purity)
        elif len(targets.numbers) and node["end"] > node["start"]:
            _measure_numbers(node, targets, all_rows[node["start"] : node["end"]])
        uniform = rules.first_term and node["impurity"] == 0
        outranked = len(out.leaders) and node["weakest"] < out.leaders[0]
        if uniform or outranked or not _may_split(out, index, rules):
            continue
        if index and node["end"] - node["start"] >= deferred_rows:
            node["feature"] = DEFERRED
            continue
        if node["share"] and not take_share(node, all_rows, all_weights, rules.quantum):
            return OUT_OF_ROOM, 0, 0
        rows = all_rows[node["start"] : node["end"]]
        weights = all_weights[node["start"] : node["end"]]
        slot = slot_start(table, work, node["slot"])
        if not node["counted"] and len(rows) >= rules.full_histogram_rows:
            clear_cells(work.cells, slot, n_bins)
            count_rows(work.cells[slot:], table, targets, rows, weights, 1.0, rules.size_sum)
            node["counted"] = 1

        classes = _classes_in(out.sums, index, rules)
        feature, count, split = choose_split(
            table, targets, rules, work, node, out.sums[index:], classes, rows, weights
        )
        if feature < 0:
            continue
        weakest = min(node["weakest"], node["gain"] * weight)
        if len(out.leaders):
            if weakest < out.leaders[0]:
                continue
            replace_least(out.leaders, weakest)
        ordered = table.ordered[feature]
        needed = 2 if ordered else count + 1
        if n_nodes + needed > len(out.nodes) or n_routes + needed > len(out.routes):
            return OUT_OF_ROOM, 0, 0
        if weight >= rules.noted_weight and n_notes < len(out.notes):
            for candidate in range(len(work.scores)):
                out.notes[n_notes, candidate, 0] = work.scores[candidate, 0]
                out.notes[n_notes, candidate, 1] = work.scores[candidate, 1]
            node["notes"] = n_notes
            n_notes += 1

        node["feature"], node["first_child"], node["first_route"] = feature, n_nodes, n_routes
        route_entries(rules, work, out, node, ordered, count, split)
        _open_children(out, node, weakest)
        first, n_children = n_nodes, signed(node["n_children"])
        n_nodes += n_children
        n_routes += node["n_routes"]
        needs_rows = rules.place_rows
        for child in range(first, n_nodes):
            out.stack[waiting] = child
            waiting += 1
            needs_rows = needs_rows or _may_split(out, child, rules)
        if not needs_rows or not len(rows):
            continue

        shared = rules.share_missing and work.entry_bin[0] == MISSING_BIN
        partition_rows(work, rows, weights, n_children + shared)
        start = node["start"]
        for offset in range(n_children):
            child_node = out.nodes[first + offset]
            child_node["start"] = start
            child_node["end"] = start = node["start"] + signed(work.order[offset])
            child_node["shared_start"] = node["start"] + signed(work.order[n_children - 1])
            child_node["shared_end"] = node["end"]
        if not node["counted"] or n_children != 2 or shared:
            continue

        # The larger child's histogram is the parent's less the smaller child's.
        small = first + signed(2 * signed(work.order[0]) > len(rows))
        large = 2 * first + 1 - small
        span = slice(out.nodes[small]["start"], out.nodes[small]["end"])
        n_small = len(all_rows[span])
        if len(rows) - n_small < rules.full_histogram_rows or not _may_split(out, large, rules):
            continue
        out.stack[waiting - 2], out.stack[waiting - 1] = large, small
        out.nodes[large]["counted"] = 1
        out.nodes[small]["slot"] += 1
        keeps = n_small >= rules.full_histogram_rows
        if keeps:
            clear_cells(work.cells, slot + n_bins, n_bins)
        into, sign = (slot + n_bins, 1.0) if keeps else (slot, -1.0)
        count_rows(
            work.cells[into:],
            table,
            targets,
            all_rows[span],
            all_weights[span],
            sign,
            rules.size_sum,
        )
        if keeps:
            add_cells(work.cells, slot, into, n_bins, -1.0)
            out.nodes[small]["counted"] = 1
    return n_nodes, n_routes, n_notes
