"""Words the report's section on how good the model is: scores, mistakes and cut-offs."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from treecc._support.text import counted, fine_percent, percent, visible
from treecc.backends.diagram.charts import charts_of
from treecc.backends.diagram.outline import Outline
from treecc.explain.evidence import (
    MIN_ROWS_TO_ESTIMATE,
    as_rate,
    interval_text,
    leads_with_catch,
    rated_label,
    suggested_cutoff,
)
from treecc.explain.units import rounded_number
from treecc.ir import HeldOut
from treecc.ir.held_out import TEST_TABLE, Catch

_LABELS_IN_MATRIX = 24

Matrix = Sequence[Sequence[float]]  # by true and then by predicted label


class HeadlineScore(NamedTuple):
    figure: str
    meaning: str
    length: float  # of its bar, from 0 to 1
    interval: str = ""
    is_baseline: bool = False


class ConfusionRow(NamedTuple):
    label: str
    cells: list[tuple[int, float]]  # the rows, and their share of this label's
    recall: str


class CutoffLine(NamedTuple):
    cutoff: str
    is_in_force: bool
    share: str
    rows: str
    recall: str
    precision: str
    cost: str


class Quality:
    """What is known of a model's accuracy. Users' text in it is not yet escaped."""

    def __init__(self, outline: Outline) -> None:
        self._outline, self._model = outline, outline.model
        self._held_out, self._labels = self._model.held_out, outline.label_texts
        self.is_held_out = self._held_out is not None
        self.has_costs = bool(self._model.output.costs)
        self.charts = charts_of(self._model)

    @property
    def too_few_rows(self) -> str:
        """The number of training rows in words, if they are too few to hold any out."""
        origin = self._model.origin
        if origin.checked is not None or not origin.rows or origin.rows >= MIN_ROWS_TO_ESTIMATE:
            return ""
        return counted(origin.rows, "row")

    @cached_property
    def scores(self) -> list[HeadlineScore]:
        """The figures that the section opens with."""
        held_out = self._held_out
        if held_out is None:
            return self._training_scores()
        if not self._model.output.is_classifier:
            return self._error_scores(held_out)
        if held_out.catch and leads_with_catch(self._model):
            return self._catch_scores(held_out.catch)
        interval = interval_text(held_out.intervals.get("accuracy"))
        rows = "rows that it had not seen"
        return self._accuracy_scores(held_out.accuracy, held_out.baseline, rows, interval)

    @property
    def remarks(self) -> list[str]:
        """The sentences that follow the scores."""
        held_out = self._held_out
        if held_out is None:
            if self._model.origin.teacher is not None:
                return list(self._teacher_remarks())
            flattering = "These figures are from the training rows, so they flatter the model."
            return [flattering] if self.scores else []
        if self._model.output.is_classifier:
            return [*self._class_remarks(held_out), _method(held_out)]
        return [*self._error_remarks(held_out), _method(held_out)]

    @cached_property
    def confusion(self) -> list[ConfusionRow]:
        """The confusion matrix, largest label first. Very many small labels are joined."""
        counts, weights = self._matrices
        ranked = self._outline.ranked([sum(row) for row in counts])
        groups = [(self._labels[label], [label]) for label in ranked]
        if len(rest := ranked[_LABELS_IN_MATRIX - 1 :]) > 1:
            groups[_LABELS_IN_MATRIX - 1 :] = [(f"{len(rest):,} others", rest)]
        rows = []
        for text, true in groups:
            cells = [round(sum(counts[t][p] for t in true for p in given)) for _, given in groups]
            shares = [(cell, cell / (sum(cells) or 1)) for cell in cells]
            recall = ""
            if weights and (total := sum(sum(weights[label]) for label in true)):
                recall = percent(sum(weights[label][label] for label in true) / total)
            rows.append(ConfusionRow(text, shares, recall))
        return rows

    @property
    def is_weighted(self) -> bool:
        """Whether the percentages are weighted, and so differ from the counts beside them."""
        if self._held_out is None:
            return self._outline.rates.is_weighted
        return self._held_out.weight is not None

    @property
    def label(self) -> str:
        """The label that the catch and the cut-offs are about."""
        return self._labels[self._held_out.label or 0] if self._held_out else ""

    @property
    def cutoffs(self) -> list[CutoffLine]:
        """The rows of the cut-off table, from the highest cut-off down."""
        if self._held_out is None:
            return []
        cutoffs = self._model.output.cutoffs
        in_force = cutoffs[self._held_out.label or 0] if cutoffs else None
        # Between two of this model's probabilities, the folds' models may have none.
        by_rows = {row.rows: row for row in self._held_out.cutoffs if row.rows}
        by_rows |= {row.rows: row for row in self._held_out.cutoffs if row.cutoff == in_force}
        return [
            CutoffLine(
                cutoff=str(row.cutoff),
                is_in_force=row.cutoff == in_force,
                share=fine_percent(row.share),
                rows=f"{row.rows:,}",
                recall=fine_percent(row.recall or 0.0),
                precision=fine_percent(row.precision or 0.0),
                cost=f"{row.cost:.3f}",
            )
            for _, row in sorted(by_rows.items())
        ]

    @cached_property
    def _matrices(self) -> tuple[Matrix, Matrix]:
        """The confusion matrix in rows and in weights. Either is empty if it is not recorded."""
        held_out, rates = self._held_out, self._outline.rates
        if held_out is None:
            return self._training_matrices()
        # Formats 1 and 2 kept only the counts, and no intervals.
        lacks_weights = rates.is_weighted and not held_out.intervals
        weights = held_out.weighted_confusion or (() if lacks_weights else held_out.confusion)
        return held_out.confusion, weights

    def _training_matrices(self) -> tuple[Matrix, Matrix]:
        """Return `_matrices` for the training rows, which a single tree's leaves count."""
        outline, size = self._outline, len(self._labels)
        # A tree that imitates a model counts that model's answers, not what really happened.
        if not (size and self._model.is_single_tree) or self._model.origin.teacher is not None:
            return (), ()
        counts, weights = ([[0.0] * size for _ in range(size)] for _ in range(2))
        for leaf in outline.tree.nodes.values():
            if leaf.is_leaf and leaf.rows != 0:
                answer, leaf_weights = outline.label_index(leaf), outline.rates.label_weights(leaf)
                if answer is None or not leaf.counts or not leaf_weights:
                    return (), ()
                for label in range(size):
                    counts[label][answer] += leaf.counts[label]
                    weights[label][answer] += leaf_weights[label]
        return (counts, weights) if any(map(any, weights)) else ((), ())

    def _training_scores(self) -> list[HeadlineScore]:
        """Return the accuracy on the training rows and its baseline, if the leaves record them."""
        _, weights = self._matrices
        if not weights:
            return []
        totals = list(map(sum, weights))
        accuracy = sum(row[label] for label, row in enumerate(weights)) / sum(totals)
        return self._accuracy_scores(accuracy, max(totals) / sum(totals), "its own training rows")

    def _accuracy_scores(
        self, accuracy: float | None, baseline: float | None, rows: str, interval: str = ""
    ) -> list[HeadlineScore]:
        """Return the accuracy, and that of always giving the commonest label, where known."""
        scores = []
        if accuracy is not None:
            scores.append(HeadlineScore(f"{accuracy:.1%}", f"right on {rows}", accuracy, interval))
        if baseline is not None:
            meaning = f"right by always answering {self._commonest}"
            scores.append(HeadlineScore(f"{baseline:.1%}", meaning, baseline, is_baseline=True))
        return scores

    @property
    def _commonest(self) -> str:
        """The commonest label as text, or words that stand for it if it is not recorded."""
        totals = list(map(sum, self._matrices[1]))
        return self._labels[totals.index(max(totals))] if totals else "the commonest label"

    def _catch_scores(self, catch: Catch) -> list[HeadlineScore]:
        """Return the recall and the precision, and the label's rate to compare that with."""
        label, flagged = self.label, fine_percent(catch.flagged)
        meanings = (
            (
                catch.recall,
                f"of the {label} rows are caught, by flagging {flagged} of all rows",
            ),
            (catch.precision, f"of the flagged rows are {label}"),
        )
        scores = [
            HeadlineScore(
                fine_percent(rate.value),
                meaning,
                rate.value,
                interval_text(as_rate(rate).interval()),
            )
            for rate, meaning in meanings
            if rate
        ]
        meaning = f"of all rows are {label}"
        return [*scores, HeadlineScore(fine_percent(catch.rate), meaning, catch.rate, "", True)]

    def _class_remarks(self, held_out: HeldOut) -> Iterator[str]:
        """Yield a classifier's held-out scores that are not in the headline, as sentences."""
        accuracy, baseline = held_out.accuracy, held_out.baseline
        if accuracy is not None and baseline is not None:
            if leads_with_catch(self._model):
                yield (
                    f"It is right on {accuracy:.1%} of rows. Always answering {self._commonest} "
                    f"is right on {baseline:.1%}."
                )
            elif accuracy <= baseline:
                yield "By accuracy alone, the model is no better than that."
        if row := suggested_cutoff(self._model):
            yield (
                f"It never answers {self.label}. With a cut-off of {row.cutoff}, it would catch "
                f"{percent(row.recall or 0.0)} by flagging {percent(row.share)} of rows."
            )
        elif not leads_with_catch(self._model):
            yield from self._recall_remarks()
        if held_out.auc is not None and len(self._labels) == 2:
            bounds = held_out.intervals.get("auc")
            interval = f"; 95% interval {interval_text(bounds)}" if bounds else ""
            yield (
                f"Given one row that is {self._labels[self._model.positive_index]} and one that is "
                f"not, it ranks them rightly {held_out.auc:.1%} of the time (AUC{interval})."
            )

    def _recall_remarks(self) -> Iterator[str]:
        """Yield the rated label's recall and precision in plain words."""
        label, (_, weights) = rated_label(self._model), self._matrices
        if not weights or label is None:
            return
        text, right = self._labels[label], weights[label][label]
        actual, answered = sum(weights[label]), sum(row[label] for row in weights)
        if actual and answered:
            catch = self._held_out.catch if self._held_out and self.label == text else None
            # The matrix leaves out a test table's rows whose label the model does not know.
            precision = catch.precision.value if catch and catch.precision else right / answered
            yield (
                f"It finds {percent(right / actual)} of the rows that are {text}. "
                f"When it answers {text}, it is right {percent(precision)} of the time."
            )
        elif actual:
            yield f"It never answers {text}."

    def _error_scores(self, held_out: HeldOut) -> list[HeadlineScore]:
        """Return the RMSE of the model, and that of always answering the mean."""
        rmse, r2 = held_out.rmse, held_out.r2
        if rmse is None or r2 is None or r2 >= 1:
            return []
        baseline = rmse / math.sqrt(1 - r2)  # R² compares the two errors' squares
        longest = max(rmse, baseline) or 1.0
        figure = partial(rounded_number, unit=self._model.output.unit, digits=3)
        interval = " to ".join(map(figure, held_out.intervals.get("rmse", ())))
        meaning = "typical error on rows that it had not seen"
        return [
            HeadlineScore(figure(rmse), meaning, rmse / longest, interval),
            HeadlineScore(
                figure(baseline), "by always answering the mean", baseline / longest, "", True
            ),
        ]

    def _error_remarks(self, held_out: HeldOut) -> Iterator[str]:
        """Yield sentences on a regression's held-out errors and R²."""
        if self.scores:
            yield "The typical error is the root mean square, which stresses large misses."
        if held_out.mae is not None:
            error = rounded_number(held_out.mae, self._model.output.unit, 3)
            yield f"On average, it is off by {error}."
        if held_out.r2 is not None and held_out.r2 > 0:
            yield f"It explains {percent(held_out.r2)} of the variation (R²)."
        elif held_out.r2 is not None:
            yield "It is no better than always answering the mean."

    def _teacher_remarks(self) -> Iterator[str]:
        """Yield a sentence on how well the model imitates its teacher, if it had one."""
        origin = self._model.origin
        if origin.teacher_agreement is not None:
            share = percent(origin.teacher_agreement)
            yield f"It gives the same answer as its teacher on {share} of held-out rows."
        if origin.teacher_r2 is not None:
            share = percent(origin.teacher_r2)
            yield f"It explains {share} of the variation in its teacher's answers on held-out rows."


def _method(held_out: HeldOut) -> str:
    """Return sentences on how the figures were measured, and which models they are of."""
    text = f"Measured by {visible(held_out.method)}, on {counted(held_out.rows, 'row')}."
    if held_out.method != TEST_TABLE:
        text += (
            " This model was trained on all the rows, so these figures are of other models, "
            "trained in the same way without the rows that they scored."
        )
    if held_out.weight is not None:
        text += f" They are weighted by {visible(held_out.weight)}; counts of rows are not."
    return text
