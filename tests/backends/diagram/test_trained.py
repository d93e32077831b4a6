"""The formats on trees from the trainer, through the public interfaces."""

import csv
import io
import re

import numpy as np
import pandas as pd
import pytest
from click import unstyle
from scipy.stats import entropy

import treecc
from support import EXAMPLES, run_cli
from treecc.backends.diagram import palette
from treecc.backends.diagram.gains import gain_lines
from treecc.backends.diagram.outline import Outline
from treecc.backends.diagram.terminal import tree_lines

# Watermelon data set 2.0, from Zhou Zhihua's Machine Learning (2016), table 4.1.
WATERMELONS = """色泽,根蒂,敲声,纹理,脐部,触感,好瓜
青绿,蜷缩,浊响,清晰,凹陷,硬滑,是
乌黑,蜷缩,沉闷,清晰,凹陷,硬滑,是
乌黑,蜷缩,浊响,清晰,凹陷,硬滑,是
青绿,蜷缩,沉闷,清晰,凹陷,硬滑,是
浅白,蜷缩,浊响,清晰,凹陷,硬滑,是
青绿,稍蜷,浊响,清晰,稍凹,软粘,是
乌黑,稍蜷,浊响,稍糊,稍凹,软粘,是
乌黑,稍蜷,浊响,清晰,稍凹,硬滑,是
乌黑,稍蜷,沉闷,稍糊,稍凹,硬滑,否
青绿,硬挺,清脆,清晰,平坦,软粘,否
浅白,硬挺,清脆,模糊,平坦,硬滑,否
浅白,蜷缩,浊响,模糊,平坦,软粘,否
青绿,稍蜷,浊响,稍糊,凹陷,硬滑,否
浅白,稍蜷,沉闷,稍糊,凹陷,硬滑,否
乌黑,稍蜷,浊响,清晰,稍凹,软粘,否
浅白,蜷缩,浊响,模糊,平坦,硬滑,否
青绿,蜷缩,沉闷,稍糊,稍凹,硬滑,否
"""


def watermelon_tree():
    return treecc.train(pd.read_csv(io.StringIO(WATERMELONS)), algorithm="id3")


def every_picture(model, **options):
    targets = ("svg", "dot", "mermaid", "rules")
    shown = unstyle("\n".join(tree_lines(model.ir, **options)))
    return [shown, *(model.compile(target, **options) for target in targets)]


def test_gains_follow_the_textbook(tmp_path):
    treecc.train(EXAMPLES / "tennis.csv", algorithm="id3").save(tmp_path / "model.json")
    blocks = run_cli("show", tmp_path / "model.json", "--gains").stdout.split("\n\n")
    assert blocks[1].splitlines() == [
        "node 0 · 14 rows: all rows",
        "  entropy 0.9403; no: 5, yes: 9",
        "    outlook      gain 0.2467  gain ratio 0.1564  Gini index 0.3429  ← chosen",
        "    temperature  gain 0.0292  gain ratio 0.0188  Gini index 0.4405",
        "    humidity     gain 0.1518  gain ratio 0.1518  Gini index 0.3673",
        "    wind         gain 0.0481  gain ratio 0.0488  Gini index 0.4286",
    ]
    (sunny,) = (block for block in blocks if "where outlook is sunny" in block)
    assert "humidity     gain 0.9710  gain ratio 1.0000  Gini index 0.0000  ← chosen" in sunny


@pytest.mark.parametrize("algorithm", ["id3", "c45", "cart", "auto"])
def test_printed_rules_select_the_training_rows_of_their_leaves(algorithm):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=1500), "b": 1 + rng.random(1500) / 1e4})
    frame["y"] = frame.a + (frame.b - 1) * 3e4 + rng.normal(size=1500) / 3 > 1.5
    model = treecc.train(frame, target="y", algorithm=algorithm, max_depth=6)
    leaves = model.explain(frame)["leaf"]
    for rule in csv.DictReader(io.StringIO(model.compile("rules", format="csv"))):
        query = re.sub(r"^IF | or missing", "", rule["rule"]).replace(" AND ", " and ")
        selected = frame.eval(query, engine="python")
        assert selected.equals(leaves == int(rule["leaf"]))
        assert selected.sum() == int(rule["rows"])
        assert not re.search(r"\d{12}", query)


def test_explanations_from_python_and_the_command_line_agree(tmp_path):
    model = treecc.train(EXAMPLES / "tennis.csv", algorithm="id3")
    model.save(tmp_path / "model.json")
    printed = run_cli("predict", tmp_path / "model.json", EXAMPLES / "tennis.csv", "--explain")
    table = pd.read_csv(io.StringIO(printed.stdout))
    explained = model.explain(pd.read_csv(EXAMPLES / "tennis.csv"))
    assert explained["reasons"][0] == "because outlook is sunny, and humidity is high"
    for column in ("prediction", "leaf", "reasons"):
        assert list(table[column]) == list(explained[column])


def test_the_watermelon_tree_is_the_books():
    model = watermelon_tree()
    assert [line.split(" THEN")[0] for line in model.compile("rules").splitlines()[2:-2]] == [
        "IF 纹理 = 模糊",
        "IF 纹理 = 清晰 AND 根蒂 = 硬挺",
        "IF 纹理 = 清晰 AND 根蒂 = 稍蜷 AND 色泽 = 乌黑 AND 触感 = 硬滑",
        "IF 纹理 = 清晰 AND 根蒂 = 稍蜷 AND 色泽 = 乌黑 AND 触感 = 软粘",
        "IF 纹理 = 清晰 AND 根蒂 = 稍蜷 AND 色泽 = 青绿",
        "IF 纹理 = 清晰 AND 根蒂 = 稍蜷 AND 色泽 = 浅白",
        "IF 纹理 = 清晰 AND 根蒂 = 蜷缩",
        "IF 纹理 = 稍糊 AND 触感 = 硬滑",
        "IF 纹理 = 稍糊 AND 触感 = 软粘",
    ]
    for text in every_picture(model):
        assert len(re.findall(r"leaf \d+[ ,]", text)) == 9
        assert "浅白" in text and "unseen" not in text and "or missing" not in text
        assert "Where no branch names it, a missing" in text
    for text in every_picture(model, all_routes=True):
        assert len(re.findall(r"leaf \d+[ ,]", text)) == 13
        assert "unseen" in text and "or missing" in text and "Where no branch" not in text


def test_the_watermelon_gains_ratios_and_ties_are_the_books():
    root, _, clear, *_ = unstyle("\n".join(gain_lines(watermelon_tree().ir))).split("\n\n")[1:]
    pattern = r"(\S+)  gain (\S+)  gain ratio (\S+)  Gini index (\S+)"
    found = {name: list(map(float, rest)) for name, *rest in re.findall(pattern, root)}
    assert found["纹理"] == pytest.approx([0.381, 0.263, 0.277], abs=5e-4)
    # The book gives the intrinsic values, by which the gains are divided.
    for name, intrinsic_value in (("色泽", 1.580), ("触感", 0.874)):
        assert found[name][1] == pytest.approx(found[name][0] / intrinsic_value, abs=1e-4)
    marks = re.findall(r"(\S+)  gain 0.4581 .*← (\w+)", clear)
    assert marks == [("根蒂", "chosen"), ("脐部", "tied"), ("触感", "tied")]


def test_c45_with_gaps_gives_the_ratios_and_says_what_an_entropy_is_of():
    table = pd.read_csv(io.StringIO(WATERMELONS))
    table.loc[[7, 9], "纹理"] = None  # as in the book's data set 2.0α
    model = treecc.train(table, algorithm="c45")
    root = model.gains().query("node == 0").set_index("column")
    assert root.loc["纹理", "gain"] == pytest.approx(0.424, abs=5e-4)
    for column, row in root.iterrows():
        split_information = entropy(table[column].value_counts(dropna=False), base=2)
        assert row["gain_ratio"] == pytest.approx(row["gain"] / split_information)
    assert model.gains()["gain_ratio"].notna().all()
    assert (
        "entropy 0.3228 (of 否 94.1%, 是 5.9%, with parts of rows that had a missing value); "
        "whole rows 否: 3; predicts 否"
    ) in unstyle("\n".join(gain_lines(model.ir)))


def test_in_a_notebook_a_model_and_its_scores_print_as_a_tree_and_tables():
    model = treecc.train(EXAMPLES / "tennis.csv", algorithm="id3")
    assert "├─ outlook = overcast → yes" in str(model) and "\x1b" not in str(model)
    assert (
        repr(model.evaluate(EXAMPLES / "tennis.csv")).splitlines()[1].startswith("accuracy  1.000")
    )
    estimate = treecc.cross_validate(EXAMPLES / "tennis.csv", algorithm="id3", folds=2)
    assert repr(estimate).startswith("14 rows, held out in 2-fold cross-validation")
    chosen = model.gains().query("chosen")
    assert chosen["column"].tolist() == ["outlook", "wind", "humidity"]
    assert chosen["gain"].tolist() == pytest.approx([0.2467, 0.9710, 0.9710], abs=5e-5)
    assert len(model.segments(EXAMPLES / "tennis.csv")) == 5 < model.n_leaves
    new = pd.read_csv(EXAMPLES / "tennis.csv").assign(outlook="foggy")
    assert model.segments(new)["rows"].sum() == 14


def test_a_pooled_leaf_is_marked_with_the_true_reason(customers):
    monotone = {"monthly_fee": "up", "tenure_months": "down"}
    model = treecc.train(customers, "churned", algorithm="cart", max_leaves=30, monotone=monotone)
    pooled = [node for node in model.ir.trees[0].nodes.values() if node.pooled]
    assert pooled
    assert model.compile("rules").count(", pooled]") == len(pooled)
    page = model.compile("html")
    assert page.count("<em>pooled</em>") == len(pooled)
    assert "against the direction of a monotone column" in page
    assert "does not trust a few rows" not in page


def test_missing_values_are_mentioned_only_at_the_splits_that_had_some():
    frame = pd.DataFrame({"side": ["a"] * 40 + ["b"] * 40, "x": [*range(40)] * 2}, dtype=object)
    frame["y"] = 100.0 * (frame.side == "b") + (frame.x > 20) + 0.01 * (frame.x % 2)
    frame.loc[:4, "x"] = None
    model = treecc.train(frame, algorithm="cart", max_depth=2)
    assert [box.edge.text for box in Outline(model.ir, 0, None).boxes[1:]] == [
        *("a", "≤ 20.5 or missing", "> 20.5"),
        *("b", "≤ 20.5", "> 20.5"),
    ]


@pytest.mark.parametrize("rare", ["a", "z"])
@pytest.mark.parametrize("algorithm", ["cart", "forest", "boosting"])
def test_the_positive_label_is_warm_in_every_kind_of_model(algorithm, rare):
    frame = pd.DataFrame({"x": range(400), "y": ["m"] * 300 + [rare] * 100})
    outline = Outline(treecc.train(frame, algorithm=algorithm, max_depth=1).ir, 0, None)
    assert [box.colour for box in outline.boxes[1:]] == [palette.COOL, palette.WARM]


def test_a_leaf_is_the_deeper_the_higher_its_rate():
    labels = [position % 10 < rate for rate in (0, 4, 9) for position in range(100)]
    frame = pd.DataFrame({"x": np.repeat([1, 2, 3], 100), "y": labels}).iloc[:-50]
    boxes = Outline(treecc.train(frame, algorithm="cart").ir, 0, None).boxes
    fills = [palette.channels(box.fill) for box in boxes if box.node.is_leaf]
    low, middle, high = (red - blue for red, _, blue in fills)
    assert low < 0 < middle < high


@pytest.mark.parametrize("algorithm", ["cart", "auto"])
def test_a_regression_leaf_shows_its_spread(algorithm):
    frame = pd.DataFrame({"x": [0] * 50 + [9] * 50, "y": [1.5, 5.5] * 25 + [97.5, 103.5] * 25})
    for text in every_picture(treecc.train(frame, algorithm=algorithm, task="regression"))[:-1]:
        assert "± 2" in text and "± 3" in text


def test_a_tree_of_six_leaves_is_drawn_whole():
    model = treecc.train(EXAMPLES / "churn.csv", target="churned", max_leaves=6)
    assert model.compile("svg") == model.compile("svg", whole=True)


def test_a_boosted_leaf_for_many_labels_names_its_highest_scores():
    frame = pd.DataFrame({"x": range(400), "y": [f"c{x // 50}" for x in range(400)]})
    model = treecc.train(frame, algorithm="boosting", trees=1)
    lowest = next(line for line in tree_lines(model.ir) if "→" in line)
    assert re.search(r"c0 \+[\d.]+, c\d \S+, c\d \S+, 5 lower", lowest)
