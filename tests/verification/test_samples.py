"""Generated rows leave no split untried."""

import re
from functools import partial

import pytest

from support import grammar_cases
from support.random_models import random_model, random_rows
from treecc.ir.interpreter import trace
from treecc.verification.samples import UNREADABLE, Rows, generate, parsed


def is_readable(model, row):
    return all(parsed(model.feature_named[n], cell) is not UNREADABLE for n, cell in row.items())


def probes(column):
    model = grammar_cases.revealing_model(column)
    return [
        (row["x"], parsed(model.features[0], row["x"]))
        for row in generate(model, 999).sample.rows()
    ]


@pytest.mark.parametrize("column", ["words", "exact", "Yes/No", "accents", "zip", "codes", "0/1"])
def test_some_probes_are_really_unseen(column):
    known = {None, *grammar_cases.COLUMNS[column].categories}
    assert any(value not in known for _, value in probes(column))


def test_other_spellings_are_probed():
    assert ("TWO YEARS", "two years") in probes("words")
    assert ("pARIS", "pARIS") in probes("exact")
    assert {(True, "Yes"), ("f", "No")} <= set(probes("Yes/No"))
    assert ("2134", "02134") in probes("zip")
    assert ("3,500", UNREADABLE) in probes("plain")
    assert ("12.50", UNREADABLE) in probes("1.234,56")
    assert ("2024-02-30", UNREADABLE) in probes("iso")


@pytest.mark.parametrize("seed", range(5))
def test_generated_rows_reach_what_random_rows_reach_and_probe_every_split(seed):
    model = random_model(seed, splits=25)
    (tree,) = model.trees
    generated, seen = generate(model, 10**6).sample.rows(), set()
    for row in filter(partial(is_readable, model), generated):
        seen |= {(step.node.id, step.child.id) for step in trace(model, tree, row)[1]}
        seen |= {(step.node.id, step.value) for step in trace(model, tree, row)[1]}
    for row in random_rows(model, seed, 1000):
        for node, value, child in trace(model, tree, row)[1]:
            assert (node.id, child.id) in seen
            branch = tree.branches(node)[child.id]
            tops = [high for _, high in branch.intervals]
            if value is None or value in branch.categories or value in tops:
                assert (node.id, value) in seen


@pytest.mark.parametrize(
    ("column", "pattern"),
    [
        ("dollars", r"-?\$[\d.]+"),
        ("percent", r"-?[\d.]+%"),
        ("months", r"-?[\d.]+ months"),
        ("brackets", r"\(.+\)"),
        ("since 1930", r".+\D\d\d"),
        ("Jan-23", r"[A-Z][a-z]{2}-\d\d"),
        ("2023-01", r"\d{4}-\d\d"),
    ],
)
def test_numbers_and_dates_are_probed_as_their_column_spells_them(column, pattern):
    readable = [str(cell) for cell, value in probes(column) if value is not UNREADABLE]
    assert any(re.fullmatch(pattern, text) for text in readable)


def test_a_repeated_cell_is_converted_once_and_equal_cells_are_told_apart():
    seen = []

    def convert(cell):
        seen.append(cell)
        return repr(cell)

    rows = Rows({"x": [1, 1.0, True, 0.0, -0.0, None] * 3}, 18)
    assert rows.converted("x", convert) == ["1", "1.0", "True", "0.0", "-0.0", "None"] * 3
    assert len(seen) == 6
