"""Checks that a model keeps every promise that the IR makes to its readers."""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any

from treecc.errors import TreeccError
from treecc.ir.features import Feature, Kind
from treecc.ir.model import ModelIR
from treecc.ir.output import Link, Output
from treecc.ir.tree_validation import check_tree


def validate(model: ModelIR) -> None:
    """Raise a TreeccError that names the first fault."""
    for feature in model.features:
        if fault := _feature_fault(feature):
            raise TreeccError(f"feature {feature.name!r}: {fault}")
    if len(model.feature_named) < len(model.features):
        raise TreeccError("two features have the same name")
    if fault := _output_fault(model.output):
        raise TreeccError(f"output: {fault}")
    if not model.trees:
        raise TreeccError("there is no tree")
    reach = max(map(abs, model.output.base_scores), default=0.0)
    for number, tree in enumerate(model.trees):
        try:
            reach += check_tree(tree, model) * abs(tree.weight)
        except TreeccError as error:
            raise TreeccError(f"tree {number}: {error}") from None
    largest = sys.float_info.max
    limit = math.log(largest) if model.output.link is Link.EXP else largest
    if not (math.isfinite(model.divisor) and reach / model.divisor <= limit):
        raise TreeccError("the scores can overflow")


def _feature_fault(feature: Feature) -> str | None:
    if feature.time_zone not in (None, "UTC"):
        return "the time zone must be UTC or absent"
    if feature.time_zone and feature.kind is not Kind.TIMESTAMP:
        return "only a timestamp has a time zone"
    thousands = feature.reading.thousands
    if len(thousands) > 1 or thousands.isalnum():
        return "the thousands separator must be one character, and no letter or digit"
    if feature.reading.date_format and not _is_date_format(feature.reading.date_format):
        return f"{feature.reading.date_format!r} is no date format"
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
        if output.link is Link.EXP:
            return "a classifier cannot have the link exp"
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


def _values_fault(values: Sequence[Any], what: str) -> str | None:
    types = set(map(type, values))
    if len(types) > 1 or not types <= {str, int, float, bool}:
        return f"the {what} must all be text, integers, floats or booleans"
    if any(value != value for value in values):
        return f"the {what} cannot include NaN"
    if not all(first < second for first, second in pairwise(values)):
        return f"the {what} must be sorted and distinct"
    return None
