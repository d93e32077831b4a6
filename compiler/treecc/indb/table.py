"""Types a table in a database from aggregate queries alone, by the rules of `tables.roles`."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treecc.errors import TreeccError
from treecc.indb.columns import (
    ColumnSummary,
    RemoteColumn,
    distinct_values,
    remote_column,
    summarise_columns,
)
from treecc.indb.engine import Engine
from treecc.ir import Feature, Kind, Output, Task
from treecc.options.reading import ColumnOptions, SourceOptions
from treecc.tables import roles
from treecc.tables.dataset import check_categories, check_classes, check_years
from treecc.tables.diagnostics import unread_quantity_note
from treecc.tables.identifiers import is_named_like_a_key
from treecc.tables.readers.raw import RawTable
from treecc.tables.report import ColumnReport, Role, RowCounts, TableReport, column_reports
from treecc.tables.target import make_target, task_of_numbers, with_own_missing
from treecc.tables.typed_columns import TypedColumn

_ReadAs = Callable[[str, Kind | None], RemoteColumn]
"""`remote_column` for one table. It takes a column's name, and a kind to override its type."""


@dataclass(frozen=True)
class RemoteTarget:
    """The target column of a table in a database."""

    output: Output
    summary: ColumnSummary
    value: str  # SQL for the number, or for the label's position in `output.labels`
    reason: str  # why the task is what it is


@dataclass(frozen=True)
class RemoteFeature:
    """A feature of a table in a database."""

    feature: Feature
    summary: ColumnSummary
    texts: pd.Index | None = None  # each category as the engine prints it
    codes: NDArray[Any] | None = None  # beside `texts`: positions in `feature.categories`


@dataclass(frozen=True)
class RemoteTable:
    """A typed table that stays in its database: the counterpart of a `Dataset`."""

    engine: Engine  # its table holds the rows to train on, and no others
    inputs: tuple[RemoteFeature, ...]
    target: RemoteTarget
    weight: str | None  # SQL
    report: TableReport

    @property
    def features(self) -> tuple[Feature, ...]:
        return tuple(each.feature for each in self.inputs)

    @property
    def n_rows(self) -> int:
        return self.report.rows_used


def load_remote(engine: Engine, options: ColumnOptions, source: SourceOptions) -> RemoteTable:
    """Type a table in a database, and choose its target, features and rows."""
    names = engine.column_names()
    RawTable(names, iter(())).check_names()
    source.check_missing_columns(names)
    target_name, weight_name, candidates = roles.assign_roles(names, options)
    stored = {c.name: c for c in engine.schema([n for n in names if n not in options.ignore])}
    asked = _asked_kinds(options, target_name, weight_name)

    def read_as(name: str, kind: Kind | None) -> RemoteColumn:
        return remote_column(engine, stored[name], kind, source.missing_in(name))

    def read(name: str) -> RemoteColumn:
        return read_as(name, asked.get(name))

    columns, reports = roles.read_candidates(candidates, read)
    labels = roles.read_required("target", target_name, read)
    weight = None if weight_name is None else roles.read_required("weight", weight_name, read)
    engine, rows = _usable_rows(engine, labels, weight)

    # Counting distinct numbers is slow, so it is done only where a decision may depend on it.
    to_count = {names[0], target_name, *filter(is_named_like_a_key, candidates)}
    if options.small_integers_are_categories:
        to_count.update(candidates)
    summaries = summarise_columns(engine, [labels, *columns.values()], to_count)
    target = _target(engine, summaries.pop(target_name), read_as, target_name in asked, rows.used)
    target_feature = target.summary.column.feature
    target = replace(target, output=with_own_missing(target.output, target_feature, source))

    facts = {name: _RemoteFacts(summary, rows) for name, summary in summaries.items()}
    left_out = roles.left_out_columns(facts, names[0], options)
    if options.small_integers_are_categories:
        for name in summaries.keys() - asked.keys() - left_out.keys():
            summaries[name] = _with_small_integers_as_categories(summaries[name], read_as)
    kept = [summary for name, summary in summaries.items() if name not in left_out]
    inputs = _features(engine, kept, options)

    for name, summary in summaries.items():
        role, reason = left_out.get(name, (Role.FEATURE, ""))
        kind = summary.column.feature.kind
        reports[name] = ColumnReport(name, kind, role, reason, rows.used - summary.n_present)
    reports[target_name] = ColumnReport(
        target_name, target_feature.kind, Role.TARGET, cells=rows.read - rows.labelled
    )
    inferred = (each.feature for each in inputs if each.feature.name not in asked)
    notes = [unread_quantity_note(feature, is_text_file=False) for feature in inferred]
    report = TableReport(
        columns=column_reports(names, reports, options),
        rows=rows,
        target=target_name,
        target_is_default=options.target is None,
        task=target.output.task,
        task_reason=target.reason,
        reading_notes=tuple(filter(None, notes)),
    )
    return RemoteTable(engine, inputs, target, weight.key if weight else None, report)


def _asked_kinds(options: ColumnOptions, target: str, weight: str | None) -> Mapping[str, Kind]:
    """Return the kind of each column whose kind the options decide."""
    kinds = dict.fromkeys(options.categorical, Kind.CATEGORY)
    kinds |= dict.fromkeys(options.numeric, Kind.NUMBER)
    if options.task is not None:
        kinds[target] = Kind.NUMBER if options.task == Task.REGRESSION else Kind.CATEGORY
    if weight is not None:
        kinds[weight] = Kind.NUMBER
    return kinds


def _usable_rows(
    engine: Engine, target: RemoteColumn, weight: RemoteColumn | None
) -> tuple[Engine, RowCounts]:
    """Return the table of the rows that have a label and a weight, and the counts of rows."""
    labelled = valid = usable = f"{target.key} IS NOT NULL"
    if weight is not None:
        valid += f" AND {weight.key} >= 0 AND {weight.key} < {engine.double(math.inf)}"
        usable += f" AND {weight.key} > 0"
    counts = [f"COUNT(CASE WHEN {test} THEN 1 END)" for test in ("TRUE", labelled, valid, usable)]
    n_rows, n_labelled, n_valid, n_usable = map(int, engine.aggregates(counts))
    weight_name = weight.feature.name if weight else None
    if not n_rows:
        raise TreeccError("the table is empty: it has no rows")
    if n_valid < n_labelled:
        raise TreeccError(
            f"the weight column {weight_name!r} is missing, negative or infinite in "
            f"{n_labelled - n_valid:,} of the labelled rows; correct them, or leave them out"
        )
    rows = RowCounts(n_rows, n_labelled, n_usable)
    rows.check(target.feature.name, weight_name)
    return engine if n_usable == n_rows else engine.where(usable), rows


def _target(
    engine: Engine, summary: ColumnSummary, read_as: _ReadAs, is_asked: bool, n_rows: int
) -> RemoteTarget:
    """Return the target: a number, or the position of each row's label."""
    feature = summary.column.feature
    reason = "as asked" if is_asked else None
    if feature.is_ordered:
        # The lowest and highest value are enough to refuse dates and infinities.
        ends = np.array([summary.least, summary.greatest])
        output = make_target(TypedColumn(feature, ends), ends, Task.REGRESSION, False).output
        task = Task.REGRESSION
        if reason is None:
            task, reason = task_of_numbers(summary.n_values, n_rows)
        if task is Task.REGRESSION:
            return RemoteTarget(output, summary, summary.column.key, reason)
        summary = replace(summary, column=read_as(feature.name, Kind.CATEGORY))

    column = summary.column
    check_classes(feature.name, summary.n_values or 0)
    (texts,) = distinct_values(engine, [column])
    cells = column.values_of(texts)
    cell_array = np.array(cells, float if column.value_type is float else object)
    target = make_target(column.categories(texts), cell_array, None, False)
    codes = zip(cells, target.values.tolist(), strict=True)
    cases = " ".join(f"WHEN {engine.literal(cell)} THEN {code}" for cell, code in codes)
    value = f"CASE {column.key} {cases} END"
    return RemoteTarget(target.output, summary, value, reason or target.reason)


@dataclass(frozen=True)
class _RemoteFacts:
    """The `roles.ColumnFacts` of a column in a database."""

    summary: ColumnSummary
    rows: RowCounts

    @property
    def feature(self) -> Feature:
        return self.summary.column.feature

    @property
    def n_rows(self) -> int:
        return self.rows.used

    @property
    def is_empty(self) -> bool:
        return not self.summary.n_present

    @property
    def n_values(self) -> int | None:
        return self.summary.n_values

    @property
    def numbering(self) -> str | None:
        """What the column numbers, or None.

        A table's rows have no order, so any distinct integers up to their count are row numbers.
        """
        summary = self.summary
        is_unique = summary.is_whole and summary.n_values == self.rows.used
        is_in_range = summary.least >= 0 and summary.greatest <= self.rows.read
        return "row numbers" if is_unique and is_in_range else None


def _with_small_integers_as_categories(summary: ColumnSummary, read_as: _ReadAs) -> ColumnSummary:
    if summary.is_whole and roles.are_codes(summary.n_values or 0, summary.least, summary.greatest):
        return replace(summary, column=read_as(summary.column.feature.name, Kind.CATEGORY))
    return summary


def _features(
    engine: Engine, summaries: Sequence[ColumnSummary], options: ColumnOptions
) -> tuple[RemoteFeature, ...]:
    """Return the features, after fetching the categories of those that have any."""
    categorical = []
    for summary in summaries:
        feature = summary.column.feature
        if feature.time_unit:
            _check_years(summary)
        elif not feature.is_ordered:
            check_categories(feature.name, summary.n_values or 0)
            categorical.append(summary.column)
    all_texts = iter(distinct_values(engine, categorical))
    features = []
    for summary in summaries:
        feature = summary.column.feature
        if feature.is_ordered:
            parsing = replace(feature.parsing, infinite=not summary.is_finite)
            features.append(RemoteFeature(replace(feature, parsing=parsing), summary))
        else:
            texts = next(all_texts)
            typed = summary.column.categories(texts)
            feature = roles.with_case_ignored(typed.feature, options)
            features.append(RemoteFeature(feature, summary, texts, typed.values))
    return tuple(features)


def _check_years(summary: ColumnSummary) -> None:
    """Refuse a column of dates or timestamps that reaches outside the years 1 to 9999."""
    feature = summary.column.feature
    ends = np.clip([summary.least, summary.greatest], -1e18, 1e18)
    if feature.kind is Kind.TIMESTAMP:  # a double rounds the end of 9999 up
        ends = np.nextafter(ends, 0)
    check_years(feature.name, ends.astype(np.int64).view(f"datetime64[{feature.time_unit}]"))
