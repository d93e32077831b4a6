"""Typing a table without reading its rows: the counterpart of `load_dataset`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from treecc.errors import TreeccError
from treecc.ir import Feature, Kind, Task
from treecc.tables import roles
from treecc.tables.limits import check_categories
from treecc.tables.options import ColumnOptions
from treecc.tables.raw import RawTable
from treecc.tables.remote.columns import (
    Reader,
    RemoteColumn,
    column_names,
    column_types,
    remote_column,
)
from treecc.tables.remote.engine import Engine
from treecc.tables.remote.grouping import distinct_values
from treecc.tables.remote.profiles import Profile, check_calendar, left_out_columns, profile_columns
from treecc.tables.remote.target import RemoteTarget, remote_target, usable_rows
from treecc.tables.report import ColumnReport, Role, TableReport
from treecc.tables.typed import Unusable, note_numbers_as_text


@dataclass(frozen=True)
class RemoteFeature:
    feature: Feature
    profile: Profile
    words: pd.Index | None = None  # each category as the engine prints it
    codes: NDArray[Any] | None = None  # beside `words`: positions in `feature.categories`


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
    names = column_names(engine)
    RawTable(names, iter(())).check_names()
    target_name, weight_name, candidates = roles.assign_roles(names, options)
    types = column_types(engine, [name for name in names if name not in options.ignore])

    def read(name: str, kind: Kind | None) -> RemoteColumn:
        return remote_column(engine, name, types[name], kind, missing)

    asked = dict.fromkeys(options.categorical, Kind.CATEGORY)
    asked |= dict.fromkeys(options.numeric, Kind.NUMBER)
    if options.task is not None:
        asked[target_name] = Kind.NUMBER if options.task == Task.REGRESSION else Kind.CATEGORY
    columns, reports = _usable_columns(candidates, read, asked)
    labels = _required(read, "target", target_name, asked.get(target_name))
    weight = None if weight_name is None else _required(read, "weight", weight_name, Kind.NUMBER)
    rows_read, n_labelled, n_rows, engine = usable_rows(engine, labels, weight)

    counted = {names[0], target_name, *filter(roles.is_named_like_a_key, candidates)}
    counted |= set(candidates if options.small_integers_are_categories else ())
    profiles = profile_columns(engine, [labels, *columns], counted)
    target = remote_target(engine, profiles.pop(target_name), read, target_name in asked, n_rows)

    left_out = left_out_columns(profiles, names, asked, n_rows, rows_read)
    if options.small_integers_are_categories:
        for name in profiles.keys() - asked.keys() - left_out.keys():
            profiles[name] = _textbook_reading(profiles[name], read)
    kept = [profile for name, profile in profiles.items() if name not in left_out]
    for profile in kept:
        check_calendar(profile)
    inputs = _features(engine, kept)

    for name, profile in profiles.items():
        role, why = left_out.get(name, (Role.FEATURE, ""))
        kind = profile.column.feature.kind
        reports[name] = ColumnReport(name, kind, role, why, n_rows - profile.n_present)
    kind, n_unlabelled = target.profile.column.feature.kind, rows_read - n_labelled
    reports[target_name] = ColumnReport(target_name, kind, Role.TARGET, cells=n_unlabelled)
    if weight_name is not None:
        reports[weight_name] = ColumnReport(weight_name, Kind.NUMBER, Role.WEIGHT)
    report = TableReport(
        tuple(reports.get(name) or ColumnReport(name, None, Role.IGNORED) for name in names),
        rows_read=rows_read,
        rows_without_label=n_unlabelled,
        rows_without_weight=n_labelled - n_rows,
        target=target_name,
        target_is_default=options.target is None,
        task=target.output.task,
        task_reason=target.reason,
        reading_notes=_notes([each.feature for each in inputs if each.feature.name not in asked]),
    )
    return RemoteTable(engine, inputs, target, weight.key if weight else None, report)


def _usable_columns(
    names: Sequence[str], read: Reader, asked: Mapping[str, Kind]
) -> tuple[list[RemoteColumn], dict[str, ColumnReport]]:
    columns, reports = [], {}
    for name in names:
        try:
            columns.append(read(name, asked.get(name)))
        except Unusable as error:
            reports[name] = ColumnReport(name, None, Role.UNUSABLE, str(error))
    if not columns:
        name = names[0]
        raise TreeccError(f"the table has no column to learn from: {name!r} {reports[name].reason}")
    return columns, reports


def _required(read: Reader, role: str, name: str, kind: Kind | None) -> RemoteColumn:
    try:
        return read(name, kind)
    except Unusable as error:
        raise TreeccError(f"the {role} {name!r} {error}") from None


def _textbook_reading(profile: Profile, read: Reader) -> Profile:
    if profile.is_whole and (profile.n_values or 0) <= roles.MOST_TEXTBOOK_VALUES:
        return replace(profile, column=read(profile.column.feature.name, Kind.CATEGORY))
    return profile


def _features(engine: Engine, profiles: Sequence[Profile]) -> tuple[RemoteFeature, ...]:
    listed = [profile for profile in profiles if not profile.column.feature.is_ordered]
    for profile in listed:
        check_categories(profile.column.feature.name, profile.n_values or 0)
    all_words = iter(distinct_values(engine, [profile.column for profile in listed]))
    features = []
    for profile in profiles:
        feature = profile.column.feature
        if feature.is_ordered:
            reading = replace(feature.reading, infinite=not profile.is_finite)
            features.append(RemoteFeature(replace(feature, reading=reading), profile))
        else:
            words = next(all_words)
            typed = profile.column.categories(words)
            features.append(RemoteFeature(typed.feature, profile, words, typed.values))
    return tuple(features)


def _notes(features: Sequence[Feature]) -> tuple[str, ...]:
    notes: list[str] = []
    for feature in features:
        if len(feature.categories) > roles.MOST_TEXTBOOK_VALUES:
            note_numbers_as_text(feature.name, feature.categories, notes)
    return tuple(notes)
