import csv
import io
import math
import random

import pytest

from support.handmade import entry
from support.random_models import SHAPES, random_model, random_rows
from support.sample_models import (
    ODD_NAMES,
    ages,
    at_threshold,
    deep,
    grouped,
    model_of,
    named,
    only_root,
    stump,
    wide,
)
from treecc.backends import compile_model
from treecc.errors import TreeccError
from treecc.explain.conditions import leaf_paths
from treecc.ir import Feature, Kind
from treecc.ir.interpreter import interpret
from treecc.ir.parsing import parse_cell


def table(model, **options):
    text = compile_model(model, "rules", format="csv", **options)
    return list(csv.DictReader(io.StringIO(text)))


def holds(condition, row):
    return parse_cell(condition.feature, row[condition.feature.name]) in condition.values


def test_tests_on_one_column_merge():
    assert compile_model(ages(), "rules").splitlines()[2:] == [
        "IF (age <= 30 or missing) THEN answer = no  "
        "[leaf 1, support 8 rows (40%), confidence 100%]",
        "IF 30 < age <= 45 THEN answer = yes  [leaf 3, support 8 rows (40%), confidence 75%]",
        "IF age > 45 THEN answer = no  [leaf 4, support 4 rows (20%), confidence 75%]",
    ]
    assert list(table(ages())[1].values()) == ["3", "IF 30 < age <= 45", "yes", "8", "0.4", "0.75"]


def test_category_rules_name_every_route():
    assert [rule["rule"] for rule in table(grouped("abc"))] == [
        "IF city in {a, b}",
        "IF (city = c or missing or unseen)",
    ]


@pytest.mark.parametrize("seed", range(12))
def test_a_row_meets_the_rule_of_its_leaf_and_no_other(seed):
    model = random_model(seed, splits=25)
    paths = list(leaf_paths(model, model.trees[0], short=True))
    for row in random_rows(model, seed, 60):
        met = [leaf.id for leaf, path in paths if all(holds(c, row) for c in path.values())]
        assert met == list(interpret(model, row).leaves)


@pytest.mark.parametrize(
    ("threshold", "gap", "kind", "shown"),
    [
        (0.38149999999999995, (0.36, 0.403), Kind.NUMBER, "0.3815"),
        (30.5, (30.0, 31.0), Kind.NUMBER, "30.5"),
        (2.718281828, (2.5, 2.9), Kind.NUMBER, "2.718"),
        (1.00000021, (1.0000001, 1.0000003), Kind.NUMBER, "1.0000002"),
        (1700000000000043.5, (1700000000000043.0, 1700000000000044.0), Kind.NUMBER, None),
        (0.38150000000000006, None, Kind.NUMBER, None),
        (19_000.5, (19_000.0, 19_001.0), Kind.DATE, "2022-01-08"),
        (90_500_000.0, (1e6, 180e6), Kind.TIMESTAMP, "1970-01-01 00:01"),
        (90_500_000.0, (90.4e6, 90.6e6), Kind.TIMESTAMP, "1970-01-01 00:01:30.500000"),
    ],
)
def test_thresholds_are_as_short_as_the_training_values_allow(threshold, gap, kind, shown):
    assert table(stump(threshold, gap, kind))[1]["rule"] == f"IF x > {shown or threshold}"


def test_a_short_threshold_keeps_both_neighbours_on_their_sides():
    rng = random.Random(0)
    for _ in range(500):
        below = rng.uniform(-1, 1) * 10 ** rng.randint(-12, 18)
        above = math.nextafter(below + abs(below) * 10 ** -rng.uniform(0, 17), math.inf)
        threshold = min((below + above) / 2, math.nextafter(above, -math.inf))
        shown = table(stump(threshold, (below, above)))[1]["rule"].removeprefix("IF x > ")
        assert below <= float(shown) < above


@pytest.mark.parametrize("name", [*ODD_NAMES, "+x", "@x", " =x", "a;=b"])
def test_no_cell_opens_as_a_formula(name):
    rules = table(named(name))
    assert all(name in rule["rule"] for rule in rules)
    cells = [cell for rule in rules for cell in rule.values()]
    assert not any(cell.lstrip().startswith(("=", "+", "-", "@")) for cell in cells)


@pytest.mark.parametrize("name", ODD_NAMES)
def test_markdown_shows_names_as_typed(name):
    from markdown_it import MarkdownIt

    text = compile_model(named(name), "rules", format="markdown")
    tokens = MarkdownIt("commonmark").enable("table").parse(text)
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {part.type for cell in cells for part in cell} == {"text"}
    shown = ["".join(part.content for part in cell) for cell in cells]
    assert name in shown
    assert any(f"({name} = {name} or " in cell for cell in shown)


@pytest.mark.parametrize("shape", SHAPES)
def test_every_kind_of_model_has_a_rule_for_each_leaf(shape):
    model = random_model(3, shape)
    last = len(model.trees) - 1
    leaves = [node.id for node, _ in model.trees[last].preorder() if node.is_leaf]
    assert [int(rule["leaf"]) for rule in table(model, tree=last)] == leaves


def test_close_means_get_the_digits_that_tell_them_apart():
    nodes = [
        entry(0, (59.9,), "x", at_threshold(0.0, 1, 2)),
        entry(1, (59.911,)),
        entry(2, (59.914,)),
    ]
    model = model_of([Feature("x", Kind.NUMBER)], nodes, (), target="latitude")
    assert "IF x > 0 THEN latitude = 59.914  [leaf 2]" in compile_model(model, "rules")


def test_extreme_shapes():
    assert [rule["rule"] for rule in table(only_root())] == ["IF TRUE"]
    assert table(deep(3_000))[-2]["rule"] == "IF 2998.5 < x <= 2999.5"
    assert table(wide(10_000))[-1]["rule"] == "IF code is unseen"


def test_an_unknown_format_is_refused():
    with pytest.raises(TreeccError, match="did you mean 'markdown'"):
        compile_model(ages(), "rules", format="markdwn")
