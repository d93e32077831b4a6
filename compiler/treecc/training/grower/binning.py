"""Choosing each feature's bins, and turning raw columns into row-major bin codes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecc._support.grid import grid_between, grid_cell
from treecc._support.intrinsics import address_of, array_at, signed, unsigned
from treecc._support.jit import Kernel, expect_work, merged
from treecc._support.threads import thread_map, usable_cores
from treecc.ir import Feature
from treecc.tables.dataset import Column, Dataset
from treecc.training.common import Floats, Ints
from treecc.training.grower.buffers import MISSING_BIN, BinnedTable

MAX_EXACT_ROWS = 65_000  # a bin per row still fits 16 bits
DEFAULT_EXACT_ROWS = 5_000
QUANTILES = 128
MAX_BINS = 255  # in an ensemble, whose trees make up for each other's thresholds

_SAMPLE_ROWS = 8192
_GRID_CELLS = 2048
_CELLS_PER_THREAD = 200_000
_MIN_UNCACHED_CODES = 1 << 20  # fewer stay in the processor's cache, and need no copy in bytes
_WORK_PER_CELL = 60  # growing visits each cell at several levels, in several loops
_CODES_PER_BLOCK = 1 << 16  # stays in the second-level cache while its columns are filled in
_MIN_BLOCK_ROWS = 512

_DEFAULT_TREES = 50
_MIN_THREADED_ROWS = 50_000
_WORK_PER_TREE_CELL = 20


@dataclass(frozen=True)
class BinnedDataset:
    """A `BinnedTable`, with the raw columns whose addresses it holds."""

    table: BinnedTable
    columns: tuple[Column, ...] = ()  # keeps alive what `table.columns` points at


def bin_dataset(
    dataset: Dataset, exact_rows: int, threads: int | None = None, quantiles: int = QUANTILES
) -> BinnedDataset:
    """Bin a table. Up to `exact_rows` rows, each distinct number gets a bin; above, a quantile."""
    is_exact = dataset.n_rows <= exact_rows
    is_sampled = not is_exact and dataset.n_rows > _SAMPLE_ROWS
    sample = _sample_rows(dataset.n_rows) if is_sampled else slice(None)
    bounds = [
        _number_bins(np.asarray(column[sample], np.float64), None if is_exact else quantiles)
        if feature.is_ordered
        else None
        for feature, column in zip(dataset.features, dataset.columns, strict=True)
    ]
    is_large = dataset.n_rows * len(bounds) >= _MIN_UNCACHED_CODES
    return bin_with_bounds(dataset, bounds, threads, may_refine=not is_exact, with_bytes=is_large)


def bin_with_bounds(
    dataset: Dataset,
    bounds: Sequence[Floats | None],
    threads: int | None = None,
    may_refine: bool = False,
    with_bytes: bool = False,
) -> BinnedDataset:
    """Give each cell its bin's code. `bounds` is as for `empty_table`.

    A number goes to the first bin whose greatest value it does not exceed, so the last bin must
    reach the column's maximum. With `may_refine`, the grower looks for thresholds inside bins.
    `with_bytes` fills in the table's `byte_codes` too.
    """
    n_rows, features = dataset.n_rows, dataset.features
    expect_work(n_rows * len(features) * _WORK_PER_CELL)
    columns = tuple(map(_kernel_column, features, dataset.columns))
    table = empty_table(features, bounds, n_rows)
    if with_bytes:
        table = table._replace(byte_codes=np.empty((len(features), n_rows), np.uint8))
    table.directions[:] = [dataset.directions.get(feature.name, 0) for feature in features]
    addresses = np.array([address_of(column) for column in columns], np.int64)
    if may_refine:
        table.columns[:] = addresses * table.ordered
    is_int8 = np.array([column.itemsize == 1 for column in columns], np.bool_)
    cells = min(_GRID_CELLS, n_rows)
    grids = _grids(table, cells)
    parts = max(1, min(threads or usable_cores(), table.codes.size // _CELLS_PER_THREAD))

    def write(part: int) -> None:
        guides = np.empty((len(features), cells + 1), np.uint16)
        block = np.empty(max(_MIN_BLOCK_ROWS, _CODES_PER_BLOCK // len(features)), np.uint16)
        start, end = n_rows * part // parts, n_rows * (part + 1) // parts
        write_codes(table, addresses, is_int8, grids, guides, block, start, end)

    if features:
        with np.errstate(all="ignore"):
            thread_map(write, range(parts), threads)
    return BinnedDataset(table, columns)


def empty_table(
    features: Sequence[Feature], bounds: Sequence[Floats | None], n_rows: int
) -> BinnedTable:
    """Return a table whose codes are yet to be written.

    `bounds` has, for each ordered feature, the least and greatest value of each bin (bins, 2). For
    any other feature it has None.
    """
    sizes = [
        1 + (len(feature.categories) if ranges is None else len(ranges))
        for feature, ranges in zip(features, bounds, strict=True)
    ]
    first_bin = np.cumsum([0, *sizes]).astype(np.uint32)
    all_bounds = np.zeros((first_bin[-1], 2))
    for first, ranges in zip(first_bin.tolist(), bounds, strict=False):
        if ranges is not None:
            all_bounds[first + 1 : first + 1 + len(ranges)] = ranges
    return BinnedTable(
        codes=np.empty((n_rows, len(features)), np.uint16),
        ordered=np.array([ranges is not None for ranges in bounds], np.bool_),
        first_bin=first_bin,
        bounds=all_bounds,
        columns=np.zeros(len(features), np.int64),
        directions=np.zeros(len(features), np.int64),
        byte_codes=np.empty((0, 0), np.uint8),
    )


def _kernel_column(feature: Feature, column: Column) -> Column:
    """Return the column as contiguous float64, int8 or int32, which `write_codes` can read."""
    if feature.is_ordered:
        return np.ascontiguousarray(column, np.float64)
    return np.ascontiguousarray(column, np.int8 if column.itemsize == 1 else np.int32)


def _sample_rows(n_rows: int) -> Column:
    """Return the sorted positions of a fixed random sample of rows, drawn with replacement."""
    return np.sort(np.random.default_rng(0).integers(0, n_rows, _SAMPLE_ROWS))


def _number_bins(values: Floats, quantiles: int | None) -> Floats:
    """Return the bounds of about `quantiles` bins (bins, 2), or of one for each value (bins, 1)."""
    values = np.sort(values)
    values = values[: values.searchsorted(np.nan)]
    is_last = np.ones(len(values), np.bool_)  # of a run of equal values
    np.not_equal(values[:-1], values[1:], out=is_last[:-1])
    if quantiles is None:
        return values[is_last][:, None] if len(values) else np.zeros((1, 1))
    per_bin = len(values) // quantiles
    picks = np.arange(len(values))[per_bin // 2 :: per_bin + 1]
    if is_last.sum() <= quantiles:
        picks = np.flatnonzero(is_last)
    # A repeated value gets a bin of its own, which never needs refining.
    repeated = picks[~is_last[picks] | ~is_last[picks - 1]]
    with np.errstate(over="ignore"):
        tops = np.unique(np.r_[values[picks], np.nextafter(values[repeated], -np.inf), np.inf])
        return np.stack([np.r_[-np.inf, np.nextafter(tops[:-1], np.inf)], tops], axis=1)


def _grids(table: BinnedTable, cells: int) -> Floats:
    """Return (features, 2): the origin and scale of an even grid over each feature's bins."""
    first_bin = table.first_bin.astype(np.int64)
    lowest = table.bounds[np.minimum(first_bin[:-1] + 1, first_bin[1:] - 1), 1]
    highest = table.bounds[np.maximum(first_bin[1:] - 2, 0), 1]
    return np.stack(grid_between(lowest, highest, cells), axis=1)


def coarse_bins(
    dataset: Dataset, n_trees: int | None, threads: int | None, quantiles: int = MAX_BINS
) -> BinnedDataset:
    """Bin a table for an ensemble: by quantiles, which the grower does not refine.

    Each bin's bounds are real values, so that a threshold lies midway between two of them.
    """
    binned = bin_dataset(dataset, 0, threads, quantiles)
    table = binned.table
    expect_work(table.codes.size * (n_trees or _DEFAULT_TREES) * _WORK_PER_TREE_CELL)

    def shrink_to_values(feature: int) -> None:
        bounds = table.bounds[table.first_bin[feature] : table.first_bin[feature + 1]]
        bounds[:] = value_ranges(binned.columns[feature], table.codes[:, feature], len(bounds))

    ordered = np.flatnonzero(table.ordered).tolist()
    thread_map(shrink_to_values, ordered, threads if dataset.n_rows >= _MIN_THREADED_ROWS else 1)
    table.columns[:] = 0
    return BinnedDataset(table)


@Kernel
def write_codes(
    table: BinnedTable,
    addresses: Ints,
    is_int8: NDArray[np.bool_],
    grids: Floats,
    guides: NDArray[np.uint16],
    block: NDArray[np.uint16],
    start: int,
    end: int,
) -> None:
    """Fill `table.codes[start:end]` from columns of float64, int8 (if `is_int8`) or int32.

    A number's bin is the first whose upper bound it does not pass. An even grid, given as
    (origin, scale) in `grids`, mostly points straight at it; `guides` (features, cells + 1) is
    scratch space for the first bin of each grid cell. `block` is scratch space for one feature's
    codes, and its length is the number of rows that are done together.
    """
    codes, cells = table.codes, guides.shape[1] - 1
    n_rows, n_features = codes.shape
    for feature in range(n_features):
        if table.ordered[feature]:
            bounds = table.bounds[table.first_bin[feature] : table.first_bin[feature + 1]]
            origin, scale, code = grids[feature, 0], grids[feature, 1], 1
            for cell in range(cells + 1):
                while (
                    code < len(bounds) - 1
                    and grid_cell(bounds[code, 1], origin, scale, cells) < cell
                ):
                    code += 1
                guides[feature, cell] = code

    for first in range(start, end, len(block)):
        last = min(first + len(block), end)
        part, found = codes[first:last], block[: last - first]
        for feature in range(n_features):
            if table.ordered[feature]:
                values = array_at(addresses[feature], n_rows, np.float64)[first:last]
                bounds = table.bounds[table.first_bin[feature] :]
                _find_bins(values, bounds, grids[feature], guides[feature], found)
            elif is_int8[feature]:
                small = array_at(addresses[feature], n_rows, np.int8)[first:last]
                for row in range(len(small)):
                    found[row] = signed(small[row]) + 1
            else:
                large = array_at(addresses[feature], n_rows, np.int32)[first:last]
                for row in range(len(large)):
                    found[row] = large[row] + 1
            for row in range(len(found)):
                part[row, feature] = found[row]
            if len(table.byte_codes):
                byte_codes = table.byte_codes[feature, first:last]
                for row in range(len(found)):
                    byte_codes[row] = found[row] & 0xFF


@merged
def _find_bins(
    values: Floats,
    bounds: Floats,
    grid: Floats,
    guide: NDArray[np.uint16],
    found: NDArray[np.uint16],
) -> None:
    """Write the bin of each of one feature's `values` to `found`, as `write_codes` describes."""
    origin, scale, cells = grid[0], grid[1], len(guide) - 1
    for row in range(len(values)):  # in a loop of its own, this takes many rows at once
        found[row] = grid_cell(values[row], origin, scale, cells)
    for row in range(len(values)):
        value, cell = values[row], found[row]
        guess = guide[cell]
        guess = np.uint16(guess + (value > bounds[guess, 1]))
        if value > bounds[guess, 1]:  # the cell spans more bins, so bisect
            low, high = signed(guess), signed(guide[signed(cell) + 1])
            while low < high:
                middle = (low + high) >> 1
                passed = value > bounds[middle, 1]
                low = middle + 1 if passed else low
                high = high if passed else middle
            guess = np.uint16(low)
        found[row] = guess if value == value else np.uint16(MISSING_BIN)


def value_ranges(column: Column, groups: NDArray[Any], n_groups: int) -> Floats:
    """Return (groups, 2): each group's least and greatest number, or inf and -inf if it has none.

    `column` must be contiguous float64, as those of a `BinnedDataset` are.
    """
    ranges = np.full((n_groups, 2), (np.inf, -np.inf))
    widen_ranges(address_of(column), np.ascontiguousarray(groups, np.int32), ranges)
    return ranges


@Kernel
def widen_ranges(address: int, groups: NDArray[np.int32], ranges: Floats) -> None:
    """Widen `ranges` (groups, 2) to hold each row's float64 at `address`. NaN is skipped."""
    values = array_at(address, len(groups), np.float64)
    for row in range(len(groups)):
        group, value = unsigned(groups[row]), values[row]
        ranges[group, 0] = value if value < ranges[group, 0] else ranges[group, 0]
        ranges[group, 1] = value if value > ranges[group, 1] else ranges[group, 1]
