"""One tree, from a DataFrame to a finished model, on all cores.

Accuracy is measured on further rows from the same generator.
"""

import time
from functools import partial

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treecc
from harness import Case
from inputs import REGRESSION_TABLES, open_tables, planted, synthetic

DEPTH = 12
HELD_OUT = 50_000
CART = {"algorithm": "cart", "max_depth": DEPTH}


def lightgbm_tree(table):
    settings = {"objective": "binary", "max_depth": DEPTH, "num_leaves": 2**DEPTH, "verbose": -1}
    rows = lightgbm.Dataset(table.iloc[:, :-1], table.label.cat.codes)
    return lightgbm.train(settings | {"learning_rate": 1}, rows, 1)


def xgboost_tree(table):
    rows = xgboost.QuantileDMatrix(
        table.iloc[:, :-1], table.label.cat.codes, enable_categorical=True
    )
    return xgboost.train({"objective": "binary:logistic", "max_depth": DEPTH, "eta": 1}, rows, 1)


def sklearn_tree(table, regression=False, **settings):
    tree = DecisionTreeRegressor if regression else DecisionTreeClassifier
    encoded = pd.get_dummies(table.iloc[:, :-1])
    return tree(random_state=0, **settings).fit(encoded, table.iloc[:, -1])


def accuracy(model, table):
    features, labels = table.iloc[:, :-1], table.label
    if isinstance(model, xgboost.Booster):
        return np.mean((model.inplace_predict(features) > 0.5) == labels.cat.codes)
    if isinstance(model, lightgbm.Booster):
        return np.mean((model.predict(features) > 0.5) == labels.cat.codes)
    encoded = features if isinstance(model, treecc.Model) else pd.get_dummies(features)
    return np.mean(model.predict(encoded) == labels.to_numpy())


def held_out_case(name, table, options, peers, repeats=3):
    training, rest = table[HELD_OUT:], table[:HELD_OUT]
    return Case(
        f"{name}, {len(training):,} × {table.shape[1] - 1}",
        partial(treecc.train, training, **options),
        {peer: partial(fit, training) for peer, fit in peers.items()},
        repeats,
        lambda ours, theirs: f"accuracy {accuracy(ours, rest):.4f}, {accuracy(theirs, rest):.4f}",
    )


BOOSTERS = {"LightGBM": lightgbm_tree, "XGBoost": xgboost_tree}


def large_cases(quick):
    for rows in (1_000,) if quick else (1_000, 10_000, 100_000, 10_000_000):
        table = synthetic(rows + HELD_OUT, 0, 20)
        yield held_out_case("cart, numeric", table, CART, BOOSTERS, repeats=2)
    if quick:
        return
    n_rows = 1_000_000 + HELD_OUT
    shapes = {
        "five columns": partial(synthetic, n_rows, 2, 3),
        "wide": partial(synthetic, 50_000 + HELD_OUT, 0, 1000),
        "2,000 categories": partial(synthetic, n_rows, 5, 15, categories=2000),
        "20% missing": partial(synthetic, n_rows, 10, 10, missing=0.2),
    }
    for name, make in shapes.items():
        yield held_out_case(f"cart, {name}", make(), CART, BOOSTERS, repeats=2)
    plain = {"scikit-learn": partial(sklearn_tree, max_depth=DEPTH)}
    table = synthetic(200_000 + HELD_OUT, 10, 10, text=True)
    yield held_out_case("cart, text columns", table, CART, plain, repeats=1)
    table = synthetic(200_000 + HELD_OUT, 0, 20, classes=100)
    yield held_out_case("cart, 100 classes", table, CART, plain, repeats=1)
    unlimited = {"scikit-learn": partial(sklearn_tree, criterion="entropy")}
    table = planted(n_rows, 0, 20)
    yield held_out_case("id3, unlimited depth", table, {"algorithm": "id3"}, unlimited, 1)
    yield held_out_case("c45", table, {"algorithm": "c45"}, unlimited, 1)
    numbers = table.assign(label=table.label.cat.codes + table.iloc[:, 0])[HELD_OUT:]
    for depth in (DEPTH, None):
        yield Case(
            f"cart, regression of depth {depth or 'unlimited'}, {len(numbers):,} × 20",
            partial(treecc.train, numbers, algorithm="cart", max_depth=depth),
            {"scikit-learn": partial(sklearn_tree, numbers, regression=True, max_depth=depth)},
            repeats=1,
        )


def public_table_cases():
    for name, table in open_tables().items():
        regression = name in REGRESSION_TABLES
        settings = {"regression": True} if regression else {"criterion": "entropy"}
        task = "regression" if regression else "classification"
        for algorithm in ("cart",) if regression else ("id3", "c45"):
            yield Case(
                f"{algorithm}, {name}",
                partial(treecc.train, table, algorithm=algorithm, task=task),
                {"scikit-learn": partial(sklearn_tree, table, **settings)},
                repeats=7,
            )


def graph_cost(quick):
    model = treecc.train(synthetic(20_000 if quick else 300_000, 0, 20), algorithm="cart")
    start = time.perf_counter()
    n_nodes = len(model.trees[0])
    seconds = time.perf_counter() - start
    return f"\nBuilding a graph of {n_nodes:,} nodes took {seconds / n_nodes * 1e6:.1f} µs a node."


def cases(quick):
    treecc.train(synthetic(100_000, 1, 1), algorithm="cart")  # compiles, if need be
    yield from large_cases(quick)
    yield from public_table_cases()
    yield graph_cost(quick)
