"""Restates the splits on one derived input as tests on its raw column."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecc.importers.floats import Floats
from treecc.importers.foreign import Indexes
from treecc.importers.inputs import NAN, Input
from treecc.ir import Feature, Interval


class Test(NamedTuple):
    """One split of a `ForeignTree`."""

    threshold: float
    missing_left: bool
    left_codes: Indexes | None = None


class CategoryRoutes(NamedTuple):
    missing_left: bool
    unseen_left: bool
    opposite: NDArray[np.int32]  # the raw codes that go the other way than unseen values do


class RawSplits:
    def __init__(self, source: Input, feature: Feature) -> None:
        if not (feature.is_ordered or source.is_tabulated):
            source = _tabulated(source, feature)
        self._source = source
        self._feature = feature
        # What the trees see for a missing cell, an unlisted cell and each listed one.
        other = NAN if source.other is None else source.other
        self._seen = np.array([source.missing, other, *source.listed.values()], np.float64)
        for low, high in source.as_missing:
            self._seen[(low < self._seen) & (self._seen <= high)] = NAN

    @property
    def keeps_one_threshold(self) -> bool:
        """Whether `raw_thresholds` and `missing_left` say all about an ordered split."""
        return not (self._source.listed or self._holes)

    @property
    def hides_zero(self) -> bool:
        """Whether the trees take a raw 0 for missing, as they do in a sparse matrix."""
        return any(low < 0 <= high for low, high in self._holes)

    def missing_left(self, thresholds: Floats, flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return flags if np.isnan(self._seen[0]) else self._seen[0] <= thresholds

    def raw_thresholds(self, thresholds: Floats, flags: NDArray[np.bool_]) -> Floats:
        """Unlisted numbers go left up to these; +inf if all do and -inf if none does."""
        if not self._source.is_tabulated:
            return self._source.raw_limits(thresholds)
        left = flags if np.isnan(self._seen[1]) else self._seen[1] <= thresholds
        return np.where(left, np.inf, -np.inf)

    def category_routes(self, test: Test) -> CategoryRoutes:
        left = self._goes_left(test)
        opposite = np.sort(self._listed_codes[left[2:] != left[1]])
        return CategoryRoutes(bool(left[0]), bool(left[1]), opposite)

    def intervals(
        self, test: Test, raw_threshold: float
    ) -> tuple[bool, list[tuple[Interval, bool]]]:
        """Whether missing goes left, and the number line in pieces with whether each does."""
        missing_left, other_left, *listed_left = self._goes_left(test).tolist()
        if self._source.is_tabulated:
            raw_threshold = math.inf if other_left else -math.inf
        points = dict(zip(map(float, self._source.listed), listed_left, strict=True))
        tops = {raw_threshold, math.inf, *points, *(end for hole in self._holes for end in hole)}
        tops |= {math.nextafter(point, -math.inf) for point in points}

        def is_left(number: float) -> bool:
            in_hole = any(low < number <= high for low, high in self._holes)
            unlisted = test.missing_left if in_hole else number <= raw_threshold
            return bool(points.get(number, unlisted))

        sides = [(top, is_left(top)) for top in sorted(tops - {-math.inf})]
        return missing_left, list(_merged(sides))

    def _goes_left(self, test: Test) -> NDArray[np.bool_]:
        if test.left_codes is None:
            left = self._seen <= test.threshold
        else:
            left = np.isin(self._seen_codes, test.left_codes)
        return np.where(np.isnan(self._seen), test.missing_left, left)

    @cached_property
    def _seen_codes(self) -> NDArray[np.int64]:
        return np.where(self._seen >= 0, self._seen.clip(max=2**31), -1).astype(np.int64)

    @cached_property
    def _listed_codes(self) -> NDArray[np.int32]:
        return np.array([self._feature.codes[raw] for raw in self._source.listed], np.int32)

    @cached_property
    def _holes(self) -> list[list[float]]:
        """The raw intervals that the trees treat as missing."""
        if self._source.is_tabulated or not self._source.as_missing:
            return []
        holes = self._source.raw_limits(np.array(self._source.as_missing)).tolist()
        return [[low, high] for low, high in holes if low < high]


def _tabulated(source: Input, feature: Feature) -> Input:
    """A boolean column that the trees read as 0 and 1."""
    values = source.curved(np.array(feature.categories, np.float64)).tolist()
    listed = dict(zip(feature.categories, values, strict=True)) | dict(source.listed)
    return Input(source.column, source.missing, listed, values[0], as_missing=source.as_missing)


def _merged(sides: list[tuple[float, bool]]) -> Iterator[tuple[Interval, bool]]:
    low = -math.inf
    for position, (top, left) in enumerate(sides, 1):
        if position == len(sides) or sides[position][1] != left:
            yield (low, top), left
            low = top
