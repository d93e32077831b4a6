"""The reference interpreter. It is slow and simple, and every target must agree with it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from treecc.errors import TreeccError
from treecc.ir.features import Value
from treecc.ir.model import ModelIR
from treecc.ir.nodes import Node
from treecc.ir.parsing import parse_cell
from treecc.ir.tree import Tree

Row = Mapping[str, object]


class Decision(NamedTuple):
    """One step of a row's path, from a split to one of its children."""

    node: Node
    value: Value | None  # the row's cell, as parsed
    child: Node


class Answer(NamedTuple):
    """What a model says of one row."""

    prediction: Value
    probabilities: tuple[float, ...]  # by label; empty for regression
    leaves: tuple[int, ...]  # by tree


def child_for(tree: Tree, node: Node, value: Value | None) -> Node:
    """Return the child of `node` that a parsed cell goes to."""
    branches = tree.branches(node)
    return tree.nodes[next(child for child, values in branches.items() if value in values)]


def trace(model: ModelIR, tree: Tree, row: Row) -> tuple[Node, list[Decision]]:
    """Return the leaf that `row` reaches, and the decisions on the way."""
    node, decisions = tree.root, []
    while node.feature is not None:
        if node.feature not in row:
            raise TreeccError(f"the row has no column {node.feature!r}")
        value = parse_cell(model.feature_named[node.feature], row[node.feature])
        decisions.append(Decision(node, value, child_for(tree, node, value)))
        node = decisions[-1].child
    return node, decisions


def combined_scores(model: ModelIR, leaf_values: Iterable[Iterable[Any]]) -> list[Any]:
    """Return the model's scores, given the values of one leaf of each tree.

    A value may be an array with an item for each of many rows. Then so is each score.
    """
    scores = list(model.output.base_scores or [0.0] * model.output.n_scores)
    for tree, values in zip(model.trees, leaf_values, strict=True):
        for index, value in enumerate(values, tree.score_index or 0):
            scores[index] += tree.weight * value
    return [score / model.divisor for score in scores]


def interpret(model: ModelIR, row: Row) -> Answer:
    """Return the model's answer for a row, which maps column names to cells."""
    output = model.output
    leaves = [trace(model, tree, row)[0] for tree in model.trees]
    scores = combined_scores(model, [leaf.value for leaf in leaves])
    probabilities = output.probabilities(scores) if output.is_classifier else ()
    prediction = (
        model.prediction_at(leaves[0]) if model.is_single_tree else output.prediction(scores)
    )
    return Answer(prediction, probabilities, tuple(leaf.id for leaf in leaves))
