"""Folds a foreign model's trees back onto the raw columns, which gives the IR."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress, pairwise
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from treecc.importers.floats import Floats
from treecc.importers.foreign import (
    BOOLEANS,
    NAN,
    DerivedColumn,
    ForeignModel,
    ForeignTree,
    Indexes,
    RawColumns,
    cannot_import,
    type_names,
)
from treecc.ir import Branches, Feature, Interval, Kind, ModelIR, Node, ParseOptions, Tree, ValueSet
from treecc.ir.arrays import NO_NODE, TreeArrays
from treecc.ir.flat_tree import FlatTree
from treecc.ir.valueset import joined, thresholds

_NO_CODES = np.empty(0, np.int32)
_BEYOND_ANY_VALUE = 1e30  # such a threshold only separates missing values from the rest
_BOOLEAN_CUTS = (0, 0.5, 1)  # roughly those of LightGBM, scikit-learn and XGBoost
# Where 0 counts as missing XGBoost sees only ones, and cuts a little beyond 1 - 1 or 1 + 1.
_CUTS_AROUND_ONES = (0, 1, 2)


def fold(model: ForeignModel, columns: RawColumns) -> ModelIR:
    """Return the IR of a foreign model, with each test restated on the raw column behind it."""
    nodes = _AllNodes(model.trees)
    by_input = nodes.splits_by_input()
    features = _features_of(columns.names, model.inputs, by_input)
    for index, splits in by_input.items():
        source = model.inputs[index]
        nodes.restate(splits, source, features[source.column])
        is_number = source.is_unchanged and features[source.column].is_ordered
        if model.midpoint_thresholds and is_number and columns.frame is not None:
            nodes.widen_gaps(splits, columns.frame.iloc[:, source.column])
    if columns.frame is None:
        flags = nodes.possible_booleans(model.random_thresholds)
        features = tuple(
            replace(feature, parsing=ParseOptions(booleans=True))
            if column in flags and feature.is_ordered
            else feature
            for column, feature in enumerate(features)
        )
    trees = tuple(nodes.tree(number, features) for number in range(len(model.trees)))
    return ModelIR(features, model.output, trees, model.origin)


class _AllNodes:
    """The nodes of all trees in one set of arrays, so that each input is handled once."""

    def __init__(self, trees: Sequence[ForeignTree]) -> None:
        self._trees = trees
        self._starts = np.cumsum([0, *(len(tree.input) for tree in trees)]).tolist()
        self._input = np.concatenate([tree.input for tree in trees], dtype=np.int32)
        self._threshold = np.concatenate([tree.threshold for tree in trees])
        self._threshold[self._input == NO_NODE] = np.nan  # libraries leave other numbers there
        self._missing_left = np.concatenate([tree.missing_left for tree in trees])
        self._left_codes = {
            start + node: codes
            for start, tree in zip(self._starts, trees, strict=False)
            for node, codes in tree.left_codes.items()
        }
        gaps = [tree.gap for tree in trees if tree.gap is not None]  # all trees have one, or none
        self._gap = np.concatenate(gaps, dtype=np.float64) if gaps else None
        self._feature = np.full_like(self._input, NO_NODE)
        self._swapped = np.zeros(len(self._input), bool)  # whether `low` is the right child
        self._low_codes: dict[int, NDArray[np.int32]] = {}
        self._left_values: dict[int, ValueSet] = {}
        self._limit = np.full(len(self._input), np.nan)  # the threshold on the raw column
        self._hides_zero = np.zeros(len(self._input), bool)
        self._has_codes, self._has_intervals = np.zeros((2, len(self._input)), bool)

    def splits_by_input(self) -> dict[int, Indexes]:
        """Return the positions of the splits that test each input."""
        splits = np.flatnonzero(self._input != NO_NODE)
        splits = splits[self._input[splits].argsort(kind="stable")]
        inputs, starts = np.unique(self._input[splits], return_index=True)
        return dict(zip(inputs.tolist(), np.split(splits, starts[1:]), strict=False))

    def restate(self, splits: Indexes, source: DerivedColumn, feature: Feature) -> None:
        """Rewrite the `splits` on one derived column as tests on its raw `feature`."""
        self._feature[splits] = source.column
        raw = _RawSplits(source, feature)
        if feature.is_ordered:
            self._restate_ordered(splits, raw)
        else:
            self._restate_categorical(splits, raw)
        if self._gap is not None:
            no_gap = source.is_tabulated or source.falling
            self._gap[splits] = np.nan if no_gap else source.raw_limits(self._gap[splits])

    def widen_gaps(self, splits: Indexes, column: Any) -> None:
        """Record as each split's gap the two values of the user's column that it lies between.

        They count only if the threshold is their midpoint, since the user's frame may lack rows.
        """
        if self._gap is None or column.dtype.kind not in "iuf":
            return
        values = np.unique(column.dropna().to_numpy(np.float64))
        if len(values) < 2:
            return
        thresholds = self._threshold[splits]
        above = values.searchsorted(thresholds, "right").clip(1, len(values) - 1)
        neighbours = np.stack((values[above - 1], values[above]), axis=1)
        is_midpoint = np.isclose(neighbours.mean(axis=1), thresholds, rtol=1e-14, atol=0)
        self._gap[splits[is_midpoint]] = neighbours[is_midpoint]

    def _restate_ordered(self, splits: Indexes, raw: _RawSplits) -> None:
        """Give each split its raw threshold, or its intervals if one threshold is not enough."""
        thresholds, flags = self._threshold[splits], self._missing_left[splits]
        limits = raw.raw_thresholds(thresholds, flags)
        self._limit[splits], self._hides_zero[splits] = limits, raw.hides_zero
        if raw.keeps_one_threshold:
            self._missing_left[splits] = raw.missing_left(thresholds, flags)
            self._swapped[splits] = limits == -np.inf
            self._threshold[splits] = np.where(limits == -np.inf, np.inf, limits)
            return
        found: dict[object, ValueSet] = {}
        for (node, test), limit in zip(self._tests(splits), limits.tolist(), strict=True):
            if test.key not in found:
                found[test.key] = raw.left_values(test, limit)
            left = found[test.key]
            self._missing_left[node] = left.missing
            cuts = [end for span in left.intervals for end in span if math.isfinite(end)]
            if len(cuts) == 1:
                self._threshold[node], self._swapped[node] = cuts[0], cuts[0] not in left
            else:
                self._threshold[node], self._has_intervals[node] = limit, True
                self._left_values[node] = left

    def _restate_categorical(self, splits: Indexes, raw: _RawSplits) -> None:
        """Give each split the raw categories that go to each side."""
        found = {}
        for node, test in self._tests(splits):
            if test.key not in found:
                found[test.key] = raw.category_routes(test)
            self._missing_left[node], self._swapped[node], self._low_codes[node] = found[test.key]
        self._has_codes[splits] = True
        self._threshold[splits] = np.nan

    def possible_booleans(self, random_thresholds: bool) -> set[int]:
        """Return the columns whose every cut is one that a library makes between False and True.

        A library takes a `bool` column for a number and forgets it, but a file spells it `True`.
        """
        cuts = np.abs(self._limit) < _BEYOND_ANY_VALUE
        columns, thresholds = self._feature[cuts], self._limit[cuts]
        fits = (thresholds >= 0) & (thresholds < 1)
        if not random_thresholds:
            fits[fits] = np.isin(thresholds[fits].round(6), _BOOLEAN_CUTS)
        fits |= self._hides_zero[cuts] & np.isin(thresholds.round(3), _CUTS_AROUND_ONES)
        return set(np.setdiff1d(self._feature, [NO_NODE, *np.unique(columns[~fits])]).tolist())

    def _tests(self, splits: Indexes) -> Iterator[tuple[int, _ForeignSplit]]:
        """Yield the position and the test of each of `splits`."""
        columns = splits, self._threshold[splits], self._missing_left[splits]
        for node, threshold, missing_left in zip(*(c.tolist() for c in columns), strict=True):
            yield node, _ForeignSplit(threshold, missing_left, self._left_codes.get(node))

    def tree(self, number: int, features: Sequence[Feature]) -> Tree:
        """Return one restated tree as IR."""
        foreign, start = self._trees[number], self._starts[number]
        span = slice(start, self._starts[number + 1])
        arrays = self._arrays(foreign, span)
        tree = FlatTree(arrays, features, foreign.weight, foreign.score_index)
        # Splits with several intervals, or a child that no value reaches, are mended as a graph.
        lists_nothing = self._has_codes[span] & (np.diff(arrays.route_start) == 0)
        sends_all_low = arrays.threshold == np.inf
        one_way = np.where(arrays.missing == arrays.high, lists_nothing, sends_all_low)
        one_way &= arrays.feature != NO_NODE
        patched = np.flatnonzero(self._has_intervals[span]).tolist()
        if not (patched or one_way.any()):
            return tree
        branches = {}
        for node in patched:
            left = self._left_values[start + node]
            right = left.complement(features[arrays.feature[node]])
            sides = (int(foreign.left[node]), left), (int(foreign.right[node]), right)
            branches[node] = {child: values for child, values in sides if values}
        return Tree(
            _without_one_way_splits(tree, branches), features, tree.weight, tree.score_index
        )

    def _arrays(self, tree: ForeignTree, span: slice) -> TreeArrays:
        """Return the flat arrays of the tree whose nodes lie in `span`."""
        feature, threshold = self._feature[span], self._threshold[span]

        def children(left: NDArray[np.bool_]) -> NDArray[np.int32]:
            """Return each split's left child where `left` is true, else its right child."""
            chosen = np.where(left, tree.left, tree.right)
            return np.where(feature == NO_NODE, NO_NODE, chosen).astype(np.int32)

        low = children(~self._swapped[span])
        coded = np.flatnonzero(self._has_codes[span])
        codes = [self._low_codes[node] for node in (coded + span.start).tolist()]
        n_routes = np.zeros(len(feature) + 1, np.int64)
        n_routes[coded + 1] = list(map(len, codes))
        arrays = TreeArrays(
            feature=feature,
            threshold=threshold,
            low=np.where(self._has_codes[span], np.int32(NO_NODE), low),
            high=children(self._swapped[span]),
            missing=children(self._missing_left[span]),
            route_start=n_routes.cumsum(),
            route_code=np.concatenate([_NO_CODES, *codes]),
            route_child=low.repeat(n_routes[1:]),
            value=tree.value,
            rows=tree.rows,
            weight=tree.cover,
            counts=tree.counts,
            gain=tree.gain,
            impurity=tree.impurity,
        )
        if self._gap is None:
            return arrays
        gap = self._gap[span]
        holds_threshold = (gap[:, 0] <= threshold) & (threshold < gap[:, 1])
        gap[~holds_threshold] = np.nan
        return replace(arrays, gap=gap)


def _without_one_way_splits(
    tree: Tree, replaced: Mapping[int, Branches]
) -> Iterator[tuple[Node, Branches]]:
    """Yield the nodes with their new branches; a split with one branch becomes its child."""
    entries = {node.id: (node, branches) for node, branches in tree.adjacency()}
    for node_id, branches in replaced.items():
        node = entries[node_id][0]
        if (gap := node.gap) and not any(gap[0] <= cut < gap[1] for cut in thresholds(branches)):
            node = structs.replace(node, gap=None)
        entries[node_id] = node, branches
    for node_id, (_, branches) in reversed(list(entries.items())):
        if len(branches) == 1:
            child, below = entries[next(iter(branches))]
            entries[node_id] = structs.replace(child, id=node_id), below
    reached = {0}
    for node, branches in entries.values():
        if node.id in reached:
            reached.update(branches)
            yield node, branches


def _features_of(
    names: Sequence[str], inputs: Sequence[DerivedColumn], tested: Iterable[int]
) -> tuple[Feature, ...]:
    """Return a feature for each raw column. Refuses a tested column that cannot be folded."""
    read: list[list[DerivedColumn]] = [[] for _ in names]
    for source in map(inputs.__getitem__, tested):
        if source.fault:
            raise cannot_import(f"the splits on column {names[source.column]!r}", source.fault)
        read[source.column].append(source)
    # The columns of a one-hot encoder share one tuple, which may be long.
    known: list[dict[int, tuple[Any, ...]]] = [{} for _ in names]
    for source in inputs:
        known[source.column][id(source.known)] = source.known
    return tuple(
        _feature(name, {value for group in groups.values() for value in group}, sources)
        for name, groups, sources in zip(names, known, read, strict=True)
    )


def _feature(name: str, known: set[Any], read: Sequence[DerivedColumn]) -> Feature:
    """Return one column's feature: categorical if it has known categories and no numeric split."""
    if known and all(type(value) is bool for value in known):
        return Feature(name, Kind.BOOLEAN, BOOLEANS)
    values = known.union(*(source.listed for source in read))
    types = set(map(type, values))
    if types == {str}:
        return Feature(name, Kind.CATEGORY, tuple(sorted(values)))
    if not types <= {int, float, bool}:
        if not read:
            return Feature(name, Kind.CATEGORY)
        raise cannot_import(
            f"column {name!r}",
            f"its categories are of the type {type_names(types)}; fit on text or on numbers",
        )
    if not known or not all(source.is_tabulated and not source.intervals for source in read):
        return Feature(name, Kind.NUMBER)
    whole = all(value % 1 == 0 for value in values)  # a frame with gaps holds codes as floats
    return Feature(name, Kind.CATEGORY, tuple(sorted(map(int if whole else float, values))))


class _ForeignSplit(NamedTuple):
    """One split of a `ForeignTree`."""

    threshold: float
    missing_left: bool
    left_codes: Indexes | None = None

    @property
    def key(self) -> object:
        """A value that is equal for splits that decide alike."""
        return self if self.left_codes is None else (self.missing_left, self.left_codes.tobytes())


class _CategoryRoutes(NamedTuple):
    """Where one split sends the values of a categorical column."""

    missing_left: bool
    unseen_left: bool
    opposite: NDArray[np.int32]  # the raw codes that go the other way than unseen values do


class _RawSplits:
    """Translates splits on one derived column into tests on its raw column."""

    def __init__(self, source: DerivedColumn, feature: Feature) -> None:
        if not feature.is_ordered and (source.intervals or not source.is_tabulated):
            source = _tabulated(source, feature)
        self._source = source
        self._feature = feature
        # What the trees see for a missing cell, an unlisted one, each listed one and each interval.
        other = NAN if source.other is None else source.other
        fixed = [*source.listed.values(), *(value for _, value in source.intervals)]
        self._fixed_values = np.array([source.missing, other, *fixed], np.float64)
        for low, high in source.as_missing:
            self._fixed_values[(low < self._fixed_values) & (self._fixed_values <= high)] = NAN

    @property
    def keeps_one_threshold(self) -> bool:
        """Whether each split is still one threshold, with lower values to the left."""
        source = self._source
        return not (source.listed or source.intervals or source.falling or self._missing_intervals)

    @property
    def hides_zero(self) -> bool:
        """Whether the trees take a raw 0 for missing, as they do in a sparse matrix."""
        return any(low < 0 <= high for low, high in self._missing_intervals)

    def missing_left(self, thresholds: Floats, flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Return whether a missing raw cell goes left at each split."""
        return flags if np.isnan(self._fixed_values[0]) else self._fixed_values[0] <= thresholds

    def raw_thresholds(self, thresholds: Floats, flags: NDArray[np.bool_]) -> Floats:
        """Return where unlisted numbers change sides: +inf if all go left, -inf if none does."""
        if not self._source.is_tabulated:
            return self._source.raw_limits(thresholds)
        left = flags if np.isnan(self._fixed_values[1]) else self._fixed_values[1] <= thresholds
        return np.where(left, np.inf, -np.inf)

    def category_routes(self, test: _ForeignSplit) -> _CategoryRoutes:
        """Return where a split sends missing, unseen and known categories."""
        left = self._goes_left(test)
        opposite = np.sort(self._listed_codes[left[2:] != left[1]])
        return _CategoryRoutes(bool(left[0]), bool(left[1]), opposite)

    def left_values(self, test: _ForeignSplit, raw_threshold: float) -> ValueSet:
        """Return the values of an ordered column that go left at a split."""
        source = self._source
        missing_left, other_left, *fixed_left = self._goes_left(test).tolist()
        if source.is_tabulated:
            raw_threshold = math.inf if other_left else -math.inf
        points = [(math.nextafter(point, -math.inf), point) for point in map(float, source.listed)]
        spans = [*points, *(span for span, _ in source.intervals), *self._missing_intervals]
        sides = [*fixed_left, *[test.missing_left] * len(self._missing_intervals)]
        tops = sorted(
            {raw_threshold, math.inf, *(end for span in spans for end in span)} - {-math.inf}
        )
        # Each top ends one piece of the number line. Of the spans that hold it, the first decides.
        is_left = [(top <= raw_threshold) != source.falling for top in tops]
        for (low, high), side in zip(spans[::-1], sides[::-1], strict=True):
            for piece in range(bisect_right(tops, low), bisect_right(tops, high)):
                is_left[piece] = side
        pieces = compress(pairwise((-math.inf, *tops)), is_left)
        return ValueSet((), joined(pieces), missing_left)

    def _goes_left(self, test: _ForeignSplit) -> NDArray[np.bool_]:
        """Return whether a split sends each of the column's fixed values left."""
        if test.left_codes is None:
            left = self._fixed_values <= test.threshold
        else:
            left = np.isin(self._fixed_codes, test.left_codes)
        return np.where(np.isnan(self._fixed_values), test.missing_left, left)

    @cached_property
    def _fixed_codes(self) -> NDArray[np.int64]:
        """The column's fixed values as category codes; -1 for one that is no code."""
        values = self._fixed_values
        return np.where(values >= 0, values.clip(max=2**31), -1).astype(np.int64)

    @cached_property
    def _listed_codes(self) -> NDArray[np.int32]:
        """The feature's code for each listed raw value."""
        return np.array([self._feature.codes[raw] for raw in self._source.listed], np.int32)

    @cached_property
    def _missing_intervals(self) -> list[Interval]:
        """The raw intervals that the trees treat as missing."""
        if self._source.is_tabulated or not self._source.as_missing:
            return []
        holes = self._source.raw_intervals(np.array(self._source.as_missing))
        return [(low, high) for low, high in holes if low < high]


def _tabulated(source: DerivedColumn, feature: Feature) -> DerivedColumn:
    """Return a boolean column that the trees read as a number, with its two results listed."""
    with np.errstate(all="ignore"):
        curved = source.curved(np.array(feature.categories, np.float64)).tolist()
    listed = {}
    for flag, value in zip(BOOLEANS, curved, strict=True):
        fixed = (held for (low, high), held in source.intervals if low < flag <= high)
        listed[flag] = next(fixed, value)
    return replace(
        source, listed=listed | dict(source.listed), intervals=(), other=listed[False], curves=()
    )
