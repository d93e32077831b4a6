from pathlib import Path

import pytest

from support import require
from support.random_models import SHAPES, random_model
from support.sample_models import ODD_NAMES, ages, deep, grouped, named, only_root, wide
from support.scorecards import hand_card
from treecc.backends import compile_model
from treecc.errors import TreeccError

PACKAGES = Path(__file__).parent / "node_modules"
BOXES = ".node:not(.notes)"
DRAW = """
    await mermaid.parse(arguments[0]);
    document.body.innerHTML = (await mermaid.render("picture", arguments[0])).svg;
"""


@pytest.fixture(params=["mermaid", "mermaid-11"])
def mermaid(request, visit):
    library = PACKAGES / request.param / "dist/mermaid.min.js"
    require(library.exists(), "Mermaid (npm ci --prefix tests/backends/diagram)")
    script = library.read_text(encoding="utf-8")
    page = visit("<!doctype html><meta charset=utf-8><body>")
    page.run(
        "document.head.appendChild(document.createElement('script')).text = arguments[0]", script
    )
    return page


def draw(page, model, **options):
    page.run(DRAW, compile_model(model, "mermaid", **options))
    return "".join(page.texts(f"{BOXES}, .edgeLabels")).replace("\u2060", "")


def test_mermaid_draws_every_kind_of_model(mermaid):
    for model in [only_root(), *(random_model(2, shape, splits=5) for shape in SHAPES)]:
        draw(mermaid, model, whole=True)
        assert len(mermaid.texts(BOXES)) == len(model.trees[0].nodes)
    assert "+ 2 leaves not shown" in draw(mermaid, ages(), max_depth=1)


def test_names_are_drawn_as_typed(mermaid):
    for name in ODD_NAMES:
        assert draw(mermaid, named(name)).count(name) == 5, name  # split, edge, leaf and two mixes


def test_a_long_list_is_whole_on_hover(mermaid):
    values = sorted(f"R&D_{number}'s" for number in range(30))
    draw(mermaid, grouped(values))
    hovers = mermaid.each(
        BOXES, "element.getAttribute('title') ?? element.querySelector('title')?.textContent"
    )
    assert all(value in mermaid.texts(".notes")[0] for value in values[:-1])
    assert ", ".join(values[:-1]) in hovers
    assert "more" in draw(mermaid, grouped([*ODD_NAMES, "\uffee"]))


def test_a_large_tree_is_cut_to_a_slide(mermaid):
    assert "leaves not shown" in draw(mermaid, deep(3_000))
    assert "branches not shown" in draw(mermaid, wide(10_000))


def test_what_is_past_mermaids_limits_is_refused():
    with pytest.raises(TreeccError, match="at most 500 edges"):
        compile_model(wide(10_000), "mermaid", whole=True)
    with pytest.raises(TreeccError, match="at most 500 edges"):
        compile_model(deep(3_000), "mermaid", max_depth=300)


def test_a_scorecard_is_drawn_with_its_names_as_typed(mermaid):
    for name in ODD_NAMES:
        drawn = draw(mermaid, hand_card(home=name))
        assert f"{name} ≠ rent → Points 48, Rows 700" in drawn, name
        assert len(mermaid.texts(BOXES)) == 4  # the base, two items and the totals
