"""The numpy module on a frame, beside scikit-learn and beside a loop over predict.py."""

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier

import treecc
from bench_predict import TRAINING_ROWS, numbers
from harness import Case


def cases(quick):
    frame, signal = numbers(100_000 if quick else 1_000_000, 20)
    labels = (signal > 0).astype(int)
    for n_leaves in (6, 32):
        yield _beside_scikit_learn(f"{n_leaves} leaves", _tree(n_leaves), frame, labels)
    narrow = frame.iloc[:, :4]
    yield _beside_scikit_learn("32 leaves on 4 columns", _tree(32), narrow, labels)

    text = narrow.assign(x3="v" + pd.cut(narrow.x3, 8, labels=False).astype(str))
    encoder = make_column_transformer((OrdinalEncoder(), ["x3"]), remainder="passthrough")
    pipeline = make_pipeline(encoder, _tree(32))
    yield _beside_scikit_learn("32 leaves, one column of text", pipeline, text, labels)

    booster = LGBMClassifier(verbose=-1).fit(frame[:TRAINING_ROWS], labels[:TRAINING_ROWS])
    model = treecc.import_model(booster)
    whole, one_row = _predict(model, "numpy"), _predict(model, "python")
    some = frame.head(len(frame) // 10)
    records = some.to_dict("records")
    yield Case(
        f"numpy module, {len(some):,} rows, 100 boosted trees",
        lambda: whole(some),
        {"predict.py in a loop": lambda: [one_row(record) for record in records]},
        remark=_differences,
    )


def _tree(n_leaves):
    return DecisionTreeClassifier(max_leaf_nodes=n_leaves, random_state=0)


def _predict(model, target):
    module = {"__name__": "generated"}
    exec(model.compile(target), module)
    return module["predict"]


def _differences(ours, theirs):
    return f"{np.count_nonzero(ours != theirs)} rows differ"


def _beside_scikit_learn(name, estimator, frame, labels):
    estimator.fit(frame[:TRAINING_ROWS], labels[:TRAINING_ROWS])
    predict = _predict(treecc.import_model(estimator), "numpy")
    return Case(
        f"numpy module, {len(frame):,} rows, {name}",
        lambda: predict(frame),
        {"scikit-learn": lambda: estimator.predict(frame)},
        repeats=7,
        remark=_differences,
    )
