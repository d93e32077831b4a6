"""A large tree in `model.json`: a list for each field, instead of a record for each node.

The lists are the tree's flat arrays, so they are written, read and checked without a graph.
"""

from __future__ import annotations

import math
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from treecc.errors import TreeccError
from treecc.ir.arrays import CANDIDATE, CHILD_FIELDS, NO_NODE, TreeArrays
from treecc.ir.model import ModelIR
from treecc.ir.nodes import Count
from treecc.ir.validation import check_node_count

Index = Annotated[int, Meta(ge=NO_NODE, lt=2**31)]


class ColumnsRecord(Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """Nodes are numbered from 0, parents first. -1 and null stand for none."""

    # For each node. Where a node has several numbers, they follow each other.
    feature: list[Index]  # a position among the features; -1 at a leaf
    id: list[Count] = []  # by default the node's number
    position: list[Index] = []  # among its siblings
    value: list[float] = []  # by default the shares of `counts`
    rows: list[Count | None] = []
    counts: list[float | None] = []
    impurity: list[float | None] = []
    weight: list[float | None] = []
    pooled: list[bool] = []
    # For each split.
    threshold: list[float | None] = []
    low: list[Index] = []
    high: list[Index] = []
    missing: list[Index] = []
    gain: list[float | None] = []
    gap: list[float | None] = []
    # For each category that a split lists.
    route_node: list[Index] = []
    route_code: list[Index] = []
    route_child: list[Index] = []
    candidates: list[tuple[Index, Index, float, float | None]] = []


def fits_columns(arrays: TreeArrays) -> bool:
    """Return whether this layout can hold a tree: it has no overrides or many-threshold splits."""
    return arrays.override is None and bool(arrays.starts_node().all())


def columns_of(arrays: TreeArrays) -> dict[str, list[Any]]:
    """Return the fields of a `ColumnsRecord`. The encoder writes what is not finite as null."""
    numbers, splits = np.arange(len(arrays.feature)), arrays.feature != NO_NODE
    counts: NDArray[Any] | None = arrays.counts
    rows, gap = arrays.rows, arrays.gap
    is_derived = counts is not None and np.array_equal(_shares(counts), arrays.value)
    by_split = {name: getattr(arrays, name) for name in ("threshold", *CHILD_FIELDS, "gain")}
    if gap is not None:
        by_split["gap"] = np.where(np.isfinite(gap).all(axis=1, keepdims=True), gap, np.nan)
    if rows is not None and rows.min() < 0:
        rows = np.where(rows < 0, np.array(None), rows)
    if counts is not None and not (counts % 1).any():
        counts = counts.astype(np.int64)  # which is written as 3 rather than 3.0
    columns = {
        "feature": arrays.feature,
        "id": None if arrays.ids is None or (arrays.ids == numbers).all() else arrays.ids,
        "position": arrays.position,
        "value": None if is_derived else arrays.value,
        "rows": rows,
        "counts": counts,
        "impurity": arrays.impurity,
        "weight": arrays.weight,
        "pooled": arrays.pooled,
        **{name: column[splits] for name, column in by_split.items() if column is not None},
        "route_node": arrays.route_entries(),
        "route_code": arrays.route_code,
        "route_child": arrays.route_child,
        "candidates": arrays.candidates,
    }
    return {name: c.ravel().tolist() for name, c in columns.items() if c is not None and c.size}


def arrays_of(record: ColumnsRecord, model: ModelIR) -> TreeArrays:
    """Return the tree that the lists hold. Their lengths are checked, but not its structure."""
    feature = np.array(record.feature, np.int32)
    n_nodes, splits = len(feature), np.flatnonzero(feature != NO_NODE)
    check_node_count(n_nodes, n_distinct_ids=len(set(record.id)) or n_nodes)

    def column(name: str, dtype: type, count: int, *width: int) -> NDArray[Any]:
        """Return a list as an array of `count` entries, each of `width` numbers if given."""
        listed, size = getattr(record, name), count * math.prod(width)
        if len(listed) != size:
            raise TreeccError(f"{name!r} must hold {size:,} numbers")
        return np.array(listed, dtype).reshape(count, *width)

    def by_node(name: str, dtype: type, *width: int) -> NDArray[Any] | None:
        """Return an optional list that has an entry for each node."""
        return column(name, dtype, n_nodes, *width) if getattr(record, name) else None

    def by_split(name: str, dtype: type, absent: float, *width: int) -> NDArray[Any]:
        """Return a list that has an entry for each split, with `absent` filled in at leaves."""
        spread: NDArray[Any] = np.full((n_nodes, *width), absent, dtype)
        spread[splits] = column(name, dtype, len(splits), *width)
        return spread

    counts, rows = by_node("counts", float, len(model.output.labels)), by_node("rows", float)
    if record.value or counts is None:
        value = column("value", float, n_nodes, max(len(record.value) // n_nodes, 1))
    else:
        value = _shares(counts)
    route_node, route_code, route_child = (
        column(f"route_{name}", np.int32, len(record.route_node))
        for name in ("node", "code", "child")
    )
    if (np.diff(route_node, prepend=0, append=n_nodes - 1) < 0).any():
        raise TreeccError("'route_node' must list nodes in order")
    is_ordered = np.isin(feature, [i for i, each in enumerate(model.features) if each.is_ordered])
    threshold = by_split("threshold", float, np.nan)
    low, high, missing = (by_split(name, np.int32, NO_NODE) for name in CHILD_FIELDS)
    return TreeArrays(
        feature=feature,
        threshold=np.where(is_ordered & np.isnan(threshold), np.inf, threshold),
        low=low,
        high=high,
        missing=missing,
        route_start=route_node.searchsorted(np.arange(n_nodes + 1)),
        route_code=route_code,
        route_child=route_child,
        value=value,
        ids=by_node("id", np.int64),
        position=by_node("position", np.int32),
        rows=None if rows is None else np.nan_to_num(rows, nan=-1).astype(np.int64),
        counts=counts,
        gain=by_split("gain", float, np.nan) if record.gain else None,
        impurity=by_node("impurity", float),
        weight=by_node("weight", float),
        pooled=by_node("pooled", bool),
        gap=by_split("gap", float, np.nan, 2) if record.gap else None,
        candidates=np.array(record.candidates, CANDIDATE) if record.candidates else None,
    )


def _shares(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return each node's counts divided by their sum."""
    with np.errstate(all="ignore"):
        shares: NDArray[np.float64] = counts / counts.sum(axis=1, keepdims=True)
    return shares
