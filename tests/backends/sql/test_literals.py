"""Names, text and numbers that break other exporters."""

import random
from dataclasses import replace
from itertools import pairwise

import pytest

from support.random_models import AWKWARD_TEXT
from support.sql_models import assert_agree, cut, leaf, model_of, one_branch_per_value, rows_of
from treecc.backends.sql import emit, literals
from treecc.backends.sql.dialects import DIALECTS
from treecc.errors import TreeccError
from treecc.ir import Feature, Kind

X = Feature("x", Kind.NUMBER)
TEXTS = (*AWKWARD_TEXT, "á", "${x}", "a\r\nb", "\\", "'", "--", "/*", "🌳", "%s", ":a", "?", "\t")


def test_text_categories(engine):
    feature = Feature("x", Kind.CATEGORY, tuple(sorted(TEXTS)))
    cells = [*TEXTS, None, "", " ", "a  ", "ZÜRICH", "new"]
    assert_agree(engine, one_branch_per_value(feature), rows_of("x", cells))


def test_labels(engine):
    label_sets = [(10, 30), ("01", "1"), (False, True), (0.1, 1 / 3), (-(2**62), 2**62 + 1)]
    label_sets += pairwise(TEXTS)
    nodes = [cut(0, "x", 0.0, 1, 2, n_labels=2), leaf(1, 0, n_labels=2), leaf(2, 1, n_labels=2)]
    models = [model_of([X], nodes, labels=labels) for labels in label_sets]
    assert_agree(engine, models, [{"x": -1.0}, {"x": 1.0}])


def test_column_names(engine):
    names = ["O'Brien", '6"', "a\\b", "{{x}}", "50%", "Zürich", "纹理", "select", "a b", "a_b"]
    names += ["x\ny", "a`b", "a.b", "[a]", "true", "score_0", "stage_1", "?", ":a", "%(a)s"]
    features = [Feature(name, Kind.NUMBER) for name in names]
    models = [
        model_of(features, [cut(0, name, 0.5, 1, 2, 3), leaf(1, 1), leaf(2, 0), leaf(3, 2)])
        for name in names
    ]
    forest = replace(models[0], trees=tuple(model.trees[0] for model in models[-6:-3]))
    rng = random.Random(0)
    rows = [{name: rng.choice([0.0, 1.0, None]) for name in names} for _ in range(20)]
    assert_agree(engine, [*models, forest], rows)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_names_that_differ_only_by_case(dialect):
    features = [Feature("age", Kind.NUMBER), Feature("Age", Kind.NUMBER)]
    model = model_of(features, [cut(0, "Age", 0.5, 1, 2, 1), leaf(1, 1), leaf(2, 0)])
    if dialect in ("postgres", "snowflake", "clickhouse"):
        assert "Age" in emit(model, dialect=dialect)
        return
    with pytest.raises(TreeccError, match=r"ignores case.*'Age' from 'age'.*use columns="):
        emit(model, dialect=dialect)
    assert "age2" in emit(model, dialect=dialect, columns={"Age": "age2"})


@pytest.mark.parametrize(
    ("dialect", "names", "limit"),
    [
        ("postgres", ["é" * 32 + "a", "é" * 32 + "b"], "63 bytes"),
        ("mysql", ["x" * 65], "64 characters"),
        ("mysql", ["🌳"], "no emoji"),
        ("spark", ["${x}"], "replaced by a setting"),
        ("sqlite", ["a\0"], "cannot be a name"),
    ],
)
def test_names_past_a_limit_are_refused(dialect, names, limit):
    features = [Feature(name, Kind.NUMBER) for name in names]
    model = model_of(features, [cut(0, names[0], 0.5, 1, 2, 1), leaf(1, 1), leaf(2, 0)])
    with pytest.raises(TreeccError, match=limit):
        emit(model, dialect=dialect)


def test_literals_read_back_exactly(engine):
    rng = random.Random(0)
    numbers = [82025.4451802607, 5e-324, 1.7976931348623157e308]
    numbers += [rng.uniform(-1, 1) * 10 ** rng.randint(-300, 300) for _ in range(200)]
    numbers += [round(rng.uniform(0, 1e5), rng.randint(1, 12)) for _ in range(400)]
    dialect = engine.dialect
    written = [dialect.numbers.result.format(f"({literals.number(dialect, n)})") for n in numbers]
    assert list(engine.query(f"SELECT {', '.join(written)}")[0]) == numbers
