"""The textbook algorithms, end to end."""

import json

import numpy as np
import pandas as pd
import pytest

import treecc
from support.naive_id3 import id3
from support.random_tables import as_dict, nodes_of, random_table
from support.textbook_tables import PRINTED, TEXTBOOKS

FISH = pd.DataFrame(
    [[1, 1, "yes"], [1, 1, "yes"], [1, 0, "no"], [0, 1, "no"], [0, 1, "no"]],
    columns=["no surfacing", "flippers", "fish"],
)
XOR = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": ["no", "yes", "yes", "no"]})


def train(table, **options):
    return treecc.train(table, algorithm="id3", **options)


def test_fish():
    model = train(FISH)
    assert as_dict(model) == {"no surfacing": {0: "no", 1: {"flippers": {0: "no", 1: "yes"}}}}
    assert nodes_of(model)[0].impurity == pytest.approx(0.9709505944546686, abs=1e-15)


@pytest.mark.parametrize("min_gain", [0.0, 0.2])
@pytest.mark.parametrize("seed", range(12))
def test_equals_the_naive_algorithm(seed, min_gain):
    table = random_table(seed, rows=30 + 25 * seed, classes=2 + seed % 3, digits=1 + seed % 3)
    if seed % 4 == 0:
        table = table[["c0", "c1", "c2", "y"]]
    expected = id3(table.to_dict("records"), "y", min_gain)
    assert as_dict(train(table, min_gain=min_gain)) == expected


def test_xor_is_learned_unless_a_gain_is_demanded():
    assert list(train(XOR).predict(XOR)) == list(XOR.y)
    assert as_dict(train(XOR, min_gain=0.01)) == "no"


def test_a_gain_equal_to_the_threshold_splits():
    assert train(FISH, min_gain=0.4199730940219749 + 5e-13).n_leaves > 1
    assert train(FISH, min_gain=0.42).n_leaves == 1


def test_a_constant_column_does_not_stop_growth():
    table = XOR.assign(same="k")[["same", "a", "b", "y"]]
    assert list(train(table).predict(table)) == list(table.y)


def test_a_column_used_under_one_branch_serves_its_sibling():
    tree = as_dict(train(XOR))
    assert tree == {"a": {0: {"b": {0: "no", 1: "yes"}}, 1: {"b": {0: "yes", 1: "no"}}}}


@pytest.mark.parametrize("algorithm", ["id3", "cart"])
@pytest.mark.parametrize("seed", range(4))
def test_fits_every_table_without_contradictions(seed, algorithm):
    table = random_table(seed, rows=600, missing=0.3)
    table = table.drop_duplicates(list(table.columns[:-1]))
    assert list(treecc.train(table, algorithm=algorithm).predict(table)) == list(table.y)


def test_unseen_takes_the_majority_and_missing_the_largest_branch():
    table = pd.DataFrame({"c": list("aaabbcc"), "y": list("pppqqqq")})
    assert list(train(table).predict(pd.DataFrame({"c": ["new", None]}))) == ["q", "p"]


def test_ties_go_to_the_first_column_threshold_class_and_branch():
    table = pd.DataFrame({"u": [0.5, 1.5, 2.5, 3.5], "v": [0.5, 1.5, 2.5, 3.5], "y": list("baab")})
    assert as_dict(train(table, max_depth=1)) == {"u": {"<= 1.0": "b", "> 1.0": "a"}}
    assert as_dict(train(table, max_depth=0)) == "a"
    even = train(pd.DataFrame({"c": list("qqpp"), "y": list("aabb")}))
    assert list(even.predict(pd.DataFrame({"c": [None]}))) == ["b"]


def test_one_class_gives_a_root():
    assert as_dict(train(FISH.assign(fish="yes"))) == "yes"


def test_a_tree_thousands_deep_and_a_split_thousands_wide():
    numbers = np.arange(3000)
    deep = pd.DataFrame({"x": numbers, "y": numbers % 2})
    model = train(deep)
    assert model.depth > 1000
    assert (model.predict(deep) == deep.y).all()
    wide = pd.DataFrame({"c": [f"v{n}" for n in range(10_000)], "y": np.arange(10_000) % 3})
    model = train(wide)
    assert (model.depth, model.n_leaves) == (1, 10_001)
    assert (model.predict(wide) == wide.y).all()


@pytest.mark.parametrize("name", TEXTBOOKS)
def test_the_published_gains(name):
    book = TEXTBOOKS[name]
    root = nodes_of(treecc.train(book.table, algorithm="c45" if "gaps" in name else "id3"))[0]
    assert root.feature == max(book.gains, key=book.gains.get)
    assert root.impurity == pytest.approx(book.entropy, abs=PRINTED)
    assert {c.feature: c.gain for c in root.candidates} == pytest.approx(book.gains, abs=PRINTED)
    thresholds = {c.feature: c.threshold for c in root.candidates if c.threshold is not None}
    assert thresholds == pytest.approx(book.thresholds, abs=PRINTED)


@pytest.mark.parametrize(
    "name",
    ["fish", "lenses", "loan", "tennis", "watermelon2", "watermelon2a", "watermelon3", "workers"],
)
def test_textbook_gains_to_twelve_digits(shared_data, name):
    expected = json.loads((shared_data / "textbook/expected.json").read_text("utf-8"))[name]
    algorithm = "c45" if name == "watermelon2a" else "id3"
    root = nodes_of(treecc.train(shared_data / f"textbook/{name}.csv", algorithm=algorithm))[0]
    assert root.feature == expected["root"]
    assert root.impurity == pytest.approx(expected["entropy"], abs=1e-12)
    assert {c.feature: c.gain for c in root.candidates} == pytest.approx(
        expected["gains"], abs=1e-12
    )
    thresholds = {c.feature: c.threshold for c in root.candidates if c.threshold is not None}
    assert thresholds == pytest.approx(expected.get("thresholds", {}))


def assert_same_shape(ours, wekas):
    if isinstance(wekas, dict):
        assert ours.keys() == wekas.keys()
        (column,) = wekas
        branches = {str(value).lower(): below for value, below in ours[column].items()}
        assert len(branches) == len(wekas[column])
        for value, below in wekas[column].items():
            assert_same_shape(branches[value.lower()], below)
    elif wekas is None:  # no row reaches it, so Weka gives no label
        assert not isinstance(ours, dict)
    else:
        assert ours == wekas


@pytest.mark.parametrize(
    "table",
    ["open/car", "textbook/lenses", "textbook/loan", "textbook/tennis", "textbook/watermelon2"],
)
def test_equals_weka(shared_data, table):
    reference = shared_data / "id3-reference" / f"{table.split('/')[1]}.json"
    model = train(shared_data / f"{table}.csv")
    assert_same_shape(as_dict(model), json.loads(reference.read_text("utf-8")))


def test_tic_tac_toe_where_rounding_decides_wekas_ties(shared_data):
    table = pd.read_csv(shared_data / "open/tic-tac-toe.csv")
    assert as_dict(train(table)) == id3(table.to_dict("records"), "Class")


def test_gain_ratio_resists_a_column_of_many_values():
    table = pd.DataFrame(
        {"many": list("aabbccddeeff"), "few": list("pppppqqqqqqq"), "none": list("uv" * 6)}
    ).assign(y=list("xxxxxxzzzzzz"))
    assert nodes_of(treecc.train(table, algorithm="id3"))[0].feature == "many"
    assert nodes_of(treecc.train(table, algorithm="c45"))[0].feature == "few"


def test_c45_shares_a_missing_row_among_the_branches():
    table = pd.DataFrame({"c": [*"aaaaaabbb", None], "y": list("ppppppqqqq")})
    _, a, b, _ = nodes_of(treecc.train(table, algorithm="c45"))
    assert a.value == pytest.approx((6 / (6 + 2 / 3), (2 / 3) / (6 + 2 / 3)))
    assert (a.rows, b.rows) == (7, 3)  # prediction takes one route, the largest


def test_c45_on_a_large_table_rounds_the_parts_of_rows_but_keeps_each_class_its_weight():
    rng = np.random.default_rng(0)
    cells = pd.DataFrame(rng.choice(list("abc"), (70_000, 2), p=[0.9, 0.07, 0.03]), columns=[*"uv"])
    table = cells.mask(rng.random(cells.shape) < 0.3)
    table["y"] = np.where((cells.u == "b") | (cells.v == "c"), "p", "q")
    tree = treecc.train(table, algorithm="c45").ir.trees[0]
    waiting, depths = [(tree.root, pd.Series(1.0, table.index), 0)], set()
    for node, weights, depth in waiting:
        by_class = weights.groupby(table.y).sum()
        tolerance = 1e-4 if depth < 2 else 5e-3  # below that, which rows were kept matters
        assert node.value == pytest.approx(tuple(by_class / by_class.sum()), abs=tolerance)
        depths.add(depth)
        for child, values in tree.branches(node).items():
            column = table[node.feature]
            if (is_own := column.isin(values.categories)).any():
                share = weights[is_own].sum() / weights[column.notna()].sum()
                parts = weights * (is_own + share * column.isna())
                waiting.append((tree.nodes[child], parts, depth + 1))
    assert depths == {0, 1, 2}
