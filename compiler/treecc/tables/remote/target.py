"""The target and weight columns of a table that stays in its engine."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from treecc.errors import TreeccError
from treecc.ir import Kind, Output, Task
from treecc.tables.limits import check_classes
from treecc.tables.remote.columns import Reader, RemoteColumn, numbers
from treecc.tables.remote.engine import Engine
from treecc.tables.remote.grouping import distinct_values
from treecc.tables.remote.profiles import Profile
from treecc.tables.roles import task_of_numbers
from treecc.tables.targets import make_target
from treecc.tables.typed import Typed


@dataclass(frozen=True)
class RemoteTarget:
    output: Output
    profile: Profile
    value: str  # SQL for the number, or for the label's position in `output.labels`
    reason: str  # why the task is what it is


def usable_rows(
    engine: Engine, target: RemoteColumn, weight: RemoteColumn | None
) -> tuple[int, int, int, Engine]:
    """How many rows there are, have a label, and have a weight too; and those last rows."""
    labelled = f"{target.key} IS NOT NULL"
    usable, valid = labelled, labelled
    if weight is not None:
        usable += f" AND {weight.key} > 0"
        valid += f" AND {weight.key} >= 0 AND {weight.key} < {engine.double(math.inf)}"
    counts = [f"COUNT(CASE WHEN {test} THEN 1 END)" for test in ("TRUE", labelled, valid, usable)]
    n_rows, n_labelled, n_valid, n_usable = map(int, numbers(engine, counts))
    if not n_rows:
        raise TreeccError("the table is empty: it has no rows")
    if not n_labelled:
        raise TreeccError(f"the target {target.feature.name!r} is missing in every row")
    if weight is not None and (n_valid < n_labelled or not n_usable):
        fault = f"missing, negative or infinite in {n_labelled - n_valid:,} of the"
        fault = fault if n_valid < n_labelled else "zero in all"
        raise TreeccError(f"the weight column {weight.feature.name!r} is {fault} labelled rows")
    return n_rows, n_labelled, n_usable, engine if n_usable == n_rows else engine.where(usable)


def remote_target(
    engine: Engine, profile: Profile, read: Reader, is_asked: bool, n_rows: int
) -> RemoteTarget:
    feature, reason = profile.column.feature, "as asked" if is_asked else None
    if feature.is_ordered:
        # Its two ends are all that it takes to refuse dates and infinities.
        ends = np.array([profile.least, profile.greatest])
        output = make_target(Typed(feature, ends), ends, Task.REGRESSION, False).output
        task, reason = (
            (output.task, reason) if reason else task_of_numbers(profile.n_values, n_rows)
        )
        if task is Task.REGRESSION:
            return RemoteTarget(output, profile, profile.column.key, reason)
        profile = replace(profile, column=read(feature.name, Kind.CATEGORY))

    column, literal = profile.column, engine.spelling.literal
    check_classes(feature.name, profile.n_values or 0)
    (words,) = distinct_values(engine, [column])
    cells = list(map(column.parse, words))
    cell_array = np.array(cells, float if column.parse is float else object)
    target = make_target(column.categories(words), cell_array, None, False)
    codes = zip(cells, target.values.tolist(), strict=True)
    cases = " ".join(f"WHEN {literal(cell)} THEN {code}" for cell, code in codes)
    value = f"CASE {column.key} {cases} END"
    return RemoteTarget(target.output, profile, value, reason or target.reason)
