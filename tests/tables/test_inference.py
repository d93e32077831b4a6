"""Each column gets its type, from text or from typed cells."""

from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import treecc
from treecc.estimators import TreeClassifier


def column(*cells, name="x"):
    return f"{name},y\n" + "".join(f"{cell},{'ab'[n % 2]}\n" for n, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["007", "12"], "category", ["007", "12"]),
        (["None", "NA", "x"], "category", ["None", "NA", "x"]),
        (["TRUE", "false", ""], "boolean", [True, False, None]),
        (["1e3", "-.5", "inf"], "number", [1000, -0.5, np.inf]),
        (["2", "4", "more"], "category", ["2", "4", "more"]),
        (["1970-01-03", "NA"], "date", [2, None]),
        (["13/01/1970", "2/01/1970"], "date", [12, 1]),
        (["1970-01-01 00:00:01", "1970-01-01"], "timestamp", [1e6, 0]),
        (["1970-01-01T01:00:00+01:00", "1970-01-01T00:00:01Z"], "timestamp", [0, 1e6]),
    ],
)
def test_text_columns(load, cells, kind, values):
    loaded = load(column(*cells))
    assert (loaded.kinds["x"], loaded.values["x"]) == (kind, values)


def test_frames_are_taken_as_typed(load):
    frame = pd.DataFrame(
        {
            "text": ["1", " 1", ""],
            "flag": [True, None, False],
            "count": pd.array([1, None, 3], "Int64"),
            "price": [Decimal("1.5"), None, Decimal(2)],
            "day": [date(1970, 1, 2), None, date(1970, 1, 1)],
            "seen": pd.to_datetime(["1970-01-01 01:00", None, None]).tz_localize("Europe/Paris"),
            "size": pd.Categorical([10, 2, None], [10, 5, 2]),
            "mixed": [1, "a", True],
            "nothing": None,
            "lists": [[1], [2], []],
            "y": list("aba"),
        }
    )
    loaded = load(frame)
    assert loaded.values == {
        "text": ["1", " 1", None],
        "flag": [True, None, False],
        "count": [1, None, 3],
        "price": [1.5, None, 2],
        "day": [1, None, 0],
        "seen": [0, None, None],
        "size": [10, 2, None],
        "mixed": ["1", "a", "True"],
        "y": list("aba"),
    }
    assert loaded.features["size"].categories == (2, 10)
    assert loaded.features["seen"].time_zone == "UTC"
    assert loaded.roles["nothing"] == loaded.roles["lists"] == "unusable"


@pytest.mark.parametrize("twin", ["São\xa0Paulo", "Sa\u0303o Paulo", "São  Paulo"])
def test_categories_that_look_alike_are_pointed_out(load, twin):
    assert "look alike" in load(f"a,y\nSão Paulo,p\n{twin},q\n").notes
    assert "look alike" not in load(f"a,y\nLima,p\n{twin},q\n").notes


def test_typed_columns_are_not_copied(load):
    frame = pd.DataFrame({"x": np.linspace(0, 1, 6), "c": pd.Categorical(list("uv") * 3), "y": 1})
    numbers, codes = load(frame).dataset.columns
    assert np.shares_memory(numbers, frame["x"].to_numpy())
    assert np.shares_memory(codes, frame["c"].array.codes)


@pytest.mark.parametrize(
    ("cells", "token"),
    [
        ([1.5, 2.5, -999.0], "-999"),
        ([1, 2, -999], "-999"),
        (pd.Categorical([1, 2, -999]), "-999"),
        (pd.to_datetime(["2020-01-01", "2021-01-01", "1900-01-01"]), "1900-01-01"),
    ],
)
@pytest.mark.parametrize("algorithm", ["id3", "cart"])
def test_a_number_for_missing_means_the_same_in_a_frame_and_its_file(
    cells, token, algorithm, tmp_path
):
    frame = pd.concat([pd.DataFrame({"x": cells, "y": ["a", "b", "gap"]})] * 5)
    frame.to_csv(path := tmp_path / "rows.csv", index=False)
    for data in (frame, path):
        model = treecc.train(data, algorithm=algorithm, missing=[token])
        assert model.predict(frame).tolist() == model.predict(path).tolist() == frame.y.tolist()
        assert model.predict([{"x": None}]).tolist() == ["gap"]
        assert treecc.verify(model, frame, targets=["python", "sqlite"]).ok


@pytest.mark.parametrize(
    ("cells", "categories"),
    [
        ("Paris paris Paris Rome", "Paris Rome"),
        ("yes YES yes no No no", "no yes"),
        ("PayPal paypal PayPal", "PayPal"),
        ("Zürich ZÜRICH Zürich", "Zürich"),
        ("a A other", "A a other"),
        ("Co CO", "CO Co"),
        ("AA Aa aa AaBb AABB", "AA AABB Aa AaBb aa"),
        ("abc3 ABC3 xYz xyz", "ABC3 abc3 xYz xyz"),
    ],
)
def test_words_that_differ_by_case_are_one_and_codes_are_not(load, cells, categories):
    text = column(*cells.split())
    loaded = load(text)
    assert loaded.features["x"].categories == tuple(categories.split())
    assert ("exact='x'" in loaded.notes) == (set(cells.split()) != set(categories.split()))
    assert load(text, target="x").output.labels == tuple(categories.split())
    exact = load(text, exact="x").features["x"]
    assert (set(exact.categories), exact.parsing.ignore_case) == (set(cells.split()), False)


def test_a_frame_merges_case_as_its_file_does_unless_it_is_categorical_or_exact(load, save):
    path = save("x,y\nParis,yes\nparis,YES\n,no\nParis,yes\nRome,no\n")
    frame = pd.read_csv(path)
    assert load(frame).values == load(path).values
    assert load(frame).values["x"] == ["Paris", "Paris", None, "Paris", "Rome"]
    assert "read 'paris' as 'Paris'" in load(frame).notes
    for apart in (load(frame, exact="x"), load(frame.astype("category"))):
        assert apart.features["x"].categories == ("Paris", "Rome", "paris")


def test_text_matches_in_any_case_unless_it_is_kept_exact():
    frame = pd.DataFrame({"x": ["monthly", "monthly", "two years"], "y": list("ppq")})
    new = pd.DataFrame({"x": ["Two Years"]})
    for exact, expected in (([], "q"), (["x"], "p")):
        assert treecc.train(frame, algorithm="id3", exact=exact).predict(new) == [expected]
        assert TreeClassifier("id3", exact=exact).fit(frame[["x"]], frame.y).predict(new) == [
            expected
        ]


def test_none_among_numbers_keeps_the_label_none(load):
    text = "dose,effect\n1,None\nNone,mild\n3,None\n"
    assert load(text).values == {"dose": [1, None, 3], "effect": ["None", "mild", "None"]}
    assert load(text, missing="None").output.labels == ("mild",)


@pytest.mark.parametrize(
    "cells",
    [
        ["1.5", " ", "3", "4"],
        ["?", "1", "2", "3"],
        ["1,5", "2,25", "", "1.003,5"],
        ["1,234", "12", "2,000,000", "7"],
        ["2024-03-07", "", "2024-01-01", "2025-01-01"],
        ["7 Mar 2024", "8 Mar 2024", "-", "1 Jan 2020"],
        ["2024-03-07 10:00", "2024-03-07 11:00", "2024-03-08 10:00", "2024-03-09 10:00"],
        [" red", " blue", " red", " green"],
        ["1", "2", "3", "Total"],
        ["$1", "$2.50", "($3)", ""],
    ],
)
@pytest.mark.parametrize("dtype", ["str", object])
def test_a_frame_from_pandas_is_typed_as_its_file_is(load, save, cells, dtype):
    rows = zip(cells, ["u", "?", "v", "u"], "abab", strict=True)
    path = save("x,other,y\n" + "".join(f'"{x}",{other},{y}\n' for x, other, y in rows))
    frame = pd.read_csv(path)
    from_file, from_frame = load(path), load(frame.astype(dtype).where(frame.notna()))
    assert (from_frame.kinds, from_frame.values) == (from_file.kinds, from_file.values)


def test_a_category_dtype_and_clean_digits_stay_categories(load):
    digits = [str(n % 20) for n in range(60)]
    frame = pd.DataFrame({"digits": digits, "dtype": pd.Categorical([*digits[1:], " "]), "y": 1})
    assert load(frame).kinds == {"digits": "category", "dtype": "category"}


def test_numbers_among_text_in_a_frame_are_numbers(load):
    assert load({"x": [1.234, "1.000,5", "?"], "y": list("aba")}).values["x"] == [
        1.234,
        1000.5,
        None,
    ]
