"""What aggregates tell of each column, and which columns that makes features."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from treecc.ir import Kind
from treecc.tables import roles
from treecc.tables.limits import check_years
from treecc.tables.remote.columns import RemoteColumn, numbers
from treecc.tables.remote.engine import Engine
from treecc.tables.remote.grouping import distinct_counts
from treecc.tables.report import Role


@dataclass(frozen=True)
class Profile:
    column: RemoteColumn
    n_present: int
    least: float = math.nan
    greatest: float = math.nan
    is_whole: bool = False
    n_values: int | None = None  # for categories, and for whole numbers if it was asked for

    @property
    def is_finite(self) -> bool:
        return not (math.isinf(self.least) or math.isinf(self.greatest))


def profile_columns(
    engine: Engine, columns: Sequence[RemoteColumn], counted_if_whole: Collection[str]
) -> dict[str, Profile]:
    asked = [_aggregates(engine, column) for column in columns]
    answers = iter(numbers(engine, [aggregate for some in asked for aggregate in some]))
    profiles = {}
    for column in columns:
        profile = Profile(column, int(next(answers)))
        if column.feature.is_ordered:
            profile = replace(profile, least=next(answers), greatest=next(answers))
            is_whole = not next(answers) and profile.is_finite
            profile = replace(profile, is_whole=is_whole and column.feature.kind is Kind.NUMBER)
        profiles[column.feature.name] = profile
    counted = [
        profile.column
        for name, profile in profiles.items()
        if not profile.column.feature.is_ordered or (profile.is_whole and name in counted_if_whole)
    ]
    for column, n_values in zip(counted, distinct_counts(engine, counted), strict=True):
        name = column.feature.name
        profiles[name] = replace(profiles[name], n_values=n_values)
    return profiles


def check_calendar(profile: Profile) -> None:
    feature = profile.column.feature
    if feature.unit:
        ends = np.clip([profile.least, profile.greatest], -1e18, 1e18)
        if feature.kind is Kind.TIMESTAMP:  # a double rounds the last moment of 9999 up
            ends = np.nextafter(ends, 0)
        check_years(feature.name, ends.astype(np.int64).view(f"datetime64[{feature.unit}]"))


def _aggregates(engine: Engine, column: RemoteColumn) -> list[str]:
    key = column.key
    if not column.feature.is_ordered:
        return [f"COUNT({key})"]
    fractions = f"COUNT(CASE WHEN {key} <> {engine.functions.rounded.format(key)} THEN 1 END)"
    return [f"COUNT({key})", f"MIN({key})", f"MAX({key})", fractions]


def left_out_columns(
    profiles: Mapping[str, Profile],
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
            left_out[name] = Role.UNUSABLE, "no values"
        elif name in asked_for:
            continue
        elif reason := _identifier_reason(profile, n_rows):
            left_out[name] = Role.IDENTIFIER, reason
        elif may_number_rows and _counts_rows(profile, n_rows, rows_read):
            left_out[name] = Role.IDENTIFIER, "row numbers"
    if len(left_out) < len(profiles):
        return left_out
    empty = {name: why for name, why in left_out.items() if why[0] is Role.UNUSABLE}
    return empty if len(empty) < len(profiles) else {}  # the only feature is never dropped


def _identifier_reason(profile: Profile, n_rows: int) -> str | None:
    feature, n_values = profile.column.feature, profile.n_values
    is_text, is_key = feature.kind is Kind.CATEGORY, roles.is_named_like_a_key(feature.name)
    if n_values is None or not (is_text or is_key):
        return None
    return roles.identifier_reason(feature.name, is_text, n_values, n_rows)


def _counts_rows(profile: Profile, n_rows: int, rows_read: int) -> bool:
    """Whether each row has its own of the numbers from 0 or 1 on, in whatever order."""
    is_unique = profile.is_whole and profile.n_values == n_rows
    return is_unique and profile.least >= 0 and profile.greatest <= rows_read
