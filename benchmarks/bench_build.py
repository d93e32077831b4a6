"""`treecc build` on large ensembles, beside a process that only reads the table and trains."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from harness import Case, command

TRAIN = "import sys, treecc; treecc.train(sys.argv[1], target='y', algorithm=sys.argv[2])"
COLUMNS = 20


def cases(quick):
    rng = np.random.default_rng(0)
    rows, classes = (5_000, 10) if quick else (50_000, 100)
    x = rng.normal(size=(rows, COLUMNS))
    signal = x[:, 0] + x[:, 1] * x[:, 2] + np.sin(2 * x[:, 3]) + rng.normal(size=rows)
    fewer = x[: 2 * rows // 5]
    score = fewer[:, 0] + fewer[:, 1] / 2 + 0.3 * rng.normal(size=len(fewer))
    labels = np.char.add("c", pd.qcut(score, classes, labels=False).astype(str))
    for algorithm, task, columns, target in (
        ("forest", "2 classes", x, np.where(signal > 0, "yes", "no")),
        ("forest", "regression", x, signal),
        ("boosting", f"{classes} classes", fewer, labels),
    ):
        with tempfile.TemporaryDirectory() as scratch:
            table, folder = Path(scratch, "table.csv"), Path(scratch, "out")
            frame = pd.DataFrame(columns).add_prefix("x").assign(y=target)
            frame.round(4).to_csv(table, index=False)
            options = ["--target", "y", "--algorithm", algorithm, "-o", folder]
            yield Case(
                f"treecc build, {algorithm}, {task}, {len(frame):,} rows",
                command(sys.executable, "-m", "treecc", "build", table, *options),
                {"its own training": command(sys.executable, "-c", TRAIN, table, algorithm)},
                repeats=0,
                remark=lambda *_, folder=folder: _sizes(folder),
            )


def _sizes(folder):
    files = sorted(path for path in folder.iterdir() if path.suffix != ".dot")
    return ", ".join(f"{path.name} {path.stat().st_size / 1e6:.1f} MB" for path in files)
