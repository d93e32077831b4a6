"""Forests beside scikit-learn's, and boosting beside LightGBM, on all cores."""

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import treecc
from harness import Case
from inputs import REGRESSION_TABLES, open_tables, planted, synthetic

FOLDS = 5
EQUAL_WITHIN = 0.001
PEERS = {"forest": "scikit-learn", "boosting": "LightGBM"}


class Trial:
    """Training on four fifths of a table, and scoring on the rest."""

    def __init__(self, table, is_regression, fold=0):
        self._is_regression = is_regression
        self._held_out = np.random.default_rng(0).permutation(len(table)) % FOLDS == fold
        self._table, self._rows = table, table[~self._held_out]
        # The peers' encoding is made once, outside their time; treecc's is inside its own.
        inputs = table.iloc[:, :-1].set_axis(range(table.shape[1] - 1), axis=1).add_prefix("f")
        self._inputs = inputs.astype(
            dict.fromkeys(inputs.select_dtypes(exclude="number"), "category")
        )

    def ours(self, algorithm, **options):
        task = "regression" if self._is_regression else "classification"

        def job():
            model = treecc.train(self._rows, algorithm=algorithm, task=task, **options)
            return lambda: self._score(model.predict(self._table[self._held_out]))

        return job

    def peer(self, algorithm):
        if algorithm == "forest":
            kind = RandomForestRegressor if self._is_regression else RandomForestClassifier
            inputs, options = pd.get_dummies(self._inputs), {}
        else:
            kind = LGBMRegressor if self._is_regression else LGBMClassifier
            inputs, options = self._inputs, {"verbose": -1}
        rows, target = inputs[~self._held_out], self._rows.iloc[:, -1]

        def job():
            model = kind(random_state=0, n_jobs=-1, **options).fit(rows, target)
            return lambda: self._score(model.predict(inputs[self._held_out]))

        return job

    def case(self, name, algorithm, repeats, **options):
        return Case(
            f"{algorithm}, {name}",
            self.ours(algorithm, **options),
            {PEERS[algorithm]: self.peer(algorithm)},
            repeats,
            lambda ours, peer: f"score {ours():.4f} against {peer():.4f}",
        )

    def trees_for_an_equal_score(self):
        wanted, trees = self.peer("boosting")()() - EQUAL_WITHIN, 10
        while trees < 150 and self.ours("boosting", trees=trees)()() < wanted:
            trees += trees // 3
        return trees

    def _score(self, predicted):
        truth = self._table.iloc[:, -1].to_numpy()[self._held_out]
        if self._is_regression:
            return 1 - np.mean((np.asarray(predicted) - truth) ** 2) / truth.var()
        return np.mean(np.asarray(predicted) == truth)


def cases(quick):
    tables = {name: t for name, t in open_tables().items() if not quick or len(t) <= 1_000}
    for algorithm in PEERS:
        for name, table in tables.items():
            repeats = 1 if quick or len(table) > 10_000 else 3
            yield Trial(table, name in REGRESSION_TABLES).case(name, algorithm, repeats)
    n_rows = 5_000 if quick else 50_000
    yield Trial(planted(n_rows, 10, 10), False).case(f"{n_rows:,} planted rows", "forest", 1)
    n_rows = 5_000 if quick else 500_000
    for name, generate in (("planted", planted), ("smooth", synthetic)):
        trial = Trial(generate(n_rows, 10, 10), False)
        trees = trial.trees_for_an_equal_score()
        yield trial.case(f"{n_rows:,} {name} rows", "boosting", 1)
        yield trial.case(f"the same, {trees} trees for an equal score", "boosting", 1, trees=trees)
    if not quick:
        yield from _mean_scores(tables)


def _mean_scores(tables):
    for algorithm, peer in PEERS.items():
        for is_regression, measure in ((False, "accuracy"), (True, "R²")):
            scores = [
                (trial.ours(algorithm)()(), trial.peer(algorithm)()())
                for name, table in tables.items()
                if (name in REGRESSION_TABLES) == is_regression
                for trial in (Trial(table, is_regression, fold) for fold in range(FOLDS))
            ]
            if scores:
                ours, theirs = np.mean(scores, axis=0)
                yield f"- {algorithm}, mean {measure}: {ours:.4f} against {peer}'s {theirs:.4f}"
