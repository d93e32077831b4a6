"""Generated code for a scorecard, run on the real engines."""

import pytest

import treecc
from support.scorecards import ROWS, TOTALS, hand_card
from treecc.errors import TreeccError
from treecc.verification.spreadsheets import recalculated

CARD = treecc.Model(hand_card())


def test_excel_adds_up_the_points():
    three, number = (treecc.Model(hand_card(labels)) for labels in (("a", "b", "c"), ()))
    careful = CARD.decide(cutoff={"bad": 0.2})
    formulas = [
        CARD.compile("excel", returns="points"),
        three.compile("excel", returns="points", label="b"),
        number.compile("excel"),
        CARD.compile("excel", label="bad"),
        three.compile("excel", label="a"),
        careful.compile("excel"),
        three.compile("excel"),
    ]
    cells = ROWS.astype(object).where(ROWS.notna(), None).to_numpy().tolist()
    found = recalculated(list(ROWS), cells, formulas)
    assert found[:3] == [TOTALS, TOTALS, [total / 2 for total in TOTALS]]
    assert found[3] == pytest.approx(CARD.predict_proba(ROWS)["bad"].tolist(), rel=1e-9)
    assert found[4] == pytest.approx(three.predict_proba(ROWS)["a"].tolist(), rel=1e-9)
    assert found[5:] == [["bad", "bad", "good", "bad", "bad"], list("abbbb")]
    assert "440+IF(" in formulas[0]


def test_excel_refuses_a_total_that_it_cannot_name():
    with pytest.raises(TreeccError, match="its own total"):
        treecc.Model(hand_card(("a", "b", "c"))).compile("excel", returns="points")
