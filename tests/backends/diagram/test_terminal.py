import pytest
from click import unstyle
from rich.cells import cell_len

from support import run_cli
from support.random_models import SHAPES, random_model
from support.sample_models import ODD_NAMES, ages, deep, grouped, named, only_root, wide
from treecc.backends.diagram.terminal import tree_lines
from treecc.ir.model_json import save


@pytest.fixture
def show(tmp_path):
    def run(model, *options):
        save(model, tmp_path / "model.json")
        return run_cli("show", tmp_path / "model.json", *options)

    return run


def test_the_tree_and_a_summary(show):
    assert show(ages()).stdout.splitlines() == [
        "Tree for answer: 20 training rows, 3 leaves, depth 2",
        "",
        "all rows                      node 0 · 20 rows  no: 65% · yes: 35%",
        "├─ age <= 30 or missing → no  leaf 1 · 8 rows   no: 100%",
        "└─ age > 30                   node 2 · 12 rows  no: 42% · yes: 58%",
        "   ├─ age <= 45 → yes         leaf 3 · 8 rows   no: 25% · yes: 75%",
        "   └─ age > 45 → no           leaf 4 · 4 rows   no: 75% · yes: 25%",
        "",
        "missing: an empty cell",
        "",
        "Model: 2 classes, 1 tree",
        "Columns, by their share of the rows that pass through splits:",
        "  age  number     100%",
    ]


def test_labels_are_coloured_and_wide_characters_line_up():
    lines = [line for line in tree_lines(named("纹理清晰")) if " row" in line][1:]
    assert all("\x1b[38;2;" in line for line in lines[1:])
    assert len({cell_len(unstyle(line).partition(" · ")[0]) for line in lines}) == 1


@pytest.mark.parametrize("name", ODD_NAMES)
def test_names_are_shown_as_typed(show, name):
    assert f"{name} = {name} or " in show(named(name)).stdout


def test_a_name_cannot_steer_the_terminal(show):
    text = show(named("\x1b]0;title\x07\r")).stdout
    assert "\\x1b]0;title\\x07\\r" in text
    assert not {"\x1b", "\x07", "\r"}.intersection(text)


@pytest.mark.parametrize("shape", SHAPES)
def test_any_tree_of_any_model_is_shown(show, shape):
    model = random_model(1, shape)
    text = show(model, "--tree", len(model.trees) - 1).stdout
    assert text.count("→") == model.trees[-1].n_leaves


def test_extreme_shapes(slow, show):
    assert "all rows → yes" in show(only_root()).stdout
    assert show(wide(10_000)).stdout.count("→") == 10_001
    text = show(deep(3_000)).stdout
    assert text.count("→") == 3_001
    assert max(map(len, text.splitlines())) < 200
    assert "(+ 2,999 leaves not shown)" in show(deep(3_000), "--max-depth", 2).stdout


def test_a_list_of_categories_runs_on(show):
    values = [f"town{number}" for number in range(20)]
    text = show(grouped(values)).stdout
    assert all(value in text for value in values)
    assert max(map(len, text.splitlines())) < 110


def test_bad_requests_get_a_message(show):
    for options, message in [(["--tree", 1], "no tree 1"), (["--gains"], "records no gains")]:
        outcome = show(ages(), *options)
        assert (outcome.exit_code, outcome.stdout) == (2, "")
        assert message in outcome.stderr
