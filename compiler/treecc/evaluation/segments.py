"""Lists a tree's leaves as segments of a table, with training's figures beside the table's own."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from treecc.errors import TreeccError, option, option_name
from treecc.evaluation.drift import Arrivals, Drift, Shift
from treecc.evaluation.row_sums import Grouping, Sums, TableSums, sum_rows
from treecc.evaluation.weights import WeightOption
from treecc.explain.leaf_rules import leaf_rules
from treecc.explain.outcomes import Outcomes
from treecc.explain.rates import Rate, effective_size
from treecc.explain.routes import Routes
from treecc.explain.scorecard import ScorecardView, scale_of
from treecc.explain.training_rows import TrainingRates
from treecc.explain.user_settings import has_class_weights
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


class ItemDrift(NamedTuple):
    """How the rows have moved among the lines of one item of a scorecard."""

    item: int  # counted from 1, as on the scorecard
    name: str
    psi: float | None
    psi_by_chance: float | None
    points: float | None  # the change in the item's mean points; None with several classes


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
    # A scorecard's items. Its `psi` is that of the item which has drifted most, beyond chance.
    items: list[ItemDrift] = field(default_factory=list)


def segment(
    model: ModelIR,
    data: object,
    source: SourceOptions,
    tree: int | None,
    lowest_first: bool,
    weight: WeightOption = None,
) -> Segmentation:
    """Send a table's rows through one tree, and compare its leaves with training.

    Unless `tree` is given, all the items of a scorecard are compared.
    """
    if tree is None and model.output.scorecard:
        if lowest_first:
            raise TreeccError(
                f"a scorecard's lines keep their order; drop {option_name('lowest_first')}"
            )
        return _segment_scorecard(model, data, source, weight)
    if tree is None and len(model.trees) > 1:
        raise TreeccError(
            f"the model has {len(model.trees):,} trees; choose one of them with "
            f"{option('tree')}, or shrink it to one tree with {option('teacher')}"
        )
    outcomes = Outcomes(model, tree or 0)
    (totals,) = sum_rows(model, [outcomes.number], data, source, weight)
    drift = _drift(model, outcomes.number, totals)
    psi, psi_by_chance = drift.population_stability() or (None, None)
    return Segmentation(
        leaves=_table(outcomes, totals, lowest_first),
        rows=int(totals.overall.rows),
        weight=totals.weight,
        positive=model.positive_label,
        total=_outcome_change(outcomes, totals),
        ks=_ks(totals, _leaf_probabilities(outcomes)) if outcomes.has_labels else None,
        psi=psi,
        psi_by_chance=psi_by_chance,
        shifts=drift.shifts(),
        columns=_changed_columns(model, totals),
    )


def _segment_scorecard(
    model: ModelIR, data: object, source: SourceOptions, weight: WeightOption
) -> Segmentation:
    """Compare each item's lines with training, and the outcome with the scorecard's predictions."""
    scorecard, output = ScorecardView(model), model.output
    groupings: list[Grouping] = list(range(len(model.trees)))
    if output.points_cut:
        groupings.append("points")
    by_grouping = sum_rows(model, groupings, data, source, weight)
    tables, items = [], []
    for number, (item, totals) in enumerate(zip(scorecard.items, by_grouping, strict=False)):
        table = _table(Outcomes(model, number), totals, lowest_first=False)
        # The lines stay in the scorecard's order, so nothing accumulates down the table.
        table = table.set_index("leaf").loc[[line.leaf for line in item.lines]].reset_index()
        table = table.drop(columns=["prediction", "override", "capture"])
        table["rule"] = [line.condition for line in item.lines]
        table.insert(0, "item", number + 1)
        moved = None
        if output.n_scores == 1:
            table.insert(3, "points", [line.points[0] for line in item.lines])
            moved = float(table["points"] @ (table["share"] - table["training_share"]))
        tables.append(table)
        psi, by_chance = _drift(model, number, totals).population_stability() or (None, None)
        items.append(
            ItemDrift(number + 1, item.name, psi, by_chance, None if psi is None else moved)
        )

    worst = max(items, key=_drift_rank)
    by_total = _total_probabilities(model, by_grouping[-1]) if output.points_cut else None
    return Segmentation(
        leaves=pd.concat(tables, ignore_index=True),
        rows=int(by_grouping[0].overall.rows),
        weight=by_grouping[0].weight,
        positive=model.positive_label,
        total=_scorecard_outcome_change(model, by_grouping, by_total),
        ks=_ks(by_grouping[-1], by_total) if by_total else None,
        psi=worst.psi,
        psi_by_chance=worst.psi_by_chance,
        shifts=[],
        columns=_changed_columns(model, by_grouping[0]),
        items=items,
    )


def _drift_rank(item: ItemDrift) -> tuple[bool, float]:
    """Return a sort key under which drift beyond chance outranks any drift within chance."""
    psi = item.psi or 0.0
    return psi > (item.psi_by_chance or 0.0), psi


def _drift(model: ModelIR, tree: int, totals: TableSums) -> Drift:
    """Return the comparison of a table's rows by leaf with the training rows."""
    by_leaf = totals.by_group()
    arrivals = {leaf: Arrivals(s.rows, s.weight, s.squares) for leaf, s in by_leaf.items()}
    return Drift(model, tree, arrivals, totals.weight)


def _leaf_probabilities(outcomes: Outcomes) -> dict[int, float]:
    """Return the probability of the positive label at each node, by its id."""
    positive = outcomes.model.positive_index
    return {node.id: node.value[positive] for node in outcomes.tree.nodes.values()}


def _total_probabilities(model: ModelIR, by_total: TableSums) -> dict[int, float]:
    """Return a scorecard's probability of the positive label for each total that some row has."""
    scale, probabilities = scale_of(model, "points"), model.output.probabilities
    return {
        total: probabilities([scale.score_of(total)])[model.positive_index]
        for total in by_total.keys.tolist()
    }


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


def rate_with_interval(rate: Rate | None) -> tuple[float, float, float]:
    """Return a rate's value and the ends of its 95% interval, with NaN for what is unknown."""
    if rate is None:
        return math.nan, math.nan, math.nan
    low, high = rate.interval() or (math.nan, math.nan)
    return rate.value, low, high


def _table(outcomes: Outcomes, totals: TableSums, lowest_first: bool) -> pd.DataFrame:
    """Return a row for each leaf, ordered by rate. Empty leaves for unseen values are left out."""
    model, overall, by_leaf = outcomes.model, totals.overall, totals.by_group()
    name = "rate" if model.output.is_classifier else "mean"
    unused = Routes(model, outcomes.tree).unused_leaves - by_leaf.keys()
    records = []
    for leaf_id, rule in leaf_rules(model, outcomes.number).items():
        if leaf_id in unused:
            continue
        leaf, sums = outcomes.tree.nodes[leaf_id], by_leaf.get(leaf_id, _NO_ROWS)
        observed, trained = observed_rate(model, sums), _training_rate(outcomes, leaf)
        rate, low, high = rate_with_interval(observed)
        training_share = outcomes.rates.share(leaf)
        records.append(
            {
                "leaf": leaf_id,
                "rule": rule,
                "prediction": outcomes.value(leaf),
                "override": leaf.override is not None,
                "rows": int(sums.rows),
                "share": sums.weight / overall.weight,
                name: rate,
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

    Where a classifier records no rate, as an imported one may not, its probability stands in,
    unless class weights have moved that.
    """
    rates, model = outcomes.rates, outcomes.model
    if not model.output.is_classifier:
        return None if outcomes.is_additive and not rates.has_totals else rates.mean(node)
    if rate := rates.label_rate(node, model.positive_index):
        return rate
    if not outcomes.has_labels or node.rows == 0 or has_class_weights(model):
        return None
    return Rate(node.value[model.positive_index], rates.size(node) or math.inf)


def _outcome_change(outcomes: Outcomes, totals: TableSums) -> OutcomeChange | None:
    """Compare the table's rate with the mean of the training rates of its rows' leaves."""
    tree = outcomes.tree
    if (trained := _training_rate(outcomes, tree.root)) is None:
        return None
    expected_at = {tree.root.id: trained.value}
    for node, branches in tree.adjacency():
        for child in branches:
            own = _training_rate(outcomes, tree.nodes[child])
            expected_at[child] = own.value if own else expected_at[node.id]
    return _compared(outcomes, totals.overall, _labelled_sum(totals, expected_at))


def _scorecard_outcome_change(
    model: ModelIR, by_grouping: Sequence[TableSums], by_total: Mapping[int, float] | None
) -> OutcomeChange | None:
    """Compare the table's rate, or its mean, with the mean of a scorecard's predictions."""
    first, overall = Outcomes(model, 0), by_grouping[0].overall
    if not model.output.is_classifier:
        expected = model.base_points[0] * overall.labelled
        for tree, totals in zip(model.trees, by_grouping, strict=True):
            points = {node.id: node.value[0] for node in tree.nodes.values()}
            expected += _labelled_sum(totals, points)
        return _compared(first, overall, expected)
    # The predictions are no guide if class weights have moved them, and with several labels the
    # rows were not grouped by total. Then use the training rates of the first item's lines.
    if by_total is None or has_class_weights(model):
        return _outcome_change(first, by_grouping[0])
    return _compared(first, overall, _labelled_sum(by_grouping[-1], by_total))


def _labelled_sum(totals: TableSums, amounts: Mapping[int, float]) -> float:
    """Return the weighted sum, over the labelled rows, of the amount for each row's group."""
    return math.fsum(sums.labelled * amounts[group] for group, sums in totals.by_group().items())


def _compared(outcomes: Outcomes, overall: Sums, expected_sum: float) -> OutcomeChange | None:
    """Compare the rate of all the rows with an expected one, which is as precise as training's."""
    observed = observed_rate(outcomes.model, overall)
    trained = _training_rate(outcomes, outcomes.tree.root)
    if observed is None or trained is None:
        return None
    expected = trained._replace(value=expected_sum / overall.labelled)
    if not math.isfinite(observed.value - expected.value):
        return None
    change = (observed.value - expected.value) / abs(expected.value) if expected.value else None
    return OutcomeChange(
        observed.value, observed.interval(), expected.value, change, observed.differs_from(expected)
    )


def _ks(totals: TableSums, probabilities: Mapping[int, float]) -> float | None:
    """Return the Kolmogorov-Smirnov statistic of ranking the groups of rows by `probabilities`.

    It is the largest gap between the cumulative shares of the positives and of the other rows.
    """
    by_group = totals.by_group()
    sums = by_group.values()
    _, rank = np.unique([probabilities[group] for group in by_group], return_inverse=True)
    hits = np.bincount(rank, [leaf.total for leaf in sums]).cumsum()
    others = np.bincount(rank, [leaf.labelled - leaf.total for leaf in sums]).cumsum()
    if not (hits[-1] and others[-1]):
        return None
    return float(np.abs(hits / hits[-1] - others / others[-1]).max())


def _changed_columns(model: ModelIR, totals: TableSums) -> list[ColumnChange]:
    """Return the tested columns that have unseen values, or more gaps than chance explains."""
    changes, overall, root = [], totals.overall, model.trees[0].root
    size = effective_size(overall.weight, overall.squares)
    training_size = TrainingRates(model, 0).size(root)
    for name in (feature.name for feature in model.tested_features):
        profile = model.profile.columns.get(name) if model.profile else None
        share = None
        if profile and root.rows:
            share = profile.missing_share or profile.missing / root.rows
        now = Rate(min(totals.missing_weight[name] / overall.weight, 1.0), size)
        # If training had no missing values, even one is reported.
        has_more_gaps = now.value > (share or 0.0)
        if share and not now.differs_from(Rate(min(share, 1.0), training_size)):
            has_more_gaps = False
        if totals.unseen[name] or has_more_gaps:
            changes.append(ColumnChange(name, totals.missing[name], share, totals.unseen[name]))
    return changes
