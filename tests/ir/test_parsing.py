import pytest

from support.grammar_cases import CASES, COLUMNS, allowed, revealing_model
from treecc import TreeccError
from treecc.ir import Feature, Kind, ParseOptions
from treecc.ir.interpreter import interpret
from treecc.ir.parsing import parse_cell


@pytest.mark.parametrize("column", COLUMNS)
def test_the_interpreter_follows_the_grammar(column):
    model = revealing_model(column)
    for case in (case for case in CASES if case.column == column):
        try:
            answer = interpret(model, {"x": case.cell}).prediction
        except TreeccError:
            answer = None
        assert answer in allowed(case, model), str(case)


@pytest.mark.parametrize(
    "categories",
    [
        ("Yes", "no", "yes"),
        ("1", "No", "Y", "Yes"),
        ("0", "00", "007", "07", "7"),
        ("STRASSE", "Straße", "strasse"),
        ("I", "i", "İ", "ı"),
        ("N", "n", "y"),
        ("0", "1"),
    ],
)
@pytest.mark.parametrize("ignore_case", [False, True])
def test_a_known_category_is_never_read_as_another(categories, ignore_case):
    feature = Feature("x", Kind.CATEGORY, categories, ParseOptions(ignore_case=ignore_case))
    assert tuple(parse_cell(feature, category) for category in categories) == categories


def test_a_percentage_is_the_double_nearest_to_its_fraction():
    for tenths in range(1000):
        assert parse_cell(COLUMNS["percent"], f"{tenths / 10}%") == float(f"0.{tenths:03}")


def test_a_spelling_that_fits_two_categories_is_unseen():
    feature = Feature("x", Kind.CATEGORY, ("007", "07", "Ab", "aB"), ParseOptions(ignore_case=True))
    assert [parse_cell(feature, cell) for cell in ("7", "AB")] == ["7", "AB"]
