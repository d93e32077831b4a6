"""Coarse facts about the training table, for pictures and reports. No prediction needs them."""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta, Struct

from treecc.ir.nodes import Count

NonNegative = Annotated[float, Meta(ge=0)]


class ColumnProfile(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What training saw in a column that the model tests."""

    range: tuple[float, float] | None = None  # its lowest and highest finite value, if ordered
    missing: Count = 0  # rows
    # The ids of a single tree's splits that rows with a missing value reach. None if unknown.
    missing_at: tuple[Count, ...] | None = None
    position: Count | None = None  # among the table's columns, from 0
    missing_share: NonNegative | None = None  # weighted; only if the rows have weights


class SplitHistogram(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A split's rows in bins `(low, high]` of one width. The outer two bins are open-ended."""

    width: float
    below: Count  # how many of the bins lie below the threshold
    counts: tuple[tuple[Count, ...], ...]  # by bin, then by label; one number for regression
    means: tuple[float | None, ...] = ()  # the target's, by bin; none where the rows are few


class SplitMeasures(Struct, frozen=True, array_like=True):
    """The textbook's other measures of a candidate split."""

    gain_ratio: float
    gini_index: float


class RowTotals(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The training rows of one leaf. For a number, `weights` and `squares` have one entry."""

    weights: tuple[NonNegative, ...]  # the sum of the rows' weights, by label
    squares: tuple[NonNegative, ...]  # the sum of their squares, which gives a rate's precision
    mean: float | None = None  # of a numeric target
    variance: NonNegative = 0.0


class Profile(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A summary of the training table."""

    columns: dict[str, ColumnProfile]
    # By node id, for a single tree's largest splits, from a sample of the rows.
    histograms: dict[int, SplitHistogram] = {}
    # By node id and then by column, for the candidates of a table small enough to check by hand.
    measures: dict[int, dict[str, SplitMeasures]] = {}
    # By tree and then by leaf id, if the rows have weights or the leaves' numbers are smoothed.
    leaves: tuple[dict[int, RowTotals], ...] = ()
