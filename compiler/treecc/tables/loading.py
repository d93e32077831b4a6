"""From DATA to a `Dataset`, with a report of what was found, left out and likely leaked."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treecc._support.jit import preload
from treecc.errors import TreeccError, option
from treecc.ir import Feature, Kind, Output, Task
from treecc.options.reading import ColumnOptions, SourceOptions
from treecc.tables.categories import declared_orders
from treecc.tables.conversion import Cells, columns_of, map_columns
from treecc.tables.dataset import Column, Dataset
from treecc.tables.inference import (
    Asked,
    FrameTyper,
    TextTyper,
    Typed,
    Unusable,
    ValueTyper,
    note_date_serials,
    unparsed_columns,
)
from treecc.tables.inputs import InputReader, read_labels, read_numbers
from treecc.tables.readers.layout import without_filler, without_totals
from treecc.tables.readers.raw import RawTable, joined
from treecc.tables.readers.sources import describe, open_table
from treecc.tables.roles import (
    ColumnReport,
    Role,
    Roles,
    assign_roles,
    check_weights,
    make_target,
    select_features,
)

_MIN_ROWS_TO_TELL = 20  # below this a perfect column is as likely to be luck
_SAMPLE_ROWS = 10_000
_MAX_NOTES = 5
_MAX_BINS = 200
_ROWS_PER_BIN = 4
# The share of the error of always guessing the same that a leaking column leaves.
_MAX_CLASS_ERROR_LEFT = 0.1
_MAX_SQUARED_ERROR_LEFT = 0.02


@dataclass(frozen=True)
class TableReport:
    columns: tuple[ColumnReport, ...]  # in the table's order
    rows_read: int
    rows_without_label: int
    rows_without_weight: int  # a weight of zero
    target: str
    target_is_default: bool  # no target was named, so the last column was taken
    task: Task
    task_reason: str  # such as "2 distinct whole numbers", or "as asked"
    reading_notes: tuple[str, ...] = ()
    dataset: Dataset | None = None  # searched for leaks when `notes` is first read
    kept_rows: NDArray[np.intp] | None = None  # each row's place in the table, if some are left out
    rows_astray: int = 0  # left out for a target that is far from all the others

    @property
    def rows_used(self) -> int:
        return (
            self.rows_read - self.rows_without_label - self.rows_without_weight - self.rows_astray
        )

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Sentences for the user, with users' text in `repr` form."""
        return self.reading_notes + (_leak_notes(self.dataset) if self.dataset else ())


def load_dataset(
    data: object, source: SourceOptions, columns: ColumnOptions
) -> tuple[Dataset, TableReport]:
    with open_table(data, source, [] if columns.target is None else [str(columns.target)]) as table:
        if not table.header:
            raise TreeccError(f"the table is empty: {describe(data)} has no columns")
        if not table.is_text:  # so that a misspelt name does not wait for a long query
            assign_roles(table.names, columns)
        frames = table.frames()
        first = next(frames)
        if not table.is_in_memory:
            preload(first.size)
        cells = columns_of(joined([first, *frames]))
    unparsed = unparsed_columns(cells, source.missing) if table.is_in_memory else []
    if table.is_text or table.is_in_memory:
        cells = (without_filler if table.is_text else without_totals)(cells, table.notes)
    roles = assign_roles(list(cells), columns)
    n_rows = len(cells[roles.target])
    if not n_rows:
        raise TreeccError(f"the table is empty: {describe(data)} has no rows")
    task = _asked_task(roles.target, columns)
    type_column = _typer(table, cells, unparsed, roles, task, source, columns)
    try:
        labels = type_column(roles.target)
    except Unusable as error:
        raise TreeccError(f"the target {roles.target!r} {error}") from None
    weights = None if roles.weight is None else type_column(roles.weight).values
    rows, n_unlabelled, n_weightless = _usable_rows(
        roles.target, ~labels.is_missing(), roles.weight, weights
    )
    target_cells = cells[roles.target]
    if rows is not None:
        labels, target_cells = labels.take(rows), target_cells[rows]
        weights = None if weights is None else weights[rows]
    target = make_target(labels, target_cells, task, table.is_text)
    if columns.target is None and len(roles.candidates) > 1:
        _note_unlikely_target(target.output, n_rows - n_unlabelled, n_rows, table.notes)
    typed = _type_all(table, roles.candidates, type_column, cells, source.threads)
    chosen, reports = select_features(table, typed, rows, columns)
    for column in chosen if table.is_text else ():
        note_date_serials(column, table.notes)
    features, values = zip(*chosen, strict=True)
    groups = None if columns.group is None else _group_codes(cells[columns.group], rows, source)
    orders = declared_orders(cells)
    dataset = Dataset(
        features, values, target.output, target.values, weights, groups, orders=orders
    )

    is_coded = target.output.is_classifier and labels.feature.is_ordered
    target_kind = Kind.CATEGORY if is_coded else labels.feature.kind
    return dataset, table_report(
        list(cells),
        reports,
        roles,
        columns,
        target_kind=target_kind,
        task=target.output.task,
        task_reason=target.reason,
        rows_read=n_rows,
        n_unlabelled=n_unlabelled,
        n_weightless=n_weightless,
        notes=table.notes,
        dataset=dataset,
        kept_rows=rows,
    )


def table_report(
    names: Sequence[str],
    reports: Mapping[str, ColumnReport],
    roles: Roles,
    options: ColumnOptions,
    *,
    target_kind: Kind,
    task: Task,
    task_reason: str,
    rows_read: int,
    n_unlabelled: int,
    n_weightless: int,
    notes: Sequence[str],
    dataset: Dataset | None = None,
    kept_rows: NDArray[np.intp] | None = None,
) -> TableReport:
    """`reports` on the candidate features, with the target, the weight and the ignored columns."""
    target = ColumnReport(roles.target, target_kind, Role.TARGET, cells=n_unlabelled)
    known = {**reports, roles.target: target}
    if options.group is not None:
        known[options.group] = ColumnReport(options.group, None, Role.GROUP)
    if roles.weight is not None:
        known[roles.weight] = ColumnReport(roles.weight, Kind.NUMBER, Role.WEIGHT)
    return TableReport(
        tuple(known.get(name) or ColumnReport(name, None, Role.IGNORED) for name in names),
        rows_read=rows_read,
        rows_without_label=n_unlabelled,
        rows_without_weight=n_weightless,
        target=roles.target,
        target_is_default=options.target is None,
        task=task,
        task_reason=task_reason,
        reading_notes=tuple(notes),
        dataset=dataset,
        kept_rows=kept_rows,
    )


def load_like(
    data: object,
    source: SourceOptions,
    features: Sequence[Feature],
    output: Output,
    *,
    needed: Sequence[Feature] | None = None,
    choose_weight: Callable[[Collection[str]], str | None] | None = None,
) -> Dataset:
    """The `needed` features (by default all) of a labelled table, read by a model's types.

    Rows without a label or a weight are left out. Labels that the model does not know follow its
    own in the dataset's `output.labels`. `choose_weight` picks the weights' column by name.
    """
    needed = features if needed is None else needed
    with open_table(data, source, [output.name], features) as table:
        inputs = InputReader(table, source, features, needed, output.name).whole()
    if not inputs.n_rows:
        raise TreeccError(f"the table is empty: {describe(data)} has no rows")
    cells = columns_of(inputs.frame)
    weight = choose_weight(cells) if choose_weight else None
    output, target, is_labelled = read_labels(cells, table, source, features, output)
    weights = None if weight is None else read_numbers(cells, weight, table, source, features)
    rows, _, _ = _usable_rows(output.name, is_labelled, weight, weights)
    columns = tuple(inputs.columns[feature.name] for feature in needed)
    dataset = Dataset(tuple(needed), columns, output, target, weights)
    return dataset if rows is None else dataset.take(rows)


def _note_unlikely_target(output: Output, n_labelled: int, n_rows: int, notes: list[str]) -> None:
    """The last column may be one of remarks, which someone added after the outcome."""
    n_labels = len(output.labels)
    if n_labelled * 2 < n_rows:
        fault = "is mostly empty"
    elif n_labels == 1:
        fault = "has only one value"
    elif n_labels * 2 > n_labelled >= _MIN_ROWS_TO_TELL:
        fault = "differs in most rows"
    else:
        return
    notes.append(
        f"The last column, {output.name!r}, is taken for the target, but it {fault}. "
        f"Name the target with {option('target')}."
    )


def _group_codes(cells: Cells, rows: Any, source: SourceOptions) -> NDArray[np.intp]:
    """Equal for cells that differ in case or outer spaces at most. A missing cell equals none."""
    texts = pd.Series(cells).astype("string").str.strip()
    codes = pd.factorize(texts.mask(texts.isin(["", *source.missing])).str.lower())[0]
    codes = np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)
    return codes if rows is None else codes[rows]


def _asked_task(target: str, columns: ColumnOptions) -> Task | None:
    if columns.task is not None:
        return Task(columns.task)
    if target in columns.categorical:
        return Task.CLASSIFICATION
    return Task.REGRESSION if target in columns.numeric else None


def _typer(
    table: RawTable,
    cells: Mapping[str, Cells],
    unparsed: Sequence[str],
    roles: Roles,
    task: Task | None,
    source: SourceOptions,
    columns: ColumnOptions,
) -> Callable[[str], Typed]:
    numeric = {*columns.numeric, *filter(None, [roles.weight])} - {roles.target}
    if task is Task.REGRESSION:
        numeric.add(roles.target)
    categorical = {*columns.categorical, *table.nominal} - numeric
    numeric |= table.numeric - categorical - {roles.target}
    has_classes = task is Task.CLASSIFICATION or (task is None and roles.target in table.quoted)
    asked = Asked(categorical, numeric, columns.exact, roles.target, has_classes)
    if table.is_in_memory:
        unparsed = [name for name in unparsed if name not in columns.ignore]
        return FrameTyper(table, cells, source, asked, unparsed).type_column
    if not table.is_text:
        return ValueTyper(cells, source, asked, table.notes, table.dates).type_column
    used = {name: column for name, column in cells.items() if name not in columns.ignore}
    return TextTyper(table, used, source, asked).type_column


def _type_all(
    table: RawTable,
    names: Sequence[str],
    type_column: Callable[[str], Typed],
    cells: Mapping[str, Cells],
    threads: int | None,
) -> dict[str, Typed | Unusable]:
    def attempt(name: str) -> Typed | Unusable:
        try:
            return Unusable("holds lists or records") if name in table.nested else type_column(name)
        except Unusable as error:
            return error

    n_notes = len(table.notes)
    typed = dict(zip(names, map_columns(attempt, names, cells.values(), threads), strict=True))
    table.notes[n_notes:] = sorted(set(table.notes[n_notes:]))  # whichever thread came first
    return typed


def _usable_rows(target: str, keep: Any, weight: str | None, weights: Any) -> tuple[Any, int, int]:
    """Given which rows have a label: those to use (None for all), and the counts left out."""
    n_labelled = n_kept = int(np.count_nonzero(keep))
    if not n_labelled:
        raise TreeccError(f"the target {target!r} is missing in every row")
    if weight is not None:
        check_weights(weight, weights, keep)
        keep &= weights > 0
        if not (n_kept := int(np.count_nonzero(keep))):
            raise TreeccError(f"the weight column {weight!r} is zero in every labelled row")
    rows = None if n_kept == len(keep) else np.flatnonzero(keep)
    return rows, len(keep) - n_labelled, n_labelled - n_kept


def _leak_notes(dataset: Dataset) -> tuple[str, ...]:
    if dataset.n_rows < _MIN_ROWS_TO_TELL:
        return ()
    if dataset.n_rows > _SAMPLE_ROWS:
        generator = np.random.default_rng(0)
        dataset = dataset.take(generator.choice(dataset.n_rows, _SAMPLE_ROWS, replace=False))
    is_classifier = dataset.output.is_classifier
    error_of = _class_errors if is_classifier else _squared_error
    baseline = error_of(np.zeros(dataset.n_rows, np.intp), dataset.target)
    limit = baseline * (_MAX_CLASS_ERROR_LEFT if is_classifier else _MAX_SQUARED_ERROR_LEFT)
    notes = [
        f"Column {feature.name!r} alone predicts {dataset.output.name!r} almost perfectly. "
        f"If it is not known before the outcome, leave it out with {option('ignore')}."
        for feature, column in zip(dataset.features, dataset.columns, strict=True)
        if error_of(_groups(column), dataset.target) < limit
    ]
    if len(notes) > _MAX_NOTES + 1:
        notes[_MAX_NOTES:] = [f"So do {len(notes) - _MAX_NOTES:,} more columns."]
    return tuple(notes)


def _groups(column: Column) -> NDArray[np.intp]:
    """A small number per row, shared by the rows with the same or a nearby value."""
    values, groups = np.unique(column, return_inverse=True)
    if column.dtype.kind != "f" or len(values) <= min(_MAX_BINS, len(column) // _ROWS_PER_BIN):
        return groups
    step = max(_ROWS_PER_BIN, len(column) // _MAX_BINS)
    known = np.sort(column[~np.isnan(column)])
    edges = known[step : 1 - step : step]
    return np.where(np.isnan(column), 0, np.searchsorted(edges, column, "right") + 1)


def _class_errors(groups: NDArray[np.intp], target: NDArray[Any]) -> float:
    """Rows that the other rows of their group would not get right."""
    n_classes = int(target.max()) + 1
    counts = np.bincount(groups * n_classes + target, minlength=(groups.max() + 1) * n_classes)
    largest = counts.reshape(-1, n_classes).max(axis=1)
    return float(len(target) - largest[largest > 1].sum())


def _squared_error(groups: NDArray[np.intp], target: NDArray[Any]) -> float:
    """The error of guessing each row from the other rows of its group."""
    others = np.bincount(groups)[groups] - 1
    sums = np.bincount(groups, target)[groups] - target
    predictions = np.where(others > 0, sums / np.maximum(others, 1), target.mean())
    return float(np.square(target - predictions).sum())
