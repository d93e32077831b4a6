"""Builds the JSON data of the report's form: its fields, and what explains an ensemble's answer."""

from __future__ import annotations

import re
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

import numpy as np

from treecc._support.quadrature import gauss_legendre
from treecc._support.text import visible
from treecc.explain.conditions import threshold_text
from treecc.ir import Branches, Feature, Kind, Link, ModelIR, Node, Tree, Unit

Json = dict[str, object]

_DATE_PARTS = {"Y": "YYYY", "y": "YY", "m": "MM", "d": "DD", "b": "Mon", "B": "Month"}
_DATE_PARTS |= {"H": "HH", "I": "HH", "M": "MM", "S": "SS", "p": "AM", "a": "Day", "A": "Day"}
_DATE_PARTS |= {"f": "000", "z": "+00:00", "%": "%"}
_RANGE_DIGITS = 7
_HINTS = {Kind.NUMBER: "a number", Kind.DATE: "YYYY-MM-DD", Kind.TIMESTAMP: "YYYY-MM-DD HH:MM"}


def form_data(model: ModelIR) -> Json:
    """Return the form's fields and, for an ensemble, its trees as shap.js reads them."""
    data: Json = {"fields": [_field(model, feature) for feature in model.tested_features]}
    if len(model.trees) > 1 and model.output.scorecard is None:
        data["shap"] = _shap_data(model)
    return data


def unit_data(unit: Unit | None) -> Json | None:
    """Return a unit as `formatNumber` in page.js takes it."""
    if unit is None:
        return None
    prefix, suffix = visible(unit.prefix), visible(unit.suffix)
    return {"prefix": prefix, "suffix": suffix, "isPercent": unit.is_percent}


def _field(model: ModelIR, feature: Feature) -> Json:
    """Return what the form shows for one column. The model's own code reads what is typed."""
    field: Json = {"name": feature.name, "label": visible(feature.name), "kind": feature.kind}
    if not feature.is_ordered:
        texts = [str(category) for category in feature.categories]
        return field | {
            "values": [visible(text) for text in texts],
            # A text box cannot hold a line break, so such a category is typed as it is shown.
            "escaped": [(visible(text), text) for text in texts if visible(text) != text],
        }
    parsing = feature.parsing
    field |= {"hint": _HINTS[feature.kind], "unit": unit_data(parsing.unit)}
    if parsing.date_format:
        hint = re.sub("%(.)", lambda part: _DATE_PARTS.get(part[1], part[0]), parsing.date_format)
        field["hint"] = visible(hint)
    if feature.time_zone:
        field["timeZone"] = feature.time_zone
    column = model.profile.columns.get(feature.name) if model.profile else None
    if column and column.range:
        ends = column.range if feature.time_unit else _rounded_outwards(*column.range)
        text = " to ".join(threshold_text(feature, end) for end in ends)
        if parsing.decimal_comma:  # as it must be typed
            text = re.sub(r"(?<=\d)\.(?=\d)", ",", text)
        field |= {"range": column.range, "rangeText": text}
    return field


def _rounded_outwards(low: float, high: float) -> tuple[float, float]:
    """Return a range that holds this one, with ends short enough to read."""
    down, up = (Context(_RANGE_DIGITS, rounding) for rounding in (ROUND_FLOOR, ROUND_CEILING))
    return float(down.create_decimal(repr(low))), float(up.create_decimal(repr(high)))


def _shap_data(model: ModelIR) -> Json:
    """Return the trees, and a Gauss-Legendre rule on [0, 1] that is exact for every path."""
    n_columns = min(len(model.tested_features), max(tree.depth for tree in model.trees))
    output = model.output
    return {
        "quadrature": np.column_stack(gauss_legendre(n_columns)).tolist(),
        "hasOneScore": output.n_scores == 1,
        "isOnScore": output.link is not Link.IDENTITY,
        "trees": [_shap_tree(model, tree) for tree in model.trees],
    }


def _shap_tree(model: ModelIR, tree: Tree) -> Json:
    """Return a tree's nodes, root first: what each leaf adds to the scores, or a `_shap_split`."""
    adjacency = list(tree.adjacency())
    position = {node.id: index for index, (node, _) in enumerate(adjacency)}
    column = {feature.name: index for index, feature in enumerate(model.tested_features)}
    scale = tree.weight / model.divisor
    nodes: list[object] = []
    for node, branches in adjacency:
        if node.feature is None:
            nodes.append([_shortened(scale * value) for value in node.value])
            continue
        children = [position[child] for child in branches]
        shares = _shares([adjacency[child][0] for child in children])
        routes = _routes(model.feature_named[node.feature], branches)
        nodes.append({"c": column[node.feature], "to": children, "p": shares, **routes})
    return {"score": tree.score_index, "nodes": nodes}


def _shares(children: list[Node]) -> list[float]:
    """Return each branch's share of the training rows. Without a record, they count alike."""
    covers = [(child.rows if child.weight is None else child.weight) or 0 for child in children]
    if not (total := sum(covers)):
        return [1 / len(children)] * len(children)
    return [_shortened(cover / total) for cover in covers]


def _routes(feature: Feature, branches: Branches) -> Json:
    """Return which branch each value takes, as `branchOf` in shap.js reads it."""
    taken = list(branches.values())
    routes: Json = {"missing": next(i for i, values in enumerate(taken) if values.missing)}
    if feature.is_ordered:
        tops = sorted((high, i) for i, values in enumerate(taken) for _, high in values.intervals)
        return routes | {"upTo": tops[:-1], "other": tops[-1][1]}
    codes = {feature.codes[c]: i for i, values in enumerate(taken) for c in values.categories}
    other = next(i for i, values in enumerate(taken) if values.unseen)
    return routes | {"codes": {code: i for code, i in codes.items() if i != other}, "other": other}


def _shortened(number: float) -> float:
    """Round to the digits that an explanation needs, which keeps the page small."""
    return float(f"{number:.6g}")
