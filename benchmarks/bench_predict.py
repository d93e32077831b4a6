"""`model.predict` beside the library that trained the same tree or forest, on all cores."""

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treecc
from harness import Case

TRAINING_ROWS = 30_000


def numbers(n_rows, n_columns):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({f"x{k}": rng.normal(size=n_rows) for k in range(n_columns)})
    signal = frame.x0 * frame.x1 + np.sin(2 * frame.x2) + frame.x3 + rng.normal(size=n_rows) / 2
    return frame, signal.to_numpy()


def case(name, estimator, frame, target, *, peer="scikit-learn", repeats=5):
    estimator.fit(frame[:TRAINING_ROWS], target[:TRAINING_ROWS])
    model = treecc.import_model(estimator)

    def remark(ours, theirs):
        return f"{model.n_leaves:,} leaves, {np.count_nonzero(ours != theirs)} rows differ"

    return Case(
        f"predict {len(frame):,} rows: {name}",
        lambda: model.predict(frame),
        {peer: lambda: estimator.predict(frame)},
        repeats=repeats,
        remark=remark,
    )


def tree(**settings):
    return DecisionTreeClassifier(random_state=0, **settings)


def cases(quick):
    n_rows, n_trees = (100_000, 10) if quick else (1_000_000, 50)
    frame, signal = numbers(n_rows, 20)
    labels = (signal > 0).astype(int)
    yield case("tree of depth 4", tree(max_depth=4), frame, labels)
    yield case("tree of unlimited depth", tree(), frame, labels)
    yield case("100 classes", tree(max_depth=12), frame, (signal * 15).astype(int) % 100)
    yield case("regression tree", DecisionTreeRegressor(random_state=0), frame, signal)
    gappy = frame.mask(frame.shift(1) > 1.3)
    yield case("10% missing", tree(max_depth=12), gappy, labels)
    del gappy

    text = frame.iloc[:, :10].copy()
    for name in text.columns[::2]:
        text[name] = "v" + (text[name] * 5).round().clip(-10, 10).astype(int).astype(str)
    encoder = make_column_transformer(
        (OrdinalEncoder(), text.columns[::2]), remainder="passthrough"
    )
    yield case(
        "5 text columns", make_pipeline(encoder, tree(max_depth=12)), text, labels, repeats=2
    )
    del text

    for depth in (10, None):
        forest = RandomForestClassifier(n_trees, max_depth=depth, n_jobs=-1, random_state=0)
        name = f"forest of {n_trees}, depth {depth or 'unlimited'}"
        yield case(name, forest, frame, labels, repeats=2)
    boosted = LGBMClassifier(n_estimators=n_trees, verbose=-1)
    yield case(f"{n_trees} boosted trees", boosted, frame, labels, peer="LightGBM", repeats=2)
