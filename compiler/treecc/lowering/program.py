"""A whole model as a program, which is the same in every language.

A program reads its inputs, finds a leaf in each tree, and turns the leaves into an answer. A
single tree's leaf holds the answer. Otherwise the leaves' values are added up:

    scores = base_scores
    for each tree: scores[its slot + i] += its leaf's values[i]
    scores /= divisor
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from treecc.ir import Branches, Feature, Link, ModelIR, Node, Tie, Tree, Value
from treecc.lowering.ladder import Step, ladder
from treecc.lowering.passes import optimise

# CPython needs about 8 kB a leaf to compile `if`s. A table needs a tenth of that.
MAX_LEAVES_AS_CODE = 16_000
MAX_VALUES_AS_CODE = 100_000  # in the leaves of an ensemble of many classes
# Past these, a lookup beats trying branches and listed categories one after another.
MAX_BRANCHES_AS_CODE = 256
MAX_CATEGORIES_AS_CODE = 100_000
# A ladder adds at most 14 levels to these. CPython takes 98, and C99 promises 63.
_PLAIN_NESTING = 24


class Leaf(NamedTuple):
    """What a tree's function returns."""

    id: int
    label: int | None  # a position in the labels, in a single tree that classifies
    # A single tree's probabilities or number. In an ensemble, the weighted values to add up.
    values: tuple[float, ...]


class Scoring(NamedTuple):
    """How an ensemble's leaves become scores, and the scores an answer."""

    base_scores: tuple[float, ...]
    slots: tuple[int, ...]  # tree t adds to the score at `slots[t % len(slots)]`
    width: int  # how many values a leaf holds
    divisor: float
    # The names of the helpers, which every language has, to apply to the scores in turn.
    to_probabilities: tuple[str, ...]
    to_answer: tuple[str, ...]  # these end in a position in the labels, or in the number


@dataclass(frozen=True)
class Program:
    """A model, with the choices about its code that all languages share."""

    model: ModelIR  # as trained
    trees: tuple[Tree, ...]  # as they are printed, after any passes
    strict: bool
    as_table: bool  # the trees are data for a loop, rather than code
    in_points: bool = False  # a scorecard's leaves give whole points, and its total is scaled once

    @cached_property
    def inputs(self) -> tuple[Feature, ...]:
        """The features that the program reads: those that some split tests."""
        return self.model.tested_features

    @property
    def labels(self) -> tuple[Value, ...]:
        return self.model.output.labels

    @cached_property
    def is_single_tree(self) -> bool:
        return self.model.is_single_tree

    @cached_property
    def scoring(self) -> Scoring:
        """How the generated code adds up the trees, and which helpers then give the answer."""
        output = self.model.output
        base_scores = tuple(map(float, output.base_scores or [0] * output.n_scores))
        slots = [tree.score_index or 0 for tree in self.trees]
        width = 1
        if output.link is Link.SIGMOID:  # the softmax of 0 and the score, which cannot overflow
            base_scores, slots = (0.0, *base_scores), [1]
        elif any(tree.score_index is None for tree in self.trees):
            slots, width = [0], output.n_scores
        first_round = slots[: output.n_scores]
        if slots == first_round * (len(slots) // output.n_scores):
            slots = first_round
        to_probabilities = ("softmax",) if output.link in (Link.SIGMOID, Link.SOFTMAX) else ()
        highest = "first_highest" if output.tie is Tie.FIRST else "last_highest"
        to_answer: tuple[str, ...]
        if not output.is_classifier:
            to_answer = (*to_probabilities, _TO_NUMBER[output.link])
        elif output.costs or output.cutoffs:
            decision = "apply_costs" if output.costs else "apply_cutoffs"
            to_answer = (*to_probabilities, decision, highest)
        else:
            to_answer = (highest,)
        return Scoring(
            base_scores, tuple(slots), width, self.model.divisor, to_probabilities, to_answer
        )

    @cached_property
    def adjacency(self) -> dict[Tree, list[tuple[Node, Branches]]]:
        """Each tree's nodes with their branches. For a table, no graph is built to list them."""
        if self.as_table:
            return {tree: list(tree.adjacency()) for tree in self.trees}
        return {t: [(node, t.branches(node)) for node in t.nodes.values()] for t in self.trees}

    def steps(self, tree: Tree, *, reread: bool = False) -> Iterator[Step]:
        """Return a tree's tests and returns, in the order of its code."""
        return ladder(self.model, tree, strict=self.strict, max_depth=_PLAIN_NESTING, reread=reread)

    def leaf(self, tree: Tree, node: Node) -> Leaf:
        """Return what the tree's function returns at a leaf."""
        if self.is_single_tree:
            answer = self.model.prediction_at(node)
            if self._label_positions:
                return Leaf(node.id, self._label_positions[answer], node.value)
            return Leaf(node.id, None, (float(answer),))
        if self.in_points:
            return Leaf(node.id, None, tuple(map(int, node.value)))
        values = tuple([float(tree.weight * value) + 0.0 for value in node.value])  # no -0.0
        n_others = self.scoring.width - len(values)
        if n_others:  # this tree adds to one score, but others add to all
            slot = tree.score_index or 0
            values = (0.0,) * slot + values + (0.0,) * (n_others - slot)
        return Leaf(node.id, None, values)

    @cached_property
    def leaf_counts(self) -> dict[int, tuple[int, ...]]:
        """A single tree's rows by leaf and label. Empty unless they give its probabilities."""
        found = {}
        for node, _ in self.adjacency[self.trees[0]]:
            if node.feature is None:
                counts = tuple(map(int, node.counts or ()))
                total = sum(counts)
                if not total or tuple(count / total for count in counts) != node.value:
                    return {}
                found[node.id] = counts
        return dict(sorted(found.items()))

    @cached_property
    def _label_positions(self) -> dict[Value, int]:
        return {label: position for position, label in enumerate(self.labels)}


_TO_NUMBER = {
    Link.IDENTITY: "last_score",
    Link.SIGMOID: "last_score",
    Link.EXP: "exp_score",
    Link.EXPM1: "expm1_score",
}


def lower(
    model: ModelIR, *, strict: bool, every_split: bool = False, in_points: bool = False
) -> Program:
    """Return the model as a program.

    With `every_split` no pass runs, so that the program can report a row's path as trained.
    With `in_points`, a scorecard of classes keeps its points, and the language must scale them.
    """
    in_points = in_points and model.output.scorecard is not None and model.output.is_classifier
    program = Program(model, model.trees, strict, as_table=True, in_points=in_points)
    if _needs_table(model):
        return program
    # Programs report leaf ids, so no leaf may be merged with another.
    written = model if every_split else optimise(model, preserve="leaves", strict=strict)
    return replace(program, trees=written.trees, as_table=False)


def _needs_table(model: ModelIR) -> bool:
    """Return whether the model is too large to be written as `if` statements."""
    if model.n_leaves > MAX_LEAVES_AS_CODE or model.n_summed_values > MAX_VALUES_AS_CODE:
        return True
    n_categories = 0
    for tree in model.trees:
        for node in tree.nodes.values():
            if node.feature is not None:
                branches = tree.branches(node).values()
                if len(branches) > MAX_BRANCHES_AS_CODE:
                    return True
                if not model.feature_named[node.feature].is_ordered:
                    n_categories += sum(len(b.categories) for b in branches if not b.unseen)
    return n_categories > MAX_CATEGORIES_AS_CODE
