"""Describes what a node predicts, and the training rows behind it."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeVar

from treecc._support.text import DIGITS, counted, percent, visible
from treecc.errors import TreeccError
from treecc.explain.training_rows import TrainingRates
from treecc.explain.units import rounded_number, signed_number
from treecc.explain.user_settings import OVERRIDDEN, POOLED
from treecc.ir import Combine, Link, ModelIR, Node, Value

T = TypeVar("T")


def is_whole_number(option: object) -> bool:
    """Return whether an option is an integer of any type, numpy's included."""
    return isinstance(option, numbers.Integral)


class Outcomes:
    """The predictions and statistics of the nodes of one tree, as values and as text."""

    def __init__(self, model: ModelIR, number: int) -> None:
        last = len(model.trees) - 1
        if not is_whole_number(number) or not 0 <= number <= last:
            choice = f"trees are numbered 0 to {last}" if last else "only tree is number 0"
            raise TreeccError(f"there is no tree {number!r}: this model's {choice}")
        self.model, self.number = model, number
        self.tree = model.trees[number]
        self.output = output = model.output
        self.label_texts = [visible(text) for text in output.label_texts]
        is_averaged = output.combine is Combine.MEAN and output.link is Link.IDENTITY
        is_vote = is_averaged and self.tree.score_index is None and not any(output.base_scores)
        self._is_single_tree = model.is_single_tree
        # A boosted tree predicts nothing by itself: it adds to a score.
        self.is_additive = not (is_vote or self._is_single_tree)
        self.has_labels = output.is_classifier and not self.is_additive
        # Behind a link function, a score is not in the target's unit.
        self._unit = output.unit if output.link is Link.IDENTITY else None
        self.rates = TrainingRates(model, number)
        self._label_indexes: dict[object, int] = {v: i for i, v in enumerate(output.labels)}
        self._label_by_node: dict[int, int] = {}

    def label_index(self, node: Node) -> int | None:
        """Return the position of the node's predicted label, or None if the tree predicts none."""
        if self.has_labels and node.id not in self._label_by_node:
            self._label_by_node[node.id] = self._label_indexes[self.value(node)]
        return self._label_by_node.get(node.id)

    def numbers(self, node: Node) -> list[float]:
        """Return the number that the node predicts, or what it adds to each score."""
        if self._is_single_tree and not self.has_labels:
            return [float(self.model.prediction_at(node))]
        scale = self.tree.weight / self.model.divisor if self.is_additive else 1.0
        return [scale * value for value in node.value]

    def value(self, node: Node) -> Value | list[float]:
        """Return the node's prediction, unrounded and with its own type."""
        if self._is_single_tree:
            return self.model.prediction_at(node)
        if self.has_labels:
            return self.output.prediction(node.value)
        numbers = self.numbers(node)
        return numbers[0] if len(numbers) == 1 else numbers

    def text(self, node: Node) -> str:
        """Return the node's prediction as text."""
        index = self.label_index(node)
        if index is not None:
            return self.label_texts[index]
        return ", ".join(map(self.figure, self.numbers(node)))

    def figure(self, number: float) -> str:
        """Format a predicted number, or with its sign a contribution to a score."""
        if self.is_additive:
            return signed_number(number, self._unit)
        return rounded_number(number, self._unit, self.digits)

    @cached_property
    def leaf_range(self) -> tuple[float, float]:
        """The lowest and the highest number in the leaves."""
        leaves = [self.numbers(node)[0] for node in self.tree.nodes.values() if node.is_leaf]
        return min(leaves), max(leaves)

    @cached_property
    def digits(self) -> int:
        """The significant digits to show: more if leaves share leading ones, as latitudes do."""
        low, high = self.leaf_range
        size = max(abs(low), abs(high))
        if not 0 < high - low < size:
            return DIGITS
        shared = int(math.log10(size / (high - low)))
        return min(DIGITS + shared, 15)

    def probabilities(self, node: Node) -> Sequence[float]:
        """Return the node's probability of each label, or nothing if no training row reached it."""
        return node.value if self.has_labels and node.rows != 0 else ()

    def confidence(self, node: Node) -> float | None:
        """Return the share of the node's training rows that have its label, if that is recorded."""
        label = self.label_index(node)
        return None if label is None else self.rates.label_share(node, label)

    def tally(self, node: Node) -> str:
        """Return `6 of 8 rows agree`: how many of the node's training rows have its label."""
        label = self.label_index(node)
        if label is None or not node.counts or not node.rows:
            return ""
        rows = counted(node.rows, "unweighted row" if self.rates.is_weighted else "row")
        return f"{node.counts[label]:,.0f} of {rows} agree"

    def for_alike_nodes(self, describe: Callable[[Node], T]) -> Callable[[Node], T]:
        """Return `describe` with a cache, which nodes with the same statistics share.

        Most nodes of a large tree are small, and have the same few counts.
        """
        if self.rates.is_weighted or self.rates.has_totals:  # which are recorded by node
            return describe
        described: dict[object, T] = {}

        def cached(node: Node) -> T:
            key = node.value, node.rows, node.counts, node.impurity, node.override, node.pooled
            if (found := described.get((key, node.is_leaf))) is None:
                found = described[key, node.is_leaf] = describe(node)
            return found

        return cached

    def mark(self, node: Node) -> str:
        """Return the word for a leaf whose prediction does not come from its own rows, or ""."""
        if node.override is not None:
            return OVERRIDDEN
        return POOLED if node.pooled else ""

    @cached_property
    def is_smoothed(self) -> bool:
        """Whether a leaf that is not pooled shows a probability other than its training rate."""
        for node in self.tree.nodes.values():
            if node.is_leaf and not node.pooled and (label := self.label_index(node)) is not None:
                rate, probability = self.rates.label_share(node, label), node.value[label]
                is_moved = rate is not None and rate != probability
                if is_moved and percent(rate or 0.0) != percent(probability):
                    return True
        return False

    def spread(self, node: Node) -> str:
        """Return `± x`, the standard deviation of the node's training rows, or "" if unknown."""
        variance = self.rates.variance(node)
        if variance is None or self.is_additive or (node.rows or 0) < 2:
            return ""
        return f"± {rounded_number(math.sqrt(variance), self._unit, 3)}"

    @property
    def label_sizes(self) -> Sequence[float]:
        """How common each label is in training. All trees of an ensemble use the first's rows."""
        root = self.model.trees[0].root
        sizes = root.counts or (root.value if self.has_labels else None)
        return sizes or [1.0] * len(self.label_texts)

    @staticmethod
    def ranked(sizes: Sequence[float]) -> list[int]:
        """Return the labels' positions, largest size first.

        Two labels keep their order, so that every bar reads the same way.
        """
        labels = range(len(sizes))
        if len(sizes) <= 2:
            return list(labels)
        return sorted(labels, key=lambda label: -sizes[label])

    @property
    def scored_label(self) -> int | None:
        """The label whose score this boosted tree adds to. None unless there is exactly one."""
        if not (self.is_additive and self.output.is_classifier) or len(self.tree.root.value) > 1:
            return None
        return 1 if self.output.link is Link.SIGMOID else self.tree.score_index or 0

    @property
    def heading(self) -> str:
        """A title that says which tree this is and what it predicts."""
        target, n_trees = visible(self.output.name), len(self.model.trees)
        which = f"Tree {self.number} (of 0 to {n_trees - 1})" if n_trees > 1 else "Tree"
        if not self.is_additive:
            return f"{which} for {target}"
        if self.scored_label is not None:
            target += f" = {self.label_texts[self.scored_label]}"
        return f"{which}, adding to the score of {target}"

    def size(self, n_leaves: int) -> str:
        """Return the tree's rows, leaves and depth in words. `n_leaves` counts the leaves shown."""
        tree = self.tree
        rows = [] if tree.root.rows is None else [counted(tree.root.rows, "training row")]
        return ", ".join([*rows, counted(n_leaves, "leaf", "leaves"), f"depth {tree.depth:,}"])
