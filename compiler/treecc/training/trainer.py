"""The trainer's entry point: prepare the rows, have the algorithm grow a model, and finish it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from treecc.ir import ModelIR
from treecc.ir.tree_source import Skeleton
from treecc.options.decisions import decided_output
from treecc.options.training import Progress, TrainOptions
from treecc.tables.dataset import Dataset
from treecc.training.finishing.editable_tree import Draft
from treecc.training.finishing.pipeline import finish
from treecc.training.given_tree import grow_given_tree
from treecc.training.grower.statistics import check_numbers
from treecc.training.job import TrainingJob
from treecc.training.single_tree import growth_job, recipe_of, train_tree
from treecc.training.teacher import Teacher
from treecc.training.weights import apply_class_weights, scale_weights


def train_model(
    dataset: Dataset,
    options: TrainOptions,
    *,
    validation: Dataset | None = None,
    progress: Progress | None = None,
    start: Skeleton | None = None,
    teacher: Teacher | None = None,
    header: Sequence[str] | None = None,
) -> ModelIR:
    """Train a model on a table in memory. `TrainingJob` describes the arguments."""
    options = options.with_min_leaf_in_rows(dataset.n_rows)
    dataset = replace(dataset, output=decided_output(dataset.output, options))
    if not dataset.output.is_classifier:
        check_numbers(dataset.target)
    dataset, validation = apply_class_weights(dataset, validation, options)
    dataset, weight_unit = scale_weights(dataset, options.method.weight_scale)
    transfer_set = teacher.transfer_set(dataset, options.seed) if teacher else None
    if teacher and options.method.is_single_tree:
        n_given_leaves = start.tree.n_leaves if start else 0
        options = recipe_of(options).student_options(options, n_given_leaves)
    job = TrainingJob(
        dataset, options, validation, progress, start, teacher, transfer_set, header, weight_unit
    )
    return finish(_grow(job), job)


def _grow(job: TrainingJob) -> Draft:
    """Run the job's algorithm, and return its model before any finishing step."""
    algorithm = job.options.method
    if not algorithm.is_single_tree:
        return Draft(algorithm.load()(job))
    if job.start is None:
        return Draft(train_tree(growth_job(job)))
    return grow_given_tree(job.start, growth_job(job))
