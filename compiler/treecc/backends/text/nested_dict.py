"""Writes the textbook's nested dict, `{feature: {value: subtree or label}}`, as Python."""

from __future__ import annotations

import math
from collections.abc import Iterator

from treecc._support.templating import render
from treecc.errors import TreeccError
from treecc.explain.conditions import Condition
from treecc.explain.outcomes import Outcomes
from treecc.ir import Feature, Interval, ModelIR, Node, ValueSet
from treecc.ir.parsing import datetime_at

# Python's parser stops at 200 nested brackets. A level takes two, and a list or a tuple one.
_DEEPEST = 99
# A split names every category of its column, so the text can far outgrow the tree.
_MAX_VALUES = 10_000_000
_LINE_LENGTH = 88

Line = tuple[int, str]  # indentation and text


def emit(model: ModelIR, *, tree: int | None = None) -> str:
    """Return the dict of one tree. Without `tree`, an ensemble gives a list of them."""
    numbers = range(len(model.trees)) if tree is None else [tree]
    trees = [Outcomes(model, number) for number in numbers]
    _check_size(trees)
    ending = "," if len(trees) > 1 else ""
    return render("dict/tree.py.jinja", trees=[_lines(outcomes, ending) for outcomes in trees])


def _check_size(trees: list[Outcomes]) -> None:
    """Refuse trees whose dict would be too deep for Python to read, or too large."""
    depth = max(outcomes.tree.depth for outcomes in trees)
    if depth > _DEEPEST:
        raise TreeccError(
            f"the tree is {depth:,} levels deep, and Python cannot read a nested dict of more than "
            f"{_DEEPEST}; use the target 'json' or 'rules'"
        )
    n_values = sum(
        len(outcomes.model.feature_named[node.feature].categories)
        for outcomes in trees
        for node in outcomes.tree.nodes.values()
        if node.feature is not None
    )
    if n_values > _MAX_VALUES:
        raise TreeccError(
            f"the nested dict would name {n_values:,} values, above the limit of "
            f"{_MAX_VALUES:,}; use the target 'json' or 'rules'"
        )


def _lines(outcomes: Outcomes, ending: str) -> Iterator[Line]:
    """Yield the lines of one tree's dict. `ending` follows its last bracket."""
    nodes = outcomes.tree.nodes
    entries = {node.id: _entries(outcomes, node) for node in nodes.values()}
    inline = _one_liners(outcomes, entries)
    # (indentation, text before the node, node or None for text alone, text after it)
    stack: list[tuple[int, str, int | None, str]] = [(0, "", outcomes.tree.root.id, ending)]
    while stack:
        indent, before, node_id, after = stack.pop()
        if node_id is None or node_id in inline:
            yield indent, before + ("" if node_id is None else inline[node_id]) + after
            continue
        yield indent, f"{before}{{{nodes[node_id].feature!r}: {{"
        stack.append((indent, "}}", None, after))
        stack.extend((indent + 1, f"{key}: ", child, ",") for key, child in entries[node_id][::-1])


def _one_liners(outcomes: Outcomes, entries: dict[int, list[tuple[str, int]]]) -> dict[int, str]:
    """Return the text of each leaf, and of each subtree that fits on one line, by node id."""
    inline: dict[int, str] = {}
    for node in outcomes.tree.bottom_up():
        if node.is_leaf:
            inline[node.id] = _leaf_text(outcomes, node)
        elif all(child in inline for _, child in entries[node.id]):
            items = ", ".join(f"{key}: {inline[child]}" for key, child in entries[node.id])
            text = f"{{{node.feature!r}: {{{items}}}}}"
            if len(text) <= _LINE_LENGTH:
                inline[node.id] = text
    return inline


def _leaf_text(outcomes: Outcomes, leaf: Node) -> str:
    """Return the literal of a leaf's answer, or of what it adds to the scores."""
    if not outcomes.is_additive:
        return repr(outcomes.value(leaf))
    added = [number + 0.0 for number in outcomes.numbers(leaf)]  # a negative weight makes -0.0
    return repr(added[0] if len(added) == 1 else added)


def _entries(outcomes: Outcomes, node: Node) -> list[tuple[str, int]]:
    """Return each of the node's keys, as a literal, with the id of the child it leads to."""
    if node.feature is None:
        return []
    feature = outcomes.model.feature_named[node.feature]
    return [
        (repr(key), child)
        for child, values in outcomes.tree.branches(node).items()
        for key in _keys(feature, values, outcomes.tree.nodes[child])
    ]


def _keys(feature: Feature, values: ValueSet, child: Node) -> list[object]:
    """Return the dict keys for one branch. Several values that share a branch form a tuple."""
    keys: list[object]
    if feature.is_ordered:
        keys = [_interval_key(feature, interval) for interval in values.intervals]
    else:
        keys = [*Condition(feature, values).passing()]
    is_default_leaf = values.unseen and not values.categories and child.is_leaf
    if values.missing and not (values.categories or values.intervals):
        keys.append(None)
    return [tuple(keys)] if len(keys) > 1 and not is_default_leaf else keys


def _interval_key(feature: Feature, interval: Interval) -> str:
    """Write an interval as a key, such as `<= 2.5`."""
    low, high = (
        datetime_at(feature, end) if feature.time_unit and math.isfinite(end) else end
        for end in interval
    )
    if low == -math.inf:
        return f"<= {high}"
    return f"> {low}" if high == math.inf else f"> {low} and <= {high}"
