"""Seeded random models, and models that reach the engines' limits on nesting and size."""

import random
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sqlglot

import treecc
from support.grammar_cases import COLUMNS, revealing_model
from support.handmade import branch, entry
from support.random_models import HEADERS, SHAPES, random_model, random_rows
from support.sql_models import assert_agree, balanced_nodes, cut, leaf, model_of, split
from treecc.backends.sql import emit
from treecc.backends.sql.dialects import DIALECTS
from treecc.backends.sql.schema import Storage, TableColumn
from treecc.backends.sql.syntax import Limits
from treecc.errors import TreeccError
from treecc.ir import (
    Combine,
    Feature,
    Kind,
    Link,
    ModelIR,
    Output,
    ParseOptions,
    Task,
    Tree,
)
from treecc.verification.databases import Spark, embedded
from treecc.verification.verifier import verify_model

NOT_RUN = {"sqlserver": "tsql", "snowflake": "snowflake"}
X = Feature("x", Kind.NUMBER)
NUMBERS = tuple(Feature(f"x{n}", Kind.NUMBER) for n in range(17))


def number_rows(count):
    rng = random.Random(0)
    cells = [None, *(step / 8 for step in range(-8, 9))]
    return [{feature.name: rng.choice(cells) for feature in NUMBERS} for _ in range(count)]


def case_nesting(text):
    """SQL Server counts IIF, COALESCE and NULLIF too, as it rewrites them to CASE."""
    open_levels, deepest = [], 0
    for token in re.findall(
        r"\[[^]]*]|'[^']*'|\b(CASE|END|IIF\(|COALESCE\(|NULLIF\()|([()])", text
    ):
        word = "".join(token)
        if word in ("END", ")"):
            open_levels.pop()
        elif word:
            open_levels.append(word != "(")
            deepest = max(deepest, sum(open_levels))
    return deepest


def lower_limit(monkeypatch, dialect, models, **limit):
    """So far that the models reach it."""
    before = [emit(model, dialect=dialect.name) for model in models]
    monkeypatch.setitem(DIALECTS, dialect.name, replace(dialect, limits=Limits(**limit)))
    assert [emit(model, dialect=dialect.name) for model in models] != before


def test_predictions(engine):
    models = [random_model(seed, shape) for seed in range(2) for shape in SHAPES]
    models += [random_model(seed, splits=30) for seed in range(2, 14)]
    assert_agree(engine, models, random_rows(models[0], 1, 150))


def test_every_link_and_decision(engine):
    models = [random_model(seed, shape, 5) for seed, shape in enumerate(HEADERS)]
    assert_agree(engine, models, random_rows(models[0], 1, 80))


def test_expm1_keeps_its_digits_near_zero(engine):
    output = Output("y", Task.REGRESSION, combine=Combine.SUM, link=Link.EXPM1)
    scores = (1e-12, -9e-6, 2e-5, -800.0, 3.0)
    models = [ModelIR((X,), output, (Tree([entry(0, (score,))], (X,)),)) for score in scores]
    assert_agree(engine, models, [{"x": 0.0}])


def test_probabilities(engine):
    shapes = ("tree", "forest", "sigmoid", "softmax")
    models = [random_model(seed, shape, 6) for seed in (1, 2) for shape in shapes]
    assert_agree(engine, models, random_rows(models[0], 2, 60), returns="probabilities")


def test_leaves(engine):
    models = [random_model(seed, splits=20) for seed in range(6)]
    assert_agree(engine, models, random_rows(models[0], 3, 100), returns="leaf")


@pytest.mark.parametrize("strict", [False, True])
def test_generated_rows(where, strict):
    shapes = ("tree", "softmax") if "spark" in where else SHAPES
    for seed, shape in enumerate(shapes, 1):
        model = random_model(seed, shape, 30 if shape == "tree" else 5)
        frames = [] if "spark" in where else [pd.DataFrame(random_rows(model, seed, 50))]
        report = verify_model(model, frames, strict=strict, **where)
        assert report.ok, str(report)


def test_a_tree_that_is_only_a_root(where):
    model = model_of([X], [leaf(0, 1)])
    assert emit(model, dialect=where["targets"][0]) == "'low'\n"
    assert verify_model(model, **where).ok


def test_a_tree_of_a_thousand_leaves(engine):
    model = model_of(NUMBERS, balanced_nodes(NUMBERS, 10, random.Random(0)), labels=())
    assert_agree(engine, [model], number_rows(20))


def test_a_tree_three_thousand_deep(engine):
    if engine.dialect.name in ("trino", "bigquery"):
        pytest.skip("so long a CASE overflows the stack of Trino, and of ZetaSQL's evaluator")
    nodes = []
    for x in range(2999):
        nodes += [cut(2 * x, "x", x + 0.5, 2 * x + 1, 2 * x + 2, 2 * x + 2), leaf(2 * x + 1, x % 2)]
    model = model_of([X], [*nodes, leaf(5998, 1)])
    assert_agree(engine, [model], [{"x": x} for x in (0, 1, 1500, 1501, 2998, 2999, None)])


def test_a_ten_thousand_way_split(engine):
    names = tuple(f"c{n:04}" for n in range(10_000))
    branches = [branch(child, (name,)) for child, name in enumerate(names, 1)]
    branches.append(branch(10_001, missing=True, unseen=True))
    nodes = [split(0, "x", *branches), *(leaf(child) for child, _ in branches)]
    model = model_of([Feature("x", Kind.CATEGORY, names)], nodes)
    assert_agree(engine, [model], [{"x": cell} for cell in (*names[::1111], "new", None)])


def test_levels_past_the_limit_are_flattened(engine, monkeypatch):
    models = [random_model(seed, shape, 40) for seed in (1, 2) for shape in ("tree", "sigmoid")]
    lower_limit(monkeypatch, engine.dialect, models, case_depth=3)
    assert_agree(engine, models, random_rows(models[0], 0))


@pytest.mark.parametrize("n_trees", [1, 2])
def test_the_old_sqlite_parser_has_room_for_a_query_around_the_deepest_tree(n_trees):
    reading = ParseOptions(True, ("?",))
    features = [replace(feature, parsing=reading) for feature in NUMBERS]
    features[11] = Feature("x11", Kind.TIMESTAMP, parsing=reading, time_zone="UTC")
    features[10] = Feature(
        "x10", Kind.TIMESTAMP, parsing=ParseOptions(True, (), False, "", "%d/%m/%y %H:%M:%S")
    )
    model = model_of(features, balanced_nodes(features, 10, random.Random(0), 3, first=2))
    model = replace(model, trees=model.trees * n_trees)
    table = "(SELECT " + ", ".join(f"NULL AS {feature.name}" for feature in features) + ")"
    text = emit(model, dialect="sqlite", strict=True)
    with embedded("sqlite") as engine:
        query = f"WITH a AS (SELECT * FROM (SELECT COUNT({text}) FROM {table})) SELECT * FROM a"
        assert engine.query(query) == [(0,)]


def test_five_hundred_trees_of_depth_six(slow, engine):
    if engine.dialect.name not in ("sqlite", "duckdb", "postgres"):
        pytest.skip("the smaller ensembles below cover this engine")
    rng = random.Random(0)
    trees = tuple(Tree(balanced_nodes(NUMBERS, 6, rng), NUMBERS) for _ in range(500))
    output = Output("y", Task.CLASSIFICATION, ("no", "yes"), (0.1,), Combine.SUM, Link.SIGMOID)
    assert_agree(engine, [ModelIR(NUMBERS, output, trees)], number_rows(20))


def test_spark_compiles_no_java_for_a_large_ensemble(spark):
    rng = random.Random(0)
    trees = tuple(Tree(balanced_nodes(NUMBERS, 5, rng), NUMBERS) for _ in range(20))
    output = Output("y", Task.CLASSIFICATION, ("no", "yes"), (0.1,), Combine.SUM, Link.SIGMOID)
    model = ModelIR(NUMBERS, output, trees)
    table = spark.range(3).selectExpr(*(f"id / 3 AS {feature.name}" for feature in NUMBERS))
    table.createOrReplaceTempView("numbers")
    query = emit(model, dialect="spark", table="numbers")
    ((java,),) = spark.sql(f"EXPLAIN CODEGEN {query}").collect()
    sizes = re.findall(r"maxMethodCodeSize:(-?\d+)", java)  # -1 where compiling failed
    assert sizes and all(0 < int(size) < 8000 for size in sizes)
    assert_agree(Spark(spark), [model], number_rows(20), returns="probabilities")


def test_a_forest_of_many_classes(engine):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, 2)), columns=["a", "b"])
    table["y"] = pd.qcut(table.a + table.b, 7, labels=list("tuvwxyz")).astype(str)
    model = treecc.train(table, algorithm="forest", trees=9, max_depth=3).ir
    assert_agree(engine, [model], table[["a", "b"]].head(30).to_dict("records"))


def test_long_sums_are_added_in_stages(engine, monkeypatch):
    models = [random_model(1, shape, 3) for shape in SHAPES]
    lower_limit(monkeypatch, engine.dialect, models, sum_terms=3)
    assert_agree(engine, models, random_rows(models[0], 0, 40))


def test_scores_far_from_zero(engine):
    models = [random_model(1, shape, 3) for shape in ("sigmoid", "softmax")]
    models = [
        replace(
            model,
            trees=tuple(
                Tree(t.adjacency(), model.features, 900, t.score_index) for t in model.trees
            ),
        )
        for model in models
    ]
    assert_agree(engine, models, random_rows(models[0], 0, 40), returns="probabilities")


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("returns", ["label", "probabilities"])
def test_each_tree_is_written_once(dialect, returns):
    nodes = [cut(0, "x", 123.25, 1, 2, 2), leaf(1, 0), leaf(2, 1)]
    forest = model_of([X], nodes)
    forest = replace(forest, trees=forest.trees * 5)
    for link in (Link.IDENTITY, Link.SOFTMAX):
        model = replace(forest, output=replace(forest.output, link=link))
        assert emit(model, dialect=dialect, returns=returns, table="t").count("123.25") == 5


@pytest.mark.parametrize("dialect", NOT_RUN)
def test_dialects_that_are_not_run_parse(dialect):
    for seed, shape in enumerate((*SHAPES, *HEADERS)):
        model = random_model(seed, shape, 8)
        for returns in ("label", "probabilities") if model.output.is_classifier else ("label",):
            text = emit(model, dialect=dialect, table="s.t", returns=returns, strict=seed % 2 == 0)
            assert sqlglot.parse_one(text, read=NOT_RUN[dialect]).key == "select"


@pytest.mark.parametrize("dialect", NOT_RUN)
def test_every_reading_parses_in_dialects_that_are_not_run(dialect):
    for name, feature in COLUMNS.items():
        if dialect == "sqlserver" and feature.parsing.date_format:
            continue
        if dialect == "snowflake" and "%y" in (feature.parsing.date_format or ""):
            continue
        for text_columns in (False, True):
            text = emit(revealing_model(name), dialect=dialect, text_columns=text_columns)
            assert sqlglot.parse_one(f"SELECT {text}", read=NOT_RUN[dialect]).key == "select"
            assert "SQL_VARIANT" not in text  # which cannot hold a varchar(max)


def test_sql_server_needs_no_tiny_literal_and_no_greatest():
    def test_at(threshold):
        model = model_of([X], [cut(0, "x", threshold, 1, 2, 2), leaf(1, 0), leaf(2, 1)])
        return emit(model, dialect="sqlserver", schema=[TableColumn("x", Storage.FLOAT)])

    assert "[x] < 0 THEN" in test_at(-5e-324)
    assert "[x] < 0 THEN" in test_at(-1e-310)
    assert "[x] <= 0 THEN" in test_at(1e-310)
    text = emit(random_model(1, "softmax"), dialect="sqlserver", returns="probabilities")
    assert "MAX(v)" in text and "GREATEST" not in text


def test_sql_server_refuses_more_names_and_constants_than_it_takes():
    nodes = [cut(0, "x", 0.5, 1, 2, 2, n_labels=1), entry(1, (1e-7,)), entry(2, (2.0,))]
    model = model_of([X], nodes, labels=())  # each tree has a name and three constants
    assert emit(replace(model, trees=model.trees * 16_000), dialect="sqlserver")
    with pytest.raises(TreeccError, match="at most 65,535 names and constants"):
        emit(replace(model, trees=model.trees * 16_400), dialect="sqlserver")


def test_sql_server_nests_at_most_ten_deep():
    assert case_nesting("CASE WHEN IIF(a = 'END', (1), 0) = 0 THEN CASE WHEN b THEN 1 END END") == 2
    features = [replace(feature, parsing=ParseOptions(True, (), True)) for feature in NUMBERS]
    deep = model_of(features, balanced_nodes(features, 10, random.Random(0), 3))
    forest = replace(deep, trees=deep.trees * 2)
    for model in (deep, forest, random_model(0, splits=600)):
        assert 4 < case_nesting(emit(model, dialect="sqlserver", strict=model is forest)) <= 10


def test_bigquery_refuses_more_than_a_megabyte():
    feature = Feature("x" * 300, Kind.NUMBER)
    nodes = [cut(0, feature.name, 0.5, 1, 2, 2), leaf(1, 0), leaf(2, 1)]
    model = model_of([feature], nodes)
    with pytest.raises(TreeccError, match="BigQuery takes a query of at most 1,024,000 bytes"):
        emit(replace(model, trees=model.trees * 3000), dialect="bigquery")
    smaller = replace(model, trees=model.trees * 800)
    assert len(emit(smaller, dialect="bigquery", table="t")) > 256_000
    with pytest.raises(TreeccError, match="BigQuery takes a view of at most 256,000 characters"):
        emit(smaller, dialect="bigquery", table="t", view="v")
