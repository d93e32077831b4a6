"""A card's totals, reasons and printed forms, against arithmetic done by hand."""

import csv
import io
import json
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

import treecc
from support import require, run_cli
from support.scorecards import REASONS, ROWS, TOTALS, hand_card
from treecc.errors import TreeccError
from treecc.explain.scorecard import ScorecardView
from treecc.ir.model_json import dumps, loads

CARD = treecc.Model(hand_card())
AWKWARD = '=<b>"a|*&]\\N'


def test_the_total_alone_gives_the_probability():
    assert CARD.points(ROWS).tolist() == TOTALS
    expected = 1 / (1 + 50 * 2 ** ((np.array(TOTALS) - 600) / 20))
    assert CARD.predict_proba(ROWS)["bad"].to_numpy() == pytest.approx(expected, rel=1e-10)
    assert CARD.predict(ROWS).tolist() == ["bad", "good", "good", "good", "good"]


def test_totals_of_a_number_and_of_three_labels():
    assert treecc.Model(hand_card(())).points(ROWS).tolist() == [total / 2 for total in TOTALS]
    totals = treecc.Model(hand_card(("a", "b", "c"))).points(ROWS)
    assert totals.tolist() == [[480, total, 0] for total in TOTALS]


def test_other_models_have_no_points():
    with pytest.raises(TreeccError, match="needs a scorecard"):
        treecc.train(ROWS.assign(y=list("aabba")), algorithm="cart").points(ROWS)


def test_reasons_are_the_points_lost_in_order():
    assert CARD.explain(ROWS)["reasons"].tolist() == REASONS


def test_a_reason_is_true_of_missing_and_new_values_too():
    texts = [reason.text for reason in ScorecardView(hand_card(())).reasons]
    assert "gained 24.0 because home is not rent" in texts
    assert "gained 24.0 because home is rent and debt is at most 500 (or missing)" in texts


@pytest.mark.parametrize(
    ("decision", "first_good"),
    [({}, 488), ({"cutoff": {"bad": 0.2}}, 528), ({"cost": {"bad": 2}}, 508)],
)
def test_the_table_of_totals_shows_where_the_answer_changes(decision, first_good):
    card = ScorecardView(CARD.decide(**decision).ir)
    assert f"'good' from {first_good} points up" in card.decision
    answers = {total.points: total.answer for total in card.totals}
    assert (answers[first_good - 1], answers[first_good]) == ("bad", "good")
    assert (min(answers), max(answers)) == (440, 530)


def test_show_prints_the_whole_card(tmp_path):
    CARD.save(tmp_path / "model.json")
    lines = [
        " ".join(line.split())
        for line in run_cli("show", tmp_path / "model.json").stdout.splitlines()
    ]
    assert lines[0] == "Scorecard for loan: 1,000 training rows, 2 items, 5 splits"
    start = lines.index("Item Condition Points Rows")
    assert lines[start + 1 : start + 9] == [
        "base 440",
        "1 age <= 30 0 250",
        "30 < age <= 60 25 500",
        "age > 60 42 200",
        "age is missing 12 50",
        "2 home != rent 48 700",
        "home = rent AND debt <= 500 48 200",
        "home = rent AND debt > 500 0 100",
    ]
    assert "500 39.0% good" in lines


def test_the_csv_has_a_row_for_each_line():
    text = treecc.Model(hand_card(home=AWKWARD)).compile("rules", format="csv")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["points"] for row in rows] == ["440", "0", "25", "42", "12", "48", "48", "0"]
    assert rows[-1]["name"] == f"'{AWKWARD} and debt"


@pytest.mark.parametrize("labels", [(), ("bad", "good"), ("a", "b", "c")])
def test_the_pictures_hold_every_line(labels):
    require(shutil.which("dot"), "Graphviz")
    model = treecc.Model(hand_card(labels, AWKWARD))
    source = model.compile("dot").encode()
    drawn = subprocess.run(["dot", "-Tsvg"], input=source, capture_output=True, check=True).stdout
    for svg in (model.compile("svg").encode(), drawn):
        texts = [text.strip() for text in ElementTree.fromstring(svg).itertext()]
        assert {"30 < age ≤ 60", f"{AWKWARD} = rent AND debt > 500", "250"} <= set(texts)
        assert ("42" if labels else "21.0") in texts
    assert model.compile("mermaid").count("→") >= 8
    assert "<b>" not in model.compile("rules", format="markdown").replace("\\<", "")


@pytest.mark.parametrize("target", ["rules", "svg", "dot", "mermaid"])
def test_a_part_of_a_card_is_refused(target):
    with pytest.raises(TreeccError, match="shown whole"):
        CARD.compile(target, tree=1)


def test_the_scale_is_saved():
    assert loads(dumps(CARD.ir)).output == CARD.ir.output


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda record: record["output"]["scorecard"].update(doubling=30), "score of one point"),
        (lambda record: record["output"]["scorecard"].update(against=2), "one of two labels"),
        (lambda record: record["output"].update(base_scores=[0.1]), "those of whole points"),
        (lambda record: record["trees"][0]["nodes"][1].update(value=[0.5]), "whole points"),
    ],
)
def test_a_file_whose_points_would_not_add_up_is_refused(damage, message):
    record = json.loads(dumps(replace(CARD.ir, profile=None)))
    damage(record)
    with pytest.raises(TreeccError, match=message):
        loads(json.dumps(record))
