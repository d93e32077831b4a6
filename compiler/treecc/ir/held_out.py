"""What a model records of its scores on rows that it had not seen. No prediction depends on it.

Counts of rows are real rows. Every other figure is weighted, if the rows had weights.
"""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta, Struct

from treecc.ir.nodes import Count
from treecc.ir.profile import NonNegative

Share = Annotated[float, Meta(ge=0, le=1)]

# The one method that scores the model itself. The others score models trained in the same way.
TEST_TABLE = "a test table"


class MeasuredRate(Struct, frozen=True, array_like=True, omit_defaults=True):
    """A share or a mean of some held-out rows, and what its interval needs."""

    rows: Count
    value: float
    size: NonNegative  # the effective number of rows
    variance: NonNegative | None = None  # None for a share


class Band(Struct, frozen=True, array_like=True):
    """Rows with similar predictions: a point of the calibration chart, or a segment's rows."""

    predicted: float  # their mean probability, or number
    actual: MeasuredRate


class CutoffRow(Struct, frozen=True, array_like=True):
    """The scores if the label were answered from this probability up."""

    cutoff: float
    rows: Count  # that would be flagged
    share: Share  # the same, as a share of all rows
    precision: Share | None
    recall: Share | None
    cost: NonNegative  # per row


class Catch(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The recall and precision of the model's answers for one label."""

    rate: Share  # of the rows that have the label
    flagged: Share  # of the rows that get it for their answer
    recall: MeasuredRate
    precision: MeasuredRate | None = None  # None if no row is flagged


class HeldOut(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """How well a model trained this way did on rows that it had not seen."""

    method: str  # such as "5-fold cross-validation"
    rows: Count
    accuracy: float | None = None
    baseline: float | None = None  # the accuracy of always giving the commonest label
    auc: float | None = None
    confusion: tuple[tuple[Count, ...], ...] = ()  # rows, by true and then by predicted label
    r2: float | None = None
    rmse: float | None = None
    mae: float | None = None
    intervals: dict[str, tuple[float, float]] = {}  # 95%, of the scores above, by their name
    weight: str | None = None  # the column of weights
    weighted_confusion: tuple[tuple[NonNegative, ...], ...] = ()
    label: Count | None = None  # the position of the label that the rest is about
    catch: Catch | None = None
    roc: tuple[tuple[Share, Share], ...] = ()  # (false positive rate, true positive rate)
    cutoffs: tuple[CutoffRow, ...] = ()
    bands: tuple[Band, ...] = ()
    segments: dict[int, Band] = {}  # by the id of a single tree's leaf
    # The label that those are rates of. None for means, or for rates of each leaf's own answer.
    segments_label: Count | None = None
