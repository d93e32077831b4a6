"""The results of `evaluate`, laid out for a terminal."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from treecc._support.text import aligned, amount, counted, visible

Results = Mapping[str, Any]

FIGURES = {
    "accuracy": "accuracy",
    "auc": "AUC",
    "log_loss": "log loss",
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "MAE",
}

_BY_CUTOFF = {"precision": "precision", "recall": "recall", "cost": "cost per row"}
_MAX_LABELS_IN_MATRIX = 20
_MAX_CONFUSIONS_LISTED = 20
_BAR_WIDTH = 30


def scorecard(results: Results) -> str:
    blocks = [_overall(results)]
    if "labels" in results:
        blocks += [_by_label(results), _confusion(results), _cutoffs(results)]
    if any(results["importance"].values()):
        blocks.append(_importance(results))
    if "sizes" in results:
        blocks.append(_sizes(results))
    return "\n\n".join("\n".join(block) for block in blocks)


def _figure(value: float | None, name: str = "") -> str:
    if value is None:
        return "-"
    return amount(value) if name in ("rmse", "mae") else f"{value:.3f}"


def _overall(results: Results) -> list[str]:
    heading = f"{visible(results['target'])}: {results['task']}, {counted(results['rows'], 'row')}"
    remarks = {}
    if "baseline" in results:
        remarks["accuracy"] = f"the commonest label alone gives {results['baseline']:.3f}"
    rows = [
        (title, _figure(results[name], name), remarks.get(name, ""))
        for name, title in FIGURES.items()
        if name in results
    ]
    if "folds" not in results:
        return [heading, *aligned(rows, "<><")]
    heading += f", held out in {results['folds']}-fold cross-validation"
    known = [score for score in results["fold_scores"] if score is not None]
    spread = [f"{rows[0][0]} by fold: {min(known):.3f} to {max(known):.3f}"] if known else []
    return [heading, *aligned(rows, "<><"), *spread]


def _by_label(results: Results) -> list[str]:
    rows = [
        (str(row["label"]), f"{row['rows']:,}", _figure(row["precision"]), _figure(row["recall"]))
        for row in results["labels"]
    ]
    return aligned([("label", "rows", "precision", "recall"), *rows], "<>>>")


def _confusion(results: Results) -> list[str]:
    labels = [str(row["label"]) for row in results["labels"]]
    by_truth = list(zip(labels, results["confusion"], strict=True))
    if len(labels) <= _MAX_LABELS_IN_MATRIX:
        rows = [[label, *(f"{count:,}" for count in counts)] for label, counts in by_truth]
        table = aligned([["true \\ predicted", *labels], *rows], "<" + ">" * len(labels))
        return ["Confusion matrix", *table]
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
    rows = [
        (f"{row['cutoff']:g}", f"{row['rows']:,}", *(_figure(row[name]) for name in _BY_CUTOFF))
        for row in results["cutoffs"]
    ]
    heading = f"If {visible(str(results['positive']))} were answered from each probability up"
    return [heading, *aligned([("--cutoff", "rows", *_BY_CUTOFF.values()), *rows], ">>>>>")]


def _importance(results: Results) -> list[str]:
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
    names = [name for name in FIGURES if name in results]
    rows = [
        [
            str(size["max_leaves"] or "none"),
            f"{size['leaves']:,.1f}",
            *(_figure(size[name], name) for name in names),
        ]
        for size in results["sizes"]
    ]
    heading = ["--max-leaves", "leaves", *(FIGURES[name] for name in names)]
    return ["Held-out scores by size", *aligned([heading, *rows], ">" * len(heading))]
