"""Reads a tree that is written as source: a subset of Python's syntax, which is never executed.

`TreeSource` parses the text into statements, with no knowledge of any table. Its `skeleton` then
turns their tests into sets of values of a table's features.
"""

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

LEAF, GROW, SPLIT, MISSING, COLUMN = "leaf", "grow", "split", "missing", "column"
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

# Each of Python's operators as one of ours, and whether it negates that.
_OPERATORS: dict[type, tuple[str, bool]] = {
    ast.LtE: ("<=", False),
    ast.Lt: ("<", False),
    ast.Gt: (">", False),
    ast.GtE: (">=", False),
    ast.Eq: ("in", False),
    ast.NotEq: ("in", True),
    ast.In: ("in", False),
    ast.NotIn: ("in", True),
    ast.Is: ("is", False),
    ast.IsNot: ("is", True),
}
_Collection = ast.Tuple | ast.List | ast.Set
_MIRRORED = {"<=": ">=", "<": ">", ">": "<", ">=": "<="}
_VALID_TESTS = (
    "a test is <=, <, >, >=, ==, !=, in, not in, 'is missing' or 'is not missing', "
    "or several on one column joined by 'and' or 'or'"
)
_EXPECTED_COLUMN = f'expected a column\'s name, or {COLUMN}("its name")'
_ONLY_MISSING = ValueSet(missing=True)
_LARGEST = 1.7976e308  # just below the largest float


class Comparison(NamedTuple):
    """One comparison of a column. `==` is `in` with one operand, and `is` means `is missing`."""

    column: str
    operator: str
    operands: tuple[Value, ...]
    is_negated: bool = False  # it then passes every other value that is not missing


class Clause(NamedTuple):
    """An `if`, `elif` or `else`. It holds if all the comparisons of any one alternative do."""

    line: int
    alternatives: list[list[Comparison]]  # none for `else`
    child: int  # the id of the statement in its body


@dataclass
class Statement:
    """One node: a chain of clauses on one column, `split(column)`, `grow`, or a leaf."""

    line: int
    column: str | None = None
    clauses: list[Clause] = field(default_factory=list)
    grows: bool = False
    override: Value | None = None


class SplitRequest(NamedTuple):
    """A `split(column)`, whose cut the trainer is to choose."""

    column: str
    location: str  # the file and the line, for a message


class Skeleton(NamedTuple):
    """A source's splits and overrides on a table's features, before any rows are counted."""

    tree: Tree
    growing: frozenset[int]  # the ids of the leaves where the trainer goes on
    splitting: Mapping[int, SplitRequest]  # by id, the leaves where it makes one split


class TreeSource:
    """The parsed text of a tree."""

    def __init__(self, text: str, name: str, is_from_model: bool = False) -> None:
        """Parse `text`, which errors call `name`.

        `is_from_model` says that treecc wrote the text. A category that the table lacks is then
        not a misspelling.
        """
        self.text, self.name, self.is_from_model = text, name, is_from_model
        try:
            module = ast.parse(text)
        except SyntaxError as error:
            raise TreeccError(f"{name}, line {error.lineno or 1}: {error.msg}") from None
        except (ValueError, RecursionError, MemoryError):
            raise TreeccError(f"{name} is not text, or has too long a chain of elif") from None
        if not module.body:
            raise TreeccError(f"{name} holds no tree")
        self.options = self._read_pragmas()
        self.statements: list[Statement] = []  # by id, parents first
        blocks = [module.body]
        for block in blocks:
            self.statements.append(self._read_statement(block, blocks))

    def comparisons(self) -> Iterator[Comparison]:
        """Yield every comparison in the tree."""
        for statement in self.statements:
            for clause in statement.clauses:
                for alternative in clause.alternatives:
                    yield from alternative

    def skeleton(self, features: Sequence[Feature], output: Output) -> Skeleton:
        """Return the tree on these features. Refuses a test or an answer that does not fit them."""
        named = {feature.name: feature for feature in features}
        no_value = (0.0,) * output.n_scores
        # For each node that is still to come: the values that can reach it, by tested column.
        paths: dict[int, Mapping[str, ValueSet]] = {0: {}}
        adjacency: list[tuple[Node, Branches]] = []
        growing, splitting = set(), {}
        for node_id, statement in enumerate(self.statements):
            path, column = paths.pop(node_id), statement.column
            with self._at(statement.line):
                override = _override(statement.override, output)
                feature = None if column is None else _feature(column, named, output)
            if feature and statement.clauses:
                arriving = path.get(feature.name, ValueSet.everything(feature))
                branches = self._branches(statement.clauses, feature, arriving)
                for child, values in branches.items():
                    paths[child] = {**path, feature.name: values & arriving}
                adjacency.append((Node(node_id, no_value, feature.name), branches))
                continue
            adjacency.append((Node(node_id, no_value, override=override), {}))
            if feature:
                splitting[node_id] = SplitRequest(feature.name, self._location(statement.line))
            elif statement.grows:
                growing.add(node_id)
        return Skeleton(Tree(adjacency, features), frozenset(growing), splitting)

    @contextmanager
    def locating_columns(self) -> Iterator[None]:
        """Add the line to any error about a tested column that a table turns out to lack."""
        try:
            yield
        except UnknownNameError as error:
            for statement in self.statements:
                if statement.column == error.name:
                    with self._at(statement.line):
                        raise
            raise

    def _branches(self, clauses: list[Clause], feature: Feature, arriving: ValueSet) -> Branches:
        """Return the values that take each clause: those that pass it and no earlier one."""
        remaining, branches = ValueSet.everything(feature), {}
        for line, alternatives, child in clauses:
            with self._at(line):
                passing = [_passing_values(feature, comparisons) for comparisons in alternatives]
                branches[child] = ValueSet.union(*passing) & remaining if passing else remaining
                if not branches[child] & arriving:
                    raise TreeccError(
                        f"no row can reach this branch, given the tests of {feature.name!r} "
                        "before it"
                    )
            remaining &= branches[child].complement(feature)
        return branches

    def _location(self, line: int) -> str:
        return f"{self.name}, line {line}"

    @contextmanager
    def _at(self, line: int) -> Iterator[None]:
        """Put the file and this line in front of any error."""
        try:
            yield
        except TreeccError as error:
            raise TreeccError(f"{self._location(line)}: {error}") from None

    def _read_pragmas(self) -> dict[str, Any]:
        """Return the options that comments such as `# treecc: cutoff = ...` set."""
        options = {}
        for line, text in enumerate(re.split("\r\n?|\n", self.text), 1):
            if text.startswith(PRAGMA):
                name, _, value = map(str.strip, text.removeprefix(PRAGMA).partition("="))
                with self._at(line):
                    if name not in PRAGMA_OPTIONS:
                        raise unknown_name("option", name, PRAGMA_OPTIONS)
                    options[name] = _literal(value, "an option's value, as Python writes it")
        return options

    def _read_statement(self, block: list[ast.stmt], blocks: list[list[ast.stmt]]) -> Statement:
        """Return a block's statement, and append the blocks inside it to `blocks`.

        A block's position in `blocks` is the id of its node.
        """
        first = block[0]
        with self._at(block[-1].lineno):
            if len(block) > 1:
                raise TreeccError("a block holds one if, or one answer; is an else missing?")
            if not isinstance(first, ast.If):
                return _simple_statement(first)
        statement = Statement(first.lineno)
        while len(block) == 1:
            branch = block[0]
            # An `elif` starts where its `if` does. An `if` under `else` is a split of its own.
            if not isinstance(branch, ast.If) or branch.col_offset != first.col_offset:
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


def _simple_statement(statement: ast.stmt) -> Statement:
    """Read a statement that is not an `if`."""
    wanted = f'an if, {LEAF}, {GROW}, {SPLIT}(a column), or an answer such as "yes" or 2.5'
    if not isinstance(statement, ast.Expr):
        raise TreeccError(f"expected {wanted}")
    match statement.value:
        case ast.Name(word) if word in (LEAF, GROW):
            return Statement(statement.lineno, grows=word == GROW)
        case ast.Call(ast.Name(function), arguments, keywords) if function == SPLIT:
            if len(arguments) != 1 or keywords:
                raise TreeccError(f"{SPLIT} takes one column, as in {SPLIT}(income)")
            return Statement(statement.lineno, _split_column(arguments[0]))
    return Statement(statement.lineno, override=_scalar(statement.value, wanted))


def _split_column(argument: ast.expr) -> str:
    """Return the column that the argument of `split` names. Here a name in quotes will do."""
    if isinstance(argument, ast.Constant) and isinstance(argument.value, str):
        return argument.value
    if (column := _column(argument)) is None:
        raise TreeccError(_EXPECTED_COLUMN)
    return column


def _alternatives(test: ast.expr) -> list[list[Comparison]]:
    """Read a test as alternatives joined by `or`, each of comparisons joined by `and`."""
    alternatives = [
        [comparison for term in _operands(part, ast.And) for comparison in _comparisons(term)]
        for part in _operands(test, ast.Or)
    ]
    if len({comparison.column for part in alternatives for comparison in part}) > 1:
        raise TreeccError(
            "a test reads one column; test the other in an elif (for 'or'), "
            "or in an if inside this one (for 'and')"
        )
    return alternatives


def _operands(test: ast.expr, operator: type[ast.boolop]) -> list[ast.expr]:
    """Return the parts that `operator` joins, or else the test itself."""
    return test.values if isinstance(test, ast.BoolOp) and isinstance(test.op, operator) else [test]


def _comparisons(test: ast.expr) -> list[Comparison]:
    """Read one comparison, or the two of a range such as `21 <= age < 30`."""
    if not isinstance(test, ast.Compare):
        raise TreeccError(_VALID_TESTS)
    found, sides = [], [test.left, *test.comparators]
    for left, op, right in zip(sides, test.ops, sides[1:], strict=False):
        operator, is_negated = _OPERATORS[type(op)]
        if _column(left) is None and operator in _MIRRORED:
            left, operator, right = right, _MIRRORED[operator], left
        if (column := _column(left)) is None:
            raise TreeccError(_EXPECTED_COLUMN)
        operands: Sequence[ast.expr] = [right]
        if operator == "is":
            if _column(right) != MISSING:
                raise TreeccError(_VALID_TESTS)
            operands = []
        elif isinstance(op, ast.In | ast.NotIn) and isinstance(right, _Collection):
            operands = right.elts
        values = (_scalar(operand, "a number, or text in quotes") for operand in operands)
        found.append(Comparison(column, operator, tuple(values), is_negated))
    return found


def _column(expression: ast.expr) -> str | None:
    """Return the name in `name` or `column("name")`, or None for any other expression."""
    match expression:
        case ast.Name(name):
            return name
        case ast.Call(ast.Name(function), [ast.Constant(str(name))], []) if function == COLUMN:
            return name
    return None


def _literal(written: ast.expr | str, wanted: str) -> Any:
    """Return the value of a Python literal. `wanted` says in an error what was expected."""
    try:
        return ast.literal_eval(written)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        raise TreeccError(f"expected {wanted}") from None


def _scalar(written: ast.expr, wanted: str) -> Value:
    """Return the value of a literal that is text, a number or a boolean."""
    if not isinstance(value := _literal(written, wanted), Value):
        raise TreeccError(f"expected {wanted}")
    return value


def _feature(column: str, named: Mapping[str, Feature], output: Output) -> Feature:
    """Return the feature that a test names. Refuse the target, or an unknown column."""
    if column == output.name:
        raise TreeccError(f"{column!r} is the target, so no test can read it")
    if column not in named:
        raise unknown_name("column", column, named)
    return named[column]


def _override(answer: Value | None, output: Output) -> float | None:
    """Return a written answer as `Node.override` holds it."""
    if answer is None:
        return None
    if output.is_classifier:
        return output.label_position(answer)
    if isinstance(answer, str | bool) or not abs(answer) < 1e308:
        raise TreeccError(f"{output.name!r} is a number, and {answer!r} is not")
    return float(answer)


def _passing_values(feature: Feature, comparisons: list[Comparison]) -> ValueSet:
    """Return the values of a feature that pass all of these comparisons."""
    values = ValueSet.everything(feature)
    for _, operator, operands, is_negated in comparisons:
        if operator == "is":
            named = _ONLY_MISSING
        elif feature.is_ordered:
            named = ValueSet().union(*(_numbers(feature, operator, each) for each in operands))
        elif operator == "in":
            named = ValueSet(tuple(sorted({_category(feature, each) for each in operands})))
        else:
            raise TreeccError(
                f"{feature.name!r} holds categories, so test it with ==, !=, in or not in"
            )
        values &= named.union(_ONLY_MISSING).complement(feature) if is_negated else named
    return values


def _numbers(feature: Feature, operator: str, operand: Value) -> ValueSet:
    """Return the numbers or times that pass one comparison."""
    number: Value | None = None
    if feature.time_unit:
        number = parse_cell(feature, operand) if isinstance(operand, str) else None
    elif not isinstance(operand, str) and abs(operand) < _LARGEST:
        number = float(operand)
    if not isinstance(number, float):
        example = 'a date such as "2024-12-31"' if feature.time_unit else "a number"
        raise TreeccError(f"{feature.name!r} is compared with {example}, not with {operand!r}")
    # An interval is (low, high], so `<` and `>=` compare with the value just before.
    before = number - 1 if feature.time_unit else math.nextafter(number, -math.inf)
    low = {">": number, ">=": before, "in": before}.get(operator, -math.inf)
    high = {"<=": number, "<": before, "in": number}.get(operator, math.inf)
    return ValueSet((), ((low, high),))


def _category(feature: Feature, written: Value) -> Value:
    """Return the feature's category that a user wrote, read as a cell of that column would be."""
    category = parse_cell(feature, written)
    if category is None or category not in feature.codes:
        nearest = unknown_name("category", written, map(str, feature.categories))
        raise TreeccError(f"never seen in the column {feature.name!r}: {nearest}")
    return category
