"""The records that a tree's graph holds."""

from __future__ import annotations

from typing import NamedTuple

from treecc.ir.features import Value

Interval = tuple[float, float]
"""`(low, high]`. Only the outer ends are infinite, and a low of -inf includes -inf itself."""


class Branch(NamedTuple):
    """An edge, and the values that take it.

    At every split exactly one branch has `missing`. At a categorical split exactly one has
    `unseen`, and takes every value that no branch lists. At an ordered split the intervals
    cover the number line once. A branch may have flags alone.
    """

    child: int
    categories: tuple[Value, ...] = ()
    intervals: tuple[Interval, ...] = ()
    missing: bool = False
    unseen: bool = False


class Candidate(NamedTuple):
    """A column that the trainer weighed at a node, with its best gain there."""

    feature: str
    gain: float
    threshold: float | None = None


class Node(NamedTuple):
    id: int
    # Class probabilities or the mean target; in a summed ensemble, the tree's addend.
    # A split's value is what it would predict as a leaf.
    value: tuple[float, ...]
    feature: str | None = None  # None at a leaf
    branches: tuple[Branch, ...] = ()
    # Optional statistics, which no prediction depends on.
    rows: int | None = None  # real training rows that reach the node
    counts: tuple[float, ...] | None = None  # those rows by label
    gain: float | None = None  # the split's criterion, per row of the node
    impurity: float | None = None
    # The training values nearest to a single threshold: below <= threshold < above.
    gap: tuple[float, float] | None = None
    candidates: tuple[Candidate, ...] = ()

    @property
    def is_leaf(self) -> bool:
        return self.feature is None
