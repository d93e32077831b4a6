"""Lowers a model's output to a small expression: how its trees' leaves become an answer.

Targets without statements, such as SQL and Excel, print this expression. A boosted classifier
with costs, for example, is

    Highest(Weighted(Sigmoid(Scores(...)), costs), labels=(0, 1), tie=Tie.FIRST)

A label is always given as its position in `Output.labels`.
"""

from __future__ import annotations

from dataclasses import dataclass

from treecc.ir import Combine, Link, ModelIR, Tie, Tree

MAX_EXPONENT = 700
"""Past this, some engines raise an error where EXP should give 0 or infinity."""

EXPM1_SERIES_LIMIT = 1e-5
"""Nearer to zero, EXP(x) - 1 loses more digits than the series x + x * x / 2 does."""


@dataclass(frozen=True)
class Scores:
    """The raw scores: each is its base plus the trees' weighted leaf values, over `divisor`.

    A tree whose leaves hold one value adds to the score `tree.score_index or 0`. Any other tree
    adds to all of them. The trees must be added in this order, so that every target rounds alike.
    """

    bases: tuple[float, ...]  # one for each score
    trees: tuple[Tree, ...]
    divisor: float


@dataclass(frozen=True)
class LogOdds:
    """The two labels' scores when the model has only one: 0, and that score."""

    scores: Scores


@dataclass(frozen=True)
class Sigmoid:
    """Two probabilities from one score x: 1 / (1 + exp(x)), and 1 / (1 + exp(-x))."""

    scores: Scores


@dataclass(frozen=True)
class Softmax:
    """A probability for each score x: exp(x), divided by the sum of all of those."""

    scores: Scores


Probabilities = Scores | Sigmoid | Softmax
"""The scores of a forest, which averages its leaves, are probabilities as they stand."""


@dataclass(frozen=True)
class Weighted:
    """Each label's probability times the cost of missing that label."""

    probabilities: Probabilities
    costs: tuple[float, ...]


Vector = Probabilities | LogOdds | Weighted
"""A number for each label."""


@dataclass(frozen=True)
class Element:
    """The number at one position of a vector."""

    vector: Probabilities
    position: int


@dataclass(frozen=True)
class Exp:
    """exp(x) of the only score."""

    scores: Scores


@dataclass(frozen=True)
class Expm1:
    """exp(x) - 1 of the only score."""

    scores: Scores


@dataclass(frozen=True)
class Highest:
    """The one of `labels` whose number in `vector` is the highest (the argmax)."""

    vector: Vector
    labels: tuple[int, ...]  # ascending, and at least one
    tie: Tie

    @property
    def by_preference(self) -> tuple[int, ...]:
        """The labels in the order in which they win a tie."""
        return self.labels if self.tie is Tie.FIRST else self.labels[::-1]


@dataclass(frozen=True)
class Cutoffs:
    """The first label whose probability reaches its cut-off, or else the label `otherwise`."""

    probabilities: Probabilities
    cutoffs: tuple[tuple[int, float], ...]  # each label that has one, with its cut-off
    otherwise: Highest  # of the same probabilities


Prediction = Element | Exp | Expm1 | Highest | Cutoffs


def scores_of(model: ModelIR) -> Scores:
    """Return the sums of the model's trees."""
    output = model.output
    bases = output.base_scores or (0.0,) * output.n_scores
    return Scores(tuple(map(float, bases)), model.trees, model.divisor)


def probabilities_of(model: ModelIR) -> Probabilities:
    """Return the expression for a classifier's probabilities."""
    scores = scores_of(model)
    if model.output.link is Link.SIGMOID:
        return Sigmoid(scores)
    if model.output.link is Link.SOFTMAX:
        return Softmax(scores)
    return scores


def averages_probabilities(model: ModelIR) -> bool:
    """Return whether a classifier is a plain forest: the mean of its trees' probabilities."""
    output = model.output
    is_mean = output.combine is Combine.MEAN and output.link is Link.IDENTITY
    has_slots = any(tree.score_index is not None for tree in model.trees)
    return output.is_classifier and is_mean and not has_slots and not any(output.base_scores)


def prediction_of(model: ModelIR) -> Prediction:
    """Return the expression for an ensemble's label, or for its number.

    A single tree needs none: `ModelIR.prediction_at` gives the answer of each leaf.
    """
    output, scores = model.output, scores_of(model)
    if output.is_classifier:
        return _decision(model)
    if output.link is Link.SIGMOID:
        return Element(Sigmoid(scores), 1)
    if output.link is Link.EXP:
        return Exp(scores)
    if output.link is Link.EXPM1:
        return Expm1(scores)
    return Element(scores, 0)


def _decision(model: ModelIR) -> Highest | Cutoffs:
    """Return the expression that picks a label: by the user's costs or cut-offs, or by score."""
    output, probabilities = model.output, probabilities_of(model)
    labels = tuple(range(len(output.labels)))
    if output.costs:
        return Highest(Weighted(probabilities, output.costs), labels, output.tie)
    if output.cutoffs:
        by_label = list(enumerate(output.cutoffs))
        cutoffs = tuple((label, cutoff) for label, cutoff in by_label if cutoff is not None)
        others = tuple(label for label, cutoff in by_label if cutoff is None)
        if not others:  # then all are tied if no cut-off is reached
            others = labels[:1] if output.tie is Tie.FIRST else labels[-1:]
        return Cutoffs(probabilities, cutoffs, Highest(probabilities, others, output.tie))
    # The link keeps the order of the scores, so it need not be applied.
    scores = scores_of(model)
    return Highest(LogOdds(scores) if output.link is Link.SIGMOID else scores, labels, output.tie)
