"""Small jobs that between them run every kernel, so that numba compiles and caches them all."""

from __future__ import annotations

import numpy as np
import pandas as pd

from treecc._support.jit import MAX_UNCOMPILED_WORK, expect_work, load_numba
from treecc.api import train

_FEW_ROWS = 60  # quick even while the grower runs uncompiled
_MANY_ROWS = 120_000  # enough for one tree to be shared among threads


def run_sample_jobs() -> None:
    """Train and predict on made-up tables, starting with what a default `build` needs."""
    expect_work(MAX_UNCOMPILED_WORK + 1)
    few, many = _features(_FEW_ROWS), _features(_MANY_ROWS)
    numbers = few.assign(y=few["size"] + (few["kind"] == "a"))
    two_labels = few.assign(y=numbers["y"] > 0.5)
    three_labels = few.assign(y=pd.qcut(numbers["y"], 3, ["low", "middle", "high"]))

    boosted = train(two_labels, algorithm="boosting", trees=3)
    boosted.predict(many)
    train(two_labels)
    train(numbers, algorithm="boosting", trees=3)
    train(three_labels, algorithm="boosting", trees=3)
    train(two_labels, algorithm="forest", trees=3)
    train(two_labels, algorithm="cart", monotone={"size": "up"})
    train(two_labels, algorithm="scorecard")
    boosted.contributions(few)
    train(many.assign(y=(many["size"] > 0) | (many["kind"] == "a")), algorithm="cart", max_depth=1)
    # Reading a long file calls this, and its kernel needs to be in the cache too.
    load_numba()


def _features(n_rows: int) -> pd.DataFrame:
    """Return a table of one number and one category."""
    random = np.random.default_rng(0)
    sizes, kinds = random.normal(size=n_rows), random.choice(["a", "b", "c"], n_rows)
    return pd.DataFrame({"size": sizes, "kind": kinds})
