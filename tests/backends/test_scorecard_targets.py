"""Generated code for a scorecard, run on the real engines."""

import json
import shutil
import subprocess
from dataclasses import replace

import pytest

import treecc
from support import require
from support.program_checks import assert_agrees, load, required_runner
from support.scorecards import REASONS, ROWS, TOTALS, hand_card
from treecc.backends import RUNNABLE
from treecc.errors import TreeccError
from treecc.lowering import program
from treecc.verification.spreadsheets import recalculated

CARD = treecc.Model(hand_card())
RECORDS = json.loads(ROWS.to_json(orient="records"))
LISTED_REASONS = [text.split("; ") if text.startswith("lost") else [] for text in REASONS]
CARDS = {
    "two labels": hand_card(),
    "a cut-off": hand_card(cutoffs=(0.2, None)),
    "one item": replace(hand_card(), trees=hand_card().trees[:1]),
    "three labels": hand_card(("a", "b", "c"), costs=(5.0, 1.0, 1.0)),
    "a number": hand_card(()),
}


@pytest.mark.parametrize("target", ["python", "javascript", "c"])
@pytest.mark.parametrize("kind", CARDS)
def test_programs_agree_with_the_model(kind, target):
    assert_agrees(CARDS[kind], RECORDS, target)


@pytest.mark.parametrize("target", RUNNABLE)
def test_every_target_runs_a_trained_card_whose_points_lower_the_score(target, customers):
    required_runner(target)
    model = treecc.train(customers, "churned", algorithm="scorecard", cutoff={"yes": 0.2})
    assert model.ir.trees[0].weight < 0
    report = treecc.verify(model, customers[:50], targets=[target])
    assert report.ok, str(report)


@pytest.mark.parametrize("as_table", [False, True])
def test_predict_py_gives_totals_and_reasons(as_table, monkeypatch):
    if as_table:
        monkeypatch.setattr(program, "MAX_LEAVES_AS_CODE", 1)
    module = load(CARD.ir)
    assert list(map(module["points"], RECORDS)) == TOTALS
    assert list(map(module["reasons"], RECORDS)) == LISTED_REASONS
    assert module["explain"](RECORDS[0])["reasons"] == LISTED_REASONS[0]
    assert load(CARDS["three labels"])["points"](RECORDS[0]) == {"a": 480, "b": 440, "c": 0}
    assert load(CARDS["a number"])["points"](RECORDS[0]) == 220
    assert load(CARD.ir, minimal=True)["predict"](RECORDS[0]) == "bad"


def test_javascript_gives_totals_and_reasons(tmp_path):
    require(shutil.which("node"), "Node.js")
    for name, model in {"two": CARD, "three": treecc.Model(CARDS["three labels"])}.items():
        (tmp_path / f"{name}.mjs").write_text(model.compile("javascript"), encoding="utf-8")
    script = f"""
        import * as two from "./two.mjs";
        import * as three from "./three.mjs";
        const rows = {json.dumps(RECORDS)};
        const found = [rows.map(two.points), rows.map(two.reasons), three.points(rows[0])];
        console.log(JSON.stringify(found));
    """
    printed = subprocess.check_output(["node", "--input-type=module", "-e", script], cwd=tmp_path)
    assert json.loads(printed) == [TOTALS, LISTED_REASONS, {"a": 480, "b": 440, "c": 0}]


def test_excel_adds_up_the_points(libreoffice):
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
