"""Writes the report: one HTML page that works offline. Its form runs the JavaScript target."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from importlib.resources import files

from treecc._support.templating import render
from treecc._support.text import visible
from treecc.backends.diagram import charts
from treecc.backends.diagram.explorer import explorer_data, offered_trees
from treecc.backends.diagram.findings import Findings
from treecc.backends.diagram.outline import Outline
from treecc.backends.diagram.quality import Quality
from treecc.backends.diagram.scorecard import bar_of, card_data
from treecc.backends.diagram.segment_table import SegmentTable
from treecc.backends.languages import javascript
from treecc.errors import TreeccError
from treecc.explain.scorecard import ScorecardView, check_shown_whole, probability_text
from treecc.explain.sizes import size_in_leaves
from treecc.ir import ModelIR
from treecc.ir.model_json import content_id

# A model with more leaves would add megabytes of code, and keep the page from opening at once.
_MAX_LEAVES_IN_FORM, _MAX_VALUES_IN_FORM = 40_000, 120_000
# The page's JavaScript modules, each after those that it imports.
_MODULES = (
    *("page", "tree", "drawing", "viewport", "details", "explorer"),
    *("controls", "fields", "answer", "shap", "form", "paper", "main"),
)
_CARD_MODULES = ("page", "fields", "answer", "scorecard")
_IMPORT = re.compile(r'^import [^;]* from "\./\w+\.js";\n', re.MULTILINE)
# Either would end a script element early, or keep it from ending.
_SCRIPT_BREAK = re.compile(r"<(?=/script|!--)", re.IGNORECASE)


def emit(
    model: ModelIR, *, tree: int = 0, max_depth: int | None = None, all_routes: bool = False
) -> str:
    """Return the report page, which opens on tree number `tree`."""
    if model.output.scorecard:
        check_shown_whole(tree, max_depth)
        return _card_page(ScorecardView(model, all_routes=all_routes, in_ascii=False))
    first = Outline(model, tree, max_depth, all_routes=all_routes)
    others = [number for number in offered_trees(model, first.number) if number != first.number]
    outlines = [first, *(Outline(model, n, max_depth, all_routes=all_routes) for n in others)]
    predictor, refusal = _predictor(model)
    return _page(
        first,
        explorer_data(outlines, has_form=bool(predictor)),
        _MODULES,
        predictor,
        refusal=refusal,
        card=None,
        segments=SegmentTable(first),
        n_trees=len(model.trees),
        tree_numbers=sorted(outline.number for outline in outlines),
        style=_source("page.css"),
        library=_source("vendor/d3.min.js"),
        licences=_source("vendor/LICENSE"),
    )


def _card_page(card: ScorecardView) -> str:
    """Return the report of a scorecard, which has the card in place of segments and a tree."""
    predictor, refusal = _predictor(card.model)
    return _page(
        Outline(card.model, 0, None, all_routes=False),
        card_data(card),
        _CARD_MODULES,
        predictor,
        refusal=refusal,
        card=card,
        bar_of=bar_of,
        probability_text=probability_text,
        style=_source("page.css") + _source("scorecard.css"),
    )


def _page(
    outline: Outline, data: object, modules: Sequence[str], predictor: str, **context: object
) -> str:
    """Render the page. `context` has the template's variables that differ for a scorecard."""
    return render(
        "html/page.html.jinja",
        findings=Findings(outline),
        quality=Quality(outline),
        side=charts.SIDE,
        model_id=content_id(outline.model),
        data=_script(json.dumps(data, ensure_ascii=False, separators=(",", ":"))),
        predictor=_script(predictor),
        script="\n".join(_IMPORT.sub("", _source(f"{name}.js")) for name in modules),
        **context,
    )


def _predictor(model: ModelIR) -> tuple[str, str]:
    """Return the model's JavaScript and "", or else "" and the reason that it is left out."""
    if model.n_leaves > _MAX_LEAVES_IN_FORM or model.n_summed_values > _MAX_VALUES_IN_FORM:
        return "", (
            f"its {size_in_leaves(model)} would make the page slow to open. "
            "Try records with treecc predict."
        )
    try:
        return javascript.emit_for_page(model), ""
    except TreeccError as error:
        return "", visible(str(error))


def _source(name: str) -> str:
    """Return the text of one of the page's static files."""
    return (files("treecc_templates") / "html" / name).read_text(encoding="utf-8")


def _script(source: str) -> str:
    """Escape text that would end a script element early.

    Users' text is only ever inside a string, where both JSON and JavaScript read this escape.
    """
    return _SCRIPT_BREAK.sub(r"\\u003c", source)
