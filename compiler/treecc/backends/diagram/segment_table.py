"""Builds the report's table of segments: each leaf's rule, answer and rates."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from treecc._support.text import counted, fine_percent, percent, visible
from treecc.backends.diagram.outline import Outline
from treecc.explain.conditions import Path
from treecc.explain.evidence import as_rate, rated_label
from treecc.explain.rates import Z_OF_INTERVALS, Rate
from treecc.explain.routes import largest_leaves
from treecc.explain.user_settings import has_class_weights
from treecc.ir import Node
from treecc.ir.held_out import TEST_TABLE

_MAX_TERM = 2_000  # characters


class HeldOutCell(NamedTuple):
    rate: str
    interval: str
    rows: str
    predicted: str  # for those rows, if other trees scored them
    differs: bool  # from the training rate, by more than chance explains


class Segment(NamedTuple):
    leaf: Node
    terms: list[str]
    answer: str
    mark: str
    figure: str  # the probability, or the spread of a mean
    length: float  # of its bar, from 0 to 1
    colour: str
    training_rate: str
    tally: str  # the real rows behind that rate
    held_out: HeldOutCell | None
    share: str  # of all training rows


class SegmentTable:
    """The segments of a single tree. Users' text in it is not yet escaped."""

    def __init__(self, outline: Outline) -> None:
        self._outline, self._model = outline, outline.model
        self._label = rated_label(self._model)
        self.is_classifier = self._model.output.is_classifier
        self.is_weighted = outline.rates.is_weighted
        self.n_leaves = outline.tree.n_leaves - len(outline.routes.unused_leaves)
        self._figure = fine_percent if self.is_classifier else outline.figure

    @cached_property
    def rows(self) -> list[Segment]:
        """The segments in order; only the largest, if there are very many.

        A tree of an ensemble decides nothing by itself, so it has none.
        """
        if not self._model.is_single_tree:
            return []
        largest = largest_leaves(self._model, 0)
        reached = self._outline.routes.leaves(self._outline.tree.ancestors(largest))
        paths = {leaf.id: path for leaf, path in reached}
        segments = [self._segment(leaf, paths[leaf.id]) for leaf in largest]
        if self.is_classifier and self._label is None:
            return segments
        return sorted(segments, key=lambda segment: (segment.leaf.rows == 0, -segment.length))

    @property
    def has_held_out(self) -> bool:
        return any(segment.held_out for segment in self.rows)

    @property
    def rate_name(self) -> str:
        """What the rates are rates of, to stand beside one."""
        if not self.is_classifier:
            return "mean"
        return "right" if self._label is None else self._outline.label_texts[self._label]

    @property
    def figure_heading(self) -> str:
        if not self.is_classifier:
            return "Against the other segments"
        heading = "Probability" if self._label is None else f"Probability of {self.rate_name}"
        return f"{heading}, with class weights" if has_class_weights(self._model) else heading

    @property
    def ranking(self) -> str:
        """A sentence on the order of the segments."""
        if not self.is_classifier:
            return f"Highest {visible(self._model.output.name)} first."
        if self._label is None:
            return "Largest first."
        order = f"Likeliest to be {self.rate_name} first"
        overall = self._outline.rates.label_share(self._outline.tree.root, self._label)
        if overall is None:
            return f"{order}."
        return f"{order}; of all training rows, {percent(overall)} were."

    def notes(self) -> Iterator[str]:
        """Yield the sentences that explain the table's figures and marks."""
        model, held_out = self._model, self._model.held_out
        if self.is_weighted:
            yield "The counts of rows below the weighted figures are real rows, unweighted."
        if self._outline.is_smoothed and not has_class_weights(model):
            yield (
                "A probability can differ from the rate beside it, since the model does not trust "
                "a few rows fully."
            )
        if any(segment.leaf.pooled for segment in self.rows):
            yield (
                "A pooled leaf shares its prediction with its neighbours, because its own rows "
                "went against the direction of a monotone column."
            )
        if held_out is None or not self.has_held_out:
            return
        if held_out.method != TEST_TABLE:
            yield (
                "This tree has seen every row, so the held-out figures come from the other trees. "
                "A held-out row counts towards the segments whose prediction is nearest to the one "
                "that it got. Their figure is marked only if it also misses what those trees "
                "predicted. To test each segment on its own rows, build with --test."
            )
        yield (
            "A held-out figure has its 95% interval below it. ≠ marks one that differs from "
            "training's at that level, which chance alone does for up to one segment in twenty."
        )

    def _segment(self, leaf: Node, path: Path) -> Segment:
        """Return the table's row for a leaf, given the conditions that lead to it."""
        outline = self._outline
        label = outline.label_index(leaf) if self._label is None else self._label
        tally = "" if leaf.rows is None else counted(leaf.rows, "row")
        if label is None:
            low, high = outline.leaf_range
            length = (outline.numbers(leaf)[0] - low) / (high - low) if high > low else 1.0
            figure, colour = outline.spread(leaf), outline.colours(leaf)[0]
            trained = outline.rates.mean(leaf)
        else:
            length, colour = leaf.value[label], outline.label_colours[label]
            figure = percent(length)
            trained = outline.rates.label_rate(leaf, label)
            if leaf.counts and leaf.rows:
                tally = f"{leaf.counts[label]:,.0f} of {tally}"
        terms = [outline.routes.term(condition) for condition in path.values()]
        share = outline.rates.share(leaf)
        return Segment(
            leaf=leaf,
            terms=[term if len(term) <= _MAX_TERM else f"{term[:_MAX_TERM]}…" for term in terms],
            answer=outline.text(leaf),
            mark=outline.mark(leaf),
            figure=figure,
            length=length,
            colour=colour,
            training_rate=self._figure(trained.value) if trained else "",
            tally=tally,
            held_out=self._held_out_cell(leaf, trained),
            share="" if share is None else percent(share),
        )

    def _held_out_cell(self, leaf: Node, trained: Rate | None) -> HeldOutCell | None:
        """Return a leaf's held-out figures, or None if it has none. `trained` is its own rate."""
        held_out = self._model.held_out
        if held_out is None or leaf.id not in held_out.segments:
            return None
        band = held_out.segments[leaf.id]
        rate, predicted = as_rate(band.actual), band.predicted
        if self._label != held_out.segments_label:  # the positive label was changed since
            if len(self._outline.label_texts) != 2:
                return None
            rate, predicted = rate._replace(value=1 - rate.value), 1 - predicted
        is_of_other_trees = held_out.method != TEST_TABLE
        differs = trained is not None and rate.differs_from(trained, Z_OF_INTERVALS)
        if trained is not None and differs and is_of_other_trees:
            # A fold's tree that only draws its lines elsewhere says nothing against this leaf.
            differs = rate.differs_from(trained._replace(value=predicted), Z_OF_INTERVALS)
        return HeldOutCell(
            rate=self._figure(rate.value),
            interval=" to ".join(map(self._figure, rate.interval() or ())),
            rows=counted(band.actual.rows, "row"),
            predicted=self._figure(predicted) if is_of_other_trees else "",
            differs=differs,
        )
