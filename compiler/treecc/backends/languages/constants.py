"""The constants that the helpers of every language refer to, with their values for one program."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto
from functools import cache
from typing import Any, NamedTuple

from treecc.lowering.category_codes import MISSING
from treecc.lowering.program import Program
from treecc.lowering.table import node_table


class ConstantType(Enum):
    """The type with which a statically typed language declares a constant."""

    NUMBER = auto()
    INTEGERS = auto()
    DOUBLES = auto()  # None stands for "not set"
    TEXTS = auto()


class Constant(NamedTuple):
    """One constant of a generated program."""

    type: ConstantType
    value: Callable[[], Any]  # called only if the program uses the constant


def program_constants(program: Program) -> dict[str, Constant]:
    """Return the constants by name, in the order in which a file defines them.

    `Scoring` and `NodeTable` explain the fields of the same names.
    """
    scoring, output = program.scoring, program.model.output
    table = cache(lambda: node_table(program))

    def number(value: float) -> Constant:
        return Constant(ConstantType.NUMBER, lambda: value)

    def table_integers(field: str) -> Constant:
        return Constant(ConstantType.INTEGERS, lambda: getattr(table(), field).tolist())

    return {
        "n_inputs": number(max(len(program.inputs), 1)),  # C has no empty arrays
        "n_trees": number(len(program.trees)),
        "n_scores": number(len(scoring.base_scores)),
        "n_slots": number(len(scoring.slots)),
        "leaf_width": number(scoring.width),
        "divisor": number(scoring.divisor),
        "missing": number(MISSING),
        "slots": Constant(ConstantType.INTEGERS, lambda: scoring.slots),
        "roots": table_integers("roots"),
        "split_ids": table_integers("split_ids"),
        "split_inputs": table_integers("split_inputs"),
        "missing_children": table_integers("missing_children"),
        "starts": table_integers("starts"),
        "children": table_integers("children"),
        "leaf_ids": table_integers("leaf_ids"),
        "leaf_labels": table_integers("leaf_labels"),
        "leaf_rows": table_integers("leaf_rows"),
        "base_scores": Constant(ConstantType.DOUBLES, lambda: scoring.base_scores),
        "costs": Constant(ConstantType.DOUBLES, lambda: output.costs),
        "cutoffs": Constant(ConstantType.DOUBLES, lambda: output.cutoffs),
        "cuts": Constant(ConstantType.DOUBLES, lambda: table().cuts.tolist()),
        "leaf_values": Constant(ConstantType.DOUBLES, lambda: table().values.ravel().tolist()),
        "column_names": Constant(ConstantType.TEXTS, lambda: [f.name for f in program.inputs]),
    }
