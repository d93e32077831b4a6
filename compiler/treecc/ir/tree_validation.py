"""The checks on one tree: its shape, its values and the routes of its splits."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import chain

from treecc.errors import TreeccError
from treecc.ir.cells import moment_at
from treecc.ir.features import Feature
from treecc.ir.model import ModelIR
from treecc.ir.nodes import Branch, Node
from treecc.ir.output import Combine
from treecc.ir.tree import Tree

_INF = math.inf


def check_tree(tree: Tree, model: ModelIR) -> float:
    """Raise a TreeccError for the first fault; else give the size of the largest value."""
    output = model.output
    if not math.isfinite(tree.weight) or (output.combine is Combine.MEAN and tree.weight <= 0):
        raise TreeccError("the weight must be finite, and above zero in a mean")
    if tree.slot is not None and not 0 <= tree.slot < output.n_scores:
        raise TreeccError(f"the slot must be below {output.n_scores}")
    nodes = list(tree.records())
    _check_shape(nodes)
    _check_splits(nodes, model)
    _check_statistics(nodes, model)
    width = output.n_scores if tree.slot is None else 1
    values = [node.value for node in nodes]
    if set(map(len, values)) != {width}:
        raise TreeccError(f"every node's value must hold {width} number(s)")
    numbers = list(chain.from_iterable(values))
    if not all(map(math.isfinite, numbers)):
        raise TreeccError("every value must be finite")
    return max(map(abs, numbers))


def _check_shape(nodes: Sequence[Node]) -> None:
    if not nodes:
        raise TreeccError("there is no node")
    if len({node.id for node in nodes}) < len(nodes):
        raise TreeccError("two nodes have the same id")
    awaited = {nodes[0].id}
    for node in nodes:
        if node.id not in awaited:
            raise TreeccError(f"node {node.id} does not come after a parent")
        awaited.remove(node.id)
        for branch in node.branches:
            if branch.child in awaited:
                raise TreeccError(f"two edges lead to node {branch.child}")
            awaited.add(branch.child)
    if awaited:
        raise TreeccError(f"an edge leads to node {min(awaited)}, which does not follow it")


def _check_splits(nodes: Sequence[Node], model: ModelIR) -> None:
    named = model.feature_named
    ordered = {name for name, feature in named.items() if feature.is_ordered}
    moments = {name for name in ordered if named[name].unit}
    fault: str | None
    for node in nodes:
        name, branches = node.feature, node.branches
        if name is None:
            fault = "a leaf has no branches" if branches else None
        elif name not in named:
            fault = f"there is no feature {name!r}"
        elif len(branches) < 2:
            fault = "a split needs two branches"
        elif [branch.missing for branch in branches].count(True) != 1:
            fault = "exactly one branch must take missing values"
        elif name in ordered:
            fault = _interval_fault(branches)
            if not fault and name in moments:
                fault = _calendar_fault(branches, named[name])
        else:
            fault = _category_fault(branches, named[name])
        if fault:
            raise TreeccError(f"node {node.id}: {fault}")


def _interval_fault(branches: Sequence[Branch]) -> str | None:
    pieces: list[tuple[float, float]] = []
    for _, categories, intervals, missing, unseen in branches:
        if categories or unseen:
            return "an ordered split has no categories and no unseen route"
        if not (intervals or missing):
            return "no value takes one of the branches"
        pieces += intervals
    pieces.sort()
    reached = -_INF
    for low, high in pieces:
        if not reached == low < high:
            return "the intervals must cover every number once"
        reached = high
    return None if reached == _INF else "the intervals must cover every number once"


def _calendar_fault(branches: Sequence[Branch], feature: Feature) -> str | None:
    try:
        for branch in branches:
            for _, high in branch.intervals:
                if high != _INF:
                    moment_at(feature, high)
    except OverflowError:
        return "a threshold is outside the calendar"
    return None


def _category_fault(branches: Sequence[Branch], feature: Feature) -> str | None:
    listed = [category for branch in branches for category in branch.categories]
    distinct = set(listed)
    if [branch.unseen for branch in branches].count(True) != 1:
        return "exactly one branch must take unseen values"
    for _, categories, intervals, missing, unseen in branches:
        if intervals:
            return "a categorical split has no intervals"
        if not (categories or missing or unseen):
            return "no value takes one of the branches"
    if len(distinct) < len(listed):
        return "a category is listed twice"
    # True == 1 == 1.0, so being among the categories does not settle the type.
    if not distinct <= feature.codes.keys() or any(
        kind is not type(feature.categories[0]) for kind in set(map(type, listed))
    ):
        return f"a branch lists a value that is no category of {feature.name!r}"
    return None


def _check_statistics(nodes: Sequence[Node], model: ModelIR) -> None:
    counts = [node.counts for node in nodes if node.counts is not None]
    if not set(map(len, counts)) <= {len(model.output.labels)}:
        raise TreeccError("a node's counts must hold one number for each label")
    amounts = [*chain.from_iterable(counts), *(node.rows for node in nodes if node.rows)]
    if min(amounts, default=0) < 0:
        raise TreeccError("rows and counts cannot be negative")
    candidates = [candidate for node in nodes for candidate in node.candidates]
    if not {candidate.feature for candidate in candidates} <= model.feature_named.keys():
        raise TreeccError("a candidate names no feature")
    measures = chain(
        amounts,
        (node.gain for node in nodes),
        (node.impurity for node in nodes),
        chain.from_iterable(node.gap for node in nodes if node.gap),
        chain.from_iterable(candidate[1:] for candidate in candidates),
    )
    if not all(map(math.isfinite, filter(None, measures))):
        raise TreeccError("every statistic must be finite")
    for node in nodes:
        if node.gap and not _brackets_threshold(node.gap, node.branches):
            raise TreeccError(f"node {node.id}: the gap must lie around a threshold")


def _brackets_threshold(gap: tuple[float, float], branches: Sequence[Branch]) -> bool:
    below, above = gap
    return any(below <= high < above for branch in branches for _, high in branch.intervals)
