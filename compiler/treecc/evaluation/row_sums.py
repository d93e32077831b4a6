"""Adds up a table's rows by leaf: a batch at a time, or inside the database that holds them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treecc.errors import TreeccError, option_name
from treecc.evaluation.sampling_error import distinct_levels
from treecc.evaluation.weights import WeightOption, choose_weight, find_column
from treecc.ir import Feature, ModelIR, Node, Output, Task, Tree, ValueSet
from treecc.ir.nodes import Adjacency
from treecc.options.reading import SourceOptions
from treecc.runtime.predictor import Predictor
from treecc.tables.conversion import columns_of
from treecc.tables.dataset import is_missing
from treecc.tables.inputs import InputReader, read_labels, read_numbers
from treecc.tables.readers.databases import is_url, read_only_connection, select_text
from treecc.tables.readers.raw import RawTable
from treecc.tables.readers.sources import describe, open_table

Floats = NDArray[np.float64]

Grouping = int | Literal["points"]
"""What rows are added up by: their leaf in the tree of this number, or their scorecard total."""

_KNOWN, _MISSING, _UNSEEN = 1, 2, 3  # the leaves of `_cell_classifier`


class Sums(NamedTuple):
    """Sums over rows. `w` is a row's weight, and `y` its number, or 1 for the positive label.

    Each field is a number, an array with an entry for each group of rows, or an SQL expression.
    """

    rows: Any = 1
    weight: Any = 1  # w
    squares: Any = 1  # w²
    # The others are over the rows that have a label.
    labelled: Any = 1  # w
    labelled_squares: Any = 1  # w²
    total: Any = 1  # wy
    total_squares: Any = 1  # wy²
    hit_squares: Any = 1  # w²y

    def times(self, weights: Any, outcomes: Any) -> Sums:
        """Return the sums with each w and y multiplied by these. NaN is an unlabelled outcome."""
        is_labelled = ~np.isnan(outcomes)
        outcomes = np.where(is_labelled, outcomes, 0.0)
        with np.errstate(over="ignore", invalid="ignore"):
            return Sums(
                self.rows,
                self.weight * weights,
                self.squares * weights**2,
                self.labelled * weights * is_labelled,
                self.labelled_squares * weights**2 * is_labelled,
                self.total * weights * outcomes,
                self.total_squares * weights * outcomes**2,
                self.hit_squares * weights**2 * outcomes,
            )


_SQL_SUMS = Sums(
    "COUNT(*)",
    "SUM(w)",
    "SUM(w * w)",
    "SUM(CASE WHEN y IS NOT NULL THEN w END)",
    "SUM(CASE WHEN y IS NOT NULL THEN w * w END)",
    "SUM(w * y)",
    "SUM(w * y * y)",
    "SUM(w * w * y)",
)


@dataclass
class TableSums:
    """A table's rows added up by leaf or scorecard total, and its missing and unseen values."""

    weight: str | None  # the column of weights
    # The leaf ids or scorecard totals that have rows, in ascending order.
    keys: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    # A row for each field of `Sums`, and a column for each key.
    amounts: Floats = field(default_factory=lambda: np.empty((len(Sums._fields), 0)))
    # By tested column: the rows with a missing value, their weight, and those with an unseen one.
    missing: Counter[str] = field(default_factory=Counter)
    missing_weight: dict[str, float] = field(default_factory=dict)
    unseen: Counter[str] = field(default_factory=Counter)

    def by_group(self) -> dict[int, Sums]:
        """Return the sums for each leaf or total that has rows."""
        return dict(zip(self.keys.tolist(), map(Sums, *self.amounts.tolist()), strict=True))

    @property
    def overall(self) -> Sums:
        """The sums of all the rows."""
        return Sums(*map(sum, self.amounts.tolist()))

    def add(self, keys: NDArray[Any], sums: Sums) -> None:
        """Add each entry of `sums` to the group that its leaf or total in `keys` names."""
        n_earlier = len(self.keys)
        self.keys, groups = distinct_levels(np.concatenate([self.keys, keys]))
        earlier, new = groups[:n_earlier], groups[n_earlier:]
        added = [np.bincount(new, np.broadcast_to(part, len(new)), len(self.keys)) for part in sums]
        amounts = np.array(added, np.float64)
        amounts[:, earlier] += self.amounts
        self.amounts = amounts

    def add_cells(self, column: str, missing: int, missing_weight: float, unseen: int) -> None:
        """Add to a column's totals of missing and unseen cells."""
        self.missing[column] += missing
        self.missing_weight[column] = self.missing_weight.get(column, 0.0) + missing_weight
        self.unseen[column] += unseen


def sum_rows(
    model: ModelIR,
    groupings: Sequence[Grouping],
    data: object,
    source: SourceOptions,
    weight: WeightOption = None,
) -> list[TableSums]:
    """Return the sums of a table's rows under each grouping. The table needs no labels.

    A file is read once, and a database once for each grouping. Only the first result counts the
    missing and unseen values.
    """
    if is_url(data):
        by_grouping = [
            _count_in_database(model, grouping, data, source, weight, counts_cells=not number)
            for number, grouping in enumerate(groupings)
        ]
    else:
        by_grouping = _count_batches(model, groupings, data, source, weight)
    totals = by_grouping[0]
    if not len(totals.keys):
        raise TreeccError(f"the table is empty: {describe(data)} has no rows")
    check_any_weight(totals.overall, totals.weight)
    return by_grouping


def check_any_weight(overall: Sums, column: str | None) -> None:
    """Refuse a table whose rows all have the weight 0, since they have no shares or rates."""
    if overall.rows and not overall.weight:
        raise TreeccError(
            f"the weight column {column!r} is zero in every row; {_without_weights()}"
        )


def read_outcomes(
    model: ModelIR, frame: pd.DataFrame, table: RawTable, source: SourceOptions
) -> Floats:
    """Return each row's number, or 1 for the positive label and 0 for another. NaN is no label."""
    output = model.output
    if output.name not in frame:
        return np.full(len(frame), np.nan)
    cells = columns_of(frame, [output.name])
    _, target, is_labelled = read_labels(cells, table, source, model.features, output)
    outcomes = target == model.positive_index if output.is_classifier else target
    return np.where(is_labelled, outcomes, np.nan)


def read_weights(
    model: ModelIR, name: str | None, frame: pd.DataFrame, table: RawTable, source: SourceOptions
) -> Floats:
    """Return the weights in the column `name`, or 1 for each row if that is None."""
    if name is None:
        return np.ones(len(frame))
    weights = read_numbers(columns_of(frame, [name]), name, table, source, model.features)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise _bad_weights(name)
    return weights


def _bad_weights(name: str | None) -> TreeccError:
    return TreeccError(
        f"the weight column {name!r} must hold a finite number from 0 up in every row; "
        + _without_weights()
    )


def _without_weights() -> str:
    """Return the advice on how to do without a weight column."""
    is_keyword = option_name("weight") == "weight"
    return f"to count each row once, give {'weight=False' if is_keyword else '--no-weight'}"


def _count_batches(
    model: ModelIR,
    groupings: Sequence[Grouping],
    data: object,
    source: SourceOptions,
    weight: WeightOption,
) -> list[TableSums]:
    """Add up the rows of a file or a frame, holding one batch at a time."""
    predictor = Predictor(model)
    with open_table(data, source, model.feature_named, model.features) as table:
        reader = InputReader(
            table, source, model.features, model.tested_features, model.output.name
        )
        column = choose_weight(weight, [model], table.names)
        by_grouping = [TableSums(column) for _ in groupings]
        for frame, columns, n_rows in map(reader.read, reader.frames()):
            weights = read_weights(model, column, frame, table, source)
            sums = Sums().times(weights, read_outcomes(model, frame, table, source))
            leaves = predictor.leaves(columns, n_rows)
            for grouping, totals in zip(groupings, by_grouping, strict=True):
                if grouping == "points":
                    totals.add(predictor.points(columns, n_rows), sums)
                else:
                    totals.add(leaves[:, grouping], sums)
            for feature in model.tested_features:
                cells = columns[feature.name]
                gaps = weights[is_missing(cells)]
                n_unseen = 0 if feature.is_ordered else (cells == len(feature.categories)).sum()
                by_grouping[0].add_cells(feature.name, len(gaps), float(gaps.sum()), int(n_unseen))
    return by_grouping


def _count_in_database(
    model: ModelIR,
    grouping: Grouping,
    url: object,
    source: SourceOptions,
    weight: WeightOption,
    *,
    counts_cells: bool,
) -> TableSums:
    """Add up the rows in one query, which returns a row for each leaf and label.

    The database sums a weight or a target that it stores as numbers. Labels, and numbers that may
    be stored as text, must be read as the model reads them, so the query groups by those instead.
    """
    # Imported here, since loading the SQL backend takes longer than adding up a small file.
    from treecc.backends import compile_model
    from treecc.backends.sql import literals
    from treecc.backends.sql.schema import Storage
    from treecc.indb.sql_schema import dialect_of, reflect

    schema = reflect(url, source.table).columns if source.table else None
    numeric = {c.name for c in schema or () if c.storage not in (Storage.TEXT, Storage.ANY)}
    renamed = source.rename or {}
    model = replace(model, features=tuple(map(source.applied_to, model.features)))
    with read_only_connection(url) as connection:
        dialect = dialect_of(connection)
        rows = f"(\n{select_text(connection, source)}\n) AS given"
        names = list(connection.exec_driver_sql(f"SELECT * FROM {rows} WHERE 1 = 0").keys())
        options = {"dialect": dialect.name, "schema": schema, "text_columns": schema is None}

        def leaf_of(model: ModelIR, grouping: Grouping = 0) -> str:
            columns = {name: to for name, to in renamed.items() if name in model.feature_named}
            asked = {"returns": "leaf", "tree": grouping}
            if grouping == "points":
                asked = {"returns": "points"}
            return str(compile_model(model, "sql", columns=columns, **asked, **options))

        totals = TableSums(choose_weight(weight, [model], names))
        target = find_column(renamed.get(model.output.name, model.output.name), names)
        if model.output.is_classifier:
            numeric.discard(str(target))
        selected = [f"{leaf_of(model, grouping)} AS leaf"]
        grouped = {}  # the name that each column has in the query, by its name in the model
        for alias, column, name in (
            ("w", totals.weight, totals.weight),
            ("y", target, model.output.name),
        ):
            quoted = literals.identifier(dialect, column) if column else ""
            # A floating-point factor keeps products of whole numbers from overflowing.
            selected.append(f"1e0 * {quoted} AS {alias}" if column in numeric else f"1 AS {alias}")
            if column and column not in numeric:
                selected.append(f"{quoted} AS {alias}_cell")
                grouped[str(name)] = f"{alias}_cell"
        sums = [*_SQL_SUMS, "SUM(CASE WHEN w >= 0 THEN 0 ELSE 1 END)"]
        counted = model.tested_features if counts_cells else ()
        for position, feature in enumerate(counted):
            selected.append(f"{leaf_of(_cell_classifier(feature))} AS kind_{position}")
            sums += _cell_sums(f"kind_{position}")
        keys = ", ".join(["leaf", *grouped.values()])
        groups = connection.exec_driver_sql(
            f"SELECT {keys}, {', '.join(sums)} "
            f"FROM (SELECT {', '.join(selected)} FROM {rows}) AS scored GROUP BY {keys}"
        ).all()
    if groups:
        _add_groups(
            totals, model, groups, list(grouped), counted, source, is_summed=target in numeric
        )
    return totals


def _cell_sums(kind: str) -> list[str]:
    """Return SQL for a column's unreadable rows, missing rows, their weight, and unseen rows."""
    return [
        f"SUM(CASE WHEN {kind} IS NULL THEN 1 ELSE 0 END)",
        f"SUM(CASE WHEN {kind} = {_MISSING} THEN 1 ELSE 0 END)",
        f"SUM(CASE WHEN {kind} = {_MISSING} THEN w ELSE 0 END)",
        f"SUM(CASE WHEN {kind} = {_UNSEEN} THEN 1 ELSE 0 END)",
    ]


def _add_groups(
    totals: TableSums,
    model: ModelIR,
    groups: Sequence[Any],
    grouped: Sequence[str],
    counted: Sequence[Feature],
    source: SourceOptions,
    *,
    is_summed: bool,
) -> None:
    """Add the rows that the query returned. `is_summed` says that it summed the target itself.

    `grouped` names the columns that it grouped by, and `counted` those whose gaps it counted.
    """
    columns = zip(*groups, strict=True)
    leaves = next(columns)
    frame = pd.DataFrame({name: next(columns) for name in grouped}, dtype=object)
    figures: Iterator[Floats] = (np.array([float(x or 0) for x in column]) for column in columns)
    sums = Sums(*(next(figures) for _ in Sums._fields))
    n_bad_weights = next(figures)
    if n_bad_weights.any() or not np.isfinite(sums.weight).all():
        raise _bad_weights(totals.weight)

    weights, outcomes = np.ones(len(leaves)), np.full(len(leaves), 1.0 if is_summed else np.nan)
    reading = SourceOptions(missing=source.missing, decimal=source.decimal)
    if grouped:
        with open_table(frame, reading) as table:
            if totals.weight in grouped:
                weights = read_weights(model, totals.weight, frame, table, reading)
            if model.output.name in grouped:
                outcomes = read_outcomes(model, frame, table, reading)
    for feature in counted:
        unreadable, missing, missing_weight, unseen = (next(figures) for _ in range(4))
        if unreadable.any():
            raise TreeccError(
                f"column {feature.name!r}: {unreadable.sum():,.0f} rows hold no {feature.kind}; "
                f"if their text means missing, name it with {option_name('missing')}"
            )
        weight = float(missing_weight @ weights)
        totals.add_cells(feature.name, int(missing.sum()), weight, int(unseen.sum()))
    totals.add(np.array(leaves, np.int64), sums.times(weights, outcomes))


def _cell_classifier(feature: Feature) -> ModelIR:
    """Return a model of one split, which tells known values from missing and unseen ones."""
    branches = {_KNOWN: ValueSet.known(feature), _MISSING: ValueSet(missing=True)}
    if not feature.is_ordered:
        branches[_UNSEEN] = ValueSet(unseen=True)
    leaves: Adjacency = [(Node(child, (0.0,)), {}) for child in branches]
    tree = Tree([(Node(0, (0.0,), feature.name), branches), *leaves], [feature])
    return ModelIR((feature,), Output("", Task.REGRESSION), (tree,))
