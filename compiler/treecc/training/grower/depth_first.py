"""The growing loop: depth first from one node, on an explicit stack."""

from __future__ import annotations

import math

from treecc._support.intrinsics import by_reference, signed
from treecc._support.jit import Kernel, inlined, jitable
from treecc.training.common import Floats
from treecc.training.grower.buffers import (
    DEFERRED,
    GAIN,
    LEAF,
    MISSING_BIN,
    THRESHOLD,
    BinnedTable,
    GrowthContext,
    NodeRecord,
    Rows,
    Targets,
    TreeBuffers,
    Workspace,
)
from treecc.training.grower.criteria import negative_impurity, size_of, weight_of
from treecc.training.grower.histogram import buffer_start, clear_bins, count_rows, subtract_bins
from treecc.training.grower.partition import copy_shared_rows, partition_rows, route_entries
from treecc.training.grower.settings import SQUARES, Settings
from treecc.training.grower.sorting import replace_min
from treecc.training.grower.splitting import choose_split, scramble

OUT_OF_ROOM = -1


@Kernel
def build_subtree(
    table: BinnedTable,
    targets: Targets,
    settings: Settings,
    work: Workspace,
    out: TreeBuffers,
    all_rows: Rows,
    all_weights: Floats,
    deferred_rows: int,
) -> tuple[int, int, int]:
    """Grow below `out.nodes[0]`; return how many nodes (or OUT_OF_ROOM), routes and records.

    Its children of `deferred_rows` rows or more are left DEFERRED, for the caller to hand to
    another thread, or to count in a database. Reorders each node's span of the rows and weights.
    """
    table, targets, settings = by_reference(table), by_reference(targets), by_reference(settings)
    work, out = by_reference(work), by_reference(out)
    context = by_reference(
        GrowthContext(table, targets, settings, work, out, all_rows, all_weights)
    )

    n_nodes, n_routes, n_recorded = 1, 0, 0
    out.stack[0], waiting = 0, 1
    while waiting:
        waiting -= 1
        index = out.stack[waiting]
        node, weight = out.nodes[index], weight_of(out.sums, index, settings)
        _measure(context, index, weight)
        uniform = settings.first_term and node["impurity"] == 0
        if uniform or _is_over_budget(out, node["path_gain"]):
            continue
        if not _may_split(out, index, settings):
            continue
        if 0 < index <= out.nodes[0]["n_children"] and _n_rows(node) >= deferred_rows:
            node["feature"] = DEFERRED
            continue
        if node["share"] and not copy_shared_rows(context, node):
            return OUT_OF_ROOM, 0, 0
        rows, weights = _span(context, node)
        if not node["has_histogram"] and len(rows) >= settings.full_histogram_rows:
            _count(context, node)

        classes = _classes_in(out.sums, index, settings)
        feature, count, split = choose_split(
            context, node, out.sums[index:], classes, rows, weights
        )
        path_gain = min(node["path_gain"], node["gain"] * weight)
        if feature < 0 or _is_over_budget(out, path_gain):
            continue
        ordered = context.table.ordered[feature]
        needed = 2 if ordered else count + 1
        if n_nodes + needed > len(out.nodes) or n_routes + needed > len(out.routes):
            return OUT_OF_ROOM, 0, 0
        if len(out.best_gains):
            replace_min(out.best_gains, path_gain)
        if weight >= settings.min_recorded_weight and n_recorded < len(out.candidates):
            _record_candidates(context, node, n_recorded)
            n_recorded += 1

        node["feature"], node["first_child"], node["first_route"] = feature, n_nodes, n_routes
        node["n_entries"] = count
        route_entries(settings, context.work, out, node, ordered, count, split)
        _open_children(out, node, path_gain)
        needs_rows = settings.place_rows
        for child in range(n_nodes, n_nodes + node["n_children"]):
            out.stack[waiting] = child
            waiting += 1
            needs_rows = needs_rows or _may_split(out, child, settings)
        if needs_rows and len(rows):
            # An heir goes last, so that further space is needed only as often as rows halve.
            heir, bottom = _distribute_rows(context, node), waiting - node["n_children"]
            out.stack[bottom + heir - n_nodes], out.stack[bottom] = n_nodes, heir
        n_nodes += node["n_children"]
        n_routes += node["n_routes"]
    return n_nodes, n_routes, n_recorded


@inlined
def _n_rows(node: NodeRecord) -> int:
    return node["end"] - node["start"]  # type: ignore[no-any-return]


@jitable
def _span(context: GrowthContext, node: NodeRecord) -> tuple[Rows, Floats]:
    return context.rows[node["start"] : node["end"]], context.weights[node["start"] : node["end"]]


@jitable
def _is_over_budget(out: TreeBuffers, path_gain: float) -> bool:
    """Whether better splits have already spent the leaf budget."""
    return len(out.best_gains) > 0 and path_gain < out.best_gains[0]


@jitable
def _measure(context: GrowthContext, index: int, weight: float) -> None:
    node, settings = context.out.nodes[index], context.settings
    if weight > 0 and not settings.first_term:
        neg_impurity = (
            negative_impurity(context.out.sums, index, settings, context.work.x_log_x) / weight
        )
        node["impurity"] = max(0.0, (1.0 if settings.criterion == SQUARES else 0.0) - neg_impurity)
    elif len(context.targets.numbers) and node["end"] > node["start"]:
        _measure_numbers(node, context.targets, _span(context, node)[0])


@jitable
def _classes_in(sums: Floats, index: int, settings: Settings) -> int:
    """How many classes a node holds; 2 for a numeric target."""
    classes = 0
    for k in range(settings.n_sums):
        classes += sums[index, k] > 0
    return 2 if settings.first_term else classes


@jitable
def _may_split(out: TreeBuffers, index: int, settings: Settings) -> bool:
    size = size_of(out.sums, index, settings)
    large = size > 0 and size >= 2 * max(settings.min_leaf, settings.min_branch)
    shallow: bool = out.nodes[index]["depth"] < settings.max_depth
    return shallow and large and _classes_in(out.sums, index, settings) > 1


@jitable
def _measure_numbers(node: NodeRecord, targets: Targets, rows: Rows) -> None:
    # Measured from the first row, so that equal numbers give exactly their value and 0.
    numbers, stats = targets.numbers, targets.stats
    origin = numbers[rows[0]]
    weight = total = squares = 0.0
    for row in rows:
        offset = numbers[row] - origin
        weight += stats[row, 0]
        total += stats[row, 0] * offset
        squares += stats[row, 0] * offset * offset
    node["mean"] = origin + total / weight
    node["impurity"] = max(0.0, squares - total * total / weight) / weight


@jitable
def _open_children(out: TreeBuffers, node: NodeRecord, path_gain: float) -> None:
    for offset in range(node["n_children"]):
        child = out.nodes[node["first_child"] + offset]
        child["feature"] = child["recorded"] = LEAF
        child["n_children"] = child["n_routes"] = child["has_histogram"] = 0
        child["start"] = child["end"] = node["start"]
        child["depth"], child["seed"] = node["depth"] + 1, scramble(node["seed"] ^ (offset + 1))
        child["free"], child["buffer"], child["path_gain"] = node["free"], node["buffer"], path_gain
        child["impurity"] = child["mean"] = child["gain"] = math.nan


@jitable
def _record_candidates(context: GrowthContext, node: NodeRecord, index: int) -> None:
    candidates, scores = context.out.candidates, context.work.scores
    for feature in range(len(scores)):
        candidates[index, feature, 0] = scores[feature, GAIN]
        candidates[index, feature, 1] = scores[feature, THRESHOLD]
    node["recorded"] = index


@jitable
def _count(context: GrowthContext, node: NodeRecord) -> None:
    clear_bins(
        context.work.hist,
        buffer_start(context, node["buffer"]),
        signed(context.table.first_bin[-1]),
    )
    _count_into(context, node, node["buffer"], 1.0)
    node["has_histogram"] = 1


@jitable
def _count_into(context: GrowthContext, node: NodeRecord, buffer: int, sign: float) -> None:
    rows, weights = _span(context, node)
    full = context.work.hist[buffer_start(context, buffer) :]
    count_rows(
        full, context.table, context.targets, rows, weights, sign, context.settings.count_index
    )


@jitable
def _distribute_rows(context: GrowthContext, node: NodeRecord) -> int:
    """Give the children their rows. Returns the heir, or if there is none the first child.

    The heir is the largest child, if it takes over the node's histogram, less its sibling's, or
    the node's span as the place for its shared rows.
    """
    settings, work, nodes = context.settings, context.work, context.out.nodes
    rows, weights = _span(context, node)
    first, n_children, start = signed(node["first_child"]), node["n_children"], node["start"]
    shared = settings.share_missing and work.entry_code[0] == MISSING_BIN
    partition_rows(work, rows, weights, n_children + shared)
    largest = first
    for offset in range(n_children):
        child = nodes[first + offset]
        child["start"] = start
        child["end"] = start = node["start"] + work.order[offset]
        child["shared_start"] = node["start"] + work.order[n_children - 1]
        child["shared_end"] = node["end"]
        if _n_rows(child) >= _n_rows(nodes[largest]):
            largest = first + offset
    if shared and node["end"] == node["free"]:
        nodes[largest]["free"] = node["start"]
        return largest
    if not node["has_histogram"] or n_children != 2 or shared:
        return first

    large, small = nodes[largest], nodes[2 * first + 1 - largest]
    is_large = _n_rows(large) >= settings.full_histogram_rows
    if not (is_large and _may_split(context.out, largest, settings)):
        return first
    large["has_histogram"] = 1
    small["buffer"] += 1
    if _n_rows(small) < settings.full_histogram_rows:
        _count_into(context, small, node["buffer"], -1.0)
    else:
        _count(context, small)
        buffer, n_bins = buffer_start(context, node["buffer"]), signed(context.table.first_bin[-1])
        subtract_bins(work.hist, buffer, buffer + n_bins, n_bins)
    return largest
