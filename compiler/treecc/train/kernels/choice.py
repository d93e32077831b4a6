"""Weighing a node's features against each other."""

from __future__ import annotations

import math

from treecc.jit import subroutine
from treecc.train.kernels.criteria import purity_of, weight_of, x_log_x
from treecc.train.kernels.histograms import (
    bound_of,
    entries_from_rows,
    entries_from_slot,
    gather_bins,
    refine_entries,
)
from treecc.train.kernels.layout import (
    ENTROPY,
    MISSING_BIN,
    TIE,
    Floats,
    Node,
    Rows,
    Rules,
    Table,
    Targets,
    Work,
)
from treecc.train.kernels.primitives import signed
from treecc.train.kernels.search import MISSING_HIGH, Split, split_by_value, split_in_two

GAIN, THRESHOLD, MERIT, SPLIT_INFORMATION = range(4)

_CHI_SQUARED_PER_BIT = 2 * math.log(2)


@subroutine
def scramble(seed: int) -> int:
    """A 32-bit hash, so that a node's random choices depend on its path alone."""
    for _ in range(2):
        seed = (((seed >> 16) ^ seed) + 0x3779B9) * 0x45D9F3B & 0xFFFFFFFF
    return (seed >> 16) ^ seed


@subroutine
def choose_split(
    table: Table,
    targets: Targets,
    rules: Rules,
    work: Work,
    node: Node,
    sums: Floats,
    classes: int,
    rows: Rows,
    weights: Floats,
) -> tuple[int, int, Split]:
    """The best feature (-1 if none), its number of entries and its split.

    `sums[0]` is the node's. Leaves every feature's scores, and the winner's entries, in `work`,
    and the winner's gain and neighbouring values in `node`.
    """
    n_features, scores = len(work.features), work.scores
    weight, whole = weight_of(sums, 0, rules), purity_of(sums, 0, rules, work.x_log_x)
    measured = node["impurity"] >= 0
    impurity = node["impurity"] if measured else 0.0
    # A variance has the target's unit, so ties are relative to it.
    tie = TIE * (whole / weight + impurity) if rules.first_term else TIE
    noise = rules.noise or impurity / (classes - 1)
    # No feature can beat one that removes all impurity, but a noted node weighs them all.
    hasty = measured and weight < rules.noted_weight and not rules.by_ratio
    perfect = impurity - tie / 2 if hasty else math.inf
    bit = 1.0 if rules.criterion == ENTROPY else _CHI_SQUARED_PER_BIT * noise
    for feature in range(n_features):
        work.features[feature] = feature
        scores[feature, GAIN] = scores[feature, THRESHOLD] = scores[feature, MERIT] = math.nan

    tried, found, seed, count = 0, 0, node["seed"], 0
    split, final = Split(-math.inf, 0, 0, 0.0, 0.0), False
    # Each turn searches one feature. The last turn searches the winner again, exactly.
    while not final:
        final = tried == n_features or (found > 0 and tried >= rules.features_per_node)
        if final:
            feature = _winner(scores, rules, tie)
            if feature < 0:
                return -1, 0, split
        else:
            pick = tried
            if rules.features_per_node < n_features:
                seed = scramble(seed)
                pick += seed % (n_features - tried)
            feature, work.features[pick] = work.features[pick], work.features[tried]
            tried += 1

        if node["counted"]:
            count = entries_from_slot(table, rules, work, feature, node["slot"])
        else:
            count = entries_from_rows(table, targets, rules.size_sum, work, feature, rows, weights)
        ordered = table.ordered[feature]
        missing = signed(work.entry_bin[0] == MISSING_BIN)
        first = missing if rules.share_missing else 0
        if count - first < 2 and not (ordered and count > missing):
            continue
        for k in range(sums.shape[1]):
            work.vectors[0, k] = sums[0, k] - (work.cells[work.entry_cell[0], k] if first else 0.0)

        refined, last_left = False, -1
        while True:
            if count - first < 2:
                split = Split(-math.inf, 0, 0, 0.0, 0.0)
            elif ordered or not rules.multiway:
                split = split_in_two(work, rules, first, count, ordered, classes, tie * weight)
            else:
                split = split_by_value(work, rules, first, count, classes)
            last_left = split.cut + (missing if split.line_up == MISSING_HIGH else 0)
            # A bin of several values hides cuts: look inside those at the winning boundary,
            # and inside one that holds all of a node's values.
            alone = count - missing == 1
            if refined or not ordered or not table.columns[feature] or not (final or alone):
                break
            low = missing if alone else last_left
            high = min(low + 1, count - 1)
            low += bound_of(table, work, feature, low, 0) == bound_of(table, work, feature, low, 1)
            high -= bound_of(table, work, feature, high, 0) == bound_of(
                table, work, feature, high, 1
            )
            if low > high:
                break
            count = refine_entries(
                table, targets, rules.size_sum, work, feature, rows, weights, count, low, high
            )
            refined = True
        if split.purity == -math.inf:
            continue

        found += 1
        known = purity_of(work.vectors, 0, rules, work.x_log_x) if first else whole
        scores[feature, GAIN] = node["gain"] = gain = max(0.0, (split.purity - known) / weight)
        scores[feature, MERIT] = gain - bit * split.cost / weight
        if scores[feature, MERIT] >= perfect:
            tried = n_features
        if rules.by_ratio:
            unknown = x_log_x(work.x_log_x, weight - weight_of(work.vectors, 0, rules))
            spread = x_log_x(work.x_log_x, weight) - split.terms - unknown
            scores[feature, SPLIT_INFORMATION] = spread / weight
        node["below"] = node["above"] = math.nan
        if ordered and last_left + 1 < count:
            node["below"] = bound_of(table, work, feature, last_left, 1)
            node["above"] = bound_of(table, work, feature, last_left + 1, 0)
            scores[feature, THRESHOLD] = node["below"] / 2 + node["above"] / 2
        if final and node["counted"] and not refined:
            gather_bins(table, feature, rows, work.row_bins)
    enough = split.purity > -math.inf and node["gain"] >= rules.min_gain - tie
    return feature if enough else -1, count, split


@subroutine
def _winner(scores: Floats, rules: Rules, tie: float) -> int:
    floor = tie if rules.must_repay else -math.inf
    if rules.by_ratio:
        # The ratio favours lopsided splits, so only those of at least average gain compete.
        total, count = 0.0, 0
        for feature in range(len(scores)):
            if scores[feature, MERIT] > -tie:
                total += scores[feature, MERIT]
                count += 1
        floor = max(floor, total / count - tie) if count else floor
    winner, best = -1, -math.inf
    for feature in range(len(scores)):
        merit = scores[feature, MERIT]
        if merit >= floor:
            if rules.by_ratio:
                merit /= max(scores[feature, SPLIT_INFORMATION], TIE)
            if merit > best + tie:
                winner, best = feature, merit
    return winner
