"""Finds the rows of a table that get another answer from a new model, and groups them by rule."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treecc.errors import TreeccError
from treecc.evaluation.row_sums import Sums, check_any_weight, read_outcomes, read_weights
from treecc.evaluation.segments import observed_rate, rate_with_interval
from treecc.evaluation.weights import WeightOption, choose_weight
from treecc.explain.leaf_rules import leaf_rules
from treecc.ir import ModelIR
from treecc.options.reading import SourceOptions
from treecc.runtime.predictor import Predictor
from treecc.tables.inputs import InputReader, Inputs
from treecc.tables.readers.raw import RawTable
from treecc.tables.readers.sources import open_table

_SAME_NUMBER = 1e-9  # relative
_NO_LEAF = -1


def compare(
    old: ModelIR, new: ModelIR, data: object, source: SourceOptions, weight: WeightOption = None
) -> pd.DataFrame:
    """Return a row for each pair of an old and a new rule whose answers differ, largest first.

    An ensemble has no one rule for a row, so its side is grouped by the label alone, and its
    numbers are averaged. If the table has labels, each group gets its `rate` of the positive
    label, or its `mean`. The frame's `attrs` describe the whole table.
    """
    if old.output.task is not new.output.task:
        raise TreeccError(
            f"one model is a {old.output.task} and the other a {new.output.task}, "
            "so their answers cannot be compared"
        )
    features = old.features + new.features
    with open_table(data, source, {feature.name for feature in features}, features) as opened:
        batches = list(opened.batches)
    answers = {}
    for side, model in (("old", old), ("new", new)):
        table = opened.with_batches(batches)
        inputs = _read(model, table, source)
        answers[f"{side}_prediction"], answers[f"{side}_leaf"] = _answers(model, inputs)
    weight_name = choose_weight(weight, [new, old], table.names)
    weights = read_weights(new, weight_name, inputs.frame, table, source)
    sums = Sums().times(weights, read_outcomes(new, inputs.frame, table, source))
    by_row = {name: np.broadcast_to(part, len(weights)) for name, part in sums._asdict().items()}
    overall = Sums(*(float(part.sum()) for part in by_row.values()))
    check_any_weight(overall, weight_name)

    is_same = _is_same(old, new, answers["old_prediction"], answers["new_prediction"])
    changed = np.flatnonzero(~is_same)
    rows = {name: column[changed] for name, column in (answers | by_row).items()}
    groups = _grouped(old, new, pd.DataFrame(rows, copy=False), changed)
    groups["share"] = groups["weight"] / overall.weight
    sides = [f"{side}_{name}" for side in ("old", "new") for name in ("prediction", "leaf", "rule")]
    columns = ["rows", *sides, "positions", "share"]
    if overall.labelled:
        rates = _outcome_rates(new, groups)
        groups = groups.join(rates)
        columns += list(rates.columns)
    result = groups[columns].sort_values("share", ascending=False, kind="stable", ignore_index=True)
    overall_rate = observed_rate(new, overall)
    result.attrs = {
        "rows": len(weights),
        "weight": weight_name,
        "positive": new.positive_label,
        "overall": overall_rate.value if overall_rate else None,
    }
    return result


def _read(model: ModelIR, table: RawTable, source: SourceOptions) -> Inputs:
    """Return all the rows of a table, as this model reads them."""
    features, target = model.features, model.output.name
    return InputReader(table, source, features, model.tested_features, target).whole()


def _answers(model: ModelIR, inputs: Inputs) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return each row's prediction, which for a classifier is its label's position, and leaf."""
    predictor, (_, columns, n_rows) = Predictor(model), inputs
    predict = predictor.label_indices if model.output.is_classifier else predictor.predictions
    if len(model.trees) > 1:
        return predict(columns, n_rows), np.full(n_rows, _NO_LEAF)
    return predict(columns, n_rows), predictor.leaves(columns, n_rows)[:, 0]


def _is_same(old: ModelIR, new: ModelIR, before: NDArray[Any], after: NDArray[Any]) -> NDArray[Any]:
    """Return which rows get the same prediction from both models."""
    if old.output.is_classifier:
        is_same_label = _label_texts(old)[:, None] == _label_texts(new)
        return np.asarray(is_same_label[before, after])
    return np.asarray(np.isclose(before, after, rtol=_SAME_NUMBER, atol=0))


def _grouped(
    old: ModelIR, new: ModelIR, rows: pd.DataFrame, positions: NDArray[np.intp]
) -> pd.DataFrame:
    """Return the sums, answers, rules and positions of these rows, grouped by both leaves."""
    keys, predictions = ["old_leaf", "new_leaf"], ["old_prediction", "new_prediction"]
    aggregates: dict[str, Any] = {name: (name, "sum") for name in Sums._fields}
    if old.output.is_classifier:
        keys += predictions
    else:
        aggregates |= {name: (name, "mean") for name in predictions}
    changed = rows.groupby(keys, as_index=False)
    groups: pd.DataFrame = changed.agg(**aggregates)
    # Aggregating to lists is slow, because pandas makes a Series for each group.
    leaf_pairs = groups[keys].itertuples(index=False, name=None)
    positions_by_group = [positions[changed.indices[pair]].tolist() for pair in leaf_pairs]
    groups["positions"] = pd.Series(positions_by_group, dtype=object)
    for side, model in (("old", old), ("new", new)):
        if labels := model.output.labels:
            groups[f"{side}_prediction"] = [labels[i] for i in groups[f"{side}_prediction"]]
        rules = leaf_rules(model) if len(model.trees) == 1 else {}
        leaves = groups[f"{side}_leaf"]
        ensemble_text = f"{len(model.trees):,} trees"
        groups[f"{side}_rule"] = [rules.get(leaf, ensemble_text) for leaf in leaves.tolist()]
        groups[f"{side}_leaf"] = leaves.astype("Int64").mask(leaves == _NO_LEAF)
    return groups


def _outcome_rates(model: ModelIR, groups: pd.DataFrame) -> pd.DataFrame:
    """Return each group's rate or mean, with the ends of its 95% interval."""
    figures = []
    for sums in groups[list(Sums._fields)].itertuples(index=False):
        figures.append(rate_with_interval(observed_rate(model, Sums(*sums))))
    name = "rate" if model.output.is_classifier else "mean"
    return pd.DataFrame(figures, columns=[name, f"{name}_low", f"{name}_high"], dtype=float)


def _label_texts(model: ModelIR) -> NDArray[Any]:
    """Return the labels as texts, so that one model's 1 equals another's 1.0 or "1"."""
    return np.array([str(label).removesuffix(".0") for label in model.output.labels], object)
