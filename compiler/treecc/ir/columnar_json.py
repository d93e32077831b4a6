"""A large tree in `model.json`: a list for each field, instead of a record for each node.

The lists are the tree's flat arrays, so they are written, read and checked without a graph.
"""

from __future__ import annotations

from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from treecc.errors import TreeccError
from treecc.ir.arrays import CANDIDATE, NO_NODE, TreeArrays
from treecc.ir.model import ModelIR
from treecc.ir.nodes import Count
from treecc.ir.parsing import datetime_at

Index = Annotated[int, Meta(ge=NO_NODE, lt=2**31)]

_CHILDREN = ("low", "high", "missing")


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
    """Only records hold overrides, and splits with several thresholds."""
    return arrays.override is None and bool(arrays.starts_node().all())


def columns_of(arrays: TreeArrays) -> dict[str, list[Any]]:
    """The fields of a `ColumnsRecord`. The encoder writes what is not finite as null."""
    numbers, splits = np.arange(len(arrays.feature)), arrays.feature != NO_NODE
    counts, rows, gap = arrays.counts, arrays.rows, arrays.gap
    is_derived = counts is not None and np.array_equal(_shares(counts), arrays.value)
    by_split = {name: getattr(arrays, name) for name in ("threshold", *_CHILDREN, "gain")}
    if gap is not None:
        by_split["gap"] = np.where(np.isfinite(gap).all(axis=1, keepdims=True), gap, np.nan)
    columns = {
        "feature": arrays.feature,
        "id": None if arrays.ids is None or (arrays.ids == numbers).all() else arrays.ids,
        "position": arrays.position,
        "value": None if is_derived else arrays.value,
        "rows": rows
        if rows is None or rows.min() >= 0
        else np.where(rows < 0, np.array(None), rows),
        "counts": counts if counts is None or (counts % 1).any() else counts.astype(np.int64),
        "impurity": arrays.impurity,
        **{name: column[splits] for name, column in by_split.items() if column is not None},
        "route_node": arrays.route_entries(),
        "route_code": arrays.route_code,
        "route_child": arrays.route_child,
        "candidates": arrays.candidates,
    }
    return {name: c.ravel().tolist() for name, c in columns.items() if c is not None and c.size}


def arrays_of(record: ColumnsRecord, model: ModelIR) -> TreeArrays:
    """Raises a TreeccError unless the lists make a sound tree, given the model's header."""
    feature = np.array(record.feature, np.int32)
    n_nodes, splits = len(feature), np.flatnonzero(feature != NO_NODE)
    if not n_nodes:
        raise TreeccError("there is no node")
    if feature.max() >= len(model.features):
        raise TreeccError(f"there is no feature number {feature.max()}")

    def column(name: str, dtype: type, count: int, *width: int) -> NDArray[Any]:
        listed, size = getattr(record, name), count * (width[0] if width else 1)
        if len(listed) != size:
            raise TreeccError(f"{name!r} must hold {size:,} numbers")
        return np.array(listed, dtype).reshape(count, *width)

    def by_node(name: str, dtype: type, *width: int) -> NDArray[Any] | None:
        return column(name, dtype, n_nodes, *width) if getattr(record, name) else None

    def by_split(name: str, dtype: type, absent: float, *width: int) -> NDArray[Any]:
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
    is_ordered = np.array([each.is_ordered for each in model.features] + [False])[feature]
    threshold = by_split("threshold", float, np.nan)
    low, high, missing = (by_split(name, np.int32, NO_NODE) for name in _CHILDREN)
    arrays = TreeArrays(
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
        gap=by_split("gap", float, np.nan, 2) if record.gap else None,
        candidates=np.array(record.candidates, CANDIDATE) if record.candidates else None,
    )
    _check_routes(arrays, model, is_ordered, route_node)
    _check_shape(arrays, is_ordered, route_node)
    _check_statistics(arrays, model)
    return arrays


def _shares(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    with np.errstate(all="ignore"):
        shares: NDArray[np.float64] = counts / counts.sum(axis=1, keepdims=True)
    return shares


def _refuse(nodes: NDArray[Any], fault: str) -> None:
    if len(nodes):
        raise TreeccError(f"node {nodes[0]}: {fault}")


def _check_routes(
    arrays: TreeArrays, model: ModelIR, is_ordered: NDArray[np.bool_], route_node: NDArray[np.int32]
) -> None:
    threshold, code = arrays.threshold, arrays.route_code
    is_cut = ~np.isnan(threshold) | (arrays.low != NO_NODE)
    _refuse(np.flatnonzero(is_cut & ~is_ordered), "a categorical split has no threshold")
    is_unreached = (threshold == np.inf) & (arrays.high != arrays.missing)
    _refuse(np.flatnonzero(is_unreached), "no value takes one of the branches")
    sizes = np.array([len(feature.categories) for feature in model.features] + [0])
    is_unknown = (code < 0) | (code >= sizes[arrays.feature[route_node]])
    _refuse(route_node[is_unknown], "a route's code is no category of the feature")
    is_unsorted = (np.diff(route_node) == 0) & (np.diff(code) <= 0)
    _refuse(route_node[1:][is_unsorted], "the routes' codes must be sorted and distinct")
    for position, feature in enumerate(model.features):
        if feature.time_unit and len(
            cuts := threshold[(arrays.feature == position) & (threshold < np.inf)]
        ):
            try:
                datetime_at(feature, cuts.min().item()), datetime_at(feature, cuts.max().item())
            except OverflowError:
                raise TreeccError("a threshold is outside the calendar") from None


def _check_shape(
    arrays: TreeArrays, is_ordered: NDArray[np.bool_], route_node: NDArray[np.int32]
) -> None:
    n_nodes = len(arrays.feature)
    splits, cuts = np.flatnonzero(arrays.feature != NO_NODE), np.flatnonzero(is_ordered)
    parents = np.concatenate([cuts, splits, splits, route_node])
    children = np.concatenate(
        [arrays.low[cuts], arrays.high[splits], arrays.missing[splits], arrays.route_child]
    )
    _refuse(parents[(children <= parents) | (children >= n_nodes)], "its children must follow it")
    parent_of = arrays.parents()
    _refuse(children[parent_of[children] != parents], "two splits lead to it")
    _refuse(np.flatnonzero(parent_of == np.arange(n_nodes))[1:], "no split leads to it")
    _refuse(cuts[arrays.low[cuts] == arrays.high[cuts]], "a threshold needs two branches")
    n_branches = np.bincount(parent_of[1:], minlength=n_nodes)
    _refuse(splits[n_branches[splits] < 2], "a split needs two branches")
    if arrays.ids is not None and len(np.unique(arrays.ids)) < n_nodes:
        raise TreeccError("two nodes have the same id")


def _check_statistics(arrays: TreeArrays, model: ModelIR) -> None:
    if arrays.counts is not None:
        is_absent = np.isnan(arrays.counts)
        is_wrong = (arrays.counts < 0) | (is_absent != is_absent[:, :1])
        _refuse(np.flatnonzero(is_wrong.any(axis=1)), "counts cannot be negative or incomplete")
    if arrays.gap is not None:
        below, above = arrays.gap.T
        is_around = (below <= arrays.threshold) & (arrays.threshold < above)
        _refuse(
            np.flatnonzero(~is_around & ~np.isnan(below)), "the gap must lie around a threshold"
        )
    if arrays.candidates is not None:
        columns = arrays.candidates["feature"]
        if columns.min() < 0 or columns.max() >= len(model.features):
            raise TreeccError("a candidate names no feature")
