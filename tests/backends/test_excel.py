"""The Excel formula, recalculated in LibreOffice. Each test starts it once, with many formulas."""

import math
import random
import re
from dataclasses import replace
from datetime import datetime

import pandas as pd
import pytest

import treecc
from support import EXAMPLES, grammar_cases, run_cli
from support.handmade import branch, cut, entry, leaf, model_of, split
from support.random_models import AWKWARD_TEXT, FEATURES, HEADERS, SHAPES, random_model, random_rows
from support.sql_models import NUMBERS, STUMP, balanced_nodes, close_to, one_branch_per_value
from treecc.backends import compile_model
from treecc.errors import TreeccError
from treecc.ir import Combine, Feature, Kind, Link, ParseOptions, Tie, Tree
from treecc.ir.interpreter import interpret, trace
from treecc.verification.artifacts import Artifact
from treecc.verification.reference import Refusal
from treecc.verification.spreadsheets import as_prediction, recalculated
from treecc.verification.verifier import verify_artifacts, verify_model

pytestmark = pytest.mark.usefixtures("libreoffice")


def formula(model, **options):
    return compile_model(model, "excel", **options)


def results(header, rows, formulas):
    return recalculated(header, [[row.get(name) for name in header] for row in rows], formulas)


def assert_agree(models, rows, **options):
    found = results(list(models[0].feature_named), rows, [formula(m, **options) for m in models])
    for number, (model, column) in enumerate(zip(models, found, strict=True)):
        for row, result in zip(rows, column, strict=True):
            right, given = interpret(model, row).prediction, as_prediction(model.output, result)
            assert given == (right if model.output.labels else close_to(right)), (number, row)


def with_output(model, **fields):
    return replace(model, output=replace(model.output, **fields))


def small_model(seed, shape):
    """The first from this seed on that fits in a cell."""
    for attempt in range(seed * 100, seed * 100 + 100):
        model = random_model(attempt, shape, 8 if shape in ("tree", "regression") else 1 + seed % 2)
        if len(model.trees) == 1 or len(model.output.labels) <= 3:
            return model
    raise AssertionError


def test_random_models():
    models = [small_model(seed, shape) for shape in (*SHAPES, *HEADERS) for seed in range(2)]
    assert_agree(models, random_rows(models[0], 0, 150))


def test_every_part_of_the_output_header():
    numbers = small_model(1, "boosted regression")
    models = [with_output(numbers, link=link) for link in (Link.EXP, Link.EXPM1, Link.SIGMOID)]
    models.append(with_output(numbers, link=Link.EXPM1, combine=Combine.MEAN))
    for shape in ("tree", "forest", "sigmoid", "softmax"):
        for seed in range(3):
            model = small_model(seed, shape)
            others = len(model.output.labels) - 1
            models += [
                with_output(model, tie=Tie.LAST),
                with_output(model, costs=(2.7, *range(1, others + 1))),
                with_output(model, cutoffs=(*[None] * others, 0.3141)),
                with_output(model, cutoffs=(0.4142, *[None] * others)),
            ]
    assert_agree(models, random_rows(numbers, 1, 60))


def test_scores_too_large_for_exp():
    models = []
    for shape in ("sigmoid", "softmax"):
        model = small_model(1, shape)
        heavy = [Tree(t.adjacency(), t.features, 2048.0, t.score_index) for t in model.trees[:3]]
        model, others = replace(model, trees=tuple(heavy)), len(model.output.labels) - 1
        models.append(with_output(model, costs=(2.7, *[1.0] * others)))
        models.append(with_output(model, cutoffs=(0.4142, *[None] * others)))
    assert_agree(models, random_rows(models[0], 1, 40))


def test_tied_votes_go_as_in_the_model():
    def stump(low, high):
        nodes = [cut(0, "x0", 0.5, 1, 2), entry(1, low), entry(2, high)]
        return model_of(NUMBERS, nodes).trees[0]

    trees = (stump((1 / 3, 2 / 3), (1.0, 0.0)), stump((2 / 3, 1 / 3), (0.0, 1.0)))
    forest = replace(model_of(NUMBERS, [leaf(0)]), trees=trees)
    assert "{1,2}/3" in formula(forest)
    assert_agree([forest, with_output(forest, tie=Tie.LAST)], [{"x0": 0}, {"x0": 1}])


def test_a_probability():
    models = [small_model(2, shape) for shape in ("tree", "forest", "sigmoid", "softmax")]
    asked = [(model, at) for model in models for at in (0, 1)]
    rows = random_rows(models[0], 2, 40)
    formulas = [formula(model, label=model.output.labels[at]) for model, at in asked]
    found = results([feature.name for feature in FEATURES], rows, formulas)
    for (model, at), column in zip(asked, found, strict=True):
        assert column == close_to([interpret(model, row).probabilities[at] for row in rows])


def test_strict_refuses_missing_and_unseen_values_on_the_path():
    models = [small_model(seed, "tree") for seed in range(5)]
    rows = random_rows(models[0], 3, 100)
    found = results([f.name for f in FEATURES], rows, [formula(m, strict=True) for m in models])
    for model, column in zip(models, found, strict=True):
        for row, result in zip(rows, column, strict=True):
            steps = trace(model, model.trees[0], row)[1]
            tested = [(model.feature_named[step.node.feature], step.value) for step in steps]
            if any(v is None or not (f.is_ordered or v in f.codes) for f, v in tested):
                assert isinstance(result, Refusal), row
            else:
                assert as_prediction(model.output, result) == interpret(model, row).prediction


def _may_refuse(case):
    """Text where a number or a date belongs, and runs of spaces that TRIM would hide."""
    feature = grammar_cases.COLUMNS[case.column]
    is_text = isinstance(case.cell, str) and case.cell.strip() not in ("", *feature.parsing.missing)
    is_number = feature.is_ordered or feature.categories[0] == 3
    return is_text and ((is_number and not feature.parsing.booleans) or "  " in case.cell)


def test_the_grammar():
    names = list(grammar_cases.COLUMNS)
    models = {name: grammar_cases.revealing_model(name) for name in names}
    # Excel keeps milliseconds.
    cases = [c for c in grammar_cases.CASES if getattr(c.cell, "microsecond", 0) % 1000 == 0]
    formulas = [formula(model, cells={"x": "A2"}) for model in models.values()]
    found = dict(zip(names, recalculated(["x"], [[c.cell] for c in cases], formulas), strict=True))
    wrong = []
    for row, case in enumerate(cases):
        result = found[case.column][row]
        allowed = grammar_cases.allowed(case, models[case.column])
        allowed |= {None} if _may_refuse(case) or case.cell == 2**53 else set()
        if (None if isinstance(result, Refusal) else result) not in allowed:
            wrong.append(f"{case} gives {result}")
    assert wrong == []


HARD_TEXT = (
    *AWKWARD_TEXT,
    *("*", "a*", "?", "~", "=A1+1", '")&("', "a,b", "a;b", "1.5x", "{1}", "#N/A", "$A$2", "A2"),
    *("tab\there", "_x0041_", "🌳", "straße", "strasse", "x" * 300, '"' * 200, "a  b", "a b"),
)


@pytest.mark.parametrize("options", [{}, {"separator": ";"}])
def test_users_text_stays_text(options):
    def sorting(categories, parsing):
        feature = Feature("x", Kind.CATEGORY, tuple(sorted(categories)), parsing)
        tests = [*({"categories": (c,)} for c in feature.categories), {"unseen": True}]
        branches = [branch(n, **test) for n, test in enumerate([*tests, {"missing": True}], 1)]
        labels = sorted({*categories, "unseen", "missing"})
        answers = [*feature.categories, "unseen", "missing"]
        leaves = [leaf(n, labels.index(a), len(labels)) for n, a in enumerate(answers, 1)]
        return model_of(
            [feature], [split(0, "x", *branches, n_labels=len(labels)), *leaves], labels
        )

    trimmed = [text for text in HARD_TEXT if text == text.strip()]
    models = [sorting(HARD_TEXT, ParseOptions()), sorting(trimmed, ParseOptions(True, ("n/a",)))]
    cells = [*HARD_TEXT, "ab", "a   b", " a b ", "N/A", "n/a", "", None]
    assert_agree(models, [{"x": cell} for cell in cells], **options)


def test_a_number_that_excel_made_of_a_category_is_refused():
    ages = Feature("x", Kind.CATEGORY, ("1.50", "10-14", "7", "old"), ParseOptions(trim=True))
    cells = ["10-14", 7, datetime(2024, 10, 14), 1.5]
    (found,) = results(
        ["x", "other"], [{"x": c} for c in cells], [formula(one_branch_per_value(ages)[1])]
    )
    assert found == [2, 3, Refusal("#VALUE!"), Refusal("#VALUE!")]


@pytest.mark.parametrize(
    "alike", [("1.1", "1.10"), ("007", "7"), ("0.1", "10%"), (f"{10**18 + 1}", f"{10**18 + 2}")]
)
def test_categories_that_excel_makes_one_number_are_refused_as_numbers(alike):
    codes = Feature("x", Kind.CATEGORY, (*alike, "9"), ParseOptions(trim=True))
    rows = [{"x": cell} for cell in (*alike, 9, float(alike[0]))]
    (found,) = results(["x", "other"], rows, [formula(one_branch_per_value(codes)[1])])
    assert found == [1, 2, 3, Refusal("#VALUE!")]


def test_more_labels_than_choose_takes_are_refused():
    def vote(n_labels):
        model = model_of(NUMBERS, [leaf(0, n_labels=n_labels)], labels=range(n_labels))
        return replace(model, trees=model.trees * 2)

    assert "CHOOSE(" in formula(vote(254))
    with pytest.raises(TreeccError, match="255 arguments"):
        formula(vote(255))


def test_thresholds_of_more_than_15_digits_and_of_any_size():
    thresholds = [0.1 + 0.2, 2 / 3, -2 / 3, 0.15000000596046448, 0.0, -5e-324, 1e-35, 1.7e308, 1e15]
    models = [model_of(NUMBERS, [cut(0, "x0", t, 1, 2), leaf(1), leaf(2)]) for t in thresholds]
    assert "$A2>0.666666666666666)" in formula(models[1])
    assert "$A2>-0.666666666666667)" in formula(models[2])
    cells = [0.3, 0.3000000000001, 0.6666666666666, 0.6666666666667, -0.6666666666667, 0.15, 0]
    cells += [-1e-300, 1e-35, 1.1e-35, 9e307, 1e15, None]
    assert_agree(models, [{"x0": cell} for cell in cells])


def test_columns_by_name_and_by_cell():
    names = ["a b", "50% [net]", "#1", "O'Brien", "x@y", 'say "hi", then;', "纹理", "2024"]
    features = [Feature(name, Kind.NUMBER) for name in names]
    model = model_of(features, balanced_nodes(features, 2, random.Random(0)), labels=())
    stumps = [model_of(features, [cut(0, name, 0.0, 1, 2), leaf(1), leaf(2)]) for name in names]
    rng = random.Random(1)
    rows = [{name: rng.uniform(-1, 1) for name in names} for _ in range(8)]
    formulas = [
        *(formula(stump, references="names") for stump in stumps),
        formula(model, cells={"a b": "h2", "50% [net]": "$G2"}, indent=True, separator=";"),
        formula(model),
    ]
    *by_name, by_cell, misplaced = results(names[::-1], rows, formulas)
    for stump, column in zip(stumps, by_name, strict=True):
        assert column == [interpret(stump, row).prediction for row in rows]
    assert by_cell == close_to([interpret(model, row).prediction for row in rows])
    assert set(misplaced) == {Refusal("#REF!")}


def test_it_can_be_pasted_beside_the_training_table(customers):
    table = pd.concat([customers["churned"], customers.drop(columns="churned")], axis=1)[:300]
    table.insert(0, "note", "")
    model = treecc.train(table, target="churned", algorithm="cart", max_leaves=12)
    text = model.compile("excel")
    assert text.count("\n") == 1
    (found,) = results(list(table), table.to_dict("records"), [text])
    assert found == list(model.predict(table))


def test_how_it_reads():
    assert formula(STUMP) == (
        '=IF(NOT(TRIM($A$1)="x0"),#REF!,IF(NOT(OR(ISNUMBER($A2),TRIM($A2)="")),#VALUE!,'
        'IF(AND(ISNUMBER($A2),$A2>0.5),"high","low")))\n'
    )
    assert formula(STUMP, references="names", separator=";").endswith(
        ';IF(AND(ISNUMBER([@[x0]]);[@[x0]]>0,5);"high";"low"))\n'
    )


def test_too_many_trees_or_leaves_are_refused_with_the_size_that_fits(customers):
    forest = random_model(0, "boosted regression", 4)
    forest = replace(forest, trees=forest.trees * 50)
    with pytest.raises(TreeccError, match=r"\d+ of its 100 trees would fit") as refusal:
        formula(forest)
    fitting = int(re.search(r"(\d+) of its", str(refusal.value))[1])
    formula(replace(forest, trees=forest.trees[:fitting]))
    with pytest.raises(TreeccError):
        formula(replace(forest, trees=forest.trees[: fitting + 1]))
    options = {"target": "churned", "algorithm": "cart"}
    with pytest.raises(TreeccError, match=r"max_leaves=\d+") as refusal:
        treecc.train(customers, **options).compile("excel")
    leaves = int(re.search(r"max_leaves=(\d+)", str(refusal.value))[1])
    assert len(treecc.train(customers, max_leaves=leaves, **options).compile("excel")) > 3000


def test_64_levels():
    def chain(cuts):
        pieces = zip([-math.inf, *range(cuts)], [*range(cuts), math.inf], strict=True)
        branches = [branch(n, intervals=(p,), missing=n == 1) for n, p in enumerate(pieces, 1)]
        leaves = [entry(n, (float(n),)) for n, _ in branches]
        return model_of(NUMBERS, [entry(0, (0.0,), "x0", branches), *leaves], labels=())

    assert_agree([chain(60)], [{"x0": cell} for cell in (None, -1, 30, 60)])
    with pytest.raises(TreeccError, match="64 levels"):
        formula(chain(61))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"separator": "|"}, "separator=';'"),
        ({"decimal": ","}, "decimal point"),
        ({"references": "name"}, "did you mean 'names'"),
        ({"cells": {"x0": "A2)+1"}}, "not a cell"),
        ({"cells": {"x9": "A2"}}, "unknown feature"),
        ({"label": "hihg"}, "did you mean 'high'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(TreeccError, match=message):
        formula(STUMP, **options)


def test_verify_runs_it_on_the_users_rows_and_on_generated_ones(churn_model, tmp_path):
    churn_model.save(model := tmp_path / "model.json")
    outcome = run_cli("verify", model, EXAMPLES / "churn.csv", "--to", "excel")
    assert (outcome.exit_code, "ok      excel" in outcome.stdout) == (0, True), outcome.stdout
    assert verify_model(random_model(4, splits=14), targets=["excel"]).ok


@pytest.mark.parametrize(("right", "wrong"), [(">0.5", ">=0.5"), ("#VALUE!", '"low"')])
def test_verify_catches_a_slip(right, wrong):
    text = formula(STUMP).replace(right, wrong)
    assert verify_artifacts(STUMP, [Artifact("slip", "excel", text)]).checks[0].differing


def test_an_infinity_is_checked_as_the_largest_number():
    table = pd.DataFrame({"x": [-math.inf, 1.0, 2.0, math.inf], "y": [*"aabb"]})
    assert treecc.verify(treecc.train(table, algorithm="cart"), table, targets=["excel"]).ok
