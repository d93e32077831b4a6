"""A scorecard as panels in columns, which the pictures draw, and the report's data on it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from treecc._support.templating import render
from treecc._support.text import visible
from treecc.backends.diagram.form import form_data, unit_data
from treecc.backends.diagram.measuring import Line, text_width
from treecc.backends.diagram.palette import COOL, WARM
from treecc.backends.diagram.wrapping import paragraph, truncated
from treecc.explain.scorecard import Item, ItemLine, ScorecardView, probability_text
from treecc.explain.user_settings import settings_notes

_CONDITION_CELLS = 52
_LINES_PER_COLUMN, _MAX_COLUMNS = 30, 3
_EXACT_DIGITS = 12  # as many as a sum of rounded points keeps
_MAX_DECIMALS = 20  # that every browser can format

# In the SVG picture, in pixels.
_MARGIN, _LINE_HEIGHT, _PADDING, _BAR_WIDTH = 20, 18, 8, 60
_GAP = 14
_CELL_WIDTH = 7
_MIN_TEXT_WIDTH = 560


class PanelRow(NamedTuple):
    """A line of an item, or a row of the totals."""

    lines: Sequence[str]  # a condition, broken to fit
    figures: Sequence[str]
    bar: float = 0.0  # the points, as a share of the most on the card
    colour: str = COOL


class Panel(NamedTuple):
    """The base, an item, or the table of totals."""

    title: str
    headings: Sequence[str]  # of the figures
    rows: Sequence[PanelRow]

    @property
    def n_lines(self) -> int:
        return 1 + sum(len(row.lines) for row in self.rows)


def panels_of(card: ScorecardView) -> list[Panel]:
    """Return a panel for the base, one for each item, and one for the totals if there are any."""
    headings = [*map(truncated, card.point_headings), "Rows"]

    def row(line: ItemLine) -> PanelRow:
        figures = [*card.points_texts(line.points), "" if line.rows is None else f"{line.rows:,}"]
        return PanelRow(paragraph(line.condition, _CONDITION_CELLS), figures, *bar_of(card, line))

    def panel(item: Item) -> Panel:
        return Panel(truncated(item.name, _CONDITION_CELLS), headings, list(map(row, item.lines)))

    base = PanelRow(["every row"], [*card.points_texts(card.model.base_points), ""])
    panels = [Panel("Base", [*headings[:-1], ""], [base]), *map(panel, card.items)]
    if card.totals:
        rows = [
            PanelRow(
                [truncated(own.answer)], [f"{own.points:,}", probability_text(own.probability)]
            )
            for own in card.totals
        ]
        panels.append(Panel("Answer", ["Total", truncated(card.risk_label)], rows))
    return panels


def bar_of(card: ScorecardView, line: ItemLine) -> tuple[float, str]:
    """Return the length of a line's bar, from 0 to 1, and its colour. Several totals have none."""
    (points, *others), output = line.points, card.model.output
    # As in a tree, high numbers are warm. Points against the warm, positive label are cool.
    colour = WARM if points > 0 and not output.is_classifier else COOL
    return 0.0 if others or not points else abs(points) / card.most_points, colour


def card_data(card: ScorecardView) -> dict[str, object]:
    """Return the data with which the report's form adds up a record's points."""
    model = card.model
    items = [
        {
            "name": item.name,
            "points": {own.leaf: card.points_texts(own.points) for own in item.lines},
        }
        for item in card.items
    ]
    return {
        "target": visible(model.output.name),
        "labels": [visible(text) for text in model.output.label_texts],
        "steering": settings_notes(model),
        "unit": unit_data(model.output.unit),
        "digits": _EXACT_DIGITS,
        "card": {
            "base": card.points_texts(model.base_points),
            "items": items,
            "decimals": min(card.decimals, _MAX_DECIMALS),
        },
        **form_data(model),
    }


def in_columns(panels: Sequence[Panel]) -> list[list[Panel]]:
    """Deal the panels, in order, into a few columns of about the same height."""
    total = sum(panel.n_lines + 1 for panel in panels)
    n_columns = min(_MAX_COLUMNS, math.ceil(total / _LINES_PER_COLUMN))
    columns: list[list[Panel]] = [[] for _ in range(n_columns)]
    passed = 0
    for panel in panels:
        middle = passed + (panel.n_lines + 1) / 2
        columns[int(middle / total * n_columns)].append(panel)
        passed += panel.n_lines + 1
    return [column for column in columns if column]


def remarks_of(card: ScorecardView) -> list[str]:
    """Return the sentences that go below the panels."""
    return [*filter(None, [card.decision]), *card.notes]


class PlacedPanel(NamedTuple):
    """A panel with its place in the SVG picture."""

    panel: Panel
    x: int
    y: int
    width: int
    height: int
    figure_ends: Sequence[int]  # the right edge of each column of figures
    bar_start: int


class CardPicture:
    """Where everything goes in the SVG picture."""

    def __init__(self, card: ScorecardView) -> None:
        columns = in_columns(panels_of(card))
        sizes = [_column_widths(column) for column in columns]
        inner = max(sum(map(sum, sizes)) + _GAP * (len(columns) - 1), _MIN_TEXT_WIDTH)
        cells = inner // _CELL_WIDTH
        self.heading = truncated(card.heading, cells * 2 // 3)
        self.header = broken_lines([card.caption, card.instruction], cells)
        self.footer = broken_lines(remarks_of(card), cells)
        top = _MARGIN + _LINE_HEIGHT * (len(self.header) + 2)

        self.panels: list[PlacedPanel] = []
        x, bottom = _MARGIN, top
        for column, (text, bar, *figures) in zip(columns, sizes, strict=True):
            width, y = text + bar + sum(figures), top
            ends = [x + width - _PADDING - sum(figures[k + 1 :]) for k in range(len(figures))]
            for panel in column:
                height = panel.n_lines * _LINE_HEIGHT + _PADDING
                self.panels.append(PlacedPanel(panel, x, y, width, height, ends, x + text))
                y += height + _PADDING
            x, bottom = x + width + _GAP, max(bottom, y)
        self.footer_top = bottom
        self.width = inner + 2 * _MARGIN
        self.height = bottom + _LINE_HEIGHT * len(self.footer) + _MARGIN


def card_svg(card: ScorecardView) -> str:
    return render(
        "svg/scorecard.svg.jinja",
        picture=CardPicture(card),
        margin=_MARGIN,
        line_height=_LINE_HEIGHT,
        padding=_PADDING,
        bar_width=_BAR_WIDTH,
    )


def _column_widths(panels: Sequence[Panel]) -> list[int]:
    """Return the widths of the conditions, the bars and each column of figures."""
    rows = [row for panel in panels for row in panel.rows]
    texts = [Line("mark", panel.title) for panel in panels]
    texts += (Line("mix", line) for row in rows for line in row.lines)
    by_row = [*(panel.headings for panel in panels), *(row.figures for row in rows)]
    figures = [
        text_width(Line("mark", text) for text in column) + 2 * _PADDING
        for column in zip(*by_row, strict=True)
    ]
    bar = _BAR_WIDTH if any(row.bar for row in rows) else 0
    return [text_width(texts) + 2 * _PADDING, bar, *figures]


def broken_lines(sentences: Sequence[str], cells: int) -> list[str]:
    """Return the sentences broken into lines of this width. Each begins a line."""
    return [line for sentence in sentences for line in paragraph(sentence, cells)]
