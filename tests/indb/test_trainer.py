"""Training from an engine's counts gives the tree that training on the rows gives."""

import datetime as dt
import itertools
import logging
from contextlib import contextmanager
from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sqlalchemy

import treecc
from support import run_cli
from support.random_tables import nodes_of, random_categories, random_table
from treecc.indb import connections, histograms, trainer
from treecc.ir.model_json import dumps

ENGINES = ("duckdb", "postgres", "spark")
_numbers = itertools.count()


@pytest.fixture
def store(request, tmp_path):
    """Puts a frame in an engine, and gives the arguments that train on it there."""

    def stored(frame, engine="duckdb"):
        name = f"table_{next(_numbers)}"
        if engine == "spark":
            rows = pa.Table.from_pandas(frame, preserve_index=False)
            return {"data": request.getfixturevalue("spark").createDataFrame(rows)}
        if engine == "parquet":
            frame.to_parquet(tmp_path / f"{name}.parquet")
            return {"data": tmp_path / f"{name}.parquet", "in_database": True}
        if engine == "postgres":
            url = request.getfixturevalue("postgres_url")
            frame.to_sql(
                name, sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool), index=False
            )
        else:
            url = f"duckdb:///{tmp_path / 'rows.duckdb'}"
            with duckdb.connect(tmp_path / "rows.duckdb") as connection:
                connection.from_arrow(pa.Table.from_pandas(frame, preserve_index=False)).create(
                    name
                )
        return {"data": url, "table": name, "in_database": True}

    return stored


@pytest.fixture
def fetched(monkeypatch):
    """Each query that training sends, with what came back."""
    log, open_remote = [], connections.open_remote

    @contextmanager
    def watched(*arguments):
        with open_remote(*arguments) as engine:

            def fetch(sql):
                log.append((sql, engine.fetch(sql)))
                return log[-1][1]

            yield replace(engine, fetch=fetch)

    monkeypatch.setattr(connections, "open_remote", watched)
    return log


def categorical_table(rows):
    table = random_table(0, rows, missing=0.05)[["c0", "c1", "c2", "y"]]
    odd = {"a": "it's", "b": "B", "c": "b", "d": "50% :x", "e": "é\\", "f": " b"}
    return table.assign(c2=table["c2"].map(odd)).rename(columns={"c1": 'say "c" 1'})


def shape(model):
    return [
        (n.feature, list(b.items()), n.rows, n.counts) for n, b in model.ir.trees[0].adjacency()
    ]


def assert_same_tree(ours, in_memory):
    assert (ours.ir.features, ours.ir.output) == (in_memory.ir.features, in_memory.ir.output)
    assert shape(ours) == shape(in_memory)
    for field in ("value", "impurity"):
        found, expected = (
            np.hstack([getattr(n, field) for n in nodes_of(m)]) for m in (ours, in_memory)
        )
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("algorithm", ["id3", "cart"])
@pytest.mark.parametrize("engine", ENGINES)
def test_categories_give_the_same_tree_from_counts_alone(store, fetched, engine, algorithm):
    table = categorical_table(3_000)
    model = treecc.train(**store(table, engine), algorithm=algorithm)
    assert_same_tree(model, treecc.train(table, algorithm=algorithm))

    assert len(fetched) <= 8 + model.ir.trees[0].depth  # eight to type the columns
    for sql, found in fetched:
        assert len(found) <= 1 or " GROUP BY " in sql
        # A result names one column's value at a time, so it cannot spell out a row.
        allowed = {"column_index", "number_key", "text_key", "cell", "n"}
        assert len(found) <= 1 or set(found) <= allowed


def test_what_is_fetched_does_not_grow_with_the_rows(store, fetched):
    table, sizes = categorical_table(500), []
    for copies in (1, 20):
        treecc.train(**store(pd.concat([table] * copies)), algorithm="cart")
        sizes.append([len(found) for _, found in fetched])
        fetched.clear()
    assert sizes[0] == sizes[1]


@pytest.mark.parametrize("engine", [*ENGINES, "parquet"])
def test_every_type_is_read_as_in_memory(store, engine):
    rng, rows = np.random.default_rng(0), 300
    moments = pd.Timestamp("1969-12-01") + pd.to_timedelta(rng.integers(0, 10**13, rows), "us")
    table = pd.DataFrame(
        {
            "customer_id": np.arange(rows) + 1000,
            "flag": rng.random(rows) < 0.5,
            "zip": rng.choice([7, 2**60 + 1, 2**60 + 2], rows),
            "x": rng.choice([-np.inf, -0.5, 0.0, 1e-7, 3.25, np.inf, np.nan], rows),
            "day": [dt.date(2024, 1, 1) + dt.timedelta(int(n)) for n in rng.integers(0, 90, rows)],
            "at": rng.permutation(moments.as_unit("us").tz_localize("UTC")),
            "local": moments.as_unit("us"),
            "w": rng.integers(0, 4, rows),
        }
    )
    table["at"] = pd.to_datetime(table["at"], utc=True).dt.as_unit("us")
    table = table.drop(columns="local") if engine == "spark" else table
    table["y"] = (table["flag"] ^ (rng.random(rows) < 0.4)).astype(int) * 10
    options = {"algorithm": "cart", "categorical": ["zip"], "weight": "w"}
    options |= {"max_depth": 4 if engine == "spark" else 8}
    assert_same_tree(
        treecc.train(**store(table, engine), **options), treecc.train(table, **options)
    )


@pytest.mark.parametrize("classes", [3, 0])
@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": "id3"},
        {"algorithm": "c45"},
        {"algorithm": "cart", "max_depth": 0},
        {"algorithm": "cart", "max_leaves": 1},
        {"algorithm": "cart", "max_leaves": 11},
        {"algorithm": "cart", "min_leaf": 9, "weight": "w"},
        {"algorithm": "cart", "min_gain": 0.05, "ccp_alpha": 0.01},
        {"algorithm": "cart", "max_depth": 5, "validation": True},
    ],
    ids=str,
)
def test_options_act_as_in_memory(store, classes, options):
    table = random_table(1, 150, classes)
    if "weight" in options:
        table.insert(0, "w", np.arange(len(table)) % 3 + 1)
    if "validation" in options:
        table, options = table[:100], options | {"validation": table[100:]}
    assert_same_tree(treecc.train(**store(table), **options), treecc.train(table, **options))


@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
def test_a_spelling_of_missing_blanks_numbers_too(store, engine):
    table, codes = random_table(2, 200), np.arange(200) % 4
    table.loc[::5, ["x0", "x1"]] = -999
    table.insert(0, "code", np.where(codes == 3, -999, codes))
    options = {"algorithm": "cart", "missing": ["-999", "b"], "categorical": ["code"]}
    assert_same_tree(
        treecc.train(**store(table, engine), **options), treecc.train(table, **options)
    )


def test_auto_weighs_evidence_as_in_memory(store):
    table = random_table(2, 400).assign(w=np.arange(400) % 8 // 7 * 15 + 1)
    options = {"target": "y", "weight": "w", "criterion": "entropy"}
    assert_same_tree(treecc.train(**store(table), **options), treecc.train(table, **options))


@pytest.mark.parametrize("algorithm", ["auto", "cart"])
def test_nodes_record_the_weight_of_their_rows(store, algorithm):
    table = random_table(0, 400).assign(w=np.arange(400) % 7 / 10 + 0.1)
    options = {"algorithm": algorithm, "weight": "w", "class_weight": {"k0": 4}, "max_depth": 2}
    model = treecc.train(**store(table), target="y", **options)
    weights = table.w * np.where(table.y == "k0", 4, 1)
    expected = weights.groupby(model.explain(table)["leaf"]).sum().to_dict()
    leaves = [node for node in model.ir.trees[0].nodes.values() if node.is_leaf]
    assert {leaf.id: leaf.weight for leaf in leaves} == pytest.approx(expected, rel=1e-10)


def test_class_weights_and_a_criterion_of_your_own(store):
    table = random_table(2, 200)
    options = {"algorithm": "cart", "class_weight": {"k0": 4}, "max_depth": 4}
    options["criterion"] = lambda counts: 1 - ((counts / counts.sum()) ** 3).sum()
    assert_same_tree(treecc.train(**store(table), **options), treecc.train(table, **options))


@pytest.mark.parametrize("engine", ENGINES)
def test_many_numbers_are_binned_at_no_real_cost(store, monkeypatch, engine):
    monkeypatch.setattr(histograms, "_SAMPLE_ROWS", 3_000)
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"skewed": rng.lognormal(0, 3, 16_000), "plain": rng.normal(size=16_000)})
    table["spiked"] = rng.exponential(size=16_000) * (rng.random(16_000) < 0.5)
    table["y"] = np.where(table["spiked"] > 0, table["skewed"] > 0.7, table["plain"] > 0.3)
    table.loc[::9, "plain"] = np.nan
    rows, held_out = table[:6_000], table[6_000:]
    models = (
        treecc.train(**store(rows, engine), algorithm="cart", max_depth=4),
        treecc.train(rows, algorithm="cart", max_depth=4),
    )
    ours, in_memory = (np.mean(m.predict(held_out) == held_out["y"]) for m in models)
    assert ours > 0.95
    assert abs(ours - in_memory) < 0.005


@pytest.mark.parametrize("classes", [2, 0])
@pytest.mark.parametrize("engine", ENGINES)
def test_auto_finds_the_signal_and_drops_the_noise(store, engine, classes):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.integers(0, 50, 600) / 2, "c": rng.choice(list("abc"), 600)})
    signal = table["x"] > 12
    table["y"] = signal ^ (rng.random(600) < 0.1) if classes else signal * 5 + rng.normal(size=600)
    root, *leaves = nodes_of(treecc.train(**store(table, engine), max_depth=3))
    assert (root.feature, root.gap, len(leaves)) == ("x", (12, 12.5), 2)


@pytest.mark.parametrize("categories", [20, 30])
def test_auto_gives_random_categories_one_leaf(slow, store, categories):
    assert treecc.train(**store(random_categories(50_000, categories))).n_leaves == 1


def test_the_order_of_the_rows_changes_no_byte(store):
    table = random_table(3, 6_000, classes=0, digits=5).assign(w=np.arange(6_000) % 7 / 3 + 0.1)
    texts = {
        dumps(treecc.train(**store(rows), target="y", weight="w", max_depth=3, threads=threads).ir)
        for rows, threads in ((table, 1), (table[::-1], 2))
    }
    assert len(texts) == 1


def test_a_wide_level_is_counted_in_turns(store, fetched, monkeypatch):
    monkeypatch.setattr(histograms, "_MAX_FETCHED_CELLS", 100)
    inputs = [random_table(seed).drop(columns="y").add_suffix(f"_{seed}") for seed in range(6)]
    table = pd.concat([*inputs, random_table(5)["y"]], axis=1)
    model = treecc.train(**store(table), algorithm="cart", max_depth=3)
    assert_same_tree(model, treecc.train(table, algorithm="cart", max_depth=3))
    # Two batches of columns, for the root and each of its three smaller descendants.
    assert sum("cell" in found for _, found in fetched) == 2 * 4


def test_a_tree_that_would_outgrow_its_queries_says_so(store, monkeypatch, caplog):
    monkeypatch.setattr(trainer, "MAX_LEAVES", 10)
    table = random_table(4)
    with caplog.at_level(logging.WARNING, "treecc"):
        model = treecc.train(**store(table), algorithm="cart")
    assert "best 10 leaves" in caplog.text
    assert_same_tree(model, treecc.train(table, algorithm="cart", max_leaves=10))


def test_build_fetches_no_rows_and_says_so(tmp_path, monkeypatch):
    table = random_table(5, 400)
    table.loc[:2, "y"] = None
    for part, rows in enumerate((table[:150], table[150:])):
        (tmp_path / "it's [here]").mkdir(exist_ok=True)
        rows.set_axis(rows.index.to_numpy() ** 2).to_parquet(
            tmp_path / "it's [here]" / f"{part}.parquet"
        )
    monkeypatch.setattr("treecc.tables.readers.raw.RawTable.frames", None)
    done = run_cli("build", tmp_path / "it's [here]", "--in-database", "-o", tmp_path / "out")
    assert done.exit_code == 0, done.stderr
    for said in ("400 rows, 3 left out", "no row was fetched", "not estimated", "generated rows"):
        assert said in done.stdout
    assert treecc.load(tmp_path / "out" / "model.json").ir.origin.rows == 397


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"algorithm": "forest"}, "forest cannot train in the database"),
        ({}, {"algorithm": "boosting"}, "boosting cannot train in the database"),
        ({"x0": [np.nan, 1.0] * 60}, {"algorithm": "c45"}, "c45 .* 'x0'"),
        ({}, {"delimiter": ";"}, "delimiter does not apply"),
        ({}, {"target": "why"}, "unknown target column"),
        ({"y": np.nan}, {}, "missing in every row"),
        ({"y": [np.inf, 1.5] * 60}, {}, "infinite"),
        ({"y": dt.date(2024, 1, 1)}, {}, "holds dates"),
        ({"x0": -1.0}, {"weight": "x0"}, "negative"),
        ({"x0": 0.0}, {"weight": "x0"}, "zero in every"),
        ({}, {"numeric": ["c0"]}, "error from duckdb"),
        ({}, {"target": "x0", "class_weight": "balanced"}, "needs classes"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(store, change, options, message):
    with pytest.raises(treecc.TreeccError, match=message):
        treecc.train(**store(random_table(6).assign(**change)), **options)


@pytest.mark.parametrize(("rows", "message"), [(0, "no rows"), (1_500, "1,500 classes")])
def test_limits_are_refused_before_any_value_is_fetched(fetched, rows, message):
    query = f"SELECT range % 3 AS x, 'label ' || range AS y FROM range({rows})"
    with pytest.raises(treecc.TreeccError, match=message):
        treecc.train("duckdb://", query=query, in_database=True)
    assert max(len(found) for _, found in fetched) <= 2  # a count for each column


def test_data_in_no_engine_is_refused(tmp_path):
    table = random_table(7)
    table.to_csv(tmp_path / "rows.csv")
    for data in (table, tmp_path / "rows.csv", "sqlite:///rows.db"):
        with pytest.raises(treecc.TreeccError, match="takes a DuckDB or PostgreSQL URL"):
            treecc.train(data, in_database=True)


def test_a_query_whose_rows_change_is_refused():
    query = "SELECT range % 5 AS x, random() < range % 5 / 5 AS y FROM range(5000) -- noisy"
    with pytest.raises(treecc.TreeccError, match="different rows"):
        treecc.train("duckdb://", query=query, in_database=True, algorithm="cart")


@pytest.mark.parametrize("in_database", [True, False])
@pytest.mark.parametrize("kind", ["DATE", "TIMESTAMP"])
def test_years_past_9999_are_refused(kind, in_database):
    query = f"SELECT x::{kind} AS x, y FROM (VALUES ('2020-01-01', 'a'), ('{{}}', 'b')) AS t(x, y)"
    options = {"in_database": in_database, "algorithm": "id3"}
    last = treecc.train("duckdb://", query=query.format("9999-12-31 23:59:59.999999"), **options)
    assert last.ir.trees[0].n_leaves == 2
    with pytest.raises(treecc.TreeccError, match="'x' holds a date outside the years 1 to 9999"):
        treecc.train("duckdb://", query=query.format("12000-01-01"), **options)


def test_postgres_types_of_its_own(postgres_url):
    query = """
        SELECT (ARRAY['a', 'bb'])[n % 2 + 1]::char(3) AS padded, (n % 3 / 4.0)::numeric AS amount,
            ARRAY[n] AS listed, (n % 2 = 0 OR n % 3 = 0) AS y
        FROM generate_series(1, 60) AS n;"""
    options = {"query": query, "algorithm": "cart"}
    in_memory = treecc.train(postgres_url, **options)
    assert_same_tree(treecc.train(postgres_url, in_database=True, **options), in_memory)


def test_a_dropped_connection_leaves_the_earlier_model(store, postgres_url, tmp_path, monkeypatch):
    name = store(random_table(8), "postgres")["table"]
    url = postgres_url.replace("test@", "test:hunter2@") + "&application_name=dropped"
    grow = trainer.grow_by_levels

    def drop_then_grow(*arguments):
        with sqlalchemy.create_engine(
            postgres_url, poolclass=sqlalchemy.NullPool
        ).connect() as other:
            other.exec_driver_sql(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
                "WHERE application_name = 'dropped'"
            )
        return grow(*arguments)

    monkeypatch.setattr(trainer, "grow_by_levels", drop_then_grow)
    (tmp_path / "model.json").write_text("earlier")
    done = run_cli("train", url, "--table", name, "--in-database", "-o", tmp_path / "model.json")
    assert (done.exit_code, (tmp_path / "model.json").read_text()) == (2, "earlier")
    assert "lost the connection" in done.stderr
    assert "hunter2" not in done.stderr


def test_spark_keeps_its_cache_and_gains_no_view(store, spark):
    frame = store(categorical_table(50), "spark")["data"].cache()
    views = spark.catalog.listTables()
    treecc.train(frame, max_depth=1)
    assert frame.storageLevel.useMemory
    assert spark.catalog.listTables() == views
    frame.unpersist()
