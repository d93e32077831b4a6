"""The SQL for one scikit-learn tree, beside orbital's, on SQLite, DuckDB and PostgreSQL.

Both queries store every row's prediction in a table, so that no time goes on fetching rows.
PostgreSQL runs with JIT off, which helps both.
"""

import sqlite3
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import orbital
import pandas as pd
import psycopg
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treecc
from harness import Case

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.servers import postgres_server


def cases(quick):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(50_000 if quick else 500_000, 20))).add_prefix("feature_")
    with (
        closing(sqlite3.connect(":memory:")) as lite,
        duckdb.connect() as duck,
        postgres_server() as folder,
        psycopg.connect(host=str(folder), user="test", dbname="postgres", autocommit=True) as pg,
    ):
        frame.to_sql("t", lite, index=False)
        duck.from_df(frame).create("t")
        _copy_to_postgres(pg, frame)
        for title, pipeline in _pipelines(frame.head(20_000), rng):
            model = treecc.import_model(pipeline)
            types = dict.fromkeys(frame.columns, orbital.types.DoubleColumnType())
            parsed = orbital.parse_pipeline(pipeline, features=types)
            for dialect, connection in {"sqlite": lite, "duckdb": duck, "postgres": pg}.items():
                theirs = orbital.export_sql("t", parsed, dialect=dialect)
                # It also returns the probabilities, which the engine skips if nothing reads them.
                result = "output_label" if is_classifier(pipeline) else "variable"
                one_column = f"SELECT {result} FROM ({theirs}) AS scored"
                # orbital is told the columns' types, so fitted SQL is its like.
                for way, like in {"fitted": frame.head(), "unfitted": None}.items():
                    expression = model.compile("sql", dialect=dialect, like=like)
                    ours = f"SELECT {expression} AS prediction FROM t"
                    share = len(ours) / len(theirs)
                    sizes = f"{len(ours):,} bytes against {len(theirs):,}: {share:.2f}"
                    yield Case(
                        f"{title}, {way}, {len(frame):,} rows, {dialect}",
                        partial(_score, connection, ours),
                        {"orbital": partial(_score, connection, one_column)},
                        remark=lambda *_, sizes=sizes: f"{sizes} of the size",
                    )


def _pipelines(frame, rng):
    signal = frame.iloc[:, :6] @ np.arange(6, 0, -1) + rng.normal(size=len(frame))
    trees = {
        "2 classes": (DecisionTreeClassifier, (signal > 0).astype(int)),
        "5 classes": (DecisionTreeClassifier, pd.qcut(signal, 5, labels=False)),
        "regression": (DecisionTreeRegressor, signal),
    }
    for title, (tree, target) in trees.items():
        columns = ColumnTransformer([("numbers", "passthrough", list(frame.columns))])
        pipeline = Pipeline([("columns", columns), ("tree", tree(max_depth=8, random_state=0))])
        yield f"SQL for a depth-8 tree, {title}", pipeline.fit(frame, target)


def _copy_to_postgres(connection, frame):
    connection.execute(f"CREATE TABLE t ({', '.join(f'{name} float8' for name in frame)})")
    with connection.cursor().copy("COPY t FROM STDIN (FORMAT csv)") as copy:
        copy.write(frame.to_csv(index=False, header=False))
    connection.execute("VACUUM ANALYZE t")


def _score(connection, query):
    connection.execute(f"CREATE TEMPORARY TABLE scored AS {query}")
    connection.execute("DROP TABLE scored")
