"""Checks that a model is well formed.

A function named `check_...` raises a TreeccError. One named `..._fault` returns what is wrong in
words, or None.
"""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treecc.errors import TreeccError
from treecc.ir.arrays import NO_NODE, TreeArrays
from treecc.ir.features import EXACT_INTEGERS, Feature, Kind, Unit
from treecc.ir.held_out import HeldOut
from treecc.ir.model import Combine, Link, ModelIR, Output
from treecc.ir.nodes import Node
from treecc.ir.parsing import datetime_at
from treecc.ir.profile import Profile
from treecc.ir.scorecard import Scorecard
from treecc.ir.tree import Tree
from treecc.ir.valueset import Branches, ValueSet


def validate(model: ModelIR) -> None:
    """Raise a TreeccError that names the first fault."""
    check_header(model)
    for number, tree in enumerate(model.trees):
        with in_tree(number):
            check_flattenable(list(tree.adjacency()), model)
            check_tree(tree.arrays, model)
    check_scores(model)


@contextmanager
def in_tree(number: int) -> Iterator[None]:
    """Put the tree's number before the message of any fault that the block finds."""
    try:
        yield
    except TreeccError as error:
        raise TreeccError(f"tree {number}: {error}") from None


def check_header(model: ModelIR) -> None:
    """Check everything but the trees: the features, the output, the estimate and the profile."""
    for feature in model.features:
        if fault := _feature_fault(feature):
            raise TreeccError(f"feature {feature.name!r}: {fault}")
    if len(model.feature_named) < len(model.features):
        raise TreeccError("two features have the same name")
    if fault := _output_fault(model.output) or _decision_fault(model.output):
        raise TreeccError(f"output: {fault}")
    if model.held_out and (fault := _held_out_fault(model.held_out, model.output)):
        raise TreeccError(fault)
    if model.profile and (fault := _profile_fault(model.profile, model)):
        raise TreeccError(f"profile: {fault}")


def check_scores(model: ModelIR) -> None:
    """Check that the trees' values fit the output, and that no sum of them can overflow."""
    if not model.trees:
        raise TreeccError("there is no tree")
    largest_sum = max(map(abs, model.output.base_scores), default=0.0)
    for number, tree in enumerate(model.trees):
        with in_tree(number):
            largest_sum += _largest_value(tree, model.output) * abs(tree.weight)
    if not model.is_single_tree and any(tree.arrays.override is not None for tree in model.trees):
        raise TreeccError("only a single tree can have overrides")
    largest = sys.float_info.max
    limit = math.log(largest) if model.output.link in (Link.EXP, Link.EXPM1) else largest
    if not (math.isfinite(model.divisor) and largest_sum / model.divisor <= limit):
        raise TreeccError("the scores can overflow")
    if model.output.scorecard and (fault := _scorecard_fault(model, model.output.scorecard)):
        raise TreeccError(f"scorecard: {fault}")


def _scorecard_fault(model: ModelIR, scale: Scorecard) -> str | None:
    """Return why the model's points would not add up to its answers, or None if they do."""
    output = model.output
    links = (Link.SIGMOID, Link.SOFTMAX) if output.is_classifier else (Link.IDENTITY,)
    if output.combine is not Combine.SUM or output.link not in links or not output.base_scores:
        return f"the trees must be summed from base scores, with the link {' or '.join(links)}"
    if output.is_classifier == (scale.doubling is None):
        return "classes need the points that double the odds, and a number has none"
    if scale.against not in ((0, 1) if output.link is Link.SIGMOID else (None,)):
        return "the odds must be against one of two labels"
    for tree in model.trees:
        if tree.weight != scale.score_per_point or tree.score_index is not None:
            return "every tree's weight must be the score of one point, for all scores"
        if output.is_classifier and (tree.arrays.value[tree.arrays.feature < 0] % 1).any():
            return "every leaf must hold whole points"
    if output.is_classifier and max(map(abs, output.base_scores)) > EXACT_INTEGERS:
        return "the base scores are too large"
    if tuple(map(scale.score_of, model.base_points)) != output.base_scores:
        return "the base scores must be those of whole points"
    return None


def _feature_fault(feature: Feature) -> str | None:
    """Return what is wrong with a feature's kind, parsing or categories, or None."""
    if feature.time_zone not in (None, "UTC"):
        return "the time zone must be UTC or absent"
    if feature.time_zone and feature.kind is not Kind.TIMESTAMP:
        return "only a timestamp has a time zone"
    thousands = feature.parsing.thousands
    if len(thousands) > 1 or thousands.isalnum() or thousands in (*"+-\\[]^",):
        return "the thousands separator must be one character, and no letter, digit or sign"
    if feature.parsing.date_format and not _is_date_format(feature.parsing.date_format):
        return f"{feature.parsing.date_format!r} is no date format"
    if feature.parsing.first_year is not None and not 1 <= feature.parsing.first_year <= 9900:
        return "the first year must be from 1 to 9900"
    if fault := _unit_fault(feature.parsing.unit):
        return fault
    if feature.order and sorted(feature.order) != list(feature.categories):
        return "the order must list each category once"
    if feature.is_ordered:
        return f"a {feature.kind} has no categories" if feature.categories else None
    if feature.kind is Kind.BOOLEAN and list(map(repr, feature.categories)) != ["False", "True"]:
        return "a boolean's categories must be false and true"
    return _values_fault(feature.categories, "categories")


def _unit_fault(unit: Unit | None) -> str | None:
    """Return what is wrong with a unit, or None."""
    if unit is None:
        return None
    if not unit.symbol or (unit.prefix and unit.suffix):
        return "a unit must be either a prefix or a suffix"
    if re.search("[-+()0-9]", unit.symbol) or unit.symbol in (".", ","):
        return "a unit cannot hold part of a number"
    return None


def _is_date_format(date_format: str) -> bool:
    try:
        datetime.strptime(datetime(2000, 1, 1, tzinfo=UTC).strftime(date_format), date_format)
    except (ValueError, re.error):
        return False
    return True


def _output_fault(output: Output) -> str | None:
    """Return what is wrong with a model's output header, or None."""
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
    return _unit_fault(output.unit) or _values_fault(output.labels, "labels")


def _decision_fault(output: Output) -> str | None:
    """Return what is wrong with the positive label, the cut-offs or the costs, or None."""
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
    if output.cutoffs and None not in output.cutoffs:
        return "one label must have no cut-off"
    return None


def _held_out_fault(held_out: HeldOut, output: Output) -> str | None:
    """Return what is wrong with the recorded held-out scores, or None."""
    n_labels = len(output.labels)
    for matrix in (held_out.confusion, held_out.weighted_confusion):
        if matrix and {len(matrix), *map(len, matrix)} != {n_labels}:
            return "the confusion matrix must have a row and a column for each label"
    is_about_label = held_out.catch or held_out.roc or held_out.cutoffs or held_out.label
    if is_about_label and not (held_out.label is not None and held_out.label < n_labels):
        return "the held-out scores are about a label that the model does not have"
    rates = [band.actual for band in (*held_out.bands, *held_out.segments.values())]
    if held_out.catch:
        rates += filter(None, (held_out.catch.recall, held_out.catch.precision))
    if any(rate.variance is None and not 0 <= rate.value <= 1 for rate in rates):
        return "a held-out share must be from 0 to 1"
    return None


def _profile_fault(profile: Profile, model: ModelIR) -> str | None:
    """Return what is wrong with the profile of the training table, or None."""
    for name, column in profile.columns.items():
        if name not in model.feature_named:
            return f"there is no feature {name!r}"
        feature = model.feature_named[name]
        if feature.time_unit and not _are_in_calendar(feature, column.range or ()):
            return f"the range of {name!r} is outside the calendar"
    for histogram in profile.histograms.values():
        n_bins = len(histogram.counts)
        if not (histogram.width > 0 and 0 < histogram.below < n_bins):
            return "a histogram needs a width above 0, and bins on both sides of the threshold"
        if set(map(len, histogram.counts)) != {len(model.output.labels) or 1}:
            return "a histogram's bins must hold one count for each label"
        if len(histogram.means) not in (0, n_bins):
            return "a histogram must have one mean for each bin"
    for totals in (totals for tree in profile.leaves for totals in tree.values()):
        if {len(totals.weights), len(totals.squares)} != {len(model.output.labels) or 1}:
            return "a leaf's totals must have one sum for each label"
        if not any(totals.weights) or (totals.mean is None) != model.output.is_classifier:
            return "a leaf's totals need a weight above 0, and a mean only for a number"
    return None


def _are_in_calendar(feature: Feature, times: Iterable[float]) -> bool:
    """Return whether these values of a date or timestamp lie in the years 1 to 9999."""
    try:
        for time in times:
            datetime_at(feature, time)
    except OverflowError:
        return False
    return True


def _values_fault(values: Sequence[Any], what: str) -> str | None:
    """Return what is wrong unless categories or labels are of one type, sorted and distinct."""
    types = set(map(type, values))
    if len(types) > 1 or not types <= {str, int, float, bool}:
        return f"the {what} must all be text, integers, floats or booleans"
    if any(value != value for value in values):
        return f"the {what} cannot include NaN"
    if not all(first < second for first, second in pairwise(values)):
        return f"the {what} must be sorted and distinct"
    return None


def _largest_value(tree: Tree, output: Output) -> float:
    """Check that a tree's weight and values fit the output, and return its largest magnitude."""
    if not math.isfinite(tree.weight) or (output.combine is Combine.MEAN and tree.weight <= 0):
        raise TreeccError("the weight must be finite, and above zero in a mean")
    if tree.score_index is not None and not 0 <= tree.score_index < output.n_scores:
        raise TreeccError(f"the slot must be below {output.n_scores}")
    width = output.n_scores if tree.score_index is None else 1
    values = tree.arrays.value
    if values.shape[1] != width:
        raise TreeccError(f"every node's value must hold {width} number(s)")
    if not math.isfinite(largest := float(abs(values).max())):
        raise TreeccError("every value must be finite")
    return largest


def check_flattenable(adjacency: Sequence[tuple[Node, Branches]], model: ModelIR) -> None:
    """Check that these nodes and branches can be turned into flat arrays without loss.

    `check_tree` then checks the tree's structure on those arrays.
    """
    nodes = [node for node, _ in adjacency]
    ids = {node.id for node in nodes}
    check_node_count(len(nodes), n_distinct_ids=len(ids))
    widths = {len(node.value) for node in nodes}
    if len(widths) > 1:
        raise TreeccError(f"every node's value must hold {max(widths)} number(s)")
    for node, branches in adjacency:
        if node.counts is not None and len(node.counts) != len(model.output.labels):
            raise TreeccError("a node's counts must hold one number for each label")
        for candidate in node.candidates:
            if candidate.feature not in model.feature_named:
                raise TreeccError("a candidate names no feature")
        for child in branches:
            if child not in ids:
                raise TreeccError(f"an edge leads to node {child}, which does not exist")
        if (branches or not node.is_leaf) and (fault := _split_fault(node, branches, model)):
            raise TreeccError(f"node {node.id}: {fault}")


def check_node_count(n_nodes: int, n_distinct_ids: int) -> None:
    """Check that a tree has a node, and that each node has an id of its own."""
    if not n_nodes:
        raise TreeccError("there is no node")
    if n_distinct_ids < n_nodes:
        raise TreeccError("two nodes have the same id")


def _split_fault(node: Node, branches: Branches, model: ModelIR) -> str | None:
    """Return what is wrong unless every value of the split's column takes exactly one branch."""
    if node.feature is None:
        return "a leaf has no branches"
    if node.feature not in model.feature_named:
        return f"there is no feature {node.feature!r}"
    feature, sets = model.feature_named[node.feature], branches.values()
    if [values.missing for values in sets].count(True) != 1:
        return "exactly one branch must take missing values"
    if not feature.is_ordered and [values.unseen for values in sets].count(True) != 1:
        return "exactly one branch must take unseen values"
    if not all(sets):
        return "no value takes one of the branches"
    return _interval_fault(sets) if feature.is_ordered else _category_fault(sets, feature)


def _interval_fault(sets: Collection[ValueSet]) -> str | None:
    """Return what is wrong unless an ordered split's branches take every number once."""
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
    """Return what is wrong unless the branches list only the feature's categories, once each."""
    listed = [category for values in sets for category in values.categories]
    distinct = set(listed)
    if any(values.intervals for values in sets):
        return "a categorical split has no intervals"
    if len(distinct) < len(listed):
        return "a category is listed twice"
    # True == 1 == 1.0, so being among the categories does not settle the type.
    has_right_types = set(map(type, listed)) <= set(map(type, feature.categories[:1]))
    if not (has_right_types and distinct <= feature.codes.keys()):
        return f"a branch lists a value that is no category of {feature.name!r}"
    return None


def check_tree(arrays: TreeArrays, model: ModelIR) -> None:
    """Check one tree's routes, shape and statistics, given the model's features and output."""
    if arrays.feature.max() >= len(model.features):
        raise TreeccError(f"there is no feature number {arrays.feature.max()}")
    _check_routes(arrays, model)
    _check_shape(arrays)
    _check_statistics(arrays, model)


def _refuse(arrays: TreeArrays, entries: NDArray[Any], fault: str) -> None:
    """Raise an error that names the first of `entries`, which is a mask or a list of indexes."""
    faulty = arrays.node_ids()[entries]
    if len(faulty):
        raise TreeccError(f"node {faulty[0]}: {fault}")


def _check_routes(arrays: TreeArrays, model: ModelIR) -> None:
    """Check that each split's threshold or categories fit its feature."""
    threshold, codes, owners = arrays.threshold, arrays.route_code, arrays.route_entries()
    # A leaf's feature is -1, which picks the extra last item of these two lists.
    is_ordered = np.array([*(feature.is_ordered for feature in model.features), False])
    n_categories = np.array([*(len(feature.categories) for feature in model.features), 0])
    has_threshold = ~np.isnan(threshold) | (arrays.low != NO_NODE)
    is_misplaced = has_threshold & ~is_ordered[arrays.feature]
    _refuse(arrays, is_misplaced, "a categorical split has no threshold")
    is_unreached = (threshold == np.inf) & (arrays.high != arrays.missing)
    _refuse(arrays, is_unreached, "no value takes one of the branches")
    is_unknown = (codes < 0) | (codes >= n_categories[arrays.feature[owners]])
    _refuse(arrays, owners[is_unknown], "a route's code is no category of the feature")
    is_unsorted = (owners[1:] == owners[:-1]) & (codes[1:] <= codes[:-1])
    _refuse(arrays, owners[1:][is_unsorted], "the routes' codes must be sorted and distinct")
    for position, feature in enumerate(model.features):
        if feature.time_unit:
            dates = threshold[(arrays.feature == position) & (threshold < np.inf)]
            if len(dates) and not _are_in_calendar(feature, (dates.min(), dates.max())):
                raise TreeccError("a threshold is outside the calendar")


def _check_shape(arrays: TreeArrays) -> None:
    """Check that the nodes make one tree, parents first, in which each split has two branches."""
    n_entries, ids = len(arrays.feature), arrays.node_ids()
    splits = np.flatnonzero(arrays.feature != NO_NODE)
    cuts = np.flatnonzero(~np.isnan(arrays.threshold))
    parents = np.concatenate([cuts, splits, splits, arrays.route_entries()])
    children = np.concatenate(
        [arrays.low[cuts], arrays.high[splits], arrays.missing[splits], arrays.route_child]
    )
    is_out_of_order = (children <= parents) | (children >= n_entries)
    _refuse(arrays, parents[is_out_of_order], "its children must follow it")
    parent_of = arrays.parents()
    _refuse(arrays, children[ids[parent_of[children]] != ids[parents]], "two splits lead to it")
    orphans = np.flatnonzero(parent_of == np.arange(n_entries))[1:]
    _refuse(arrays, orphans, "no split leads to it")
    # A split with several thresholds has several entries, and its branches are counted together.
    starts_node = arrays.starts_node()
    node_numbers = starts_node.cumsum() - 1
    n_branches = np.bincount(node_numbers[parent_of[starts_node][1:]], minlength=n_entries)
    _refuse(arrays, splits[n_branches[node_numbers[splits]] < 2], "a split needs two branches")
    _refuse(arrays, cuts[arrays.low[cuts] == arrays.high[cuts]], "a threshold needs two branches")


def _check_statistics(arrays: TreeArrays, model: ModelIR) -> None:
    """Check the nodes' optional fields, in which NaN means that a node has none."""
    for statistic in (arrays.counts, arrays.gain, arrays.impurity, arrays.weight):
        if statistic is not None and np.isinf(statistic).any():
            raise TreeccError("every statistic must be finite")
    if arrays.counts is not None:
        is_absent = np.isnan(arrays.counts)
        is_wrong = (arrays.counts < 0) | (is_absent != is_absent[:, :1])
        _refuse(arrays, is_wrong.any(axis=1), "counts cannot be negative or incomplete")
    if arrays.weight is not None:
        _refuse(arrays, arrays.weight < 0, "the weight of its rows cannot be negative")
    if arrays.gap is not None:
        below, above = arrays.gap.T
        ids = arrays.node_ids()
        # At a split with several thresholds, the gap lies around just one of them.
        is_around = (below <= arrays.threshold) & (arrays.threshold < above)
        is_wrong = np.isfinite(below) & np.isfinite(above) & ~is_around
        if is_wrong.any():
            is_wrong &= ~np.isin(ids, ids[is_around])
        _refuse(arrays, is_wrong, "the gap must lie around a threshold")
    if arrays.candidates is not None:
        columns = arrays.candidates["feature"]
        if ((columns < 0) | (columns >= len(model.features))).any():
            raise TreeccError("a candidate names no feature")
    if arrays.override is not None:
        answers, labels = arrays.override, model.output.labels
        is_answer = np.isin(answers, range(len(labels))) if labels else abs(answers) < 1e308
        is_valid = np.isnan(answers) | (is_answer & (arrays.feature == NO_NODE))
        _refuse(arrays, ~is_valid, "an override is a leaf's label or number")
