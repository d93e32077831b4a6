"""Typing a table from aggregate queries alone: the counterpart of `load_dataset`."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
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
    profile_columns,
    remote_column,
)
from treecc.indb.engine import Engine
from treecc.ir import Feature, Kind, Output, Task
from treecc.options.reading import ColumnOptions
from treecc.tables import roles
from treecc.tables.dataset import check_categories, check_classes, check_years
from treecc.tables.inference import Typed, Unusable, note_numbers_as_text
from treecc.tables.loading import TableReport, table_report
from treecc.tables.readers.raw import RawTable
from treecc.tables.roles import NO_VALUES, ColumnReport, Role

_Read = Callable[[str, Kind | None], RemoteColumn]
"""`remote_column` for one table: from a name and the kind that is asked for."""


@dataclass(frozen=True)
class RemoteTarget:
    output: Output
    profile: ColumnSummary
    value: str  # SQL for the number, or for the label's position in `output.labels`
    reason: str  # why the task is what it is


@dataclass(frozen=True)
class RemoteFeature:
    feature: Feature
    profile: ColumnSummary
    texts: pd.Index | None = None  # each category as the engine prints it
    codes: NDArray[Any] | None = None  # beside `texts`: positions in `feature.categories`


@dataclass(frozen=True)
class RemoteTable:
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


def load_remote(engine: Engine, options: ColumnOptions, missing: Sequence[str]) -> RemoteTable:
    names = engine.column_names()
    RawTable(names, iter(())).check_names()
    assigned = roles.assign_roles(names, options)
    target_name, weight_name, candidates = assigned
    types = engine.column_types([name for name in names if name not in options.ignore])

    def read(name: str, kind: Kind | None) -> RemoteColumn:
        return remote_column(engine, name, types[name], kind, missing)

    asked = dict.fromkeys(options.categorical, Kind.CATEGORY)
    asked |= dict.fromkeys(options.numeric, Kind.NUMBER)
    if options.task is not None:
        asked[target_name] = Kind.NUMBER if options.task == Task.REGRESSION else Kind.CATEGORY
    typed = {name: _attempted(read, name, asked.get(name)) for name in candidates}
    columns: dict[str, RemoteColumn]
    columns, reports = roles.usable_columns(typed)
    labels = _required(read, "target", target_name, asked.get(target_name))
    weight = None if weight_name is None else _required(read, "weight", weight_name, Kind.NUMBER)
    rows_read, n_labelled, n_rows, engine = _usable_rows(engine, labels, weight)

    counted = {names[0], target_name, *filter(roles.is_named_like_a_key, candidates)}
    counted |= set(candidates if options.small_integers_are_categories else ())
    profiles = profile_columns(engine, [labels, *columns.values()], counted)
    target = _target(engine, profiles.pop(target_name), read, target_name in asked, n_rows)

    left_out = _left_out_columns(profiles, names, asked, n_rows, rows_read)
    if options.small_integers_are_categories:
        for name in profiles.keys() - asked.keys() - left_out.keys():
            profiles[name] = _with_small_integers_as_categories(profiles[name], read)
    kept = [profile for name, profile in profiles.items() if name not in left_out]
    for profile in kept:
        _check_years(profile)
    inputs = _features(engine, kept, options)

    for name, profile in profiles.items():
        role, why = left_out.get(name, (Role.FEATURE, ""))
        kind = profile.column.feature.kind
        reports[name] = ColumnReport(name, kind, role, why, n_rows - profile.n_present)
    report = table_report(
        names,
        reports,
        assigned,
        options,
        target_kind=target.profile.column.feature.kind,
        task=target.output.task,
        task_reason=target.reason,
        rows_read=rows_read,
        n_unlabelled=rows_read - n_labelled,
        n_weightless=n_labelled - n_rows,
        notes=_notes([each.feature for each in inputs if each.feature.name not in asked]),
    )
    return RemoteTable(engine, inputs, target, weight.key if weight else None, report)


def _attempted(read: _Read, name: str, kind: Kind | None) -> RemoteColumn | Unusable:
    try:
        return read(name, kind)
    except Unusable as error:
        return error


def _required(read: _Read, role: str, name: str, kind: Kind | None) -> RemoteColumn:
    column = _attempted(read, name, kind)
    if isinstance(column, Unusable):
        raise TreeccError(f"the {role} {name!r} {column}")
    return column


def _usable_rows(
    engine: Engine, target: RemoteColumn, weight: RemoteColumn | None
) -> tuple[int, int, int, Engine]:
    """How many rows there are, have a label, and have a weight too; and those last rows."""
    labelled = f"{target.key} IS NOT NULL"
    usable, valid = labelled, labelled
    if weight is not None:
        usable += f" AND {weight.key} > 0"
        valid += f" AND {weight.key} >= 0 AND {weight.key} < {engine.double(math.inf)}"
    counts = [f"COUNT(CASE WHEN {test} THEN 1 END)" for test in ("TRUE", labelled, valid, usable)]
    n_rows, n_labelled, n_valid, n_usable = map(int, engine.aggregates(counts))
    if not n_rows:
        raise TreeccError("the table is empty: it has no rows")
    if not n_labelled:
        raise TreeccError(f"the target {target.feature.name!r} is missing in every row")
    if weight is not None and (n_valid < n_labelled or not n_usable):
        fault = f"missing, negative or infinite in {n_labelled - n_valid:,} of the"
        fault = fault if n_valid < n_labelled else "zero in all"
        raise TreeccError(f"the weight column {weight.feature.name!r} is {fault} labelled rows")
    return n_rows, n_labelled, n_usable, engine if n_usable == n_rows else engine.where(usable)


def _target(
    engine: Engine, profile: ColumnSummary, read: _Read, is_asked: bool, n_rows: int
) -> RemoteTarget:
    feature, reason = profile.column.feature, "as asked" if is_asked else None
    if feature.is_ordered:
        # Its two ends are all that it takes to refuse dates and infinities.
        ends = np.array([profile.least, profile.greatest])
        output = roles.make_target(Typed(feature, ends), ends, Task.REGRESSION, False).output
        task, reason = (
            (output.task, reason) if reason else roles.task_of_numbers(profile.n_values, n_rows)
        )
        if task is Task.REGRESSION:
            return RemoteTarget(output, profile, profile.column.key, reason)
        profile = replace(profile, column=read(feature.name, Kind.CATEGORY))

    column, literal = profile.column, engine.literal
    check_classes(feature.name, profile.n_values or 0)
    (texts,) = distinct_values(engine, [column])
    cells = list(map(column.parse, texts))
    cell_array = np.array(cells, float if column.parse is float else object)
    target = roles.make_target(column.categories(texts), cell_array, None, False)
    codes = zip(cells, target.values.tolist(), strict=True)
    cases = " ".join(f"WHEN {literal(cell)} THEN {code}" for cell, code in codes)
    value = f"CASE {column.key} {cases} END"
    return RemoteTarget(target.output, profile, value, reason or target.reason)


def _left_out_columns(
    profiles: Mapping[str, ColumnSummary],
    names: Sequence[str],
    asked_for: Collection[str],
    n_rows: int,
    rows_read: int,
) -> dict[str, tuple[Role, str]]:
    """The columns that are no features, and why. `names` is the table's header."""
    left_out = {}
    for name, profile in profiles.items():
        may_number_rows = roles.may_number_rows(name, int(name != names[0]), rows_read)
        if not profile.n_present:
            left_out[name] = Role.UNUSABLE, NO_VALUES
        elif name in asked_for:
            continue
        elif reason := _identifier_reason(profile, n_rows):
            left_out[name] = Role.IDENTIFIER, reason
        elif may_number_rows and _counts_rows(profile, n_rows, rows_read):
            left_out[name] = Role.IDENTIFIER, "row numbers"
    return roles.sparing_last_feature(left_out, len(profiles))


def _identifier_reason(profile: ColumnSummary, n_rows: int) -> str | None:
    feature, n_values = profile.column.feature, profile.n_values
    is_text, is_key = feature.kind is Kind.CATEGORY, roles.is_named_like_a_key(feature.name)
    if n_values is None or not (is_text or is_key):
        return None
    return roles.identifier_reason(feature.name, is_text, n_values, n_rows)


def _counts_rows(profile: ColumnSummary, n_rows: int, rows_read: int) -> bool:
    """Whether each row has its own of the numbers from 0 or 1 on, in whatever order."""
    is_unique = profile.is_whole and profile.n_values == n_rows
    return is_unique and profile.least >= 0 and profile.greatest <= rows_read


def _with_small_integers_as_categories(profile: ColumnSummary, read: _Read) -> ColumnSummary:
    if profile.is_whole and roles.are_codes(profile.n_values or 0, profile.least, profile.greatest):
        return replace(profile, column=read(profile.column.feature.name, Kind.CATEGORY))
    return profile


def _check_years(profile: ColumnSummary) -> None:
    feature = profile.column.feature
    if feature.time_unit:
        ends = np.clip([profile.least, profile.greatest], -1e18, 1e18)
        if feature.kind is Kind.TIMESTAMP:  # a double rounds the end of 9999 up
            ends = np.nextafter(ends, 0)
        check_years(feature.name, ends.astype(np.int64).view(f"datetime64[{feature.time_unit}]"))


def _features(
    engine: Engine, profiles: Sequence[ColumnSummary], options: ColumnOptions
) -> tuple[RemoteFeature, ...]:
    listed = [profile for profile in profiles if not profile.column.feature.is_ordered]
    for profile in listed:
        check_categories(profile.column.feature.name, profile.n_values or 0)
    all_texts = iter(distinct_values(engine, [profile.column for profile in listed]))
    features = []
    for profile in profiles:
        feature = profile.column.feature
        if feature.is_ordered:
            parsing = replace(feature.parsing, infinite=not profile.is_finite)
            features.append(RemoteFeature(replace(feature, parsing=parsing), profile))
        else:
            texts = next(all_texts)
            typed = profile.column.categories(texts)
            feature = roles.with_case_ignored(typed.feature, options)
            features.append(RemoteFeature(feature, profile, texts, typed.values))
    return tuple(features)


def _notes(features: Sequence[Feature]) -> list[str]:
    notes: list[str] = []
    for feature in features:
        if len(feature.categories) > roles.MAX_TEXTBOOK_VALUES:
            note_numbers_as_text(feature.name, feature.categories, notes)
    return notes
