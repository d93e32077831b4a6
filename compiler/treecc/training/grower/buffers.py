"""The arrays that the grower's kernels share.

A histogram bin holds sums over rows. For classes, these are the weight of each class. For a
number, they are the weight and the weighted target. A row count may follow, and `width` is the
number of all these sums. Weights are rounded so that every sum is exact, which makes subtraction
safe and the result independent of the order of the rows and the number of threads.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecc.training.common import Floats, Ints
from treecc.training.grower.settings import Settings

Rows = NDArray[np.uint32]
Labels = NDArray[np.uint16]
NodeRecord = Any  # one NODE record

MISSING_BIN = 0

GAIN, THRESHOLD, PENALISED_GAIN, SPLIT_INFORMATION = range(4)  # columns of `Workspace.scores`
# These stand in place of a node's feature. The caller is to go on growing a DEFERRED node.
LEAF, DEFERRED = -1, -2

NODE = np.dtype(
    [
        ("feature", np.int32),
        ("first_child", np.int32),  # children are consecutive
        ("n_children", np.int32),
        ("missing", np.int32),  # the child for missing values, counted from the first
        ("unseen", np.int32),  # likewise, for unseen categories
        ("depth", np.int32),
        ("first_route", np.int64),  # a categorical split's entries in `routes`
        ("n_routes", np.int32),
        ("recorded", np.int32),  # its entry in `candidates`, or -1
        ("n_entries", np.int64),  # the occupied bins among which its split was chosen
        ("below", np.float64),  # an ordered split lies between these two values;
        ("above", np.float64),  # `above` is NaN if it parts present from missing
        ("gain", np.float64),
        ("impurity", np.float64),
        ("mean", np.float64),
        ("start", np.int64),  # the node's span of `rows`
        ("end", np.int64),
        # The rest matters only while the node waits to be split.
        ("path_gain", np.float64),  # the lowest total gain on the path to it
        ("share", np.float64),  # C4.5: its part of each row in shared_start:shared_end
        ("shared_start", np.int64),
        ("shared_end", np.int64),
        ("free", np.int64),  # C4.5: where the unused space in `rows` starts
        ("seed", np.int64),
        ("buffer", np.int32),  # which full-histogram buffer it may use
        ("has_histogram", np.int32),  # whether that buffer holds its histogram
    ]
)


class BinnedTable(NamedTuple):
    """Binned features. A feature's bin 0 holds its missing values."""

    codes: NDArray[np.uint16]  # (rows, features)
    ordered: NDArray[np.bool_]  # (features,)
    first_bin: Rows  # (features + 1,): where each feature starts in a full histogram
    bounds: Floats  # (bins, 2): the least and greatest value that an ordered bin can hold
    columns: Ints  # (features,): the address of the raw float64 values, or 0
    directions: Ints  # (features,): 1 or -1 if a split must raise or lower the mean of sum 1, or 0
    # (features, rows) or empty: a copy of `codes`, right for the features whose codes fit a byte.
    # Splitting a node reads one feature of many rows, which in `codes` is a cache miss for each.
    byte_codes: NDArray[np.uint8]


class Targets(NamedTuple):
    """What each row adds to its bin: its weight to the sum `labels[row]`, or else `stats[row]`."""

    labels: Labels  # (rows,) or empty
    stats: Floats  # (rows, width) or empty; at least two wide
    numbers: Floats  # (rows,) or empty: if given, each node gets their mean and variance


class Workspace(NamedTuple):
    """One thread's scratch space.

    A *code* numbers a bin within its feature, and a *bin index* is a row of `hist`. An *entry* is
    one occupied bin of the feature being searched. A *full histogram* has the bins of all features.
    """

    hist: Floats  # (bins, width): one feature's occupied bins, then buffers for full histograms
    entry_bin: Rows  # each entry's bin index
    entry_code: Rows  # each entry's code; one past the feature's own bins is a fine bin's
    fine_bounds: Floats  # (entries, 2): the value range of each bin that `refine_entries` made
    order: Rows  # the entries' bin indexes, in the order in which cuts are tried
    by_code: Rows  # a code's bin index while counting, its child while partitioning
    occupied: Ints  # one bit per bin, 32 to a word; all clear between uses
    row_codes: Rows  # one feature's code for each of the node's rows
    spare_rows: Rows  # (rows,)
    keys: Floats  # (rows or entries,): sort keys, or weights being partitioned
    sum_indexes: Rows  # (width,)
    vectors: Floats  # (3, width): the totals being split, and two spare
    features: Ints  # (features,): the order in which they are tried
    scores: Floats  # (features, 4): GAIN, THRESHOLD, PENALISED_GAIN, SPLIT_INFORMATION
    x_log_x: Floats  # x * log2(x) for whole x


class TreeBuffers(NamedTuple):
    """Where the growing loop writes a tree."""

    nodes: NDArray[Any]  # NODE records; the caller fills in node 0
    sums: Floats  # (nodes, width)
    routes: NDArray[np.int32]  # (routes, 2): category code, child counted from the first
    candidates: Floats  # (recorded nodes, features, 2): each candidate's gain and threshold
    stack: Ints  # the nodes that wait to be split
    best_gains: Floats  # the highest `path_gain` values so far, as a min-heap, for a leaf budget


class GrowthContext(NamedTuple):
    """Everything that one call of the growing loop works with."""

    table: BinnedTable
    targets: Targets
    settings: Settings
    work: Workspace
    out: TreeBuffers
    rows: Rows  # each node owns a span of these
    weights: Floats  # beside `rows`, or empty for ones
