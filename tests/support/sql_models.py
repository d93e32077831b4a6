"""Small hand-made models, and running their SQL on an engine."""

import math
from functools import partial

import pandas as pd
import pytest

from support import handmade
from support.handmade import branch, entry
from treecc.backends.sql import emit
from treecc.ir import Feature, Kind
from treecc.ir.interpreter import interpret
from treecc.verification.databases import as_answers, loaded, stored_tables
from treecc.verification.reference import Refusal
from treecc.verification.samples import given_samples

INF = math.inf


model_of = partial(handmade.model_of, labels=("high", "low", "missing"))
leaf = partial(handmade.leaf, n_labels=3)
split = partial(handmade.split, n_labels=3)
cut = partial(handmade.cut, n_labels=3)

NUMBERS = [Feature(f"x{n}", Kind.NUMBER) for n in range(5)]
STUMP = model_of(NUMBERS, [cut(0, "x0", 0.5, 1, 2, 1), leaf(1, 1), leaf(2, 0)])


def stumps(feature, threshold):
    """A test of `feature` with each route for missing values, with either side the larger."""
    other = Feature("other", Kind.NUMBER)
    models = []
    for missing in (1, 2, 3):
        for larger in (1, 2):
            nodes = [cut(0, feature.name, threshold, 1, 2, missing), leaf(3 - larger, larger - 1)]
            nodes += [cut(larger, "other", 0.0, 4, 5, 4), leaf(4, 2 - larger), leaf(5, 2)]
            nodes += [leaf(3, 2)] if missing == 3 else []
            models.append(model_of([feature, other], nodes))
    return models


def one_branch_per_value(feature):
    """Regression models in which each category, missing and unseen all give another number."""
    other = Feature("other", Kind.NUMBER)
    tests = [{"categories": (category,)} for category in feature.categories]
    tests += [{"missing": True}, {"unseen": True}]
    branches = tuple(branch(child, **test) for child, test in enumerate(tests, 1))
    models = []
    for larger in (1, len(tests) - 1, len(tests)):
        nodes = [entry(0, (0.0,), feature.name, branches)]
        nodes += [entry(child, (float(child),)) for child, _ in branches if child != larger]
        nodes += [cut(larger, "other", 0.0, 901, 902, 901, n_labels=1)]
        nodes += [entry(901, (float(larger),)), entry(902, (-1.0,))]
        models.append(model_of([feature, other], nodes, labels=()))
    return models


def rows_of(name, cells):
    return [{name: cell, "other": 0.0} for cell in cells]


def answers_on(engine, models, rows, **options):
    """Each model's answers in each way that the engine stores the rows, from one query."""
    features = models[0].features
    everything = model_of(features, [entry(k, (), f.name) for k, f in enumerate(features)])
    (sample,) = given_samples(everything, [pd.DataFrame(rows, dtype=object)], len(rows), False)
    texts = [emit(model, dialect=engine.dialect.name, **options) for model in models]
    for _, positions, columns in stored_tables(everything, sample, engine.dialect):
        with loaded(engine, columns, len(positions)) as evaluate:
            results = evaluate(texts)
        held = [rows[sample.numbers[position] - 1] for position in positions]
        for model, values in zip(models, results, strict=True):
            yield model, held, as_answers(model.output, options.get("returns", "label"), values)


def assert_agree(engine, models, rows, **options):
    checked = 0
    for model, held, found in answers_on(engine, models, rows, **options):
        for position, row in enumerate(held):
            right = interpret(model, row)
            if found.leaves:
                assert found.leaves[position] == right.leaves, row
            elif found.probabilities:
                assert found.probabilities[position] == close_to(list(right.probabilities)), row
            elif model.output.is_classifier:
                assert found.predictions[position] == right.prediction, row
            else:
                assert not isinstance(found.predictions[position], Refusal), row
                assert found.predictions[position] == close_to(right.prediction), row
            checked += 1
    assert checked


def assert_agree_on_cell(engine, models, cases, **options):
    """Each case is a cell in SQL and in Python."""
    texts = [emit(model, dialect=engine.dialect.name, **options) for model in models]
    for cell_in_sql, cell in cases:
        table = f"(SELECT {cell_in_sql} AS x, 0 AS other) AS t"
        selected = ", ".join(f"{text} AS r{n}" for n, text in enumerate(texts))
        (found,) = engine.query(f"SELECT {selected} FROM {table}")
        right = [interpret(model, {"x": cell, "other": 0}).prediction for model in models]
        assert list(found) == right, cell_in_sql


def close_to(numbers):
    return pytest.approx(numbers, rel=1e-9, abs=1e-300)


def balanced_nodes(features, depth, rng, n_labels=0, first=0):
    """A full tree that tests another column at each level, so that no pass can shrink it much."""
    splits, width = 2**depth - 1, n_labels or 1
    nodes = []
    for n in range(splits):
        name = features[first + (n + 1).bit_length() - 1].name
        low, high = 2 * n + 1, 2 * n + 2
        nodes.append(
            cut(n, name, rng.uniform(-1, 1), low, high, rng.choice([low, high]), n_labels=width)
        )
    for n in range(splits, 2 * splits + 1):
        nodes.append(
            leaf(n, rng.randrange(n_labels), n_labels=n_labels)
            if n_labels
            else entry(n, (rng.gauss(0, 1),))
        )
    return nodes
