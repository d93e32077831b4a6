"""A scorecard as a reader sees it: its items, their lines and points, and what a total means.

Every target that shows a scorecard, or gives its reasons, works from this one description.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treecc._support.text import counted, series, value_text, visible
from treecc.errors import TreeccError, option, option_name
from treecc.explain.conditions import MISSING, Condition, Path, condition_words, leaf_paths
from treecc.explain.routes import Routes
from treecc.explain.sizes import scorecard_size
from treecc.explain.user_settings import settings_notes
from treecc.ir import ModelIR, Tree
from treecc.ir.scorecard import Scorecard

REASON_SEPARATOR = "; "
NO_REASON = "no item counts against this row"
NO_REASON_FOR_NUMBER = "no item changes the base"

_MAX_TOTALS = 14
_MAX_LOG_ODDS = 7.0  # the table of totals stops at these odds, about 1,000 to 1


class ItemLine(NamedTuple):
    """One leaf of an item."""

    leaf: int
    condition: str
    points: tuple[float, ...]  # one number, or with several classes one for each
    rows: int | None  # of the training table


class Item(NamedTuple):
    """One tree of a scorecard. Every row meets exactly one of its lines."""

    name: str  # the columns that it tests
    lines: list[ItemLine]


class Reason(NamedTuple):
    """What a row is told if it reaches a leaf."""

    item: int
    leaf: int
    points: float  # lost against the item's best; for a number, added or taken away
    text: str


class Total(NamedTuple):
    """A row of the table from totals to answers."""

    points: int
    probability: float  # of the label that the odds are against
    answer: str


def scale_of(model: ModelIR, asked: str) -> Scorecard:
    """Return a scorecard's scale. For any other model, raise an error that names `asked`."""
    if model.output.scorecard is None:
        trained = option("algorithm", "scorecard")
        raise TreeccError(f"{asked} needs a scorecard, which is trained with {trained}")
    return model.output.scorecard


def check_shown_whole(tree: int, max_depth: int | None = None) -> None:
    """Refuse the options that show only part of a model: every item is needed to score a row."""
    if tree or max_depth is not None:
        name = option_name("tree" if tree else "max_depth")
        raise TreeccError(f"a scorecard is always shown whole; drop {name}")


def has_ranked_reasons(model: ModelIR) -> bool:
    """Return whether the model is a scorecard with one total, so its lines can be ranked."""
    return model.output.scorecard is not None and model.output.n_scores == 1


class ScorecardView:
    """A scorecard's contents in words and figures. Users' text in it is not yet escaped."""

    def __init__(self, model: ModelIR, *, all_routes: bool = False, in_ascii: bool = True) -> None:
        self.model, self.scale = model, scale_of(model, "a table of points")
        self._all_routes, self._in_ascii = all_routes, in_ascii
        self._labels = [visible(text) for text in model.output.label_texts]

    @cached_property
    def items(self) -> list[Item]:
        """An item for each tree. Its name is followed by a number if an earlier one has it too."""
        items, seen = [], Counter[str]()
        for tree in self.model.trees:
            tested = dict.fromkeys(node.feature for node in tree.nodes.values() if node.feature)
            name = series([visible(column) for column in tested] or ["every row"], "and")
            seen[name] += 1
            routes = self._routes(tree)
            lines = [
                ItemLine(leaf.id, _rule(routes, path), leaf.value, leaf.rows)
                for leaf, path in routes.leaves()
            ]
            items.append(Item(name if seen[name] == 1 else f"{name} ({seen[name]})", lines))
        return items

    @property
    def heading(self) -> str:
        return f"Scorecard for {visible(self.model.output.name)}"

    @property
    def caption(self) -> str:
        rows = self.model.trees[0].root.rows
        size = scorecard_size(self.model)
        return size if rows is None else f"{counted(rows, 'training row')}, {size}"

    @property
    def point_headings(self) -> list[str]:
        """The headings of the columns of points."""
        return ["Points"] if self.model.output.n_scores == 1 else self._labels

    @property
    def instruction(self) -> str:
        """How to score a row by hand."""
        output = self.model.output
        adding = "Start from the base, and add the points of one line from each item."
        if not output.is_classifier:
            return f"{adding} The total is the predicted {visible(output.name)}."
        if self.scale.against is not None:
            return f"{adding} More points make '{self.risk_label}' less likely."
        if output.cutoffs or output.costs:
            return f"{adding} Each label has its own total."
        return f"{adding} The label with the highest total is the answer, or the first of equals."

    @property
    def risk_label(self) -> str:
        """With two labels, the one that points count against."""
        return self._labels[self.scale.against or 0]

    @cached_property
    def most_points(self) -> float:
        """The largest number of points, either way, on any line."""
        lines = (line for item in self.items for line in item.lines)
        return max(abs(points) for line in lines for points in line.points)

    def points_text(self, points: float) -> str:
        """Return points with the decimals that the scorecard needs, the same for all of them."""
        return f"{points:,.{self.decimals}f}"

    def points_texts(self, points: Sequence[float]) -> list[str]:
        return [self.points_text(number) for number in points]

    @cached_property
    def decision(self) -> str:
        """With two labels, the totals that get each answer. Otherwise empty."""
        cut = self.model.output.points_cut
        if cut is None:
            return ""
        below, reached = self._labels[cut.below], self._labels[cut.reached]
        lowest, highest = self._total_range
        if lowest < cut.total <= highest:
            return (
                f"The answer is '{reached}' from {cut.total:,} points up, and otherwise '{below}'."
            )
        answer = reached if cut.total <= lowest else below
        return f"Every total, from {lowest:,} to {highest:,}, gets the answer '{answer}'."

    @cached_property
    def totals(self) -> list[Total]:
        """With two labels: round totals, and those on either side of the cut. Otherwise empty."""
        cut = self.model.output.points_cut
        if cut is None or self.scale.doubling is None:
            return []
        lowest, highest = self._total_range
        ends = sorted(map(self.scale.total_of, (-_MAX_LOG_ODDS, _MAX_LOG_ODDS)))
        low, high = max(lowest, math.floor(ends[0])), min(highest, math.ceil(ends[1]))
        doubling = max(1, round(self.scale.doubling))
        step = doubling * max(1, math.ceil((high - low) / doubling / (_MAX_TOTALS - 4)))
        first = low + (self.scale.points - low) % step  # so that the steps meet the scale's points
        listed = {lowest, highest, *range(first, high, step)}
        if lowest < cut.total <= highest:
            listed |= {cut.total - 1, cut.total}
        return [self._total(points) for points in sorted(listed)]

    @property
    def notes(self) -> list[str]:
        """Sentences on the scale, on values that no line names, and on the user's settings."""
        rules = [
            self._routes(tree).general_rule(node for node in tree.nodes.values() if node.feature)
            for tree in self.model.trees
        ]
        # The items' sentences differ in which values they name, and the longest covers the others.
        general_rule = max(rules, key=len)
        return [*self._scale_notes, *filter(None, [general_rule]), *settings_notes(self.model)]

    @cached_property
    def reasons(self) -> list[Reason]:
        """The leaves that cost a row points, costliest first. A row's reasons are in this order.

        If the target is a number, no line is the best, so every leaf with points is a reason.
        """
        if not has_ranked_reasons(self.model):
            raise TreeccError(
                "reasons are ranked by the points lost, which needs two classes or a number, but "
                f"{self.model.output.name!r} has {len(self._labels):,} classes"
            )
        reasons = []
        for item, tree in enumerate(self.model.trees):
            paths = list(leaf_paths(self.model, tree, short=False))
            best = max(leaf.value[0] for leaf, _ in paths)
            for leaf, path in paths:
                points = best - leaf.value[0] if self.model.output.is_classifier else leaf.value[0]
                if points:
                    reasons.append(Reason(item, leaf.id, points, self._reason_text(points, path)))
        return sorted(reasons, key=lambda reason: -abs(reason.points))

    def reasons_of(self, leaves: NDArray[Any]) -> list[str]:
        """Return each row's reasons as one text, given its leaf in each item as (rows, items)."""
        by_row: list[list[str]] = [[] for _ in range(len(leaves))]
        for reason in self.reasons:
            for row in np.flatnonzero(leaves[:, reason.item] == reason.leaf).tolist():
                by_row[row].append(reason.text)
        return [REASON_SEPARATOR.join(texts) or self.no_reason for texts in by_row]

    @property
    def no_reason(self) -> str:
        """What a row is told if it reaches none of the leaves in `reasons`."""
        return NO_REASON if self.model.output.is_classifier else NO_REASON_FOR_NUMBER

    def _reason_text(self, points: float, path: Path) -> str:
        # The fixed first word keeps a spreadsheet from reading a column's name as a formula.
        if self.model.output.is_classifier:
            effect = f"lost {counted(int(points), 'point')}"
        else:
            effect = f"{'gained' if points > 0 else 'lost'} {self.points_text(abs(points))}"
        return f"{effect} because {' and '.join(map(_clause, path.values()))}"

    def _routes(self, tree: Tree) -> Routes:
        return Routes(self.model, tree, all_routes=self._all_routes, in_ascii=self._in_ascii)

    @cached_property
    def decimals(self) -> int:
        """The decimal places that the scorecard's points need."""
        numbers = [*self.model.base_points]
        numbers += (points for item in self.items for line in item.lines for points in line.points)
        return max(_decimals_of(number) for number in numbers)

    @property
    def _scale_notes(self) -> list[str]:
        """Sentences on what points mean. A number needs none."""
        scale = self.scale
        if scale.doubling is None:
            return []
        odds, doubling = f"{scale.odds:.12g}", f"{scale.doubling:.12g}"
        if scale.against is None:
            return [f"A label that leads another by {doubling} points is twice as likely."]
        offset = f"{'-' if scale.points >= 0 else '+'} {abs(scale.points)}"
        return [
            f"At {scale.points:,} points the odds against '{self.risk_label}' are {odds} to 1, "
            f"and every {doubling} more double them.",
            f"Its probability is 1 / (1 + {odds} * 2^((total {offset}) / {doubling})).",
        ]

    @cached_property
    def _total_range(self) -> tuple[int, int]:
        """The total with the lowest line of every item, and that with the highest."""
        by_item = [[line.points[0] for line in item.lines] for item in self.items]
        base = self.model.base_points[0]
        return round(base + sum(map(min, by_item))), round(base + sum(map(max, by_item)))

    def _total(self, points: int) -> Total:
        """Return the probability and the answer that a total gets."""
        output, scores = self.model.output, [self.scale.score_of(points)]
        probability = output.probabilities(scores)[self.scale.against or 0]
        return Total(points, probability, self._labels[output.label_index(scores)])


def probability_text(probability: float) -> str:
    """Return a percentage with one decimal, which is never 0% or 100%."""
    if probability < 0.0005:
        return "<0.1%"
    return ">99.9%" if probability >= 0.9995 else f"{probability:.1%}"


def _rule(routes: Routes, path: Path) -> str:
    """Return a line's condition. A lone term needs none of the brackets that it has beside AND."""
    if len(path) != 1:
        return routes.rule(path) if path else "always"
    (condition,) = path.values()
    term = routes.term(condition)
    is_bracketed = term.endswith((" or missing)", " or unseen)"))
    return term[1:-1] if is_bracketed else term


def _decimals_of(number: float) -> int:
    """Count the decimal places of the shortest text that reads back as `number`."""
    return max(0, -int(Decimal(repr(number)).normalize().as_tuple().exponent))


def _clause(condition: Condition) -> str:
    """Return words that are true of every value that meets the condition, even a missing one."""
    values, feature = condition.values, condition.feature
    subject = f"{visible(feature.name)} is"
    passing = [value_text(value) for value in condition.passing()]
    excluded = [value_text(value) for value in feature.in_order(values.excluded)]
    # Describe a set that takes new values by what it excludes, unless that list is much longer.
    if values.unseen and 0 < len(excluded) <= len(passing) + 1:
        return f"{subject} {'not' if len(excluded) == 1 else 'neither'} {series(excluded, 'nor')}"
    others = [MISSING] if values.missing else []
    if values.unseen:
        others.append("new")
    if not (values.intervals or passing):
        return f"{subject} {' or '.join(others)}"
    known = condition_words(condition) if values.intervals else series(passing, "or")
    return f"{subject} {known} (or {' or '.join(others)})" if others else f"{subject} {known}"
