"""What the report says before it shows the tree: how good the model is, and what matters."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from treecc._support.text import amount, counted, percent, series, visible
from treecc.backends.diagram.outline import Outline
from treecc.explain.conditions import Path
from treecc.explain.importance import feature_importances
from treecc.explain.steering import OVERRIDDEN, has_class_weights, steering_notes
from treecc.ir import HeldOut, Node, Origin

_LABELS_NAMED = 5
_LABELS_IN_MATRIX = 24
_MAX_SEGMENTS = 500
_MAX_RULE = 2_000  # characters

Matrix = Sequence[Sequence[int]]


class Score(NamedTuple):
    figure: str
    meaning: str
    length: float  # of its bar, from 0 to 1


class Quality(NamedTuple):
    scores: list[Score]  # the model's and then the baseline's
    remarks: list[str]
    confusion: Matrix = ()
    is_held_out: bool = True


class ConfusionRow(NamedTuple):
    label: str
    cells: list[tuple[int, float]]  # the rows, and their share of this label's
    recall: str


class Segment(NamedTuple):
    leaf: Node
    terms: list[str]
    answer: str
    mark: str
    figure: str  # the probability, or the spread of a mean
    tally: str
    length: float  # of its bar, from 0 to 1
    colour: str
    share: str  # of all training rows


class Findings:
    """Users' text in these is fit to show, but not yet escaped."""

    def __init__(self, outline: Outline) -> None:
        self._outline, self._model = outline, outline.model
        self._labels = outline.label_texts
        self.target = visible(self._model.output.name)
        self.is_classifier = self._model.output.is_classifier
        self.steering = steering_notes(self._model)
        self._importances = feature_importances(self._model)
        self.importance_basis = self._importances.basis

    @property
    def introduction(self) -> str:
        model, labels = self._model, self._labels
        if len(model.trees) == 1:
            maker = "One decision tree"
        elif self._outline.is_additive:
            maker = f"A sum of {len(model.trees):,} boosted trees"
        else:
            maker = f"A forest of {len(model.trees):,} trees"
        if not labels:
            answers = "a number"
        elif len(labels) <= _LABELS_NAMED:
            answers = series(labels, "or")
        else:
            answers = f"one of {len(labels):,} labels"
        columns = counted(len(model.tested_features), "column")
        rows = model.origin.rows or self._outline.tree.root.rows
        trained = f" It was trained on {counted(rows, 'row')}." if isinstance(rows, int) else ""
        return f"{maker} answers {answers}, from {columns}.{trained}"

    @property
    def teamwork(self) -> str:
        """What the trees of an ensemble do."""
        return "each add to a score" if self._outline.is_additive else "vote"

    @cached_property
    def quality(self) -> Quality:
        held_out = self._model.held_out
        if held_out is None and self._model.origin.teacher is not None:
            return Quality([], _imitation(self._model.origin), is_held_out=False)
        if held_out is None:
            return self._training_quality()
        method = f"Measured by {visible(held_out.method)}, on {counted(held_out.rows, 'row')}."
        if not self.is_classifier:
            return _regression_quality(held_out, method)
        confusion, remarks = held_out.confusion, []
        accuracy, baseline = held_out.accuracy, held_out.baseline
        if accuracy is not None and baseline is not None and accuracy <= baseline:
            remarks.append("By accuracy alone, the model is no better than that.")
        remarks += self._catch(confusion)
        if held_out.auc is not None and len(self._labels) == 2:
            positive = self._labels[self._model.positive_index]
            remarks.append(
                f"Given one row that is {positive} and one that is not, it ranks them rightly "
                f"{percent(held_out.auc)} of the time (AUC)."
            )
        scores = self._accuracies(accuracy, baseline, confusion, "on rows that it had not seen")
        return Quality(scores, [*remarks, method], confusion)

    @cached_property
    def confusion(self) -> list[ConfusionRow]:
        """The largest labels first. Past some number, the smallest are counted together."""
        matrix = self.quality.confusion
        ranked = self._outline.ranked([sum(row) for row in matrix])
        groups = [(self._labels[label], [label]) for label in ranked]
        if len(rest := ranked[_LABELS_IN_MATRIX - 1 :]) > 1:
            groups[_LABELS_IN_MATRIX - 1 :] = [(f"{len(rest):,} others", rest)]
        rows = []
        for text, true in groups:
            cells = [sum(matrix[t][p] for t in true for p in given) for _, given in groups]
            total, right = sum(cells), sum(matrix[label][label] for label in true)
            shares = [(cell, cell / total if total else 0.0) for cell in cells]
            rows.append(ConfusionRow(text, shares, percent(right / total) if total else ""))
        return rows

    @cached_property
    def rated_label(self) -> int | None:
        """The label by whose probability the segments rank. Among many, only if one was chosen."""
        is_rated = len(self._labels) == 2 or self._model.output.positive is not None
        return self._model.positive_index if is_rated else None

    @property
    def ranking(self) -> str:
        if not self.is_classifier:
            return f"Highest {self.target} first."
        if self.rated_label is None:
            return "Largest first."
        label, root = self._labels[self.rated_label], self._outline.tree.root
        if not (root.counts and root.rows):
            return f"Likeliest to be {label} first."
        overall = percent(root.counts[self.rated_label] / root.rows)
        return f"Likeliest to be {label} first; of all training rows, {overall} were."

    @property
    def figure_heading(self) -> str:
        if not self.is_classifier:
            return "Against the other segments"
        name = "Weighted probability" if has_class_weights(self._model) else "Probability"
        return name if self.rated_label is None else f"{name} of {self._labels[self.rated_label]}"

    @property
    def is_smoothed(self) -> bool:
        is_weighted = has_class_weights(self._model) or "weight" in self._model.origin.options
        return self._outline.is_adjusted and not is_weighted

    @cached_property
    def leaves(self) -> list[Node]:
        """A tree of an ensemble decides nothing by itself, so it has no segments."""
        if not self._model.is_single_tree:
            return []
        tree, unused = self._outline.tree, self._outline.routes.unused_leaves
        return [node for node, _ in tree.preorder() if node.is_leaf and node.id not in unused]

    @cached_property
    def segments(self) -> list[Segment]:
        """Of the largest leaves, if there are very many."""
        largest = heapq.nlargest(_MAX_SEGMENTS, self.leaves, key=lambda leaf: leaf.rows or 0)
        reached = self._outline.routes.leaves(self._outline.tree.ancestors(largest))
        paths = {leaf.id: path for leaf, path in reached}
        segments = [self._segment(leaf, paths[leaf.id]) for leaf in largest]
        if self.is_classifier and self.rated_label is None:
            return segments
        return sorted(segments, key=lambda segment: (segment.leaf.rows == 0, -segment.length))

    @property
    def importances(self) -> list[tuple[str, float, str]]:
        """Each tested column, with the length of its bar and its share."""
        shares = self._importances.shares
        tested = {feature.name for feature in self._model.tested_features}
        most = max(shares.values(), default=0.0) or 1.0
        return [(visible(n), s / most, percent(s)) for n, s in shares.items() if n in tested]

    @property
    def unused_columns(self) -> list[str]:
        tested = {feature.name for feature in self._model.tested_features}
        return [visible(name) for name in self._model.feature_named if name not in tested]

    def _training_quality(self) -> Quality:
        """A single tree's leaves say how it does on its own training rows."""
        outline, size = self._outline, len(self._labels)
        matrix = [[0] * size for _ in range(size)]
        for leaf in self.leaves:
            if not leaf.counts or (answer := outline.label_index(leaf)) is None:
                return Quality([], [], is_held_out=False)
            for label, count in enumerate(leaf.counts):
                matrix[label][answer] += round(count)
        if not (total := sum(map(sum, matrix))):
            return Quality([], [], is_held_out=False)
        accuracy = sum(matrix[label][label] for label in range(size)) / total
        baseline = max(map(sum, matrix)) / total
        scores = self._accuracies(accuracy, baseline, matrix, "on its own training rows")
        caveat = "These figures are from the training rows, so they flatter the model."
        return Quality(scores, [caveat], matrix, is_held_out=False)

    def _accuracies(
        self, accuracy: float | None, baseline: float | None, confusion: Matrix, rows: str
    ) -> list[Score]:
        sizes = [sum(row) for row in confusion]
        commonest = self._labels[sizes.index(max(sizes))] if sizes else "the commonest label"
        meanings = f"right {rows}", f"right by always answering {commonest}"
        return [
            Score(f"{share:.1%}", meaning, share)
            for share, meaning in zip((accuracy, baseline), meanings, strict=True)
            if share is not None
        ]

    def _catch(self, confusion: Matrix) -> Iterator[str]:
        """Recall and precision, in plain words."""
        if not confusion or (label := self.rated_label) is None:
            return
        text, right = self._labels[label], confusion[label][label]
        actual, answered = sum(confusion[label]), sum(row[label] for row in confusion)
        if actual and answered:
            yield (
                f"It finds {percent(right / actual)} of the rows that are {text}. "
                f"When it answers {text}, it is right {percent(right / answered)} of the time."
            )
        elif actual:
            yield f"It never answers {text}."

    def _segment(self, leaf: Node, path: Path) -> Segment:
        outline, all_rows = self._outline, self._outline.tree.root.rows
        label = outline.label_index(leaf) if self.rated_label is None else self.rated_label
        tally = "" if leaf.rows is None else counted(leaf.rows, "row")
        if label is None:
            low, high = outline.leaf_range
            length = (outline.numbers(leaf)[0] - low) / (high - low) if high > low else 1.0
            figure, colour = outline.spread(leaf), outline.colours(leaf)[0]
        else:
            length, colour = leaf.value[label], outline.label_colours[label]
            figure = percent(length)
            tally = f"{leaf.counts[label]:,.0f} of {tally}" if leaf.counts and leaf.rows else tally
        terms = [outline.routes.term(condition) for condition in path.values()]
        terms = [t if len(t) <= _MAX_RULE else f"{t[:_MAX_RULE]}…" for t in terms]
        mark = "" if leaf.override is None else OVERRIDDEN
        share = percent(leaf.rows / all_rows) if leaf.rows is not None and all_rows else ""
        return Segment(leaf, terms, outline.text(leaf), mark, figure, tally, length, colour, share)


def _imitation(origin: Origin) -> list[str]:
    """Such a tree counts its teacher's answers, which say nothing of what really happened."""
    wordings = {
        "teacher_agreement": "It gives the same answer as its teacher on {} of held-out rows.",
        "teacher_r2": "It explains {} of the variation in its teacher's answers on held-out rows.",
    }
    return [
        wording.format(percent(share))
        for key, wording in wordings.items()
        if isinstance(share := getattr(origin, key), float)
    ]


def _regression_quality(held_out: HeldOut, method: str) -> Quality:
    rmse, r2, scores, remarks = held_out.rmse, held_out.r2, [], []
    if rmse is not None and r2 is not None and r2 < 1:
        baseline = rmse / math.sqrt(1 - r2)  # R² compares the two errors' squares
        longest = max(rmse, baseline) or 1.0
        scores = [
            Score(amount(rmse, 3), "typical error on rows that it had not seen", rmse / longest),
            Score(amount(baseline, 3), "by always answering the mean", baseline / longest),
        ]
        remarks.append("The typical error is the root mean square, which stresses large misses.")
    if held_out.mae is not None:
        remarks.append(f"On average, it is off by {amount(held_out.mae, 3)}.")
    if r2 is not None:
        explained = f"It explains {percent(r2)} of the variation (R²)."
        remarks.append(explained if r2 > 0 else "It is no better than always answering the mean.")
    return Quality(scores, [*remarks, method])
