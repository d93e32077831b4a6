"""C for microcontrollers: `float` inputs, enumerated categories, and nothing in RAM.

Finding a label takes no floating-point arithmetic. Floats are compared by their bits, and an
ensemble adds whole numbers.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from treecc._support.templating import render
from treecc.backends.header import header_lines
from treecc.backends.languages.c_names import check_prefix
from treecc.backends.languages.embedded_row import (
    FIRST_CATEGORY_CODE,
    EmbeddedRow,
    float_literal,
)
from treecc.backends.languages.typed_row import is_too_wide
from treecc.errors import TreeccError
from treecc.ir import ModelIR, Node, Tie, Tree
from treecc.ir.model_json import content_id
from treecc.lowering.fixed_point import FixedPoint
from treecc.lowering.ladder import Action, ladder_within
from treecc.lowering.passes import Preserve, optimise

_INDENT = "    "
_MAX_LEVELS = 60  # of nested ifs; C99 promises 127 blocks, and each `if` is two
_MAX_SIZE = float(np.finfo(np.float32).max)
# An ensemble's sums count units that are up to 2**30 times smaller than its largest score.
_MIN_SIZE = float(np.finfo(np.float32).smallest_normal) * 2**30
_HELPERS = ("is_nan", "at_most", "above", "equals")


def emit(
    model: ModelIR, *, strict: bool = False, prefix: str = "treecc", minimal: bool = False
) -> str:
    """Return the file. If `minimal`, a classifier has no function for its probabilities."""
    check_prefix(prefix)
    output, row = model.output, EmbeddedRow(model, prefix)
    trees = _TreeWriter(model, row, strict)
    has_probabilities = output.is_classifier and not minimal
    if model.is_single_tree:
        parts = _single_tree(model, trees, row, prefix, has_probabilities)
    else:
        parts = _ensemble(model, trees, prefix)
    return render(
        "c/embedded.c.jinja",
        header=header_lines(model),
        is_too_wide=is_too_wide(model),
        model_id=content_id(model),
        prefix=prefix,
        row=row,
        first_category_code=FIRST_CATEGORY_CODE,
        output=output,
        strict=strict,
        is_single_tree=model.is_single_tree,
        has_probabilities=has_probabilities,
        helpers={name for name in _HELPERS if trees.has_called(f"{prefix}_{name}")},
        **parts,
    )


class _TreeWriter:
    """Writes trees as the bodies of functions that take `row`."""

    def __init__(self, model: ModelIR, row: EmbeddedRow, strict: bool) -> None:
        self._model, self._row, self._strict = model, row, strict
        self._conditions: set[str] = set()

    def has_called(self, function: str) -> bool:
        """Return whether any condition written so far calls the C function of this name."""
        return any(f"{function}(" in condition for condition in self._conditions)

    def body(
        self, tree: Tree, preserve: Preserve, result: Callable[[Node], str], refusal: str
    ) -> str:
        """Return a body that gives `result` of the row's leaf, or in strict code `refusal`."""
        alone = replace(self._model, trees=(tree,))
        (tree,) = optimise(alone, preserve=preserve, strict=self._strict).trees
        lines = list(self._lines(tree, result, refusal))
        if len(lines) == 1:
            lines.insert(0, "(void)row;")
        return "\n".join(_INDENT + line for line in lines)

    def _lines(self, tree: Tree, result: Callable[[Node], str], refusal: str) -> Iterator[str]:
        """Yield the lines of C for `body`: an `if` for each test, and a `return` for each leaf."""
        for action, depth, node, predicate in ladder_within(
            self._model, tree, _MAX_LEVELS, strict=self._strict
        ):
            indent = _INDENT * depth
            if predicate is None:
                yield f"{indent}return {result(node)};"
                if depth:
                    yield f"{indent.removesuffix(_INDENT)}}}"
            elif action is not Action.READ or self._strict:
                condition = self._row.condition(predicate)
                self._conditions.add(condition)
                if action is Action.ENTER_IF:
                    yield f"{indent}if ({condition}) {{"
                else:
                    returned = refusal if action is Action.READ else result(node)
                    yield f"{indent}if ({condition}) return {returned};"


def _single_tree(
    model: ModelIR, trees: _TreeWriter, row: EmbeddedRow, prefix: str, has_probabilities: bool
) -> dict[str, object]:
    """Return the template's parts for one tree, which is then the function `predict` itself."""
    (tree,), labels = model.trees, model.output.labels
    if not labels:
        leaves = (node for node in tree.nodes.values() if node.is_leaf)
        _check_float_range(max(abs(float(model.prediction_at(leaf))) for leaf in leaves))
        body = trees.body(
            tree, "labels", lambda leaf: float_literal(float(model.prediction_at(leaf))), "NAN"
        )
        return {"predict": body, "leaf_tree": None}
    refusal = f"{prefix.upper()}_REFUSED"
    names = dict(zip(labels, row.labels, strict=True))
    predict = trees.body(tree, "labels", lambda leaf: names[model.prediction_at(leaf)], refusal)
    if not has_probabilities:
        return {"predict": predict, "leaf_tree": None}
    table = _LeafTable()
    leaf_tree = trees.body(
        tree, "probabilities", lambda leaf: table.add(map(float_literal, leaf.value)), refusal
    )
    return {"predict": predict, "leaf_tree": leaf_tree, "table": table.rows}


def _ensemble(model: ModelIR, trees: _TreeWriter, prefix: str) -> dict[str, object]:
    """Return the template's parts for a sum of trees.

    A tree's function returns the position of its leaf in a table of addends, which takes less code
    than a 32-bit constant. If a leaf adds just one small number, as in a scorecard, the function
    returns that number instead.
    """
    output, sums, table = model.output, FixedPoint(model), _LeafTable()
    _check_float_range(abs(sums.offset) + abs(sums.unit) * sums.largest_sum)
    addend_type = _integer_type(max(sums.largest_addend, 1))
    # A tree that returns its addend refuses a row with the type's lowest value, such as INT8_MIN.
    lowest_addend = f"{addend_type.removesuffix('_t').upper()}_MIN"
    has_vectors = sums.n_sums > 1 and any(tree.score_index is None for tree in model.trees)
    functions = []
    for tree in model.trees:
        uses_table = tree.score_index is None if has_vectors else addend_type == "int32_t"

        def result(leaf: Node, tree: Tree = tree, uses_table: bool = uses_table) -> str:
            addends = list(map(str, sums.addends(tree, leaf.value)))
            return table.add(addends) if uses_table else addends[0]

        refusal = f"{prefix.upper()}_REFUSED" if uses_table else lowest_addend
        functions.append(
            {
                "body": trees.body(tree, "probabilities", result, refusal),
                "uses_table": uses_table,
                "first_sum": tree.score_index or 0,
                "refusal": refusal,
            }
        )
    has_one_sum = output.is_classifier and sums.n_sums == 1 and len(output.labels) == 2
    return {
        "functions": functions,
        "table": table.rows,
        "sums": sums,
        "addend_type": addend_type,
        "sum_type": _integer_type(2 * sums.largest_sum, smallest_bits=16),
        "position_type": _integer_type(len(table.rows)),
        "unit": float_literal(sums.unit),
        "units_in_one": float_literal(1 / sums.unit),
        "offset": float_literal(sums.offset) if sums.offset else None,
        "link": str(output.link),
        "second_label_test": sums.second_label_test() if has_one_sum else None,
        "last_wins_ties": output.tie is Tie.LAST,
        "cutoffs": [None if cutoff is None else float_literal(cutoff) for cutoff in output.cutoffs],
        "costs": list(map(float_literal, output.costs)),
    }


def _check_float_range(largest: float) -> None:
    """Refuse a model whose numbers, which reach the size `largest`, a float cannot hold."""
    if largest and not _MIN_SIZE <= largest <= _MAX_SIZE:
        raise TreeccError(
            f"this model's numbers reach {largest:.3g}, which 32-bit floats cannot compute; "
            "rescale the target, or use the target 'c', which has doubles"
        )


class _LeafTable:
    """The distinct lists of numbers that leaves hold."""

    def __init__(self) -> None:
        self._positions: dict[tuple[str, ...], int] = {}

    @property
    def rows(self) -> Sequence[tuple[str, ...]]:
        return list(self._positions)

    def add(self, numbers: Iterable[str]) -> str:
        """Add a leaf's numbers unless they are there already, and return the position."""
        return str(self._positions.setdefault(tuple(numbers), len(self._positions)))


def _integer_type(largest: int, smallest_bits: int = 8) -> str:
    """Return the smallest signed type that holds every number up to this magnitude."""
    bits = smallest_bits
    while largest >= 2 ** (bits - 1):
        bits *= 2
    return f"int{bits}_t"
