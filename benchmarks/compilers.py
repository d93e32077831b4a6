# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = [
#     "lightgbm", "lleaves==1.3.0", "llvmlite<0.44", "onnxmltools", "onnxruntime", "tl2cgen==1.0.0",
# ]
# ///
"""The other model compilers, in an environment of their own, as lleaves needs an old llvmlite.

It compiles FOLDER/model.txt. Then for each line of input it runs the peer of that name on
FOLDER/rows.npy, and prints the mean probability of the last label.
"""

import os
import sys
from pathlib import Path

import lightgbm
import lleaves
import numpy as np
import onnxmltools
import onnxruntime
import tl2cgen
import treelite
from onnxmltools.convert.common.data_types import FloatTensorType


def peers(folder):
    source, library = str(folder / "model.txt"), str(folder / "tl2cgen.so")
    rows = np.load(folder / "rows.npy")
    compiled = lleaves.Model(source)
    compiled.compile()
    tl2cgen.export_lib(treelite.frontend.load_lightgbm_model(source), "gcc", library)
    on_all, on_one = tl2cgen.Predictor(library), tl2cgen.Predictor(library, nthread=1)
    types = [("x", FloatTensorType([None, rows.shape[1]]))]
    booster = lightgbm.Booster(model_file=source)
    graph = onnxmltools.convert_lightgbm(booster, initial_types=types, zipmap=False)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    matrix, singles = tl2cgen.DMatrix(rows), rows.astype(np.float32)
    return {
        "lleaves": lambda: compiled.predict(rows),
        "lleaves, one thread": lambda: compiled.predict(rows, n_jobs=1),
        "tl2cgen": lambda: on_all.predict(matrix),
        "tl2cgen, one thread": lambda: on_one.predict(matrix),
        "onnxruntime": lambda: session.run(["probabilities"], {"x": singles})[0],
    }


if __name__ == "__main__":
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # the compilers print as they go
    jobs = peers(Path(sys.argv[1]))
    print("ready", file=answers, flush=True)
    for line in sys.stdin:
        found = jobs[line.strip()]()
        print(float(found.reshape(len(found), -1)[:, -1].mean()), file=answers, flush=True)
