"""A new table is read by the model's types."""

import csv
import io
import json
import logging

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import treecc
from support import run_cli
from support.grammar_cases import CASES, COLUMNS, allowed, revealing_model
from treecc.errors import TreeccError
from treecc.tables.records import FEW_ROWS

HEADER, BODY = "a,b,y\n", "1,u,p\n2,v,q\n3,u,p\n4,v,q\n"


def test_stored_numbers_are_not_read_in_the_style_of_the_training_file(save, tmp_path):
    model = treecc.train(save("a;y\n1.000,5;high\n2.000,5;high\n1,5;low\n3,5;low\n"))
    frame = pd.DataFrame({"a": [1.234, 1500]})
    frame.to_excel(tmp_path / "new.xlsx", index=False)
    lines = save("".join(json.dumps({"a": a}) + "\n" for a in (1.234, 1500)), "new.jsonl")
    for data in (frame, tmp_path / "new.xlsx", lines):
        assert model.predict(data).tolist() == ["low", "high"]


def labelled(*cells):
    return "a,y\n" + "".join(f"{cell},{y}\n" for cell, y in zip(cells, "pqr", strict=True))


@pytest.mark.parametrize("cells", [("007", "010", "123"), ("TRUE", "FALSE", "NA")])
def test_codes_and_booleans_that_pandas_converted_are_still_known(save, cells):
    path = save(labelled(*cells))
    model = treecc.train(path, algorithm="cart")
    assert model.predict(pd.read_csv(path)[:2]).tolist() == [*"pq"]


@pytest.mark.parametrize("cells", [("007", "07", "123"), ("01.50", "1.10", "02")])
def test_text_that_pandas_converted_is_refused(save, cells):
    path = save(labelled(*cells))
    model = treecc.train(path, algorithm="cart")
    with pytest.raises(TreeccError, match="where the model knows the text"):
        model.predict(pd.read_csv(path))
    assert model.predict(pd.read_csv(path, dtype=str, keep_default_na=False)).tolist() == [*"pqr"]


def test_a_category_that_pandas_took_for_missing_is_pointed_out(save, caplog):
    path = save("a,y\nNone,p\nsome,q\nsome,q\n")
    model = treecc.train(path)
    with caplog.at_level(logging.WARNING, "treecc"):
        model.predict(pd.read_csv(path))
        model.predict(pd.read_csv(path)[::-1])
    assert caplog.text.count("has missing values and no 'None'") == 2


def test_a_frame_of_the_training_file_may_have_its_padded_names(save):
    path = save((HEADER + BODY).replace(",", " , "))
    model = treecc.train(path, algorithm="cart")
    assert model.predict(pd.read_csv(path)).tolist() == list("pqpq")
    assert model.evaluate(pd.read_csv(path)).rows == 4


def holders(cell):
    yield [{"x": cell}]
    for cells in ([cell], [cell] * (FEW_ROWS + 1)):
        yield pd.DataFrame({"x": pd.Series(cells, dtype=object)})
        yield pd.DataFrame({"x": cells})
        yield pa.table({"x": cells})
        yield pl.DataFrame({"x": cells})


@pytest.mark.parametrize("column", COLUMNS)
def test_the_grammars_cases_in_every_kind_of_table(column, save, tmp_path):
    ir = revealing_model(column)
    model = treecc.Model(ir)
    model.save(model_path := tmp_path / "model.json")
    for case in (case for case in CASES if case.column == column):
        for data in holders(case.cell):
            try:
                (answer,) = set(model.predict(data))
            except TreeccError:
                answer = None
            assert answer in allowed(case, ir), (case, type(data))
        if isinstance(case.cell, str):
            result = run_cli("predict", model_path, save(f'id,x\nfirst,"{case.cell}"\n'))
            rows = list(csv.DictReader(io.StringIO(result.stdout)))
            assert (float(rows[0]["prediction"]) if rows else None) in allowed(case, ir), case


@pytest.mark.parametrize(
    ("trained", "given", "is_read"),
    [
        ("%Y-%m-%d", ["7 Mar 2024", "25 Dec 2024"], True),
        ("%Y-%m-%d", ["2024/03/07", "2024/12/25"], True),
        ("%Y-%m-%d", ["03/07/2024", "12/25/2024"], True),
        ("%Y-%m-%d", ["03/07/2024", "12/11/2024"], False),
        ("%Y-%m-%d", ["07/03/24", "25/12/24"], False),
        ("%d/%m/%Y", ["07.03.2024", "25.12.2024"], True),
        ("%d/%m/%Y", ["03-07-2024", "12-25-2024"], False),
        ("%d/%m/%Y", ["03/07/2024", "12/25/2024"], False),
        ("%m/%d/%Y", ["07.03.2024", "11.12.2024"], False),
    ],
)
def test_dates_in_another_format_are_read_only_if_they_cannot_be_misread(
    save, trained, given, is_read
):
    days = pd.to_datetime(["2024-03-20", "2024-06-20"]).strftime(trained)
    model = treecc.train(save(f"day,y\n{days[0]},early\n{days[1]},late\n"), algorithm="cart")
    path = save("day\n" + "\n".join(given) + "\n", "new.csv")
    if is_read:
        assert model.predict(path).tolist() == ["early", "late"]
    else:
        with pytest.raises(TreeccError, match=r"is not a date.*date_format="):
            model.predict(path)


def test_a_category_called_total_is_predicted(save):
    model = treecc.train(save("cover,y\nTotal,p\nPart,q\nTotal,p\nPart,q\n"), algorithm="cart")
    assert model.predict(save("cover\nPart\nPart\nTotal\n", "new.csv")).tolist() == list("qqp")


def test_names_match_in_another_case_or_as_renamed(save, tmp_path):
    model = treecc.train(save("Income,Y\n1,p\n2,q\n"), algorithm="cart")
    model.save(model_path := tmp_path / "model.json")
    assert model.predict({"INCOME": [2, 1]}).tolist() == ["q", "p"]
    assert model.predict({"INCOME": [2], "Income": [1]}).tolist() == ["p"]
    assert model.evaluate({"INCOME": [2, 1], "y": ["Q", "p"]}).accuracy == 1
    with pytest.raises(TreeccError, match="lacks the column 'Income'"):
        model.predict({"INCOME": [2], "income": [1]})
    assert model.predict({"pay": [2], "Income": [1]}, rename={"Income": "pay"}).tolist() == ["q"]
    with pytest.raises(TreeccError, match="did you mean 'pay'"):
        model.predict({"pay": [2]}, rename={"Income": "pays"})
    path = save("pay,truth\n2,q\n", "new.csv")
    renames = ["--rename", "Income=pay", "--rename", "Y=truth"]
    assert run_cli("predict", model_path, path, *renames).stdout == "pay,truth,prediction\n2,q,q\n"
    assert json.loads(run_cli("evaluate", model_path, path, "--json", *renames).stdout)["rows"] == 1


def test_numbered_columns_are_an_arrays():
    model = treecc.train([[1, "p"], [2, "q"]], names=["x0", "y"], algorithm="cart")
    assert model.predict(pd.DataFrame({10: [2, 1]})).tolist() == ["q", "p"]


@pytest.mark.parametrize("method", ["predict", "predict_proba", "explain", "evaluate"])
def test_only_values_that_are_really_unseen_are_reported(method, caplog):
    model = treecc.train({"plan": ["two years", "monthly"], "y": ["p", "q"]}, algorithm="id3")
    with caplog.at_level(logging.WARNING, "treecc"):
        getattr(model, method)({"plan": ["Two Years", "weekly", None, "daily"], "y": list("pqpq")})
    assert caplog.messages == [
        "Column 'plan' has a value that training never saw, such as 'weekly', in 2 rows."
    ]
