import logging

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier

import treecc
from support.random_models import SHAPES, random_model, random_rows
from treecc.errors import TreeccError
from treecc.ir.interpreter import interpret
from treecc.tables.records import FEW_ROWS, RecordReader


@pytest.fixture(scope="module")
def numbers():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 900, (3000, 4)).astype(float), columns=list("abcd"))
    labels = (frame.a + frame.b - frame.c + rng.normal(0, 300, 3000)) // 400 % 3
    frame = frame.mask(rng.random(frame.shape) < 0.1)
    fitted = LGBMClassifier(n_estimators=30, max_bin=900, verbose=-1, n_jobs=1).fit(frame, labels)
    return frame, fitted, treecc.import_model(fitted)


def holders(frame):
    yield from (frame, frame[frame.columns[::-1]], frame.astype(np.float32), frame.assign(z="x"))
    yield from (frame.to_numpy(), np.ascontiguousarray(frame), frame.to_numpy(object))
    yield from (frame.to_numpy().tolist(), frame.to_dict("records"))
    yield frame.astype(object).where(frame.notna(), None).to_dict("records")


@pytest.mark.parametrize("n_rows", [1, 2, 7, FEW_ROWS, 3000])
def test_numbers_in_any_holder_get_the_source_librarys_answers(numbers, n_rows):
    frame, fitted, model = numbers
    frame = frame[-n_rows:]
    for data in holders(frame):
        assert model.predict(data).tolist() == fitted.predict(frame).tolist()
        found = model.predict_proba(data)
        np.testing.assert_allclose(found, fitted.predict_proba(frame), 1e-12)
        assert found.index[0] == (frame.index[0] if isinstance(data, pd.DataFrame) else 0)


def test_a_record_is_matched_by_its_names_each_time(numbers):
    frame, fitted, model = numbers
    for record, label in zip(frame[:60].to_dict("records"), fitted.predict(frame), strict=False):
        backwards = dict(reversed(record.items()))
        upper = {name.upper(): cell for name, cell in record.items()}
        assert [model.predict(r)[0] for r in (record, backwards, upper)] == [label] * 3


def test_a_dict_with_a_list_is_still_a_table(numbers):
    assert len(numbers[2].predict({"a": 1, "b": 2, "c": 3, "d": 4, "z": [1, 2, 3]})) == 3


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"a": 1, "b": 2, "c": 3}, "lacks the column 'd'"),
        ({"a": 1, "b": 2, "c": 3, "d": "x"}, "'x' in data row 1 is not a number"),
        ({"a": 1, "b": 2, "c": 3, "d": 10**400}, "is not a number"),
        (np.zeros((1, 3)), "3 columns without names"),
        (np.zeros((500, 3)), "3 columns without names"),
        (pd.DataFrame([range(5)], columns=list("abcda")), "'a' is repeated"),
    ],
)
def test_what_a_table_refuses_is_refused(numbers, data, message):
    with pytest.raises(TreeccError, match=message):
        numbers[2].predict(data)


def test_an_answer_may_be_written_to(numbers):
    model, row = numbers[2], np.zeros((1, 4))
    before = model.predict(row).tolist()
    model.predict(row)[0] = 99
    model.predict_proba(row).columns.name = "changed"
    assert model.predict(row).tolist() == before
    assert model.predict_proba(row).columns.name is None


def test_a_number_that_stands_for_missing_is_not_taken_as_it_is():
    table = pd.DataFrame({"x": [1, 2, 8, 9, -999, -999] * 5, "y": list("aabbbb") * 5})
    model = treecc.train(table, algorithm="cart", missing=["-999"])
    for data in {"x": -999}, np.full((1, 1), -999.0), np.full((500, 1), -999.0):
        assert set(model.predict(data)) == {"b"}


def test_an_unseen_category_is_still_reported(caplog):
    model = treecc.train(pd.DataFrame({"x": list("pq") * 5, "y": list("ab") * 5}), algorithm="id3")
    with caplog.at_level(logging.WARNING, "treecc"):
        model.predict({"x": "r"})
    assert "training never saw, such as 'r'" in caplog.text


@pytest.mark.parametrize("shape", SHAPES)
def test_records_of_every_type_equal_the_interpreter(shape):
    ir = random_model(1, shape, splits=5)
    model, rows = treecc.Model(ir), random_rows(ir, 0, 60)
    reader = RecordReader(ir, ir.tested_features)
    assert any(reader.rows(row) is not None for row in rows)
    expected = [interpret(ir, row).prediction for row in rows]
    assert [model.predict(row)[0] for row in rows] == pytest.approx(expected)
