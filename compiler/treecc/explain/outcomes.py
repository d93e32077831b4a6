"""What a node predicts, and the training rows behind it."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from functools import cached_property

from treecc._support.text import DIGITS, amount, counted, percent, signed, visible
from treecc.errors import TreeccError
from treecc.ir import Combine, Link, ModelIR, Node, Value

# The criteria under which a node's impurity is the variance of its rows.
_VARIANCES = ("variance", "squared_error", "friedman_mse")


def is_whole(option: object) -> bool:
    """Callers from Python may pass anything, numpy's integers included."""
    return isinstance(option, numbers.Integral)


class Outcomes:
    """Reads the nodes of one tree of a model."""

    def __init__(self, model: ModelIR, number: int) -> None:
        last = len(model.trees) - 1
        if not is_whole(number) or not 0 <= number <= last:
            choice = f"trees are numbered 0 to {last}" if last else "only tree is number 0"
            raise TreeccError(f"there is no tree {number!r}: this model's {choice}")
        self.model, self.number = model, number
        self.tree = model.trees[number]
        self.output = output = model.output
        self.label_texts = [visible(text) for text in output.label_texts]
        averaged = output.combine is Combine.MEAN and output.link is Link.IDENTITY
        plain = averaged and self.tree.score_index is None and not any(output.base_scores)
        self._is_alone = model.is_single_tree
        # A boosted tree predicts nothing by itself: it adds to a score.
        self.is_additive = not (plain or self._is_alone)
        self.has_labels = output.is_classifier and not self.is_additive
        self._label_indexes: dict[object, int] = {v: i for i, v in enumerate(output.labels)}
        self._labels_at: dict[int, int] = {}

    def label_index(self, node: Node) -> int | None:
        if self.has_labels and node.id not in self._labels_at:
            self._labels_at[node.id] = self._label_indexes[self.value(node)]
        return self._labels_at.get(node.id)

    def numbers(self, node: Node) -> list[float]:
        """The node's mean, or what it adds to the scores."""
        if self._is_alone and not self.has_labels:
            return [float(self.model.prediction_at(node))]
        scale = self.tree.weight / self.model.divisor if self.is_additive else 1.0
        return [scale * value for value in node.value]

    def value(self, node: Node) -> Value | list[float]:
        """The outcome with its own type, unrounded."""
        if self._is_alone:
            return self.model.prediction_at(node)
        if self.has_labels:
            return self.output.prediction(node.value)
        numbers = self.numbers(node)
        return numbers[0] if len(numbers) == 1 else numbers

    def text(self, node: Node) -> str:
        index = self.label_index(node)
        if index is not None:
            return self.label_texts[index]
        return ", ".join(map(self.figure, self.numbers(node)))

    def figure(self, number: float) -> str:
        return signed(number) if self.is_additive else amount(number, self._digits)

    @cached_property
    def leaf_range(self) -> tuple[float, float]:
        leaves = [self.numbers(node)[0] for node in self.tree.nodes.values() if node.is_leaf]
        return min(leaves), max(leaves)

    @cached_property
    def _digits(self) -> int:
        """More digits where the leaves differ by little against their size, as latitudes do."""
        low, high = self.leaf_range
        size = max(abs(low), abs(high))
        shared = int(math.log10(size / (high - low))) if 0 < high - low < size else 0
        return min(DIGITS + shared, 15)

    def probabilities(self, node: Node) -> Sequence[float]:
        """By label, as the model gives them; none for a node that no training row reached."""
        return node.value if self.has_labels and node.rows != 0 else ()

    def confidence(self, node: Node) -> float | None:
        """The share of the node's rows that have its label or, without counts, the probability."""
        weights, label = node.counts or node.value, self.label_index(node)
        total = sum(weights)
        return weights[label] / total if label is not None and total and node.rows != 0 else None

    def tally(self, node: Node) -> str:
        """How many of the node's training rows have its label."""
        label = self.label_index(node)
        if label is None or not node.counts or not node.rows:
            return ""
        return f"{node.counts[label]:,.0f} of {counted(node.rows, 'row')} agree"

    @cached_property
    def is_adjusted(self) -> bool:
        """Whether smoothing or weights visibly part a leaf's probability from its rows' share."""
        return any(
            percent(node.value[label]) != percent(confidence or 0.0)
            for node in self.tree.nodes.values()
            if node.is_leaf and (label := self.label_index(node)) is not None
            if (confidence := self.confidence(node)) not in (None, node.value[label])
        )

    def spread(self, node: Node) -> str:
        """The standard deviation of a regression's training rows, if it is known."""
        is_variance = self.model.origin.criterion in _VARIANCES and not self.is_additive
        if not is_variance or node.impurity is None or (node.rows or 0) < 2:
            return ""
        return f"± {amount(math.sqrt(max(node.impurity, 0.0)), 3)}"

    @property
    def label_sizes(self) -> Sequence[float]:
        """How common each label is. The trees of an ensemble all go by the first one's rows."""
        root = self.model.trees[0].root
        sizes = root.counts or (root.value if self.has_labels else None)
        return sizes or [1.0] * len(self.label_texts)

    @staticmethod
    def ranked(sizes: Sequence[float]) -> list[int]:
        """The labels, largest first. Two stay in order, so that every bar reads the same way."""
        labels = range(len(sizes))
        return sorted(labels, key=lambda label: -sizes[label] if len(sizes) > 2 else 0)

    @property
    def scored_label(self) -> int | None:
        """The one label whose score a boosted tree adds to."""
        if not (self.is_additive and self.output.is_classifier) or len(self.tree.root.value) > 1:
            return None
        return 1 if self.output.link is Link.SIGMOID else self.tree.score_index or 0

    @property
    def heading(self) -> str:
        """What the tree predicts."""
        target, n_trees = visible(self.output.name), len(self.model.trees)
        which = f"Tree {self.number} (of 0 to {n_trees - 1})" if n_trees > 1 else "Tree"
        if not self.is_additive:
            return f"{which} for {target}"
        if self.scored_label is not None:
            target += f" = {self.label_texts[self.scored_label]}"
        return f"{which}, adding to the score of {target}"

    def size(self, n_leaves: int) -> str:
        """`n_leaves` leaves out those that a reader is never shown."""
        tree = self.tree
        rows = [] if tree.root.rows is None else [counted(tree.root.rows, "training row")]
        return ", ".join([*rows, counted(n_leaves, "leaf", "leaves"), f"depth {tree.depth:,}"])
