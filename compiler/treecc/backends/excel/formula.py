"""The formula: it checks the header, then that each cell can be read, then walks the trees."""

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
from treecc.ir import Link, ModelIR, Node, Tie, Tree, ValueSet
from treecc.lowering.passes import Preserve, optimise
from treecc.lowering.program import Program


class CellReference(NamedTuple):
    cell: str
    header_test: str | None = None  # where the column is a guess


_Pending = str | tuple[Node, frozenset[str]]
"""Text, or a subtree with the columns that cannot be missing there."""


class Formula:
    """`label` asks for that label's probability. `merges` joins the leaves that agree."""

    def __init__(
        self,
        model: ModelIR,
        places: Mapping[str, CellReference],
        label: int | None,
        strict: bool,
        merges: bool,
    ) -> None:
        self.model, self.output, self.label, self.strict = model, model.output, label, strict
        self.places, self.program = places, Program(model, model.trees, strict, as_table=False)
        by_label = model.is_single_tree and label is None
        self.preserve: Preserve = "labels" if by_label else "probabilities"
        if not merges:
            self.preserve = "leaves"
        self.columns: dict[str, CellTests] = {}  # those that a test has read
        self.written = 0

    def text(self) -> str:
        formula = self._answer()
        names = [name for name in self.places if name in self.columns]
        if readable := [term for name in names for term in self.columns[name].readable()]:
            formula = f"IF(NOT({all_of(readable)}),#VALUE!,{formula})"
        if headers := [header for name in names if (header := self.places[name].header_test)]:
            formula = f"IF(NOT({all_of(headers)}),#REF!,{formula})"
        return formula

    def _answer(self) -> str:
        model, output, label = self.model, self.output, self.label
        if model.is_single_tree and label is None:
            return self._tree(model.trees[0], lambda leaf: literal(model.prediction_at(leaf)))
        if label is not None:
            return self._probability(label)
        if output.is_classifier:
            return self._decision()
        if output.link is Link.SIGMOID:
            return self._probability(1)
        score = self._scores([0])
        return {Link.EXP: f"EXP({score})", Link.EXPM1: f"EXP({score})-1"}.get(output.link, score)

    def _probability(self, label: int) -> str:
        if self.output.link is Link.SIGMOID:
            return f"1/(1+EXP({'-' if label else ''}({self._scores([0])})))"
        if self.output.link is Link.IDENTITY:
            return self._scores([label])
        every = self._scores(range(self.output.n_scores))
        return f"EXP({self._scores([label])})/SUMPRODUCT(EXP({every}))"

    def _decision(self) -> str:
        output = self.output
        labels = list(map(literal, output.labels))
        cutoffs = dict(enumerate(output.cutoffs))
        rest = [label for label in range(len(labels)) if cutoffs.get(label) is None]
        formula = labels[rest[0]] if len(rest) == 1 else self._highest(rest, labels)
        for label, cutoff in reversed(cutoffs.items()):
            if cutoff is not None:
                reached = f"{self._probability(label)}>={numbers([cutoff])}"
                formula = f"IF({reached},{labels[label]},{formula})"
        return formula

    def _highest(self, among: list[int], labels: list[str]) -> str:
        output, costs = self.output, self.output.costs
        if output.link is Link.SIGMOID:
            operator = ">" if output.tie is Tie.FIRST else ">="
            score = self._scores([0])
            if costs:
                test = f"EXP({score})*{number(costs[1])}{operator}{number(costs[0])}"
            else:
                test = f"{score}{operator}0"
            return f"IF({test},{labels[1]},{labels[0]})"
        among = among if output.tie is Tie.FIRST else among[::-1]  # MATCH finds the first
        scores = self._scores(among)
        if costs:
            weighed = f"({scores})" if output.link is Link.IDENTITY else f"EXP({scores})"
            scores = f"{weighed}*{numbers([costs[label] for label in among])}"
        chosen = ",".join(labels[label] for label in among)
        return f"CHOOSE(MATCH(MAX({scores}),{scores},0),{chosen})"

    def _scores(self, wanted: Sequence[int]) -> str:
        """A number for one score, else an array. It adds up in the model's order, for ties."""
        model = self.model
        if len(wanted) > 1 and all(tree.score_index is not None for tree in model.trees):
            # CHOOSE({1,2},...) would need to be entered as an array formula.
            units = [array([str(int(other == each)) for other in wanted]) for each in wanted]
            return "+".join(
                f"({self._scores([n])})*{unit}" for n, unit in zip(wanted, units, strict=True)
            )

        def addend(tree: Tree, leaf: Node) -> str:
            values = self.program.leaf(tree, leaf).values
            added = dict(enumerate(values, 0 if len(values) > 1 else tree.score_index or 0))
            return numbers([added.get(score, 0.0) for score in wanted])

        base = model.output.base_scores
        terms = [numbers([base[score] for score in wanted])] if any(base) else []
        for tree in model.trees:
            if tree.score_index is None or tree.score_index in wanted:
                terms.append(self._tree(tree, partial(addend, tree)))
        total = "+".join(terms) or "0"
        return total if model.divisor == 1 else f"({total})/{number(model.divisor)}"

    def _tree(self, trained: Tree, answer: Callable[[Node], str]) -> str:
        alone = replace(self.model, trees=(trained,))
        (tree,) = optimise(alone, preserve=self.preserve, strict=self.strict).trees
        pieces = []
        stack: list[_Pending] = [(tree.root, frozenset())]
        while stack:
            entry = stack.pop()
            if isinstance(entry, str):
                pieces.append(entry)
                self.written += len(entry)
                if self.written > MAX_CHARACTERS:
                    raise TooLarge(f"{MAX_CHARACTERS:,} characters")
            elif entry[0].is_leaf:
                stack.append(answer(entry[0]))
            else:
                stack += reversed(self._split(tree, *entry))
        return "".join(pieces)

    def _split(self, tree: Tree, node: Node, present: frozenset[str]) -> list[_Pending]:
        """The last branch takes the rest: unseen categories, or else missing numbers."""
        name = node.feature or ""
        feature = self.model.feature_named[name]
        if name not in self.columns:
            self.columns[name] = CellTests(feature, self.places[name].cell)
        column, parts = self.columns[name], list[_Pending]()
        levels = len(branches := tree.branches(node)) - 1
        if self.strict and name not in present:
            known = any_of(column.is_in(ValueSet.known(feature), False))
            parts.append(f"IF(NOT({known}),#VALUE!,")
            present, levels = present | {name}, levels + 1
        is_present = name in present
        gaps = feature.is_ordered and not is_present
        ordered = sorted(branches.items(), key=lambda b: b[1].unseen or (gaps and b[1].missing))
        for child, values in ordered:
            if child != ordered[-1][0]:
                terms = column.is_in(values, is_present)
                terms += column.missing() if values.missing and not is_present else []
                parts.append(f"IF({any_of(terms)},")
            below = present if values.missing else present | {name}
            parts += [(tree.nodes[child], below), ","]
        return [*parts[:-1], ")" * levels]
