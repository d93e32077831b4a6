"""The record that each node of a tree holds."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from treecc.ir.features import EXACT_INTEGERS
from treecc.ir.valueset import Branches

# Readers of `model.json` that hold every number in a double would round a larger one.
Count = Annotated[int, Meta(ge=0, le=EXACT_INTEGERS)]


class Candidate(NamedTuple):
    """A column that the trainer considered for a split, with its best gain at that node."""

    feature: str
    gain: float
    threshold: float | None = None


class Node(Struct, frozen=True, gc=False, omit_defaults=True, forbid_unknown_fields=True):
    """A split on `feature`, or a leaf. From `rows` to `candidates` are optional statistics."""

    id: Count
    # Class probabilities or the mean target; in a summed ensemble, what the tree adds.
    # A split's value is what it would predict as a leaf.
    value: tuple[float, ...]
    feature: str | None = None
    rows: Count | None = None  # real training rows that reach the node
    counts: tuple[float, ...] | None = None  # those rows by label
    gain: float | None = None  # the split's criterion, per row of the node
    impurity: float | None = None
    # The training values nearest to a single threshold: below <= threshold < above.
    gap: tuple[float, float] | None = None
    candidates: tuple[Candidate, ...] = ()
    # The answer that a user set at a single tree's leaf: a label's position, or the number.
    override: int | float | None = None
    # The total weight of the training rows that reach the node, if that is not just `rows`.
    # In a tree of XGBoost it is the sum of their hessians, which that library calls the cover.
    weight: float | None = None
    # Whether `monotone` made this leaf of a single tree share one value with its neighbours.
    pooled: bool = False

    @property
    def is_leaf(self) -> bool:
        return self.feature is None


Adjacency = Iterable[tuple[Node, Branches]]
"""Each node with its branches: the root first, and every parent before its children."""
