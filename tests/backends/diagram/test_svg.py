from itertools import combinations
from xml.etree import ElementTree

import pytest

from support.random_models import SHAPES, random_model
from support.sample_models import ODD_NAMES, ages, balanced, deep, grouped, named, only_root, wide
from treecc import Model
from treecc.backends import compile_model
from treecc.errors import TreeccError

LONG_NAMES = ("WWWWW", "很长的名字", "some words ", "1000", "rft", "ЖШЮ", "Москва", "<=>")
MEASURE = """return [...document.querySelectorAll("g.edge, g.leaf, g.split")].map((group) =>
    [group, group.querySelector("rect") ?? group].map((shape) => {
        const { x, y, width, height } = shape.getBBox();
        return [x, y, x + width, y + height];
    }))"""


def drawn(model, **options):
    return ElementTree.fromstring(compile_model(model, "svg", **options))


def texts(picture, tag="text"):
    return [element.text for element in picture.findall(f".//{{*}}{tag}")]


def ids(picture):
    return [int(group.get("data-node")) for group in picture.findall(".//*[@data-node]")]


def test_boxes_show_ids_rows_mix_and_routes():
    shown = texts(drawn(ages()))
    assert {"age", "≤ 30", "or missing", "> 45", "leaf 3 · 8 rows", "no: 25% · yes: 75%"} <= {
        *shown
    }


@pytest.mark.parametrize("name", ODD_NAMES)
def test_names_are_shown_as_typed(name):
    assert texts(drawn(named(name))).count(name) == 4  # legend, split, edge and leaf


def test_control_characters_are_spelt_out():
    assert "a\\n\\x00\\x1b\\u202e" in texts(drawn(named("a\n\0\x1b\u202e")))


def test_a_long_list_is_shortened_and_whole_on_hover_and_in_a_footnote():
    values = [f"town {number:03}" for number in range(101)]
    picture = drawn(grouped(values))
    assert "+94 more" in texts(picture)
    assert texts(picture, "title") == [", ".join(values[:-1])]
    assert "see note 1" in texts(picture)
    assert f"Note 1. city: {', '.join(values[:-1])}" in " ".join(texts(picture))


def test_a_depth_cut_says_what_it_hides():
    picture = drawn(ages(), max_depth=1)
    assert ids(picture) == [0, 1, 2]
    assert "+ 2 leaves not shown" in texts(picture)
    assert texts(picture)[1].endswith("cut at depth 1, which hides 2 nodes")


@pytest.mark.parametrize("shape", SHAPES)
def test_any_tree_of_any_model_is_drawn(shape):
    model = random_model(1, shape)
    for number, tree in enumerate(model.trees):
        assert ids(drawn(model, tree=number, whole=True)) == [
            node.id for node, _ in tree.preorder()
        ]


@pytest.mark.parametrize("target", ["svg", "dot", "mermaid", "html"])
def test_bad_options_are_refused(target):
    for number in (4, -1, "1"):
        with pytest.raises(TreeccError, match="numbered 0 to 3"):
            compile_model(random_model(0, "forest"), target, tree=number)
    with pytest.raises(TreeccError, match="max_depth must be a whole number"):
        compile_model(ages(), target, max_depth=-1)


def test_extreme_shapes(
    slow,
):
    assert ids(drawn(only_root())) == [0]
    assert len(ids(drawn(deep(3_000), whole=True))) == 6_001
    assert len(ids(drawn(wide(10_000), whole=True))) == 10_002


@pytest.mark.parametrize(
    "model", [deep(500), balanced(10), wide(500)], ids=["deep", "full", "wide"]
)
def test_a_large_tree_fits_a_slide_and_says_what_it_leaves_out(model):
    picture = drawn(model)
    assert int(picture.get("width")) <= 1600 and int(picture.get("height")) <= 1000
    assert len(ids(picture)) > 10
    n_hidden = model.trees[0].n_leaves - len(picture.findall(".//*[@class='leaf']"))
    assert f"dashed boxes hide {n_hidden:,} leaves" in " ".join(texts(picture))


def test_a_notebook_gets_a_small_picture():
    assert len(ids(ElementTree.fromstring(Model(deep(500))._repr_svg_()))) < 40
    assert len(ids(ElementTree.fromstring(Model(ages())._repr_svg_()))) == 5


def test_a_branch_is_as_wide_as_its_rows():
    widths = [float(path.get("stroke-width")) for path in drawn(ages()).findall(".//{*}path")]
    assert [(width - 1) / 15 * 20 for width in widths] == pytest.approx([8, 12, 8, 4])


# What Helvetica and sans-serif resolve to on the usual machines. An absent one is the default font.
@pytest.mark.parametrize("font", ["DejaVu Sans", "Liberation Sans", "Nimbus Sans", "Noto Sans"])
def test_nothing_overlaps_or_leaves_its_box(visit, font):
    models = [random_model(seed, splits=20) for seed in range(4)]
    for model in [*models, *(named(text * 20) for text in LONG_NAMES)]:
        picture = compile_model(model, "svg", whole=True).replace("Helvetica, Arial", font)
        assert font in picture
        page = visit(picture, "svg")
        measured, whole = page.run(MEASURE), page.boxes("rect")[0]
        assert all(text["right"] <= whole["right"] for text in page.boxes("text"))
        assert len(measured) == 2 * len(model.trees[0].nodes) - 1
        assert all(contents == pytest.approx(box, abs=0.01) for contents, box in measured)
        for (a, _), (b, _) in combinations(measured, 2):
            assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]
