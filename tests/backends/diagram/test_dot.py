import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from support import require
from support.random_models import SHAPES, random_model
from support.sample_models import ODD_NAMES, ages, deep, grouped, named, only_root, wide
from treecc.backends import compile_model
from treecc.backends.diagram.dot import render_image
from treecc.errors import TreeccError


def graphviz(command, model, **options):
    require(shutil.which("dot"), "Graphviz")
    source = compile_model(model, "dot", **options).encode()
    run = subprocess.run(command, input=source, capture_output=True, check=True)
    assert run.stderr == b""
    return run.stdout


def drawn(model, **options):
    return ElementTree.fromstring(graphviz(["dot", "-Tsvg"], model, **options))


def texts(picture):
    return [text.text.replace("\xa0", " ").strip() for text in picture.findall(".//{*}text")]


@pytest.mark.parametrize("shape", SHAPES)
def test_graphviz_draws_every_node_and_edge(shape):
    model = random_model(4, shape)
    tree, picture = model.trees[-1], drawn(model, tree=len(model.trees) - 1, whole=True)
    titles = {title.text for title in picture.findall(".//{*}g/{*}title")}
    assert titles == {"tree", *map(str, tree.nodes), *(f"{a}->{b}" for a, b in tree.graph.edges)}


@pytest.mark.parametrize("name", ODD_NAMES)
def test_names_are_drawn_as_typed(name):
    assert texts(drawn(named(name))).count(name) == 4  # legend, split, edge and leaf


@pytest.mark.parametrize(
    "name", ["\0\x01\n", " ", "long " * 5_000], ids=["controls", "space", "long"]
)
def test_awkward_text_still_draws(name):
    assert "leaf 2 · 1 row" in texts(drawn(named(name)))


def test_a_long_list_is_whole_on_hover():
    values = sorted([*ODD_NAMES, *(f"城市 {number}" for number in range(3_000)), "\uffee"])
    (link,) = drawn(grouped(values)).findall(".//{*}a")
    assert link.get("{http://www.w3.org/1999/xlink}title") == ", ".join(values[:-1])


def test_a_large_tree_is_cut_and_a_long_list_has_a_footnote():
    assert "+ 2,996 leaves not shown" in texts(drawn(deep(3_000)))
    values = [f"town {number:02}" for number in range(31)]
    assert f"Note 1. city: {', '.join(values[:-1])}" in " ".join(texts(drawn(grouped(values))))


def test_a_depth_cut_says_what_it_hides():
    assert "+ 2 leaves not shown" in texts(drawn(ages(), max_depth=1))


def test_extreme_shapes_parse():
    for model, n_nodes in ((only_root(), 1), (deep(3_000), 6_001), (wide(10_000), 10_002)):
        assert int(graphviz(["gc", "-n"], model, whole=True).split()[0]) == n_nodes


def test_png_and_pdf():
    require(shutil.which("dot"), "Graphviz")
    assert render_image(ages(), "png").startswith(b"\x89PNG")
    assert render_image(ages(), "pdf").startswith(b"%PDF")
    with pytest.raises(TreeccError, match=r"limited to 2,000 nodes.*max_depth=999"):
        render_image(deep(3_000), "png", whole=True)


def test_without_graphviz_the_message_offers_svg(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(TreeccError, match=r"needs Graphviz.*'svg'"):
        render_image(ages(), "png")
