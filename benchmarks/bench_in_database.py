"""A depth-10 tree on Parquet files that stay on disk, counted by DuckDB."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil

import treecc
from harness import command, watched
from inputs import synthetic

ROWS_PER_FILE = 1_000_000


def write_files(folder, n_files, rows_per_file):
    """Each file has the same rows with fresh noise on the numbers, so that none repeats."""
    table = synthetic(rows_per_file + 50_000, 5, 5)
    rows, numbers = table[:rows_per_file], table.select_dtypes("number").columns
    for part in range(n_files):
        noise = np.random.default_rng(part).normal(1, 0.01, rows_per_file)
        jittered = rows.assign(**{name: rows[name] * noise for name in numbers})
        jittered.to_parquet(folder / f"{part:03}.parquet", row_group_size=125_000)
    return table[rows_per_file:]


def cases(quick):
    rows_per_file = ROWS_PER_FILE // 200 if quick else ROWS_PER_FILE
    yield "| rows | time | CPU time a row | peak memory, MB | held-out accuracy |"
    yield "|--:|--:|--:|--:|--:|"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        held_out = write_files(folder, 50, rows_per_file)
        for pattern, n_files in (("00[0-4]", 5), ("00?", 10), ("*", 50)):
            yield _row(folder / f"{pattern}.parquet", n_files * rows_per_file, held_out)


def _row(files, n_rows, held_out):
    """A process of its own, so that the peak is the whole process's."""
    model = files.with_name("model.json")
    options = "--in-database", "--algorithm", "cart", "--max-depth", 10, "-o", model
    cpu_start = _children_seconds()
    seconds, peak, _ = watched(command(sys.executable, "-m", "treecc", "train", files, *options))
    cpu = _children_seconds() - cpu_start
    accuracy = np.mean(treecc.load(model).predict(held_out) == held_out["label"].to_numpy())
    cells = f"{n_rows:,}", f"{seconds:.1f} s", f"{cpu / n_rows * 1e6:.1f} µs", f"{peak / 1e6:.0f}"
    return f"| {' | '.join(cells)} | {accuracy:.4f} |"


def _children_seconds():
    times = psutil.Process().cpu_times()
    return times.children_user + times.children_system
