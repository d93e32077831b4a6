"""The summary that `build` and `train` print."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from treecc._support.text import aligned, counted, series, visible
from treecc.explain.evidence import MIN_ROWS_TO_ESTIMATE, catch_lines
from treecc.explain.sizes import leaves_text, scorecard_size
from treecc.explain.training_summary import monotone_lines, pruning_lines, teacher_lines
from treecc.explain.units import rounded_number
from treecc.ir import ModelIR
from treecc.ir.held_out import TEST_TABLE
from treecc.tables.readers.sources import describe
from treecc.tables.report import ColumnReport, Role, TableReport

if TYPE_CHECKING:
    from treecc.evaluation.cross_validation import Estimate

Sections = dict[str, Sequence[str]]

IN_DATABASE_ESTIMATE: Sections = {
    "Accuracy": ["not estimated in the database; run treecc evaluate on rows that were held out"]
}

_MAX_FEATURES_LISTED = 60
_MAX_LABELS_LISTED = 6


def summary_text(sections: Mapping[str, Sequence[str]]) -> str:
    """Return the sections as text, each with its heading to the left of its lines."""
    width = max(map(len, sections)) + 2
    return "\n".join(
        f"{'' if number else heading:{width}}{visible(line)}"
        for heading, lines in sections.items()
        for number, line in enumerate(lines)
    )


def training_sections(
    data: str, report: TableReport, model: ModelIR, *, all_columns: bool, trace: bool = False
) -> Sections:
    """Return the sections on the table that was read and the model that was trained."""
    sections: Sections = {
        "Data": [f"{describe(data)}: {_rows_line(report)}"],
        "Target": [_target_line(report, model)],
        "Columns": _column_table(report.columns, all_columns),
        "Model": [
            _model_line(model, report.rows_used),
            *_never_predicted(_labels_of_no_leaf(model)),
        ],
    }
    if model.origin.teacher is not None:
        sections["Teacher"] = teacher_lines(model.origin)
    if model.pruning:
        sections["Pruning"] = pruning_lines(model, model.pruning, in_full=trace)
    if monotone := model.origin.options.get("monotone"):
        sections["Monotone"] = monotone_lines(model, monotone)
    return sections


def no_estimate_section(rows: int) -> Sections:
    """Return the section on why a table of this many rows gave no estimate of the accuracy."""
    what = counted(rows, "row") if rows < MIN_ROWS_TO_ESTIMATE else "one group of rows"
    return {"Accuracy": [f"not estimated: with {what}, too few to hold out"]}


def estimate_sections(estimate: Estimate, model: ModelIR) -> Sections:
    """Return the sections on held-out scores. `model` has the estimate's evidence recorded."""
    sections: Sections = {"Catches": lines} if (lines := catch_lines(model)) else {}
    sections["Accuracy"] = _accuracy_lines(estimate, model)
    if (weight := estimate.scores.weight) is not None:
        sections["Weights"] = [f"these scores are weighted by {weight}; counts of rows are not"]
    return sections


def _accuracy_lines(estimate: Estimate, model: ModelIR) -> list[str]:
    """Return the lines on the held-out accuracy, AUC and recall, or on the RMSE and R²."""
    from treecc.evaluation.cross_validation import HOLD_OUT
    from treecc.evaluation.metrics import RegressionScores

    scores = estimate.scores
    if estimate.method == TEST_TABLE:
        method = f"on the test table's {counted(scores.rows, 'row')}"
    elif estimate.folds == 1:
        method = f"on {scores.rows:,} held-out rows{estimate.method.removeprefix(HOLD_OUT)}"
    else:
        method = f"on held-out rows ({estimate.method})"
    if isinstance(scores, RegressionScores):
        r2 = "" if scores.r2 is None else f"R² {scores.r2:.3f}, "
        error = partial(rounded_number, unit=model.output.unit)
        lines = [f"{r2}RMSE {error(scores.rmse)} {method}"]
        if "rmse" in scores.intervals:
            low, high = scores.intervals["rmse"]
            lines.append(f"95% interval of the RMSE: {error(low)} to {error(high)}")
        return lines
    baseline = f"the commonest label alone gives {scores.baseline:.3f}"
    lines = [f"{scores.accuracy:.3f} {method}; {baseline}"]
    if "accuracy" in scores.intervals:
        lines.append("95% interval: {:.3f} to {:.3f}".format(*scores.intervals["accuracy"]))
    # A test table's unknown labels follow the model's own.
    labels = list(zip(model.output.label_texts, scores.labels, strict=False))
    recalls = [f"{text} {row.recall:.3f}" for text, row in labels if row.recall is not None]
    auc = "" if scores.auc is None else f"AUC {scores.auc:.3f}; "
    for start in range(0, len(recalls), _MAX_LABELS_LISTED):
        listed = ", ".join(recalls[start : start + _MAX_LABELS_LISTED])
        lines.append(listed if start else f"{auc}recall: {listed}")
    if not model.is_single_tree:  # for a single tree, the section Model has said so
        unanswered = [text for text, row in labels if row.precision is None and row.rows]
        lines += _never_predicted(unanswered)
    return lines


def _labels_of_no_leaf(model: ModelIR) -> list[str]:
    """Return the labels that no leaf of a single tree gives."""
    output = model.output
    if not model.is_single_tree or not output.is_classifier:
        return []
    remaining = dict(zip(output.labels, output.label_texts, strict=True))
    for node, _ in model.trees[0].adjacency():
        if node.is_leaf:
            remaining.pop(model.prediction_at(node), None)
        if not remaining:
            break
    return list(remaining.values())


def _never_predicted(labels: Sequence[str]) -> list[str]:
    """Return the lines that name labels which are never predicted, and say what to do."""
    if not labels:
        return []
    listed = list(map(repr, labels[:_MAX_LABELS_LISTED]))
    if len(labels) > len(listed):
        listed.append(counted(len(labels) - len(listed), "more label"))
    cutoff, cost = shlex.quote(f"{labels[0]}=P"), shlex.quote(f"{labels[0]}=X")
    return [
        f"{series(listed, 'and')} {'are' if len(labels) > 1 else 'is'} never predicted",
        f"--cutoff {cutoff} answers it from probability P; --cost {cost} counts a miss X times",
    ]


def _rows_line(report: TableReport) -> str:
    """Return how many rows were read, and how many were left out and why."""
    left_out = {"no label": report.rows_without_label, "weight 0": report.rows_without_weight}
    reasons = [f"{count:,} left out for having {why}" for why, count in left_out.items() if count]
    return ", ".join([counted(report.rows_read, "row"), *reasons])


def _target_line(report: TableReport, model: ModelIR) -> str:
    """Return the target's name, its task with the reason for that, and its labels if few."""
    default = " (the last column, since no --target was given)" if report.target_is_default else ""
    labels = model.output.label_texts
    listed = f": {', '.join(labels)}" if 0 < len(labels) <= _MAX_LABELS_LISTED else ""
    return f"{report.target}{default}; {report.task} ({report.task_reason}){listed}"


def _column_table(columns: Sequence[ColumnReport], all_columns: bool) -> list[str]:
    """Return the lines of a table of each column's type, missing cells and role."""
    features = [column for column in columns if column.role is Role.FEATURE]
    unlisted = [] if all_columns else features[_MAX_FEATURES_LISTED:]
    names = {column.name for column in unlisted}
    rows = [
        (
            column.name,
            column.kind or "",
            f"{column.missing:,}" if column.kind else "",
            _role(column),
        )
        for column in columns
        if column.name not in names
    ]
    lines = aligned([("name", "type", "missing", "role"), *rows], "<<><")
    if unlisted:
        kinds = [f"{n:,} {kind}" for kind, n in Counter(c.kind for c in unlisted).items()]
        more = counted(len(unlisted), "more feature")
        lines.append(f"{more} ({series(kinds, 'and')}); --all-columns lists them")
    return lines


def _role(column: ColumnReport) -> str:
    if column.role in (Role.FEATURE, Role.TARGET, Role.WEIGHT, Role.GROUP):
        return column.role
    return f"{column.role}, left out" + (f": {column.reason}" if column.reason else "")


def _model_line(model: ModelIR, rows: int) -> str:
    """Return the model's algorithm, its size and its number of training rows."""
    leaves = leaves_text(model.trees)
    depth = max(tree.depth for tree in model.trees)
    size = f"{counted(len(model.trees), 'tree')}, {leaves}, depth {depth}"
    if model.output.scorecard:
        size = scorecard_size(model)
    line = f"{model.origin.algorithm}: {size}, trained on {counted(rows, 'row')}"
    if engine := model.origin.engine:
        line += f" from counts made in {engine}; no row was fetched"
    out_of_bag = model.origin.out_of_bag_score
    return line if out_of_bag is None else f"{line}; out-of-bag score {out_of_bag:.3f}"
