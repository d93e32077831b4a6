"""Writes the formula: it checks that the cells can be read, and then walks the trees."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from treecc.backends.excel.cells import CellTests
from treecc.backends.excel.syntax import (
    MAX_CHARACTERS,
    TooLarge,
    all_of,
    any_of,
    array,
    literal,
    number,
    numbers,
)
from treecc.ir import ModelIR, Node, Tie, Tree, ValueSet
from treecc.lowering import scoring
from treecc.lowering.passes import Preserve, optimise


class CellReference(NamedTuple):
    """Where the formula finds a feature."""

    cell: str
    header_test: str | None = None  # checks the column's name, where its position is a guess


class _Subtree(NamedTuple):
    """A part of a tree that is still to be written."""

    root: Node
    present: frozenset[str]  # the columns that cannot be missing here


class Formula:
    """The formula for a model's prediction, or for the probability of the label at `label`.

    With `returns_points`, it is a scorecard's total instead.
    With `merges`, neighbouring leaves that give the same answer are written as one.
    """

    def __init__(
        self,
        model: ModelIR,
        references: Mapping[str, CellReference],
        label: int | None,
        strict: bool,
        merges: bool,
        returns_points: bool = False,
    ) -> None:
        self._returns_points = returns_points
        self._model, self._references, self._label, self._strict = model, references, label, strict
        self._answers_at_leaves = model.is_single_tree and label is None
        self._preserve: Preserve = "leaves"
        if merges:
            self._preserve = "labels" if self._answers_at_leaves else "probabilities"
        self._cells: dict[str, CellTests] = {}  # of the columns that a test has read so far
        self._n_characters = 0

    def text(self) -> str:
        """Return the formula, without the equals sign at its start."""
        formula = self._answer()
        names = [name for name in self._references if name in self._cells]
        if readable := [term for name in names for term in self._cells[name].readable()]:
            formula = f"IF(NOT({all_of(readable)}),#VALUE!,{formula})"
        header_tests = list(filter(None, (self._references[name].header_test for name in names)))
        if header_tests:
            formula = f"IF(NOT({all_of(header_tests)}),#REF!,{formula})"
        return formula

    def _answer(self) -> str:
        """Return the formula for what was asked: the prediction, a probability or the points."""
        model = self._model
        if self._answers_at_leaves:
            return self._tree(model.trees[0], lambda leaf: literal(model.prediction_at(leaf)))
        if self._returns_points:
            return self._points([self._label or 0])
        if self._label is not None:
            return self._element(scoring.probabilities_of(model), self._label)
        if cut := model.output.points_cut:
            reached, below = map(self._label_literal, (cut.reached, cut.below))
            return f"IF({self._points([0])}>={cut.total},{reached},{below})"
        return self._prediction(scoring.prediction_of(model))

    def _prediction(self, expression: scoring.Prediction) -> str:
        """Return an ensemble's scoring expression in Excel's syntax."""
        match expression:
            case scoring.Element(vector, position):
                return self._element(vector, position)
            case scoring.Exp(scores):
                return f"EXP({self._scores(scores, [0])})"
            case scoring.Expm1(scores):
                return f"EXP({self._scores(scores, [0])})-1"
            case scoring.Highest():
                return self._highest(expression)
            case scoring.Cutoffs(probabilities, cutoffs, otherwise):
                formula = self._highest(otherwise)
                for label, cutoff in reversed(cutoffs):
                    reached = f"{self._element(probabilities, label)}>={numbers([cutoff])}"
                    formula = f"IF({reached},{self._label_literal(label)},{formula})"
                return formula

    def _element(self, vector: scoring.Probabilities, position: int) -> str:
        """Return one label's probability, or a regression's number."""
        match vector:
            case scoring.Scores():
                return self._scores(vector, [position])
            case scoring.Sigmoid(scores):
                exponent = f"{'-' if position else ''}({self._scores(scores, [0])})"
                return f"1/(1+{_exp(scores, exponent)})"
            case scoring.Softmax(scores):
                every = range(len(scores.bases))
                power = self._powers(scores, [position], every)
                return f"{power}/SUMPRODUCT({self._powers(scores, every, every)})"

    def _highest(self, expression: scoring.Highest) -> str:
        """Return the label whose number is the highest."""
        labels = expression.by_preference  # MATCH finds the first of equals
        if len(labels) == 1:
            return self._label_literal(labels[0])
        vector, costs = expression.vector, None
        if isinstance(vector, scoring.Weighted):
            costs = vector.costs
            vector = vector.probabilities
        if isinstance(vector, scoring.LogOdds | scoring.Sigmoid):
            operator = ">" if expression.tie is Tie.FIRST else ">="
            score = self._scores(vector.scores, [0])
            test = f"{score}{operator}0"
            if costs:
                test = (
                    f"{_exp(vector.scores, score)}*{number(costs[1])}{operator}{number(costs[0])}"
                )
            return f"IF({test},{self._label_literal(1)},{self._label_literal(0)})"
        # Softmax divides every label's number by the same sum, so that is left out.
        scores = vector.scores if isinstance(vector, scoring.Softmax) else vector
        if not costs:
            compared = self._scores(scores, labels)
        elif isinstance(vector, scoring.Softmax):
            compared = self._powers(scores, labels, labels)
        else:
            compared = f"({self._scores(scores, labels)})"
        if costs:
            compared += f"*{numbers([costs[label] for label in labels])}"
        choices = ",".join(map(self._label_literal, labels))
        return f"CHOOSE(MATCH(MAX({compared}),{compared},0),{choices})"

    def _powers(self, scores: scoring.Scores, wanted: Sequence[int], every: Sequence[int]) -> str:
        """Return EXP of the wanted scores, less the highest of `every` if they could overflow."""
        exponents = self._scores(scores, wanted)
        if _can_overflow(scores):
            exponents += f"-MAX({self._scores(scores, every)})"
        return f"EXP({exponents})"

    def _label_literal(self, position: int) -> str:
        return literal(self._model.output.labels[position])

    def _scores(self, scores: scoring.Scores, wanted: Sequence[int]) -> str:
        """Return the scores at these positions: a number if there is one, or else an array."""
        if scale := self._model.output.scorecard:
            total = self._points(wanted)
            if scale.doubling is None:
                return total
            score = f"({total})*{number(scale.score_per_point)}"
            return f"{number(scale.score_of(0))}+{score}" if scale.score_of(0) else score
        if len(wanted) > 1 and all(tree.score_index is not None for tree in scores.trees):
            # Each sum is multiplied by a unit vector. CHOOSE({1,2},...) would be shorter, but
            # would have to be entered as an array formula.
            terms = []
            for position in wanted:
                unit_vector = array(["1" if other == position else "0" for other in wanted])
                terms.append(f"({self._scores(scores, [position])})*{unit_vector}")
            return "+".join(terms)

        def addend(tree: Tree, leaf: Node) -> str:
            added = dict(enumerate(leaf.value, tree.score_index or 0))
            return numbers([tree.weight * added.get(position, 0.0) for position in wanted])

        terms = []
        if any(scores.bases):
            terms.append(numbers([scores.bases[position] for position in wanted]))
        for tree in scores.trees:
            if tree.score_index is None or tree.score_index in wanted:
                terms.append(self._tree(tree, partial(addend, tree)))
        total = "+".join(terms) or "0"
        return total if scores.divisor == 1 else f"({total})/{number(scores.divisor)}"

    def _points(self, wanted: Sequence[int]) -> str:
        """Return a scorecard's totals for these scores, as the sum that a person would write."""

        def points(by_score: Sequence[float]) -> str:
            return numbers([by_score[position] for position in wanted])

        items = [self._tree(tree, lambda leaf: points(leaf.value)) for tree in self._model.trees]
        return "+".join([points(self._model.base_points), *items])

    def _tree(self, trained: Tree, leaf_text: Callable[[Node], str]) -> str:
        """Return a tree as nested IFs. Stops as soon as the formula is too long for a cell."""
        alone = replace(self._model, trees=(trained,))
        (tree,) = optimise(alone, preserve=self._preserve, strict=self._strict).trees
        pieces = []
        stack: list[str | _Subtree] = [_Subtree(tree.root, frozenset())]
        while stack:
            entry = stack.pop()
            if isinstance(entry, str):
                pieces.append(entry)
                self._n_characters += len(entry)
                if self._n_characters > MAX_CHARACTERS:
                    raise TooLarge(f"{MAX_CHARACTERS:,} characters")
            elif entry.root.is_leaf:
                stack.append(leaf_text(entry.root))
            else:
                stack += reversed(self._split(tree, entry.root, entry.present))
        return "".join(pieces)

    def _split(self, tree: Tree, node: Node, present: frozenset[str]) -> list[str | _Subtree]:
        """Return the text of one split's IFs, with its subtrees in their places."""
        name = node.feature or ""
        feature = self._model.feature_named[name]
        if name not in self._cells:
            self._cells[name] = CellTests(feature, self._references[name].cell)
        cell = self._cells[name]
        parts: list[str | _Subtree] = []
        n_open_ifs = 0
        if self._strict and name not in present:
            is_known = any_of(cell.is_in(ValueSet.known(feature), is_present=False))
            parts.append(f"IF(NOT({is_known}),#VALUE!,")
            n_open_ifs += 1
            present |= {name}
        is_present = name in present

        def takes_the_rest(branch: tuple[int, ValueSet]) -> bool:
            values = branch[1]
            return values.unseen or (values.missing and feature.is_ordered and not is_present)

        def subtree(child: int, values: ValueSet) -> _Subtree:
            return _Subtree(tree.nodes[child], present if values.missing else present | {name})

        *tested, last = sorted(tree.branches(node).items(), key=takes_the_rest)
        for child, values in tested:
            terms = cell.is_in(values, is_present)
            if values.missing and not is_present:
                terms += cell.missing()
            parts += [f"IF({any_of(terms)},", subtree(child, values), ","]
            n_open_ifs += 1
        return [*parts, subtree(*last), ")" * n_open_ifs]


def _exp(scores: scoring.Scores, exponent: str) -> str:
    """Return EXP of one score, capped if it could be so large that Excel gives an error."""
    if _can_overflow(scores):
        return f"EXP(MIN({exponent},{scoring.MAX_EXPONENT}))"
    return f"EXP({exponent})"


def _can_overflow(scores: scoring.Scores) -> bool:
    """Return whether any row's score could be too large, or too small, for EXP."""
    largest_sum = max(map(abs, scores.bases))
    for tree in scores.trees:
        largest_sum += abs(tree.weight) * float(abs(tree.arrays.value).max())
    return largest_sum / scores.divisor > scoring.MAX_EXPONENT
