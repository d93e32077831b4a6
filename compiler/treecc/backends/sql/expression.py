"""A model as one SQL expression: a CASE for each tree, and the arithmetic that joins them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

from treecc._support.templating import render
from treecc.backends.sql import literals
from treecc.backends.sql.columns import SqlInputs, read_columns
from treecc.backends.sql.conditions import SqlColumn
from treecc.backends.sql.dialects import Dialect
from treecc.ir import ModelIR, Node, Tie, Tree, ValueType
from treecc.lowering import scoring
from treecc.lowering.ladder import Action, ladder_within
from treecc.lowering.passes import Preserve, optimise
from treecc.lowering.scoring import MAX_EXPONENT

_PRESERVED: dict[str, Preserve] = {
    "label": "labels",
    "probabilities": "probabilities",
    "leaf": "leaves",
}

_LINE_WIDTH = 120
_MAX_STEPS_WIDELY_INDENTED = 150  # in a larger tree a tenth of the text would be indentation
_MAX_ARGUMENTS = 100  # SQLite before 3.48 allows a function 127

_LONG_COLUMN = 100  # characters that it takes to read one, besides its name
_FEW_SPLITS = 50  # such a model stays a plain CASE, which more places take than a subquery
_MANY_TESTS = 3


def expression(
    model: ModelIR, inputs: SqlInputs, returns: str, *, strict: bool, position: int | None = None
) -> str:
    """The label, the first tree's leaf, or the probabilities: all, or that at `position`."""
    dialect = inputs.dialect
    model = optimise(model, preserve=_PRESERVED[returns], strict=strict)
    in_use = [*(column.name for column in inputs.stored.values()), inputs.qualifier[1:]]
    values = _Bindings(dialect, in_use)
    columns, refusals = read_columns(model, inputs)
    columns |= _bound_columns(_worth_binding(model, inputs, columns), values)

    # The stages of an ensemble take up as much of the parser's stack as two levels of CASE.
    max_depth = dialect.max_case_depth - (0 if model.is_single_tree else 2)
    is_one_case = (model.is_single_tree or returns == "leaf") and not values.names
    max_depth -= bool(refusals) and not is_one_case
    cases = _CaseWriter(model, columns, strict, max_depth)
    results = _ResultWriter(dialect, cases, _Bindings(dialect, [*in_use, *values.names]))
    if returns == "label":
        text = results.prediction()
    else:
        text = (
            results.leaf(model.trees[0]) if returns == "leaf" else results.probabilities(position)
        )
    return _unless(refusals, values.around(text), is_case=is_one_case)


def _unless(refusals: Sequence[str], text: str, *, is_case: bool) -> str:
    """NULL for a row that cannot be read. The checks come first, so that no cast fails."""
    if not refusals:
        return text
    joins_case = is_case and text.startswith("CASE\n")
    indent = " " if joins_case and text.startswith("CASE\n WHEN") else "  "
    checks = "".join(f"{indent}WHEN {refusal} THEN NULL\n" for refusal in refusals)
    if joins_case:
        return text.replace("\n", f"\n{checks}", 1)
    return f"CASE\n{checks}  ELSE {text}\nEND"


def _worth_binding(
    model: ModelIR, inputs: SqlInputs, columns: Mapping[str, SqlColumn]
) -> dict[str, SqlColumn]:
    """The columns that are long to read, or that SQL Server would often read."""
    dialect = inputs.dialect
    if not dialect.binds_long_columns:
        return {}
    tests = Counter(node.feature for tree in model.trees for node in tree.nodes.values())
    del tests[None]
    binds_any = dialect.binds_columns and tests.total() > _FEW_SPLITS

    def is_worth(name: str, column: SqlColumn) -> bool:
        is_long = len(column.value.replace(inputs.name_of(name), "")) > _LONG_COLUMN
        if is_long and (tests[name] > 1 or dialect.datetimes.as_text):  # for its parser's sake
            return True
        return binds_any and tests[name] >= _MANY_TESTS and column.value != inputs.name_of(name)

    return {name: column for name, column in columns.items() if is_worth(name, column)}


def _bound_columns(columns: Mapping[str, SqlColumn], bindings: _Bindings) -> dict[str, SqlColumn]:
    values: dict[str, str] = {}
    for name, column in columns.items():
        values[_value_name(name, values)] = column.value
    references = bindings.add(values).values() if values else ()
    return {
        name: column.bound_to(reference)
        for (name, column), reference in zip(columns.items(), references, strict=True)
    }


def _value_name(feature_name: str, taken: Collection[str]) -> str:
    name = f"value_of_{feature_name.lower()}".replace(" ", "_")
    usable = name.isascii() and name.isidentifier() and name not in taken
    return name if usable else f"value_{len(taken) + 1}"


class _Binding(NamedTuple):
    name: str
    value: str
    is_array: bool


class _Stage(NamedTuple):
    name: str
    fields: list[_Binding]


class _Bindings:
    """Names for values inside one expression, so that each is computed once per row.

    They are bound in stages, each of which sees the row and the stage before it.
    """

    def __init__(self, dialect: Dialect, names_in_use: Iterable[str]) -> None:
        self._dialect = dialect
        self._stages: list[_Stage] = []
        in_use = [name.lower() for name in names_in_use]
        self._prefix = ""
        while any(
            name.startswith(self._prefix + stem)
            for stem in ("stage_", "tree_", "score_", "power_", "value_", "chance_", "cost_")
            for name in in_use
        ):
            self._prefix += "x"

    @property
    def names(self) -> list[str]:
        return [stage.name for stage in self._stages]

    def add(self, values: Mapping[str, str], arrays: Mapping[str, str] = {}) -> dict[str, str]:
        """Begin a stage that holds these. Returns how the next stage refers to each."""
        stage = _Stage(f"{self._prefix}stage_{len(self._stages) + 1}", [])
        self._stages.append(stage)
        references = {}
        for name, value in {**values, **arrays}.items():
            stage.fields.append(_Binding(self._prefix + name, value, name in arrays))
            form = self._dialect.field if name in arrays else self._dialect.number_field
            references[name] = form.format(stage.name, self._prefix + name)
        return references

    def around(self, result: str, result_type: ValueType | None = None) -> str:
        """The expression that runs the stages and gives `result`, by default an array."""
        if not self._stages:
            return result
        template = f"sql/bind/{self._dialect.bind}.sql.jinja"
        context = {"result": result, "result_type": result_type, "fence": self._dialect.fence}
        return render(template, stages=self._stages, **context).rstrip()


@dataclass(frozen=True)
class _CaseWriter:
    """Writes a tree's ladder as a CASE expression."""

    model: ModelIR
    columns: Mapping[str, SqlColumn]
    strict: bool
    max_depth: int

    def write(self, tree: Tree, leaf: Callable[[Node], str], typed: str = "{0}") -> str:
        """`typed` is put around one result of each CASE, to give the CASE its type."""
        lines = ["CASE"]
        # Blocks past the dialect's depth stay in their parent, behind the conditions that led in.
        flattened: list[str] = []
        opened = 0  # the line that began the innermost CASE
        steps = ladder_within(self.model, tree, self.max_depth, strict=self.strict)
        unit = "  " if len(steps) <= _MAX_STEPS_WIDELY_INDENTED else " "
        for action, depth, node, predicate in steps:
            if action is Action.READ and not self.strict:
                continue
            indent = unit * (depth + 1 - len(flattened))
            if predicate is None:
                if flattened:
                    lines.append(f"{indent}WHEN {' AND '.join(flattened)} THEN {leaf(node)}")
                    flattened.pop()
                else:
                    _close(lines, opened, depth, indent, typed.format(leaf(node)))
                    opened = -1
                continue
            test = self.columns[predicate.feature.name].condition(predicate)
            if action is Action.ENTER_IF and depth + 1 >= self.max_depth:
                flattened.append(_bracketed(test))
                continue
            if flattened:
                test = " AND ".join([*flattened, _bracketed(test)])
            if action is Action.ENTER_IF:
                opened = len(lines)
                result = "CASE"
            else:
                result = "NULL" if action is Action.READ else leaf(node)
            lines.append(f"{indent}WHEN {test} THEN {result}")
        return "\n".join(lines)


def _close(lines: list[str], opened: int, depth: int, indent: str, otherwise: str) -> None:
    if opened == len(lines) - 1:  # a CASE needs at least one WHEN
        lines[-1] = lines[-1].removesuffix("CASE") + otherwise
    elif depth == 0:
        lines += [f"{indent}ELSE {otherwise}", "END"]
    elif opened == len(lines) - 2 and len(lines[-2]) + len(lines[-1].lstrip()) < _LINE_WIDTH:
        lines[-2:] = [f"{lines[-2]} {lines[-1].lstrip()} ELSE {otherwise} END"]
    else:
        lines.append(f"{indent}ELSE {otherwise} END")


def _bracketed(test: str) -> str:
    return f"({test})" if " OR " in test else test


class _ResultWriter:
    """Writes what a model returns: from a single tree's leaves, or from summed scores."""

    def __init__(self, dialect: Dialect, cases: _CaseWriter, bindings: _Bindings) -> None:
        self._dialect, self._cases, self._bindings = dialect, cases, bindings
        self._model, self._output = cases.model, cases.model.output
        self._number = partial(literals.number, dialect)
        self._double = dialect.numbers.result

    def leaf(self, tree: Tree) -> str:
        return self._cases.write(tree, lambda node: str(node.id))

    def prediction(self) -> str:
        output = self._output
        if not self._model.is_single_tree:
            text = self._prediction(scoring.prediction_of(self._model))
            return self._bindings.around(text, output.label_type)
        literal = cache(partial(literals.value, self._dialect))
        return self._cases.write(
            self._model.trees[0],
            lambda node: literal(self._model.prediction_at(node)),
            self._double if output.label_type is ValueType.FLOAT else "{0}",
        )

    def probabilities(self, position: int | None) -> str:
        """That of the label at `position`, or all of them as an array."""
        if self._model.is_single_tree:
            return self._values(self._model.trees[0], position)
        vector = scoring.probabilities_of(self._model)
        if isinstance(vector, scoring.Scores) and position is not None:
            return self._bindings.around(self._scores(vector)[position], ValueType.FLOAT)
        named, probabilities = self._vector(vector)
        if position is None:
            array = literals.array(self._dialect, probabilities)
            return self._bindings.around(self._unless_refused(named, array))
        return self._bindings.around(
            self._unless_refused(named, probabilities[position]), ValueType.FLOAT
        )

    def _vector(self, vector: scoring.Vector) -> tuple[list[str], list[str]]:
        """The last values that were named, and each label's number in terms of them."""
        match vector:
            case scoring.Scores():
                named = self._bound("score", self._scores(vector))
                return named, named
            case scoring.LogOdds(scores):
                named, _ = self._vector(scores)
                return named, ["0", *named]
            case scoring.Sigmoid(scores):
                named, (score,) = self._vector(scores)
                return named, [self._sigmoid(f"-{score}"), self._sigmoid(score)]
            case scoring.Softmax(scores):
                powers = self._bound("power", self._powers(self._vector(scores)[0]))
                return powers, [f"{power} / ({' + '.join(powers)})" for power in powers]
            case scoring.Weighted(probabilities, costs):
                pairs = zip(self._vector(probabilities)[1], map(self._number, costs), strict=True)
                named = self._bound("cost", [f"{chance} * {cost}" for chance, cost in pairs])
                return named, named

    def _prediction(self, prediction: scoring.Prediction) -> str:
        is_used_once = not self._cases.strict
        match prediction:
            case scoring.Element(scoring.Scores() as scores, position):
                return self._scores(scores)[position]
            case scoring.Element(vector, position):
                return self._vector(vector)[1][position]
            case scoring.Exp(scores):
                return f"EXP({self._scores(scores)[0]})"
            case scoring.Expm1(scores):
                (score,), _ = self._vector(scores)
                return (
                    f"CASE WHEN ABS({score}) < {self._number(scoring.EXPM1_SERIES_LIMIT)}"
                    f" THEN {score} + {score} * {score} / 2"
                    f" WHEN {score} < -{MAX_EXPONENT} THEN -1 ELSE EXP({score}) - 1 END"
                )
            case scoring.Highest(scoring.LogOdds(scores)) if is_used_once:
                return self._highest(prediction, ["0", *self._scores(scores)])
            case scoring.Highest(scoring.Scores() as scores, (_, _)) if is_used_once:
                return self._highest(prediction, self._scores(scores))
            case scoring.Highest(vector):
                named, numbers = self._vector(vector)
                return self._unless_refused(named, self._highest(prediction, numbers))
            case scoring.Cutoffs():
                return self._by_cutoffs(prediction)

    def _by_cutoffs(self, decision: scoring.Cutoffs) -> str:
        named, chances = self._vector(decision.probabilities)
        if chances is not named:
            chances = self._bound("chance", chances)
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
        """The label with the highest of the numbers."""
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
        """Added strictly in the order of the trees, so that a tie is the same tie everywhere."""
        step, kept = self._dialect.max_sum_terms, self._dialect.arrays.kept_parsed
        # Each stage nests one deeper, so a very long sum keeps its long stages.
        if kept and len(scores.trees[0].root.value) > kept and len(scores.trees) <= step:
            step = kept
        terms = [[self._double.format(self._number(b))] if b else [] for b in scores.bases]
        for start in range(0, len(scores.trees), step):
            batch = scores.trees[start : start + step]
            trees = {f"tree_{n}": tree for n, tree in enumerate(batch, start)}
            carried = {f"score_{k}": self._sum(t) for k, t in enumerate(terms)} if start else {}
            terms = self._added(terms, carried, trees)
        if scores.divisor == 1:
            return list(map(self._sum, terms))
        return [f"({self._sum(own)}) / {self._number(scores.divisor)}" for own in terms]

    def _added(
        self, terms: list[list[str]], carried: dict[str, str], trees: dict[str, Tree]
    ) -> list[list[str]]:
        """Each score's terms with those of `trees`. A tree that feeds every score gets a name."""
        arrays = {n: self._values(t, None) for n, t in trees.items() if len(t.root.value) > 1}
        numbers = {n: self._values(t, 0) for n, t in trees.items() if n not in arrays}
        to_bind = carried | numbers if self._dialect.binds_trees else carried
        named = numbers | (self._bindings.add(to_bind, arrays) if to_bind or arrays else {})
        terms = [[named[name]] for name in carried] or terms
        for name, tree in trees.items():
            if name in numbers:
                terms[tree.score_index or 0].append(named[name])
            else:
                for index, own in enumerate(terms):
                    own.append(literals.element(self._dialect, named[name], index))
        return terms

    def _values(self, tree: Tree, position: int | None) -> str:
        """A tree's weighted leaf value at `position`, or all of them as an array."""

        def array(node: Node) -> str:
            return literals.constant_array(self._dialect, [tree.weight * v for v in node.value])

        if position is None:
            return self._cases.write(tree, array)
        return self._cases.write(
            tree, lambda node: self._number(float(tree.weight * node.value[position])), self._double
        )

    def _sum(self, terms: Sequence[str]) -> str:
        return "\n+ ".join(terms) or self._double.format(self._number(0.0))

    def _bound(self, stem: str, values: Sequence[str]) -> list[str]:
        return list(self._bindings.add({f"{stem}_{k}": v for k, v in enumerate(values)}).values())

    def _powers(self, scores: Sequence[str]) -> list[str]:
        highest = self._greatest(scores)
        floored = [self._greatest([f"{score} - {highest}", f"-{MAX_EXPONENT}"]) for score in scores]
        return [
            self._unless_refused([score], f"EXP({exponent})")
            for score, exponent in zip(scores, floored, strict=True)
        ]

    def _sigmoid(self, score: str) -> str:
        return (
            f"CASE WHEN {score} < -{MAX_EXPONENT} THEN 0 WHEN {score} > {MAX_EXPONENT} THEN 1"
            f" ELSE 1 / (1 + EXP(-({score}))) END"
        )

    def _greatest(self, values: Sequence[str]) -> str:
        if len(values) > _MAX_ARGUMENTS:
            starts = range(0, len(values), _MAX_ARGUMENTS)
            values = [self._greatest(values[start : start + _MAX_ARGUMENTS]) for start in starts]
        operands = ", ".join(map(self._dialect.compared.format, values))
        return values[0] if len(values) == 1 else self._dialect.greatest.format(operands)

    def _unless_refused(self, scores: Sequence[str], result: str) -> str:
        """A strict tree's NULL spreads through sums, but not through GREATEST, ELSE or arrays."""
        if not self._cases.strict:
            return result
        return f"CASE WHEN {' + '.join(scores)} IS NOT NULL THEN {result} END"
