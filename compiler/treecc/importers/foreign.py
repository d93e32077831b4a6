"""The common form that each library's reader produces: binary trees over derived inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecc.errors import TreeccError
from treecc.importers.floats import Floats
from treecc.importers.inputs import Input, builtin
from treecc.ir import Combine, Link, Output, Task, Tie, Value
from treecc.ir.arrays import NO_NODE

Indexes = NDArray[np.signedinteger[Any]]


@dataclass(frozen=True)
class ForeignTree:
    """One entry per node, parents first.

    A split sends NaN to the side of `missing_left`. Other values go left if they are among the
    node's `left_codes` or, if it has none, if they are `<= threshold` in float64.
    """

    input: Indexes  # NO_NODE at a leaf
    threshold: Floats
    left: Indexes
    right: Indexes
    missing_left: NDArray[np.bool_]
    value: Floats  # (nodes, values)
    left_codes: Mapping[int, Indexes] = field(default_factory=dict)
    weight: float = 1.0
    slot: int | None = None
    sizes: Floats | None = None  # what stands in for `rows` in a library that keeps none
    # The statistics of `TreeArrays`.
    rows: NDArray[np.int64] | None = None
    counts: Floats | None = None
    gain: Floats | None = None
    impurity: Floats | None = None
    gap: Floats | None = None

    def from_the_root(self) -> ForeignTree:
        """Renumbered level by level, for files: nodes may be in any order, unused or damaged."""
        size = len(self.input)
        arrays = {
            held.name: array
            for held in fields(self)
            if isinstance(array := getattr(self, held.name), np.ndarray)
        }
        if any(len(array) != size for array in arrays.values()):
            raise ValueError("a tree's lists differ in length")
        is_split = (self.input != NO_NODE).tolist()
        children = np.stack((self.left, self.right), axis=1).tolist()
        order = [0]
        for node in order:
            if not 0 <= node < size or len(order) > size:
                raise ValueError("the nodes do not form a tree")
            if is_split[node]:
                order += children[node]
        if len(set(order)) < len(order):
            raise ValueError("the nodes do not form a tree")
        place = np.full(size, NO_NODE)
        place[order] = range(len(order))
        moved: dict[str, Any] = {name: array[order] for name, array in arrays.items()}
        for side in ("left", "right"):
            moved[side] = place.take(moved[side], mode="clip")
        codes = {int(place[n]): held for n, held in self.left_codes.items() if place[n] != NO_NODE}
        return replace(self, left_codes=codes, **moved)

    def averaged_upward(self) -> ForeignTree:
        """Gives each split the mean of its leaves; boosters keep other figures at their splits."""
        value = self.value.copy()
        levels, level = [], np.zeros(1, np.intp)
        while len(level := level[self.input[level] != NO_NODE]):
            levels.append(level)
            level = np.concatenate((self.left[level], self.right[level]))
        sizes = np.asarray(self.rows if self.sizes is None else self.sizes, float).clip(1e-30)
        for level in reversed(levels):
            left, right = self.left[level], self.right[level]
            share = (sizes[left] / (sizes[left] + sizes[right]))[:, None]
            value[level] = share * value[left] + (1 - share) * value[right]
        return replace(self, value=value)


@dataclass(frozen=True)
class ForeignModel:
    inputs: Sequence[Input]
    trees: Sequence[ForeignTree]
    output: Output
    origin: Mapping[str, Value]
    random_thresholds: bool = False  # they lie anywhere between two training values


def header(
    classes: Sequence[Any] | None,
    combine: Combine,
    link: Link = Link.IDENTITY,
    base_scores: Sequence[float] = (),
    tie: Tie = Tie.FIRST,
) -> Output:
    """The output of a classifier of `classes`, or with None that of a regression."""
    labels = () if classes is None else tuple(map(builtin, classes))
    for label in labels:
        if type(label) not in (str, int, float, bool):
            raise cannot_import(f"labels of the type {type(label).__name__}")
    task = Task.REGRESSION if classes is None else Task.CLASSIFICATION
    return Output("target", task, labels, tuple(map(float, base_scores)), combine, link, tie)


def cannot_import(what: str, advice: str = "") -> TreeccError:
    return TreeccError(f"cannot import {what}" + (f": {advice}" if advice else ""))


def codes_in_bitset(words: NDArray[Any]) -> Indexes:
    """The positions of the set bits in 32-bit words, lowest bit first."""
    return np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little"))
