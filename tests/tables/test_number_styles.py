"""Numbers and missing values are read as the file writes them."""

import pandas as pd
import pytest

import treecc
from support import run_cli
from treecc.errors import TreeccError
from treecc.tables import conversion as encoding

LONG = encoding.HEAD_ROWS + 50


def test_one_column_settles_the_decimal_mark_of_the_others(load):
    assert load("a\tb\ty\n0,5\t1,563\tu\n2\t15\tv\n").values["b"] == [1.563, 15]


def test_other_minus_signs_do_not_make_categories(load):
    with pytest.raises(TreeccError, match="with a plain - in front"):
        load("a,y\n−1.5,p\n2.5,p\n−3.5,p\n")


@pytest.mark.parametrize(
    ("start", "last", "expected"),
    [
        ("5", "2.5", 2.5),
        ("5", " 7 ", 7),
        ("5", "NA", None),
        ("5", "nan", None),
        ("?", "", None),
        ("5", "007", "007"),
        ("5", "2,5", 2.5),
        ("5", "1.234,5", 1234.5),
    ],
)
def test_the_last_cell_of_a_long_column_counts(load, start, last, expected):
    text = f"a;y\n1;q\n{start};p\n" + "5;p\n" * LONG + f"{last};q\n"
    assert load(text).values["a"][-2:] == ["5" if expected == "007" else 5, expected]


def test_a_spelling_of_missing_among_numbers_holds_for_the_file(load):
    loaded = load("n,t,y\n1,?,a\n?,NA,b\n3,u,?\n")
    assert loaded.values == {"n": [1, None], "t": [None, "NA"], "y": ["a", "b"]}
    assert loaded.report.rows_without_label == 1
    assert [column.missing for column in loaded.report.columns] == [1, 1, 1]


def test_minus_beside_plus_is_a_label(load):
    assert load("n,y\n1,+\n-,-\n").values == {"n": [1, None], "y": ["+", "-"]}


def column(cells, target="y"):
    rows = (f'"{cell}",{"ab"[n % 2]}\n' for n, cell in enumerate(cells))
    return f"x,{target}\n" + "".join(rows)


@pytest.mark.parametrize(
    ("cells", "values", "symbol"),
    [
        (["8.9%", "0.7 %", "n/a", "0"], [0.089, 0.007, None, 0], "%"),
        (["$1,250 ", "-$2.50", "300"], [1250, -2.5, 300], "$"),
        ([" $ -   ", " $(1,200.50)", " $   5.00 "], [0, -1200.5, 5], "$"),
        (["2 868,2 €", "170,6 €"], [2868.2, 170.6], "€"),
        (["8,9\xa0%", "10\xa0%"], [0.089, 0.1], "\xa0%"),
        (["CHF 1'200.50", "CHF 3.00"], [1200.5, 3], "CHF"),
        ([" 36 months", " 60 months"], [36, 60], "months"),
        (["1 day", "2 days"], [1, 2], "days"),
        (["5kg", "7.5kg"], [5, 7.5], "kg"),
        (["36个月", "60个月"], [36, 60], "个月"),
        (["(5.00)", "3.00", "2.50-"], [-5, 3, -2.5], None),
        (["\t43", "7"], [43, 7], None),
    ],
)
def test_a_number_with_a_unit_is_a_number(load, save, cells, values, symbol):
    path = save(column(cells))
    for data in (path, pd.read_csv(path, keep_default_na=False)):
        loaded = load(data)
        unit = loaded.features["x"].parsing.unit
        assert (loaded.values["x"], unit and unit.symbol) == (values, symbol)


@pytest.mark.parametrize(
    "cells",
    [
        ["A12", "A14"],
        ["Zone 1", "Zone 2"],
        ["E11.9", "E10.1"],
        ["12A", "14A"],
        ["4th", "5th"],
        ["945xx", "100xx"],
        ["5", "10", "5k"],
        ["1 year", "2 years", "3 years", "10+ years", "< 1 year"],
        ["2019-20", "2005-06", "2020-21"],
        ["555-1234", "555-9876"],
    ],
)
def test_codes_stay_categories(load, cells):
    assert load(column(cells * 3)).values["x"] == cells * 3


def test_any_shared_text_is_a_unit_if_the_column_is_declared_numeric(load):
    assert load(column(["Zone 1", "Zone 2"]), numeric="x").values["x"] == [1, 2]


def test_money_is_not_taken_to_have_three_decimals(load):
    assert load("a;b;c;y\n$14,050;$4.50;33,08;p\n").values["a"] == [14050]
    assert load("a;y\n1.200 €;p\n").values["a"] == [1200]
    for text in ("a,y\n1.200 €,p\n", "a;y\n$14,050;p\n"):
        with pytest.raises(TreeccError, match="decimal mark or a thousands separator"):
            load(text)


def test_a_unit_may_first_appear_far_down(load):
    assert load(column(["0"] * LONG + ["5%"])).values["x"][-2:] == [0, 0.05]


@pytest.mark.parametrize("cells", [["$1.50", "€2.50"], ["8.9%", "7.5"], ["1.5 kg", "300 g"]])
def test_mixed_units_are_refused(load, cells):
    with pytest.raises(TreeccError, match=r"not in the same unit|not a plain number"):
        load(column(cells))


def test_another_unit_in_a_later_file_is_refused(save):
    model = treecc.train(save("x,y\n$1,low\n$9,high\n"), algorithm="cart")
    assert model.predict({"x": ["$8", "2", 7]}).tolist() == ["high", "low", "high"]
    with pytest.raises(TreeccError, match=r"its unit is '€', but the column's numbers are in '\$'"):
        model.predict({"x": ["€8"]})


def test_a_target_may_have_a_unit(save):
    path = save("x,price\n" + "".join(f'{n},"${n},000.50"\n' for n in range(1, 9)))
    model = treecc.train(path, algorithm="cart")
    assert (model.ir.output.unit.symbol, model.predict({"x": [2]}).tolist()) == ("$", [2000.5])
    assert model.evaluate(path).r2 == 1
    with pytest.raises(TreeccError, match="'price' is in '€'"):
        model.evaluate(save("x,price\n1,€5.50\n", "euros.csv"))


def test_classes_with_a_unit_keep_their_text(load):
    loaded = load("x,y\n1,1 star\n2,5 stars\n3,5 stars\n")
    assert loaded.values["y"] == ["1 star", "5 stars", "5 stars"]


def test_percentages_without_their_sign_are_refused(save, tmp_path):
    rows = "".join(f"{n}.5%,{'low' if n < 10 else 'high'}\n" for n in range(1, 21))
    model = treecc.train(save("rate,y\n" + rows), algorithm="cart")
    model.save(path := tmp_path / "model.json")
    for rates in ([0.089, 0.3], ["8.9%", "900%"]):
        assert model.predict({"rate": rates}).tolist() == ["low", "high"]
    for data in ({"rate": 8.9}, pd.DataFrame({"rate": [8.9, 0, 12] * 99})):
        with pytest.raises(TreeccError, match="a hundred times too large"):
            model.predict(data)
    unscaled = save("rate\n8.9\n12\n", "new.csv")
    for command in ("predict", "verify"):
        result = run_cli(command, path, unscaled)
        assert (result.exit_code, "a hundred times" in result.stderr) == (2, True)


def test_a_code_for_missing_may_belong_to_one_column(load, save):
    text = "income,score,y\n999,500,1.5\n10,999,999\n20,400,-200\n"
    for data in (path := save(text), pd.read_csv(path)):
        for missing in (["income=999", "y=-200"], {"income": [999], "y": -200}):
            values = load(data, missing=missing).values
            assert values == {"income": [None, 10], "score": [500, 999], "y": [1.5, 999]}
    model = treecc.train(path, missing={"income": [999], "y": [-200]}, task="regression")
    assert model.evaluate(path).rows == 2
    assert "has no '99'" in load(path, missing="income=99").notes
    assert load("x,y\n1,a\n<=5,b\n", missing="<=5").values["x"] == [1, None]
