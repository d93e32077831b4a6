"""Lists a tree's leaves as segments of a table, with training's figures beside the table's own."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from treecc.errors import TreeccError, option
from treecc.evaluation.drift import Arrivals, Drift, Shift
from treecc.evaluation.traffic import Sums, Traffic, count_traffic
from treecc.evaluation.weights import WeightOption
from treecc.explain.outcomes import Outcomes
from treecc.explain.rates import Rate, effective_size
from treecc.explain.routes import Routes, leaf_rules
from treecc.ir import ModelIR, Node, Value
from treecc.options.reading import SourceOptions

_NO_ROWS = Sums(*[0.0] * len(Sums._fields))


class ColumnChange(NamedTuple):
    """A tested column with unseen values, or with more gaps than in training."""

    column: str
    missing: int
    training_missing_share: float | None
    unseen: int


class OutcomeChange(NamedTuple):
    """The whole table's rate of the positive label, or its mean, against what was expected."""

    observed: float
    interval: tuple[float, float] | None  # 95%
    expected: float  # if each segment had kept its training rate
    change: float | None  # as a share of the expected rate; None if that is 0
    is_beyond_chance: bool


@dataclass(frozen=True)
class Segmentation:
    """A table's segments, and what has changed since training. Shares and rates are weighted."""

    leaves: pd.DataFrame
    rows: int
    weight: str | None  # the table's column of weights
    positive: Value | None  # None for regression
    total: OutcomeChange | None  # None without labels
    ks: float | None
    psi: float | None
    psi_by_chance: float | None  # 99 in 100 tables of this size without drift stay below it
    shifts: list[Shift]
    columns: list[ColumnChange]


def segment(
    model: ModelIR,
    data: object,
    source: SourceOptions,
    tree: int | None,
    lowest_first: bool,
    weight: WeightOption = None,
) -> Segmentation:
    """Send a table's rows through one tree, and compare its leaves with training."""
    if tree is None and len(model.trees) > 1:
        raise TreeccError(
            f"the model has {len(model.trees):,} trees; choose whose leaves to list with "
            f"{option('tree')}, or shrink it to one tree with {option('teacher')}"
        )
    outcomes, output = Outcomes(model, tree or 0), model.output
    traffic = count_traffic(model, outcomes.number, data, source, weight)
    arrivals = {leaf: Arrivals(s.rows, s.weight, s.squares) for leaf, s in traffic.by_leaf.items()}
    drift = Drift(model, outcomes.number, arrivals, traffic.weight)
    psi, psi_by_chance = drift.population_stability() or (None, None)
    return Segmentation(
        leaves=_table(outcomes, traffic, lowest_first),
        rows=int(traffic.overall.rows),
        weight=traffic.weight,
        positive=output.labels[model.positive_index] if output.is_classifier else None,
        total=_outcome_change(outcomes, traffic),
        ks=_ks(outcomes, traffic) if outcomes.has_labels else None,
        psi=psi,
        psi_by_chance=psi_by_chance,
        shifts=drift.shifts(),
        columns=_changed_columns(model, traffic),
    )


def observed_rate(model: ModelIR, sums: Sums) -> Rate | None:
    """Return some rows' rate of the positive label, or their mean. None if none is labelled."""
    if not sums.labelled:
        return None
    if model.output.is_classifier:
        others, other_squares = sums.labelled - sums.total, sums.labelled_squares - sums.hit_squares
        return Rate.of_share(sums.total, others, sums.hit_squares, other_squares)
    mean = sums.total / sums.labelled
    variance = max(sums.total_squares / sums.labelled - mean * mean, 0.0)
    return Rate(mean, effective_size(sums.labelled, sums.labelled_squares), variance)


def _table(outcomes: Outcomes, traffic: Traffic, lowest_first: bool) -> pd.DataFrame:
    """Return a row for each leaf, ordered by rate. Empty leaves for unseen values are left out."""
    model, overall = outcomes.model, traffic.overall
    name = "rate" if model.output.is_classifier else "mean"
    unused = Routes(model, outcomes.tree).unused_leaves - traffic.by_leaf.keys()
    records = []
    for leaf_id, rule in leaf_rules(model, outcomes.number).items():
        if leaf_id in unused:
            continue
        leaf, sums = outcomes.tree.nodes[leaf_id], traffic.by_leaf.get(leaf_id, _NO_ROWS)
        observed, trained = observed_rate(model, sums), _training_rate(outcomes, leaf)
        low, high = (observed and observed.interval()) or (math.nan, math.nan)
        training_share = outcomes.rates.share(leaf)
        records.append(
            {
                "leaf": leaf_id,
                "rule": rule,
                "prediction": outcomes.value(leaf),
                "override": leaf.override is not None,
                "rows": int(sums.rows),
                "share": sums.weight / overall.weight,
                name: observed.value if observed else math.nan,
                "lift": math.nan,
                "capture": sums.total / overall.total if overall.total else math.nan,
                "training_rows": leaf.rows,
                "training_share": math.nan if training_share is None else training_share,
                f"training_{name}": trained.value if trained else math.nan,
                f"{name}_low": low,
                f"{name}_high": high,
                "changed": bool(observed and trained and observed.differs_from(trained)),
            }
        )
    table = pd.DataFrame(records).astype({"training_rows": "Int64"})
    if overall.total:
        table["lift"] = table[name] / (overall.total / overall.labelled)
    order = [name, f"training_{name}"]
    table = table.sort_values(order, ascending=lowest_first, kind="stable", ignore_index=True)
    return table.assign(capture=table["capture"].cumsum())


def _training_rate(outcomes: Outcomes, node: Node) -> Rate | None:
    """Return the rate that training found at a node, or None if it found none.

    Where a classifier records no rate, as an imported one may not, its probability stands in.
    """
    rates, model = outcomes.rates, outcomes.model
    if not model.output.is_classifier:
        return None if outcomes.is_additive and not rates.has_totals else rates.mean(node)
    if rate := rates.label_rate(node, model.positive_index):
        return rate
    if not outcomes.has_labels or node.rows == 0:
        return None
    return Rate(node.value[model.positive_index], rates.size(node) or math.inf)


def _outcome_change(outcomes: Outcomes, traffic: Traffic) -> OutcomeChange | None:
    """Compare the table's rate with the mean of the training rates of its rows' leaves."""
    tree, overall = outcomes.tree, traffic.overall
    observed, trained = observed_rate(outcomes.model, overall), _training_rate(outcomes, tree.root)
    if observed is None or trained is None:
        return None
    expected_at = {tree.root.id: trained.value}
    for node, branches in tree.adjacency():
        for child in branches:
            own = _training_rate(outcomes, tree.nodes[child])
            expected_at[child] = own.value if own else expected_at[node.id]
    total = math.fsum(sums.labelled * expected_at[leaf] for leaf, sums in traffic.by_leaf.items())
    expected = trained._replace(value=total / overall.labelled)
    if not math.isfinite(observed.value - expected.value):
        return None
    change = (observed.value - expected.value) / abs(expected.value) if expected.value else None
    return OutcomeChange(
        observed.value, observed.interval(), expected.value, change, observed.differs_from(expected)
    )


def _ks(outcomes: Outcomes, traffic: Traffic) -> float | None:
    """Return the Kolmogorov-Smirnov statistic of the model's ranking of the rows.

    It is the largest gap between the cumulative shares of the positives and of the other rows.
    """
    positive, sums = outcomes.model.positive_index, traffic.by_leaf.values()
    probabilities = [outcomes.tree.nodes[leaf].value[positive] for leaf in traffic.by_leaf]
    _, rank = np.unique(probabilities, return_inverse=True)
    hits = np.bincount(rank, [leaf.total for leaf in sums]).cumsum()
    others = np.bincount(rank, [leaf.labelled - leaf.total for leaf in sums]).cumsum()
    if not (hits[-1] and others[-1]):
        return None
    return float(np.abs(hits / hits[-1] - others / others[-1]).max())


def _changed_columns(model: ModelIR, traffic: Traffic) -> list[ColumnChange]:
    """Return the tested columns that have unseen values, or more gaps than chance explains."""
    changes, overall, training_rows = [], traffic.overall, model.trees[0].root.rows
    size = effective_size(overall.weight, overall.squares)
    for name in (feature.name for feature in model.tested_features):
        profile = model.profile.columns.get(name) if model.profile else None
        share = None
        if profile and training_rows:
            share = profile.missing_share or profile.missing / training_rows
        missing, expected = (
            traffic.missing_weight[name] / overall.weight * size,
            (share or 0) * size,
        )
        # Three standard deviations of a count, so that a column's usual gaps are no news.
        if traffic.unseen[name] or missing > expected + 3 * math.sqrt(expected):
            changes.append(ColumnChange(name, traffic.missing[name], share, traffic.unseen[name]))
    return changes
