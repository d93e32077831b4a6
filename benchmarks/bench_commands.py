"""Whole commands on a CSV file of a million rows, beside scripts that use pyarrow and LightGBM.

Each time is that of a new process, from its start to its exit, with bytecode and kernels cached.
Both sides train one tree of depth 12. Both then apply it to the same file, and write a new one.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from harness import Case, command
from inputs import synthetic

READ = """
import lightgbm, pyarrow as pa, pyarrow.csv
table = pyarrow.csv.read_csv("table.csv")
def for_lightgbm(column):
    if pa.types.is_temporal(column.type):
        return column.cast(pa.timestamp("ms")).cast(pa.int64())
    return column.dictionary_encode() if pa.types.is_string(column.type) else column
frame = pa.table(list(map(for_lightgbm, table.columns)), table.column_names).to_pandas()
label = frame.pop("label").cat
"""
TRAIN = """
settings = dict(objective="binary", max_depth=12, num_leaves=2**12, learning_rate=1, verbose=-1)
lightgbm.train(settings, lightgbm.Dataset(frame, label.codes), 1).save_model("lightgbm.txt")
"""
PREDICT = """
probability = lightgbm.Booster(model_file="lightgbm.txt").predict(frame)
labels = pa.array(label.categories).take((probability > 0.5).astype("int8"))
table = table.append_column("prediction", labels)
"""
ADD_PROBABILITIES = """
table = table.append_column("probability_0", pa.array(1 - probability))
table = table.append_column("probability_1", pa.array(probability))
"""
WRITE = 'pyarrow.csv.write_csv(table, "scored.csv")'


def tables(n_rows):
    """Yield each table's name and rows, and whether to time its probabilities too."""
    floats, numbers = pl.from_pandas(synthetic(n_rows, 0, 20)), pl.col(pl.Float64)
    yield "20 floats", floats, False
    yield "20 rounded floats", floats.with_columns(numbers.round(3)), True
    yield "20 whole numbers", floats.with_columns((numbers * 100).cast(pl.Int64)), False
    del floats
    rng, start = np.random.default_rng(0), np.datetime64("2020-01-01")
    mixed = pl.from_pandas(synthetic(n_rows, 5, 10, missing=0.05)).select(
        pl.Series("city", rng.choice(["Paris, FR", "Oslo, NO", "Lyon", "Tromsø"], n_rows)),
        pl.Series("day", start + rng.integers(0, 1500, n_rows)),
        pl.Series("seen", (start + rng.integers(0, 10**8, n_rows).astype("m8[s]")).astype(str)),
        pl.all(),
    )
    yield "text, dates, gaps and quotes", mixed.with_columns(numbers.round(2)), True
    narrow = pl.from_pandas(synthetic(n_rows, 1, 5))
    yield "6 short columns", narrow.with_columns(numbers.round(2)), False


def cases(quick):
    with tempfile.TemporaryDirectory() as scratch:
        settings = {"cwd": scratch, "env": os.environ | {"PYTHONDONTWRITEBYTECODE": ""}}
        for name, table, with_proba in tables(2_000 if quick else 1_000_000):
            table.write_csv(Path(scratch, "table.csv"))
            jobs = [
                ("train --algorithm cart --max-depth 12", "table.csv -o cart.json", TRAIN),
                ("train", "table.csv -o model.json", TRAIN),
                ("predict", "cart.json table.csv -o scored.csv", PREDICT + WRITE),
            ]
            if with_proba:
                script = PREDICT + ADD_PROBABILITIES + WRITE
                jobs.append(("predict --proba", "cart.json table.csv -o scored.csv", script))
            for shown, files, script in jobs:
                arguments = f"{shown} {files}".split()
                ours = command(sys.executable, "-m", "treecc", *arguments, **settings)
                peer = command(sys.executable, "-c", READ + script, **settings)
                peers = {"pyarrow and LightGBM": peer}
                yield Case(f"`{shown}`, {name}", ours, peers, repeats=0 if quick else 1)
