"""`treecc evaluate`."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from treecc.cli.options import GroupedCommand, decision_options, load_model, source_options
from treecc.cli.progress import progress_bar
from treecc.cli.score_tables import FIGURES, scorecard
from treecc.cli.terminal import note
from treecc.options.reading import SourceOptions
from treecc.options.training import DecisionOptions

if TYPE_CHECKING:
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
@click.option("--sizes", is_flag=True, help="Cross-validate at 1, 2, 4, ... leaves too.")
@click.option("--weight", metavar="COL", help="A column of row weights.")
@click.option("--group", metavar="COL", help="Rows that agree in this column stay in one fold.")
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
@decision_options
@source_options
def command(
    model_path: str,
    decision: DecisionOptions,
    data: str,
    folds: int | None,
    sizes: bool,
    weight: str | None,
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
    for row in results.get("labels", ()):
        row["label"] = stored_value(row["label"])
        results["positive"] = stored_value(results["positive"])
    click.echo(json.dumps(results, ensure_ascii=False) if as_json else scorecard(results))


def _scored(model: ModelIR, data: str, source: SourceOptions, weight: str | None) -> Results:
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
    weight: str | None,
    group: str | None,
    folds: int | None,
    sizes: bool,
) -> Results:
    from treecc.evaluation.cross_validation import FOLDS, cross_validate, scores_by_size
    from treecc.workflows.train import read_table_again

    table, options = read_table_again(model, data, source, weight, group)
    arguments = table.trainer, table.dataset, options, FOLDS if folds is None else folds
    with progress_bar() as stages:
        estimate = cross_validate(*arguments, stages.start("Cross-validating"))
        by_size = scores_by_size(*arguments, stages.start("Comparing sizes")) if sizes else {}
    results = asdict(estimate.scores) | asdict(estimate)
    del results["scores"]
    if sizes:
        results["sizes"] = [
            {"max_leaves": limit, "leaves": sized.leaves, **_figures(asdict(sized.scores))}
            for limit, sized in by_size.items()
        ]
    return results


def _figures(scores: Results) -> Results:
    return {name: scores[name] for name in FIGURES if name in scores}
