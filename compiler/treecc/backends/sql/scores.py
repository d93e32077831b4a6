"""Writes what a model returns: a single tree's leaf, or an expression of `lowering.scoring`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache, partial

from treecc.backends.sql import literals
from treecc.backends.sql.bindings import Bindings
from treecc.backends.sql.cases import CaseWriter
from treecc.backends.sql.dialects import SQLITE
from treecc.backends.sql.scorecard import total_sql
from treecc.backends.sql.syntax import Dialect
from treecc.ir import Node, Tie, Tree, ValueType
from treecc.lowering import scoring
from treecc.lowering.scoring import MAX_EXPONENT

_MAX_ARGUMENTS = 100  # SQLite before 3.48 allows a function 127
_SQLITE_JSON_CACHE = 4  # it keeps so many arrays parsed, and parses others again for each element


class ResultWriter:
    """Writes one result of a model. Values that it uses twice get names in `bindings`."""

    def __init__(self, dialect: Dialect, cases: CaseWriter, bindings: Bindings) -> None:
        self._dialect, self._cases, self._bindings = dialect, cases, bindings
        self._model, self._output = cases.model, cases.model.output
        self._number = partial(literals.number, dialect)
        self._double = dialect.numbers.result

    def leaf(self, tree: Tree) -> str:
        """Return SQL for the id of the leaf that a row reaches."""
        return self._cases.write(tree, lambda node: str(node.id))

    def prediction(self) -> str:
        """Return SQL for the label, or for a regression's number."""
        label_type = self._output.label_type
        # A strict scorecard's total may be NULL, which ELSE would turn into a label.
        if (cut := self._output.points_cut) and not self._cases.strict:
            reached, below = self._label(cut.reached), self._label(cut.below)
            total = total_sql(self._dialect, self._cases, 0)
            return f"CASE WHEN (\n{total}\n) >= {cut.total} THEN {reached} ELSE {below} END"
        if not self._model.is_single_tree:
            text = self._prediction(scoring.prediction_of(self._model))
            return self._bindings.around(text, label_type)
        literal = cache(partial(literals.value, self._dialect))
        return self._cases.write(
            self._model.trees[0],
            lambda node: literal(self._model.prediction_at(node)),
            self._double if label_type is ValueType.FLOAT else "{0}",
        )

    def probabilities(self, position: int | None) -> str:
        """Return SQL for the probability of the label at `position`, or for all as an array."""
        if self._model.is_single_tree:
            return self._leaf_values(self._model.trees[0], position)
        vector = scoring.probabilities_of(self._model)
        if position is not None:
            text = self._prediction(scoring.Element(vector, position))
            return self._bindings.around(text, ValueType.FLOAT)
        named, probabilities = self._vector(vector)
        array = literals.array(self._dialect, probabilities)
        return self._bindings.around(self._unless_refused(named, array))

    def _prediction(self, prediction: scoring.Prediction) -> str:
        """Return an ensemble's scoring expression as SQL."""
        # Comparing two scores uses each once, unless a strict model must also test it for NULL.
        needs_no_names = not self._cases.strict
        match prediction:
            case scoring.Element(scoring.Scores() as scores, position):
                return self._scores(scores)[position]
            case scoring.Element(vector, position):
                named, numbers = self._vector(vector)
                return self._unless_refused(named, numbers[position])
            case scoring.Exp(scores):
                return f"EXP({self._scores(scores)[0]})"
            case scoring.Expm1(scores):
                (score,), _ = self._vector(scores)
                return (
                    f"CASE WHEN ABS({score}) < {self._number(scoring.EXPM1_SERIES_LIMIT)}"
                    f" THEN {score} + {score} * {score} / 2"
                    f" WHEN {score} < -{MAX_EXPONENT} THEN -1 ELSE EXP({score}) - 1 END"
                )
            case scoring.Highest(scoring.LogOdds(scores)) if needs_no_names:
                return self._highest(prediction, ["0", *self._scores(scores)])
            case scoring.Highest(scoring.Scores() as scores, (_, _)) if needs_no_names:
                return self._highest(prediction, self._scores(scores))
            case scoring.Highest(vector):
                named, numbers = self._vector(vector)
                return self._unless_refused(named, self._highest(prediction, numbers))
            case scoring.Cutoffs():
                return self._by_cutoffs(prediction)

    def _vector(self, vector: scoring.Vector) -> tuple[list[str], list[str]]:
        """Return the last values that were named, and each label's number in terms of them."""
        match vector:
            case scoring.Scores():
                named = self._bind("score", self._scores(vector))
                return named, named
            case scoring.LogOdds(scores):
                named, _ = self._vector(scores)
                return named, ["0", *named]
            case scoring.Sigmoid(scores):
                named, (score,) = self._vector(scores)
                return named, [_sigmoid(f"-{score}"), _sigmoid(score)]
            case scoring.Softmax(scores):
                powers = self._bind("power", self._softmax_powers(self._vector(scores)[0]))
                return powers, [f"{power} / ({' + '.join(powers)})" for power in powers]
            case scoring.Weighted(probabilities, costs):
                pairs = zip(self._vector(probabilities)[1], map(self._number, costs), strict=True)
                named = self._bind("cost", [f"{chance} * {cost}" for chance, cost in pairs])
                return named, named

    def _by_cutoffs(self, decision: scoring.Cutoffs) -> str:
        """Return a CASE for the first label that reaches its cut-off, or else the likeliest."""
        named, chances = self._vector(decision.probabilities)
        if chances is not named:
            chances = self._bind("chance", chances)
        arms = [
            f"  WHEN {chances[label]} >= {literals.threshold(self._dialect, cutoff)}"
            f" THEN {self._label(label)}"
            for label, cutoff in decision.cutoffs
        ]
        likeliest = self._highest(decision.otherwise, chances)
        result = "\n".join(["CASE", *arms, f"  ELSE {likeliest}", "END"]) if arms else likeliest
        return self._unless_refused(chances, result)

    def _label(self, position: int) -> str:
        label = literals.value(self._dialect, self._output.labels[position])
        return self._double.format(label) if self._output.label_type is ValueType.FLOAT else label

    def _highest(self, choice: scoring.Highest, numbers: Sequence[str]) -> str:
        """Return SQL for the label with the highest of the numbers."""
        if len(choice.labels) == 1:
            return self._label(choice.labels[0])
        if len(choice.labels) == 2:
            first, last = choice.labels
            wins = f"{numbers[last]} {'>' if choice.tie is Tie.FIRST else '>='} {numbers[first]}"
            return f"CASE WHEN {wins} THEN {self._label(last)} ELSE {self._label(first)} END"
        arms = [f"  WHEN {numbers[k]} THEN {self._label(k)}" for k in choice.by_preference]
        highest = self._greatest([numbers[k] for k in choice.labels])
        return "\n".join([f"CASE {highest}", *arms, "END"])

    def _scores(self, scores: scoring.Scores) -> list[str]:
        """Return SQL for each score. A long sum is carried from one stage to the next."""
        if scale := self._output.scorecard:
            totals = [total_sql(self._dialect, self._cases, k) for k in range(len(scores.bases))]
            if scale.doubling is None:
                return totals
            factor = self._double.format(self._number(scale.score_per_point))
            at_zero = f" + {self._number(scale.score_of(0))}" if scale.score_of(0) else ""
            return [f"({total}) * {factor}{at_zero}" for total in totals]
        terms = [[self._double.format(self._number(base))] if base else [] for base in scores.bases]
        for number, trees in enumerate(self._stages(scores.trees)):
            carried = {f"score_{k}": self._sum(own) for k, own in enumerate(terms)}
            terms = self._with_trees(terms, carried if number else {}, trees)
        if scores.divisor == 1:
            return list(map(self._sum, terms))
        return [f"({self._sum(own)}) / {self._number(scores.divisor)}" for own in terms]

    def _stages(self, trees: Sequence[Tree]) -> Iterator[dict[str, Tree]]:
        """Yield the trees by name, in order, as many at a time as the engine takes in one sum."""
        limits = self._dialect.limits
        max_trees = limits.sum_terms
        is_wide = len(trees[0].root.value) > _SQLITE_JSON_CACHE
        # Each stage nests one deeper, so a very long sum keeps its long stages.
        if self._dialect.name == SQLITE.name and is_wide and len(trees) <= max_trees:
            max_trees = _SQLITE_JSON_CACHE
        stage: dict[str, Tree] = {}
        n_leaves = 0
        for number, tree in enumerate(trees):
            is_large = limits.stage_leaves and n_leaves + tree.n_leaves > limits.stage_leaves
            if stage and (len(stage) == max_trees or is_large):
                yield stage
                stage, n_leaves = {}, 0
            stage[f"tree_{number}"] = tree
            n_leaves += tree.n_leaves
        yield stage

    def _with_trees(
        self, terms: list[list[str]], carried: dict[str, str], trees: dict[str, Tree]
    ) -> list[list[str]]:
        """Return each score's terms, with those of `trees` added.

        `carried` are the sums so far, which get names. So does a tree that adds to every score.
        """
        arrays, numbers = {}, {}
        for name, tree in trees.items():
            if len(tree.root.value) > 1:
                arrays[name] = self._leaf_values(tree, None)
            else:
                numbers[name] = self._leaf_values(tree, 0)
        to_bind = carried | numbers if self._dialect.binding.of_trees else carried
        named = numbers | (self._bindings.add(to_bind, arrays) if to_bind or arrays else {})
        if carried:
            terms = [[named[name]] for name in carried]
        for name, tree in trees.items():
            if name in numbers:
                terms[tree.score_index or 0].append(named[name])
            else:
                for index, own in enumerate(terms):
                    own.append(literals.element(self._dialect, named[name], index))
        return terms

    def _leaf_values(self, tree: Tree, position: int | None) -> str:
        """Return SQL for a tree's weighted leaf value at `position`, or for all as an array."""

        def array(node: Node) -> str:
            return literals.constant_array(self._dialect, [tree.weight * v for v in node.value])

        if position is None:
            return self._cases.write(tree, array)
        return self._cases.write(
            tree, lambda node: self._number(float(tree.weight * node.value[position])), self._double
        )

    def _sum(self, terms: Sequence[str]) -> str:
        return "\n+ ".join(terms) or self._double.format(self._number(0.0))

    def _bind(self, stem: str, values: Sequence[str]) -> list[str]:
        """Name the values in a stage of their own, and return how to refer to them."""
        return list(self._bindings.add({f"{stem}_{k}": v for k, v in enumerate(values)}).values())

    def _softmax_powers(self, scores: Sequence[str]) -> list[str]:
        """Return SQL for exp(score - highest score) of each score, which cannot overflow."""
        highest = self._greatest(scores)
        powers = []
        for score in scores:
            exponent = self._greatest([f"{score} - {highest}", f"-{MAX_EXPONENT}"])
            powers.append(self._unless_refused([score], f"EXP({exponent})"))
        return powers

    def _greatest(self, values: Sequence[str]) -> str:
        """Return SQL for the highest of the values, in groups if there are very many."""
        if len(values) > _MAX_ARGUMENTS:
            starts = range(0, len(values), _MAX_ARGUMENTS)
            values = [self._greatest(values[start : start + _MAX_ARGUMENTS]) for start in starts]
        if len(values) == 1:
            return values[0]
        if self._dialect.greatest:
            return self._dialect.greatest.format(", ".join(values))
        rows = ", ".join(f"({value})" for value in values)
        return f"(SELECT MAX(v) FROM (VALUES {rows}) AS scores (v))"

    def _unless_refused(self, scores: Sequence[str], result: str) -> str:
        """Return `result`, but NULL if a strict tree has made one of the scores NULL.

        NULL spreads through a sum by itself, but not through GREATEST, ELSE or an array.
        """
        if not self._cases.strict:
            return result
        return f"CASE WHEN {' + '.join(scores)} IS NOT NULL THEN {result} END"


def _sigmoid(score: str) -> str:
    """Return SQL for 1 / (1 + exp(-score)), guarded against overflow."""
    return (
        f"CASE WHEN {score} < -{MAX_EXPONENT} THEN 0 WHEN {score} > {MAX_EXPONENT} THEN 1"
        f" ELSE 1 / (1 + EXP(-({score}))) END"
    )
