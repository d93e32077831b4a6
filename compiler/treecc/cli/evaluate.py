"""`treecc evaluate`: scores a model on a labelled table, as it is or by cross-validation."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from treecc.cli.options import (
    GroupedCommand,
    decision_options,
    load_model,
    source_options,
    weight_options,
)
from treecc.cli.progress import progress_bar
from treecc.cli.terminal import note
from treecc.evaluation.score_tables import SCORE_TITLES, score_tables
from treecc.options.reading import SourceOptions
from treecc.options.training import DecisionOptions

if TYPE_CHECKING:
    from treecc.evaluation.weights import WeightOption
    from treecc.ir import ModelIR

Results = dict[str, Any]


@click.command("evaluate", cls=GroupedCommand)
@click.argument("model_path", metavar="MODEL")
@click.argument("data")
@click.option(
    "--folds",
    "--cv",
    type=int,
    metavar="N",
    help="Cross-validate: train again with the model's options on N folds of DATA.",
)
@click.option(
    "--sizes", is_flag=True, help="Also cross-validate with 1, 2, 4, ... leaves or splits."
)
@weight_options
@click.option("--group", metavar="COL", help="Keep rows with the same value of COL in one fold.")
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
@decision_options
@source_options
def command(
    model_path: str,
    decision: DecisionOptions,
    data: str,
    folds: int | None,
    sizes: bool,
    weight: WeightOption,
    group: str | None,
    as_json: bool,
    source: SourceOptions,
) -> None:
    """Score a model on a labelled table.

    Gives accuracy, precision and recall, the confusion matrix, AUC and log loss, or RMSE and R²,
    and each feature's importance.

    \b
    Examples:
      treecc evaluate model.json test.csv
      treecc evaluate model.json churn.csv --folds 5 --json
      treecc evaluate model.json churn.csv --sizes
    """
    from treecc.explain.importance import feature_importances
    from treecc.ir.model_json import stored_value

    if group is not None and folds is None and not sizes:
        raise click.UsageError("--group says how to make folds, so it needs --folds")
    model = load_model(model_path, decision)
    if folds is None and not sizes:
        results = _scored(model, data, source, weight)
    else:
        results = _cross_validated(model, data, source, weight, group, folds, sizes)
    importances = feature_importances(model)
    results = {"task": model.output.task, "target": model.output.name} | results
    results |= {"importance": importances.shares, "importance_basis": importances.basis}
    if model.output.is_classifier:
        results["positive"] = stored_value(results["positive"])
        for row in results["labels"]:
            row["label"] = stored_value(row["label"])
    click.echo(json.dumps(results, ensure_ascii=False) if as_json else score_tables(results))


def _scored(model: ModelIR, data: str, source: SourceOptions, weight: WeightOption) -> Results:
    """Return the scores of the model as it is. Warn if the table may be its training table."""
    from treecc.evaluation.metrics import score_table

    scores = score_table(model, data, source, weight)
    if scores.rows == model.origin.rows:
        note(
            f"The model was trained on {scores.rows:,} rows too. If these are the same rows, the "
            "scores flatter it; --folds 5 scores on held-out rows."
        )
    return asdict(scores)


def _cross_validated(
    model: ModelIR,
    data: str,
    source: SourceOptions,
    weight: WeightOption,
    group: str | None,
    folds: int | None,
    sizes: bool,
) -> Results:
    """Train with the model's options on folds of the table, and return the held-out scores."""
    from treecc.evaluation.cross_validation import FOLDS, cross_validate, scores_by_size
    from treecc.evaluation.weights import choose_weight
    from treecc.explain.user_settings import weight_column
    from treecc.tables.readers.sources import open_table, reopenable
    from treecc.workflows.train import read_table_again

    opened = reopenable(data)
    column = None
    if weight is not False and (weight or weight_column(model)):
        with open_table(opened(), source, model.feature_named) as header:
            column = choose_weight(weight, [model], header.names)
    table, options = read_table_again(model, opened(), source, column, group)
    arguments = table.trainer, table.dataset, options, FOLDS if folds is None else folds
    with progress_bar() as stages:
        estimate = cross_validate(*arguments, stages.start("Cross-validating"))
        by_size = scores_by_size(*arguments, stages.start("Comparing sizes")) if sizes else {}
    results = estimate.weighted_by(column).results()
    if sizes:
        unit = "splits" if model.output.scorecard else "leaves"
        results["sizes"] = [
            {f"max_{unit}": limit, unit: getattr(sized, unit)}
            | _overall_scores(asdict(sized.scores))
            for limit, sized in by_size.items()
        ]
    return results


def _overall_scores(scores: Results) -> Results:
    return {name: scores[name] for name in SCORE_TITLES if name in scores}
