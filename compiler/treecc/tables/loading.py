"""Loading DATA as a `Dataset`: by inferring its types, or by those of a model."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from treecc._support.jit import preload
from treecc.errors import TreeccError, option_name
from treecc.ir import Feature, Kind, ModelIR, Output, Task
from treecc.options.reading import ColumnOptions, SourceOptions
from treecc.tables import diagnostics
from treecc.tables.categories import declared_orders, widened
from treecc.tables.conversion import Cells, columns_of, distinct, encode, listed, map_columns
from treecc.tables.dataset import Column, Dataset
from treecc.tables.filler import without_empty_unnamed_columns, without_filler
from treecc.tables.inference import Declared, FrameTyper, NumberText, StoredTyper, TextTyper
from treecc.tables.inputs import InputReader, Inputs, check_date_options, read_labels, read_numbers
from treecc.tables.readers.raw import RawTable, joined, placeholder_name
from treecc.tables.readers.sources import describe, is_regular_file, open_table, read_batches
from treecc.tables.report import ColumnReport, Role, TableReport, column_reports, usable_rows
from treecc.tables.roles import (
    LocalFacts,
    Roles,
    as_feature,
    assign_roles,
    check_named_columns,
    left_out_columns,
    read_candidates,
    read_required,
)
from treecc.tables.streamed_numbers import MIN_BATCH_ROWS, read_streamed
from treecc.tables.target import make_target, with_own_missing
from treecc.tables.typed_columns import TypedColumn, UnusableColumn

Rows = NDArray[np.intp] | None
"""The positions of the rows to use, or None for all."""


def load_dataset(
    data: object, source: SourceOptions, options: ColumnOptions
) -> tuple[Dataset, TableReport]:
    """Read a training table, infer its types, and choose its target, features and rows."""
    table, cells, converted = _read_cells(data, source, options)
    roles = assign_roles(list(cells), options)
    _refuse_empty(len(cells[roles.target]), data)
    task = _asked_task(roles.target, options)
    type_column = _column_typer(table, cells, converted, roles, task, source, options)

    labels = read_required("target", roles.target, type_column)
    weights = None if roles.weight is None else type_column(roles.weight).values
    rows, counts = usable_rows(roles.target, ~labels.is_missing(), roles.weight, weights)
    if rows is not None:
        labels = labels.take(rows)
    output, target, task_reason = make_target(
        labels, _taken(cells[roles.target], rows), task, table.is_text
    )
    output = with_own_missing(output, labels.feature, source)
    if options.target is None and len(roles.candidates) > 1:
        _add_note(table, diagnostics.unlikely_target_note(output, counts.labelled, counts.read))
    if not output.is_classifier and not output.unit:
        _add_note(table, diagnostics.sentinel_note(output.name, target))

    typed, reports = _type_candidates(table, cells, roles, type_column, source.threads)
    check_date_options(source, [column.feature for column in typed.values()])
    chosen = _select_features(table, typed, rows, options, reports)
    dataset = Dataset(
        features=tuple(column.feature for column in chosen),
        columns=tuple(column.values for column in chosen),
        output=output,
        target=target,
        weights=_taken(weights, rows),
        groups=_taken(_group_codes(cells, options.group, source), rows),
        orders=declared_orders(cells),
    )

    is_coded = output.is_classifier and labels.feature.is_ordered
    target_kind = Kind.CATEGORY if is_coded else labels.feature.kind
    n_unlabelled = counts.read - counts.labelled
    reports[roles.target] = ColumnReport(roles.target, target_kind, Role.TARGET, cells=n_unlabelled)
    _note_unused_missing(table, reports, source)
    report = TableReport(
        columns=column_reports(list(cells), reports, options),
        rows=counts,
        target=roles.target,
        target_is_default=options.target is None,
        task=output.task,
        task_reason=task_reason,
        reading_notes=tuple(table.notes),
        layout=table.recorded_layout(bool(source.names or source.rename)),
        dataset=dataset,
        kept_rows=rows,
    )
    return dataset, report


def load_like(
    data: object,
    source: SourceOptions,
    features: Sequence[Feature],
    output: Output,
    *,
    needed: Sequence[Feature] | None = None,
    choose_weight: Callable[[Collection[str]], str | None] | None = None,
) -> Dataset:
    """Read the `needed` features (by default all) of a labelled table by a model's types.

    Rows without a label or a weight are left out. Labels that the model does not know follow its
    own in the dataset's `output.labels`. `choose_weight` picks the weights' column by name.
    """
    needed = features if needed is None else needed
    with open_table(data, source, [output.name], features) as table:
        inputs = InputReader(table, source, features, needed, output.name).whole()
    _refuse_empty(inputs.n_rows, data)
    cells = columns_of(inputs.frame)
    output, target, is_labelled = read_labels(cells, table, source, features, output)
    weight = choose_weight(cells) if choose_weight else None
    weights = None if weight is None else read_numbers(cells, weight, table, source, features)
    rows, _ = usable_rows(output.name, is_labelled, weight, weights)
    columns = tuple(inputs.columns[feature.name] for feature in needed)
    dataset = Dataset(tuple(needed), columns, output, target, weights)
    return dataset if rows is None else dataset.take(rows)


def load_unlabelled_like(
    data: object, source: SourceOptions, features: Sequence[Feature], output: Output
) -> Dataset:
    """Read these features of a table. The dataset's target is left for the caller to fill."""
    with open_table(data, source, [feature.name for feature in features], features) as table:
        inputs = InputReader(table, source, features, features, output.name).whole()
    _refuse_empty(inputs.n_rows, data)
    columns = tuple(inputs.columns[feature.name] for feature in features)
    return Dataset(tuple(features), columns, output, np.empty(inputs.n_rows))


def load_for_teacher(
    data: object,
    source: SourceOptions,
    options: ColumnOptions,
    teacher: ModelIR,
    output: Output,
    testable: Collection[str],
) -> tuple[Dataset, TableReport]:
    """Read a training table by a teacher's types. Its target is left for the caller to fill.

    The dataset has those of the teacher's features that the table has. The student, which has
    this `output`, may test the `testable` ones.
    """
    with open_table(data, source, teacher.feature_named, teacher.features) as table:
        wanted = {*table.names, *(feature.name for feature in teacher.tested_features)}
        features = [feature for feature in teacher.features if feature.name in wanted]
        inputs = InputReader(table, source, teacher.features, features, output.name).whole()
    _refuse_empty(inputs.n_rows, data)
    cells = columns_of(inputs.frame)
    check_named_columns(list(cells), options)
    columns = [_with_new_categories(feature, inputs, cells) for feature in features]
    weight = None if options.weight is None else str(options.weight)
    weights = None if weight is None else read_numbers(cells, weight, table, source, features)
    rows, counts = usable_rows(output.name, np.ones(inputs.n_rows, np.bool_), weight, weights)
    dataset = Dataset(
        features=tuple(column.feature for column in columns),
        columns=tuple(column.values for column in columns),
        output=output,
        target=np.empty(inputs.n_rows),
        weights=weights,
        groups=_group_codes(cells, options.group, source),
        orders=declared_orders(cells),
    )
    reports = {
        feature.name: ColumnReport(feature.name, feature.kind, Role.FEATURE, cells=values)
        for feature, values in columns
        if feature.name in testable
    }
    report = TableReport(
        columns=column_reports(list(cells), reports, options),
        rows=counts,
        target=output.name,
        target_is_default=False,
        task=output.task,
        task_reason="the teacher's answers",
        reading_notes=tuple(table.notes),
        layout=table.recorded_layout(bool(source.names or source.rename)),
    )
    return dataset if rows is None else dataset.take(rows), report


def _with_new_categories(
    feature: Feature, inputs: Inputs, cells: Mapping[str, Cells]
) -> TypedColumn:
    """Return a teacher's column, with the values that it never saw added to its categories."""
    name, values = feature.name, inputs.columns[feature.name]
    if feature.is_ordered or not (values == len(feature.categories)).any():
        return TypedColumn(feature, values)
    feature = widened(feature, distinct(cells[name]).cells)
    codes = encode(cells[name], feature)
    if len(misfits := np.flatnonzero(codes == len(feature.categories))):
        raise TreeccError(
            f"column {name!r} holds {cells[name][misfits[0]]!r}, but the "
            f"teacher's values there are of the type {feature.value_type}"
        )
    return TypedColumn(feature, codes)


def _read_cells(
    data: object, source: SourceOptions, options: ColumnOptions
) -> tuple[RawTable, dict[str, Cells], Mapping[str, NumberText]]:
    """Return a training table, its whole columns without filler, and those already converted."""
    expected = [] if options.target is None else [str(options.target)]
    converted: Mapping[str, NumberText] = {}
    with open_table(data, source, expected) as table:
        if not table.header:
            raise TreeccError(f"the table is empty: {describe(data)} has no columns")
        source.check_missing_columns(table.names)
        if not table.is_text:  # so that a misspelt name does not wait for a long query
            assign_roles(table.names, options)
        frames = table.frames()
        first = next(frames)
        if not table.is_in_memory:
            preload(first.size)
        can_read_again = table.layout is not None and is_regular_file(data)
        if can_read_again and len(first) >= MIN_BATCH_ROWS and not source.date_format:
            read_again = partial(read_batches, data, source, expected)
            candidates = _columns_that_need_no_text(table, options)
            cells, converted = read_streamed(table, first, frames, candidates, source, read_again)
        else:
            cells = columns_of(joined([first, *frames]))
    if converted:  # which shows that there are no filler rows
        cells = without_empty_unnamed_columns(cells)
    elif table.is_text or table.is_in_memory:
        cells = without_filler(cells, table, source)
    return table, cells, converted


def _columns_that_need_no_text(table: RawTable, options: ColumnOptions) -> list[str]:
    """Return the columns of which only the numbers count, if they hold plain numbers.

    Labels, groups and categories keep their spelling.
    """
    named = {name for at, name in enumerate(table.names) if name != placeholder_name(at)}
    candidates = [name for name in assign_roles(table.names, options).candidates if name in named]
    if len(named) < len(table.names) and str(options.target) not in named:
        # Which column is the target depends on whether those without a name are empty.
        candidates = candidates[:-1] if options.target is None else []
    return [name for name in candidates if name not in options.categorical]


def _refuse_empty(n_rows: int, data: object) -> None:
    if not n_rows:
        raise TreeccError(f"the table is empty: {describe(data)} has no rows")


def _taken(column: Any, rows: Rows) -> Any:
    """Return these rows of a column, which may be None."""
    return column if column is None or rows is None else column[rows]


def _add_note(table: RawTable, note: str | None) -> None:
    if note:
        table.notes.append(note)


def _asked_task(target: str, options: ColumnOptions) -> Task | None:
    """Return the task that the options name, or imply by giving the target a type."""
    if options.task is not None:
        return Task(options.task)
    if target in options.categorical:
        return Task.CLASSIFICATION
    return Task.REGRESSION if target in options.numeric else None


def _column_typer(
    table: RawTable,
    cells: Mapping[str, Cells],
    converted: Mapping[str, NumberText],
    roles: Roles,
    task: Task | None,
    source: SourceOptions,
    options: ColumnOptions,
) -> Callable[[str], TypedColumn]:
    """Return a function that types the column of a given name, as suits this kind of table."""
    numeric = set(options.numeric) - {roles.target}
    if roles.weight is not None:
        numeric.add(roles.weight)
    if task is Task.REGRESSION:
        numeric.add(roles.target)
    categorical = {*options.categorical, *table.nominal} - numeric
    numeric |= table.numeric - categorical - {roles.target}
    has_classes = task is Task.CLASSIFICATION or (task is None and roles.target in table.quoted)
    declared = Declared(categorical, numeric, options.exact, roles.target, has_classes)
    ignored = set(options.ignore) - {roles.weight}
    used = {name: column for name, column in cells.items() if name not in ignored}
    if table.is_in_memory:
        return FrameTyper(table, used, source, declared).type_column
    if table.is_text:
        return TextTyper(table, used, source, declared, converted).type_column
    return StoredTyper(table, used, source, declared).type_column


def _type_candidates(
    table: RawTable,
    cells: Mapping[str, Cells],
    roles: Roles,
    type_column: Callable[[str], TypedColumn],
    threads: int | None,
) -> tuple[dict[str, TypedColumn], dict[str, ColumnReport]]:
    """Return the candidate features that are usable, typed, and a report on each of the others."""

    def read(name: str) -> TypedColumn:
        if name in table.nested:
            raise UnusableColumn("holds lists or records")
        return type_column(name)

    def on_threads(function: Callable[[str], object], names: Sequence[str]) -> list[object]:
        return map_columns(function, names, cells.values(), threads)

    n_notes = len(table.notes)
    typed, reports = read_candidates(roles.candidates, read, on_threads)
    table.notes[n_notes:] = sorted(set(table.notes[n_notes:]))  # threads add them in any order
    return typed, reports


def _select_features(
    table: RawTable,
    typed: Mapping[str, TypedColumn],
    rows: Rows,
    options: ColumnOptions,
    reports: dict[str, ColumnReport],
) -> list[TypedColumn]:
    """Return these rows of the features, and add a report on each typed column to `reports`."""
    has_made_up_names = not (table.has_names if table.is_text else table.has_text_names)
    all_facts = {
        name: LocalFacts(column, column if rows is None else column.take(rows), has_made_up_names)
        for name, column in typed.items()
    }
    unnamed = [placeholder_name(at) for at, name in enumerate(table.header) if not name.strip(" ")]
    left_out = left_out_columns(all_facts, table.names[0], options, unnamed)
    declared = {*options.categorical, *table.nominal}
    options = replace(options, numeric=(*options.numeric, *table.numeric))
    features = []
    for name, facts in all_facts.items():
        column = facts.used
        role, reason = left_out.get(name, (Role.FEATURE, ""))
        if role is Role.FEATURE:
            column = as_feature(column, options)
            features.append(column)
            _add_note(table, diagnostics.look_alike_note(column.feature))
        if name not in declared and (role is Role.FEATURE or not table.is_text):
            _add_note(table, diagnostics.unread_quantity_note(column.feature, table.is_text))
        reports[name] = ColumnReport(name, column.feature.kind, role, reason, column.values)
    return features


def _note_unused_missing(
    table: RawTable, reports: Mapping[str, ColumnReport], source: SourceOptions
) -> None:
    """Note each column whose own codes for missing do not occur, as they may be mistyped."""
    for name, report in reports.items() if source.missing else ():
        codes = source.missing_only_in(name)
        if codes and report.kind is not None and not report.missing:
            table.notes.append(
                f"Column {name!r} has no {listed(codes)}, so {option_name('missing')} "
                "changes only how later tables are read."
            )


def _group_codes(
    cells: Mapping[str, Cells], group: str | None, source: SourceOptions
) -> Column | None:
    """Return a code for each row's group, ignoring case and padding. A missing one stands alone."""
    if group is None:
        return None
    texts = pd.Series(cells[group]).astype("string").str.strip()
    is_missing = texts.isin(["", *source.missing_in(group)])
    codes, _ = pd.factorize(texts.mask(is_missing).str.lower())
    return np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)
