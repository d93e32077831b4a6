"""Finding a node's best split.

`choose_split` compares the features. For each, `search_feature` lists the occupied bins as
entries, splits them in two or by value, refines the threshold and scores the result.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from treecc._support.intrinsics import by_reference, optimise_for_size, signed
from treecc._support.jit import jitable, merged
from treecc.training.common import TIE, Floats
from treecc.training.grower.buffers import (
    GAIN,
    MISSING_BIN,
    PENALISED_GAIN,
    SPLIT_INFORMATION,
    THRESHOLD,
    GrowthContext,
    NodeRecord,
    Rows,
    Workspace,
)
from treecc.training.grower.criteria import (
    CutRules,
    best_cut,
    negative_impurity,
    size_of,
    weight_of,
    x_log_x,
)
from treecc.training.grower.histogram import (
    bound_of,
    entries_from_buffer,
    entries_from_rows,
    gather_codes,
    refine_entries,
)
from treecc.training.grower.settings import ENTROPY, Settings
from treecc.training.grower.sorting import sort_by_key

_CHI_SQUARED_PER_BIT = 2 * math.log(2)

# With many classes, categories are ordered by each of the most frequent ones in turn.
_MAX_ORDERINGS = 8
# A feature with more categories than this at a node is always penalised for overfitting.
MANY_CATEGORIES = 32
# `Settings.min_category` spares a column of up to this many, since any list of them is short.
# That holds unless a leaf needs as many rows: a category is then no better evidence than a leaf.
_FEW_CATEGORIES = 10

# The two orderings of an ordered feature's entries: missing values go last, or first.
MISSING_HIGH, MISSING_LOW = 0, 1


class SplitInfo(NamedTuple):
    """The best split of one feature at one node."""

    neg_impurity: float  # of the children together; -inf if there is no split
    ordering: int  # MISSING_HIGH or MISSING_LOW, or the sum whose share orders the categories
    cut: int  # the last position of that ordering that goes left
    terms: float  # w * log2(w) summed over the children's weights
    penalty: float  # in bits: what a feature that is pure noise could gain
    min_category: float  # the size below which a category is not named


class ParentInfo(NamedTuple):
    """The facts about a node that the search of each feature needs."""

    sums: Floats  # (nodes, width), of which row 0 is this node's
    rows: Rows
    weights: Floats
    classes: int  # how many the node holds
    weight: float
    neg_impurity: float
    tie: float  # gains this close count as equal
    bit: float  # one bit of evidence, in the criterion's unit


@merged
def choose_split(
    context: GrowthContext,
    node: NodeRecord,
    sums: Floats,
    classes: int,
    rows: Rows,
    weights: Floats,
) -> tuple[int, int, SplitInfo]:
    """Return the best feature (-1 if there is none), its number of entries and its split.

    `sums[0]` is the node's. Leaves every feature's scores, and the winner's entries, in the
    workspace. Writes the winner's gain and the values around its threshold to `node`.
    """
    settings, scores, features = context.settings, context.work.scores, context.work.features
    weight = weight_of(sums, 0, settings)
    neg_impurity = negative_impurity(sums, 0, settings, context.work.x_log_x)
    is_measured = node["impurity"] >= 0
    impurity = node["impurity"] if is_measured else 0.0
    # A variance has the target's unit, so ties are relative to it.
    tie = TIE * (neg_impurity / weight + impurity) if settings.is_numeric else TIE
    noise = settings.noise or impurity / (classes - 1)
    bit = 1.0 if settings.criterion == ENTROPY else _CHI_SQUARED_PER_BIT * noise
    parent = by_reference(ParentInfo(sums, rows, weights, classes, weight, neg_impurity, tie, bit))
    # No feature can beat one that removes all impurity, but a recorded node weighs them all.
    may_exit_early = (
        is_measured and weight < settings.min_recorded_weight and not settings.gain_ratio
    )
    perfect_gain = impurity - tie / 2 if may_exit_early else math.inf

    for feature in range(len(features)):
        features[feature] = feature
        scores[feature, GAIN] = scores[feature, THRESHOLD] = math.nan
        scores[feature, PENALISED_GAIN] = math.nan
    seed, found = node["seed"], False
    for tried in range(len(features)):
        pick = tried  # a step of a Fisher-Yates shuffle, if the features are drawn at random
        if settings.features_per_node < len(features):
            seed = scramble(seed)
            pick += seed % (len(features) - tried)
        feature, features[pick] = features[pick], features[tried]
        if node["depth"] == 0 and settings.root_feature >= 0 and feature != settings.root_feature:
            continue
        _, candidate = search_feature(context, node, parent, feature, False)
        found |= candidate.neg_impurity > -math.inf
        tried_enough = found and tried + 1 >= settings.features_per_node
        if tried_enough or scores[feature, PENALISED_GAIN] >= perfect_gain:
            break

    feature = _best_feature(scores, settings, tie)
    if feature < 0:
        return -1, 0, no_split()
    count, split = search_feature(context, node, parent, feature, True)
    enough = split.neg_impurity > -math.inf and node["gain"] >= settings.min_gain - tie
    return (feature if enough else -1), count, split


@merged
def _best_feature(scores: Floats, settings: Settings, tie: float) -> int:
    """Return the feature of highest penalised gain or gain ratio, or -1. Ties go to the first."""
    floor = tie if settings.mdl_stopping else -math.inf
    if settings.gain_ratio:
        # The ratio favours lopsided splits, so only those of at least average gain compete.
        total, count = 0.0, 0
        for feature in range(len(scores)):
            if scores[feature, PENALISED_GAIN] > -tie:
                total += scores[feature, PENALISED_GAIN]
                count += 1
        floor = max(floor, total / count - tie) if count else floor
    winner, best = -1, -math.inf
    for feature in range(len(scores)):
        gain = scores[feature, PENALISED_GAIN]
        if gain >= floor:
            if settings.gain_ratio:
                gain /= max(scores[feature, SPLIT_INFORMATION], TIE)
            if gain > best + tie:
                winner, best = feature, gain
    return winner


@jitable
def search_feature(
    context: GrowthContext, node: NodeRecord, parent: ParentInfo, feature: int, is_final: bool
) -> tuple[int, SplitInfo]:
    """Return the feature's number of entries and its best split, whose scores it also records.

    The final search, of the winner, is exact around the threshold. It also leaves each row's code
    in `work.row_codes`.
    """
    optimise_for_size()
    table, work, rows = context.table, context.work, parent.rows
    if node["has_histogram"]:
        count = entries_from_buffer(context, feature, node["buffer"])
    else:
        count = entries_from_rows(context, feature, rows, parent.weights)
    missing = signed(work.entry_code[0] == MISSING_BIN)
    # C4.5 scores a split on the rows whose value is known.
    first = missing if context.settings.share_missing else 0
    may_refine = table.columns[feature] != 0
    if count == missing or (count - first < 2 and not may_refine):
        return count, no_split()
    for k in range(parent.sums.shape[1]):
        unknown = work.hist[work.entry_bin[0], k] if first else 0.0
        work.vectors[0, k] = parent.sums[0, k] - unknown
    split = _split_entries(context, parent, feature, first, count)

    # A bin of several values hides cuts: look inside those at the winning boundary, and inside
    # one that holds all of the node's values.
    is_one_bin, refined = count - missing == 1, False
    if may_refine and (is_final or is_one_bin):
        low = missing if is_one_bin else _last_left(split, missing)
        high = min(low + 1, count - 1)
        # Leave out a bin that holds only one value.
        low += bound_of(context, feature, low, 0) == bound_of(context, feature, low, 1)
        high -= bound_of(context, feature, high, 0) == bound_of(context, feature, high, 1)
        refined = low <= high
        if refined:
            count = refine_entries(context, feature, rows, parent.weights, count, low, high)
            split = _split_entries(context, parent, feature, first, count)
    if split.neg_impurity == -math.inf:
        return count, split

    _record_scores(context, node, parent, feature, split, first)
    node["below"] = node["above"] = math.nan
    last_left = _last_left(split, missing)
    if table.ordered[feature] and last_left + 1 < count:
        node["below"] = bound_of(context, feature, last_left, 1)
        node["above"] = bound_of(context, feature, last_left + 1, 0)
        work.scores[feature, THRESHOLD] = node["below"] / 2 + node["above"] / 2
    if is_final and node["has_histogram"] and not refined:
        gather_codes(table, feature, rows, work.row_codes)
    return count, split


@jitable
def _split_entries(
    context: GrowthContext, parent: ParentInfo, feature: int, first: int, count: int
) -> SplitInfo:
    """Return the best split of the entries `first:count`, in two or by value."""
    optimise_for_size()
    ordered, classes = context.table.ordered[feature], parent.classes
    if count - first < 2:
        return no_split()
    if context.settings.multiway and not ordered:
        return multiway_split(context.work, context.settings, first, count, classes)
    tolerance, direction = parent.tie * parent.weight, context.table.directions[feature]
    work, settings, first_bin = context.work, context.settings, context.table.first_bin
    n_categories = 0 if ordered else signed(first_bin[feature + 1] - first_bin[feature]) - 1
    min_category = 0.0
    if n_categories > _FEW_CATEGORIES or (
        not ordered and settings.min_leaf >= settings.min_category
    ):
        min_category = settings.min_category
    return binary_split(
        work, settings, first, count, ordered, classes, tolerance, direction, min_category
    )


@jitable
def _last_left(split: SplitInfo, missing: int) -> int:
    """Return the last entry below the threshold. `missing` is 1 if entry 0 is of missing values."""
    return split.cut + (missing if split.ordering == MISSING_HIGH else 0)


@jitable
def _record_scores(
    context: GrowthContext,
    node: NodeRecord,
    parent: ParentInfo,
    feature: int,
    split: SplitInfo,
    first: int,
) -> None:
    """Write the split's gain to `node`, and its scores to the feature's row of `work.scores`."""
    optimise_for_size()
    settings, work, weight = context.settings, context.work, parent.weight
    scores, known, table = work.scores, work.vectors, work.x_log_x
    before = negative_impurity(known, 0, settings, table) if first else parent.neg_impurity
    scores[feature, GAIN] = node["gain"] = gain = max(0.0, (split.neg_impurity - before) / weight)
    scores[feature, PENALISED_GAIN] = gain - parent.bit * split.penalty / weight
    if settings.gain_ratio:
        # Shared missing values count as one more branch.
        terms = split.terms + x_log_x(table, weight - weight_of(known, 0, settings))
        scores[feature, SPLIT_INFORMATION] = (x_log_x(table, weight) - terms) / weight


@jitable
def no_split() -> SplitInfo:
    return SplitInfo(-math.inf, 0, 0, 0.0, 0.0, 0.0)


@jitable
def order_entries(
    work: Workspace, settings: Settings, first: int, count: int, ordered: bool, ordering: int
) -> None:
    """Write the bin indexes of entries `first:count` to `work.order`, in this ordering.

    Categories are sorted by their mean of the sum that `ordering` names.
    """
    optimise_for_size()
    missing_last = ordered and ordering == MISSING_HIGH and work.entry_code[first] == MISSING_BIN
    order, rest = work.order, work.entry_bin[first + missing_last : count]
    for place in range(len(rest)):
        order[place] = rest[place]
    if missing_last:
        order[len(rest)] = work.entry_bin[first]
    if not ordered:
        for place in range(count - first):
            bin_index = signed(work.order[place])
            work.keys[place] = work.hist[bin_index, ordering] / (
                weight_of(work.hist, bin_index, settings) + settings.l2
            )
        sort_by_key(work.keys, work.order, count - first)


@jitable
def join_rare_categories(
    work: Workspace, settings: Settings, n_entries: int, min_category: float
) -> tuple[int, int]:
    """Move the categories smaller than `min_category` to just after the median of the others.

    They then go to the larger side of any cut that does not part them from that median. Reorders
    `work.order`, and returns the median's position there and the number of rare categories.
    """
    optimise_for_size()
    common_size, n_rare = 0.0, 0
    for place in range(n_entries):
        size = size_of(work.hist, signed(work.order[place]), settings)
        if size < min_category:
            n_rare += 1
        else:
            common_size += size
    if n_rare == 0:
        return 0, 0
    size_before, median, rank = 0.0, 0, 0
    for place in range(n_entries):
        size = size_of(work.hist, signed(work.order[place]), settings)
        work.keys[place] = -1.0
        if size >= min_category:
            if 2 * size_before < common_size:
                median = rank
            work.keys[place] = rank
            size_before += size
            rank += 1
    for place in range(n_entries):
        if work.keys[place] < 0:
            work.keys[place] = median + 0.5
    sort_by_key(work.keys, work.order, n_entries)
    return median, n_rare


@jitable
def _next_class(work: Workspace, settings: Settings, previous: int) -> int:
    """Return the class that follows `previous` in falling order of weight, or -1."""
    optimise_for_size()
    totals, chosen, most = work.vectors, -1, 0.0
    ceiling = totals[0, previous] if previous >= 0 else math.inf
    for k in range(settings.n_sums):
        total = totals[0, k]
        if total > most and (total < ceiling or (total == ceiling and k > previous)):
            chosen, most = k, total
    return chosen


@merged
def binary_split(
    work: Workspace,
    settings: Settings,
    first: int,
    count: int,
    ordered: bool,
    classes: int,
    tolerance: float,
    direction: int,
    min_category: float,
) -> SplitInfo:
    """Return the best threshold, or two groups of categories, for the entries `first:count`.

    Their sum is `work.vectors[0]`. Each ordering of the entries is scanned for its best cut. For
    two classes or a number, one ordering of the categories is known to hold the best grouping.
    """
    weight = weight_of(work.vectors, 0, settings)
    min_size = settings.min_leaf
    if settings.min_branch:
        # C4.5 keeps thresholds away from the ends, where the gain ratio is unstable.
        min_size = max(min_size, settings.min_branch, min(25.0, 0.1 * weight / settings.n_sums))
    n_orderings = 1
    if ordered:
        n_orderings += work.entry_code[first] == MISSING_BIN
    elif count - first > 2 and (settings.is_numeric or classes > 2):
        n_orderings = min(settings.n_sums - 1 if settings.is_numeric else classes, _MAX_ORDERINGS)
    best, best_ordering, chosen, left = -math.inf, 0, -1, 0.0
    ordering, median, n_rare = -1, 0, 0
    for attempt in range(n_orderings):
        if ordered:
            ordering = attempt
        elif settings.is_numeric:
            ordering = attempt + 1  # sum 0 is the weight
        else:
            ordering = _next_class(work, settings, ordering)
        if ordering < 0:
            break
        order_entries(work, settings, first, count, ordered, ordering)
        if min_category:
            median, n_rare = join_rare_categories(work, settings, count - first, min_category)
        # Missing values on their own were the last cut of the other ordering.
        skip = signed(ordered and ordering == MISSING_LOW)
        # Missing values are neither high nor low, so the cut that leaves them alone is free.
        n_directed = 0
        if direction:
            n_directed = count - first - (1 if skip else n_orderings)
        rules = CutRules(skip, min_size, tolerance, direction, n_directed, median, median + n_rare)
        neg_impurity, cut, left_weight = best_cut(work, count - first, settings, rules)
        lower_threshold = ordered and cut - skip < chosen and neg_impurity >= best - tolerance
        if neg_impurity > best + tolerance or lower_threshold:
            best, best_ordering, chosen, left = neg_impurity, ordering, cut, left_weight

    terms = penalty = 0.0
    if settings.gain_ratio:
        terms = x_log_x(work.x_log_x, left) + x_log_x(work.x_log_x, weight - left)
    choices = count - first - n_rare - 1
    if not ordered:
        least_penalty = 1.0 if choices >= MANY_CATEGORIES else 0.0
        penalty = max(settings.group_penalty, least_penalty) * (choices - 1)
    elif settings.threshold_penalty:
        penalty = settings.threshold_penalty * math.log2(choices)
    return SplitInfo(best, best_ordering, chosen, terms, penalty, min_category)


@merged
def multiway_split(
    work: Workspace, settings: Settings, first: int, count: int, classes: int
) -> SplitInfo:
    """Return the split that has one branch for each of the entries `first:count`."""
    neg_impurity = terms = 0.0
    n_large_branches = 0
    for entry in range(first, count):
        bin_index = signed(work.entry_bin[entry])
        if size_of(work.hist, bin_index, settings) < settings.min_leaf:
            neg_impurity = -math.inf
        weight = weight_of(work.hist, bin_index, settings)
        n_large_branches += weight >= settings.min_branch
        neg_impurity += negative_impurity(work.hist, bin_index, settings, work.x_log_x)
        terms += x_log_x(work.x_log_x, weight)
    # Plain ID3 takes the highest gain whatever it costs.
    is_penalised = settings.mdl_stopping and count - first > MANY_CATEGORIES
    penalty = float((count - first - 1) * (classes - 1)) if is_penalised else 0.0
    if n_large_branches < 2:
        neg_impurity = -math.inf
    return SplitInfo(neg_impurity, 0, 0, terms, penalty, 0.0)


@jitable
def scramble(seed: int) -> int:
    """Return a 32-bit hash of a seed, so that a node's random choices depend on its path alone."""
    for _ in range(2):
        seed = (((seed >> 16) ^ seed) + 0x3779B9) * 0x45D9F3B & 0xFFFFFFFF
    return (seed >> 16) ^ seed
