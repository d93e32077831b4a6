"""Reads a tree that is written as source: a subset of Python's syntax, which is never executed."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from treecc.errors import TreeccError, UnknownNameError, unknown_name
from treecc.ir.features import Feature, Value
from treecc.ir.model import Output
from treecc.ir.nodes import Node
from treecc.ir.parsing import parse_cell
from treecc.ir.tree import Tree
from treecc.ir.valueset import Branches, ValueSet

LEAF, GROW, MISSING, COLUMN = "leaf", "grow", "missing", "column"
PRAGMA = "# treecc:"
PRAGMA_OPTIONS = (
    "algorithm",
    "weight",
    "class_weight",
    "cutoff",
    "cost",
    "positive",
    "monotone",
    "ordered",
)
"""The training options that a leaf's answer depends on, which a source file may set."""

_OPERATORS: dict[type, str] = {
    ast.LtE: "<=",
    ast.Lt: "<",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "in",
    ast.In: "in",
    ast.Is: "is",
}
_MIRRORED = {"<=": ">=", "<": ">", ">": "<", ">=": "<="}
_TESTS = "a test is <=, <, >, >=, ==, in or 'is missing', or several on one column joined by 'or'"


class Comparison(NamedTuple):
    column: str
    operator: str
    operands: tuple[Value, ...]


class Clause(NamedTuple):
    """An `if`, `elif` or `else`. It holds if all the comparisons of any one alternative do."""

    line: int
    alternatives: list[list[Comparison]]  # none for `else`
    child: int


@dataclass
class Statement:
    line: int
    column: str | None = None
    clauses: list[Clause] = field(default_factory=list)
    grows: bool = False
    override: Value | None = None


class Skeleton(NamedTuple):
    """A source's splits and overrides on a table's features. Its values are yet to be counted."""

    tree: Tree
    growing: frozenset[int]  # the leaves where the trainer goes on


class TreeSource:
    def __init__(self, text: str, name: str, is_from_model: bool = False) -> None:
        """`name` is what an error calls the text. A model's categories cannot be misspelt."""
        self.text, self.name, self.is_from_model = text, name, is_from_model
        try:
            module = ast.parse(text)
        except SyntaxError as error:
            raise TreeccError(f"{name}, line {error.lineno or 1}: {error.msg}") from None
        except (ValueError, RecursionError, MemoryError):
            raise TreeccError(f"{name} is no text, or has too long a chain of elif") from None
        if not module.body:
            raise TreeccError(f"{name} holds no tree")
        self.options = self._pragmas()
        self.statements: list[Statement] = []  # parents first
        blocks = [module.body]
        for block in blocks:
            self.statements.append(self._statement(block, blocks))

    def comparisons(self) -> Iterator[Comparison]:
        for statement in self.statements:
            for clause in statement.clauses:
                for alternative in clause.alternatives:
                    yield from alternative

    def skeleton(self, features: Sequence[Feature], output: Output) -> Skeleton:
        named, blank = {f.name: f for f in features}, (0.0,) * output.n_scores
        possible: dict[int, Mapping[str, ValueSet]] = {0: {}}
        adjacency: list[tuple[Node, Branches]] = []
        for node_id, statement in enumerate(self.statements):
            path = possible.pop(node_id)
            with self._at(statement.line):
                if statement.column is None:
                    override = _override(statement.override, output)
                    adjacency.append((Node(node_id, blank, override=override), {}))
                    continue
                feature = _feature(statement.column, named, output)
            remaining, branches = ValueSet.everything(feature), {}
            arriving = path.get(feature.name, remaining)
            for line, alternatives, child in statement.clauses:
                with self._at(line):
                    sets = [_values(feature, comparisons) for comparisons in alternatives]
                    branches[child] = ValueSet.union(*sets) & remaining if sets else remaining
                    if not (reaching := branches[child] & arriving):
                        raise TreeccError(
                            f"no row can reach this branch, given the tests of {feature.name!r} "
                            "before it"
                        )
                remaining &= branches[child].complement(feature)
                possible[child] = {**path, feature.name: reaching}
            adjacency.append((Node(node_id, blank, feature.name), branches))
        growing = (node_id for node_id, statement in enumerate(self.statements) if statement.grows)
        return Skeleton(Tree(adjacency, features), frozenset(growing))

    @contextmanager
    def locating_columns(self) -> Iterator[None]:
        """Give the line of a tested column that a table turns out to lack."""
        try:
            yield
        except UnknownNameError as error:
            for statement in self.statements:
                if statement.column == error.name:
                    with self._at(statement.line):
                        raise
            raise

    @contextmanager
    def _at(self, line: int) -> Iterator[None]:
        try:
            yield
        except TreeccError as error:
            raise TreeccError(f"{self.name}, line {line}: {error}") from None

    def _pragmas(self) -> dict[str, Any]:
        options = {}
        for line, text in enumerate(re.split("\r\n?|\n", self.text), 1):
            if text.startswith(PRAGMA):
                name, _, value = map(str.strip, text.removeprefix(PRAGMA).partition("="))
                with self._at(line):
                    if name not in PRAGMA_OPTIONS:
                        raise unknown_name("option", name, PRAGMA_OPTIONS)
                    options[name] = _literal(value, "an option's value, as Python writes it")
        return options

    def _statement(self, block: list[ast.stmt], blocks: list[list[ast.stmt]]) -> Statement:
        """Appends the blocks that it holds to `blocks`, whose positions are the nodes' ids."""
        first = block[0]
        with self._at(block[-1].lineno):
            if len(block) > 1:
                raise TreeccError("a block holds one if, or one answer; is an else missing?")
            if not isinstance(first, ast.If):
                return _leaf(first)
        statement = Statement(first.lineno)
        while isinstance(branch := block[0], ast.If) and len(block) == 1:
            # An `elif` starts where its `if` does. An `if` under `else` is a split of its own.
            if branch.col_offset != first.col_offset:
                break
            with self._at(branch.lineno):
                alternatives = _alternatives(branch.test)
                if not branch.orelse:
                    raise TreeccError("every if needs an else")
            column = alternatives[0][0].column
            if statement.column not in (None, column):
                break
            statement.column = column
            statement.clauses.append(Clause(branch.lineno, alternatives, len(blocks)))
            blocks.append(branch.body)
            block = branch.orelse
        statement.clauses.append(Clause(block[0].lineno, [], len(blocks)))
        blocks.append(block)
        return statement


def _leaf(statement: ast.stmt) -> Statement:
    wanted = f'an if, {LEAF}, {GROW}, or an answer such as "yes" or 2.5'
    if not isinstance(statement, ast.Expr):
        raise TreeccError(f"expected {wanted}")
    if isinstance(word := statement.value, ast.Name) and word.id in (LEAF, GROW):
        return Statement(statement.lineno, grows=word.id == GROW)
    return Statement(statement.lineno, override=_scalar(statement.value, wanted))


def _alternatives(test: ast.expr) -> list[list[Comparison]]:
    is_either = isinstance(test, ast.BoolOp) and isinstance(test.op, ast.Or)
    parts = test.values if isinstance(test, ast.BoolOp) and is_either else [test]
    alternatives = list(map(_comparisons, parts))
    if len({comparison.column for part in alternatives for comparison in part}) > 1:
        raise TreeccError("a test reads one column; put the other in an elif")
    return alternatives


def _comparisons(test: ast.expr) -> list[Comparison]:
    """One, or two for a range such as `30 < age <= 45`."""
    if not isinstance(test, ast.Compare) or not all(type(op) in _OPERATORS for op in test.ops):
        raise TreeccError(_TESTS)
    found, sides = [], [test.left, *test.comparators]
    for left, op, right in zip(sides, test.ops, sides[1:], strict=False):
        operator = _OPERATORS[type(op)]
        if _column(left) is None and operator in _MIRRORED:
            left, operator, right = right, _MIRRORED[operator], left
        if (column := _column(left)) is None:
            raise TreeccError(f'expected a column\'s name, or {COLUMN}("its name")')
        operands: Sequence[ast.expr] = [right]
        if isinstance(op, ast.Is):
            if _column(right) != MISSING:
                raise TreeccError(_TESTS)
            operands = []
        elif isinstance(op, ast.In) and isinstance(right, ast.Tuple | ast.List | ast.Set):
            operands = right.elts
        values = (_scalar(operand, "a number, or text in quotes") for operand in operands)
        found.append(Comparison(column, operator, tuple(values)))
    return found


def _column(expression: ast.expr) -> str | None:
    match expression:
        case ast.Name(name):
            return name
        case ast.Call(ast.Name(function), [ast.Constant(str(name))], []) if function == COLUMN:
            return name
    return None


def _literal(written: ast.expr | str, wanted: str) -> Any:
    try:
        return ast.literal_eval(written)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        raise TreeccError(f"expected {wanted}") from None


def _scalar(written: ast.expr, wanted: str) -> Value:
    if not isinstance(value := _literal(written, wanted), Value):
        raise TreeccError(f"expected {wanted}")
    return value


def _feature(column: str, named: Mapping[str, Feature], output: Output) -> Feature:
    if column == output.name:
        raise TreeccError(f"{column!r} is the target, so no test can read it")
    if column not in named:
        raise unknown_name("column", column, named)
    return named[column]


def _override(answer: Value | None, output: Output) -> float | None:
    if answer is None:
        return None
    if output.is_classifier:
        return output.label_position(answer)
    if isinstance(answer, str | bool) or not abs(answer) < 1e308:
        raise TreeccError(f"{output.name!r} is a number, and {answer!r} is not")
    return float(answer)


def _values(feature: Feature, comparisons: list[Comparison]) -> ValueSet:
    values = ValueSet.everything(feature)
    for _, operator, operands in comparisons:
        if operator == "is":
            values &= ValueSet(missing=True)
        elif feature.is_ordered:
            sets = (_numbers(feature, operator, operand) for operand in operands)
            values &= ValueSet().union(*sets)
        elif operator == "in":
            values &= ValueSet(tuple(sorted({_category(feature, text) for text in operands})))
        else:
            raise TreeccError(f"{feature.name!r} holds categories, so test it with == or in")
    return values


def _numbers(feature: Feature, operator: str, operand: Value) -> ValueSet:
    if feature.time_unit and isinstance(operand, str):
        number = parse_cell(feature, operand)
    else:
        is_number = (
            not (feature.time_unit or isinstance(operand, str)) and abs(operand) < 1.7976e308
        )
        number = float(operand) if is_number else None
    if not isinstance(number, float):
        example = 'a date such as "2024-12-31"' if feature.time_unit else "a number"
        raise TreeccError(f"{feature.name!r} is compared with {example}, not with {operand!r}")
    before = number - 1 if feature.time_unit else math.nextafter(number, -math.inf)
    low = {">": number, ">=": before, "in": before}.get(operator, -math.inf)
    high = {"<=": number, "<": before, "in": number}.get(operator, math.inf)
    return ValueSet((), ((low, high),))


def _category(feature: Feature, written: Value) -> Value:
    category = parse_cell(feature, written)
    if category is None or category not in feature.codes:
        nearest = unknown_name("category", written, map(str, feature.categories))
        raise TreeccError(f"never seen in the column {feature.name!r}: {nearest}")
    return category
