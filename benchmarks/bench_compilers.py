"""A LightGBM model of 200 trees with 31 leaves, beside lleaves, tl2cgen and onnxruntime."""

import ctypes
import subprocess
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd

import treecc
from harness import Case

COLUMNS, TRAINING_ROWS, SINGLE_ROWS = 20, 50_000, 1_000
COMPILERS = ("lleaves", "tl2cgen", "onnxruntime")
C_FLAGS = ("-O2", "-O3 -march=native")
ROW_BY_ROW = """
void row_by_row(const treecc_row *rows, size_t n_rows, double *probabilities) {
    for (size_t row = 0; row < n_rows; row++) {
        treecc_predict_proba(rows + row, probabilities + row * TREECC_N_LABELS);
    }
}
"""


def cases(quick):
    yield from numeric_cases(quick)
    rows, score = _rows(quick)
    booster = _train(
        rows, score > 0, 15 if quick else 150, {"objective": "binary", "num_leaves": 40}
    )
    with _peers(booster, rows) as (peer, _):
        name = "predict_proba: 150 trees of 40 leaves"
        yield _batch_case(name, treecc.import_model(booster), rows, peer)
    rng = np.random.default_rng(1)
    for column in range(2, 6):
        rows[:, column] = rng.permutation(30)[(rows[:, column] * 5).astype(int) % 30]
    rows[rng.random(rows.shape) < 0.1] = np.nan
    settings = {"objective": "multiclass", "num_class": 4, "max_bin": 2_000}
    labels = np.digitize(score, [-1, 0, 1])
    booster = _train(rows, labels, 5 if quick else 50, settings, categorical_feature=[2, 3, 4, 5])
    with _peers(booster, rows) as (peer, _):
        name = "predict_proba: 4 classes, gaps, categories, 2,000 bins"
        yield _batch_case(name, treecc.import_model(booster), rows, peer)


def numeric_cases(quick):
    rows, score = _rows(quick)
    booster = _train(rows, score > 0, 20 if quick else 200, {"objective": "binary"})
    model = treecc.import_model(booster)
    frame = pd.DataFrame(rows, columns=model.features)
    with _peers(booster, rows) as (peer, folder):
        yield _batch_case("predict_proba, an array", model, rows, peer)
        yield _batch_case("predict_proba, a frame", model, frame, peer)
        for flags in C_FLAGS:
            library = _c_library(model, flags, folder)
            for name, function, rival in (
                ("batch", library.treecc_predict_proba_batch, "lleaves, one thread"),
                ("row by row", library.row_by_row, "tl2cgen, one thread"),
            ):
                ours = partial(_call, function, rows)
                yield Case(f"C, {name}, {flags}", ours, {rival: peer(rival)}, remark=_agreement)
    arrays, frames = ([held[k : k + 1] for k in range(SINGLE_ROWS)] for held in (rows, frame))
    for name, ours, theirs in (
        ("an array", arrays, arrays),
        ("a dict", frame[:SINGLE_ROWS].to_dict("records"), arrays),
        ("a frame", frames, frames),
    ):
        yield Case(
            f"predict, {SINGLE_ROWS:,} calls with one row in {name}",
            lambda ours=ours: list(map(model.predict, ours)),
            {"LightGBM": lambda theirs=theirs: list(map(booster.predict, theirs))},
            repeats=9,
        )


def _rows(quick):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(20_000 if quick else 300_000, COLUMNS))
    score = rows[:, 0] * rows[:, 1] + np.sin(2 * rows[:, 2]) + rows[:, 3:].sum(axis=1) / 4
    return rows, score + rng.normal(size=len(rows)) / 2


def _train(rows, labels, rounds, settings, **columns):
    training = lightgbm.Dataset(rows[:TRAINING_ROWS], labels[:TRAINING_ROWS], **columns)
    return lightgbm.train({"verbose": -1, **settings}, training, rounds)


@contextmanager
def _peers(booster, rows):
    """Gives a function from a peer's name to its job, and a scratch folder."""
    with tempfile.TemporaryDirectory() as scratch:
        booster.save_model(Path(scratch, "model.txt"))
        np.save(Path(scratch, "rows.npy"), rows)
        script = ["uv", "run", "-q", "--script", Path(__file__).with_name("compilers.py"), scratch]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(script, text=True, **pipes) as worker:
            if worker.stdout.readline() != "ready\n":
                raise RuntimeError("the other compilers did not start")

            def run(name):
                print(name, file=worker.stdin, flush=True)
                return float(worker.stdout.readline())

            yield (lambda name: partial(run, name)), Path(scratch)


def _batch_case(name, model, data, peer):
    def ours():
        return model.predict_proba(data).iloc[:, -1].mean()

    peers = {compiler: peer(compiler) for compiler in COMPILERS}
    return Case(f"{name}, {len(data):,} rows", ours, peers, remark=_agreement)


def _agreement(ours, theirs):
    return f"mean probabilities differ by {abs(ours - theirs):.0e}"


def _c_library(model, flags, folder):
    if len(model.ir.tested_features) != COLUMNS:
        raise RuntimeError("a row of the array is a treecc_row only if every column is tested")
    source, library = folder / "model.c", folder / f"model{C_FLAGS.index(flags)}.so"
    source.write_text(model.compile("c") + ROW_BY_ROW)
    options = [*flags.split(), "-shared", "-fPIC", "-o", library]
    subprocess.run(["cc", *options, source, "-lm"], check=True)
    return ctypes.CDLL(str(library))


def _call(function, rows):
    probabilities = np.empty((len(rows), 2))
    function(rows.ctypes, ctypes.c_size_t(len(rows)), probabilities.ctypes)
    return probabilities[:, -1].mean()
