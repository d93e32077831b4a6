"""Lays scores out as text tables, for `treecc evaluate` and for printing in Python."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from treecc._support.text import aligned, amount, counted, visible

Results = Mapping[str, Any]
"""The fields of some scores, and optionally those of an estimate, the importances and the sizes."""

SCORE_TITLES = {
    "accuracy": "accuracy",
    "auc": "AUC",
    "log_loss": "log loss",
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "MAE",
}

_CUTOFF_TITLES = {
    "share": "share",
    "precision": "precision",
    "recall": "recall",
    "cost": "cost per row",
}
_MAX_LABELS_IN_MATRIX = 20
_MAX_CONFUSIONS_LISTED = 20
_BAR_WIDTH = 30


def score_tables(results: Results) -> str:
    """Return every table that the results have figures for."""
    blocks = [_overall(results)]
    if "labels" in results:
        blocks += [_by_label(results), _confusion(results), _cutoffs(results)]
    if any(results.get("importance", {}).values()):
        blocks.append(_importance(results))
    if "sizes" in results:
        blocks.append(_sizes(results))
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _figure(value: float | None, name: str = "") -> str:
    """Format the score called `name`. Errors are in the target's unit; the others are near 1."""
    if value is None:
        return "-"
    return amount(value) if name in ("rmse", "mae") else f"{value:.3f}"


def _overall(results: Results) -> list[str]:
    """Return a heading, and the scores of the whole table with their intervals."""
    heading = counted(results["rows"], "row")
    if "target" in results:
        heading = f"{visible(results['target'])}: {results['task']}, {heading}"
    rows = []
    for name, title in SCORE_TITLES.items():
        remarks = []
        if bounds := results["intervals"].get(name):
            remarks.append(f"95% interval {_figure(bounds[0], name)} to {_figure(bounds[1], name)}")
        if name == "accuracy" and "baseline" in results:
            remarks.append(f"the commonest label alone gives {results['baseline']:.3f}")
        if name in results:
            rows.append((title, _figure(results[name], name), "; ".join(remarks)))
    lines = aligned(rows, "<><")
    if "folds" in results:
        heading += f", held out in {results['method']}"
        if known := [score for score in results["fold_scores"] if score is not None]:
            lines.append(f"{rows[0][0]} by fold: {min(known):.3f} to {max(known):.3f}")
    if results["weight"] is not None:
        lines.append(
            f"Scores are weighted by {visible(results['weight'])}; counts of rows are not."
        )
    return [heading, *lines]


def _by_label(results: Results) -> list[str]:
    """Return the table of each label's rows, precision and recall."""
    rows = [
        (str(row["label"]), f"{row['rows']:,}", _figure(row["precision"]), _figure(row["recall"]))
        for row in results["labels"]
    ]
    return aligned([("label", "rows", "precision", "recall"), *rows], "<>>>")


def _confusion(results: Results) -> list[str]:
    """Return the confusion matrix, or for many labels the commonest mistakes."""
    labels = [str(row["label"]) for row in results["labels"]]
    by_truth = list(zip(labels, results["confusion"], strict=True))
    if len(labels) <= _MAX_LABELS_IN_MATRIX:
        rows = [[label, *(f"{count:,}" for count in counts)] for label, counts in by_truth]
        table = aligned([["true \\ predicted", *labels], *rows], "<" + ">" * len(labels))
        is_weighted = results["weighted_confusion"] is not None
        return ["Confusion matrix" + (", in unweighted rows" if is_weighted else ""), *table]
    mistakes = [
        (count, true, predicted)
        for true, counts in by_truth
        for predicted, count in zip(labels, counts, strict=True)
        if count and true != predicted
    ]
    commonest = sorted(mistakes, key=lambda mistake: -mistake[0])[:_MAX_CONFUSIONS_LISTED]
    rows = [[true, predicted, f"{count:,}"] for count, true, predicted in commonest]
    table = aligned([["true", "predicted", "rows"], *rows], "<<>")
    return ["Commonest mistakes (--json has the whole confusion matrix)", *table]


def _cutoffs(results: Results) -> list[str]:
    """Return the table of scores at each cut-off, or nothing if there are none."""
    rows = [
        (str(row["cutoff"]), f"{row['rows']:,}", *(_figure(row[name]) for name in _CUTOFF_TITLES))
        for row in results["cutoffs"]
    ]
    heading = f"If {visible(str(results['positive']))} were answered from each probability up"
    table = aligned([("--cutoff", "rows", *_CUTOFF_TITLES.values()), *rows], ">>>>>>")
    return [heading, *table] if rows else []


def _importance(results: Results) -> list[str]:
    """Return a heading, and each feature's importance with a bar."""
    rows = [
        (name, _figure(share), "█" * round(share * _BAR_WIDTH))
        for name, share in results["importance"].items()
        if share
    ]
    return [
        f"Feature importance, as a share of {results['importance_basis']}",
        *aligned(rows, "<><"),
    ]


def _sizes(results: Results) -> list[str]:
    """Return the held-out scores at each limit on the number of leaves, or a scorecard's splits."""
    unit = "splits" if "splits" in results["sizes"][0] else "leaves"
    names = [name for name in SCORE_TITLES if name in results]
    rows = [
        [
            str(size[f"max_{unit}"] or "none"),
            f"{size[unit]:,.1f}",
            *(_figure(size[name], name) for name in names),
        ]
        for size in results["sizes"]
    ]
    heading = [f"--max-{unit}", unit, *(SCORE_TITLES[name] for name in names)]
    return ["Held-out scores by size", *aligned([heading, *rows], ">" * len(heading))]
