"""Tables to train other libraries on, and the comparison of an imported model with its source."""

import math
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from support import encode_columns
from treecc.backends import compile_model
from treecc.importers import import_model
from treecc.ir.interpreter import trace
from treecc.ir.validation import validate
from treecc.ir.valueset import thresholds
from treecc.runtime.predictor import Predictor

NUMBERS = ["age", "income", "visits"]
TEXTS = ["city", "plan"]


def customers(*, missing=True, n_rows=400):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "age": rng.normal(40, 12, n_rows).round(1),
            "income": rng.lognormal(8, 1, n_rows) - 3000,
            "visits": rng.integers(-2, 4, n_rows).astype(float),
            "city": rng.choice(
                ["Bern", "O'Fallon", "Oslo", "Rome", "Ulm"], n_rows, p=[0.4, 0.2, 0.3, 0.05, 0.05]
            ),
            "plan": rng.choice(["basic", "plus", "pro"], n_rows),
            "zone": rng.choice([0, 1, 2, 7, 40], n_rows).astype(float),
        }
    )
    signal = (
        (frame.age - 40) / 12
        + np.sign(frame.income)
        + 1.5 * (frame.visits == 0)
        + 2 * frame.city.isin(["Oslo", "Ulm"])
        - (frame.plan == "plus")
        + 1.5 * frame.zone.isin([1, 7])
    )
    if missing:
        for name in frame.columns.drop("income"):
            gaps = rng.random(n_rows) < 0.1
            frame[name] = frame[name].mask(gaps)
            signal += gaps * rng.choice([-3, 3])
    return frame, signal.to_numpy() + rng.normal(0, 0.3, n_rows)


def target_for(task, signal):
    if task == "binary":
        return (signal > np.median(signal)).astype(int)
    if task == "multiclass":
        return np.digitize(signal, np.quantile(signal, [0.3, 0.7]))
    return np.exp(signal / 4)


def hard_rows(model, frame, *, missing=True, unseen=True, rejected=()):
    """Some of the frame's rows, and variants that sit on, and just past, the tests they meet."""
    plain = frame.head(60).to_dict("records")
    variants = {}
    for row in plain:
        for number, tree in enumerate(model.trees):
            for step in trace(model, tree, row)[1]:
                variants.setdefault((number, step.node.id), (row, tree, step.node))
    rows = list(plain)
    for row, tree, node in variants.values():
        feature = model.feature_named[node.feature]
        tops = [top for top in thresholds(tree.branches(node)) if abs(top) < 1e30]
        cells = [*tops, *(math.nextafter(top, math.inf) for top in tops)]
        cells = [cell for cell in cells if abs(cell) > 1e-300]  # a scaler would round it to 0
        cells = [cell for cell in cells if cell not in rejected]
        if feature.is_ordered:
            cells.append(0.0)
        elif unseen:
            cells += ["never seen"] if feature.value_type == "text" else [-3, 99]
        rows += [row | {feature.name: cell} for cell in cells + [np.nan] * missing]
    rows = pd.DataFrame(rows)
    for name in frame.select_dtypes("category"):
        known = frame[name].cat.categories
        rows[name] = pd.Categorical(rows[name], known.union(rows[name].dropna().unique()))
    return rows


def assert_close(found, expected, float32=False):
    np.testing.assert_allclose(found, expected, *((2e-6, 1e-6) if float32 else (1e-12, 1e-12)))


def answers(model, rows):
    """The predictions and, for a classifier, the probabilities."""
    predictor = Predictor(model)
    table = encode_columns(rows, model.tested_features), len(rows)
    probabilities = predictor.probabilities(*table) if model.output.is_classifier else None
    return predictor.predictions(*table), probabilities


def assert_same_answers(fitted, frame, *, source=None, like=None, **kinds_of_row):
    """Import `fitted` (or `source`, its file) and compare on hard rows. Gives the model."""
    model = import_model(fitted if source is None else source, like=like)
    validate(model)
    rows = hard_rows(model, frame, **kinds_of_row)
    predictions, probabilities = answers(model, rows)
    float32 = model.origin.algorithm == "XGBoost"
    if hasattr(fitted, "predict_proba"):
        assert predictions.tolist() == np.ravel(fitted.predict(rows)).tolist()
        np.testing.assert_allclose(
            probabilities, fitted.predict_proba(rows), rtol=0, atol=1e-6 if float32 else 1e-12
        )
    else:
        assert_close(predictions, fitted.predict(rows), float32)
    return model


def assert_same_in_python_and_sql(fitted, frame, *, like=None, **kinds_of_row):
    """As `assert_same_answers`, and the generated code gives the library's answers too."""
    model = assert_same_answers(fitted, frame, like=like, **kinds_of_row)
    rows = hard_rows(model, frame, **kinds_of_row)
    expected = np.ravel(fitted.predict(rows)).tolist()
    if not model.output.is_classifier:
        expected = pytest.approx(
            expected, 1e-5 if model.origin.algorithm == "XGBoost" else 1e-9, 1e-6
        )
    program = {"__name__": "generated"}
    exec(compile_model(model, "python"), program)
    assert [program["predict"](row) for row in rows.to_dict("records")] == expected
    with closing(sqlite3.connect(":memory:")) as database:
        rows.to_sql("t", database)
        query = f"SELECT {compile_model(model, 'sql', dialect='sqlite')} FROM t"
        assert [answer for (answer,) in database.execute(query)] == expected
    return model
