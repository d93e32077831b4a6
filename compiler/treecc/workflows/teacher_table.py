"""Opening the model that `--teacher` names, and reading a table that it labels."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from typing import Self

from treecc._support.text import counted
from treecc.errors import TreeccError, option_name
from treecc.evaluation.cross_validation import Estimate
from treecc.explain.sizes import leaves_text
from treecc.ir import ModelIR
from treecc.ir.model_json import load
from treecc.options.decisions import decided
from treecc.options.reading import ColumnOptions, SourceOptions
from treecc.options.training import TrainingConfig
from treecc.tables.dataset import Dataset
from treecc.tables.loading import load_for_teacher
from treecc.tables.report import TableReport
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
    """Return the teacher, from a `Model` or its path. Any cut-off or cost is applied to it."""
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


def load_labelled_by_teacher(
    data: object, source: SourceOptions, columns: ColumnOptions, teacher: Teacher
) -> tuple[Dataset, TableReport]:
    """Read the teacher's columns of a table, with its answers as the target."""
    model = teacher.model
    target = model.output.name if columns.target is None else str(columns.target)
    output = teacher.student_output(target)
    dataset, report = load_for_teacher(data, source, columns, model, output, teacher.testable)
    return teacher.labelled(dataset), report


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
