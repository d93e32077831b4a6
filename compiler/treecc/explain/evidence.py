"""Chooses the label that held-out scores are reported for, and words them for `build`."""

from __future__ import annotations

import shlex

from treecc._support.text import fine_percent
from treecc.explain.rates import Rate
from treecc.ir import ModelIR
from treecc.ir.held_out import CutoffRow, MeasuredRate

# Below this a single row moves an estimate of the accuracy by more than 0.03.
MIN_ROWS_TO_ESTIMATE = 30
# With a label this rare, a model that never answers it is still right on most rows.
_RARE = 0.2


def rated_label(model: ModelIR) -> int | None:
    """Return the position of the label whose rate ranks the segments.

    That is the positive label. With more than two labels it is None, unless the user chose one.
    """
    is_rated = len(model.output.labels) == 2 or model.output.positive is not None
    return model.positive_index if is_rated else None


def reported_label(model: ModelIR) -> int:
    """Return the label that a classifier's charts and cut-offs are about.

    That is the positive label or, among many, the one with a cut-off or the highest cost.
    """
    output = model.output
    if rated_label(model) is None:
        if output.cutoffs:
            return next(label for label, cutoff in enumerate(output.cutoffs) if cutoff is not None)
        if output.costs:
            return output.costs.index(max(output.costs))
    return model.positive_index


def leads_with_catch(model: ModelIR) -> bool:
    """Return whether to report recall and precision first, as they say more than accuracy.

    They do under a cut-off or costs, and for a rare positive label.
    """
    catch = model.held_out.catch if model.held_out else None
    if catch is None:
        return False
    is_rare = rated_label(model) is not None and catch.rate < _RARE
    return is_rare or bool(model.output.cutoffs or model.output.costs)


def as_rate(measured: MeasuredRate) -> Rate:
    return Rate(measured.value, measured.size, measured.variance)


def interval_text(bounds: tuple[float, float] | None) -> str:
    """Write the interval of a share as `12.5% to 20.1%`, or "" if there is none."""
    return " to ".join(map(fine_percent, bounds or ()))


def suggested_cutoff(model: ModelIR) -> CutoffRow | None:
    """If the model catches none of the label, return the cut-off that would catch about half."""
    held_out = model.held_out
    if held_out is None or held_out.catch is None or held_out.catch.precision is not None:
        return None
    useful = [row for row in held_out.cutoffs if row.recall and row.share < row.recall]
    return min(useful, key=lambda row: abs((row.recall or 0.0) - 0.5), default=None)


def catch_lines(model: ModelIR) -> list[str]:
    """Return lines on the label's recall and precision, if those should come first."""
    held_out = model.held_out
    if not (held_out and held_out.catch and leads_with_catch(model)):
        return []
    catch, label = held_out.catch, model.output.label_texts[held_out.label or 0]
    if catch.precision is None:
        lines = [f"none of the {label!r} rows, which are {fine_percent(catch.rate)} of all"]
    else:
        interval = interval_text(as_rate(catch.recall).interval())
        lines = [
            f"{fine_percent(catch.recall.value)} of the {label!r} rows (95% interval {interval}), "
            f"by flagging {fine_percent(catch.flagged)} of all rows",
            f"{fine_percent(catch.precision.value)} of the flagged rows are {label!r}, "
            f"against {fine_percent(catch.rate)} of all rows",
        ]
    if row := suggested_cutoff(model):
        lines.append(
            f"--cutoff {shlex.quote(f'{label}={row.cutoff}')} would catch "
            f"{fine_percent(row.recall or 0.0)}, by flagging {fine_percent(row.share)} of all rows"
        )
    return lines
