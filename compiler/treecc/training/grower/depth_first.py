"""The growing loop: depth first from one node, on an explicit stack."""

from __future__ import annotations

import math

from treecc._support.intrinsics import by_reference, optimise_for_size, signed
from treecc._support.jit import Kernel, inlined, jitable, merged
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
    """Grow the subtree below `out.nodes[0]` into `out`.

    Returns the number of nodes (or OUT_OF_ROOM), of routes and of recorded nodes. Reorders each
    node's span of `all_rows` and `all_weights` in place. A child of the first node that has
    `deferred_rows` rows or more is left DEFERRED, for the caller to hand to another thread, or to
    count in a database.
    """
    optimise_for_size()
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
        _set_impurity(context, index, weight)
        is_constant = settings.is_numeric and node["impurity"] == 0
        if is_constant or _is_over_budget(out, node["path_gain"]):
            continue
        if not _may_split(out, index, settings):
            continue
        if 0 < index <= out.nodes[0]["n_children"] and _n_rows(node) >= deferred_rows:
            node["feature"] = DEFERRED
            continue
        if node["share"] and not copy_shared_rows(context, node):
            return OUT_OF_ROOM, 0, 0
        rows, weights = _rows_of(context, node)
        if not node["has_histogram"] and len(rows) >= settings.full_histogram_rows:
            _build_histogram(context, node)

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
        _init_children(out, node, path_gain)
        needs_rows = settings.place_rows
        for child in range(n_nodes, n_nodes + node["n_children"]):
            out.stack[waiting] = child
            waiting += 1
            needs_rows = needs_rows or _may_split(out, child, settings)
        if needs_rows and len(rows):
            # Grow the largest child last. It reuses its parent's buffer, so log2(rows) suffice.
            last, bottom = _distribute_rows(context, node), waiting - node["n_children"]
            out.stack[bottom + last - n_nodes] = n_nodes
            out.stack[bottom] = last
        n_nodes += node["n_children"]
        n_routes += node["n_routes"]
    return n_nodes, n_routes, n_recorded


@inlined
def _n_rows(node: NodeRecord) -> int:
    return node["end"] - node["start"]  # type: ignore[no-any-return]


@jitable
def _rows_of(context: GrowthContext, node: NodeRecord) -> tuple[Rows, Floats]:
    """Return views of the node's rows and of their weights."""
    return context.rows[node["start"] : node["end"]], context.weights[node["start"] : node["end"]]


@jitable
def _is_over_budget(out: TreeBuffers, path_gain: float) -> bool:
    """Return whether splits of higher path gain have already spent the leaf budget."""
    return len(out.best_gains) > 0 and path_gain < out.best_gains[0]


@merged
def _set_impurity(context: GrowthContext, index: int, weight: float) -> None:
    """Write a node's impurity, and for a numeric target its mean, to its record."""
    node, settings = context.out.nodes[index], context.settings
    if weight > 0 and not settings.is_numeric:
        score = negative_impurity(context.out.sums, index, settings, context.work.x_log_x) / weight
        constant = 1.0 if settings.criterion == SQUARES else 0.0  # Gini is 1 - sum(share²)
        node["impurity"] = max(0.0, constant - score)
    elif len(context.targets.numbers) and node["end"] > node["start"]:
        _set_mean_and_variance(node, context.targets, _rows_of(context, node)[0])


@jitable
def _classes_in(sums: Floats, index: int, settings: Settings) -> int:
    """Return how many classes a node holds, or 2 for a numeric target."""
    optimise_for_size()
    classes = 0
    for k in range(settings.n_sums):
        classes += sums[index, k] > 0
    return 2 if settings.is_numeric else classes


@jitable
def _may_split(out: TreeBuffers, index: int, settings: Settings) -> bool:
    """Return whether a node is shallow, large and mixed enough to be split."""
    optimise_for_size()
    size = size_of(out.sums, index, settings)
    large = size > 0 and size >= 2 * max(settings.min_leaf, settings.min_branch)
    shallow: bool = out.nodes[index]["depth"] < settings.max_depth
    return shallow and large and _classes_in(out.sums, index, settings) > 1


@jitable
def _set_mean_and_variance(node: NodeRecord, targets: Targets, rows: Rows) -> None:
    """Write the weighted mean and variance of these rows' targets to `node`."""
    optimise_for_size()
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
def _init_children(out: TreeBuffers, node: NodeRecord, path_gain: float) -> None:
    """Set up the records of a node's children, as leaves that have no rows yet."""
    optimise_for_size()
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
    """Copy every feature's gain and threshold at this node to `out.candidates[index]`."""
    optimise_for_size()
    candidates, scores = context.out.candidates, context.work.scores
    for feature in range(len(scores)):
        candidates[index, feature, 0] = scores[feature, GAIN]
        candidates[index, feature, 1] = scores[feature, THRESHOLD]
    node["recorded"] = index


@merged
def _build_histogram(context: GrowthContext, node: NodeRecord) -> None:
    """Count the node's full histogram into its buffer."""
    clear_bins(
        context.work.hist,
        buffer_start(context, node["buffer"]),
        signed(context.table.first_bin[-1]),
    )
    _add_to_buffer(context, node, node["buffer"], 1.0)
    node["has_histogram"] = 1


@jitable
def _add_to_buffer(context: GrowthContext, node: NodeRecord, buffer: int, sign: float) -> None:
    """Add the node's rows to a buffer's histogram, or with a sign of -1 subtract them."""
    rows, weights = _rows_of(context, node)
    full = context.work.hist[buffer_start(context, buffer) :]
    count_rows(
        full, context.table, context.targets, rows, weights, sign, context.settings.count_index
    )


@merged
def _distribute_rows(context: GrowthContext, node: NodeRecord) -> int:
    """Partition the node's rows among its children, and return the child to grow last.

    That is the largest child if it reuses the node's space: its histogram, from which the sibling's
    is subtracted, or its span, as room for shared rows. Otherwise it is the first child.
    """
    settings, work, nodes = context.settings, context.work, context.out.nodes
    rows, weights = _rows_of(context, node)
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

    smallest = first + 1 if largest == first else first
    large, small = nodes[largest], nodes[smallest]
    is_large = _n_rows(large) >= settings.full_histogram_rows
    if not (is_large and _may_split(context.out, largest, settings)):
        return first
    large["has_histogram"] = 1
    small["buffer"] += 1
    if _n_rows(small) < settings.full_histogram_rows:
        _add_to_buffer(context, small, node["buffer"], -1.0)
    else:
        _build_histogram(context, small)
        buffer, n_bins = buffer_start(context, node["buffer"]), signed(context.table.first_bin[-1])
        subtract_bins(work.hist, buffer, buffer + n_bins, n_bins)
    return largest
