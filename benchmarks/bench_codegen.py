"""predict.py and the compiler, beside m2cgen, on the same fitted trees."""

import sys
import time
from functools import partial

import m2cgen
import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.tree import DecisionTreeClassifier

import treecc
from harness import Case
from treecc._support.text import counted

N_COLUMNS = 20
N_RECORDS = 20_000


def cases(quick):
    frame, labels = _table(50_000)
    records = frame.head(N_RECORDS).to_dict("records")
    sys.setrecursionlimit(10_000)  # for m2cgen
    for depth in (8,) if quick else (4, 8, 12, None):
        tree = DecisionTreeClassifier(max_depth=depth, random_state=0).fit(frame, labels)
        yield _record_case(tree, frame, records, minimal=False)
        if depth == 8:
            yield _record_case(tree, frame, records, minimal=True)
    booster = LGBMClassifier(n_estimators=10 if quick else 100, verbose=-1).fit(frame, labels)
    yield _record_case(booster, frame, records[: N_RECORDS // 10], minimal=False)
    for n_leaves in (10_000,) if quick else (10_000, 100_000):
        yield from _compile_cases(n_leaves)


def _table(n_rows, noise=0.0):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(n_rows, N_COLUMNS))
    score = values[:, :8].sum(axis=1) + values[:, 8] * values[:, 9] + rng.normal(0, noise, n_rows)
    return pd.DataFrame(values, columns=[f"x{i}" for i in range(N_COLUMNS)]), (score > 0).astype(
        int
    )


def _defined(source, name):
    module = {"__name__": "generated"}
    exec(source, module)
    return module[name]


def _record_case(fitted, frame, records, minimal):
    model = treecc.import_model(fitted)
    ours = _defined(model.compile("python", minimal=minimal), "predict")
    score = _defined(m2cgen.export_to_python(fitted), "score")
    names, classes = list(frame.columns), fitted.classes_.tolist()
    size = f"{model.n_leaves:,} leaves in {counted(len(model.ir.trees), 'tree')}"

    def theirs(record):
        scores = score([record[name] for name in names])
        return classes[scores.index(max(scores))]

    return Case(
        f"{'minimal ' * minimal}predict.py, {len(records):,} dicts, {size}",
        lambda: [ours(record) for record in records],
        {"m2cgen": lambda: [theirs(record) for record in records]},
        repeats=15,
        remark=lambda a, b: f"{sum(x != y for x, y in zip(a, b, strict=True))} labels differ",
    )


def _compile_cases(n_leaves):
    # Noisy labels grow the tree to size on few rows.
    tree = DecisionTreeClassifier(max_leaf_nodes=n_leaves, max_features=2, random_state=0)
    tree.fit(*_table(5 * n_leaves, noise=10))
    peer = {"m2cgen": partial(m2cgen.export_to_python, tree)}
    name = f"Compiling {tree.get_n_leaves():,} leaves to Python"

    model = treecc.import_model(tree)
    start = time.perf_counter()
    n_nodes = len(model.trees[0])
    graph = f"the graph of {n_nodes:,} nodes took {time.perf_counter() - start:.2f} s more"
    yield Case(name, partial(model.compile, "python"), peer, remark=lambda *_: graph)
    yield Case(
        f"{name}, with the import and the graph",
        lambda: treecc.import_model(tree).compile("python"),
        peer,
    )
    if n_leaves == 10_000:
        for target in ("javascript", "c", "java", "go"):
            export = getattr(m2cgen, f"export_to_{target}")
            yield Case(
                f"Compiling {tree.get_n_leaves():,} leaves to {target}",
                partial(model.compile, target),
                {"m2cgen": partial(export, tree)},
            )
