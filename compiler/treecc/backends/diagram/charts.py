"""Lays out the report's charts of held-out rows. They are plain SVG, so they print."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from treecc._support.text import counted, percent, visible
from treecc.explain.evidence import as_rate
from treecc.explain.units import rate_text, rounded_number
from treecc.ir import HeldOut, ModelIR
from treecc.ir.held_out import Catch

Point = tuple[float, float]

# The plot is a square of this side, in pixels. Both axes of a chart have the same scale.
SIDE = 220
_MAX_STEPS = 5
_LONG_TICK = 6  # characters; of longer tick labels, only every other one fits side by side
_GAINS_SHARE_NAMED = 0.2


class Tick(NamedTuple):
    position: float  # pixels from the axis's low end
    text: str
    is_named_across: bool  # whether the horizontal axis has room for its text


class Dot(NamedTuple):
    x: float
    y: float
    interval: tuple[float, float] | None  # the y of both ends
    hover: str


class Chart(NamedTuple):
    """One chart, in pixels from the top left of its plot. A diagonal is drawn for reference."""

    name: str
    title: str
    x_title: str
    y_title: str
    ticks: list[Tick]
    line: list[Point]
    dots: list[Dot]
    caption: str


class _Axis:
    """A scale with round ends that covers some numbers."""

    def __init__(self, low: float, high: float) -> None:
        least = (high - low) / _MAX_STEPS
        power = 10.0 ** math.floor(math.log10(least))
        self._step = next(step for m in (1, 2, 5, 10) if (step := m * power) >= least * (1 - 1e-9))
        self._first = math.floor(low / self._step + 1e-9)
        self._n_steps = math.ceil(high / self._step - 1e-9) - self._first

    def x(self, number: float) -> float:
        return round((number / self._step - self._first) / self._n_steps * SIDE, 1)

    def y(self, number: float) -> float:
        return round(SIDE - self.x(number), 1)

    def ticks(self, text_of: Callable[[float], str]) -> list[Tick]:
        numbers = [(self._first + step) * self._step for step in range(self._n_steps + 1)]
        texts = list(map(text_of, numbers))
        every = math.ceil(max(map(len, texts)) / _LONG_TICK)
        return [
            Tick(self.x(number), text, position % every == 0)
            for position, (number, text) in enumerate(zip(numbers, texts, strict=True))
        ]


def charts_of(model: ModelIR) -> list[Chart]:
    """Return the gains, ROC and calibration charts, or for a number predicted against actual."""
    held_out = model.held_out
    if held_out is None:
        return []
    charts = []
    if held_out.catch and held_out.roc:
        label = _label_text(model, held_out)
        charts += [_gains(held_out, held_out.catch, label), _roc(held_out, held_out.catch, label)]
    if chart := _calibration(model, held_out):
        charts.append(chart)
    return charts


def _label_text(model: ModelIR, held_out: HeldOut) -> str:
    return visible(model.output.label_texts[held_out.label or 0])


def _gains(held_out: HeldOut, catch: Catch, label: str) -> Chart:
    """Return the chart of the share of the label that is caught, by the share of rows flagged."""
    points = [
        (catch.rate * hits + (1 - catch.rate) * others, hits) for others, hits in held_out.roc
    ]
    flagged, caught = min(points, key=lambda point: abs(point[0] - _GAINS_SHARE_NAMED))
    caption = (
        f"The {percent(flagged)} of rows that score highest "
        f"hold {percent(caught)} of the {label} rows."
    )
    own = catch.flagged, catch.recall.value
    titles = "Gains", "Share of all rows flagged", f"Share of {label} caught"
    return _curve("gains", titles, points, own, caption)


def _roc(held_out: HeldOut, catch: Catch, label: str) -> Chart:
    others_flagged = (catch.flagged - catch.rate * catch.recall.value) / ((1 - catch.rate) or 1)
    own = min(max(others_flagged, 0.0), 1.0), catch.recall.value
    caption = "The further above the diagonal, the better it ranks the rows."
    titles = "ROC curve", "Share of other rows flagged", f"Share of {label} caught"
    return _curve("roc", titles, held_out.roc, own, caption)


def _curve(
    name: str, titles: tuple[str, str, str], points: Sequence[Point], own: Point, caption: str
) -> Chart:
    """Return a chart of shares. `own` is the point that the model's own answers reach."""
    axis = _Axis(0.0, 1.0)
    line = [(axis.x(x), axis.y(y)) for x, y in [(0.0, 0.0), *points]]
    hover = f"The model's answers: {percent(own[0])} flagged, {percent(own[1])} caught"
    dot = Dot(axis.x(own[0]), axis.y(own[1]), None, hover)
    caption += " The dot is the model's own answers."
    return Chart(name, *titles, axis.ticks(_share_tick), line, [dot], caption)


def _calibration(model: ModelIR, held_out: HeldOut) -> Chart | None:
    """Return the chart of each band's actual rate or mean against its mean prediction."""
    output, bands = model.output, held_out.bands
    intervals = [as_rate(band.actual).interval() for band in bands]
    numbers = [number for band in bands for number in (band.predicted, band.actual.value)]
    numbers += [end for interval in intervals for end in interval or ()]
    if not bands:
        return None
    low, high = 0.0 if output.is_classifier else min(numbers), max(numbers)
    if not max(1e-300, 1e-9 * abs(high)) < high - low < 1e300:
        return None
    axis, figure = _Axis(low, high), partial(rate_text, output=output)
    dots = [
        Dot(
            axis.x(band.predicted),
            axis.y(band.actual.value),
            (axis.y(interval[0]), axis.y(interval[1])) if interval else None,
            f"{counted(band.actual.rows, 'row')}: predicted {figure(band.predicted)}, "
            f"actual {figure(band.actual.value)}",
        )
        for band, interval in zip(bands, intervals, strict=True)
    ]
    if output.is_classifier:
        label = _label_text(model, held_out)
        titles = "Calibration", f"Predicted probability of {label}", f"Actual rate of {label}"
        ticks = axis.ticks(_share_tick)
    else:
        titles = "Predicted against actual", "Mean prediction", "Actual mean"
        ticks = axis.ticks(partial(rounded_number, unit=output.unit, digits=10))
    caption = (
        "Each dot is a band of rows with similar predictions, and its bar is a 95% interval. "
        "On the diagonal, the predictions are true on average."
    )
    return Chart("calibration", *titles, ticks, [], dots, caption)


def _share_tick(share: float) -> str:
    return f"{100 * share:.6g}%"
