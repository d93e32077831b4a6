"""What one call of the trainer is asked to do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from treecc.ir.tree_source import Skeleton
from treecc.options.training import Progress, TrainOptions
from treecc.tables.dataset import Dataset
from treecc.training.teacher import Teacher


@dataclass(frozen=True)
class TrainingJob:
    """The input of every algorithm, and of the steps that finish its model.

    In both tables, the weights include the class weights, and with a teacher the targets are its
    answers. The output of `dataset` has the user's cut-offs or costs.
    """

    dataset: Dataset
    options: TrainOptions
    validation: Dataset | None = None
    progress: Progress | None = None
    start: Skeleton | None = None  # the user's own splits
    teacher: Teacher | None = None
    # With a teacher: the rows of `dataset` followed by synthetic ones, all labelled by it.
    transfer_set: Dataset | None = None
    # The names of the table's columns. None for a model that is only scored, such as a fold's.
    header: Sequence[str] | None = None
    weight_unit: float = 1.0  # the user's weight that a weight of 1 in `dataset` stands for
