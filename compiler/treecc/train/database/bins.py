"""Each feature's bins, as SQL that finds a row's bin and a way to look the results up."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from treecc.tables.remote.engine import Engine
from treecc.tables.remote.grouping import (
    aliased,
    batches,
    by_column,
    distinct_counts,
    distinct_values,
    grouped,
    of_the_set,
)
from treecc.tables.remote.profiles import Profile
from treecc.tables.remote.table import RemoteFeature, RemoteTable
from treecc.train.binning import USUAL_EXACT_ROWS
from treecc.train.kernels.layout import Floats, Ints

_MOST_EXACT_VALUES = 1_024
_SAMPLE_ROWS = 200_000
# A search among all bins would cost three times as much as one among segments, each of which
# is then cut evenly.
_SEGMENTS, _BINS_PER_SEGMENT = 32, 24
_BOUNDS_PER_QUERY = 8  # each column's two aggregates are computed for every other column too


@dataclass(frozen=True)
class Bins:
    """A feature's bins from 1 on. Bin 0 holds the missing values."""

    keys: pd.Index  # what the engine returns for the rows of a bin
    codes: Ints  # beside `keys`
    bounds: Floats | None = None  # (bins, 2): the least and greatest value in each ordered bin
    edges: tuple[float, ...] = ()  # the tops of the segments; none if each value is a key


class _Sampled(NamedTuple):
    edges: tuple[float, ...]
    n_values: int


def choose_bins(table: RemoteTable) -> list[Bins]:
    engine, n_rows = table.engine, table.n_rows
    ordered = [each.profile for each in table.inputs if each.feature.is_ordered]
    edges = _segment_edges(engine, ordered, n_rows) if n_rows > USUAL_EXACT_ROWS else {}
    exact = [each.column for each in ordered if each.column.feature.name not in edges]
    bins = {}
    for column, values in zip(exact, distinct_values(engine, exact), strict=True):
        bounds = values.to_numpy(float)[:, None] if len(values) else np.zeros((1, 1))
        bins[column.feature.name] = Bins(values, np.arange(len(values)) + 1, bounds)
    segmented = [each for each in ordered if each.column.feature.name in edges]
    for batch in batches(segmented, _BOUNDS_PER_QUERY):
        bins |= _measured(engine, batch, edges)
    return [bins.get(each.feature.name) or _category_bins(each) for each in table.inputs]


def bin_key(engine: Engine, value: str, edges: Sequence[float]) -> str:
    """SQL for a number that rises with `value`, and is the same throughout a bin."""
    if not edges:
        return value
    lows = (edges[0], *edges)
    cases = [
        (top, _within_segment(engine, value, low, top, place * (_BINS_PER_SEGMENT + 2)))
        for place, (low, top) in enumerate(zip(lows, edges, strict=False))
    ]
    while len(cases) > 1:
        pairs = zip(cases[::2], cases[1::2], strict=False)
        cases = [
            (top, f"CASE WHEN {value} <= {engine.double(middle)} THEN {low} ELSE {high} END")
            for (middle, low), (top, high) in pairs
        ] + cases[len(cases) & ~1 :]
    return engine.spelling.as_double(f"CASE WHEN {value} IS NOT NULL THEN {cases[0][1]} END")


def _within_segment(engine: Engine, value: str, low: float, top: float, last: int) -> str:
    # Counting down from the top gives the top itself a bin, and every frequent value is a top.
    scale = _BINS_PER_SEGMENT / (top - low) if top > low else 0.0
    if not 0 < scale < math.inf:
        return str(last)
    return f"{last} + FLOOR(({value} - {engine.double(top)}) * {engine.double(scale)})"


def _category_bins(feature: RemoteFeature) -> Bins:
    assert feature.words is not None and feature.codes is not None
    return Bins(feature.words, feature.codes.astype(np.int64) + 1)


def _segment_edges(
    engine: Engine, profiles: Sequence[Profile], n_rows: int
) -> dict[str, tuple[float, ...]]:
    """The edges of each column that has too many values for a bin each."""
    one_in = -(-n_rows // _SAMPLE_ROWS)
    sampled = [each for batch in batches(profiles) for each in _sample(engine, batch, one_in)]
    counts = [each.n_values for each in sampled]
    # A sample misses values, so those that seem to have few are counted in full.
    unsure = [i for i, count in enumerate(counts) if one_in > 1 and count <= _MOST_EXACT_VALUES]
    in_full = distinct_counts(engine, [profiles[i].column for i in unsure])
    for place, count in zip(unsure, in_full, strict=True):
        counts[place] = count
    return {
        profile.column.feature.name: each.edges
        for profile, each, count in zip(profiles, sampled, counts, strict=True)
        if count > _MOST_EXACT_VALUES
    }


def _sample(engine: Engine, profiles: Sequence[Profile], one_in: int) -> list[_Sampled]:
    """Quantiles of the rows that a hash picks, which are the same on every run."""
    columns = [profile.column for profile in profiles]
    keys = [column.key for column in columns]
    if one_in > 1:
        engine = engine.where(f"{engine.functions.row_hash.format(', '.join(keys))} % {one_in} = 0")
    share = (
        "(SUM(n) OVER (PARTITION BY place ORDER BY amount) - n) / SUM(n) OVER (PARTITION BY place)"
    )
    groups = grouped(engine, columns, {"n": "COUNT(*)"})
    ranked = f"SELECT place, amount, {share} AS below FROM ({groups}) AS g WHERE amount IS NOT NULL"
    # The arcsine makes segments narrow in the tails, where even cuts fit the values least.
    segment = f"FLOOR(ASIN(2 * below - 1) * {engine.double(_SEGMENTS / math.pi)})"
    found = engine.fetch(
        f"SELECT place, MAX(amount) AS edge, COUNT(*) AS n FROM ({ranked}) AS ranked "
        f"GROUP BY place, {segment}"
    )
    return [
        _Sampled(tuple(sorted({each.least, *part["edge"], each.greatest})), int(part["n"].sum()))
        for each, part in zip(profiles, by_column(found, len(profiles)), strict=True)
    ]


def _measured(
    engine: Engine, profiles: Sequence[Profile], edges: dict[str, tuple[float, ...]]
) -> dict[str, Bins]:
    """The occupied bins with their true bounds, so that a threshold never cuts through one."""
    columns = [profile.column for profile in profiles]
    names, places = [column.feature.name for column in columns], range(len(columns))
    values = f"SELECT {aliased([c.key for c in columns], 'v')} FROM {engine.table}"
    keys = aliased([bin_key(engine, f"v{i}", edges[names[i]]) for i in places], "k")
    rows = f"SELECT *, {keys} FROM ({values} {engine.functions.fence}) AS cells"
    ends = {
        name: of_the_set({place: f"{function}(v{place})" for place in places})
        for name, function in (("lowest", "MIN"), ("highest", "MAX"))
    }
    found = engine.fetch(grouped(engine, columns, ends, rows))
    found = found.dropna(subset="amount").sort_values("amount")
    return {
        name: Bins(
            pd.Index(part["amount"]),
            np.arange(len(part)) + 1,
            part[["lowest", "highest"]].to_numpy(float),
            edges[name],
        )
        for name, part in zip(names, by_column(found, len(names)), strict=True)
    }
