"""Every format and in-memory table gives the same dataset."""

import json
from datetime import date

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import treecc
from treecc.errors import TreeccError
from treecc.tables.readers.raw import BATCH_ROWS

COLUMNS = {
    "code": ["007", "7", None],
    "amount": [0.1, None, 3.0],
    "flag": [True, False, None],
    "day": [date(1970, 1, 2), None, date(1970, 1, 5)],
    "y": [10, 30, 10],
}
VALUES = COLUMNS | {"day": [1, None, 4]}
ROWS = [list(row) for row in zip(*COLUMNS.values(), strict=True)]
RECORDS = [dict(zip(COLUMNS, row, strict=True)) for row in ROWS]
ARFF = """% a comment
@relation r
@attribute code string
@attribute 'amount' real
@attribute flag {true,false}
@attribute day date "yyyy-MM-dd"
@attribute y {10,30}
@data
'007',0.1,true,1970-01-02,10
7,?,false,?,30
?,3,?,1970-01-05,10
"""


@pytest.mark.parametrize(
    "data",
    [
        COLUMNS,
        RECORDS,
        pd.DataFrame(COLUMNS),
        pa.table(COLUMNS),
        pl.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS).with_columns(pl.col("code").cast(pl.Categorical)).lazy(),
        "".join(json.dumps(record, default=str) + "\n" for record in RECORDS),
        ARFF,
    ],
    ids=lambda data: type(data).__name__,
)
def test_same_values(load, data):
    loaded = load(data)
    assert loaded.values == VALUES
    assert list(loaded.kinds.values()) == ["category", "number", "boolean", "date"]


def test_parquet(load, tmp_path):
    pq.write_table(pa.table(COLUMNS), tmp_path / "t.parquet")
    assert load(tmp_path / "t.parquet").values == VALUES
    pd.DataFrame(COLUMNS, index=[7, 3, 5]).to_parquet(tmp_path / "indexed.parquet")
    assert load(tmp_path / "indexed.parquet").values == VALUES


def test_workbook(load, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["A cover sheet"])
    sheet = book.create_sheet("data")
    for row in (["Title"], [], list(COLUMNS), *ROWS):
        sheet.append([None, *row])
    merged = book.create_sheet("merged")
    for row in (["group", "y"], ["u", "a"], [None, "b"]):
        merged.append(row)
    merged.merge_cells("A2:A3")
    book.save(path := tmp_path / "t.xlsx")
    assert load(path).values == VALUES
    assert "sheet=" in load(path).notes
    assert load(path, sheet="merged").values["group"] == ["u", "u"]
    with pytest.raises(TreeccError, match="did you mean 'data'"):
        load(path, sheet="dta")


def test_an_ordered_type_in_parquet_or_arrow_gives_the_order(tmp_path):
    sizes = ["small", "medium", "large", "huge"]
    frame = pd.DataFrame({"size": pd.Categorical(sizes[:3], sizes, ordered=True), "y": list("aab")})
    frame = frame.sample(2 * BATCH_ROWS + 1, replace=True, random_state=0, ignore_index=True)
    frame.to_parquet(tmp_path / "t.parquet", row_group_size=BATCH_ROWS + 7)
    for data in (tmp_path / "t.parquet", pa.table(frame)):
        assert treecc.train(data, algorithm="cart").ir.features[0].order == tuple(sizes)


def test_json_keeps_text_apart_from_numbers(load):
    loaded = load('{"x": 1, "tags": [1], "y": "1"}\n{"x": "NA", "y": "2"}\n')
    assert loaded.values == {"x": [1, None], "y": ["1", "2"]}
    assert loaded.roles["tags"] == "unusable"


def test_json_key_that_comes_late(load):
    loaded = load('{"y": "a"}\n' * BATCH_ROWS + '{"x": 2, "y": "b"}\n', target="y")
    assert loaded.values["x"][-2:] == [None, 2]


def test_sparse_arff(load):
    header = "@relation r\n@attribute x numeric\n@attribute y {no,yes}\n@data\n"
    assert load(header + "{0 2}\n{1 yes}\n").values == {"x": [2, 0], "y": ["no", "yes"]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"x": 1}\n{"x": \n', "line 2 is not JSON"),
        ('{"x": 1}\n\n{"x": 2},{"x": 3}\n', "line 3 is not JSON"),
        ('{"x": 1\n"y": 2}\n', "line 1 is not JSON"),
        pytest.param('{"x": 1}\n' * 50_000 + "[2]\n", "line 50001 holds something", id="late"),
        (ARFF + "1,50%\n", "as ARFF"),
    ],
)
def test_damaged_files(load, content, message):
    with pytest.raises(TreeccError, match=message):
        load(content)


def test_stored_numbers_ignore_the_decimal_mark_of_other_columns(load, tmp_path):
    frame = pd.DataFrame({"a": [1.234, 2.125], "b": ["1,5", "2,5"], "y": ["p", "q"]})
    frame.to_excel(tmp_path / "table.xlsx", index=False)
    values = load(tmp_path / "table.xlsx").values
    assert (values["a"], values["b"]) == ([1.234, 2.125], [1.5, 2.5])


@pytest.mark.parametrize("row", ["{},{},{}", "{}\t{}\t{}", "{},\t{}, {},", "{}\t\t{}\t{}\t"])
def test_arff_as_weka_reads_it(load, row):
    header = (
        "@relation\tr\n@attribute\tn\tinteger\n@attribute 's t' string\n@attribute y{a,b}\n@data\n"
    )
    rows = [row.format(0, "'u,\tv'", "a"), row.format(1, "?", "b")]
    loaded = load(header + "\n".join(rows), small_integers_are_categories=True)
    assert loaded.values == {"n": [0, 1], "s t": ["u,\tv", None], "y": ["a", "b"]}
    assert loaded.kinds["n"] == "number"
