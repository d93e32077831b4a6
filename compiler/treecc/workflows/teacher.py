"""The model that a tree is to imitate: opening it, and reading a table as it does."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from treecc._support.text import counted
from treecc.errors import TreeccError, option_name, unknown_name
from treecc.evaluation.cross_validation import Estimate
from treecc.explain.sizes import leaves_text
from treecc.ir import Feature, Kind, ModelIR, Output
from treecc.ir.model_json import load
from treecc.options.decisions import decided
from treecc.options.reading import ColumnOptions, SourceOptions
from treecc.options.training import TrainingConfig
from treecc.tables.categories import declared_orders, widened
from treecc.tables.conversion import columns_of, distinct, encode
from treecc.tables.dataset import Dataset
from treecc.tables.inputs import InputReader, read_numbers
from treecc.tables.loading import TableReport
from treecc.tables.readers.sources import describe, open_table
from treecc.tables.roles import ColumnReport, Role, check_weights
from treecc.training.teacher import Teacher


@dataclass(frozen=True, repr=False)
class Agreement(Estimate):
    """An estimate whose `scores` take the teacher's answers for the truth."""

    @classmethod
    def of(cls, estimate: Estimate) -> Self:
        return cls(**vars(replace(estimate, method=f"{estimate.method}, against the teacher")))

    @property
    def agreement(self) -> float | None:
        """The share of held-out rows that get the teacher's label, or R² against its number."""
        return self.scores.headline


def open_teacher(config: TrainingConfig) -> Teacher:
    """From the path of a model, or from a `Model`. A cut-off or cost applies to the teacher."""
    given, name = config.teacher, option_name("teacher")
    model = load(given) if isinstance(given, str | os.PathLike) else getattr(given, "ir", None)
    if not isinstance(model, ModelIR):
        raise TreeccError(
            f"{name} takes a Model or the path of one, not {type(given).__name__}; "
            "treecc.import_model converts another library's"
        )
    columns = config.columns
    if columns.task not in (None, model.output.task):
        raise TreeccError(f"{option_name('task')} is the teacher's, which is {model.output.task}")
    if str(columns.target) in model.feature_named:
        raise TreeccError(f"the teacher reads {columns.target!r}, so that cannot be the target")
    for feature in model.features:
        if feature.name in (columns.categorical if feature.is_ordered else columns.numeric):
            raise TreeccError(
                f"with {name}, {feature.name!r} is read as the teacher reads it, a {feature.kind}"
            )
    hidden = {*columns.ignore, *filter(None, [columns.weight, columns.group])}
    if hidden.issuperset(model.feature_named):
        raise TreeccError("every column of the teacher is left out, so none remains to learn from")
    return Teacher(decided(model, config.training), hidden, config.training.threads)


def load_taught(
    data: object, source: SourceOptions, columns: ColumnOptions, teacher: Teacher
) -> tuple[Dataset, TableReport]:
    """The teacher's columns, with its answers as the target. No other column is a feature."""
    model = teacher.model
    target = model.output.name if columns.target is None else str(columns.target)
    with open_table(data, source, model.feature_named, model.features) as table:
        wanted = {*table.names, *(feature.name for feature in model.tested_features)}
        features = [feature for feature in model.features if feature.name in wanted]
        inputs = InputReader(table, source, model.features, features, target).whole()
    if not inputs.n_rows:
        raise TreeccError(f"the table is empty: {describe(data)} has no rows")
    cells, values = columns_of(inputs.frame), inputs.columns
    for name in (*columns.ignore, *columns.categorical, *filter(None, [columns.group])):
        if name not in cells:
            raise unknown_name("column", name, cells)
    for position, feature in enumerate(features):
        if not feature.is_ordered and (values[feature.name] == len(feature.categories)).any():
            features[position] = feature = widened(feature, distinct(cells[feature.name]).cells)
            codes = encode(cells[feature.name], feature)
            if (strange := np.flatnonzero(codes == len(feature.categories))).size:
                raise TreeccError(
                    f"column {feature.name!r} holds {cells[feature.name][strange[0]]!r}, but the "
                    f"teacher's values there are of the type {feature.value_type}"
                )
            values[feature.name] = codes

    ordered = tuple(values[feature.name] for feature in features)
    output, no_target = teacher.student_output(target), np.empty(inputs.n_rows)
    dataset = Dataset(tuple(features), ordered, output, no_target, orders=declared_orders(cells))
    if columns.group is not None:
        groups = pd.factorize(inputs.frame[columns.group].replace("", None))[0]
        alone = inputs.n_rows + np.arange(inputs.n_rows)
        dataset = replace(dataset, groups=np.where(groups < 0, alone, groups))
    if columns.weight is not None:
        weights = read_numbers(cells, str(columns.weight), table, source, features)
        check_weights(str(columns.weight), weights, True)
        if not weights.any():
            raise TreeccError(f"the weight column {columns.weight!r} is zero in every row")
        dataset = replace(dataset, weights=weights).take(np.flatnonzero(weights))

    def report_on(name: str) -> ColumnReport:
        if name in teacher.testable and name in values:
            return ColumnReport(
                name, model.feature_named[name].kind, Role.FEATURE, "", values[name]
            )
        if name == columns.weight:
            return ColumnReport(name, Kind.NUMBER, Role.WEIGHT)
        return ColumnReport(name, None, Role.IGNORED)

    report = TableReport(
        tuple(map(report_on, cells)),
        rows_read=inputs.n_rows,
        rows_without_label=0,
        rows_without_weight=inputs.n_rows - dataset.n_rows,
        target=target,
        target_is_default=False,
        task=model.output.task,
        task_reason="the teacher's answers",
        reading_notes=tuple(table.notes),
    )
    return teacher.labelled(dataset), report


def load_taught_like(
    data: object,
    source: SourceOptions,
    features: Sequence[Feature],
    output: Output,
    teacher: Teacher,
) -> Dataset:
    """Another table, read by these features and labelled by the teacher."""
    with open_table(data, source, teacher.model.feature_named, teacher.model.features) as table:
        inputs = InputReader(table, source, features, features, output.name).whole()
    if not inputs.n_rows:
        raise TreeccError(f"the table is empty: {describe(data)} has no rows")
    columns = tuple(inputs.columns[feature.name] for feature in features)
    return teacher.labelled(Dataset(tuple(features), columns, output, np.empty(inputs.n_rows)))


def with_teacher_recorded(student: ModelIR, teacher: Teacher, estimate: Estimate | None) -> ModelIR:
    """Record the teacher's size in the student's origin, and their agreement on held-out rows."""
    trees = teacher.model.trees
    student = student.with_origin(teacher=f"{counted(len(trees), 'tree')}, {leaves_text(trees)}")
    if estimate is None or estimate.scores.headline is None:
        return student
    student = student.with_origin(teacher_rows_held_out=estimate.scores.rows)
    if student.output.is_classifier:
        return student.with_origin(teacher_agreement=estimate.scores.headline)
    return student.with_origin(teacher_r2=estimate.scores.headline)
