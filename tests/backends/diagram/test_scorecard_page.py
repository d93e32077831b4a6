"""A scorecard's report in real browsers: the card, and the form that adds up a record."""

import pytest

import treecc
from support.scorecards import REASONS, hand_card

AWKWARD = '</script><b>"a"'


def filled(visit, model, *cells, **options):
    page = visit(treecc.Model(model).compile("html"), **options)
    for field, text in zip(
        page.driver.find_elements("css selector", "#fields input"), cells, strict=True
    ):
        page.fill(field, text)
    return page


def test_the_form_adds_up_the_lines_that_a_record_meets(visit):
    page = filled(visit, hand_card(home=AWKWARD), "22", "rent", "900")
    assert page.texts("#items .met th") == ["age ≤ 30", f"{AWKWARD} = rent AND debt > 500"]
    assert page.texts(".sum tbody td") == ["440", "0", "0", "440"]
    assert page.text(".prediction") == "loan = bad"
    assert page.texts(".ranked li") == REASONS[0].replace("home", AWKWARD).split("; ")
    assert "488" in page.texts("#totals tbody th")
    page.fill(page.find("#fields input"), "old")
    assert (page.text(".refusal"), page.texts(".met")) == ("No answer: correct age.", [])
    page.fill(page.find("#fields input"), "70")
    assert page.text(".total") == "482"
    page.click("[type=reset]")
    assert page.texts(".met") == page.texts(".total") == []


@pytest.mark.parametrize(
    ("labels", "sums", "answer"),
    [
        ((), ["220.0", "12.5", "24.0", "256.5"], "256.5"),
        (("a", "b", "c"), ["440", "25", "48", "513"], "b"),
    ],
)
def test_a_number_and_three_labels_add_up_on_a_phone(visit, labels, sums, answer):
    page = filled(visit, hand_card(labels), "40", "own", "", size=(390, 800))
    assert page.texts(".sum tbody td") == sums
    assert page.text(".prediction") == f"loan = {answer}"
    assert page.run("return document.documentElement.scrollWidth") <= 390
