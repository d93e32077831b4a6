"""Carrying out a split: the children's sums, the routes to them and their rows."""

from __future__ import annotations

import math

from treecc._support.intrinsics import optimise_for_size, signed, unsigned
from treecc._support.jit import inlined, jitable, merged
from treecc.training.common import Floats
from treecc.training.grower.buffers import (
    MISSING_BIN,
    GrowthContext,
    NodeRecord,
    Rows,
    TreeBuffers,
    Workspace,
)
from treecc.training.grower.criteria import size_of, weight_of
from treecc.training.grower.histogram import clear_bins
from treecc.training.grower.settings import Settings
from treecc.training.grower.splitting import (
    MISSING_HIGH,
    SplitInfo,
    join_rare_categories,
    order_entries,
)


@jitable
def route_entries(
    settings: Settings,
    work: Workspace,
    out: TreeBuffers,
    node: NodeRecord,
    ordered: bool,
    count: int,
    split: SplitInfo,
) -> None:
    """Assign each of the winning feature's `count` entries to a child.

    Writes each code's child to `work.by_code`, the children's sums and the categories' routes to
    `out`, and the children for missing and unseen values to `node`. Missing values that all
    children share get a further child number, `n_children`.
    """
    optimise_for_size()
    missing = signed(work.entry_code[0] == MISSING_BIN)
    first = missing if settings.share_missing else 0
    shares_missing = first > 0
    by_value = settings.multiway and not ordered
    # A split by value ends in a leaf for the values that no row here has.
    n_children = node["n_children"] = count - first + 1 if by_value else 2
    left_first = True
    if not ordered and not by_value:
        order_entries(work, settings, first, count, ordered, split.ordering)
        if split.min_category:
            join_rare_categories(work, settings, count - first, split.min_category)
        offset = signed(work.entry_bin[0]) - signed(work.entry_code[0])
        for place in range(count - first):
            # In a full histogram bin indexes follow the codes; otherwise they follow the entries.
            bin_index = signed(work.order[place])
            code = (
                bin_index - offset if node["has_histogram"] else signed(work.entry_code[bin_index])
            )
            work.by_code[code] = place > split.cut
        # The group with the first category becomes the first child.
        left_first = work.by_code[work.entry_code[missing]] == 0

    sums = out.sums[node["first_child"] :]
    clear_bins(sums, 0, n_children)
    node["n_routes"] = 0
    child_of_rare = -1
    for entry in range(first, count):
        code = signed(work.entry_code[entry])
        if by_value:
            child = entry - missing if entry >= missing else count - 1
        elif not ordered:
            child = signed((work.by_code[code] == 0) != left_first)
        elif split.ordering == MISSING_HIGH:
            child = signed(entry < missing or entry - missing > split.cut)
        else:
            child = signed(entry > split.cut)
        work.by_code[code] = child
        for k in range(sums.shape[1]):
            sums[child, k] += work.hist[work.entry_bin[entry], k]
        size = size_of(work.hist, signed(work.entry_bin[entry]), settings)
        if split.min_category and size < split.min_category:
            child_of_rare = child
        elif not ordered and code != MISSING_BIN:
            route = node["first_route"] + node["n_routes"]
            out.routes[route, 0], out.routes[route, 1] = code - 1, child
            node["n_routes"] += 1

    largest, most = 0, 0.0
    known = weight_of(work.vectors, 0, settings)
    for child in range(n_children):
        weight = weight_of(sums, child, settings)
        if weight > most:
            largest, most = child, weight
        share = weight / known if shares_missing else 0.0
        out.nodes[node["first_child"] + child]["share"] = share
        if shares_missing:
            for k in range(sums.shape[1]):
                sums[child, k] += _portion(work.hist[work.entry_bin[0], k], share, settings.grain)
    node["missing"] = signed(work.by_code[MISSING_BIN]) if missing > first else largest
    node["unseen"] = n_children - 1 if by_value else largest
    if child_of_rare >= 0:  # the largest by rows, which weights can make another
        node["unseen"] = child_of_rare
    if shares_missing:
        work.by_code[MISSING_BIN] = n_children


@merged
def partition_rows(work: Workspace, rows: Rows, weights: Floats, groups: int) -> None:
    """Sort `rows` and their `weights` in place and stably, by the group that each row goes to.

    A row's group is `work.by_code` of its item in `work.row_codes`. Writes the end of each group
    to `work.order`.
    """
    if groups == 2 and not len(weights):
        work.order[0], work.order[1] = _partition_in_two(work, rows), len(rows)
    else:
        _counting_sort(work, rows, weights, groups)


@jitable
def _partition_in_two(work: Workspace, rows: Rows) -> int:
    """Move the rows of group 0 before those of group 1, and return how many they are."""
    spare, by_code, row_codes = work.spare_rows, work.by_code, work.row_codes
    left = 0
    for position in range(len(rows)):
        # Writing to both sides spares a branch that could not be predicted.
        rows[unsigned(left)] = spare[unsigned(position - left)] = rows[position]
        left += 1 - signed(by_code[row_codes[position]])
    tail = rows[left:]
    for position in range(len(tail)):
        tail[position] = spare[position]
    return left


@jitable
def _counting_sort(work: Workspace, rows: Rows, weights: Floats, groups: int) -> None:
    """Do the work of `partition_rows` for any number of groups, and with weights."""
    optimise_for_size()
    ends, spare, by_code, row_codes = work.order, work.spare_rows, work.by_code, work.row_codes
    for group in range(groups + 1):
        ends[group] = 0
    for position in range(len(rows)):
        ends[signed(by_code[row_codes[position]]) + 1] += 1
    for group in range(groups):
        ends[group + 1] += ends[group]
    for position in range(len(rows)):
        group = by_code[row_codes[position]]
        spare[ends[group]] = rows[position]
        if len(weights):
            work.keys[ends[group]] = weights[position]
        ends[group] += 1
    for position in range(len(rows)):
        rows[position] = spare[position]
    for position in range(len(weights)):
        weights[position] = work.keys[position]


@merged
def copy_shared_rows(context: GrowthContext, node: NodeRecord) -> bool:
    """Copy a node's own rows, and its share of those with missing values, to free space.

    The copy becomes the node's span. Returns False if there is no room for it.

    With a `grain`, each class's running total is rounded rather than each row's part. The class
    then keeps its weight, in fewer and heavier parts: this is systematic resampling.
    """
    rows, weights, labels = context.rows, context.weights, context.targets.labels
    grain, quantum, share = context.settings.grain, context.settings.quantum, node["share"]
    place, own = node["free"], node["end"] - node["start"]
    if place + own + node["shared_end"] - node["shared_start"] > len(rows):
        return False
    for source in range(node["start"], node["end"]):
        rows[place], weights[place] = rows[source], weights[source]
        place += 1
    totals = context.work.vectors  # by class: the weight passed, and the weight taken
    clear_bins(totals, 0, 2)
    for source in range(node["shared_start"], node["shared_end"]):
        if grain:
            label = labels[rows[source]]
            totals[0, label] += weights[source]
            weight = _portion(totals[0, label], share, grain) - totals[1, label]
            totals[1, label] += weight
        else:
            weight = math.floor(weights[source] * share / quantum) * quantum
        rows[place], weights[place] = rows[source], weight
        place += weight > 0  # a part without weight is overwritten by the next
    node["start"], node["end"] = node["free"], place
    node["free"], node["share"] = place, 0.0
    return True


@inlined
def _portion(weight: float, share: float, grain: float) -> float:
    """Return a share of a weight, rounded to a multiple of `grain` unless that is 0."""
    return math.floor(weight * share / grain + 0.5) * grain if grain else weight * share
