"""One tree on a million rows of 20 columns: training, with and without gaps, and prediction."""

from functools import partial

import numpy as np

import bench_predict
import treecc
from bench_training import BOOSTERS, CART, DEPTH, HELD_OUT, held_out_case
from inputs import planted

SHAPES = {"categorical": (20, 0), "mixed": (10, 10), "numeric": (0, 20)}


def cases(quick):
    n_rows = 70_000 if quick else 1_000_000
    for name, shape in SHAPES.items():
        table = planted(n_rows + HELD_OUT, *shape)
        yield held_out_case(f"cart of depth {DEPTH}, {name}", table, CART, BOOSTERS, 5)
    # C4.5 shares a row with a gap among the branches, where `cart` sends it down one.
    peer = {"treecc's cart": partial(treecc.train, algorithm="cart")}
    for name, shape in SHAPES.items():
        table = planted(n_rows + HELD_OUT, *shape)
        is_gap = np.random.default_rng(0).random(table.shape) < 0.2
        table = table.mask(is_gap & (table.columns != "label"))
        yield held_out_case(f"c45, {name}, 20% missing", table, {"algorithm": "c45"}, peer, 0)
    frame, signal = bench_predict.numbers(n_rows, 20)
    tree = bench_predict.tree(max_depth=DEPTH)
    yield bench_predict.case(f"tree of depth {DEPTH}", tree, frame, (signal > 0).astype(int))
