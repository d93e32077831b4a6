"""A whole model, and its output header: how leaf values become a label or a number.

1. The scores start at `base_scores`.
2. Each tree in turn adds its weight times its leaf's value: to every score, or only to the one at
   its `score_index`.
3. Under `Combine.MEAN`, the scores are divided by the sum of the trees' weights.
4. The link turns the scores into probabilities, or into the predicted number.
5. The label with the highest score wins, unless the user set cut-offs, costs or an override.
"""

from __future__ import annotations

import math
import operator
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

from treecc.errors import unknown_name
from treecc.ir.features import Feature, Unit, Value, ValueType
from treecc.ir.held_out import HeldOut
from treecc.ir.layout import Layout
from treecc.ir.nodes import Node
from treecc.ir.origin import Origin
from treecc.ir.profile import Profile
from treecc.ir.scorecard import PointsCut, Scorecard
from treecc.ir.tree import Tree

_FAR_TOTAL = 10**9  # of points; no scorecard reaches it


class Task(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"


class Combine(StrEnum):
    """How the weighted values of the trees make the scores."""

    MEAN = "mean"
    SUM = "sum"


class Link(StrEnum):
    """The function that turns the scores into probabilities or into the predicted number."""

    IDENTITY = "identity"
    SIGMOID = "sigmoid"  # one score: the log-odds of the second label, or a number in (0, 1)
    SOFTMAX = "softmax"
    EXP = "exp"
    EXPM1 = "expm1"  # exp(score) - 1, for a target that was fitted as its log1p


class Tie(StrEnum):
    """Which of the labels with the highest score wins. Under SIGMOID a score of 0 is a tie."""

    FIRST = "first"
    LAST = "last"


@dataclass(frozen=True)
class Output:
    """What a model predicts, and how its scores become that answer."""

    name: str  # the target column
    task: Task
    labels: tuple[Value, ...] = ()  # sorted, of one type; empty for regression
    base_scores: tuple[float, ...] = ()  # one per score; empty means zeros
    combine: Combine = Combine.MEAN
    link: Link = Link.IDENTITY
    tie: Tie = Tie.FIRST
    # How the training file spelt each label (TRUE, 1.50), where `str(label)` would differ.
    spellings: tuple[str, ...] = ()
    # The user's decision, by label; at most one of the two. Neither changes a probability.
    # The first label whose probability reaches its cut-off wins, or else the likeliest without one.
    cutoffs: tuple[float | None, ...] = ()
    costs: tuple[float, ...] = ()  # of missing each label: the highest probability * cost wins
    positive: int | None = None  # the position of the label that rates refer to, if the user chose
    unit: Unit | None = None  # of a numeric target, for display; predictions are plain numbers
    # The target's spellings of missing. None means that they are those of the features.
    missing: tuple[str, ...] | None = None
    scorecard: Scorecard | None = None  # set if the trees' leaves hold a scorecard's points

    @cached_property
    def is_classifier(self) -> bool:
        return self.task is Task.CLASSIFICATION

    @property
    def label_type(self) -> ValueType:
        return ValueType.of(self.labels) if self.is_classifier else ValueType.FLOAT

    @property
    def label_texts(self) -> tuple[str, ...]:
        """Each label as the training file spelt it."""
        return self.spellings or tuple(map(str, self.labels))

    @property
    def n_scores(self) -> int:
        return len(self.labels) if self.is_classifier and self.link is not Link.SIGMOID else 1

    def label_position(self, label: object, what: str = "label") -> int:
        """Return the position of a label that is given by its value or by its text."""
        if label in self.labels:
            return self.labels.index(label)
        for texts in (self.label_texts, tuple(map(str, self.labels))):
            if str(label) in texts:
                return texts.index(str(label))
        raise unknown_name(what, label, self.label_texts)

    def label_index(self, scores: Sequence[float]) -> int:
        """Return the position of the label that these scores give, under any cut-offs or costs."""
        if self.costs:
            scores = list(map(operator.mul, self.probabilities(scores), self.costs))
        elif self.cutoffs:
            pairs = list(zip(self.probabilities(scores), self.cutoffs, strict=True))
            for index, (probability, cutoff) in enumerate(pairs):
                if cutoff is not None and probability >= cutoff:
                    return index
            scores = [probability if cutoff is None else -1.0 for probability, cutoff in pairs]
        elif self.link is Link.SIGMOID:
            scores = (0.0, scores[0])
        if self.tie is Tie.FIRST:
            return scores.index(max(scores))
        return len(scores) - 1 - scores[::-1].index(max(scores))

    @cached_property
    def points_cut(self) -> PointsCut | None:
        """The total at which a scorecard of two labels changes its answer, or else None."""
        scale = self.scorecard
        if scale is None or scale.against is None:
            return None
        risky, safe = scale.against, 1 - scale.against
        totals = range(-_FAR_TOTAL, _FAR_TOTAL)

        def is_safe(total: int) -> bool:
            return self.label_index([scale.score_of(total)]) == safe

        return PointsCut(totals.start + bisect_left(totals, True, key=is_safe), risky, safe)

    def probabilities(self, scores: Sequence[float]) -> tuple[float, ...]:
        """Return each label's probability, by applying the link function to the scores."""
        if self.link is Link.IDENTITY:
            return tuple(scores)
        return _softmax((0.0, scores[0]) if self.link is Link.SIGMOID else scores)

    def prediction(self, scores: Sequence[float]) -> Value:
        """Return the label that these scores give, or for regression the number."""
        if self.is_classifier:
            return self.labels[self.label_index(scores)]
        if self.link is Link.SIGMOID:
            return self.probabilities(scores)[1]
        if self.link is Link.IDENTITY:
            return scores[0]
        return math.exp(scores[0]) if self.link is Link.EXP else math.expm1(scores[0])


def rarest(counts: Sequence[float]) -> int:
    """Return the position of the smallest count. Ties go to the last, as yes and 1 sort last."""
    return min(reversed(range(len(counts))), key=counts.__getitem__, default=0)


def _softmax(scores: Sequence[float]) -> tuple[float, ...]:
    highest = max(scores)
    powers = [math.exp(score - highest) for score in scores]
    total = sum(powers)
    return tuple(power / total for power in powers)


class PruningDecision(NamedTuple):
    """The tree's validation score before and after one split is added (pre-pruning) or cut."""

    node: int
    rows: int  # of the validation table, that reach the node
    before: float
    after: float
    kept: bool


class PruningTrace(NamedTuple):
    """How a tree was pruned on a validation table."""

    is_pre: bool
    measure: str
    rows: int
    unpruned: float
    pruned: float
    tree: Tree  # before pruning; the decisions name its nodes
    decisions: tuple[PruningDecision, ...]


@dataclass(frozen=True)
class ModelIR:
    """A model: the columns that it reads, what it predicts, and its trees."""

    features: tuple[Feature, ...]
    output: Output
    trees: tuple[Tree, ...]
    origin: Origin = field(default_factory=Origin)
    held_out: HeldOut | None = None
    profile: Profile | None = None
    # Not saved, since it holds the whole unpruned tree.
    pruning: PruningTrace | None = field(default=None, repr=False, compare=False)

    # The training file's layout. None for an ordinary CSV file, and for any other kind of table.
    layout: Layout | None = field(default=None, compare=False)

    def with_origin(self, **facts: Any) -> ModelIR:
        """Return the same model with these fields of its origin replaced."""
        return replace(self, origin=replace(self.origin, **facts))

    def prediction_at(self, node: Node) -> Value:
        """Return a single tree's answer at a node, which is its override if it has one."""
        if node.override is None:
            return self.output.prediction(node.value)
        labels = self.output.labels
        return labels[int(node.override)] if labels else float(node.override)

    @cached_property
    def feature_named(self) -> Mapping[str, Feature]:
        return {feature.name: feature for feature in self.features}

    @cached_property
    def tested_features(self) -> tuple[Feature, ...]:
        """The features that some split reads, in column order. Predicting needs no others."""
        names = frozenset().union(*(tree.tested_features for tree in self.trees))
        return tuple(feature for feature in self.features if feature.name in names)

    @cached_property
    def thresholds(self) -> Mapping[str, set[float]]:
        """The thresholds of all splits on each tested feature."""
        found: dict[str, set[float]] = {feature.name: set() for feature in self.tested_features}
        for tree in self.trees:
            arrays = tree.arrays
            cuts = arrays.threshold < math.inf
            columns, numbers = arrays.feature[cuts].tolist(), arrays.threshold[cuts].tolist()
            for column, threshold in zip(columns, numbers, strict=True):
                found[tree.features[column].name].add(threshold)
        return found

    @cached_property
    def positive_index(self) -> int:
        """The position of the label that rates, lift and monotonicity refer to."""
        if self.output.positive is not None:
            return self.output.positive
        if self.profile and self.profile.leaves and self.profile.leaves[0]:
            # Go by weight, since a rare label that was oversampled may have the most rows.
            by_leaf = [totals.weights for totals in self.profile.leaves[0].values()]
            return rarest([sum(weights) for weights in zip(*by_leaf, strict=True)])
        root, _ = next(self.trees[0].adjacency())
        options = self.origin.options
        if "weight" in options and "class_weight" not in options and self.output.is_classifier:
            # Without those totals, the base scores or the root still show the weighted shares.
            return rarest(self.output.probabilities(self.output.base_scores or root.value))
        if root.counts or not (self.output.is_classifier and self.output.base_scores):
            return rarest(root.counts or [1] * len(self.output.labels))
        return rarest(self.output.probabilities(self.output.base_scores))  # where boosting starts

    @property
    def positive_label(self) -> Value | None:
        """The label at `positive_index`, or None for regression."""
        return self.output.labels[self.positive_index] if self.output.is_classifier else None

    @cached_property
    def is_single_tree(self) -> bool:
        """Whether the model is one tree whose leaves hold the final probabilities or numbers."""
        tree, output = self.trees[0], self.output
        plain = tree.weight == 1 and tree.score_index is None and not any(output.base_scores)
        is_plain_output = output.link is Link.IDENTITY and output.scorecard is None
        return len(self.trees) == 1 and plain and is_plain_output

    @cached_property
    def base_points(self) -> tuple[float, ...]:
        """The points that a scorecard gives every row, by score. Empty for other models."""
        scale, output = self.output.scorecard, self.output
        if scale is None:
            return ()
        totals = map(scale.total_of, output.base_scores)
        return tuple(map(round, totals) if output.is_classifier else totals)

    @property
    def n_leaves(self) -> int:
        return sum(tree.n_leaves for tree in self.trees)

    @property
    def n_summed_values(self) -> int:
        """How many numbers an ensemble's leaves hold in all; 0 for a single tree."""
        trees = () if self.is_single_tree else self.trees
        return sum(tree.n_leaves * tree.arrays.value.shape[1] for tree in trees)

    @cached_property
    def divisor(self) -> float:
        """What the summed scores are divided by."""
        mean = self.output.combine is Combine.MEAN
        return float(sum(tree.weight for tree in self.trees)) if mean else 1.0
