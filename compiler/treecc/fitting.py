"""From a user's data to a model: the one step that the API and the commands share."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from treecc.errors import TreeccError
from treecc.ir import ModelIR
from treecc.recipe import Recipe
from treecc.tables.dataset import Dataset
from treecc.tables.encoding import require_columns
from treecc.tables.loading import load_dataset, load_like
from treecc.tables.options import SourceOptions
from treecc.tables.report import TableReport
from treecc.train.driver import train_model
from treecc.train.options import Progress, TrainOptions


@dataclass(frozen=True)
class Table:
    """A user's data, read and typed."""

    dataset: Dataset
    report: TableReport
    validation: Dataset | None

    def trainer(self, rows: Dataset, options: TrainOptions, progress: Progress | None) -> ModelIR:
        """Train on all or some of the rows."""
        return train_model(rows, options, validation=self.validation, progress=progress)


def read_table(data: object, recipe: Recipe) -> Table:
    dataset, report = load_dataset(data, recipe.source, recipe.columns)
    if recipe.validation is None:
        return Table(dataset, report, None)
    # Those three pick a part of the training data; the other options say how files are saved.
    source = replace(recipe.source, table=None, query=None, sheet=None)
    return Table(dataset, report, _validation_rows(recipe.validation, source, dataset))


def read_table_again(
    model: ModelIR, data: object, source: SourceOptions, weight: str | None
) -> tuple[Table, TrainOptions]:
    """What it takes to train models like `model` on `data`: its columns alone, and its options."""
    recipe = Recipe.of_model(model, source)
    if weight is not None:
        recipe = replace(recipe, columns=replace(recipe.columns, weight=weight))
    table = read_table(data, recipe)
    dataset = table.dataset
    require_columns([column.name for column in table.report.columns], list(model.feature_named))
    kept = [i for i, feature in enumerate(dataset.features) if feature.name in model.feature_named]
    features = tuple(dataset.features[i] for i in kept)
    dataset = replace(dataset, features=features, columns=tuple(dataset.columns[i] for i in kept))
    return replace(table, dataset=dataset), recipe.training


def fit(data: object, recipe: Recipe, progress: Progress | None = None) -> tuple[ModelIR, Table]:
    table = read_table(data, recipe)
    model = table.trainer(table.dataset, recipe.training, progress)
    return replace(model, origin={**model.origin, **recipe.origin()}), table


def _validation_rows(data: object, source: SourceOptions, like: Dataset) -> Dataset:
    try:
        rows = load_like(data, source, like.features, like.output)
    except TreeccError as error:
        raise TreeccError(f"the validation table: {error}") from None
    # No tree gets a label right that training never saw, so such rows favour none.
    labels = like.output.labels
    usable = np.flatnonzero(rows.target < len(labels) if labels else np.isfinite(rows.target))
    if not len(usable):
        raise TreeccError("the validation table has none of the training table's labels")
    return replace(rows.take(usable), output=like.output)
