"""A tree's leaves as segments of a table, with training's figures beside the table's own."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from treecc.errors import TreeccError, option
from treecc.evaluation.drift import Shift, population_stability, shifts
from treecc.evaluation.traffic import Traffic, count_traffic
from treecc.explain.outcomes import Outcomes
from treecc.explain.routes import leaf_rules
from treecc.ir import ModelIR, Node, Value
from treecc.options.reading import SourceOptions


class ColumnChange(NamedTuple):
    """A tested column with unseen values, or with more gaps than in training."""

    column: str
    missing: int
    training_missing_share: float | None
    unseen: int


@dataclass(frozen=True)
class Segmentation:
    leaves: pd.DataFrame
    rows: int
    positive: Value | None  # None for regression
    ks: float | None
    psi: float | None
    psi_by_chance: float | None  # 99 in 100 tables of this size without drift stay below it
    shifts: list[Shift]
    columns: list[ColumnChange]


def segment(
    model: ModelIR, data: object, source: SourceOptions, tree: int | None, lowest_first: bool
) -> Segmentation:
    if tree is None and len(model.trees) > 1:
        raise TreeccError(
            f"the model has {len(model.trees):,} trees; choose whose leaves to list with "
            f"{option('tree')}, or shrink it to one tree with {option('teacher')}"
        )
    outcomes = Outcomes(model, tree or 0)
    traffic = count_traffic(model, outcomes.number, data, source)
    by_leaf = {leaf: int(rows) for leaf, rows in traffic.rows.items()}
    output, n_rows = model.output, sum(by_leaf.values())
    psi, psi_by_chance = population_stability(outcomes.tree, by_leaf) or (None, None)
    return Segmentation(
        _table(outcomes, traffic, lowest_first),
        n_rows,
        output.labels[model.positive_index] if output.is_classifier else None,
        _ks(outcomes, traffic) if outcomes.has_labels else None,
        psi,
        psi_by_chance,
        shifts(model, outcomes.tree, by_leaf),
        _changed_columns(model, traffic, n_rows),
    )


def _table(outcomes: Outcomes, traffic: Traffic, lowest_first: bool) -> pd.DataFrame:
    model, rules = outcomes.model, leaf_rules(outcomes.model, outcomes.number)
    leaves = [outcomes.tree.nodes[leaf] for leaf in rules]
    rate = "rate" if model.output.is_classifier else "mean"
    rows, labelled, totals = (
        pd.Series([counter[leaf] for leaf in rules], dtype=float)
        for counter in (traffic.rows, traffic.labelled, traffic.totals)
    )
    trained = pd.Series([leaf.rows for leaf in leaves], dtype=float)
    with np.errstate(invalid="ignore", divide="ignore"):
        table = pd.DataFrame(
            {
                "leaf": list(rules),
                "rule": list(rules.values()),
                "prediction": list(map(outcomes.value, leaves)),
                "override": [leaf.override is not None for leaf in leaves],
                "rows": rows.astype(int),
                "share": rows / rows.sum(),
                rate: totals / labelled,
                "lift": totals / labelled / (totals.sum() / labelled.sum()),
                "capture": totals / totals.sum(),
                "training_rows": trained.astype("Int64"),
                "training_share": trained / trained.sum(),
                f"training_{rate}": [_training_rate(outcomes, leaf) for leaf in leaves],
            }
        )
    order = [rate, f"training_{rate}"]
    table = table.sort_values(order, ascending=lowest_first, kind="stable", ignore_index=True)
    return table.assign(capture=table["capture"].cumsum())


def _training_rate(outcomes: Outcomes, leaf: Node) -> float:
    model = outcomes.model
    if leaf.rows == 0 or (outcomes.is_additive and not leaf.counts):
        return np.nan
    if not model.output.is_classifier:
        return leaf.value[0]
    weights = leaf.counts or leaf.value
    return weights[model.positive_index] / (sum(weights) or np.nan)


def _ks(outcomes: Outcomes, traffic: Traffic) -> float | None:
    """Kolmogorov-Smirnov: how far the model's own ranking parts the positives from the rest."""
    positive = outcomes.model.positive_index
    chances = [outcomes.tree.nodes[leaf].value[positive] for leaf in traffic.rows]
    _, rank = np.unique(chances, return_inverse=True)
    hits = np.bincount(rank, [traffic.totals[leaf] for leaf in traffic.rows]).cumsum()
    others = np.bincount(rank, [traffic.labelled[leaf] for leaf in traffic.rows]).cumsum() - hits
    if not (hits[-1] and others[-1]):
        return None
    return float(np.abs(hits / hits[-1] - others / others[-1]).max())


def _changed_columns(model: ModelIR, traffic: Traffic, n_rows: int) -> list[ColumnChange]:
    changes, trained = [], model.trees[0].root.rows
    for name in (feature.name for feature in model.tested_features):
        profile = model.profile.columns.get(name) if model.profile else None
        share = profile.missing / trained if profile and trained else None
        expected = (share or 0) * n_rows
        # Three standard deviations of a count, so that a column's usual gaps are no news.
        if traffic.unseen[name] or traffic.missing[name] > expected + 3 * expected**0.5:
            changes.append(ColumnChange(name, traffic.missing[name], share, traffic.unseen[name]))
    return changes
