"""Writes a tree as a CASE expression."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from treecc.backends.sql.conditions import SqlColumn
from treecc.ir import ModelIR, Node, Tree
from treecc.lowering.ladder import Action, Predicate, Step, ladder_within
from treecc.lowering.outlining import outlined

_LINE_WIDTH = 120
_MAX_LEAVES_IN_FULL_LAYOUT = 50  # in a larger model a third of the text would be indentation
_SEVERAL_WHENS = 2  # a CASE that holds another is never put on one line
_PERCENTAGE_NOTE = "/* a fraction: 8.9% is 0.089 */"


class CaseWriter:
    """Writes the trees of one model, nested at most `max_depth` deep.

    Trino compiles an expression to one Java method of limited size, and each lambda to another.
    For its sake, a tree of more than `max_leaves` leaves has subtrees moved into lambdas.
    """

    def __init__(
        self,
        model: ModelIR,
        columns: Mapping[str, SqlColumn],
        strict: bool,
        max_depth: int,
        max_leaves: int | None = None,
    ) -> None:
        self.model, self.strict = model, strict
        self._columns, self._max_depth = columns, max_depth
        self._max_leaves = max_leaves
        self._is_compact = model.n_leaves > _MAX_LEAVES_IN_FULL_LAYOUT
        self._percentages_to_explain = {
            feature.name
            for feature in model.tested_features
            if feature.parsing.unit and feature.parsing.unit.is_percent
        }

    def write(self, tree: Tree, leaf: Callable[[Node], str], typed: str = "{0}") -> str:
        """Return the CASE whose results `leaf` gives.

        The template `typed` goes around one result of each CASE, to give the CASE its type.
        """
        steps = ladder_within(self.model, tree, self._max_depth, strict=self.strict)
        if self._max_leaves is None:
            return self._case(steps, leaf, typed)
        steps, subtrees = outlined(steps, self._max_leaves)

        def result(node: Node) -> str:
            if node.is_leaf:
                return leaf(node)
            case = self._case(subtrees[node.id], result, typed)
            return f"transform(ARRAY[0], node_{node.id} -> {case})[1]"

        return self._case(steps, result, typed)

    def _case(self, steps: Sequence[Step], leaf: Callable[[Node], str], typed: str) -> str:
        """Return the CASE for a ladder's steps. `typed` is a template around each ELSE's value."""
        layout = _CompactLayout() if self._is_compact else _Layout()
        # Blocks past the greatest depth stay in their parent, behind the conditions that led in.
        flattened: list[str] = []
        for action, depth, node, predicate in steps:
            if action is Action.READ and not self.strict:
                continue
            if predicate is None:
                if flattened:
                    layout.when(" AND ".join(flattened), leaf(node))
                    flattened.pop()
                else:
                    layout.close(typed.format(leaf(node)))
                continue
            test = self._condition(predicate)
            if action is Action.ENTER_IF and depth + 1 >= self._max_depth:
                flattened.append(_bracketed(test))
                continue
            if flattened:
                test = " AND ".join([*flattened, _bracketed(test)])
            if action is Action.ENTER_IF:
                layout.open(test)
            else:
                layout.when(test, "NULL" if action is Action.READ else leaf(node))
        return "\n".join(layout.lines)

    def _condition(self, predicate: Predicate) -> str:
        """Return a predicate as SQL. The first test of a percentage gets a comment."""
        name = predicate.feature.name
        test = self._columns[name].condition(predicate)
        if name in self._percentages_to_explain:
            self._percentages_to_explain.remove(name)
            return f"{test} {_PERCENTAGE_NOTE}"
        return test


def _bracketed(test: str) -> str:
    return f"({test})" if " OR " in test else test


class _Layout:
    """Lays out nested CASEs, with CASE and END on lines of their own."""

    def __init__(self) -> None:
        self.lines = ["CASE"]
        self._depth = 0
        self._n_whens = 0  # since the innermost CASE began

    @property
    def _indent(self) -> str:
        return "  " + "    " * self._depth

    def when(self, condition: str, result: str) -> None:
        self.lines.append(f"{self._indent}WHEN {condition} THEN {result}")
        self._n_whens += 1

    def open(self, condition: str) -> None:
        """Begin a nested CASE."""
        self.lines += [f"{self._indent}WHEN {condition} THEN", f"{self._indent}  CASE"]
        self._depth, self._n_whens = self._depth + 1, 0

    def close(self, otherwise: str) -> None:
        """End the innermost CASE. One without a WHEN is only its ELSE."""
        if self._n_whens:
            self._end(otherwise)
        else:
            self.lines[-1] = self.lines[-1].removesuffix("CASE") + otherwise
        self._depth, self._n_whens = self._depth - 1, _SEVERAL_WHENS

    def _end(self, otherwise: str) -> None:
        self.lines += [f"{self._indent}ELSE {otherwise}", f"{self._indent[2:]}END"]


class _CompactLayout(_Layout):
    """Lays out nested CASEs in few lines, and with little indentation."""

    @property
    def _indent(self) -> str:
        return " " * (self._depth + 1)

    def open(self, condition: str) -> None:
        self.when(condition, "CASE")
        self._depth, self._n_whens = self._depth + 1, 0

    def _end(self, otherwise: str) -> None:
        """Write ELSE and END. A short nested CASE with one WHEN is joined into one line."""
        lines = self.lines
        if not self._depth:
            lines += [f"{self._indent}ELSE {otherwise}", "END"]
        elif self._n_whens == 1 and len(lines[-2]) + len(lines[-1].lstrip()) < _LINE_WIDTH:
            lines[-2:] = [f"{lines[-2]} {lines[-1].lstrip()} ELSE {otherwise} END"]
        else:
            lines.append(f"{self._indent}ELSE {otherwise} END")


def null_if_any(conditions: Sequence[str], text: str, *, is_one_case: bool) -> str:
    """Return `text`, but NULL under any of the conditions, which are tested first.

    With `is_one_case`, the text is a single tree, whose CASE takes them without more nesting.
    """
    if not conditions:
        return text
    joins_case = is_one_case and text.startswith("CASE\n")
    indent = " " if joins_case and text.startswith("CASE\n WHEN") else "  "
    checks = "".join(f"{indent}WHEN {condition} THEN NULL\n" for condition in conditions)
    if joins_case:
        return text.replace("\n", f"\n{checks}", 1)
    return f"CASE\n{checks}  ELSE {text}\nEND"
