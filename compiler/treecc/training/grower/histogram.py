"""Counting a node's rows into histograms, and listing one feature's occupied bins as entries."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecc._support.intrinsics import (
    address_of,
    array_at,
    lowest_bit,
    optimise_for_size,
    prefetch,
    signed,
    unsigned,
)
from treecc._support.jit import Kernel, inlined, jitable
from treecc.training.common import Floats
from treecc.training.grower.buffers import BinnedTable, GrowthContext, Labels, Rows, Targets
from treecc.training.grower.sorting import sort_by_key

_ROWS_AHEAD = 32  # how far ahead rows are prefetched
_BYTE_VALUES = 256
_MAX_ROW_SPACING = 32
_BITS_PER_WORD = 63  # the bits of a positive int64


@jitable
def buffer_start(context: GrowthContext, buffer: int) -> int:
    """Return the row of `work.hist` at which this buffer's full histogram starts."""
    return len(context.work.entry_bin) + buffer * signed(context.table.first_bin[-1])


@jitable
def count_rows(
    full: Floats,
    table: BinnedTable,
    targets: Targets,
    rows: Rows,
    weights: Floats,
    sign: float,
    count_index: int,
) -> None:
    """Add `rows` to the full histogram `full` (bins, width), or with a sign of -1 take them out.

    `weights` has one item for each of `rows`, or is empty for ones. `count_index` is the place of
    the row count in a bin, or -1.
    """
    codes, first_bin, labels, stats = table.codes, table.first_bin, targets.labels, targets.stats
    n_features, width = codes.shape[1], stats.shape[1]
    if width == 0:
        layout = address_of(codes), codes.strides[0], address_of(labels), labels.strides[0]
    else:
        layout = address_of(codes), codes.strides[0], address_of(stats), stats.strides[0]
    for position in range(min(_ROWS_AHEAD, len(rows))):
        _prefetch_row(layout, signed(rows[position]))
    for position in range(len(rows)):
        if position + _ROWS_AHEAD < len(rows):
            _prefetch_row(layout, signed(rows[position + _ROWS_AHEAD]))
        row = rows[position]
        if width == 0:  # the targets are labels
            label = labels[row]
            weight = sign * weights[position] if len(weights) else sign
            for feature in range(n_features):
                full[first_bin[feature] + codes[row, feature], label] += weight
            if count_index >= 0:
                for feature in range(n_features):
                    full[first_bin[feature] + codes[row, feature], count_index] += sign
        elif width == 2:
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


@inlined
def _prefetch_row(layout: tuple[int, int, int, int], row: int) -> None:
    """Start loading a row's codes and target. A node's rows lie too far apart to be foreseen.

    `layout` has the address and the bytes per row of the codes, then of the targets.
    """
    codes, code_bytes, targets, target_bytes = layout
    prefetch(codes + row * code_bytes)
    prefetch(codes + (row + 1) * code_bytes - 1)
    prefetch(targets + row * target_bytes)


@jitable
def subtract_bins(hist: Floats, into: int, other: int, count: int) -> None:
    """Subtract the `count` bins of `hist` that start at `other` from those that start at `into`."""
    width = hist.shape[1]
    target = array_at(address_of(hist[into]), count * width, np.float64)
    source = array_at(address_of(hist[other]), count * width, np.float64)
    for index in range(len(target)):
        target[index] -= source[index]


@inlined
def clear_bins(hist: Floats, first: int, count: int) -> None:
    """Set `count` bins of `hist` (bins, width) to zero, starting at `first`."""
    flat = array_at(address_of(hist[first]), count * hist.shape[1], np.float64)
    for index in range(len(flat)):
        flat[index] = 0.0


@inlined
def _add_row(
    hist: Floats,
    bin_index: int,
    labels: Labels,
    stats: Floats,
    row: int,
    weight: float,
    count_index: int,
) -> None:
    """Add one row to one bin of `hist`, as `Targets` describes."""
    optimise_for_size()
    if len(labels):
        hist[bin_index, labels[row]] += weight
        if count_index >= 0:
            hist[bin_index, count_index] += 1.0
        return
    # Most bins are two wide, and a loop that short costs more than its sums.
    hist[bin_index, 0] += stats[row, 0]
    hist[bin_index, 1] += stats[row, 1]
    for k in range(2, hist.shape[1]):
        hist[bin_index, k] += stats[row, k]


@jitable
def gather_codes(table: BinnedTable, feature: int, rows: Rows, row_codes: Rows) -> None:
    """Write one feature's code for each of `rows` to `row_codes`."""
    n_bins = table.first_bin[feature + 1] - table.first_bin[feature]
    # The copy helps only while several of the rows share each of its cache lines.
    is_dense = len(rows) * _MAX_ROW_SPACING >= len(table.codes)
    if len(table.byte_codes) and n_bins <= _BYTE_VALUES and is_dense:
        _take(table.byte_codes[feature], rows, row_codes)
    else:
        _take(table.codes[:, feature], rows, row_codes)


@inlined
def _take(codes: NDArray[Any], rows: Rows, row_codes: Rows) -> None:
    """Write `codes[rows]` to `row_codes`."""
    for position in range(len(rows)):
        row_codes[position] = codes[rows[position]]


@jitable
def entries_from_buffer(context: GrowthContext, feature: int, buffer: int) -> int:
    """List one feature's occupied bins in a full histogram as entries, and return their number.

    Writes `work.entry_bin` and `work.entry_code`.
    """
    table, settings, work = context.table, context.settings, context.work
    first = buffer_start(context, buffer) + signed(table.first_bin[feature])
    hist, entry_bin, entry_code = work.hist[first:], work.entry_bin, work.entry_code
    n_bins = signed(table.first_bin[feature + 1] - table.first_bin[feature])
    count = 0
    last_weight = 0 if settings.is_numeric else settings.n_sums - 1  # the last sum that is a weight
    second = unsigned(min(last_weight, 1))
    for start in range(0, n_bins, _BITS_PER_WORD):
        # Occupied bins are first marked as bits, so that no store waits for the test before it.
        bins, word = hist[start : min(start + _BITS_PER_WORD, n_bins)], 0
        for place in range(len(bins)):
            # The first two weights settle most bins without a loop.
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
    """Count `rows` into one feature's occupied bins, list those as entries, and return how many.

    The time depends on the number of rows rather than of bins. Writes the first rows of
    `work.hist`, and `entry_bin`, `entry_code`, `by_code` and `row_codes`.
    """
    optimise_for_size()
    table, targets, work = context.table, context.targets, context.work
    count_index = context.settings.count_index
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
                hist,
                by_code[row_codes[position]],
                labels,
                stats,
                rows[position],
                weight,
                count_index,
            )
    return count


@inlined
def bound_of(context: GrowthContext, feature: int, entry: int, end: int) -> float:
    """Return the least (`end` 0) or greatest (`end` 1) value that an ordered entry can hold."""
    table, work = context.table, context.work
    place = signed(table.first_bin[feature]) + signed(work.entry_code[entry])
    fine = place - signed(table.first_bin[feature + 1])
    bound: float = work.fine_bounds[fine, end] if fine >= 0 else table.bounds[place, end]
    return bound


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
    """Replace entries `first` to `last` by a fine bin for each raw value; return the new count.

    The fine bins go after the first `count` rows of `work.hist`, with their value ranges in
    `work.fine_bounds`. Leaves each row's code, fine or not, in `work.row_codes`.
    """
    optimise_for_size()
    table, targets, work = context.table, context.targets, context.work
    count_index = context.settings.count_index
    values = array_at(table.columns[feature], table.codes.shape[0], np.float64)
    low, high = signed(work.entry_code[first]), signed(work.entry_code[last])
    row_codes, positions, found = work.row_codes, work.spare_rows, 0
    gather_codes(table, feature, rows, row_codes)
    for position in range(len(rows)):
        # One unsigned comparison tests that the code is from `low` to `high`.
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
        _add_row(
            work.hist, bin_index, targets.labels, targets.stats, rows[position], weight, count_index
        )

    # Move the later entries up, to make room for the fine ones.
    shift = fine - (last - first)
    for entry in range(count - 1, last, -1):
        work.entry_bin[entry + shift] = work.entry_bin[entry]
        work.entry_code[entry + shift] = work.entry_code[entry]
    for index in range(fine + 1):
        work.entry_bin[first + index] = count + index
        work.entry_code[first + index] = n_bins + index
    return count + shift
