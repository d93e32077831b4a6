"""Counting a table's rows by leaf: a batch at a time, or inside the database that holds them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treecc.backends import compile_model
from treecc.backends.sql import literals
from treecc.backends.sql.schema import Storage
from treecc.errors import TreeccError
from treecc.indb.sql_schema import dialect_of, reflect
from treecc.ir import Feature, ModelIR, Node, Output, Task, Tree, ValueSet
from treecc.ir.nodes import Adjacency
from treecc.options.reading import SourceOptions
from treecc.runtime.predictor import Predictor
from treecc.tables.conversion import columns_of
from treecc.tables.dataset import MISSING_CODE
from treecc.tables.inputs import InputReader, read_labels
from treecc.tables.readers.databases import is_url, read_only_connection, select_text
from treecc.tables.readers.raw import RawTable
from treecc.tables.readers.sources import describe, open_table

_KNOWN, _MISSING, _UNSEEN = 1, 2, 3  # the leaves of `_classifying`


@dataclass
class Traffic:
    """By leaf id: all rows, those with a label, and their positives or their targets' sum."""

    rows: Counter[int] = field(default_factory=Counter)
    labelled: Counter[int] = field(default_factory=Counter)
    totals: Counter[int] = field(default_factory=Counter)
    # By tested column.
    missing: Counter[str] = field(default_factory=Counter)
    unseen: Counter[str] = field(default_factory=Counter)

    def add(self, leaves: NDArray[Any], rows: Any, labelled: Any, totals: Any) -> None:
        """Each amount is one number, or one for each entry of `leaves`."""
        ids, groups = np.unique(leaves, return_inverse=True)
        for counter, amounts in (
            (self.rows, rows),
            (self.labelled, labelled),
            (self.totals, totals),
        ):
            sums = np.bincount(groups, np.broadcast_to(amounts, len(leaves)), len(ids))
            counter.update(dict(zip(ids.tolist(), sums.tolist(), strict=True)))


def count_traffic(model: ModelIR, tree: int, data: object, source: SourceOptions) -> Traffic:
    count = _count_in_database if is_url(data) else _count_batches
    traffic = count(model, tree, data, source)
    if not traffic.rows:
        raise TreeccError(f"the table is empty: {describe(data)} has no rows")
    return traffic


def _count_batches(model: ModelIR, tree: int, data: object, source: SourceOptions) -> Traffic:
    traffic, predictor, name = Traffic(), Predictor(model), model.output.name
    with open_table(data, source, model.feature_named, model.features) as table:
        reader = InputReader(table, source, model.features, model.tested_features, name)
        for frame, columns, n_rows in map(reader.read, reader.frames()):
            leaves = predictor.leaves(columns, n_rows)[:, tree]
            has_target = name in table.names
            traffic.add(
                leaves, 1, *_outcomes(model, frame, table, source) if has_target else (0, 0)
            )
            for feature in model.tested_features:
                cells = columns[feature.name]
                is_missing = np.isnan(cells) if feature.is_ordered else cells == MISSING_CODE
                traffic.missing[feature.name] += int(is_missing.sum())
                if not feature.is_ordered:
                    traffic.unseen[feature.name] += int((cells == len(feature.categories)).sum())
    return traffic


def _outcomes(
    model: ModelIR, frame: pd.DataFrame, table: RawTable, source: SourceOptions
) -> tuple[NDArray[np.bool_], NDArray[Any]]:
    """Which rows have a label, and whether it is the positive one, or else its number."""
    output = model.output
    cells = columns_of(frame, [output.name])
    _, target, is_labelled = read_labels(cells, table, source, model.features, output)
    if output.is_classifier:
        return is_labelled, target == model.positive_index
    return is_labelled, np.where(is_labelled, target, 0.0)


def _count_in_database(model: ModelIR, tree: int, url: object, source: SourceOptions) -> Traffic:
    """One pass, which returns a row for each leaf and label."""
    schema = reflect(url, source.table).columns if source.table else None
    with read_only_connection(url) as connection:
        dialect, select = dialect_of(connection), select_text(connection, source)
        rows = f"(\n{select}\n) AS given"
        names = list(connection.exec_driver_sql(f"SELECT * FROM {rows} WHERE 1 = 0").keys())
        options = {"dialect": dialect.name, "schema": schema, "text_columns": schema is None}

        def leaf_of(model: ModelIR, tree: int = 0) -> str:
            renamed = {f: c for f, c in (source.rename or {}).items() if f in model.feature_named}
            sql: str = compile_model(
                model, "sql", returns="leaf", tree=tree, columns=renamed, **options
            )
            return sql

        model = replace(model, features=tuple(map(source.applied_to, model.features)))
        target = _target_column(model.output.name, names, source.rename or {})
        # Only the model's grammar can read numbers that are held as text, so those are grouped.
        is_summed = not model.output.is_classifier and any(
            column.name == target and column.storage not in (Storage.TEXT, Storage.ANY)
            for column in schema or ()
        )
        features = model.tested_features
        selected = [
            f"{leaf_of(model, tree)} AS leaf",
            f"{literals.identifier(dialect, target) if target else 0} AS answer",
            *(f"{leaf_of(_classifying(f))} AS kind_{at}" for at, f in enumerate(features)),
        ]
        sums = ["COUNT(*)", *(("COUNT(answer)", "SUM(answer)") if is_summed else ("answer", "0"))]
        sums += [
            f"SUM(CASE WHEN {test} THEN 1 ELSE 0 END)"
            for at in range(len(features))
            for test in (f"kind_{at} = {_MISSING}", f"kind_{at} = {_UNSEEN}", f"kind_{at} IS NULL")
        ]
        counted = connection.exec_driver_sql(
            f"SELECT leaf, {', '.join(sums)} FROM (SELECT {', '.join(selected)} FROM {rows}) "
            f"AS scored GROUP BY leaf{'' if is_summed else ', answer'}"
        ).all()
    return _from_groups(model, counted, source, has_target=bool(target), is_summed=is_summed)


def _from_groups(
    model: ModelIR,
    groups: Sequence[Any],
    source: SourceOptions,
    *,
    has_target: bool,
    is_summed: bool,
) -> Traffic:
    traffic = Traffic()
    if not groups:
        return traffic
    leaves, counts, answers, sums, *by_column = zip(*groups, strict=True)
    tallies: Iterator[int] = (int(sum(column)) for column in by_column)
    for feature in model.tested_features:
        traffic.missing[feature.name], traffic.unseen[feature.name] = next(tallies), next(tallies)
        if unreadable := next(tallies):
            raise TreeccError(
                f"column {feature.name!r}: {unreadable:,} rows hold no {feature.kind}"
            )
    rows = np.array(counts, np.float64)
    labelled: Any = 0
    totals: Any = 0
    if is_summed:
        labelled, totals = np.array(answers, np.float64), [float(total or 0) for total in sums]
    elif has_target:
        frame = pd.DataFrame({model.output.name: answers}, dtype=object)
        reading = SourceOptions(missing=source.missing, decimal=source.decimal)
        with open_table(frame, reading) as table:
            labelled, totals = (rows * each for each in _outcomes(model, frame, table, reading))
    traffic.add(np.array(leaves, np.int64), rows, labelled, totals)
    return traffic


def _target_column(name: str, columns: Sequence[str], renamed: Mapping[str, str]) -> str | None:
    name = renamed.get(name, name)
    alike = [column for column in columns if column.casefold() == name.casefold()]
    return name if name in columns else alike[0] if len(alike) == 1 else None


def _classifying(feature: Feature) -> ModelIR:
    """A stump that tells known values from missing and unseen ones, as the model reads them."""
    branches = {_KNOWN: ValueSet.known(feature), _MISSING: ValueSet(missing=True)}
    branches |= {} if feature.is_ordered else {_UNSEEN: ValueSet(unseen=True)}
    leaves: Adjacency = [(Node(child, (0.0,)), {}) for child in branches]
    tree = Tree([(Node(0, (0.0,), feature.name), branches), *leaves], [feature])
    return ModelIR((feature,), Output("", Task.REGRESSION), (tree,))
