"""Whole commands on a CSV file of a million rows, beside a process that only reads it with pyarrow.

Each time is that of a new process, from its start to its exit, with bytecode and kernels cached.
`predict` applies the default model to the same file, and writes a new one.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from harness import Case, command
from inputs import synthetic

READ = "import sys, pyarrow.csv; pyarrow.csv.read_csv(sys.argv[1])"


def tables(n_rows):
    """Each table's name and rows, and whether to time its probabilities too."""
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
        peer = {"pyarrow": command(sys.executable, "-c", READ, "table.csv", **settings)}
        for name, table, with_proba in tables(2_000 if quick else 1_000_000):
            table.write_csv(Path(scratch, "table.csv"))
            commands = [
                ("train", "table.csv -o model.json"),
                ("train --algorithm cart --max-depth 12", "table.csv -o cart.json"),
                ("predict", "model.json table.csv -o scored.csv"),
            ]
            commands += [("predict --proba", commands[-1][1])] if with_proba else []
            for shown, files in commands:
                ours = command(
                    sys.executable, "-m", "treecc", *f"{shown} {files}".split(), **settings
                )
                yield Case(f"`{shown}`, {name}", ours, peer, repeats=0 if quick else 1)
