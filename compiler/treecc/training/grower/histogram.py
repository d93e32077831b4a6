"""Counting a node's rows into histograms, and listing one feature's occupied bins as entries."""

from __future__ import annotations

import math

import numpy as np

from treecc._support.intrinsics import address_of, array_at, lowest_bit, prefetch, signed, unsigned
from treecc._support.jit import Kernel, inlined, jitable
from treecc.training.common import Floats
from treecc.training.grower.buffers import BinnedTable, GrowthContext, Labels, Rows, Targets
from treecc.training.grower.sorting import sort_by_key

_ROWS_AHEAD = 12
_WORD = 63  # the bits of a positive int64


@jitable
def buffer_start(context: GrowthContext, buffer: int) -> int:
    return len(context.work.entry_bin) + buffer * signed(context.table.first_bin[-1])


@jitable
def count_rows(
    full: Floats,
    table: BinnedTable,
    targets: Targets,
    rows: Rows,
    weights: Floats,
    sign: float,
    size: int,
) -> None:
    """Add `rows` to the histogram of all features, or with a sign of -1 take them out.

    `weights` runs beside `rows`, or is empty for ones. `size` is `Settings.count_index`.
    """
    codes, first_bin, stats = table.codes, table.first_bin, targets.stats
    n_features, width = codes.shape[1], stats.shape[1]
    for position in range(len(rows)):
        ahead = signed(rows[min(position + _ROWS_AHEAD, len(rows) - 1)])
        address = address_of(codes) + ahead * codes.strides[0]
        prefetch(address)
        prefetch(address + codes.strides[0] - 1)
        row = rows[position]
        if width == 0:
            label = targets.labels[row]
            weight = sign * weights[position] if len(weights) else sign
            for feature in range(n_features):
                full[first_bin[feature] + codes[row, feature], label] += weight
            if size >= 0:
                for feature in range(n_features):
                    full[first_bin[feature] + codes[row, feature], size] += sign
        elif width == 2:
            prefetch(address_of(stats) + ahead * 16)
            weight, target = sign * stats[row, 0], sign * stats[row, 1]
            for feature in range(n_features):
                bin_index = first_bin[feature] + codes[row, feature]
                weight_sum, target_sum = full[bin_index, 0] + weight, full[bin_index, 1] + target
                full[bin_index, 0], full[bin_index, 1] = weight_sum, target_sum
        else:
            for feature in range(n_features):
                bin_index = first_bin[feature] + codes[row, feature]
                for k in range(width):
                    full[bin_index, k] += sign * stats[row, k]


build_histogram = Kernel(count_rows)


@jitable
def subtract_bins(hist: Floats, into: int, other: int, count: int) -> None:
    """Take `count` bins from as many others."""
    width = hist.shape[1]
    target = array_at(address_of(hist[into]), count * width, np.float64)
    source = array_at(address_of(hist[other]), count * width, np.float64)
    for index in range(len(target)):
        target[index] -= source[index]


@inlined
def clear_bins(hist: Floats, first: int, count: int) -> None:
    flat = array_at(address_of(hist[first]), count * hist.shape[1], np.float64)
    for index in range(len(flat)):
        flat[index] = 0.0


@inlined
def _add_row(
    hist: Floats, bin_index: int, labels: Labels, stats: Floats, row: int, weight: float, size: int
) -> None:
    if len(labels):
        hist[bin_index, labels[row]] += weight
        if size >= 0:
            hist[bin_index, size] += 1.0
        return
    # Most bins are two wide, and a loop that short costs more than its sums.
    hist[bin_index, 0] += stats[row, 0]
    hist[bin_index, 1] += stats[row, 1]
    for k in range(2, hist.shape[1]):
        hist[bin_index, k] += stats[row, k]


@jitable
def gather_codes(table: BinnedTable, feature: int, rows: Rows, row_codes: Rows) -> None:
    codes = table.codes[:, feature]
    for position in range(len(rows)):
        row_codes[position] = codes[rows[position]]


@jitable
def entries_from_buffer(context: GrowthContext, feature: int, buffer: int) -> int:
    table, settings, work = context.table, context.settings, context.work
    first = buffer_start(context, buffer) + signed(table.first_bin[feature])
    hist, entry_bin, entry_code = work.hist[first:], work.entry_bin, work.entry_code
    n_bins = signed(table.first_bin[feature + 1] - table.first_bin[feature])
    count, last_weight = 0, 0 if settings.first_term else settings.n_sums - 1
    second = unsigned(min(last_weight, 1))
    for start in range(0, n_bins, _WORD):
        # Marking the bins first spares each store from waiting for the test before it.
        bins, word = hist[start : min(start + _WORD, n_bins)], 0
        for place in range(len(bins)):
            # Sums 0 and 1 settle most bins, with no loop. A number's bin has only sum 0 to ask.
            weight, k = bins[place, 0] + bins[place, second], last_weight
            while k > 1 and weight == 0:
                weight, k = bins[place, k], k - 1
            word |= signed(weight > 0) << place
        while word:
            code = start + lowest_bit(word)
            word &= word - 1
            entry_bin[unsigned(count)], entry_code[unsigned(count)] = first + code, code
            count += 1
    return count


@jitable
def entries_from_rows(context: GrowthContext, feature: int, rows: Rows, weights: Floats) -> int:
    """Count one feature's occupied bins, in time that follows the rows rather than the bins."""
    table, targets, work = context.table, context.targets, context.work
    size = context.settings.count_index
    codes, row_codes, occupied = table.codes[:, feature], work.row_codes, work.occupied
    hist, by_code, entry_bin, entry_code = work.hist, work.by_code, work.entry_bin, work.entry_code
    lowest, highest = 1 << 16, 0
    for position in range(len(rows)):
        code = signed(codes[rows[position]])
        row_codes[position] = code
        occupied[code >> 5] |= 1 << (code & 31)
        lowest, highest = min(lowest, code), max(highest, code)
    count = 0
    for index in range(lowest >> 5, (highest >> 5) + 1):
        word, occupied[index] = occupied[index], 0
        while word:
            code = 32 * index + lowest_bit(word)
            word &= word - 1
            entry_bin[count] = by_code[code] = count
            entry_code[count] = code
            count += 1
    if count > 1 or table.ordered[feature]:
        clear_bins(hist, 0, count)
        labels, stats = targets.labels, targets.stats
        for position in range(len(rows)):
            weight = weights[position] if len(weights) else 1.0
            _add_row(
                hist, by_code[row_codes[position]], labels, stats, rows[position], weight, size
            )
    return count


@inlined
def bound_of(context: GrowthContext, feature: int, entry: int, end: int) -> float:
    """The least (end 0) or greatest (end 1) value that an ordered entry can hold."""
    table, work = context.table, context.work
    place = signed(table.first_bin[feature]) + signed(work.entry_code[entry])
    fine = place - signed(table.first_bin[feature + 1])
    return work.fine_bounds[fine, end] if fine >= 0 else table.bounds[place, end]  # type: ignore[no-any-return]


@jitable
def refine_entries(
    context: GrowthContext,
    feature: int,
    rows: Rows,
    weights: Floats,
    count: int,
    first: int,
    last: int,
) -> int:
    """Replace entries `first` to `last` by one per raw value, and return the new count.

    Leaves each row's code, fine or not, in `work.row_codes`.
    """
    table, targets, work = context.table, context.targets, context.work
    size = context.settings.count_index
    values = array_at(table.columns[feature], table.codes.shape[0], np.float64)
    low, high = signed(work.entry_code[first]), signed(work.entry_code[last])
    row_codes, positions, found = work.row_codes, work.spare_rows, 0
    gather_codes(table, feature, rows, row_codes)
    for position in range(len(rows)):
        if unsigned(signed(row_codes[position]) - low) <= unsigned(high - low):
            positions[found] = position
            found += 1
    for index in range(found):
        work.keys[index] = values[rows[positions[index]]]
    sort_by_key(work.keys, positions, found)

    n_bins = signed(table.first_bin[feature + 1] - table.first_bin[feature])
    # Only on tens of millions of rows do fine bins run short and take several values each.
    stride = found // (len(work.entry_bin) - n_bins - 1) + 1
    fine, previous, next_opening = -1, math.nan, 0
    for index in range(found):
        value, position = work.keys[index], positions[index]
        if value != previous and index >= next_opening:
            fine += 1
            next_opening = index + stride
            clear_bins(work.hist, count + fine, 1)
            work.fine_bounds[fine, 0] = value
        work.fine_bounds[fine, 1] = previous = value
        row_codes[position] = n_bins + fine
        weight = weights[position] if len(weights) else 1.0
        bin_index = unsigned(count + fine)
        _add_row(work.hist, bin_index, targets.labels, targets.stats, rows[position], weight, size)

    shift = fine - (last - first)
    for entry in range(count - 1, last, -1):
        work.entry_bin[entry + shift] = work.entry_bin[entry]
        work.entry_code[entry + shift] = work.entry_code[entry]
    for index in range(fine + 1):
        work.entry_bin[first + index] = count + index
        work.entry_code[first + index] = n_bins + index
    return count + shift
