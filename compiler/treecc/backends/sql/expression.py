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
from treecc.ir import ModelIR, Node, Tree, ValueType
from treecc.lowering.ladder import Action, ladder_within
from treecc.lowering.passes import Preserve, optimise
from treecc.lowering.program import Program

_PRESERVED: dict[str, Preserve] = {
    "label": "labels",
    "probabilities": "probabilities",
    "leaf": "leaves",
}

_LINE_WIDTH = 120
_MAX_STEPS_WIDELY_INDENTED = 150  # in a larger tree a tenth of the text would be indentation
_MAX_ARGUMENTS = 100  # SQLite before 3.48 allows a function 127
_EXP_RANGE = 700  # PostgreSQL and MySQL raise an error where others give 0 or infinity
_EXPM1_SERIES = 1e-5  # nearer to zero, EXP(x) - 1 loses more digits than the series does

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
        # SQL spells the same steps as the programs, but a sigmoid's one score stands alone.
        self._scoring = Program(self._model, self._model.trees, cases.strict, False).scoring
        self._is_sigmoid = len(self._scoring.base_scores) > self._output.n_scores
        self._takes_first = "first_highest" in self._scoring.to_answer
        self._number = partial(literals.number, dialect)
        self._double = dialect.numbers.result

    def leaf(self, tree: Tree) -> str:
        return self._cases.write(tree, lambda node: str(node.id))

    def prediction(self) -> str:
        output = self._output
        if not self._model.is_single_tree:
            return self._bindings.around(self._prediction_from(self._scores()), output.label_type)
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
        scores = self._scores()
        if not self._scoring.to_probabilities and position is not None:
            return self._bindings.around(scores[position], ValueType.FLOAT)
        scores, probabilities = self._probabilities_from(scores)
        if position is None:
            array = literals.array(self._dialect, probabilities)
            return self._bindings.around(self._unless_refused(scores, array))
        return self._bindings.around(
            self._unless_refused(scores, probabilities[position]), ValueType.FLOAT
        )

    def _probabilities_from(self, scores: list[str]) -> tuple[list[str], list[str]]:
        """The last values that were named, and each label's probability in terms of them."""
        scores = self._bound("score", scores)
        if not self._scoring.to_probabilities:
            return scores, scores
        if self._is_sigmoid:
            return scores, [self._sigmoid(f"-{scores[0]}"), self._sigmoid(scores[0])]
        powers = self._bound("power", self._powers(scores))
        return powers, [f"{power} / ({' + '.join(powers)})" for power in powers]

    def _prediction_from(self, scores: list[str]) -> str:
        output = self._output
        if not output.is_classifier:
            return self._number_from(scores[0])
        labels = [literals.value(self._dialect, label) for label in output.labels]
        if output.label_type is ValueType.FLOAT:
            labels = list(map(self._double.format, labels))
        if {"apply_costs", "apply_cutoffs"} & set(self._scoring.to_answer):
            return self._decided(scores, labels)
        if len(labels) != 2 or self._cases.strict:
            scores = self._bound("score", scores)
        ranked = ["0", *scores] if self._is_sigmoid else scores
        return self._unless_refused(scores, self._highest(ranked, labels))

    def _number_from(self, score: str) -> str:
        steps = self._scoring.to_answer
        if steps in (("last_score",), ("exp_score",)):
            return f"EXP({score})" if "exp_score" in steps else score
        (score,) = self._bound("score", [score])
        if self._is_sigmoid:
            return self._sigmoid(score)
        return (
            f"CASE WHEN ABS({score}) < {self._number(_EXPM1_SERIES)}"
            f" THEN {score} + {score} * {score} / 2"
            f" WHEN {score} < -{_EXP_RANGE} THEN -1 ELSE EXP({score}) - 1 END"
        )

    def _decided(self, scores: list[str], labels: list[str]) -> str:
        """By the user's costs or cut-offs."""
        output = self._output
        named, chances = self._probabilities_from(scores)
        if "apply_costs" in self._scoring.to_answer:
            costs = zip(chances, map(self._number, output.costs), strict=True)
            named = self._bound("cost", [f"{chance} * {cost}" for chance, cost in costs])
            return self._unless_refused(named, self._highest(named, labels))
        if chances is not named:
            chances = self._bound("chance", chances)
        arms = [
            f"  WHEN {chance} >= {literals.threshold(self._dialect, cutoff)} THEN {label}"
            for chance, cutoff, label in zip(chances, output.cutoffs, labels, strict=True)
            if cutoff is not None
        ]
        others = [k for k, cutoff in enumerate(output.cutoffs) if cutoff is None]
        others = others or [0 if self._takes_first else -1]
        likeliest = self._highest([chances[k] for k in others], [labels[k] for k in others])
        result = "\n".join(["CASE", *arms, f"  ELSE {likeliest}", "END"]) if arms else likeliest
        return self._unless_refused(chances, result)

    def _highest(self, scores: Sequence[str], labels: Sequence[str]) -> str:
        """The label with the highest score."""
        if len(labels) == 1:
            return labels[0]
        if len(labels) == 2:
            wins = f"{scores[1]} {'>' if self._takes_first else '>='} {scores[0]}"
            return f"CASE WHEN {wins} THEN {labels[1]} ELSE {labels[0]} END"
        arms = [f"  WHEN {s} THEN {label}" for s, label in zip(scores, labels, strict=True)]
        arms = arms if self._takes_first else arms[::-1]
        return "\n".join([f"CASE {self._greatest(scores)}", *arms, "END"])

    def _scores(self) -> list[str]:
        """Added strictly in the order of the trees, so that a tie is the same tie everywhere."""
        model, step = self._model, self._dialect.max_sum_terms
        kept = self._dialect.arrays.kept_parsed
        # Each stage nests one deeper, so a very long sum keeps its long stages.
        if kept and len(model.trees[0].root.value) > kept and len(model.trees) <= step:
            step = kept
        bases = self._scoring.base_scores[-model.output.n_scores :]
        terms = [[self._double.format(self._number(base))] if base else [] for base in bases]
        for start in range(0, len(model.trees), step):
            trees = {f"tree_{n}": t for n, t in enumerate(model.trees[start : start + step], start)}
            carried = {f"score_{k}": self._sum(t) for k, t in enumerate(terms)} if start else {}
            terms = self._added(terms, carried, trees)
        if self._scoring.divisor == 1:
            return list(map(self._sum, terms))
        return [f"({self._sum(own)}) / {self._number(self._scoring.divisor)}" for own in terms]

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
        floored = [self._greatest([f"{score} - {highest}", f"-{_EXP_RANGE}"]) for score in scores]
        return [
            self._unless_refused([score], f"EXP({exponent})")
            for score, exponent in zip(scores, floored, strict=True)
        ]

    def _sigmoid(self, score: str) -> str:
        return (
            f"CASE WHEN {score} < -{_EXP_RANGE} THEN 0 WHEN {score} > {_EXP_RANGE} THEN 1"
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
