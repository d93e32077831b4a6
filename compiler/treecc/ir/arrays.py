"""A tree as flat arrays: the form that training, loading and batch prediction share."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain, pairwise, repeat
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from treecc.ir.features import Feature, Value
from treecc.ir.nodes import Adjacency, Candidate, Node
from treecc.ir.valueset import Branches, Interval, ValueSet, partition

NO_NODE = -1
CANDIDATE = np.dtype([("node", "i4"), ("feature", "i4"), ("gain", "f8"), ("threshold", "f8")])

_INF, _NAN = math.inf, math.nan
CHILD_FIELDS = ("low", "high", "missing")
# The optional statistics, each with the value that marks a node which does not have it.
_STATISTICS: Mapping[str, float] = {
    "rows": -1,
    "counts": _NAN,
    "gain": _NAN,
    "impurity": _NAN,
    "gap": _NAN,
    "override": _NAN,
    "weight": _NAN,
    "pooled": False,
}
_BY_NODE = ("feature", "threshold", "value", *_STATISTICS)


@dataclass(frozen=True)
class TreeArrays:
    """One entry per node. Entry 0 is the root, and children come after their parents.

    An ordered split sends `x <= threshold` to `low` and other numbers to `high`; a threshold of
    +inf separates present from missing, and then `high == missing`. A split with several
    thresholds takes an entry for each: they share its id, and each one's `high` is the next.
    A categorical split sends `route_code[k]` to `route_child[k]` for k in
    `route_start[i]:route_start[i + 1]`, with codes ascending, and other values to `high`.
    Missing values go to `missing`.

    `concatenate` puts several trees in one set of arrays, in which `roots` says where each starts.
    """

    feature: NDArray[np.int32]  # index into the model's features; NO_NODE at a leaf
    threshold: NDArray[np.float64]
    low: NDArray[np.int32]
    high: NDArray[np.int32]
    missing: NDArray[np.int32]
    route_start: NDArray[np.int64]  # (nodes + 1,)
    route_code: NDArray[np.int32]
    route_child: NDArray[np.int32]
    value: NDArray[np.float64]  # (nodes, values)
    ids: NDArray[np.int64] | None = None  # None where a node's id is its index
    # Each node's place among its siblings. None orders them as low, high, missing, or by index.
    position: NDArray[np.int32] | None = None
    # The statistics of `Node`; NaN, or -1 rows, where a node has none.
    rows: NDArray[np.int64] | None = None
    counts: NDArray[np.float64] | None = None  # (nodes, labels)
    gain: NDArray[np.float64] | None = None
    impurity: NDArray[np.float64] | None = None
    gap: NDArray[np.float64] | None = None  # (nodes, 2)
    candidates: NDArray[Any] | None = None  # of CANDIDATE
    override: NDArray[np.float64] | None = None  # NaN where there is none
    weight: NDArray[np.float64] | None = None
    pooled: NDArray[np.bool_] | None = None
    roots: tuple[int, ...] = (0,)

    def node_ids(self) -> NDArray[np.int64]:
        """Return the id of each entry's node."""
        return np.arange(len(self.feature), dtype=np.int64) if self.ids is None else self.ids

    def starts_node(self) -> NDArray[np.bool_]:
        """Return False for the further entries of a split with several thresholds, else True."""
        return np.diff(self.node_ids(), prepend=NO_NODE).astype(np.bool_)

    def route_entries(self) -> NDArray[np.int64]:
        """Return the entry that each route belongs to."""
        return np.arange(len(self.feature), dtype=np.int64).repeat(np.diff(self.route_start))

    def depths(self) -> NDArray[np.int64]:
        """Return each entry's depth, by pointer jumping."""
        above, ids = self.parents(), self.node_ids()
        depths: NDArray[np.int64] = (ids[above] != ids).astype(np.int64)
        while (above != above[above]).any():
            depths, above = depths + depths[above], above[above]
        return depths

    def parents(self) -> NDArray[np.int64]:
        """Return each entry's parent. A root is its own."""
        indexes = np.arange(len(self.feature))
        splits = indexes[self.feature != NO_NODE]
        # An absent child is NO_NODE, or -1. An extra last item absorbs the writes to that index.
        parents = np.arange(len(indexes) + 1, dtype=np.int64)
        for children in (self.low, self.high, self.missing):
            parents[children[splits]] = splits
        parents[self.route_child] = self.route_entries()
        return parents[:-1]

    def with_leaves_at(self, is_cut: NDArray[np.bool_]) -> TreeArrays:
        """Return the arrays with leaves in place of these splits. `take` drops what lay below."""
        at_leaves = dict.fromkeys(("feature", *CHILD_FIELDS), float(NO_NODE))
        at_leaves |= dict.fromkeys(("threshold", "gain", "gap"), _NAN)
        fields = {}
        for name, blank in at_leaves.items():
            if (by_node := getattr(self, name)) is not None:
                fields[name] = by_node.copy()
                fields[name][is_cut] = blank
        if self.candidates is not None:
            fields["candidates"] = self.candidates[~is_cut[self.candidates["node"]]]
        stays = ~is_cut[self.route_entries()]
        return replace(
            self,
            route_start=np.append(0, np.where(is_cut, 0, np.diff(self.route_start)).cumsum()),
            route_code=self.route_code[stays],
            route_child=self.route_child[stays],
            **fields,
        )

    def take(self, entries: NDArray[Any]) -> TreeArrays:
        """Return one tree of these entries, in this order. Their children must be among them."""
        # An extra last item maps NO_NODE to itself.
        new_index = np.full(len(self.feature) + 1, NO_NODE, np.int32)
        new_index[entries] = np.arange(len(entries))
        fields: dict[str, Any] = {
            name: new_index[getattr(self, name)[entries]] for name in CHILD_FIELDS
        }
        for name in (*_BY_NODE, "ids", "position"):
            if (by_node := getattr(self, name)) is not None:
                fields[name] = by_node[entries]
        candidates = self.candidates
        if candidates is not None:
            candidates = candidates[new_index[candidates["node"]] != NO_NODE]
            candidates["node"] = new_index[candidates["node"]]
            candidates = candidates[candidates["node"].argsort(kind="stable")]
        n_routes = np.diff(self.route_start)[entries]
        route_start = np.append(0, n_routes.cumsum())
        shifts = self.route_start[entries] - route_start[:-1]
        routes = np.arange(route_start[-1]) + shifts.repeat(n_routes)
        return replace(
            self,
            route_start=route_start,
            route_code=self.route_code[routes],
            route_child=new_index[self.route_child[routes]],
            candidates=candidates,
            roots=(0,),
            **fields,
        )

    def with_routes_added(
        self, owners: ArrayLike, codes: ArrayLike, children: ArrayLike
    ) -> TreeArrays:
        """Return the arrays with more routes: each owning entry sends a code to a child."""
        owners = np.append(self.route_entries(), np.asarray(owners, np.int64))
        codes = np.append(self.route_code, np.asarray(codes, np.int32))
        children = np.append(self.route_child, np.asarray(children, np.int32))
        order = np.lexsort((codes, owners))
        return replace(
            self,
            route_start=np.append(0, np.bincount(owners, minlength=len(self.feature)).cumsum()),
            route_code=codes[order],
            route_child=children[order],
        )

    def split(self) -> list[TreeArrays]:
        """Return each of the concatenated trees, with its statistics but no candidates."""
        bounds = (*self.roots, len(self.feature))
        root = np.array(self.roots, np.int32).repeat(np.diff(bounds))
        fields = {name: held for name in _BY_NODE if (held := getattr(self, name)) is not None}
        fields |= {name: np.maximum(getattr(self, name) - root, NO_NODE) for name in CHILD_FIELDS}
        route_child = self.route_child - root.repeat(np.diff(self.route_start))
        trees = []
        for start, end in pairwise(bounds):
            route_start = self.route_start[start : end + 1]
            routes = slice(route_start[0], route_start[-1])
            trees.append(
                TreeArrays(
                    route_start=route_start - routes.start,
                    route_code=self.route_code[routes],
                    route_child=route_child[routes],
                    **{name: field[start:end] for name, field in fields.items()},
                )
            )
        return trees


def concatenate(trees: Sequence[TreeArrays], *, with_statistics: bool = False) -> TreeArrays:
    """Return the trees end to end. Without `with_statistics`, several trees lose their values."""
    if len(trees) == 1:
        return trees[0]

    def joined(name: str) -> NDArray[Any]:
        return np.concatenate([getattr(tree, name) for tree in trees])

    sizes = [len(tree.feature) for tree in trees]
    roots = (0, *accumulate(sizes[:-1]))
    root = np.array(roots, np.int32).repeat(sizes)
    low, high, missing = (
        np.where(to == NO_NODE, to, to + root) for to in map(joined, CHILD_FIELDS)
    )
    n_routes = np.concatenate([np.diff(tree.route_start) for tree in trees])
    routing = TreeArrays(
        feature=joined("feature"),
        threshold=joined("threshold"),
        low=low,
        high=high,
        missing=missing,
        route_start=np.append(0, n_routes.cumsum()),
        route_code=joined("route_code"),
        route_child=joined("route_child") + root.repeat(n_routes),
        value=np.empty((len(root), 0)),
        roots=roots,
    )
    if not with_statistics:
        return routing
    statistics: dict[str, Any] = {name: _joined_statistic(trees, name) for name in _STATISTICS}
    starts_node = np.concatenate([tree.starts_node() for tree in trees])
    return replace(
        routing,
        value=joined("value"),
        ids=starts_node.cumsum() - 1,
        candidates=_joined_candidates(trees, roots),
        **statistics,
    )


def _joined_statistic(trees: Sequence[TreeArrays], name: str) -> NDArray[Any] | None:
    """Return one optional statistic of the trees end to end, or None if no tree has it."""
    by_tree = [getattr(tree, name) for tree in trees]
    example = next((by_node for by_node in by_tree if by_node is not None), None)
    if example is None:
        return None
    for number, tree in enumerate(trees):
        if by_tree[number] is None:
            shape = len(tree.feature), *example.shape[1:]
            by_tree[number] = np.full(shape, _STATISTICS[name], example.dtype)
    return np.concatenate(by_tree)


def _joined_candidates(trees: Sequence[TreeArrays], roots: Sequence[int]) -> NDArray[Any]:
    """Return the candidates of all the trees, renumbered for trees that start at `roots`."""
    parts = [np.empty(0, CANDIDATE)]
    for tree, root in zip(trees, roots, strict=True):
        if tree.candidates is not None:
            parts.append(tree.candidates.copy())
            parts[-1]["node"] += root
    return np.concatenate(parts)


def flatten(adjacency: Adjacency, features: Sequence[Feature]) -> TreeArrays:
    """Return the arrays of a tree that is given as nodes with their branches."""
    column_of = {feature.name: column for column, feature in enumerate(features)}
    listed = list(adjacency)
    nodes: list[Node] = []
    index_of: dict[int, int] = {}
    for node, branches in listed:
        index_of[node.id] = len(nodes)
        n_intervals = 0
        for values in branches.values():
            n_intervals += len(values.intervals)
        nodes += [node] * max(n_intervals - 1, 1)  # an entry for each threshold

    # (feature, threshold, low, high, missing, end of its routes)
    entries: list[tuple[int, float, int, int, int, int]] = []
    routes: list[tuple[int, int]] = []
    position = [0] * len(nodes)
    for node, branches in listed:
        if node.feature is None:
            entries.append((NO_NODE, _NAN, NO_NODE, NO_NODE, NO_NODE, len(routes)))
            continue
        column = column_of[node.feature]
        tops: list[tuple[float, int]] = []  # each interval's upper end, and its child
        coded: list[tuple[int, int]] = []  # each category's code, and its child
        missing = unseen = NO_NODE
        for place, (child, values) in enumerate(branches.items()):
            index = index_of[child]
            position[index] = place
            missing = index if values.missing else missing
            unseen = index if values.unseen else unseen
            for _, top in values.intervals:
                tops.append((top, index))
            for category in values.categories:
                coded.append((features[column].codes[category], index))
        if not tops:
            routes += sorted(coded)
            entries.append((column, _NAN, NO_NODE, unseen, missing, len(routes)))
            continue
        tops.sort()
        last = tops.pop()[1] if len(tops) > 1 else missing
        for number, (top, low) in enumerate(tops, 1):
            high = last if number == len(tops) else len(entries) + 1
            entries.append((column, top, low, high, missing, len(routes)))

    columns, thresholds, lows, highs, missings, ends = zip(*entries, strict=True)
    pairs = np.array(routes, np.int32).reshape(-1, 2)
    candidates = [
        (index_of[node.id], column_of[name], gain, _NAN if threshold is None else threshold)
        for node, _ in listed
        for name, gain, threshold in node.candidates
    ]
    return TreeArrays(
        feature=np.array(columns, np.int32),
        threshold=np.array(thresholds, np.float64),
        low=np.array(lows, np.int32),
        high=np.array(highs, np.int32),
        missing=np.array(missings, np.int32),
        route_start=np.array((0, *ends), np.int64),
        route_code=pairs[:, 0].copy(),
        route_child=pairs[:, 1].copy(),
        value=_array([node.value for node in nodes], _NAN),
        ids=np.array([node.id for node in nodes], np.int64),
        position=np.array(position, np.int32),
        rows=_statistic([node.rows for node in nodes], -1),
        counts=_statistic([node.counts or None for node in nodes], _NAN),
        gain=_statistic([node.gain for node in nodes], _NAN),
        impurity=_statistic([node.impurity for node in nodes], _NAN),
        gap=_statistic([node.gap for node in nodes], _NAN),
        candidates=np.array(candidates, CANDIDATE),
        override=_statistic([node.override for node in nodes], _NAN),
        weight=_statistic([node.weight for node in nodes], _NAN),
        pooled=_statistic([node.pooled or None for node in nodes], False),
    )


def _statistic(by_node: list[Any], absent: float) -> NDArray[Any] | None:
    """Return an optional field as an array with `absent` for None, or None if no node has it."""
    example = next((held for held in by_node if held is not None), None)
    if example is None:
        return None
    filler = (absent,) * len(example) if isinstance(example, tuple) else absent
    return _array([filler if held is None else held for held in by_node], absent)


def _array(by_node: list[Any], like: float) -> NDArray[Any]:
    """Return an array of `like`'s type. It is quicker than `np.array` on a list of tuples."""
    if not isinstance(by_node[0], tuple | list):
        return np.array(by_node, type(like))
    return np.fromiter(chain.from_iterable(by_node), type(like)).reshape(len(by_node), -1)


def unflatten(arrays: TreeArrays, features: Sequence[Feature]) -> Iterator[tuple[Node, Branches]]:
    """Yield each node of the arrays with its branches, parents first."""
    ids: Sequence[int] = range(len(arrays.feature)) if arrays.ids is None else arrays.ids.tolist()
    position = None if arrays.position is None else arrays.position.tolist()
    thresholds, lows, highs = arrays.threshold.tolist(), arrays.low.tolist(), arrays.high.tolist()
    starts = arrays.route_start.tolist()
    codes, children = arrays.route_code.tolist(), arrays.route_child.tolist()
    candidates = _candidates(arrays, features)
    ordered = [feature.is_ordered for feature in features]
    fields = arrays.feature, arrays.missing, arrays.value, arrays.override, arrays.pooled
    statistics = arrays.rows, arrays.counts, arrays.weight, arrays.impurity, arrays.gain, arrays.gap
    lists: list[Iterable[Any]] = [
        repeat(None) if field is None else field.tolist() for field in (*fields, *statistics)
    ]
    for index, (node_id, *entry) in enumerate(zip(ids, *lists, strict=False)):
        column, missing, value, override, pooled, rows, counts, weight, impurity, gain, gap = entry
        if index and node_id == ids[index - 1]:  # a further threshold of the node before
            continue
        # `x == x` is the quickest test that x is not NaN.
        rows = None if rows == -1 else rows
        counts = tuple(counts) if counts and counts[0] == counts[0] else None
        impurity = impurity if impurity == impurity else None
        weight = weight if weight == weight else None
        if column == NO_NODE:
            leaf = Node(
                node_id,
                tuple(value),
                rows=rows,
                counts=counts,
                impurity=impurity,
                override=None if override is None else _override(override),
                weight=weight,
                pooled=bool(pooled),
            )
            yield leaf, {}
            continue
        feature, last = features[column], index
        low, high, threshold = lows[index], highs[index], thresholds[index]
        branches: Branches
        if threshold < _INF and ids[high] != node_id and missing in (low, high):  # the usual split
            branches = {
                low: ValueSet((), ((-_INF, threshold),), missing == low),
                high: ValueSet((), ((threshold, _INF),), missing == high),
            }
        elif ordered[column]:
            while ids[highs[last]] == node_id:
                last += 1
            tests = zip(thresholds[index : last + 1], lows[index : last + 1], strict=True)
            branches = _ordered_branches(tests, highs[last], missing)
        else:
            span = slice(starts[index], starts[index + 1])
            routes = zip(codes[span], children[span], strict=True)
            branches = _category_branches(feature, routes, high, missing)
        if position is not None:
            in_order = sorted(branches, key=position.__getitem__)
            branches = {ids[child]: branches[child] for child in in_order}
        node = Node(
            node_id,
            tuple(value),
            feature.name,
            rows=rows,
            counts=counts,
            gain=gain if gain == gain else None,
            impurity=impurity,
            gap=tuple(gap) if gap and math.isfinite(gap[1] - gap[0]) else None,
            candidates=tuple(candidates.get(index, ())),
            weight=weight,
        )
        yield node, branches


def _override(stored: float) -> int | float | None:
    """Return an entry of `TreeArrays.override` as a `Node` holds it."""
    if math.isnan(stored):
        return None
    return stored if stored % 1 else int(stored)


def _ordered_branches(tests: Iterable[tuple[float, int]], above: int, missing: int) -> Branches:
    """Return an ordered split's branches. `tests` has each threshold with the child below it."""
    intervals: dict[int, tuple[Interval, ...]] = {}
    bottom = -_INF
    for top, child in (*tests, (_INF, above)):
        if bottom < top:
            intervals[child] = (*intervals.get(child, ()), (bottom, top))
        bottom = top
    intervals.setdefault(missing, ())
    return {child: ValueSet((), held, child == missing) for child, held in intervals.items()}


def _category_branches(
    feature: Feature, routes: Iterable[tuple[int, int]], unseen: int, missing: int
) -> Branches:
    """Return a categorical split's branches. `routes` has each listed code with its child."""
    groups: dict[int, list[Value]] = {unseen: [], missing: []}
    for code, child in routes:
        groups.setdefault(child, []).append(feature.categories[code])
    return partition(
        {
            child: ValueSet(tuple(groups[child]), (), child == missing, child == unseen)
            for child in sorted(groups)
        }
    )


def _candidates(arrays: TreeArrays, features: Sequence[Feature]) -> Mapping[int, list[Candidate]]:
    """Return the candidates of each entry that has any."""
    by_node: dict[int, list[Candidate]] = {}
    listed = () if arrays.candidates is None else arrays.candidates.tolist()
    for index, column, gain, threshold in listed:
        finite = threshold if math.isfinite(threshold) else None
        by_node.setdefault(index, []).append(Candidate(features[column].name, gain, finite))
    return by_node
