"""Training from a user's data: the workflow that the API, the estimators and the commands share."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from treecc._support.text import amount, counted
from treecc.errors import TreeccError, option_name
from treecc.evaluation.cross_validation import Estimate, estimate, estimate_on_table
from treecc.evaluation.leaf_totals import with_leaf_totals
from treecc.evaluation.weights import find_column
from treecc.explain.sizes import leaves_text
from treecc.indb import is_spark_frame
from treecc.ir import Feature, ModelIR, Output
from treecc.ir.tree_source import Skeleton
from treecc.options.decisions import decided
from treecc.options.reading import SourceOptions
from treecc.options.training import Progress, TrainingConfig, TrainOptions
from treecc.tables.categories import with_orders
from treecc.tables.conversion import require_columns
from treecc.tables.dataset import Dataset
from treecc.tables.loading import load_dataset, load_like, load_unlabelled_like
from treecc.tables.report import TableReport
from treecc.training.auto.search import outlier_notes
from treecc.training.finishing.monotone import with_directions
from treecc.training.teacher import Teacher
from treecc.training.trainer import train_model
from treecc.workflows.start_tree import column_types_from_source, read_start, starting_point
from treecc.workflows.teacher_table import (
    load_labelled_by_teacher,
    open_teacher,
    with_teacher_recorded,
)

if TYPE_CHECKING:
    from treecc.indb.table import RemoteTable

_log = logging.getLogger("treecc")


@dataclass(frozen=True)
class TrainingRows:
    """A typed table, with the validation table, given tree and teacher that go with it."""

    dataset: Dataset
    validation: Dataset | None
    start: Skeleton | None
    teacher: Teacher | None

    @staticmethod
    def of(dataset: Dataset, config: TrainingConfig, teacher: Teacher | None) -> TrainingRows:
        """Apply the options about columns to a table, and open what else `config` names."""
        # The positive label is settled here, so that no fold takes another for the rarest.
        dataset = with_directions(with_orders(dataset, config), config.training)
        dataset, start = starting_point(dataset, config, teacher.testable if teacher else None)
        validation = _validation_rows(config, dataset.features, dataset.output, teacher)
        return TrainingRows(dataset, validation, start, teacher)

    def trainer(
        self,
        rows: Dataset,
        options: TrainOptions,
        progress: Progress | None,
        header: Sequence[str] | None = None,
    ) -> ModelIR:
        """Train on all or some of the rows. With the table's `header`, the model gets a profile."""
        return train_model(
            rows,
            options,
            validation=self.validation,
            progress=progress,
            start=self.start,
            teacher=self.teacher,
            header=header,
        )

    def train(
        self, options: TrainOptions, header: Sequence[str], progress: Progress | None
    ) -> ModelIR:
        """Train on all the rows. A student records how well it imitates, on held-out ones."""
        model = self.trainer(self.dataset, options, progress, header)
        model = with_leaf_totals(model, self.dataset)
        if self.teacher is None:
            return model
        agreement = estimate(self.trainer, self.dataset, options)
        return with_teacher_recorded(model, self.teacher, agreement)


@dataclass(frozen=True)
class TrainingTable(TrainingRows):
    """A user's data, read and typed."""

    report: TableReport


def configure(target: str | int | None, keywords: Mapping[str, Any]) -> TrainingConfig:
    """Check the user's options. Those not given come from the tree to start from, if any."""
    if keywords.get("start_from") is not None:
        source = read_start(keywords["start_from"])
        given = {name: value for name, value in keywords.items() if value is not None}
        inherited = source.options
        if given.keys() & {"cutoff", "cost"}:
            inherited = inherited | {"cutoff": None, "cost": None}
        keywords = inherited | given | {"start_from": source}
    config = TrainingConfig.from_keywords(target, keywords)
    if config.start_from and config.teacher is None:
        return replace(config, columns=column_types_from_source(config))
    return config


def read_table(data: object, config: TrainingConfig) -> TrainingTable:
    """Read and type a user's data for training in memory."""
    if config.in_database or is_spark_frame(data):
        raise TreeccError("cross-validation needs the rows, so it cannot run in the database")
    teacher = None if config.teacher is None else open_teacher(config)
    with config.start_from.locating_columns() if config.start_from else nullcontext():
        if teacher:
            dataset, report = load_labelled_by_teacher(data, config.source, config.columns, teacher)
        else:
            dataset, report = load_dataset(data, config.source, config.columns)
    notes = outlier_notes(dataset, config.training, report.kept_rows)
    report = replace(report, reading_notes=report.reading_notes + notes)
    return TrainingTable(**vars(TrainingRows.of(dataset, config, teacher)), report=report)


def read_table_again(
    model: ModelIR, data: object, source: SourceOptions, weight: str | None, group: str | None
) -> tuple[TrainingTable, TrainOptions]:
    """Return the table, with only the model's columns, and the options that `model` had."""
    config = TrainingConfig.of_model(model, source)
    columns = config.columns
    columns = replace(columns, weight=weight, group=group or columns.group)
    config = replace(config, columns=columns)
    table = read_table(data, config)
    dataset = table.dataset
    require_columns([column.name for column in table.report.columns], list(model.feature_named))
    dataset, start = starting_point(dataset.only(model.feature_named), config)
    return replace(table, dataset=dataset, start=start), config.training


def fit(
    data: object, config: TrainingConfig, progress: Progress | None = None
) -> tuple[ModelIR, TrainingTable | RemoteTable]:
    """Train a model, in memory or in the database. Returns it with the table that was read."""
    table: TrainingTable | RemoteTable
    if config.in_database or is_spark_frame(data):
        model, table = _fit_in_database(data, config, progress)
    else:
        table = read_table(data, config)
        header = [column.name for column in table.report.columns]
        model = table.train(config.training, header, progress)
    model = replace(model, layout=table.report.layout)
    return model.with_origin(options=config.recorded_options()), table


def cost_of_edits(model: ModelIR, table: TrainingTable, options: TrainOptions) -> list[str]:
    """Return lines that compare a tree from the user's splits with the one training finds alone.

    Both are scored on the training rows: the given splits may have been chosen on any of them,
    so holding some out would favour the given tree.
    """
    from treecc.evaluation.metrics import predict_dataset, score

    rows = table.dataset
    free = replace(table, start=None).trainer(rows, options, None)
    edited, unedited = (
        score(predict_dataset(m, rows), rows).headline or 0.0 for m in (model, free)
    )
    measure = "accuracy" if model.output.is_classifier else "R²"
    if table.teacher:
        measure = f"{'agreement' if model.output.is_classifier else 'R²'} with the teacher"
    lines = [
        f"{measure} {edited:.3f} on the training rows, against {unedited:.3f} for the tree that "
        f"{options.algorithm} grows alone ({leaves_text(free.trees)}): {edited - unedited:+.3f}"
    ]
    for leaf in (node for node in model.trees[0].nodes.values() if node.override is not None):
        answer, own = model.prediction_at(leaf), model.output.prediction(leaf.value)
        if answer != own:
            own = amount(own) if isinstance(own, float) else own
            rows_there = counted(leaf.rows or 0, "row")
            lines.append(f"leaf {leaf.id} is overridden to {answer}; its {rows_there} give {own}")
    return lines


def score_test_table(model: ModelIR, data: object, config: TrainingConfig) -> Estimate:
    """Return the model's scores on another table, such as a later period's."""
    try:
        return estimate_on_table(model, data, config.source.for_other_table())
    except TreeccError as error:
        raise TreeccError(f"the test table: {error}") from None


def log_report(report: TableReport) -> None:
    """Log what reading the table guessed or left out, as the command line's summary shows it."""
    for remark in report.reading_notes:
        _log.warning("%s", remark)
    if _log.isEnabledFor(logging.INFO):  # the search for leaks is not free
        for remark in report.notes[len(report.reading_notes) :]:
            _log.info("%s", remark)
    for column in report.columns:
        if column.reason:
            # Nothing is lost with a column that holds nothing.
            level = logging.INFO if column.is_empty else logging.WARNING
            _log.log(
                level, "Column %r is left out (%s): %s.", column.name, column.role, column.reason
            )
    if report.rows_without_label:
        _log.warning("Left out %s for having no label.", counted(report.rows_without_label, "row"))


def _fit_in_database(
    data: object, config: TrainingConfig, progress: Progress | None
) -> tuple[ModelIR, RemoteTable]:
    """Do what `fit` does, on a table whose rows stay in its database."""
    from treecc.indb.connections import open_remote
    from treecc.indb.table import load_remote
    from treecc.indb.trainer import train_in_database

    config.training.method.check_option("in_database")  # a Spark frame implies that option
    asked = vars(config) | vars(config.training) | vars(config.columns)
    for name in ("start_from", "teacher", "monotone", "ordered"):
        if asked[name] is not None:
            raise TreeccError(
                f"{option_name(name)} needs the rows, so it cannot run in the database"
            )
    with open_remote(data, config.source, config.training.threads) as engine:
        table = load_remote(engine, config.columns, config.source)
        validation = _validation_rows(config, table.features, table.target.output)
        model = train_in_database(table, config.training, validation, progress)
    return decided(model, config.training), table


def _validation_rows(
    config: TrainingConfig,
    features: tuple[Feature, ...],
    output: Output,
    teacher: Teacher | None = None,
) -> Dataset | None:
    """Read the validation table as the training table was read, if there is one."""
    if config.validation is None:
        return None
    source = config.source.for_other_table()
    try:
        if teacher:
            return teacher.labelled(
                load_unlabelled_like(config.validation, source, features, output)
            )
        weight = config.columns.weight
        choose = None if weight is None else partial(find_column, str(weight))
        rows = load_like(config.validation, source, features, output, choose_weight=choose)
    except TreeccError as error:
        raise TreeccError(f"the validation table: {error}") from None
    # No tree gets a label right that training never saw, so such rows favour none.
    labels = output.labels
    usable = np.flatnonzero(rows.target < len(labels) if labels else np.isfinite(rows.target))
    if not len(usable):
        raise TreeccError("the validation table has none of the training table's labels")
    return replace(rows.take(usable), output=output)
