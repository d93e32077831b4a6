"""Tables to train on: made here, or from a folder of outside material beside the checkout."""

import os
import runpy
from pathlib import Path

import numpy as np
import pandas as pd

OUTSIDE = Path(os.environ.get("TREECC_SHARED", Path(__file__).parents[2] / "shared"))
REGRESSION_TABLES = ("abalone", "diamonds")


def open_tables():
    """The public tables by name, each with its target last. Empty if they are not at hand."""
    return {
        path.name.split(".")[0]: pd.read_csv(path, keep_default_na=False, na_values=[""])
        for path in sorted(OUTSIDE.glob("data/open/*.csv*"))
    }


def planted(n_rows, categorical, numeric):
    """Two classes from a hidden tree if that generator is at hand, else `synthetic`."""
    if not (OUTSIDE / "planted.py").exists():
        return synthetic(n_rows, categorical, numeric)
    generate = runpy.run_path(str(OUTSIDE / "planted.py"))["planted_table"]
    return generate(n_rows, categorical, numeric, classes=2)


def synthetic(n_rows, categorical, numeric, *, classes=2, categories=8, missing=0.0, text=False):
    """The label is a band of a noisy score in which pairs of columns interact."""
    rng = np.random.default_rng(1)
    names = [f"v{code}" for code in range(categories)]
    columns, score, previous = {}, rng.normal(0, 0.3, n_rows), 1.0
    for place, is_category in enumerate(rng.permutation(categorical + numeric) < categorical):
        gaps = rng.random(n_rows) < missing if missing else False
        if is_category:
            codes = rng.integers(0, categories, n_rows)
            effect = rng.normal(size=categories)[codes]
            column = pd.Categorical.from_codes(np.where(gaps, -1, codes), names)
            columns[f"c{place}"] = pd.Series(column).astype("str") if text else column
        else:
            effect = rng.normal(size=n_rows)
            columns[f"x{place}"] = np.where(gaps, np.nan, np.exp(effect) if place % 2 else effect)
        if place < 8:
            score += effect * (1 + np.sign(previous)) / (1 + place)
            previous = effect
    bands = np.quantile(score[:100_000], np.arange(1, classes) / classes)
    labels = [f"k{code:03}" for code in range(classes)]
    columns["label"] = pd.Categorical.from_codes(bands.searchsorted(score), labels)
    return pd.DataFrame(columns, copy=False)
