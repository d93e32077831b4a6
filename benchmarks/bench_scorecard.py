"""A scorecard beside FIGS, optbinning's scorecard, an EBM and LightGBM, by 5-fold cross-validation.

The tables are those of the accuracy benchmark that have two classes or a number. A cell gives the
AUC or R², the number of splits, and the processor time of one training, on one thread. FIGS may
make 32 splits, as the card may; the others have their defaults. optbinning takes part if it is
installed: it needs an older protobuf than treecc's lock file has.
"""

import importlib.util
import logging
import time
import warnings
from typing import NamedTuple

import imodels
import lightgbm
import numpy as np
import pandas as pd
from interpret import glassbox
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score

import treecc
from bench_accuracy import table_sets
from harness import Case
from inputs import synthetic

_FOLDS, _MAX_SPLITS = 5, 32


class Result(NamedTuple):
    score: float
    splits: float
    seconds: float


def cases(quick):
    logging.getLogger("treecc").setLevel(logging.ERROR)  # every fold would repeat its notes
    if quick:
        yield from compared({"synthetic": synthetic(200, 1, 2, text=True)}, is_regression=False)
    else:
        for title, tables, is_regression in table_sets():
            kept = {
                name: table
                for name, table in tables.items()
                if is_regression or table.iloc[:, -1].nunique() == 2
            }
            if kept and title.startswith(("Business", "Unseen tables from R")):
                yield f"{title}:\n"
                yield from compared(kept, is_regression)

    table = synthetic(10_000 if quick else 1_000_000, 5, 15)
    inputs, target = table.iloc[:, :-1], table.iloc[:, -1]
    yield Case(
        f"{len(table):,} rows of 20 columns",
        lambda: treecc.train(table, algorithm="scorecard"),
        {"LightGBM": lambda: lightgbm.LGBMClassifier(verbose=-1).fit(inputs, target)},
    )


def compared(tables, is_regression, learners=None):
    """Yield the lines of a Markdown table, with a row for each table and one for their means."""
    learners = learners or installed_learners()
    rows = {
        name: [_cross_validate(learn, table, is_regression) for learn in learners.values()]
        for name, table in tables.items()
    }
    rows["**mean**"] = [_mean(results) for results in zip(*rows.values(), strict=True)]
    measure = "R²" if is_regression else "AUC"
    yield f"| {measure}, splits, time | {' | '.join(learners)} | times faster than FIGS |"
    yield f"|---|{'--:|' * (len(learners) + 1)}"
    for name, results in rows.items():
        cells = [
            f"{own.score:.4f}, {own.splits:,.0f}, {own.seconds * 1000:,.0f} ms" for own in results
        ]
        yield f"| {name} | {' | '.join(cells)} | {results[1].seconds / results[0].seconds:.1f} |"
    yield ""


def installed_learners():
    learners = {"treecc": _treecc, "FIGS": _figs, "EBM": _ebm, "LightGBM": _lightgbm}
    if importlib.util.find_spec("optbinning"):
        learners["optbinning"] = _optbinning
    return learners


def _mean(results):
    """Average one learner's results over the tables, taking the geometric mean of the times."""
    seconds = np.exp(np.mean([np.log(result.seconds) for result in results]))
    return Result(*np.mean(results, axis=0))._replace(seconds=seconds)


def _cross_validate(learn, table, is_regression):
    inputs, target = table.iloc[:, :-1], table.iloc[:, -1].to_numpy()
    if not is_regression:
        target = pd.factorize(target, sort=True)[0]
    folds = np.random.default_rng(0).permutation(len(table)) % _FOLDS
    results = []
    with warnings.catch_warnings(action="ignore"):
        fit = learn(inputs, target, is_regression)
        if learn in (_treecc, _figs):
            fit(folds == 0)  # imports and compiled kernels do not count as time
        for held in (folds == fold for fold in range(_FOLDS)):
            start = time.process_time()
            predict, splits = fit(~held)
            seconds = time.process_time() - start
            score = (r2_score if is_regression else roc_auc_score)(target[held], predict(held))
            results.append((score, splits, seconds))
    return Result(*np.mean(results, axis=0))


# A learner prepares a table and gives `fit(rows)`. That gives `predict(rows)`, which is the number
# or the probability of the second label, and the model's number of splits.


def _treecc(inputs, target, is_regression):
    table = inputs.assign(outcome_=target)
    task = "regression" if is_regression else "classification"

    def fit(rows):
        model = treecc.train(table[rows], task=task, algorithm="scorecard", threads=1)
        return _predictor(model, inputs, is_regression), model.n_leaves - len(model.trees)

    return fit


def _figs(inputs, target, is_regression):
    cells = pd.get_dummies(inputs, dtype=float)
    cells = cells.fillna(cells.median()).to_numpy()
    learner = imodels.FIGSRegressor if is_regression else imodels.FIGSClassifier

    def fit(rows):
        model = learner(max_rules=_MAX_SPLITS).fit(cells[rows], target[rows])
        return _predictor(model, cells, is_regression), model.complexity_

    return fit


def _ebm(inputs, target, is_regression):
    learner = glassbox.ExplainableBoostingClassifier
    if is_regression:
        learner = glassbox.ExplainableBoostingRegressor
    cells = inputs.astype(dict.fromkeys(_text_columns(inputs), object))

    def fit(rows):
        model = learner(n_jobs=1).fit(cells[rows], target[rows])
        # A term is a table of scores, and each further distinct score takes a split to reach.
        splits = sum(len(np.unique(scores)) - 1 for scores in model.term_scores_)
        return _predictor(model, cells, is_regression), splits

    return fit


def _lightgbm(inputs, target, is_regression):
    cells = inputs.astype(dict.fromkeys(_text_columns(inputs), "category"))
    cells.columns = range(cells.shape[1])
    learner = lightgbm.LGBMRegressor if is_regression else lightgbm.LGBMClassifier

    def fit(rows):
        model = learner(verbose=-1, n_jobs=1).fit(cells[rows], target[rows])
        splits = model.feature_importances_.sum()  # by default these count splits
        return _predictor(model, cells, is_regression), splits

    return fit


def _optbinning(inputs, target, is_regression):
    import optbinning

    texts = _text_columns(inputs)
    cells = inputs.astype(dict.fromkeys(texts, object))
    if is_regression:
        target = target + 1e-6  # it would take whole numbers for classes

    def fit(rows):
        binning = optbinning.BinningProcess(list(cells), categorical_variables=texts)
        estimator = LinearRegression() if is_regression else LogisticRegression()
        model = optbinning.Scorecard(binning, estimator)
        model.fit(cells[rows], target[rows])
        splits = (model.binning_process_.summary()["n_bins"] - 1).sum()
        return _predictor(model, cells, is_regression), splits

    return fit


def _text_columns(inputs):
    return list(inputs.select_dtypes(exclude="number"))


def _predictor(model, cells, is_regression):
    if is_regression:
        return lambda rows: model.predict(cells[rows])
    return lambda rows: np.asarray(model.predict_proba(cells[rows]))[:, 1]
