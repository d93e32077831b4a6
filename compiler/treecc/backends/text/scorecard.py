"""A scorecard as a table in plain text, Markdown or CSV, for `treecc show` and the target rules."""

from __future__ import annotations

from treecc._support.templating import render
from treecc._support.text import aligned, csv_cell, inert, markdown_text
from treecc.backends.diagram.wrapping import paragraph
from treecc.explain.scorecard import ScorecardView, probability_text

_CONDITION_CELLS, _NOTE_CELLS = 72, 100


def card_text(card: ScorecardView) -> str:
    """Return the card, its totals and its notes as aligned text. Long conditions run on."""
    blank = [""] * (len(card.point_headings) + 1)
    rows = [
        ["Item", "Condition", *card.point_headings, "Rows"],
        ["", "base", *card.points_texts(card.model.base_points), ""],
    ]
    for number, item in enumerate(card.items, 1):
        first_row = len(rows)
        for line in item.lines:
            first, *rest = paragraph(line.condition, _CONDITION_CELLS)
            rows.append(["", first, *card.points_texts(line.points), _rows_text(line.rows)])
            rows += [["", f"    {text}", *blank] for text in rest]
        rows[first_row][0] = str(number)
    blocks = [
        [f"{card.heading}: {card.caption}"],
        _wrapped([card.instruction]),
        aligned(rows, "><" + ">" * len(blank)),
    ]
    if card.totals:
        blocks += [aligned(total_rows(card), ">><"), _wrapped([card.decision])]
    blocks.append(_wrapped(card.notes))
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def card_markdown(card: ScorecardView) -> str:
    return render(
        "rules/scorecard.md.jinja",
        card=card,
        totals=total_rows(card),
        rows_text=_rows_text,
        escaped=markdown_text,
    )


def card_csv(card: ScorecardView) -> str:
    """Return a row for the base and for each line. The fixed word IF keeps a name from running."""
    names = ["points"]
    if len(card.point_headings) > 1:
        names = [f"points for {label}" for label in card.point_headings]
    rows: list[list[object]] = [
        ["item", "name", "leaf", "rule", *names, "rows"],
        [None, "base", None, "IF TRUE", *_plain(card, card.model.base_points), None],
    ]
    for number, item in enumerate(card.items, 1):
        for line in item.lines:
            rule, points = f"IF {line.condition}", _plain(card, line.points)
            rows.append([number, inert(item.name), line.leaf, rule, *points, line.rows])
    return "".join(",".join(map(csv_cell, row)) + "\n" for row in rows)


def total_rows(card: ScorecardView) -> list[list[str]]:
    """Return the table from total to probability and answer, headings first."""
    rows = [
        [f"{own.points:,}", probability_text(own.probability), own.answer] for own in card.totals
    ]
    return [["Total", f"Probability of {card.risk_label}", "Answer"], *rows] if rows else []


def _plain(card: ScorecardView, points: tuple[float, ...]) -> list[str]:
    return [text.replace(",", "") for text in card.points_texts(points)]


def _rows_text(rows: int | None) -> str:
    return "" if rows is None else f"{rows:,}"


def _wrapped(sentences: list[str]) -> list[str]:
    return [line for sentence in sentences for line in paragraph(sentence, _NOTE_CELLS)]


CARD_FORMATS = {"text": card_text, "markdown": card_markdown, "csv": card_csv}
