"""Checks that a model keeps every promise that the IR makes to its readers."""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import chain, pairwise
from typing import Any

from treecc.errors import TreeccError
from treecc.ir.features import Feature, Kind
from treecc.ir.model import Combine, Link, ModelIR, Output
from treecc.ir.nodes import Adjacency, Node
from treecc.ir.parsing import datetime_at
from treecc.ir.profile import Profile
from treecc.ir.tree import Tree
from treecc.ir.valueset import Branches, ValueSet, thresholds


def validate(model: ModelIR) -> None:
    """Raise a TreeccError that names the first fault."""
    check_header(model)
    for number, tree in enumerate(model.trees):
        with in_tree(number):
            check_nodes(tree.adjacency(), model)
    check_scores(model)


@contextmanager
def in_tree(number: int) -> Iterator[None]:
    try:
        yield
    except TreeccError as error:
        raise TreeccError(f"tree {number}: {error}") from None


def check_header(model: ModelIR) -> None:
    """The features and the output."""
    for feature in model.features:
        if fault := _feature_fault(feature):
            raise TreeccError(f"feature {feature.name!r}: {fault}")
    if len(model.feature_named) < len(model.features):
        raise TreeccError("two features have the same name")
    if fault := _output_fault(model.output) or _decision_fault(model.output):
        raise TreeccError(f"output: {fault}")
    confusion = model.held_out.confusion if model.held_out else ()
    if confusion and {len(confusion), *map(len, confusion)} != {len(model.output.labels)}:
        raise TreeccError("the confusion matrix must have a row and a column for each label")
    if model.profile and (fault := _profile_fault(model.profile, model)):
        raise TreeccError(f"profile: {fault}")


def check_nodes(adjacency: Adjacency, model: ModelIR) -> None:
    """One tree's shape, the routes of its splits and its statistics, given the model's header."""
    listed = list(adjacency)
    _check_shape(listed)
    for node, branches in listed:
        if (branches or node.feature is not None) and (fault := _fault(node, branches, model)):
            raise TreeccError(f"node {node.id}: {fault}")
    nodes = [node for node, _ in listed]
    _check_statistics(nodes, model)
    labels = range(len(model.output.labels))
    for node in nodes:
        if node.override is not None and not (
            node.is_leaf and (node.override in labels if labels else abs(node.override) < 1e308)
        ):
            raise TreeccError(f"node {node.id}: an override is a leaf's label or number")
    if len(widths := {len(node.value) for node in nodes}) > 1:
        raise TreeccError(f"every node's value must hold {max(widths)} number(s)")


def check_scores(model: ModelIR) -> None:
    """That the trees' values fit the output, and that no sum of them can overflow."""
    if not model.trees:
        raise TreeccError("there is no tree")
    reach = max(map(abs, model.output.base_scores), default=0.0)
    for number, tree in enumerate(model.trees):
        with in_tree(number):
            reach += _largest_value(tree, model.output) * abs(tree.weight)
    if not model.is_single_tree and any(tree.arrays.override is not None for tree in model.trees):
        raise TreeccError("only a single tree can have overrides")
    largest = sys.float_info.max
    limit = math.log(largest) if model.output.link in (Link.EXP, Link.EXPM1) else largest
    if not (math.isfinite(model.divisor) and reach / model.divisor <= limit):
        raise TreeccError("the scores can overflow")


def _feature_fault(feature: Feature) -> str | None:
    if feature.time_zone not in (None, "UTC"):
        return "the time zone must be UTC or absent"
    if feature.time_zone and feature.kind is not Kind.TIMESTAMP:
        return "only a timestamp has a time zone"
    thousands = feature.parsing.thousands
    if len(thousands) > 1 or thousands.isalnum() or thousands in (*"+-\\[]^",):
        return "the thousands separator must be one character, and no letter, digit or sign"
    if feature.parsing.date_format and not _is_date_format(feature.parsing.date_format):
        return f"{feature.parsing.date_format!r} is no date format"
    if feature.order and sorted(feature.order) != list(feature.categories):
        return "the order must list each category once"
    if feature.is_ordered:
        return f"a {feature.kind} has no categories" if feature.categories else None
    if feature.kind is Kind.BOOLEAN and list(map(repr, feature.categories)) != ["False", "True"]:
        return "a boolean's categories must be false and true"
    return _values_fault(feature.categories, "categories")


def _is_date_format(date_format: str) -> bool:
    try:
        datetime.strptime(datetime(2000, 1, 1, tzinfo=UTC).strftime(date_format), date_format)
    except (ValueError, re.error):
        return False
    return True


def _output_fault(output: Output) -> str | None:
    if output.is_classifier:
        if not output.labels:
            return "a classifier needs labels"
        if output.link in (Link.EXP, Link.EXPM1):
            return f"a classifier cannot have the link {output.link}"
        if output.link is Link.SIGMOID and len(output.labels) != 2:
            return "the link sigmoid needs two labels"
    elif output.labels or output.link is Link.SOFTMAX:
        return "a regression has neither labels nor the link softmax"
    if output.spellings and len(output.spellings) != len(output.labels):
        return "there must be one spelling for each label"
    if output.base_scores and len(output.base_scores) != output.n_scores:
        return f"there must be {output.n_scores} base scores"
    if not all(map(math.isfinite, output.base_scores)):
        return "the base scores must be finite"
    return _values_fault(output.labels, "labels")


def _decision_fault(output: Output) -> str | None:
    if output.positive is not None and output.positive >= len(output.labels):
        return "the positive label must be one of the labels"
    if output.cutoffs and output.costs:
        return "a model has cut-offs or costs, not both"
    if len(output.cutoffs or output.costs) not in (0, len(output.labels)):
        return "there must be one cut-off or cost for each label"
    if not all(0 < cost < math.inf for cost in output.costs):
        return "every cost must be above 0"
    if not all(0 <= cutoff <= 1 for cutoff in output.cutoffs if cutoff is not None):
        return "a cut-off must be from 0 to 1"
    return (
        "one label must have no cut-off" if output.cutoffs and None not in output.cutoffs else None
    )


def _profile_fault(profile: Profile, model: ModelIR) -> str | None:
    for name, column in profile.columns.items():
        if name not in model.feature_named:
            return f"there is no feature {name!r}"
        try:
            for end in column.range or () if model.feature_named[name].time_unit else ():
                datetime_at(model.feature_named[name], end)
        except OverflowError:
            return f"the range of {name!r} is outside the calendar"
    for histogram in profile.histograms.values():
        n_bins = len(histogram.counts)
        if not (histogram.width > 0 and 0 < histogram.below < n_bins):
            return "a histogram needs a width above 0, and bins on both sides of the threshold"
        if set(map(len, histogram.counts)) != {len(model.output.labels) or 1}:
            return "a histogram's bins must hold one count for each label"
        if len(histogram.means) not in (0, n_bins):
            return "a histogram must have one mean for each bin"
    return None


def _values_fault(values: Sequence[Any], what: str) -> str | None:
    types = set(map(type, values))
    if len(types) > 1 or not types <= {str, int, float, bool}:
        return f"the {what} must all be text, integers, floats or booleans"
    if any(value != value for value in values):
        return f"the {what} cannot include NaN"
    if not all(first < second for first, second in pairwise(values)):
        return f"the {what} must be sorted and distinct"
    return None


def _largest_value(tree: Tree, output: Output) -> float:
    if not math.isfinite(tree.weight) or (output.combine is Combine.MEAN and tree.weight <= 0):
        raise TreeccError("the weight must be finite, and above zero in a mean")
    if tree.score_index is not None and not 0 <= tree.score_index < output.n_scores:
        raise TreeccError(f"the slot must be below {output.n_scores}")
    width, values = output.n_scores if tree.score_index is None else 1, tree.arrays.value
    if values.shape[1] != width:
        raise TreeccError(f"every node's value must hold {width} number(s)")
    if not math.isfinite(largest := float(abs(values).max())):
        raise TreeccError("every value must be finite")
    return largest


def _check_shape(listed: Sequence[tuple[Node, Branches]]) -> None:
    if not listed:
        raise TreeccError("there is no node")
    if len({node.id for node, _ in listed}) < len(listed):
        raise TreeccError("two nodes have the same id")
    awaited = {listed[0][0].id}
    for node, branches in listed:
        if node.id not in awaited:
            raise TreeccError(f"node {node.id} does not come after a parent")
        awaited.remove(node.id)
        for child in branches:
            if child in awaited:
                raise TreeccError(f"two edges lead to node {child}")
            awaited.add(child)
    if awaited:
        raise TreeccError(f"an edge leads to node {min(awaited)}, which does not follow it")


def _fault(node: Node, branches: Branches, model: ModelIR) -> str | None:
    if node.feature is None:
        return "a leaf has no branches"
    if node.feature not in model.feature_named:
        return f"there is no feature {node.feature!r}"
    feature, sets = model.feature_named[node.feature], branches.values()
    if len(sets) < 2:
        return "a split needs two branches"
    if [values.missing for values in sets].count(True) != 1:
        return "exactly one branch must take missing values"
    if not feature.is_ordered and [values.unseen for values in sets].count(True) != 1:
        return "exactly one branch must take unseen values"
    if not all(sets):
        return "no value takes one of the branches"
    if fault := _interval_fault(sets) if feature.is_ordered else _category_fault(sets, feature):
        return fault
    if (gap := node.gap) and not any(gap[0] <= cut < gap[1] for cut in thresholds(branches)):
        return "the gap must lie around a threshold"
    try:
        for threshold in thresholds(branches) if feature.time_unit else ():
            datetime_at(feature, threshold)
    except OverflowError:
        return "a threshold is outside the calendar"
    return None


def _interval_fault(sets: Collection[ValueSet]) -> str | None:
    intervals: list[tuple[float, float]] = []
    for values in sets:
        if values.categories or values.unseen:
            return "an ordered split has no categories and no unseen route"
        intervals += values.intervals
    reached = -math.inf
    for low, high in sorted(intervals):
        if not reached == low < high:
            return "the intervals must cover every number once"
        reached = high
    return None if reached == math.inf else "the intervals must cover every number once"


def _category_fault(sets: Collection[ValueSet], feature: Feature) -> str | None:
    listed = [category for values in sets for category in values.categories]
    distinct = set(listed)
    if any(values.intervals for values in sets):
        return "a categorical split has no intervals"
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
